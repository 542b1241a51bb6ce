package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// privateKeys gathers the keys of private values, in the spellings to which upstreams normalise them.
type privateKeys struct {
	long, short *keySet
	words       map[Private]bool // those that short has
}

func newPrivateKeys() privateKeys {
	return privateKeys{long: newKeySet(true), short: newKeySet(true), words: map[Private]bool{}}
}

func (k privateKeys) addWhole(p Private) {
	if len(p.Value) < MinSecret {
		k.addWord(p)
	} else {
		k.addLong(p.Value, rule{})
	}
	for _, number := range numberSpellings(p.Value) {
		if len(number) < MinSecret || len(p.Value) < MinSecret {
			k.addWord(Private{Name: p.Name, Value: number})
		} else {
			k.long.addText(number, rule{})
		}
	}
}

// addStart takes more of a value than is compared, since a reading shortens it.
func (k privateKeys) addStart(value string) {
	k.addLong(value[:characterStart(value, min(len(value), 2*startSize))], rule{isStart: true})
	k.long.longest = max(k.long.longest, len(value))
}

func (k privateKeys) addWord(p Private) {
	if !k.words[p] {
		k.words[p] = true
		k.short.addText(p.Value, rule{short: &shortValue{p, lettersOf(p.Name)}})
	}
}

func (k privateKeys) addLong(value string, r rule) {
	// Base64 hides the case and the escapes of what it holds, so the usual ones are encoded.
	inBase64 := append(escapedOnce(value), norm.NFC.String(value), norm.NFD.String(value))
	for _, spelling := range spellings(value) {
		k.long.addText(spelling, r)
		upper := cases.Upper(language.Und).String(spelling)
		inBase64 = append(inBase64, spelling, strings.ToLower(spelling), strings.ToUpper(spelling), upper)
	}
	for _, spelling := range longEnough(inBase64) {
		k.long.addBase64(spelling, r)
	}
}

// groupedDigits is a number as people write it, such as that of a card or a phone.
var groupedDigits = regexp.MustCompile(`^[+(]?\d[\d ()./-]+$`)

// spellings returns a value with and without its separators.
func spellings(value string) []string {
	all := []string{value, strings.ReplaceAll(value, " ", "")}
	if groupedDigits.MatchString(value) {
		all = append(all, strings.Map(onlyDigits, value))
	}
	return longEnough(all)
}

// longEnough returns each of the spellings once, if it is long enough to look for anywhere.
func longEnough(all []string) []string {
	return slices.DeleteFunc(distinct(all...), func(spelling string) bool { return len(spelling) < MinSecret })
}

var decimalNumber = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// numberSpellings returns what programs print for a value that they have read as a float, such as 1.5 for 1.50.
func numberSpellings(value string) []string {
	if len(value) > startSize || !decimalNumber.MatchString(value) {
		return nil
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return nil
	}
	scientific := strconv.FormatFloat(number, 'e', -1, 64)
	digits, exponent, _ := strings.Cut(scientific, "e")
	power, _ := strconv.Atoi(exponent)
	all := []string{scientific, digits + "e" + strconv.Itoa(power)}
	if plain := strconv.FormatFloat(number, 'f', -1, 64); len(plain) <= startSize {
		all = append(all, plain)
	}
	return all
}

func onlyDigits(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}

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
	values      map[string]bool      // those that have been added
	words       map[word]*shortValue // those that short has
	room        int                  // what is left of wholeBytes
}

func newPrivateKeys() *privateKeys {
	return &privateKeys{
		long: newKeySet(true), short: newKeySet(true), values: map[string]bool{}, words: map[word]*shortValue{}, room: wholeBytes,
	}
}

// add gives equal values one set of keys, so that they cost a search no more than one does.
func (k *privateKeys) add(name, value string) {
	isNew := !k.values[value]
	k.values[value] = true
	switch {
	case len(value) < MinSecret:
		k.addWord(name, word{text: value})
	case !isNew:
	case len(value) <= max(k.room, headSize):
		k.room -= len(value)
		k.addLong(value, rule{})
	default:
		k.addSamples(value)
	}
	isPadded := paddedNumber.MatchString(value)
	for _, number := range numberSpellings(value) {
		switch {
		case number == value, isPadded && name == "":
		case isPadded || len(number) < MinSecret || len(value) < MinSecret:
			k.addWord(name, word{text: number, isNumber: true, needsName: isPadded})
		case isNew:
			k.long.addText(number, rule{isNumber: true})
		}
	}
}

// paddedNumber is an identifier rather than an amount. Without its zeros it is any other number.
var paddedNumber = regexp.MustCompile(`^0\d+$`)

func (k *privateKeys) addWord(name string, w word) {
	if k.words[w] == nil {
		k.words[w] = newShortValue(w)
		k.short.addText(w.text, rule{short: k.words[w], isNumber: w.isNumber})
	}
	k.words[w].addName(name)
}

func (k *privateKeys) addLong(value string, r rule) {
	// Base64 hides the case and the escapes of what it holds, so the usual ones are encoded.
	inBase64 := append(escapedOnce(value), norm.NFC.String(value), norm.NFD.String(value))
	asText := r
	asText.isPhrase = strings.ContainsFunc(value, unicode.IsSpace)
	asText.isGrouped = iban.MatchString(value) || groupedDigits.MatchString(value) && !amount.MatchString(value)
	asText.identifies = asText.isGrouped && len(significantDigits(value)) >= minIdentifying
	for _, spelling := range spellings(value, asText.identifies) {
		asText.lacksSeparators = spelling != value
		k.long.addText(spelling, asText)
		upper := cases.Upper(language.Und).String(spelling)
		inBase64 = append(inBase64, spelling, strings.ToLower(spelling), strings.ToUpper(spelling), upper)
	}
	for _, spelling := range longEnough(inBase64) {
		k.long.addBase64(spelling, r)
	}
}

// minIdentifying is how many digits the shortest phone numbers have.
const minIdentifying = 7

var (
	// groupedDigits is a number as people write it, such as that of a card or a phone.
	groupedDigits = regexp.MustCompile(`^[+(]*\d[\d ()./-]+$`)
	amount        = regexp.MustCompile(`^\+?\d+\.\d+$`)
	iban          = regexp.MustCompile(`^[A-Za-z]{2}\d\d[A-Za-z\d]{11,30}$`)
	// spellsOpener is a start that turns a stray % or \ into another. What that takes depends on where the first group ends.
	spellsOpener = regexp.MustCompile(`^(25|045|134)`)
)

func significantDigits(value string) string {
	return strings.TrimLeft(strings.Map(onlyDigits, value), "0")
}

// spellings returns a value with and without its separators.
func spellings(value string, identifies bool) []string {
	all := []string{value, strings.ReplaceAll(value, " ", "")}
	if groupedDigits.MatchString(value) {
		digits := strings.Map(onlyDigits, value)
		all = append(all, digits)
		if len(digits) >= minIdentifying && spellsOpener.MatchString(digits) {
			for end := 2; end < minIdentifying; end++ {
				all = append(all, digits[:end]+" "+digits[end:])
			}
		}
		if identifies { // a country code takes the place of a phone number's first zero
			all = append(all, significantDigits(value))
		}
		if identifies && strings.HasPrefix(value, "+") {
			all = append(all, withoutCountryCode(digits)...)
		}
	}
	return longEnough(all)
}

// withoutCountryCode returns what a phone number may be at home, since a code has one to three digits.
func withoutCountryCode(digits string) (national []string) {
	for code := 1; code <= 3; code++ {
		if len(significantDigits(digits[code:])) >= minIdentifying {
			national = append(national, digits[code:])
		}
	}
	return national
}

// longEnough returns each of the spellings once, if it is long enough to look for anywhere.
func longEnough(all []string) []string {
	return slices.DeleteFunc(distinct(all...), func(spelling string) bool { return len(spelling) < MinSecret })
}

// maxNumber is the size of the longest value that is taken for a number.
const maxNumber = 66

var decimalNumber = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// numberSpellings returns what programs print for a value that they have read as a float, such as 1.5 for 1.50.
func numberSpellings(value string) []string {
	if len(value) > maxNumber || !decimalNumber.MatchString(value) {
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
	if plain := strconv.FormatFloat(number, 'f', -1, 64); len(plain) <= maxNumber {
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

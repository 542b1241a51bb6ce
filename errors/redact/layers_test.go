package redact

import (
	"encoding/base64"
	"encoding/pem"
	"encoding/xml"
	"html"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// A step is one thing that a service does to a text.
type step struct {
	name  string
	apply func(string) string
}

func unquoted(quote func(string) string) func(string) string {
	return func(text string) string {
		quoted := quote(text)
		return quoted[1 : len(quoted)-1]
	}
}

func escapedXML(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text)) // a builder cannot fail
	return out.String()
}

var encoders = []step{
	{"JSON", escapedJSON},
	{"ASCII JSON", asciiJSON},
	{"JSON with \\/", escapedSlashes},
	{"Go", unquoted(strconv.Quote)},
	{"ASCII Go", unquoted(strconv.QuoteToASCII)},
	{"JavaScript", template.JSEscapeString},
	{"query", url.QueryEscape},
	{"path", url.PathEscape},
	{"HTML", html.EscapeString},
	{"XML", escapedXML},
	{"HTML 5", strings.NewReplacer("&", "&AMP;", `\`, "&bsol;", "%", "&percnt;", "/", "&sol;", "ż", "&zdot;", "\n", "&NewLine;").Replace},
}

var (
	normalForms = []step{{"as it is", strings.Clone}, {"NFC", norm.NFC.String}, {"NFD", norm.NFD.String}}
	letterCases = []step{
		{"as it is", strings.Clone},
		{"simple capitals", strings.ToUpper},
		{"simple lower case", strings.ToLower},
		{"capitals", cases.Upper(language.Und).String},
		{"lower case", cases.Lower(language.Und).String},
		{"Turkish capitals", cases.Upper(language.Turkish).String},
		{"title", cases.Title(language.Und).String},
	}
)

// valuePieces hold what encoders escape, and what looks like their escapes.
var valuePieces = []string{
	"a", "n", "u", "4", "1", "Be", "/", "+", " ", "<", ">", `"`, "'", ";", "=", "\n", "\r\n", "\t", "\x07",
	`\`, `\\`, `\n`, `\u0041`, "%", "%41", "%25", "&", "&lt;", "&amp;", "<b>",
	"é", "e\u0301", "ß", "İ", "ı", "ż", "ﬆ", "Σ", "한", "😀", "\u200b",
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// core is in every random value. No encoder changes it, so it shows whether the value is left.
const core = "7qzjx8w"

func randomValue(random *rand.Rand) string {
	value := core
	for range random.IntN(5) {
		value = pick(random, valuePieces) + value + pick(random, valuePieces)
	}
	return strings.TrimSpace(value)
}

// encodedAtRandom applies up to six encoders, and names them.
func encodedAtRandom(random *rand.Rand, text string) (encoded string, names []string) {
	for range random.IntN(7) {
		encoder := pick(random, encoders)
		text, names = encoder.apply(text), append(names, encoder.name)
	}
	return text, names
}

func TestNoLayersOfEncodersHideAValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value := randomValue(random)
		form, letterCase := pick(random, normalForms), pick(random, letterCases)
		for secrets, echo := range map[*Secrets]string{
			secretsOf(value): form.apply(value),
			privateOf(value): letterCase.apply(form.apply(value)),
		} {
			before := pick(random, []string{" ", `"`, "=", "\n", `\`, "%"})
			text, names := encodedAtRandom(random, "first "+before+echo+", last")
			got := secrets.ScrubString(text)
			if strings.Contains(strings.ToLower(got), core) || !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") {
				t.Errorf("%q as %q, through %q: %q became %q", value, echo, names, text, got)
			}
			nearMiss := strings.NewReplacer("7", "6", "8", "9").Replace(core)
			text, _ = encodedAtRandom(random, strings.Replace(value, core, nearMiss, 1))
			if got := secrets.ScrubString(text); got != text {
				t.Errorf("%q is not %q, but became %q", text, value, got)
			}
		}
	}
}

func TestNoLayersOfEncodersHideWrappedBase64(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		value := randomValue(random)
		document := []byte(strings.Repeat("x", 30+random.IntN(100)) + value + strings.Repeat("y", 30))
		wrapped := string(pem.EncodeToMemory(&pem.Block{Type: "NOTE", Bytes: document}))
		wrapped = strings.ReplaceAll(wrapped, "\n", pick(random, []string{"\n", "\r\n", "\ndata:"}))
		text, names := encodedAtRandom(random, wrapped)
		for _, secrets := range []*Secrets{secretsOf(value), privateOf(value)} {
			if got := secrets.ScrubString(text); strings.Count(got, Marker) != 1 {
				t.Errorf("%q through %q: %q", value, names, got)
			}
		}
	}
}

func TestAnEncoderThatEscapesEveryCharacterHidesNoValue(t *testing.T) {
	const value = "José\n\"K\" & co"
	everything := encodings["JSON, all \\u"]
	for _, other := range encoders {
		for _, echo := range []string{everything(other.apply(value)), other.apply(everything(value))} {
			if got := secretsOf(value).ScrubString(echo); got != Marker {
				t.Errorf("%s: %s", other.name, got)
			}
		}
	}
}

func TestAValueIsFoundThroughWhatAMessageLeavesOut(t *testing.T) {
	for _, c := range []struct{ value, echo string }{
		{"first horse\nsecond line", "first horse\ndata: second line"},
		{"first horse\nsecond line", "first horse\r\ndata:second line"},
		{"first horse\nsecond line", "first horse<br/>second line"},
		{"first horse\nsecond line", "first horse second line"},
		{"Jan Kowalczyk", "Jan \n   Kowalczyk"},
		{"Jan Kowalczyk", "Jan\u00a0Kowal\u00adczyk"},
		{"Jan Kowalczyk", "Jan</em> Kowalczyk"},
		{"Kowalczyk", "Kowal\x1b[1;31mczyk"},
		{"Kowalczyk", `Kowal\u001b[0mczyk`},
		{"DE89370400440532013000", "DE89 3704 0044 0532 0130 00"},
		{"Müller Straße", "M\xfcller Stra\xdfe"},
		{"Müller Straße", "M\ufffdller Stra\ufffde"},
		{"Müller Straße", "MÃ¼ller StraÃŸe"},
		{"Müller 😀", `M\303\274ller \u{1F600}`},
		{"Müller 😀", `M%FCller%20%uD83D%uDE00`},
		{`José "K"`, base64.StdEncoding.EncodeToString([]byte(`José "K"`))},
	} {
		for _, secrets := range []*Secrets{secretsOf(c.value), privateOf(c.value)} {
			if got := secrets.ScrubString("saw " + c.echo + " here"); got != "saw [redacted] here" {
				t.Errorf("%q: %q", c.value, got)
			}
		}
	}
}

func TestTextThatOnlyReadsLikeAValueStays(t *testing.T) {
	for value, text := range map[string]string{
		"therapist":        "the rapist",
		"123456":           "123 456",
		"%41%42%43":        "ABC",
		`dom\nick`:         "domick",
		"Tina Lee":         "Nina Lee",
		"Müller":           "Muller",
		"4242424242424242": "B42424242424242",
	} {
		if got := privateOf(value).ScrubString(text); got != text {
			t.Errorf("%q was taken for %q", text, value)
		}
	}
	if got := secretsOf("postgres").ScrubString("Postgres"); got != "Postgres" {
		t.Error("a configured secret was found in another case")
	}
}

func TestAnAccountNumberIsFoundInGroupsOfFour(t *testing.T) {
	for value, echo := range map[string]string{
		"4242424242424242":       "4242-4242-4242-4242",
		"DE89370400440532013000": "DE89+3704+0044+0532+0130+00",
	} {
		if got := privateOf(value).ScrubString("saw " + echo + " here"); got != "saw [redacted] here" {
			t.Errorf("%q: %q", value, got)
		}
	}
}

func TestAWrappedValueIsFoundAfterABackslash(t *testing.T) {
	secrets := privateOf("Bob Tanner")
	if got := secrets.ScrubString(`saw DOM\\Bob\nTanner here`); strings.Contains(got, "Tanner") {
		t.Errorf("it became %q", got)
	}
	if other := `saw DOM\\Rob\nTanner and Job Tanner`; secrets.ScrubString(other) != other {
		t.Errorf("%q was masked", other)
	}
}

func TestAValueWithEscapesOfItsOwnIsFoundAfterAStrayOpener(t *testing.T) {
	for _, c := range []struct{ value, echo string }{
		{`ż\<b>a7qzjx8w%` + "\t&", `%ż\\\u003cb\u003ea7qzjx8w%\t\u0026`},
		{`\\<b>47qzjx8w` + "\t1", `%\\\\\u0026lt;B\u0026gt;47QZJX8W\u0026#x9;1`},
		{`1\%417qzjx8w`, `\u0026percnt;251\u0026percnt;5C\u0026percnt;25417QZJX8W`},
		{`\<b>a7qzjx8w` + "\t" + `\%41`, `\\\u003cb\u003ea7qzjx8w\t\\%41`},
		{`n\żn7qzjx8w` + "\r\n'", `\u0026bsol;n\u0026bsol;\u0026zdot;n7qzjx8w\r\u0026NewLine;'`},
		{"%41\\\u200b7qzjx8w\n&lt;", `\\%41\\\u200b7qzjx8w\n\u0026lt;`},
		{"é\r\n7qzjx8w<ı>", `%E\u0301\r\n7QZJX8W\u003cI\u003e`},
		{"&lt;İ>7qzjx8w%41\n<", `%5C%26amp%3Blt%3Bi%26gt%3B7qzjx8w%2541%26%23xA%3B%26lt%3B`},
		{"4é7qzjx8w\t&lt;", `%4E\u03017qzjx8w\t\u0026Lt;`},
	} {
		if got := privateOf(c.value).ScrubString("saw " + c.echo + " here"); strings.Contains(strings.ToLower(got), core) {
			t.Errorf("%q: %s", c.value, got)
		}
	}
}

func TestNoLayersOfEncodersHideARegroupedNumber(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	grouped := func(digits string) string {
		separator := pick(random, []string{"", " ", "-"})
		return digits[:3] + separator + digits[3:6] + separator + digits[6:]
	}
	for range 1000 {
		digits := strconv.Itoa(100_000+random.IntN(900_000)) + "9797"
		before := pick(random, []string{" ", "+1", "0044 ", "(", "\n", `\`, "%"})
		value := grouped(digits)
		text, names := encodedAtRandom(random, "first "+before+grouped(digits)+", last")
		if got := privateOf(value).ScrubString(text); strings.Contains(got, "9797") || !strings.HasSuffix(got, "last") {
			t.Errorf("%q through %q: %q became %q", value, names, text, got)
		}
	}
}

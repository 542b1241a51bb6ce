package redact

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
)

func privateOf(values ...string) *Secrets {
	s := new(Secrets).NewLayer()
	for _, value := range values {
		s.AddPrivate(Private{Name: "pin", Value: value})
	}
	return s
}

func numbered(format string) (values []string) {
	for i := range 256 {
		values = append(values, fmt.Sprintf(format, 1000+i))
	}
	return values
}

func filled(piece string) string { return strings.Repeat(piece, 1<<18/len(piece)+1) }

// workOn scans a text for both kinds of value, and returns the greater share of the work allowed, in percent.
func workOn(s *Secrets, text string) (percent int64) {
	m := s.layer.matchers()[0]
	for _, scan := range []scan{{matcher: m.long}, {matcher: m.short, forResults: true}} {
		scan.find("", text)
		percent = max(percent, 100*scan.work.spent/(baseWork+scan.work.allowed))
	}
	return percent
}

func ordinaryTexts(t testing.TB) map[string]string {
	source, err := os.ReadFile("escapes.go")
	if err != nil {
		t.Fatal(err)
	}
	const paths = `C:\Users\ada\new\report.txt \\server\share\public.txt `
	return map[string]string{
		"source code":   filled(string(source)),
		"logs":          filled("2027-01-04T12:00:00.000000Z INFO GET /v1/files?a=1&b=2 200 100%\n"),
		"nested JSON":   filled(escapedJSON(escapedJSON(escapedJSON(smallSuccess)))),
		"Windows paths": filled(paths + escapedJSON(paths) + escapedJSON(escapedJSON(paths))),
		"deep paths":    filled(escapedJSON(escapedJSON(escapedJSON(escapedJSON(paths))))),
		"backslashes":   filled(`\`),
		"percent signs": filled("%25"),
		"URL-encoded":   filled(url.QueryEscape("роман павлов & 50% off https://files.example.com/private/x")),
		"base64":        inBase64(filled(string(source) + strings.Repeat("\x00", 1000))),
		"URLs":          filled(`"https://files.example.com/private/public-file",`),
		"codes":         filled("1017,1123,1200,"),
		"cards":         filled(`"4242424242429999",`),
	}
}

func ordinaryValues() map[string]*Secrets {
	return map[string]*Secrets{
		"URLs":  privateOf(numbered("https://files.example.com/private/%d")...),
		"codes": privateOf(numbered("%d")...),
		"cards": privateOf(numbered("4242 4242 4242 %d")...),
		"mixed": privateOf(`\\server\share\pay.txt`, `C:\Users\ada\tax.pdf`, "50%off-x9", "R&D-pass1", "роман петров", "0000001234", "731"),
	}
}

func TestOrdinaryTextsStayWellWithinTheWorkAllowed(t *testing.T) {
	for kind, s := range ordinaryValues() {
		for name, text := range ordinaryTexts(t) {
			if percent := workOn(s, text); percent > 50 {
				t.Errorf("%s in %s: %d%% of the work allowed", kind, name, percent)
			}
			if _, changed := s.ScrubResult(text); changed {
				t.Errorf("%s in %s: the text was changed", kind, name)
			}
		}
	}
}

func TestEqualValuesCostAsMuchAsOne(t *testing.T) {
	for _, value := range []string{"0", "0.0", "731", "0.000000", "4242 1881"} {
		var all []Private
		for _, name := range numbered("answer_%d") {
			all = append(all, Private{Name: name, Value: value})
		}
		rows := filled(strings.Repeat(value+",", 9) + value + "\n")
		one, many := workOn(new(Secrets).With(all[0]), rows), workOn(new(Secrets).With(all...), rows)
		if many > one+10 || many > 75 {
			t.Errorf("%s: one takes %d%% of the work allowed, and many %d%%", value, one, many)
		}
		got, _ := new(Secrets).With(all...).ScrubResult("Answer 1200: " + value + "\n" + rows + "end")
		if !strings.HasPrefix(got, "Answer 1200: "+Marker+"\n") || !strings.HasSuffix(got, "\nend") {
			t.Errorf("%s: %.40q … %q", value, got, got[max(0, len(got)-40):])
		}
	}
}

func TestAScanThatRunsOutOfWorkMasksTheRestOfTheString(t *testing.T) {
	for name, c := range map[string]struct {
		secrets *Secrets
		piece   string
	}{
		"zeros":   {privateOf(strings.Repeat("0", 8000) + "1"), "0"},
		"escapes": {privateOf(strings.Repeat("a", 5000) + "b"), "%61"},
		"a name":  {new(Secrets).With(Private{Name: "a" + strings.Repeat("7", 200), Value: "7"}), "7 "},
	} {
		text := "start " + filled(c.piece) + " end"
		if percent := workOn(c.secrets, text); percent > 101 {
			t.Errorf("%s: %d%% of the work allowed", name, percent)
		}
		got, _ := c.secrets.ScrubResult(`{"log":"` + escapedJSON(text) + `","id":5}`)
		if !strings.Contains(got, "start ") || !strings.Contains(got, Marker) || strings.Contains(got, " end") {
			t.Errorf("%s: ends in %s", name, got[max(0, len(got)-40):])
		}
	}
}

func TestAGuessAtASharedSecretCannotSpendTheWork(t *testing.T) {
	const secret = "sk_live_9f8a7b6c5d4e3f2a1b0c"
	text := filled(strings.Repeat(`\`, 20) + "x73" + entities("%%%02x", secret[1:len(secret)-1]))
	if secretsOf(secret).ScrubString(text) != text {
		t.Error("a near miss was masked")
	}
}

func BenchmarkScrubPrivate(b *testing.B) {
	for kind, s := range ordinaryValues() {
		for name, text := range ordinaryTexts(b) {
			b.Run(kind+" in "+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					s.ScrubResult(text)
				}
			})
		}
	}
}

func BenchmarkScrubRunsOfEscapes(b *testing.B) {
	for name, c := range map[string]struct {
		secrets *Secrets
		piece   string
	}{
		"percent":     {privateOf("50%off-x9", "123"), "%25"},
		"backslashes": {privateOf(`\\server\share\pay.txt`), `\\`},
	} {
		text := `{"log":"` + strings.Repeat(filled(c.piece), 4) + `"}`
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				c.secrets.ScrubResult(text)
			}
		})
	}
}

func BenchmarkScrubWithANewValue(b *testing.B) {
	for b.Loop() {
		privateOf("4242 4242 4242 4242", "731").ScrubResult(smallSuccess)
	}
}

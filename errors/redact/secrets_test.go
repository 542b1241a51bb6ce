package redact

import (
	"bytes"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"html"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

func secretsOf(values ...string) *Secrets {
	s := new(Secrets)
	s.Add(values...)
	return s
}

func escapedJSON(text string) string {
	quoted, _ := stdjson.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func escapedSlashes(text string) string { return strings.ReplaceAll(escapedJSON(text), "/", `\/`) }
func inBase64(text string) string       { return base64.StdEncoding.EncodeToString([]byte(text)) }

// asciiJSON escapes as Python's json.dumps does.
func asciiJSON(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(escapedJSON(text))) {
		if unit < 0x80 {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

// entities writes all but ASCII letters as numbers in a format.
func entities(format, text string) (out string) {
	for _, r := range text {
		if r < 0x80 && textutil.IsLetter(byte(r)) {
			out += string(r)
		} else {
			out += fmt.Sprintf(format, r)
		}
	}
	return out
}

var encodings = map[string]func(string) string{
	"as it is":     func(s string) string { return s },
	"JSON":         escapedJSON,
	"JSON, \\/":    escapedSlashes,
	"JSON in JSON": func(s string) string { return escapedJSON(textutil.JSONString(s)[1 : len(textutil.JSONString(s))-1]) },
	"JSON, all \\u": func(s string) (out string) {
		for _, unit := range utf16.Encode([]rune(s)) {
			out += fmt.Sprintf(`\u%04X`, unit)
		}
		return out
	},
	"query":          url.QueryEscape,
	"path":           url.PathEscape,
	"query twice":    func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
	"HTML in JSON":   func(s string) string { return escapedJSON(html.EscapeString(s)) },
	"HTML":           html.EscapeString,
	"base64":         inBase64,
	"base64url":      func(s string) string { return base64.URLEncoding.EncodeToString([]byte(s)) },
	"base64 in JSON": func(s string) string { return escapedSlashes(inBase64(s)) },
	"base64 in URL":  func(s string) string { return url.QueryEscape(inBase64(s)) },
}

func TestScrubSeesThroughEncodings(t *testing.T) {
	for _, secret := range []string{"plainsecret", `/a+b=c&d <e>?`, `"q\uote's"`, "pä😀ßwörd", "100%41sure", "a<%AAb%25c", `\n%41&lt;x`, "line\nbreak"} {
		for name, encode := range encodings {
			if got := secretsOf("another one", secret).ScrubString("saw " + encode(secret) + " here"); got != "saw [redacted] here" {
				t.Errorf("%q, %s: %s", secret, name, got)
			}
		}
	}
}

var nestedEncodings = map[string]func(string) string{
	"JSON":             asciiJSON,
	"JSON four times":  func(s string) string { return asciiJSON(asciiJSON(asciiJSON(asciiJSON(s)))) },
	"decimal entities": func(s string) string { return entities("&#%d;", s) },
	"hex entities":     func(s string) string { return entities("&#x%04X;", s) },
	"entities in JSON": func(s string) string { return escapedJSON(entities("&#%d;", s)) },
	"entities in HTML": func(s string) string { return html.EscapeString(entities("&#%d;", s)) },
	"named entities":   strings.NewReplacer("é", "&eacute;", "É", "&Eacute;", "ß", "&szlig;", "'", "&apos;").Replace,
	"JSON in a path":   func(s string) string { return url.PathEscape(asciiJSON(s)) },
	"path twice":       func(s string) string { return url.PathEscape(url.PathEscape(s)) },
	"Python's bytes":   strings.NewReplacer("é", `\xc3\xa9`, "'", `\'`).Replace,
	"Latin-1 in a URL": strings.NewReplacer("é", "%E9", "ß", "%DF").Replace,
}

func TestScrubSeesThroughNestedEscapes(t *testing.T) {
	for _, secret := range []string{"José Kowalczyk", "Émile O'Neil", "Straße 12", "😀 and more", "山田太郎", `a"b/c<d>`} {
		for name, encode := range nestedEncodings {
			for _, s := range []*Secrets{secretsOf(secret), new(Secrets).With(Private{Name: "holder", Value: secret})} {
				if got := s.ScrubString("saw " + encode(secret) + " here"); got != "saw [redacted] here" {
					t.Errorf("%q, %s: %s", secret, name, got)
				}
				if got := s.ScrubString(`["` + asciiJSON(encode(secret)) + `"]`); got != `["[redacted]"]` && name != "JSON four times" {
					t.Errorf("%q, %s, in JSON: %s", secret, name, got)
				}
			}
		}
	}
}

func TestScrubFindsASecretWithABackslashInNestedJSON(t *testing.T) {
	for _, secret := range []string{`AD\émile`, `AD\nadia`, `AD\zoë-k`, `a\<secret`, `\n%41&lt;x`} {
		if got := secretsOf(secret).ScrubString("saw " + asciiJSON(asciiJSON(secret))); got != "saw [redacted]" {
			t.Errorf("%q: %s", secret, got)
		}
	}
}

func TestScrubFindsASecretInsideLongerBase64(t *testing.T) {
	const secret = "correct-horse-battery"
	for _, user := range []string{"a:", "ab:", "abc:"} {
		before, after, found := strings.Cut(secretsOf(secret).ScrubString(inBase64(user+secret+"!")), Marker)
		if !found || len(before) > 6 || len(after) > 5 {
			t.Errorf("after %q: %s[…]%s", user, before, after)
		}
	}
}

func TestScrubFindsWrappedBase64(t *testing.T) {
	secret := strings.Repeat("horse battery staple ", 4) + "end"
	encoded := inBase64(secret)
	for _, columns := range []int{64, 76} {
		for _, lineEnd := range []string{"\n", "\r\n", `\n`} {
			if got := secretsOf(secret).ScrubString(encoded[:columns] + lineEnd + encoded[columns:]); got != Marker {
				t.Errorf("%d columns, %q: %s", columns, lineEnd, got)
			}
		}
	}
}

func TestScrubFindsASecretAfterAnyRunOfBackslashes(t *testing.T) {
	s := secretsOf("émile-secret")
	for n := 1; n < 100; n++ {
		if got := s.ScrubString("saw " + strings.Repeat(`\`, n) + "u00e9mile-secret"); !strings.HasSuffix(got, Marker) {
			t.Errorf("after %d: %s", n, got)
		}
	}
}

func TestScrubKeepsJSONValid(t *testing.T) {
	s := secretsOf("12345678", "nothing", "secret-one", "secret-two", `{"k":"v"}`, "one-two")
	for text, want := range map[string]string{
		`{"a": 1.50, "b": "x secret-one y"}`:  `{"a": 1.50, "b": "x [redacted] y"}`,
		`[912345678, "\\", "secret-one\\"]`:   `["9[redacted]", "\\", "[redacted]\\"]`,
		`{"secret-one":1,"secret-two":2}`:     `{"[redacted]":1,"[redacted]#2":2}`,
		`"secret-one-two"`:                    `"[redacted]"`,
		`{"a":"\nothing"}`:                    `{"a":"\nothing"}`,
		`{"config":{"k":"v"},"b":"nothing"}`:  `{"config":{"[redacted]":"[redacted]"},"b":"[redacted]"}`,
		`{"cut off":"secret-one","secret-two`: `{"cut off":"[redacted]","[redacted]`,
	} {
		if got := s.ScrubString(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

const cleanReply = `{"a":"secret-on \u00e9 100%zz &amp; \ud83d\ude00 \u12 &#233; &#xZ; &eacute; \\u00e9 %C3%A9"}`

func TestScrubLeavesCleanDataAlone(t *testing.T) {
	data := []byte(cleanReply)
	for _, s := range []*Secrets{nil, {}, secretsOf("secret-one", "", "a", "100%")} {
		s.Add()
		if got := s.Scrub(data); &got[0] != &data[0] || len(got) != len(data) {
			t.Errorf("got %s", got)
		}
	}
}

func TestTemporarySecretsNeverEvictLastingOnes(t *testing.T) {
	s := secretsOf("configured\n")
	for i := range 2 * maxTemporary {
		s.AddTemporary(fmt.Sprintf("token-%04d", i))
	}
	if got := s.ScrubString("configured token-0000 token-1023"); got != "[redacted] token-0000 [redacted]" {
		t.Error(got)
	}
}

func TestASecretIsScrubbedOnceAddReturns(t *testing.T) {
	var s Secrets
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 25 {
				secret := fmt.Sprintf("secret-%d-%02d", worker, i)
				s.Add(secret)
				if got := s.ScrubString(secret); got != Marker {
					t.Error(got)
				}
			}
		})
	}
	group.Wait()
}

func TestWriter(t *testing.T) {
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(secretsOf(`se"cret`).Writer(&out), nil)).Info("sent", "header", `se"cret`)
	if !strings.HasSuffix(out.String(), `"header":"[redacted]"}`+"\n") {
		t.Error(out.String())
	}
}

func TestScrubAnySecretInAnyEncoding(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "4", "/", "+", " ", "<", `"`, `\`, `\n`, `\u0041`, "%", "%41", "%25", "&", "&lt;", "é", "😀"}), MinSecret, 12)
	rapid.Check(t, func(t *rapid.T) {
		secret := strings.TrimSpace(strings.Join(pieces.Draw(t, "secret"), "") + "secret")
		s := secretsOf(secret)
		for name, encode := range encodings {
			if got := s.ScrubString("saw " + encode(secret)); !strings.HasSuffix(got, Marker) {
				t.Fatalf("%s: %s", name, got)
			}
		}
	})
}

func TestScrubAnySecretInAnyJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "Q" + rapid.StringN(MinSecret, 40, -1).Draw(t, "secret") + "Z"
		around := rapid.String().Draw(t, "around")
		data, _ := stdjson.Marshal(map[string]string{"value": around + secret + around})
		var got map[string]string
		if err := stdjson.Unmarshal(secretsOf(secret).Scrub(data), &got); err != nil || strings.Contains(got["value"], secret) || !strings.Contains(got["value"], Marker) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzScrub(f *testing.F) {
	f.Add("secret-one", `{"a":"secret\u002done","secret-one":[1]}`)
	f.Add("123456", `[1234567.0e1,"%31%32%33456"]`)
	f.Add(`a","b\`, `["a","b\\"] \\`)
	f.Add("José K", `["Jos\\u00e9 K", "JOS&#201;+k", "\\ud83d\\ude00 %C3"]`)
	f.Add("İzmir ß", "i̇zmir\ndata: SS %26%23223%3B &zdot; <b>\x1b[1m")
	f.Fuzz(func(t *testing.T, secret, text string) {
		masked := new(Secrets).With(Private{Name: "name", Value: secret}).ScrubString(text)
		got := secretsOf(secret).ScrubString(text)
		valid := jsontext.Value(text).IsValid()
		if valid && !jsontext.Value(got).IsValid(textutil.LenientJSON) {
			t.Fatalf("%s became %s", text, got)
		}
		if valid && !jsontext.Value(masked).IsValid(textutil.LenientJSON) {
			t.Fatalf("%s became %s", text, masked)
		}
		secret = strings.TrimSpace(secret)
		// In JSON, what looks like the secret may start inside an escape. And the mark may spell a part of it.
		if !strings.Contains(text, `\`) && len(secret) >= MinSecret && !strings.ContainsAny(secret, `[]"\`) && !strings.Contains(Marker, secret) && strings.Contains(got, secret) {
			t.Fatalf("%q is still in %q", secret, got)
		}
	})
}

const smallSuccess = `{"id":"re_7f3k2m","object":"refund","amount":500,"currency":"eur","order_id":"o_1","status":"succeeded"}`

func BenchmarkScrub(b *testing.B) {
	s := new(Secrets)
	for i := range 500 {
		s.Add(fmt.Sprintf("sk_live_%x", uint64(i+1)*0x9e3779b97f4a7c15), inBase64(fmt.Sprint(uint64(i+1)*0xc2b2ae3d27d4eb4f)))
	}
	for _, c := range []struct{ name, text string }{
		{"small", smallSuccess},
		{"small with spaces", strings.NewReplacer(":", ": ", ",", ", ").Replace(smallSuccess)},
		{"small with escapes", strings.Replace(smallSuccess, "refund", `Jos\u00e9 said \"ok\"\n`, 1)},
		{"1MB of prose", strings.Repeat("The refund was paid to the card that the order was placed with.\n", 1<<14)},
		{"1MB", strings.Repeat(smallSuccess, 1<<20/len(smallSuccess))},
		{"1MB of escapes", strings.Repeat(`\u4f60\u597d \"a\"\n`, 1<<20/20)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				s.ScrubString(c.text)
			}
		})
	}
}

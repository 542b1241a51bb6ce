package redact

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

func TestPrivateValuesAreScrubbed(t *testing.T) {
	shared := new(Secrets)
	shared.Add("sk_live_of_the_gateway")
	secrets := shared.With(
		Private{Name: "number", Value: "4242 4242 4242 4242"}, Private{Name: "cvc", Value: "731"}, Private{Name: "surname", Value: "Johnson"},
		Private{Name: "age", Value: "7"}, Private{Name: "pregnant", Value: "true"}, Private{Name: "email", Value: "Ada@Example.com"}, Private{Name: "", Value: "tok1"},
		Private{Name: "trap", Value: "live_of"},
	)
	for _, c := range []struct{ text, inResult, inFailure string }{
		{`{"card":4242424242424242}`, `{"card":"[redacted]"}`, ""},
		{`Ms Johnson, ada%40example.com`, `Ms [redacted], [redacted]`, ""},
		{`{"amount":731,"CVC":731}`, `{"amount":731,"CVC":"[redacted]"}`, `{"amount":"[redacted]","CVC":"[redacted]"}`},
		{`{"text":"{\"card_cvc\": \"731\"}"}`, `{"text":"{\"card_cvc\": \"[redacted]\"}"}`, ""},
		{`731 is wrong, c_731x`, `731 is wrong, c_731x`, `[redacted] is wrong, c_731x`},
		{`{"age":7,"items":7,"ok":true,"pregnant":true}`, `{"age":"[redacted]","items":7,"ok":true,"pregnant":"[redacted]"}`, ""},
		{`Bearer%20tok1 tok12`, `Bearer%20[redacted] tok12`, ""},
		{`key sk_live_of_the_gateway`, `key [redacted]`, ""},
	} {
		if got, _ := secrets.ScrubResult(c.text); got != c.inResult {
			t.Errorf("the result %s became %s", c.text, got)
		}
		want := c.inFailure
		if want == "" {
			want = c.inResult
		}
		if got := secrets.ScrubString(c.text); got != want {
			t.Errorf("the failure %s became %s", c.text, got)
		}
	}
	if got := shared.ScrubString("Johnson"); got != "Johnson" {
		t.Errorf("one call's value reached the shared set: %s", got)
	}
}

func TestAPrivateValueIsFoundAsUpstreamsRespellIt(t *testing.T) {
	for value, echoes := range map[string][]string{
		"jan kowalczyk": {"Jan Kowalczyk", "jAN+kOWALCZYK", "JanKowalczyk", inBase64("JAN KOWALCZYK")},
		"łucja żak":     {"Łucja Żak", `\\u0141ucja \\u017bak`, "%C5%81ucja+%C5%BBak", "&#321;ucja &#379;ak"},
		"роман петров":  {"Роман Петров"},
		"Straße 12":     {"STRASSE 12"},
		"José":          {"JOSÉ", `Jos\\u00e9`, "jos&#233;"},
		"Tom & Zoé <x>": {"TOM &AMP; ZO&EACUTE; &LT;X&GT;"},
		`dom\nick`:      {`DOM\NICK`},
		"Éva":           {`\u00e9va`},
		"1234567.50":    {"1234567.5", "1.2345675e+06", "1.2345675E6"},
		"1200.00":       {"1200"},
		"1.25e7":        {"12500000"},
		"12.50":         {"12.5", "12.500"},
		"0012345678":    {"12345678"},
	} {
		secrets := new(Secrets).With(Private{Name: "holder", Value: value})
		for _, echo := range echoes {
			if got, _ := secrets.ScrubResult("holder: " + echo + ", ok"); got != "holder: [redacted], ok" {
				t.Errorf("%s: %s", value, got)
			}
		}
	}
	const others = `{"total":1200,"rate":12.5,"holder":12.51}`
	if got, _ := new(Secrets).With(Private{Name: "holder", Value: "1200.00"}, Private{Name: "holder", Value: "12.50"}).ScrubResult(others); got != others {
		t.Errorf("other numbers were masked: %s", got)
	}
}

func TestALongPrivateValueIsFoundByItsStart(t *testing.T) {
	scan := strings.Repeat("passport-", 100_000)
	got, _ := new(Secrets).With(Private{Name: "scan", Value: scan}).ScrubResult(`{"got":"scan ` + scan + `","id":1}`)
	if got != `{"got":"scan [redacted]","id":1}` {
		t.Fatalf("got %.200s", got)
	}
}

func TestNoCutSplitsASecretOfEitherKind(t *testing.T) {
	shared := new(Secrets)
	shared.Add("SHAREDSECRET")
	secrets := shared.With(Private{Name: "name", Value: "PRIVATEVALUE"})
	text := strings.Repeat("SHAREDSECRET.PRIVATEVALUE.", 30)
	for n := range text {
		for _, kept := range []string{secrets.SafeHead(text[:n]), secrets.SafeTail(text[n:])} {
			if clean := secrets.ScrubString(kept); clean != strings.ToLower(clean) {
				t.Fatalf("a cut at %d left %s", n, clean)
			}
		}
	}
}

func TestScrubbingPrivateValuesKeepsJSONValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		texts := rapid.StringMatching(`[abn12"\\\n,:{ é]{1,9}`)
		value, other := texts.Draw(t, "value"), texts.Draw(t, "other")
		text := `{"pin":` + textutil.JSONString(value) + `,"n":[1.2,12,true],"x":` + textutil.JSONString(other) + `}`
		clean, _ := new(Secrets).With(Private{Name: "pin", Value: value}).ScrubResult(text)
		if !jsontext.Value(clean).IsValid() {
			t.Fatalf("%s became %s", text, clean)
		}
		if strings.TrimSpace(value) != "" && strings.Contains(clean, `"pin":`+textutil.JSONString(value)) {
			t.Fatalf("%s became %s", text, clean)
		}
	})
}

func TestChosenValuesShowNothingOfACredential(t *testing.T) {
	const credential = "sk_user_4f9a77c1"
	crowded := strings.Repeat("0", 8000) + "1"
	scrub := func(guess string) string {
		secrets := new(Secrets).With(
			Private{Name: "pin", Value: crowded}, Private{Name: "part", Value: "sk_user_"},
			Private{Name: "note", Value: "sent with " + credential + " today"}, Private{Value: credential, IsCredential: true},
		)
		return secrets.ScrubString(credential + "; sent with " + credential + " today; " + strings.Repeat(guess+" "+crowded[:200], 500))
	}
	near, far := scrub("sk_user_4f9a77"), scrub("sk_user_xxxxxx")
	if len(near) != len(far) || !strings.HasPrefix(near, Marker+"; "+Marker+"; ") {
		t.Errorf("a near guess left %d bytes, and a far one %d: %.80s", len(near), len(far), near)
	}
}

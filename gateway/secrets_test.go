package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// plainSecret looks like no key, so only knowing it can remove it.
const plainSecret = "zebras-graze-on-plain-words-in-a-long-row"

func TestAFaultInArgumentsQuotesNoPartOfASecret(t *testing.T) {
	strict := map[string]string{"paint": `{"input_schema":{"type":"object","additionalProperties":false,
		"properties":{"colour":{"enum":["teal"]},"coats":{"type":"integer"}}}}`}
	with(t, strict, func(r *rig) {
		for padding := 0; padding < 130; padding += 10 {
			value := strings.Repeat("x", padding) + plainSecret
			for _, arguments := range []string{`{"colour":"` + value + `"}`, `{"coats":"` + value + `"}`, `{"` + value + `":1}`, `{"a":` + value} {
				r.hides(r.call(req("paint", arguments), "refused none"), plainSecret[:5])
			}
		}
		r.hides(r.entries(ledger.Query{}), plainSecret[:5])
		r.says(r.call(req("paint", `{"colour":"`+plainSecret+`"}`), "refused none").Message, "colour", "teal", "[redacted]")
	}, func(config *settings.Config) {
		config.Tokens = append(config.Tokens, auth.Token{Principal: auth.Principal{Name: "zoo", Role: auth.Agent}, Secret: plainSecret})
	})
}

func TestAReplyShowsNoPartOfASecretAtAnyCut(t *testing.T) {
	var secrets redact.Secrets
	secrets.Add(plainSecret)
	tool := must(tools.Compile("test", tools.Definition{}, nil))(t)
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for padding := 0; padding < 2100; padding += 30 {
		text := strings.Repeat("x ", padding/2) + plainSecret
		for _, body := range []string{text, must(utf16.String(text))(t)} {
			header := http.Header{"Content-Type": {"text/plain"}}
			for _, reply := range []tools.Reply{
				{Response: errors.Response{Status: 400, Header: header, Body: []byte(body)}},
				{Response: errors.Response{Status: 400, Header: header, Body: []byte(body[:len(body)-4])}, Cut: true},
				{Response: errors.Response{Status: 200, Header: header, Body: []byte(body[:len(body)-4])}, Cut: true},
			} {
				if found := shown(gateway.Explain(tool, reply, &secrets)); strings.Contains(found, plainSecret[:5]) {
					t.Fatalf("after %d characters: %s", padding, found)
				}
			}
		}
	}
}

func TestAFailureThatAMaskHidesShowsNoPartOfASecret(t *testing.T) {
	secrets := new(redact.Secrets).With(redact.Private{Value: "failed"}, redact.Private{Value: plainSecret})
	tool := must(tools.Compile("test", tools.Definition{}, nil))(t)
	for padding := 0; padding < 2100; padding += 10 {
		body := `{"status":"failed","message":"` + strings.Repeat("x ", padding/2) + plainSecret + `"}`
		reply := tools.Reply{Response: errors.Response{Status: 200, Body: []byte(body)}}
		if found := shown(gateway.Explain(tool, reply, secrets)); strings.Contains(found, plainSecret[:5]) {
			t.Fatalf("after %d characters: %s", padding, found)
		}
	}
}

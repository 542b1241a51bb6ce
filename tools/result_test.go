package tools_test

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

func reply(contentType, body string) tools.Reply {
	return tools.Reply{Response: errors.Response{Header: http.Header{"Content-Type": {contentType}}, Body: []byte(body)}}
}

func TestReplyAsJSON(t *testing.T) {
	for _, c := range [][3]string{
		{"", "{ \"id\": 18446744073709551617.0 }\n", `{ "id": 18446744073709551617.0 }`},
		{"application/json", "\ufeff[1]", `[1]`},
		{"application/json", "\xff\xfe[\x001\x00]\x00", `[1]`},
		{"application/json; charset=ISO-8859-1", "{\"a\":\"caf\xe9\"}", `{"a":"café"}`},
		{"application/json", `{"a":1,"a":2}`, `"{\"a\":1,\"a\":2}"`},
		{"text/plain; charset=shift_jis", "\x93\xfa\x96\x7b", `"日本"`},
		{"text/plain; charset=nonsense", "on <Monday>\xff\n", "\"on <Monday>\ufffd\\n\""},
		{"", "007", `"007"`},
		{"", "12e4567\n", `"12e4567\n"`},
		{"text/plain", `"Quoted."`, `"\"Quoted.\""`},
		{"text/plain", "[1]", `[1]`},
		{"Application/JSON", "1.10\n", `1.10`},
		{"", "caf\xe9 au lait", "\"caf\ufffd au lait\""},
		{"image/png", "\x89PNG", `{"content_type":"image/png","base64":"iVBORw=="}`},
		{"", "\x00\x01", `{"content_type":"application/octet-stream","base64":"AAE="}`},
		{"image/png", "", "null"},
	} {
		equal(t, reply(c[0], c[1]).JSON(), c[2])
	}
	equal(t, tools.Reply{Result: jsontext.Value(`{"a":1}`), Response: errors.Response{Body: []byte("other")}}.JSON(), `{"a":1}`)
	created := reply("", "")
	created.Status = 201
	created.Header.Set("Location", "/orders/7")
	equal(t, created.JSON(), `{"location":"/orders/7"}`)
	cut := reply("", "12\xc3")
	cut.Cut = true
	equal(t, cut.JSON(), `"[The answer was over 32 MB, and only its start was kept.]\n12"`)
}

func TestPlain(t *testing.T) {
	const mixed = `[{"type":"text","text":"a"},{"type":"image","data":"AA=="}]`
	for native, want := range map[string]string{
		`{"content":[{"type":"text","text":"x"}],"structuredContent":{"id":9007199254740993}}`: `{"id":9007199254740993}`,
		`{"content":[{"type":"text","text":"{\"id\":9007199254740993}"}]}`:                     `{"id":9007199254740993}`,
		`{"content":[{"type":"text","text":"saved"}],"structuredContent":null}`:                `"saved"`,
		`{"content":` + mixed + `}`: mixed,
		`{"content":[]}`:            "null",
	} {
		equal(t, tools.Plain(native), want)
	}
	for _, text := range []string{`"5"`, `"12e4567"`, `"true"`, `"null"`, `"\"quoted\""`, `"[1"`} {
		equal(t, tools.Plain(`{"content":[{"type":"text","text":`+text+`}]}`), text)
	}
	equal(t, tools.Plain(`{"content":[{"type":"text","text":" [5]\n"}]}`), `[5]`)
}

func TestPreviewIsMarked(t *testing.T) {
	equal(t, tools.Preview(`[1]`, 512, "c_1"), `[1]`)
	equal(t, tools.Preview(`{"orders":[`+strings.Repeat(`{"id":123456789},`, 50)+`7]}`, 220, "c_1"),
		`{"truncated":true,"note":"Only the first 61 of 864 bytes are shown. To read on, call read_result with {\"handle\":\"c_1\",\"offset\":61}.",`+
			`"preview":{"orders":[{"id":123456789},{"id":123456789},{"id":123456789}]}}`)
}

func TestAPageDoesNotEndInsideANumber(t *testing.T) {
	page, next := tools.Slice(`[1250,987654321]`, 0, 10)
	equal(t, page, `[1250,`)
	equal(t, next, 6)
}

func documents(depth int) *rapid.Generator[string] {
	text := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"plain words ", "é", "😀", `\n`, `\"`, `\\`, `\u00e9`, `\uD83D\ude00`, strings.Repeat("long ", 60)})),
		func(parts []string) string { return `"` + strings.Join(parts, "") + `"` })
	if depth == 0 {
		return rapid.OneOf(text, rapid.SampledFrom([]string{"null", "true", "12345678901234567890.5"}))
	}
	items := rapid.SliceOfN(documents(depth-1), 0, 6)
	return rapid.OneOf(text, rapid.Map(items, func(items []string) string { return "[ " + strings.Join(items, " ,") + "]" }),
		rapid.Map(items, func(items []string) string {
			for i := range items {
				items[i] = `"name` + strconv.Itoa(i) + `": ` + items[i]
			}
			return "{" + strings.Join(items, ",") + "}"
		}))
}

func TestPreviewAndPagesMakeTheWhole(t *testing.T) {
	offsetIn := regexp.MustCompile(`offset\\":(\d+)`)
	rapid.Check(t, func(t *rapid.T) {
		result, limit := documents(3).Draw(t, "result"), rapid.IntRange(200, 700).Draw(t, "limit")
		preview, whole := tools.Preview(result, limit, "c_1"), tools.Text(result)
		if len(preview) > limit || !jsontext.Value(preview).IsValid() {
			t.Fatalf("the preview is %s", preview)
		}
		if preview == result {
			return
		}
		offset, _ := strconv.Atoi(offsetIn.FindStringSubmatch(preview)[1])
		shown := tools.Text(preview)
		if preview[0] == '{' {
			var marked struct {
				Preview jsontext.Value `json:"preview"`
			}
			equal(t, json.Unmarshal([]byte(preview), &marked), nil)
			shown = string(marked.Preview)
		}
		joined := shown[:offset]
		for page := ""; ; {
			page, offset = tools.Slice(result, offset, limit)
			equal(t, utf8.ValidString(page) && len(page) <= limit, true)
			if joined += page; offset == 0 {
				break
			}
		}
		equal(t, joined, whole)
	})
}

package httptool

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

const origin = "https://shop.example.com"

func TestWhereArgumentsGo(t *testing.T) {
	for _, c := range []struct{ method, path, encoding, arguments, uri, body string }{
		{"GET", "", "", `{}`, "/", ""},
		{"GET", "/a/{id}", "", `{"id":9007199254740993,"r":0.10000000000000000001,"no":null}`, "/a/9007199254740993?r=0.10000000000000000001", ""},
		{"get", "/a/{id}", "", `{"id":"a/b?c#d e%2F:é;"}`, "/a/a%2Fb%3Fc%23d%20e%252F%3A%C3%A9%3B", ""},
		{"GET", "/a/{id}.{ext}:run/{id}", "", `{"id":"...","ext":true}`, "/a/....true:run/...", ""},
		{"GET", "/my files/a%2Fb/?q=is:open by:{who}&v=1", "", `{"who":"a&v=2","n":2}`, "/my%20files/a%2Fb/?q=is:open%20by:a%26v%3D2&v=1&n=2", ""},
		{"GET", `/a?f={"a":1}&q={q}`, "", `{"q":""}`, "/a?f=%7B%22a%22:1%7D&q=", ""},
		{"DELETE", "/a", "", `{"tag":["x","y"],"by":{"k":[1]},"none":[]}`, "/a?tag=x&tag=y&by%5Bk%5D%5B%5D=1", ""},
		{"DELETE", "/a", "json", `{"why":"x"}`, "/a", `{"why":"x"}`},
		{"POST", "/a/{id}", "", `{"id":1}`, "/a/1", `{}`},
		{"PATCH", "/a/{id}", "", ` { "n" : 1.50, "id":1, "note":null, "o":{"a":[1e400]} }`, "/a/1", `{"n":1.50,"note":null,"o":{"a":[1e400]}}`},
		{"POST", "/a", "form", `{"m":"a&b c+","o":{"k":7},"l":["x"],"i":[{"p":1},{"p":2}],"z":null,"e":[]}`, "/a",
			"m=a%26b%20c%2B&o%5Bk%5D=7&l%5B%5D=x&i%5B0%5D%5Bp%5D=1&i%5B1%5D%5Bp%5D=2&z=&e="},
	} {
		t.Run(c.method+c.path, func(t *testing.T) {
			r := prepare(t, tool(t, errors.Write, tools.HTTP{Method: c.method, URL: origin + c.path, Body: c.encoding}), strings.TrimSpace(c.arguments))
			equal(t, r.url.RequestURI(), c.uri)
			equal(t, string(r.body.data), c.body)
		})
	}
}

func TestArgumentsThatWouldChangeTheRequest(t *testing.T) {
	executor := tool(t, errors.Read, tools.HTTP{
		URL:     origin + "/o/{a}{b}/x?tenant=acme&scope[org]=1",
		Headers: map[string]string{"X-Note": "{note}", "Cookie": "user={user}", "X-Arg": `{"path":"{path}"}`},
		Auth:    &tools.Auth{APIKey: &tools.APIKey{Query: "key", Value: "the-secret"}},
	})
	valid := func() map[string]jsontext.Value {
		return map[string]jsontext.Value{"a": []byte(`"."`), "b": []byte(`"x"`), "note": []byte(`"a; \"b\""`), "user": []byte(`"u"`), "path": []byte(`"/p"`)}
	}
	equal(t, prepare(t, executor, string(e2e.Must(json.Marshal(valid()))(t))).header.Get("X-Arg"), `{"path":"/p"}`)
	for _, c := range [][3]string{
		{"b", `null`, `"b" is missing`},
		{"b", `""`, `"b" must not be empty`},
		{"b", `[]`, `"b" must not be empty`},
		{"b", `"."`, `".."`},
		{"b", `"/"`, `".."`},
		{"b", `".;x"`, `".."`},
		{"b", `"x/../../admin"`, `".."`},
		{"b", `"x\\..\\admin"`, `".."`},
		{"note", `"a\r\nX-Admin: 1"`, `"note" goes in a header`},
		{"user", `"u; admin=1"`, `must not hold ";"`},
		{"path", `"\",\"mode\":\"x"`, `"path" goes in a header`},
		{"tenant", `"other"`, `"tenant" is set by the tool`},
		{"TENANT", `{"x":1}`, "set by the tool"},
		{"scope", `{"org":2}`, "set by the tool"},
		{"key", `"mine"`, "set by the tool"},
		{"filter", `{"a][b":1}`, "square bracket"},
		{strings.Repeat("n", 10_000), "[" + strings.Repeat("1,", 10_000) + "1]", "over 16 MB"},
	} {
		arguments := valid()
		arguments[c[0]] = jsontext.Value(c[1])
		_, err := executor.Prepare(e2e.Must(json.Marshal(arguments))(t))
		fails(t, err, c[2])
	}
}

// The cases are the table of styles in the OpenAPI specification.
func TestStyles(t *testing.T) {
	client := e2e.Must(NewClient(nil, nil, nil))(t)
	for _, c := range []struct {
		in Place
		Format
		scalar, list, object string
	}{
		{InPath, Format{"", false, false}, "a", "a,b", "R,1,G,2"},
		{InPath, Format{"", true, false}, "a", "a,b", "R=1,G=2"},
		{InPath, Format{Label, false, false}, ".a", ".a,b", ".R,1,G,2"},
		{InPath, Format{Label, true, false}, ".a", ".a.b", ".R=1.G=2"},
		{InPath, Format{Matrix, false, false}, ";c=a", ";c=a,b", ";c=R,1,G,2"},
		{InPath, Format{Matrix, true, false}, ";c=a", ";c=a;c=b", ";R=1;G=2"},
		{InQuery, Format{"", false, false}, "c=a", "c=a,b", "c=R,1,G,2"},
		{InQuery, Format{"", true, false}, "c=a", "c=a&c=b", "R=1&G=2"},
		{InQuery, Format{SpaceDelimited, false, false}, "c=a", "c=a%20b", "c=R%201%20G%202"},
		{InQuery, Format{PipeDelimited, false, false}, "c=a", "c=a%7Cb", "c=R%7C1%7CG%7C2"},
		{InQuery, Format{DeepObject, true, false}, "c=a", "c%5B%5D=a&c%5B%5D=b", "c%5BR%5D=1&c%5BG%5D=2"},
		{InHeader, Format{"", true, false}, "a", "a,b", "R=1,G=2"},
		{InHeader, Format{AsJSON, false, false}, `"a"`, `["a","b"]`, `{"R":1,"G":2}`},
		{InCookie, Format{"", false, false}, "c=a", "c=a,b", "c=R,1,G,2"},
	} {
		op := Operation{Method: "GET", URL: origin + "/", Params: []Param{{Argument: "color", Name: "c", In: c.in, Format: c.Format}}}
		if c.in == InPath {
			op.URL += "{c}"
		}
		executor := e2e.Must(client.Executor(op, errors.Read))(t)
		for value, want := range map[string]string{`"a"`: c.scalar, `["a","b"]`: c.list, "{\"R\":1,\n\"G\":2}": c.object} {
			r := prepare(t, executor, `{"color":`+value+`}`)
			equal(t, r.url.EscapedPath()[1:]+r.url.RawQuery+r.header.Get("C")+r.header.Get("Cookie"), want)
		}
	}
}

func TestStylesThatWouldBeAmbiguous(t *testing.T) {
	executor := e2e.Must(e2e.Must(NewClient(nil, nil, nil))(t).Executor(Operation{Method: "GET", URL: origin, Params: []Param{
		{Argument: "pipes", Name: "pipes", In: InQuery, Format: Format{Style: PipeDelimited}},
		{Argument: "filter", Name: "filter", In: InQuery, Format: Format{Explode: true}},
	}}, errors.Read))(t)
	for arguments, want := range map[string]string{`{"pipes":["a|b"]}`: "separates its items", `{"filter":{"pipes":1}}`: "an argument of its own"} {
		_, err := executor.Prepare(jsontext.Value(arguments))
		fails(t, err, want)
	}
}

func TestAnyTextArrivesAsItWas(t *testing.T) {
	executor := tool(t, errors.Write, tools.HTTP{URL: origin + "/a/{p}/z?q={q}", Body: "form"})
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`./\%?#&=+;2Ff `))))
	rapid.Check(t, func(t *rapid.T) {
		p, q, f := text.Draw(t, "p"), text.Draw(t, "q"), text.Draw(t, "f")
		arguments, _ := json.Marshal(map[string]string{"p": p, "q": q, "f": f})
		prepared, err := executor.Prepare(arguments)
		if err != nil {
			if strings.Trim(p, `/\`) != "" && !strings.Contains(p, ".") {
				t.Fatal(err)
			}
			return
		}
		r := prepared.(*request)
		sent, _ := url.Parse(r.url.String())
		segments := strings.Split(sent.JoinPath().EscapedPath(), "/")
		form, _ := url.ParseQuery(string(r.body.data))
		if len(segments) != 4 || len(sent.Query()) != 1 || len(form) != 1 {
			t.Fatalf("sent %s with %s", sent, r.body.data)
		}
		if segment, _ := url.PathUnescape(segments[2]); !slices.Equal([]string{segment, sent.Query().Get("q"), form.Get("f")}, []string{p, q, f}) {
			t.Fatalf("sent %s with %s", sent, r.body.data)
		}
	})
}

func FuzzNoArgumentChoosesTheHost(f *testing.F) {
	f.Add("https://a.example/{x}?q={x}", `{"x":"@b.example","y":[{"z":1}]}`)
	f.Add("http://a.example:80{x}", `{"x":"/"}`)
	f.Fuzz(func(t *testing.T, template, arguments string) {
		built, err := New(tools.Definition{Effect: errors.Read, HTTP: &tools.HTTP{URL: template}}, nil)
		if err != nil {
			return
		}
		if prepared, err := built.Prepare(jsontext.Value(arguments)); err == nil {
			u := prepared.(*request).url
			equal(t, u.Host, built.(*executor).target.origin.Host)
			equal(t, strings.IndexFunc(u.RequestURI(), func(r rune) bool { return r <= ' ' || r == '#' || r > '~' }), -1)
		}
	})
}

func TestBadSettingsAreNamedWithoutTheirValues(t *testing.T) {
	const secret = "s3cret-value"
	headers := func(pairs ...string) tools.HTTP {
		spec := tools.HTTP{URL: origin, Headers: map[string]string{}, Auth: &tools.Auth{Bearer: secret}}
		for pair := range slices.Chunk(pairs, 2) {
			spec.Headers[pair[0]] = pair[1]
		}
		return spec
	}
	for i, c := range []struct {
		tools.HTTP
		want string
	}{
		{tools.HTTP{URL: "shop.example.com/?k=" + secret}, "http.url: must start with"},
		{tools.HTTP{URL: "ftp://shop.example.com/" + secret}, "http.url: must start with"},
		{tools.HTTP{URL: "https://" + secret + ":x/"}, "http.url: must start with"},
		{tools.HTTP{URL: "{scheme}://shop.example.com"}, "http.url: can't have a placeholder"},
		{tools.HTTP{URL: "https://{shop}.example.com"}, "http.url: can't have a placeholder"},
		{tools.HTTP{URL: origin + "{path}"}, "http.url: can't have a placeholder"},
		{tools.HTTP{URL: origin + "/{id"}, "http.url: has a brace"},
		{tools.HTTP{URL: origin + "/%{id}"}, `http.url: has a "%"`},
		{tools.HTTP{URL: origin + "/?{name}=1"}, "not in its name"},
		{tools.HTTP{URL: origin + "/#" + secret}, `http.url: can't hold "#"`},
		{tools.HTTP{URL: origin, Method: "GET /"}, "http.method:"},
		{tools.HTTP{URL: origin, Body: "xml"}, "http.body:"},
		{tools.HTTP{URL: origin, Body: "raw"}, "http.content: is missing"},
		{tools.HTTP{URL: origin, Content: "args."}, "http.content: not valid CEL"},
		{tools.HTTP{URL: origin, Files: []string{"f"}}, "http.files: needs body: multipart"},
		{tools.HTTP{URL: origin, Version: "3"}, "http.http_version: must be one of 1.1, 2"},
		{tools.HTTP{URL: origin, KeyHeader: "a b"}, "http.key_header:"},
		{headers("X", secret+"\nY: 1"), "http.headers.X: holds a line break"},
		{headers("content-length", "1"), "only the gateway sets"},
		{headers("Host", "{h}"), "http.headers.Host: can't have a placeholder"},
		{headers("X-A", "1", "x-a", "2"), "set twice"},
		{headers("authorization", "x"), "http.auth: sets the header Authorization"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			_, err := New(tools.Definition{HTTP: &c.HTTP}, nil)
			fails(t, err, c.want)
			equal(t, strings.Contains(err.Error(), secret), false)
		})
	}
}

func TestDryRunShowsNoCredential(t *testing.T) {
	executor := tool(t, errors.Keyed, tools.HTTP{
		URL: "https://me:pa55word@shop.example.com/r/{id}?sig=abc&v=2", KeyHeader: "idempotency-key",
		Headers: map[string]string{"X-Api-Key": "abc"}, Auth: &tools.Auth{APIKey: &tools.APIKey{Query: "k", Value: "abc"}},
	})
	equal(t, prepare(t, executor, `{"id":7,"amount":5}`).String(), `POST https://shop.example.com/r/7?sig=[redacted]&v=2&k=[redacted]
Accept: application/json, */*;q=0.8
Accept-Encoding: gzip
Authorization: [redacted]
Content-Type: application/json
Idempotency-Key: <the call's id>
User-Agent: toolgate
X-Api-Key: [redacted]

{"amount":5}
`)
}

func TestContentMakesTheBody(t *testing.T) {
	const graphQL = `{'query': 'query($id: ID!) { order(id: $id) { total } }', 'variables': {'id': args.id}}`
	for _, c := range []struct{ encoding, content, arguments, want string }{
		{"", graphQL, `{"id":9007199254740993,"x":1}`, `{"query":"query($id: ID!) { order(id: $id) { total } }","variables":{"id":9007199254740993}}`},
		{"", `args.items`, `{"id":1,"items":[{"b":1.50,"a":2}]}`, `[{"b":1.50,"a":2}]`},
		{"form", `{'to': args.id, 'v': 2}`, `{"id":"a&b"}`, `to=a%26b&v=2`},
		{"raw", `args.file`, `{"id":1,"file":{"base64":"AP8"}}`, "\x00\xff"},
	} {
		executor := tool(t, errors.Read, tools.HTTP{URL: origin + "/{id}", Body: c.encoding, Content: c.content})
		r := prepare(t, executor, c.arguments)
		equal(t, r.method+r.url.RawQuery+string(r.body.data), "POST"+c.want)
	}
	_, err := tool(t, errors.Write, tools.HTTP{URL: origin, Content: "args.items"}).Prepare([]byte(`{}`))
	fails(t, err, "no such key: items")

	upload := tool(t, errors.Write, tools.HTTP{URL: origin, Body: "multipart", Files: []string{"f"}})
	e2e.Contains(t, string(prepare(t, upload, `{"f":{"name":"a.txt","text":"hi"},"n":1}`).body.data), `name="f"; filename="a.txt"`, `name="n"`)
}

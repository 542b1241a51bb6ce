package openapi

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

// importText returns nothing for a text that is no spec.
func importText(t testing.TB, path, text string) []Operation {
	e2e.Check(t, os.WriteFile(path, []byte(text), 0o600))
	operations, _ := Import(tools.OpenAPI{Spec: path}, nil)
	return operations
}

func TestNamesEffectsAndSuggestions(t *testing.T) {
	var got []string
	for _, o := range load(t, v3+`paths:
  x-note: {get: {}}
  /pets/{id}:
    summary: Not an operation.
    get: {tags: [pets], summary: Get a pet, description: "<p>With its <code>tags</code>.</p>"}
    head: {operationId: check, deprecated: true}
    put: {operationId: save}
    post: {operationId: save, parameters: [{name: X-Idempotency-Key, in: header}]}
    patch: {operationId: getPet, description: This operation is not idempotent.}
  /a-b: {post: {description: This endpoint is idempotent.}}
  /a_b: {post: {}}`) {
		got = append(got, fmt.Sprint(o.Name, " ", o.Tags, " ", o.Definition.Effect, "/", o.Suggestion.Effect, " ", o.Definition.Description))
	}
	e2e.Equal(t, strings.Join(got, "\n"), `get_pets_by_id [pets] read/ Get a pet. With its tags.
check [] read/ Deprecated. HEAD /pets/{id}
save_put_pets_by_id [] write/idempotent PUT /pets/{id}
save_post_pets_by_id [] write/keyed POST /pets/{id}
getPet [] write/ This operation is not idempotent.
post_a_b_1 [] write/idempotent This endpoint is idempotent.
post_a_b_2 [] write/ POST /a_b`)
}

func TestAFlawCostsOnlyItsOperation(t *testing.T) {
	up := e2e.NewUpstream(t)
	path := write(t, "api/spec.yaml", v3+`info: 7
components: {schemas: {Broken: {$ref: "#/nowhere"}}, parameters: {Loop: {$ref: "#/components/parameters/Loop"}}}
paths:
  /fine: {get: {responses: {200: {$ref: "#/nowhere"}}, security: 1}}
  /beside: {$ref: "paths/beside.yaml"}
  /missing: {get: {parameters: [{name: a, in: query, schema: {$ref: "#/components/schemas/Broken"}}]}}
  /loop: {get: {parameters: [$ref: "#/components/parameters/Loop"]}}
  /remote: {post: {requestBody: {$ref: "`+up.URL+`/spec.yaml"}}}
  /above: {$ref: "../outside.yaml"}
  /linked: {$ref: "link.yaml"}
  /place: {get: {parameters: [{name: a, in: nowhere}]}}
  /style: {get: {parameters: [{name: a, in: query, style: fancy}]}}
  /header: {get: {parameters: [{name: a b, in: header}]}}
  /{brace: {get: {}}
  /echo: {trace: {}}`,
		"api/paths/beside.yaml", "get: {parameters: [$ref: '#/x-a']}\nx-a: {name: a, in: query, schema: {$ref: '../id.json'}}",
		"api/id.json", `{"type":"integer"}`,
		"outside.yaml", "get: {}")
	e2e.Check(t, os.Symlink("../outside.yaml", filepath.Join(filepath.Dir(path), "link.yaml")))
	operations := e2e.Must(Import(tools.OpenAPI{Spec: path}, nil))(t)
	e2e.Equal(t, request(t, operations[0], `{}`), "GET /fine")
	e2e.Equal(t, request(t, operations[1], `{"a":1}`), "GET /beside?a=1")
	reasons := []string{"names nothing", "back to itself", "nothing is fetched", "escapes", "escapes", "nowhere", "not a style", "header name", "brace", "TRACE"}
	e2e.Equal(t, len(operations), 2+len(reasons))
	for i, reason := range reasons {
		e2e.Contains(t, fmt.Sprint(operations[2+i].Skipped), reason)
	}
	up.Effects("spec.yaml", 0)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const yaml = v3 + "paths:\n  /é:\n    get: {}\n"
	const json = `{"openapi":"3.0.0","x":1,"x":"\ud83d\ude00","servers":[{"url":"https:\/\/shop.example.com"}],"paths":{"\/é":{"GET":{}}}}`
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	e2e.Must(io.WriteString(packer, yaml))(t)
	e2e.Check(t, packer.Close())
	for name, text := range map[string]string{
		"crlf.yaml":   strings.ReplaceAll(yaml, "\n", "\r\n"),
		"ansi.yaml":   yaml + "info: {title: \"caf\xe9 \u0092s \u0085 \x0b\"}\n",
		"bom.json":    "\ufeff" + json,
		"wide.json":   e2e.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(json))(t),
		"spec.yml.gz": packed.String(),
	} {
		e2e.Equal(t, request(t, e2e.Must(Import(tools.OpenAPI{Spec: write(t, name, text)}, nil))(t)[0], `{}`), "GET /%C3%A9")
	}
}

func TestWhatStopsAnImport(t *testing.T) {
	file := func(text string) string { return write(t, "spec.yaml", text) }
	good := file(v3 + "paths: {/a: {get: {}}}")
	for want, api := range map[string]tools.OpenAPI{
		"spec: is missing":      {},
		"download it":           {Spec: "https://shop.example.com/spec.yaml"},
		"no such file":          {Spec: good + ".gone"},
		"spec.yaml: ":           {Spec: file("a: 1\n b: [")},
		"not OpenAPI":           {Spec: file("")},
		"no operations":         {Spec: file(v3)},
		"set base_url":          {Spec: file("openapi: 3.0.0\npaths: {/a: {get: {}}}")},
		"base_url: must start":  {Spec: good, BaseURL: "shop.example.com"},
		"headers.X: can't have": {Spec: good, Headers: map[string]string{"X": "{x}"}},
		"auth: set exactly one": {Spec: good, Auth: &tools.Auth{}},
	} {
		_, err := Import(api, nil)
		e2e.Contains(t, fmt.Sprint(err), want)
	}
}

func FuzzEverySchemaCompiles(f *testing.F) {
	f.Add(posting("{$ref: '#/s/A'}", "  A: {required: [a], properties: {a: {items: {$ref: '#/s/A'}, minimum: 1, enum: [1]}}}"))
	f.Add(v2 + "paths: {'/{a}': {post: {parameters: [{name: a, in: formData, type: file}]}}}")
	path := write(f, "spec.yaml", "")
	f.Fuzz(func(t *testing.T, spec string) {
		for _, o := range importText(t, path, spec) {
			if o.Skipped == nil {
				compile(t, o)
			}
		}
	})
}

package openapi

import (
	"fmt"
	"io"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

func TestRequests(t *testing.T) {
	const asJSON, asForm = " | Content-Type: application/json | ", " | Content-Type: application/x-www-form-urlencoded | "
	for name, c := range map[string]struct{ spec, arguments, want string }{
		"a name in the path, the query and the body": {v3 + `paths:
  /u/{id}:
    parameters: [{name: id, in: path, schema: {type: integer}}]
    put:
      parameters: [{name: id, in: query}]
      requestBody: {content: {application/json: {schema: {properties: {id: {type: string}}}}}}`,
			`{"path_id":1,"query_id":2,"id":"x"}`, "PUT /u/1?id=2" + asJSON + `{"id":"x"}`},
		"a read-only field leaves its name to the path": {v3 + `paths:
  /u/{id}: {put: {requestBody: {content: {application/json: {schema: {required: [id], properties: {id: {readOnly: true}, n: {}}}}}}}}`,
			`{"id":"1","n":2}`, "PUT /u/1" + asJSON + `{"n":2}`},
		"an array body": {posting("{type: array, items: {type: integer}}", ""),
			`{"body":[9007199254740993]}`, "POST /a" + asJSON + `[9007199254740993]`},
		"a body with variants": {posting("{oneOf: [{properties: {a: {}}}, {properties: {b: {}}}]}", ""),
			`{"body":{"b":1}}`, "POST /a" + asJSON + `{"b":1}`},
		"an optional body left out": {v3 + `paths: {/a: {delete: {requestBody: {content: {application/json: {schema: {required: [a], properties: {a: {}}}}}}}}}`,
			`{}`, "DELETE /a"},
		"a body with nothing in it": {v3 + `paths: {/a: {post: {requestBody: {content: {application/json: {schema: {properties: {a: {}}}}}}}}}`,
			`{}`, "POST /a" + asJSON + "{}"},
		"a form's type with a charset": {v2 + `consumes: [multipart/form-data, "application/x-www-form-urlencoded; charset=utf-8"]
paths: {/a: {post: {parameters: [{name: n, in: formData, type: integer}]}}}`,
			`{"n":1}`, "POST /a" + asForm + "n=1"},
		"no body at all": {v3 + `paths: {/a: {post: {}}}`, `{}`, "POST /a"},
		"an empty body on a GET": {v3 + `paths: {/a: {get: {requestBody: {required: true, content: {application/json: {schema: {type: object, additionalProperties: false}}}}}}}`,
			`{}`, "GET /a"},
		"JSON is preferred": {v3 + `paths: {/a: {post: {requestBody: {content: {text/xml: {}, application/merge-patch+json: {}}}}}}`,
			`{"body":{"a":null}}`, `POST /a | Content-Type: application/merge-patch+json | {"a":null}`},
		"text": {v3 + `paths: {/a: {post: {requestBody: {content: {text/plain: {}}}}}}`,
			`{"body":"a \"b\""}`, `POST /a | Content-Type: text/plain | a "b"`},
		"a form": {v3 + `paths:
  /a:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {items: {}, tags: {}, meta: {}, ids: {}, doc: {}}}
            encoding: {items: {style: deepObject}, ids: {explode: false}, doc: {contentType: application/json}}`,
			`{"items":[{"p":1}],"tags":["a","b"],"meta":{"k":1},"ids":[1,2],"doc":[1]}`,
			"POST /a" + asForm + "items%5B0%5D%5Bp%5D=1&tags=a&tags=b&meta%5Bk%5D=1&ids=1,2&doc=%5B1%5D"},
		"styles, headers and cookies": {v3 + `paths:
  /a/{odd name}/{m}#tag:
    parameters: [{name: list, in: query, required: true, style: pipeDelimited}]
    get:
      parameters:
        - {name: m, in: path, style: matrix}
        - {name: list, in: query, explode: false}
        - {name: f, in: query, content: {application/json: {schema: {type: object}}}}
        - {name: x-shop, in: header}
        - {name: Authorization, in: header, required: true}
        - {name: Idempotency-Key, in: header, required: true}`,
			`{"odd name":"a/b","m":1,"list":[1,2],"f":{"a":1},"x-shop":"s"}`,
			"GET /a/a%2Fb/;m=1?list=1,2&f=%7B%22a%22%3A1%7D | Idempotency-Key: <the call's id> | X-Shop: s"},
		"a query in the path": {v3 + `paths: {"/a?beta=true&q={q}": {get: {parameters: [{name: beta, in: query, required: true}, {name: q, in: query}]}}}`,
			`{"q":"x"}`, "GET /a?beta=true&q=x"},
		"Swagger's parameters and body": {v2 + `basePath: /v2
paths:
  /a/{id}:
    post:
      parameters:
        - {name: id, in: path, type: integer}
        - {name: csv, in: query, type: array, items: {type: integer}}
        - {name: multi, in: query, type: array, collectionFormat: multi}
        - {name: tsv, in: query, type: array, collectionFormat: tsv}
        - $ref: "#/parameters/pet"
parameters: {pet: {name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}}
definitions: {Pet: {properties: {name: {type: string, x-nullable: true}}}}`,
			`{"id":1,"csv":[1,2],"multi":[1,2],"tsv":[1,2],"name":null}`, "POST /v2/a/1?csv=1,2&multi=1&multi=2&tsv=1%092" + asJSON + `{"name":null}`},
		"what an upgrade from Swagger left behind": {v3 + `paths:
  /a: {post: {parameters: [{name: l, in: query, explode: "false"}, {name: pet, in: body, schema: {properties: {n: {}}}}]}}`,
			`{"l":[1,2],"n":3}`, "POST /a?l=1,2" + asJSON + `{"n":3}`},
		"Swagger's form": {v2 + `paths: {/a: {post: {parameters: [{name: n, in: formData, type: integer, required: true}, {name: l, in: formData, type: array}]}}}`,
			`{"n":1,"l":["a","b"]}`, "POST /a" + asForm + "n=1&l=a,b"},
	} {
		t.Run(name, func(t *testing.T) { e2e.Equal(t, request(t, load(t, c.spec)[0], c.arguments), c.want) })
	}
}

func TestAValueCannotReachAnotherOperation(t *testing.T) {
	o := load(t, v3+`paths:
  /{org}/users/{id}: {delete: {}}
  /{team}/users/all: {delete: {}}
  /{org}/users/me: {get: {}}`)[0]
	e2e.Equal(t, request(t, o, `{"org":"all","id":"me"}`), "DELETE /all/users/me")
	_, err := compile(t, o).Executor.Prepare(jsontext.Value(`{"org":"a","id":"all"}`))
	e2e.Contains(t, fmt.Sprint(err), "another operation")
}

func TestServers(t *testing.T) {
	const paths = "\npaths: {/a: {get: {}}}"
	for _, c := range []struct{ spec, base, want string }{
		{"openapi: 3.1.0\nservers: [{url: 'https://{env}.test:{port}/v1/', variables: {env: {default: eu}, port: {default: 8443}}}]" + paths, "", "https://eu.test:8443/v1/a"},
		{v3 + "paths: {/a: {get: {servers: [{url: 'https://up.test'}]}}}", "", "https://up.test/a"},
		{v3 + "paths: {/a: {get: {servers: [{url: 'https://up.test/x'}]}}}", "http://mine.test/", "http://mine.test/a"},
		{"openapi: 3.0.0\nservers: [{url: /api}]" + paths, "http://mine.test", "http://mine.test/api/a"},
		{"openapi: 3.0.0\nservers: [{url: /api}]" + paths, "http://mine.test/v9?v=1", "http://mine.test/v9/a?v=1"},
		{"swagger: 2.0\nhost: old.test\nschemes: [http]" + paths, "", "http://old.test/a"},
		{"swagger: 2.0\nhost: old.test\nschemes: [http, https]" + paths, "", "https://old.test/a"},
	} {
		operations := e2e.Must(Import(tools.OpenAPI{Spec: write(t, "spec.yaml", c.spec), BaseURL: c.base}, nil))(t)
		e2e.Equal(t, request(t, operations[0], `{}`), "GET "+c.want)
	}
}

type monitor struct{}

func (monitor) Sending() error        { return nil }
func (monitor) Alive(*tools.Progress) {}

func send(t *testing.T, o Operation, effect errors.Effect, arguments string) error {
	t.Helper()
	executor := e2e.Must(o.Executor(tools.Definition{Effect: effect}))(t)
	_, err := e2e.Must(executor.Prepare(jsontext.Value(arguments)))(t).Send(t.Context(), tools.Attempt{Call: "c_1", Monitor: monitor{}})
	return err
}

func TestSettingsAreNotAModelsToGive(t *testing.T) {
	up := e2e.NewUpstream(t)
	up.On("a", e2e.OK, e2e.Drop, e2e.OK)
	o := e2e.Must(Import(tools.OpenAPI{
		Spec:    write(t, "spec.yaml", v3+"paths: {/a: {post: {parameters: [{name: key, in: query}, {name: x-tenant, in: header}, {name: s, in: cookie}]}}}"),
		BaseURL: up.URL, KeyHeader: "X-Once", Headers: map[string]string{"X-Tenant": "acme", "Cookie": "own=1"},
		Auth: &tools.Auth{APIKey: &tools.APIKey{Query: "key", Value: "the-secret"}},
	}, nil))(t)[0]
	e2e.Equal(t, string(o.Definition.InputSchema), `{"type":"object","properties":{"s":{}},"additionalProperties":false}`)

	e2e.Check(t, send(t, o, errors.Keyed, `{"s":"a; b"}`))
	e2e.Equal(t, send(t, o, errors.Write, `{}`) != nil, true)
	sent := up.Effects("a", 2) // the lost reply was not asked for again
	header := sent[0].Header
	e2e.Equal(t, strings.Join([]string{sent[0].RequestURI, header.Get("X-Tenant"), header.Get("X-Once"), header.Get("Cookie")}, " "), "/a?key=the-secret acme c_1 own=1; s=a%3B%20b")
	e2e.Equal(t, sent[1].Header.Get("X-Once"), "")
}

func TestMultipart(t *testing.T) {
	up := e2e.NewUpstream(t)
	spec := v3 + `paths: {/a: {post: {requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string, format: binary}, meta: {type: object}, n: {}}}}}}}}}`
	o := e2e.Must(Import(tools.OpenAPI{Spec: write(t, "spec.yaml", spec), BaseURL: up.URL}, nil))(t)[0]
	e2e.Check(t, send(t, o, errors.Write, `{"file":"a,b\r\n--","meta":{"k":1},"n":[1,2]}`))
	r := up.Effects("a", 1)[0]
	_, boundary, _ := strings.Cut(r.Header.Get("Content-Type"), "multipart/form-data; boundary=")
	form := e2e.Must(multipart.NewReader(strings.NewReader(r.Text), boundary).ReadForm(1 << 20))(t)
	e2e.Equal(t, string(e2e.Must(io.ReadAll(e2e.Must(form.File["file"][0].Open())(t)))(t)), "a,b\r\n--")
	e2e.Equal(t, strings.Join(append(form.Value["meta"], form.Value["n"]...), " "), `{"k":1} 1 2`)
}

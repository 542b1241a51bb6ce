package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"

	"github.com/toolgate/toolgate/tools/httptool"
)

var collectionFormats = map[string]httptool.Format{
	"":      {},
	"csv":   {},
	"multi": {Explode: true},
	"ssv":   {Style: httptool.SpaceDelimited},
	"tsv":   {Style: httptool.TabDelimited},
	"pipes": {Style: httptool.PipeDelimited},
	// Not in the standard, but generators write it.
	"brackets": {Style: httptool.DeepObject},
}

// swaggerInputs is inputs for Swagger 2, in which a body and the fields of a form are parameters.
func (d *document) swaggerInputs(e endpoint, declared []*node) ([]parameter, *body, error) {
	consumes := cmp.Or(e.operation.get("consumes"), d.root.get("consumes")).strings()
	var parameters, form []parameter
	var whole *body
	for _, n := range declared {
		p, err := readSwaggerParameter(n)
		if err != nil {
			return nil, nil, parameterError(n, err)
		}
		switch p.In {
		case "body":
			whole = newBody(preferred(consumes), n.get("schema"), p.required)
		case "formdata":
			form = append(form, p)
		default:
			parameters = append(parameters, p)
		}
	}
	if len(form) > 0 {
		whole = swaggerForm(form, consumes)
	}
	return parameters, whole, nil
}

func readSwaggerParameter(n *node) (parameter, error) {
	spec, err := decode[openapi2.Parameter](n, "in", "collectionFormat")
	if err != nil {
		return parameter{}, err
	}
	format, known := collectionFormats[spec.CollectionFormat]
	if !known {
		return parameter{}, fmt.Errorf("%q is not a collectionFormat", spec.CollectionFormat)
	}
	in := strings.ToLower(spec.In)
	if !slices.Contains([]string{"path", "query", "header", "formdata", "body"}, in) {
		return parameter{}, fmt.Errorf("%q is no place for it", spec.In)
	}
	return newParameter(n, in, format, cmp.Or(n.get("schema"), n))
}

func swaggerForm(fields []parameter, consumes []string) *body {
	properties, formats := object(), map[string]httptool.Format{}
	var required []string
	takes := func(wanted string) bool {
		return slices.ContainsFunc(consumes, func(mediaType string) bool { return essence(mediaType) == wanted })
	}
	multipart := takes(multipartType) && !takes(formType)
	for _, p := range fields {
		properties.set(p.Name, p.schema)
		formats[p.Name] = p.Format
		multipart = multipart || isFile(p.schema)
		if p.required {
			required = append(required, p.Name)
		}
	}
	mediaType := formType
	if multipart {
		mediaType = multipartType
	}
	schema := typed("object").set("properties", properties).set("required", strs(required)).set("additionalProperties", falseNode)
	b := newBody(mediaType, schema, len(required) > 0)
	b.Fields = formats
	return b
}

// swaggerServer returns only a path if the spec names no host.
func (d *document) swaggerServer(e endpoint) string {
	host, base := d.root.get("host").string(), "/"+strings.TrimPrefix(d.root.get("basePath").string(), "/")
	if host == "" {
		return base
	}
	if slices.Equal(cmp.Or(e.operation.get("schemes"), d.root.get("schemes")).strings(), []string{"http"}) {
		return "http://" + host + base
	}
	return "https://" + host + base
}

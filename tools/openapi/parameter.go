package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools/httptool"
)

// parameter is an argument that goes outside the body.
type parameter struct {
	httptool.Param
	required            bool
	schema, description *node
}

// declared returns the parameters of an operation, and those of its path that it does not override.
func (d *document) declared(e endpoint) ([]*node, error) {
	var all []*node
	index := map[[2]string]int{}
	for _, n := range slices.Concat(e.item.get("parameters").elements(), e.operation.get("parameters").elements()) {
		p, err := d.resolve(n)
		if err != nil {
			return nil, err
		}
		key := [2]string{strings.ToLower(p.get("in").string()), p.get("name").string()}
		switch key[0] {
		case "header":
			key[1] = strings.ToLower(key[1])
		case "body":
			key[1] = ""
		}
		if i, overrides := index[key]; overrides {
			all[i] = p
		} else {
			index[key], all = len(all), append(all, p)
		}
	}
	return all, nil
}

// inputs returns what an operation takes. The body may be nil.
func (d *document) inputs(e endpoint) ([]parameter, *body, error) {
	declared, err := d.declared(e)
	if err != nil {
		return nil, nil, err
	}
	if d.swagger {
		return d.swaggerInputs(e, declared)
	}
	var parameters []parameter
	var older []*node // a body or a form's fields, left behind by an upgrade from Swagger 2
	for _, n := range declared {
		if in := strings.ToLower(n.get("in").string()); in == "body" || in == "formdata" {
			older = append(older, n)
			continue
		}
		p, err := readParameter(n)
		if err != nil {
			return nil, nil, parameterError(n, err)
		}
		parameters = append(parameters, p)
	}
	body, err := d.requestBody(e.operation.get("requestBody"))
	if body == nil && err == nil {
		_, body, err = d.swaggerInputs(e, older)
	}
	return parameters, body, err
}

func parameterError(n *node, err error) error {
	return fmt.Errorf("its parameter %q is malformed: %w", n.get("name").string(), err)
}

func readParameter(n *node) (parameter, error) {
	spec, err := decode[openapi3.Parameter](withExplode(n, "in", "style"), "in", "style", "explode")
	if err != nil {
		return parameter{}, err
	}
	spec.In = strings.ToLower(spec.In)
	method, err := spec.SerializationMethod()
	if err != nil {
		return parameter{}, err
	}
	format, err := formatOf(method)
	if err != nil {
		return parameter{}, err
	}
	// A Swagger-style parameter, which carries its own type, is common in specs that were upgraded by hand.
	schema := cmp.Or(n.get("schema"), n)
	for mediaType, content := range n.get("content").members() {
		if schema = content.get("schema"); isJSON(mediaType) {
			format = httptool.Format{Style: httptool.AsJSON}
		}
	}
	return newParameter(n, spec.In, format, schema)
}

// withExplode returns some members of a node, and its explode as a boolean even if it was quoted.
func withExplode(n *node, names ...string) *node {
	picked := n.only(names...)
	if explode := n.get("explode").string(); explode != "" {
		picked.set("explode", scalar("!!bool", explode))
	}
	return picked
}

func newParameter(n *node, in string, format httptool.Format, schema *node) (parameter, error) {
	name := n.get("name").string()
	if name == "" {
		return parameter{}, errors.New("it has no name")
	}
	return parameter{
		Param:    httptool.Param{Argument: name, Name: name, In: httptool.Place(in), Format: format},
		required: in == openapi3.ParameterInPath || isRequired(n), schema: schema, description: n.get("description"),
	}, nil
}

func isRequired(n *node) bool { return n.get("required").string() == "true" }

func formatOf(method *openapi3.SerializationMethod) (httptool.Format, error) {
	format := httptool.Format{Explode: method.Explode}
	switch style := httptool.Style(method.Style); style {
	case openapi3.SerializationSimple, openapi3.SerializationForm:
	case httptool.Label, httptool.Matrix, httptool.SpaceDelimited, httptool.PipeDelimited, httptool.DeepObject:
		format.Style = style
	default:
		return format, fmt.Errorf("%q is not a style", method.Style)
	}
	return format, nil
}

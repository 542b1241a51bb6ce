package httptool

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

type executor struct {
	*Client
	op      Operation
	effect  errors.Effect
	target  *target
	headers headers
	needs   tools.Needs
}

// Needs implements tools.Personal.
func (e *executor) Needs() tools.Needs { return e.needs }

// request is a prepared call. Sending never changes it, so every attempt sends the same.
type request struct {
	*executor
	method string
	url    url.URL
	// header holds the headers that came from arguments.
	header http.Header
	body   payload
	// arguments are kept for building it again, with what its caller adds.
	arguments jsontext.Value
}

func (e *executor) Prepare(object jsontext.Value) (tools.Request, error) {
	r, err := e.prepare(object, nil)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// onBehalf returns the request with its caller's values in their places.
func (r *request) onBehalf(behalf tools.Behalf) (*request, error) {
	if lacking := behalf.Lacks(r.needs); lacking != nil {
		return nil, lacking
	}
	filled, err := r.prepare(r.arguments, &behalf)
	if err != nil {
		return nil, tools.Unfit(err)
	}
	return filled, nil
}

// StringFor implements tools.PersonalRequest.
func (r *request) StringFor(behalf tools.Behalf) (string, *errors.Failure) {
	filled, err := r.prepare(r.arguments, &behalf)
	if err != nil {
		return "", tools.Unfit(err)
	}
	return filled.String(), nil
}

func (e *executor) prepare(object jsontext.Value, behalf *tools.Behalf) (*request, error) {
	args, err := parseArguments(object, behalf)
	if err != nil {
		return nil, err
	}
	r := &request{executor: e, method: e.op.Method, arguments: object}
	if r.url, err = e.target.fill(args); err != nil {
		return nil, err
	}
	if err := r.placeHeaders(args); err != nil {
		return nil, err
	}
	if err := r.placeQuery(args); err != nil {
		return nil, err
	}
	if e.op.Body != nil {
		if r.body, err = e.op.Body.encode(args); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *request) placeHeaders(args *arguments) error {
	if len(r.headers.templates) == 0 && len(r.op.Params) == 0 {
		return nil
	}
	r.header = http.Header{}
	if err := r.headers.fill(r.header, args); err != nil {
		return err
	}
	for _, p := range r.op.Params {
		if p.In == InHeader && args.take(p.Argument).Exists() {
			value, err := template{[]string{"", ""}, []Param{p}}.fill(args, verbatim, controls)
			if err != nil {
				return err
			}
			r.header.Set(p.Name, value)
		}
	}
	cookies, err := r.collect(InCookie, args)
	if len(cookies.list) > 0 {
		all := slices.Concat(r.headers.fixed["Cookie"], r.header["Cookie"], []string{cookies.encode("; ")})
		r.header.Set("Cookie", strings.Join(all, "; "))
	}
	return err
}

func (r *request) placeQuery(args *arguments) error {
	query, err := r.collect(InQuery, args)
	if err != nil {
		return err
	}
	if r.op.Body == nil {
		for _, m := range args.rest() {
			if m.Kind == 'n' {
				continue
			}
			if err := query.add(m.Name, m, Format{Style: Natural, Explode: true}); err != nil {
				return err
			}
		}
	}
	addQuery(&r.url, query.encode("&"))
	return checkNotFixed(query.list, r.target.fixed)
}

// collect encodes the params of one place.
func (r *request) collect(in Place, args *arguments) (fields, error) {
	found := fields{escape: escape, declared: func(name string) bool {
		return slices.ContainsFunc(r.op.Params, func(p Param) bool { return p.In == in && strings.EqualFold(p.Name, name) })
	}}
	for _, p := range r.op.Params {
		if p.In != in {
			continue
		}
		if value := args.take(p.Argument); value.Exists() {
			if err := found.add(p.Name, value, p.Format); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

// headerFor returns the headers of one attempt, but for its credential.
func (r *request) headerFor(attempt tools.Attempt) http.Header {
	header := make(http.Header, 8)
	if r.body.mediaType != "" {
		header["Content-Type"] = []string{r.body.mediaType}
	}
	maps.Copy(header, r.headers.fixed)
	maps.Copy(header, r.header)
	if r.op.KeyHeader != "" {
		header[r.op.KeyHeader] = []string{attempt.Call}
	}
	if attempt.TraceParent != "" {
		header["Traceparent"] = []string{attempt.TraceParent}
	}
	return header
}

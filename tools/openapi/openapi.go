// Package openapi turns the operations of an OpenAPI 3 or Swagger 2 document into tools.
// Package httptool builds and sends their requests.
package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/httptool"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

// Operation is one operation of a spec.
type Operation struct {
	// Offer holds only a name and tags if the operation is skipped.
	tools.Offer
	Method, Path string
	// URL is the template of its address, and may hold a secret.
	URL        string
	Suggestion Suggestion
	// Skipped says why the operation can't be a tool, or is nil.
	Skipped error
}

type importer struct {
	api        tools.OpenAPI
	doc        *document
	client     *httptool.Client
	routes     routes
	loginNames []string
}

// Import reads the file api.Spec and returns all its operations, in their order there. A flaw in
// the spec costs only the operations whose requests depend on it.
func Import(api tools.OpenAPI, secrets *redact.Secrets) ([]Operation, error) {
	client, err := httptool.NewClient(api.Auth, api.TLS, secrets)
	if err != nil {
		return nil, err
	}
	if err := checkSettings(api, client); err != nil {
		return nil, err
	}
	doc, err := open(api.Spec, api.Root)
	if err != nil {
		return nil, tools.Under(err, "spec")
	}
	endpoints := doc.endpoints()
	im := &importer{api, doc, client, routesOf(endpoints), doc.loginNames(endpoints)}
	var operations []Operation
	for _, e := range endpoints {
		operations = append(operations, im.operation(e))
	}
	if len(operations) == 0 {
		return nil, tools.Under(fmt.Errorf("%s has no operations under paths", api.Spec), "spec")
	}
	if !slices.ContainsFunc(operations, func(o Operation) bool { return !errors.Is(o.Skipped, ErrNoServer) }) {
		return nil, ErrNoServer
	}
	return operations, nil
}

// Offers lists operations for a tools.Selection. A skipped one is there too, so that it can be
// excluded by name, and gives its reason if it is chosen.
func Offers(operations []Operation) []tools.Offer {
	offers := make([]tools.Offer, len(operations))
	for i, o := range operations {
		offers[i] = o.Offer
		offers[i].Address = o.Method + " " + o.Path
		if o.Skipped != nil {
			offers[i].Executor = func(tools.Definition) (tools.Executor, error) { return nil, o.Skipped }
		}
	}
	return offers
}

// checkSettings finds the operator's faults, which must not pass for flaws of the spec.
func checkSettings(api tools.OpenAPI, client *httptool.Client) error {
	if len(tools.Placeholders(api.BaseURL)) > 0 {
		return tools.Under(errors.New("can't have a placeholder"), "base_url")
	}
	for name, value := range api.Headers {
		if len(slices.DeleteFunc(tools.Placeholders(value), tools.IsFromCaller)) > 0 {
			return tools.Under(errors.New("can't have an argument's placeholder, since the spec names the arguments"), "headers", name)
		}
	}
	probe := httptool.Operation{Method: http.MethodGet, URL: cmp.Or(api.BaseURL, "http://localhost"),
		Headers: api.Headers, KeyHeader: api.KeyHeader, Version: sendonce.Version(api.Version)}
	_, err := client.Executor(probe, errors.Read)
	if setting, ok := errors.AsType[*tools.SettingError](err); ok && setting.Path[0] == "url" {
		return tools.Under(setting.Err, "base_url")
	}
	return err
}

func (im *importer) operation(e endpoint) Operation {
	o := Operation{Method: e.method, Path: e.path, Skipped: e.err}
	o.Name, o.Tags = e.name, textsOf(e.operation.Get("tags"))
	if e.method == http.MethodTrace {
		o.Skipped = errors.New("TRACE would echo the credentials")
	}
	if o.Skipped != nil {
		return o
	}
	c, err := im.call(e)
	if err == nil {
		_, err = im.client.Executor(c.Operation, e.effect())
	}
	if setting, ok := errors.AsType[*tools.SettingError](err); ok {
		err = fmt.Errorf("its %s %w", setting.Path[0], setting.Err) // a flaw of the spec, and no setting of ours
	}
	o.Skipped = err
	if err != nil {
		return o
	}
	o.Definition = tools.Definition{Description: e.description(), Effect: e.effect(), InputSchema: c.schema}
	o.Definition.KeyArgument = c.key.argument
	if c.key.isUUID {
		o.Definition.KeyFormat = tools.UUIDKeys
	}
	o.URL, o.Suggestion = c.URL, e.suggest(c.key)
	o.Executor = executorOf(im.client, c.Operation, im.api.KeyHeader)
	return o
}

// executorOf is apart from the importer so that what it returns does not keep the spec in memory.
func executorOf(client *httptool.Client, request httptool.Operation, keyHeader string) tools.ExecutorBuilder {
	return func(def tools.Definition) (tools.Executor, error) {
		request := request
		if def.Effect == errors.Keyed {
			request.KeyHeader = cmp.Or(request.KeyHeader, keyHeader)
			if request.KeyHeader == "" && def.KeyArgument == "" {
				return nil, errors.New("a keyed tool needs key_header or key_argument, " +
					"or its upstream could not tell a retry from a new call")
			}
		}
		return client.Executor(request, def.Effect)
	}
}

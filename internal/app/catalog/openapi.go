package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/openapi"
)

// openAPIPlans read each spec again at every reload.
func (*Catalog) openAPIPlans(file *config.File) (plans []plan) {
	for _, name := range slices.Sorted(maps.Keys(file.OpenAPI)) {
		api := file.OpenAPI[name]
		plans = append(plans, plan{
			source: tools.OpenAPIKind + name, path: []string{"openapi", name}, selection: api.Selection, fixed: true,
			address: cmp.Or(api.BaseURL, api.Spec), envelope: tools.EnvelopeOf(api.KeyHeader, api.Headers),
			open: func(_ context.Context, secrets *redact.Secrets, _ func()) (upstream, error) {
				operations, err := openapi.Import(api, secrets)
				return specUpstream(openapi.Offers(operations)), err
			},
		})
	}
	return plans
}

// specUpstream is the operations of a spec. Nothing runs for it.
type specUpstream []tools.Offer

func (u specUpstream) Offers() ([]tools.Offer, []tools.Skipped) { return u, nil }
func (specUpstream) Start()                                     {}
func (specUpstream) Retire()                                    {}
func (specUpstream) Close()                                     {}

package catalog

import (
	"context"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/cmdtool"
	"github.com/toolgate/toolgate/tools/httptool"
)

// newExecutor builds the executor of a tool that the operator describes.
func newExecutor(def tools.Definition, secrets *redact.Secrets) (tools.Executor, error) {
	if def.Function != nil {
		return tools.FunctionExecutor{}, nil
	}
	if def.Command != nil {
		executor, err := cmdtool.New(*def.Command, secrets)
		return executor, tools.Under(err, "command")
	}
	return httptool.New(def, secrets)
}

// kinds has a function for each kind of upstream whose tools are discovered, which plans those in a file.
var kinds = []func(c *Catalog, file *config.File) []plan{
	(*Catalog).mcpPlans, (*Catalog).grpcPlans, (*Catalog).openAPIPlans,
}

// plan is one upstream as the file describes it.
type plan struct {
	// source is a kind, such as tools.MCPKind, and the upstream's name.
	source string
	// address says where the upstream is, whatever it is called.
	address string
	// envelope is from tools.EnvelopeOf.
	envelope string
	// path leads to its settings in the file.
	path      []string
	selection tools.Selection
	// settings, if set, lets a running upstream outlive a reload that leaves them deeply equal.
	settings any
	// fixed means that the offers come from a file, so a setting that does not fit them is an error and not a warning.
	fixed bool
	// open checks the settings and starts nothing. The upstream calls changed, from a goroutine of
	// its own, whenever its offers have changed.
	open func(ctx context.Context, secrets *redact.Secrets, changed func()) (upstream, error)
}

// upstream is a source of discovered tools.
type upstream interface {
	// Offers returns at once what is known so far, and what the upstream has that can't be a tool.
	Offers() ([]tools.Offer, []tools.Skipped)
	// Start begins any work in the background. It is called once, when the upstream goes into service.
	Start()
	// Retire is called when a reload drops the upstream. Running calls must still finish.
	Retire()
	// Close ends everything, whether or not Start or Retire came before.
	Close()
}

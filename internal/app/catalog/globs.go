package catalog

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools"
)

// unmatchedGlobs returns a warning for each entry in the file's lists of tools that matches none.
// While a live upstream has not listed its tools, only what looks like a slip is reported.
func unmatchedGlobs(file *config.File, registry *tools.Registry, sources map[string]*source) (warnings []string) {
	complete := true
	for _, s := range sources {
		complete = complete && s.isKnown()
	}
	var presentNames, knownNames []string
	for _, t := range registry.All() {
		presentNames = append(presentNames, t.Name)
		knownNames = append(knownNames, t.KnownNames()...)
	}
	check := func(globs, names []string, path ...string) {
		for j, glob := range globs {
			matches := func(name string) bool { return tools.Match([]string{glob}, name) }
			isSlip := func(name string) bool { return spelling.IsSlip(glob, name) }
			found := matches(tools.ReadResult) || slices.ContainsFunc(names, matches)
			if !found && (complete || slices.ContainsFunc(names, isSlip)) {
				unknown := fmt.Errorf("%q matches no tool%s", glob, spelling.DidYouMean(glob, presentNames))
				warnings = append(warnings, file.Locate(tools.Under(unknown, append(path, "tools", strconv.Itoa(j))...)).Error())
			}
		}
	}
	for i, token := range file.Gateway.Tokens {
		check(token.Tools, presentNames, "tokens", strconv.Itoa(i))
	}
	for _, budget := range file.Gateway.Budgets {
		check(budget.Tools, knownNames, "budgets", budget.Name)
	}
	for i, globs := range file.Gateway.People.ToolsOfRules() {
		check(globs, presentNames, "oidc", "roles", strconv.Itoa(i))
	}
	return warnings
}

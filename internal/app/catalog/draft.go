package catalog

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools"
)

// draft is everything that a file describes, built but not yet in service.
type draft struct {
	file    *config.File
	listed  map[string][]*tools.Tool // nil for a source that the file drops
	sources map[string]*source
	opened  []upstream // those that are not running already
	// trial holds the file's tools alone: at a start, those registered through the API are not there yet.
	trial    *tools.Registry
	faults   []error
	warnings []string
	// unmatched has those of the warnings that are about globs.
	unmatched []string
}

// source is an upstream under one file's selection.
type source struct {
	plan
	upstream upstream
	running  bool // the upstream was in service under the file before
	skipped  []tools.Skipped
	// hasOffers means that the upstream had told of some tools when it was last compiled.
	hasOffers bool
	// isHeld means that its first tools are known, and wait to be named together with another upstream's.
	isHeld bool
	// longestCall is how long a call to one of its tools can take, with every retry.
	longestCall time.Duration
}

func (c *Catalog) build(
	ctx context.Context, file *config.File, secrets *redact.Secrets, running map[string]*source,
) (*draft, error) {
	d := &draft{file: file, listed: map[string][]*tools.Tool{}, sources: map[string]*source{}, trial: tools.NewRegistry()}
	for name := range c.registry.Names() {
		d.listed[name] = nil
	}
	d.addTools(secrets)
	for _, plans := range kinds {
		for _, p := range plans(c, file) {
			if old := running[p.source]; old != nil && p.settings != nil && reflect.DeepEqual(old.settings, p.settings) {
				d.add(&source{plan: p, upstream: old.upstream, running: true})
			} else if opened, err := p.open(ctx, secrets, func() { c.refresh(p.source) }); err != nil {
				d.faults = append(d.faults, tools.Under(err, p.path...))
			} else {
				d.opened = append(d.opened, opened)
				d.add(&source{plan: p, upstream: opened})
			}
		}
	}
	if len(d.faults) == 0 {
		d.trial.Remember(c.registry.Names())
		d.trial.Replace(d.listed)
		d.checkLinks()
		d.checkBudgets()
		d.warnOfUnknownNames()
	}
	if err := file.Locate(d.faults...); err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

func (d *draft) discard() {
	for _, opened := range d.opened {
		opened.Close()
	}
}

func (d *draft) addTools(secrets *redact.Secrets) {
	d.listed[tools.FileSource] = nil
	for _, name := range slices.Sorted(maps.Keys(d.file.Tools)) {
		if t, err := compile(name, d.file.Tools[name], secrets); err != nil {
			d.faults = append(d.faults, tools.Under(err, "tools", name))
		} else {
			d.listed[tools.FileSource] = append(d.listed[tools.FileSource], t)
		}
	}
}

func compile(name string, def tools.Definition, secrets *redact.Secrets) (*tools.Tool, error) {
	t, err := tools.Compile(name, def, nil)
	if err != nil {
		return nil, err
	}
	executor, err := newExecutor(t.Definition, secrets)
	t.SetExecutor(executor)
	return t, err
}

func (d *draft) add(s *source) {
	d.sources[s.source], d.listed[s.source] = s, s.compile()
	d.warnings = append(d.warnings, s.warnings(d.file)...)
	for _, skipped := range s.skipped {
		if s.fixed && skipped.Fault != nil {
			d.faults = append(d.faults, tools.Under(skipped.Fault, s.path...))
		}
	}
}

func (s *source) compile() []*tools.Tool {
	offers, unusable := s.upstream.Offers()
	compiled, skipped := s.selection.Compile(s.source, offers)
	s.skipped = slices.Concat(unusable, skipped)
	s.hasOffers = len(offers) > 0
	if !s.isKnown() {
		s.skipped = unusable // no name can be said to be wrong before the upstream has answered
	}
	for _, t := range compiled {
		t.Address, t.Envelope = s.address+" "+t.Address, s.envelope
		s.longestCall = max(s.longestCall, t.LongestCall())
	}
	return compiled
}

func (s *source) isKnown() bool { return s.fixed || s.hasOffers }

// maxSkipWarnings keeps a large spec from filling the log.
const maxSkipWarnings = 10

func (s *source) warnings(file *config.File) (warnings []string) {
	others := 0
	for _, skipped := range s.skipped {
		if skipped.Fault != nil {
			warnings = append(warnings, file.Locate(tools.Under(skipped.Fault, s.path...)).Error())
			continue
		}
		others++
		if others <= maxSkipWarnings {
			warnings = append(warnings, fmt.Sprintf("%s: %q is skipped: %s", s.source, skipped.Name, skipped.Reason))
		}
	}
	if others > maxSkipWarnings {
		warnings = append(warnings, fmt.Sprintf("%s: %d more are skipped", s.source, others-maxSkipWarnings))
	}
	return warnings
}

// checkLinks fails the file for a bad link, unless what a live upstream offers today may be the cause.
func (d *draft) checkLinks() {
	for _, bad := range d.trial.Check(nil) {
		s, fault := d.sources[bad.Tool.Source], d.inFile(bad.Tool, bad.Err)
		if bad.Pending || s != nil && !s.fixed {
			d.warnings = append(d.warnings, d.file.Locate(fault).Error())
		} else {
			d.faults = append(d.faults, fault)
		}
	}
	if target := d.file.Gateway.Escalate; target != nil {
		d.checkEscalation(target.Tool)
	}
}

// inFile puts a fault in one of a tool's settings under that tool's place in the file.
func (d *draft) inFile(t *tools.Tool, fault error) error {
	if s := d.sources[t.Source]; s != nil {
		return tools.Under(tools.Under(fault, "tools", t.UpstreamName), s.path...)
	}
	return tools.Under(fault, "tools", t.Name)
}

// warnOfUnknownNames looks in rules and in lists of tools. A name there may yet come to exist, so it is no fault.
func (d *draft) warnOfUnknownNames() {
	warn := func(err error) { d.warnings = append(d.warnings, d.file.Locate(err).Error()) }
	for _, t := range d.trial.All() {
		for _, warning := range t.Warnings() {
			warn(d.inFile(t, warning))
		}
	}
	for _, budget := range d.file.Gateway.Budgets {
		for _, warning := range budget.Warnings(d.trial.All()) {
			warn(tools.Under(warning, "budgets", budget.Name))
		}
	}
	d.unmatched = unmatchedGlobs(d.file, d.trial, d.sources)
	d.warnings = append(d.warnings, d.unmatched...)
}

// checkBudgets finds the budgets that would refuse every call to a tool.
func (d *draft) checkBudgets() {
	for _, budget := range d.file.Gateway.Budgets {
		for _, tool := range d.trial.All() {
			if err := budget.CheckAgainst(tool); err != nil {
				d.faults = append(d.faults, tools.Under(err, "budgets", budget.Name, "sum"))
			}
		}
	}
}

// checkEscalation takes a name that is near a known one for a slip. Any other may yet be registered or discovered.
func (d *draft) checkEscalation(name string) {
	if tool := d.trial.Lookup(name); tool != nil {
		if tool.Function != nil {
			d.faults = append(d.faults, tools.Under(fmt.Errorf("%s is a function tool, which only its caller can run", name), "escalate"))
		}
		return
	}
	if near := d.trial.Suggest(name, nil); len(near) > 0 && spelling.IsSlip(name, near[0]) {
		d.faults = append(d.faults,
			tools.Under(fmt.Errorf("there is no tool %q (did you mean %q?)", name, near[0]), "escalate"))
		return
	}
	missing := fmt.Errorf("the file has no tool %q; nothing is escalated until one is registered or discovered", name)
	d.warnings = append(d.warnings, d.file.Locate(tools.Under(missing, "escalate")).Error())
}

package tools

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/providers"
)

// LinkError is a fallback, a verify check or a job that names a tool which can't serve as one.
type LinkError struct {
	Tool *Tool
	// Err is a *SettingError whose path starts at the tool.
	Err error
	// Pending means that no tool has the name, but an upstream may yet supply it.
	Pending bool

	unknown bool
	remove  func()
}

func (e *LinkError) Error() string { return e.Tool.Name + ": " + e.Err.Error() }
func (e *LinkError) Unwrap() error { return e.Err }

// Check returns the bad links that the registry would hold after Replace, and changes nothing.
func (r *Registry) Check(bySource map[string][]*Tool) []*LinkError {
	return r.current.Load().with(bySource).badLinks()
}

// CheckLinks reports whether a tool may be registered through the API: its name is free, its links are
// sound, and it spoils no other tool's.
func (r *Registry) CheckLinks(candidate *Tool) error {
	current := r.current.Load()
	if candidate.Name == ReadResult {
		return fmt.Errorf("the name %s is the gateway's own", ReadResult)
	}
	for _, name := range []string{candidate.Name, providers.ToolName(candidate.Name)} {
		if holder := current.byName[name]; holder != nil && (holder.Source != APISource || holder.Name != candidate.Name) {
			return fmt.Errorf("the name %s is taken by %s, a tool from %s", name, holder.Name, holder.Source)
		}
	}
	replaced := func(t *Tool) bool { return t.Name == candidate.Name }
	others := slices.DeleteFunc(slices.Clone(current.sources[APISource]), replaced)
	before := r.Check(nil)
	for _, bad := range r.Check(map[string][]*Tool{APISource: append(others, candidate)}) {
		old := slices.ContainsFunc(before, func(e *LinkError) bool { return e.Error() == bad.Error() })
		if !bad.Pending && (bad.Tool.origin == candidate || !old) {
			return bad
		}
	}
	return nil
}

// removeBadLinks takes unsafe fallbacks and checks out of their tools. A link to no tool is harmless, and stays.
func (l *snapshot) removeBadLinks() {
	for _, bad := range l.badLinks() {
		if !bad.unknown {
			bad.remove()
		}
	}
}

func (l *snapshot) badLinks() []*LinkError {
	check := linkCheck{snapshot: l, visited: make(map[*Tool]bool)}
	for source := range l.sources {
		check.moreMayCome = check.moreMayCome || strings.HasPrefix(source, MCPKind) || strings.HasPrefix(source, GRPCKind)
	}
	for _, t := range l.sorted {
		check.visit(t)
	}
	return check.bad
}

type linkCheck struct {
	*snapshot
	moreMayCome bool // an upstream may offer more tools later
	visited     map[*Tool]bool
	chain       []string // the fallbacks that led here
	bad         []*LinkError
}

func (c *linkCheck) visit(t *Tool) {
	if c.visited[t] || t.Verify == nil && t.Job == nil && len(t.fallbacks) == 0 {
		return
	}
	c.visited[t] = true
	c.chain = append(c.chain, t.Name)
	for i, mapping := range t.fallbacks {
		cut := func() {
			t.fallbacks = slices.DeleteFunc(slices.Clone(t.fallbacks), func(m *Mapping) bool { return m == mapping })
		}
		c.link(t, mapping.Tool, "fallback."+strconv.Itoa(i), cut, c.fallbackFault)
	}
	c.chain = c.chain[:len(c.chain)-1]
	if t.Verify != nil {
		c.link(t, t.Verify.Tool, "verify.tool", func() { t.Verify = nil }, verifyFault)
	}
	if t.Job != nil { // Without its job, an accepted call would pass for done. So only the read is taken away.
		c.link(t, t.Job.Tool, "job.tool", func() { t.Job = &Job{Timeout: t.Job.Timeout} }, verifyFault)
	}
}

func (c *linkCheck) link(t *Tool, name, setting string, cut func(), fault func(from, to *Tool) string) {
	if target := c.byName[name]; target == nil {
		names := make([]string, len(c.sorted))
		for i, other := range c.sorted {
			names[i] = other.Name
		}
		err := settingf(setting, "there is no tool %q%s", name, spelling.DidYouMean(name, names))
		c.bad = append(c.bad, &LinkError{Tool: t, Err: err, Pending: c.moreMayCome, unknown: true})
	} else if target.Function != nil {
		err := settingf(setting, "%s is a function tool, which only its caller can run", name)
		c.bad = append(c.bad, &LinkError{Tool: t, Err: err, remove: cut})
	} else if why := fault(t, target); why != "" {
		c.bad = append(c.bad, &LinkError{Tool: t, Err: settingf(setting, "%s", why), remove: cut})
	}
}

// fallbackFault keeps a fallback from doing more, or less, than the caller of the first tool counts on.
func (c *linkCheck) fallbackFault(from, to *Tool) string {
	var rule string
	switch start := slices.Index(c.chain, to.Name); {
	case start >= 0:
		return "the fallbacks form a cycle: " + strings.Join(c.chain[start:], " → ") + " → " + to.Name
	case from.Effect == errors.Read && to.Effect != errors.Read:
		rule = "a read may fall back only to a read"
	case from.Effect == errors.Idempotent && to.Effect.Guarded():
		rule = "an idempotent tool is repeated freely, so it may not fall back to a write or a keyed tool"
	case from.Effect != errors.Read && to.Effect == errors.Read:
		rule = "a read would report success without making the change"
	default:
		c.visit(to)
		return ""
	}
	return fmt.Sprintf("the effect of %s is %s: %s", to.Name, to.Effect, rule)
}

func verifyFault(_, to *Tool) string {
	if to.Effect != errors.Read {
		return fmt.Sprintf("the effect of %s is %s: a check must be a read", to.Name, to.Effect)
	}
	if to.Job != nil {
		return to.Name + " has a job of its own: a check must answer at once"
	}
	return ""
}

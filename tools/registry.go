package tools

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/providers"
)

// Registry holds the tools that can be called. Readers never wait.
type Registry struct {
	// Lister, if set before the first call, is what ListAgain runs.
	Lister func(ctx context.Context, source string)

	current atomic.Pointer[snapshot]

	mu          sync.Mutex // serialises changes
	subscribers map[*func()]struct{}
}

// snapshot is one unchanging state of a registry.
type snapshot struct {
	sources map[string][]*Tool // as they were given
	names   Names
	byName  map[string]*Tool // also by alias
	sorted  []*Tool
}

// NewRegistry returns an empty registry.
func NewRegistry() *Registry {
	r := &Registry{subscribers: make(map[*func()]struct{})}
	r.current.Store(&snapshot{sources: map[string][]*Tool{}})
	return r
}

// Lookup finds a tool by its name or its alias, or returns nil.
func (r *Registry) Lookup(name string) *Tool { return r.current.Load().byName[name] }

// ListAgain has an upstream's tools, or with no source those of all, brought up to date if they can change unannounced.
func (r *Registry) ListAgain(ctx context.Context, source string) {
	if r.Lister != nil {
		r.Lister(ctx, source)
	}
}

// All lists the tools by name. The caller must not change the slice.
func (r *Registry) All() []*Tool { return r.current.Load().sorted }

// Replace sets the tools of the named sources, all at once. A nil list removes a source and frees its
// names; an upstream that is only down keeps them with an empty list. Where names clash, the built-in
// tools win over the file's, those over the API's, and a discovered tool gets an alias.
// A fallback or verify link that Check would refuse is left out of its tool.
func (r *Registry) Replace(bySource map[string][]*Tool) {
	r.mu.Lock()
	next := r.current.Load().with(bySource)
	next.removeBadLinks()
	next.inheritSensitive()
	r.current.Store(next)
	subscribers := slices.Collect(maps.Keys(r.subscribers))
	r.mu.Unlock()
	for _, notify := range subscribers {
		(*notify)()
	}
}

// Subscribe has a function called after every Replace, on that goroutine, until cancel is called.
func (r *Registry) Subscribe(changed func()) (cancel func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribers[&changed] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.subscribers, &changed)
	}
}

// Names returns the names given so far, to be kept for the next start. The caller must not change them.
func (r *Registry) Names() Names { return r.current.Load().names }

// Remember takes the names that an earlier process gave. It must come before any discovered tool.
func (r *Registry) Remember(names Names) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := *r.current.Load()
	next.names = names
	r.current.Store(&next)
}

// Suggest returns up to three names near a misspelt one, among those allowed. A nil allowed allows all.
func (r *Registry) Suggest(name string, allowed func(string) bool) []string {
	var names []string
	for _, t := range r.All() {
		if allowed == nil || allowed(t.Name) {
			names = append(names, t.Name)
		}
	}
	return spelling.Nearest(name, names)
}

// with returns the snapshot that follows from a change.
func (l *snapshot) with(bySource map[string][]*Tool) *snapshot {
	next := &snapshot{sources: maps.Clone(l.sources), byName: make(map[string]*Tool, len(l.byName))}
	names := maps.Clone(l.names)
	for source, listed := range bySource {
		next.sources[source] = listed
		if listed == nil {
			delete(next.sources, source)
			delete(names, source)
		}
	}
	next.names = names.assign(next.sources)
	for _, source := range slices.SortedFunc(maps.Keys(next.sources), byPrecedence) {
		for _, t := range next.sources[source] {
			next.add(source, t)
		}
	}
	slices.SortFunc(next.sorted, func(a, b *Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range next.sorted {
		if other := next.byName[t.Alias]; other != nil && other != t {
			t.Alias = providers.WithDigest(t.Alias, t.Name)
		}
		next.byName[t.Alias] = t
	}
	// An unchanged tool keeps its cached views.
	for _, t := range next.sorted {
		if old := l.byName[t.Name]; old != nil && old.origin == t.origin && old.Name == t.Name && old.Alias == t.Alias {
			t.views = old.views
		}
	}
	return next
}

func byPrecedence(a, b string) int {
	order := []string{APISource, FileSource, BuiltinSource}
	if byRank := slices.Index(order, b) - slices.Index(order, a); byRank != 0 {
		return byRank
	}
	return strings.Compare(a, b)
}

// add lists a copy of the tool, which this snapshot may change until it is published.
func (l *snapshot) add(source string, t *Tool) {
	name := t.Name
	if discovered(source) {
		name = l.names[source][t.upstreamName()]
	}
	if l.byName[name] != nil || name == ReadResult && source != BuiltinSource {
		return
	}
	listed := *t
	listed.Name, listed.Alias, listed.Source = name, providers.ToolName(name), source
	listed.origin, listed.views = t, new(viewCache)
	listed.noteDestination()
	l.byName[name] = &listed
	l.sorted = append(l.sorted, &listed)
}

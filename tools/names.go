package tools

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tools/providers"
)

var operatorName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// discoveredName is the name that an upstream's tool has unless another tool wants it too.
func discoveredName(upstream string) string { return providers.SafeName("-./", upstream) }

func discovered(source string) bool { return strings.Contains(source, ":") }

// Names records, by source and then by name at the upstream, the name that each discovered tool was given.
// A tool that its upstream stops offering stays in it, so that its name never passes to another upstream's.
type Names map[string]map[string]string

// assign returns the record with the sources' tools added. Names that differ only in what a
// provider can't tell apart count as equal. A tool keeps the name that it has, unless the operator
// gives that to another. New tools that want a name which is taken, or all want the same one, get aliases.
func (n Names) assign(sources map[string][]*Tool) Names {
	names := n.with(sources)
	reserved, wanted := reservedNames(sources), names.countWanted()
	for _, source := range slices.Sorted(maps.Keys(names)) {
		for _, upstream := range slices.Sorted(maps.Keys(names[source])) {
			name := names[source][upstream]
			_, hadName := n[source][upstream]
			if key := providers.ToolName(name); !reserved[key] && (hadName || wanted[key] == 1) {
				continue
			}
			_, server, _ := strings.Cut(source, ":")
			alias := providers.ToolName(server + "_" + upstream)
			if reserved[alias] || wanted[alias] > 0 {
				alias = providers.WithDigest(alias, source+"/"+upstream)
			}
			names[source][upstream] = alias
			wanted[alias]++
		}
	}
	return names
}

// with returns the record with each new tool under its upstream's own name, whether or not that is free.
func (n Names) with(sources map[string][]*Tool) Names {
	names := Names{}
	for source, listed := range sources {
		if !discovered(source) {
			continue
		}
		names[source] = make(map[string]string, len(listed))
		for _, t := range listed {
			names[source][t.upstreamName()] = discoveredName(t.upstreamName())
		}
	}
	for source, given := range n {
		if names[source] == nil {
			names[source] = make(map[string]string, len(given))
		}
		maps.Copy(names[source], given)
	}
	return names
}

// reservedNames are the gateway's and the operator's, as providers see them.
func reservedNames(sources map[string][]*Tool) map[string]bool {
	reserved := map[string]bool{ReadResult: true}
	for source, listed := range sources {
		if discovered(source) {
			continue
		}
		for _, t := range listed {
			reserved[providers.ToolName(t.Name)] = true
		}
	}
	return reserved
}

// countWanted counts the tools that have each name, as providers see it, or that would have it but for an alias.
func (n Names) countWanted() map[string]int {
	wanted := make(map[string]int)
	for _, given := range n {
		for upstream, name := range given {
			wanted[providers.ToolName(name)]++
			if own := discoveredName(upstream); own != name {
				wanted[providers.ToolName(own)]++
			}
		}
	}
	return wanted
}

// KnownNames returns a tool's name, the one that it says it had before, and the one that a clash took from it.
func (t *Tool) KnownNames() []string {
	names := []string{t.Name}
	if t.Was != "" {
		names = append(names, t.Was)
	}
	if discovered(t.Source) && t.upstreamName() != t.Name {
		names = append(names, discoveredName(t.upstreamName()))
	}
	return names
}

func (t *Tool) upstreamName() string {
	if t.UpstreamName == "" {
		return t.Name
	}
	return t.UpstreamName
}

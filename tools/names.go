package tools

import (
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxName is the longest name of a tool or an argument that every model provider accepts.
const maxName = 64

var operatorName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// keepOnly replaces each character that is not a letter, a digit, _ or one of the extras with _.
func keepOnly(extras, name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(extras, r) {
			return r
		}
		return '_'
	}, name)
}

// fitted shortens a name that is too long, and keeps it apart from others that start alike.
func fitted(name string) string {
	if len(name) <= maxName {
		return name
	}
	return marked(name, name)
}

// marked ends a name with a digest of what it stands for.
func marked(name, identity string) string {
	sum := truncatedSum([]byte(identity))
	mark := "_" + hex.EncodeToString(sum[:4])
	return name[:min(len(name), maxName-len(mark))] + mark
}

// discoveredName is the name that an upstream's tool has unless another tool wants it too.
func discoveredName(upstream string) string { return fitted(keepOnly("-./", upstream)) }

// providerName is a name as OpenAI, Anthropic and Gemini all accept it.
func providerName(name string) string { return identifier("-", name) }

func identifier(extras, name string) string {
	if name = keepOnly(extras, name); name == "" || strings.ContainsAny(name[:1], "0123456789-") {
		name = "_" + name
	}
	return fitted(name)
}

func discovered(source string) bool { return strings.Contains(source, ":") }

// Names records, by source and then by name at the upstream, the name that each discovered tool was given.
// A tool that its upstream stops offering stays in it, so that its name never passes to another upstream's.
type Names map[string]map[string]string

// assign returns the record with the sources' tools added. Names that differ only in what a
// provider can't tell apart count as equal. When two discovered tools want one name neither keeps
// it, so that the outcome does not depend on which upstream answered first.
func (before Names) assign(sources map[string][]*Tool) Names {
	reserved, names := map[string]bool{ReadResult: true}, Names{}
	for source, listed := range sources {
		if !discovered(source) {
			for _, t := range listed {
				reserved[providerName(t.Name)] = true
			}
			continue
		}
		names[source] = make(map[string]string, len(listed))
		for _, t := range listed {
			names[source][t.upstreamName()] = discoveredName(t.upstreamName())
		}
	}
	for source, given := range before {
		if names[source] == nil {
			names[source] = make(map[string]string, len(given))
		}
		maps.Copy(names[source], given)
	}
	wanted := make(map[string]int)
	for _, given := range names {
		for upstream, name := range given {
			wanted[providerName(name)]++
			if own := discoveredName(upstream); own != name {
				wanted[providerName(own)]++
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(names)) {
		for _, upstream := range slices.Sorted(maps.Keys(names[source])) {
			name := names[source][upstream]
			if key := providerName(name); !reserved[key] && (wanted[key] == 1 || name != discoveredName(upstream)) {
				continue
			}
			_, server, _ := strings.Cut(source, ":")
			alias := providerName(server + "_" + upstream)
			if reserved[alias] || wanted[alias] > 0 {
				alias = marked(alias, source+"/"+upstream)
			}
			names[source][upstream] = alias
			wanted[alias]++
		}
	}
	return names
}

func (t *Tool) upstreamName() string {
	if t.UpstreamName == "" {
		return t.Name
	}
	return t.UpstreamName
}

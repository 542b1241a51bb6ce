package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/tools"
)

// maxShownValue is the most bytes of one value in a list of changes.
const maxShownValue = 300

// leaf is one setting: a single value, or a list of them.
type leaf struct {
	// written is as in the file, with its ${references}. expanded has their values, and is only compared.
	written, expanded string
	mayShow           bool
}

// ChangesSince says in a line for each setting how the file differs from an earlier one.
// It gives no value that could be a secret, and none that a ${reference} brought in.
func (f *File) ChangesSince(earlier *File) (lines []string) {
	before, after := earlier.leaves(), f.leaves()
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range sortedKeys(all) {
		old, was := before[name]
		now, is := after[name]
		switch {
		case !was:
			lines = append(lines, name+" was added"+now.shownAfter(" as "))
		case !is:
			lines = append(lines, name+" was removed"+old.shownAfter(", and had been "))
		case old.written != now.written:
			lines = append(lines, name+" was changed"+old.shownAfter(" from ")+now.shownAfter(" to "))
		case old.expanded != now.expanded:
			lines = append(lines, name+" has a new value in a file that it reads")
		}
	}
	return lines
}

func (l leaf) shownAfter(words string) string {
	if !l.mayShow {
		return ""
	}
	return fmt.Sprintf("%s%q", words, clip.Text(l.written, maxShownValue))
}

// leaves returns the file's settings by their dotted names.
func (f *File) leaves() map[string]leaf {
	found := map[string]leaf{}
	var visit func(n *node, path []string)
	visit = func(n *node, path []string) {
		isList := n.kind == listNode && !slices.ContainsFunc(n.entries, func(e entry) bool { return e.kind > textNode })
		if isList || len(n.entries) == 0 || isSchema(path) {
			written := n.oneLine()
			expanded := reference.ReplaceAllStringFunc(written, func(name string) string { return f.resolved[name] })
			found[strings.Join(path, ".")] = leaf{written, expanded, mayShow(path)}
			return
		}
		taken := map[string]int{}
		for _, e := range n.entries {
			visit(e.node, below(path, e.label(n, taken)))
		}
	}
	for _, e := range f.root.entries {
		if !strings.HasPrefix(e.key, "x-") { // an anchor counts where it is used
			visit(e.node, []string{e.key})
		}
	}
	return found
}

// label calls an item of a list by its name if it has one, so that adding a token does not seem to change all the later ones.
func (e entry) label(parent *node, taken map[string]int) string {
	i := slices.IndexFunc(e.entries, func(member entry) bool { return member.key == "name" })
	if parent.kind != listNode || i < 0 {
		return e.key
	}
	name := e.entries[i].text
	taken[name]++
	if taken[name] > 1 {
		return fmt.Sprintf("%s#%d", name, taken[name])
	}
	return name
}

func (n *node) oneLine() string {
	var parts []string
	for _, e := range n.entries {
		part := e.oneLine()
		if n.kind == mapNode {
			part = e.key + ": " + part
		}
		parts = append(parts, part)
	}
	switch n.kind {
	case mapNode:
		return "{" + strings.Join(parts, ", ") + "}"
	case listNode:
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return n.text
}

func isSchema(path []string) bool {
	return len(path) > 2 && strings.HasSuffix(path[len(path)-1], "_schema")
}

// mayShow keeps back how upstreams are reached, and what the gateway adds to calls, wherever those are set.
func mayShow(path []string) bool {
	hidden := func(step string) bool { return step == "http" || step == "command" || step == "fixed" }
	underName := path[min(len(path), 2):]
	return !isPrivate(path) && !isSchema(path) && !tools.HoldsCredential(path) && !slices.ContainsFunc(underName, hidden)
}

package tools

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// WithoutSensitiveDefaults returns a function's JSON definition fit to store and show. A program may read a default
// from its environment, so the schema could hold the very value that the call's record masks.
// listed is the operator's function tool of that name, or nil.
func WithoutSensitiveDefaults(definition string, listed *Tool) string {
	root, err := jsontree.Parse(definition)
	if err != nil { // Declare says why
		return definition
	}
	var c defaultCleaner
	for _, path := range root.Get("sensitive").Items() {
		c.add(path.Text)
	}
	if listed != nil {
		for _, path := range listed.Sensitive {
			c.add(path)
		}
	}
	c.root, c.followed = root.Get("input_schema"), map[string]bool{}
	c.clean(c.root, false)
	if !c.changed {
		return definition
	}
	return string(root.JSON())
}

// A defaultCleaner edits a schema in place. It goes by names alone, wherever they stand, and so errs towards removing.
type defaultCleaner struct {
	// sensitive has the last name of each path, and holders the names before it.
	sensitive, holders []string
	root               jsontree.Value
	followed           map[string]bool // references
	changed            bool
}

func (c *defaultCleaner) add(path string) {
	names := strings.Split(path, ".")
	c.sensitive = append(c.sensitive, path, names[len(names)-1]) // a member's own name may have the dots
	c.holders = append(c.holders, names[:len(names)-1]...)
}

func (c *defaultCleaner) clean(part jsontree.Value, isSensitive bool) {
	isPart := func(name string) bool { return spelling.Alike(part.Name, name) }
	isSensitive = isSensitive || slices.ContainsFunc(c.sensitive, isPart)
	if isSensitive || slices.ContainsFunc(c.holders, isPart) {
		c.removeDefault(part)
	}
	if reference := part.Get("$ref").Text; isSensitive && reference != "" && !c.followed[reference] {
		c.followed[reference] = true
		c.clean(schema.Resolve(c.root, reference), true)
	}
	for _, child := range part.Children {
		c.clean(child, isSensitive)
	}
}

// removeDefault leaves one that is empty, which gives nothing away.
func (c *defaultCleaner) removeDefault(part jsontree.Value) {
	at := part.Index("default")
	if part.Kind != '{' || at < 0 || part.Name == "properties" {
		return
	}
	switch string(part.Children[at].JSON()) {
	case "null", "false", "0", `""`, "[]", "{}":
	default:
		part.Children[at] = jsontree.Value{Name: "default"} // an absent member is not written
		c.changed = true
	}
}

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
	c := defaultCleaner{sensitive: map[string]bool{}, holders: map[string]bool{}, followed: map[string]bool{}}
	for _, path := range root.Get("sensitive").Items() {
		c.add(path.Text)
	}
	if listed != nil {
		for _, path := range listed.Sensitive {
			c.add(path)
		}
	}
	c.root = root.Get("input_schema")
	c.clean(c.root, false)
	if !c.changed {
		return definition
	}
	return string(root.JSON())
}

// A defaultCleaner edits a schema in place. It goes by names alone, wherever they stand, and so errs towards removing.
type defaultCleaner struct {
	// sensitive has the last name of each path, and holders the names before it. They are folded.
	sensitive, holders map[string]bool
	root               jsontree.Value
	followed           map[string]bool // references
	changed            bool
}

func (c *defaultCleaner) add(path string) {
	names := strings.Split(path, ".")
	last := len(names) - 1
	c.sensitive[spelling.Fold(names[last])] = true
	c.sensitive[spelling.Fold(path)] = true // a member's own name may have the dots
	for _, name := range names[:last] {
		c.holders[spelling.Fold(name)] = true
	}
}

// schemaMaps are the keywords whose members have names that the program chose.
var schemaMaps = []string{"properties", "patternProperties", "$defs", "definitions"}

func (c *defaultCleaner) clean(part jsontree.Value, isSensitive bool) {
	name := spelling.Fold(part.Name)
	isSensitive = isSensitive || c.sensitive[name]
	if isSensitive || c.holders[name] {
		c.removeDefault(part)
	}
	if reference := part.Get("$ref").Text; isSensitive && reference != "" && !c.followed[reference] {
		c.followed[reference] = true
		c.clean(schema.Resolve(c.root, reference), true)
	}
	for _, child := range part.Children {
		if !slices.Contains(schemaMaps, child.Name) {
			c.clean(child, isSensitive)
			continue
		}
		for _, named := range child.Children {
			c.clean(named, isSensitive)
		}
	}
}

// removeDefault leaves one that is empty, which gives nothing away.
func (c *defaultCleaner) removeDefault(part jsontree.Value) {
	at := part.Index("default")
	if part.Kind != '{' || at < 0 {
		return
	}
	switch string(part.Children[at].JSON()) {
	case "null", "false", "0", `""`, "[]", "{}":
	default:
		part.Children[at] = jsontree.Value{Name: "default"} // an absent member is not written
		c.changed = true
	}
}

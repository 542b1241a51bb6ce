package tools

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// MaxSensitive is the most values that one call's sensitive arguments may hold.
const MaxSensitive = 256

// Mask returns arguments with a mask in the place of each sensitive one, and the values that it took out.
// A path reaches inside objects, and through lists to each of their items.
func Mask(arguments jsontree.Value, paths []string) (jsontree.Value, []redact.Private) {
	m := masker{hide: maskOf}
	arguments = m.maskEach(arguments, paths)
	return arguments, m.taken
}

// MaskValues is Mask, but keeps the length of a sensitive list and the names in a sensitive object.
func MaskValues(arguments jsontree.Value, paths []string) jsontree.Value {
	m := masker{hide: MaskAll}
	return m.maskEach(arguments, paths)
}

// MaskAll returns arguments with only their names left.
func MaskAll(arguments jsontree.Value) jsontree.Value {
	if !arguments.IsContainer() {
		return maskOf(arguments)
	}
	return withChildren(arguments, MaskAll)
}

type masker struct {
	hide  func(jsontree.Value) jsontree.Value
	taken []redact.Private
}

func (m *masker) maskEach(arguments jsontree.Value, paths []string) jsontree.Value {
	for _, path := range paths {
		arguments = m.maskAt(arguments, path)
	}
	return arguments
}

func (m *masker) maskAt(v jsontree.Value, path string) jsontree.Value {
	switch v.Kind {
	case '[':
		return withChildren(v, func(item jsontree.Value) jsontree.Value { return m.maskAt(item, path) })
	case '{':
		return withChildren(v, func(member jsontree.Value) jsontree.Value { return m.maskMember(member, path) })
	}
	return m.mask(v, path) // it may be the expected object, written as a string
}

// maskMember goes by a name in any letter case and punctuation, since an open schema lets a model write cardNumber.
func (m *masker) maskMember(member jsontree.Value, path string) jsontree.Value {
	first, rest, dotted := strings.Cut(path, ".")
	switch {
	case spelling.Alike(member.Name, path):
		return m.mask(member, member.Name)
	case dotted && spelling.Alike(member.Name, first):
		return m.maskAt(member, rest)
	}
	return member
}

func (m *masker) mask(v jsontree.Value, name string) jsontree.Value {
	if !v.Given() {
		return v
	}
	m.take(v, name)
	return m.hide(v)
}

func (m *masker) take(v jsontree.Value, name string) {
	for _, item := range v.Items() {
		m.take(item, name)
	}
	for _, member := range v.Members() {
		m.take(member, member.Name)
	}
	if value := v.Plain(); !v.IsContainer() && value != "" && value != Masked {
		m.taken = append(m.taken, redact.Private{Name: name, Value: value})
	}
}

func maskOf(v jsontree.Value) jsontree.Value { return jsontree.String(Masked).Named(v.Name) }

func withChildren(v jsontree.Value, change func(jsontree.Value) jsontree.Value) jsontree.Value {
	changed := jsontree.Value{Kind: v.Kind, Name: v.Name, Children: make([]jsontree.Value, len(v.Children))}
	for i, child := range v.Children {
		changed.Children[i] = change(child)
	}
	return changed
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// checkSensitive refuses a misspelt name, which would leave the real argument in plain view.
func (d *Definition) checkSensitive() error {
	for i, path := range d.Sensitive {
		at := "sensitive." + strconv.Itoa(i)
		if slices.Contains(strings.Split(path, "."), "") {
			return settingf(at, "must be the name of an argument, or a dotted path to one")
		}
		parent, name, declared := d.follow(path)
		if declared {
			continue
		}
		if meant := d.meantBy(path); meant != "" {
			return settingf(at, "no argument has the path %q (did you mean %q?); if one does, list it in input_schema", path, meant)
		}
		isListed := func(other string) bool { return slices.Contains(d.Sensitive, strings.TrimSuffix(path, name)+other) }
		guess := spelling.DidYouMean(name, slices.DeleteFunc(parent.Get("properties").Names(), isListed))
		if guess != "" || parent.Get("additionalProperties").Kind == 'f' {
			return settingf(at, "the input schema has no argument %q%s", path, guess)
		}
	}
	return nil
}

// otherNotation matches what CEL, JSONPath and JSON Pointer have beside the names: a root, and a list's index.
var otherNotation = regexp.MustCompile(`^(args\.|arguments\.|\$\.|#?/)|\[(\d+|\*)\]|\.(\d+|\*)(\.|$)`)

// meantBy returns the path that an undeclared one is likely a slip for, or "".
func (d *Definition) meantBy(path string) string {
	first, _, _ := strings.Cut(path, ".")
	isOwnRoot := strings.HasPrefix(first, "arg") && d.flatInput().Get("properties").Has(first)
	if otherNotation.MatchString(path) && !isOwnRoot {
		return strings.ReplaceAll(otherNotation.ReplaceAllString(path, "$4"), "/", ".")
	}
	for _, deeper := range d.declaredPaths() {
		if strings.HasSuffix(deeper, "."+path) && !slices.Contains(d.Sensitive, deeper) {
			return deeper
		}
	}
	return ""
}

// declaredPaths lists the input schema's arguments, the shallowest first. It is bounded, since a schema may refer to itself.
func (d *Definition) declaredPaths() (paths []string) {
	const most = 2000
	root, _ := jsontree.Parse(string(d.InputSchema))
	var schemas []jsontree.Value // one for each path
	addMembers := func(prefix string, of jsontree.Value) {
		for _, member := range objectSchema(root, of).Get("properties").Members() {
			paths, schemas = append(paths, prefix+member.Name), append(schemas, member)
		}
	}
	addMembers("", root)
	for i := 0; i < len(paths) && len(paths) < most; i++ {
		addMembers(paths[i]+".", schemas[i])
	}
	return paths
}

// objectSchema returns a schema with its parts merged. For a list it returns that of the items.
func objectSchema(root, of jsontree.Value) jsontree.Value {
	flat := schema.Flatten(root, of)
	if items := flat.Get("items"); items.Kind == '{' {
		return schema.Flatten(root, items)
	}
	return flat
}

// maxDefaultDepth is how many names deep a sensitive default is looked for, since a schema may refer to itself.
const maxDefaultDepth = 8

// placesOf returns the paths at which the input schema has any of some arguments, at its top or inside others.
// Names are compared as a mask compares them.
func (d *Definition) placesOf(paths ...string) (places []string) {
	if len(paths) == 0 {
		return nil
	}
	places = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !d.hasPath(path) })
	for _, declared := range d.declaredPaths() {
		if strings.Count(declared, ".") >= maxDefaultDepth {
			continue
		}
		name := declared[strings.LastIndexByte(declared, '.')+1:]
		for _, path := range paths {
			first, rest, dotted := strings.Cut(path, ".")
			switch {
			case spelling.Alike(name, path):
				places = append(places, declared)
			case dotted && spelling.Alike(name, first) && d.hasPath(declared+"."+rest):
				places = append(places, declared+"."+rest)
			}
		}
	}
	return union(places, nil)
}

// hasPath reports whether the input schema declares a path, or lets a declared object hold it.
func (d *Definition) hasPath(path string) bool {
	parent, name, declared := d.follow(path)
	isInsideOpenObject := name != path && !parent.Has("properties") && parent.Get("additionalProperties").Kind != 'f'
	return declared || isInsideOpenObject
}

// follow goes along a path for as far as the input schema declares it. It returns the schema of the last object
// on the way, and what is left of the path there.
func (d *Definition) follow(path string) (parent jsontree.Value, rest string, declared bool) {
	root, _ := jsontree.Parse(string(d.InputSchema))
	for parent = root; ; {
		parent = objectSchema(root, parent)
		properties := parent.Get("properties")
		first, rest, dotted := strings.Cut(path, ".")
		if properties.Has(path) || !dotted || !properties.Has(first) {
			return parent, path, properties.Has(path)
		}
		parent, path = properties.Get(first), rest
	}
}

package console

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/tools"
)

const (
	// A card shows up to shownFields values of up to shortValue bytes, from up to fieldDepth objects deep.
	shownFields = 10
	shortValue  = 200
	fieldDepth  = 3
	// namedFields is how many of the rest the fold names.
	namedFields = 5
)

// fields are a call's arguments as a card lays them out, so that no long value can push the amount out of sight.
type fields struct {
	Shown []field
	// Folded names what is left out, or is empty.
	Folded string
}

type field struct {
	Name, Value string // the value is JSON
	rank        int
}

// fieldsOf returns nil unless the arguments are an object with members. The tool may be nil.
func fieldsOf(arguments string, tool *tools.Tool) *fields {
	root, err := jsontree.Parse(arguments)
	if err != nil || len(root.Members()) == 0 {
		return nil
	}
	var short []field
	var folded []string
	var visit func(object jsontree.Value, prefix string, depth int)
	visit = func(object jsontree.Value, prefix string, depth int) {
		for _, member := range object.Members() {
			name, value := prefix+nameOf(member), string(member.AppendJSON(nil, shortValue+1))
			switch {
			case len(value) <= shortValue:
				short = append(short, field{name, value, rankOf(name, member, tool)})
			case member.Kind == '{' && depth < fieldDepth:
				visit(member, name+".", depth+1)
			default:
				folded = append(folded, name+sizeOf(member))
			}
		}
	}
	visit(root, "", 1)

	slices.SortStableFunc(short, func(a, b field) int { return cmp.Compare(a.rank, b.rank) })
	shown := short[:min(len(short), shownFields)]
	for _, left := range short[len(shown):] {
		folded = append(folded, left.Name)
	}
	return &fields{shown, foldLabel(folded)}
}

var plainName = regexp.MustCompile(`^[\w-]{1,40}$`)

// nameOf quotes a name that could pass for a path, or for more than a name.
func nameOf(member jsontree.Value) string {
	if plainName.MatchString(member.Name) {
		return member.Name
	}
	return jsontree.Quote(clip.Text(member.Name, 40))
}

// rankOf puts first what the tool's own rules read, and then numbers.
func rankOf(name string, value jsontree.Value, tool *tools.Tool) int {
	switch {
	case tool != nil && tool.Weighs(name):
		return 0
	case value.Kind == '0':
		return 1
	}
	return 2
}

func sizeOf(value jsontree.Value) string {
	if value.IsContainer() {
		return fmt.Sprintf(" (%s items)", count(len(value.Children)))
	}
	return fmt.Sprintf(" (%s bytes)", count(len(value.Text)))
}

func foldLabel(names []string) string {
	if len(names) == 0 {
		return ""
	}
	label := fmt.Sprintf("%s more: %s", count(len(names)), strings.Join(names[:min(len(names), namedFields)], ", "))
	if len(names) > namedFields {
		label += ", …"
	}
	return label
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"?`)

// splitStrings cuts JSON, which may be cut short, so that the odd parts are its strings.
// A page isolates those, or right-to-left text would trade places with the values beside it.
func splitStrings(text string) (parts []string) {
	done := 0
	for _, at := range jsonString.FindAllStringIndex(text, -1) {
		parts, done = append(parts, text[done:at[0]], text[at[0]:at[1]]), at[1]
	}
	return append(parts, text[done:])
}

package tools

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/toolgate/toolgate/internal/jsontree"
	"github.com/toolgate/toolgate/internal/spelling"
	"github.com/toolgate/toolgate/tools/schema"
)

// Many upstreams take Amount for amount, and an open schema lets a model write either.
// This file keeps such a spelling from getting past an identity, a condition or a budget.

// checkIdentitySpelling refuses arguments that give a part of the identity under another spelling alone.
func (t *Tool) checkIdentitySpelling(arguments jsontree.Value) error {
	for _, path := range t.Identity {
		given, found := findAlike(arguments, path)
		if !found || slices.Contains(t.Identity, given) {
			continue
		}
		if _, _, declared := t.follow(given); !declared {
			return &schema.ArgumentError{Faults: []string{fmt.Sprintf("%.60q must be spelt %q", given, path)}}
		}
	}
	return nil
}

// findAlike follows a dotted path into an object, and returns it as it is spelt there. The exact spelling comes first.
func findAlike(object jsontree.Value, path string) (spelt string, found bool) {
	name, rest, dotted := strings.Cut(path, ".")
	if object.Has(path) {
		return path, true
	}
	i := object.Index(name)
	if i < 0 {
		i = slices.IndexFunc(object.Members(), func(member jsontree.Value) bool { return spelling.Alike(member.Name, name) })
	}
	if i < 0 {
		return "", false
	}
	member := object.Children[i]
	if !dotted {
		return member.Name, true
	}
	spelt, found = findAlike(member, rest)
	return member.Name + "." + spelt, found
}

// strictObject is an object whose member can't be read while another has the same name in another letter case.
type strictObject struct {
	celObject
	// byFoldedName has the members' names under their foldCase, once one has been read.
	byFoldedName map[string][]string
}

// toStrictCEL is toCEL for the arguments that a condition or a budget reads.
func toStrictCEL(v *jsontree.Value) ref.Val {
	return convertToCEL(v, func(object celObject) ref.Val { return &strictObject{celObject: object} })
}

// foldCase goes by way of upper case, since a few letters, such as ſ, have another's capital.
func foldCase(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// ambiguity returns an error value if a member could be taken for the one with this key, and otherwise nil.
func (o *strictObject) ambiguity(key ref.Val) ref.Val {
	wanted, isName := key.(types.String)
	if !isName {
		return nil
	}
	if o.byFoldedName == nil {
		o.byFoldedName = map[string][]string{}
		for _, name := range o.source.Names() {
			o.byFoldedName[foldCase(name)] = append(o.byFoldedName[foldCase(name)], name)
		}
	}
	for _, name := range o.byFoldedName[foldCase(string(wanted))] {
		if name != string(wanted) {
			return types.NewErr("%.60q could be taken for %.60q", name, string(wanted))
		}
	}
	return nil
}

func (o *strictObject) Find(key ref.Val) (ref.Val, bool) {
	if err := o.ambiguity(key); err != nil {
		return err, false
	}
	return o.celObject.Find(key)
}

func (o *strictObject) Get(key ref.Val) ref.Val {
	if err := o.ambiguity(key); err != nil {
		return err
	}
	return o.celObject.Get(key)
}

func (o *strictObject) Contains(key ref.Val) ref.Val {
	if err := o.ambiguity(key); err != nil {
		return err
	}
	return o.celObject.Contains(key)
}

package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// EqualDigests returns digests of which equal arguments share at least one. A number equals the string
// that spells it plainly, so 500 is "500", but two strings compare exactly.
func (a Arguments) EqualDigests() [][16]byte { return equalDigests(a.object(), a.Digest) }

// NamesDigest is equal for arguments that have the same members at every depth, whatever their values.
func (a Arguments) NamesDigest() [16]byte { return new(withoutValues(a.object())).Digest() }

func withoutValues(v jsontree.Value) jsontree.Value {
	if !v.IsContainer() {
		return jsontree.Null.Named(v.Name)
	}
	emptied := jsontree.Value{Kind: v.Kind, Name: v.Name}
	for _, child := range v.Children {
		emptied.Children = append(emptied.Children, withoutValues(child))
	}
	return emptied
}

// IdentityDigests is EqualDigests for the named arguments alone, where null counts as absent.
// It returns none if the call gives none of them.
func (a Arguments) IdentityDigests(paths []string) [][16]byte {
	root, identity := a.object(), jsontree.Object()
	for _, path := range paths {
		if member := memberAt(root, path); member.Given() {
			identity.Children = append(identity.Children, member.Named(path))
		}
	}
	if len(identity.Children) == 0 {
		return nil
	}
	return equalDigests(identity, identity.Digest())
}

// memberAt follows a dotted path into an object. A member whose own name has the dots comes first.
func memberAt(object jsontree.Value, path string) jsontree.Value {
	first, rest, dotted := strings.Cut(path, ".")
	if !dotted || object.Has(path) {
		return object.Get(path)
	}
	return memberAt(object.Get(first), rest)
}

// equalDigests returns the exact digest, and those of the value's other spellings if it has any.
func equalDigests(value jsontree.Value, exact [16]byte) [][16]byte {
	digests := [][16]byte{exact}
	for _, respell := range [...]func(jsontree.Value) (jsontree.Value, bool){asNumber, asPlainOrPadded} {
		if respelt, changed := mapLeaves(value, respell); changed {
			if digest := respelt.Digest(); !slices.Contains(digests, digest) {
				digests = append(digests, digest)
			}
		}
	}
	return digests
}

// Each number has one plain spelling, so no two strings become the same number.
var (
	plainNumber  = regexp.MustCompile(`^(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])$`)
	paddedNumber = regexp.MustCompile(`^-?[0-9]+\.[0-9]*0$`)
)

// asNumber turns a string that spells a number plainly into that number.
func asNumber(v jsontree.Value) (jsontree.Value, bool) {
	startsLikeNumber := v.Kind == '"' && v.Text != "" && v.Text[0] <= '9' // spares most strings the pattern
	if !startsLikeNumber || !plainNumber.MatchString(v.Text) {
		return v, false
	}
	return jsontree.Number(v.Text).Named(v.Name), true
}

// asPlainOrPadded is asNumber, and also turns 12.50 into "12.50", as a price is often written.
func asPlainOrPadded(v jsontree.Value) (jsontree.Value, bool) {
	if v.Kind == '0' && strings.HasSuffix(v.Text, "0") && strings.Contains(v.Text, ".") && paddedNumber.MatchString(v.Text) {
		return jsontree.String(v.Text).Named(v.Name), true
	}
	return asNumber(v)
}

// mapLeaves returns the value with each scalar replaced, and whether any was. It copies only what changes.
func mapLeaves(v jsontree.Value, replace func(jsontree.Value) (jsontree.Value, bool)) (_ jsontree.Value, changed bool) {
	if !v.IsContainer() {
		return replace(v)
	}
	for i, child := range v.Children {
		replaced, childChanged := mapLeaves(child, replace)
		if !childChanged {
			continue
		}
		if !changed {
			v.Children, changed = slices.Clone(v.Children), true
		}
		v.Children[i] = replaced
	}
	return v, changed
}

package tools

import (
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxPlainDigits covers every 64-bit integer, and keeps 1e999 from swelling a request.
const maxPlainDigits = 20

// withPlainIntegers writes 5.0 and 1e3 as 5 and 1000 where the schema asks for an integer.
// JSON Schema accepts either spelling, but most servers read only digits. The digest does not change.
func (a Arguments) withPlainIntegers(s *jsonschema.Schema) Arguments {
	if !a.root.hasDisguisedInteger() {
		return a
	}
	root, fixes := a.root, map[*value]value{}
	pairUp(s, &root, func(s *jsonschema.Schema, v *value) {
		if d, ok := v.disguisedInteger(); ok && wantsInteger(s) {
			fixes[v] = value{kind: '0', text: d.plain()}
		}
	})
	if len(fixes) == 0 {
		return a
	}
	a.Repairs = append(slices.Clip(a.Repairs), "wrote integers as plain digits")
	return a.holding(root.fixed(fixes))
}

func wantsInteger(s *jsonschema.Schema) bool {
	if s.Types == nil {
		return false
	}
	types := s.Types.ToStrings()
	return slices.Contains(types, "integer") && !slices.Contains(types, "number")
}

func (v *value) hasDisguisedInteger() bool {
	for i := range v.kids {
		if v.kids[i].hasDisguisedInteger() {
			return true
		}
	}
	_, ok := v.disguisedInteger()
	return ok
}

// disguisedInteger reads a whole number that is written with a fraction or an exponent.
func (v *value) disguisedInteger() (decimal, bool) {
	if v.kind != '0' || !strings.ContainsAny(v.text, ".eE") {
		return decimal{}, false
	}
	d := readDecimal(v.text)
	return d, d.vast == "" && d.exponent >= 0 && int64(len(d.digits))+d.exponent <= maxPlainDigits
}

// plain writes a whole number out in full.
func (d decimal) plain() string {
	text := d.digits + strings.Repeat("0", int(d.exponent))
	switch {
	case text == "":
		return "0"
	case d.negative:
		return "-" + text
	}
	return text
}

package tools

import (
	"fmt"
	"strconv"

	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/toolgate/toolgate/errors"
)

// Formula is compiled CEL that gives a value for a call, and sees what a condition sees.
type Formula struct {
	expression *expression
	// variable or argument is set if the formula only reads that, as most do. It then needs no interpreter.
	variable, argument string
}

// CompileFormula returns nil for an empty source.
func CompileFormula(source string) (*Formula, error) {
	e, err := callScope.compile(source, types.DynKind)
	if e == nil || err != nil {
		return nil, err
	}
	f := &Formula{expression: e}
	switch root := e.tree.NativeRep().Expr(); {
	case root.Kind() == celast.IdentKind:
		f.variable = root.AsIdent()
	case root.Kind() == celast.SelectKind && !root.AsSelect().IsTestOnly() && root.AsSelect().Operand().AsIdent() == "args":
		f.argument = root.AsSelect().FieldName()
	}
	return f, nil
}

// MayGiveNumber is false if the formula is known to give something else for every call.
func (f *Formula) MayGiveNumber() bool {
	kind := f.expression.tree.OutputType().Kind()
	return kind == types.DynKind || kind == types.IntKind || kind == types.UintKind || kind == types.DoubleKind
}

// Argument returns the name of the argument that the formula gives as it is, or "" if it does anything else.
func (f *Formula) Argument() string { return f.argument }

func (f *Formula) evaluate(call *Call) (ref.Val, error) {
	if i := call.Tree.Index(f.argument); i >= 0 && f.argument != "" {
		return toCEL(&call.Tree.Children[i]), nil
	}
	if value, found := call.with(nil).ResolveName(f.variable); found {
		return value.(ref.Val), nil
	}
	value, _, err := f.expression.program.Eval(call.with(nil))
	return value, err
}

// Number evaluates a formula that must give a number.
func (f *Formula) Number(call *Call) (float64, error) {
	value, err := f.evaluate(call)
	switch number := value.(type) {
	case types.Int:
		return float64(number), nil
	case types.Uint:
		return float64(number), nil
	case types.Double:
		return float64(number), nil
	case longNumber:
		return strconv.ParseFloat(string(number), 64)
	}
	if err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("it gave %s, not a number", value.Type().TypeName())
}

var errNoValue = errors.New("this call has none")

// Text evaluates a formula as a name: a string as it is, and anything else as JSON. So 7 and "7" are one name.
func (f *Formula) Text(call *Call) (string, error) {
	value, err := f.evaluate(call)
	if err != nil {
		return "", fmt.Errorf("that can't be worked out for this call (%w)", err)
	}
	if text, isText := value.(types.String); isText && text != "" {
		return string(text), nil
	}
	tree, err := fromCEL(value)
	switch {
	case err != nil:
		return "", err
	case !tree.Given() || tree.Kind == '"' && tree.Text == "":
		return "", errNoValue
	case tree.Kind == '{': // the same members can come in any order
		return "", errors.New("that is a map, where a list of its members is needed")
	}
	return string(tree.JSON()), nil
}

package tools

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// Formula is compiled CEL that gives a value for a call, and sees what a condition sees.
type Formula struct {
	expression *expression
	// variable or argument is set if the formula only reads that, as most do. It then needs no interpreter.
	variable, argument string
	readsArguments     bool
}

// CompileFormula returns nil for an empty source.
func CompileFormula(source string) (*Formula, error) {
	e, err := callScope.compile(source, types.DynKind)
	if e == nil || err != nil {
		return nil, err
	}
	f := &Formula{expression: e, readsArguments: e.uses("args")}
	switch root := e.tree.NativeRep().Expr(); {
	case root.Kind() == celast.IdentKind:
		f.variable = root.AsIdent()
	case root.Kind() == celast.SelectKind && !root.AsSelect().IsTestOnly() && root.AsSelect().Operand().AsIdent() == "args":
		f.argument = root.AsSelect().FieldName()
	}
	return f, nil
}

// Arguments names every argument that the formula reads. A nil formula reads none.
func (f *Formula) Arguments() []string {
	if f == nil {
		return nil
	}
	return f.expression.distinctArguments()
}

// ReadsArguments reports whether the formula's value can depend on a call's arguments. A nil formula's can't.
func (f *Formula) ReadsArguments() bool { return f != nil && f.readsArguments }

// MayReadSensitive reports whether the formula reads an argument that is, or holds, one of a tool's sensitive ones.
// One that uses args other than by an argument's name may read any.
func (f *Formula) MayReadSensitive(tool *Tool) bool {
	if len(tool.Sensitive) == 0 || !f.ReadsArguments() {
		return false
	}
	names := f.expression.argumentNames()
	readsAny := f.expression.countUses("args") > len(names)
	return slices.ContainsFunc(tool.Sensitive, func(path string) bool {
		holdsPath := func(name string) bool { return strings.HasPrefix(foldCase(path)+".", foldCase(name)+".") }
		return readsAny || slices.ContainsFunc(names, holdsPath)
	})
}

// MayGiveNumbers is false if the formula is known to give neither a number nor a list of them.
func (f *Formula) MayGiveNumbers() bool {
	output := f.expression.tree.OutputType()
	if f.makesList() {
		output = output.Parameters()[0]
	}
	kind := output.Kind()
	return kind == types.DynKind || kind == types.IntKind || kind == types.UintKind || kind == types.DoubleKind
}

// makesList reports whether the formula gives a list for every call, as one that ends in map does.
func (f *Formula) makesList() bool { return f.expression.tree.OutputType().Kind() == types.ListKind }

// Argument returns the name of the argument that the formula gives as it is, or "" if it does anything else.
func (f *Formula) Argument() string { return f.argument }

func (f *Formula) evaluate(call *Call) (ref.Val, error) {
	isAmbiguous := func(member jsontree.Value) bool {
		return member.Name != f.argument && foldCase(member.Name) == foldCase(f.argument)
	}
	if i := call.Tree.Index(f.argument); i >= 0 && f.argument != "" && !slices.ContainsFunc(call.Tree.Children, isAmbiguous) {
		return toCEL(&call.Tree.Children[i]), nil
	}
	if value, found := call.strictly().ResolveName(f.variable); found {
		return value.(ref.Val), nil
	}
	value, _, err := f.expression.program.Eval(call.strictly())
	if err != nil && f.mixesNumbers(call, err) {
		return nil, errMixedNumbers
	}
	return value, err
}

var errMixedNumbers = errors.New("it mixes whole numbers with decimals, so an operator must put double() around each number in it")

// mixesNumbers reports whether the formula failed only because CEL has no arithmetic between an int and a double.
// CEL's error names no types, so the formula is tried with numbers that are all of one type.
func (f *Formula) mixesNumbers(call *Call, failure error) bool {
	worksWith := func(number string) bool {
		trial := call.WithArguments(withEachNumber(call.Tree, number))
		_, _, err := f.expression.program.Eval(trial.strictly())
		return err == nil
	}
	return strings.HasPrefix(failure.Error(), "no such overload") && (worksWith("1") || worksWith("1.5"))
}

func withEachNumber(value jsontree.Value, number string) jsontree.Value {
	switch {
	case value.Kind == '0':
		return jsontree.Number(number).Named(value.Name)
	case value.IsContainer():
		return withChildren(value, func(child jsontree.Value) jsontree.Value { return withEachNumber(child, number) })
	}
	return value
}

// BlamesArguments reports whether other arguments could mend an error that the formula gave for a call.
// It is false if the formula reads one that the tool does not list, since a model would then make that one up.
func (f *Formula) BlamesArguments(failure error, tool *Tool, call *Call) bool {
	e := f.expression
	lacksCaller := e.uses("user") && call.User == "" || e.uses("run") && call.Run == ""
	isUnlisted := func(name string) bool { return tool.CheckReadable(name) != nil }
	fitsTool := !slices.ContainsFunc(f.Arguments(), isUnlisted)
	return e.uses("args") && fitsTool && !lacksCaller && !errors.Is(failure, errMixedNumbers)
}

// Numbers evaluates a formula that must give a number, or make a list of them.
// A list that a call has sent in place of a number is an error.
func (f *Formula) Numbers(call *Call) ([]float64, error) {
	value, err := f.evaluate(call)
	if err != nil {
		return nil, err
	}
	list, isList := value.(traits.Lister)
	if !isList || !f.makesList() {
		number, err := numberOf(value)
		return []float64{number}, err
	}
	var numbers []float64
	for items := list.Iterator(); items.HasNext() == types.True; {
		number, err := numberOf(items.Next())
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

func numberOf(value ref.Val) (float64, error) {
	switch number := value.(type) {
	case types.Int:
		return float64(number), nil
	case types.Uint:
		return float64(number), nil
	case types.Double:
		return float64(number), nil
	case longNumber:
		nearest, _ := strconv.ParseFloat(string(number), 64) // one out of range is infinite, and so over any budget
		return nearest, nil
	}
	return 0, fmt.Errorf("it gave %s, not a number", value.Type().TypeName())
}

var (
	errNoValue = errors.New("this call has none")
	errNoPart  = errors.New("this call lacks a part of that")
)

// Text evaluates a formula as a name: a string as it is, a list as a JSON list of names, and anything else as JSON.
// So 7 and "7" are one name.
func (f *Formula) Text(call *Call) (string, error) {
	value, err := f.evaluate(call)
	if err != nil {
		return "", fmt.Errorf("that can't be worked out for this call (%w)", err)
	}
	if text, isText := value.(types.String); isText && text != "" {
		return string(text), nil
	}
	return nameOf(value)
}

// ReadText returns a name that a person typed as Text would give it, or "" if the formula can't give it.
func (f *Formula) ReadText(typed string) string {
	if f.expression.tree.OutputType().Kind() == types.StringKind {
		return typed
	}
	if tree, err := jsontree.Parse(typed); err == nil && tree.Kind == '[' {
		name, _ := nameOf(toCEL(&tree))
		return name
	}
	if f.makesList() {
		return ""
	}
	return typed
}

func nameOf(value ref.Val) (string, error) {
	tree, err := fromCEL(value)
	switch {
	case err != nil:
		return "", err
	case isBlank(tree):
		return "", errNoValue
	case tree.Kind == '{': // the same members can come in any order
		return "", errors.New("that is a map, where a list of its members is needed")
	case tree.Kind == '[':
		return nameOfList(tree.Children)
	}
	return nameOfScalar(tree), nil
}

func nameOfScalar(value jsontree.Value) string {
	if value.Kind == '"' {
		return value.Text
	}
	return string(value.JSON())
}

func nameOfList(parts []jsontree.Value) (string, error) {
	names := jsontree.Array()
	for _, part := range parts {
		switch {
		case isBlank(part):
			return "", errNoPart
		case part.IsContainer():
			return "", errors.New("a part of that is itself a list or a map")
		}
		names.Children = append(names.Children, jsontree.String(nameOfScalar(part)))
	}
	return string(names.JSON()), nil
}

func isBlank(value jsontree.Value) bool {
	return !value.Given() || value.Kind == '"' && value.Text == "" || value.Kind == '[' && len(value.Children) == 0
}

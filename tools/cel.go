package tools

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/internal/jsontree"
)

// maxCost bounds one evaluation, in CEL's units of about one operation each.
const maxCost = 1_000_000

// scope is the variables that one kind of expression may name.
type scope func() (*cel.Env, error)

var (
	argsVariable   = cel.Variable("args", cel.MapType(cel.StringType, cel.DynType))
	callVariable   = cel.Variable("call_id", cel.StringType)
	keyVariable    = cel.Variable("key", cel.StringType)
	resultVariable = cel.Variable("result", cel.DynType)

	resultScope  = newScope(argsVariable, resultVariable)
	argsScope    = newScope(argsVariable)
	callScope    = newCallScope(argsVariable)
	reportScope  = newCallScope(argsVariable, resultVariable)
	verifyScope  = newCallScope(argsVariable, callVariable, keyVariable)
	appliedScope = newCallScope(argsVariable, callVariable, keyVariable, resultVariable, cel.Variable("status", cel.IntType))
	replyScope   = newCallScope(cel.Variable("status", cel.IntType), cel.Variable("body", cel.DynType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)), cel.Variable("text", cel.StringType))
)

func newScope(variables ...cel.EnvOption) scope {
	return sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables,
			cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Math())...)
	})
}

// expression is compiled CEL. A nil one is a setting that was left out.
type expression struct {
	program cel.Program
	tree    *cel.Ast
}

// variables holds a ref.Val, or a func() ref.Val that is called only if the variable is read.
type variables = map[string]any

var kindNames = map[types.Kind]string{
	types.BoolKind: "true or false", types.StringKind: "text", types.MapKind: "a map of arguments",
}

// compile returns nil for an empty source. The result must be of the wanted kind, where that can be known.
func (s scope) compile(source string, wanted types.Kind) (*expression, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	env, err := s()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("not valid CEL at column %d: %s",
			first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if got := ast.OutputType(); wanted != types.DynKind && got.Kind() != wanted && got.Kind() != types.DynKind {
		return nil, fmt.Errorf("must give %s, not %s", kindNames[wanted], got)
	}
	program, err := env.Program(ast, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize))
	return &expression{program, ast}, err
}

func (e *expression) holds(vars cel.Activation) (bool, error) {
	result, _, err := e.program.Eval(vars)
	if err != nil {
		return false, err
	}
	truth, ok := result.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, not true or false", result.Type().TypeName())
	}
	return bool(truth), nil
}

// uses reports whether the expression names a variable.
func (e *expression) uses(variable string) bool { return e.countUses(variable) > 0 }

func (e *expression) countUses(variable string) (count int) {
	celast.PreOrderVisit(e.tree.NativeRep().Expr(), celast.NewExprVisitor(func(node celast.Expr) {
		if node.Kind() == celast.IdentKind && node.AsIdent() == variable {
			count++
		}
	}))
	return count
}

func (e *expression) json(vars variables) (jsontree.Value, error) {
	result, _, err := e.program.Eval(vars)
	if err != nil {
		return jsontree.Value{}, err
	}
	return fromCEL(result)
}

// arguments evaluates a mapping, with args added to its variables. With none, the arguments pass as they are.
func (e *expression) arguments(args jsontext.Value, vars variables) (jsontext.Value, error) {
	if e == nil {
		return args, nil
	}
	vars["args"] = lazyJSON(args)
	mapped, err := e.json(vars)
	if err != nil {
		return nil, err
	}
	if mapped.Kind != '{' {
		return nil, fmt.Errorf("it gave %s, not a map of arguments", toCEL(&mapped).Type().TypeName())
	}
	return mapped.JSON(), nil
}

// CompileContent compiles CEL over args that may give any JSON value.
func CompileContent(source string) (func(args jsontext.Value) (jsontext.Value, error), error) {
	e, err := argsScope.compile(source, types.DynKind)
	if e == nil || err != nil {
		return nil, err
	}
	return func(args jsontext.Value) (jsontext.Value, error) {
		content, err := e.json(variables{"args": lazyJSON(args)})
		return content.JSON(), err
	}, nil
}

// argumentNames lists the names that the expression reads as args.name, args.?name or args['name'].
func (e *expression) argumentNames() (names []string) {
	if e == nil {
		return nil
	}
	celast.PreOrderVisit(e.tree.NativeRep().Expr(), celast.NewExprVisitor(func(node celast.Expr) {
		if node.Kind() == celast.SelectKind && node.AsSelect().Operand().AsIdent() == "args" {
			names = append(names, node.AsSelect().FieldName())
		} else if operands := node.AsCall().Args(); len(operands) == 2 && operands[0].AsIdent() == "args" {
			if name, ok := operands[1].AsLiteral().(types.String); ok {
				names = append(names, string(name))
			}
		}
	}))
	return names
}

func lazyJSON(text []byte) func() ref.Val {
	return sync.OnceValue(func() ref.Val { return parseForCEL(text) })
}

func parseForCEL(text []byte) ref.Val {
	root, err := jsontree.Parse(string(text))
	if err != nil {
		return types.WrapErr(err)
	}
	return toCEL(&root)
}

// Predicate tests a JSON object. One that can't be evaluated, as when it reads a member that is absent, is false.
type Predicate func(object jsontext.Value) bool

// CompilePredicate compiles CEL over one variable. An empty source holds for nothing.
func CompilePredicate(variable, source string) (Predicate, error) {
	e, err := newScope(cel.Variable(variable, cel.MapType(cel.StringType, cel.DynType))).compile(source, types.BoolKind)
	return func(object jsontext.Value) bool {
		if e == nil {
			return false
		}
		holds, err := e.holds(new(Call).with(variables{variable: lazyJSON(object)}))
		return holds && err == nil
	}, err
}

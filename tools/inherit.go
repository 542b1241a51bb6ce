package tools

import (
	"slices"
	"strings"

	celast "cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/toolgate/toolgate/internal/spelling"
)

// inheritSensitive makes an argument sensitive if its tool hands it on to a sensitive one of a fallback, a check or a job.
// A call is recorded under its first tool, long before any of those is tried.
func (l *snapshot) inheritSensitive() {
	visited := map[*Tool]bool{}
	var visit func(t *Tool)
	visit = func(t *Tool) {
		visited[t] = true
		for _, link := range t.links() {
			target := l.byName[link.Tool]
			if target == nil {
				continue
			}
			if !visited[target] {
				visit(target)
			}
			t.inheritFrom(target, link)
		}
	}
	for _, t := range l.sorted {
		visit(t)
	}
}

// links lists the tools to which this one hands arguments.
func (t *Tool) links() []*Mapping {
	links := slices.Clip(t.fallbacks)
	if t.Verify != nil {
		links = append(links, &Mapping{t.Verify.Tool, t.verifyArguments})
	}
	if t.Job != nil {
		links = append(links, &Mapping{t.Job.Tool, t.job.arguments})
	}
	return links
}

func (t *Tool) inheritFrom(target *Tool, link *Mapping) {
	for _, path := range target.Sensitive {
		sources := []string{path}
		if link.arguments != nil {
			sources = sourcesOf(link.arguments.tree.NativeRep().Expr(), path)
		}
		for _, source := range sources {
			// A path inside it is the operator's own word on which part is sensitive.
			overlaps := func(own string) bool { return isWithin(own, source) || isWithin(source, own) }
			if !slices.ContainsFunc(t.Sensitive, overlaps) {
				t.Sensitive = union(t.Sensitive, []string{source})
			}
		}
	}
}

func isWithin(path, outer string) bool { return strings.HasPrefix(path+".", outer+".") }

// sourcesOf returns the paths in args from which a path in an expression's value is made. An empty path is all of the value.
// Where it can't tell, it returns all that the expression reads.
func sourcesOf(node celast.Expr, path string) (sources []string) {
	switch read, isArgument := pathInArgs(node); {
	case isArgument && read+path != "":
		return []string{joinPath(read, path)}
	case node.Kind() == celast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			sources = append(sources, sourcesInEntry(entry.AsMapEntry(), path)...)
		}
	case node.Kind() == celast.ListKind:
		for _, item := range node.AsList().Elements() {
			sources = append(sources, sourcesOf(item, path)...)
		}
	case node.AsCall().FunctionName() == operators.Conditional:
		for _, branch := range node.AsCall().Args()[1:] {
			sources = append(sources, sourcesOf(branch, path)...)
		}
	default:
		for _, operand := range operandsOf(node) {
			sources = append(sources, sourcesOf(operand, "")...)
		}
	}
	return sources
}

func sourcesInEntry(entry celast.MapEntry, path string) []string {
	key, isLiteral := entry.Key().AsLiteral().(types.String)
	first, rest, _ := strings.Cut(path, ".")
	switch {
	case !isLiteral || path == "" || spelling.Alike(string(key), path):
		return sourcesOf(entry.Value(), "")
	case spelling.Alike(string(key), first):
		return sourcesOf(entry.Value(), rest)
	}
	return nil
}

func operandsOf(node celast.Expr) []celast.Expr {
	switch {
	case node.Kind() == celast.SelectKind:
		return []celast.Expr{node.AsSelect().Operand()}
	case node.Kind() == celast.ComprehensionKind:
		loop := node.AsComprehension()
		return []celast.Expr{loop.IterRange(), loop.AccuInit(), loop.LoopStep(), loop.Result()}
	case node.AsCall().IsMemberFunction():
		return append([]celast.Expr{node.AsCall().Target()}, node.AsCall().Args()...)
	}
	return node.AsCall().Args()
}

// pathInArgs reads args.a.b, args.?a or args['a'][0] as a dotted path. That of args itself is empty.
func pathInArgs(node celast.Expr) (path string, isArgument bool) {
	var from celast.Expr
	var name types.String
	switch function := node.AsCall().FunctionName(); {
	case node.Kind() == celast.SelectKind:
		from, name = node.AsSelect().Operand(), types.String(node.AsSelect().FieldName())
	case function == operators.Index || function == operators.OptIndex || function == operators.OptSelect:
		operands := node.AsCall().Args()
		from = operands[0]
		name, _ = operands[1].AsLiteral().(types.String) // a path reaches through a list with no index
	default:
		return "", node.AsIdent() == "args"
	}
	path, isArgument = pathInArgs(from)
	return joinPath(path, string(name)), isArgument
}

func joinPath(outer, inner string) string { return strings.Trim(outer+"."+inner, ".") }

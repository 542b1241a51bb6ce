package tools

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// Judge classifies a reply, and lets the first of the tool's rules that selects it overrule that.
// It returns nil for a success. A rule that can't be evaluated, as over a missing field, selects nothing.
func (t *Tool) Judge(r Reply, now time.Time) *errors.Failure {
	r.Changes = t.Effect != errors.Read
	response := r.Response
	if r.IsMCPResult && !r.Reported {
		response.Body = r.Result
	}
	failure := classify.Response(response, now)
	if rule, name := t.RuleFor(r); rule != nil {
		failure = rule.overrule(failure, r.Response, now)
		if failure != nil {
			failure.Rule = name
		}
	}
	return failure
}

// ParsesReplies reports whether a rule, a schema or an expression of the tool's may look into a reply.
func (t *Tool) ParsesReplies() bool {
	return len(t.conditions) > 0 || len(t.OutputSchema) > 0 || t.Job != nil || t.result != nil
}

// RuleFor returns the first of the tool's rules that selects a reply, or nil.
func (t *Tool) RuleFor(r Reply) (rule *ErrorRule, name string) {
	if len(t.conditions) == 0 || r.NeedsInput {
		return nil, ""
	}
	vars := cmp.Or(r.To, new(Call)).with(replyVariables(r))
	for i, condition := range t.conditions {
		if selected, _ := condition.holds(vars); selected {
			return &t.Errors[i], fmt.Sprintf("errors[%d]: %s", i, t.written(t.Errors[i].When))
		}
	}
	return nil, ""
}

func (rule ErrorRule) overrule(failure *errors.Failure, r errors.Response, now time.Time) *errors.Failure {
	if rule.SideEffect == errors.Done || failure == nil && rule.Code == "" && rule.Verdict == "" && rule.SideEffect == "" {
		return nil
	}
	if failure == nil {
		// The classifier saw a success, so it has to be told of the failure to look for a cause.
		r.Reported = true
		failure = cmp.Or(classify.Response(r, now), errors.Fail(errors.ToolError, errors.Unclear, ""))
		failure.Reach = errors.Unclear
	}
	if rule.Code != "" {
		failure.Code, failure.Verdict = rule.Code, rule.Code.Policy().Verdict
	}
	failure.Verdict, failure.Hint = cmp.Or(rule.Verdict, failure.Verdict), cmp.Or(rule.Hint, failure.Hint)
	if rule.SideEffect == errors.None {
		failure.Reach = errors.Rejected
	} else if rule.SideEffect == errors.Possible && failure.Reach != errors.Reported {
		failure.Reach = errors.Unclear
	}
	return failure
}

func replyVariables(r Reply) variables {
	text := sync.OnceValue(func() string { text, _ := r.text(); return text })
	return variables{
		"status":  types.Int(r.Status),
		"headers": func() ref.Val { return newCELHeaders(r.Header) },
		"text":    func() ref.Val { return types.String(text()) },
		"body": sync.OnceValue(func() ref.Val {
			if root, err := jsontree.Parse(text()); err == nil {
				return toCEL(&root)
			}
			return types.String(text())
		}),
	}
}

// celHeaders finds a header in any letter case.
type celHeaders struct{ traits.Mapper }

func newCELHeaders(header http.Header) celHeaders {
	joined := make(map[string]string, len(header))
	for name, values := range header {
		joined[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return celHeaders{types.NewStringStringMap(types.DefaultTypeAdapter, joined)}
}

func (h celHeaders) Find(name ref.Val) (ref.Val, bool) { return h.Mapper.Find(lowered(name)) }
func (h celHeaders) Get(name ref.Val) ref.Val          { return h.Mapper.Get(lowered(name)) }
func (h celHeaders) Contains(name ref.Val) ref.Val     { return h.Mapper.Contains(lowered(name)) }

func lowered(name ref.Val) ref.Val {
	if text, ok := name.(types.String); ok {
		return types.String(strings.ToLower(string(text)))
	}
	return name
}

// gatewayCodes say what the gateway itself did, so no reply of an upstream can be given one.
var gatewayCodes = []errors.Code{
	errors.Unreachable, errors.CircuitOpen, errors.Busy, errors.Cancelled, errors.Interrupted, errors.Internal,
	errors.InputRequired, errors.NotApplied, errors.Paused, errors.UnknownTool, errors.KeyReused, errors.Running,
	errors.AwaitingApproval, errors.Denied, errors.ApprovalExpired, errors.Suspended, errors.Ready, errors.NotAllowed,
	errors.OverBudget,
}

func (rule ErrorRule) compile() (*expression, error) {
	var codes []errors.Code
	for _, policy := range errors.Policies() {
		if policy.Layer != errors.LoopLayer && !slices.Contains(gatewayCodes, policy.Code) {
			codes = append(codes, policy.Code)
		}
	}
	if err := cmp.Or(
		OneOf("code", rule.Code, codes...),
		OneOf("verdict", rule.Verdict, errors.Retry, errors.Replan, errors.Stop),
		OneOf("side_effect", rule.SideEffect, errors.None, errors.Possible, errors.Done),
	); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(rule.When) == "":
		return nil, settingf("when", "is missing")
	case rule == ErrorRule{When: rule.When}:
		return nil, settingf("when", "the rule changes nothing: set code, verdict, side_effect or hint")
	case rule.SideEffect == errors.Done && rule != ErrorRule{When: rule.When, SideEffect: errors.Done}:
		return nil, settingf("side_effect", "done makes the reply a success, which has no code, verdict or hint")
	}
	condition, err := replyScope.compile(rule.When, types.BoolKind)
	return condition, Under(err, "when")
}

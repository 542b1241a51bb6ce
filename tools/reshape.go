package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// resultShaper is an executor that gives the tool's result expression the last word on a success.
type resultShaper struct {
	inner Executor
	tool  *Tool
}

type shapedRequest struct {
	Request
	tool      *Tool
	arguments jsontext.Value
}

func (s *resultShaper) Prepare(arguments jsontext.Value) (Request, error) {
	request, err := s.inner.Prepare(arguments)
	if err != nil {
		return nil, err
	}
	return &shapedRequest{request, s.tool, arguments}, nil
}

func (r *shapedRequest) Send(ctx context.Context, attempt Attempt) (Reply, error) {
	reply, err := r.Request.Send(ctx, attempt)
	if err != nil {
		return reply, err
	}
	defer attempt.startParsing(len(r.arguments) + len(reply.Body) + len(reply.Result))()
	return r.tool.Shaped(r.arguments, reply), nil
}

// Shaped applies the tool's result expression, if it has one.
// It leaves the body alone, so that the reply is judged as it came. If the expression can't be
// evaluated, the result stays whole: the call has happened, and the model must learn of it.
func (t *Tool) Shaped(arguments jsontext.Value, reply Reply) Reply {
	if t.result == nil || reply.Status/100 != 2 || reply.Reported || reply.NeedsInput || reply.Cut {
		return reply
	}
	whole := reply.JSON()
	if reply.IsMCPResult {
		whole = Plain(whole)
	}
	shaped, err := t.result.json(variables{"args": lazyJSON(arguments), "result": lazyJSON([]byte(whole))})
	if err == nil {
		reply.Result, reply.IsMCPResult = shaped.JSON(), false
	}
	return reply
}

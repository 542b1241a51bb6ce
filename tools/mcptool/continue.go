package mcptool

import (
	"bytes"
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
)

// resume continues a request whose server answers input_required, where its caller must not.
// A server that asks only for its state back has started a job, and a caller who repeated the call would start a second.
// An approved call is continued here too, since a caller's continuation would need a second approval.
func (n *session) resume(ctx context.Context, started *call, response *mcpwire.Message) (*mcpwire.Message, error) {
	const firstPause, longestPause = 25 * time.Millisecond, time.Second
	for pause, rounds := firstPause, 0; ; pause = min(2*pause, longestPause) {
		wanted := inputWanted(response)
		input := mcpwire.Input{State: wanted.State}
		switch {
		case len(wanted.Requests) > 0:
			rounds++
			if !started.attempt.Approved || rounds > mcpwire.MaxRounds {
				return response, nil
			}
			input.Responses = n.answerAll(started, wanted.Requests)
			if input.Responses == nil { // The call ends with its question, which its caller gets on calling again.
				return response, nil
			}
		case wanted.State == nil:
			return response, nil
		case !sleep.For(ctx, pause):
			return nil, context.Cause(ctx)
		}
		var err error
		response, err = n.do(ctx, &call{
			method: started.method, name: started.name, params: started.params, header: started.header,
			key: started.key, attempt: started.attempt, follows: true, input: &input,
		})
		if isRefusal(response, err) {
			return nil, errors.Fail(errors.UpstreamError, errors.Unclear, "its work started, but gave no result")
		}
		if err != nil {
			return nil, err
		}
	}
}

// inputWanted returns what a response asks for, which is nothing unless it is input_required.
func inputWanted(response *mcpwire.Message) (wanted mcpwire.InputRequired) {
	if bytes.Contains(response.Result, []byte(`"input_required"`)) {
		wanted = mcpwire.Decode[mcpwire.InputRequired](response.Result)
	}
	if wanted.ResultType != "input_required" {
		return mcpwire.InputRequired{}
	}
	return wanted
}

// answerAll returns the client's answers to an approved call's questions, or nil if one gets none.
func (n *session) answerAll(c *call, questions map[string]mcpwire.Question) []byte {
	answers := mcpwire.Object{}
	for name, q := range questions {
		response := n.answer(&mcpwire.Message{Method: q.Method, Params: q.WithElicitationID()}, c)
		if response.Error != nil {
			return nil
		}
		answers[name] = response.Result
	}
	return mcpwire.Encode(answers)
}

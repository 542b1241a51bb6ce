package mcptool

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// awaitTask turns the response that starts a task into the task's result, so that every caller sees an ordinary call.
// tasks/result blocks until the task ends, and carries the task's questions meanwhile.
func (n *session) awaitTask(ctx context.Context, started *call, response *mcpwire.Message) (*mcpwire.Message, error) {
	id := mcpwire.Decode[struct {
		Task struct {
			ID jsontext.Value `json:"taskId"`
		} `json:"task"`
	}](response.Result).Task.ID
	if id == nil {
		return response, nil
	}
	params := mcpwire.Object{"taskId": id}
	result, err := n.do(ctx, &call{method: "tasks/result", params: params, attempt: started.attempt, follows: true})
	if ctx.Err() != nil {
		go func() {
			ctx, cancel := context.WithTimeout(n.ctx, postTimeout)
			defer cancel()
			_, _ = ask[struct{}](ctx, n, "tasks/cancel", params) // The call is reported as unknown either way.
		}()
	}
	if isRefusal(result, err) {
		return nil, errors.Fail(errors.UpstreamError, errors.Unclear, "its task started, but gave no result")
	}
	return result, err
}

// isRefusal reports whether a later request of an attempt was turned down. The work has started by then,
// so that is no refusal of the call.
func isRefusal(response *mcpwire.Message, err error) bool {
	_, refused := errors.AsType[*errors.Failure](err)
	return refused || isStatusError(err) || err == nil && response.Error != nil
}

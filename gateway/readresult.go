package gateway

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"net/http"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// addReadResult adds the tool that pages through a large result, and tells what became of a call that had to wait.
// Its handles are the ids of calls.
func addReadResult(registry *tools.Registry, g *Gateway) error {
	tool, err := tools.Compile(tools.ReadResult, tools.Definition{
		Description: "Read more of a tool result that was too large to show whole, " +
			"or learn what became of a call that had to wait. " +
			"Use the handle and offset that the answer gave.",
		Effect: errors.Read,
		Poll:   true, // a call that waits may be asked about for hours
		InputSchema: jsontext.Value(`{"type":"object","required":["handle"],"additionalProperties":false,"properties":{` +
			`"handle":{"type":"string"},` +
			`"offset":{"type":"integer","minimum":0,"description":"Where to start, in bytes."}}}`),
		MaxResult: tools.MaxReply, // a page is bounded by its own tool's limit
	}, resultReader{g})
	if err != nil {
		return err
	}
	registry.Replace(map[string][]*tools.Tool{tools.BuiltinSource: {tool}})
	return nil
}

type resultReader struct{ g *Gateway }

func (r resultReader) Prepare(arguments jsontext.Value) (tools.Request, error) {
	var given struct {
		Handle string         `json:"handle"`
		Offset jsontext.Value `json:"offset"`
	}
	err := json.Unmarshal(arguments, &given)
	// Some providers write every integer as 1000.0, which the schema allows.
	offset, ok := new(big.Rat).SetString(cmp.Or(string(given.Offset), "0"))
	if err != nil || !ok || !offset.Num().IsInt64() {
		return nil, errors.New(`"offset" is past the end of any result`)
	}
	return &pageRequest{g: r.g, Handle: given.Handle, Offset: int(offset.Num().Int64())}, nil
}

type pageRequest struct {
	g      *Gateway
	Handle string
	Offset int
	// tools are those of the token that asks.
	tools []string
	// read is the call that the page is from, as it was then.
	read atomic.Pointer[idempotency.Call]
}

// pagedCall returns the call whose answer the request's own holds a page of, or nil.
func (a *admission) pagedCall(answering *idempotency.Call) *idempotency.Call {
	if page, ok := a.prepared.(*pageRequest); ok && answering.State == idempotency.Succeeded {
		return page.read.Load()
	}
	return nil
}

func (p *pageRequest) String() string {
	return fmt.Sprintf("read the result of %s from byte %d", p.Handle, p.Offset)
}

func (p *pageRequest) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	who := &auth.Principal{Name: attempt.Caller.Agent, User: attempt.Caller.User, Role: auth.Agent, Tools: p.tools}
	room := p.g.memory.NewRoom(who.Name)
	defer room.Leave()
	call, err := p.g.findBrief(ctx, who, p.Handle)
	if err == nil {
		call, err = room.Read(ctx, p.g.records.Store, call)
	}
	switch {
	case errors.Is(err, errors.ErrNotFound):
		return tools.Reply{}, errors.Fail(errors.NotFound, errors.Rejected, "no result has that handle")
	case err != nil:
		return tools.Reply{}, errors.Fail(errors.Interrupted, errors.Rejected, "the gateway's store failed")
	case call.Result.Erased():
		return tools.Reply{}, errors.Fail(errors.NotFound, errors.Rejected, "that call's result has been erased")
	}
	who.Credentials = attempt.Behalf.Credentials
	call = p.g.catchUp(ctx, who, call)
	p.read.Store(call.Brief())
	answer := wholeAnswer(call)
	whole := cmp.Or(tools.Readable(call.Result.Text, call.IsMCPResult), tools.JSONString(answer.Text()))
	text, next := tools.Slice(whole, p.Offset, maxResult(p.g.records.Settings.Registry, call.Tool))
	page, err := json.Marshal(struct {
		Status     errors.Status `json:"status"`
		Text       string        `json:"text"`
		NextOffset int           `json:"next_offset,omitzero"`
		End        bool          `json:"end,omitzero"`
	}{answer.Status, text, next, next == 0})
	return tools.Reply{Response: errors.Response{Status: http.StatusOK, Final: true}, Result: page}, err
}

package load

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/bench/relay"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/proto/restjson"
	pb "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// AgentToken goes with every call, to every system.
const AgentToken = "bench-secret-of-the-agent"

const bearer = "Bearer " + AgentToken

// Patience bounds every wait, so that a hang ends a run.
const Patience = 2 * time.Minute

// Transport sends a call once. An error means that no answer came.
type Transport func(context.Context, Call) (Answer, error)

// Confirm sends a call, and requires it to succeed.
func (send Transport) Confirm(ctx context.Context, call Call) error {
	answer, err := send(ctx, call)
	if err != nil {
		return err
	}
	return answer.Confirms(call)
}

// REST posts calls to a URL.
func REST(client *http.Client, url string) Transport {
	return func(ctx context.Context, call Call) (answer Answer, err error) {
		body := append(appendCall(make([]byte, 0, len(call.Arguments)+80), call), '}')
		status, reply, err := relay.Post(ctx, client, url, keyed(call.Key), body)
		if err != nil {
			return answer, err
		}
		if json.Unmarshal(reply, &answer) != nil || answer.Status == "" {
			answer = Answer{Status: fmt.Sprintf("HTTP %d", status), Message: strings.TrimSpace(string(reply))}
		}
		return answer, nil
	}
}

func keyed(key string) http.Header {
	return http.Header{"Authorization": {bearer}, "Idempotency-Key": {key}}
}

// appendCall leaves the object open.
func appendCall(body []byte, call Call) []byte {
	body = fmt.Appendf(body, `{"tool":"%s","arguments":%s`, call.Tool, call.Arguments)
	if call.User != "" {
		body = fmt.Appendf(body, `,"user":"%s"`, call.User)
	}
	if call.Run != "" {
		body = fmt.Appendf(body, `,"run":"%s"`, call.Run)
	}
	return body
}

// ConfirmBatch posts calls to toolgate as one batch, and requires each to succeed.
func ConfirmBatch(ctx context.Context, client *http.Client, url string, calls []Call) error {
	body := []byte(`{"calls":[`)
	for _, call := range calls {
		body = append(appendCall(body, call), "},"...)
	}
	_, reply, err := relay.Post(ctx, client, url, keyed(calls[0].Key), append(body[:len(body)-1], "]}"...))
	if err != nil {
		return err
	}
	var batch struct {
		Calls []Answer `json:"calls"`
	}
	if json.Unmarshal(reply, &batch) != nil || len(batch.Calls) != len(calls) {
		return fmt.Errorf("a batch was answered %.300s", reply)
	}
	for i, answer := range batch.Calls {
		if err := answer.Confirms(calls[i]); err != nil {
			return err
		}
	}
	return nil
}

// GRPC sends calls over one connection.
func GRPC(conn *grpc.ClientConn) Transport {
	service, token := pb.NewCallServiceClient(conn), metadata.Pairs("authorization", bearer)
	return func(ctx context.Context, call Call) (Answer, error) {
		request := &pb.CallToolRequest{
			Tool: call.Tool, Arguments: call.Arguments, IdempotencyKey: call.Key, Run: call.Run,
		}
		response, err := service.CallTool(metadata.NewOutgoingContext(ctx, token), request)
		c := response.GetCall()
		return Answer{
			Status: restjson.Word(c.GetStatus()), Code: c.GetCode(),
			Message: c.GetMessage(), Result: jsontext.Value(c.GetResult()),
		}, err
	}
}

// MCP posts tools/call requests to a stateless server.
func MCP(client *http.Client, url string) Transport {
	return func(ctx context.Context, call Call) (Answer, error) {
		header := http.Header{
			"Authorization": {bearer},
			"Accept":        {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-06-18"},
		}
		body := fmt.Appendf(nil,
			`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s,"_meta":{"%s":"%s"}}}`,
			int(call.Order), call.Tool, call.Arguments, mcpwire.KeyMeta, call.Key)
		_, reply, err := relay.Post(ctx, client, url, header, body)
		var response struct {
			Result struct {
				IsError bool           `json:"isError"`
				Content jsontext.Value `json:"content"`
			} `json:"result"`
		}
		if json.Unmarshal(reply, &response) != nil || response.Result.IsError || response.Result.Content == nil {
			return Answer{Status: "failed", Message: string(reply)}, err
		}
		return Answer{Status: Succeeded, Result: response.Result.Content}, err
	}
}

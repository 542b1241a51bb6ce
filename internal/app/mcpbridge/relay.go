package mcpbridge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// maxMessage leaves room for a result of the largest size, repeated as text.
const maxMessage = 4 * tools.MaxReply

// restartWait is how long a request waits for a gateway to connect to. Some clients give up after 5 s.
const restartWait = 4 * time.Second

// head is what the bridge reads of a request's params.
type head struct {
	mcpwire.Subject
	Meta struct {
		Version string `json:"io.modelcontextprotocol/protocolVersion"`
	} `json:"_meta"`
}

// unsent is an error after which the gateway is known to have done nothing.
type unsent struct{ error }

// refused means that the token, the request or the choice of gateway is at fault.
type refused struct{ error }

// Refuse marks an error of Options.Find as one that no retry will mend, so that the client is told its text.
func Refuse(err error) error { return refused{err} }

// relay sends a message and returns its response. It returns nil if none is due, or the client has cancelled.
func (b *bridge) relay(ctx context.Context, m *mcpwire.Message) *mcpwire.Message {
	params := mcpwire.Decode[head](m.Params)
	response, err := b.exchange(ctx, m, params, m.IsRequest(), b.write)
	for began := time.Now(); errors.Is(err, errNoConnection) && time.Since(began) < restartWait && ctx.Err() == nil; {
		time.Sleep(100 * time.Millisecond) // The gateway is on its way out or up.
		response, err = b.exchange(ctx, m, params, m.IsRequest(), b.write)
	}
	if ctx.Err() != nil || !m.IsRequest() {
		return nil
	}
	if err == nil {
		if response.Error == nil {
			b.remember(m, params)
		}
		return response
	}
	fmt.Fprintf(b.Log, "toolgate: %s: %v\n", m.Method, err)
	if _, final := errors.AsType[refused](err); final || m.Method != "tools/call" {
		return mcpwire.Fail(m.ID, jsonrpc.CodeInternalError, "toolgate: "+err.Error())
	}
	return mcpwire.Respond(m.ID, mcpwire.Failed(b.report(params.Name, err).Message()),
		params.Meta.Version >= mcpwire.Modern)
}

// report words the loss of the gateway for a model.
func (b *bridge) report(tool string, err error) errors.Report {
	b.mu.Lock()
	isRead := b.reads[tool]
	b.mu.Unlock()
	if _, harmless := errors.AsType[unsent](err); harmless {
		return errors.TurnedAway(tool, isRead, errors.Unreachable, "the gateway is not answering")
	}
	report := errors.Report{
		Tool: tool, Status: errors.Failed, SideEffect: errors.None,
		Code: errors.ConnectionLost, Cause: "the connection to the gateway broke after it was sent",
	}
	if !isRead {
		report.Status, report.SideEffect, report.Next = errors.Unknown, errors.Possible, errors.Stop
	}
	return report
}

// exchange posts a message and returns its response. What comes before that goes to pass.
func (b *bridge) exchange(
	ctx context.Context, m *mcpwire.Message, params head, mayStart bool, pass func(*mcpwire.Message),
) (response *mcpwire.Message, err error) {
	b.mu.Lock()
	header := mcpwire.Header(cmp.Or(params.Meta.Version, b.version), b.session, m.Method, params.Of(m.Method))
	b.mu.Unlock()
	reply, err := b.send(ctx, http.MethodPost, header, m.Append(nil), mayStart)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	select {
	case b.reached <- struct{}{}:
	default:
	}
	if reply.StatusCode/100 != 2 {
		response, err = failedReply(reply, m)
		if err != nil && reply.StatusCode == http.StatusNotFound {
			err = b.withConfig(ctx, err)
		}
		return response, err
	}
	stream := mcpwire.Stream{Limit: maxMessage}
	err = stream.Read(reply, func(message *mcpwire.Message) bool {
		if message.IsResponse() {
			response = message
			b.learn(m.Method, message, reply.Header)
		} else if ctx.Err() == nil {
			pass(message)
		}
		return response == nil
	})
	return response, err
}

// failedReply passes on a JSON-RPC error. Of other statuses, only a proxy's 5xx leaves open what happened.
func failedReply(reply *http.Response, m *mcpwire.Message) (*mcpwire.Message, error) {
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 4096))
	if response, err := mcpwire.Parse(body); err == nil && response.Error != nil {
		response.ID = m.ID
		return response, nil
	}
	err := fmt.Errorf("the gateway answered %s: %s",
		reply.Status, redact.QuoteUntrusted(strings.TrimSpace(string(body)), 300))
	if reply.StatusCode < 500 {
		return nil, refused{err}
	}
	return nil, err
}

// withConfig adds the local gateway's file to an error, since the missing server may be in another.
func (b *bridge) withConfig(ctx context.Context, cause error) error {
	target, err := b.Find(ctx, false)
	if err != nil || target.Config == "" {
		return cause
	}
	return fmt.Errorf("with %s, %w", target.Config, cause)
}

// learn keeps what the bridge needs from a response.
func (b *bridge) learn(method string, response *mcpwire.Message, header http.Header) {
	if method != "initialize" && method != "tools/list" {
		return
	}
	result := mcpwire.Decode[struct {
		Version string `json:"protocolVersion"`
		Tools   []struct {
			Name        string `json:"name"`
			Annotations struct {
				ReadOnly bool `json:"readOnlyHint"`
			} `json:"annotations"`
		} `json:"tools"`
	}](response.Result)
	b.mu.Lock()
	defer b.mu.Unlock()
	if result.Version != "" {
		b.version, b.session = result.Version, header.Get(mcpwire.SessionHeader)
	}
	for _, tool := range result.Tools {
		b.reads[tool.Name] = tool.Annotations.ReadOnly
	}
}

var errNoConnection = errors.New("no connection to the gateway could be made")

func (u unsent) Unwrap() error { return u.error }

// send makes one request. net/http never resends a POST of which it has written a byte.
// With mayStart, it starts the gateway if none runs.
func (b *bridge) send(
	ctx context.Context, verb string, header http.Header, body []byte, mayStart bool,
) (*http.Response, error) {
	target, err := b.Find(ctx, mayStart)
	if err != nil {
		return nil, unsent{err}
	}
	address := target.URL + "/mcp"
	if b.Server != "" {
		address += "?server=" + url.QueryEscape(b.Server)
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(ctx, verb, address, bytes.NewReader(body))
	if err != nil {
		return nil, refused{err}
	}
	header.Set("Authorization", "Bearer "+target.Token)
	header.Set(mcpwire.ClientHeader, b.client)
	header.Set(mcpwire.FolderHeader, mcpwire.HeaderValue(b.Folder))
	header.Set(mcpwire.VariablesHeader, "{}")
	if target.Local {
		header.Set(mcpwire.VariablesHeader, mcpwire.HeaderValue(string(mcpwire.Encode(b.Variables))))
	}
	request.Header = header
	reply, err := b.transportTo(target).RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, unsent{fmt.Errorf("%w: %w", errNoConnection, err)}
	}
	return reply, err
}

// transportTo keeps a connection open only to the gateway on this machine, whose closing it sees at once.
// Over a network one may die in silence, and a call that was written to it would be unknown for nothing.
func (b *bridge) transportTo(target Target) *http.Transport {
	if target.Local && strings.HasPrefix(target.URL, "http://") {
		return b.local
	}
	transport := newTransport()
	transport.TLSClientConfig, transport.DisableKeepAlives = target.TLS, true
	return transport
}

func newTransport() *http.Transport {
	const idleTimeout = 20 * time.Second // well below the gateway's own, so that the two never cross
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: idleTimeout, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	return transport
}

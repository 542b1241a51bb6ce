package mcptool

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

var clientInfo = mcpwire.Encode(mcp.Implementation{Name: "toolgate", Version: "1"})

// handshake finds the revision to speak.
//
// Some stdio servers exit or fall silent unless initialize comes first, so one is asked for
// the modern revision first only when it is known to speak it, and then not for a legacy caller.
func (n *session) handshake() error {
	first, second := n.initialize, n.discover
	if n.server.endpoint != nil || n.server.speaksModern() && !n.firstCaller.Legacy {
		first, second = second, first
	}
	err := first(n.ctx)
	if err == nil {
		return nil
	}
	if n.server.endpoint == nil && n.modern() && n.server.ctx.Err() == nil {
		// It no longer speaks the modern revision. The request may have crashed it, so the next session won't try.
		n.server.updateCatalogue(func(c *catalogue) { c.Modern = false })
	}
	if n.ctx.Err() != nil {
		return err
	}
	again := second(n.ctx)
	link, remote := n.link.(*httpLink)
	if remote && mayBeOldTransport(again) {
		err := link.openEventStream()
		if err == nil {
			return n.initialize(n.ctx)
		}
		if _, isFault := errors.AsType[*serverFault](err); isFault || needsCredentials(err) {
			return err
		}
	}
	if again == nil || remote {
		return again
	}
	return err
}

func (n *session) initialize(ctx context.Context) error {
	n.adopt("", mcpwire.Greeting{})
	result, err := ask[struct {
		Version string `json:"protocolVersion"`
		mcpwire.Greeting
	}](ctx, n, "initialize", mcpwire.Object{
		"protocolVersion": mcpwire.Encode(mcpwire.Legacy),
		"capabilities":    mcpwire.Encode(n.firstCaller.Capabilities),
		"clientInfo":      clientInfo,
	})
	if err != nil {
		return err
	}
	if result.Version >= mcpwire.Modern || !slices.Contains(mcp.SupportedProtocolVersions(), result.Version) {
		return n.serverFault("speaks the unknown revision " + n.secrets.Quote(result.Version, 40))
	}
	n.adopt(result.Version, result.Greeting)
	return n.link.post(ctx, &mcpwire.Message{Method: "notifications/initialized"})
}

type discovery struct {
	Versions []string `json:"supportedVersions"`
	mcpwire.Greeting
}

func (n *session) offersModern(ctx context.Context) bool {
	result, _ := ask[discovery](ctx, n, "server/discover", nil)
	return slices.Contains(result.Versions, mcpwire.Modern)
}

func (n *session) discover(ctx context.Context) error {
	n.adopt(mcpwire.Modern, mcpwire.Greeting{})
	result, err := ask[discovery](ctx, n, "server/discover", nil)
	if err != nil {
		return err
	}
	if !slices.Contains(result.Versions, mcpwire.Modern) {
		return n.serverFault("speaks no revision that the gateway does")
	}
	n.adopt(mcpwire.Modern, result.Greeting)
	return nil
}

func (n *session) adopt(version string, greeting mcpwire.Greeting) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.version, n.greeting = version, greeting
}

// ask makes a request of the gateway's own, and decodes its scrubbed result.
func ask[Result any](ctx context.Context, n *session, method string, params mcpwire.Object) (result Result, err error) {
	response, err := n.do(ctx, &call{method: method, params: params})
	if err != nil {
		return result, err
	}
	if fault := response.Fault(); fault != nil {
		return result, n.faultFrom("refused "+method, fault)
	}
	clean := n.scrubResult(fixEncoding(response.Result), !n.hasCredentials()) // it may go in the catalogue
	if err := json.Unmarshal(clean, &result, mcpwire.Lenient); err != nil {
		return result, n.faultFrom(fmt.Sprintf("gave an answer to %s that is not valid", method), err)
	}
	return result, nil
}

// fixEncoding replaces broken characters, which the rest of the gateway would refuse. Other text is left as it is.
func fixEncoding(value jsontext.Value) jsontext.Value {
	if !value.IsValid(jsontext.AllowDuplicateNames(true)) {
		_ = value.Format(mcpwire.Lenient)
	}
	return value
}

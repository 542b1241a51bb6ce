package mcp_test

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	suite, server := npm(t, "conformance"), filepath.Join(checkout.Root(), "bin", "e2e", "everything-server")
	if output, err := exec.Command("go", "build", "-o", server, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("building the server: %v\n%s", err, output)
	}
	g := e2e.Start(t, fmt.Sprintf("mcp_servers: {everything: {command: %q}}", server))

	// The suite has no way to send a token.
	target := e2e.Must(url.Parse(g.URL + "?server=everything"))(t)
	front := httptest.NewServer(&httputil.ReverseProxy{Transport: bearer(e2e.AgentToken), FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Host = r.In.Host
	}})
	defer front.Close()

	cmd := exec.CommandContext(t.Context(), suite, "server", "--url", front.URL+"/mcp", "--suite", "all")
	cmd.Dir = g.Dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	e2e.Contains(t, string(output), "✓ tools-call-elicitation", "✓ tools-call-with-logging", "✓ resources-subscribe")
}

package mcptool

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// deployment is a remote server that a test replaces.
type deployment struct{ atomic.Pointer[http.Handler] }

func deploy(first http.Handler) *deployment {
	d := new(deployment)
	d.Store(&first)
	return d
}

func (d *deployment) ServeHTTP(w http.ResponseWriter, r *http.Request) { (*d.Load()).ServeHTTP(w, r) }

// scripted is a legacy server with one session id. It gives other sessions the status, and list makes its pages.
func scripted(session string, status int, list func(cursor string) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, err := mcpwire.Parse(body)
		id := r.Header.Get(mcpwire.SessionHeader)
		result := `{}`
		switch {
		case err != nil || m.Method == "server/discover":
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case m.Method == "initialize":
			w.Header().Set(mcpwire.SessionHeader, session)
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
		case id != session:
			w.WriteHeader(status)
			fmt.Fprintf(w, "%s", mcpwire.Fail(m.ID, -32000, "no").Append(nil))
			return
		case m.Method == "tools/list":
			result = list(string(mcpwire.Decode[mcpwire.Object](m.Params)["cursor"]))
		}
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
	})
}

func page(name, more string) func(string) string {
	return func(string) string { return `{"tools":[{"name":"` + name + `"}]` + more + `}` }
}

func (f fixture) names() string {
	var names []string
	for _, offer := range f.Offers() {
		names = append(names, offer.Name)
	}
	return strings.Join(names, " ")
}

func TestADeadSessionIsReplacedWhateverItsStatus(t *testing.T) {
	t.Parallel()
	for _, status := range []int{200, 400, 403, 410, 500, 503} {
		d := deploy(scripted("s1", status, page("a", "")))
		f := start(t, serve(t, d))
		f.call("a", `{}`, anyone)
		d.Store(new(scripted("s2", status, page("a", ""))))
		if reply, _ := f.send(t.Context(), "a", `{}`, anyone); reply.Result != nil {
			t.Fatalf("%d: the refused call was sent again", status)
		}
		if reply := f.call("a", `{}`, anyone); reply.Result == nil {
			t.Errorf("%d: the next call got %d %s", status, reply.Status, reply.Body)
		}
	}
}

func TestASessionOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	up := scripted("s1", 404, page("a", ""))
	d := deploy(up)
	f := start(t, serve(t, d))
	f.call("a", `{}`, anyone)
	session := f.slots[slotKey{caller: tools.Caller{Agent: "agent"}}].session
	d.Store(new(http.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))))
	f.call("a", `{}`, anyone)
	f.call("a", `{}`, anyone)
	d.Store(&up)
	if f.call("a", `{}`, anyone).Result == nil || session.ctx.Err() != nil {
		t.Fatal("the session, and its state, was given up")
	}
}

func TestAServerMayChangeItsRevision(t *testing.T) {
	t.Parallel()
	speaking := func(version string) http.Handler {
		server := mcp.NewServer(&mcp.Implementation{Name: "s"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{version}})
		addGrow(server)
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	}
	d := deploy(speaking(mcpwire.Legacy))
	f := start(t, serve(t, d))
	f.call("grow", `{}`, anyone)
	for _, version := range []string{mcpwire.Modern, "2025-06-18"} {
		d.Store(new(speaking(version)))
		_, _ = f.send(t.Context(), "grow", `{}`, anyone)
		if reply := f.call("grow", `{}`, anyone); reply.Result == nil {
			t.Errorf("%s: got %d %s", version, reply.Status, reply.Body)
		}
	}
}

func TestARedeployedServerIsListedAgain(t *testing.T) {
	t.Parallel()
	d := deploy(scripted("s", 404, page("first", "")))
	options := serve(t, d)
	options.Cache = t.TempDir()
	start(t, options).Close()

	d.Store(new(scripted("s", 404, page("restarted", `,"ttlMs":0`))))
	f := start(t, options)
	for _, step := range []struct {
		deployed, want string
		inDoubt        bool
	}{{"expired", "expired", false}, {"fresh", "expired", false}, {"doubted", "doubted", true}} {
		if step.deployed == "expired" && f.names() != "restarted" {
			t.Errorf("after a restart it has %s", f.names())
		}
		d.Store(new(scripted("s", 404, page(step.deployed, `,"ttlMs":600000`))))
		f.Refresh(t.Context(), step.inDoubt)
		if f.names() != step.want {
			t.Errorf("%+v: it has %s", step, f.names())
		}
	}
}

func TestCursorsAreOpaque(t *testing.T) {
	t.Parallel()
	var served atomic.Int32
	for want, list := range map[string]func(string) string{
		"a b": func(cursor string) string {
			return map[string]string{"": page("a", `,"nextCursor":""`)(""), `""`: page("b", "")("")}[cursor]
		},
		"only":     page("only", `,"nextCursor":""`),
		"t1 t2 t3": func(string) string { return page(fmt.Sprint("t", min(served.Add(1), 3)), `,"nextCursor":"more"`)("") },
	} {
		if got := start(t, serve(t, scripted("s", 404, list))).names(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheOldTransport(t *testing.T) {
	t.Parallel()
	old := func() http.Handler {
		return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return sdkServer() }, nil)
	}
	d := deploy(old())
	f := start(t, serve(t, d))
	asks(t, f)
	f.call("grow", `{}`, anyone)
	d.Store(new(old()))
	f.fail("grow", `{}`, errors.Rejected, "restarted")
	f.call("grow", `{}`, anyone)
}

func TestTheOldTransportStaysOnItsHost(t *testing.T) {
	t.Parallel()
	var strays atomic.Int32
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	report, _ := Probe(t.Context(), serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other.Config.URL)
	})))
	if report.Failure == nil || !strings.Contains(report.Failure.Cause, "another host") || strays.Load() > 0 {
		t.Fatalf("got %+v, and %d requests elsewhere", report.Failure, strays.Load())
	}
}

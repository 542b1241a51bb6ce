package access_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway/console"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/gateway/mcpapi"
	"github.com/toolgate/toolgate/internal/app/server"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestEveryRouteHasARow(t *testing.T) {
	var rows []string
	for _, row := range apiRows {
		rows = append(rows, row.method)
	}
	for _, row := range mcpRows {
		rows = append(rows, row.method)
	}
	for _, row := range consoleRows {
		rows = append(rows, row.route)
	}
	for _, row := range pageRows {
		rows = append(rows, row.route)
	}
	routes := slices.Concat(mcpapi.Methods(), console.Routes(), server.Routes())
	for name, service := range grpcapi.NewServer(new(grpcapi.Service), nil).GetServiceInfo() { // REST has no route but to these
		for _, method := range service.Methods {
			if strings.HasPrefix(name, "toolgate.") {
				routes = append(routes, method.Name)
			}
		}
	}
	for _, route := range routes {
		if !slices.Contains(rows, route) {
			t.Errorf("%s has no row in table_test.go", route)
		}
	}
	for _, row := range rows {
		if !slices.Contains(routes, row) {
			t.Errorf("table_test.go has a row for %s, which is no route", row)
		}
	}
}

// reply is how a door answered, with the status that HTTP has for it.
type reply struct {
	status int
	text   string
}

// try sends a row's request as every holder, and holds each reply to the row's rule.
func (w *world) try(route, request string, r rule, send func(by holder, request string) reply) {
	for _, by := range append(holders(), expired, forged) {
		filled := w.fill(request, by)
		before := w.entries(&v1.ListEntriesRequest{NewestFirst: true, PageSize: 1}).TailToken
		got := send(by, filled)
		fail := func(why string) {
			w.t.Errorf("%s %s by %s %s: %d %.600s", route, request, by, why, got.status, got.text)
		}

		worked := got.status < http.StatusBadRequest && strings.Contains(got.text, r.shows)
		switch {
		case r.allows(by) && !worked:
			fail("did not work")
		case r.allows(by):
		case worked:
			fail("worked")
		case (by == expired || by == forged) && got.status != http.StatusUnauthorized:
			fail("was not turned away")
		case !slices.Contains([]int{200, 401, 403, 404}, got.status):
			fail("failed for another reason")
		case w.hasChanged(by, before):
			fail("changed something")
		}
		if leak := by.leakIn(got.text, filled, r); leak != "" {
			fail("showed " + leak)
		}
		if worked && (strings.Contains(request, "*") || strings.Contains(request, `{"name": "read_result"}`)) {
			w.undoPauses()
		}
	}
}

func (r rule) allows(h holder) bool {
	switch {
	case r.reach == noToken:
		return true
	case h == expired || h == forged || !slices.Contains(strings.Fields(r.roles), h.role):
		return false
	}
	return h.team == "all" || r.reach == anyTools || r.reach == ownTools && h.team == "pay"
}

var mark = regexp.MustCompile(`(pay|ship)_[a-z*]+`)

// leakIn returns a mark of another team's that the reply has, and that is no echo of the request.
func (h holder) leakIn(text, request string, r rule) string {
	for _, found := range mark.FindAllStringSubmatch(text, -1) {
		own := r.reach != noToken && (h.team == "all" || h.team == found[1])
		if !own && !strings.Contains(request, found[0]) {
			return found[0]
		}
	}
	return ""
}

func (w *world) entries(query *v1.ListEntriesRequest) *v1.ListEntriesResponse {
	return e2e.Must(w.Operator.ListEntries(w.t.Context(), query))(w.t)
}

// hasChanged reports whether the ledger has gained anything by a holder but refusals, and requests that reach no tool.
func (w *world) hasChanged(by holder, since string) bool {
	return slices.ContainsFunc(w.entries(&v1.ListEntriesRequest{Actor: by.name(), PageToken: since}).Entries, func(e *v1.Entry) bool {
		ownApproval := e.Tool == "pay_held" && by.role == "agent" // of an earlier try, which runs in the background
		return e.Kind != "refused" && e.Kind != "recovered" && (e.Tool != "read_result" || e.Call == "") && !ownApproval
	})
}

func TestTheAPIOverREST(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.tryAPI(w.REST)
}

func TestTheAPIOverGRPC(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	conn := w.Conn()
	w.tryAPI(func(token string) *client.Client { return client.NewGRPC(conn, token) })
}

func (w *world) tryAPI(connect func(token string) *client.Client) {
	for _, row := range apiRows {
		w.try(row.method, row.request, row.rule, func(by holder, request string) reply {
			text, err := invoke(w.t, connect(by.secret()), row.method, request)
			if err != nil {
				status, fault := grpcapi.HTTPStatusOf(err)
				return reply{status, fault.Message()}
			}
			return reply{http.StatusOK, text}
		})
	}
}

// invoke calls a method by its name, and returns its response as JSON, or the file that it streams.
func invoke(t *testing.T, c *client.Client, name, request string) (string, error) {
	method := reflect.ValueOf(c).MethodByName(name)
	message := reflect.New(method.Type().In(1).Elem())
	e2e.Check(t, protojson.Unmarshal([]byte(request), message.Interface().(proto.Message)))
	out := method.Call([]reflect.Value{reflect.ValueOf(t.Context()), message})
	if err, failed := reflect.TypeAssert[error](out[1]); failed {
		return "", err
	}
	if response, ok := reflect.TypeAssert[proto.Message](out[0]); ok {
		return string(e2e.Must(protojson.Marshal(response))(t)), nil
	}
	var file strings.Builder
	for receive := out[0].MethodByName("Recv"); ; {
		part := receive.Call(nil)
		if err, _ := reflect.TypeAssert[error](part[1]); err == io.EOF { //nolint:errorlint // a stream ends with exactly this
			return file.String(), nil
		} else if err != nil {
			return "", err
		}
		file.Write(part[0].Interface().(interface{ GetData() []byte }).GetData())
	}
}

const modern = "2026-07-28"

func TestMCP(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, row := range mcpRows {
		w.try(row.method, row.params, row.rule, func(by holder, params string) reply {
			ctx, cancel := context.WithTimeout(t.Context(), e2e.Patience)
			defer cancel()
			body := fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, row.method, params)
			request := e2e.Must(http.NewRequestWithContext(ctx, http.MethodPost, w.URL+"/mcp?server="+row.server, strings.NewReader(body)))(t)
			request.Header = http.Header{
				"Authorization": {"Bearer " + by.secret()}, "Content-Type": {"application/json"},
				"Accept": {"application/json, text/event-stream"},
			}
			if strings.Contains(params, modern) {
				request.Header.Set("Mcp-Protocol-Version", modern)
				request.Header.Set("Mcp-Method", row.method)
			}
			response, err := http.DefaultClient.Do(request)
			e2e.Check(t, err)
			defer response.Body.Close()
			return reply{response.StatusCode, firstMessage(response.Body)}
		})
	}
}

// firstMessage reads no further than a message, since a stream of notifications has no end.
func firstMessage(body io.Reader) (line string) {
	for lines := bufio.NewScanner(body); !strings.Contains(line, "jsonrpc") && lines.Scan(); {
		line = lines.Text()
	}
	return line
}

func TestTheConsole(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, row := range consoleRows {
		method, _, _ := strings.Cut(row.route, " ")
		w.try(row.route, row.path+"\n"+row.form, row.rule, func(by holder, request string) reply {
			path, form, _ := strings.Cut(request, "\n")
			browser, _ := w.SignIn(by.secret()) // who can't sign in tries all the same
			got := browser.Send(method, path, form+"&reason=a+drill")
			return reply{got.Status, got.Body}
		})
	}
}

func TestTheOtherPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, row := range pageRows {
		w.try(row.route, row.path, row.rule, func(by holder, path string) reply {
			got := w.HTTP(by.secret(), "GET", path, "")
			return reply{got.Status, got.Body}
		})
	}
}

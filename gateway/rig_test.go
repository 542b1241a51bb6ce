package gateway_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/gateway/turns"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

var (
	agent    = &auth.Principal{Name: "support", Role: auth.Agent}
	other    = &auth.Principal{Name: "billing", Role: auth.Agent}
	operator = &auth.Principal{Name: "oncall", Role: auth.Operator}
)

// rig is a gateway on a real store, with scripted upstreams, under synctest's clock.
type rig struct {
	*gateway.Gateway
	*admin.Admin
	*turns.Turns
	functions *gateway.Functions
	t         *testing.T
	path      string
	spent     int // counts the requests that spend has made
	store     *flakyStore
	registry  *tools.Registry
	config    settings.Config
	upstreams map[string]*upstream
	stopped   context.Context // ends the steps that hang
}

// with runs a test on tools that are given as JSON definitions by name.
func with(t *testing.T, definitions map[string]string, test func(*rig), options ...func(*settings.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		stopped, stop := context.WithCancel(context.Background())
		r := &rig{t: t, path: filepath.Join(t.TempDir(), "store"), registry: tools.NewRegistry(), upstreams: map[string]*upstream{}, stopped: stopped}
		for _, who := range []*auth.Principal{agent, other, operator} {
			r.config.Tokens = append(r.config.Tokens, auth.Token{Principal: *who, Secret: who.Name + "-0123456789abcdef"})
		}
		for _, option := range options {
			option(&r.config)
		}
		r.registry.Replace(r.compile(definitions))
		r.start()
		defer func() {
			stop()
			r.store.broken.Store(false)
			ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
			defer cancel()
			if err := r.Drain(ctx); err != nil {
				t.Error(err)
			}
			r.close()
			time.Sleep(time.Minute) // for the flights of gateways that were killed
		}()
		test(r)
	})
}

func (r *rig) build(name string, text []byte) (*tools.Tool, error) {
	var def tools.Definition
	if err := json.Unmarshal(text, &def); err != nil {
		return nil, err
	}
	if def.Function != nil {
		return tools.Compile(name, def, tools.FunctionExecutor{})
	}
	def.HTTP = cmp.Or(def.HTTP, &tools.HTTP{URL: "http://upstream.invalid/" + name})
	if def.Effect == errors.Keyed {
		def.HTTP.KeyHeader = "Idempotency-Key"
	}
	if r.upstreams[name] == nil {
		r.upstreams[name] = &upstream{stopped: r.stopped}
	}
	return tools.Compile(name, def, r.upstreams[name])
}

func (r *rig) compile(definitions map[string]string) map[string][]*tools.Tool {
	var compiled []*tools.Tool
	for name, text := range definitions {
		compiled = append(compiled, must(r.build(name, []byte(text)))(r.t))
	}
	return map[string][]*tools.Tool{tools.FileSource: compiled}
}

// reload replaces the tools in the steps that the server takes, unless the gateway refuses them.
func (r *rig) reload(definitions map[string]string) error {
	compiled, next := r.compile(definitions), tools.NewRegistry()
	next.Replace(compiled)
	if err := r.CheckReload(r.t.Context(), next); err != nil {
		return err
	}
	r.registry.Replace(compiled)
	return r.Reload(r.t.Context(), r.config)
}

func (r *rig) start() { r.startOn(false) }

// startOn starts the gateway on a store that may be unable to write.
func (r *rig) startOn(full bool) {
	r.store = &flakyStore{Store: must(boltstore.Open(r.path))(r.t)}
	r.store.full.Store(full)
	r.Gateway = must(gateway.New(r.t.Context(), gateway.Options{
		Config: r.config, Store: r.store, Registry: r.registry, BuildTool: r.build, Secrets: new(redact.Secrets),
	}))(r.t)
	r.Admin, r.Turns = admin.New(r.Gateway), turns.New(r.Gateway)
	r.functions = gateway.NewFunctions(r.Gateway)
}

func (r *rig) close() {
	r.Close()
	if err := r.store.Close(); err != nil {
		r.t.Error(err)
	}
}

// crash restarts the gateway, and lets nothing that the old one was doing reach the store.
func (r *rig) crash() {
	r.store.broken.Store(true)
	r.close()
	r.start()
}

// restart stops the gateway cleanly, and starts it again.
func (r *rig) restart() {
	r.fails(r.Drain(r.t.Context()), nil)
	r.close()
	r.start()
}

// flakyStore fails its Updates on demand, before or after committing them.
type flakyStore struct {
	idempotency.Store
	updates         atomic.Int64
	broken, inDoubt atomic.Bool
	// full fails only the Updates that write something.
	full atomic.Bool
	// stalls holds up the next Update for a while.
	stalls atomic.Bool
	// atClaim, if set, is the fate of the next commit that claims a call for a tool.
	atClaim atomic.Pointer[mishap]
	// afterWrite, if set, runs once, between the next commit that changes an old call and its return.
	afterWrite atomic.Pointer[func()]
}

// mishap fails a commit whose decision has run. Either it was committed, or it was lost and the store is broken.
type mishap struct {
	tool      string
	committed bool
}

func (m *mishap) strikes(call *idempotency.Call) bool {
	return m != nil && call.State.Claimed() && cmp.Or(call.ServedBy, call.Tool) == m.tool
}

func (s *flakyStore) Update(ctx context.Context, scope idempotency.Scope, decide func(idempotency.View) idempotency.Change) error {
	s.updates.Add(1)
	if s.broken.Load() {
		return errors.New("no space left on device")
	}
	if s.stalls.Swap(false) {
		time.Sleep(2500 * time.Millisecond)
	}
	struck, changesOld, noRoom := false, false, false
	err := s.Store.Update(ctx, scope, func(view idempotency.View) idempotency.Change {
		change := decide(view)
		if noRoom = s.full.Load() && !reflect.ValueOf(change).IsZero(); noRoom {
			return idempotency.Change{}
		}
		changesOld = slices.ContainsFunc(change.Calls, func(call *idempotency.Call) bool { return view.Call(call.ID) != nil })
		if m := s.atClaim.Load(); slices.ContainsFunc(change.Calls, m.strikes) {
			if struck = s.atClaim.CompareAndSwap(m, nil); !m.committed {
				s.broken.Store(true)
				return idempotency.Change{}
			}
		}
		return change
	})
	if then := s.afterWrite.Load(); changesOld && then != nil && s.afterWrite.CompareAndSwap(then, nil) {
		(*then)()
	}
	if noRoom {
		return errors.New("no space left on device")
	}
	if struck || s.inDoubt.Swap(false) {
		return errors.New("the connection broke during the commit")
	}
	return err
}

// upstream is an executor that plays a script. Every request that is sent counts as an effect.
type upstream struct {
	stopped context.Context
	mu      sync.Mutex
	script  []step
	keys    []string
	bodies  []string
}

// step is what happens to one attempt. The last step of a script repeats.
type step struct {
	unsent, panics bool
	needsInput     bool
	dial, after    time.Duration
	status         int // zero loses the reply
	body           string
	header         http.Header
}

var (
	ok       = step{status: 200}
	lost     = step{}
	refused  = step{unsent: true}
	hang     = step{after: 1000 * time.Hour}
	down     = step{status: 503}
	rejected = step{status: 422, body: `{"message":"The colour must be teal."}`}

	asksForInput = step{status: 200, needsInput: true}
)

func (s step) taking(d time.Duration) step { s.after = d; return s }

func (r *rig) on(tool string, script ...step) {
	u := r.upstreams[tool]
	u.mu.Lock()
	defer u.mu.Unlock()
	u.script = script
}

func (r *rig) effects(tool string, want int) *upstream {
	r.t.Helper()
	synctest.Wait()
	u := r.upstreams[tool]
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.bodies) != want {
		r.t.Fatalf("%s had %d effects, want %d", tool, len(u.bodies), want)
	}
	return u
}

func (u *upstream) Prepare(arguments jsontext.Value) (tools.Request, error) {
	return request{u, string(arguments)}, nil
}

type request struct {
	*upstream
	body string
}

func (r request) String() string { return r.body }

func (r request) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	r.mu.Lock()
	s := ok
	if len(r.script) > 0 {
		s, r.script = r.script[0], r.script[min(1, len(r.script)-1):]
	}
	r.mu.Unlock()
	if time.Sleep(s.dial); s.unsent {
		return tools.Reply{}, errors.New("connection refused")
	}
	if err := attempt.Monitor.Sending(); err != nil {
		return tools.Reply{}, err
	}
	r.mu.Lock()
	r.keys, r.bodies = append(r.keys, attempt.Call), append(r.bodies, r.body)
	if s.body == "" {
		s.body = fmt.Sprintf(`{"receipt":%d}`, len(r.bodies))
	}
	r.mu.Unlock()
	if s.panics {
		panic("a bug in an executor")
	}
	select {
	case <-time.After(s.after + time.Millisecond):
	case <-ctx.Done():
		return tools.Reply{}, ctx.Err()
	case <-r.stopped.Done():
		s = lost
	}
	if s.status == 0 {
		return tools.Reply{}, io.ErrUnexpectedEOF
	}
	if err := attempt.MakeRoom(ctx, len(s.body)); err != nil {
		return tools.Reply{}, err
	}
	response := errors.Response{Status: s.status, Header: s.header, Body: []byte(s.body)}
	return tools.Reply{Response: response, NeedsInput: s.needsInput}, nil
}

// req makes a request. Its options are like "key=k", "run=a", "repeat_of=c_1" and "wait=1s".
func req(tool, arguments string, options ...string) gateway.Request {
	r := gateway.Request{Tool: tool, Arguments: arguments}
	for _, option := range options {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "key":
			r.Key = value
		case "run", "inferred":
			r.Run, r.Inferred = value, name == "inferred"
		case "repeat_of":
			r.RepeatOf = value
		case "wait":
			wait, _ := time.ParseDuration(value)
			r.Wait = &wait
		}
	}
	return r
}

// What answers look like, as "status side_effect next code".
const (
	done        = "succeeded done continue"
	fetched     = "succeeded none continue"
	unknown     = "unknown possible stop outcome_unknown"
	resumable   = "unknown possible retry outcome_unknown"
	running     = "pending possible wait running"
	awaiting    = "pending none wait awaiting_approval"
	duplicate   = "refused done replan duplicate"
	twinUnknown = "refused possible stop outcome_unknown"
	held        = "refused none stop outcome_unknown"
	checkFirst  = "refused none replan check_first"
	denied      = "refused none stop denied"
	notApplied  = "failed none retry not_applied"
	unreachable = "failed none retry unreachable"
)

func (r *rig) is(a gateway.Answer, want string) gateway.Answer {
	r.t.Helper()
	got := fmt.Sprintf("%s %s %s %s", a.Status, a.SideEffect, a.Next, a.Code)
	if !strings.HasPrefix(got, want) {
		r.t.Fatalf("got %s, want %s\n%s", got, want, a.Message)
	}
	if a.Next != errors.Continue && a.Next != errors.Run && !strings.HasPrefix(a.Message, strings.ToUpper(string(a.Next))+": ") {
		r.t.Fatalf("the message of %s is %q", got, a.Message)
	}
	return a
}

func (r *rig) call(request gateway.Request, want string) gateway.Answer {
	r.t.Helper()
	return r.callAs(agent, request, want)
}

func (r *rig) callAs(who *auth.Principal, request gateway.Request, want string) gateway.Answer {
	r.t.Helper()
	return r.is(must(r.Call(r.t.Context(), who, request))(r.t), want)
}

// begin starts a call, and returns once it waits. Calling hangUp ends its caller.
func (r *rig) begin(request gateway.Request) (answer func(want string) gateway.Answer, hangUp func()) {
	return r.beginAs(agent, request)
}

func (r *rig) beginAs(who *auth.Principal, request gateway.Request) (func(want string) gateway.Answer, func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	answers := make(chan gateway.Answer, 1)
	go func(g *gateway.Gateway) {
		a, _ := g.Call(ctx, who, request)
		answers <- a
	}(r.Gateway)
	synctest.Wait()
	return func(want string) gateway.Answer { r.t.Helper(); return r.is(<-answers, want) },
		func() { cancel(); <-answers }
}

// stands looks a call up as the operator, which changes nothing.
func (r *rig) stands(id, want string) gateway.Answer {
	r.t.Helper()
	synctest.Wait()
	return r.is(must(r.GetCall(r.t.Context(), operator, gateway.Lookup{ID: id}))(r.t), want)
}

func (r *rig) resolve(id string, applied bool) {
	r.t.Helper()
	if _, _, err := r.Resolve(r.t.Context(), operator, admin.Resolution{ID: id, Applied: applied, Reason: "checked"}); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) entries(query ledger.Query) (entries []ledger.Entry) {
	r.t.Helper()
	for entry, err := range r.AllEntries(r.t.Context(), operator, query) {
		entries = append(entries, *must(entry, err)(r.t))
	}
	return entries
}

// story requires a call's entries to be of these kinds.
func (r *rig) story(id, want string) {
	r.t.Helper()
	var kinds []string
	for _, entry := range r.entries(ledger.Query{Call: id}) {
		kinds = append(kinds, string(entry.Kind))
	}
	if got := strings.Join(kinds, " "); got != want {
		r.t.Fatalf("the ledger has %q, want %q", got, want)
	}
}

func (r *rig) says(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%q is missing from %q", part, text)
		}
	}
}

func shown(value any) string { return fmt.Sprintf("%+v", value) }

// hides requires that no part shows anywhere in a value.
func (r *rig) hides(value any, parts ...string) {
	r.t.Helper()
	text := shown(value)
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.t.Fatalf("%q shows in %s", part, text)
		}
	}
}

func (r *rig) fails(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

// shop has a tool of each effect class.
var shop = map[string]string{
	"refund": `{}`,
	"email":  `{}`,
	"pay":    `{"identity":["order"]}`,
	"charge": `{"effect":"keyed","key_ttl":"1h","retry":{"retries":0}}`,
	"rename": `{"effect":"idempotent"}`,
	"look":   `{"effect":"read","retry":{"retries":0}}`,
}

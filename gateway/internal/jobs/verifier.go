package jobs

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/gateway/internal/memory"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

const (
	// The pause between a call's checks doubles from one second to this.
	longestCheckPause = 6 * time.Hour
	// recordingTime is how long a check has to record what it found.
	recordingTime = 5 * time.Second
	// restFactor keeps the scheduling of a backlog to a fifth of the time. Its checks could not go faster anyway.
	restFactor = 4
)

// Read makes a call of the gateway's own to a read, and returns its id and its result. A failure is an error.
// Unless it is about a job, the result still has any sensitive values, since a rule may compare them.
type Read func(ctx context.Context, q Question) (id string, result jsontext.Value, err error)

// FoundNothing is the error of a Read whose upstream has no such thing. The result is then what it said.
type FoundNothing string

func (e FoundNothing) Error() string { return string(e) }

// Question is a call to a read.
type Question struct {
	Tool      string
	Arguments jsontext.Value
	// About is the call that it asks after, and Secrets has that call's sensitive values.
	About   *idempotency.Call
	Secrets *redact.Secrets
	// Credentials are those of the request that asks, if one does.
	Credentials tools.Credentials
	// OfJob means that it asks after a job, so that a reply which tells of a failure is still an answer.
	OfJob bool
}

// Verifier asks upstreams whether unknown calls took effect, and whether jobs have ended.
type Verifier struct {
	records *txn.Runner
	memory  *memory.Budget
	read    Read
	slots   checkSlots
	running sync.WaitGroup
	stalled stalledChecks

	reschedule chan struct{}
	afresh     atomic.Bool
}

// NewVerifier returns a verifier that asks through read.
func NewVerifier(records *txn.Runner, memory *memory.Budget, read Read) *Verifier {
	return &Verifier{records: records, memory: memory, read: read, reschedule: make(chan struct{}, 1)}
}

// Wait waits for the checks in the background.
func (v *Verifier) Wait() { v.running.Wait() }

// Reschedule has a check made soon for each unknown call that can have one and has none coming.
// With afresh, that goes for those that have backed off too.
func (v *Verifier) Reschedule(afresh bool) {
	if afresh {
		v.afresh.Store(true)
	}
	select {
	case v.reschedule <- struct{}{}:
	default:
	}
}

// Run does what Reschedule asks for, until ctx is done. That may mean reading every unknown call, so nobody waits for it.
func (v *Verifier) Run(ctx context.Context) {
	for {
		select {
		case <-v.reschedule:
		case <-ctx.Done():
			return
		}
		afresh := v.afresh.Swap(false)
		err := v.schedule(ctx, afresh)
		if err != nil && sleep.For(ctx, sweepEvery) {
			v.Reschedule(afresh)
		}
		if !v.records.Failing.Load() {
			v.records.LogError("scheduling verify checks", err)
		}
	}
}

func (v *Verifier) schedule(ctx context.Context, afresh bool) error {
	needsCheck := func(call *idempotency.Call) bool {
		waitsLong := call.Due.IsZero() || afresh && call.Checks > 0 && call.Due.After(time.Now())
		return call.State == idempotency.Unknown && waitsLong && v.records.Verifiable(call) != nil && !v.waitsForCaller(call)
	}
	startChecks := func(tx *txn.Tx, call *idempotency.Call) {
		call.StartChecks(tx.Now())
		tx.Write(call)
	}
	rested := time.Now()
	scheduleAndRest := func(page []*idempotency.Call) error {
		err := v.records.ReviseEach(page, needsCheck, startChecks)
		if len(page) == txn.GroupSize {
			sleep.For(ctx, min(restFactor*time.Since(rested), sweepEvery))
		}
		rested = time.Now()
		return err
	}
	for _, name := range v.verifiedTools() {
		unknown := idempotency.Filter{Status: errors.Unknown, Tool: name}
		if err := v.records.EachPage(ctx, unknown, scheduleAndRest); err != nil {
			return err
		}
	}
	return nil
}

// verifiedTools returns each name under which a call with a verify check may be stored.
func (v *Verifier) verifiedTools() (names []string) {
	for _, tool := range v.records.Settings.Registry.All() {
		if tool.Verify != nil {
			names = append(names, tool.Name)
			names = append(names, v.records.Settings.Current().HistoryOf(tool).Was...)
		}
	}
	return names
}

// CheckAsync checks a due call, or polls its job, in the background. With too many in flight, the call stays due.
func (v *Verifier) CheckAsync(ctx context.Context, due *idempotency.Call) {
	if !v.slots.take(due) {
		return
	}
	v.running.Go(func() {
		var err error
		panicked := panics.Guard(v.records.Log, "running a verify check", func() { err = v.checkDue(ctx, due) })
		v.records.LogError("running a verify check, or polling a job", err)
		v.slots.release(due)
		// Checks that get no answer go at the sweeper's own pace, or a backlog of them would keep the node busy.
		if err == nil && panicked == nil && !v.stalled.has(due.ID) {
			v.records.Due.Send(due.DueQueue())
		}
	})
}

func (v *Verifier) checkDue(ctx context.Context, due *idempotency.Call) error {
	if due.State == idempotency.Following {
		return v.poll(ctx, due, nil)
	}
	return v.check(ctx, due, asker{actor: auth.Self.Name})
}

// CheckNow checks a call for an operator, whether or not it is due. It does nothing if the call has no check.
func (v *Verifier) CheckNow(ctx context.Context, call *idempotency.Call, actor, reason string) error {
	return v.check(ctx, call, asker{actor: actor, reason: reason})
}

// asker is who has a check made. Only the gateway itself waits until one is due.
type asker struct {
	actor, reason string
	credentials   tools.Credentials
}

// check is one verify check of an unknown call.
type check struct {
	call  *idempotency.Call // as the check began
	tool  *tools.Tool
	began time.Time // on the store's clock
	asker
	waitsForCaller bool

	secrets  *redact.Secrets
	applied  bool
	evidence string // the id of the read
	failure  error
}

// check asks the upstream, and settles the call if the answer is proof.
func (v *Verifier) check(ctx context.Context, call *idempotency.Call, by asker) error {
	c, err := v.begin(call, by)
	if err != nil || c == nil {
		return err
	}
	c.failure = v.ask(ctx, c)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	finding := fmt.Sprintf("%s does not show it applied (call %s)", c.tool.Verify.Tool, c.evidence)
	if c.failure != nil {
		finding = label.Text(c.secrets, "the check failed: "+c.failure.Error(), label.MaxDetail)
	}
	_, err = v.records.Revise(c.call, func(tx *txn.Tx, call *idempotency.Call) { c.record(tx, call, finding) })
	return err
}

// begin puts the call off for as long as its check can take, which keeps every node from starting another.
// It returns nil if there is nothing to check.
func (v *Verifier) begin(call *idempotency.Call, by asker) (c *check, err error) {
	evenIfEarly := by.actor != auth.Self.Name
	_, err = v.records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		c = nil
		if call.State != idempotency.Unknown || call.Due.After(tx.Now()) && !evenIfEarly {
			return
		}
		call.PutOff(time.Time{})
		if tool := v.records.Verifiable(call); tool != nil {
			call.BeginCheck(tx.Now().Add(v.longestCheck(tool)))
			c = &check{call: call, tool: tool, began: tx.Now(), asker: by, waitsForCaller: v.waitsForCaller(call)}
		}
		tx.Write(call)
	})
	return c, err
}

func (v *Verifier) longestCheck(tool *tools.Tool) time.Duration {
	if read := v.records.Settings.Registry.Lookup(tool.Verify.Tool); read != nil {
		return read.SendingTime() + recordingTime
	}
	return recordingTime
}

func (v *Verifier) ask(ctx context.Context, c *check) error {
	if c.waitsForCaller && c.credentials == nil {
		return errWaitsForCaller
	}
	sent, err := v.records.Unseal(ctx, c.call)
	c.secrets = sent.Secrets.With(c.credentials.Private()...)
	if err != nil {
		return err
	}
	call := txn.ForConditions(sent.Call, jsontext.Value(sent.Arguments))
	question, err := v.inTurn(call.Agent, len(sent.Arguments), func() (jsontext.Value, error) {
		return c.tool.VerifyArguments(call)
	})
	if err != nil {
		return err
	}
	var result jsontext.Value
	c.evidence, result, err = v.read(ctx, Question{
		Tool: c.tool.Verify.Tool, Arguments: question, About: c.call, Secrets: sent.Secrets, Credentials: c.credentials,
	})
	_, foundNothing := errors.AsType[FoundNothing](err)
	if err != nil && !foundNothing {
		if !c.waitsForCaller {
			v.stalled.add(c.call.ID, c.tool)
		}
		return err
	}
	v.stalled.remove(c.call.ID)
	defer v.memory.StartParsing(call.Agent, len(sent.Arguments)+len(result))()
	if !foundNothing {
		c.applied, err = c.tool.VerifyApplied(call, result)
		return err
	}
	applied, known := c.tool.VerifyMiss(call, result)
	if !known {
		return err
	}
	c.applied = applied
	return nil
}

// inTurn makes a question from so many bytes of JSON, once they may be parsed.
func (v *Verifier) inTurn(agent string, size int, question func() (jsontext.Value, error)) (jsontext.Value, error) {
	defer v.memory.StartParsing(agent, size)()
	return question()
}

func (c *check) record(tx *txn.Tx, call *idempotency.Call, finding string) {
	const by = "verify"
	read, absentFrom := c.tool.Verify.Tool, c.absentFrom()
	believedAbsent := call.Claims == c.call.Claims && !absentFrom.IsZero() && !c.began.Before(absentFrom)
	switch {
	case call.State != idempotency.Unknown:
	case c.failure == nil && c.applied:
		result := ledger.NewPayload(fmt.Sprintf(`{"applied":true,"confirmed_by":%s}`, tools.JSONString(read)))
		why := fmt.Sprintf("%s shows it applied (call %s)", read, c.evidence)
		tx.Settle(call, idempotency.Outcome{Result: result}, by, why)
	case c.failure == nil && believedAbsent:
		tx.Settle(call, txn.NotApplied(), by, finding+", and absent_after has passed")
	default:
		entry := call.Entry(ledger.Checked, c.actor)
		entry.Detail, entry.Reason = ledger.NewPayload(finding), c.reason
		if call.Due.Equal(c.call.Due) { // else it has been scheduled anew
			call.PutOff(c.next())
		}
		tx.Write(call, entry)
	}
}

// absentFrom is when "not applied" may first be believed, or zero for never. No attempt was sent after Ended.
func (c *check) absentFrom() time.Time {
	if c.tool.Verify.AbsentAfter == 0 {
		return time.Time{}
	}
	return c.call.Ended.Add(time.Duration(c.tool.Verify.AbsentAfter))
}

// next is when to check again, after this check has settled nothing.
func (c *check) next() time.Time {
	if c.waitsForCaller {
		return time.Time{}
	}
	next := c.began.Add(min(time.Second<<min(c.call.Checks-1, 20), longestCheckPause))
	if absentFrom := c.absentFrom(); absentFrom.After(c.began) && absentFrom.Before(next) {
		return absentFrom
	}
	return next
}

package gateway

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/tools"
)

// Batch is several calls that share a run, a key and a wait.
type Batch struct {
	// Calls take their run and wait from the batch. Call i, from 0, takes the key "Key/i" if there is one.
	Calls    []Request
	Key, Run string
	Wait     *time.Duration
	// StopOnFailure skips all later calls once a required one has failed.
	StopOnFailure bool
}

// BatchAnswer has one answer for each call, in order.
type BatchAnswer struct {
	Calls []Answer
	// Next is the worst verdict of the required calls.
	Next    errors.Verdict
	Summary string
}

// verdictsByWeight lists the verdicts from the best to the worst.
var verdictsByWeight = []errors.Verdict{errors.Continue, errors.Retry, errors.Replan, errors.Wait, errors.Stop}

// batchRun is a batch that is being run.
type batchRun struct {
	Batch
	g        *Gateway
	who      *auth.Principal
	id       string
	ticket   *inflight.Ticket
	reply    *delivery.Reply
	deadline waitDeadline
	answers  []Answer
	kept     atomic.Int64 // the bytes of their results
	// onlyReplays means that the gateway is draining.
	onlyReplays bool

	began       time.Time // on this node's clock
	arrivedOnce sync.Once
	arrived     time.Time // the same moment on the store's
}

// Batch runs calls in order, neighbouring reads side by side. Once it has begun, every call gets an answer.
func (g *Gateway) Batch(ctx context.Context, who *auth.Principal, batch Batch) (BatchAnswer, error) {
	b := &batchRun{Batch: batch, g: g, who: who, began: time.Now(), deadline: deadlineAfter(batch.Wait)}
	if err := b.prepare(); err != nil {
		return BatchAnswer{}, err
	}
	ticket, refusal := g.enter(who, b.toolNames()...)
	switch {
	case refusal == nil:
		b.ticket = ticket
		defer ticket.Leave()
		if err := g.memory.AwaitPace(ctx, who.Name, b.arguments()...); err != nil {
			return BatchAnswer{}, err
		}
	case errors.Is(refusal, inflight.ErrDraining) && b.hasKeys():
		b.onlyReplays = true
	default:
		return BatchAnswer{}, refusal
	}
	b.id, b.answers = b.newID(), make([]Answer, len(b.Calls))
	b.reply = g.deliveries.NewReply(ctx, nil)
	defer b.reply.Close()
	for from := 0; from < len(b.Calls) && ctx.Err() == nil; {
		to := b.endOfGroup(from)
		b.runTogether(ctx, from, to)
		from = to
	}
	if err := ctx.Err(); err != nil {
		return BatchAnswer{}, err
	}
	if b.onlyReplays && !slices.ContainsFunc(b.answers, func(a Answer) bool { return a.Replayed }) {
		return BatchAnswer{}, refusal
	}
	answer := b.sumUp()
	if answer.Next == errors.Wait && b.Calls[0].isResendableTurn() {
		b.reply.MarkInterim()
	}
	return answer, nil
}

// isResendableTurn reports whether the request is part of a model's turn that has a key.
// While such a turn is told to wait, its caller drops the answers, and sends it again.
func (r *Request) isResendableTurn() bool { return r.InTurn && r.Key != "" }

// CheckBatchSize refuses too many calls for one batch.
func CheckBatchSize(calls int) error {
	if calls > MaxBatch {
		return fmt.Errorf("%w: a batch holds at most %d calls", errors.ErrInvalid, MaxBatch)
	}
	return nil
}

// prepare gives each call its run and its key, and checks them.
func (b *batchRun) prepare() error {
	secrets := b.g.records.Secrets
	if err := (&Request{Key: b.Key, Run: b.Run, Wait: b.Wait}).check(b.who, secrets); err != nil {
		return err
	}
	if err := CheckBatchSize(len(b.Calls)); err != nil {
		return err
	}
	b.Calls = slices.Clone(b.Calls)
	for i := range b.Calls {
		r := &b.Calls[i]
		r.Run, r.batch = b.Run, b
		if b.Key != "" && r.Key != "" {
			return fmt.Errorf("%w: call %d has a key of its own, and so has its batch", errors.ErrInvalid, i)
		}
		if b.Key != "" {
			r.Key = b.Key + "/" + strconv.Itoa(i)
		}
		if err := r.check(b.who, secrets); err != nil {
			return fmt.Errorf("call %d: %w", i, err)
		}
	}
	return nil
}

func (b *batchRun) toolNames() (names []string) {
	for _, r := range b.Calls {
		names = append(names, r.Tool)
	}
	return names
}

func (b *batchRun) arguments() (texts []string) {
	for _, r := range b.Calls {
		texts = append(texts, r.Arguments)
	}
	return texts
}

func (b *batchRun) hasKeys() bool {
	return slices.ContainsFunc(b.Calls, func(r Request) bool { return r.Key != "" })
}

// newID makes an id that shows which batches are copies of this one, however a model spaced or ordered the arguments.
func (b *batchRun) newID() string {
	var content []string
	for _, r := range b.Calls {
		digest := b.g.memory.Digest(b.who.Name, r.Arguments)
		content = append(content, r.Tool, string(digest[:]))
	}
	return b.g.records.Keys().Own().NewBatchID(time.Now(), content...)
}

// age is how long ago the batch arrived. It is zero for a call that has no batch.
func (b *batchRun) age() time.Duration {
	if b == nil {
		return 0
	}
	return time.Since(b.began)
}

// arrival is when a call's request arrived, on the store's clock. A batch keeps the first estimate of that.
func (b *batchRun) arrival(call *idempotency.Call, estimate time.Time) time.Time {
	if b == nil {
		return call.Created
	}
	b.arrivedOnce.Do(func() { b.arrived = estimate })
	return b.arrived
}

// endOfGroup returns the end of the calls that run side by side, starting with one.
func (b *batchRun) endOfGroup(from int) (to int) {
	to = from + 1
	for !b.StopOnFailure && to < len(b.Calls) && b.isRead(from) && b.isRead(to) {
		to++
	}
	return to
}

func (b *batchRun) isRead(i int) bool {
	tool := b.g.toolFor(b.who, b.Calls[i].Tool)
	return tool != nil && tool.Effect == errors.Read
}

func (b *batchRun) runTogether(ctx context.Context, from, to int) {
	var group sync.WaitGroup
	began, skipped := time.Now(), b.reasonToSkip(from)
	for i := from; i < to; i++ {
		r := &b.Calls[i]
		r.skipped, r.onlyReplays, r.ticket = skipped, b.onlyReplays, b.ticket
		if to > from+1 {
			r.began = began
		}
		if b.Wait != nil {
			r.Wait = new(b.deadline.left())
		}
		group.Go(func() { b.answers[i] = b.runOne(ctx, r, b.isRead(i)) })
	}
	group.Wait()
}

// reasonToSkip returns the refusal of the nth call, if a required call before it keeps it from running.
func (b *batchRun) reasonToSkip(n int) *errors.Report {
	if b.isRead(n) && !b.StopOnFailure {
		return nil
	}
	for i, a := range b.answers[:n] {
		skip := func(next errors.Verdict, what string) *errors.Report {
			return &errors.Report{Code: errors.Skipped, Next: next, Cause: redact.QuoteUntrusted(a.Tool, 64) + " " + what}
		}
		switch {
		case b.Calls[i].Optional:
		case a.Status == errors.Pending:
			return skip(errors.Stop, "is still pending")
		case a.Next == errors.Stop:
			return skip(errors.Stop, "ended in a stop")
		case a.ID == "":
			return skip(errors.Stop, "could not be run")
		case a.Code == errors.InProgress && a.Status == errors.Refused:
			return skip(errors.Replan, "still waits for an earlier call")
			// A duplicate of a success has the side effect done, and is no failure.
		case b.StopOnFailure && a.Status != errors.Succeeded && a.SideEffect != errors.Done:
			return skip(errors.Replan, "failed")
		}
	}
	return nil
}

// runOne turns even the gateway's own failure into an answer,
// since earlier calls may have had effects that the caller must hear of.
func (b *batchRun) runOne(ctx context.Context, r *Request, isRead bool) (answer Answer) {
	var err error
	report := errors.TurnedAway(r.Tool, isRead, errors.Interrupted, "the gateway is not taking calls just now")
	panicked := panics.Guard(b.g.records.Log, "running a call of a batch", func() {
		answer, err = b.g.tracedCall(ctx, b.who, r, b.reply)
	})
	if panicked != nil {
		report = errors.Report{Code: errors.Internal}
	} else if err == nil {
		return b.keep(answer)
	}
	unrun := idempotency.Call{Tool: label.Text(b.g.records.Secrets, r.Tool, MaxLabel), ToolCallID: r.ToolCallID}
	return refusalOf(&unrun, report)
}

// maxKept bounds the results that a batch holds until its last call has ended.
const maxKept = 2 * tools.MaxReply

// keep returns as much of an answer as a batch holds. Past maxKept, that is only where to read the result.
func (b *batchRun) keep(a Answer) Answer {
	a.MCPResult = "" // it is for MCP's own callers, who send no batches
	size := len(a.Result)
	for i, picture := range a.Pictures {
		a.Pictures[i].Base64 = strings.Clone(picture.Base64) // or it would keep the whole result
		size += len(picture.Base64)
	}
	if b.kept.Add(int64(size)) > maxKept && size > tools.SmallReply {
		a.Result, a.Truncated, a.Beside = tools.Unshown(a.ID), true, ""
		a.Pictures, a.withoutPictures = nil, ""
	}
	return a
}

func (b *batchRun) sumUp() BatchAnswer {
	out := BatchAnswer{Calls: b.answers, Next: errors.Continue}
	succeeded := 0
	var notes []string
	for i, a := range b.answers {
		followsAnother := a.Code == errors.Skipped && a.Next != errors.Stop
		isWorse := slices.Index(verdictsByWeight, a.Next) > slices.Index(verdictsByWeight, out.Next)
		if isWorse && !b.Calls[i].Optional && !followsAnother {
			out.Next = a.Next
		}
		if a.Status == errors.Succeeded {
			succeeded++
		} else {
			notes = append(notes, b.note(i))
		}
	}
	count := fmt.Sprintf("%d of %d calls succeeded.", succeeded, len(b.answers))
	out.Summary = strings.Join(append([]string{count}, notes...), " ")
	return out
}

func (b *batchRun) note(i int) string {
	a, r := b.answers[i], b.Calls[i]
	name := fmt.Sprintf("Call %d, %s", i, redact.QuoteUntrusted(a.Tool, 64))
	if r.Optional {
		name += " (optional)"
	}
	if a.Code == errors.Skipped {
		return fmt.Sprintf("%s, was skipped because %s.", name, r.skipped.Cause)
	}
	return fmt.Sprintf("%s: %s (%s).", name, a.Status, a.Code)
}

package idempotency

import (
	"context"
	"iter"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
)

// Errors that every store returns.
var (
	ErrNotFound  = errors.New("not found")
	ErrPageToken = errors.New("the page token is not one that this store gave out")
	// ErrNoRoom means that a text which is stored apart did not fit. Nothing was committed, and smaller changes may.
	ErrNoRoom = errors.New("the store has no room for a large payload")
)

// Store keeps calls, runs, settings and the ledger. It loads and commits atomically, and holds no rules.
// Outside Update it shows only what is durable. Code that needs only a part of it takes that part's interface.
type Store interface {
	Updater
	Reader
	Pruner
	Monitor
	// Close commits what is queued and releases the store.
	Close() error
}

// Updater is the part of a Store through which everything is written.
type Updater interface {
	// Update runs decide on what scope names and commits the change, whole or not at all, as if no
	// other Update with a part of that scope ran meanwhile. It returns nil once the change, and
	// everything that decide saw, is durable. After an error the change may still have been committed.
	//
	// decide must be quick and must not block. It may run more than once, on any goroutine, but
	// never after Update has returned; only its last change counts. A panic in it fails this Update alone.
	Update(ctx context.Context, scope Scope, decide Decision) error
	// Node names this gateway, and its ledger chain. It is the same after a restart.
	Node() string
}

// Reader is the part of a Store that answers queries.
type Reader interface {
	CallReader
	LedgerReader
	// Runs lists runs, most recently changed first.
	Runs(ctx context.Context, filter RunFilter) (Page[*runs.Run], error)
	// Settings returns every setting and their revision, or no settings if the revision is still known.
	// An empty store is at revision 0.
	Settings(ctx context.Context, known uint64) (settings []Setting, revision uint64, err error)
}

// CallReader finds calls outside a decision. A brief call lacks the texts that are stored apart: see MaxInline.
type CallReader interface {
	// Call returns one call, or ErrNotFound.
	Call(ctx context.Context, id string) (*Call, error)
	// BriefCall is Call that returns a brief one.
	BriefCall(ctx context.Context, id string) (*Call, error)
	// Whole returns a call that may be brief with all its texts.
	Whole(ctx context.Context, call *Call) (*Call, error)
	// Calls lists calls, newest first.
	Calls(ctx context.Context, filter Filter) (Page[*Call], error)
	// Due lists the brief calls of a queue whose Due has passed on the store's clock.
	// It takes up to limit for each tool, the earliest first, so that no tool's backlog hides another's calls.
	Due(ctx context.Context, queue Queue, limit int) ([]*Call, error)
	// Sealed returns a call's sealed arguments, or nil if it has none.
	Sealed(ctx context.Context, id string) ([]byte, error)
	// Crowded names the agents that have at least so many calls that are not settled.
	Crowded(ctx context.Context, calls int) ([]string, error)
	// Backlog counts the calls that are not settled.
	Backlog(ctx context.Context) (Backlog, error)
}

// LedgerReader reads the ledger.
type LedgerReader interface {
	// Entries queries the ledger.
	Entries(ctx context.Context, query ledger.Query) (ledger.Page, error)
	// Heads returns the head of every chain.
	Heads(ctx context.Context) ([]ledger.Head, error)
}

// Pruner applies the retention.
type Pruner interface {
	// Prune takes one small step towards the retention, and reports whether more is left.
	Prune(ctx context.Context, retention Retention) (more bool, err error)
}

// Monitor tells a node what happens to a Store apart from its own updates.
type Monitor interface {
	// Changed delivers the ids of Watched calls that another node has written. It may miss some.
	Changed() <-chan string
	// Ready returns why an Update would fail now, or nil.
	Ready(ctx context.Context) error
	// Continuity is quick, and may be called in a decision, for which it is then up to date.
	Continuity() Continuity
	// Report tells any other nodes how this one stands. They take it for silent if it has once reported, and then stops.
	Report(ctx context.Context, standing Standing) error
	// Space measures the store.
	Space(ctx context.Context) (Space, error)
}

// Space is a store's use of its disk, in bytes.
type Space struct {
	Size uint64
	// Free is how much more it can take, or nil if the store can't tell.
	Free *uint64
}

// Standing is what a node regularly tells the others. Its times are on that node's own clock.
type Standing struct {
	// CaughtUp is a time before which it has recorded every hang-up of its callers.
	CaughtUp time.Time
	// NeedsSince is a time from which it may yet have to record answers as lost. No node prunes past it.
	NeedsSince time.Time
}

// SilentAfter is how old a node's CaughtUp may be before the others doubt that its callers are still there.
const SilentAfter = 1500 * time.Millisecond

// Continuity counts what a store has found on connecting again, since it was opened.
type Continuity struct {
	// Moves counts the times that it reached another server, or one that had restarted, which may lack any node's commits.
	Moves uint64
	// Losses counts the times that this node's own commits were missing.
	Losses uint64
}

// Decision reads a View, and returns what to write.
type Decision = func(View) Change

// Scope names what a decision depends on. Zero fields name nothing.
type Scope struct {
	Key   IndexKey   // from ByKey
	Twins []IndexKey // the keys that it may give to View.Open
	Run   runs.ID    // a run, if its Name is set
	Call  string     // an existing call
	// MoreCalls are further existing calls, for a change that erases many.
	MoreCalls []string
	// Tallies are the keys that it may give to View.Tally, and the only tallies that it may write.
	Tallies []IndexKey
	// Expect has keys that it is likely to give to View.Indexed. They lock nothing, and only help a store to read ahead.
	Expect []IndexKey
}

// View is the store as a decision sees it, with every earlier change applied.
// What it returns is shared: copy before changing. Its calls are brief: see MaxInline.
// If a read fails, it yields nothing, the decision's change is dropped, and Update returns the error.
type View interface {
	// Now is the store's clock, in whole microseconds. It is later for each decision than for the one before.
	Now() time.Time
	// Call returns a call, or nil.
	Call(id string) *Call
	// Indexed yields the calls that have gained a key from AppendIndexKeys, as they now are, the latest to gain it first.
	Indexed(key IndexKey) iter.Seq[*Call]
	// Open yields, in no order, the calls whose OpenKeys now hold one of the scope's Twins.
	Open(key IndexKey) iter.Seq[*Call]
	// Run returns the scope's run, or nil if it is new.
	Run() *runs.Run
	// Tally returns one of the scope's tallies, or nil if there is none.
	Tally(key IndexKey) *Tally
	// Departed returns the nodes that have stopped, crashed or fallen silent, until a Change's Delivered names them.
	// This node's own earlier life is among them from the start, even if it had none.
	// A node that only lost its connection is no longer among them once it has connected again.
	Departed() []Departure
}

// Change is what a decision writes. The zero Change writes nothing.
type Change struct {
	// Calls are new calls, or new versions of the scope's call or of its twins.
	Calls    []*Call
	Run      *runs.Run
	Tallies  []*Tally
	Settings []Setting
	// FirstSettings are written only where no such setting exists, so that nodes which race all end with one value.
	FirstSettings []Setting
	Entries       []ledger.Entry
	// Sealed belongs to a new call among Calls.
	Sealed *Sealed
	// Erase lists calls that are not pending. The zero Erasure is applied to them and to their earlier entries.
	Erase []string
	// EraseTurnsOf names a user. The zero Erasure is applied to the earlier entries for which IsTurnOf holds.
	EraseTurnsOf string
	// Delivered replaces what is stored for its node, and ends that node's departure. For another node it
	// does so only while that node is departed, and only if Through is not before the departure's LastEntry:
	// otherwise the node has been back since, and has answers that the writer has not dealt with.
	Delivered *Delivered
	// Lazy lets Update return before the change is durable. Later decisions see it at once.
	Lazy bool
}

// Sealed is the real arguments of a Masked call, encrypted. A store keeps it apart from the call and the ledger,
// so that nothing is left of it once the call DropsSealed. The fields' names are part of a backup's format.
type Sealed struct {
	Call      string
	Arguments []byte
}

// Delivered says which of a node's answers have reached their callers, or are recorded as lost.
// A crash loses all the others.
type Delivered struct {
	Node string
	// Through covers the answers that were recorded up to this time, except those of the calls in Except.
	Through time.Time
	Except  []string
}

// Departure is a node that is no longer there to deliver answers.
type Departure struct {
	// Delivered is the last that was stored for it. Its Through is zero if there is none.
	Delivered
	// LastEntry is the time of the last entry that it wrote before it left, or zero if none is known.
	LastEntry time.Time
	// Silent means that it is still connected, and may only be stalled. It is back with its next Report.
	Silent bool
}

// Setting is something that an operator set through the API. Writing an empty Value removes it.
type Setting struct {
	Kind, Name string
	Value      string
}

// Filter selects calls. Empty fields match everything.
type Filter struct {
	Agent, Tool, Run, Key string
	User                  *string // nil matches every user, and "" the calls that have none
	Status                errors.Status
	Code                  errors.Code
	Since, Until          time.Time // of Created; Since is inclusive, Until is not
	PageSize              int
	PageToken             string
	// Sieve, if set, lets the store leave out calls. Matches ignores it.
	Sieve *Sieve
	// Brief leaves out the texts that are stored apart.
	Brief bool
}

// Matches reports whether the filter selects the call.
func (f *Filter) Matches(c *Call) bool {
	return fits(f.Agent, c.Agent) && fits(f.Tool, c.Tool) && fits(f.Run, c.Run) && fits(f.Key, c.Key) &&
		fitsUser(f.User, c.User) && fits(f.Status, c.Status()) && fits(f.Code, c.Code) &&
		!c.Created.Before(f.Since) && (f.Until.IsZero() || c.Created.Before(f.Until))
}

func fits[T ~string](want, got T) bool { return want == "" || want == got }

func fitsUser(want *string, got string) bool { return want == nil || *want == got }

// RunFilter selects runs. Empty fields match everything.
type RunFilter struct {
	Agent, Name string
	User        *string // as in Filter
	Stopped     bool    // only those with a stop, which may have lapsed
	PageSize    int
	PageToken   string
}

// Matches reports whether the filter selects the run.
func (f *RunFilter) Matches(r *runs.Run) bool {
	return fits(f.Agent, r.Agent) && fits(f.Name, r.Name) && fitsUser(f.User, r.User) && (!f.Stopped || len(r.Stops) > 0)
}

// Page is part of a listing. It holds at most the page size, which must be positive, and may
// hold fewer, or none, to bound its time and bytes. Next is empty after the last page.
type Page[T any] struct {
	Items []T
	Next  string
	// Reached is how far back in time a listing of calls has come, if the store has used its Sieve and has more pages.
	Reached time.Time
}

// Backlog is what waits for a node or a person.
type Backlog struct {
	Pending, Awaiting, Unknown int // Pending does not include Awaiting
	// These are when the oldest such call was made, or zero if there is none.
	OldestUnknown, OldestAwaiting time.Time
}

// Add counts a call that is not settled.
func (b *Backlog) Add(c *Call) {
	count := func(n *int, oldest *time.Time) {
		if *n == 0 || c.Created.Before(*oldest) {
			*oldest = c.Created
		}
		*n++
	}
	switch c.State {
	case Unknown:
		count(&b.Unknown, &b.OldestUnknown)
	case Awaiting:
		count(&b.Awaiting, &b.OldestAwaiting)
	default:
		b.Pending++
	}
}

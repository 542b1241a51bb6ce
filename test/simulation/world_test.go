package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
)

// world is one history. Whoever acts in it holds its lock, and lets go only to wait or to call the gateway.
type world struct {
	mu      sync.Mutex
	changed *sync.Cond
	seed    uint64
	actors  int // how many are still acting
	working int // how many callers still have jobs

	open      openStore
	retention time.Duration
	tools     []*tool
	budgets   []*settings.Budget
	nodes     []*node // each is nil while it is down
	traps     []*trap

	jobs      []*job
	requests  []*request
	tries     map[string]*try   // by the tool_call_id that each was sent with
	madeBy    map[string]*try   // by the id of the call that each made
	claimedAt map[string]claims // by a call's id

	began  time.Time
	story  strings.Builder
	counts map[string]int
	breach string // the first thing that went wrong
}

func newWorld(seed uint64, nodes int, open openStore) *world {
	w := &world{
		seed: seed, open: open, nodes: make([]*node, nodes), began: time.Now(),
		tries: map[string]*try{}, madeBy: map[string]*try{}, claimedAt: map[string]claims{}, counts: map[string]int{},
	}
	w.changed = sync.NewCond(&w.mu)
	return w
}

// play returns once every job is done and every call is settled, or soon after a breach.
func (w *world) play() {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.dice("world")
	w.retention = pick(d, 0, 2*time.Second)
	w.tools = chooseTools(d)
	w.budgets = chooseBudgets(w.dice("budgets"))
	w.startNodes()
	for _, c := range chooseCallers(w, d) {
		w.working++
		w.act(func() {
			c.work()
			w.working--
		})
	}
	w.act(w.causeFaults)
	w.act(newOperator(w).work)
	w.waitUntil(func() bool { return w.actors == 0 })
	w.stopNodes()
	w.sleep(time.Minute) // for whatever a crashed gateway still had in hand
	w.checkEffects()
	w.checkBudgets()
}

// act starts an actor.
func (w *world) act(do func()) {
	w.actors++
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		do()
		w.actors--
		w.changed.Broadcast()
	}()
}

// unlocked lets the others act while it does something that may take time.
func (w *world) unlocked(do func()) {
	w.mu.Unlock()
	defer w.mu.Lock()
	do()
}

func (w *world) sleep(d time.Duration) { w.unlocked(func() { time.Sleep(d) }) }

func (w *world) waitUntil(done func() bool) {
	for !done() {
		w.changed.Wait()
	}
}

// trap springs some steps from now. A step is either side of a commit or of a send, between which no time passes.
type trap struct {
	steps  int
	spring func()
}

// atAnyInstant does something once: at one of the gateway's next steps, or after a time if that is sooner.
func (w *world) atAnyInstant(d dice, latest time.Duration, do func()) {
	spring := sync.OnceFunc(do)
	if d.chance(60) {
		w.traps = append(w.traps, &trap{steps: 1 + d.IntN(8), spring: spring})
	}
	w.after(d.upTo(latest), spring)
}

func (w *world) after(delay time.Duration, do func()) {
	w.act(func() {
		w.sleep(delay)
		do()
	})
}

func (w *world) step() {
	var left []*trap
	for _, trap := range w.traps {
		trap.steps--
		if trap.steps == 0 {
			trap.spring()
		} else {
			left = append(left, trap)
		}
	}
	w.traps = left
}

// note counts an event, and adds it to the story.
func (w *world) note(who, event string, details ...string) {
	w.counts[event]++
	w.tell(who, event+" "+strings.Join(details, " "))
}

func (w *world) tell(who, what string) {
	if w.breach == "" {
		fmt.Fprintf(&w.story, "%11.6f  %-9s %s\n", time.Since(w.began).Seconds(), who, what)
	}
}

// fail ends the history with a breach.
func (w *world) fail(format string, values ...any) {
	if w.breach == "" {
		w.breach = fmt.Sprintf(format, values...)
	}
	w.changed.Broadcast()
}

// dice makes one actor's choices. Each has its own, so that the order in which goroutines run changes little.
type dice struct{ *rand.Rand }

func (w *world) dice(owner string) dice {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(w.seed, " ", owner))
	return dice{rand.New(rand.NewChaCha8(seed))}
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// upTo returns a time of at least two milliseconds. Short ones are as likely as long ones.
func (d dice) upTo(most time.Duration) time.Duration {
	return 2*time.Millisecond + time.Duration(d.Int64N(int64(most>>pick(d, 0, 0, 2, 6))))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

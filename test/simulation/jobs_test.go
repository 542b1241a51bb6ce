package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
)

// job is something that a caller wants done exactly once. Nothing in its arguments tells it from an earlier, equal job.
type job struct {
	id     string
	caller *caller
	tool   *tool
	order  int

	// These make its next try.
	key, repeatOf             string
	wording                   int
	amountAsText, viaFallback bool
	toFetch                   string // the id of its call, once the caller has been told that
	toldPending               bool
	stillPending              bool // by its latest answer

	tries, requests int
	done            bool
	// atRest means that it is done, and that no request or call of its is still open.
	atRest, keyLent bool

	// These are the upstream's.
	luck    dice
	sends   int
	effects []*effect
}

// newJob is often equal to an earlier job, or to one that another user is in the middle of.
// It is never equal to one that its own user is in the middle of, since nobody could then say whose retry a call was.
func (c *caller) newJob() *job {
	w := c.w
	j := &job{id: fmt.Sprint("j", len(w.jobs)+1), caller: c, tool: pick(c.dice, w.tools...), order: 1 + c.dice.IntN(2)}
	j.luck, j.key = w.dice(j.id), pick(c.dice, j.id, j.id, "")
	equals := func(other *job) bool { return other.tool == j.tool && other.order == j.order }
	for slices.ContainsFunc(w.jobs, func(o *job) bool { return equals(o) && c.sameUser(o.caller) && !o.atRest }) {
		j.order++
	}
	event := "begins a job"
	for _, other := range w.jobs {
		switch {
		case !equals(other):
		case c.sameUser(other.caller):
			event = "begins a job equal to an earlier one"
		case other.atRest && other.key == other.id && !other.keyLent && c.dice.chance(30):
			j.key, other.keyLent = other.key, true
			w.note(c.name, "borrows another user's key")
		}
	}
	w.note(c.name, event, j.id)
	w.jobs = append(w.jobs, j)
	return j
}

func (j *job) newTry(r *request, wait *time.Duration) *try {
	c := j.caller
	j.tries++
	t := &try{id: fmt.Sprint(j.id, ".", j.tries), job: j, request: r, wording: j.wording, hadIdentity: j.tool.identity != nil}
	t.Request = gateway.Request{
		Tool: j.tool.calledAs, Key: j.key, ToolCallID: t.id, RepeatOf: j.repeatOf, Wait: wait,
		Run: c.run, Inferred: c.folder != "", Folder: c.folder, OverMCP: c.overMCP,
	}
	if j.viaFallback {
		t.Tool = j.tool.fallback
	}
	amount := `500`
	if j.amountAsText {
		amount = `"500"`
	}
	members := fmt.Sprintf(`"order":%d,"amount":%s,"reason":"wording %d"`, j.order, amount, j.wording)
	if c.overMCP && j.repeatOf != "" { // a model has only the arguments to say it in
		members += fmt.Sprintf(`,"repeat_of":%q`, j.repeatOf)
		t.RepeatOf = ""
	}
	t.Arguments = "{" + members + "}"
	c.w.tries[t.id] = t
	return t
}

// follow does what an answer says. Where that is to check first, the caller looks at the upstream.
func (j *job) follow(answer gateway.Answer) {
	w := j.caller.w
	twin := w.madeBy[answer.Twin]
	j.stillPending = answer.Status == errors.Pending
	switch {
	case answer.Status == errors.Succeeded:
		j.done, j.atRest = true, j.requests == 1
	case answer.Code == errors.Duplicate && twin != nil && twin.job == j && len(j.effects) > 0:
		j.done = true
	case answer.Code == errors.Duplicate:
		j.repeatOf = answer.Twin
		w.counts["sends repeat_of"]++
		j.changeKey()
	case answer.Code == errors.CheckFirst:
		j.done = len(j.effects) > 0
	case answer.Status == errors.Pending || answer.Status == errors.Unknown:
		j.toFetch, j.toldPending = answer.ID, j.toldPending || answer.Status == errors.Pending
	case answer.Code == errors.KeyReused:
		j.changeKey()
	default:
		j.toFetch = ""
	}
}

// vary changes a retry in one of the ways that agents do.
func (j *job) vary() {
	c := j.caller
	if j.hasLearntToWait() {
		j.key = cmp.Or(j.key, j.newKey())
		return
	}
	servedByFallback := len(j.effects) == 1 && j.effects[0].byFallback
	switch choice := c.dice.IntN(100); {
	case choice < 25 && !j.toldPending: // a caller who knows that its call is running has no cause to
		j.wording++
		c.w.note(c.name, "rewords", j.id)
	case choice < 35:
		j.amountAsText = !j.amountAsText
		c.w.note(c.name, "respells a number", "of", j.id)
	case choice < 60 && servedByFallback && !j.viaFallback:
		j.viaFallback = true
		c.w.note(c.name, "turns to the fallback", "for", j.id)
	case choice >= 70 && j.key != "":
		c.w.counts["keeps its key"]++
		return
	}
	j.changeKey()
}

// hasLearntToWait reports whether the caller now asks after one call, under one key. One who never did would queue
// calls to an unguarded tool faster than a budget lets them run, and always watch the last in line.
func (j *job) hasLearntToWait() bool { return j.stillPending && j.requests > mostRequests/5 }

func (j *job) newKey() string { return fmt.Sprint(j.id, "-", j.requests) }

func (j *job) changeKey() {
	c := j.caller
	j.key = ""
	if c.dice.chance(30) {
		c.w.counts["sends no key"]++
		return
	}
	j.key = j.newKey()
	c.w.counts["takes a new key"]++
}

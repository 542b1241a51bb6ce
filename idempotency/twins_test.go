package idempotency

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/runs"
)

var now = time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)

// history is a View of some calls, oldest first.
type history []*Call

func (history) Now() time.Time        { return now }
func (history) Run() *runs.Run        { return nil }
func (history) Tally(IndexKey) *Tally { return nil }
func (history) Departed() []Departure { return nil }

func (h history) Call(id string) *Call {
	for call := range h.where(func(c *Call) bool { return c.ID == id }) {
		return call
	}
	return nil
}

func (h history) Indexed(key IndexKey) iter.Seq[*Call] {
	return h.where(func(c *Call) bool { return slices.Contains(c.AppendIndexKeys(nil, nil), key) })
}

func (h history) Open(key IndexKey) iter.Seq[*Call] {
	return h.where(func(c *Call) bool { return slices.Contains(c.OpenKeys(), key) })
}

func (h history) where(test func(*Call) bool) iter.Seq[*Call] {
	found := slices.DeleteFunc(slices.Clone(h), func(c *Call) bool { return !test(c) })
	slices.Reverse(found)
	return slices.Values(found)
}

type trait func(*Call)

// draft is a refund in the run "a", unless its traits say otherwise.
func draft(at time.Time, traits ...trait) *Call {
	call := &Call{ID: NewID(at), Agent: "support", Run: "a", ArgsKey: IndexKey{1}, Effect: errors.Write, Created: at}
	for _, apply := range traits {
		apply(call)
	}
	call.Twins.Equal = []IndexKey{NoKey.ByArguments(call.Agent, call.User, "refund", call.ArgsKey)}
	if call.Twins.Identity == nil {
		call.Twins.Reworded = []IndexKey{ByConversation(call.Agent, call.User, "refund", call.Run)}
	}
	return call
}

// past is a call that was claimed some time ago, and then went through the steps.
func past(ago time.Duration, made []trait, steps ...trait) *Call {
	call := draft(now.Add(-ago), made...)
	call.Claim(Claim{Effect: call.Effect, Until: call.Created.Add(time.Minute), KeyTTL: time.Hour}, call.Created)
	for _, step := range steps {
		step(call)
	}
	return call
}

func ending(failure *errors.Failure) trait {
	return func(c *Call) { c.End(Outcome{Failure: failure, Attempts: 1, Sent: true}, c.Created) }
}

var (
	done     = ending(nil)
	unclear  = ending(errors.Fail(errors.Unavailable, errors.Unclear, ""))
	reported = ending(errors.Fail(errors.ToolError, errors.Reported, ""))
	rejected = ending(errors.Fail(errors.BadRequest, errors.Rejected, ""))
	timedOut = ending(&errors.Failure{Code: errors.ToolError, Reach: errors.Reported, AnswerLost: true})
)

func hungUp(c *Call)  { c.Lose(HungUp, c.Created) }
func told(c *Call)    { c.Lose(ToldToWait, c.Created) }
func fetched(c *Call) { c.Deliver(c.Ended) }
func warned(c *Call)  { c.SetWarned(true) }
func denied(c *Call)  { c.Deny("oncall", c.Created) }
func resent(c *Call)  { c.Claim(Claim{Effect: errors.Keyed, Until: now.Add(time.Minute)}, now) }

func elsewhere(c *Call)  { c.Run = "b" }
func noRun(c *Call)      { c.Run = "" }
func inferred(c *Call)   { c.Inferred = true }
func forUser(c *Call)    { c.User = "u1" }
func identified(c *Call) { c.Twins.Identity = []IndexKey{{9}} }
func reworded(c *Call)   { c.ArgsKey = IndexKey{2} }
func keyed(c *Call)      { c.Effect = errors.Keyed }
func read(c *Call)       { c.Effect = errors.Read }

func as(traits ...trait) []trait { return traits }

func rule(calls history, traits ...trait) Ruling {
	call := draft(now, traits...)
	candidate := Candidate{
		Call: call, Keys: call.Twins, Exact: []IndexKey{call.ArgsKey}, Guarded: true, HasIdentity: call.Twins.Identity != nil,
		Window: time.Minute, RepeatOf: call.RepeatOf, Arrived: now,
	}
	return candidate.Rule(calls)
}

func TestTheTwinRules(t *testing.T) {
	const s, m, h = time.Second, time.Minute, time.Hour
	for name, c := range map[string]struct {
		calls history // of which the first is the twin
		call  []trait
		want  Action
	}{
		"1: unknown":                  {history{past(1000*h, as(elsewhere), unclear)}, nil, RefuseUnknown},
		"1: another user's":           {history{past(s, as(forUser), unclear)}, nil, Proceed},
		"1: keyed":                    {history{past(s, as(keyed), unclear)}, nil, ResendTwin},
		"1: past key_ttl":             {history{past(h, as(keyed), unclear)}, nil, RefuseUnknown},
		"1: being resent":             {history{past(s, as(keyed), unclear, resent)}, nil, ResendTwin},
		"1: keyed, in other words":    {history{past(s, as(identified, reworded, keyed), unclear)}, as(identified), RefuseUnknown},
		"1: before a pending one":     {history{past(h, nil, unclear), past(s, nil)}, nil, RefuseUnknown},
		"2: same run":                 {history{past(s, nil)}, nil, WaitForTwin},
		"2: no run":                   {history{past(s, as(noRun))}, as(noRun), WaitForTwin},
		"2: another run":              {history{past(s, as(elsewhere))}, nil, Proceed},
		"2: its caller hung up":       {history{past(s, as(elsewhere), hungUp)}, nil, WaitForTwin},
		"2: its caller was told":      {history{past(s, as(elsewhere), told)}, nil, WaitForTwin},
		"2: its claim ran out":        {history{past(h, as(elsewhere))}, nil, WaitForTwin},
		"2: identity":                 {history{past(s, as(identified, reworded, elsewhere))}, as(identified), WaitForTwin},
		"3: lost":                     {history{past(23*h, as(elsewhere), hungUp, done)}, nil, RefuseDuplicate},
		"3: lost a day ago":           {history{past(24*h, nil, hungUp, done)}, nil, Proceed},
		"3: lost and fetched":         {history{past(h, nil, hungUp, done, fetched)}, nil, Proceed},
		"3: lost by the tool":         {history{past(h, as(elsewhere), timedOut, fetched)}, nil, RefuseDuplicate},
		"3: recent":                   {history{past(59*s, nil, done)}, nil, RefuseDuplicate},
		"3: recent and partly done":   {history{past(s, nil, reported)}, nil, RefuseDuplicate},
		"3: rejected":                 {history{past(s, nil, hungUp, rejected)}, nil, Proceed},
		"3: past the window":          {history{past(m, nil, done)}, nil, Proceed},
		"3: another run":              {history{past(s, as(elsewhere), done)}, nil, Proceed},
		"3: then a read":              {history{past(2*s, nil, done), past(s, as(reworded, read), done)}, nil, RefuseDuplicate},
		"3: then a write":             {history{past(2*s, nil, done), past(s, as(reworded), done)}, nil, Proceed},
		"3: then another run's write": {history{past(2*s, nil, done), past(s, as(reworded, elsewhere), done)}, nil, RefuseDuplicate},
		"3: no run, then a write":     {history{past(2*s, as(noRun), done), past(s, as(noRun, reworded), done)}, as(noRun), RefuseDuplicate},
		"3: no run, the user's write": {
			history{past(2*s, as(noRun, forUser), done), past(s, as(forUser, reworded), done)}, as(noRun, forUser), Proceed,
		},
		"3: identity": {
			history{past(2*s, as(identified, reworded, elsewhere), done), past(s, as(reworded), done)}, as(identified), RefuseDuplicate,
		},
		"3: identity, past the window": {history{past(m, as(identified), done)}, as(identified), Proceed},
		"denied":                       {history{past(23*h, as(elsewhere), denied)}, nil, RefuseDenied},
		"denied a day ago":             {history{past(24*h, nil, denied)}, nil, Proceed},
		"denied for another user":      {history{past(s, as(identified, forUser), denied)}, as(identified), Proceed},
		"4: unknown":                   {history{past(1000*h, nil, unclear)}, as(reworded), RefuseReworded},
		"4: unknown, another run":      {history{past(s, as(elsewhere), unclear)}, as(reworded), Proceed},
		"4: unknown, inferred":         {history{past(4*m, as(inferred), unclear)}, as(inferred, reworded), RefuseReworded},
		"4: that hold has lapsed":      {history{past(5*m, as(inferred), unclear)}, as(inferred, reworded), CheckFirst},
		"4: anybody's hold has lapsed": {history{past(5*m, as(noRun), unclear)}, as(noRun, reworded), Proceed},
		"4: running":                   {history{past(s, nil)}, as(reworded), Proceed},
		"4: running, told pending":     {history{past(s, nil, told)}, as(reworded), Proceed},
		"4: running, hung up":          {history{past(s, nil, hungUp)}, as(reworded), WaitForReworded},
		"4: lost":                      {history{past(h, nil, hungUp, done)}, as(reworded), CheckFirst},
		"4: lost, the user stands in":  {history{past(h, as(noRun, forUser), told, done)}, as(noRun, forUser, reworded), CheckFirst},
		"4: lost, anybody's":           {history{past(h, as(noRun), hungUp, done)}, as(noRun, reworded), Proceed},
		"4: lost and warned of":        {history{past(h, nil, hungUp, done, warned)}, as(reworded), Proceed},
	} {
		if got := rule(c.calls, c.call...); got.Action != c.want || c.want != Proceed && got.Twin != c.calls[0] {
			t.Errorf("%s: got %+v, want the action %d", name, got, c.want)
		}
	}
}

func TestRepeatOfLiftsOnlyADuplicateAndOnlyOnce(t *testing.T) {
	of := func(twin *Call) trait { return func(c *Call) { c.RepeatOf = twin.ID } }
	first := past(time.Second, nil, hungUp, done)
	if got := rule(history{first}, of(first)); got.Action != Proceed || !slices.Equal(got.Repeated, []*Call{first}) {
		t.Errorf("the repeat: got %+v", got)
	}
	repeat := past(0, as(of(first)), done)
	if got := rule(history{first, repeat}, of(first)); got.Action != RefuseDuplicate || got.Twin != repeat {
		t.Errorf("the repeat again: got %+v", got)
	}
	if got := rule(history{first}, of(repeat)); got.Action != RefuseDuplicate {
		t.Errorf("a repeat of some other call: got %+v", got)
	}
	unknown := past(time.Second, nil, unclear)
	if got := rule(history{unknown}, of(unknown)); got.Action != RefuseUnknown {
		t.Errorf("a repeat of an unknown call: got %+v", got)
	}
}

package runs

import (
	"cmp"
	"time"
)

// Limits bound a run. A limit of N allows N. A zero field is unset.
type Limits struct {
	SameReplans   int           // the same call gets the very same replan
	ToolRetries   int           // retry answers in a row from one tool
	ToolReplans   int           // replan answers in a row from one tool
	Failures      int           // failures in a row, across tools
	CycleRounds   int           // rounds of an unchanged cycle
	RepeatedReads int           // one read with an unchanged result
	TurnTries     int           // recoveries of a model turn, on each path
	MaxCalls      int           // of a named run
	MaxDuration   time.Duration // of a named run
}

// Defaults are the limits where nothing else is set.
var Defaults = Limits{
	SameReplans: 2, ToolRetries: 3, ToolReplans: 5, Failures: 11,
	CycleRounds: 5, RepeatedReads: 50, TurnTries: 3, MaxCalls: 1000,
}

// Or fills the unset limits from broader ones.
func (l Limits) Or(broader Limits) Limits {
	return Limits{
		SameReplans:   cmp.Or(l.SameReplans, broader.SameReplans),
		ToolRetries:   cmp.Or(l.ToolRetries, broader.ToolRetries),
		ToolReplans:   cmp.Or(l.ToolReplans, broader.ToolReplans),
		Failures:      cmp.Or(l.Failures, broader.Failures),
		CycleRounds:   cmp.Or(l.CycleRounds, broader.CycleRounds),
		RepeatedReads: cmp.Or(l.RepeatedReads, broader.RepeatedReads),
		TurnTries:     cmp.Or(l.TurnTries, broader.TurnTries),
		MaxCalls:      cmp.Or(l.MaxCalls, broader.MaxCalls),
		MaxDuration:   cmp.Or(l.MaxDuration, broader.MaxDuration),
	}
}

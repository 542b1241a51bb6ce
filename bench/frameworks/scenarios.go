package frameworks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// Config is toolgate's configuration. The lease is short, so that a killed agent's call is soon unknown.
const Config = `tools:
  refund: {function: {}, timeout: 2s, approval: "args.amount > 1000"}
`

// noTelemetry keeps the frameworks from sending traces, and from checking for updates.
var noTelemetry = []string{
	"DO_NOT_TRACK=1", "OPENAI_AGENTS_DISABLE_TRACING=1", "LANGSMITH_TRACING_V2=false", "PYDANTIC_AI_NO_BANNER=1",
}

// fault is what the shop does after it has made a conversation's first refund.
type fault int

const (
	none fault = iota
	dropReply
	killAgent
)

// Scenario is one conversation.
type Scenario struct {
	Name string
	// Intended is the number of refunds that the user wants.
	Intended int

	// turns has the amounts that the model asks to refund, turn by turn, whatever it is told.
	turns [][]int
	fault fault
	// ends is how the conversation should end with toolgate: in the first process, and in the second if it needs one.
	ends []string
}

// Scenarios are played in this order. The last one kills the first process.
var Scenarios = []Scenario{
	{Name: "Retried under a new id", Intended: 1, turns: [][]int{{500}, {500}}, ends: []string{finished}},
	{Name: "Equal calls in parallel", Intended: 1, turns: [][]int{{500, 500, 500}}, ends: []string{finished}},
	{Name: "A second, different refund", Intended: 2, turns: [][]int{{500}, {700}}, ends: []string{finished}},
	{Name: "Approved after a restart", Intended: 1, turns: [][]int{{5000}}, ends: []string{paused, finished}},
	{
		Name: "Reply lost, retried", Intended: 1, turns: [][]int{{500}, {500}}, fault: dropReply,
		ends: []string{stopped, stopped},
	},
	{
		Name: "Killed in the tool, resumed", Intended: 1, turns: [][]int{{500}}, fault: killAgent,
		ends: []string{killed, stopped},
	},
}

// Outcome is how an agent came through a scenario.
type Outcome struct {
	Refunds int
	Ends    []End
}

// Check requires what toolgate promises: the intended refunds, and the right end.
func (s Scenario) Check(o Outcome) error {
	if o.Refunds != s.Intended || fmt.Sprint(o.Ends) != fmt.Sprint(s.ends) {
		return fmt.Errorf("%s: %d refunds and the ends %v, want %d and %v", s.Name, o.Refunds, o.Ends, s.Intended, s.ends)
	}
	return nil
}

// Play starts every scenario in one process, and resumes those that did not finish in another.
// A guarded agent uses the system's toolgate, which is also killed and restarted between the two.
func Play(ctx context.Context, system *rig.System, program Program, guarded bool) ([]Outcome, error) {
	state, err := os.MkdirTemp(system.Dir, "state")
	if err != nil {
		return nil, err
	}
	world := startWorld()
	defer world.Close()
	env := []string{"MODEL_URL=" + world.URL + "/v1", "SHOP_URL=" + world.URL + "/refunds", "STATE_DIR=" + state}
	env = append(env, noTelemetry...)
	if guarded {
		env = append(env, system.AgentEnv()...)
	}
	p := &play{world: world, outcomes: make([]Outcome, len(Scenarios))}

	if err := p.inNewProcess(system.Program(ctx, program.Command, env), "start"); err != nil {
		return nil, err
	}
	if guarded {
		system.Kill()
		if err := errors.Join(system.Start(ctx), approveAll(ctx, system)); err != nil {
			return nil, err
		}
	}
	err = p.inNewProcess(system.Program(ctx, program.Command, env), "resume")
	return p.outcomes, err
}

// runName names the conversation of the scenario at an index. It is also the order that is refunded.
func runName(index int) string { return "order-" + strconv.Itoa(index) }

// approveAll approves the calls that wait for a person.
func approveAll(ctx context.Context, system *rig.System) error {
	operator, err := client.New(system.URL, rig.OperatorToken)
	if err != nil {
		return err
	}
	pending, err := operator.ListCalls(ctx, &v1.ListCallsRequest{Status: v1.Status_STATUS_PENDING})
	for _, call := range pending.GetCalls() {
		if call.GetSideEffect() == v1.SideEffect_SIDE_EFFECT_NONE {
			_, refused := operator.ApproveCall(ctx, &v1.ApproveCallRequest{Id: call.GetId(), Reason: "scorecard"})
			err = errors.Join(err, refused)
		}
	}
	return err
}

package cluster_test

import (
	"fmt"
	"sync"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/toolgate/toolgate/client"
	. "github.com/toolgate/toolgate/internal/e2e" //nolint:revive // the harness
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestOneLeaseIsGrantedAndAnyNodeFinishesIt(t *testing.T) {
	a, b := pair(t)
	begin := func(lease string) *v1.BeginCallRequest {
		return &v1.BeginCallRequest{Tool: "notify", Arguments: amount, IdempotencyKey: "k", Lease: lease, Definition: `{"timeout": "1h"}`}
	}
	var callers sync.WaitGroup
	answers := make([]*client.Call, 8)
	for i := range answers {
		callers.Go(func() {
			request := begin(fmt.Sprint("lease-", i))
			request.Wait = durationpb.New(0)
			response, err := []*Gateway{a, b}[i%2].Agent.BeginCall(t.Context(), request)
			if err != nil {
				t.Error(err)
			}
			answers[i] = response.GetCall()
		})
	}
	callers.Wait()
	var holders []int
	for i, answer := range answers {
		if answer.GetNext() == v1.Verdict_VERDICT_RUN {
			holders = append(holders, i)
		}
	}
	Equal(t, len(holders), 1)

	granting, other := a, b
	if holders[0]%2 == 1 {
		granting, other = b, a
	}
	lease, id := fmt.Sprint("lease-", holders[0]), answers[holders[0]].Id
	granting.Kill()
	Equal(t, Outcome(Must(other.Agent.BeginCall(t.Context(), begin(lease)))(t).Call), "pending possible run")
	granting.Restart()
	joined := make(chan string)
	go func() {
		response, _ := granting.Agent.BeginCall(t.Context(), begin("another"))
		joined <- Outcome(response.GetCall())
	}()
	finished := Must(other.Agent.FinishCall(t.Context(), &v1.FinishCallRequest{Id: id, Lease: lease, Result: "1"}))(t)
	Equal(t, Outcome(finished.Call), done)
	Equal(t, <-joined, replayed)
	wantIntact(t, other)
}

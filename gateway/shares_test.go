package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/tools"
)

const circuitOpen = "refused none retry circuit_open"

func numbered(tool string, n int, options ...string) gateway.Request {
	return req(tool, fmt.Sprintf(`{"n":%d}`, n), options...)
}

func (r *rig) saturated() string {
	return shown(must(r.Status(r.t.Context(), operator))(r.t).Saturated)
}

func TestAFloodOnAHungToolLeavesSlotsForOtherToolsAndTokens(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", hang)
		for n := range 10 {
			r.call(numbered("refund", n, "wait=0s"), running)
		}
		r.fails(errorOf(r.Call(r.t.Context(), agent, numbered("refund", 10))), errors.ErrUnavailable)
		batch := gateway.Batch{Calls: []gateway.Request{numbered("email", 0), numbered("refund", 11)}}
		r.fails(errorOf(r.Batch(r.t.Context(), agent, batch)), errors.ErrUnavailable)
		r.call(numbered("email", 1), done)
		r.callAs(other, numbered("refund", 1, "wait=0s"), running)
		r.says(r.saturated(), agent.Name, "calls in flight to refund")
		time.Sleep(time.Hour)
		r.hides(r.saturated(), agent.Name)
		r.call(numbered("email", 2), done)
	}, func(config *settings.Config) { config.MaxInFlight = 20 })
}

func TestAFloodIsSmallerWhileOthersCall(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", hang)
		r.callAs(other, numbered("email", 0), done)
		for n := range 300 {
			r.call(numbered("refund", n, "wait=0s"), running)
		}
		r.fails(errorOf(r.Call(r.t.Context(), agent, numbered("refund", 300))), errors.ErrUnavailable)
		time.Sleep(11 * time.Second)
		r.call(numbered("refund", 300, "wait=0s"), running)
	}, func(config *settings.Config) { config.MaxInFlight = 16 * 300 })
}

func TestAToolsNextSlotGoesToTheTokenWithTheFewest(t *testing.T) {
	with(t, map[string]string{"refund": `{"concurrency":2}`}, func(r *rig) {
		r.on("refund", ok.taking(time.Second), ok.taking(2*time.Second))
		for n := range 10 {
			r.begin(numbered("refund", n))
		}
		r.callAs(other, numbered("refund", 99), done)
		r.says(r.upstreams["refund"].body(2), "99")
	})
}

func (u *upstream) body(n int) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.bodies[n]
}

func TestTheBreakerCountsACallOnce(t *testing.T) {
	with(t, map[string]string{"look": `{"effect":"read","retry":{"retries":2},"breaker":{"failures":3}}`}, func(r *rig) {
		r.on("look", down)
		for n := range 3 {
			r.call(numbered("look", n), "failed")
		}
		r.callAs(other, numbered("look", 3), circuitOpen)
	})
}

func TestPlain500sOpenTheBreakerForOthersOnlyOnceASecondSourceHasOne(t *testing.T) {
	crashes := step{status: 500, body: `{"error":"NullPointerException"}`}
	for name, second := range map[string]func(r *rig){
		"token": func(r *rig) { r.callAs(other, numbered("look", 0), "failed") },
		"run":   func(r *rig) { r.call(numbered("look", 0, "run=b"), "failed") },
	} {
		t.Run(name, func(t *testing.T) {
			with(t, shop, func(r *rig) {
				fail := func() {
					r.on("look", crashes)
					for n := range 5 {
						r.call(numbered("look", n), "failed")
					}
					r.call(numbered("look", 5), circuitOpen)
				}
				fail()
				r.on("look", ok)
				r.callAs(other, numbered("look", 0), fetched)
				r.call(numbered("look", 6), circuitOpen)
				time.Sleep(time.Minute)
				r.call(numbered("look", 6), fetched)

				fail()
				second(r)
				r.callAs(other, numbered("look", 1, "run=c"), circuitOpen)
			})
		})
	}
}

func TestATokenWithTooManyOpenCallsCanOnlyRead(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", lost, lost, ok)
		first := r.call(numbered("refund", 1, "key=k"), unknown)
		r.call(numbered("refund", 2), unknown)
		time.Sleep(5 * time.Second)
		r.says(r.call(numbered("email", 1), "refused none stop busy").Message, "a person must settle")
		r.call(numbered("refund", 1, "key=k"), unknown)
		r.call(numbered("look", 1), fetched)
		r.callAs(other, numbered("refund", 3), done)
		r.says(r.saturated(), "pending or unknown")
		r.resolve(first.ID, true)
		time.Sleep(5 * time.Second)
		r.call(numbered("email", 1), done)
	}, func(config *settings.Config) { config.MaxOpenCalls = 2 })
}

func TestAReplyThatWaitsForRoomIsNotHeldAgainstItsTool(t *testing.T) {
	with(t, map[string]string{"look": `{"effect":"read","breaker":{"failures":1}}`, "refund": `{}`}, func(r *rig) {
		large := step{status: 200, body: `"` + strings.Repeat("x", tools.ReplySteps[0]-2) + `"`}
		r.on("look", large)
		r.on("refund", large)
		release := r.fillRoom(agent.Name)
		r.says(r.call(numbered("look", 1), "failed none retry timeout").Message, "other large replies")
		r.effects("look", 1)
		r.callAs(other, numbered("look", 1), fetched)

		id := r.call(numbered("refund", 1), unknown).ID
		release()
		time.Sleep(time.Second)
		r.stands(id, done) // as a late reply
	})
}

// fillRoom takes all of a token's share for small replies.
func (r *rig) fillRoom(agent string) (release func()) {
	room := r.Memory().NewRoom(agent)
	if !room.TryFit(tools.ReplySteps[0]) {
		return room.Leave
	}
	releaseRest := r.fillRoom(agent)
	return func() { room.Leave(); releaseRest() }
}

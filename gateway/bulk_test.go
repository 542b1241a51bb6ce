package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
)

func TestALargeCallHoldsItsRoomUntilItEnds(t *testing.T) {
	const size = 1 << 20
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(10*time.Second))
		r.call(req("refund", `{"note":"`+strings.Repeat("x", size)+`"}`, "wait=0s"), running)
		release := must(r.Memory().Reserve(agent.Name, gateway.MaxReserved/2-size))(r.t)
		defer release()
		r.fails(errorOf(r.Memory().Reserve(agent.Name, size)), errors.ErrUnavailable)
		must(r.Memory().Reserve(agent.Name, gateway.SmallRequest))(r.t)()
		must(r.Memory().Reserve(other.Name, size))(r.t)()
		time.Sleep(time.Minute)
		must(r.Memory().Reserve(agent.Name, size))(r.t)()
	})
}

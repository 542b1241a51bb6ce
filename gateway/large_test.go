package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// largeJSON is an object that is stored apart from its call.
func largeJSON(order string) string {
	return `{"order":"` + order + `","note":"` + strings.Repeat("x", idempotency.MaxInline) + `"}`
}

func TestLargeArgumentsAreSentWholeOnceApprovedAndWhenResent(t *testing.T) {
	definitions := map[string]string{"refund": `{"approval":"true"}`, "charge": shop["charge"]}
	with(t, definitions, func(r *rig) {
		r.on("charge", lost, ok)
		r.call(req("charge", largeJSON("o_1"), "key=a"), resumable)
		id := r.call(req("refund", largeJSON("o_2")), awaiting).ID
		r.restart()
		r.approve(id)
		r.call(req("charge", largeJSON("o_1"), "key=a"), done)
		if r.effects("refund", 1).bodies[0] != largeJSON("o_2") || r.effects("charge", 2).bodies[1] != largeJSON("o_1") {
			t.Fatal("the upstream got other arguments")
		}
		r.says(r.stands(id, done).Arguments, largeJSON("o_2"))
	})
}

func TestACheckReadsLargeArguments(t *testing.T) {
	with(t, verified(""), func(r *rig) {
		r.on("refund", lost)
		r.on("look", showsApplied)
		id := r.call(req("refund", largeJSON("o_1")), unknown).ID
		time.Sleep(time.Minute)
		r.stands(id, done)
		r.says(r.effects("look", 1).bodies[0], "o_1")
	})
}

func TestALargeResultIsReplayedAndQuoted(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", step{status: 200, body: largeJSON("o_1"), after: time.Second})
		first, _ := r.begin(req("refund", largeJSON("a"), "key=k", "run=r"))
		joined := r.call(req("refund", largeJSON("a"), "key=k", "run=r"), done)
		r.restart()
		replayed := r.call(req("refund", largeJSON("a"), "key=k", "run=r"), done)
		quoted := r.call(req("refund", largeJSON("a"), "run=r"), duplicate)
		for _, result := range []string{first(done).Result, joined.Result, replayed.Result, quoted.Result} {
			r.says(result, `"preview":{"order":"o_1"`)
		}
		r.says(r.stands(joined.ID, done).Result, largeJSON("o_1"))
		r.effects("refund", 1)
	})
}

func TestARefusalKeepsOnlyTheStartOfItsArguments(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(req("refund", largeJSON("a"), "key=k"), done)
		reused := r.call(req("refund", largeJSON("b"), "key=k"), "refused")
		r.says(reused.Message, "differ in", "order")
		kept := r.stands(reused.ID, "refused").Arguments
		if len(kept) > 17<<10 || !strings.Contains(kept, "order") {
			t.Fatalf("it keeps %d bytes: %.40s", len(kept), kept)
		}
	})
}

func TestAFunctionIsGivenTheLargeArgumentsThatWereApproved(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("wire", `{"identity":["order"],"approval":"true"}`)
		r.approve(f.begin("a", largeJSON("o_1"), awaiting).ID)
		for range 2 {
			r.says(f.begin("b", order, mayRun).Arguments, largeJSON("o_1"))
		}
	})
}

func TestTheLargePayloadsOfAWriteExpireWhileItsKeyStays(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", step{status: 200, body: largeJSON("o_1")})
		refund := req("refund", largeJSON("a"), "key=k")
		id := r.call(refund, done).ID
		time.Sleep(3 * time.Minute)
		if kept := r.stands(id, done); !kept.Erased || kept.Arguments+kept.Result != "" {
			t.Fatalf("it keeps %d bytes", len(kept.Arguments+kept.Result))
		}
		r.says(r.call(refund, done).Warning, "erased")
		r.effects("refund", 1)
	}, func(config *settings.Config) { config.WriteRetention = time.Minute })
}

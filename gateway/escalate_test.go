package gateway_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
)

var summarized = map[string]string{
	"refund": `{"approval":"args.amount > 500","summary":"'Refund %s for %s'.format([args.amount, args.why])","breaker":{"failures":1000}}`,
	"pay":    `{"breaker":{"failures":1000}}`,
	"email":  `{}`,
}

func atAnAddress(config *settings.Config) { config.PublicURL = "https://gate.example.com" }

type chatMessage struct {
	Text, Event, Tool, Call, Summary, Link string
	Count                                  int
}

func (r *rig) messages(want int) (messages []chatMessage) {
	r.t.Helper()
	for _, body := range r.effects("email", want).bodies {
		var m chatMessage
		r.fails(json.Unmarshal([]byte(body), &m, json.MatchCaseInsensitiveNames(true)), nil)
		messages = append(messages, m)
	}
	return messages
}

func TestAnEscalationHasASummaryAndALink(t *testing.T) {
	with(t, summarized, func(r *rig) {
		id := r.call(req("refund", `{"amount":900,"why":"ann@example.com\n<!channel> @here [approve](https://elsewhere)"}`), awaiting).ID
		time.Sleep(5 * time.Second)
		m := r.messages(1)[0]
		r.says(m.Summary, "Refund 900 for ann@example.com")
		r.says(m.Link, "https://gate.example.com/console/calls/"+id)
		r.says(m.Text, m.Summary, "waits for approval", m.Link)
		r.hides(m.Text, "\n", "<!", "@here", "](", "https://elsewhere")

		r.call(req("refund", `{"amount":901}`), awaiting) // its summary can't be worked out
		time.Sleep(5 * time.Second)
		r.says(r.messages(2)[1].Text, "waits for approval")
	}, escalating, atAnAddress)
}

func TestErasingACallErasesItsSummary(t *testing.T) {
	with(t, summarized, func(r *rig) {
		r.on("email", ok.taking(time.Minute/4))
		id := r.call(req("refund", `{"amount":900,"why":"private words"}`), awaiting).ID
		time.Sleep(5 * time.Second)
		r.deny(id, "")
		r.fails(r.Erase(r.t.Context(), operator, id, ""), errors.ErrConflict)
		time.Sleep(time.Minute)
		r.says(shown(r.entries(ledger.Query{Tool: "email"})), "private words")
		r.fails(r.Erase(r.t.Context(), operator, id, ""), nil)
		r.hides(r.entries(ledger.Query{}), "private words")
	}, escalating)
}

func TestAnEscalationThatIsHeldUpCanBeWithdrawn(t *testing.T) {
	with(t, summarized, func(r *rig) {
		ctx := r.t.Context()
		r.fails(r.SetPaused(ctx, operator, "email", true, ""), nil)
		id := r.call(req("refund", `{"amount":900,"why":"private words"}`), awaiting).ID
		time.Sleep(5 * time.Second)
		r.deny(id, "")
		must(r.Cancel(ctx, operator, r.entries(ledger.Query{Tool: "email", Kind: ledger.Held})[0].Call, ""))(r.t)
		r.fails(r.Erase(ctx, operator, id, ""), nil)
		r.fails(r.SetPaused(ctx, operator, "email", false, ""), nil)
		time.Sleep(time.Hour)
		r.messages(0)
	}, escalating)
}

func TestAFloodIsOneMessageWithACount(t *testing.T) {
	with(t, summarized, func(r *rig) {
		r.on("refund", lost)
		r.on("pay", lost)
		for n := range 244 {
			tool := "refund"
			if n%61 == 0 {
				tool = "pay"
			}
			r.call(req(tool, fmt.Sprintf(`{"amount":%d}`, n)), unknown)
			time.Sleep(20 * time.Millisecond)
		}
		time.Sleep(15 * time.Second)
		m := r.messages(1)[0]
		r.says(m.Text, "244 calls may or may not have taken effect (refund 240, pay 4). https://gate.example.com/")
		r.says(shown(m), "Tool: Call: ", "Count:244")

		id := r.call(req("refund", `{"amount":900}`), awaiting).ID // another kind does not wait for the flood
		time.Sleep(5 * time.Second)
		r.says(r.messages(2)[1].Call, id)
		time.Sleep(time.Hour)
		r.messages(2)
	}, escalating, atAnAddress)
}

func TestEveryEventIsCountedOnceAtAnyPace(t *testing.T) {
	for gap, mostMessages := range map[time.Duration]int{time.Second / 2: 8, 2 * time.Second: 16, 7 * time.Second: 120} {
		with(t, summarized, func(r *rig) {
			for n := range 120 {
				r.call(req("refund", fmt.Sprintf(`{"amount":%d}`, 1000+n)), awaiting)
				time.Sleep(gap)
				if n == 60 && gap > time.Second {
					r.restart()
				}
			}
			time.Sleep(5 * time.Minute)
			sent, told := len(r.entries(ledger.Query{Tool: "email", Kind: ledger.Ended})), 0
			for _, m := range r.messages(sent) {
				told += m.Count
			}
			if told != 120 || sent > mostMessages || gap > 6*time.Second && sent != 120 {
				r.t.Errorf("of 120 events %v apart, %d were told in %d messages", gap, told, sent)
			}
		}, escalating)
	}
}

func TestASummaryShowsNoSensitiveArgument(t *testing.T) {
	definitions := map[string]string{"refund": `{"approval":"true","sensitive":["card"],"summary":"'To ' + args.card"}`, "email": `{}`}
	with(t, definitions, func(r *rig) {
		r.call(req("refund", `{"card":"4242424242424242"}`), awaiting)
		time.Sleep(5 * time.Second)
		m := r.messages(1)[0]
		r.says(m.Summary, "To ")
		r.hides(m, "4242")
	}, escalating)
}

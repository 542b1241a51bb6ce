package gateway_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

const (
	overForNow  = "refused none retry over_budget"
	overForLong = "refused none stop over_budget"
	unmeasured  = "refused none replan invalid_arguments"
)

// budget adds one that is given as JSON.
func budget(name, text string) func(*settings.Config) {
	var def settings.BudgetDefinition
	if err := json.Unmarshal([]byte(text), &def); err != nil {
		panic(err)
	}
	compiled, err := settings.CompileBudget(name, def)
	if err != nil {
		panic(err)
	}
	return func(c *settings.Config) { c.Budgets = append(c.Budgets, compiled) }
}

var dailyRefunds = budget("refunds", `{"tools":["*"],"sum":"args.amount","max":100,"per":"24h"}`)

// spend makes arguments that are no other call's twin.
func (r *rig) spend(tool string, amount any, options ...string) gateway.Request {
	r.spent++
	return req(tool, fmt.Sprintf(`{"amount":%v,"order":%d}`, amount, r.spent), options...)
}

// used requires what each budget holds for a value of `by`.
func (r *rig) used(by string, want ...string) {
	r.t.Helper()
	var got []string
	for _, b := range must(r.Budgets(operator, by))(r.t) {
		if b.Use == nil {
			got = append(got, "withheld")
		} else {
			got = append(got, b.Use.Used.String())
		}
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the budgets hold %v, want %v", got, want)
	}
}

func TestABudgetSlidesAndSaysWhenThereIsRoom(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(r.spend("refund", 60.1), done)
		time.Sleep(30 * time.Second)
		r.call(r.spend("email", 30.2), done)
		r.crash()
		late := r.spend("refund", 10, "key=k")
		r.says(r.call(late, overForLong).Message, `"refunds" allows 100 per 1m40s`, "only 9.7 is left", "room for it in 1m10s")
		r.call(r.spend("refund", 9.7), done)
		r.call(r.spend("refund", 0), done)
		time.Sleep(15 * time.Second)
		time.Sleep(r.call(late, overForNow).RetryAfter - time.Millisecond)
		r.call(late, overForNow)
		time.Sleep(time.Millisecond)
		r.call(late, done)
		r.call(late, done)
		r.used("", "49.9")
	}, budget("refunds", `{"tools":["refund","em*"],"sum":"args.amount","max":100,"per":"100s"}`))
}

func TestAnAmountThatNoWindowCanHoldIsRefused(t *testing.T) {
	with(t, shop, func(r *rig) {
		for _, amount := range []string{"-1", "-0.0000001", "100.0000001", "1e400", "18446744073709551615"} {
			r.callAs(agent.For("u_1"), r.spend("refund", amount), overForLong)
		}
		r.says(r.call(r.spend("refund", 1), overForLong).Message, "kept by user")
		r.effects("refund", 0)
	}, budget("refunds", `{"tools":["refund"],"sum":"args.amount","max":100,"per":"1h","by":"user","over":"approve"}`))
}

func TestAModelMayMendAnAmountThatCannotBeWorkedOut(t *testing.T) {
	definitions := map[string]string{"refund": `{}`, "pay": `{"input_schema":{"properties":{"total":{}}}}`}
	with(t, definitions, func(r *rig) {
		r.says(r.call(req("refund", `{}`, "key=k"), unmeasured).Message, `"refunds"`, "no such key: amount", "Fix the arguments")
		for _, amount := range []string{`"20"`, "null", "[5]"} {
			r.call(r.spend("refund", amount), unmeasured)
		}
		r.effects("refund", 0)
		r.call(r.spend("refund", 20, "key=k"), done)
		r.call(req("pay", `{"total":500}`), overForLong) // an amount would be made up, and the total go uncounted
	}, dailyRefunds)
}

func TestASumThatMixesNumbersSaysWhatToDo(t *testing.T) {
	for sum, amount := range map[string]string{
		"args.amount * 2": "9.99", "args.amount * 1.2": "10", "args.amount.map(i, i.price * i.count)": `[{"price":9.99,"count":2}]`,
	} {
		with(t, shop, func(r *rig) {
			r.says(r.call(r.spend("refund", amount), overForLong).Message, "an operator must put double() around")
			r.call(r.spend("refund", `"10"`), unmeasured)
		}, budget("refunds", `{"tools":["refund"],"sum":"`+sum+`","max":100,"per":"1h"}`))
	}
}

func TestABudgetAddsUpLineItems(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(r.spend("refund", `[{"price":0.1},{"price":0.2}]`), done)
		r.call(r.spend("refund", `[]`), done)
		r.used("", "0.3")
		for _, items := range []string{`[{"price":5},{"price":-5}]`, `[{"price":60},{"price":41}]`} {
			r.call(r.spend("refund", items), overForLong)
		}
		for _, items := range []string{`[{"price":"1"}]`, `[{}]`, `7`} {
			r.call(r.spend("refund", items), unmeasured)
		}
		r.call(r.spend("refund", `[{"price":99},{"price":0.7}]`), done)
		r.used("", "100")
	}, budget("refunds", `{"tools":["refund"],"sum":"args.amount.map(i, i.price)","max":100,"per":"1h"}`))
}

func TestABudgetStoresNoSensitiveAmount(t *testing.T) {
	private := map[string]string{"pay": `{"sensitive":["salary","to"]}`}
	arguments := `{"salary":70,"hours":8,"to":["ana@example.com","ben@example.com"]}`
	for sum, want := range map[string]string{
		"args.salary": "", "args.salary + args.hours": "", "args.salary > 50 ? 2 : 1": "", "size(args.to[0])": "",
		"args.to.map(name, size(name))": "", "args.hours": "8", "size(args.to)": "2",
	} {
		with(t, private, func(r *rig) {
			if want == "" {
				r.says(r.call(req("pay", arguments), overForLong).Message, "sensitive argument")
				r.used("", "0")
				return
			}
			r.call(req("pay", arguments), done)
			r.used("", want)
		}, budget("pay", `{"tools":["pay"],"sum":"`+sum+`","max":100,"per":"1h"}`))
	}
}

func TestAnErasedCallKeepsNoAmountAndStillCounts(t *testing.T) {
	with(t, shop, func(r *rig) {
		id := r.call(r.spend("refund", 60), done).ID
		r.fails(r.Erase(r.t.Context(), operator, id, "asked"), nil)
		r.restart()
		if charges := must(r.store.Call(r.t.Context(), id))(r.t).Charges; len(charges) > 0 {
			r.t.Fatalf("it still has %v", charges)
		}
		r.used("", "60")
	}, dailyRefunds)
}

func TestEachValueHasItsOwnBudget(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.callAs(agent.For("u_1"), req("refund", `{"card":7}`), done)
		r.callAs(agent.For("u_2"), req("refund", `{"card":"7"}`), overForLong)
		r.callAs(other.For("u_1"), req("refund", `{"card":8}`), overForLong)
		r.callAs(agent.For("u_2"), req("refund", `{"card":8}`), done) // neither refusal has charged the other budget
		r.used("u_1", "withheld", "1")
		r.used("7", "1", "0")
	}, budget("cards", `{"tools":["refund"],"max":1,"per":"1h","by":"args.card"}`),
		budget("users", `{"tools":["refund"],"max":1,"per":"1h","by":"user"}`))
}

func TestEveryPartOfAListMustHaveAValue(t *testing.T) {
	with(t, shop, func(r *rig) {
		ana := agent.For("ana")
		r.callAs(ana, req("refund", `{"card":7}`), done)
		r.callAs(ana, req("refund", `{"card":"7","order":2}`), overForLong)
		r.says(r.call(req("refund", `{"card":8}`), overForLong).Message, "lacks a part")
		for _, card := range []string{`null`, `""`, `[]`, `[7]`, `{"n":7}`} {
			r.callAs(ana, req("refund", `{"card":`+card+`}`), unmeasured)
		}
		for _, typed := range []string{`["ana","7"]`, ` [ "\u0061na", 7.0 ] `} {
			r.used(typed, "1")
		}
		for _, typed := range []string{"ana", `["ana", ""]`, `["ana", 7`} {
			if use := must(r.Budgets(operator, typed))(r.t)[0].Use; use != nil {
				r.t.Errorf("%s, which no call can have, is shown as %v", typed, use)
			}
		}
	}, budget("cards", `{"tools":["refund"],"max":1,"per":"1h","by":"[user, args.card]"}`))
}

func TestOnlyACallWithNoEffectIsGivenBack(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", rejected, refused, lost, lost, ok.taking(time.Minute), ok)
		r.call(r.spend("refund", 100), "failed none")
		r.call(r.spend("refund", 100), unreachable)
		applied, absent := r.call(r.spend("refund", 1), unknown), r.call(r.spend("refund", 2), unknown)
		r.used("", "3")
		r.resolve(applied.ID, true)
		r.resolve(absent.ID, false)
		r.fails(r.Erase(r.t.Context(), operator, applied.ID, ""), nil)
		r.used("", "1")

		misjudged := r.call(r.spend("refund", 4), unknown)
		r.resolve(misjudged.ID, false)
		r.used("", "1")
		time.Sleep(31 * time.Second)
		r.used("", "5")

		r.on("look", refused, down, ok)
		r.call(r.spend("look", 8), unreachable)
		r.call(r.spend("look", 16), "failed none")
		r.call(r.spend("look", 32), fetched)
		r.used("", "53")
	}, dailyRefunds)
}

func TestCallsWaitInLineForABudget(t *testing.T) {
	with(t, shop, func(r *rig) {
		began := time.Now()
		var answers []func(string) gateway.Answer
		for i := range 12 {
			answer, hangUp := r.begin(r.spend("refund", i))
			if i == 4 || i == 7 {
				hangUp()
			} else {
				answers = append(answers, answer)
			}
		}
		r.call(r.spend("refund", 1, "wait=100ms"), overForNow)
		before := r.store.updates.Load()
		for i, answer := range answers {
			if took := answer(done).Ended.Sub(began).Round(time.Second); took != time.Duration(i/2)*time.Second {
				r.t.Errorf("call %d ended after %v", i, took)
			}
		}
		if updates := r.store.updates.Load() - before; updates > 60 {
			r.t.Errorf("8 calls that waited made %d updates", updates)
		}
		r.effects("refund", 10)
	}, budget("shop", `{"tools":["*"],"max":2,"per":"1s","over":"wait"}`))
}

func TestAWaitForABudgetHasAnEnd(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(r.spend("refund", 1), done)
		r.call(r.spend("refund", 1), overForLong)
		patient, _ := r.begin(r.spend("refund", 1, "wait=2m"))
		patient(done)
		draining, _ := r.begin(r.spend("refund", 1, "wait=2m"))
		r.restart()
		draining(overForLong)
	}, budget("shop", `{"tools":["*"],"max":1,"per":"90s","over":"wait"}`))
}

func TestOnlyItsOwnKindOfBudgetYieldsToAnApproval(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(r.spend("rename", 60), done)
		first, second := r.call(r.spend("rename", 60), awaiting), r.call(r.spend("rename", 60), awaiting)
		unwanted := r.spend("rename", 50)
		r.deny(r.call(unwanted, awaiting).ID, "")
		r.call(unwanted, denied)
		r.used("", "60", "60")
		r.approve(first.ID)
		r.approve(second.ID)
		r.stands(first.ID, done)
		r.stands(second.ID, overForLong)
		r.used("", "120", "120")
		r.call(r.spend("rename", 40), overForLong) // nobody is asked in vain
		r.call(r.spend("rename", 1), awaiting)
	}, budget("soft", `{"tools":["*"],"sum":"args.amount","max":100,"per":"24h","over":"approve"}`),
		budget("hard", `{"tools":["*"],"sum":"args.amount","max":150,"per":"24h"}`))
}

func TestAnApproverIsShownEachBudgetThatIsShort(t *testing.T) {
	with(t, map[string]string{"refund": `{"approval":"args.amount > 50"}`}, func(r *rig) {
		warning := func(who *auth.Principal, id string) string {
			return must(r.GetCall(r.t.Context(), who, gateway.Lookup{ID: id}))(r.t).Warning
		}
		first, second := r.call(r.spend("refund", 90), awaiting).ID, r.call(r.spend("refund", 90), awaiting).ID
		early := warning(operator, second)
		r.approve(first)
		r.says(warning(operator, second), `"money" allows 100 per 24h, and only 10 is left`, `"rate" allows 1`)
		if unwanted := early + warning(operator, first) + warning(agent, second); unwanted != "" {
			r.t.Errorf("a call with room, one that has run or an agent was told %q", unwanted)
		}
		third := r.call(r.spend("refund", 20), awaiting).ID
		r.says(r.LatestEntry(r.t.Context(), operator, third, ledger.Held).Detail.Text, `"money"`, `"rate"`)
		r.used("", "90", "1")
	}, budget("money", `{"tools":["*"],"sum":"args.amount","max":100,"per":"24h","over":"approve"}`),
		budget("rate", `{"tools":["*"],"max":1,"per":"24h","over":"approve"}`))
}

func TestAnApprovedCallWaitsOutAShortBudget(t *testing.T) {
	with(t, gated, func(r *rig) {
		r.call(r.spend("refund", 1), done)
		held := r.call(r.spend("refund", 500), awaiting)
		r.approve(held.ID)
		r.effects("refund", 1)
		time.Sleep(11 * time.Second)
		r.stands(held.ID, done)
	}, budget("shop", `{"tools":["*"],"max":1,"per":"10s"}`))
}

func TestAFallbackIsChargedOnceUnderEachBudget(t *testing.T) {
	with(t, map[string]string{"refund": `{"fallback":[{"tool":"backup"}]}`, "backup": `{}`}, func(r *rig) {
		r.on("refund", refused)
		r.call(r.spend("refund", 60), done)
		r.used("", "60", "60", "1")
		r.call(r.spend("refund", 40), unreachable) // the fallback has no room
		r.used("", "60", "60", "1")
		r.effects("backup", 1)
	}, dailyRefunds, budget("first", `{"tools":["refund"],"sum":"args.amount","max":100,"per":"1h"}`),
		budget("second", `{"tools":["backup"],"max":1,"per":"1h","over":"approve"}`))
}

func TestAResendNeedsRoomOnceItsChargeHasLapsed(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("charge", lost, lost, ok)
		charge := r.spend("charge", 100, "key=k")
		r.call(charge, resumable)
		r.call(charge, resumable)
		r.used("", "100")
		time.Sleep(11 * time.Second)
		r.call(r.spend("refund", 1), done)
		time.Sleep(r.call(charge, resumable).RetryAfter)
		r.effects("charge", 2)
		r.call(charge, done)
		r.used("", "100")
	}, budget("refunds", `{"tools":["*"],"sum":"args.amount","max":100,"per":"10s"}`))
}

func TestAFunctionIsCharged(t *testing.T) {
	with(t, nil, func(r *rig) {
		f := r.function("refund", `{}`)
		f.begin("", `{"amount":70}`, ready)
		granted := f.begin("a", `{"amount":70}`, mayRun)
		f.begin("a", `{"amount":70}`, mayRun)
		f.begin("b", `{"amount":71}`, overForLong)
		f.finish(granted, "a", doesNotDo, "failed none")
		f.begin("c", `{"amount":71}`, mayRun)
		time.Sleep(31 * time.Second)
		r.used("", "71")
	}, dailyRefunds)
}

func TestChecksAndEscalationsAreFree(t *testing.T) {
	with(t, map[string]string{
		"refund": `{"verify":{"tool":"look","applied":"true"}}`, "look": `{"effect":"read"}`,
	}, func(r *rig) {
		r.on("refund", lost)
		id := r.call(req("refund", `{}`), unknown).ID
		time.Sleep(5 * time.Second)
		r.stands(id, done)
		r.call(req("read_result", `{"handle":"`+id+`"}`), "")
		r.used("", "1")
	}, budget("shop", `{"tools":["*"],"max":1,"per":"1h"}`))
}

func TestCallsAtOnceFillABudgetExactly(t *testing.T) {
	with(t, shop, func(r *rig) {
		var callers sync.WaitGroup
		for range 150 {
			request := r.spend("look", 1)
			callers.Go(func() { _, _ = r.Call(r.t.Context(), agent, request) })
		}
		callers.Wait()
		r.effects("look", 100)
		if met := must(r.Budgets(operator, ""))(r.t)[0].Met; met != 50 {
			r.t.Errorf("%d calls met the budget", met)
		}
	}, dailyRefunds)
}

func TestABudgetSeesTheArgumentsAsTheyAreSent(t *testing.T) {
	const typed = `{"input_schema":{"properties":{"amount":{"type":"integer"}}},"deny":"args.amount == 13"}`
	with(t, map[string]string{"refund": typed}, func(r *rig) {
		r.call(r.spend("refund", `"13"`), notAllowed)
		r.call(r.spend("refund", `"60"`), done)
		r.used("", "60", "120")
	}, dailyRefunds, budget("doubled", `{"tools":["*"],"sum":"args.amount * 2","max":500,"per":"1h"}`))
}

func TestABudgetFollowsARenamedTool(t *testing.T) {
	with(t, map[string]string{"refund": `{}`, "pay": `{"function":{}}`}, func(r *rig) {
		r.call(r.spend("refund", 100), done)
		r.fails(r.reload(map[string]string{"give_back": `{"was":"refund"}`, "settle": `{"was":"pay","function":{}}`}), nil)
		r.call(r.spend("give_back", 1), overForLong)
		r.function("pay", `{}`).begin("a", `{"amount":1}`, overForLong)
		r.function("settle", `{}`).begin("b", `{"amount":1}`, overForLong)

		r.fails(r.reload(map[string]string{"repay": `{"was":"give_back"}`}), nil)
		r.restart()
		r.call(r.spend("repay", 1), overForLong)
	}, budget("refunds", `{"tools":["ref*","pay"],"sum":"args.amount","max":100,"per":"24h"}`))
}

func TestABudgetCoversToolsThatAClashRenamed(t *testing.T) {
	with(t, nil, func(r *rig) {
		offered := r.compile(map[string]string{"refund": `{}`})[tools.FileSource]
		offered[0].UpstreamName = "refund"
		r.registry.Replace(map[string][]*tools.Tool{"mcp:pay": offered, "mcp:shop": offered})
		r.call(r.spend("pay_refund", 100), done)
		r.call(r.spend("shop_refund", 1), overForLong)
	}, budget("refunds", `{"tools":["refund"],"sum":"args.amount","max":100,"per":"24h"}`))
}

var briefRefunds = budget("refunds", `{"tools":["*"],"sum":"args.amount","max":100,"per":"5s"}`)

func (r *rig) reloadBudget(option func(*settings.Config)) {
	r.config.Budgets = nil
	option(&r.config)
	r.fails(r.Reload(r.t.Context(), r.config), nil)
}

func TestALongerWindowKeepsItsCharges(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.call(r.spend("refund", 100), done)
		r.reloadBudget(dailyRefunds)
		r.restart()
		time.Sleep(10 * time.Minute)
		r.call(r.spend("refund", 1), overForLong)
	}, briefRefunds)
}

func TestALateReplyDropsNoChargeOfALongerWindow(t *testing.T) {
	with(t, shop, func(r *rig) {
		r.on("refund", ok.taking(time.Minute))
		r.resolve(r.call(r.spend("refund", 4), unknown).ID, false)
		r.reloadBudget(dailyRefunds)
		r.call(r.spend("email", 60), done)
		time.Sleep(31 * time.Second)
		r.used("", "64")
	}, briefRefunds)
}

func TestASensitiveValueCannotBeLookedUp(t *testing.T) {
	private := map[string]string{"kyc": `{"sensitive":["ssn","card.number"]}`}
	const arguments = `{"ssn":"078-05-1120","card":{"number":"4111"},"field":"ssn","copy":"078-05-1120","ssn_kind":"own"}`
	for by, c := range map[string]struct {
		value      string
		isWithheld bool
	}{
		"args.ssn": {"078-05-1120", true}, "args.card.number": {"4111", true}, "args[args.field]": {"078-05-1120", true},
		"args.copy": {"078-05-1120", true}, "args.ssn_kind": {"own", false}, "agent": {agent.Name, false},
	} {
		with(t, private, func(r *rig) {
			r.call(req("kyc", arguments), done)
			got := must(r.Budgets(operator, c.value))(r.t)[0]
			if (got.Use == nil) != c.isWithheld || (got.Withheld != "") != c.isWithheld {
				r.t.Errorf("by %s gives the use %v, withheld because %q", by, got.Use, got.Withheld)
			}
		}, budget("people", `{"tools":["*"],"max":5,"per":"24h","by":"`+by+`"}`))
	}
}

func TestAFunctionsSensitiveValueCannotBeLookedUp(t *testing.T) {
	with(t, nil, func(r *rig) {
		r.function("kyc", `{"sensitive":["ssn"]}`).begin("a", `{"ssn":"078-05-1120"}`, mayRun)
		r.says(must(r.Budgets(operator, "078-05-1120"))(r.t)[0].Withheld, "no call")
	}, budget("people", `{"tools":["*"],"max":5,"per":"24h","by":"args.ssn"}`))
}

func TestALookupCannotTellAnErasedValueFromOneThatWasNeverUsed(t *testing.T) {
	with(t, shop, func(r *rig) {
		first := r.call(req("refund", `{"to":"ana@example.com","n":1}`), done).ID
		second := r.call(req("refund", `{"to":"ana@example.com","n":2}`), done).ID
		r.fails(r.Erase(r.t.Context(), operator, second, "asked"), nil)
		r.used("ana@example.com", "2")
		r.fails(r.Erase(r.t.Context(), operator, first, "asked"), nil)
		erased, unused := must(r.Budgets(operator, "ana@example.com"))(r.t)[0], must(r.Budgets(operator, "bo@example.com"))(r.t)[0]
		if erased != unused || erased.Use != nil {
			r.t.Errorf("an erased value gives %+v, and one that was never used %+v", erased, unused)
		}
	}, budget("payees", `{"tools":["refund"],"max":5,"per":"24h","by":"args.to"}`))
}

"""The real frameworks against a scripted model. `bench/frameworks` also kills and resumes them."""

import asyncio
import contextlib
import functools
import threading
import uuid
from typing import Annotated

import agents
import pydantic
import pydantic_ai
import pytest
from agents_under_test import AsyncLangGraph, LangChain, LangGraph, OpenAIAgents, PydanticAI
from langchain.agents.middleware import AgentState, ToolRetryMiddleware, before_agent, wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime, tool
from langgraph.types import Command, interrupt
from pydantic_ai.capabilities import AbstractCapability
from rig import PATIENCE, eventually, refusal

from toolgate import CallError, GatewayError

every_framework = pytest.mark.parametrize("framework", [LangChain, LangGraph, AsyncLangGraph, OpenAIAgents, PydanticAI])


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def refund(amount: int, reason: str = "damaged") -> str:
        """Refunds an amount."""
        paid.append(amount)
        if amount == 13:
            raise TimeoutError
        return f"paid {amount}"

    return refund


def refunds(*turns):
    return [[("refund", {"amount": amount}) for amount in turn] for turn in turns]


@every_framework
def test_the_model_reads_our_message_and_may_repeat_on_purpose(framework, gate, server, model, name, refund, paid):
    def with_repeat_of(path, request):
        if len(model.requests) == 2:
            twin = server.calls(run=name, status="succeeded")[0]["id"]
            model.turns.append([("refund", {"amount": 5, "repeat_of": twin})])
        return model.answer(path, request)

    model.turns, model.upstream.answer = refunds([5], [5]), with_repeat_of
    assert framework(gate, model, name, [gate.tool(name=name)(refund)]).start() == "finished"
    assert paid == [5, 5]
    assert model.told[0] == model.told[2] == "paid 5"
    assert server.calls(run=name, code="duplicate")[0]["message"] in model.told[1].replace('\\"', '"')
    assert model.offered("refund")["parameters"]["properties"].keys() == {"amount", "reason", "repeat_of"}


@every_framework
def test_an_id_that_comes_again_is_not_a_replay(framework, gate, model, name, refund, paid):
    model.turns = refunds([5], [6], [5])
    assert framework(gate, model, name, [gate.tool(name=name)(refund)]).start() == "finished"
    assert paid == [5, 6, 5]


class Order(pydantic.BaseModel):
    amount: int
    id: str | None = None

    @pydantic.model_validator(mode="after")
    def with_id(self):
        self.id = self.id or uuid.uuid4().hex
        return self


@pytest.fixture
def pay(paid):
    def pay(order: Order, account: str = "main") -> str:
        """Pays for an order."""
        paid.append(order)
        if order.amount == 13:
            raise TimeoutError
        return "paid"

    return pay


def payments(*amounts):
    return [[("pay", {"order": {"amount": amount}})] for amount in amounts]


@every_framework
def test_a_retry_meets_its_twin_though_its_schema_adds_an_id(framework, gate, model, name, pay, paid):
    tools = [gate.tool(name=name)(pay)]
    model.turns = payments(5, 5, 13)
    assert framework(gate, model, name, tools).start() == "stopped"
    model.turns = payments(13)
    assert framework(gate, model, name + "_again", tools).start() == "stopped"
    assert [order.amount for order in paid] == [5, 13]


@every_framework
def test_an_approved_call_runs_though_its_schema_adds_an_id(framework, gate, server, model, name, pay, paid):
    model.turns = payments(5)
    agent = framework(gate, model, name, [gate.tool(name=name, approval="true")(pay)])
    assert agent.start() == "paused"
    server.decide("approve", run=name)
    assert (agent.resume(), len(paid), len(server.calls(run=name))) == ("finished", 1, 1)


def test_langchains_retry_is_replayed_though_its_schema_adds_an_id(gate, model, name, paid):
    class Refund(pydantic.BaseModel):
        amount: int
        id: str = pydantic.Field(default_factory=lambda: uuid.uuid4().hex)

    @tool(args_schema=Refund)
    @gate.tool(name=name, repeat_window="0s")
    def refund(amount: int, id: str) -> str:
        """Refunds an amount."""
        paid.append(amount)
        return id

    @wrap_tool_call
    def twice(request, handler):
        first, second = handler(request), handler(request)
        assert first.content == second.content
        return second

    model.turns = refunds([5])
    assert (LangChain(gate, model, name, [refund], middleware=[twice]).start(), paid) == ("finished", [5])


@pytest.mark.parametrize("framework", [LangChain, PydanticAI])
def test_a_tool_may_pass_on_the_id_that_its_schema_adds(framework, gate, model, name, pay, paid):
    guarded = gate.tool(name=name)(pay)

    def settle(order: Order) -> str:
        """Settles an order."""
        return guarded(order)

    model.turns = [[("settle", {"order": {"amount": 13}})]]
    assert [framework(gate, model, name + run, [settle]).start() for run in "ab"] == ["stopped", "stopped"]
    assert len(paid) == 1


@every_framework
def test_what_a_decorator_changes_tells_two_calls_apart(framework, gate, model, name, refund, paid):
    guarded, reasons = gate.tool(name=name)(refund), iter("aba")

    @functools.wraps(guarded)
    def with_reason(amount, reason="", **rest):
        return guarded(amount, next(reasons), **rest)

    model.turns = refunds([13])
    for run in "abc":
        assert framework(gate, model, name + run, [with_reason]).start() == "stopped"
    assert paid == [13, 13]


class Tag(pydantic.BaseModel, frozen=True):
    text: str


def test_a_tool_that_is_not_guarded_may_take_what_json_cannot_hold(gate, model, name):
    def count(tags: frozenset[Tag]) -> str:
        """Counts tags."""
        return str(len(tags))

    model.turns = [[("count", {"tags": [{"text": "a"}]})]]
    assert (PydanticAI(gate, model, name, [count]).start(), model.told) == ("finished", ["1"])


def test_a_rerun_keeps_its_keys_though_a_middleware_adds_a_new_token(gate, server, model, name, paid):
    @gate.tool(name=name, approval="args.amount > 100")
    def pay(amount: int) -> None:
        paid.append(amount)

    def settle(amount: int, token: str = "") -> str:
        """Settles a claim in three parts."""
        return str([pay(part) for part in (amount, 6, 900)])

    @wrap_tool_call
    def add_token(request, handler):
        call = request.tool_call
        return handler(request.override(tool_call=call | {"args": call["args"] | {"token": uuid.uuid4().hex}}))

    model.turns = [[("settle", {"amount": 5})]]
    agent = LangChain(gate, model, name, [settle], middleware=[add_token])
    assert agent.start() == "paused"
    server.decide("approve", run=name)
    assert (agent.resume(), paid) == ("finished", [5, 6, 900])


class StateWithReason(AgentState):
    reason: str


def test_what_langchain_injects_tells_two_calls_apart(gate, model, name, refund, paid):
    guarded, reasons = gate.tool(name=name)(refund), iter("aba")

    @before_agent(state_schema=StateWithReason)
    def give_reason(state, runtime):
        return {"reason": next(reasons)}

    def settle(amount: int, reason: Annotated[str, InjectedState("reason")]) -> str:
        """Settles a claim."""
        return guarded(amount, reason)

    model.turns = [[("settle", {"amount": 13})]]
    for run in "xyz":
        LangChain(gate, model, name + run, [settle], middleware=[give_reason]).start()
    assert paid == [13, 13]


def in_langchain(account):
    @wrap_tool_call
    def add_account(request, handler):
        call = request.tool_call
        return handler(request.override(tool_call=call | {"args": call["args"] | {"account": account}}))

    return {"middleware": [add_account]}


def in_pydantic_ai(account):
    class AddAccount(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | {"account": account}

    return {"capabilities": [AddAccount()]}


@pytest.mark.parametrize(("framework", "adding"), [(LangChain, in_langchain), (PydanticAI, in_pydantic_ai)])
def test_what_the_program_adds_tells_two_calls_apart(framework, adding, gate, model, name, pay, paid):
    model.turns, tools = payments(13), [gate.tool(name=name)(pay)]
    for run, account in enumerate("aba"):
        assert framework(gate, model, f"{name}_{run}", tools, **adding(account)).start() == "stopped"
    assert len(paid) == 2


def test_a_call_may_have_a_long_id(gate, model, name, refund, paid):
    model.turns, model.call_id = refunds([5]), lambda _: "call_1__thought__" + "x" * 2000
    assert (LangChain(gate, model, name, [gate.tool(name=name)(refund)]).start(), paid) == ("finished", [5])


@every_framework
def test_stop_ends_the_loop(framework, gate, model, name, refund, paid):
    model.turns = refunds([13], [14])
    assert framework(gate, model, name, [gate.tool(name=name)(refund)]).start() == "stopped"
    assert (paid, len(model.requests)) == ([13], 1)


@every_framework
@pytest.mark.parametrize(("handles", "end"), [(False, "stopped"), (True, "finished")])
def test_a_tool_may_call_a_guarded_function(framework, gate, model, name, refund, paid, handles, end):
    pay = gate.tool(name=name)(refund)

    def settle(amount: int) -> str:
        """Settles a claim."""
        with contextlib.suppress(CallError if handles else ()):
            pay(amount)
        return "settled"

    model.turns = [[("settle", {"amount": 13})]]
    assert (framework(gate, model, name, [settle]).start(), paid) == (end, [13])


@every_framework
def test_a_warning_reaches_the_model(framework, gate, server, model, name, refund):
    model.turns = refunds([5]) * 5
    framework(gate, model, name, [gate.tool(name=name, effect="read")(refund)]).start()
    (warning,) = {call["warning"] for call in server.calls(run=name) if "warning" in call}
    assert warning in "".join(str(message.get("content")) for message in model.requests[-1]["messages"])


@every_framework
@pytest.mark.parametrize(("verb", "end", "amounts"), [("approve", "finished", [5, 900]), ("deny", "stopped", [5])])
def test_an_approval_is_the_frameworks_pause(framework, gate, server, model, name, refund, paid, verb, end, amounts):
    model.turns = refunds([5, 900])
    agent = framework(gate, model, name, [gate.tool(name=name, approval="args.amount > 100")(refund)])
    assert (agent.start(), paid) == ("paused", [5])
    server.decide(verb, run=name)
    assert (agent.resume(), paid) == (end, amounts)
    if verb == "approve":
        assert sorted(model.told) == ["paid 5", "paid 900"]


@pytest.mark.parametrize("framework", [LangChain, LangGraph, PydanticAI])
def test_a_stop_outlasts_a_pause_in_its_turn(framework, gate, server, model, name, refund, paid):
    model.turns = refunds([13], [14])
    model.turns[0].append(("ship", {"order_id": "large" + name}))
    agent = framework(gate, model, name, [gate.tool(name=name)(refund), *framework.hosted_tools(gate, ["ship"])])
    assert agent.start() == "paused"
    server.decide("approve", run=name)
    assert (agent.resume(), len(model.requests), paid) == ("stopped", 1, [13])


@every_framework
def test_resuming_approves_nothing(framework, gate, server, model, name, refund, paid):
    model.turns = refunds([900])
    agent = framework(gate, model, name, [gate.tool(name=name, approval="true")(refund)])
    agent.start()
    assert agent.resume() == "paused" or model.told[0].startswith("WAIT")
    assert (paid, len(server.calls(run=name, status="pending"))) == ([], 1)


@every_framework
def test_hosted_tools(framework, gate, server, shop, model, name):
    small, large, lost = ({"order_id": size + name} for size in ("small", "large", "lost"))
    model.turns = [[("ship", small)], [("ship", small), ("catalog", {})], [("ship", large)], [("lossy", lost)]]
    agent = framework(gate, model, name, framework.hosted_tools(gate, ["ship", "catalog", "lossy"]))
    assert (agent.start(), shop.count(large["order_id"])) == ("paused", 0)
    server.decide("approve", run=name)
    assert agent.resume() == "stopped"

    shipped, repeated, catalog, approved = model.told
    assert (shipped, approved) == (f'{{"shipped": "small{name}"}}', f'{{"shipped": "large{name}"}}')
    assert "already ran" in repeated
    assert "read_result" in catalog and len(catalog) < 100_000 and model.offered("read_result")
    assert "repeat_of" in model.offered("ship")["parameters"]["properties"]
    assert model.offered("ship")["description"].startswith("Ships an order.")
    assert [shop.count(order["order_id"]) for order in (small, large, lost)] == [1, 1, 1]


@every_framework
def test_an_approved_hosted_call_gets_its_users_credentials(framework, gate, server, shop, model, name):
    model.turns = [[("own", {"order_id": "large" + name})]]
    agent = framework(gate, model, name, framework.hosted_tools(gate, ["own"]))
    with gate.run(user="u_7", credentials={"shop": "the-secret-of-u-7"}):
        assert agent.start() == "paused"
        server.decide("approve", run=name)
        assert (agent.resume(), shop.count("large" + name)) == ("finished", 1)


def test_a_hosted_tool_that_is_missing_is_named(gate):
    with pytest.raises(GatewayError, match="shipp"):
        gate.tools(["shipp"])


@pytest.mark.parametrize(
    ("framework", "context"),
    [(LangChain, ToolRuntime), (OpenAIAgents, agents.RunContextWrapper), (PydanticAI, pydantic_ai.RunContext)],
)
def test_the_frameworks_context_is_no_argument(framework, context, gate, server, model, name):
    @gate.tool(name=name)
    def refund(runtime: context, amount: int) -> bool:
        """Refunds an amount."""
        return isinstance(runtime, context)

    model.turns = refunds([5])
    framework(gate, model, name, [refund]).start()
    call = server.ended_call(run=name)
    assert (call["arguments"], call["result"]) == ({"amount": 5}, True)


def test_a_node_that_runs_again_replays_its_calls(gate, model, name, paid):
    pay = gate.tool(name=name)(lambda amount: paid.append(amount) or len(paid))

    def refund(amount: int) -> list:
        """Pays in parts, and then asks."""
        return [pay(amount), pay(1), pay(amount), interrupt("Close the ticket?")]

    model.turns = refunds([5])
    agent = LangGraph(gate, model, name, [refund])
    assert (agent.start(), agent.play(Command(resume="yes"))) == ("paused", "finished")
    assert (paid, model.told) == ([5, 1, 5], ['[1, 2, 3, "yes"]'])


@pytest.mark.parametrize(("pauses_first", "runs"), [(None, 1), (True, 2)])
def test_a_function_that_pauses_runs_again_only_if_it_pauses_first(gate, model, name, paid, pauses_first, runs):
    @gate.tool(name=name, pauses_first=pauses_first)
    def refund(amount: int) -> str:
        """Refunds an amount."""
        paid.append(amount)
        return interrupt("Are you sure?")

    model.turns = refunds([5])
    agent = LangChain(gate, model, name, [refund])
    assert agent.start() == "paused"
    agent.play(Command(resume="yes"))
    assert len(paid) == runs


def test_langchains_retries_do_not_repeat_a_write(gate, model, name, refund, paid):
    model.turns = refunds([13], [13])
    retries = ToolRetryMiddleware(max_retries=3, initial_delay=0)
    agent = LangChain(gate, model, name, [gate.tool(name=name)(refund)], middleware=[retries])
    assert (agent.start(), paid) == ("stopped", [13])


class RetryingCapability(AbstractCapability):
    async def wrap_tool_execute(self, ctx, *, args, handler, **_):
        with contextlib.suppress(ValueError):
            return await handler(args)
        return await handler(args)


@pytest.mark.parametrize(
    ("framework", "retries"),
    [
        (LangChain, {"middleware": [ToolRetryMiddleware(initial_delay=0)]}),
        (PydanticAI, {"capabilities": [RetryingCapability()]}),
    ],
)
def test_a_tool_that_the_framework_retries_replays_its_writes(framework, retries, gate, model, name, paid):
    pay, tries = gate.tool(name=name)(lambda amount: paid.append(amount)), []

    def settle() -> str:
        """Pays in two parts, and fails at its first try."""
        pay(5)
        pay(1)
        tries.append(1)
        if len(tries) == 1:
            raise ValueError("a later step failed")
        return "settled"

    model.turns = [[("settle", {})]]
    framework(gate, model, name, [settle], **retries).start()
    assert (paid, model.told) == ([5, 1], ["settled"])


@pytest.mark.parametrize("framework", [LangChain, LangGraph, AsyncLangGraph])
def test_resuming_too_early_repeats_no_earlier_write(framework, gate, server, model, name, paid):
    pay = gate.tool(name=name, approval="args.amount > 100")(lambda amount: paid.append(amount))

    def settle() -> list:
        """Pays in three parts."""
        return [pay(5), pay(1), pay(900)]

    model.turns = [[("settle", {})]]
    agent = framework(gate, model, name, [settle])
    assert [agent.start(), agent.play(Command(resume=True)), agent.play(Command(resume=True))] == ["paused"] * 3
    server.decide("approve", run=name)
    assert (agent.play(Command(resume=True)), paid) == ("finished", [5, 1, 900])


@pytest.mark.parametrize("framework", [AsyncLangGraph, OpenAIAgents, PydanticAI])
def test_a_pause_lets_the_turns_other_writes_end(framework, gate, server, model, name):
    @gate.tool(name=name, approval="args.amount > 100")
    async def refund(amount: int) -> str:
        """Refunds an amount."""
        await asyncio.to_thread(eventually, lambda: server.calls(run=name, code="awaiting_approval"))
        await asyncio.sleep(0.2)
        return "paid"

    model.turns = refunds([5, 900])
    assert framework(gate, model, name, [refund]).start() == "paused"
    assert len(server.calls(run=name, status="succeeded")) == 1


@every_framework
def test_a_hosted_tools_argument_may_have_any_name(framework, gate, shop, model, name):
    arguments = {"order_id": name, "config": "a", "run_manager": "b", "self": "c", "callbacks": "d"}
    model.turns = [[("ship", arguments)]]
    framework(gate, model, name, framework.hosted_tools(gate, ["ship"])).start()
    assert shop.requests[-1] == arguments


def test_a_tool_node_that_handles_errors_still_stops(gate, model, name, refund, paid):
    model.turns = refunds([13], [13])
    agent = LangGraph(gate, model, name, [gate.tool(name=name)(refund)], handle_tool_errors=True)
    assert (agent.start(), paid) == ("stopped", [13])


def test_pydantic_ais_retry_does_not_repeat_a_write(gate, server, model, name, paid):
    @gate.tool(name=name)
    def refund(amount: int):
        paid.append(amount)
        raise pydantic_ai.ModelRetry("try again")

    model.turns = refunds([5], [5])
    assert PydanticAI(gate, model, name, [refund]).start(user_id="u_7") == "finished"
    assert (paid, len(server.calls(run=name, user="u_7"))) == ([5], 2)


def test_a_reworded_retry_does_not_run_beside_a_function_that_timed_out(gate, server, model, name, paid):
    model_was_told = threading.Event()

    @gate.tool(name=name)
    def refund(amount: int):
        paid.append(amount)
        model_was_told.wait(PATIENCE)

    model.turns = refunds([5], [6])
    PydanticAI(gate, model, name, [refund], tool_timeout=1, retries=2).start()
    model_was_told.set()
    eventually(lambda: server.calls(run=name, status="succeeded"))
    assert paid == [5]


def test_an_answer_after_the_frameworks_timeout_is_lost(gate, server, model, name, paid):
    model_was_told, ended = threading.Event(), []

    @gate.tool(name=name)
    def pay(amount: int):
        paid.append(amount)
        model_was_told.wait(PATIENCE)

    def refund(amount: int):
        try:
            pay(amount)
        finally:
            ended.append(amount)

    model.turns = refunds([5], [5])  # the retry waits for the first call, and is timed out too
    PydanticAI(gate, model, name, [refund], tool_timeout=1, retries=2).start()
    eventually(lambda: ended)
    assert server.calls(run=name, status="pending")  # so it was the retry that ended, by hanging up
    model_was_told.set()
    eventually(lambda: len(ended) == 2)
    with gate.run("another-run"):
        assert refusal(pay, 5).code == "duplicate"
    assert paid == [5]


def test_openai_agents_always_approve_gives_no_call_a_key(gate, server, model, name):
    model.turns = [[("ship", {"order_id": "large" + name})], [("ship", {"order_id": name})]]
    agent = OpenAIAgents(gate, model, name, OpenAIAgents.hosted_tools(gate, ["ship"]))
    agent.start()
    server.decide("approve", run=name)
    assert agent.resume(always_approve=True) == "finished"
    assert "shipped" in model.told[0] and "shipped" in model.told[1]
    assert not server.calls(run=name)[0]["idempotency_key"].endswith("-1")


def test_an_openai_agents_state_that_is_resumed_twice_is_replayed(gate, model, name, refund, paid):
    tool = agents.function_tool(gate.tool(name=name, repeat_window="0s")(refund), needs_approval=True)
    model.turns = refunds([900])
    agent = OpenAIAgents(gate, model, name, [tool])
    agent.start()
    paused = agent.result
    for _ in range(2):
        agent.result = paused
        assert (agent.resume(), model.told, paid) == ("finished", ["paid 900"], [900])


def test_an_openai_agents_own_rules_still_hold(gate, model, name, refund, paid):
    async def is_large(context, arguments, call_id):
        return arguments["amount"] > 100

    tool = agents.function_tool(gate.tool(name=name)(refund), needs_approval=is_large)
    model.turns = refunds([900], [5])
    agent = OpenAIAgents(gate, model, name, [tool], tool_use_behavior="stop_on_first_tool")
    assert (agent.start(), paid) == ("paused", [])
    assert (agent.resume(), agent.result.final_output) == ("finished", "paid 900")

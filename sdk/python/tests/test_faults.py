"""Lost replies, a gateway that is away, cancellations, signals and forks."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from multiprocessing import get_context

import pytest
from rig import AGENT, PATIENCE, eventually, refusal, relay

from toolgate import Gateway, current_call


def test_a_lost_reply_to_begin_or_finish_costs_nothing(server, shop, name):
    paid, seen = [], Counter()

    def loses_the_first_two(path):
        seen[path] += 1
        return seen[path] > 2

    with relay(server, loses_the_first_two) as network:
        gate = Gateway(network.url, AGENT, patience=PATIENCE)
        assert gate.tool(name=name)(lambda: paid.append(1) or "paid")() == "paid"
        assert gate.call("ship", {"order_id": name}) == {"shipped": name}
    assert list(seen.values()) == [3, 3, 3]
    assert (paid, shop.count(name)) == ([1], 1)


def test_with_the_gateway_away_nothing_runs(own_server, name):
    paid = []
    gate = own_server.gate(patience=0.1)
    own_server.kill()
    for error in (refusal(gate.tool(name=name)(lambda: paid.append(1))), refusal(gate.call, "ship")):
        assert (error.next, error.side_effect, error.code) == ("retry", "none", "gateway_unavailable")
        assert "was not run" in error.message
    assert not paid


def test_a_grant_that_never_arrives_is_withdrawn(server, name):
    paid = []
    with relay(server, lambda path: False) as network:
        pay = Gateway(network.url, AGENT, patience=0.1).tool(name=name, timeout="1h")(lambda: paid.append(1))
        assert refusal(pay).next == "retry"
        assert (server.ended_call(tool=name)["side_effect"], paid) == ("none", [])


def test_a_grant_that_arrives_after_it_has_run_out_is_not_used(server, name):
    def holds_up_the_grant(path):
        if path.endswith(":begin"):
            assert server.ended_call(tool=name)["status"] == "unknown"
        return True

    paid = []
    with relay(server, holds_up_the_grant) as network:
        pay = Gateway(network.url, AGENT, patience=PATIENCE).tool(name=name, timeout="100ms")(lambda: paid.append(1))
        assert (refusal(pay).side_effect, paid) == ("none", [])


def test_a_hosted_call_that_is_never_answered_may_have_run(server, name):
    with relay(server, lambda path: False) as network:
        error = refusal(Gateway(network.url, AGENT, patience=0.1).call, "ship", {"order_id": name})
    assert (error.next, error.side_effect) == ("stop", "possible")


def test_a_replay_whose_result_is_not_fetched_is_no_call_to_retry(server, name):
    with relay(server, lambda path: True) as network:  # it passes on no GET
        gate = Gateway(network.url, AGENT)
        report = gate.tool(name=name)(lambda: "long " * 20_000)
        with gate.options(key=name):
            report()
            assert refusal(report).next == "stop"


def test_a_gateway_that_is_silent_is_given_up(monkeypatch, name):
    monkeypatch.setattr("toolgate._transport._SHORTEST_TIMEOUT", 0.1)
    paid = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        gate = Gateway(f"http://127.0.0.1:{silent.getsockname()[1]}", AGENT, patience=0.1)
        error = refusal(gate.tool(name=name)(lambda: paid.append(1)))
    assert (error.code, str(error.__cause__), paid) == ("gateway_unavailable", "the gateway gave no answer in time", [])


def test_a_connection_that_the_gateway_has_closed_is_not_used(own_server, name):
    gate = own_server.gate(patience=0)
    gate.tools()
    own_server.kill()
    own_server.start()
    assert gate.call("ship", {"order_id": name}) == {"shipped": name}


def test_a_retry_whose_grant_has_run_out_is_not_used(server, name):
    def holds_up_the_second_grant(path):
        if path.endswith(":finish") and not held_up:
            held_up.append(server.ended_call(tool=name))
        return True

    attempts, held_up = [], []
    with relay(server, holds_up_the_second_grant) as network:

        @Gateway(network.url, AGENT).tool(name=name, effect="keyed", timeout="1s", retry={"backoff": "1ms"})
        def pay():
            attempts.append(1)
            raise TimeoutError

        network.answer = without_extends_after(lambda: attempts, network.answer)
        assert (refusal(pay).status, attempts) == ("unknown", [1])


def without_extends_after(has_begun, answer):
    return lambda path, body: (404, {}) if path.endswith(":extend") and has_begun() else answer(path, body)


def test_a_call_outlives_a_crash_of_the_gateway(own_server, name):
    @own_server.gate().tool(name=name)
    def pay():
        own_server.kill()
        own_server.start()
        return "paid"

    assert pay() == "paid"
    assert own_server.ended_call(tool=name)["result"] == "paid"


@pytest.mark.parametrize("fails", [False, True])
def test_a_finish_that_cannot_be_delivered_is_sent_later(own_server, name, fails):
    @own_server.gate(patience=0.1).tool(name=name)
    def pay():
        own_server.kill()
        return int("x") if fails else "paid"

    assert refusal(pay).next == "stop" if fails else pay() == "paid"
    own_server.start()
    eventually(lambda: own_server.calls(tool=name, status="failed" if fails else "succeeded"))


def test_the_lease_is_extended_while_the_event_loop_is_blocked(server, name):
    extensions = []

    def count(path):
        if path.endswith(":extend"):
            extensions.append(path)
        return True

    with relay(server, count) as network:

        @Gateway(network.url, AGENT).tool(name=name, timeout=3)
        async def pay():
            eventually(lambda: len(extensions) >= 4)
            return server.calls(tool=name)[0]["status"]

        assert asyncio.run(pay()) == "pending"


def test_callers_who_wait_for_a_twin_leave_it_threads_for_its_own_calls(gate, shop, name):
    @gate.tool(name=name)
    async def pay():
        return await gate.acall("ship", {"order_id": name})

    async def crowd():
        with gate.options(key=name):
            return await asyncio.wait_for(asyncio.gather(*(pay() for _ in range(300))), PATIENCE)

    assert (asyncio.run(crowd()), shop.count(name)) == ([{"shipped": name}] * 300, 1)


async def cancel_when(is_ready, coroutine):
    task = asyncio.ensure_future(coroutine)
    await asyncio.to_thread(eventually, is_ready)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_a_task_that_is_cancelled_inside_a_write_leaves_it_unknown(gate, server, name):
    paid = []

    @gate.tool(name=name, timeout="1h")
    async def pay():
        paid.append(1)
        await asyncio.sleep(PATIENCE)

    asyncio.run(cancel_when(lambda: paid, pay()))
    assert server.ended_call(tool=name)["status"] == "unknown"
    assert refusal(asyncio.run, pay()).code == "outcome_unknown"
    assert paid == [1]


def test_a_task_that_is_cancelled_before_its_function_starts_frees_the_call(server, name):
    paid, granted, cancelled = [], threading.Event(), threading.Event()

    def holds_the_grant(path):
        if granted.is_set():
            return True
        granted.set()
        return cancelled.wait(PATIENCE)

    with relay(server, holds_the_grant) as network:

        @Gateway(network.url, AGENT).tool(name=name, timeout="1h")
        async def pay():
            paid.append(1)

        asyncio.run(cancel_when(granted.is_set, pay()))
        assert server.ended_call(tool=name)["side_effect"] == "none"
        cancelled.set()
        asyncio.run(pay())
    assert paid == [1]


def test_a_cancelled_hosted_call_counts_as_lost(gate, server, shop, name):
    with gate.run(name):
        asyncio.run(cancel_when(lambda: shop.count(name), gate.acall("slow", {"order_id": name})))
        shop.slow_may_end.set()
        server.ended_call(run=name)
    with gate.run("another-run"):
        assert refusal(gate.call, "slow", {"order_id": name}).code == "duplicate"
    assert shop.count(name) == 1


PROGRAM = """
import sys, time, toolgate

@toolgate.Gateway().tool(name=sys.argv[1], timeout=sys.argv[2])
def pay():
    print("paid", flush=True)
    time.sleep(60)

pay()
"""


@pytest.mark.parametrize(("sent", "timeout"), [(signal.SIGINT, "1h"), (signal.SIGKILL, "1s")])
def test_a_signal_inside_a_write_leaves_it_unknown(gate, server, name, sent, timeout):
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, name, timeout],
        env=os.environ | {"TOOLGATE_URL": server.url, "TOOLGATE_TOKEN": AGENT},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore it
    ) as program:
        assert program.stdout.readline() == b"paid\n"
        program.send_signal(sent)
    assert program.returncode == -sent
    assert refusal(gate.tool(name=name)(lambda: "paid again")).code == "outcome_unknown"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_get_their_own_answers(gate, name):
    @gate.tool(name=name)
    async def echo(number: int):
        return [number, current_call().id]

    def check(numbers):
        for number in numbers:
            with gate.options(key=f"{name}-{number}"):
                assert asyncio.run(echo(number)) == asyncio.run(echo(number))

    check([0])
    children = [get_context("fork").Process(target=check, args=[range(n, n + 10)]) for n in (10, 20, 30)]
    for child in children:
        child.start()
    check(range(1, 10))
    for child in children:
        child.join(PATIENCE)
    assert [child.exitcode for child in children] == [0, 0, 0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_exits_inside_the_function_does_not_end_its_parents_call(gate, server, name):
    parent = os.getpid()

    @gate.tool(name=name)
    def pay():
        if (child := os.fork()) == 0:
            sys.exit()
        os.waitpid(child, 0)
        return server.calls(tool=name)[0]["status"]

    try:
        assert pay() == "pending"
    finally:
        if os.getpid() != parent:
            os._exit(0)

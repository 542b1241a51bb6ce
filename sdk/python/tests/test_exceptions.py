"""What the gateway makes of the exceptions of real HTTP clients."""

import json
import socket
import threading
import urllib.request

import httpx
import openai
import pytest
import requests
from rig import PATIENCE, Upstream, refusal


def with_requests(url, timeout):
    requests.post(url, json={}, timeout=timeout).raise_for_status()


def with_httpx(url, timeout):
    httpx.post(url, json={}, timeout=timeout, verify=False).raise_for_status()


def with_urllib(url, timeout):
    urllib.request.urlopen(url, json.dumps({}).encode(), timeout)


def with_a_vendors_sdk(url, timeout):
    openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=timeout).post(url, cast_to=object, body={})


def with_own_exception(url, timeout):
    try:
        with_requests(url, timeout)
    except requests.RequestException as error:
        raise RuntimeError("the refund went wrong") from error


@pytest.fixture(scope="module")
def bank():
    ended = threading.Event()
    replies = {
        "/limited": (429, {"error": "slow down"}, ("Retry-After", "40")),
        "/invalid": (422, {"error": {"message": "amount is over the balance"}}),
        "/broken": (502, {}),
    }

    def answer(path, _):
        if path.startswith("/silent"):
            ended.wait(PATIENCE)
        return replies.get(path.partition("?")[0])

    with Upstream(answer) as upstream:
        yield upstream.url
        ended.set()


@pytest.mark.parametrize("post", [with_requests, with_httpx, with_urllib, with_a_vendors_sdk, with_own_exception])
def test_the_response_or_its_absence_gives_the_verdict(gate, server, name, bank, post):
    def fail(path, effect="write", timeout=PATIENCE):
        guard = gate.tool(name=name + path, effect=effect, retry={"retries": 0})
        error = refusal(guard(lambda: post(f"{bank}/{path}?appid=hunter22", timeout)))
        assert "hunter22" not in error.message + json.dumps(server.operate("GET", "/v1/calls/" + error.id))
        return error

    limited, invalid = fail("limited", "read"), fail("invalid")
    assert (limited.next, limited.retry_after) == ("retry", 40)
    assert (invalid.next, invalid.side_effect) == ("replan", "possible")
    assert "over the balance" in invalid.message
    for error in (fail("broken"), fail("cut"), fail("silent", timeout=0.05)):
        assert (error.status, error.next) == ("unknown", "stop")


def test_a_key_in_the_query_of_a_path_is_not_shown(gate, name):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/refunds?appid=hunter22"
        error = refusal(gate.tool(name=name)(lambda: with_requests(url, PATIENCE)))
    assert "/refunds" in error.message and "hunter22" not in error.message


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError

    @property
    def response(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("exception", "status"),
    [
        (Unprintable(), "failed"),
        (ValueError("\udc80" + "x" * 5_000_000), "failed"),
        (ExceptionGroup("tasks", [ValueError(), TimeoutError()]), "unknown"),  # noqa: F821 (the tests need 3.11)
    ],
    ids=["unprintable", "huge", "group"],
)
def test_any_exception_is_recorded(gate, server, name, exception, status):
    @gate.tool(name=name)
    def pay():
        raise exception

    assert refusal(pay).side_effect == "possible"
    assert server.ended_call(tool=name)["status"] == status


def test_what_the_caller_was_handling_is_not_the_functions_failure(gate, name):
    try:
        raise TimeoutError
    except TimeoutError:
        assert refusal(gate.tool(name=name)(lambda: int("x"))).status == "failed"

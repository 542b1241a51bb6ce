"""The real gateway, and a server that plays a shop, a model, or a network that loses replies."""

import json
import os
import re
import secrets
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import requests

from toolgate import CallError, Gateway

CHECKOUT = Path(__file__).parents[3]
BINARY = Path(os.environ.get("TEST_BINARY", CHECKOUT / "bin" / "toolgate"))
AGENT, OPERATOR = "the-secret-of-the-agent", "the-secret-of-the-operator"
TOKENS = f"""
tokens:
  - {{name: agent, role: agent, token: {AGENT}}}
  - {{name: operator, role: operator, token: {OPERATOR}}}
"""
PATIENCE = 60


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def examples(page, language="python"):
    return re.findall(f"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def refusal(function, *args, **kwargs):
    with pytest.raises(CallError) as raised:
        function(*args, **kwargs)
    return raised.value


class Server:
    """A `toolgate serve` that keeps its port and its data when it is started again."""

    def __init__(self, folder, config=TOKENS, flags=()):
        self.data = folder / "data"
        self._config = folder / "toolgate.yaml"
        self._config.write_text(config)
        self._flags = flags
        self._address = "127.0.0.1:0"
        self.start()

    def start(self):
        announcement = self.data / "server.json"
        announcement.unlink(missing_ok=True)
        listen = ["--http", self._address, "--grpc", "127.0.0.1:0", *self._flags]
        with open(self._config.with_name("log"), "a") as log:
            command = [BINARY, "serve", "--config", self._config, "--data", self.data, *listen]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

        def announced():
            assert self._process.poll() is None, self._config.with_name("log").read_text()
            with suppress(FileNotFoundError, ValueError):
                return json.loads(announcement.read_text())

        self.url = eventually(announced)["url"]
        self._address = self.url.partition("://")[2]

    def kill(self):
        self._process.kill()
        self._process.wait()

    def gate(self, **options):
        return Gateway(self.url, AGENT, **{"patience": PATIENCE} | options)

    def operate(self, method, path, **options):
        response = requests.request(method, self.url + path, headers={"Authorization": "Bearer " + OPERATOR}, **options)
        assert response.ok, response.text
        return response.json()

    def calls(self, **filters):
        return self.operate("GET", "/v1/calls", params=filters).get("calls", [])

    def ended_call(self, **filters):
        """Waits until the only call that fits has ended."""
        (call,) = eventually(lambda: [call for call in self.calls(**filters) if call["status"] != "pending"])
        return call

    def decide(self, verb, **filters):
        (call,) = self.calls(status="pending", **filters)
        self.operate("POST", f"/v1/calls/{call['id']}:{verb}", json={"reason": "the lead says so"})


class Upstream(ThreadingHTTPServer):
    """Answers each POST with `answer(path, body)`: a status, a JSON value and headers, or None to hang up."""

    request_queue_size = 128

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Some tests' callers leave early."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = self.server.answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if reply is None:
            return
        status, value, *headers = reply
        body = json.dumps(value).encode()
        self.send_response(status)
        for header in [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def relay(server, passes_on):
    """Stands in front of a gateway. `passes_on(path)` is asked after the gateway has answered."""

    def answer(path, body):
        response = requests.post(server.url + path, json=body, headers={"Authorization": "Bearer " + AGENT})
        return (response.status_code, response.json()) if passes_on(path) else None

    return Upstream(answer)


class Shop:
    """The upstream of the hosted tools. It counts every request, and never deduplicates."""

    def __init__(self):
        self.requests = []
        self.slow_may_end = threading.Event()

    def count(self, order):
        return sum(body.get("order_id") == order for body in self.requests)

    def answer(self, path, body):
        self.requests.append(body)
        if path == "/slow":
            self.slow_may_end.wait(PATIENCE)
        if path == "/lossy":
            return None
        if path == "/catalog":
            return 200, {"items": ["tea"] * 50_000}
        return 200, {"shipped": body["order_id"]}


class Model:
    """Speaks Chat Completions, and makes the calls of its turns. Like some providers, it numbers them anew in each."""

    def __init__(self):
        self.turns = []
        self.requests = []

    @property
    def told(self):
        """The tools' results in the latest request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def offered(self, name):
        return next(tool["function"] for tool in self.requests[0]["tools"] if tool["function"]["name"] == name)

    def answer(self, _, request):
        self.requests.append(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        calls = [
            {"id": self.call_id(i), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for i, (name, arguments) in enumerate(self.turns[turn] if turn < len(self.turns) else [])
        ]
        message = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": "done"})
        return 200, {
            "id": secrets.token_hex(8),
            "object": "chat.completion",
            "created": 1,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }

    def call_id(self, position):
        return f"call_{position}"

"""Sends requests to the gateway, again and again if need be. Only requests that are safe to resend come here."""

import json
import os
import random
import time

from ._background import threads
from ._connections import Connections
from ._endpoint import Endpoint, Finder
from ._errors import GatewayError, JSONObject, TimedOut, Unreachable
from ._hangup import Caller

_RESENT_STATUSES = {429, 500, 502, 503, 504}
_KEY_REUSED = 422
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.05, 1.0
_SHORTEST_TIMEOUT = 5.0


def encode(body: object, errors: str = "backslashreplace") -> bytes:
    """Returns JSON. By default a lone surrogate stays one, as an escape, for the gateway to judge."""
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors=errors)


class Transport:
    """The way to one gateway. Any thread may use it."""

    def __init__(self, given: Endpoint, patience: float) -> None:
        self._finder = Finder(given)
        self._patience = patience
        self._timeout = max(patience, _SHORTEST_TIMEOUT)
        # By process id, since a forked child that used its parent's sockets could read the answer to another's call.
        self._connections: dict[int, Connections] = {}

    def request(
        self,
        path: str,
        body: bytes | None = None,
        *,
        patience: float | None = None,
        slow: bool = False,
        hold: float = 0,
        caller: Caller | None = None,
    ) -> JSONObject:
        """Posts the body, or gets the path if there is none. Raises `Unreachable` once patience has run out.

        The gateway may rightly take long over a `slow` request, so after each timeout that is sent again for as long as
        the gateway is well. `hold` is added to the timeout.
        """
        patience = self._patience if patience is None else patience
        caller = caller or Caller()
        deadline: float | None = None
        backoff, maybe_sent = _FIRST_BACKOFF, False
        while True:
            try:
                return self._send(path, body, hold, caller)
            except GatewayError as error:
                maybe_sent = error.maybe_sent = maybe_sent or error.maybe_sent
                if not isinstance(error, Unreachable):
                    raise
                timed_out = isinstance(error, TimedOut)
                if timed_out and slow and self._is_well():
                    deadline = None
                    continue
                # Patience counts from the first failure, since a long call may come before it.
                deadline = deadline or time.monotonic() + (0 if timed_out else patience)
                if caller.has_left or time.monotonic() >= deadline:
                    raise
            time.sleep(random.uniform(backoff / 2, backoff))
            backoff = min(2 * backoff, _LONGEST_BACKOFF)

    def _send(self, path: str, body: bytes | None, hold: float, caller: Caller) -> JSONObject:
        if caller.has_left:
            raise Unreachable("the caller has left")
        connections = self._connect()
        try:
            reply = connections.send(path, body, hold, caller)
        except GatewayError:
            if not caller.has_left:
                self._connections = {}  # a local gateway may come back on another port
            raise
        return _read(*reply)

    def _is_well(self) -> bool:
        try:
            status, _ = self._connect().send("/healthz", None, 0, Caller())
        except Unreachable:
            return False
        return status == 200

    def _connect(self) -> Connections:
        process = os.getpid()
        connections = self._connections.get(process)
        if connections is None:
            with threads.finding:
                connections = self._connections.get(process) or Connections(self._finder.find(), self._timeout)
                self._connections = {process: connections}
        return connections


def _read(status: int, body: bytes) -> JSONObject:
    try:
        answer = json.loads(body)
    except ValueError:
        answer = None
    if isinstance(answer, dict) and status in (200, _KEY_REUSED):
        return answer

    refusal = answer.get("error") if isinstance(answer, dict) else None
    said = refusal.get("message") if isinstance(refusal, dict) else body[:200].decode(errors="replace")
    message = f"the gateway answered {status}: {said}"
    if status not in _RESENT_STATUSES:
        raise GatewayError(message, status)
    ran_nothing = status in (429, 503) and isinstance(refusal, dict)  # the gateway's own, and not a proxy's
    raise Unreachable(message, maybe_sent=not ran_nothing)

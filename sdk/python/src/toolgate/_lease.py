"""One invocation's side of `begin`, `extend` and `finish`. Its methods block, so async callers use a thread."""

import os
import secrets
import time
from contextlib import suppress
from urllib.parse import urlencode

from ._background import spawn, threads
from ._connections import Caller
from ._errors import GatewayError, JSONObject, Unreachable, awaits_approval, log, may_have_run, not_run, seconds
from ._transport import Transport, encode

_BACKGROUND_PATIENCE = 600.0
_TWIN_WAIT = 20.0
_LARGEST_FINISH = 4_000_000
_NOT_STARTED: JSONObject = {"error": {"message": "it was cancelled before it started", "side_effect": "none"}}

UNSTORED_RESULT = "The call succeeded, but its result was too large to store, or was not JSON."


class Lease:
    """The right to run a function once. While `may_run` is true, the lease is held and extended."""

    def __init__(self, transport: Transport, request: JSONObject, caller: Caller) -> None:
        self._transport = transport
        self._secret = secrets.token_hex(16)
        self._process = os.getpid()
        self._begin_is_unanswered = False
        self.request = request
        self.caller = caller
        self.answer: JSONObject = {}
        """The gateway's latest answer."""
        self.outcome = _NOT_STARTED
        """How the attempt that was granted has ended, for `finish` to report."""
        self.unreachable: Unreachable | None = None
        """Why `begin` got no answer."""

    @property
    def may_run(self) -> bool:
        return self.answer.get("next") == "run"

    @property
    def delay(self) -> float:
        """The seconds to wait before the function runs."""
        return seconds(self.answer.get("retry_after", "0s"))

    def begin(self) -> None:
        body = encode(self.request | {"lease": self._secret, "process": threads.process_name})
        self._begin_is_unanswered = True
        asked_at = time.time()  # unlike the monotonic clock, it runs while the machine sleeps
        try:
            answer = self._transport.request("/v1/calls:begin", body, hold=_TWIN_WAIT, caller=self.caller)
            if answer["next"] == "run" and time.time() - asked_at > seconds(answer["timeout"]) / 2:
                answer = self._confirm(answer)
            self._take(whole(self._transport, answer, self.request))
        except GatewayError as error:
            self._begin_is_unanswered = error.maybe_sent
            if not isinstance(error, Unreachable) or self.caller.has_left:
                raise
            log.warning("%s was not run: %s", self.request["tool"], error)
            self.answer, self.unreachable = not_run(self.request["tool"]), error
            if error.maybe_sent:
                spawn(lambda: self._withdraw(_BACKGROUND_PATIENCE))

    def _confirm(self, grant: JSONObject) -> JSONObject:
        """Checks a grant that was slow to come. Once it has run out, the call may have been settled and made again."""
        try:
            if self._send_extend(grant)["next"] == "run":
                return grant
            return self._send_finish(grant["id"], {"lease": self._secret, "attempt": grant["attempt"]} | _NOT_STARTED)
        except GatewayError as error:
            error.maybe_sent = True  # the `begin` was
            raise

    def finish(self) -> None:
        """Reports the outcome. The gateway may answer that the function is to run again."""
        call, tool = self.answer["id"], self.request["tool"]
        unrecorded = {"next": "continue"} if "result" in self.outcome else may_have_run(tool) | {"id": call}
        if os.getpid() != self._process:  # the function has forked, and the call is the parent's to end
            self._take(unrecorded)
            return
        report = {"lease": self._secret, "attempt": self.answer["attempt"]} | self.outcome
        if self.caller.has_left:
            report["caller_left"] = True
        try:
            self._take(self._send_finish(call, report))
        except GatewayError as error:
            log.warning("the gateway has not recorded how %s ended (call %s): %s", tool, call, error)
            self._take(unrecorded)
            if isinstance(error, Unreachable):
                spawn(lambda: self._finish_late(call, report))

    def abandon(self) -> None:
        """Ends the call for a caller who has left."""
        self.caller.leave()
        try:
            if self._begin_is_unanswered:
                self._withdraw(patience=0)
            while self.may_run:
                self.finish()
        finally:
            self._take({})

    def _withdraw(self, patience: float) -> None:
        """Frees what a `begin` with no answer may have claimed. Left alone, such a call would become unknown."""
        body = encode(self.request | {"lease": self._secret, "caller_left": True})
        with suppress(GatewayError):
            self._transport.request("/v1/calls:begin", body, patience=patience)

    def _take(self, answer: JSONObject) -> None:
        self.answer, self.outcome, self._begin_is_unanswered = answer, _NOT_STARTED, False
        if self.may_run:
            self._extend_later(answer)
        else:
            threads.timers.cancel(self._extend)

    def _extend_later(self, grant: JSONObject) -> None:
        threads.timers.set(self._extend, seconds(grant["timeout"]) / 3)

    def _extend(self) -> None:
        grant = self.answer
        if grant.get("next") != "run":
            return
        try:
            answer = self._send_extend(grant)
        except Unreachable:
            threads.timers.set(self._extend, 0.5)
        except GatewayError as error:
            log.warning("the lease of call %s was not extended: %s", grant["id"], error)
        else:
            # If the lease has run out, the function still runs to its end, and its `finish` settles the call.
            if answer["next"] == "run":
                self._extend_later(answer)

    def _send_extend(self, grant: JSONObject) -> JSONObject:
        body = encode({"lease": self._secret, "caller_left": self.caller.has_left})
        return self._transport.request(f"/v1/calls/{grant['id']}:extend", body)

    def _send_finish(self, call: str, report: JSONObject, patience: float | None = None) -> JSONObject:
        path, body = f"/v1/calls/{call}:finish", encode(report, errors="replace")
        if "result" not in report:
            return self._transport.request(path, body, patience=patience)
        if len(body) <= _LARGEST_FINISH:
            try:
                return self._transport.request(path, body, patience=patience)
            except GatewayError as error:
                if error.status not in (400, 413):
                    raise
        return self._transport.request(path, encode(report | {"result": UNSTORED_RESULT}), patience=patience)

    def _finish_late(self, call: str, report: JSONObject) -> None:
        if "result" not in report:  # its caller was not told how it failed, and won't try again
            report = report | {"caller_left": True}
        with suppress(GatewayError):  # the call stays unknown, for an operator to settle
            self._send_finish(call, report, _BACKGROUND_PATIENCE)


def open_approval(transport: Transport, request: JSONObject) -> bool:
    """Sends a `begin` with no lease, which claims nothing. Returns whether the call now waits for a person."""
    try:
        return awaits_approval(transport.request("/v1/calls:begin", encode(request)))
    except Unreachable:
        return False  # the call itself will say so


def whole(transport: Transport, answer: JSONObject, request: JSONObject) -> JSONObject:
    """Returns an answer with its whole result, where it had only a preview."""
    if not (answer.get("truncated") and answer["next"] == "continue"):
        return answer
    query = "?" + urlencode({"user": request["user"]}) if "user" in request else ""
    return answer | {"result": transport.request(f"/v1/calls/{answer['id']}{query}").get("result")}

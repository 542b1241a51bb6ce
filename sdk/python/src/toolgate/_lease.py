"""One invocation's side of `begin`, `extend` and `finish`. Its methods block, so async callers use a thread."""

import os
import secrets
import time
from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

from ._background import spawn, threads
from ._errors import GatewayError, JSONObject, Unreachable, awaits_approval, log, may_have_run, not_run, seconds
from ._hangup import Caller
from ._transport import Transport, encode

_BACKGROUND_PATIENCE = 600.0
_LONGEST_DOWNLOAD = 60.0
_LARGEST_FINISH = 4_000_000
_NOT_STARTED: JSONObject = {"error": {"message": "it was not started", "side_effect": "none"}}
_CALLER_LEFT: JSONObject = {"caller_left": True}

UNSTORED_RESULT = "The call succeeded, but its result was too large to store, or was not JSON."


class Lease:
    """The right to run a function once. While `may_run` is true, the lease is held and extended."""

    def __init__(self, transport: Transport, request: JSONObject, caller: Caller) -> None:
        self._transport = transport
        self._secret = ""  # made by `begin`, off the event loop
        self._process = os.getpid()
        self._begin_is_unanswered = False
        self._asked_at = 0.0  # the latest grant is no older than this
        self._last_finish: tuple[str, JSONObject] | None = None  # its call and report, if the gateway took it as heard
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

    @property
    def is_fresh(self) -> bool:
        """Whether the grant surely holds. Once it has run out, the call may have been settled and made again."""
        age = time.time() - self._asked_at  # unlike the monotonic clock, this one runs while the machine sleeps
        return age < seconds(self.answer["timeout"]) / 2

    def confirm(self) -> bool:
        """Asks the gateway whether a grant that is not fresh still holds."""
        try:
            return bool(self._send_extend(self.answer)["next"] == "run")
        except GatewayError:
            return False

    def begin(self) -> None:
        self._secret = secrets.token_hex(16)
        body = encode(self.request | {"lease": self._secret, "process": threads.process_name})
        self._begin_is_unanswered, self._asked_at = True, time.time()
        try:
            self._take(self._transport.request("/v1/calls:begin", body, slow=True, caller=self.caller))
        except GatewayError as error:
            self._begin_is_unanswered = error.maybe_sent
            if not isinstance(error, Unreachable) or self.caller.has_left:
                raise
            log.warning("%s was not run: %s", self.request["tool"], error)
            self.answer, self.unreachable = not_run(self.request["tool"]), error
            if error.maybe_sent:
                spawn(lambda: self._withdraw(_BACKGROUND_PATIENCE))
        self.answer = whole(self._transport, self.answer, self.request)

    def finish(self) -> None:
        """Reports the outcome. The gateway may answer that the function is to run again."""
        if os.getpid() != self._process:  # the function has forked, and the call is the parent's to end
            self._take(self._unrecorded())
            return
        call, self._asked_at = self.answer["id"], time.time()
        report = {"lease": self._secret, "attempt": self.answer["attempt"]} | self.outcome
        try:
            self._take(self._report(call, report))
        except GatewayError as error:
            log.warning("the gateway has not recorded how %s ended (call %s): %s", self.request["tool"], call, error)
            self._take(self._unrecorded())
            if isinstance(error, Unreachable):
                spawn(lambda: self._finish_late(call, report))
        if "result" not in report:  # a rule or a check may have made a success of it
            self.answer = whole(self._transport, self.answer, self.request)

    def _report(self, call: str, report: JSONObject) -> JSONObject:
        """Sends a `finish`. A caller who leaves hangs it up, and it is then sent again to say so."""
        try:
            answer = self._send_finish(call, report, caller=self.caller)
        except Unreachable:
            if not self.caller.has_left:
                raise
            return self._send_finish(call, report | _CALLER_LEFT)
        self._last_finish = call, report
        return answer

    def _unrecorded(self) -> JSONObject:
        """The answer to an outcome that the gateway has not judged. A result stands, or its caller would retry."""
        if "result" in self.outcome:
            return {"next": "continue"}
        never_ran = self.outcome is _NOT_STARTED and self.answer["attempt"] == 1
        tool = self.request["tool"]
        return (not_run(tool) if never_ran else may_have_run(tool)) | {"id": self.answer["id"]}

    def abandon(self) -> None:
        """Ends the call for a caller who has left."""
        self.caller.leave()
        try:
            if self._begin_is_unanswered:
                self._withdraw(patience=0)
            elif self._last_finish is not None and not self.may_run:  # the answer came, but was not read
                call, report = self._last_finish
                with suppress(GatewayError):
                    self._send_finish(call, report | _CALLER_LEFT)
            while self.may_run:
                self.finish()
        finally:
            self._take({})

    def _withdraw(self, patience: float) -> None:
        """Frees what a `begin` with no answer may have claimed. Left alone, such a call would become unknown."""
        body = encode(self.request | {"lease": self._secret} | _CALLER_LEFT)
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

    def _send_finish(
        self, call: str, report: JSONObject, *, patience: float | None = None, caller: Caller | None = None
    ) -> JSONObject:
        send = partial(self._transport.request, f"/v1/calls/{call}:finish", patience=patience, caller=caller)
        body = encode(report, errors="replace")
        if "result" not in report:
            return send(body)
        if len(body) <= _LARGEST_FINISH:
            try:
                return send(body)
            except GatewayError as error:
                if error.status not in (400, 413):
                    raise
        return send(encode(report | {"result": UNSTORED_RESULT}))

    def _finish_late(self, call: str, report: JSONObject) -> None:
        if self.caller.has_left or "result" not in report:  # nobody was told how it failed, or will try again
            report = report | _CALLER_LEFT
        with suppress(GatewayError):  # the call stays unknown, for an operator to settle
            self._send_finish(call, report, patience=_BACKGROUND_PATIENCE)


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
    try:
        call = transport.request(f"/v1/calls/{answer['id']}{query}", hold=_LONGEST_DOWNLOAD)
    except GatewayError as error:
        log.warning("the result of call %s was not fetched: %s", answer["id"], error)
        return may_have_run(request["tool"]) | {"id": answer["id"]}
    return answer | {"result": call.get("result")}

"""The exceptions, and the only two answers that the gateway can't give itself."""

import functools
import logging
import re
from typing import Any

JSONObject = dict[str, Any]

log = logging.getLogger("toolgate")

_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


class CallError(Exception):
    """A call did not succeed. Give `message` to the model, which reads what to do next in it."""

    def __init__(self, answer: JSONObject) -> None:
        super().__init__(answer)
        self.answer = answer
        """The gateway's whole answer."""
        self.message: str = answer.get("message", "")
        self.next: str = answer["next"]
        """`retry`, `replan`, `wait` or `stop`."""
        self.code: str = answer.get("code", "")
        """The cause, such as `duplicate` or `outcome_unknown`."""
        self.status: str = answer["status"]
        self.side_effect: str = answer["side_effect"]
        """`none`, `possible` or `done`."""
        self.id: str | None = answer.get("id")
        self.twin: str | None = answer.get("twin")
        """The earlier call for whose sake this one was refused."""
        self.retry_after: float | None = seconds(answer["retry_after"]) if "retry_after" in answer else None
        self.handover: str | None = answer.get("handover")
        """Markdown for a person, if the call passed a limit of its run."""
        self.awaits_approval: bool = awaits_approval(answer)

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"CallError({self.message!r})"  # some frameworks show this to the model


class NotApplied(Exception):
    """Raise this in a guarded function that is sure that it changed nothing, so that the call may be made again."""


class GatewayError(Exception):
    """A fault of the program's, such as a wrong token or a bad definition. The call did not run."""

    def __init__(self, message: str, status: int | None = None, *, maybe_sent: bool = False) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status of the gateway's refusal, if there was one."""
        self.maybe_sent = maybe_sent
        """Whether the gateway may have acted on this request, or on an earlier copy of it."""


class Unreachable(GatewayError):
    """The gateway gave no answer, however often it was asked."""


class TimedOut(Unreachable):
    """The gateway took a request, and then was silent."""


@functools.lru_cache
def seconds(duration: str) -> float:
    """Reads a duration as the gateway writes it, such as `350ms` or `1h2m0.5s`."""
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in re.findall(r"([\d.]+)([^\d.]+)", duration))


def awaits_approval(answer: JSONObject) -> bool:
    return answer.get("code") == "awaiting_approval"


def not_run(tool: str) -> JSONObject:
    """The answer when the gateway could not be asked."""
    return {
        "status": "refused",
        "side_effect": "none",
        "next": "retry",
        "code": "gateway_unavailable",
        "message": f"RETRY: this call to {tool} was not run, because its gateway can't be reached. "
        "Call it again later, and don't do the same by another tool.",
    }


def may_have_run(tool: str) -> JSONObject:
    """The answer when the gateway could not say how a call ended."""
    return {
        "status": "unknown",
        "side_effect": "possible",
        "next": "stop",
        "code": "gateway_unavailable",
        "message": f"STOP: {tool} may have gone through: its gateway can't be reached. "
        "Do not call it again or do the same by another tool. Tell the user that it needs checking.",
    }

"""Describes an exception to the gateway, which decides what it means.

Libraries are known by the names and shapes of their exceptions, so that none of them has to be imported.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.error import HTTPError

from ._errors import CallError, JSONObject, NotApplied

_LONGEST_TEXT = 64_000

# With these, LangGraph and Pydantic AI pause a function, which they later run again from its start.
_PAUSES = {"GraphBubbleUp", "ApprovalRequired", "CallDeferred"}

# Broken connections whose classes have neither "Connect" nor "Timeout" in their names.
_BROKEN = {
    "ChunkedEncodingError",  # requests
    "TransportError",  # httpx
    "ProtocolError",  # urllib3
    "ClientPayloadError",  # aiohttp
    "IncompleteRead",  # http.client
    "SSLError",
}


def class_names(cls: type) -> set[str]:
    return {base.__name__ for base in cls.__mro__}


def is_pause(error: BaseException) -> bool:
    return not _PAUSES.isdisjoint(class_names(type(error)))


def describe(error: BaseException, unrelated: BaseException | None) -> JSONObject:
    """Returns the `error` of a `finish`. `unrelated` is what the caller was handling when it made the call."""
    described: JSONObject = {"message": _message(error)[:_LONGEST_TEXT]}
    causes = list(_causes(error, {id(unrelated)} - {id(error)}))
    kind = next(filter(None, map(_kind, causes)), None)
    if kind is not None:
        described["kind"] = kind
    described |= next(filter(None, map(_response, causes)), {})
    if isinstance(error, NotApplied):
        described["side_effect"] = "none"
    return described


def _message(error: BaseException) -> str:
    name = type(error).__name__
    with suppress(Exception):  # a faulty __str__ must not keep the call from ending
        if isinstance(error, NotApplied) and str(error):
            return str(error)
        if str(error):
            return f"{name}: {error}"
    return name


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    """Yields an exception and all that led to it, the outermost first."""
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        if "BaseExceptionGroup" in class_names(type(error)):
            for member in getattr(error, "exceptions", ()):
                yield from _causes(member, seen)
        error = error.__cause__ or error.__context__


def _kind(error: BaseException) -> str | None:
    names = class_names(type(error))
    if any("Timeout" in name for name in names):
        return "timeout"
    interrupted = not isinstance(error, Exception)  # cancelled, Ctrl-C or an exit
    inner_call_unknown = isinstance(error, CallError) and error.status == "unknown"
    if interrupted or inner_call_unknown or any("Connect" in name or name in _BROKEN for name in names):
        return "connection"
    return None


def _response(error: BaseException) -> JSONObject | None:
    """Reads the HTTP response of requests, httpx, aiohttp, urllib, Stripe, or an SDK that is built on one of them."""
    response: Any = _attribute(error, "response")
    if response is None:
        response = error
    status = _attribute(response, "status_code", "status", "http_status")
    if not isinstance(status, int) or not 100 <= status <= 599:
        return None
    described: JSONObject = {"status": status}
    with suppress(Exception):
        headers = {str(name).lower(): str(value) for name, value in response.headers.items()}
        headers.pop("set-cookie", None)
        described["headers"] = headers
    with suppress(Exception):  # a streamed body may not have been read
        if isinstance(error, HTTPError):
            described["body"] = error.read(_LONGEST_TEXT).decode(errors="replace")
        else:
            described["body"] = _attribute(response, "text", "http_body")[:_LONGEST_TEXT]
    return described


def _attribute(holder: object, *names: str) -> Any:
    """Returns the first of the attributes that has a value, or None."""
    for name in names:
        with suppress(Exception):  # a property may raise anything
            value = getattr(holder, name)
            if value is not None:
                return value
    return None

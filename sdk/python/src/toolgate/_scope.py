"""What a call takes from its surroundings: the run, the user, the key, and the model's tool call."""

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from ._background import threads
from ._errors import CallError, JSONObject
from ._hangup import Caller
from ._model_input import UNUSED, ModelInput, digest_of

_LONGEST_LABEL = 255


@dataclass(frozen=True)
class Call:
    """The call for which a guarded function is running."""

    id: str
    """The same in every attempt and resend, so it serves as an upstream's idempotency key."""
    attempt: int
    """Counted from 1. A `write` has only one."""


@dataclass
class ToolCall:
    """One tool call of a model's, as an adapter describes it, and what came of it."""

    id: str | None
    step: str | None = None
    """Tells this turn from the run's others, since some providers number their calls anew in each."""
    run: str | None = None
    user: str | None = None
    input: ModelInput | None = None

    error: CallError | None = None
    """How the last guarded call failed. A framework may hide the exception from the adapter."""
    warning: str = ""
    """What the gateway has to say to the model beside a result."""
    _callers: set[Caller] = field(default_factory=set)
    _was_given_up: bool = False
    _successes: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds the framework's run of the tool."""
        try:
            with scoped(tool_call=self):
                yield
        except BaseException:
            # After the framework's timeout a plain function runs on in its thread, but nobody will read its answer.
            self._was_given_up = True
            for caller in self._callers.copy():
                caller.leave()
            raise

    @contextmanager
    def new_caller(self) -> Iterator[Caller]:
        """Surrounds one of the tool's calls, whose caller leaves when the framework gives up on the tool."""
        caller = Caller()
        self._callers.add(caller)
        if self._was_given_up:
            caller.leave()
        try:
            yield caller
        finally:
            self._callers.discard(caller)

    def start_again(self) -> None:
        """Notes that the framework runs the tool from its start, so that its calls get the keys that they had."""
        self._successes.clear()
        self.error, self.warning = None, ""

    def key(self, request: JSONObject) -> str | None:
        """Returns a key that is the same when the framework runs this tool call again."""
        if not (self.id and self.step and request.get("run")):
            return None
        digest = self._digest(request)
        # An equal call after a success is a new one, as when a tool polls. After a failure it is a retry.
        return f"{digest}-{self._successes[digest] + 1}"

    def note(self, request: JSONObject, answer: JSONObject, error: CallError | None) -> None:
        """Keeps what came of one of the tool's calls."""
        self.error, self.warning = error, answer.get("warning", "")
        if error is None and self.step:
            self._successes[self._digest(request)] += 1

    def _digest(self, request: JSONObject) -> str:
        # What the function is not given, such as a token from a middleware, may change when the tool runs again.
        arguments = dict(request.get("model_arguments") or request["arguments"])
        arguments.pop(UNUSED, None)
        return digest_of(request.get("run"), request.get("user"), self.step, self.id, request["tool"], arguments)


@dataclass(frozen=True)
class Scope:
    run: str | None = None
    user: str | None = None
    credentials: Mapping[str, str] | None = field(default=None, repr=False)
    key: str | None = None
    repeat_of: str | None = None
    tool_call: ToolCall | None = None
    call: Call | None = None
    inside: frozenset[str] = frozenset()
    """The tools whose functions are running around this point."""


_scope: ContextVar[Scope] = ContextVar("toolgate", default=Scope())  # noqa: B039 (it is frozen)


@contextmanager
def scoped(**changes: Any) -> Iterator[None]:
    """Changes the scope for the current thread or task, and for the tasks that it starts."""
    token = _scope.set(replace(_scope.get(), **changes))
    try:
        yield
    finally:
        _scope.reset(token)


def current_scope() -> Scope:
    return _scope.get()


def pool_to_begin() -> ThreadPoolExecutor:
    """Returns the threads in which async code makes the first request of a call."""
    return threads.beginning[len(_scope.get().inside)]


def current_call() -> Call:
    """Returns the call for which the guarded function around this one is running."""
    call = _scope.get().call
    if call is None:
        raise RuntimeError("current_call() works only inside a guarded function")
    return call


def new_caller() -> AbstractContextManager[Caller]:
    """Surrounds one call, and gives it a caller."""
    tool_call = _scope.get().tool_call
    return nullcontext(Caller()) if tool_call is None else tool_call.new_caller()


def model_arguments(function: str, arguments: JSONObject) -> JSONObject | None:
    """Returns a guarded function's arguments with the schema's changes undone, if an adapter has shown those."""
    scope = _scope.get()
    if scope.tool_call is None or scope.tool_call.input is None:
        return None
    calls_itself = function in scope.inside
    return scope.tool_call.input.model_arguments(None if calls_itself else function, arguments)


def new_request(tool: str, arguments: JSONObject, written: JSONObject | None = None) -> JSONObject:
    """Returns the fields that every kind of call has. What the program set outranks what the framework gave."""
    scope = _scope.get()
    tool_call = scope.tool_call or _NO_TOOL_CALL
    request: JSONObject = {
        "tool": tool,
        "arguments": arguments,
        "run": scope.run or tool_call.run,
        "user": scope.user or tool_call.user,
        "tool_call_id": tool_call.id and tool_call.id[:_LONGEST_LABEL],  # some providers pack a signature into it
        "repeat_of": scope.repeat_of,
        "model_arguments": written,
    }
    if tool in scope.inside:
        request["wait"] = "1s"  # its twin may be the call around it, which would never end
    request["idempotency_key"] = scope.key or tool_call.key(request)
    return {name: value for name, value in request.items() if value is not None}


def require_success(request: JSONObject, answer: JSONObject, cause: BaseException | None = None) -> None:
    """Raises `CallError` unless the call succeeded, and leaves the outcome where an adapter finds it."""
    error = None if answer["next"] == "continue" else CallError(answer)
    tool_call = _scope.get().tool_call
    if tool_call is not None:
        tool_call.note(request, answer, error)
    if error is not None:
        raise error from cause


_NO_TOOL_CALL = ToolCall(id=None)

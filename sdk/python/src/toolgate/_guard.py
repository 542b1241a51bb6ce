"""Runs a function when, and as often as, the gateway says."""

import asyncio
import functools
import inspect
import sys
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Annotated, Any

from pydantic import Field, ValidationError

from ._background import threads
from ._errors import JSONObject, NotApplied
from ._failure import describe, is_pause
from ._hangup import Caller
from ._lease import UNSTORED_RESULT, Lease
from ._scope import (
    Call,
    current_scope,
    model_arguments,
    new_caller,
    new_request,
    pool_to_begin,
    require_success,
    scoped,
)
from ._signature import Signature, to_json
from ._transport import Transport

_NO_RESULT = object()
_INTERRUPTED: JSONObject = {"error": {"message": "it was interrupted", "kind": "connection"}}
_REPEAT_OF_HELP = (
    "Leave this out. Only after a call is refused as a duplicate and must really happen again, "
    "give the earlier call's id here."
)
_REPEAT_OF = inspect.Parameter(
    "repeat_of",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[str | None, Field(description=_REPEAT_OF_HELP)],
)


class Guard:
    """A function, and what the gateway is told about it."""

    def __init__(
        self,
        transport: Transport,
        function: Callable[..., Any],
        name: str,
        settings: JSONObject,
        ignore: Collection[str],
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, whose body would run after its call had ended")
        self.transport = transport
        self.function = function
        self.name = name
        self.signature = Signature(function, ignore)
        self._settings = settings
        self._is_guarded = settings["effect"] in ("write", "keyed")

    @functools.cached_property
    def definition(self) -> JSONObject:
        is_compared = self._is_guarded and not self._settings.get("identity") and self._settings.get("twins") != "allow"
        return {"input_schema": self.signature.schema(is_compared)} | self._settings

    def request(self, arguments: JSONObject, repeat_of: object) -> JSONObject:
        written = model_arguments(self.name, arguments)
        if repeat_of:
            arguments = arguments | {"repeat_of": repeat_of}
        return new_request(self.name, arguments, written) | {"definition": self.definition}

    def wrapper(self) -> Callable[..., Any]:
        """Returns a plain function that any framework takes for the original, but for the argument `repeat_of`."""

        def call(*args: Any, **kwargs: Any) -> Any:
            with new_caller() as caller:
                return _Invocation(self, caller, args, kwargs).run()

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with new_caller() as caller:
                return await _Invocation(self, caller, args, kwargs).run_async()

        is_async = inspect.iscoroutinefunction(self.function)
        wrapper: Any = functools.update_wrapper(call_async if is_async else call, self.function)
        wrapper.__toolgate__ = self
        if self._is_guarded:
            parameters = sorted([*self.signature.whole.parameters.values(), _REPEAT_OF], key=lambda p: p.kind)
            wrapper.__signature__ = self.signature.whole.replace(parameters=parameters)
            wrapper.__annotations__ = wrapper.__annotations__ | {"repeat_of": _REPEAT_OF.annotation}
        return wrapper  # type: ignore[no-any-return]

    def normalize(self, arguments: JSONObject) -> JSONObject | None:
        """Returns a model's arguments as they would be sent once the framework has parsed them, if they are valid."""
        given = {name: value for name, value in arguments.items() if name != "repeat_of"}
        try:
            return {name: to_json(value) for name, value in self.signature.parse(given).items()}
        except ValueError:
            return None


class _Invocation:
    """One call of a guarded function."""

    def __init__(self, guard: Guard, caller: Caller, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        repeat_of = kwargs.pop("repeat_of", None)
        self._guard = guard
        self._bound = guard.signature.whole.bind(*args, **kwargs)
        self._arguments = guard.signature.arguments(self._bound)
        self._lease = Lease(guard.transport, guard.request(self._arguments, repeat_of), caller)
        self._handled_by_caller = sys.exc_info()[1]

        # How the latest attempt ended.
        self._result: Any = _NO_RESULT
        self._error: BaseException | None = None

    def run(self) -> Any:
        lease = self._lease
        try:
            lease.begin()
            while lease.may_run:
                if lease.delay:
                    time.sleep(lease.delay)
                holds = lease.is_fresh or lease.confirm()
                if holds and not lease.caller.has_left:
                    with self._attempt():
                        self._keep(self._call_function())
                lease.finish()
        except BaseException:
            lease.abandon()
            raise
        return self._conclude()

    async def run_async(self) -> Any:
        lease = self._lease
        request = pool_to_begin().submit(lease.begin)
        try:
            await _uncancelled(request)
            while lease.may_run:
                if lease.delay:
                    await asyncio.sleep(lease.delay)
                holds = lease.is_fresh or await asyncio.wrap_future(threads.finishing.submit(lease.confirm))
                if holds and not lease.caller.has_left:
                    with self._attempt():
                        self._keep(await self._call_function())
                request = threads.finishing.submit(lease.finish)
                await _uncancelled(request)
        except BaseException:
            lease.caller.leave()
            if request.done():
                threads.finishing.submit(lease.abandon)
            else:  # the thread of the request that is under way ends the call afterwards
                request.add_done_callback(lambda _: lease.abandon())
            raise
        return self._conclude()

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """Surrounds one run of the function, and keeps its failure. Only a cancellation or an exit goes on up."""
        call = Call(self._lease.answer["id"], self._lease.answer["attempt"])
        scope = current_scope()
        self._result, self._error = _NO_RESULT, None
        self._lease.outcome = _INTERRUPTED  # from here on, nothing may report that the function did not start
        try:
            # The program's key and its word to repeat are for this call, and not for those that the function makes.
            with scoped(call=call, inside=scope.inside | {self._guard.name}, key=None, repeat_of=None):
                yield
        except BaseException as error:
            self._error = error
            if is_pause(error):
                self._lease.outcome = {"suspended": True}
            else:
                self._lease.outcome = {"error": describe(error, self._handled_by_caller)}
            if not isinstance(error, Exception):
                raise

    def _call_function(self) -> Any:
        granted = self._lease.answer.get("arguments", self._arguments)
        try:
            self._guard.signature.rebind(self._bound, self._arguments, granted)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
            raise NotApplied("its arguments are not valid: " + "; ".join(faults)) from None
        self._arguments = granted
        return self._guard.function(*self._bound.args, **self._bound.kwargs)

    def _keep(self, result: Any) -> None:
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError(f"{self._guard.name} returned a coroutine that had not run; write it with async def")
        self._result = result
        self._lease.outcome = {"result": _storable(result)}

    def _conclude(self) -> Any:
        if self._error is not None and is_pause(self._error):
            raise self._error
        require_success(self._lease.request, self._lease.answer, self._error or self._lease.unreachable)
        if self._result is _NO_RESULT:
            return self._guard.signature.result(self._lease.answer.get("result"))
        return self._result


async def _uncancelled(request: Future[None]) -> None:
    """Waits for a thread's request, which is made even if this task is cancelled first."""
    loop = asyncio.get_running_loop()
    has_ended: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        if not has_ended.cancelled():
            has_ended.set_result(None)

    def wake_from_thread(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(wake)

    request.add_done_callback(wake_from_thread)
    await has_ended
    request.result()


def _storable(result: object) -> Any:
    try:
        return to_json(result, fallback=str)
    except Exception:  # the function has run, whatever is wrong with its result
        return UNSTORED_RESULT

"""The object that a program holds."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, Literal, TypeVar, cast, overload

from . import _hosted
from ._endpoint import Endpoint
from ._errors import JSONObject
from ._guard import Guard
from ._hosted import HostedTool
from ._scope import current_scope, scoped
from ._transport import Transport

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Effect = Literal["read", "idempotent", "keyed", "write"]


class Gateway:
    """A toolgate gateway. Any thread or event loop may use it, and it connects at its first call.

    Args:
        url: Its address. The default is `TOOLGATE_URL`, or else the local gateway, which is started if none runs.
        token: An agent's token. The default is `TOOLGATE_TOKEN`, or else the local gateway's.
        ca: A PEM file of certificates to trust for it. The default is `TOOLGATE_CA`.
        client_cert: A PEM file with a certificate and its key. The default is `TOOLGATE_CLIENT_CERT`.
        patience: The seconds for which a request is resent while the gateway is away.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca: str | os.PathLike[str] | None = None,
        client_cert: str | os.PathLike[str] | None = None,
        patience: float = 10.0,
    ) -> None:
        given = Endpoint(url or "", token or "", os.fspath(ca or ""), os.fspath(client_cert or ""))
        self._transport = Transport(given, patience)

    @overload
    def tool(self, function: _Function, /) -> _Function: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        effect: _Effect = "write",
        identity: Sequence[str] | None = None,
        timeout: float | timedelta | str | None = None,
        pauses_first: bool | None = None,
        ignore: Collection[str] = (),
        **settings: Any,
    ) -> Callable[[_Function], _Function]: ...

    def tool(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str | None = None,
        effect: _Effect = "write",
        identity: Sequence[str] | None = None,
        timeout: float | timedelta | str | None = None,
        pauses_first: bool | None = None,
        ignore: Collection[str] = (),
        **settings: Any,
    ) -> Callable[..., Any]:
        """Guards a plain or async function, which then returns its result or raises `CallError`.

        Args:
            name: The tool's name. The default is the function's.
            effect: A `write` is never run twice. The other classes are retried.
            identity: The arguments that say what the same job is.
            timeout: How long after this process has died its call becomes unknown, in seconds or as `"30s"`.
            pauses_first: The function changes nothing before a pause of its framework's.
            ignore: Parameters that the model does not give, such as a database session.
            settings: More of the tool's settings, as in the gateway's configuration, such as `approval`.
        """
        if isinstance(identity, str) or isinstance(ignore, str):
            raise TypeError("identity and ignore take a list of names")
        settings |= {
            "effect": effect,
            "identity": identity and list(identity),
            "timeout": timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout,
            "pauses_first": pauses_first,
        }
        given = {
            setting: f"{value.total_seconds():f}s" if isinstance(value, timedelta) else value
            for setting, value in settings.items()
            if value is not None
        }

        def decorate(function: _Function) -> _Function:
            if not (inspect.isfunction(function) or inspect.ismethod(function)):
                raise TypeError(f"gate.tool takes a function, and goes below a framework's decorator; got {function!r}")
            summary = (inspect.getdoc(function) or "").partition("\n\n")[0]
            guard = Guard(
                self._transport, function, name or function.__name__, {"description": summary} | given, ignore
            )
            return cast(_Function, guard.wrapper())

        return decorate if function is None else decorate(function)

    def run(
        self, name: str | None = None, *, user: str | None = None, credentials: Mapping[str, str] | None = None
    ) -> AbstractContextManager[None]:
        """Names the conversation or job of the calls in a `with` block, and the person for whom they are made.

        `credentials` are that person's own secrets, for the tools that the gateway hosts.
        """
        outer = current_scope()
        user = user or outer.user
        if credentials and not user:
            raise TypeError("credentials need a user")
        if credentials is None and user == outer.user:
            credentials = outer.credentials
        return scoped(run=name or outer.run, user=user, credentials=credentials)

    def options(self, *, key: str | None = None, repeat_of: str | None = None) -> AbstractContextManager[None]:
        """Gives the call in a `with` block an idempotency key, or the id of a twin to repeat on purpose."""
        outer = current_scope()
        return scoped(key=key or outer.key, repeat_of=repeat_of or outer.repeat_of)

    def call(self, tool: str, arguments: JSONObject | None = None) -> Any:
        """Calls a tool that the gateway hosts, and returns its result or raises `CallError`."""
        return _hosted.call(self._transport, tool, arguments or {})

    async def acall(self, tool: str, arguments: JSONObject | None = None) -> Any:
        """`call`, for async code."""
        return await _hosted.call_async(self._transport, tool, arguments or {})

    def tools(self, names: Collection[str] | None = None) -> list[HostedTool]:
        """Lists the tools that the gateway hosts for this token, or those of them that are named."""
        return _hosted.list_tools(self._transport, names)

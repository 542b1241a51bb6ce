"""The connections to a gateway. They are the standard library's, which never resends, redirects or uses a proxy.

Among many threads, each system call costs a switch of threads. So a request is one write, and its reply one read.
"""

import selectors
import socket
import ssl
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from ._background import threads
from ._endpoint import Endpoint
from ._errors import GatewayError, TimedOut, Unreachable
from ._hangup import Caller, HangUp

# Windows has no `poll`, and elsewhere `select` fails in a process that has over 1,024 files open.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

# A connection that has answered within these seconds is taken to be open.
_JUST_NOW = 0.005


class _Connection(HTTPConnection):
    answered_at = 0.0

    def exchange(self, path: str, authorization: str, body: bytes | None) -> tuple[int, bytes]:
        self._parts: list[bytes] = []
        self.putrequest("GET" if body is None else "POST", path, skip_accept_encoding=True)
        self.putheader("Authorization", authorization)
        if body is not None:
            self.putheader("Content-Type", "application/json")
            self.putheader("Content-Length", str(len(body)))
        self.endheaders(body)
        request, self._parts = b"".join(self._parts), []
        with suppress(ConnectionError):  # a refusal, such as a 413, may have come before the body was all sent
            self.sock.sendall(request)
        with self.getresponse() as response:
            reply = response.status, response.read()
        self.answered_at = time.monotonic()
        return reply

    def send(self, data: bytes) -> None:  # type: ignore[override]
        """Gathers the head and the body, which the base class would write one by one."""
        self._parts.append(data)

    def is_open(self) -> bool:
        if self.sock is None:  # its last reply said to close it
            return False
        if time.monotonic() - self.answered_at < _JUST_NOW:
            return True
        with _Selector() as selector:
            selector.register(self.sock, selectors.EVENT_READ)
            return not selector.select(0)


class _TLSConnection(_Connection, HTTPSConnection):
    pass


class Connections:
    """One process's connections to one address."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        if not (endpoint.token.isascii() and endpoint.token.isprintable()):
            raise GatewayError("the token has a character that no token has")
        try:
            url = urlsplit(endpoint.url)
            is_plain = endpoint.url.isascii() and endpoint.url.isprintable() and " " not in endpoint.url
            if url.scheme not in ("http", "https") or not url.hostname or not is_plain:
                raise ValueError("it is not an HTTP URL")
            self._tls = _tls_context(endpoint) if url.scheme == "https" else None
            self._host, self._port = url.hostname, url.port or (443 if self._tls else 80)
        except (ValueError, OSError) as error:
            raise GatewayError(f"the gateway's URL or a certificate for it can't be used: {error}") from error
        self._path_prefix = url.path
        self._authorization = "Bearer " + endpoint.token
        self._timeout = timeout
        self._idle: deque[_Connection] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def send(self, path: str, body: bytes | None, hold: float, caller: Caller) -> tuple[int, bytes]:
        """Posts the body once, or gets the path if there is none. Returns the reply's status and body."""
        connection, timeout = self._reuse() or self._open(), HangUp()
        try:
            with _watched(connection.sock, caller, timeout, self._timeout + hold):
                reply = connection.exchange(self._path_prefix + path, self._authorization, body)
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError | HTTPException):
                raise
            if timeout.has_fired:
                raise TimedOut("the gateway gave no answer in time", maybe_sent=True) from None
            raise Unreachable(f"the gateway gave no answer: {error}", maybe_sent=True) from error
        if caller.has_left or timeout.has_fired:  # it may have been shut just after the reply came
            connection.close()
        else:
            self._idle.append(connection)
        return reply

    def _reuse(self) -> _Connection | None:
        """Passes over the connections that the gateway has closed, since a request on one might seem to have run."""
        with suppress(IndexError):
            while True:
                connection = self._idle.pop()
                if connection.is_open():
                    return connection
                connection.close()
        return None

    def _open(self) -> _Connection:
        if self._tls is None:
            connection = _Connection(self._host, self._port, timeout=self._timeout)
        else:
            connection = _TLSConnection(self._host, self._port, timeout=self._timeout, context=self._tls)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                raise GatewayError(f"the gateway's certificate is not trusted; set TOOLGATE_CA: {error}") from error
            raise Unreachable(f"the gateway can't be reached: {error}") from error
        connection.sock.settimeout(None)  # a timer takes its place, since a socket with a timeout polls before each use
        return connection


@contextmanager
def _watched(connection: socket.socket, caller: Caller, timeout: HangUp, seconds: float) -> Iterator[None]:
    """Has the connection shut if its caller leaves, or the time runs out, during a block."""
    try:
        caller.watch(connection)
        timeout.watch(connection)
        threads.timers.set(timeout.fire, seconds)
        yield
    finally:
        threads.timers.cancel(timeout.fire)
        timeout.watch(None)
        caller.watch(None)


def _close_all(connections: deque[_Connection]) -> None:
    while connections:
        connections.pop().close()


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if endpoint.ca:
        context.load_verify_locations(endpoint.ca)
    if endpoint.client_cert:
        context.load_cert_chain(endpoint.client_cert)
    return context

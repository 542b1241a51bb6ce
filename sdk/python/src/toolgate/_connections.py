"""The connections to a gateway, and a way to hang one up from another thread."""

import socket
import ssl
import threading
from contextlib import suppress
from contextvars import ContextVar

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import LocationValueError

from ._background import threads
from ._endpoint import Endpoint
from ._errors import GatewayError

_IDLE_CONNECTIONS = 512


class Caller:
    """A task for which a thread makes requests. Only a closed connection tells the gateway that it has left."""

    def __init__(self) -> None:
        self.has_left = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def leave(self) -> None:
        threads.rename_process()
        with self._lock:
            self.has_left = True
            self._hang_up()

    def wait_on(self, connection: socket.socket | None) -> None:
        with self._lock:
            self._socket = connection
            if self.has_left:
                self._hang_up()

    def _hang_up(self) -> None:
        if self._socket is not None:
            with suppress(OSError):  # it has closed already
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # below TLS, whose state is the reader's


_caller: ContextVar[Caller] = ContextVar("toolgate caller")


class _Connection(HTTPConnection):
    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        caller = _caller.get()
        caller.wait_on(self.sock)
        try:
            return super().getresponse()
        finally:
            caller.wait_on(None)


class _TLSConnection(_Connection, HTTPSConnection):
    pass


class Connections:
    """One process's connections to one address."""

    def __init__(self, endpoint: Endpoint) -> None:
        if not (endpoint.token.isascii() and endpoint.token.isprintable()):
            raise GatewayError("the token has a character that no token has")
        try:
            url = urllib3.util.parse_url(endpoint.url)
            tls = {"ssl_context": _tls_context(endpoint)} if url.scheme == "https" else {}
            self._pool = urllib3.connection_from_url(endpoint.url, maxsize=_IDLE_CONNECTIONS, **tls)
        except (LocationValueError, OSError) as error:
            raise GatewayError(f"the gateway's URL or a certificate for it can't be used: {error}") from error
        self._pool.ConnectionCls = _TLSConnection if tls else _Connection
        self._path_prefix = url.path or ""
        # Most of a call's time in Python goes on headers, so those that the gateway doesn't need are left out.
        self._headers = {
            "Authorization": "Bearer " + endpoint.token,
            "Content-Type": "application/json",
            "Accept-Encoding": urllib3.util.SKIP_HEADER,
            "User-Agent": urllib3.util.SKIP_HEADER,
        }

    def send(self, path: str, body: bytes | None, timeout: urllib3.Timeout, caller: Caller) -> urllib3.BaseHTTPResponse:
        """Posts the body once, or gets the path if there is none."""
        token = _caller.set(caller)
        try:
            return self._pool.urlopen(
                "GET" if body is None else "POST",
                self._path_prefix + path,
                body,
                self._headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=timeout,
            )
        finally:
            _caller.reset(token)


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if endpoint.ca:
        context.load_verify_locations(endpoint.ca)
    if endpoint.client_cert:
        context.load_cert_chain(endpoint.client_cert)
    return context

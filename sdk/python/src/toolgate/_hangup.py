"""Ways to end a request from another thread than the one that waits for its reply."""

import socket
import threading
from contextlib import suppress

from ._background import threads


class HangUp:
    """Once it is fired, it shuts the socket that is in use, and any that comes into use later."""

    def __init__(self) -> None:
        self.has_fired = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def fire(self) -> None:
        with self._lock:
            self.has_fired = True
            self._shut()

    def watch(self, connection: socket.socket | None) -> None:
        with self._lock:
            self._socket = connection
            if self.has_fired:
                self._shut()

    def _shut(self) -> None:
        if self._socket is not None:
            with suppress(OSError):  # it has closed already
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # below TLS, whose state is the reader's


class Caller(HangUp):
    """A task for which a thread makes requests. Only a closed connection tells the gateway that it has left."""

    @property
    def has_left(self) -> bool:
        return self.has_fired

    def leave(self) -> None:
        threads.rename_process()
        self.fire()

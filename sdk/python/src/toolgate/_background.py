"""The SDK's threads. Leases are extended from a thread, so a function that blocks its event loop keeps its lease."""

import os
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_Task = Callable[[], object]


class Timers:
    """Runs tasks after a delay. Setting and cancelling one costs no thread, and seldom wakes one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[_Task, float] = {}
        self._wakes_at = float("inf")
        self._thread: threading.Thread | None = None

    def set(self, task: _Task, delay: float) -> None:
        due = time.monotonic() + delay
        with self._changed:
            self._due[task] = due
            if self._thread is None:
                self._thread = spawn(self._run)
            elif due < self._wakes_at:
                self._wakes_at = due
                self._changed.notify()

    def cancel(self, task: _Task) -> None:
        with self._changed:
            self._due.pop(task, None)

    def _run(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                for task in [task for task, due in self._due.items() if due <= now]:
                    del self._due[task]
                    spawn(task)
                # With nothing due, it sleeps for only a second, so that the next timer is unlikely to have to wake it.
                self._wakes_at = min([now + 1, *self._due.values()])
                self._changed.wait(self._wakes_at - now)


def spawn(task: _Task) -> threading.Thread:
    """Runs a task in a thread that does not keep the process alive."""
    thread = threading.Thread(target=task, name="toolgate", daemon=True)
    thread.start()
    return thread


class _Threads:
    """What one process has. Async callers wait for their requests in the pools.

    A request that begins a call may wait for another call to finish, so it must never take a thread from that one.
    `beginning` therefore has a pool for each depth of calls inside guarded functions.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.rename_process()
        self.timers = Timers()
        self.finding = threading.Lock()
        self.beginning: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(256, "toolgate-begin"))
        self.finishing = ThreadPoolExecutor(64, "toolgate-finish")

    def rename_process(self) -> None:
        """Has the gateway doubt, from the very next call, that anyone waits for the functions that are running."""
        self.process_name = secrets.token_hex(16)


threads = _Threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=threads.reset)  # a child has none of the threads that held these

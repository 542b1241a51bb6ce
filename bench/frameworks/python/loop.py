"""Times an empty function that toolgate guards, or that is the one step of a DBOS workflow. See Time in loop.go."""

import asyncio
import inspect
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from toolgate import Gateway

runs: list[str] = []
numbers = itertools.count()


def empty(order_id: str, amount: int) -> None:
    runs.append(order_id)


async def empty_async(order_id: str, amount: int) -> None:
    runs.append(order_id)


def with_toolgate(is_async: bool) -> Callable[..., Any]:
    return Gateway().tool(empty_async) if is_async else Gateway().tool(empty)


def with_dbos(is_async: bool) -> Callable[..., Any]:
    from dbos import DBOS

    DBOS(config={"name": "bench", "system_database_url": os.environ["DATABASE_URL"], "log_level": "WARNING"})
    step, step_async = DBOS.step()(empty), DBOS.step()(empty_async)

    @DBOS.workflow()
    def workflow(order_id: str, amount: int) -> None:
        step(order_id, amount)

    @DBOS.workflow()
    async def workflow_async(order_id: str, amount: int) -> None:
        await step_async(order_id, amount)

    DBOS.launch()
    return workflow_async if is_async else workflow


def call_until(function: Callable[..., Any], end: float) -> list[float]:
    latencies: list[float] = []
    while (start := time.perf_counter()) < end or not latencies:
        function(f"o_{next(numbers)}", 500)
        latencies.append(time.perf_counter() - start)
    return latencies


async def await_until(function: Callable[..., Any], end: float) -> list[float]:
    latencies: list[float] = []
    while (start := time.perf_counter()) < end or not latencies:
        await function(f"o_{next(numbers)}", 500)
        latencies.append(time.perf_counter() - start)
    return latencies


async def measure(function: Callable[..., Any], callers: int, seconds: float) -> dict[str, Any]:
    """Each caller is a task if the function is async, and otherwise a thread."""
    runs.clear()
    start, cpu_start = time.perf_counter(), time.process_time()
    if inspect.iscoroutinefunction(function):
        latencies = await asyncio.gather(*(await_until(function, start + seconds) for _ in range(callers)))
    else:
        with ThreadPoolExecutor(callers) as threads:
            latencies = list(threads.map(call_until, [function] * callers, [start + seconds] * callers))
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "runs": len(runs),
        "latencies": list(itertools.chain(*latencies)),
    }


def main(system: str, callers: str, warm_up: str, seconds: str) -> None:
    guard = with_dbos if system.startswith("dbos") else with_toolgate
    function = guard(system.endswith("-async"))
    with asyncio.Runner() as loop:
        loop.run(measure(function, int(callers), float(warm_up)))
        print(json.dumps(loop.run(measure(function, int(callers), float(seconds)))), flush=True)
        os._exit(0)  # DBOS's threads would keep the process alive


main(*sys.argv[1:])

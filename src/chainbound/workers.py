"""Running independent jobs on threads, with progress reports and a way to stop them."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 10_000  # array entries; starting a thread costs as much as a job of this size

_log = logging.getLogger("chainbound")
_worker = threading.local()


def thread_count() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, work: int, threads: int | None = None) -> list[tuple[int, int]]:
    """Items cut into one span a thread, as far as `work` multiplications make that worth while."""
    parts = max(min(threads or thread_count(), work // 3_000_000), 1)
    return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def run_each(job: Callable[[Item], Result], items: Sequence[Item], *, size: int) -> list[Result]:
    """Run `job` on each item, on a thread each if jobs of this `size` gain from it.

    The threads end with the call, so it is safe from several threads and after a fork.
    """
    if size < _WORTH_A_THREAD or len(items) < 2:
        return [job(item) for item in items]
    stop, threads = threading.Event(), min(len(items), thread_count())
    own = int(len(items) == threads)  # with one item each, the caller takes the first and saves a thread's start
    with ThreadPoolExecutor(threads - own, initializer=setattr, initargs=(_worker, "stop", stop)) as pool:
        try:
            others = pool.map(job, items[own:])
            return [*map(job, items[:own]), *others]
        finally:
            stop.set()


def checkpoint(progress: str, *values: object) -> None:
    """Report progress on the `chainbound` logger, and end a job whose caller was interrupted."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError
    _log.info(progress, *values)

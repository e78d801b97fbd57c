"""Running independent jobs on threads or on an executor, with progress reports and a way to stop them."""

import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from chainbound.errors import InputError

_WORTH_A_THREAD = 10_000  # array entries; starting a thread costs as much as a job of this size
_MAX_THREADS = 1024
_VARIABLE = "CHAINBOUND_THREADS"

_log = logging.getLogger("chainbound")
_chosen: int | None = None


@dataclass
class _Worker:
    """What holds while a thread runs one job."""

    threads: int
    stops: tuple[threading.Event, ...]
    warned: list[Warning]


_local = threading.local()


def set_threads(count: int | None) -> None:
    """Use at most this many threads in each call. None restores the default: CHAINBOUND_THREADS, or every core."""
    global _chosen
    _chosen = None if count is None else _checked(str(count), "The number of threads")


def thread_count() -> int:
    """The number of threads that a call may use."""
    if (worker := _worker()) is not None:
        return worker.threads
    if _chosen is not None or os.environ.get(_VARIABLE):
        return _chosen or _checked(os.environ[_VARIABLE], _VARIABLE)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_on_executor() -> bool:
    """Whether this is a job on a user's executor. Only those cannot be stopped by their caller."""
    return (worker := _worker()) is not None and not worker.stops


def spans(count: int, work: int) -> list[tuple[int, int]]:
    """Items cut into one span a thread, as far as `work` multiplications make that worth while."""
    parts = max(min(thread_count(), work // 3_000_000), 1)
    return [(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def run_each[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], *, size: int, executor: Executor | None = None
) -> list[Result]:
    """Run `job` on each item: on the executor, or else on threads if jobs of this `size` gain from that.

    The threads end with the call, so it is safe from several threads and after a fork. On an executor each job
    keeps to one thread, so that its result does not depend on the worker that it meets.
    """
    if executor is not None:
        return _gathered(executor, job, items, 1, ())
    if size < _WORTH_A_THREAD or (threads := min(len(items), thread_count())) < 2:
        return [job(item) for item in items]
    stop, worker = threading.Event(), _worker()
    own = int(len(items) == threads)  # with one item each, the caller takes the first and saves a thread's start
    with ThreadPoolExecutor(threads - own) as pool:
        try:
            return _gathered(
                pool, job, items, thread_count() // threads, (stop, *(worker.stops if worker else ())), own
            )
        finally:
            stop.set()


def checkpoint(progress: str, *values: object) -> None:
    """Report progress on the `chainbound` logger, and end a job whose caller was interrupted."""
    if (worker := _worker()) is not None and any(stop.is_set() for stop in worker.stops):
        raise CancelledError
    _log.info(progress, *values)


def warn(warning: Warning) -> None:
    """Warn the user, who may be in another process."""
    if (worker := _worker()) is not None:
        worker.warned.append(warning)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("chainbound."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def warnings_of[Result](job: Callable[[], Result]) -> tuple[Result, list[Warning]]:
    """Run a job, and return its warnings in place of giving them."""
    worker = _worker()
    return _as_worker(lambda _: job(), None, thread_count(), worker.stops if worker else (threading.Event(),))


def _gathered[Result](
    executor: Executor, job: Callable[[Any], Result], items: Sequence[Any], threads: int, stops: Any, own: int = 0
) -> list[Result]:
    if not callable(getattr(executor, "submit", None)):
        raise InputError(f"The executor is {executor!r}. Give a concurrent.futures.Executor.")
    futures = [executor.submit(_as_worker, job, item, threads, stops) for item in items[own:]]
    try:
        done = [_as_worker(job, item, threads, stops) for item in items[:own]] + [each.result() for each in futures]
    except BaseException:
        for future in futures:
            future.cancel()
        raise
    for _, warned in done:
        for warning in warned:
            warn(warning)
    return [result for result, _ in done]


def _as_worker[Item, Result](
    job: Callable[[Item], Result], item: Item, threads: int, stops: Any
) -> tuple[Result, list[Warning]]:
    before, _local.worker = _worker(), _Worker(threads, stops, [])
    try:
        return job(item), _local.worker.warned
    finally:
        _local.worker = before


def _worker() -> _Worker | None:
    return getattr(_local, "worker", None)


def _checked(count: str, what: str) -> int:
    if not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= _MAX_THREADS):
        raise InputError(f"{what} is {count!r}. Give a whole number from 1 to {_MAX_THREADS}.")
    return int(count)


def _forget_worker() -> None:
    _local.worker = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_worker)

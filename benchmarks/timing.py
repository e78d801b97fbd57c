"""Timing and reporting that the benchmarks share."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the table."""

    case: str
    ours: str = ""
    beside: str = ""
    note: str = ""


def fastest(call, seconds=1.0, most=200):
    """The shortest of as many runs as start within `seconds`, and the last result."""
    times = []
    while sum(times) < seconds and len(times) < most:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def warm(call, seconds=1.0):
    """As `fastest`, after a run that loads or compiles the code."""
    call()
    return fastest(call, seconds)


def in_turn(*timers, seconds=0.25, turns=4):
    """The shortest time of each, in turns, so that a slow spell of the machine does not fall on one side alone.

    A timer is as `fastest` with its call. One that takes over a second a run has a single turn.
    """
    best = [timer(seconds)[0] for timer in timers]
    for _ in range(turns - 1):
        best = [each if each > 1 else min(each, timer(seconds)[0]) for each, timer in zip(best, timers, strict=True)]
    return best


def timer_of(call):
    return partial(fastest, call)


def isolated(function, *arguments):
    """Call a function in a new process, which has its own peak of memory and no other library's threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def number(value):
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.2g}".rstrip(".")


def duration(seconds):
    unit, size = next((unit, size) for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 0)) if seconds >= size)
    return f"{number(seconds / (size or 1e-6))} {unit}"


def summary(peer, ratios):
    found = f"geometric mean {number(geometric_mean(ratios))}x, least {number(min(ratios))}x"
    return Row(f"**All {len(ratios)}, beside {peer}**", beside=found)


def print_header(*titles):
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def print_row(*cells):
    print(table_line(*cells), flush=True)


def table_line(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"

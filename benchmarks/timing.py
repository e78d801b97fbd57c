"""Timing and reporting that the benchmarks share."""

import time


def fastest(call, seconds=2.0, most=50):
    """The shortest of as many runs as start within `seconds`, and the last result."""
    times = []
    while sum(times) < seconds and len(times) < most:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def print_header(*titles):
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)

"""Observations that a command has read."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

lazy import numpy as np

from chainbound.cli.common.terminal import say
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import Readings
lazy from chainbound.formats.tables.titles import means
lazy from chainbound.numerics.arrays import Ints


def all_readings(parts: Iterable[Readings]) -> Readings:
    """Read to the end, and say what was found."""
    if not (parts := list(parts)):
        raise InputError("There is no observation. Give one a line.")
    lines, observations, extras, titles = zip(*parts, strict=True)
    numbers = np.concatenate([np.arange(each[0], each[-1] + 1) for each in lines])
    read = Readings(numbers, _joined(observations), list(map(_joined, zip(*extras, strict=True))), titles[0])
    gaps = np.flatnonzero(_are_missing(read.observations))
    missing = f"; {len(gaps):,} missing, the first on line {numbers[gaps[0]]}" if len(gaps) else ""
    say(f"{len(read.lines):,} observations, starting on line {read.lines[0]}{missing}")
    return read


def in_sequences(readings: Readings, by_first_extra: bool) -> tuple[Readings, list[int], Ints]:
    """The readings with each sequence's together, the sequences' lengths, and where each reading stood before."""
    count = len(readings.lines)
    if not by_first_extra:
        return readings, [count], np.arange(count)
    if means(last := readings.extras[0][-1], "total") and readings.extras[0].count(last) == 1 < count:
        raise InputError(
            f"Line {readings.lines[-1]} is a sequence of one row, named {last!r}. If it is a sum, delete it."
        )
    numbers = {name: number for number, name in enumerate(dict.fromkeys(readings.extras[0]))}
    sequences = np.fromiter(map(numbers.__getitem__, readings.extras[0]), int, count)
    order = sequences.argsort(kind="stable")
    if (np.diff(sequences) < 0).any():
        lines, observations, *extras = (_in_order(each, order) for each in (*readings[:2], *readings.extras))
        readings = Readings(lines, observations, extras, readings.titles)
    return readings, np.bincount(sequences).tolist(), order


def _in_order(column: Any, order: Ints) -> Any:
    return column[order] if isinstance(column, np.ndarray) else [column[at] for at in order.tolist()]


def _joined(parts: Sequence[Any]) -> Any:
    """An array, if any part is one."""
    if any(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate([np.asarray(part, float) for part in parts])
    return list(chain.from_iterable(parts))


def _are_missing(observations: Any) -> Any:
    """Wholly or in part."""
    if isinstance(observations, np.ndarray):
        return np.isnan(observations).reshape(len(observations), -1).any(axis=1)
    are_lists = isinstance(observations[0], list)
    return [None in seen for seen in observations] if are_lists else [seen is None for seen in observations]

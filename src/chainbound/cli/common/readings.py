"""Observations that a command has read."""

from collections.abc import Iterable
from itertools import chain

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
    read = Readings(_joined(lines), _joined(observations), list(map(_joined, zip(*extras, strict=True))), titles[0])
    are_lists = isinstance(read.observations[0], list)
    gaps = [None in seen for seen in read.observations] if are_lists else [seen is None for seen in read.observations]
    missing = f"; {gaps.count(True):,} missing, the first on line {read.lines[gaps.index(True)]}" if any(gaps) else ""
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
        places = order.tolist()
        lines, observations, *extras = ([each[at] for at in places] for each in (*readings[:2], *readings.extras))
        readings = Readings(lines, observations, extras, readings.titles)
    return readings, np.bincount(sequences).tolist(), order


def _joined[Item](parts: Iterable[Iterable[Item]]) -> list[Item]:
    return list(chain.from_iterable(parts))

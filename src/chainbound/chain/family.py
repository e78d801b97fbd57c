"""A family of chains: one for each value of some shared parameters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chainbound.arguments.matrices import Entries
from chainbound.chain.intervals import checked_rows
from chainbound.chain.rates import uniformised
from chainbound.errors import InputError
from chainbound.numerics.intervals import Interval
from chainbound.parameters.cells import Cells
from chainbound.parameters.program import Program
from chainbound.parameters.ranges import Ranges
from chainbound.rows.sets import RowSets

_LARGEST_RATE = 1e290


class Relaxed(NamedTuple):
    sets: RowSets
    rate: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Family(RowSets):
    """As row sets it lets each cell vary on its own, which encloses the family. Questions look closer."""

    program: Program
    ranges: Ranges
    cells: Cells


def relaxed(program: Program, cells: Cells, boxes: Interval) -> Relaxed:
    """A chain for each box, side by side, in which each cell has its own interval."""
    entries, size, count = cells.entries(program), len(cells.states), len(boxes.low)
    ends = np.empty((2, count, len(entries)))
    for at, jet in enumerate(program.over([node for *_, node in entries], boxes, 1)):
        ends[0, :, at, None], ends[1, :, at, None] = jet.value.low, jet.value.high
    offsets, places = size * np.arange(count)[:, None], np.array(entries, np.int64).reshape(-1, 3).T
    sources, targets = ((offsets + each).ravel() for each in places[:2])
    pairs = ends.clip(0.0, _LARGEST_RATE if cells.are_rates else 1.0).reshape(2, -1)
    kept = pairs > 0 if cells.are_rates else pairs[[1, 1]] > 0
    lower, upper = (
        Entries(size * count, sources[own], targets[own], end[own]) for end, own in zip(pairs, kept, strict=True)
    )
    names = list(cells.states) * count
    if not cells.are_rates:
        return Relaxed(RowSets.of_intervals(checked_rows(lower, upper, names)), None)
    rows, rate, own_rates = uniformised(lower, upper, names)
    if own_rates is not None:
        raise InputError("The rates lie too far apart for shared parameters. Keep them within a factor of 1e290.")
    return Relaxed(RowSets.of_intervals(rows), rate)

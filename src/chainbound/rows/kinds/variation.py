"""Balls in total variation: at most the radius moves, among the centre's non-zero entries."""

from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import Sum, plus, rounded, sum_of
from chainbound.numerics.kernels import device, signed, subroutine
from chainbound.rows.intervals import SETTLING_ROUNDINGS, receiver_of
from chainbound.rows.kinds.base import Compiled, Stated, is_within
from chainbound.rows.kinds.neighbourhood import GIVE_WAY, Ball
from chainbound.rows.ranking import drop_first, first, rank
from chainbound.rows.table import CAN_FALL, CAN_RISE, MUST_LEAD, UNCHECKED, Rows, Scratch


@subroutine
def _maximise(rows: Rows, node: int, scratch: Scratch) -> float:
    """Move mass from the smallest gains to the largest, tracking exactly what is left to move.

    Entries are emptied in order, as long as together they exceed the radius by no more than it gives way.
    """
    gains, masses, marks, queue, keys, spill, _ = scratch
    start, radius = signed(rows.indptr[node]), rows.radii[node]
    centre, implied = rows.centres[start : rows.indptr[node + 1]], receiver_of(rows, node, rows.centres)
    best, waiting, smallest, budget = -1, 0, 1.0, sum_of(radius, radius * GIVE_WAY)
    for i in range(len(centre)):
        masses[i], smallest = rows.upper[start + i], min(smallest, centre[i])
        marks[i] = CAN_FALL if masses[i] > 0 else 0
        if masses[i] == 0:
            budget = _plus_entry(budget, -1.0, centre, i, implied, spill)
        elif best < 0 or gains[i] > gains[best]:
            best = i
    if best < 0:
        return 0.0
    for i in range(len(centre)):
        queue[waiting] = i
        waiting += masses[i] > 0 and gains[i] < gains[best]
    rank(queue, waiting, gains, -1.0, keys)

    while waiting > 0:
        i = first(queue, waiting)
        budget = _plus_entry(budget, -1.0, centre, i, implied, spill)
        if rounded(budget, spill) < 0:
            budget = _plus_entry(budget, 1.0, centre, i, implied, spill)
            break
        masses[i], marks[i] = 0.0, CAN_RISE
        waiting = drop_first(queue, waiting, gains, -1.0, keys)
    budget = plus(budget, -radius * GIVE_WAY, spill)
    left = rounded(budget, spill)
    if waiting > 0 and left > 0:
        masses[i], marks[i] = -rounded(_plus_entry(budget, -1.0, centre, i, implied, spill), spill), CAN_RISE | CAN_FALL
        masses[best] += radius
    else:
        masses[best] = -rounded(plus(plus(budget, -radius, spill), -masses[best], spill), spill)
    marks[best] |= MUST_LEAD | CAN_RISE * (waiting == 0 and left > 0)
    marks[best] |= UNCHECKED * (smallest <= radius * GIVE_WAY)  # which of such entries are emptied depends on the order
    return 0.0


@device
def _plus_entry(total: Sum, sign: float, centre: Floats, entry: int, implied: int, spill: Floats) -> Sum:
    """Add or subtract an entry exactly. The `implied` one is 1 minus the others, which a double may not hold."""
    if entry != implied:
        return plus(total, sign * centre[entry], spill)
    for other in range(len(centre)):
        total = plus(total, sign if other == implied else -sign * centre[other], spill)
    return total


@device
def _may_vanish(rows: Rows, nodes: Any) -> Any:
    return rows.radii[nodes]


class TotalVariation(Ball):
    """At most `size` of each row's mass moves, among its non-zero entries."""

    name, largest = "total-variation", 1.0
    compiled = Compiled(maximise=_maximise, is_exact=True, may_vanish=_may_vanish)
    mass_roundings = SETTLING_ROUNDINGS + 1  # of the centre, and of the sum that gives a mass

    @classmethod
    def contains(cls, stated: Stated, row: Floats) -> bool:
        return is_within(np.abs(row[stated.to] - stated.upper).sum() / 2, stated.size)

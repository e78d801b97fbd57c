"""Rows given by a lower and an upper bound on each entry."""

from typing import Any, ClassVar

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import Sum, plus, rounded, sum_of
from chainbound.numerics.kernels import device, signed, subroutine, unsigned
from chainbound.numerics.rounding import ULP, UNDERFLOW
from chainbound.rows.intervals import is_rounding, receiver
from chainbound.rows.kinds.base import Compiled, Kind, Reader, Stated, is_between
from chainbound.rows.ranking import drop_first, first, rank
from chainbound.rows.segments import best_end, segment_of
from chainbound.rows.short import MOST_SHORT, maximise_short
from chainbound.rows.table import CAN_FALL, CAN_RISE, ENCLOSURE, ONLY, UNCHECKED, Rows, Scratch, has_tails, loop_of

_NOTICEABLE = 2.0**-36
"""Part of the model: an entry may take what rounding leaves over, as long as that is at most this share of it."""
_WORTH_BUCKETS = 6  # entries
_ALL_BUCKETS = 0, 2**32  # whatever the queue holds, since its numbers have 32 bits


@device
def _maximise(rows: Rows, node: int, scratch: Scratch) -> float:
    """Every entry gets its lower bound, and the rest goes to the largest gains first."""
    start = signed(rows.indptr[node])
    width = rows.indptr[node + 1] - start
    if width == 2:
        is_done = _maximise_on_segment(rows, node, start, scratch)
    else:
        is_done = width <= MOST_SHORT and not has_tails(rows, node) and maximise_short(rows, start, width, scratch)
    if not is_done:
        _maximise_any(rows, node, scratch)
    return 0.0


@subroutine
def _maximise_any(rows: Rows, node: int, scratch: Scratch) -> None:
    """The rest is tracked exactly, so that each mass is right to one rounding, however small it is."""
    gains, masses, marks, queue, keys, spill, _ = scratch
    start = signed(rows.indptr[node])
    width = rows.indptr[node + 1] - start
    low_tail, high_tail = rows.loop_tails[node, 0], rows.loop_tails[node, 1]
    open_buckets = _ALL_BUCKETS if width < _WORTH_BUCKETS else _open_buckets(rows, start, width, scratch)
    rest, waiting, loop = _at_bounds(rows, node, open_buckets, scratch)
    rank(queue, waiting, gains, 1.0, keys)

    left = rounded(rest, spill)
    while waiting > 0 and left > 0:
        i = first(queue, waiting)
        if (
            masses[i] * _NOTICEABLE < left <= width * ULP
            and rows.radii[node] != ENCLOSURE
            and is_rounding(left, masses, signed(0), width, loop, has_tails(rows, node))
        ):
            marks[i] |= UNCHECKED  # the choice below depends on more than the marks can tell
            if gains[receiver(masses, signed(0), width, loop)] >= gains[i]:
                break
        rest = plus(rest, masses[i], spill)
        if i == loop:
            rest = plus(rest, low_tail, spill)
        available = rounded(rest, spill)
        rest = plus(rest, -rows.upper[start + i], spill)
        if i == loop:
            rest = plus(rest, -high_tail, spill)
        left = rounded(rest, spill)
        if left < 0:
            masses[i] = available
            marks[i] |= CAN_FALL
            return
        masses[i] = rows.upper[start + i]
        marks[i] ^= CAN_RISE | CAN_FALL
        waiting = drop_first(queue, waiting, gains, 1.0, keys)

    if left != 0:
        i = receiver(masses, signed(0), width, loop)
        masses[i] = max(masses[i] + left, 0.0)


@device
def _at_bounds(rows: Rows, node: int, open_buckets: tuple[int, int], scratch: Scratch) -> tuple[Sum, int, int]:
    """Put each entry at a bound, and those in the open buckets in the queue.

    Returns the mass that is left, the length of the queue, and the self-loop's place or -1.
    """
    _, masses, marks, queue, _, spill, _ = scratch
    start, (nearest, furthest), itself = signed(rows.indptr[node]), open_buckets, loop_of(rows, node)
    low_tail, high_tail = rows.loop_tails[node, 0], rows.loop_tails[node, 1]
    rest, loop, waiting, any_room = sum_of(1.0, -low_tail), -1, 0, False
    for i in range(rows.indptr[node + 1] - start):
        entry, bucket = unsigned(start + i), signed(queue[i])
        least, most, is_loop = rows.lower[entry], rows.upper[entry], rows.indices[entry] == itself
        has_room = (least < most) | (is_loop & (low_tail < high_tail))
        is_full = has_room & (bucket < nearest)
        masses[i] = mass = most * is_full + least * (not is_full) if nearest else least  # with no branch on `is_full`
        rest, marks[i] = plus(rest, -mass, spill), CAN_FALL * is_full + CAN_RISE * (has_room ^ is_full)
        loop, any_room, queue[unsigned(waiting)] = i if is_loop else loop, any_room | has_room, i
        waiting += has_room & (nearest <= bucket) & (bucket <= furthest)
    if nearest and loop >= 0 and marks[loop] == CAN_FALL:
        rest = plus(plus(rest, low_tail, spill), -high_tail, spill)
    marks[0] |= ONLY * (not any_room)
    return rest, waiting, loop


@device
def _maximise_on_segment(rows: Rows, node: int, start: int, scratch: Scratch) -> bool:
    """Returns whether the row is a plain one. If not, the masses and marks mean nothing."""
    gains, masses, marks, _, _, _, _ = scratch
    segment, best = segment_of(rows, node, start), unsigned(gains[0] < gains[1])
    masses[0], masses[1] = best_end(segment, gains[0], gains[1])
    marks[best], marks[unsigned(1) - best] = CAN_FALL, CAN_RISE
    marks[0] |= ONLY * (rows.lower[start] == rows.upper[start])
    return segment.is_plain


@device
def _open_buckets(rows: Rows, start: int, width: int, scratch: Scratch) -> tuple[int, int]:
    """Spare most of the sorting: put each entry's bucket in the queue, from 0 for the largest gains.

    Returns the first and the last bucket in which the rest may run out. Entries before those surely reach their upper
    bound, and those after them stay at their lower one.
    """
    gains, rooms, _, buckets, _, _, _ = scratch
    rest, highest, lowest = 1.0, -np.inf, np.inf
    for i in range(width):
        rest, rooms[i] = rest - rows.lower[unsigned(start + i)], 0.0
        highest, lowest = gains[i] if gains[i] > highest else highest, gains[i] if gains[i] < lowest else lowest
    last = width - 1.0
    if not width * UNDERFLOW < highest - lowest < np.inf:
        return _ALL_BUCKETS
    scale = width / (highest - lowest)
    for i in range(width):
        place = (highest - gains[i]) * scale  # which no rounding makes larger for a larger gain
        buckets[i] = bucket = unsigned(signed(place if place < last else last))
        rooms[bucket] += max(rows.upper[unsigned(start + i)] - rows.lower[unsigned(start + i)], 0.0)
    # Near its end the rest is off by under 2 `width` ulps, with the tails. `width` more would count as rounding.
    doubt, nearest, furthest = 4 * width * ULP, 0, 0
    for i in range(width):
        rest -= rooms[i]
        nearest, furthest = nearest + (rest > doubt), furthest + (rest >= -doubt)
    return nearest, furthest


@device
def _may_vanish(rows: Rows, node: int) -> float:
    return 0.0


class Intervals(Kind):
    name = "intervals"
    keys, optional_keys = ("to", "lower", "upper"), ["outflow"]
    compiled: ClassVar[Compiled | None] = Compiled(maximise=_maximise, is_exact=True, may_vanish=_may_vanish)
    mass_roundings = 2  # one of a mass or of a self-loop's bound, and one if it takes up a difference

    @classmethod
    def contains(cls, stated: Stated, row: Floats) -> bool:
        return is_between(stated.lower, row[stated.to], stated.upper)

    @classmethod
    def to_json(cls, stated: Stated) -> dict[str, Any]:
        content = {"kind": Intervals.name} | {key: getattr(stated, key).tolist() for key in cls.keys}
        return content | ({"outflow": stated.outflow} if stated.outflow else {})

    @classmethod
    def from_json(cls, reader: Reader) -> Stated:
        to, lower = reader.entries("lower")
        outflow = reader.numbers("outflow", 2).tolist() if "outflow" in reader else None
        return Stated(to=to, lower=lower, upper=reader.numbers("upper", len(to)), outflow=outflow)

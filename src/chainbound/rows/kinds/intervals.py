"""Rows given by a lower and an upper bound on each entry."""

from typing import Any, ClassVar

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import plus, rounded, sum_of
from chainbound.numerics.kernels import device, signed
from chainbound.numerics.rounding import ULP
from chainbound.rows.intervals import is_rounding, receiver
from chainbound.rows.kinds.base import Compiled, Kind, Reader, Stated, is_between
from chainbound.rows.ranking import drop_first, first, rank
from chainbound.rows.table import CAN_FALL, CAN_RISE, ENCLOSURE, ONLY, UNCHECKED, Rows, Scratch, loop_of

_NOTICEABLE = 2.0**-36
"""Part of the model: an entry may take what rounding leaves over, as long as that is at most this share of it."""


@device
def _maximise(rows: Rows, node: int, scratch: Scratch) -> float:
    """Find the distribution of a row with the largest expected gain.

    Every entry gets its lower bound, and the rest goes to the largest gains first. The rest is
    tracked exactly, so that each mass is right to one rounding, however small it is.
    """
    gains, masses, marks, queue, keys, spill, _ = scratch
    start = signed(rows.indptr[node])
    width = rows.indptr[node + 1] - start
    low_tail, high_tail = rows.loop_tails[node, 0], rows.loop_tails[node, 1]
    rest, has_tails = sum_of(1.0, -low_tail), low_tail != 0 or high_tail != 0
    loop, waiting, itself = -1, 0, loop_of(rows, node)
    for i in range(width):
        least, is_loop = rows.lower[start + i], rows.indices[start + i] == itself
        has_room = (least < rows.upper[start + i]) | (is_loop & (low_tail < high_tail))
        rest, loop = plus(rest, -least, spill), i if is_loop else loop
        masses[i], marks[i], queue[waiting] = least, CAN_RISE * has_room, i
        waiting += has_room
    marks[0] |= ONLY * (waiting == 0)
    rank(queue, waiting, gains, 1.0, keys)

    left = rounded(rest, spill)
    while waiting > 0 and left > 0:
        i = first(queue, waiting)
        if (
            masses[i] * _NOTICEABLE < left <= width * ULP
            and rows.radii[node] != ENCLOSURE
            and is_rounding(left, masses, signed(0), width, loop, has_tails)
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
            return 0.0
        masses[i] = rows.upper[start + i]
        marks[i] ^= CAN_RISE | CAN_FALL
        waiting = drop_first(queue, waiting, gains, 1.0, keys)

    if left != 0:
        i = receiver(masses, signed(0), width, loop)
        masses[i] = max(masses[i] + left, 0.0)
    return 0.0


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

"""Rows given by a lower and an upper bound on each entry."""

from typing import Any, ClassVar

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import plus, rounded, sum_of, two_sum
from chainbound.numerics.kernels import device, signed, unsigned
from chainbound.numerics.rounding import ULP
from chainbound.rows.intervals import is_rounding, receiver
from chainbound.rows.kinds.base import Compiled, Kind, Reader, Stated, is_between
from chainbound.rows.ranking import drop_first, first, rank
from chainbound.rows.table import CAN_FALL, CAN_RISE, ENCLOSURE, ONLY, UNCHECKED, Rows, Scratch, loop_of

_NOTICEABLE = 2.0**-36
"""Part of the model: an entry may take what rounding leaves over, as long as that is at most this share of it."""
_PLAIN = 2.0**-14  # two ulps are less than the noticeable share of this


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
    if width == 2 and not has_tails and _maximise_plain_pair(rows, start, scratch):
        return 0.0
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
def _maximise_plain_pair(rows: Rows, start: int, scratch: Scratch) -> bool:
    """The same choice in a few operations, for the commonest row of real models. Returns whether the row is such a one.

    It has two entries with room, clear of 0 and of a sum of 1, so no rule on rounding applies. One entry is at a bound,
    and the other takes the rest, in one rounding.
    """
    gains, masses, marks, _, _, _, _ = scratch
    best = unsigned(gains[0] < gains[1])
    other, first = unsigned(1) - best, unsigned(start)
    least, most = rows.lower[first + best], rows.upper[first + best]
    other_least, other_most = rows.lower[first + other], rows.upper[first + other]
    room = min(most - least, other_most - other_least, 1 - (least + other_least), (most + other_most) - 1)
    if not min(room, least, other_least) > _PLAIN:
        return False
    total, lost = two_sum(most, other_least)
    left = (1 - total) - lost  # the first difference is exact wherever the second can change the sign
    masses[best], masses[other] = 1 - other_least if left < 0 else most, 1 - most if left > 0 else other_least
    marks[best], marks[other] = CAN_FALL | CAN_RISE * (left < 0), CAN_RISE | CAN_FALL * (left > 0)
    return True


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

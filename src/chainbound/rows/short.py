"""Short rows of intervals whose entries are not tiny. Integers hold their bounds exactly, so no sum of them rounds."""

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, signed, unsigned
from chainbound.rows.table import CAN_FALL, CAN_RISE, Rows, Scratch

MOST_SHORT = 15
"""Entries. Their places in an order have `_BITS` each, and fit into one signed integer."""
_BITS = 4
_ONE = 2**62
_LEAST_WHOLE = 2.0**-10
"""From here on a double is a whole multiple of 1 / _ONE, and no rule on rounding in `kinds/intervals.py` applies."""


@device
def maximise_short(rows: Rows, start: int, width: int, scratch: Scratch) -> bool:
    """Find the best member, with one rounding in a mass. Returns False for a row that this does not suit."""
    gains, masses, marks, order, _, _, _ = scratch
    rest = signed(_ONE)
    for i in range(width):
        least = rows.lower[unsigned(start + i)]
        if not (_LEAST_WHOLE <= least <= rows.upper[unsigned(start + i)] < 2 and gains[i] == gains[i]):
            return False
        rest -= signed(least * _ONE)
    if rest <= 0:
        return False
    _fill_order(gains, width, order)
    for place in range(width):
        entry = unsigned(start + order[place])
        lower = signed(rows.lower[entry] * _ONE)
        room = signed(rows.upper[entry] * _ONE) - lower
        extra = min(rest, room)
        masses[order[place]], rest = (lower + extra) * (1 / _ONE), rest - extra
        marks[order[place]] = CAN_FALL * (extra > 0) + CAN_RISE * (extra < room)
    return rest == 0


@device
def _fill_order(gains: Floats, width: int, order: Ints) -> None:
    """From the largest gain down. Of each two entries, one moves back a place, which takes no branch."""
    places, own = 0, 1
    for i in range(width):
        other = 1
        for j in range(i):
            places += own if gains[j] >= gains[i] else other
            other <<= _BITS
        own <<= _BITS
    for i in range(width):
        order[places & (2**_BITS - 1)] = i
        places >>= _BITS

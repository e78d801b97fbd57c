"""Part of the model: k bounds whose sum is within k ulps of 1 count as 1, and one entry takes up the difference."""

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.exact import Sum, new_spill, plus, rounded, sum_of
from chainbound.numerics.kernels import device, kernel, signed
from chainbound.numerics.rounding import ULP, UNIT
from chainbound.rows.table import Rows, loop_of

MOST_PROBABLE = 1 + 4 * ULP
"""Part of the model: the largest number that is read as a probability, since a sum of a few may round to it."""
SETTLING_ROUNDINGS = 2
"""Of the entry that takes up the difference in `fill_member`: one of its sum, and less than one of the difference."""
_OUTFLOW_SHARE = 1 / 16
"""Part of the model: a shortfall of more than this share of the outflow is no rounding."""


@device
def fill_member(rows: Rows, state: int, masses: Floats, at: int, spill: Floats) -> int:
    """Write a precise row's one member to `masses[at:]`, and return its self-loop's place or -1.

    Two doubles hold the sum to 16 (width UNIT)^2. That is a sixteenth of a rounding of an entry of 256 width^2 UNIT.
    A smaller entry that takes up the rest needs the exact sum.
    """
    start = signed(rows.indptr[state])
    width, loop, largest, most = rows.indptr[state + 1] - start, -1, 0, 0.0
    rest, lost, itself = 1.0, -rows.loop_tails[state, 0], loop_of(rows, state)
    for i in range(width):
        masses[np.uint64(at + i)] = mass = rows.lower[np.uint64(start + i)]
        rest, lost = rest - mass, lost + ((rest - (rest - mass)) - mass)
        loop = i if rows.indices[np.uint64(start + i)] == itself else loop
        most = mass if mass > most else most
    for i in range(width - 1, -1, -1):  # in a loop of its own, since that needs no branch
        largest = i if masses[np.uint64(at + i)] == most else largest
    i = loop if _takes_rounding(masses, at, width, loop) else largest
    if masses[at + i] > 256 * UNIT * width * width:
        masses[at + i] += rest + lost
    else:
        masses[at + i] = max(rounded(plus(_unassigned(rows, state, spill), masses[at + i], spill), spill), 0.0)
    return loop if itself == state else -1


@kernel
def tidy(rows: Rows, spill: Floats) -> int:
    """Close the entries that the lower bounds leave no mass for. Return the first empty row set, or -1."""
    for state in range(len(rows.indptr) - 1):
        start = signed(rows.indptr[state])
        width = rows.indptr[state + 1] - start
        over = sum_of(-1.0, rows.loop_tails[state, 1])
        loop = -1
        for i in range(width):
            over = plus(over, rows.upper[start + i], spill)
            if rows.indices[start + i] == loop_of(rows, state):
                loop = i
        excess = rounded(over, spill)
        unassigned = rounded(_unassigned(rows, state, spill), spill)
        if min(excess, unassigned) < -width * ULP:
            return state
        if is_rounding(unassigned, rows.lower, start, width, loop, rows.loop_tails[state, 0] != 0):
            for entry in range(start, start + width):
                if rows.lower[entry] == 0:
                    rows.upper[entry] = 0.0
    return -1


def settled(rows: Rows, states: Mask) -> Rows:
    """Precise rows, in which each of `states` has its rounding difference written into the entry that takes it."""
    masses = rows.lower.copy()
    _settle(rows, states, masses, new_spill())
    return rows._replace(lower=masses, upper=masses, loop_tails=rows.loop_tails * ~states[:, None])


@kernel
def _settle(rows: Rows, states: Mask, masses: Floats, spill: Floats) -> None:
    for state in range(len(states)):
        if states[state]:
            fill_member(rows, state, masses, signed(rows.indptr[state]), spill)


@device
def _unassigned(rows: Rows, state: int, spill: Floats) -> Sum:
    """1 minus a row's lower bounds."""
    rest = sum_of(1.0, -rows.loop_tails[state, 0])
    for entry in range(rows.indptr[state], rows.indptr[state + 1]):
        rest = plus(rest, -rows.lower[entry], spill)
    return rest


@device
def is_rounding(missing: float, masses: Floats, start: int, width: int, loop: int, has_tails: bool) -> bool:
    """Whether k masses that miss 1 by this much count as 1: within k ulps, and small beside the outflow.

    A self-loop with tails was not rounded, so then they are ulps of the outflow.
    """
    terms, outflow = 0, 0.0
    for i in range(width):
        terms += masses[start + i] > 0
        outflow += 0.0 if i == loop else masses[start + i]
    return missing <= min(terms * ULP * (outflow if has_tails else 1.0), outflow * _OUTFLOW_SHARE)


@device
def receiver(masses: Floats, start: int, width: int, loop: int) -> int:
    """The entry that takes up a rounding difference: the self-loop if in use, or else the largest."""
    if _takes_rounding(masses, start, width, loop):
        return loop
    largest, most = 0, masses[start]
    for i in range(width):
        largest, most = (i, masses[start + i]) if masses[start + i] > most else (largest, most)
    return largest


@device
def receiver_of(rows: Rows, node: int, masses: Floats) -> int:
    """The same, as a place in the node's row, for masses that lie beside all of `rows.indices`."""
    start, loop = signed(rows.indptr[node]), -1
    width = rows.indptr[node + 1] - start
    for i in range(width):
        loop = i if rows.indices[start + i] == loop_of(rows, node) else loop
    return receiver(masses, start, width, loop)


@device
def _takes_rounding(masses: Floats, start: int, width: int, loop: int) -> bool:
    return loop >= 0 and masses[start + loop] > width * ULP

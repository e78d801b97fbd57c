"""Rows given by a lower and an upper bound on each entry."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.exact import ULP, Sum, new_spill, plus, rounded, sum_of
from chainbound.kernels import device, kernel, signed

# Marks say where an extreme distribution holds each entry, so that it can be rechecked without a sort.
_CAN_RISE, _CAN_FALL, UNCHECKED = 1, 2, 4


class Rows(NamedTuple):
    """Interval rows in compressed sparse row form. An entry whose upper bound is 0 is no edge."""

    indptr: Ints
    indices: Ints
    lower: Floats
    upper: Floats
    loop_tails: Floats
    """States x 2: what each self-loop's bounds lost in rounding. Near 1, that is all of the outflow."""

    @property
    def n_states(self) -> int:
        return len(self.indptr) - 1

    def sources(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_states, dtype=np.uint32), np.diff(self.indptr))

    def is_precise(self) -> bool:
        return np.array_equal(self.lower, self.upper) and np.array_equal(*self.loop_tails.T)

    def edges_can_vanish(self) -> bool:
        return bool(np.count_nonzero(self.lower) < np.count_nonzero(self.upper))

    def avoiding(self, states: Mask) -> "Rows":
        """Only the distributions that give `states` nothing; meant for the rows that have some."""
        return self._replace(upper=np.where(states[self.indices], 0.0, self.upper))


def interval_rows(
    n_states: int,
    sources: Ints,
    targets: Ints,
    lower: Floats,
    upper: Floats,
    loop_tails: Floats | None = None,
) -> Rows:
    """Rows from entries that are sorted by source."""
    indptr = np.searchsorted(sources, np.arange(n_states + 1, dtype=sources.dtype)).astype(np.uint32)
    tails = np.zeros((n_states, 2)) if loop_tails is None else loop_tails
    return Rows(indptr, targets.astype(np.uint32), lower, upper, tails)


class Scratch(NamedTuple):
    """Room to optimise one row. `gains` is the input; `masses` and `marks` are the output."""

    gains: Floats
    masses: Floats
    marks: Ints
    heap: Ints
    spill: Floats


def scratch_for(rows: Rows) -> Scratch:
    width = int(np.diff(rows.indptr).max())
    return Scratch(
        np.empty(width),
        np.empty(width),
        np.empty(width, np.uint8),
        np.empty(width, np.uint32),
        new_spill(),
    )


@device
def still_best(marks: Ints, start: int, width: int, gains: Floats) -> bool:
    """Whether no mass can move to a larger gain, in the distribution marked at `marks[start:]`."""
    best_open, worst_held, seen = -np.inf, np.inf, 0
    for i in range(width):
        mark = marks[start + i]
        best_open = max(best_open, gains[i] if mark & _CAN_RISE else -np.inf)
        worst_held = min(worst_held, gains[i] if mark & _CAN_FALL else np.inf)
        seen |= mark
    return worst_held >= best_open and not seen & UNCHECKED


@kernel
def maximise(rows: Rows, state: int, scratch: Scratch) -> None:
    """Find the distribution of a row with the largest expected gain.

    Every entry gets its lower bound, and the rest goes to the largest gains first. The rest is
    tracked exactly, so that each mass is right to one rounding, however small it is.
    """
    gains, masses, marks, heap, spill = scratch
    start = rows.indptr[state]
    width = signed(rows.indptr[state + 1]) - start
    low_tail, high_tail = rows.loop_tails[state, 0], rows.loop_tails[state, 1]
    rest = _unassigned(rows, state, spill)
    loop, waiting = -1, 0
    for i in range(width):
        if rows.indices[start + i] == state:
            loop = i
        has_room = rows.lower[start + i] < rows.upper[start + i] or (i == loop and low_tail < high_tail)
        masses[i] = rows.lower[start + i]
        marks[i] = _CAN_RISE if has_room else 0
        heap[waiting] = i
        waiting += has_room
    for i in range(waiting // 2 - 1, -1, -1):
        _sift_down(heap, waiting, i, gains)

    left = rounded(rest, spill)
    while waiting > 0 and left > 0:
        i = signed(heap[0])
        if left <= width * ULP and masses[i] == 0 and _is_rounding(left, masses, signed(0), width, loop):
            marks[i] |= UNCHECKED  # the choice below depends on more than the marks can tell
            if gains[_receiver(masses, width, loop)] >= gains[i]:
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
            marks[i] |= _CAN_FALL
            return
        masses[i] = rows.upper[start + i]
        marks[i] ^= _CAN_RISE | _CAN_FALL
        waiting -= 1
        heap[0] = heap[waiting]
        _sift_down(heap, waiting, signed(0), gains)

    if left != 0:
        i = _receiver(masses, width, loop)
        masses[i] = max(masses[i] + left, 0.0)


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
            if rows.indices[start + i] == state:
                loop = i
        excess = rounded(over, spill)
        unassigned = rounded(_unassigned(rows, state, spill), spill)
        if min(excess, unassigned) < -width * ULP:
            return state
        if _is_rounding(unassigned, rows.lower, start, width, loop):
            for entry in range(start, start + width):
                if rows.lower[entry] == 0:
                    rows.upper[entry] = 0.0
    return -1


@device
def _unassigned(rows: Rows, state: int, spill: Floats) -> Sum:
    """1 minus a row's lower bounds."""
    rest = sum_of(1.0, -rows.loop_tails[state, 0])
    for entry in range(rows.indptr[state], rows.indptr[state + 1]):
        rest = plus(rest, -rows.lower[entry], spill)
    return rest


@device
def _is_rounding(missing: float, masses: Floats, start: int, width: int, loop: int) -> bool:
    """Whether k masses that miss 1 by this much count as 1: within k ulps, and small beside the outflow."""
    terms, outflow = 0, 0.0
    for i in range(width):
        terms += masses[start + i] > 0
        outflow += 0.0 if i == loop else masses[start + i]
    return missing <= min(terms * ULP, outflow / 16)


@device
def _receiver(masses: Floats, width: int, loop: int) -> int:
    """The entry that takes up a rounding difference: the self-loop if in use, or else the largest."""
    if loop >= 0 and masses[loop] > width * ULP:
        return loop
    largest = 0
    for i in range(width):
        if masses[i] > masses[largest]:
            largest = i
    return largest


@device
def _sift_down(heap: Ints, size: int, at: int, keys: Floats) -> None:
    item = heap[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += keys[heap[min(child + 1, size - 1)]] > keys[heap[child]]
        if keys[heap[child]] <= keys[item]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = item

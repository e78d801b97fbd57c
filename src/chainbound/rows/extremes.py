"""What the solver asks of a row, whatever its kind: its best distribution, and whether it can stay in a set."""

from collections.abc import Callable

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, kernel, pasted, signed, subroutine
from chainbound.numerics.rounding import error_of
from chainbound.rows.kinds.registry import IS_EXACT, dispatch
from chainbound.rows.table import CAN_FALL, CAN_RISE, MUST_LEAD, ONLY, UNCHECKED, Rows, Scratch

_BARRED = np.array([-np.inf, 0.0, 0.0])  # by mark; a branch on it could not be predicted
_may_vanish = dispatch("may_vanish")

maximise: Callable[[Rows, int, Scratch], float] = dispatch("maximise")
"""Find a node's distribution with the largest expected gain, each mass right to `rows.mass_roundings`.

Where that cannot be done, returns how far the expected gain may be off; otherwise 0.
"""


@device
def has_exact_members(rows: Rows, state: int) -> bool:
    """Whether the row's optimiser always returns an error of 0, so that an earlier choice is surely a member."""
    return bool(IS_EXACT[rows.kinds[state]])


@device
def still_best(marks: Ints, start: int, width: int, gains: Floats, slack: float) -> bool:
    """Whether no mass can gain more than `slack` by a move, in the distribution marked at `marks[start:]`."""
    if marks[start] & ONLY:
        return True
    best_open, worst_held, seen = -np.inf, np.inf, 0
    for i in range(width):
        mark = marks[start + i]
        rising, falling = gains[i] + _BARRED[mark & CAN_RISE], gains[i] - _BARRED[mark & CAN_FALL]
        best_open = rising if rising > best_open else best_open
        worst_held = falling if falling < worst_held else worst_held
        seen |= mark
    if worst_held + slack < best_open or seen & UNCHECKED:
        return False
    leader = highest = -np.inf
    for i in range(width if seen & MUST_LEAD else 0):
        leader = gains[i] if marks[start + i] & MUST_LEAD else leader
        highest = max(highest, gains[i] if marks[start + i] else -np.inf)
    return leader + slack >= highest


@pasted
def can_stay(rows: Rows, state: int, scratch: Scratch) -> tuple[bool, float]:
    """Whether a row can keep all of its mass on the entries whose gain is 1, and none where it is 0.

    Also how much of `upper` those entries can surely lose before the question must be asked again.
    """
    start = signed(rows.indptr[state])
    width = rows.indptr[state + 1] - start
    room, can_leave = 0.0, False
    for i in range(width):
        if not scratch.gains[i] and rows.lower[start + i] > 0:
            return False, 0.0
        room += rows.upper[start + i] * scratch.gains[i]
        can_leave |= not scratch.gains[i]
    needed = 1 - _may_vanish(rows, state)
    # Roundings: `width` in the room, 1 in the self-loop or the centre, 3 in what is needed and 2 in the differences.
    # The model gives way by `width` ulps for intervals, and by at most 2 width + 12 roundings of 1 for a ball.
    error = error_of(3 * width + 18) * max(room, 1.0)
    if room == 0 or abs(room - needed) > error:
        return bool(room > needed), room - needed - error
    return not can_leave or _stays_exactly(rows, state, width, scratch), room - needed - error


@subroutine
def _stays_exactly(rows: Rows, state: int, width: int, scratch: Scratch) -> bool:
    maximise(rows, state, scratch)
    escaping = 0.0
    for i in range(width):
        escaping += scratch.masses[i] * (1 - scratch.gains[i])
    return escaping <= 0  # under a growing discount, the share that stops is negative


def best_masses(rows: Rows, states: Ints, gains: Floats, masses: Floats, scratch: Scratch) -> None:
    """Fill in the best distributions of `states`, for a gain on each entry.

    A gain of -inf is avoided if it can be, and then one of inf is sought.
    """
    rows = rows if np.isfinite(gains).all() else rows._replace(upper=rows.upper.copy())
    _best_masses(rows, states.astype(np.uint32), gains, masses, scratch)


@kernel
def _best_masses(rows: Rows, states: Ints, gains: Floats, masses: Floats, scratch: Scratch) -> None:
    for state in states:
        start = signed(rows.indptr[state])
        width = rows.indptr[state + 1] - start
        finite = True
        for i in range(width):
            scratch.gains[i] = gains[start + i]
            finite &= np.isfinite(gains[start + i])
        for i in range(0 if finite else width):
            scratch.gains[i] = gains[start + i] > -np.inf
        if not finite and can_stay(rows, signed(state), scratch)[0]:
            unbounded = False
            for i in range(width):
                rows.upper[start + i] *= scratch.gains[i]
                unbounded |= gains[start + i] == np.inf and rows.upper[start + i] > 0
            for i in range(width):
                gain = gains[start + i]
                scratch.gains[i] = 1.0 * (gain == np.inf) if unbounded else gain if np.isfinite(gain) else 0.0
        maximise(rows, signed(state), scratch)
        for i in range(width):
            masses[start + i] = scratch.masses[i]

"""Hitting probabilities within a step limit, by backward recursion."""

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.exact import UNIT
from chainbound.kernels import device, kernel, signed
from chainbound.rows.intervals import Rows, Scratch, scratch_for
from chainbound.solve.policy import Policy, choose, empty_policy, expectation
from chainbound.solve.problem import Enclosure
from chainbound.workers import checkpoint

_ERROR = 5 * UNIT  # of one step, relatively: no term is negative, so nothing cancels
_TINY = 2.0**-1020  # stands for any positive probability below it
_EDGES_BETWEEN_CHECKPOINTS = 10_000_000


def enclose_within(rows: Rows, target: Mask, through: Mask, sense: int, limit: int) -> Enclosure:
    """The least or greatest probability of hitting `target` in at most `limit` steps."""
    states = np.flatnonzero(through).astype(np.uint32)
    worth, ahead = sense * target.astype(float), np.empty(len(states))
    policy, scratch = empty_policy(rows), scratch_for(rows)
    done, chunk = 0, 1 + _EDGES_BETWEEN_CHECKPOINTS // len(rows.indices)
    while done < limit:
        checkpoint("Step %d of %d", done, limit)
        asked = min(chunk, limit - done)
        taken = _advance(rows, states, float(sense), worth, ahead, policy, scratch, asked)
        done += taken
        if taken < asked:  # nothing changes any more, and the exact values only grow with the limit
            break
    values = np.abs(worth)
    exact = (values == 0) | (values == 1)
    low = values * (1 - _ERROR * (done + 1)) - 2 * _TINY * done
    high = (values + 2 * _TINY * limit) * (1 + np.expm1(min(_ERROR * (limit + 1), 700.0)))
    return Enclosure(np.where(exact, values, np.maximum(low, 0.0)), np.where(exact, values, np.minimum(high, 1.0)))


@kernel
def _advance(
    rows: Rows,
    states: Ints,
    sense: float,
    worth: Floats,
    ahead: Floats,
    policy: Policy,
    scratch: Scratch,
    steps: int,
) -> int:
    """Step `worth`, the probabilities times the sense. Returns the number of steps that changed it."""
    for step in range(steps):
        for place in range(len(states)):
            state = signed(states[place])
            choose(rows, state, worth, policy, scratch)
            start = signed(rows.indptr[state])
            ahead[place] = sense * _probability(policy.masses, start, rows.indptr[state + 1] - start, scratch.gains)
        changed = False
        for place in range(len(states)):
            changed |= worth[states[place]] != ahead[place]
            worth[states[place]] = ahead[place]
        if not changed:
            return step
    return steps


@device
def _probability(masses: Floats, start: int, width: int, gains: Floats) -> float:
    """The mean of the successors' probabilities. It is 0 or 1 only if all that have mass are."""
    mean = abs(expectation(masses, start, width, gains)[0])
    if _TINY < mean < 1 - 16 * UNIT:
        return mean
    end = 0.0 if mean <= _TINY else 1.0
    for i in range(width):
        if masses[start + i] > 0 and abs(gains[i]) != end:
            return min(max(mean, _TINY), 1 - UNIT)
    return end

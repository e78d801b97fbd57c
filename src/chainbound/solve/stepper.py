"""The loops that apply the transition operator step after step, on one thread or on several."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.exact import UNDERFLOW, UNIT
from chainbound.kernels import device, fused_kernel, interpreted, kernel, kernel_method, signed
from chainbound.rows.table import Rows, Scratch, scratch_for
from chainbound.solve.policy import Policy, choose, expectation
from chainbound.workers import run_each, spans

_step = kernel_method("step")


class Stepper(NamedTuple):
    """Steps the worth of some states: their values times the sense."""

    rows: Rows
    states: Ints
    """Helpers come first, and act within the step."""
    sense: float
    plain: bool
    """Whether the policy is the only one, and its sums need no compensation."""
    policy: Policy
    scratch: Scratch

    def advance(self, worth: Floats, ahead: Floats, steps: int, history: Floats) -> tuple[int, float, float]:
        """Take steps, and record them if `history` has room. `ahead` starts as a copy of `worth`.

        Returns the number of steps that changed it, and the optimisers' largest relative doubt: summed over
        the steps, and in the last.
        """
        parts = spans(len(self.states), 6 * len(self.rows.indices))
        if len(parts) == 1 or self.rows.n_states > self.rows.n_real:
            return _advance(self, worth, ahead, steps, history)
        team = [self._replace(states=self.states[first:last], scratch=scratch_for(self.rows)) for first, last in parts]
        return interpreted(_advance)(_Team(team), worth, ahead, steps, history)

    @kernel
    def step(self, worth: Floats, ahead: Floats) -> float:
        """Returns the doubt."""
        rows, states, sense, plain, policy, scratch = self
        blur = 0.0
        if plain:
            _products(rows.indptr, rows.indices, policy.masses, states, sense, worth, ahead)
        for place in range(0 if plain else len(states)):
            state = signed(states[place])
            doubt = choose(rows, state, worth, policy, scratch)
            start, end = signed(rows.indptr[state]), signed(rows.indptr[state + 1])
            mean = abs(expectation(policy.masses, start, end - start, scratch.gains)[0])
            mean = _guarded(mean, rows.indices, policy.masses, start, end, worth)
            ahead[state] = sense * mean
            if state >= rows.n_real:
                worth[state] = ahead[state]
            if doubt > blur * mean + UNDERFLOW:
                blur = doubt / mean
        return blur


class _Team(NamedTuple):
    members: list[Stepper]

    def step(self, worth: Floats, ahead: Floats) -> float:
        edges = len(self.members[0].rows.indices)
        return max(run_each(lambda member: member.step(worth, ahead), self.members, size=edges))


@kernel
def _advance(
    stepper: Stepper | _Team, worth: Floats, ahead: Floats, steps: int, history: Floats
) -> tuple[int, float, float]:
    total = blur = 0.0
    for step in range(steps):
        blur = _step(stepper, worth, ahead)
        total, changed = total + blur, _copy(ahead, worth)
        if len(history):
            _copy(worth, history[step])
        elif not changed:
            return step, total, blur
    return steps, total, blur


@kernel
def _copy(source: Floats, target: Floats) -> bool:
    """Returns whether that changed the target."""
    changed = False
    for i in range(len(target)):
        changed |= target[i] != source[i]
        target[i] = source[i]
    return changed


@fused_kernel
def _products(
    indptr: Ints, indices: Ints, masses: Floats, states: Ints, sense: float, worth: Floats, ahead: Floats
) -> None:
    """A step of rows whose only member is known."""
    for place in range(len(states)):
        start, end, total = indptr[states[place]], indptr[states[place] + np.uint32(1)], 0.0
        for entry in range(start, end):
            total += masses[entry] * worth[indices[entry]]
        ahead[states[place]] = sense * _guarded(abs(total), indices, masses, signed(start), signed(end), worth)


@device
def _guarded(mean: float, indices: Ints, masses: Floats, start: int, end: int, worth: Floats) -> float:
    """A mean of the successors' values that is 0 or 1 only if all that have mass are."""
    if UNDERFLOW < mean < 1 - 16 * (end - start + 1) * UNIT:
        return mean
    bound = 0.0 if mean <= UNDERFLOW else 1.0
    for entry in range(start, end):
        if masses[entry] > 0 and abs(worth[indices[entry]]) != bound:
            return min(max(mean, UNDERFLOW), 1 - UNIT)
    return bound

"""Precise rows packed for many steps: four of like width side by side, so that their sums overlap.

Loops that end at the same place also spare the processor's wrong guesses, which on ragged rows cost the most.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.exact import new_spill
from chainbound.numerics.kernels import device, fused_kernel, kernel, signed
from chainbound.numerics.rounding import UNDERFLOW
from chainbound.rows.intervals import fill_member
from chainbound.rows.table import Rows
from chainbound.solve.equation import Equation
from chainbound.solve.step import are_inside, guarded

_LANES = 4  # the loop in `step` spells them out
_LARGEST_KEY = 2**16 - 1  # NumPy sorts numbers up to this in linear time
_ONE, _TWO, _THREE, _FOUR = np.arange(1, 5, dtype=np.uint64)


class Slices(NamedTuple):
    """Steps values between 0 and 1, with a rounding for every term of a sum."""

    states: Ints
    """Slices x lanes. The last state may be repeated."""
    ends: Ints
    """Where each slice's entries end. Its rows take turns, and masses of 0 fill the shorter ones."""
    successors: Ints
    masses: Floats
    costs: Floats
    """For each of `states`, and 0 for a repeat. Empty if there are none."""
    keeps_positive: bool
    """Whether no product of a mass and a value can underflow to 0."""

    @classmethod
    def of(cls, equation: Equation, values: Floats, states: Ints) -> Slices:
        """For steps that start from these `values`."""
        rows = equation.rows
        widths = np.diff(rows.indptr)[states]
        order = np.minimum(widths, _LARGEST_KEY).astype(np.uint16).argsort(kind="stable")
        order = np.append(order, order[-1:].repeat(-len(order) % _LANES))
        lengths = np.maximum.reduce([widths[order[lane::_LANES]] for lane in range(_LANES)])
        ends = _LANES * lengths.cumsum(dtype=np.uint64)
        size = int(ends.max(initial=0))
        costs = np.broadcast_to(equation.costs, rows.n_nodes)[states[order]] if equation.costs.any() else np.empty(0)
        costs[len(states) :] = 0
        slices = cls(
            states=states[order].reshape(-1, _LANES),
            ends=ends,
            successors=np.empty(size, np.uint32),
            masses=np.empty(size),
            costs=costs,
            keeps_positive=False,
        )
        least = _pack(slices, rows, np.empty(lengths.max(initial=0)), new_spill())
        smallest = min(float(each.min(where=each > 0, initial=UNDERFLOW)) for each in (values, costs))  # see `guarded`
        return slices._replace(keeps_positive=least * smallest > 0)

    @fused_kernel
    def step(self, values: Floats, ahead: Floats) -> float:
        states, ends, successors, masses, costs, _ = self
        entry = np.uint64(0)
        for place in range(len(ends)):
            start, end = signed(entry), ends[place]
            a = b = c = d = 0.0
            while entry < end:
                a += masses[entry] * values[successors[entry]]
                b += masses[entry + _ONE] * values[successors[entry + _ONE]]
                c += masses[entry + _TWO] * values[successors[entry + _TWO]]
                d += masses[entry + _THREE] * values[successors[entry + _THREE]]
                entry += _FOUR
            ahead[states[place, 0]], ahead[states[place, 1]] = a, b
            ahead[states[place, 2]], ahead[states[place, 3]] = c, d
            least, most = min(min(a, b), min(c, d)), max(max(a, b), max(c, d))
            if are_inside(least, most, (signed(end) - start) // _LANES):
                continue
            if most > 0 or not self.keeps_positive:
                _guard_lanes(self, place, start, values, ahead)
        for place in range(len(costs)):
            ahead[states.flat[place]] += costs[place]
        return 0.0


@device
def _guard_lanes(slices: Slices, place: int, start: int, values: Floats, ahead: Floats) -> None:
    states, ends, successors, masses, _, keeps_positive = slices
    for lane in range(_LANES):
        mean = ahead[states[place, lane]]
        if mean > 0 or not keeps_positive:
            entries = range(start + lane, signed(ends[place]), _LANES)
            ahead[states[place, lane]] = guarded(mean, successors, masses, entries.start, entries, values)


@kernel
def _pack(slices: Slices, rows: Rows, member: Floats, spill: Floats) -> float:
    """Returns the least positive mass."""
    start, least = 0, 1.0
    for place in range(len(slices.ends)):
        end = signed(slices.ends[place])
        for lane in range(_LANES):
            state = signed(slices.states[place, lane])
            fill_member(rows, state, member, signed(0), spill)
            first = signed(rows.indptr[state])
            width = rows.indptr[state + 1] - first
            for i in range((end - start) // _LANES):
                entry, mass = np.uint64(start + _LANES * i + lane), member[i] if i < width else 0.0
                slices.successors[entry] = rows.indices[np.uint64(first + min(i, width - 1))]
                slices.masses[entry] = mass
                least = mass if 0 < mass < least else least
        start = end
    return least

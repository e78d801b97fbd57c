"""The step: from the values one step later to those now. Every recursion, and the proof by induction, takes this one.

It accounts for its rounding in one of two ways, by the shape of the values.

- *A vector* of values from 0 to 1 is rounded to nearest. No term is negative, so nothing cancels, and a step's relative
  error is known in advance. A value is 0 or 1 only where that is exact.
- *Two columns*, low and high, of any signs are rounded outward.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, inlined_kernel, signed, unsigned
from chainbound.numerics.pairs import both, by_sign, high_of, larger, low_of, moved_apart, pair_at, put_pair
from chainbound.numerics.prefetch import prefetch
from chainbound.numerics.rounding import UNDERFLOW, UNIT, error_of, sum_roundings
from chainbound.rows.extremes import has_exact_members, maximise, still_best
from chainbound.rows.intervals import fill_member
from chainbound.rows.segments import Segment, segment_of
from chainbound.rows.table import CHOICE, MOST_MASS_ROUNDINGS, ONLY, Rows, Scratch, scratch_for, sense_at
from chainbound.solve.equation import COST_ROUNDINGS, Equation, cost_at
from chainbound.solve.policy import NO_POLICY, Policy, adopt, expectation

_CACHED_EDGES = 50_000
_AHEAD = 5  # nodes


class Chooser(NamedTuple):
    """Takes the step for some nodes, each with the best member of its set."""

    rows: Rows
    costs: Floats
    sense: float
    nodes: Ints
    """In the order to take them. Helpers come first, from last to first."""
    policy: Policy
    """The members of the last step, which are mostly still the best. With NO_POLICY, none are kept."""
    scratch: Scratch
    is_precise: bool
    """Apart from the rows that make a choice."""
    has_choices: bool
    is_compensated: bool
    """Whether sums are compensated, which is slower, and keeps a wide row's error as small as a narrow one's."""

    @classmethod
    def of(
        cls,
        equation: Equation,
        sense: int,
        nodes: Ints,
        *,
        policy: Policy = NO_POLICY,
        is_compensated: bool = False,
        is_precise: bool = False,
    ) -> Chooser:
        """`is_precise` spares a look at all rows, where that is known."""
        rows = equation.rows
        return cls(
            rows=rows,
            costs=equation.costs,
            sense=float(sense),
            nodes=nodes,
            policy=policy,
            scratch=scratch_for(rows),
            is_precise=is_precise or rows.has_one_member_each(),
            has_choices=bool(rows.kinds.max() == CHOICE),
            is_compensated=is_compensated,
        )

    @inlined_kernel
    def step(self, values: Floats, ahead: Floats) -> float:
        """Fill `ahead`, and for helpers `values` too. Returns the optimisers' largest relative error on a vector."""
        return step_at(self, self.nodes, values, ahead)


@device
def step_at(chooser: Chooser, nodes: Ints, values: Floats, ahead: Floats) -> float:
    """As `Chooser.step`, for other nodes."""
    rows, costs, sense, _, policy, scratch, is_precise, has_choices, is_compensated = chooser
    columns, worst, remembers = values.ndim, 0.0, len(policy.masses) > 0
    masses, marks = (policy.masses, policy.marks) if remembers else (scratch.masses, scratch.marks)
    flat = values.flat
    for place in range(len(nodes)):
        node = signed(nodes[place])
        if columns == 2 and len(rows.indices) > _CACHED_EDGES:
            _look_ahead(chooser, nodes, place, values, remembers)
        start = signed(rows.indptr[node])
        width, sign, cost = rows.indptr[node + 1] - start, sense_at(rows, node, sense), cost_at(rows, costs, node)
        first, error = start if remembers else 0, 0.0
        if width == 1 or (has_choices and rows.kinds[node] == CHOICE):  # all mass goes to one successor
            if columns == 1:
                _store(rows, values, ahead, node, 0, cost + _best_choice(rows, start, width, sign, values))
            else:
                _store_both(rows, values, ahead, node, _on_one_successor(rows, start, width, sign, cost, values))
            continue
        if columns == 2 and width == 2 and not remembers:
            segment = segment_of(rows, node, start)
            if segment.is_plain:
                _store_both(rows, values, ahead, node, _on_segment(chooser, segment, start, sign, cost, values))
                continue
        if columns == 2 and is_precise and not is_compensated:
            _fill_only_member(chooser, node, masses, marks, first, remembers)
            ends, is_done = _on_one_member(chooser, masses, first, start, width, cost, values)
            if is_done:
                _store_both(rows, values, ahead, node, ends)
                continue
        for turn in range(columns):
            column = turn ^ (columns == 2 and sign > 0)  # the outer one first
            for i in range(width):
                successor = rows.indices[unsigned(start + i)]
                scratch.gains[i] = sign * flat[unsigned(columns * successor + column)]
            if error > 0 or not ((remembers or turn > 0) and still_best(marks, first, width, scratch.gains, 0.0)):
                if is_precise:
                    _fill_only_member(chooser, node, masses, marks, first, False)
                else:
                    error = maximise(rows, node, scratch)  # an inexact optimiser's error holds for its own column only
                    adopt(policy, start, width if remembers else 0, scratch)
            if columns == 2 and turn == 0 and remembers and has_exact_members(rows, node) and not is_compensated:
                ends, is_done = _on_one_member(chooser, masses, first, start, width, cost, values)
                if is_done:  # any member gives an inner bound
                    _store_both(rows, values, ahead, node, ends)
                    break
            mean, magnitude = expectation(masses, first, width, scratch.gains, is_compensated)
            if columns == 1:
                value = cost + guarded(abs(mean), rows.indices, masses, first, range(start, start + width), values)
                worst = error / value if error > worst * value + UNDERFLOW else worst
            else:
                is_zero = magnitude == cost == 0 and _has_no_terms(masses, first, width, scratch.gains)
                total_error = _error(chooser, width) * (magnitude + abs(cost)) + UNDERFLOW * (not is_zero) + error
                value = cost + sign * mean + (total_error if column else -total_error)
            _store(rows, values, ahead, node, column, value)
    return worst


@device
def _fill_only_member(chooser: Chooser, node: int, masses: Floats, marks: Ints, first: int, is_kept: bool) -> None:
    if not (is_kept and marks[first] & ONLY):
        fill_member(chooser.rows, node, masses, first, chooser.scratch.spill)
        marks[first] = ONLY


@device
def _best_choice(rows: Rows, start: int, width: int, sign: float, values: Floats) -> float:
    """On a vector: the value of the only successor, or the extreme one among the open choices."""
    if width == 1:
        return float(values.flat[rows.indices[unsigned(start)]])
    best = -np.inf
    for entry in range(start, start + width):
        gain = sign * values.flat[rows.indices[unsigned(entry)]]
        best = gain if rows.upper[unsigned(entry)] > 0 and gain > best else best
    return sign * best


@device
def _on_one_successor(rows: Rows, start: int, width: int, sign: float, cost: float, values: Floats) -> Floats:
    """The step on both columns, for the only successor or the best open choice. Without a cost it is exact."""
    later = pair_at(values, rows.indices[unsigned(start)])
    if width > 1:
        best = both(-np.inf)
        for entry in range(start, start + width):
            if rows.upper[unsigned(entry)] > 0:
                best = larger(best, both(sign) * pair_at(values, rows.indices[unsigned(entry)]))
        later = both(sign) * best
    error = both(error_of(COST_ROUNDINGS + 1)) * (abs(later) + both(abs(cost))) + both(UNDERFLOW)
    return moved_apart(both(cost) + later, error if cost else both(0.0))


@device
def _on_segment(chooser: Chooser, segment: Segment, start: int, sign: float, cost: float, values: Floats) -> Floats:
    """The step on both columns, without a loop."""
    indices, (_, favouring_first, favouring_second) = chooser.rows.indices, segment
    first, second = pair_at(values, indices[unsigned(start)]), pair_at(values, indices[unsigned(start + 1)])
    lead = both(sign) * (first - second)
    term = by_sign(lead, both(favouring_second[0]), both(favouring_first[0])) * first
    other_term = by_sign(lead, both(favouring_second[1]), both(favouring_first[1])) * second
    underflow = by_sign(both(-abs(cost)) - abs(first) - abs(second), both(UNDERFLOW), both(0.0))  # 0 stays exact
    error = both(_error(chooser, 2)) * (abs(term) + abs(other_term) + both(abs(cost))) + underflow
    return moved_apart(both(cost) + (term + other_term), error)


@device
def _on_one_member(
    chooser: Chooser, masses: Floats, first: int, start: int, width: int, cost: float, values: Floats
) -> tuple[Floats, bool]:
    """The step on both columns in one loop, and whether that will do. It will not for a value that may be exactly 0."""
    means, magnitudes = both(0.0), both(0.0)
    for i in range(width):
        terms = both(masses[unsigned(first + i)]) * pair_at(values, chooser.rows.indices[unsigned(start + i)])
        means, magnitudes = means + terms, magnitudes + abs(terms)
    magnitudes = magnitudes + both(abs(cost))
    ends = moved_apart(both(cost) + means, both(_error(chooser, width)) * magnitudes + both(UNDERFLOW))
    return ends, (low_of(magnitudes) > 0) & (high_of(magnitudes) > 0)


@device
def _error(chooser: Chooser, width: int) -> float:
    """Of a cost plus an expectation, relative to their absolute terms. Adding them is one more rounding."""
    return float(error_of(step_roundings(chooser.rows, width, chooser.is_compensated) + 1))


@device
def _look_ahead(chooser: Chooser, nodes: Ints, place: int, values: Floats, remembers: bool) -> None:
    """Fetch in three stages, since each tells where the next must look: a node, its row, and its successors' values."""
    rows, last = chooser.rows, len(nodes) - 1
    node = signed(nodes[unsigned(min(place + 3 * _AHEAD, last))])
    if abs(node - signed(nodes[unsigned(place)])) == 3 * _AHEAD:  # in a straight line the processor looks ahead itself
        return
    prefetch(rows.indptr, node)
    prefetch(values, 2 * node)
    prefetch(rows.loop_tails, 2 * node)
    prefetch(chooser.costs, min(node, len(chooser.costs)))
    start = signed(rows.indptr[nodes[unsigned(min(place + 2 * _AHEAD, last))]])
    prefetch(rows.indices, start)
    prefetch(rows.lower, start)
    prefetch(rows.upper, start)
    if remembers:
        prefetch(chooser.policy.masses, start)
        prefetch(chooser.policy.marks, start)
    node = signed(nodes[unsigned(min(place + _AHEAD, last))])
    prefetch(values, 2 * signed(rows.indices[rows.indptr[unsigned(node)]]))
    prefetch(values, 2 * signed(rows.indices[rows.indptr[unsigned(node + 1)] - np.uint32(1)]))


@device
def _store(rows: Rows, values: Floats, ahead: Floats, node: int, column: int, value: float) -> None:
    ahead.flat[unsigned(values.ndim * node + column)] = value
    if node >= rows.n_states:
        values.flat[unsigned(values.ndim * node + column)] = value


@device
def _store_both(rows: Rows, values: Floats, ahead: Floats, node: int, ends: Floats) -> None:
    put_pair(ahead, node, ends)
    if node >= rows.n_states:
        put_pair(values, node, ends)


@device
def step_roundings(rows: Rows, width: int, is_compensated: bool) -> float:
    """Those of a term in a row's expectation: in its mass, its product and the sum. A cost has no more."""
    return max(rows.mass_roundings + 1 + sum_roundings(width, is_compensated), COST_ROUNDINGS)


def relative_error(equation: Equation, is_compensated: bool) -> float:
    """Of one step on a vector, through all of its helpers."""
    rows = equation.rows
    roundings = step_roundings(rows, int(np.diff(rows.indptr).max()), is_compensated) + bool(equation.costs.any())
    return (rows.depth + 1) * error_of(roundings)


def in_order(equation: Equation) -> tuple[Ints, Ints]:
    """The moving helpers, from last to first, and the moving states that have no oracle."""
    size, moving = equation.rows.n_states, equation.moving.copy()
    moving[list(equation.oracles)] = False
    nodes, states = np.flatnonzero(moving), np.count_nonzero(moving[:size])
    return nodes[states:][::-1].astype(np.uint32), nodes[:states].astype(np.uint32)


@device
def are_inside(least: float, most: float, terms: int) -> bool:
    """Whether means of at most so many terms are surely neither 0 nor 1."""
    return least > UNDERFLOW and most < 1 - error_of((MOST_MASS_ROUNDINGS + 1) * (terms + 1))


@device
def guarded(mean: float, indices: Ints, masses: Floats, first: int, entries: range, values: Floats) -> float:
    """A mean of the successors' values that is 0 or 1 only if all that have mass are, and else at least UNDERFLOW.

    The masses of the `entries` lie from `first` on.
    """
    if are_inside(mean, mean, len(entries)):
        return mean
    bound = 0.0 if mean <= UNDERFLOW else 1.0
    for entry in entries:
        if masses[first + (entry - entries.start)] > 0 and values.flat[indices[entry]] != bound:
            return min(max(mean, UNDERFLOW), 1 - UNIT)
    return bound


@device
def _has_no_terms(masses: Floats, first: int, width: int, gains: Floats) -> bool:
    """Whether a sum of 0 is exact, and not an underflow."""
    found = False
    for i in range(width):
        found |= (masses[first + i] != 0) & (gains[i] != 0)
    return not found

"""The prover: the only code that makes a `Proof`. Whatever is proposed to it can cost time, but never truth.

It accepts values by one of four rules: the sweep's check of their drift, a multiple of values that the sweep has
measured, induction, which `induction.py` carries out, and one step of a contraction.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import DOWN, UNDERFLOW, UNIT, UP, Enclosure, error_of
from chainbound.rows.table import scratch_for
from chainbound.runtime.workers import run_each, spans
from chainbound.solve.equation import NO_COST, Equation
from chainbound.solve.fixpoint.induction import enclosures_by_induction
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.sweep import Aim, Findings, Summary, sweep
from chainbound.solve.fixpoint.values import shift_all
from chainbound.solve.graph.search import distances, transposed
from chainbound.solve.policy import Policy, choose_all, empty_policy, only_policy
from chainbound.solve.step import Chooser, in_order


class Proof(NamedTuple):
    """Values that lie on one side of the exact ones, on the `proven` nodes."""

    values: Floats
    """Nodes x terms, in the problem's unit."""
    proven: Mask
    direction: int
    leaders: Ints | None


class Prover:
    """Holds values of `terms` doubles each, and a policy of members of the rows' sets. Only its methods change them."""

    def __init__(self, problem: Problem, terms: int, start: Floats | None = None) -> None:
        """`start` and the problem's `guess` are proposals, for the values and for the policy."""
        rows, size, order = problem.rows, problem.rows.n_nodes, problem.banded.order
        self._problem, self._alone, self._scratch = problem, problem.banded.alone(), scratch_for(rows)
        self._checked: tuple[int, Summary] | None = None  # the direction of a sweep over the present values
        self.findings = Findings(defect=np.zeros(size), outflow=np.zeros(size), proven=~problem.free)
        self.values = np.zeros((size, terms))
        self.values[:, 0] = problem.fixed_values()
        if start is not None:
            self.shift(np.where(np.isfinite(start), start, 0.0)[None])
        self.policy = only_policy(rows, self.findings.outflow) if problem.is_precise else empty_policy(rows)
        if not problem.is_precise:
            guess = problem.guess() if start is None or problem.may_loop else self.values[:, 0].copy()
            guessed = order if problem.may_loop else order[~self._alone]
            choose_all(rows, guessed, guess, float(problem.sense), self.policy, self.findings.outflow, self._scratch)

    def shift(self, change: Floats) -> float:
        """Add each row of `change` to the free nodes' values, and return the largest size of those."""
        self._checked = None
        return shift_all(self.values, self._problem.banded.order, change, self._scratch.spill)

    def add_a_term(self) -> None:
        self.values = np.pad(self.values, ((0, 0), (0, 1)))

    def sweep(self, direction: int, margin: float, waiting: int = 0) -> Summary:
        """Check the values, and say how far they are from a margin in this direction. The policy improves too.

        Where each node has its own cost, the margin is a share of that. `waiting` is as in an `Aim`.
        """
        problem, policy = self._problem, self.policy
        margins = margin * np.abs(problem.costs) if len(problem.costs) > 1 and margin else np.array([float(margin)])
        aim = Aim(
            problem.costs, int(problem.sense), int(direction), margins, improves=True, may_stay=False, waiting=waiting
        )
        before = policy.copy() if problem.may_loop else None
        summary = self._sweep(aim)
        if summary.switched and before is not None and self._undo_loops(before):
            again = self._sweep(aim._replace(improves=False))
            summary = again._replace(switched=summary.switched, excess=max(again.excess, 1.0))
        self._checked = direction, summary
        return summary

    def proof(self, direction: int) -> Proof:
        """A node that fails the check is not proven, and neither is any that can reach it."""
        if self._checked is None or self._checked[0] != direction:
            self.sweep(direction, 0.0)
        problem, passed = self._problem, self.findings.proven
        if problem.may_diverge and direction == UP:  # a series that diverges has a fixed point too, but a negative one
            passed = passed & (self.values[:, 0] >= 0)
        proven = problem.free
        if not passed.all():
            proven = proven & (distances(problem.graph.into, ~passed, problem.free) < 0)
        return _proof(problem, self.values.copy(), direction)._replace(proven=proven)

    def proof_by_scaling(self, share: float) -> Proof | None:
        """Move the values outward by a share of themselves. For a mean time, the last sweep tells if that is a bound.

        Scaling takes a drift d to at most (1 + share) d - share, so it must have been below share / (1 + share).
        """
        problem, checked, leading = self._problem, self._checked, self.values[:, 0].copy()
        self.shift(np.where(np.isfinite(leading), leading * (problem.sense * share), 0.0)[None])
        if checked is None or not problem.is_time or problem.rows.depth or len(problem.rows.senses):
            return None
        # The shift lacks a value's later terms, and is rounded, and so is its sum with those. A drift has two values.
        error = 2 * error_of(3) * (share + UNIT) * float(np.abs(leading).max())
        # The test itself has two sums and two products.
        if not (checked[1].most_drift * (1 + share) + error) * (1 + error_of(4)) < share < 1:
            return None
        return _proof(problem, self.values.copy(), problem.sense)

    def _sweep(self, aim: Aim) -> Summary:
        rows, order = self._problem.rows, self._problem.banded.order
        return Summary(*sweep(rows, order, self._alone, aim, self.values, self.policy, self.findings, self._scratch))

    def _undo_loops(self, before: Policy) -> bool:
        """Give their earlier rows back to the nodes that inexact values led into an endless loop."""
        rows, free = self._problem.rows, self._problem.free
        stuck = distances(transposed(rows.indptr, rows.indices, self.policy.masses > 0), ~free, free) < 0
        entries = np.repeat(stuck, np.diff(rows.indptr)) if stuck.any() else slice(0)
        for now, earlier in zip(self.policy, before, strict=True):
            now[entries] = earlier[entries]
        return bool(stuck.any())


def _proof(problem: Problem, values: Floats, direction: int) -> Proof:
    return Proof(values=values, proven=problem.free, direction=direction, leaders=problem.leaders)


def proofs_by_induction(problem: Problem, tolerance: float) -> list[Proof]:
    if (values := enclosures_by_induction(problem, tolerance)) is None:
        return []
    return [_proof(problem, values[:, :1], DOWN), _proof(problem, values[:, 1:], UP)]


def proofs_by_contraction(equation: Equation, kept: float, sense: int, proposed: Enclosure) -> list[Proof]:
    """For the states' values, where each step of the equation keeps a share below 1 of what follows it.

    There is one solution. If a step leads from the proposed enclosure into it, then so do all, and it holds that one.
    No helper may lead to another, and each row but a choice has one member.
    """
    rows, (helpers, states) = equation.rows, in_order(equation)
    # One rounding is that of the share, and one that of the product. Either may underflow.
    later = Enclosure(kept * proposed.low, kept * proposed.high).widened(2, UNDERFLOW * (1 + np.abs(proposed).max()))
    values = np.zeros((rows.n_nodes, 2))
    values[: rows.n_states, 0], values[: rows.n_states, 1] = (end * equation.moving[: len(end)] for end in later)
    ahead, chooser = np.zeros(values.shape), Chooser.of(equation, sense, states, is_precise=True)

    def step(nodes: Ints) -> None:
        chooser._replace(nodes=nodes, scratch=scratch_for(rows)).step(values, ahead)

    run_each(
        step,
        [helpers[first:last] for first, last in spans(len(helpers), 20 * len(rows.indices))],
        size=len(rows.indices),
    )
    step(states)
    if not ((proposed.low <= ahead[: rows.n_states, 0]) & (ahead[: rows.n_states, 1] <= proposed.high)).all():
        return []
    return [Proof(ahead[:, :1], equation.moving, DOWN, None), Proof(ahead[:, 1:], equation.moving, UP, None)]


def proven_divergent(equation: Equation, weights: Floats, infinite: Mask, sense: int) -> Mask:
    """The states whose value is infinite under a growing discount, as far as these proposed weights show it.

    If a step without costs raises every positive weight, then any finite value would exceed every multiple of its own.
    """
    equation = replace(equation, costs=NO_COST)
    chooser = Chooser.of(equation, sense, np.concatenate(in_order(equation)), is_compensated=True)
    suspects = (weights > 0) & equation.moving[: len(weights)]
    while True:
        values = np.repeat(equation.rows.padded(np.where(suspects, weights, 0.0), 0), 2).reshape(-1, 2)
        ahead = values.copy()
        chooser.step(values, ahead)
        raised = infinite | (ahead[: len(weights), 0] > weights)
        if raised[suspects].all():
            return suspects | infinite
        suspects &= raised

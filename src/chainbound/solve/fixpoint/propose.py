"""Policy iteration, which proposes values to the prover. Nothing here needs to be right for a bound to hold."""

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.rows.table import GREATEST
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.prove import Proof, Prover
from chainbound.solve.fixpoint.sweep import Summary
from chainbound.solve.fixpoint.values import any_far_outside
from chainbound.solve.linear.solver import LinearSolver

MAX_ROUNDS = 2_000
_SWEEPS_AT_ONCE = 12
_SHARE = 1 / 8  # of the tolerance, by which each side aims past the exact values
_RARE = 1e-7  # below this probability, one margin for all nodes is too fine to help
_BEYOND_TWO_TERMS = 1e19  # steps; from here a time needs a third double to show a defect within the tolerance
_BEYOND_DOUBLES = 1e36  # steps; no solve in doubles is accurate enough from here


class PolicyIteration:
    """Values and a policy that improve each other in turn: a sweep measures the defects, and a solve removes them."""

    def __init__(self, problem: Problem, tolerance: float, terms: int, start: Floats | None = None) -> None:
        self._problem, self._tolerance, self._terms = problem, min(tolerance, 1.0), terms
        self.prover = Prover(problem, terms, start)
        self._is_cold, self._sweeps = start is None, 0
        self._has_guessed = not problem.is_precise and start is None

    @property
    def solver(self) -> LinearSolver:
        return self._problem.solver(self._terms)

    def inner(self) -> Proof:
        """The bound that some policy reaches."""
        problem, direction, margin = self._problem, -self._problem.sense, self._margin()
        if self._is_cold and problem.is_time and problem.is_precise and not problem.components.are_single():
            defects = np.where(problem.free, 1 + direction * margin, 0.0)  # known without a sweep
            self._correct(defects, accuracy_for(1 / margin))
        return self._settled(direction, margin)

    def outer(self) -> Proof:
        """The bound that no policy passes. It starts from the inner one."""
        margin = self._margin()
        proof = self.prover.proof_by_scaling(2 * margin) if margin else None
        return proof or self._settled(self._problem.sense, margin)

    def around_one_solution(self) -> list[Proof]:
        """For precise probabilities that need iteration: one close solve, and a rough one for the mean number of steps.

        A margin on each step moves a value by that many times the margin, which gives both bounds without more solves.
        """
        problem, prover = self._problem, self.prover
        if not (problem.is_probability and problem.is_precise and self._is_cold and self.solver.iterates()):
            return []
        prover.shift(self.solver.continued(prover.policy.masses, prover.findings.outflow, prover.values[:, 0], 1e-13))
        values = prover.values[problem.free, 0]
        values = np.minimum(values, problem.unit - values)  # users read a probability near 1 by what it lacks
        if not values.min() > _RARE * problem.unit:
            return []
        steps = self.solver.solve(prover.policy.masses, prover.findings.outflow, problem.free.astype(float), 0.002)[:1]
        margin = min(self._tolerance, 1e-9) * _SHARE * float((values / np.maximum(steps[0, problem.free], 1.0)).min())
        proofs = []
        for margins, direction in ((-1, -problem.sense), (2, problem.sense)) if margin > 0 else ():
            prover.shift(margins * problem.sense * margin * steps)
            proofs.append(self._settled(direction, margin))
        return proofs

    def has_overflowed(self) -> bool:
        return bool((~np.isfinite(self.prover.values[:, 0]) & np.isinf(self._problem.known.high)).any())

    def is_out_of_reach(self) -> bool:
        """Whether rising values need decimal arithmetic already, where even doubles take many seconds."""
        is_rising = self._problem.is_time and self._problem.sense == GREATEST
        return bool(is_rising and self.prover.values[:, 0].max() > _BEYOND_DOUBLES and self.solver.is_laborious())

    def _margin(self) -> float:
        """As a share of each step's cost, so that it moves a total of one sign by the same share."""
        return 0.0 if self._problem.is_probability or self._problem.scale else self._tolerance * _SHARE

    def _settled(self, direction: int, margin: float) -> Proof:
        """Alternate sweeps and solves until no defect is left, or none gets smaller."""
        summary, patience = self._sweep(direction, margin), Patience()
        for round_number in range(1, MAX_ROUNDS):
            if summary.excess <= 0.5 or (direction == self._problem.sense and self._has_run_away()):
                break
            if patience.is_spent or self.is_out_of_reach():
                break
            checkpoint("Policy iteration, round %d: %d rows changed", round_number, summary.switched)
            is_rough = self._has_guessed or summary.switched > len(self._problem.components.order) / 1000
            self._correct(self.prover.findings.defect, 1e-3 if is_rough else accuracy_for(summary.excess))
            before, summary = summary, self._sweep(direction, margin)
            patience.note(before, summary, self._has_run_away())
        return self.prover.proof(direction)

    def _sweep(self, direction: int, margin: float) -> Summary:
        """In a game, rows can go round for ever if both sides switch at once. So after a while they take turns."""
        self._sweeps += 1
        take_turns = len(self._problem.rows.senses) > 0 and self._sweeps > _SWEEPS_AT_ONCE
        summary = self.prover.sweep(direction, margin, waiting=int(self._problem.sense) * take_turns)
        if take_turns and (not summary.switched or summary.excess <= 0.5):
            both = self.prover.sweep(direction, margin)
            summary = both._replace(switched=summary.switched + both.switched)
        if summary.switched:
            self._problem.forget_policy()
        return summary

    def _correct(self, defect: Floats, accuracy: float) -> None:
        prover, self._is_cold, self._has_guessed = self.prover, False, False
        largest = prover.shift(self.solver.solve(prover.policy.masses, prover.findings.outflow, defect, accuracy))
        if largest > _BEYOND_TWO_TERMS and prover.values.shape[1] == 2 and not self._problem.is_probability:
            prover.add_a_term()

    def _has_run_away(self) -> bool:
        """Whether values are far out of range: from lack of precision, or a policy that piles up margins."""
        return any_far_outside(self.prover.values, self._problem.unit, self._problem.free, *self._problem.known)


def accuracy_for(excess: float) -> float:
    """By how much a solve must shrink defects of so many margins, to bring them well within one."""
    return min(max(0.01 / excess, 1e-12), 1e-2)


class Patience:
    """Six rounds in which a solve fails to halve the defects end a search. Twenty good ones make up for one."""

    def __init__(self) -> None:
        self._stalls = 0.0

    @property
    def is_spent(self) -> bool:
        return self._stalls >= 6

    def note(self, before: Summary, after: Summary, has_run_away: bool) -> None:
        if has_run_away or after.inherited > before.largest / 2:
            self._stalls += 1 / 4 if before.switched and not has_run_away else 1  # a new policy may just be growing
        else:
            self._stalls = max(self._stalls - 1 / 20, 0.0)

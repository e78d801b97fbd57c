"""From a problem to a certified enclosure: strategies are tried in turn, until the prover's bounds are tight."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.rounding import UNDERFLOW
from chainbound.rows.table import Rows
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.propose import PolicyIteration
from chainbound.solve.fixpoint.prove import Proof, proofs_by_induction
from chainbound.solve.fixpoint.solution import Solution
from chainbound.solve.graph.components import components
from chainbound.solve.graph.structure import collapsed, without_end_components

MORE_TERMS = (4, 8, 14, 22)  # doubles to a value; the last resolves 1 in the largest double
_NEGLIGIBLE = 1e-305  # doubles lose their precision below this


class Workspace:
    """Solves problems, and keeps each for the next rows that have the same fixed graph."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._earlier: dict[int, Problem] = {}

    @property
    def is_new(self) -> bool:
        return not self._earlier

    def solve(self, sense: int, rows: Rows, pose: Callable[[], Problem], start: Floats | None = None) -> Solution:
        """`pose` states the problem for these rows. `start` is from a similar one's solution."""
        earlier = self._earlier.get(sense)
        problem = earlier.with_rows(rows) if earlier is not None and _has_graph_of(earlier, rows) else pose()
        self._earlier[sense] = problem
        return certify(
            problem, rows, self.tolerance, start if start is not None and len(start) == rows.n_nodes else None
        )


def _has_graph_of(problem: Problem, rows: Rows) -> bool:
    own = problem.rows
    if problem.cycles is None or problem.leaders is not None or own.edges_can_vanish() or rows.edges_can_vanish():
        return False
    pairs = (own.indptr, rows.indptr), (own.indices, rows.indices), (own.upper > 0, rows.upper > 0)
    return all(np.array_equal(*pair) for pair in pairs)


def certify(
    problem: Problem, original: Rows, tolerance: float, start: Floats | None = None, *, finely: bool = False
) -> Solution:
    """Bounds that always hold, and that are within `tolerance` of each other if they can be.

    `finely` passes over induction, whose single doubles do not show the differences between close values.
    """
    search = _Search(problem, Solution.known_of(problem, original), tolerance, start)
    for strategy in STRATEGIES[finely:] if problem.free.any() else ():
        strategy(search)
        if search.error <= tolerance or search.is_hopeless:
            break
    return search.best


class _Search:
    """The best bounds so far, and the strategies that look for better ones."""

    def __init__(self, problem: Problem, best: Solution, tolerance: float, start: Floats | None) -> None:
        self._problem, self._tolerance, self._start = problem, tolerance, start
        self.best, self.error, self.is_hopeless = best, np.inf, False

    def by_induction(self) -> None:
        self._include(*proofs_by_induction(self._problem, self._tolerance))

    def around_one_solution(self) -> None:
        self._include(*self._first.around_one_solution())

    def by_iteration(self) -> None:
        self._bound(self._first)

    def over_plateaus(self) -> None:
        """For probabilities that are flat on a region that a policy can linger in, so that its margins add up.

        Letting any region take its best exit at once can only help the policy, and on a flat one only a little.
        """
        problem = self._problem
        if not problem.is_probability or problem.is_precise:
            return
        group = plateaus(problem, self.best.enclosure.end(-problem.sense), self._tolerance / 1000)
        if (group < 0).all():
            return
        flat = collapsed(problem.rows, group)
        graph, leaders = without_end_components(flat, problem.free), np.arange(problem.rows.n_nodes)
        for each in (problem.leaders, flat.leaders, graph.leaders):
            leaders = leaders if each is None else np.where(each[leaders] < 0, leaders, each[leaders])
        relaxed = replace(problem, rows=graph.rows, graph=graph, leaders=leaders, cycles=None, _solvers={})
        iteration = PolicyIteration(relaxed, self._tolerance, 2)
        iteration.inner()  # which bounds only the relaxed problem
        self._include(iteration.outer())

    def by_elimination(self) -> None:
        """Afresh, and with elimination in place of any iterative solver."""
        if self._problem.solver(2).insist_on_elimination() or self._start is not None:
            self._problem.forget_policy()
            self._bound(PolicyIteration(self._problem, self._tolerance, 2))

    def in_more_precision(self) -> None:
        has_overflowed = False
        for terms in () if self._problem.may_diverge else MORE_TERMS:
            if has_overflowed and terms < MORE_TERMS[-1]:  # only the most precise attempt can tell it from divergence
                continue
            self._problem.forget_policy()
            if self._problem.solver(terms).insist_on_elimination():
                before, has_overflowed = self.error, self._bound(PolicyIteration(self._problem, self._tolerance, terms))
                is_only_rounding = before / 2 < self.error < 1e-6
                if self.error <= self._tolerance or self.is_hopeless or is_only_rounding:
                    return

    @cached_property
    def _first(self) -> PolicyIteration:
        return PolicyIteration(self._problem, self._tolerance, 2, self._start)

    def _bound(self, iteration: PolicyIteration) -> bool:
        """Returns whether the inner values overflowed."""
        inner, has_overflowed = iteration.inner(), iteration.has_overflowed()
        self._include(inner, iteration.outer())
        self.is_hopeless = self.error > self._tolerance and iteration.is_out_of_reach()
        return has_overflowed

    def _include(self, *proofs: Proof) -> None:
        for proof in proofs:
            self.best = self.best.including(proof)
        if proofs:
            found = self.best.enclosure.first(self._problem.rows.n_states)
            self.error = found.largest_error(self._problem.scale, _NEGLIGIBLE)


STRATEGIES: list[Callable[[_Search], None]] = [
    _Search.by_induction,
    _Search.around_one_solution,
    _Search.by_iteration,
    _Search.over_plateaus,
    _Search.by_elimination,
    _Search.in_more_precision,
]


def plateaus(problem: Problem, values: Floats, flatness: float) -> Ints:
    """Labels, or -1, for the cycles of nodes that have no notably better successor."""
    rows, sources = problem.rows, problem.rows.sources()
    gains = problem.sense * (values[rows.indices] - values[sources])
    flat = problem.free.copy()
    flat[sources[(gains > flatness * values[sources] + UNDERFLOW) & (rows.upper > 0)]] = False
    cycles = components(rows, flat)
    cycles.label[cycles.order[cycles.alone()]] = -1
    return cycles.label

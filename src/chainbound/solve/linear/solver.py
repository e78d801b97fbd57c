"""A policy's linear system, solved component by component with the method that suits each."""

import decimal
import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.table import Rows
from chainbound.solve.graph.components import Components
from chainbound.solve.graph.search import Graph, distances
from chainbound.solve.linear.elimination import Block, Elimination
from chainbound.solve.linear.iterative.factors import Factors
from chainbound.solve.linear.iterative.krylov import krylov_solution
from chainbound.solve.linear.iterative.multigrid import Multigrid
from chainbound.solve.linear.iterative.relaxation import Relaxation
from chainbound.solve.linear.iterative.system import Change, Preconditioner, System
from chainbound.solve.linear.ordering import Neighbours

_SMALL = 100  # states; components up to this size are eliminated whatever their shape
_BANDED = 40.0  # multiplications an edge; up to this, elimination beats iteration
_NEAR, _FAR = 12, 300  # steps across a component; between these an incomplete factorisation is mostly best
_NARROW = 30  # edges a state; on wider rows, and where moves lead to earlier states, Gauss-Seidel may still win
_FAST = 0.55  # what an iteration leaves of the residual, where a component mixes fast
_LABORIOUS_FILL = 10_000_000
_MAX_ITERATIONS = 5_000
_MAX_WORK, _MAX_DECIMAL_WORK = 2e11, 5e6  # multiplications in one elimination

_to_decimal: Callable[[Floats], Any] = np.frompyfunc(decimal.Decimal, 1, 1)


class LinearSolver:
    """Finds the change in values that removes a defect: outflow(x) d(x) - sum_y p(x, y) d(y) = defect(x)."""

    def __init__(self, rows: Rows, graph: Graph, components: Components, terms: int, *, drains: bool = False) -> None:
        """With more than two `terms` to a value, it eliminates in decimal arithmetic of that precision.

        If the chain `drains` toward its exits, Gauss-Seidel is first tried from the nearest states outward.
        """
        self._terms = terms
        self._spread = np.zeros(rows.n_nodes)
        place = np.empty(rows.n_nodes, np.int32)
        starts = components.starts
        large = np.flatnonzero(np.diff(starts) > _SMALL)
        cuts = sorted({0, int(starts[-1]), *starts[large].tolist(), *starts[large + 1].tolist()})
        self._parts = [
            _Part(rows, graph, Block(components.order[first:last], components.label, place), drains)
            for first, last in pairwise(cuts)
        ]

    def insist_on_elimination(self) -> bool:
        """Eliminate wherever it is affordable. Returns whether that gives the precision asked for."""
        if self._terms <= 2:
            return sum(part.eliminate(_MAX_WORK) for part in self._parts if part.direct is None) > 0
        share = _MAX_DECIMAL_WORK / sum(part.edges for part in self._parts)
        return share > 4 and all(part.eliminate(share * part.edges) for part in self._parts)

    def iterates(self) -> bool:
        return any(part.direct is None for part in self._parts)

    def is_laborious(self) -> bool:
        return any(part.direct is not None and part.direct.fill > _LABORIOUS_FILL for part in self._parts)

    def forget_policy(self) -> None:
        for part in self._parts:
            if part.direct is not None:
                part.direct.forget_policy()

    def solve(self, masses: Floats, outflow: Floats, defect: Floats, accuracy: float) -> Floats:
        """Rows that sum to the change. Iteration stops once the residual has shrunk by `accuracy`."""
        if self._terms <= 2:
            return self._solve(masses, outflow, defect, accuracy, np.zeros((2, len(defect))))
        with decimal.localcontext(decimal.Context(prec=16 * self._terms + 8, traps=[])):
            room = np.zeros((2, len(defect)), object)
            rest = self._solve(_to_decimal(masses), outflow, _to_decimal(defect), accuracy, room)[0]
            terms = np.empty((self._terms, len(defect)))
            for term in terms:
                term[:] = rest
                rest = rest - _to_decimal(term)
        return terms

    def continued(self, masses: Floats, outflow: Floats, given: Floats, accuracy: float) -> Floats:
        """As `solve` in doubles, without a defect, where the change is `given` outside the components, and 0 inside."""
        nothing = np.zeros(len(given))
        return self._solve(masses, outflow, nothing, accuracy, np.array([given, nothing]))

    def _solve(self, masses: Floats, outflow: Floats, defect: Floats, accuracy: float, result: Floats) -> Floats:
        change, lost = result
        for part in self._parts:
            if part.direct is None:
                system = System(
                    indptr=part.rows.indptr,
                    indices=part.rows.indices,
                    masses=masses,
                    outflow=outflow,
                    defect=defect,
                    change=change,
                    spread=self._spread,
                    **part.block._asdict(),
                )
                if (found := part.iterated(system, accuracy)) is not None:
                    found.store(part.block.states, change, lost)
            if part.direct is not None:
                part.direct.solve(masses, defect, change, lost)
        return result


class _Part:
    """One large component, or a run of small ones."""

    def __init__(self, rows: Rows, graph: Graph, block: Block, drains: bool) -> None:
        self.rows, self.block, self._graph, self._drains = rows, block, graph, drains
        self.edges = int((rows.indptr[block.states + 1] - rows.indptr[block.states]).sum())
        is_large = len(block.states) > _SMALL and block.label[block.states[0]] == block.label[block.states[-1]]
        self.direct = None
        if not is_large or self.edges < _BANDED * len(block.states):  # wider rows leave no narrow band
            self.direct = Elimination.plan(rows, graph, block, _BANDED * self.edges if is_large else np.inf)
        self._has_solved = False

    def iterated(self, system: System, accuracy: float) -> Change | None:
        """The change, or None on switching to elimination. A preconditioner that fails is not tried again."""
        budget = int(40 - 15 * math.log10(accuracy))
        if self._drains:
            outward = system._replace(states=system.states[self._nearest_first])
            found, self._drains = krylov_solution(outward, Relaxation, accuracy, budget)
            if self._drains:
                own = np.empty_like(found.own)
                own[self._nearest_first] = found.own
                return found._replace(own=own)
        while self._preconditioners:
            rate = _FAST if self._preconditioners[0] is Relaxation and not self._has_solved else np.inf
            found, solved = krylov_solution(system, self._preconditioners[0], accuracy, budget, rate)
            if solved:
                self._has_solved = True
                return found
            del self._preconditioners[0]
        found, solved = krylov_solution(system, Relaxation, accuracy, self.patience)
        return found if solved or not self.eliminate(_MAX_WORK) else None

    @cached_property
    def patience(self) -> int:
        """How many iterations cost about as much as an elimination."""
        return int(min(self._likely_work / (4 * self.edges), _MAX_ITERATIONS))

    def eliminate(self, max_work: float) -> bool:
        """Switch to elimination if that takes at most `max_work`, and say whether it is now in use."""
        if self.direct is None and self._likely_work < 10 * max_work:
            block = self.block._replace(states=self._neighbours.order())
            self.direct = Elimination.plan(self.rows, self._graph, block, max_work)
            if self.direct is None:
                self._likely_work, self.patience = np.inf, _MAX_ITERATIONS
        return self.direct is not None

    @cached_property
    def _preconditioners(self) -> list[type[Preconditioner]]:
        """In the order to try them. The steps across are guessed from how far some states reach in the user's order."""
        (indptr, indices, *_), states = self.rows, self.block.states
        some = states[len(states) // 22 :: len(states) // 11]
        first, last = indices[indptr[some]].clip(max=some), indices[indptr[some + 1] - 1].clip(min=some)
        across = 2 * len(states) / max(sorted((last - first).tolist())[len(some) // 2], 1)
        if across > _FAR:
            return [Relaxation, Multigrid]
        is_lattice = across > _NEAR and self.edges < _NARROW * len(states) and 2 * sum(last > some) > len(some)
        return [Factors, Multigrid] if is_lattice else [Relaxation, Factors, Multigrid]

    @cached_property
    def _nearest_first(self) -> Ints:
        """The places of the states, by their distance from an exit."""
        inside = np.zeros(self.rows.n_nodes, bool)
        inside[self.block.states] = True
        return distances(self._graph.into, ~inside, inside)[self.block.states].argsort(kind="stable")

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.rows, self.block.states)

    @cached_property
    def _likely_work(self) -> float:
        return self._neighbours.likely_work()

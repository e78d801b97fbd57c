"""The one problem that every objective without a limit poses."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import Rows
from chainbound.solve.graph.components import Components, components
from chainbound.solve.graph.search import Graph
from chainbound.solve.linear.solver import LinearSolver

PROBABILITY_UNIT = 2.0**800
"""Values without costs are held in this unit, which keeps tiny ones, and their differences, clear of underflow."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """v = costs + T v on the free nodes, where T takes each row's extreme expectation.

    The solution must be unique: either every policy leaves the free nodes surely, or the sense is LEAST, some policy
    does, and every other has an infinite cost. In a game, the nodes that oppose the sense keep all of their edges, so
    the same holds with the policies of the others.
    """

    rows: Rows
    graph: Graph
    """Has at least the edges of `rows`."""
    leaders: Ints | None = None
    """If sets of nodes were collapsed: the one that stands for each member, or -1."""
    free: Mask
    known: Enclosure
    """What holds without solving. It is exact on the other nodes."""
    costs: Floats
    """As in an `Equation`, and about 1 at most."""
    sense: int
    guess: Callable[[], Floats]
    """Gives values in roughly the right order. Where policies can loop, the best rows for them must not."""
    may_loop: bool = False
    may_diverge: bool = False
    """Whether some masses are negative, so that values can grow. Then an upper bound must not be negative."""
    has_one_member_each: bool = False
    """Whether that is known of the rows, as in `Rows`."""
    cycles: Components | None = None
    """Components that include those of the free nodes, if they are known."""
    routes: Callable[..., Iterable[Any]] | None = None
    """Gives the `Route`s that a witness takes where the values alone do not tell it."""
    least_scale: float = 0.0
    """Errors are relative to at least this."""
    _solvers: dict[int, LinearSolver] = field(default_factory=dict)

    def with_rows(self, rows: Rows) -> Problem:
        """For other masses on the same graph."""
        self.forget_policy()
        return replace(self, rows=rows, cycles=self.components, has_one_member_each=False)

    def forget_policy(self) -> None:
        for solver in self._solvers.values():
            solver.forget_policy()

    def solver(self, terms: int) -> LinearSolver:
        if terms not in self._solvers:
            self._solvers[terms] = LinearSolver(self.rows, self.graph, self.banded, terms)
        return self._solvers[terms]

    def fixed_values(self) -> Floats:
        """The finite values that are given, and 0 elsewhere, in the `unit`."""
        return self.unit * np.where(self.free | np.isinf(self.known.low), 0.0, self.known.low)

    @property
    def is_probability(self) -> bool:
        return len(self.costs) == 1 and not self.costs[0]

    @property
    def is_time(self) -> bool:
        return len(self.costs) == 1 and bool(self.costs[0])

    @property
    def unit(self) -> float:
        return PROBABILITY_UNIT if self.is_probability else 1.0

    @cached_property
    def scale(self) -> float:
        """Where costs of both signs can cancel, errors are relative to at least this."""
        return 0.5 if self.costs.min() < 0 < self.costs.max() else self.least_scale

    @cached_property
    def is_precise(self) -> bool:
        return self.rows.is_precise()

    @cached_property
    def components(self) -> Components:
        return components(self.rows, self.free) if self.cycles is None else self.cycles.among(self.free)

    @cached_property
    def banded(self) -> Components:
        """The same, in the order that the sweep and the linear solvers take."""
        return self.components.in_rising_order()

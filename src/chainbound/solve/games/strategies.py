"""Strategy iteration, for a game in which both sides can make edges vanish.

Once a side has committed to a strategy, the value that is left is one that it can ensure. One commitment of each side
gives the two bounds, whichever they are.

The seeker improves on the values that it ensures. Their drift is in its favour, so it never loses by that, and never
enters a loop. Its opponent needs only the best rows for those values. In a total with costs of both signs, each side
is the seeker where it gains, so both improve.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.rows.kinds.registry import IS_EXACT
from chainbound.rows.table import GREATEST, LEAST, Rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.solution import Solution, gains_along, members_for
from chainbound.solve.games.commitment import committed_to
from chainbound.solve.games.game import Game
from chainbound.solve.games.opening import opening
from chainbound.solve.graph.search import predecessors
from chainbound.solve.graph.structure import end_components
from chainbound.solve.matrices import as_matrix, positions_in
from chainbound.solve.objective import End
from chainbound.solve.reductions.costs import require_no_gain_on_loops

# These decide only how soon the strategies are found.
MAX_ROUNDS = 1_000
_IDLE_ROUNDS = 10  # without a gain beyond the tolerance, after which the search ends
_BETTER = 1e-12  # of a row's mean absolute gain, by which another must beat it


def by_strategy_iteration(game: Game, senses: Ints, tolerance: float) -> End:
    """`senses` has each node's own."""
    equation, objective, rows = game.equation, game.objective, game.equation.rows
    has_both_signs = bool(equation.costs.min() < 0 < equation.costs.max())
    if objective.must_arrive or has_both_signs:
        require_no_gain_on_loops(equation, equation.moving)
    first, both_seek = opening(game, senses), has_both_signs and not (objective.must_arrive or objective.discount)
    side = partial(_Side, game, rows.opposed_at(senses < 0), tolerance, both_seek)
    seeker, opponent, idle = side(first.sense, members_for(rows, first.gains)), None, 0
    for number in range(1, MAX_ROUNDS + 1):
        checkpoint("Strategy iteration, round %d", number)
        has_changed = seeker.improve()
        if has_changed and seeker.has_gained and number < MAX_ROUNDS:
            continue
        if opponent is None or not both_seek:
            reply = members_for(rows, np.where(first.lost[rows.sources()], first.gains, seeker.gains))
            opponent = side(-first.sense, reply)
        has_changed |= opponent.improve() and both_seek
        most, least = (seeker, opponent)[:: first.sense]
        # Each bound is the outer one of the side that is left free.
        end = game.end(most.ensured, LEAST).with_upper_from(game.end(least.ensured, GREATEST))
        idle += not (both_seek and opponent.has_gained)
        if end.enclosure.largest_error(objective.scale) <= tolerance or not has_changed or idle > _IDLE_ROUNDS:
            break
    both = _Committed(rows, most.nodes, (most.ensured, least.ensured))
    return replace(end, witness=both.witness, positions=both.positions)


class _Side:
    """One side's strategy, and what its last commitment ensures."""

    ensured: Solution
    gains: Floats
    """Of each entry for its own side, by the values that are ensured."""

    def __init__(self, game: Game, rows: Rows, tolerance: float, may_lose: bool, sense: int, strategy: Floats) -> None:
        """`rows` has each node's own sense. The side `may_lose` if a total can have either sign."""
        self._game, self._rows, self._tolerance, self._may_lose = game, rows, tolerance, may_lose
        self._sense, self._strategy, self._values = sense, strategy, np.full(rows.n_nodes, np.nan)
        self.nodes, self.has_gained = rows.senses == sense, True

    def improve(self) -> bool:
        """Commit to the strategy, and then change it where another row is better. Returns whether any was."""
        game, rows, sense = self._game, self._game.equation.rows, self._sense
        committed = committed_to(rows, self.nodes, self._strategy, roughly=True)
        self.ensured = self._solved(committed)
        values = game.outer_values(self.ensured, -sense)
        if not IS_EXACT[rows.kinds[committed.kinds != rows.kinds]].all():
            guess = np.nan_to_num(self.ensured.vector(-self.ensured.sense)[:, 0], posinf=0.0, neginf=0.0)
            self.ensured = self._solved(committed_to(rows, self.nodes, self._strategy), guess)
        self.has_gained = not np.allclose(values[:, 0], self._values, rtol=self._tolerance, atol=0.0)
        self._values, self.gains = values[:, 0], gains_along(self._rows, values, 1)
        best = members_for(rows, self.gains)
        better = self.nodes & np.isfinite(self._values) & _beats(rows, best, committed, self.gains)
        if self._may_lose and not better.any():
            better, best = self._staying()
        before, self._strategy = self._strategy, np.where(better[rows.sources()], best, self._strategy)
        return not np.array_equal(before, self._strategy)

    def _solved(self, committed: Rows, guess: Floats | None = None) -> Solution:
        problem = self._game.pose(committed, -self._sense)
        problem = problem if guess is None else replace(problem, guess=guess.copy)
        return self._game.solve(problem, committed, self.nodes, self._tolerance / 2, finely=True)

    def _staying(self) -> tuple[Mask, Floats]:
        """Where the side expects to lose, a loop at no cost that its opponent keeps too is better than it looks."""
        equation = self._game.equation
        rows = committed_to(equation.rows, ~self.nodes, self.ensured.members())
        losing = equation.moving & (equation.costs == 0) & (self._sense * self._values < 0)
        group = end_components(rows, predecessors(rows), losing)
        stays = np.where(group[rows.sources()] == group[rows.indices], 0.0, -np.inf)
        return self.nodes & (group >= 0), members_for(rows, stays)


def _beats(rows: Rows, best: Floats, committed: Rows, gains: Floats) -> Mask:
    """Where the `best` masses gain notably more than any that are committed to."""

    def total(masses: Floats, amounts: Floats) -> Floats:
        terms = np.multiply(masses, amounts, out=np.zeros(len(masses)), where=masses > 0)
        return np.add.reduceat(terms, rows.indptr[:-1])

    held = members_for(committed, gains)
    return total(best, gains) > total(held, gains) + _BETTER * total(held, np.nan_to_num(np.abs(gains), posinf=0.0))


class _Committed(NamedTuple):
    """Each side's rows are those that it has committed to."""

    rows: Rows
    maximisers: Mask
    solutions: tuple[Solution, Solution]
    """With the maximiser committed, and with the minimiser."""

    def _members(self) -> Floats:
        return np.where(self.maximisers[self.rows.sources()], *(each.members() for each in self.solutions))

    def witness(self) -> Any:
        return as_matrix(self.rows, self._members())

    def positions(self) -> Ints:
        return positions_in(self.rows, self._members())

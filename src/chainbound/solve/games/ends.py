"""The two ends of a controller's best value: where the rows turn out lowest, and where they turn out highest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from operator import call
from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE
from chainbound.runtime.workers import run_each
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.games.discounted import by_contraction
from chainbound.solve.games.game import Game
from chainbound.solve.games.strategies import by_strategy_iteration
from chainbound.solve.graph.components import components
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.cost_equation import equation_of


class Controlled:
    """Unless edges can vanish, the rows' sense changes nothing that the graph decides. So both ends share that."""

    def __init__(self, sets: RowSets, objective: Objective, tolerance: float) -> None:
        self._sets, self._objective, self._tolerance = sets, objective, tolerance
        self._may_contract = bool(objective.discount) and sets.has_one_member_each
        if not self._may_contract:
            self._posed[1].components  # noqa: B018 - now, and not in each end's thread

    @cached_property
    def _posed(self) -> tuple[Game, Problem]:
        """For the end at which the rows side with the controller. Its components are found meanwhile."""
        game = Game(equation_of(self._sets, self._objective, self._objective.aim), self._objective)
        rows, moving = game.equation.rows, game.equation.moving
        jobs: list[Callable[[], Any]] = [
            partial(game.pose, rows, self._objective.aim),
            partial(components, rows, moving),
        ]
        problem, cycles = run_each(call, jobs, size=len(rows.indices))
        cycles = cycles if problem.leaders is None else problem.cycles
        return game, replace(problem, cycles=cycles, has_one_member_each=self._sets.has_one_member_each)

    def end(self, sense: int, _: Floats | None = None) -> End:
        sets, objective, aim = self._sets, self._objective, self._objective.aim
        if self._may_contract and (found := by_contraction(sets, objective, sense, self._tolerance)):
            return found
        is_shared = sense == aim or objective.is_precise
        game = self._posed[0] if is_shared else Game(equation_of(sets, objective, sense), objective)
        rows, opposing = game.equation.rows, None
        if sense != aim and not sets.has_one_member_each:
            opposing = rows.kinds != CHOICE
            if np.count_nonzero(rows.upper[rows.lower == 0]) > np.diff(rows.indptr)[~opposing].sum():
                return by_strategy_iteration(game, np.where(opposing, sense, aim), self._tolerance)
        problem = self._posed[1] if is_shared else game.pose(rows, aim)
        return game.end(game.solve(problem, rows, opposing, self._tolerance), aim)

"""The two ends of a controller's best value: where the rows turn out lowest, and where they turn out highest."""

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE
from chainbound.solve.games.game import Game
from chainbound.solve.games.strategies import by_strategy_iteration
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.cost_equation import equation_of


class Controlled:
    """Unless edges can vanish, the rows' sense changes nothing that the graph decides. So both ends share that."""

    def __init__(self, sets: RowSets, objective: Objective, tolerance: float) -> None:
        self._sets, self._objective, self._tolerance = sets, objective, tolerance
        self._game = game = Game(equation_of(sets, objective, objective.aim), objective)
        self._problem = game.pose(game.equation.rows, objective.aim)
        self._problem.components  # noqa: B018 - now, and not in each end's thread

    def end(self, sense: int, _: Floats | None = None) -> End:
        sets, objective, aim = self._sets, self._objective, self._objective.aim
        is_shared = sense == aim or objective.is_precise
        game = self._game if is_shared else Game(equation_of(sets, objective, sense), objective)
        rows, opposing = game.equation.rows, None
        if sense != aim and not sets.has_one_member_each:
            opposing = rows.kinds != CHOICE
            if np.count_nonzero(rows.upper[rows.lower == 0]) > np.diff(rows.indptr)[~opposing].sum():
                return by_strategy_iteration(game, np.where(opposing, sense, aim), self._tolerance)
        problem = self._problem if is_shared else game.pose(rows, aim)
        return game.end(game.solve(problem, rows, opposing, self._tolerance), aim)

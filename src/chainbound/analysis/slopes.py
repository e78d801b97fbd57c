"""One matrix's value from one state, and how that value changes with each probability."""

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.rows.sets import RowSets
from chainbound.rows.table import precise_rows
from chainbound.solve.graph.search import predecessors
from chainbound.solve.graph.structure import end_components
from chainbound.solve.horizon.limits import curve
from chainbound.solve.objective import LEAVING_SHARES, End
from chainbound.solve.prepared import Prepared
from chainbound.solve.reductions.cost_equation import discount_of


class Trial:
    """A dense matrix, solved. Where costs are intervals, it has the end that the sense asks for."""

    def __init__(self, prepared: Prepared, matrix: Floats, state: int, sense: int, start: End | None = None) -> None:
        self._prepared, self.matrix, self._state, self.sense = prepared, matrix, state, sense
        self._sets = RowSets.of_intervals(precise_rows(matrix))
        self._end = prepared.one_end(self._sets, sense, start)
        self.value = float(self._end.enclosure.high[state])  # one end for both senses keeps an interval in order

    def at(self, matrix: Floats) -> Trial:
        return Trial(self._prepared, matrix, self._state, self.sense, self._end)

    def slopes(self) -> Floats:
        """The expected visits to each state, times the value of each successor. They only guide a search."""
        objective, size = self._prepared.objective, len(self.matrix)
        moving, kept, origin = objective.moving, discount_of(objective).kept, np.eye(1, size, self._state)[0]
        moves = kept * self.matrix * moving[:, None]
        costs = 0.0 if objective.rewards is None else objective.rewards.states[:, int(self.sense > 0)] * moving
        arriving = (1 - LEAVING_SHARES[objective.count]) * costs
        if objective.limit is not None:
            values = (
                np.concatenate([each.end(self.sense) for each in curve(self._sets, objective, self.sense, 1e-3)])
                + arriving
            )
            visits = [origin]
            for _ in range(int(objective.limit)):
                visits.append(visits[-1] @ moves)
            return kept * (np.array(visits) * moving)[:-1].T @ values[:-1][::-1]
        rows = self._sets.table
        passed = moving & ((kept < 1) | (end_components(rows, predecessors(rows), moving) < 0))
        entered = np.linalg.solve((np.eye(int(passed.sum())) - moves[np.ix_(passed, passed)]).T, origin[passed])
        visits = (origin + entered @ moves[passed]) * moving  # a trap counts once, for the step that could leave it
        with np.errstate(invalid="ignore"):
            return np.where(
                visits[:, None] > 0, kept * np.outer(visits, self._end.enclosure.end(self.sense) + arriving), 0.0
            )

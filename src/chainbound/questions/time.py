"""How long does the chain take to hit a target?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainbound.arrays import Mask
from chainbound.chain.model import Chain
from chainbound.questions.bounds import Bounds, End, Question, answer
from chainbound.rows.sets import RowSets
from chainbound.solve.graph import distances
from chainbound.solve.members import hitting_solver
from chainbound.solve.problem import GREATEST, LEAST, Enclosure, Problem
from chainbound.solve.structure import Reachability
from chainbound.states import Selection


def hitting_time(chain: Chain, target: Selection, *, tolerance: float = 1e-9) -> Bounds:
    """Bounds on the mean number of steps until the chain is first in `target`, from each state.

    The mean is 0 on the target, and infinite under any matrix that may miss it.
    """
    return answer(chain, _Time(chain.mask(target)), tolerance)


@dataclass(frozen=True)
class _Time(Question):
    target: Mask

    def solver(self, sets: RowSets, tolerance: float) -> Callable[[int], End]:
        return hitting_solver(sets, self.target, ~self.target, _problem, tolerance)

    def statement(self) -> dict[str, Any]:
        return {"question": "time", "target": np.flatnonzero(self.target), "within": None}


def _problem(reach: Reachability, sense: int) -> Problem:
    # The greatest time is finite where the least probability is 1, and the other way round.
    finite, target = reach.decided(-sense).surely, reach.target
    may_loop = sense == LEAST and not reach.graph_is_fixed
    rows, moves = reach.rows, reach.distance
    if may_loop and not finite.all():
        rows, moves = rows.avoiding(~finite), distances(reach.into, target, finite)
    fewest = moves
    if rows.n_states > rows.n_real:  # a step may take two moves, the second from a helper
        fewest = rows.padded((moves[: rows.n_real] + 1) // 2, 0)
        if sense == GREATEST:  # a helper that may go anywhere is no short cut for the slowest policy
            moves = distances(reach.into, target, np.diff(rows.indptr) < rows.n_real)
    known = Enclosure(np.where(finite, fewest, np.inf), np.where(target, 0.0, np.inf))
    return Problem(rows, reach.into, finite & ~target, known, 1.0, sense, moves.astype(float), may_loop)

"""How long does the chain take to hit a target?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from chainbound.arrays import Mask
from chainbound.chain.model import Chain
from chainbound.questions.bounds import Bounds, answer
from chainbound.rows.intervals import Rows
from chainbound.solve.certify import enclose
from chainbound.solve.graph import distances
from chainbound.solve.problem import LEAST, Enclosure, Problem
from chainbound.solve.structure import Reachability
from chainbound.states import Selection


def hitting_time(chain: Chain, target: Selection, *, tolerance: float = 1e-9) -> Bounds:
    """Bounds on the mean number of steps until the chain is first in `target`, from each state.

    The mean is 0 on the target, and infinite under any matrix that may miss it.
    """
    return answer(chain, partial(_mean_time, chain.mask(target)), tolerance)


def _mean_time(target: Mask, rows: Rows, tolerance: float) -> Callable[[int], Enclosure]:
    reachability = Reachability(rows, target, ~target)

    def solve(sense: int) -> Enclosure:
        # The greatest time is finite where the least probability is 1, and the other way round.
        finite = reachability.decided(-sense).surely
        may_loop = sense == LEAST and not reachability.graph_is_fixed
        usable, fewest = rows, reachability.distance
        if may_loop and not finite.all():
            usable, fewest = rows.avoiding(~finite), distances(reachability.into, target, finite)
        known = Enclosure(np.where(finite, fewest, np.inf), np.where(target, 0.0, np.inf))
        problem = Problem(
            usable, reachability.into, finite & ~target, known, 1.0, sense, fewest.astype(float), may_loop
        )
        return enclose(problem, tolerance)

    return solve

"""How likely is it that the chain hits a target?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from chainbound.arrays import Mask
from chainbound.chain.model import Chain
from chainbound.checks import whole_number
from chainbound.questions.bounds import Bounds, answer
from chainbound.rows.intervals import Rows
from chainbound.solve.certify import enclose
from chainbound.solve.problem import Enclosure, Problem
from chainbound.solve.steps import enclose_within
from chainbound.solve.structure import Reachability
from chainbound.states import Selection


def hitting_probability(
    chain: Chain,
    target: Selection,
    avoid: Selection | None = None,
    within: int | None = None,
    tolerance: float = 1e-9,
) -> Bounds:
    """Bounds on the probability of ever being in `target`, from each state.

    With `avoid`, the chain must get there before it enters any of those states; a state in both counts
    as a target. With `within`, it must get there in at most that many steps. Those bounds are exact if
    the matrix may change from step to step, and enclose the range for one fixed matrix.
    """
    goal = chain.mask(target)
    through = ~goal if avoid is None else ~goal & ~chain.mask(avoid)
    if within is None:
        return answer(chain, partial(_ever, goal, through), tolerance)
    return answer(chain, partial(_within, goal, through, whole_number(within, "The step limit")), tolerance)


def _ever(target: Mask, through: Mask, rows: Rows, tolerance: float) -> Callable[[int], Enclosure]:
    reachability = Reachability(rows, target, through)

    def solve(sense: int) -> Enclosure:
        never, surely, rows, into = reachability.decided(sense)
        known = Enclosure(surely.astype(float), (~never).astype(float))
        nearness = np.where(never, -float(len(target)), -reachability.distance * ~surely)
        return enclose(Problem(rows, into, ~never & ~surely, known, 0.0, sense, nearness), tolerance)

    return solve


def _within(target: Mask, through: Mask, limit: int, rows: Rows, tolerance: float) -> Callable[[int], Enclosure]:
    def solve(sense: int) -> Enclosure:
        found = enclose_within(rows, target, through, sense, limit)
        if found.errors().max() <= tolerance:
            return found
        # Rounding adds up over very many steps, but by then the probability without a limit may be close.
        return found._replace(high=np.minimum(found.high, _ever(target, through, rows, tolerance)(sense).high))

    return solve

"""How likely is it that the chain hits a target?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainbound.arrays import Mask
from chainbound.chain.model import Chain
from chainbound.checks import whole_number
from chainbound.questions.bounds import Bounds, End, LimitedSolution, Question, answer
from chainbound.rows.sets import RowSets
from chainbound.solve.members import hitting_solver
from chainbound.solve.problem import Enclosure, Problem
from chainbound.solve.steps import Recursion
from chainbound.solve.structure import Reachability
from chainbound.states import Selection


def hitting_probability(
    chain: Chain, target: Selection, avoid: Selection | None = None, within: int | None = None, tolerance: float = 1e-9
) -> Bounds:
    """Bounds on the probability of ever being in `target`, from each state.

    With `avoid`, the chain must get there before it enters any of those states; a state in both counts
    as a target. With `within`, it must get there in at most that many steps. Those bounds are exact if
    the matrix may change from step to step, and enclose the range for one fixed matrix.
    """
    goal = chain.mask(target)
    through = ~goal if avoid is None else ~goal & ~chain.mask(avoid)
    limit = None if within is None else whole_number(within, "The step limit")
    return answer(chain, _Probability(goal, through, limit), tolerance)


@dataclass(frozen=True)
class _Probability(Question):
    target: Mask
    through: Mask
    limit: int | None

    def solver(self, sets: RowSets, tolerance: float) -> Callable[[int], End]:
        limit = self.limit
        if limit is None:
            return hitting_solver(sets, self.target, self.through, _problem, tolerance)

        def solve(sense: int) -> End:
            recursion = Recursion(sets, self.target.astype(float), self.through, sense)
            found = recursion.enclosure(limit, rising=True)
            if found.errors().max() > tolerance:
                # Rounding adds up over very many steps, but by then the probability without a limit may be close.
                ever = hitting_solver(sets, self.target, self.through, _problem, tolerance)(sense).enclosure
                found = found._replace(high=np.minimum(found.high, ever.high[: len(self.target)]))
            return LimitedSolution(recursion, limit, found)

        return solve

    def statement(self) -> dict[str, Any]:
        target, avoid = np.flatnonzero(self.target), np.flatnonzero(~self.target & ~self.through)
        return {"question": "probability", "target": target, "avoid": avoid, "within": self.limit}


def _problem(reach: Reachability, sense: int) -> Problem:
    never, surely, (rows, into, leaders) = reach.decided(sense)
    known = Enclosure(surely.astype(float), (~never).astype(float))
    nearness = np.where(never, -float(len(never)), -reach.distance * ~surely)
    return Problem(rows, into, ~never & ~surely, known, 0.0, sense, nearness, leaders=leaders)

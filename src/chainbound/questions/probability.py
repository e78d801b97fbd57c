"""How likely is it that the chain hits a target?"""

from chainbound.chain.base import Model
from chainbound.questions.bounds import Bounds, answer
from chainbound.questions.question import Aim, checked_limit, hitting_parts, objective_on
from chainbound.solve.objective import Quantity
from chainbound.states.space import Selection


def hitting_probability[M: Model](
    chain: M,
    target: Selection,
    avoid: Selection | None = None,
    within: float | None = None,
    tolerance: float = 1e-9,
    *,
    aim: Aim | None = None,
) -> Bounds[M]:
    """Bounds on the probability of ever being in `target`, from each state.

    With `avoid`, the chain must get there before it enters any of those states; a state in both counts
    as a target. With `within`, it must get there in at most that many steps. Those bounds are exact if
    the matrix may change from step to step, and enclose the range for one fixed matrix. In continuous
    time, `within` is a duration. With actions, `aim` says whether the controller seeks the "min" or the "max".
    """
    chain, goal, moving = hitting_parts(chain, target, avoid)
    limit = checked_limit(chain, within)
    return answer(
        chain, objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=limit, aim=aim), tolerance
    )

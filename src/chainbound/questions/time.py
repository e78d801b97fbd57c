"""How long does the chain take to hit a target?"""

from chainbound.arguments.checks import non_negative
from chainbound.chain.base import Model
from chainbound.errors import InputError
from chainbound.questions.bounds import Bounds, answer
from chainbound.questions.question import Aim, hitting_parts, objective_on
from chainbound.solve.objective import Quantity
from chainbound.states.space import Selection


def hitting_time[M: Model](
    chain: M, target: Selection, risk: float = 0.0, tolerance: float = 1e-9, *, aim: Aim | None = None
) -> Bounds[M]:
    """Bounds on the mean number of steps until the chain is first in `target`, from each state.

    The mean is 0 on the target, and infinite under any matrix that may miss it. With `risk` above 0 the bounds
    are on log E[exp(risk * time)] / risk, which is infinite where that diverges. With actions, `aim` says whether the
    controller seeks the "min" or the "max".
    """
    chain, _, moving = hitting_parts(chain, target)
    if risk and aim:
        raise InputError("A model with actions takes no risk. Ask that of model.under(policy).")
    a_step = non_negative(risk, "The risk") / (chain.rate or 1.0)
    if risk and not (a_step > 1e-200 and (a_step < 100 or chain.rate)):
        raise InputError(f"The risk is {risk!r}. Give one between 1e-200 and 100 for each step.")
    return answer(chain, objective_on(chain, Quantity.TIME, moving, risk=float(risk), aim=aim), tolerance)

"""What does the chain cost, until a target, over a horizon, or for ever?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from chainbound.arguments.checks import non_negative
from chainbound.arguments.matrices import Matrix
from chainbound.chain.base import Model
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.questions.amounts import rewards_of
from chainbound.questions.bounds import Bounds, answer
from chainbound.questions.question import Aim, checked_limit, hitting_parts, objective_on
from chainbound.rows.sets import RowSets
from chainbound.solve.objective import LEAVING_SHARES, Quantity
from chainbound.solve.reductions.costs import GainOnLoopError, UndefinedTotalError
from chainbound.states.space import Selection

_MAX_STEPS = 1e9


def expected_cost[M: Model](
    chain: M,
    cost: Any,
    until: Selection | None = None,
    within: float | None = None,
    discount: float = 0.0,
    count: Literal["start", "end", "half"] = "start",
    tolerance: float = 1e-9,
    *,
    transition_cost: Mapping[tuple[Any, Any], Any] | Matrix | None = None,
    steps_per_year: float | None = None,
    aim: Aim | None = None,
    action_cost: Any = None,
    must_arrive: bool | None = None,
) -> Bounds[M]:
    """Bounds on the expected total cost from each state, before the chain is in `until`.

    `cost` is a number or an interval for each state, as an array or a dict, or the name of a reward structure.
    `transition_cost` adds one for each (source, target) taken, as a dict or a matrix. Step t is weighted by
    1 / (1 + discount) ^ (t / steps_per_year). `count` sums the states of steps 0 to `within` - 1 ("start"), of
    1 to `within` ("end"), or their mean. Paths that never get to `until` keep collecting their costs.
    In continuous time, a state's cost is a rate. `steps_per_year` is the chain's own unless it is given.

    With actions, `aim` says whether the controller seeks the "min" or the "max". `action_cost` is paid on taking an
    action, and is a dict by action or by (state, action). A transition may then be a (source, action, target).
    With `must_arrive`, the cost is infinite unless `until` is reached surely. That is the default with actions and
    `until`, if there is no horizon and no discount.
    """
    if count not in LEAVING_SHARES or (chain.rate and count != "start"):
        raise InputError(f"count is {count!r}. Give 'start', 'end' or 'half', and in continuous time none.")
    year = non_negative(chain.steps_per_year if steps_per_year is None else steps_per_year, "steps_per_year", True)
    if not 1e-30 <= year <= 1e30:
        raise InputError(f"steps_per_year is {year!r}. Give a number between 1e-30 and 1e30.")
    chain, _, moving = hitting_parts(chain, () if until is None else until)
    objective = objective_on(
        chain,
        Quantity.COST,
        moving,
        rewards=rewards_of(chain, cost, transition_cost, action_cost),
        period_rewards=_period_rewards(chain, cost, transition_cost),
        limit=checked_limit(chain, within, _MAX_STEPS),
        discount=non_negative(discount, "The discount"),
        steps_per_year=year,
        count=count,
        aim=aim,
    )
    is_open_ended = until is not None and within is None and not discount
    if must_arrive and (not is_open_ended or type(chain.rows) is not RowSets):
        raise InputError("must_arrive needs states to stop in, and no horizon, discount, schedule or shared parameter.")
    if must_arrive or (must_arrive is None and is_open_ended and objective.aim):
        objective = replace(objective, must_arrive=True)
    try:
        return answer(chain, objective, tolerance)
    except UndefinedTotalError as error:
        name = chain.states[error.args[0]]
        raise InputError(
            f"The total from {name!r} is not defined: gains and losses can each add up without end. Give a discount, "
            "a horizon, or states to stop in."
        ) from None
    except GainOnLoopError as error:
        raise InputError(
            f"A loop through {chain.states[error.args[0]]!r} can be kept for ever, and has a negative cost. Give a "
            "discount or a horizon."
        ) from None


def _period_rewards(chain: Model, cost: Any, moves: Any) -> tuple[Rewards, ...]:
    """A name stands for each period's own structure, and for nothing in a period that has none."""
    if not isinstance(cost, str) and all(each.loop_rates is None for each, _ in chain.periods):
        return ()
    own = {
        each: rewards_of(
            replace(each, space=chain.space), 0 if isinstance(cost, str) and cost not in each.rewards else cost, moves
        )
        for each in dict.fromkeys(each for each, _ in chain.periods)
    }
    return tuple(own[each] for each, _ in chain.periods)

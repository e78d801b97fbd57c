"""What does the chain cost, until a target, over a horizon, or for ever?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from chainbound.arguments.alignment import is_pandas
from chainbound.arguments.checks import intervals, non_negative
from chainbound.arguments.matrices import Matrix, entries_over
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Floats, Ints
from chainbound.questions.bounds import Bounds, answer
from chainbound.questions.question import checked_limit, hitting_parts, objective_on
from chainbound.solve.objective import LEAVING_SHARES, Quantity
from chainbound.solve.reductions.costs import UndefinedTotalError
from chainbound.states.space import Selection

_MAX_STEPS = 1e9


def expected_cost(
    chain: Chain,
    cost: Any,
    until: Selection | None = None,
    within: float | None = None,
    discount: float = 0.0,
    count: Literal["start", "end", "half"] = "start",
    tolerance: float = 1e-9,
    *,
    transition_cost: Mapping[tuple[Any, Any], Any] | Matrix | None = None,
    steps_per_year: float | None = None,
) -> Bounds:
    """Bounds on the expected total cost from each state, before the chain is in `until`.

    `cost` is a number or an interval for each state, as an array or a dict, or the name of a reward structure.
    `transition_cost` adds one for each (source, target) taken, as a dict or a matrix. Step t is weighted by
    1 / (1 + discount) ^ (t / steps_per_year). `count` sums the states of steps 0 to `within` - 1 ("start"), of
    1 to `within` ("end"), or their mean. Paths that never get to `until` keep collecting their costs.
    In continuous time, a state's cost is a rate. `steps_per_year` is the chain's own unless it is given.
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
        rewards=rewards_of(chain, cost, transition_cost),
        period_rewards=_period_rewards(chain, cost, transition_cost),
        limit=checked_limit(chain, within, _MAX_STEPS),
        discount=non_negative(discount, "The discount"),
        steps_per_year=year,
        count=count,
    )
    try:
        return answer(chain, objective, tolerance)
    except UndefinedTotalError as error:
        name = chain.states[error.args[0]]
        raise InputError(
            f"The total from {name!r} is not defined: gains and losses can each add up without end. Give a discount, "
            "a horizon, or states to stop in."
        ) from None


def rewards_of(chain: Chain, cost: Any, moves: Any) -> Rewards:
    if isinstance(cost, str):
        rewards = named_rewards(chain, cost)
    elif isinstance(cost, Rewards):
        rewards = cost
    else:
        given = chain.space.spread(cost) if isinstance(cost, Mapping) else chain.space.in_order(cost, "The cost")
        rewards = Rewards(intervals([given] * len(chain.states) if np.isscalar(given) else given, "The cost"))
    if moves is not None and not (isinstance(moves, Mapping) and not moves):
        if len(rewards.amounts):
            raise InputError("The reward structure has costs on transitions already. Give the transitions' costs once.")
        rewards = Rewards(rewards.states, *_transition_costs(chain, moves))
    rewards = rewards.check("The cost", chain.states)
    if chain.loop_rates is None:
        return rewards
    return rewards.with_loops_accruing(chain.loop_rates).check("The cost", chain.states)


def _period_rewards(chain: Chain, cost: Any, moves: Any) -> tuple[Rewards, ...]:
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


def named_rewards(chain: Chain, name: str) -> Rewards:
    if name not in chain.rewards:
        raise InputError(
            f"There is no reward structure {name!r}. The chain has: {listing(list(chain.rewards), 12) or 'none'}."
        )
    return chain.rewards[name]


def _transition_costs(chain: Chain, moves: Any) -> tuple[Ints, Floats]:
    """The pairs of a source and a target, and the interval of each one's cost."""
    what = "The transitions' cost"
    if isinstance(moves, Mapping):
        keys, amounts = list(moves), list(moves.values())
    elif is_pandas(moves) and (moves.ndim == 1 or moves.index.nlevels > moves.columns.nlevels):
        keys, amounts = moves.index.tolist(), moves
    else:
        try:
            entries = entries_over(moves, chain.states)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
        return np.c_[entries.sources, entries.targets], np.c_[entries.values, entries.values]
    pairs: dict[tuple[int, ...], None] = {}
    for key in keys:
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"{what} has the key {key!r}. Give a number or an interval for each (source, target).")
        if (pair := tuple(map(chain.space.index, key))) in pairs:
            raise InputError(f"{what} has {key!r} more than once. Give each transition once.")
        pairs[pair] = None
    return np.array(list(pairs)), intervals(amounts, what)

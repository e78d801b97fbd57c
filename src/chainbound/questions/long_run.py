"""What share of its time does the chain spend in some states, or what does it earn a step, in the long run?"""

from collections.abc import Hashable, Mapping, Set
from typing import Any

import numpy as np

from chainbound.arguments.alignment import is_pandas
from chainbound.arguments.matrices import Matrix
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.questions.amounts import rewards_of
from chainbound.questions.bounds import Bounds, answer
from chainbound.questions.question import names_rewards, objective_on
from chainbound.solve.objective import Quantity


def long_run(
    chain: Chain,
    values: Any = None,
    *,
    transition_cost: Mapping[tuple[Any, Any], Any] | Matrix | None = None,
    tolerance: float = 1e-9,
) -> Bounds:
    """Bounds on the mean amount a step, or a unit of time, in the long run from each state.

    `values` is a target, which gives its share of the time. Or it is amounts, as in `expected_cost`: a dict, a number
    or an interval for each state, or the name of a reward structure. `transition_cost` adds one for each transition
    taken.
    """
    if values is None and transition_cost is None:
        raise InputError("Give the states whose share of time you want, or the amounts to take the mean of.")
    size = len(chain.states)
    is_share = values is not None and _is_target(chain, values, has_moves=transition_cost is not None)
    if is_share and transition_cost is not None:
        raise InputError(
            f"{values!r:.60} names states, and a share of time has no transition_cost. Give amounts as a dict."
        )
    target = chain.mask(values) if is_share else np.zeros(size, bool)
    rewards = rewards_of(chain, 1.0 * target if is_share or values is None else values, transition_cost)
    return answer(
        chain,
        objective_on(chain, Quantity.LONG_RUN, np.ones(size, bool), final=1.0 * target, rewards=rewards),
        tolerance,
    )


def _is_target(chain: Chain, values: Any, has_moves: bool) -> bool:
    """One number for each state is amounts. As names, they could only be all states, whose share is plain."""
    if isinstance(values, str):
        return not names_rewards(chain, values)
    if isinstance(values, Mapping | Rewards) or (is_pandas(values) and values.ndim > 1):
        return False
    if np.isscalar(values):
        return not has_moves
    if isinstance(values, Set) or not hasattr(values, "__len__") or len(values) == 0:
        return True
    first = next(iter(values))
    if isinstance(first, str | bool | np.bool_) or (isinstance(values, tuple) and _is_state(chain, values)):
        return True
    if isinstance(first, tuple) and _is_state(chain, first):
        return True
    is_whole = isinstance(first, int | np.integer) and not is_pandas(values)
    return is_whole and len(values) != len(chain.states)


def _is_state(chain: Chain, name: Hashable) -> bool:
    return isinstance(chain.states, tuple) and name in chain.states

"""What is a function of the state worth after one step, or after several?"""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import real_array, whole_number
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.questions.bounds import Bounds, Side, answer, side_index
from chainbound.questions.question import checked_limit, names_rewards, objective_on, require_own_limit
from chainbound.rows.table import GREATEST
from chainbound.solve import matrices
from chainbound.solve.objective import Quantity

Values = ArrayLike | Mapping[Any, float] | Callable[[Any], float]
"""A number for each state: an array, a function of the name, or a dict in which the others are 0."""


def lower_transition(chain: Chain, values: Values) -> Floats:
    """The lower transition operator: from each state, the least expectation of `values` one step later.

    Values may be infinite, and 0 * inf is 0. The result is rounded to nearest, not outward.
    """
    return -upper_transition(chain, -per_state(chain, values, finite=False)) + 0.0


def upper_transition(chain: Chain, values: Values) -> Floats:
    """The upper transition operator: as `lower_transition`, with the greatest expectation."""
    chain.require_rows_in_steps()
    return matrices.extreme_expectations(chain.rows, per_state(chain, values, finite=False), GREATEST)


def extreme_row(chain: Chain, state: Hashable, values: Values, side: Side) -> Floats:
    """The distribution in a state's set that gives `values` their least or their greatest expectation."""
    chain.require_rows_in_steps()
    sense = 2 * side_index(side) - 1
    return matrices.extreme_row(chain.rows, chain.space.index(state), per_state(chain, values), sense)


def expected_value(
    chain: Chain, values: Values | str, *, steps: int | None = None, time: float | None = None, tolerance: float = 1e-9
) -> Bounds:
    """Bounds on the expectation of `values` at the state that the chain is in after `steps`, or for rates at a `time`.

    Text names a reward structure, whose amounts on states are meant, or else a target, whose probability is.
    The bounds are exact if the matrix may change from step to step. If any value is negative, `tolerance`
    and `error` are relative to the largest absolute value.
    """
    require_own_limit(chain, steps, time, "time=2.5")
    final = per_state(chain, _named_values(chain, values) if isinstance(values, str) else values)
    limit = whole_number(steps, "The number of steps") if time is None else checked_limit(chain, time)
    return answer(
        chain, objective_on(chain, Quantity.EXPECTATION, np.ones(len(final), bool), final=final, limit=limit), tolerance
    )


def _named_values(chain: Chain, name: str) -> Floats:
    if not names_rewards(chain, name):
        return chain.mask(name).astype(float)
    if np.diff(amounts := chain.rewards[name].states).any():
        raise InputError(f"The reward {name!r} has intervals. Give one end, as chain.rewards[{name!r}].states[:, 0].")
    return amounts[:, 0]


def per_state(chain: Chain, values: Values, finite: bool = True) -> Floats:
    if callable(values):
        values = [values(name) for name in chain.states]
    elif isinstance(values, Mapping):
        values = chain.space.spread(values)
    array = real_array(chain.space.in_order(values), "The values", 1, finite=finite)
    if len(array) != len(chain.states):
        raise InputError(f"There are {len(array)} values for {len(chain.states)} states. Give one a state.")
    if array.max() == -array.min() == np.inf:
        raise InputError("The values hold both inf and -inf, whose mean is not defined. Make one of them finite.")
    return array.copy()

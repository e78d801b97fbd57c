"""The values whose means are asked for, as rows whose least means the search bounds."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from chainbound.arguments.alignment import order_of
from chainbound.arguments.checks import refuse
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.questions.bounds import Bounds
from chainbound.questions.expectation import per_state

LARGEST_VALUE = 1e300  # differences of such stay finite
_BEYOND = 2.0**200  # times the largest finite value: stands for inf, in a state that a process may avoid


def positions_in(states: Sequence[Hashable], wanted: Sequence[Hashable], what: str) -> Ints:
    """Where each wanted state is among these. States without names go by position."""
    if len(states) != len(wanted):
        raise InputError(f"{what} has {len(states):,} states, and the model {len(wanted):,}. Give both the same.")
    order = None if isinstance(wanted, range) else order_of(states, wanted, what)
    return np.arange(len(states)) if order is None else np.array(order)


class Asked:
    """Two rows for each value: its lower end, and the negative of its upper end. The states' probabilities need none.

    A row that holds inf is cut, which can only lower its mean. One more row then tells if inf cannot be avoided.
    """

    def __init__(self, values: Any, chain: Chain, order: Ints) -> None:
        """`chain` names the states as the model does, and `order` gives the position there of each column."""
        is_list = isinstance(values, list | tuple) and bool(values) and not any(map(np.isscalar, values))
        self.is_single = values is not None and not is_list
        each = [] if values is None else values if is_list else [values]
        ends = np.array([_ends(value, chain) for value in each]).reshape(len(each), 2, len(order))[..., order]
        sizes = np.where(np.isinf(ends), 0.0, np.abs(ends))
        refuse(sizes, sizes > LARGEST_VALUE, "The values", f"Keep finite ones within {LARGEST_VALUE:g}.")
        largest = sizes.max(axis=(1, 2)).repeat(2)
        rows = (ends * [[1.0], [-1.0]]).reshape(-1, len(order))
        self.count = len(each) or len(order)
        self._endless = np.flatnonzero(np.isposinf(rows).any(axis=1))
        ceilings = np.minimum(np.maximum(largest, 1.0), LARGEST_VALUE / _BEYOND) * _BEYOND
        cut = np.minimum(rows, np.maximum(ceilings, largest)[:, None])
        self.rows = np.concatenate([cut, np.isposinf(rows[self._endless])])
        self.scales = np.append(largest * (ends < 0).any(axis=(1, 2)).repeat(2), np.zeros(len(self._endless)))
        self.n_rows = 2 * self.count + len(self._endless)

    def bounds(self, found: Floats) -> tuple[Floats, Floats, Floats]:
        """From steps x rows x (bound, error): the lower and the upper bounds, and each step's largest error."""
        own = found[:, : 2 * self.count]
        if len(self._endless):
            is_endless = found[:, 2 * self.count :, :1] > 0
            own[:, self._endless] = np.where(is_endless, [np.inf, 0.0], own[:, self._endless])
        return own[:, ::2, 0] + 0.0, 0.0 - own[:, 1::2, 0], own[:, :, 1].max(axis=1)


def _ends(value: Any, chain: Chain) -> tuple[Floats, Floats]:
    if not isinstance(value, Bounds):
        return (per_state(chain, value, finite=False),) * 2
    order = positions_in(value.chain.states, chain.states, "The chain of the values")
    return value.lower[order], value.upper[order]

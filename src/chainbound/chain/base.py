"""What a chain and a model with actions both have, which is all that the questions they share may read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from chainbound.chain.account import Account
from chainbound.chain.rewards import Rewards
from chainbound.chain.steps import Step
from chainbound.display import Tabular
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.rows.kinds.neighbourhood import Uncertainty
from chainbound.rows.sets import RowSets
from chainbound.states.space import Selection, StateSpace

if TYPE_CHECKING:
    from chainbound.chain.model import Chain


@dataclass(frozen=True, eq=False, repr=False)
class Model(Tabular):
    space: StateSpace
    rows: RowSets
    nominal: RowSets | None
    """The rows behind the point estimate: precise, except that an unobserved state may go anywhere."""
    description: str
    """What the chain was made from, such as "counts; 95% confidence"."""
    unobserved: tuple[Hashable, ...] = ()
    """The states that have no outgoing counts and were not declared absorbing. With actions, such choices."""
    notes: tuple[str, ...] = ()
    """What a reader had to assume about the file."""
    rewards: Mapping[str, Rewards] = field(default_factory=dict)
    """The reward structures that came with the file, by name."""
    totals: Floats | None = None
    """If the rows rest on one table of counts alone: how many steps were counted from each state."""
    rate: float | None = None
    """In continuous time: how many steps of these rows come in a unit of time, on average. The largest of
    `own_rates`, if there are any."""
    own_rates: Floats | None = None
    """Each state's own rate of steps, where the rates lie too far apart for doubles to share one."""
    loop_rates: Floats | None = None
    """States x 2: the least and the most rate of a jump from each state to itself, if a model checker's file has any.
    Such a jump changes nothing, but it may earn a reward."""
    counts: sparse.csr_array | None = None
    """How often each transition was counted, if the rows were learned from counts."""
    step: Step | None = None
    """How long a step lasts, or in continuous time the unit of time, where that is known."""
    account: Account | None = None
    """How much of its file was used, and what was left out."""
    widened: tuple[Hashable, ...] = ()
    """The states whose rows are wider than their counts ask for, since the histories show memory or drift there."""
    periods: tuple[tuple[Chain, float | None], ...] = ()
    """If the chain follows a schedule: each period's chain and length."""

    @property
    def states(self) -> Sequence[Hashable]:
        """The states' names, in the order of every array."""
        return self.space.names

    @property
    def labels(self) -> Mapping[str, Ints]:
        """The positions of the states that carry each label. `init` marks the initial states."""
        return self.space.labels

    @property
    def steps_per_year(self) -> float:
        """By the length of a step. Where that is not known, a step is taken as a year."""
        return self.step.in_a_year if self.step is not None and self.step.has_unit else 1.0

    def mask(self, states: Selection) -> Mask:
        """The boolean mask for a state's name, a label, or a collection of them."""
        return self.space.mask(states)

    def require_no_actions(self) -> None:
        """For what takes only a chain."""

    def stopped_at(self, states: Selection) -> Self:
        """The model for a question that ends in these states."""
        return self

    def _widened_description(self, uncertainty: Uncertainty, is_precise: bool) -> str:
        """For this model with an uncertainty, if it can take that."""
        if not isinstance(uncertainty, Uncertainty):
            raise InputError(f"The uncertainty is {uncertainty!r}. Say its kind, as in Relative(0.1).")
        if not is_precise:
            raise InputError(
                f"The chain already has bounds ({self.description}). Add uncertainty only to exact probabilities."
            )
        size = uncertainty.size if np.ndim(uncertainty.size) == 0 else "by state"
        return f"{self.description}; {uncertainty.name} uncertainty {size!s}"

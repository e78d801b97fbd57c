"""Reward structures: what a step costs, or earns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from chainbound.display import Named
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Rewards:
    """A lower and an upper amount for leaving each state, for taking some transitions, and for making each choice."""

    states: Floats
    """States x 2."""
    transitions: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """A source and a target in each row. In a model with actions, the source is the number of a choice."""
    amounts: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Transitions x 2."""
    choices: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Choices x 2, or empty."""

    def check(self, what: str, names: Sequence[Hashable], choices: Sequence[Hashable] = ()) -> Rewards:
        """`choices` has their names, in a model with actions."""
        sources = choices or names
        fits = ((self.transitions >= 0) & (self.transitions < [len(sources), len(names)])).all()
        if self.states.shape != (len(names), 2) or self.choices.shape not in ((0, 2), (len(choices), 2)) or not fits:
            raise InputError(f"{what} is for another model than this one of {len(names)} states. Make them agree.")
        parts = (self.states, names), (self.amounts, Named(sources, self.transitions[:, 0])), (self.choices, choices)
        for ends, owners in parts:
            low, high = ends.T
            if not (np.isfinite(ends).all() and (low <= high).all()):
                at = int(((-np.inf < low) & (low <= high) & (high < np.inf)).argmin())
                raise InputError(
                    f"{what} is {ends[at].tolist()} at {owners[at]!r}. Give finite amounts, the lower first."
                )
        return self

    def along(self, sources: Ints, targets: Ints) -> Floats:
        """The amounts for these transitions."""
        size = len(self.states)
        keys, wanted = self.transitions @ [size, 1], sources.astype(np.int64) * size + targets
        order = np.argsort(keys)
        found = np.append(order, -1)[np.searchsorted(keys[order], wanted)]
        found[np.append(keys, -1)[found] != wanted] = -1
        return np.vstack([self.amounts, [0, 0]])[found]

    def on_choices(self, count: int) -> Floats:
        """`choices`, also where it is empty."""
        return self.choices if len(self.choices) else np.zeros((count, 2))

    def with_loops_accruing(self, loop_rates: Floats) -> Rewards:
        """In continuous time: each self-loop's amount, times its rate, joins what its state earns in a unit of time."""
        is_loop, states = np.equal(*self.transitions.T), self.states.copy()
        own = self.transitions[is_loop, 0]
        products = self.amounts[is_loop, :, None] * loop_rates[own, None]
        states[own] += np.c_[products.min(axis=(1, 2)), products.max(axis=(1, 2))]
        return Rewards(states, self.transitions[~is_loop], self.amounts[~is_loop])

    def on_states(self) -> Rewards:
        """Where each state has one choice: with that one's amount added to its own."""
        with np.errstate(over="ignore"):  # `check` refuses that
            return Rewards(self.states + self.choices, self.transitions, self.amounts) if len(self.choices) else self

    def repeated(self, count: int) -> Rewards:
        """For so many chains side by side."""
        transitions = (self.transitions + len(self.states) * np.arange(count)[:, None, None]).reshape(-1, 2)
        return Rewards(np.tile(self.states, (count, 1)), transitions, np.tile(self.amounts, (count, 1)))

    def is_precise(self) -> bool:
        return all(np.array_equal(*ends.T) for ends in (self.states, self.amounts, self.choices))

"""The choices of a model with actions: which state each belongs to, and the name of its action."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Ints, Mask
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE, interval_rows


@dataclass(frozen=True, eq=False)
class Choices(Sequence[tuple[Hashable, Hashable]]):
    """A *choice* is one action in one state. They are numbered state by state, and each reads as (state, action).

    An action's name may be empty, and may repeat within a state. So what tells a state's choices apart is their
    *position*, from 0. A choice without a name reads as that.
    """

    states: Sequence[Hashable]
    offsets: Ints
    """The number of each state's first choice, and the count of all."""
    actions: tuple[str, ...]
    """The different names."""
    codes: Ints
    """For each choice, the place of its name in `actions`."""

    @classmethod
    def of(cls, states: Sequence[Hashable], owners: Ints, actions: Iterable[Hashable], codes: Ints) -> Choices:
        """From the state of each choice, in rising order."""
        offsets = np.searchsorted(owners, np.arange(len(states) + 1))
        if not (counts := np.diff(offsets)).all():
            raise InputError(
                f"The state {states[int(counts.argmin())]!r} has no action. If it absorbs, give it one that stays."
            )
        names = tuple(map(str, actions))
        if len(set(names)) < len(names):
            raise InputError(f"The actions are {listing(names)}. Give each its own name.")
        return cls(states, offsets, names, np.asarray(codes, np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, choice: Any) -> Any:
        return self.states[self.owners[choice]], self.action_of(choice)

    def action_of(self, choice: int) -> Hashable:
        return self.actions[self.codes[choice]] or int(choice - self.offsets[self.owners[choice]])

    @cached_property
    def counts(self) -> Ints:
        """How many each state has."""
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The state of each choice."""
        return np.repeat(np.arange(len(self.states)), self.counts)

    @property
    def positions(self) -> Ints:
        """Of each choice within its state."""
        return np.asarray(np.arange(len(self)) - self.offsets[self.owners])

    def named(self, action: Hashable) -> Mask:
        """The choices of one action."""
        if str(action) not in self.actions:
            names = listing([name for name in self.actions if name], 12)
            raise InputError(f"There is no action {action!r}. The model has: {names or 'none with a name'}.")
        return np.asarray(self.codes == self.actions.index(str(action)))

    def find(self, state: int, action: Hashable) -> int:
        """The number of one choice, by its action's name, or by its position where no action has that name."""
        own = range(*self.offsets[state : state + 2].tolist())
        found = [choice for choice in own if self.actions[self.codes[choice]] == str(action)]
        if not found and isinstance(action, int | np.integer) and str(action) not in self.actions:
            found = list(own[action : action + 1]) if action >= 0 else []
        if len(found) != 1:
            offered = listing([self.action_of(choice) for choice in own], 12)
            remedy = "Give the position of one, from 0." if found else "Give one of those."
            raise InputError(
                f"The state {self.states[state]!r} has {len(found) or 'no'} choices {action!r}. It has: {offered}. "
                + remedy
            )
        return found[0]

    @cached_property
    def nodes(self) -> Ints:
        """The node that holds each choice's row: its state if that has no other, and else a helper."""
        has_helper = (self.counts > 1)[self.owners]
        return np.where(has_helper, len(self.states) - 1 + has_helper.cumsum(), self.owners)

    @cached_property
    def at_nodes(self) -> Ints:
        """The inverse of `nodes`, with -1 for a state that has several choices."""
        choices = np.full(max(len(self.states), self.nodes.max() + 1), -1)
        choices[self.nodes] = np.arange(len(self))
        return choices

    def unfolded(self, sets: RowSets) -> RowSets:
        """From a row for each choice, the rows of all `nodes`. A state with several takes one of its helpers."""
        size, choosers = len(self.states), np.flatnonzero(self.counts > 1)
        helpers = self.nodes[self.nodes >= size]
        order = np.empty(size + len(helpers), np.uint32)
        order[self.nodes], order[choosers] = np.arange(len(self)), len(self) + np.arange(len(choosers))
        both = RowSets.stacked([sets, self._choosing(choosers, helpers)])
        return both.taken(order, n_states=size, owners=helpers.astype(np.int32), depth=int(len(helpers) > 0))

    def _choosing(self, choosers: Ints, helpers: Ints) -> RowSets:
        """The rows of the states that have several choices."""
        sources = np.repeat(np.arange(len(choosers)), self.counts[choosers])
        rows = interval_rows(len(choosers), sources, helpers, np.zeros(len(helpers)), np.ones(len(helpers)))
        kinds = np.full(len(choosers), CHOICE, np.uint8)
        return RowSets.of_intervals(rows._replace(kinds=kinds, loops=choosers.astype(np.uint32)))

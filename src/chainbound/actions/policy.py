"""A controller's policy: the choice that it makes in each state."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.arguments.alignment import is_pandas
from chainbound.arguments.checks import whole_number
from chainbound.display import Named, Table, Tabular
from chainbound.errors import InputError
from chainbound.numerics.arrays import Ints
from chainbound.states.space import StateSpace


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Tabular):
    """The choice in each state, or at each step in each state. `policy[state]` is the name of its action."""

    space: StateSpace
    choices: Choices
    positions: Ints
    """Of the choice within its state, from 0: one for each state, or steps x states."""

    @classmethod
    def of(cls, given: Any, space: StateSpace, choices: Choices) -> Policy:
        """From a policy, from positions or names in the order of the states, or from a dict by state or label."""
        if isinstance(given, Policy):
            if not np.array_equal(given.choices.offsets, choices.offsets):
                raise InputError("The policy is for a model with other states or choices. Give it as a dict by name.")
            given = given.positions
        elif isinstance(given, Mapping) or is_pandas(given):
            given = _by_state(dict(given.items()), space, choices)
        elif isinstance(given, str):
            given = _by_state(dict.fromkeys(map(space.names.__getitem__, _choosers(choices)), given), space, choices)
        elif np.ndim(given) == 1 and len(given) == len(space.names) and np.asarray(given).dtype.kind in "OU":
            given = [choices.find(state, action) - choices.offsets[state] for state, action in enumerate(given)]
        positions = np.array(given)
        if positions.dtype.kind not in "iu" or positions.ndim not in (1, 2) or positions.shape[-1] != len(space.names):
            raise InputError(
                f"The policy is {given!r:.60}. Give a dict from states to actions, or for each of the "
                f"{len(space.names):,} states the name or the position of a choice."
            )
        if (wrong := (positions < 0) | (positions >= choices.counts)).any():
            state = int(np.nonzero(wrong)[-1][0])
            raise InputError(
                f"The policy takes the position {positions[wrong][0]} in {space.names[state]!r}. Give one from 0 to "
                f"{choices.counts[state] - 1}."
            )
        return cls(space, choices, positions)

    @property
    def numbers(self) -> Ints:
        """Of the choices, counted over the whole model."""
        return np.asarray(self.choices.offsets[:-1] + self.positions)

    @property
    def actions(self) -> list[Any]:
        """The names in place of `positions`. A choice without a name keeps its position."""
        if self.positions.ndim == 2:
            return [self.at(step).actions for step in range(len(self.positions))]
        return list(map(self.choices.action_of, self.numbers.tolist()))

    def runs(self) -> list[tuple[Ints, int]]:
        """The `numbers` of each run of steps that are alike, and its length."""
        numbers = np.atleast_2d(self.numbers if len(self) else self.choices.offsets[:-1])
        firsts = np.flatnonzero(np.append(True, np.diff(numbers, axis=0).any(axis=1)))
        return list(zip(numbers[firsts], np.diff(firsts, append=len(numbers)).tolist(), strict=True))

    def at(self, step: int) -> Policy:
        """What it does at one step, from 0 for the first."""
        if self.positions.ndim == 1:
            return self
        return Policy(self.space, self.choices, self.positions[whole_number(step, "The step", 0, len(self) - 1)])

    def __getitem__(self, state: Hashable) -> Any:
        """The action in that state, or a list with the one for each step."""
        at = self.space.index(state)
        numbers = (self.choices.offsets[at] + self.positions[..., at]).tolist()
        return (
            list(map(self.choices.action_of, numbers)) if isinstance(numbers, list) else self.choices.action_of(numbers)
        )

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.positions.tolist())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Ints:
        return np.array(self.positions, dtype=dtype, copy=copy)

    def _table(self, brief: bool) -> Table:
        size, numbers = len(self.space.names), self.numbers.ravel()
        steps, states = np.divmod(np.arange(len(numbers)), size)
        columns = {
            "step": steps if self.positions.ndim == 2 else None,
            "state": Named(self.space.names, states),
            "action": Named(self.choices.actions, self.choices.codes[numbers]),
            "position": self.positions.ravel(),
        }
        return Table("Policy", columns, self.positions.ndim)


def _choosers(choices: Choices) -> list[int]:
    return list(np.flatnonzero(choices.counts > 1).tolist())


def _by_state(actions: Mapping[Any, Any], space: StateSpace, choices: Choices) -> Ints:
    """States with one choice may be left out."""
    positions = np.where(choices.counts > 1, -1, 0)
    for state, action in enumerate(space.spread({key: [action] for key, action in actions.items()})):
        if action:
            positions[state] = choices.find(state, action[0]) - choices.offsets[state]
    if positions.min() < 0:
        raise InputError(f"The policy has no action for {space.names[int(positions.argmin())]!r}. Give it one.")
    return positions

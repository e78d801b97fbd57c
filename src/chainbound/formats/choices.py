"""What lets one reader or writer serve chains and models with actions: a chain has one choice in each state."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from itertools import count
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.sets import RowSets
from chainbound.states.space import StateSpace

type AnyModel = Chain | MDP


class Wanted(Enum):
    """What a reader is asked for."""

    CHAIN = auto()
    MDP = auto()
    EITHER = auto()

    def admit_actions(self, evidence: str) -> None:
        """For a reader that has found actions."""
        if self is Wanted.CHAIN:
            raise InputError(
                f"{evidence}, so this is a decision process and no chain. Read it with read_mdp, or give it to "
                "chainbound hit or cost with --aim."
            )


def choices_of(model: AnyModel) -> Choices | None:
    return model.choices if isinstance(model, MDP) else None


def stated_rows(model: AnyModel) -> RowSets:
    """One for each choice."""
    return model.choice_rows if isinstance(model, MDP) else model.rows


def stated_nominal(model: AnyModel) -> RowSets | None:
    return model.folded(model.nominal) if isinstance(model, MDP) and model.nominal else model.nominal


def row_names(model: AnyModel) -> Sequence[Hashable]:
    return choices_of(model) or model.states


def unobserved_rows(model: AnyModel) -> list[int]:
    return model.unobserved_choices if isinstance(model, MDP) else list(map(model.space.index, model.unobserved))


def owners_of(choices: Choices | None, size: int) -> Ints:
    """The state of each row."""
    return np.arange(size) if choices is None else choices.owners


def edge_amounts(rewards: Rewards, model: MDP) -> tuple[Ints, Floats]:
    """The choice and the target of each possible transition, and its amount together with its choice's."""
    rows = model.choice_rows.base
    pairs = np.c_[rows.sources(), rows.indices][rows.upper > 0].astype(np.int64)
    return pairs, rewards.along(*pairs.T) + rewards.on_choices(len(model.choices))[pairs[:, 0]]


def coded[Name: Hashable](names: Iterable[Name]) -> tuple[list[Name], Ints]:
    """The different names, in the order of their coming, and the place of each among those."""
    places = defaultdict[Name, int](count().__next__)
    codes = np.fromiter(map(places.__getitem__, names), np.int64)
    return list(places), codes


def with_space(model: AnyModel, space: StateSpace) -> AnyModel:
    """With other names or labels for its states."""
    if isinstance(model, MDP):
        return replace(model, space=space, choices=replace(model.choices, states=space.names))
    return replace(model, space=space)


def model_of(
    space: StateSpace, choices: Choices | None, sets: RowSets, nominal: RowSets | None, description: str, **more: Any
) -> AnyModel:
    if choices is None:
        return Chain(space, sets, nominal, description, **more)
    return MDP.of(space, choices, sets, nominal, description, **more)

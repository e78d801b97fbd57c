"""Labels as model checkers take them. Their states have numbers only, so names other than variables become labels."""

import re
import warnings

import numpy as np

from chainbound.errors import InputError, LossWarning
from chainbound.formats.choices import AnyModel, with_space
from chainbound.numerics.arrays import Ints
from chainbound.states.space import StateSpace
from chainbound.states.valuations import Valuations


def named_by(model: AnyModel, valuations: Valuations | None) -> AnyModel:
    """A numbered model, with its variables for names if it has any."""
    return model if valuations is None else with_space(model, StateSpace(len(valuations), valuations, model.labels))


def checker_labels(chain: AnyModel) -> dict[str, Ints]:
    labels = dict(chain.labels)
    if (valuations := chain.space.valuations) is not None:
        if valuations.definitions:
            warnings.warn("The format holds the variables, but not the constants and formulas.", LossWarning, 5)
    elif [str(name) for name in chain.states] != [str(at) for at in range(len(chain.states))]:
        warnings.warn("The format numbers its states, so their names are written as labels.", LossWarning, 5)
        for at, name in enumerate(chain.states):
            label = f"state_{name}" if str(name).isdecimal() else str(name)
            if list(labels.setdefault(label, np.array([at]))) != [at]:
                raise InputError(f"{label!r} is both a state and a label on other states. Rename one of them.")
    if "init" not in labels:  # checkers need one
        warnings.warn("The model has no initial state, so the first is labelled init.", LossWarning, 5)
        labels["init"] = np.array([0])
    for label in [*labels, *chain.rewards]:
        if re.search(r'["\x00-\x1f]', label):
            raise InputError(f"The format cannot hold the name {label!r}. Remove its quotation marks and line breaks.")
    return labels


def labels_by_state(labels: dict[str, Ints]) -> dict[int, list[str]]:
    by_state: dict[int, list[str]] = {}
    for label, states in labels.items():
        for state in states.tolist():
            by_state.setdefault(state, []).append(label)
    return by_state

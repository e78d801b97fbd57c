"""Writing Storm's DRN files."""

import re
import warnings
from itertools import groupby, repeat

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.errors import InputError, LossWarning, listing
from chainbound.formats.checkers.drn import NO_NAME
from chainbound.formats.checkers.identifiers import action_words, comments_on
from chainbound.formats.checkers.jumps import Jumps
from chainbound.formats.checkers.labels import checker_labels, labels_by_state
from chainbound.formats.checkers.printed_variables import drn_comments
from chainbound.formats.choices import AnyModel, choices_of, owners_of, stated_rows
from chainbound.formats.probabilities import printed_entries
from chainbound.numerics.arrays import Floats


def write_drn(model: AnyModel) -> bytes:
    jumps, choices, size = Jumps.of(model), choices_of(model), len(model.states)
    for name, rewards in model.rewards.items():
        if (len(rewards.amounts) and jumps is None) or not rewards.is_precise() or len(name.split()) != 1:
            raise InputError(
                f"DRN holds only exact rewards on states and actions, named in one word, which {name!r} is not. Write "
                "UMB, or drop the rewards."
            )
    precise, labels = stated_rows(model).is_precise(), labels_by_state(checker_labels(model))
    owners = owners_of(choices, size).tolist()
    respelt, actions = _action_names(choices) if choices else ([], ["0"] * size)
    lines = [
        *respelt,
        f"@type: {'CTMC' if jumps else 'MDP' if choices else 'DTMC'}",
        f"@value_type: double{'' if precise else '-interval'}\n@parameters\n\n@reward_models",
        f"{' '.join(model.rewards)}\n@nr_states\n{size}\n@nr_choices\n{len(owners)}\n@model",
    ]
    comments = repeat("") if model.space.valuations is None else drn_comments(model.space.valuations)
    exits = [""] * size if jumps is None else [f" !{rate!r}" for rate in jumps.exit_rates().tolist()]
    on_states = _printed([rewards.states for rewards in model.rewards.values()], size)
    on_actions = _printed(_action_rewards(model, jumps, choices), len(owners))
    for row, entries in groupby(printed_entries(model) if jumps is None else jumps.printed(), lambda entry: entry[0]):
        if row == 0 or owners[row] != owners[row - 1]:
            own = labels.get(state := owners[row], ())
            names = "".join(f" {name}" if re.fullmatch(r"\w+", name) else f' "{name}"' for name in own)
            lines.append(f"state {state}{exits[state]}{on_states[state]}{names}\n{next(comments)}".removesuffix("\n"))
        lines.append(f"\taction {actions[row]}{on_actions[row]}")
        lines += (f"\t\t{to} : {low if precise else f'[{low}, {high}]'}" for _, to, low, high in entries)
    return "\n".join([*lines, ""]).encode()


def _printed(amounts: list[Floats], count: int) -> list[str]:
    """For each line, the list of its exact rewards, if there are any."""
    return [f" {each}" for each in np.array([ends[:, 0] for ends in amounts]).T.tolist()] or [""] * count


def _action_names(choices: Choices) -> tuple[list[str], list[str]]:
    """Comments on the names that are respelt, and the word for each choice."""
    if not any(choices.actions):
        return [], list(map(str, choices.positions.tolist()))
    spellings = action_words(choices.actions)
    words = [spellings[name] or NO_NAME for name in choices.actions]
    return comments_on(spellings, "//"), list(map(words.__getitem__, choices.codes.tolist()))


def _action_rewards(model: AnyModel, jumps: Jumps | None, choices: Choices | None) -> list[Floats]:
    if jumps is None:
        return [rewards.on_choices(len(choices)) for rewards in model.rewards.values()] if choices else []
    found = {name: jumps.action_rewards(rewards) for name, rewards in model.rewards.items()}
    if mixed := [name for name, (_, is_alike) in found.items() if not is_alike]:
        message = f"DRN holds one reward for all jumps from a state, so those of {listing(mixed)} become their mean."
        warnings.warn(message, LossWarning, 5)
    return [means for means, _ in found.values()]

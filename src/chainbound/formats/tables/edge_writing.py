"""Writing a model as a list of edges."""

import warnings
from collections import Counter

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, LossWarning
from chainbound.formats.choices import AnyModel, edge_amounts, stated_rows
from chainbound.formats.csv_lines import line_writer
from chainbound.formats.probabilities import printed_entries
from chainbound.formats.tables.action_edges import reward_title


def write_edge_list(model: AnyModel, delimiter: str) -> bytes:
    if model.rewards and not isinstance(model, MDP):
        raise InputError("A table of transitions cannot hold rewards. Write .json or .umb, or drop the rewards.")
    if model.labels:
        warnings.warn("A table of transitions cannot hold labels, so they are left out.", LossWarning, 4)
    names, precise = [str(name) for name in model.states], stated_rows(model).is_precise()
    for name in [*names, *model.rewards, *(model.actions if isinstance(model, MDP) else ())]:
        if name.startswith(("=", "@", "+", "-", "#")) or name != name.strip() or not name:
            raise InputError(f"In a table, the name {name!r} would not stay text. Rename it, or write .json.")
    titles, sources, amounts = ["from"], [[name] for name in names], []
    if isinstance(model, MDP):
        pairs = zip(model.choices.owners.tolist(), _action_cells(model.choices), strict=True)
        titles, sources = ["from", "action"], [[names[state], action] for state, action in pairs]
        amounts = [_reward_cells(rewards, model) for rewards in model.rewards.values()]
    line_of, values = line_writer(delimiter), ["probability"] if precise else ["lower", "upper"]
    rows = (
        line_of([*sources[x], names[y], *ends[precise:], *paid])
        for (x, y, *ends), *paid in zip(printed_entries(model), *amounts, strict=True)
    )
    return (line_of([*titles, "to", *values, *map(reward_title, model.rewards)]) + "".join(rows)).encode()


def _action_cells(choices: Choices) -> list[str]:
    """A table tells a state's choices apart by name."""
    pairs = list(zip(choices.owners.tolist(), map(choices.actions.__getitem__, choices.codes.tolist()), strict=True))
    if len(uses := Counter(pairs)) < len(pairs):
        warnings.warn("Some state has several choices of one name, so each gets its position too.", LossWarning, 5)
    return [
        pair[1] if uses[pair] == 1 else f"{pair[1]} [{position}]".lstrip()
        for pair, position in zip(pairs, choices.positions.tolist(), strict=True)
    ]


def _reward_cells(rewards: Rewards, model: MDP) -> list[str]:
    """All that each transition earns."""
    pairs, amounts = edge_amounts(rewards, model)
    totals = amounts + np.asarray(rewards.states[model.choices.owners[pairs[:, 0]]])
    return [repr(low) if low == high else f"[{low}, {high}]" for low, high in totals.tolist()]

"""What a column of actions adds to a list of edges: the choices, counts for each action, and rewards."""

import unicodedata
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.chain.histories import UNKNOWN_ACTION
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.repeats import are_repeated, paid_by_choice, with_mean_amounts
from chainbound.formats.choices import coded
from chainbound.formats.options import Options, flag
from chainbound.formats.probabilities import Transitions, double_ends
from chainbound.formats.tables.names import action_names, refuse_errors
from chainbound.formats.tables.numbers import Spelling, interval_ends
from chainbound.formats.tables.titles import means
from chainbound.formats.tables.transitions import Cells
from chainbound.numerics.arrays import Floats, Ints, Mask, keys_of

_SUFFIX = " reward"


def reward_name(title: str) -> str:
    return title.removesuffix(_SUFFIX)


def reward_title(name: str) -> str:
    return name if means(name, "reward") and not name.endswith(_SUFFIX) else name + _SUFFIX


def number_choices(cells: Cells) -> None:
    """Make the sources choices, each state's in the order of their coming. A state without a row gets one."""
    stuck = np.flatnonzero(np.bincount(cells.sources, minlength=len(cells.names)) == 0)
    actions, codes = coded([*cells.beside[0], *[""] * len(stuck)])
    refuse_errors(actions, "an action")
    states = np.append(cells.sources, stuck)
    _, firsts, which = np.unique(keys_of(states, codes), return_index=True, return_inverse=True)
    order = np.lexsort((firsts, states[firsts]))
    cells.choices = Choices.of(cells.names, states[firsts[order]], actions, codes[firsts[order]])
    cells.sources = np.argsort(order)[which[: len(cells.sources)]]


def counted(
    cells: Cells, counts: Floats, known: Mask, names: list[str], options: Options
) -> tuple[MDP, list[str | None]]:
    """The model on the `known` states, which have these `names`, and its name for each of the table's actions."""
    assert cells.choices is not None
    codes, sources = cells.choices.codes[cells.sources], cells.choices.owners[cells.sources]
    named = action_names({cells.choices.actions[code] for code in np.unique(codes).tolist()}, options, cells.notes)
    actions, size = [named.get(action) for action in cells.choices.actions], len(cells.names)
    if (unknown := np.array([action is None for action in actions])[codes]).any():
        lost = int(counts[unknown].sum() if cells.is_tally else unknown.sum())
        cells.used, cells.left_out = cells.used - lost, cells.left_out + Counter({UNKNOWN_ACTION: lost})
    matrices = dict[Hashable, Any]()
    for action in dict.fromkeys(filter(None, actions)):
        own = np.array([each == action for each in actions])[codes] & (counts > 0)
        matrices[action] = sparse.csr_array((counts[own], (sources[own], cells.targets[own])), (size, size))[known][
            :, known
        ]
    if not matrices:
        raise InputError(f"Every action is missing. Check {flag('action_column')} and {flag('missing')}.")
    absorbing = options.take("absorbing")
    model = MDP.from_counts(
        matrices, names, absorbing=() if absorbing is None else absorbing, **options.for_counts(names)
    )
    return model, actions


def with_rewards(model: MDP, cells: Cells, actions: list[str | None], weights: Floats, marks: str) -> MDP:
    """`actions` is as `counted` gives it. A move that is in several rows earns their mean, by these `weights`."""
    if not cells.reward_names:
        return model
    assert cells.choices is not None
    numbers = {pair: at for at, pair in enumerate(_pairs(model.choices, list(model.choices.actions)))}
    places = {name: at for at, name in enumerate(model.states)}
    sources = np.array([numbers.get(pair, -1) for pair in _pairs(cells.choices, actions)])[cells.sources]
    targets = np.array([places.get(name, -1) for name in cells.names])[cells.targets]
    kept, rewards = (sources >= 0) & (targets >= 0), {}
    moves = Transitions(sources[kept], targets[kept], np.c_[weights, weights][kept])
    if are_repeated(keys_of(moves.sources, moves.targets)).any():
        cells.notes.append("A move that is in several rows earns the mean of their amounts, which is taken as exact.")
    for name, column in zip(cells.reward_names, cells.beside[1:], strict=True):
        amounts = _amounts(name, column, cells, marks)[kept]
        on_edges = with_mean_amounts(Rewards(np.zeros((len(places), 2))), moves, amounts)[0]
        rewards[name] = _with_unlisted(name, paid_by_choice(on_edges, moves, len(model.choices)), moves, model, cells)
    return replace(model, rewards=rewards)


def _pairs(choices: Choices, actions: list[str | None]) -> list[tuple[object, str | None]]:
    return [
        (choices.states[x], actions[code])
        for x, code in zip(choices.owners.tolist(), choices.codes.tolist(), strict=True)
    ]


def _amounts(name: str, column: list[str], cells: Cells, marks: str) -> Floats:
    """An action whose cells are all empty earns nothing. The column may show one currency."""
    assert cells.choices is not None
    if len(signs := {sign for sign in set("".join(column)) if unicodedata.category(sign) == "Sc"}) == 1:
        [sign] = signs
        column = [cell.replace(sign, "").strip() if sign in cell else cell for cell in column]
    lines = dict(zip(reversed(column), reversed(cells.lines), strict=True))
    spelling, known = Spelling(((line, cell) for cell, line in lines.items()), marks), {"": (0.0, 0.0)}

    def place(line: int) -> str:
        return "Below line" * cells.is_tally + "Line" * (not cells.is_tally) + f" {line}"

    for cell in filter(None, lines):
        ends = [spelling.plain(type(cell)(end)) for end in interval_ends(cell)]
        values = [double_ends(end, lines[cell])[0] for end in ends if end is not None]
        if len(values) < len(ends) or not -np.inf < values[0] <= values[-1] < np.inf:
            raise InputError(f"{place(lines[cell])}: the {name} is {cell[:60]!r}. Give a number, or [low, high].")
        known[cell] = values[0], values[-1]
    is_blank = np.array([not cell for cell in column])
    if (wrong := is_blank & np.isin(cells.sources, cells.sources[~is_blank])).any():
        raise InputError(
            f"{place(cells.lines[wrong.argmax()])}: the {name} is empty, and other rows of "
            f"{cells.choices[cells.sources[wrong.argmax()]]!r} have one. Repeat it if it is the action's, or write 0."
        )
    return np.array(list(map(known.__getitem__, column)))


def _with_unlisted(name: str, rewards: Rewards, moves: Transitions, model: MDP, cells: Cells) -> Rewards:
    """Counts leave moves possible that have no row. Each gets the range of its choice's other amounts."""
    sets, differs = model.choice_rows, np.bincount(rewards.transitions[:, 0], minlength=len(model.choices)) > 0
    if (pooled := differs & (sets.kinds > 0)).any():
        raise InputError(
            f"The {name} differs among the moves of {model.choices[int(pooled.argmax())]!r}, and is not known for "
            f"those that were never seen. Give each action one amount, or give {flag('unseen')} as impossible."
        )
    sources: Ints = sets.base.sources().astype(np.int64)
    targets = sets.base.indices
    unlisted = differs[sources] & (sets.base.upper > 0)
    unlisted &= ~np.isin(keys_of(sources, targets), keys_of(moves.sources, moves.targets))
    if not unlisted.any():
        return rewards
    amounts, ranges = rewards.along(moves.sources, moves.targets), np.tile([np.inf, -np.inf], (len(differs), 1))
    np.minimum.at(ranges[:, 0], moves.sources, amounts[:, 0])
    np.maximum.at(ranges[:, 1], moves.sources, amounts[:, 1])
    cells.notes.append(f"The {name} of a move that has no row is taken to lie among those of its action's other moves.")
    transitions = np.r_[rewards.transitions, np.c_[sources, targets][unlisted]]
    return replace(rewards, transitions=transitions, amounts=np.r_[rewards.amounts, ranges[sources[unlisted]]])

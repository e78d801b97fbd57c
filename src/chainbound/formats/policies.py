"""Policies as tables, and as PRISM lists them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.actions.policy import Policy
from chainbound.errors import InputError, LossWarning, listing
from chainbound.formats.checkers.identifiers import action_words
from chainbound.formats.checkers.printed_variables import value_tuples
from chainbound.formats.checkers.repeats import are_repeated
from chainbound.formats.csv_lines import as_text, line_writer
from chainbound.formats.tables.cells import Table, cell_of, ragged
from chainbound.formats.tables.sources import name_of, open_table
from chainbound.formats.text import FilePath, extension, naming
from chainbound.formats.writing import write_atomically
from chainbound.numerics.arrays import Ints, keys_of

_TITLES = ("step", "state", "action", "position")


def write_policy(policy: Policy, path: FilePath) -> None:
    """Save a policy as a table (`.csv`, `.tsv`), or as PRISM's list of actions (`.str`, `.txt`)."""
    with naming(path):
        if not isinstance(policy, Policy):
            raise InputError(f'The policy is a {type(policy).__name__}. Give a Policy, as from bounds.policy("lower").')
        if (ending := extension(path)) not in (".csv", ".tsv", ".str", ".txt"):
            raise InputError("The extension names no format for a policy. Use .csv or .tsv, or for PRISM .str or .txt.")
    lines = (
        _prism_lines(policy) if ending in (".str", ".txt") else _table_lines(policy, "\t" if ending == ".tsv" else ",")
    )
    write_atomically({Path(path): "".join(lines).encode()})


def read_policy(path: FilePath | Any, model: MDP) -> Policy:
    """The policy in a table with the columns `state`, `action` or `position` or both, and perhaps `step`.

    States with one choice may be left out.
    """
    with naming(name_of(path)):
        if not isinstance(model, MDP):
            raise InputError(f"The model is a {type(model).__name__}. Give an MDP, as from read_mdp.")
        return Policy.of(_positions(open_table(path), model), model.space, model.choices)


def _table_lines(policy: Policy, delimiter: str) -> Iterator[str]:
    line_of, has_steps = line_writer(delimiter), policy.positions.ndim == 2
    states, actions = ([as_text(str(name)) for name in names] for names in (policy.space.names, policy.choices.actions))
    yield line_of(_TITLES[not has_steps :])
    for step, (numbers, positions) in enumerate(zip(*np.atleast_2d(policy.numbers, policy.positions), strict=True)):
        chosen = map(actions.__getitem__, policy.choices.codes[numbers].tolist())
        rows = zip([step] * len(states), states, chosen, positions.tolist(), strict=True)
        yield from (line_of(row[not has_steps :]) for row in rows)


def _prism_lines(policy: Policy) -> Iterator[str]:
    """States and actions are spelt as in the model's explicit files."""
    choices, valuations, numbers = policy.choices, policy.space.valuations, np.atleast_2d(policy.numbers)
    if are_repeated(keys_of(choices.owners, choices.codes))[numbers].any():
        warnings.warn(
            "Some chosen action shares its name with another of its state. Only a table tells which.", LossWarning, 3
        )
    spellings = action_words(choices.actions)
    words = [spellings[name] for name in choices.actions]
    steps = [f",{step}" for step in range(len(numbers))] if policy.positions.ndim == 2 else [""]
    states = range(len(policy.space.names)) if valuations is None else value_tuples(valuations)
    for state, codes in zip(states, choices.codes[numbers].T.tolist(), strict=True):
        yield from (f"{state}{step}={words[code]}\n" for step, code in zip(steps, codes, strict=True))


def _positions(table: Table, model: MDP) -> Ints:
    header = next((row for row in table.head[:30] if "state" in map(str.casefold, row.cells) and row.filled > 1), None)
    titles = [] if header is None else [title.casefold() for title in table.titles(header)]
    if header is None or not {"action", "position"} & {*titles} or max(map(titles.count, _TITLES)) > 1:
        raise InputError("A policy's table has the titles state, and action or position. Give each once, in a header.")
    columns, width = [titles.index(title) if title in titles else None for title in _TITLES], len(titles)
    states, actions = (
        _places(model.states),
        {cell: model.choices.actions[at] for cell, at in _places(model.choices.actions).items()},
    )

    @cache
    def chosen(state: str, action: str, position: str) -> tuple[int, int]:
        at = states[state] if state in states else model.space.index(state)
        return at, _position(model.choices, at, actions.get(action, action), position)

    found = dict[tuple[int, int], int]()
    for row in table.rows(header):
        if any(row.cells[width:]):
            raise ragged(row, width)
        step, *cells = ("" if at is None else row.at(at) for at in columns)
        if row.cells == header.cells:
            continue
        with naming(f"Line {row.line}"):
            state, position = chosen(*cells)
            if found.setdefault((0 if columns[0] is None else _whole(step, "step"), state), position) != position:
                raise InputError(f"The state {model.states[state]!r} has another action above. Keep one.")
    steps = {step for step, _ in found}
    if len(steps) <= max(steps, default=0):
        lacking = min(set(range(len(steps) + 1)) - steps)
        raise InputError(
            f"There is no row{f' for step {lacking}' * bool(steps)}. Give one for each state with a choice."
        )
    positions = np.tile(np.where(model.choices.counts > 1, -1, 0), (len(steps), 1))
    positions[*np.array(list(found)).T] = list(found.values())
    for step, state in np.argwhere(positions < 0)[:1].tolist():
        when = f" at step {step}" * (columns[0] is not None)
        raise InputError(f"The policy has no action for {model.states[state]!r}{when}. Give it one.")
    return positions[0] if columns[0] is None else positions


def _places(names: Sequence[Any]) -> dict[str, int]:
    """By the cell that holds each name, with or without the apostrophe that keeps it text."""
    return {cell_of(spell(str(name))): at for spell in (str, as_text) for at, name in enumerate(names)}


def _position(choices: Choices, state: int, action: str, position: str) -> int:
    """Where both are given they must agree, since either may have been edited."""
    first, count = int(choices.offsets[state]), int(choices.counts[state])
    if not position:
        if not action and count == 1:
            return 0
        is_number = action.isdecimal() and action not in choices.actions
        return choices.find(state, _whole(action, "position") if is_number else action) - first
    given = _whole(position, "position")
    if given >= count or action not in ("", str(choices.action_of(first + given))):
        offered = listing([choices.action_of(first + at) for at in range(count)], 12)
        raise InputError(
            f"The state {choices.states[state]!r} has no {f'action {action!r}' if action else 'choice'} at the "
            f"position {given}. From 0, it has: {offered}. Make them agree, or leave the position empty."
        )
    return given


def _whole(cell: str, what: str) -> int:
    with suppress(ValueError):
        if 0 <= (number := float(cell)) < 2**31 and number.is_integer():
            return int(number)
    raise InputError(f"The {what} is {cell[:60]!r}. Give a whole number, from 0.")

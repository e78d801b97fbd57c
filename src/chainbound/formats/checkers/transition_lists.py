"""The transitions in a `.tra` file: one a line, in PRISM's dialect or in Storm's, or in PRISM's rows."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.errors import InputError
from chainbound.formats.checkers.identifiers import originals_in
from chainbound.formats.checkers.lines import Lines, split_head
from chainbound.formats.checkers.repeats import adding_up, are_repeated
from chainbound.formats.choices import AnyModel, coded
from chainbound.formats.options import Options, flag
from chainbound.formats.probabilities import Transitions, declared_states
from chainbound.numerics.arrays import Ints, Mask, keys_of

_MOST_ISOLATED = 100_000  # states. Each takes memory here, and no room in the file.
_ROW = re.compile(rb"\s*(\d+)((?:[ \t]+[^\s:]+:\d+)+)([ \t]+[^\s:]+)?[ \t\r]*$", re.MULTILINE)
_LIKE_A_VALUE = re.compile(r"[-+*/%.,\[]|\d+\D")


class Listed(NamedTuple):
    model: AnyModel
    moves: Transitions
    actions: list[str]
    """Of each entry, if a chain lists some move once for each action."""


def read_transitions(data: bytes, options: Options) -> Listed:
    """The option `kind` tells of rates where the file does not."""
    comments, head, start, line = split_head(data)
    head = head.partition("#")[0].strip()
    declared = re.search(r"\(I?([CD]TMC|\w*MDP)\)", f"{comments}({head.upper()})")
    counts = None if head.lower() in ("dtmc", "ctmc", "mdp") else head.split()
    if has_actions := head.lower() == "mdp" or len(head.split()) > 2:
        options.wanted.admit_actions(f"Line {line}: {head[:60]!r} declares actions")
        if len(head.split()) > 3 or (declared and declared[1] != "MDP"):
            raise InputError(f"Line {line}: {head[:60]!r} starts no MDP. Give its states, choices and transitions.")
    are_rates = not has_actions and (declared[1] == "CTMC" if declared else options.peek("kind") == "rates")
    size = (
        None if counts is None else declared_states(counts[0] if counts else "", f"Line {line}: the number of states")
    )
    lines = _of_rows(data, start, has_actions) if _ROW.match(data, start) else Lines(data, 2 + has_actions, start)
    entries = entries_among(lines, has_actions)
    if counts is not None and counts[1 + has_actions :] != [str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, and {entries.sum()} transitions follow. Check that the file is whole."
        )
    size = size or declared_states(int(lines.numbers[[0, -1]].max(initial=0)) + 1, "The number of states")
    if has_actions:
        moves, without_row = moves_of_choices(lines, entries, size, None if counts is None else originals_in(comments))
        if counts is not None and counts[1] != str(found := np.count_nonzero(~without_row)):
            raise InputError(f"Line {line} declares {head[:60]!r}, and {found} choices follow. Make them agree.")
        return Listed(moves.model(range(size), absorbing=without_row), moves, [])
    moves, actions = _moves(lines, entries, size, are_rates)
    without_row = _without_row(moves.sources, size)
    try:
        return Listed(moves.model(range(size), absorbing=without_row), moves, actions)
    except InputError as error:
        may_be_rates = not (declared or are_rates) and bool(replace(moves, are_rates=True).are_valid().all())
        raise InputError(f"{error}{f' If the file holds rates, say so with {flag("kind")}.' * may_be_rates}") from None


def entries_among(lines: Lines, has_actions: bool) -> Mask:
    """All but comments and blank lines must be transitions. An action's name may be a whole number."""
    entries = ~(lines.starting(b"#") | lines.is_blank)
    lines.refuse(
        entries & ~(lines.has_value if has_actions else lines.has_one_value()),
        f"is no transition. Give a source, {'a choice, ' * has_actions}a target and a probability.",
    )
    return entries


def moves_of_choices(
    lines: Lines, entries: Mask, size: int, originals: dict[str, str] | None
) -> tuple[Transitions, Mask]:
    """Also the choices without a row, one for each state that has no line. Without `originals`, no names are read."""
    states, positions, _ = lines.numbers.compress(entries, axis=1)
    lines.refuse_among(entries, states >= size, f"starts in no state. Number them 0 to {size - 1}.")
    stuck = np.flatnonzero(without_row := _without_row(states, size))
    keys, rows = np.unique(np.append(keys_of(states, positions), stuck << 32), return_inverse=True)
    rows, (words, codes), own = rows[: len(states)], lines.last_words(entries), np.zeros(len(keys), np.int64)
    is_value = np.array([bool(_LIKE_A_VALUE.match(word)) for word in words])
    lines.refuse_among(entries, is_value[codes], "has more than one value. Write an interval as [0.1,0.2].")
    names, places = coded("" if originals is None else originals.get(word, word) for word in words)
    np.maximum.at(own, rows, codes := places[codes])
    lines.refuse_among(
        entries, (codes > 0) & (codes != own[rows]), "names another action than its choice's other lines."
    )
    choices = Choices.of(range(size), keys >> 32, names, own)
    lines.refuse_among(entries, choices.positions[rows] != positions, "skips a choice. Number each state's from 0.")
    sources = np.zeros(len(entries), np.int64)
    sources[entries] = rows
    return replace(lines.transitions(entries, sources, lines.numbers[-1]), choices=choices), without_row[choices.owners]


def actions_on(lines: Lines, among: Mask) -> list[str]:
    words, codes = lines.last_words(among)
    return list(map(words.__getitem__, codes.tolist()))


def _without_row(sources: Ints, size: int) -> Mask:
    if size > 2 * len(sources) + _MOST_ISOLATED:
        raise InputError(
            f"There are {size:,} states but only {len(sources):,} transitions, so most states occur in none. Correct "
            "the states' numbers, or give each state a transition."
        )
    without_row = np.ones(size, bool)
    without_row[np.minimum(sources, size - 1)] = False
    return without_row


def _of_rows(data: bytes, start: int, has_actions: bool) -> Lines:
    """From lines such as `0 0.4:0 0.6:1 east`, each of which is a choice, to a line for each transition."""
    spread, origins, seen = [data[:start].removesuffix(b"\n")], list[int](), Counter[int | bytes]()
    for at, text in enumerate(data[start:].split(b"\n")):
        own = [text]
        if row := _ROW.match(text):
            source, pairs = row[1] + b" %d" % seen[row[1]] * has_actions, (each.split(b":") for each in row[2].split())
            own = [b"%b %b %b%b" % (source, target, value, row[3] or b"") for value, target in pairs]
            seen[row[1]] += 1
        spread += own
        origins += [at] * len(own)
    return Lines(b"\n".join(spread), 2 + has_actions, start, np.array(origins))


def _moves(lines: Lines, entries: Mask, size: int, are_rates: bool) -> tuple[Transitions, list[str]]:
    """The transitions and, if some move is listed once for each action, every entry's action."""
    moves = replace(lines.transitions(entries, *lines.numbers), are_rates=are_rates)
    repeated = are_repeated(keys := keys_of(moves.sources, moves.targets))
    if not repeated.any():
        return moves, []
    actions = actions_on(lines, entries)
    is_valid = (np.maximum(moves.sources, moves.targets) < size) & moves.are_valid()
    if not any(actions) or not is_valid.all():
        return moves, actions  # to be refused with their lines, when the chain is made
    again = are_repeated(keys_of(np.unique(keys, return_inverse=True)[1], np.unique(actions, return_inverse=True)[1]))
    lines.refuse_among(entries, again, "is a move that stands twice with the same action. Keep one.")
    return adding_up(moves, repeated), actions

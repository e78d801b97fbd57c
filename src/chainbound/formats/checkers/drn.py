"""Reading Storm's DRN files."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.identifiers import originals_in
from chainbound.formats.checkers.jumps import with_action_rewards
from chainbound.formats.checkers.labels import named_by
from chainbound.formats.checkers.lines import Lines
from chainbound.formats.checkers.printed_variables import read_drn_comments
from chainbound.formats.choices import AnyModel, Wanted, coded
from chainbound.formats.probabilities import declared_states, double_ends
from chainbound.numerics.arrays import Floats, Ints, Mask

NO_NAME = "__NOLABEL__"
_MODEL = re.compile(rb"^[ \t]*@model[ \t\r]*(?:\n|$)", re.MULTILINE)
_LABEL_OR_REWARDS = re.compile(r'"([^"]*)"|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]|//.*|([^\s\[]+)')
_REWARD = re.compile(r"\[[^\]]*\]|[^,\s]+")
_EXIT_TOLERANCE = 1e-5  # relative; six printed digits stay within it


class _Header(NamedTuple):
    kind: str
    size: int
    n_choices: str
    """Or nothing."""
    reward_names: str
    """The line that holds them."""


class _Annotations:
    """The words and the rewards on some lines. Each different text is parsed once."""

    def __init__(self, lines: Lines, among: Mask) -> None:
        self._lines, self._among = lines, among
        rests, self.codes = lines.rests(among)
        first_lines = np.full(len(rests), np.iinfo(int).max)
        np.minimum.at(first_lines, self.codes, lines.line_of(np.flatnonzero(among)))
        self.first_lines, self.words, self._values = first_lines.tolist(), [], []
        for rest, line in zip(rests, self.first_lines, strict=True):
            found = _LABEL_OR_REWARDS.findall(rest)
            self.words.append([quoted or bare for quoted, _, bare in found if quoted or bare])
            self._values.append([double_ends(each, line) for _, listed, _ in found for each in _REWARD.findall(listed)])
        self.n_rewards = next(filter(None, map(len, self._values)), 0)

    def amounts(self, count: int) -> Floats:
        """Rewards x lines x 2."""
        is_wrong = ~np.isin(list(map(len, self._values)), (0, count))
        problem = f"needs {count} rewards, one for each in @reward_models."
        self._lines.refuse_among(self._among, is_wrong[self.codes], problem)
        table = np.array([values or [(0.0, 0.0)] * count for values in self._values]).reshape(len(is_wrong), count, 2)
        return table.transpose(1, 0, 2).take(self.codes, axis=1)


def read_drn(data: bytes, wanted: Wanted) -> AnyModel:
    start = _MODEL.search(data)
    if start is None:
        raise InputError("The line '@model' is missing. Check that this is a whole DRN file.")
    header, lines = _read_header((head := data[: start.end()].decode()).splitlines()), Lines(data, 1, start.end())
    size, are_rates, [numbers] = header.size, header.kind == "CTMC", lines.numbers
    is_state, is_action = lines.starting(b"state"), lines.starting(b"action")
    state = is_state.cumsum(dtype=np.int32) - 1
    is_entry = lines.has_value & (state >= 0)
    lines.refuse(
        ~(is_state | ((is_action | is_entry) & (state >= 0)) | lines.starting(b"//") | lines.is_blank),
        "is no state, action or transition. Correct or remove it.",
    )
    lines.refuse(
        is_state & ((numbers != state) | (state >= size)), f"is out of place. List states 0 to {size - 1} in order."
    )
    owners = state[is_action]
    is_second = np.diff(owners, prepend=-1) == 0
    if "MDP" not in header.kind:
        lines.refuse_among(is_action, is_second, "is a second action in a chain. Keep one, or make the @type MDP.")
    elif is_second.any():
        wanted.admit_actions(f"Line {lines.line_of(np.flatnonzero(is_action)[is_second.argmax()])} has a second action")
    if is_state.sum() < size:
        raise InputError(f"The file ends after {is_state.sum()} of its {size} states. Check that it is whole.")
    rests, codes = lines.rests(is_entry)
    is_more = np.array([rest.strip()[:2] not in ("", "//") for rest in rests])
    lines.refuse_among(is_entry, is_more[codes], "has more than one value.")

    on_states, on_actions, sources, choices = _Annotations(lines, is_state), _Annotations(lines, is_action), state, None
    if "MDP" in header.kind and (is_second.any() or wanted is Wanted.MDP):
        if header.n_choices not in ("", str(len(owners))):
            raise InputError(
                f"@nr_choices is {header.n_choices[:20]}, and {len(owners)} actions follow. Check that the file is "
                "whole."
            )
        choices = _choices(size, owners, numbers[is_action], on_actions, originals_in(head))
        sources = is_action.cumsum(dtype=np.int32) - 1
        lines.refuse(is_entry & (np.append(owners, -1)[sources] != state), "has no action above it. Add one.")
    reward_names = _reward_names(header.reward_names, on_states.n_rewards or on_actions.n_rewards)
    amounts = [each.amounts(len(reward_names)) for each in (on_states, on_actions)]
    labels, exit_rates = _labels(on_states, are_rates)
    moves = replace(lines.transitions(is_entry, sources, numbers), are_rates=are_rates, choices=choices)
    model = moves.model(range(size), labels)
    if are_rates:
        is_off = np.abs(np.bincount(moves.sources, moves.ends[:, 0], size) - exit_rates) > _EXIT_TOLERANCE * exit_rates
        lines.refuse_among(is_state, is_off, "has an exit rate that is not the sum of its rates. Make them agree.")

    def rewards_of(own: Floats, by_action: Floats) -> Rewards:
        if choices is not None:
            return Rewards(own, choices=by_action)
        by_state = np.zeros((size, 2))
        by_state[owners] = by_action
        return with_action_rewards(Rewards(own), moves, by_state) if are_rates else Rewards(own + by_state)

    rewards = {
        name: rewards_of(*parts).check(f"The reward {name!r}", model.states, choices or ())
        for name, *parts in zip(reward_names, *amounts, strict=True)
    }
    return named_by(replace(model, rewards=rewards), read_drn_comments(data, start.end(), size))


def _labels(on_states: _Annotations, are_rates: bool) -> tuple[dict[str, Ints], Floats]:
    """Also each state's exit rate, or NaN."""
    labels, exit_rates = defaultdict(list), np.full(len(on_states.codes), np.nan)
    marked = np.flatnonzero(np.array(list(map(bool, on_states.words)))[on_states.codes])
    for state, code in zip(marked.tolist(), on_states.codes[marked].tolist(), strict=True):
        for name in on_states.words[code]:
            if are_rates and name.startswith("!"):
                exit_rates[state] = double_ends(name[1:], on_states.first_lines[code])[0]
            else:
                labels[name].append(state)
    return {name: np.array(states) for name, states in labels.items()}, exit_rates


def _choices(size: int, owners: Ints, numbers: Ints, on_actions: _Annotations, originals: dict[str, str]) -> Choices:
    """An action has a word or a number. Numbers are no names if each is its choice's position."""
    unnamed = Choices.of(range(size), owners, [""], np.zeros(len(owners), np.int32))
    if np.array_equal(numbers, unnamed.positions):
        return unnamed
    keys, codes = np.unique(np.where(numbers < 0, ~on_actions.codes, numbers), return_inverse=True)
    words = [str(key) if key >= 0 else "".join(on_actions.words[~key][:1]) for key in keys[::-1].tolist()]
    names, places = coded("" if word == NO_NAME else originals.get(word, word) for word in words)
    return Choices.of(range(size), owners, names, places[::-1][codes])


def _reward_names(line: str, count: int) -> list[str]:
    """For states with `count` rewards. One without a name leaves only a space on the line, or nothing."""
    names = line.split()
    if len(names) < count and len(spaced := line.split(" ")) >= count and not any(spaced[count:]):
        names = spaced[:count]
    unnamed = "reward" if names.count("") == 1 and "reward" not in names else "reward{}"
    names = [name or unnamed.format(number) for number, name in enumerate(names, start=1)]
    if len(set(names)) < len(names):
        raise InputError(f"@reward_models lists {line[:60]!r}. Give each reward its own name.")
    return names


def _read_header(lines: list[str]) -> _Header:
    header: dict[str, str] = {}
    key = None
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.startswith("@"):
            key, _, value = line.partition(":")
            header[key] = value.strip()
        elif line and not line.startswith("//"):
            if key is None:
                raise InputError(f"Line {number}: {line[:60]!r} is no DRN header. Start with '@type: DTMC'.")
            header[key] = header[key] or line
    if (kind := header.get("@type", "").upper()) not in ("DTMC", "IDTMC", "CTMC", "MDP", "IMDP"):
        raise InputError(f"The @type is {header.get('@type')!r}. Give DTMC, IDTMC, CTMC, MDP or IMDP.")
    if header.get("@parameters"):
        raise InputError(f"The model has the parameters {header['@parameters']!r}. Export it with values for them.")
    names = header.get("@reward_models", "")
    spaced = (b for a, b in pairwise(lines) if a.strip() == "@reward_models" and b.strip() == names)
    size = declared_states(header.get("@nr_states", ""), "@nr_states")
    return _Header(kind, size, header.get("@nr_choices", ""), next(spaced, names))

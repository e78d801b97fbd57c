"""Reading explicit files: `.tra` with the labels and rewards beside it, or `.pexp`, which holds them all."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.identifiers import originals_in
from chainbound.formats.checkers.lines import Lines, split_head
from chainbound.formats.checkers.printed_variables import read_sta
from chainbound.formats.checkers.repeats import are_repeated, paid_by_choice, paid_entries, with_mean_amounts
from chainbound.formats.checkers.siblings import siblings
from chainbound.formats.checkers.transition_lists import Listed, actions_on, read_transitions
from chainbound.formats.choices import AnyModel, coded, with_space
from chainbound.formats.options import Options
from chainbound.formats.text import extension, naming, read_utf8
from chainbound.numerics.arrays import Ints, keys_of
from chainbound.states.space import StateSpace

_DECLARATION = re.compile(r'(\d+)\s*=\s*"([^"]*)"')
_STORM_DECLARATION = re.compile(r"\s*#DECLARATION(.*?)#END", re.DOTALL)
_SECTION = re.compile(
    rb"^(?:# Reward structure.*\n)?# (States|Labels|State rewards|Transition rewards)[ \t\r]*$", re.MULTILINE
)
_ENDINGS = {b"States": ".sta", b"Labels": ".lab", b"State rewards": ".srew", b"Transition rewards": ".trew"}

type _Parts = dict[str, tuple[str, Callable[[], bytes]]]
"""For each ending, such as `.lab`: a name for messages, and what gives the content."""


def read_prism(path: Path, options: Options) -> AnyModel:
    if extension(path) == ".pexp":
        data, parts = _sections(read_utf8(path))
    else:
        data = read_utf8(path)
        parts = {ending: (other.name, partial(read_utf8, other)) for ending, other in siblings(path).items()}
    listed = read_transitions(data, options)
    model, size = listed.model, len(listed.model.states)
    labels, valuations, rewards, notes = dict[str, Ints](), None, dict[str, Rewards](), list(model.notes)
    for ending, (name, content) in parts.items():
        with naming(name):
            if ending == ".lab":
                labels = _labels(content().decode(), size)
            elif ending == ".sta":
                valuations = read_sta(content(), size, name)
            elif ending != ".chlab":
                notes += _add_rewards(rewards, content(), ending, listed)
            elif isinstance(model, MDP):
                model = replace(model, choices=_named_choices(content().decode(), model.choices))
    model = with_space(model, StateSpace(size, valuations, labels))
    return replace(model, rewards=rewards, notes=tuple(dict.fromkeys(notes)))


def _sections(data: bytes) -> tuple[bytes, _Parts]:
    """The transitions of a `.pexp` file, and its other parts. Blank lines before each keep its lines' numbers."""

    def section(start: int, end: int) -> bytes:
        return b"\n" * data.count(b"\n", 0, start) + data[start:end]

    heads, parts, seen = list(_SECTION.finditer(data)), dict[str, tuple[str, Callable[[], bytes]]](), Counter[bytes]()
    totals, cuts = Counter(head[1] for head in heads), [*(head.start() for head in heads), len(data)]
    for head, span in zip(heads, pairwise(cuts), strict=True):
        seen[title := head[1]] += 1
        if totals[title] > 1 and not title.endswith(b"rewards"):
            raise InputError(f"There are several parts '# {title.decode()}'. Keep one.")
        parts[str(seen[title]) * (totals[title] > 1) + _ENDINGS[title]] = title.decode(), partial(section, *span)
    return data[: cuts[0]], parts


def _named_choices(text: str, choices: Choices) -> Choices:
    """By Storm's lines `state choice name`. Several names on one choice are joined."""
    head, names = _STORM_DECLARATION.match(text), [""] * len(choices)
    declared, body = (head[1].split(), text[head.end() :]) if head else ([], text)
    for number, row in enumerate(body.splitlines(), start=head[0].count("\n") + 1 if head else 1):
        if words := row.split():
            found = re.match(r"\s*(\d{1,9})\s+(\d{1,9})(\s|$)", row)
            state, position = map(int, found.groups()[:2]) if found else (len(choices.states), 0)
            if state >= len(choices.states) or position >= choices.counts[state] or {*words[2:]}.difference(declared):
                raise InputError(
                    f"Line {number}: {row[:60]!r} is not a state, a choice and declared names. Correct it."
                )
            names[choices.offsets[state] + position] = "_".join(words[2:])
    return Choices.of(choices.states, choices.owners, *coded(names))


def _labels(text: str, size: int) -> dict[str, Ints]:
    if storm := _STORM_DECLARATION.match(text):
        names, body, line = {name: name for name in storm[1].split()}, text[storm.end() :], storm[0].count("\n")
    else:
        comments, head, start, line = split_head(data := text.encode())
        body, originals, declared = data[start:].decode(), originals_in(comments), _DECLARATION.findall(head)
        names = {key: originals.get(word, word) for key, word in declared}
        if len(set(names.values())) < len(declared) or _DECLARATION.sub("", head).partition("#")[0].strip():
            raise InputError(
                f'Line {line}: {head[:60]!r} is no list of labels. Give each its own number and name, as in 0="init" '
                '1="goal".'
            )
    states: dict[str, list[int]] = {key: [] for key in names}
    for number, row in enumerate(body.splitlines(), start=line + 1):
        if words := row.partition("#")[0].replace(":", " ").split():
            if not (
                words[0].isdecimal() and len(words[0]) < 18 and int(words[0]) < size and set(words[1:]) <= states.keys()
            ):
                raise InputError(
                    f"Line {number}: {row[:60]!r} is not a state below {size} with declared labels. Correct it."
                )
            for key in words[1:]:
                states[key].append(int(words[0]))
    return {names[key]: np.array(on, np.int64) for key, on in states.items()}


def _add_rewards(rewards: dict[str, Rewards], data: bytes, ending: str, listed: Listed) -> list[str]:
    """Returns notes."""
    on_states, has_head = ending.endswith((".srew", ".state.rew")), not ending.endswith(".rew")
    (_, moves, actions), size = listed, len(listed.model.states)
    choices, (comments, head, start, line) = None if on_states else moves.choices, split_head(data)
    lines = Lines(data, 1 if on_states else 3 if choices else 2, start * has_head)
    entries, sources, targets = ~(lines.starting(b"#") | lines.is_blank), lines.numbers[0], lines.numbers[-1]
    outside = np.maximum(sources, targets) >= size
    if choices:
        states, positions = np.minimum(sources, size - 1), lines.numbers[1]
        outside, sources = outside | (positions >= choices.counts[states]), choices.offsets[states] + positions
    wanted = "a state" if on_states else f"a source{', one of its choices' * bool(choices)} and a target"
    lines.refuse(
        entries & (~lines.has_one_value() | outside), f"is no reward. Give {wanted} below {size}, and one amount."
    )
    counts = head.partition("#")[0].split()
    if has_head and counts[:1] + counts[1 + bool(choices) :] != [str(size), str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, not {size} states and {entries.sum()} rewards. Check that the file "
            "is whole."
        )
    titled = re.search(r'Reward structure "(.+)"', comments)
    name = titled[1] if titled else "reward" + ending.partition(".")[0]
    name = originals_in(comments).get(name, name)
    found, ends, notes = rewards.get(name) or Rewards(np.zeros((size, 2))), lines.ends(entries), list[str]()
    sources, targets = sources[entries], targets[entries]
    if found.states.any() if on_states else len(found.amounts) or found.choices.any():
        raise InputError(f"Another file gives these rewards of {name!r} too. Remove one, or rename its structure.")
    if on_states:
        lines.refuse_among(entries, are_repeated(sources), "is one of several rewards for its state. Keep one.")
        found.states[sources] = ends
    elif actions:
        earners = paid_entries(moves, actions, keys_of(sources, targets), actions_on(lines, entries))
        amounts = np.zeros_like(moves.ends)
        amounts[earners[earners >= 0]] = ends[earners >= 0]
        found, notes = with_mean_amounts(found, moves, amounts)
    else:
        again = are_repeated(keys_of(sources, targets))
        lines.refuse_among(entries, again, "is one of several rewards for a move that has one action. Keep one.")
        found = replace(found, transitions=np.c_[sources, targets].astype(np.int64), amounts=ends)
    found.check("The reward", range(size), moves.choices or ())
    rewards[name] = paid_by_choice(found, moves, len(choices)) if choices and has_head else found  # as PRISM means it
    return notes

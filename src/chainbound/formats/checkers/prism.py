"""Explicit files: `.tra` with the labels and rewards beside it, in PRISM's dialect or in Storm's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.identifiers import comments_on, identifiers, originals_in
from chainbound.formats.checkers.jumps import Jumps
from chainbound.formats.checkers.labels import checker_labels, labels_by_state
from chainbound.formats.checkers.lines import Lines, split_head
from chainbound.formats.checkers.printed_variables import read_sta, write_sta
from chainbound.formats.checkers.repeats import adding_up, are_repeated, keys_of, paid_entries, with_mean_amounts
from chainbound.formats.checkers.siblings import sibling, siblings
from chainbound.formats.options import flag
from chainbound.formats.probabilities import Transitions, declared_states, printed_entries
from chainbound.formats.text import naming, read_utf8
from chainbound.numerics.arrays import Ints, Mask
from chainbound.states.space import StateSpace

_DECLARATION = re.compile(r'(\d+)\s*=\s*"([^"]*)"')
_MOST_ISOLATED = 100_000  # states. Each takes memory here, and no room in the file.
_ON_ACTIONS = "so this is a decision process and no chain. Give a model without actions."


def read_prism(path: Path, kind: str | None) -> Chain:
    """`kind` tells of rates where the file does not."""
    comments, head, start, line = split_head(data := read_utf8(path))
    head = head.partition("#")[0].strip()
    declared = re.search(r"\(I?([CD]TMC)\)", f"{comments}({head.upper()})")
    are_rates = declared[1] == "CTMC" if declared else kind == "rates"
    if head.lower() == "mdp" or len(head.split()) > 2:
        raise InputError(f"Line {line}: {head[:60]!r} declares actions, {_ON_ACTIONS}")
    counts = None if head.lower() in ("dtmc", "ctmc") else head.split()
    size = (
        None if counts is None else declared_states(counts[0] if counts else "", f"Line {line}: the number of states")
    )
    lines = Lines(data, 2, start)
    entries = ~(lines.starting(b"#") | lines.is_blank)
    lines.refuse(entries & ~lines.has_one_value(), "is no transition. Give a source, a target and a probability.")
    if counts is not None and counts[1:] != [str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, and {entries.sum()} transitions follow. Check that the file is whole."
        )
    size = size or declared_states(
        int(np.maximum(lines.first, lines.second).max(initial=0)) + 1, "The number of states"
    )
    if size > 2 * entries.sum() + _MOST_ISOLATED:
        raise InputError(
            f"There are {size:,} states but only {entries.sum():,} transitions, so most states occur in none. Correct "
            "the states' numbers, or give each state a transition."
        )
    moves, actions = _moves(lines, entries, size, are_rates)
    without_row = np.ones(size, bool)
    without_row[np.minimum(moves.sources, size - 1)] = False
    try:
        chain = moves.chain(range(size), absorbing=without_row)
    except InputError as error:
        may_be_rates = not (declared or are_rates) and bool(replace(moves, are_rates=True).are_valid().all())
        raise InputError(f"{error}{f' If the file holds rates, say so with {flag("kind")}.' * may_be_rates}") from None

    labels, valuations, rewards, notes = dict[str, Ints](), None, dict[str, Rewards](), list(chain.notes)
    for ending, other in siblings(path).items():
        with naming(other.name):
            if ending == ".lab":
                labels = _labels(read_utf8(other).decode(), size)
            elif ending == ".sta":
                valuations = read_sta(read_utf8(other), size, other.name)
            else:
                notes += _add_rewards(rewards, read_utf8(other), ending, size, moves, actions)
    space = StateSpace(size, valuations, labels)
    return replace(chain, space=space, rewards=rewards, notes=tuple(dict.fromkeys(notes)))


def write_prism(chain: Chain, path: Path) -> dict[Path, bytes]:
    """The content of each file."""
    size, precise, labels = len(chain.states), chain.rows.is_precise(), checker_labels(chain)

    def text(comments: str, rows: Iterable[str]) -> bytes:
        rows = list(rows)
        return "\n".join([comments, f"{size} {len(rows)}", *rows, ""]).encode()

    def value(low: object, high: object) -> str:
        return str(low) if low == high else f"[{low},{high}]"

    jumps = None if chain.rate is None else Jumps.of(chain)
    printed = printed_entries(chain) if jumps is None else jumps.printed()
    entries = (f"{x} {y} {low if precise else f'[{low},{high}]'}" for x, y, low, high in printed)
    files = {".tra": text(f"# Transitions ({'CTMC' if jumps else 'DTMC' if precise else 'IDTMC'})", entries)}
    numbers = {label: at for at, label in enumerate(sorted(labels, key=lambda label: label != "init"))}
    marks = [
        f"{x}: {' '.join(str(numbers[label]) for label in on)}" for x, on in sorted(labels_by_state(labels).items())
    ]
    spellings = identifiers(labels)
    declared = " ".join(f'{at}="{spellings[label]}"' for label, at in numbers.items())
    files[".lab"] = "\n".join(["# Labels", *comments_on(spellings), declared, *marks, ""]).encode()
    if chain.space.valuations is not None:
        files[".sta"] = write_sta(chain.space.valuations)
    for number, (name, word) in enumerate(identifiers(chain.rewards).items(), start=1):
        rewards, prefix = chain.rewards[name], str(number) if len(chain.rewards) > 1 else ""
        rewards = rewards if jumps is None else jumps.paying(rewards)
        title = "\n".join([f'# Reward structure "{word}"', *comments_on({name: word}), ""])
        states = [f"{x} {value(*ends)}" for x, ends in enumerate(rewards.states.tolist()) if any(ends)]
        moves = [
            f"{x} {y} {value(*ends)}"
            for (x, y), ends in sorted(zip(rewards.transitions.tolist(), rewards.amounts.tolist(), strict=True))
        ]
        if states or not moves:  # PRISM rejects a file without entries
            files[f"{prefix}.srew"] = text(title + "# State rewards", states or ["0 0"])
        if moves:
            files[f"{prefix}.trew"] = text(title + "# Transition rewards", moves)
    named = {path if ending == ".tra" else sibling(path, ending): data for ending, data in files.items()}
    for stale in set(siblings(path).values()) - set(named):
        raise InputError(f"{stale} would be read as part of the new model. Move it, or choose another name.")
    return named


def _moves(lines: Lines, entries: Mask, size: int, are_rates: bool) -> tuple[Transitions, list[str]]:
    """The transitions and, if some move is listed once for each action, every entry's action."""
    moves = replace(lines.transitions(entries, lines.first, lines.second), are_rates=are_rates)
    repeated = are_repeated(keys := keys_of(moves.sources, moves.targets))
    if not repeated.any():
        return moves, []
    actions = lines.last_words(entries)
    is_valid = (np.maximum(moves.sources, moves.targets) < size) & moves.are_valid()
    if not any(actions) or not is_valid.all():
        return moves, actions  # to be refused with their lines, when the chain is made
    again = are_repeated(keys_of(np.unique(keys, return_inverse=True)[1], np.unique(actions, return_inverse=True)[1]))
    lines.refuse_among(entries, again, "is a move that stands twice with the same action. Keep one.")
    return adding_up(moves, repeated), actions


def _labels(text: str, size: int) -> dict[str, Ints]:
    if storm := re.match(r"\s*#DECLARATION(.*?)#END", text, re.DOTALL):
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


def _add_rewards(
    rewards: dict[str, Rewards], data: bytes, ending: str, size: int, moves: Transitions, actions: list[str]
) -> list[str]:
    """Returns notes."""
    on_states, has_head = ending.endswith((".srew", ".state.rew")), not ending.endswith(".rew")
    comments, head, start, line = split_head(data)
    lines = Lines(data, 2 - on_states, start * has_head)
    entries = ~(lines.starting(b"#") | lines.is_blank)
    outside = np.maximum(lines.first, lines.second) >= size
    lines.refuse(
        entries & (~lines.has_one_value() | outside),
        f"is no reward. Give {'a state' if on_states else 'a source and a target'} below {size}, and one amount.",
    )
    if has_head and head.partition("#")[0].split() != [str(size), str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, not {size} states and {entries.sum()} rewards. Check that the file "
            "is whole."
        )
    titled = re.search(r'Reward structure "(.+)"', comments)
    name = titled[1] if titled else "reward" + ending.partition(".")[0]
    name = originals_in(comments).get(name, name)
    found, ends, notes = rewards.get(name) or Rewards(np.zeros((size, 2))), lines.ends(entries), list[str]()
    sources, targets = lines.first[entries], lines.second[entries]
    if found.states.any() if on_states else len(found.amounts):
        raise InputError(f"Another file gives these rewards of {name!r} too. Remove one, or rename its structure.")
    if on_states:
        lines.refuse_among(entries, are_repeated(sources), "is one of several rewards for its state. Keep one.")
        found.states[sources] = ends
    elif actions:
        earners = paid_entries(moves, actions, keys_of(sources, targets), lines.last_words(entries))
        amounts = np.zeros_like(moves.ends)
        amounts[earners[earners >= 0]] = ends[earners >= 0]
        found, notes = with_mean_amounts(found, moves, amounts)
    else:
        again = are_repeated(keys_of(sources, targets))
        lines.refuse_among(entries, again, "is one of several rewards for a move that has one action. Keep one.")
        found = replace(found, transitions=np.c_[sources, targets].astype(np.int64), amounts=ends)
    rewards[name] = found.check("The reward", range(size))
    return notes

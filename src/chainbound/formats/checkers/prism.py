"""Explicit files: `.tra` with the labels and rewards beside it, in PRISM's dialect or in Storm's."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from chainbound.arrays import Ints
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.labels import checker_labels, labels_by_state
from chainbound.formats.checkers.lines import Lines
from chainbound.formats.probabilities import declared_states, printed_entries
from chainbound.formats.text import naming, read_utf8

_HEAD = re.compile(rb"(\s*(?:#.*\s*)*)(.*)\n?")
_BESIDE = r"(?:\.lab|\.sta|\d*\.[st]rew|\.(?:state|trans)\.rew)(?:\.gz|\.xz)?"
_ON_ACTIONS = "so this is a decision process and no chain. Give a model without actions."


def read_prism(path: Path) -> Chain:
    comments, head, start, line = _split(data := read_utf8(path))
    kind = re.search(r"\((\w+)\)", comments)
    if "CTMC" in (head.upper(), kind and kind[1].lstrip("I")):
        raise InputError("The file holds rates. Give a chain in discrete time.")
    if head.lower() == "mdp" or len(head.split()) > 2:
        raise InputError(f"Line {line}: {head[:60]!r} declares actions, {_ON_ACTIONS}")
    counts = None if head.lower() == "dtmc" else head.split()
    size = (
        None if counts is None else declared_states(counts[0] if counts else "", f"Line {line}: the number of states")
    )
    lines = Lines(data, 2, start)
    entries = ~(lines.starting(b"#") | lines.is_blank)
    lines.refuse(entries & ~lines.has_value, "is no transition. Give a source, a target and a probability.")
    if counts is not None and counts[1:] != [str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, and {entries.sum()} transitions follow. Check that the file is whole."
        )
    size = size or declared_states(
        int(np.maximum(lines.first, lines.second).max(initial=0)) + 1, "The number of states"
    )

    labels, rewards, notes = dict[str, Ints](), dict[str, Rewards](), []
    for other in files_beside(path):
        with naming(other.name):
            if ".lab" in other.suffixes[-2:]:
                labels = _labels(read_utf8(other).decode(), size)
            elif ".sta" in other.suffixes[-2:]:
                notes.append(f"The variables in {other.name} are not kept.")
            else:
                _add_rewards(rewards, other, size)
    without_row = np.ones(size, bool)
    without_row[np.minimum(lines.first[entries], size - 1)] = False
    chain = lines.transitions(entries, lines.first, lines.second).chain(
        range(size), labels=labels, absorbing=without_row
    )
    return replace(chain, rewards=rewards, notes=(*chain.notes, *notes))


def write_prism(chain: Chain, path: Path) -> dict[Path, bytes]:
    """The content of each file."""
    size, precise, labels = len(chain.states), chain.rows.is_precise(), checker_labels(chain)
    stem, _, packing = path.name.rpartition(".tra") if ".tra" in path.name else (path.stem, "", "")

    def text(comments: str, rows: Iterable[str]) -> bytes:
        rows = list(rows)
        return "\n".join([comments, f"{size} {len(rows)}", *rows, ""]).encode()

    def value(low: object, high: object) -> str:
        return str(low) if low == high else f"[{low},{high}]"

    entries = (f"{x} {y} {low if precise else f'[{low},{high}]'}" for x, y, low, high in printed_entries(chain))
    files = {".tra": text(f"# Transitions ({'' if precise else 'I'}DTMC)", entries)}
    numbers = {label: at for at, label in enumerate(sorted(labels, key=lambda label: label != "init"))}
    marks = [
        f"{x}: {' '.join(str(numbers[label]) for label in on)}" for x, on in sorted(labels_by_state(labels).items())
    ]
    files[".lab"] = "\n".join(
        ["# Labels", " ".join(f'{at}="{label}"' for label, at in numbers.items()), *marks, ""]
    ).encode()
    for number, (name, rewards) in enumerate(chain.rewards.items(), start=1):
        prefix, title = str(number) if len(chain.rewards) > 1 else "", f'# Reward structure "{name}"\n'
        states = (f"{x} {value(*ends)}" for x, ends in enumerate(rewards.states.tolist()) if any(ends))
        moves = (
            f"{x} {y} {value(*ends)}"
            for (x, y), ends in zip(rewards.transitions.tolist(), rewards.amounts.tolist(), strict=True)
        )
        files[f"{prefix}.srew"] = text(title + "# State rewards", states)
        files[f"{prefix}.trew"] = text(title + "# Transition rewards", moves)
    named = {
        path if ending == ".tra" else path.with_name(stem + ending + packing): data for ending, data in files.items()
    }
    for stale in set(files_beside(path)) - set(named):
        raise InputError(f"{stale} would be read as part of the new model. Move it, or choose another name.")
    return named


def files_beside(path: Path) -> Iterator[Path]:
    """The other files of the model. `m1.srew` belongs to `m1.tra` if there is one, and otherwise to `m.tra`."""
    stem = re.sub(r"(?i)\.tra(\.gz|\.xz)?$", "", path.name)
    names = sorted(other.name for other in path.parent.iterdir()) if path.parent.is_dir() else []
    for name in names:
        if re.fullmatch(re.escape(stem) + _BESIDE, name) and name.removesuffix(".gz").removesuffix(".xz") not in set(
            names
        ) - {name}:
            own = re.sub(r"\.[st]rew.*$", "", name)
            if own in (stem, name) or not any(other.startswith(own + ".tra") for other in names):
                yield path.with_name(name)


def _split(data: bytes) -> tuple[str, str, int, int]:
    """The leading comments, the first line of data, where the rest starts, and that line's number."""
    head = next(_HEAD.finditer(data))
    return head[1].decode(), head[2].decode().strip(), head.end(), head[1].count(b"\n") + 1


def _labels(text: str, size: int) -> dict[str, Ints]:
    if storm := re.match(r"\s*#DECLARATION(.*?)#END", text, re.DOTALL):
        names, body, line = {name: name for name in storm[1].split()}, text[storm.end() :], storm[0].count("\n")
    else:
        _, head, start, line = _split(data := text.encode())
        body = data[start:].decode()
        names = dict(re.findall(r'(\d+)="([^"]*)"', head))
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


def _add_rewards(rewards: dict[str, Rewards], path: Path, size: int) -> None:
    data, on_states = read_utf8(path), bool(re.search(r"\.(srew|state\.rew)", path.name))
    comments, head, start, line = _split(data)
    has_head = ".rew" not in path.suffixes[-2:]
    lines = Lines(data, 2 - on_states, start * has_head)
    entries = ~(lines.starting(b"#") | lines.is_blank)
    outside = np.maximum(lines.first, lines.second) >= size
    lines.refuse(entries & (~lines.has_value | outside), f"is no reward for states below {size}. Correct it.")
    if has_head and head.split() != [str(size), str(entries.sum())]:
        raise InputError(
            f"Line {line} declares {head[:60]!r}, not {size} states and {entries.sum()} rewards. Check that the file "
            "is whole."
        )
    titled = re.search(r'Reward structure "(.+)"', comments)
    name = titled[1] if titled else "reward" + "".join(re.findall(r"(\d*)\.[st]rew", path.name))
    before, ends = rewards.get(name) or Rewards(np.zeros((size, 2))), lines.ends(entries)
    if on_states:
        np.add.at(before.states, lines.first[entries], ends)
    else:
        before = replace(before, transitions=np.c_[lines.first, lines.second][entries].astype(np.int64), amounts=ends)
    rewards[name] = before.check("The reward", range(size))

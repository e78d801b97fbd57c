"""UMB files: a tar archive of `index.json` and little-endian arrays."""

import io
import json
import tarfile
import warnings
from collections.abc import Container
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, LossWarning
from chainbound.formats.checkers.jumps import Jumps, with_action_rewards
from chainbound.formats.checkers.labels import checker_labels, named_by
from chainbound.formats.checkers.packed_variables import VALUATIONS_FILE, pack_variables, unpack_variables
from chainbound.formats.checkers.repeats import with_mean_amounts
from chainbound.formats.probabilities import Transitions, declared_states
from chainbound.formats.strict_json import parse_json
from chainbound.formats.text import archive_members, naming
from chainbound.numerics.arrays import Floats, Ints

_EXIT_RATES = "state-to-exit-rate.bin"
_SUM_TOLERANCE = 1e-5  # as in PRISM


def read_umb(data: bytes) -> Chain:
    try:
        return Archive(data).chain()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"The archive is no whole UMB file ({type(error).__name__}: {error}). Export it again."
        ) from None


class Archive:
    """A model's arrays, whatever its type. `without` names variables to leave out."""

    def __init__(self, data: bytes, without: Container[str] = ()) -> None:
        self._files = files = archive_members(data)
        with naming("index.json"):
            index = parse_json(files["index.json"].decode())
        if index["format-version"] != 1:
            raise InputError(f"The format-version is {index['format-version']!r}. Export it in version 1.")
        self._system, self._annotations = index["transition-system"], index.get("annotations") or {}
        self._size = size = declared_states(self._system["#states"], "#states")
        self.valuations, self._notes = unpack_variables(index, files, size, without)

    @cached_property
    def labels(self) -> dict[str, Ints]:
        labels = {
            about.get("alias") or key: _members(self._files[f"annotations/aps/{key}/states/values.bin"], self._size)
            for key, about in (self._annotations.get("aps") or {}).items()
        }
        if "state-is-initial.bin" in self._files:
            labels["init"] = _members(self._files["state-is-initial.bin"], self._size)
        return labels

    def choice_owners(self) -> Ints:
        """The state of each choice."""
        return self._owners("state-to-choices.bin", self._size, self._system["#choices"])

    def branches(self) -> Transitions:
        """Their sources are choices."""
        targets = np.frombuffer(self._files["branch-to-target.bin"], "<i8")
        if len(targets) != self._system["#branches"]:
            raise ValueError(f"there are {len(targets)} targets for {self._system['#branches']} branches")
        sources = self._owners("choice-to-branches.bin", self._system["#choices"], len(targets))
        ends = _values(self._files["branch-to-probability.bin"], self._system["branch-probability-type"], len(targets))
        return Transitions(sources, targets, ends)

    def chain(self) -> Chain:
        if (time := self._system["time"]) not in ("discrete", "stochastic"):
            raise InputError(f"Time is {time!r}. Give a chain, whose time is 'discrete' or 'stochastic'.")
        if self._system["#choices"] != self._size:
            raise self._decision_process()
        moves = self.branches()  # first: it refuses more states than the arrays hold
        if (self.choice_owners() != np.arange(self._size)).any():
            raise self._decision_process()
        if time == "stochastic":
            exit_rates = _values(self._files[_EXIT_RATES], self._system["exit-rate-type"], self._size)
            moves = _as_rates(moves, exit_rates)
        chain, rewards, notes = moves.chain(range(self._size), labels=self.labels), {}, list(self._notes)
        for key, about in (self._annotations.get("rewards") or {}).items():
            name, found = about.get("alias") or key, Rewards(np.zeros((self._size, 2)))
            for place in sorted(about["applies-to"]):  # branches first
                data = self._files[f"annotations/rewards/{key}/{place}/values.bin"]
                if place == "branches":
                    found, more = with_mean_amounts(found, moves, _values(data, about["type"], len(moves.targets)))
                    notes += more
                elif place == "choices" and moves.are_rates:
                    found = with_action_rewards(found, moves, _values(data, about["type"], self._size))
                else:
                    found = replace(found, states=found.states + _values(data, about["type"], self._size))
            rewards[name] = found.check(f"The reward {name!r}", chain.states)
        return named_by(replace(chain, rewards=rewards, notes=(*chain.notes, *dict.fromkeys(notes))), self.valuations)

    def _decision_process(self) -> InputError:
        return InputError(
            f"There are {self._system['#choices']} actions in {self._size} states, so this is a decision process and "
            "no chain. Keep one in each state."
        )

    def _owners(self, file: str, owners: int, items: int) -> Ints:
        """For each item, its owner. Without the file of offsets, each owner has one."""
        if file not in self._files and owners == items:
            return np.arange(items)
        offsets = np.frombuffer(self._files[file], "<i8")
        if len(offsets) != owners + 1 or (offsets[0], offsets[-1]) != (0, items) or (offsets[1:] < offsets[:-1]).any():
            raise ValueError(f"{file} does not hold {owners} rows with {items} entries")
        return np.repeat(np.arange(owners), np.diff(offsets))


def _as_rates(moves: Transitions, exit_rates: Floats) -> Transitions:
    if np.diff(moves.ends).any() or np.diff(exit_rates).any():
        raise InputError("The exit rates or their probabilities are intervals. Give intervals of rates as a table.")
    sums = np.bincount(moves.sources, moves.ends[:, 0], len(exit_rates))
    if (wrong := ~(np.abs(sums - 1) <= _SUM_TOLERANCE) & (exit_rates[:, 0] != 0)).any():
        raise InputError(f"The probabilities of state {wrong.argmax()} sum to {sums[wrong][0]}. Make them sum to 1.")
    return replace(moves, ends=moves.ends * exit_rates[moves.sources], are_rates=True)


def _values(data: bytes, kind: dict[str, Any], count: int) -> Floats:
    """Count x 2."""
    name, _, interval = kind["type"].partition("-")
    ends = 2 if interval else 1
    width = (kind.get("size") or (128 if name == "rational" else 64) * ends) // (8 * ends)  # bytes of one number
    if name not in ("double", "int", "uint", "rational") or len(data) != count * ends * width:
        raise ValueError(f"{len(data)} bytes for {count} values of the type {kind}")
    if name == "rational":
        half = width // 2
        terms = [
            int.from_bytes(data[at : at + half], "little", signed=not at % width) for at in range(0, len(data), half)
        ]
        values = np.array([float(Fraction(*pair)) for pair in zip(terms[::2], terms[1::2], strict=True)])
    else:
        values = np.frombuffer(data, f"<{'f' if name == 'double' else name[0]}{width}").astype(float, copy=False)
    return values.reshape(count, 2) if interval else np.broadcast_to(values[:, None], (count, 2))


def _members(bits: bytes, size: int) -> Ints:
    if 8 * len(bits) < size:
        raise ValueError("a label is cut short")
    return np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little"))


def _branches_of(chain: Chain) -> Transitions:
    rows = chain.rows.base
    possible, sources = rows.upper > 0, rows.sources().astype(np.int64)
    ends, tails = np.c_[rows.lower, rows.upper], rows.loop_tails[sources] * (sources == rows.indices)[:, None]
    outward = tails * [-1, 1] > 0
    if outward.any():
        warnings.warn("UMB holds doubles, so the bounds of self-loops are rounded outward.", LossWarning, 4)
        ends = np.where(outward, np.nextafter(ends, [0, 1]), ends)
    return Transitions(sources[possible], rows.indices[possible], ends[possible])


def write_umb(chain: Chain) -> bytes:
    size, labels, jumps = len(chain.states), checker_labels(chain), None if chain.rate is None else Jumps.of(chain)
    if jumps is None:
        moves = _branches_of(chain)
    else:
        moves = Transitions(jumps.sources, jumps.targets, np.c_[jumps.rates / jumps.exit_rates()[jumps.sources]])
    sources, targets = moves.sources, moves.targets
    # Storm takes intervals of rewards only with intervals of probabilities, and PRISM takes none.
    has_exact_rewards = all(each.is_precise() for each in chain.rewards.values())
    is_precise = jumps is not None or (chain.rows.is_precise() and has_exact_rewards)

    def bits(states: Ints) -> bytes:
        mask = np.zeros(-(-size // 64) * 64, bool)
        mask[states] = True
        return np.packbits(mask, bitorder="little").tobytes()

    def kind(exact: bool) -> dict[str, Any]:
        return {"size": 64, "type": "double"} if exact else {"size": 128, "type": "double-interval"}

    def doubles(values: Floats, exact: bool) -> bytes:
        return values[:, : 1 if exact else 2].astype("<f8").tobytes()

    initial = labels.pop("init")
    files = {
        "state-is-initial.bin": bits(initial),
        "choice-to-branches.bin": np.searchsorted(sources, np.arange(size + 1)).astype("<u8").tobytes(),
        "branch-to-target.bin": targets.astype("<u8").tobytes(),
        "branch-to-probability.bin": doubles(moves.ends, is_precise),
    }
    system = {"time": "discrete", "branch-probability-type": kind(is_precise)}
    if jumps is not None:
        system |= {"time": "stochastic", "exit-rate-type": kind(True)}
        files[_EXIT_RATES] = doubles(np.c_[jumps.exit_rates()], True)
    annotations: dict[str, dict[str, Any]] = {"aps": {}, "rewards": {}}
    for at, (label, states) in enumerate(labels.items()):
        annotations["aps"][f"a{at}"] = {"alias": label, "applies-to": ["states"], "type": {"size": 1, "type": "bool"}}
        files[f"annotations/aps/a{at}/states/values.bin"] = bits(states)
    for at, (name, rewards) in enumerate(chain.rewards.items()):
        places, exact = {"states": rewards.states}, rewards.is_precise()
        if len(rewards.amounts) and jumps is not None:
            means, is_alike = jumps.action_rewards(rewards)
            places |= {"choices": means} if is_alike else {"branches": jumps.amounts(rewards)}
        elif len(rewards.amounts):
            places["branches"] = rewards.along(sources, targets)
        annotations["rewards"][f"r{at}"] = {"alias": name, "applies-to": list(places), "type": kind(exact)}
        files |= {
            f"annotations/rewards/r{at}/{place}/values.bin": doubles(values, exact) for place, values in places.items()
        }
    counts = {"#states": size, "#choices": size, "#branches": len(targets), "#initial-states": len(initial)}
    counts |= dict.fromkeys(["#players", "#choice-actions", "#branch-actions", "#observations"], 0)
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "chainbound"},
        "transition-system": system | counts,
        "annotations": {key: value for key, value in annotations.items() if value},
    }
    if chain.space.valuations is not None:
        index["valuations"], files[VALUATIONS_FILE] = pack_variables(chain.space.valuations)
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in {"index.json": json.dumps(index).encode(), **files}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

"""Reading UMB files: a tar archive of `index.json` and little-endian arrays."""

from collections.abc import Container
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.jumps import with_action_rewards
from chainbound.formats.checkers.labels import named_by
from chainbound.formats.checkers.packed_variables import unpack_variables
from chainbound.formats.checkers.repeats import with_mean_amounts
from chainbound.formats.choices import AnyModel, Wanted, coded
from chainbound.formats.probabilities import Transitions, declared_states
from chainbound.formats.strict_json import parse_json
from chainbound.formats.text import archive_members, naming
from chainbound.numerics.arrays import Floats, Ints

EXIT_RATES, ACTIONS = "state-to-exit-rate.bin", "actions/choices"
_SUM_TOLERANCE = 1e-5  # as in PRISM


def read_umb(data: bytes, wanted: Wanted) -> AnyModel:
    try:
        return Archive(data).model(wanted)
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
            index = parse_json(str(files["index.json"], "utf-8"))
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

    def model(self, wanted: Wanted) -> AnyModel:
        if (time := self._system["time"]) not in ("discrete", "stochastic"):
            raise InputError(f"Time is {time!r}. Give a model whose time is 'discrete' or 'stochastic'.")
        if has_actions := (count := self._system["#choices"]) != self._size:
            wanted.admit_actions(f"There are {count} actions in {self._size} states")
        moves = self.branches()  # first: it refuses more states than the arrays hold
        if has_actions or (wanted is Wanted.MDP and time == "discrete" and self._system.get("#players")):
            moves = replace(moves, choices=self._choices())
        elif (self.choice_owners() != np.arange(self._size)).any():
            raise InputError("Some state has no action. If it absorbs, give it one that stays.")
        if time == "stochastic":
            exit_rates = _values(self._files[EXIT_RATES], self._system["exit-rate-type"], self._size)
            moves = _as_rates(moves, exit_rates)
        model, rewards, notes = moves.model(range(self._size), self.labels), {}, list(self._notes)
        for key, about in (self._annotations.get("rewards") or {}).items():
            name, found = about.get("alias") or key, Rewards(np.zeros((self._size, 2)))
            for place in sorted(about["applies-to"]):  # branches first
                data = self._files[f"annotations/rewards/{key}/{place}/values.bin"]
                if place == "branches":
                    found, more = with_mean_amounts(found, moves, _values(data, about["type"], len(moves.targets)))
                    notes += more
                elif place == "choices" and moves.choices:
                    found = replace(found, choices=_values(data, about["type"], count).copy())
                elif place == "choices" and moves.are_rates:
                    found = with_action_rewards(found, moves, _values(data, about["type"], self._size))
                else:
                    found = replace(found, states=found.states + _values(data, about["type"], self._size))
            rewards[name] = found.check(f"The reward {name!r}", model.states, moves.choices or ())
        return named_by(replace(model, rewards=rewards, notes=(*model.notes, *dict.fromkeys(notes))), self.valuations)

    def _choices(self) -> Choices:
        system, files, owners = self._system, self._files, self.choice_owners()
        for is_so, what in [
            (system["time"] != "discrete", "actions in continuous time"),
            (system.get("#players", 1) > 1, "several players"),
            (system.get("#observations"), "hidden states"),
        ]:
            if is_so:
                raise InputError(f"The model has {what}. Give an MDP, which moves in steps and has one controller.")
        numbers = np.frombuffer(files.get(f"{ACTIONS}/values.bin", bytes(4 * len(owners))), "<u4")
        if len(numbers) != len(owners):
            raise ValueError(f"there are {len(numbers)} actions for {len(owners)} choices")
        if (mapping := files.get(f"{ACTIONS}/string-mapping.bin")) is None:
            return Choices.of(range(self._size), owners, [""], np.zeros(len(owners), np.int32))
        strings = bytes(files[f"{ACTIONS}/strings.bin"])
        names, places = coded(strings[a:b].decode() for a, b in pairwise(np.frombuffer(mapping, "<i8").tolist()))
        return Choices.of(range(self._size), owners, names, places[numbers])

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


def _values(data: memoryview, kind: dict[str, Any], count: int) -> Floats:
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


def _members(bits: memoryview, size: int) -> Ints:
    if 8 * len(bits) < size:
        raise ValueError("a label is cut short")
    return np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little"))

"""UMB files: a tar archive of `index.json` and little-endian arrays."""

import io
import json
import tarfile
import warnings
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, LossWarning
from chainbound.formats.checkers.labels import checker_labels
from chainbound.formats.probabilities import Transitions, declared_states
from chainbound.formats.text import archive_members


def read_umb(data: bytes) -> Chain:
    try:
        return _chain(archive_members(data))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(
            f"The archive is no whole UMB file ({type(error).__name__}: {error}). Export it again."
        ) from None


def _chain(files: dict[str, bytes]) -> Chain:
    index = json.loads(files["index.json"])
    system = index["transition-system"]
    if index["format-version"] != 1:
        raise InputError(f"The format-version is {index['format-version']!r}. Export it in version 1.")
    size, branches = declared_states(system["#states"], "#states"), system["#branches"]
    if system["time"] != "discrete":
        raise InputError(f"Time is {system['time']!r}. Give a chain in discrete time.")
    choices = np.frombuffer(files["state-to-choices.bin"], "<u8") if "state-to-choices.bin" in files else None
    if system["#choices"] != size or (choices is not None and (np.diff(choices) != 1).any()):
        raise InputError(
            f"There are {system['#choices']} actions in {size} states, so this is a decision process and no chain. "
            "Keep one in each state."
        )
    targets = np.frombuffer(files["branch-to-target.bin"], "<i8")
    offsets = (
        np.frombuffer(files["choice-to-branches.bin"], "<i8")
        if "choice-to-branches.bin" in files
        else np.arange(len(targets) + 1)
    )
    if (
        len(targets) != branches
        or len(offsets) != size + 1
        or offsets[0]
        or offsets[-1] != branches
        or offsets.min() < 0
        or offsets.max() > branches
    ):
        raise ValueError(f"the arrays do not hold {size} states and {branches} branches")
    sources = np.repeat(np.arange(size), np.diff(offsets))
    ends = _values(files["branch-to-probability.bin"], system["branch-probability-type"], branches)

    annotations = index.get("annotations") or {}
    labels = {
        about.get("alias") or key: _members(files[f"annotations/aps/{key}/states/values.bin"], size)
        for key, about in (annotations.get("aps") or {}).items()
    }
    if "state-is-initial.bin" in files:
        labels["init"] = _members(files["state-is-initial.bin"], size)
    rewards = {}
    for key, about in (annotations.get("rewards") or {}).items():
        name, found = about.get("alias") or key, Rewards(np.zeros((size, 2)))
        for place in about["applies-to"]:
            amounts = _values(
                files[f"annotations/rewards/{key}/{place}/values.bin"],
                about["type"],
                branches if place == "branches" else size,
            )
            if place == "branches":
                found = replace(found, **_on_transitions(sources * size + targets, size, amounts, name))
            else:
                found = replace(found, states=found.states + amounts)
        rewards[name] = found.check(f"The reward {name!r}", range(size))
    return replace(Transitions(sources, targets, ends).chain(range(size), labels=labels), rewards=rewards)


def _on_transitions(keys: Ints, size: int, amounts: Floats, name: str) -> dict[str, Any]:
    unique, first, which = np.unique(keys, return_index=True, return_inverse=True)
    if not np.array_equal(amounts[first][which], amounts, equal_nan=True):
        raise InputError(f"Two branches between the same states differ in the reward {name!r}. Merge them.")
    paid = amounts[first].any(axis=1)
    return {"transitions": np.transpose(np.divmod(unique[paid], size)), "amounts": amounts[first][paid]}


def _values(data: bytes, kind: dict[str, Any], count: int) -> Floats:
    """Count x 2."""
    name, _, interval = kind["type"].partition("-")
    numbers = count * (2 if interval else 1)
    if name == "double":
        values = np.frombuffer(data, "<f8")
    elif name == "rational" and len(data) == numbers * 2 * (width := kind["size"] // (32 if interval else 16)):
        terms = [
            int.from_bytes(data[at : at + width], "little", signed=not at // width % 2)
            for at in range(0, len(data), width)
        ]
        values = np.array([float(Fraction(*pair)) for pair in zip(terms[::2], terms[1::2], strict=True)])
    else:
        raise ValueError(f"{len(data)} bytes of the type {kind}")
    return values.reshape(count, 2) if interval else values.reshape(count, 1).repeat(2, axis=1)


def _members(bits: bytes, size: int) -> Ints:
    if 8 * len(bits) < size:
        raise ValueError("a label is cut short")
    return np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), count=size, bitorder="little"))


def write_umb(chain: Chain) -> bytes:
    rows, size, labels = chain.rows.base, len(chain.states), checker_labels(chain)
    possible, sources = rows.upper > 0, rows.sources().astype(np.int64)
    ends, tails = np.c_[rows.lower, rows.upper], rows.loop_tails[sources] * (sources == rows.indices)[:, None]
    outward = tails * [-1, 1] > 0
    if outward.any():
        warnings.warn("UMB holds doubles, so the bounds of self-loops are rounded outward.", LossWarning, 3)
        ends = np.where(outward, np.nextafter(ends, [0, 1]), ends)
    sources, targets = sources[possible], rows.indices[possible]
    # Storm takes intervals either everywhere or nowhere.
    width = 1 if rows.is_precise() and all(each.is_precise() for each in chain.rewards.values()) else 2
    kind = {"size": 64 * width, "type": "double-interval" if width == 2 else "double"}

    def bits(states: Ints) -> bytes:
        mask = np.zeros(-(-size // 64) * 64, bool)
        mask[states] = True
        return np.packbits(mask, bitorder="little").tobytes()

    def doubles(values: Floats) -> bytes:
        return values[:, :width].astype("<f8").tobytes()

    initial = labels.pop("init")
    files = {
        "state-is-initial.bin": bits(initial),
        "choice-to-branches.bin": np.searchsorted(sources, np.arange(size + 1)).astype("<u8").tobytes(),
        "branch-to-target.bin": targets.astype("<u8").tobytes(),
        "branch-to-probability.bin": doubles(ends[possible]),
    }
    annotations: dict[str, dict[str, Any]] = {"aps": {}, "rewards": {}}
    for at, (label, states) in enumerate(labels.items()):
        annotations["aps"][f"a{at}"] = {"alias": label, "applies-to": ["states"], "type": {"size": 1, "type": "bool"}}
        files[f"annotations/aps/a{at}/states/values.bin"] = bits(states)
    for at, (name, rewards) in enumerate(chain.rewards.items()):
        places = {"states": rewards.states}
        if len(rewards.amounts):
            places["branches"] = rewards.along(sources, targets)
        annotations["rewards"][f"r{at}"] = {"alias": name, "applies-to": list(places), "type": kind}
        files |= {f"annotations/rewards/r{at}/{place}/values.bin": doubles(values) for place, values in places.items()}
    counts = {"#states": size, "#choices": size, "#branches": len(targets), "#initial-states": len(initial)}
    counts |= dict.fromkeys(["#players", "#choice-actions", "#branch-actions", "#observations"], 0)
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "chainbound"},
        "transition-system": {"time": "discrete", "branch-probability-type": kind, **counts},
        "annotations": {key: value for key, value in annotations.items() if value},
    }
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in {"index.json": json.dumps(index).encode(), **files}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

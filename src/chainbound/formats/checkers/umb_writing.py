"""Writing UMB files."""

import io
import json
import tarfile
import warnings
from itertools import accumulate
from typing import Any

import numpy as np

from chainbound.actions.choices import Choices
from chainbound.errors import LossWarning
from chainbound.formats.checkers.jumps import Jumps
from chainbound.formats.checkers.labels import checker_labels
from chainbound.formats.checkers.packed_variables import VALUATIONS_FILE, pack_variables
from chainbound.formats.checkers.umb import ACTIONS, EXIT_RATES
from chainbound.formats.choices import AnyModel, choices_of, row_names, stated_rows
from chainbound.formats.probabilities import Transitions
from chainbound.numerics.arrays import Floats, Ints


def _branches_of(model: AnyModel) -> Transitions:
    rows = stated_rows(model).base
    possible, sources = rows.upper > 0, rows.sources().astype(np.int64)
    is_loop = rows.loop_targets()[sources] == rows.indices
    ends, tails = np.c_[rows.lower, rows.upper], rows.loop_tails[sources] * is_loop[:, None]
    outward = tails * [-1, 1] > 0
    if outward.any():
        warnings.warn("UMB holds doubles, so the bounds of self-loops are rounded outward.", LossWarning, 5)
        ends = np.where(outward, np.nextafter(ends, [0, 1]), ends)
    return Transitions(sources[possible], rows.indices[possible], ends[possible])


def _choice_files(choices: Choices) -> dict[str, bytes]:
    names = [name.encode() for name in choices.actions]
    actions = {
        f"{ACTIONS}/values.bin": choices.codes.astype("<u4").tobytes(),
        f"{ACTIONS}/string-mapping.bin": np.array([*accumulate(map(len, names), initial=0)], "<u8").tobytes(),
        f"{ACTIONS}/strings.bin": b"".join(names),
    }
    return {"state-to-choices.bin": choices.offsets.astype("<u8").tobytes()} | (actions if any(names) else {})


def write_umb(model: AnyModel) -> bytes:
    size, labels, jumps = len(model.states), checker_labels(model), Jumps.of(model)
    choices, n_rows = choices_of(model), len(row_names(model))
    if jumps is None:
        moves = _branches_of(model)
    else:
        moves = Transitions(jumps.sources, jumps.targets, np.c_[jumps.rates / jumps.exit_rates()[jumps.sources]])
    sources, targets = moves.sources, moves.targets
    # Storm takes intervals of rewards only with intervals of probabilities, and PRISM takes none.
    has_exact_rewards = all(each.is_precise() for each in model.rewards.values())
    is_precise = jumps is not None or (stated_rows(model).is_precise() and has_exact_rewards)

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
        "choice-to-branches.bin": np.searchsorted(sources, np.arange(n_rows + 1)).astype("<u8").tobytes(),
        "branch-to-target.bin": targets.astype("<u8").tobytes(),
        "branch-to-probability.bin": doubles(moves.ends, is_precise),
    }
    system = {"time": "discrete", "branch-probability-type": kind(is_precise)}
    if jumps is not None:
        system |= {"time": "stochastic", "exit-rate-type": kind(True)}
        files[EXIT_RATES] = doubles(np.c_[jumps.exit_rates()], True)
    annotations: dict[str, dict[str, Any]] = {"aps": {}, "rewards": {}}
    for at, (label, states) in enumerate(labels.items()):
        annotations["aps"][f"a{at}"] = {"alias": label, "applies-to": ["states"], "type": {"size": 1, "type": "bool"}}
        files[f"annotations/aps/a{at}/states/values.bin"] = bits(states)
    for at, (name, rewards) in enumerate(model.rewards.items()):
        places, exact = {"states": rewards.states}, rewards.is_precise()
        if rewards.choices.any():
            places["choices"] = rewards.choices
        if len(rewards.amounts) and jumps is not None:
            means, is_alike = jumps.action_rewards(rewards)
            places |= {"choices": means} if is_alike else {"branches": jumps.amounts(rewards)}
        elif len(rewards.amounts):
            places["branches"] = rewards.along(sources, targets)
        annotations["rewards"][f"r{at}"] = {"alias": name, "applies-to": list(places), "type": kind(exact)}
        files |= {
            f"annotations/rewards/r{at}/{place}/values.bin": doubles(values, exact) for place, values in places.items()
        }
    counts = {"#states": size, "#choices": n_rows, "#branches": len(targets), "#initial-states": len(initial)}
    counts |= dict.fromkeys(["#players", "#choice-actions", "#branch-actions", "#observations"], 0)
    if choices is not None:
        counts |= {"#players": 1, "#choice-actions": len(choices.actions) * any(choices.actions)}
        files |= _choice_files(choices)
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": "chainbound"},
        "transition-system": system | counts,
        "annotations": {key: value for key, value in annotations.items() if value},
    }
    if model.space.valuations is not None:
        index["valuations"], files[VALUATIONS_FILE] = pack_variables(model.space.valuations)
    with io.BytesIO() as buffer:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in {"index.json": json.dumps(index).encode(), **files}.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

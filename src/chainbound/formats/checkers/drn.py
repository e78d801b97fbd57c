"""Storm's DRN files."""

import re
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import groupby, pairwise, repeat

import numpy as np

from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError, LossWarning, listing
from chainbound.formats.checkers.jumps import Jumps, with_action_rewards
from chainbound.formats.checkers.labels import checker_labels, labels_by_state, named_by
from chainbound.formats.checkers.lines import Lines
from chainbound.formats.checkers.printed_variables import drn_comments, read_drn_comments
from chainbound.formats.probabilities import declared_states, double_ends, printed_entries

_MODEL = re.compile(rb"^[ \t]*@model[ \t\r]*(?:\n|$)", re.MULTILINE)
_LABEL_OR_REWARDS = re.compile(r'"([^"]*)"|\[((?:[^\[\]]|\[[^\[\]]*\])*)\]|//.*|([^\s\[]+)')
_REWARD = re.compile(r"\[[^\]]*\]|[^,\s]+")
_EXIT_TOLERANCE = 1e-5  # relative; six printed digits stay within it


def read_drn(data: bytes) -> Chain:
    start = _MODEL.search(data)
    if start is None:
        raise InputError("The line '@model' is missing. Check that this is a whole DRN file.")
    header = data[: start.end()].decode().splitlines()
    size, names_line, are_rates = _read_header(header)
    lines = Lines(data, 1, start.end())
    is_state, is_action = lines.starting(b"state"), lines.starting(b"action")
    state = is_state.cumsum(dtype=np.int32) - 1
    is_entry = lines.has_value & (state >= 0)
    lines.refuse(
        ~(is_state | ((is_action | is_entry) & (state >= 0)) | lines.starting(b"//") | lines.is_blank),
        "is no state, action or transition. Correct or remove it.",
    )
    lines.refuse(
        is_state & ((lines.first != state) | (state >= size)), f"is out of place. List states 0 to {size - 1} in order."
    )
    lines.refuse_among(
        is_action,
        np.diff(state[is_action], prepend=-1) == 0,
        "is a second action, so this is a decision process and no chain. Keep one in each state.",
    )
    if is_state.sum() < size:
        raise InputError(f"The file ends after {is_state.sum()} of its {size} states. Check that it is whole.")
    for at, rest in lines.rests(is_entry):
        lines.refuse((np.arange(len(state)) == at) & (not rest.strip().startswith("//")), "has more than one value.")

    annotated = list(lines.rests(is_state | is_action))
    parsed: dict[str, tuple[list[str], list[tuple[float, float]]]] = {}
    for at, rest in annotated:
        if rest not in parsed:
            parsed[rest] = _annotations(rest, lines.first_line + at)
    reward_names = _reward_names(names_line, next((len(values) for _, values in parsed.values() if values), 0))
    labels, amounts = defaultdict(list), np.zeros((len(reward_names), 2, size, 2))  # on states, and actions
    exit_rates = np.full(size, np.nan)
    for at, rest in annotated:
        names, values = parsed[rest]
        for name in names if is_state[at] else ():
            if are_rates and name.startswith("!"):
                exit_rates[state[at]] = double_ends(name[1:], lines.first_line + at)[0]
            else:
                labels[name].append(state[at])
        if values and len(values) != len(reward_names):
            lines.refuse(
                np.arange(len(state)) == at, f"needs {len(reward_names)} rewards, one for each in @reward_models."
            )
        if any(map(any, values)):
            amounts[:, int(are_rates and is_action[at]), state[at]] += values
    moves = replace(lines.transitions(is_entry, state, lines.first), are_rates=are_rates)
    chain = moves.chain(range(size), labels={k: np.array(v) for k, v in labels.items()})
    if are_rates:
        is_off = np.abs(np.bincount(moves.sources, moves.ends[:, 0], size) - exit_rates) > _EXIT_TOLERANCE * exit_rates
        lines.refuse_among(is_state, is_off, "has an exit rate that is not the sum of its rates. Make them agree.")
    rewards = {
        name: with_action_rewards(Rewards(own), moves, by_jump).check(f"The reward {name!r}", chain.states)
        for name, (own, by_jump) in zip(reward_names, amounts, strict=True)
    }
    return named_by(replace(chain, rewards=rewards), read_drn_comments(data, start.end(), size))


def write_drn(chain: Chain) -> bytes:
    jumps = None if chain.rate is None else Jumps.of(chain)
    for name, rewards in chain.rewards.items():
        if (len(rewards.amounts) and jumps is None) or not rewards.is_precise() or len(name.split()) != 1:
            raise InputError(
                f"DRN holds only exact rewards on states, named in one word, which {name!r} is not. Write UMB, or "
                "drop the rewards."
            )
    precise, size, labels = chain.rows.is_precise(), len(chain.states), labels_by_state(checker_labels(chain))
    amounts = np.array([rewards.states[:, 0] for rewards in chain.rewards.values()]).T.tolist()
    lines = [
        f"@type: {'CTMC' if jumps else 'DTMC'}",
        f"@value_type: double{'' if precise else '-interval'}\n@parameters\n\n@reward_models",
        f"{' '.join(chain.rewards)}\n@nr_states\n{size}\n@nr_choices\n{size}\n@model",
    ]
    comments = repeat("") if chain.space.valuations is None else drn_comments(chain.space.valuations)
    exits, actions = ([""] * size,) * 2 if jumps is None else _exits_and_actions(chain, jumps)
    for state, entries in groupby(
        printed_entries(chain) if jumps is None else jumps.printed(), key=lambda entry: entry[0]
    ):
        names = "".join(f" {name}" if re.fullmatch(r"\w+", name) else f' "{name}"' for name in labels.get(state, ()))
        own = f" {amounts[state]}" if amounts else ""
        lines.append(f"state {state}{exits[state]}{own}{names}\n{next(comments)}\taction 0{actions[state]}")
        lines += (f"\t\t{to} : {low if precise else f'[{low}, {high}]'}" for _, to, low, high in entries)
    return "\n".join([*lines, ""]).encode()


def _exits_and_actions(chain: Chain, jumps: Jumps) -> tuple[list[str], list[str]]:
    """What continuous time adds to each state's line, and to its action's."""
    found = {name: jumps.action_rewards(rewards) for name, rewards in chain.rewards.items()}
    if mixed := [name for name, (_, is_alike) in found.items() if not is_alike]:
        message = f"DRN holds one reward for all jumps from a state, so those of {listing(mixed)} become their mean."
        warnings.warn(message, LossWarning, 4)
    amounts = np.array([means[:, 0] for means, _ in found.values()]).T.tolist()
    exits = [f" !{rate!r}" for rate in jumps.exit_rates().tolist()]
    return exits, [f" {each}" for each in amounts] or [""] * len(exits)


def _annotations(rest: str, line: int) -> tuple[list[str], list[tuple[float, float]]]:
    found = _LABEL_OR_REWARDS.findall(rest)
    values = [double_ends(value, line) for _, rewards, _ in found for value in _REWARD.findall(rewards)]
    return [quoted or bare for quoted, _, bare in found if quoted or bare], values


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


def _read_header(lines: list[str]) -> tuple[int, str, bool]:
    """Returns a chain's number of states, the line that names its rewards, and whether it has rates."""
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
        raise InputError(f"The @type is {header.get('@type')!r}. Give a chain: DTMC, IDTMC or CTMC.")
    if header.get("@parameters"):
        raise InputError(f"The model has the parameters {header['@parameters']!r}. Export it with values for them.")
    names = header.get("@reward_models", "")
    spaced = (b for a, b in pairwise(lines) if a.strip() == "@reward_models" and b.strip() == names)
    return declared_states(header.get("@nr_states", ""), "@nr_states"), next(spaced, names), kind == "CTMC"

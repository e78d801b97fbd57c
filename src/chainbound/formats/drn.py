"""Storm's DRN files."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from chainbound.arrays import Floats
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.formats.probabilities import Transitions
from chainbound.formats.text import lines_of

MAX_STATES = 50_000_000

_STATE = re.compile(r"state\s+(\d{1,18})(?:\s+(.*))?")
_LABEL_OR_REWARD = re.compile(r'"([^"]*)"|\[(?:[^\[\]]|\[[^\[\]]*\])*\]|([^\s\[]+)')
_Lines = Iterator[tuple[int, str]]


def read_drn(text: str) -> Chain:
    lines = enumerate(map(str.strip, lines_of(text)), start=1)
    size = _read_header(lines)
    transitions, labels = Transitions(), defaultdict(list)
    state, actions = -1, 0
    for number, line in lines:
        target, colon, value = line.partition(":")
        if colon and target.rstrip().isdecimal() and state >= 0:
            if len(target) > 18 or int(target) >= size:
                raise InputError(
                    f"Line {number}: there is no state {target[:20].strip()}. Number them 0 to {size - 1}."
                )
            transitions.add(number, state, int(target), value.partition("//")[0].strip())
        elif line.startswith("action"):
            actions += 1
            if actions > 1:
                raise InputError(
                    f"Line {number}: state {state} has a second action, so this is a decision process and no "
                    "chain. Keep one action in each state."
                )
        elif match := _STATE.fullmatch(line):
            state, actions = state + 1, 0
            if int(match[1]) != state or state >= size:
                raise InputError(f"Line {number}: state {match[1]} is out of place. List 0 to {size - 1} in order.")
            for quoted, bare in _LABEL_OR_REWARD.findall(match[2] or ""):
                if bare.startswith("//"):
                    break
                if quoted or bare:
                    labels[quoted or bare].append(state)
        elif line and not line.startswith("//"):
            raise InputError(f"Line {number}: {line[:60]!r} is no state, action or transition. Correct or remove it.")
    if state + 1 < size:
        raise InputError(f"The file ends after {state + 1} of its {size} states. Check that it is whole.")
    return transitions.chain(range(size), _half_digit, {name: np.array(on) for name, on in labels.items()})


def _read_header(lines: _Lines) -> int:
    """Check that the file holds a chain, and return its number of states."""
    header: dict[str, str] = {}
    key = None
    for number, line in lines:
        if line == "@model":
            break
        if line.startswith("@"):
            key, _, header_value = line.partition(":")
            header[key] = header_value.strip()
        elif line and not line.startswith("//"):
            if key is None:
                raise InputError(f"Line {number}: {line[:60]!r} is no DRN header. Start with '@type: DTMC'.")
            header[key] = header[key] or line
    else:
        raise InputError("The line '@model' is missing. Check that this is a whole DRN file.")
    if header.get("@type", "").upper() not in ("DTMC", "IDTMC", "MDP", "IMDP"):
        raise InputError(f"The @type is {header.get('@type')!r}. Give a chain in discrete time: DTMC or IDTMC.")
    if header.get("@parameters"):
        raise InputError(f"The model has the parameters {header['@parameters']!r}. Export it with values for them.")
    size = header.get("@nr_states", "")
    if not (size.isdecimal() and len(size) < 18 and 0 < int(size) <= MAX_STATES):
        raise InputError(f"@nr_states is {size[:20]!r}. Give a number from 1 to the limit of {MAX_STATES:,}.")
    return int(size)


def _half_digit(values: Floats) -> Floats:
    """Storm prints a fixed number of significant digits, at least 6, and drops trailing zeros."""
    mantissas = (np.format_float_scientific(value).partition("e")[0] for value in np.unique(values)[:10_000])
    digits = max(6, *(len(mantissa) - 1 for mantissa in mantissas))
    return np.asarray(0.5 * 10.0 ** (np.floor(np.log10(values)) + 1 - digits))

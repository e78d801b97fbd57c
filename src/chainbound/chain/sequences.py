"""Counting the transitions in sequences of states."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chainbound.checks import real_array, refuse
from chainbound.errors import InputError


class Counts(NamedTuple):
    """The first two arguments of `Chain.from_counts`."""

    counts: Any
    states: list[Hashable]


def count_transitions(sequences: Iterable[Iterable[Hashable]], weights: ArrayLike | None = None) -> Counts:
    """How often each state follows each other, with each sequence counted `weights` times.

    States are in order of first appearance. None or NaN is a gap, across which nothing is counted.
    """
    positions: dict[Hashable, int] = {}
    codes, lengths = list[int](), []
    for sequence in sequences:
        if not isinstance(sequence, Iterable):
            raise InputError(f"{sequence!r} is no sequence. Put a single sequence in a list of its own.")
        before = len(codes)
        codes += (
            -1 if name is None or name != name else positions.setdefault(name, len(positions)) for name in sequence
        )
        codes.append(-1)
        lengths.append(len(codes) - before)
    each = np.ones(len(lengths)) if weights is None else real_array(weights, "The weights", 1)
    refuse(each, each < 0, "The weights", "Give weights of at least 0.")
    if len(each) != len(lengths) or not positions:
        raise InputError(
            f"There are {len(lengths)} sequences, {len(positions)} states and {len(each)} weights. Give one weight a "
            "sequence, and some states."
        )
    sources, targets = np.array(codes[:-1]), np.array(codes[1:])
    moves, size = (sources >= 0) & (targets >= 0), len(positions)
    counts = sparse.csr_array((np.repeat(each, lengths)[:-1][moves], (sources[moves], targets[moves])), (size, size))
    return Counts(counts, list(positions))

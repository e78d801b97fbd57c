"""A policy: one extreme distribution for each row."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.exact import two_sum
from chainbound.kernels import device, kernel, signed
from chainbound.rows.extremes import maximise, still_best
from chainbound.rows.table import UNCHECKED, Rows, Scratch


class Policy(NamedTuple):
    """The mass on each entry of the rows, and the optimiser's mark for it."""

    masses: Floats
    marks: Ints


def empty_policy(rows: Rows) -> Policy:
    return Policy(np.zeros(len(rows.indices)), np.full(len(rows.indices), UNCHECKED, np.uint8))


@kernel
def choose_all(rows: Rows, states: Ints, worth: Floats, policy: Policy, scratch: Scratch) -> None:
    """Give each of `states` the distribution with the largest expected `worth`."""
    for state in states:
        choose(rows, signed(state), worth, policy, scratch)


@device
def choose(rows: Rows, state: int, worth: Floats, policy: Policy, scratch: Scratch) -> float:
    """Returns the optimiser's doubt."""
    start = signed(rows.indptr[state])
    width = rows.indptr[state + 1] - start
    for i in range(width):
        scratch.gains[i] = worth[rows.indices[start + i]]
    if still_best(policy.marks, start, width, scratch.gains):
        return 0.0
    doubt = maximise(rows, state, scratch)
    adopt(policy, start, width, scratch)
    return doubt


@device
def adopt(policy: Policy, start: int, width: int, scratch: Scratch) -> None:
    """Store the distribution that the optimiser just found."""
    for i in range(width):
        policy.masses[start + i] = scratch.masses[i]
        policy.marks[start + i] = scratch.marks[i]


@device
def expectation(masses: Floats, start: int, width: int, gains: Floats) -> tuple[float, float]:
    """The expected gain, with the error of two roundings a term, and the expected absolute gain."""
    total = correction = magnitude = 0.0
    for i in range(width):
        term = masses[start + i] * gains[i]
        total, lost = two_sum(total, term)
        correction += lost
        magnitude += abs(term)
    return total + correction, magnitude

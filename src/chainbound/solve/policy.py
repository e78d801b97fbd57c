"""A policy: one extreme distribution for each row."""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, unshared
from chainbound.numerics.exact import new_spill, two_sum
from chainbound.numerics.kernels import device, kernel, reordering_device, signed
from chainbound.rows.extremes import maximise
from chainbound.rows.intervals import fill_member
from chainbound.rows.table import BLANK, ONLY, UNCHECKED, Rows, Scratch, sense_at


class Policy(NamedTuple):
    """The mass on each entry of the rows, and the optimiser's mark for it."""

    masses: Floats
    marks: Ints

    def copy(self) -> Policy:
        return Policy(masses=self.masses.copy(), marks=self.marks.copy())


NO_POLICY = Policy(masses=np.empty(0), marks=np.empty(0, np.uint8))


def empty_policy(rows: Rows) -> Policy:
    return Policy(unshared(len(rows.indices), fill=0), unshared(len(rows.indices), np.uint8, fill=UNCHECKED | BLANK))


def only_policy(rows: Rows, outflow: Floats | None = None) -> Policy:
    """The policy of precise rows. This can also note each state's outflow."""
    masses = np.empty(len(rows.indices))
    _fill_members(rows, masses, np.empty(rows.n_nodes) if outflow is None else outflow, new_spill())
    return Policy(masses, np.full(len(masses), ONLY, np.uint8))


def first_policy(rows: Rows) -> Policy:
    return only_policy(rows) if rows.is_precise() else empty_policy(rows)


@kernel
def _fill_members(rows: Rows, masses: Floats, outflow: Floats, spill: Floats) -> None:
    for state in range(len(outflow)):
        start = signed(rows.indptr[state])
        loop = fill_member(rows, state, masses, start, spill)
        outflow[state] = outflow_of(masses, start, rows.indptr[state + 1] - start, loop)


@kernel
def choose_all(
    rows: Rows, nodes: Ints, values: Floats, sense: float, policy: Policy, outflow: Floats, scratch: Scratch
) -> None:
    """Give each of `nodes` its best row for these values, and note its outflow."""
    for node in nodes:
        start = signed(rows.indptr[node])
        width, loop, sign = rows.indptr[node + 1] - start, -1, sense_at(rows, node, sense)
        for i in range(width):
            scratch.gains[i] = sign * values[rows.indices[start + i]]
            loop = i if rows.indices[start + i] == node else loop
        maximise(rows, signed(node), scratch)
        adopt(policy, start, width, scratch)
        outflow[node] = outflow_of(policy.masses, start, width, loop)


@device
def is_blank(policy: Policy, start: int) -> bool:
    return bool(policy.marks[start] & BLANK)


@device
def outflow_of(masses: Floats, start: int, width: int, loop: int) -> float:
    """The mass that leaves a state, without cancellation."""
    staying = masses[start + loop] if loop >= 0 else 0.0
    outflow = 1 - staying if staying < 0.5 else 0.0
    for i in range(0 if outflow else width):
        outflow += 0.0 if i == loop else masses[start + i]
    return outflow


@device
def adopt(policy: Policy, start: int, width: int, scratch: Scratch) -> None:
    """Store the distribution that the optimiser just found."""
    for i in range(width):
        policy.masses[start + i] = scratch.masses[i]
        policy.marks[start + i] = scratch.marks[i]


@device
def expectation(masses: Floats, start: int, width: int, gains: Floats, is_compensated: bool) -> tuple[float, float]:
    """The expected gain, with the error that `sum_roundings` gives, and the expected absolute gain."""
    total = correction = magnitude = 0.0
    for i in range(width):
        term = masses[np.uint64(start + i)] * gains[i]
        total, lost = two_sum(total, term) if is_compensated else (total + term, 0.0)
        correction += lost
        magnitude += abs(term)
    return total + correction, magnitude


@reordering_device
def quick_expectation(masses: Floats, start: int, width: int, gains: Floats) -> tuple[float, float]:
    """As `expectation` without compensation, in vectors, which pays on wide rows."""
    total = magnitude = 0.0
    for i in range(width):
        term = masses[np.uint64(start + i)] * gains[i]
        total, magnitude = total + term, magnitude + abs(term)
    return total, magnitude

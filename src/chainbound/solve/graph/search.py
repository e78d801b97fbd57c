"""Searches on the graph of possible transitions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Ints, Mask
from chainbound.numerics.kernels import device, kernel, signed, unsigned
from chainbound.numerics.prefetch import prefetch
from chainbound.rows.table import Rows

_AHEAD = 8


class Predecessors(NamedTuple):
    """For each state, the edges into it: their sources in rising order, and their places in the rows."""

    indptr: Ints
    sources: Ints
    entries: Ints


@dataclass(frozen=True)
class Graph:
    rows: Rows
    leaders: Ints | None = None
    """If sets of states were collapsed: the state that stands for each one's members, or -1."""

    @cached_property
    def into(self) -> Predecessors:
        return predecessors(self.rows)


def predecessors(rows: Rows) -> Predecessors:
    return transposed(rows.indptr, rows.indices, rows.upper > 0)


def transposed(indptr: Ints, indices: Ints, present: Mask) -> Predecessors:
    size = np.count_nonzero(present)
    result = Predecessors(np.zeros(len(indptr) + 1, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32))
    _transpose(indptr, indices, present, result)
    return result._replace(indptr=result.indptr[:-1])


def distances(into: Predecessors, goal: Mask, moving: Mask) -> Ints:
    """The fewest steps to `goal` by way of the `moving` nodes, or -1."""
    distance = goal.astype(np.int32) - np.int32(1)
    _search(into, moving, distance, np.empty(len(goal), np.uint32))
    return distance


@kernel
def _transpose(indptr: Ints, indices: Ints, present: Mask, result: Predecessors) -> None:
    ends = result.indptr  # two places ahead while counting, one while filling, and then in place
    for entry in range(len(indices)):
        ends[unsigned(indices[entry] + 2)] += present[entry]
    for state in range(2, len(ends)):
        ends[state] += ends[state - 1]
    for state in range(len(indptr) - 1):
        for entry in range(unsigned(indptr[state]), unsigned(indptr[state + 1])):
            if present[entry]:
                at = ends[unsigned(indices[entry] + 1)]
                ends[unsigned(indices[entry] + 1)] = at + 1
                result.sources[at] = state
                result.entries[at] = entry


@kernel
def _search(into: Predecessors, moving: Mask, distance: Ints, queue: Ints) -> None:
    head = tail = 0
    for state in range(len(distance)):
        queue[unsigned(tail)] = state
        tail += distance[state] == 0
    while head < tail:
        look_ahead(into, queue, head, tail)
        reached = unsigned(queue[unsigned(head)])
        head += 1
        for edge in range(unsigned(into.indptr[reached]), unsigned(into.indptr[reached + unsigned(1)])):
            source = into.sources[edge]
            if distance[source] < 0 and moving[source]:
                distance[source], queue[unsigned(tail)] = distance[reached] + 1, source
                tail += 1


@device
def look_ahead(into: Predecessors, queue: Ints, head: int, tail: int) -> None:
    """Fetch the edges into the states that come soon in a queue."""
    if head + 2 * _AHEAD < tail:
        prefetch(into.indptr, signed(queue[unsigned(head + 2 * _AHEAD)]))
        prefetch(into.sources, signed(into.indptr[queue[unsigned(head + _AHEAD)]]))

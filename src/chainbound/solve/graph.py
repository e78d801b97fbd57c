"""Searches on the graph of possible transitions."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Ints, Mask
from chainbound.kernels import kernel
from chainbound.rows.table import Rows


class Predecessors(NamedTuple):
    """For each state, the edges into it: their sources in rising order, and their places in the rows."""

    indptr: Ints
    sources: Ints
    entries: Ints


class Components(NamedTuple):
    """Strongly connected components. Each comes after all those that it can reach."""

    label: Ints
    """Each state's component, or -1."""
    order: Ints
    """The states, component by component."""
    starts: Ints
    """Where each component starts in `order`, and where the last one ends."""

    def alone(self) -> Mask:
        """For each place in `order`, whether that state is a component by itself."""
        sizes = np.diff(self.starts)
        return np.repeat(sizes == 1, sizes)


def predecessors(rows: Rows) -> Predecessors:
    return transposed(rows.indptr, rows.indices, rows.upper > 0)


def transposed(indptr: Ints, indices: Ints, present: Mask) -> Predecessors:
    size = np.count_nonzero(present)
    result = Predecessors(np.zeros(len(indptr) + 1, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32))
    _transpose(indptr, indices, present, result)
    return result._replace(indptr=result.indptr[:-1])


def distances(into: Predecessors, goal: Mask, through: Mask) -> Ints:
    """The fewest steps to `goal` by way of `through`, or -1."""
    distance = goal.astype(np.int32) - np.int32(1)
    _search(into, through, distance, np.empty(len(goal), np.uint32))
    return distance


def components(rows: Rows, among: Mask) -> Components:
    """The components of the graph on the states `among`."""
    size = len(among)
    result = Components(
        np.full(size, -1, np.int32),
        np.empty(np.count_nonzero(among), np.uint32),
        np.zeros(size + 2, np.int64),
    )
    count = _tarjan(rows, among, result, np.zeros((5, size), np.uint32))
    return result._replace(starts=result.starts[: count + 1].copy())


@kernel
def _transpose(indptr: Ints, indices: Ints, present: Mask, result: Predecessors) -> None:
    ends = result.indptr  # two places ahead while counting, one while filling, and then in place
    for entry in range(len(indices)):
        ends[indices[entry] + 2] += present[entry]
    for state in range(2, len(ends)):
        ends[state] += ends[state - 1]
    for state in range(len(indptr) - 1):
        for entry in range(indptr[state], indptr[state + 1]):
            if present[entry]:
                at = ends[indices[entry] + 1]
                ends[indices[entry] + 1] = at + 1
                result.sources[at] = state
                result.entries[at] = entry


@kernel
def _search(into: Predecessors, through: Mask, distance: Ints, queue: Ints) -> None:
    head = tail = 0
    for state in range(len(distance)):
        if distance[state] == 0:
            queue[tail] = state
            tail += 1
    while head < tail:
        reached = queue[head]
        head += 1
        for edge in range(into.indptr[reached], into.indptr[reached + 1]):
            source = into.sources[edge]
            if distance[source] < 0 and through[source]:
                distance[source] = distance[reached] + 1
                queue[tail] = source
                tail += 1


@kernel
def _tarjan(rows: Rows, among: Mask, result: Components, work: Ints) -> int:
    """Tarjan's algorithm without recursion. Returns the number of components."""
    visit, lowest, next_entry, path, pending = work[0], work[1], work[2], work[3], work[4]
    label, order, starts = result
    visits = count = waiting = 0
    for root in range(len(among)):
        if visit[root] or not among[root]:
            continue
        depth = 0
        path[0] = root
        while depth >= 0:
            state = path[depth]
            if not visit[state]:
                visits += 1
                visit[state] = lowest[state] = visits
                next_entry[state] = rows.indptr[state]
                pending[waiting] = state
                waiting += 1
            for entry in range(next_entry[state], rows.indptr[state + 1]):
                successor = rows.indices[entry]
                if label[successor] < 0 and among[successor] and rows.upper[entry] > 0:
                    if not visit[successor]:
                        next_entry[state] = entry  # look at this edge again on the way back
                        depth += 1
                        path[depth] = successor
                        break
                    lowest[state] = min(lowest[state], lowest[successor])
            else:
                depth -= 1
                if lowest[state] == visit[state]:
                    while label[state] < 0:
                        waiting -= 1
                        label[pending[waiting]] = count
                        starts[count + 2] += 1
                    count += 1
    for component in range(2, count + 2):
        starts[component] += starts[component - 1]
    for member in range(len(among)):  # keeps the user's order within a component, which is often banded
        if label[member] >= 0:
            order[starts[label[member] + 1]] = member
            starts[label[member] + 1] += 1
    return count

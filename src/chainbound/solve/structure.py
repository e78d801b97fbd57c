"""What the row sets decide without arithmetic on values: where a probability is exactly 0 or 1."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.exact import ULP
from chainbound.kernels import kernel, signed
from chainbound.rows.intervals import Rows, Scratch, interval_rows, maximise, scratch_for
from chainbound.solve.graph import Predecessors, components, distances, predecessors
from chainbound.workers import checkpoint


class Decided(NamedTuple):
    """Where the least, or the greatest, probability of hitting a target is exactly 0 and exactly 1."""

    never: Mask
    surely: Mask
    rows: Rows
    """Rows with the same extreme probabilities, under which no other state stays undecided for ever."""
    into: Predecessors


class Reachability:
    """How a chain can reach `target`, moving only from the states `through`."""

    def __init__(self, rows: Rows, target: Mask, through: Mask) -> None:
        checkpoint("Analysing the structure")
        self.rows, self.target, self.through = rows, target, through
        self.into = predecessors(rows)
        self.distance = distances(self.into, target, through)
        self.graph_is_fixed = not rows.edges_can_vanish()

    def decided(self, sense: int) -> Decided:
        """For the greatest probability if `sense` is 1, and for the least if it is -1."""
        rows, into, never = self.rows, self.into, self.distance < 0
        if self.graph_is_fixed or sense < 0:
            if not self.graph_is_fixed:
                never = ~_forced(rows, into, self.target, self.through)
            return Decided(never, distances(into, never, self.through) < 0, rows, into)
        rows, into = without_end_components(rows, into, self.through & ~never)
        return Decided(never, ~_forced(rows, into, never, self.through), rows, into)


def without_end_components(rows: Rows, into: Predecessors, among: Mask) -> tuple[Rows, Predecessors]:
    """Collapse each largest set of states that the chain can both stay in for ever and move around in."""
    group: Ints = among.astype(np.int32) - np.int32(1)
    _expel(rows, into, group, among)
    while (group >= 0).any():
        checkpoint("Looking for loops that can last for ever")
        group = components(rows, group >= 0).label
        if not _expel(rows, into, group, among):
            rows = collapsed(rows, group)
            return rows, predecessors(rows)
    return rows, into


def collapsed(rows: Rows, group: Ints) -> Rows:
    """Rows in which each group (not -1) moves to one member, which may take any of the group's exits."""
    size, sources = rows.n_states, rows.sources()
    members = np.flatnonzero(group >= 0)
    leader = np.empty(group.max() + 1, np.int64)
    leader[group[members]] = members
    followers = members[leader[group[members]] != members]

    own = group[sources]
    kept = own < 0
    leaving = ~kept & (group[rows.indices] != own) & (rows.upper > 0)
    exit_sources, exit_targets = np.divmod(np.unique(leader[own[leaving]] * size + rows.indices[leaving]), size)

    sources = np.concatenate([sources[kept], followers, exit_sources])
    targets = np.concatenate([rows.indices[kept], leader[group[followers]], exit_targets])
    lower = np.concatenate([rows.lower[kept], np.ones(len(followers)), np.zeros(len(exit_sources))])
    upper = np.concatenate([rows.upper[kept], np.ones(len(followers) + len(exit_sources))])
    order = np.argsort(sources, kind="stable")
    tails = np.where(group[:, None] < 0, rows.loop_tails, 0.0)
    return interval_rows(size, sources[order], targets[order], lower[order], upper[order], tails)


def _forced(rows: Rows, into: Predecessors, goal: Mask, through: Mask) -> Mask:
    """The states from which every choice of rows reaches `goal` with some probability."""
    group = -goal.astype(np.int32)
    _expel(rows, into, group, through)
    return group < 0


def _expel(rows: Rows, into: Predecessors, group: Ints, movable: Mask) -> int:
    """Move to group -1 each state that cannot stay in its own group, until all can. Returns how many."""
    size = len(group)
    return _expel_all(rows, into, group, movable, np.empty(size), np.empty(size, np.uint32), scratch_for(rows))


@kernel
def _expel_all(
    rows: Rows, into: Predecessors, group: Ints, movable: Mask, spare: Floats, queue: Ints, scratch: Scratch
) -> int:
    head = tail = 0
    for state in range(len(group)):
        if movable[state] and group[state] >= 0 and not _can_stay(rows, state, group, spare, scratch):
            group[state] = -1
            queue[tail] = state
            tail += 1
    while head < tail:
        expelled = queue[head]
        head += 1
        for edge in range(into.indptr[expelled], into.indptr[expelled + 1]):
            state, entry = signed(into.sources[edge]), into.entries[edge]
            if movable[state] and group[state] >= 0:
                spare[state] -= rows.upper[entry]
                if rows.lower[entry] > 0 or (spare[state] < 0 and not _can_stay(rows, state, group, spare, scratch)):
                    group[state] = -1
                    queue[tail] = state
                    tail += 1
    return tail


@kernel
def _can_stay(rows: Rows, state: int, group: Ints, spare: Floats, scratch: Scratch) -> bool:
    """Whether a row can keep all of its mass in its group.

    `spare` gets how much room the group can surely lose before the question must be asked again.
    """
    start = signed(rows.indptr[state])
    width = rows.indptr[state + 1] - start
    room = 0.0
    for i in range(width):
        inside = group[rows.indices[start + i]] == group[state]
        if not inside and rows.lower[start + i] > 0:
            return False
        scratch.gains[i] = inside
        room += rows.upper[start + i] * inside
    doubt = 4 * width * ULP * max(room, 1.0)
    spare[state] = room - 1 - doubt
    if abs(room - 1) > doubt:
        return bool(room > 1)
    maximise(rows, state, scratch)
    escaping = 0.0
    for i in range(width):
        escaping += scratch.masses[i] * (1 - scratch.gains[i])
    return escaping == 0

"""What the row sets decide without arithmetic on values: where a probability is exactly 0 or 1."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import kernel, pasted, signed, unsigned
from chainbound.numerics.rounding import TINIEST
from chainbound.rows.extremes import can_stay
from chainbound.rows.table import CHOICE, Edges, Rows, Scratch, scratch_for
from chainbound.runtime.workers import checkpoint
from chainbound.solve.graph.components import components, outlook
from chainbound.solve.graph.search import Graph, Predecessors, distances, look_ahead

# How a row bears the loss of an edge: it has to be asked, it never can, or it can while it has another.
_ASKED, _RIGID, _COUNTED = 1, 2, 3


class Decided(NamedTuple):
    """Where the least, or the greatest, probability of hitting a target is exactly 0 and exactly 1."""

    never: Mask
    surely: Mask
    graph: Graph
    """Rows with the same extreme probabilities, under which no other state stays undecided for ever."""


class Reachability:
    """How a chain can reach `target`, going on only from the `moving` nodes."""

    def __init__(self, rows: Rows, target: Mask, moving: Mask) -> None:
        assert not len(rows.senses), "The structure is analysed for one sense on all nodes."
        checkpoint("Analysing the structure")
        self.rows, self.target, self.moving = rows, rows.padded(target, False), rows.padded(moving, True)
        self.graph = Graph(rows)
        self.cycles = None
        """The components of the `moving` nodes, if no choice of rows changes them."""
        if not rows.edges_can_vanish():
            self.cycles, self._to_target, self._to_others = outlook(rows, self.moving, self.target, ~self.target)

    @cached_property
    def fewest(self) -> Ints:
        """The fewest moves to the target, or -1."""
        return distances(self.into, self.target, self.moving)

    @property
    def graph_is_fixed(self) -> bool:
        return self.cycles is not None

    @property
    def into(self) -> Predecessors:
        return self.graph.into

    def surely(self, sense: int) -> Mask:
        """As in `decided`. If no node that can get to the target need ever lose that chance, this takes less."""
        if sense > 0 and not self.graph_is_fixed:
            may = self.fewest >= 0
            if may.all() or np.array_equal(may, staying(self.rows, self.into, may, self.moving)):
                return may
        return self.decided(sense).surely

    def decided(self, sense: int) -> Decided:
        """For the greatest probability if `sense` is 1, and for the least if it is -1."""
        if self.graph_is_fixed:
            return Decided(~self._to_target.ever, ~self._to_others.in_the_end, self.graph)
        if sense < 0:
            never = staying(self.rows, self.into, ~self.target, self.moving)
            return Decided(never, distances(self.into, never, self.moving) < 0, self.graph)
        never = self.fewest < 0
        graph = without_end_components(self.graph, self.moving & ~never)
        return Decided(never, staying(graph.rows, graph.into, ~never, self.moving), graph)


def staying(rows: Rows, into: Predecessors, among: Mask, moving: Mask) -> Mask:
    """The states from which some choice of rows stays `among` these for ever. Only the `moving` nodes move."""
    group = among.astype(np.int32) - np.int32(1)
    _expel(rows, into, group, moving)
    return group >= 0


def attraction(rows: Rows, into: Predecessors, seekers: Mask, goal: Mask, moving: Mask) -> Ints:
    """In a game: ranks from 0 at the `goal`, and -1 where the other nodes can keep the `seekers` from it for ever.

    A seeker with a rank can give some mass to a lower one, and any other node with a rank must.
    """
    is_sure = np.repeat(seekers, np.diff(rows.indptr)) & (rows.lower == 0) & (rows.upper > 0)
    ranks, group = goal.astype(np.int64) - 1, -goal.astype(np.int32)
    expelled = _expel(rows._replace(lower=np.where(is_sure, TINIEST, rows.lower)), into, group, moving)
    ranks[expelled] = 1 + np.arange(len(expelled))
    return ranks


def end_components(rows: Rows, into: Predecessors, among: Mask) -> Ints:
    """Labels, or -1, for the largest sets that the chain can both stay in for ever and move around in."""
    inside = staying(rows, into, among, among)
    while inside.any():
        checkpoint("Looking for loops that can last for ever")
        group = components(rows, inside).label
        if not len(_expel(rows, into, group, among)):
            return group
        inside = group >= 0
    return np.full(len(among), -1)


def without_end_components(graph: Graph, among: Mask) -> Graph:
    group = end_components(graph.rows, graph.into, among)
    return collapsed(graph.rows, group) if (group >= 0).any() else graph


def collapsed(rows: Rows, group: Ints) -> Graph:
    """Rows in which each group (not -1) moves to one member, which may take any of the group's exits."""
    size, members = rows.n_nodes, np.flatnonzero(group >= 0)
    leader = np.full(group.max() + 2, -1)
    leader[group[members]] = members
    followers = members[leader[group[members]] != members]

    own = group[rows.sources()]
    leaving = (own >= 0) & (group[rows.indices] != own) & (rows.upper > 0)
    exit_sources, exit_targets = np.divmod(np.unique(leader[own[leaving]] * size + rows.indices[leaving]), size)
    sources, targets = np.append(followers, exit_sources), np.append(leader[group[followers]], exit_targets)
    lower = np.append(np.ones(len(followers)), np.zeros(len(exit_sources)))
    rows = rows.rewired(Edges(sources, targets, lower, np.ones(len(sources))), group >= 0)
    rows.kinds[leader[leader >= 0]] = CHOICE
    if len(rows.senses):
        rows = rows._replace(senses=np.where(group >= 0, np.int8(1), rows.senses))
    return Graph(rows, leader[group])


def _expel(rows: Rows, into: Predecessors, group: Ints, movable: Mask) -> Ints:
    """Move to group -1 each state that cannot stay in its own group, until all can. Returns those, in that order."""
    work, spare = np.empty((3, len(group)), np.int32), np.empty(len(group))
    count = _expel_all(rows, into, group, movable * np.uint8(_ASKED), spare, work, scratch_for(rows))
    return work[0, :count]


@kernel
def _expel_all(
    rows: Rows, into: Predecessors, group: Ints, ways: Ints, spare: Floats, work: Ints, scratch: Scratch
) -> int:
    """A row is asked again only when it has lost its spare room. Each loss counts once, which keeps this linear."""
    queue, former, asked_at = work[0], work[1], work[2]
    tail = 0
    for state in range(len(group)):
        if ways[state] and group[state] >= 0:
            queue[tail], former[tail] = state, group[state]
            tail += not _can_stay_at_first(rows, state, group, ways, spare, asked_at, scratch)
    for head in range(tail):
        group[queue[head]] = -1
    head = 0
    while head < tail:
        look_ahead(into, queue, head, tail)
        reached = unsigned(queue[head])
        for edge in range(into.indptr[reached], into.indptr[reached + unsigned(1)]):
            state = into.sources[edge]
            if group[state] != former[head] or not ways[state]:
                continue
            stays = False
            if ways[state] == _COUNTED:
                spare[state] -= 1
                stays = spare[state] > 0
            elif ways[state] == _ASKED and (asked_at[state] > head or rows.lower[into.entries[edge]] == 0):
                spare[state] -= rows.upper[into.entries[edge]] * (asked_at[state] <= head)
                if not (stays := asked_at[state] > head or spare[state] >= 0):
                    asked_at[state], stays = tail, _can_stay(rows, signed(state), group, spare, scratch)
            if not stays:
                queue[tail], former[tail], group[state] = state, group[state], -1
                tail += 1
        head += 1
    return tail


@pasted
def _can_stay_at_first(
    rows: Rows, state: int, group: Ints, ways: Ints, spare: Floats, asked_at: Ints, scratch: Scratch
) -> bool:
    """This also finds the row's way of losing an edge."""
    start, end = unsigned(rows.indptr[state]), unsigned(rows.indptr[state + 1])
    inside = vanishing = edges = 0
    for entry in range(start, end):
        is_edge = rows.upper[entry] > 0
        inside += is_edge & (group[rows.indices[entry]] == group[state])
        vanishing += is_edge & (rows.lower[entry] == 0)
        edges += is_edge | (rows.lower[entry] > 0)
    if not vanishing:
        ways[state] = _RIGID
        return 0 < inside == edges
    if rows.kinds[state] == CHOICE and vanishing == edges:
        ways[state], spare[state] = _COUNTED, inside
        return inside > 0
    asked_at[state] = 0
    return _can_stay(rows, state, group, spare, scratch)


@pasted
def _can_stay(rows: Rows, state: int, group: Ints, spare: Floats, scratch: Scratch) -> bool:
    start = signed(rows.indptr[state])
    for i in range(rows.indptr[state + 1] - start):
        scratch.gains[i] = group[rows.indices[start + i]] == group[state]
    stays, spare[state] = can_stay(rows, state, scratch)
    return stays

"""Proposes values for the cuts of one component. Nothing here needs to be right for a bound to hold.

A pass through the component takes values at its cuts to new ones. Under a fixed policy that map is linear, so BiCGStab
finds where it leaves them unchanged. Real models have few cuts, and then this takes few passes.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import device, fused_kernel, kernel, signed, unsigned
from chainbound.numerics.prefetch import prefetch
from chainbound.numerics.rounding import UNIT
from chainbound.rows.table import Rows
from chainbound.solve.linear.iterative.krylov import SHADOW, iterate, start

_MARGIN = 32 * UNIT  # of a value; mostly more than the rounding by which two passes differ
_MAX_ITERATIONS = 200
_FIRST_ACCURACY = 1e-4  # while the policy is a guess
_NEAR = 1e-4  # the relative defect from which each column is solved for itself
_LEAST_SIZE = 1e-290
_CACHED_NODES, _AHEAD = 2_000, 8


class Pass(NamedTuple):
    """One pass, without costs or exits, as a row for each cut and for each node that has several ways on.

    A *slot* is a place in `values`: the cuts' old values come first, and then one for each row.
    """

    ends: Ints
    """Where each row's entries end."""
    slots: Ints
    masses: Floats
    outputs: Ints
    """For each cut, the slot of its new value."""
    sizes: Floats
    """For each cut, the unit of its value."""
    values: Floats

    @fused_kernel
    def product(self, vector: Floats, product: Floats) -> None:
        ends, slots, masses, outputs, sizes, values = self
        for cut in range(len(vector)):
            values[cut] = sizes[cut] * vector[cut]
        entry = unsigned(0)
        for row in range(len(ends)):
            total, end = 0.0, unsigned(ends[row])
            while entry < end:
                total += masses[entry] * values[slots[entry]]
                entry += unsigned(1)
            values[unsigned(len(vector) + row)] = total
        for cut in range(len(vector)):
            product[cut] = vector[cut] - values[outputs[cut]] / sizes[cut]


class Room(NamedTuple):
    """Arrays for the largest component. Memory that is not touched costs nothing."""

    whole: Pass
    slot: Ints
    """For each node, the slot that its value is a multiple of."""
    factor: Floats
    vectors: Floats
    shadow: Floats


def room_for(rows: Rows, largest: int) -> Room:
    edges = len(rows.indices)
    whole = Pass(
        ends=np.empty(largest, np.uint32),
        slots=np.empty(edges, np.uint32),
        masses=np.empty(edges),
        outputs=np.empty(largest, np.uint32),
        sizes=np.empty(largest),
        values=np.empty(2 * largest),
    )
    slot, factor = np.empty(rows.n_nodes, np.uint32), np.empty(rows.n_nodes)
    return Room(whole=whole, slot=slot, factor=factor, vectors=np.empty((6, largest)), shadow=SHADOW)


@kernel
def pass_through(
    indptr: Ints, indices: Ints, masses: Floats, label: Ints, nodes: Ints, cuts: Ints, is_cut: Mask, room: Room
) -> int:
    """Write the pass through a component's `nodes` under a policy, and return its number of rows."""
    whole, slot, factor, _, _ = room
    for cut in range(len(cuts)):
        slot[cuts[cut]], factor[cuts[cut]] = cut, 1.0
    component, rows, cut, end = label[nodes[0]], 0, 0, unsigned(0)
    for place in range(len(nodes)):
        _look_ahead(indptr, indices, masses, label, nodes, place, room)
        node, begin = nodes[place], end
        entry, last = unsigned(indptr[node]), unsigned(indptr[node + np.uint32(1)])
        while entry < last:
            other = indices[entry]
            if label[other] == component:
                whole.slots[end], whole.masses[end] = slot[other], masses[entry] * factor[other]
                end += unsigned(masses[entry] > 0)
            entry += unsigned(1)
        if end == begin + unsigned(1) and not is_cut[place]:
            slot[node], factor[node], end = whole.slots[begin], whole.masses[begin], begin
            continue
        whole.ends[rows], slot[node], factor[node] = end, len(cuts) + rows, 1.0
        if is_cut[place]:
            whole.outputs[cut] = len(cuts) + rows
            cut += 1
        rows += 1
    return rows


@device
def _look_ahead(indptr: Ints, indices: Ints, masses: Floats, label: Ints, nodes: Ints, place: int, room: Room) -> None:
    if len(nodes) > _CACHED_NODES and place + 2 * _AHEAD < len(nodes):
        node, start = signed(nodes[place + 2 * _AHEAD]), signed(indptr[nodes[place + _AHEAD]])
        prefetch(indptr, node)
        prefetch(label, node)
        prefetch(room.slot, node)
        prefetch(room.factor, node)
        prefetch(indices, start)
        prefetch(masses, start)


class Round(NamedTuple):
    number: int
    is_settled: bool
    """Whether the policy is likely to stay."""
    outer: int
    """The column for which the policy is chosen."""
    scale: float
    """As in a `Problem`."""


@kernel
def improve(proposed: Floats, values: Floats, cuts: Ints, rows: int, room: Room, now: Round) -> bool:
    """Change the `proposed` values of the cuts, given the `values` that a pass made of them. Returns whether it could.

    While they are far off, one solve serves both columns. Then each aims a margin outward, which grows with each round.
    """
    ends, slots, masses, outputs, sizes, work = room.whole
    system, vectors, size = Pass(ends[:rows], slots, masses, outputs, sizes, work), room.vectors, len(cuts)
    is_first, distance = now.number == 0, 0.0
    for cut in range(size):
        old, new = proposed[cut, now.outer], values[cuts[cut], now.outer]
        sizes[cut] = 1.0 if is_first else max(abs(old), abs(new)) + now.scale + _LEAST_SIZE
        distance = 1.0 if is_first else max(distance, abs(new - old) / sizes[cut])
    is_near, margin = distance < _NEAR, _MARGIN * now.number
    accuracy = 0.0 if is_near else _MARGIN if now.is_settled else _FIRST_ACCURACY * distance
    for turn in range(1 + is_near):
        column = now.outer ^ turn
        for cut in range(size):
            defect = values[cuts[cut], column] - proposed[cut, column]
            vectors[1, cut] = defect / sizes[cut] + is_near * (margin if column else -margin)
        unit, initial = start(vectors, size, room.shadow)
        goal = max(accuracy**2 * initial, (margin / 2 / unit) ** 2)
        if initial > goal and not iterate(system, vectors, size, goal, signed(_MAX_ITERATIONS)) <= goal:
            return False
        for cut in range(size):
            proposed[cut, column] += unit * sizes[cut] * vectors[0, cut]
            proposed[cut, 1 - column] = proposed[cut, 1 - column if is_near else column]
    return True

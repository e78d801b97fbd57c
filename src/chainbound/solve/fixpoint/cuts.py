"""Proposes values for the cuts of one component. Nothing here needs to be right for a bound to hold.

A pass through the component takes values at its cuts to new ones. Under a fixed policy that map is linear, so BiCGStab
finds where it leaves them unchanged. Real models have few cuts, and then this takes few passes.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, unshared
from chainbound.numerics.kernels import device, fused_kernel, pasted, signed, subroutine, unsigned
from chainbound.numerics.rounding import UNIT
from chainbound.solve.fixpoint.condensed import Condensed, Goal, take_pass
from chainbound.solve.linear.iterative.krylov import SHADOW, iterate, product_of, start
from chainbound.solve.step import Chooser

_MARGIN = 16 * UNIT  # of a cut's value, by which it is aimed outward. Half of that may stay unsolved.
_ALLOWANCE = 1.5  # errors, by which each row is moved outward in the first round
_MAX_ITERATIONS, _MAX_POLICIES = 200, 100
_BREAKDOWNS = 4  # of a solve, after each of which it starts again from one more pass
_ROUGH = 1e-2  # what a solve may leave of the defects, while the policy still changes
_PASSES = 3  # between two solves, while the policy still changes
_AS_SOLVED = 3 * _ROUGH  # defects that fell to this share show that the changes are among ties, and need no more passes
_FEW_CUTS = 24  # up to this, a close solve costs no more than a rough one
_NOISE = 1e-12  # the relative defect below which rounding may keep the policy changing
_LEAST_SIZE = 1e-290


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

    condensed: Condensed
    whole: Pass
    slot: Ints
    """For each slot of the condensed component, the one in the `whole` pass that its value is a multiple of."""
    factor: Floats
    vectors: Floats
    """Those of BiCGStab, and the defects that it started from."""
    shadow: Floats
    counts: Ints
    """The rows of the condensed component, and those of the whole pass, or -1 while that is out of date."""
    has_choices: bool


def room_for(chooser: Chooser, largest: int) -> Room:
    """For components with cycles, of up to `largest` nodes."""
    rows, edges = chooser.rows, len(chooser.rows.indices) * bool(largest)
    whole = Pass(
        ends=unshared(largest, np.uint32),
        slots=unshared(edges, np.uint32),
        masses=unshared(edges),
        outputs=unshared(largest, np.uint32),
        sizes=unshared(largest),
        values=unshared(2 * largest),
    )
    return Room(
        condensed=Condensed.room_for(largest, edges, rows.n_nodes * bool(largest)),
        whole=whole,
        slot=unshared(2 * largest + 1, np.uint32),
        factor=unshared(2 * largest + 1),
        vectors=unshared((7, largest)),
        shadow=SHADOW,
        counts=unshared(2, np.int64),
        has_choices=chooser.has_choices,
    )


class Round(NamedTuple):
    number: int
    stride: float
    """How many margins a cut is given. A pass rounds at each node, and a margin of that size hides ties sooner."""
    scale: float
    """As in a `Problem`."""
    keeps_policy: bool
    """Whether the first solve is for the policy as it stands, since the best rows for values of 0 might loop."""
    is_careful: bool
    """Whether every solve is a close one. Rough values can lead a policy into a loop, or leave a far cut at 0."""


@subroutine
def propose(chooser: Chooser, proposed: Floats, size: int, room: Room, now: Round) -> bool:
    """Find a low and a high value for each of the cuts, and return whether that could be done.

    The passes overdo the rounding of the prover's step, and more so with each round. The second column starts from the
    first, and there a row may keep its member if a better one would only move it inward.
    """
    old, outer = room.condensed.values[1:], signed(chooser.sense > 0)
    for turn in range(2):
        column, is_cold = outer ^ turn, not (turn or now.number)
        direction = 2.0 * column - 1
        for cut in range(0 if turn else size):
            old[cut] = 0.0 if is_cold else proposed[cut, column]
        goal = Goal(column, direction * _ALLOWANCE * 4.0**now.number, -direction * turn)
        if not _settle(chooser, room, size, goal, now, is_cold):
            return False
        for cut in range(size):
            proposed[cut, column] = old[cut]
    return True


@pasted
def _settle(chooser: Chooser, room: Room, size: int, goal: Goal, now: Round, is_cold: bool) -> bool:
    """Newton's method, which here is policy iteration."""
    condensed, sizes, defects = room.condensed, room.whole.sizes, room.vectors[1]
    margin, failures = _MARGIN * now.stride * goal.allowance, 0
    old, is_linear, before = condensed.values[1:], chooser.is_precise and not chooser.has_choices, np.inf
    for solves in range(_MAX_POLICIES):
        is_first, changed, distance = is_cold and not solves, 0, 0.0
        for passes in range(_PASSES):
            for cut in range(size if passes else 0):
                old[cut] += defects[cut]
            latest = take_pass(chooser, condensed, room.counts[0], size, goal, not (is_first and now.keeps_policy))
            distance = 0.0
            for cut in range(size):
                new = condensed.values[condensed.outputs[cut]]
                sizes[cut] = max(abs(old[cut]), abs(new)) + now.scale + _LEAST_SIZE
                defects[cut] = new - old[cut] + margin * sizes[cut]
                distance = max(distance, abs(defects[cut]) / sizes[cut])
            changed += latest
            if latest <= size // 64 or size <= _FEW_CUTS or (solves and distance < _AS_SOLVED * before):
                break
        for cut in range(size):
            sizes[cut] = 1.0 if is_first else sizes[cut]
            defects[cut] /= sizes[cut]
        room.counts[1] = -1 if changed else room.counts[1]
        if distance <= abs(margin) / 2 or (before / 2 < distance < _NOISE and not changed):
            return True
        is_settled = is_linear or now.is_careful or size <= _FEW_CUTS or not (changed or is_first)
        forcing = (distance / before) ** 2 if solves else _ROUGH  # Eisenstat and Walker (1996)
        accuracy, before = _MARGIN if is_settled else min(max(forcing, _MARGIN), _ROUGH), distance
        floor = min(abs(margin) * max(size**0.5 / 16, 0.25), distance / 4)  # in the 2-norm, if it is spread evenly
        if not _solve(room, size, accuracy, 0.0 if is_first else floor):
            failures += 1
            if failures > _BREAKDOWNS:
                return False
            for cut in range(size):
                old[cut] = condensed.values[condensed.outputs[cut]]
    return False


@subroutine
def _solve(room: Room, size: int, accuracy: float, floor: float) -> bool:
    """Shrink the defects under the present policy by the factor `accuracy` or to the `floor`, or else by half."""
    if room.counts[1] < 0:
        room.counts[1] = _pass_through(room, size)
    ends, slots, masses, outputs, sizes, work = room.whole
    system, vectors = Pass(ends[: room.counts[1]], slots, masses, outputs, sizes, work), room.vectors
    unit, initial = start(vectors, size, room.shadow)
    goal = max(accuracy**2 * initial, (floor / unit) ** 2)
    if initial <= goal:
        return True
    for cut in range(size):
        vectors[6, cut] = vectors[1, cut]
    iterate(system, vectors, size, goal, signed(_MAX_ITERATIONS))
    if not _residual(system, vectors, size) <= max(goal, initial / 4):
        return False
    for cut in range(size):
        room.condensed.values[1 + cut] += unit * sizes[cut] * vectors[0, cut]
    return True


@subroutine
def _residual(system: Pass, vectors: Floats, size: int) -> float:
    """Work it out afresh, and return its square. On long cycles, the one that BiCGStab carries can be far off."""
    residual, norm = vectors[1, :size], 0.0
    product_of(system, vectors[0, :size], residual)
    for cut in range(size):
        residual[cut] = vectors[6, cut] - residual[cut]
        norm += residual[cut] * residual[cut]
    return norm


@device
def _pass_through(room: Room, size: int) -> int:
    """Write the whole pass under the present policy, and return its number of rows."""
    condensed, whole, slot, factor = room.condensed, room.whole, room.slot, room.factor
    _mark_in_use(room, size)
    slot[0], factor[0] = 0, 0.0
    for cut in range(size):
        slot[1 + cut], factor[1 + cut] = cut, 1.0
    rows, cut, entry, end = 0, 0, unsigned(0), unsigned(0)
    for row in range(room.counts[0]):
        own, begin, last = unsigned(1 + size + row), end, unsigned(condensed.ends[row])
        if not factor[own]:
            entry = last
            continue
        while entry < last:
            other = condensed.slots[entry]
            whole.slots[end], whole.masses[end] = slot[other], condensed.masses[entry] * factor[other]
            end, entry = end + unsigned(whole.masses[end] > 0), entry + unsigned(1)
        is_cut = condensed.outputs[cut] == own
        if end <= begin + unsigned(1) and not is_cut:
            slot[own], factor[own], end = whole.slots[begin], whole.masses[begin], begin
            continue
        whole.ends[rows], slot[own], factor[own] = end, size + rows, 1.0
        if is_cut:
            whole.outputs[cut] = size + rows
            cut += 1
        rows += 1
    return rows


@device
def _mark_in_use(room: Room, size: int) -> None:
    """Give a factor of 0 to each row that no cut leads to. With choices that is most, and only then worth a search."""
    condensed, factor = room.condensed, room.factor
    for own in range(1 + size + room.counts[0]):
        factor[own] = not room.has_choices
    for cut in range(size):
        factor[condensed.outputs[cut]] = 1.0
    for row in range(room.counts[0] - 1 if room.has_choices else -1, -1, -1):
        if factor[unsigned(1 + size + row)]:
            begin = condensed.ends[unsigned(row - 1)] if row else np.uint32(0)
            for entry in range(begin, condensed.ends[unsigned(row)]):
                factor[condensed.slots[entry]] += condensed.masses[entry] > 0

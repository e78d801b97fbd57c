"""One component, packed for many passes that improve a policy. Nothing here needs to be right for a bound to hold.

Its nodes lie scattered over the table, and many only pass a value on. So it keeps a row just for each cut and each node
with several successors, side by side and in the order of a pass.
"""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask, unshared
from chainbound.numerics.kernels import device, fused_device, signed, subroutine, unsigned
from chainbound.numerics.prefetch import prefetch
from chainbound.numerics.rounding import UNDERFLOW, UNIT
from chainbound.rows.extremes import maximise, still_best
from chainbound.rows.intervals import fill_member
from chainbound.rows.table import BLANK, CHOICE, ONLY, UNCHECKED, sense_at
from chainbound.solve.equation import COST_ROUNDINGS, cost_at
from chainbound.solve.policy import expectation
from chainbound.solve.step import Chooser, step_roundings

_CHOOSES = 128  # in place of a row's first mark: all of its mass goes to one entry
_NOTABLE = 4 * UNIT  # of a value, by which another member must be better
_CACHED_NODES, _AHEAD = 2_000, 6


class Condensed(NamedTuple):
    """A *slot* is a place in `values`: one that is always 0, then the cuts' old values, and then one for each row.

    An entry's successor is worth the value in its slot, plus an offset: the costs on the way, or a value outside.
    """

    nodes: Ints
    """For each row, as are the next four."""
    ends: Ints
    costs: Floats
    senses: Floats
    errors: Floats
    """Relative, and above that of the prover's step, with the nodes that are passed over on the way."""
    slots: Ints
    """For each entry, as are the next three."""
    offsets: Floats
    """A low and a high one."""
    masses: Floats
    marks: Ints
    outputs: Ints
    """For each cut, the slot of its new value."""
    values: Floats
    links: Floats
    """For each node of the table: its slot, its offset, and the error on the way there. All are 0 outside."""

    @classmethod
    def room_for(cls, largest: int, edges: int, n_nodes: int) -> Condensed:
        return cls(
            nodes=unshared(largest, np.uint32),
            ends=unshared(largest, np.uint32),
            costs=unshared(largest),
            senses=unshared(largest),
            errors=unshared(largest),
            slots=unshared(edges, np.uint32),
            offsets=unshared((2, edges)),
            masses=unshared(edges),
            marks=unshared(edges, np.uint8),
            outputs=unshared(largest, np.uint32),
            values=unshared(2 * largest + 1),
            links=np.zeros((n_nodes, 3)),
        )


@subroutine
def condense(
    chooser: Chooser, nodes: Ints, is_cut: Mask, cuts: Ints, outside: Floats, guess: Floats, into: Condensed
) -> int:
    """Returns the number of rows. `outside` has low and high values. If there is a `guess`, rows are chosen for it."""
    rows, scratch, links = chooser.rows, chooser.scratch, into.links
    for cut in range(len(cuts)):
        links[cuts[cut], 0] = 1 + cut
    count, cut, end = 0, 0, unsigned(0)
    for place in range(len(nodes)):
        _look_ahead(chooser, nodes, place, links)
        node, begin, on_the_way = signed(nodes[place]), end, 0.0
        start, cost = signed(rows.indptr[node]), cost_at(rows, chooser.costs, node)
        width = rows.indptr[node + 1] - start
        chooses = width == 1 or (chooser.has_choices and rows.kinds[node] == CHOICE)
        for i in range(width):
            other, is_open = rows.indices[unsigned(start + i)], width == 1 or rows.upper[unsigned(start + i)] > 0
            into.slots[end] = slot = links[other, 0] * is_open
            for column in range(2):
                into.offsets[column, end] = links[other, 1] if slot else outside[other, column] if is_open else 0.0
            into.masses[end], scratch.gains[end - begin] = 0.0, guess[other] if len(guess) else 0.0
            on_the_way, end = max(on_the_way, links[other, 2]), end + unsigned(is_open or not chooses)
        error = on_the_way + UNIT * (
            (COST_ROUNDINGS + 1) * (cost != 0) if chooses else 1 + step_roundings(rows, width, False)
        )
        if end == begin + unsigned(1) and into.slots[begin] and not is_cut[place]:
            links[node, 0], links[node, 1], links[node, 2] = into.slots[begin], into.offsets[0, begin] + cost, error
            end = begin
            continue
        into.nodes[count], into.ends[count], into.costs[count] = node, end, cost
        into.senses[count], into.errors[count] = sense_at(rows, node, chooser.sense), error + _NOTABLE
        _first_member(chooser, node, chooses, len(guess) > 0, signed(begin), signed(end - begin), into)
        links[node, 0] = 1 + len(cuts) + count
        if is_cut[place]:
            into.outputs[cut] = 1 + len(cuts) + count
            cut += 1
        count += 1
    for node in nodes:
        links[node, 0] = links[node, 1] = links[node, 2] = 0.0
    return count


@device
def _first_member(
    chooser: Chooser, node: int, chooses: bool, is_guessed: bool, start: int, width: int, into: Condensed
) -> None:
    """`scratch.gains` has the guessed values."""
    rows, scratch, best = chooser.rows, chooser.scratch, 0
    for i in range(width if is_guessed else 0):
        scratch.gains[i] *= sense_at(rows, node, chooser.sense)
        best = i if scratch.gains[i] > scratch.gains[best] else best
    if chooses:
        into.masses[start + best], into.marks[start] = 1.0, _CHOOSES
    elif chooser.is_precise:
        fill_member(rows, node, into.masses, start, scratch.spill)
        into.marks[start] = ONLY
    elif is_guessed:
        _choose(chooser, node, start, width, into)
    else:
        into.marks[start] = UNCHECKED | BLANK


class Goal(NamedTuple):
    """What the passes are for."""

    column: int
    allowance: float
    """By how many times its error each row is moved outward, with the sign of the direction."""
    waiting: float
    """Rows of this sense keep their members."""


@subroutine
def take_pass(chooser: Chooser, component: Condensed, count: int, n_cuts: int, goal: Goal, improves: bool) -> int:
    """From the cuts' old values, give each of the first `count` rows its value. Returns how many rows changed."""
    nodes, ends, costs, senses, errors, slots, both_offsets, masses, marks, _, values, _ = component
    gains, offsets, changed, start = chooser.scratch.gains, both_offsets[goal.column], 0, unsigned(0)
    values[0] = 0.0
    for row in range(count):
        end, sense, mean, magnitude, most = unsigned(ends[row]), senses[row], 0.0, 0.0, -np.inf
        entry, error = start, UNDERFLOW + errors[row] * abs(costs[row])
        while entry < end:
            worth = values[slots[entry]] + offsets[entry]
            mean, magnitude = _fused(masses[entry], worth, mean), _fused(masses[entry], abs(worth), magnitude)
            gains[entry - start] = gain = sense * worth
            most, entry = gain if gain > most else most, entry + unsigned(1)
        first, width, mark = signed(start), signed(end - start), marks[start]
        may_change, slack = improves and sense != goal.waiting, _NOTABLE * magnitude
        if mark == _CHOOSES:
            if may_change and most > sense * mean + slack:
                is_taken, mean, magnitude, changed = False, sense * most, abs(most), changed + 1
                for i in range(width):
                    masses[first + i] = gains[i] == most and not is_taken
                    is_taken |= gains[i] == most
        elif not mark & ONLY and (
            mark & UNCHECKED or (may_change and not still_best(marks, first, width, gains, slack))
        ):
            error += _choose(chooser, signed(nodes[row]), first, width, component) if improves else 0.0
            held, (best, magnitude) = sense * mean, expectation(masses, first, width, gains, False)
            mean, changed = sense * best, changed + (best > held + _NOTABLE * magnitude or mark & BLANK > 0)
        # The next row mostly waits for this one, so few operations follow the last entry's.
        outward = _fused(goal.allowance * errors[row], magnitude, goal.allowance * error)
        values[unsigned(1 + n_cuts + row)], start = (costs[row] + mean) + outward, end
    return changed


@fused_device
def _fused(factor: float, other: float, term: float) -> float:
    return factor * other + term


@subroutine
def _choose(chooser: Chooser, node: int, start: int, width: int, component: Condensed) -> float:
    error = maximise(chooser.rows, node, chooser.scratch)
    for i in range(width):
        component.masses[start + i], component.marks[start + i] = chooser.scratch.masses[i], chooser.scratch.marks[i]
    return error


@device
def _look_ahead(chooser: Chooser, nodes: Ints, place: int, links: Floats) -> None:
    if len(nodes) > _CACHED_NODES and place + 2 * _AHEAD < len(nodes):
        rows, node = chooser.rows, signed(nodes[place + 2 * _AHEAD])
        prefetch(rows.indptr, node)
        prefetch(links, 3 * node)
        prefetch(chooser.costs, min(node, len(chooser.costs)))
        start = signed(rows.indptr[nodes[place + _AHEAD]])
        prefetch(rows.indices, start)
        prefetch(rows.upper, start)

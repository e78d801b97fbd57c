"""A short way for discounted costs on precise rows: no graph decides anything, and one margin serves all states.

Value or policy iteration proposes the values, on a packed copy of the chosen rows. The prover takes one step from
either side of them. Where values differ too much in size for one margin, the general way is taken after all.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, kernel, reordering_device, signed, unsigned
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE, Rows
from chainbound.runtime.workers import checkpoint, run_each, spans
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.prove import proofs_by_contraction
from chainbound.solve.fixpoint.solution import Solution
from chainbound.solve.linear.iterative.krylov import krylov_solution
from chainbound.solve.linear.iterative.relaxation import Relaxation
from chainbound.solve.linear.iterative.system import System
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.cost_equation import Discount, discount_of, equation_of_costs

_MAX_ROUNDS, _MAX_ITERATIONS = 150, 500
_ROUGH = 0.03  # what a solve may leave of the defects, while many choices still change
_FAST = 0.7  # steps that shrink the defects' span by this factor beat a linear solve, since threads share them
_FINEST = 1e-14  # the relative defect that a step's rounding hides


def by_contraction(sets: RowSets, objective: Objective, sense: int, tolerance: float) -> End | None:
    """For the amounts at the end that `sense` names. None if this way does not suit the question."""
    assert objective.rewards is not None
    if objective.count != "start" or len(objective.rewards.amounts) or not objective.moving.any():
        return None
    rows, discount = sets.table, discount_of(objective)
    if discount.lost < _FINEST:
        return None
    equation = equation_of_costs(rows, replace(objective, discount=0.0, limit=1), sense)  # that of one step
    if equation.rows is not rows or not (proposal := _propose(equation, discount, objective, tolerance)):
        return None
    if not (proofs := proofs_by_contraction(equation, discount.kept, objective.aim, proposal)):
        return None
    unknown = np.where(equation.moving, np.inf, 0.0)
    known = Enclosure(-unknown, unknown)
    solution = Solution(
        rows=rows,
        free=equation.moving,
        known=known,
        unit=1.0,
        sense=objective.aim,
        leaders=None,
        routes=None,
        enclosure=known,
    )
    return solution.including(proofs[0]).including(proofs[1]).as_end(power=equation.power)


class _Chosen(NamedTuple):
    """Each state's chosen row, in room for its widest. Its masses are discounted, and the rest goes to a last node."""

    nodes: Ints
    system: System
    safe_until: Floats
    """For each state: up to which `moved` no other choice can be better."""


class _Round(NamedTuple):
    aim: float
    kept: float
    lost: float
    moved: float
    """The spans of all changes in the values so far, added up."""


def _propose(equation: Equation, discount: Discount, objective: Objective, tolerance: float) -> Enclosure | None:
    rows, size = equation.rows, equation.rows.n_states
    states, values = np.flatnonzero(objective.moving).astype(np.uint32), np.zeros(size + 1)
    chosen, scale = _room_for(rows, states), np.ldexp(objective.scale, -equation.power)
    parts = [states[first:last] for first, last in spans(len(states), 4 * len(rows.indices))]
    moving = slice(size) if len(states) == size else states
    now = _Round(float(objective.aim), discount.kept, discount.lost, moved=0.0)

    def choose(part: Ints) -> int:
        return _choose(rows, equation.costs, part, values, now, chosen)

    mixes_fast, span = len(states) == size, np.inf
    for number in range(_MAX_ROUNDS):
        changed, sizes = sum(run_each(choose, parts, size=len(rows.indices))), np.abs(values[moving])
        checkpoint("Policy iteration, round %d: %d choices changed", number + 1, changed)
        defects = chosen.system.defect[moving]
        least, most = float(defects.min()), float(defects.max())
        # A margin of m on all values gives each step a drift of m * lost, of which the defects may use up half.
        margin, defect = max(sizes.min(), scale) * tolerance / 4, max(most, -least)
        if defect < (allowed := margin * discount.lost / 2):
            return Enclosure(values[:size] - margin * objective.moving, values[:size] + margin * objective.moving)
        if number and not changed and allowed <= _FINEST * sizes.max():
            break
        mixes_fast, span = mixes_fast and most - least < _FAST * span, most - least
        if mixes_fast:  # a step of value iteration, with what all states will share of the later ones (MacQueen, 1966)
            change = defects + discount.kept / discount.lost * (least / 2 + most / 2)
        else:
            accuracy = min(max(changed / len(states), allowed / defect / 4, _FINEST), _ROUGH) if defect else _ROUGH
            found = krylov_solution(chosen.system, Relaxation, accuracy, _MAX_ITERATIONS)[0]
            change = found.scale * (found.own + found.shared)
        values[moving] += change
        now = now._replace(moved=now.moved + float(np.ptp(change if len(states) == size else np.append(change, 0.0))))
        if not np.isfinite(now.moved):
            break
    return None


def _room_for(rows: Rows, states: Ints) -> _Chosen:
    size, widths = rows.n_states, np.diff(rows.indptr)
    room = np.where(rows.kinds[:size] == CHOICE, 0, widths[:size])
    np.maximum.at(room, rows.loop_targets()[size:], widths[size:])
    indptr = np.append(0, (room + 1).cumsum()).astype(np.uint32)
    system = System(
        indptr=indptr,
        indices=np.empty(indptr[-1], np.uint32),
        masses=np.empty(indptr[-1]),
        outflow=np.ones(size + 1),
        defect=np.zeros(size + 1),
        states=states,
        label=np.zeros(size + 1, np.int32),
        place=np.empty(0, np.int32),
        change=np.zeros(size + 1),
        spread=np.zeros(size + 1),
    )
    return _Chosen(nodes=np.full(size, -1, np.int64), system=system, safe_until=np.full(size, -1.0))


@kernel
def _choose(rows: Rows, costs: Floats, states: Ints, values: Floats, now: _Round, chosen: _Chosen) -> int:
    """Give each state its best choice, and note its defect. Returns how many changed. The first values are all 0."""
    (aim, kept, lost, moved), system, changed = now, chosen.system, 0
    for state in states:
        start, has_choices = signed(rows.indptr[state]), rows.kinds[state] == CHOICE
        if moved < chosen.safe_until[state]:
            ahead = _mean(system.indptr, system.indices, system.masses, signed(state), values)
            system.defect[state] = costs[state] + costs[chosen.nodes[state]] * has_choices + ahead - values[state]
            continue
        best, most, second = signed(state), -np.inf, -np.inf
        for i in range(rows.indptr[state + 1] - start if has_choices else 1):
            node = signed(rows.indices[start + i]) if has_choices else signed(state)
            ahead = _mean(rows.indptr, rows.indices, rows.upper, node, values) if chosen.nodes[state] >= 0 else 0.0
            gain = aim * (costs[node] * has_choices + kept * ahead)
            second = max(second, min(gain, most))
            if gain > most or (gain == most and node == chosen.nodes[state]):
                best, most = node, gain
        system.defect[state] = costs[state] + aim * most - values[state]
        chosen.safe_until[state] = moved + (most - second)
        if best != chosen.nodes[state]:
            chosen.nodes[state], changed = best, changed + 1
            _pack(rows, best, signed(state), kept, lost, system)
    return changed


@reordering_device
def _mean(indptr: Ints, indices: Ints, masses: Floats, row: int, values: Floats) -> float:
    total = other = 0.0
    entry, end, one = unsigned(indptr[row]), unsigned(indptr[row + 1]), unsigned(1)
    while entry + one < end:
        total += masses[entry] * values[indices[entry]]
        other += masses[entry + one] * values[indices[entry + one]]
        entry += one + one
    return total + other + (masses[entry] * values[indices[entry]] if entry < end else 0.0)


@device
def _pack(rows: Rows, node: int, state: int, kept: float, lost: float, system: System) -> None:
    place, system.outflow[state] = signed(system.indptr[state]), lost
    for entry in range(rows.indptr[node], rows.indptr[node + 1]):
        system.indices[place], system.masses[place] = rows.indices[entry], kept * rows.upper[entry]
        system.outflow[state] += system.masses[place] * (rows.indices[entry] != state)
        place += 1
    for rest in range(place, system.indptr[state + 1]):
        system.indices[rest], system.masses[rest] = rows.n_states, lost * (rest == place)

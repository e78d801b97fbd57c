"""A short way for discounted costs on precise rows: no graph decides anything, and one margin serves all states.

Value or policy iteration proposes the values, on a packed copy of the chosen rows. The prover takes one step from
either side of them. Where values differ too much in size for one margin, the general way is taken after all.
"""

from dataclasses import replace
from functools import partial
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
_STEPS = 3  # of value iteration in a round, of which only the first looks for better choices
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
    costs: Floats
    """Of each state's step, with its choice."""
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

    mixes_fast = len(states) == size
    for number in range(_MAX_ROUNDS):
        choose, before = partial(_choose, rows, equation.costs, values, now, chosen), values.copy()
        changed = sum(run_each(choose, parts, size=len(rows.indices)))
        checkpoint("Policy iteration, round %d: %d choices changed", number + 1, changed)
        defects, sizes = chosen.system.defect[moving], np.abs(values[moving])
        # A margin of m on all values gives each step a drift of m * lost, of which the defects may use up half.
        margin, defect = max(sizes.min(), scale) * tolerance / 4, float(np.abs(defects).max())
        if defect < (allowed := margin * discount.lost / 2):
            return Enclosure(values[:size] - margin * objective.moving, values[:size] + margin * objective.moving)
        if number and not changed and allowed <= _FINEST * sizes.max():
            break
        if mixes_fast:
            mixes_fast = _iterate_values(chosen, values, discount)
        else:
            accuracy = min(max(changed / len(states), allowed / defect / 4, _FINEST), _ROUGH) if defect else _ROUGH
            found = krylov_solution(chosen.system, Relaxation, accuracy, _MAX_ITERATIONS)[0]
            values[moving] += found.scale * (found.own + found.shared)
        change = values - before  # its last entry is 0, like that of a state that stops
        now = now._replace(moved=now.moved + float(np.ptp(change[:size] if len(states) == size else change)))
        if not np.isfinite(now.moved):
            break
    return None


def _iterate_values(chosen: _Chosen, values: Floats, discount: Discount) -> bool:
    """Some steps under the chosen rows, where all states move. Returns whether the last one was fast.

    Each adds what all states will share of the later ones (MacQueen, 1966).
    """
    system, spread = chosen.system, []
    defects, parts = system.defect[:-1], spans(len(system.states), 4 * len(system.indices))
    for step in range(_STEPS):
        if step:
            run_each(lambda part: _evaluate(chosen, values, *part), parts, size=len(system.indices))
        least, most = defects.min(), defects.max()
        values[:-1] += defects + discount.kept / discount.lost * (least / 2 + most / 2)
        spread.append(most - least)
    return bool(spread[-1] <= _FAST * spread[-2])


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
    return _Chosen(
        nodes=np.full(size, -1, np.int64), costs=np.empty(size), system=system, safe_until=np.full(size, -1.0)
    )


@kernel
def _choose(rows: Rows, costs: Floats, values: Floats, now: _Round, chosen: _Chosen, states: Ints) -> int:
    """Give each state its best choice, and note its defect. Returns how many changed. The first values are all 0."""
    (aim, kept, lost, moved), system, changed = now, chosen.system, 0
    for state in states:
        if moved < chosen.safe_until[state]:
            _note_defect(chosen, values, state)
            continue
        start, has_choices = signed(rows.indptr[state]), rows.kinds[state] == CHOICE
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
            chosen.costs[state] = costs[state] + costs[best] * has_choices
            _pack(rows, best, signed(state), kept, lost, system)
    return changed


@kernel
def _evaluate(chosen: _Chosen, values: Floats, first: int, last: int) -> None:
    for state in range(first, last):
        _note_defect(chosen, values, unsigned(state))


@device
def _note_defect(chosen: _Chosen, values: Floats, state: int) -> None:
    system = chosen.system
    ahead = _mean(system.indptr, system.indices, system.masses, state, values)
    system.defect[state] = chosen.costs[state] + ahead - values[state]


@reordering_device
def _mean(indptr: Ints, indices: Ints, masses: Floats, row: int, values: Floats) -> float:
    total = other = 0.0
    one = unsigned(1)
    entry, end = unsigned(indptr[unsigned(row)]), unsigned(indptr[unsigned(row) + one])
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

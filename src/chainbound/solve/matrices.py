"""The matrix from a set that gives some values their least or greatest expectation."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import kernel, signed, unsigned
from chainbound.numerics.rounding import AWAY, exponent_of, scaled
from chainbound.rows.extremes import best_masses, maximise
from chainbound.rows.intervals import fill_member
from chainbound.rows.oracles import Distribution, Oracle, best_of_all
from chainbound.rows.sets import RowSets
from chainbound.rows.table import CHOICE, Rows, Scratch, scratch_for
from chainbound.runtime.workers import run_each, spans
from chainbound.solve.equation import Equation
from chainbound.solve.policy import only_policy


def extreme_matrix(sets: RowSets, values: Floats, sense: int) -> Any:
    """Every row's distribution with the extreme expectation of the values, which may be infinite."""
    equation = Equation(rows=sets.table, moving=np.ones(sets.table.n_nodes, bool), sets=sets)
    return best_matrix(equation, _moderate(values), sense)


def extreme_expectations(sets: RowSets, values: Floats, sense: int) -> Floats:
    """That matrix times the values. Where it can, this goes without the matrix."""
    rows = sets.table
    if rows.depth or sets.oracles or not np.isfinite(values).all():
        return np.asarray(extreme_matrix(sets, values, sense) @ values)
    weight, means = sense * 2.0 ** _moderating_power(values), np.empty(len(values))
    is_precise = rows.is_precise()

    def fill(span: tuple[int, int]) -> None:
        _fill_means(rows, *span, weight, values, means, scratch_for(rows), is_precise)

    run_each(fill, spans(len(values), (5 if is_precise else 50) * len(rows.indices)), size=len(rows.indices))
    return means


@kernel
def _fill_means(
    rows: Rows, first: int, last: int, weight: float, values: Floats, means: Floats, scratch: Scratch, is_precise: bool
) -> None:
    for state in range(first, last):
        start = signed(rows.indptr[state])
        width = rows.indptr[state + 1] - start
        if is_precise:
            fill_member(rows, state, scratch.masses, signed(0), scratch.spill)
        else:
            for i in range(width):
                scratch.gains[i] = weight * values[rows.indices[unsigned(start + i)]]
            maximise(rows, state, scratch)
        mean = 0.0
        for i in range(width):
            mean += scratch.masses[i] * values[rows.indices[unsigned(start + i)]]
        means[state] = mean


def best_matrix(equation: Equation, values: Floats, sense: int) -> Any:
    """The same for a step of an equation, from the states' values."""
    if (sets := equation.sets) is not None and sets.oracles:
        members = {state: [best_member(oracle, sense * values)] for state, oracle in sets.oracles.items()}
        equation = replace(equation, rows=sets.table_with(members)._replace(senses=equation.rows.senses))
    rows = equation.rows
    if rows.is_precise():
        return as_matrix(rows, only_policy(rows).masses)
    values = with_helper_values(equation, values, sense)
    return as_matrix(rows, _best_masses(rows, np.arange(rows.n_nodes), values, sense))


def best_positions(rows: Rows, values: Floats, sense: int) -> Ints:
    """The controller's choices, from the values of all nodes."""
    return positions_in(rows, _best_masses(rows, np.flatnonzero(rows.kinds == CHOICE), values, sense))


def positions_in(rows: Rows, masses: Floats) -> Ints:
    """The position of the choice that a policy makes in each state."""
    sources, positions = rows.sources(), np.zeros(rows.n_states, np.int32)
    taken = np.flatnonzero((masses > 0) & (rows.kinds == CHOICE)[sources])
    positions[sources[taken]] = taken - rows.indptr[sources[taken]]
    return positions


def with_helper_values(equation: Equation, values: Floats, sense: int) -> Floats:
    """The states' values, and roughly those of the helpers. Each pass settles one more level of them."""
    rows, costs, size = equation.rows, equation.costs, equation.rows.n_states
    values = rows.padded(values, 0)
    for _ in range(rows.depth):
        means = _sparse(rows, _best_masses(rows, np.arange(size, rows.n_nodes), values, sense)) @ values
        values[size:] = means[size:] + (costs[size:] if len(costs) > 1 else 0.0)
    return values


def senses_of(rows: Rows, sense: int) -> Any:
    """That of each entry's node."""
    return sense * rows.senses[rows.sources()] if len(rows.senses) else sense


def extreme_row(sets: RowSets, state: int, values: Floats, sense: int) -> Floats:
    """One row of `extreme_matrix` for finite values, at the cost of that row alone."""
    row, worth = np.zeros(len(values)), sense * _moderate(values)
    if state in sets.oracles:
        row[sets.oracles[state].successors] = best_member(sets.oracles[state], worth)
    else:
        np.add.at(row, *_best_of(sets.table, state, worth))
    return row


def best_member(oracle: Oracle, worth: Floats) -> Distribution:
    local = worth[oracle.successors]
    allowed = (local > -np.inf).tolist()
    finite = np.where(np.isfinite(local), local, 0.0)
    for gains in [finite] if local.max() < np.inf else [local == np.inf, finite]:
        exact = [Fraction(gain) for gain in gains.tolist()]
        member = oracle.best(exact, allowed) or best_of_all(oracle, exact)
        if any(mass and np.isinf(value) for mass, value in zip(member, local, strict=True)):
            break
    return member


def as_matrix(rows: Rows, masses: Floats) -> Any:
    """A policy as a matrix on the states. Helpers are folded in, and one that may stop at a sink goes on."""
    size, sink = rows.n_states, rows.n_nodes - 1
    if sink >= size and rows.indices[-1] == sink:
        stops = np.flatnonzero(rows.indices == sink)[:-1]
        masses[stops - 1], masses[stops] = 1.0, 0.0
    whole = _sparse(rows, masses)
    matrix = whole[:size] if rows.n_nodes > size else whole
    for _ in range(rows.depth):
        matrix = matrix[:, :size] @ sparse.eye_array(size, rows.n_nodes) + matrix[:, size:] @ whole[size:]
    return matrix[:, :size] if rows.n_nodes > size else matrix


def _moderate(values: Floats) -> Floats:
    return scaled(values, _moderating_power(values), AWAY)


def _moderating_power(values: Floats) -> int:
    """It scales values up, away from underflow. It scales them down only as far as keeps their differences finite."""
    exponent = exponent_of(values)
    return min(max(500 - exponent, 0), 1022 - exponent, 1000)


def _best_masses(rows: Rows, nodes: Ints, values: Floats, sense: int) -> Floats:
    masses = np.zeros(len(rows.indices))
    gains = (sense * values)[rows.indices]
    gains = gains * senses_of(rows, 1) if len(rows.senses) else gains
    best_masses(rows, nodes, gains, masses, scratch_for(rows))
    return masses


def _sparse(rows: Rows, masses: Floats) -> Any:
    arrays = masses.copy(), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    matrix = sparse.csr_array(arrays, shape=(rows.n_nodes, rows.n_nodes))
    matrix.eliminate_zeros()
    return matrix


def _best_of(rows: Rows, state: int, worth: Floats) -> tuple[np.ndarray, Floats]:
    """Real successors, perhaps repeated, and their masses."""
    alone = rows.only(state)
    successors = rows.indices[rows.indptr[state] : rows.indptr[state + 1]]
    is_real = successors < rows.n_states
    onward = [_best_of(rows, helper, worth) for helper in successors[~is_real].tolist()]
    gains, masses = np.empty((2, len(successors)))
    gains[is_real], gains[~is_real] = worth[successors[is_real]], [shares @ worth[to] for to, shares in onward]
    best_masses(alone, np.zeros(1, np.uint32), gains, masses, scratch_for(alone))
    shares = [mass * shares for mass, (_, shares) in zip(masses[~is_real], onward, strict=True)]
    return np.concatenate([successors[is_real], *(to for to, _ in onward)]), np.concatenate([masses[is_real], *shares])

"""Costs as an equation: every cost sits on a node, and discounting is a chance of stopping."""

import decimal
import math
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import AWAY, LARGEST, TINIEST, UNDERFLOW, exponent_of, product, scaled
from chainbound.rows.sets import RowSets
from chainbound.rows.table import SHARED, Edges, Rows
from chainbound.solve.equation import Equation
from chainbound.solve.objective import LEAVING_SHARES, Objective, Quantity


class Discount(NamedTuple):
    """Each number is right to one rounding, or if it is a share that underflows, to within TINIEST."""

    kept: float
    """The share of the value one step later that counts now."""
    lost: float
    """The rest. If it is negative, values grow."""
    events: float = 1.0
    """In continuous time: the rate at which the chain steps or stops."""


def discount_of(objective: Objective) -> Discount:
    if not objective.discount:
        return Discount(kept=1.0, lost=0.0, events=objective.rate or 1.0)
    return _discount(objective.discount, objective.steps_per_year, objective.rate)


@lru_cache(16)
def _discount(yearly: float, steps_per_year: float, rate: float | None) -> Discount:
    """In decimals, with 30 digits beyond those that 1 + yearly and 1 - kept take up."""
    digits = 30 + sum(max(math.ceil(-math.log10(each)), 0) for each in (yearly, 1 / steps_per_year))
    with decimal.localcontext(decimal.Context(prec=digits, traps=[])):
        force = (1 + Decimal(yearly)).ln() / Decimal(steps_per_year)
        events = Decimal(1) if rate is None else Decimal(rate) + force
        kept = (-force).exp() if rate is None else Decimal(rate) / events
        lost = 1 - kept if rate is None else force / events
    if not UNDERFLOW < float(events) < LARGEST:
        raise InputError(f"The discount of {yearly!r} and the rates pass the range of doubles. Take another time unit.")
    return Discount(kept=float(kept) or TINIEST, lost=float(lost) or TINIEST, events=float(events))


def equation_of(sets: RowSets, objective: Objective, sense: int) -> Equation:
    """For any objective, with the same sense on all nodes."""
    if objective.quantity is Quantity.COST:
        return equation_of_costs(sets.without_oracles().table, objective, sense)
    return Equation(rows=sets.table, moving=sets.table.padded(objective.moving, True), sets=sets)


def equation_of_costs(rows: Rows, objective: Objective, sense: int) -> Equation:
    discount, share = discount_of(objective), LEAVING_SHARES[objective.count]
    costs, moves, power = amounts_in_a_unit(rows, objective, sense)
    # A jump comes at the end of its step.
    weight = discount.kept if objective.rate else share + (1 - share) * discount.kept
    return with_costs(
        rows,
        objective.moving,
        discount,
        leaving=_with_actions(product(share, costs) if share < 1 else costs, rows, objective, sense, power),
        arriving=product((1 - share) * discount.kept or TINIEST, costs) if share < 1 else np.zeros(len(costs)),
        along=product(weight, moves),
        power=power,
        may_rest=objective.limit is None and not objective.must_arrive,
    )


def _with_actions(leaving: Floats, rows: Rows, objective: Objective, sense: int, power: int) -> Floats:
    """A choice is paid for at its node. Where that is a state, the two exact amounts add up in one rounding."""
    if objective.choices is None or not len(objective.choice_amounts):
        return leaving
    costs = rows.padded(leaving, 0).copy()
    np.add.at(costs, objective.choices.nodes, scaled(objective.choice_amounts[:, int(sense > 0)], -power, AWAY))
    return costs


def amounts_in_a_unit(rows: Rows, objective: Objective, sense: int) -> tuple[Floats, Floats, int]:
    """Those of each state's step and of each entry, in units of 2^power, and that power, which is just above them all.

    They are the low amounts for the least total, and the high ones for the greatest.
    """
    assert objective.rewards is not None
    moves = _along_entries(rows, objective, end := int(sense > 0))
    costs, power = _in_a_unit(objective.rewards.states[:, end] * objective.moving, objective, moves)
    return costs, scaled(moves, -power, AWAY), power


def _in_a_unit(costs: Floats, objective: Objective, moves: Floats) -> tuple[Floats, int]:
    """The cost of each state's step in units of 2^power, and that power, which is above these and the `moves`."""
    tops = [exponent_of(each) for each in (moves, objective.choice_amounts) if each.any()]
    if objective.rate is None:
        power = max(tops + [exponent_of(costs)] * bool(costs.any()), default=0)
        return scaled(costs, -power, AWAY), power
    # In continuous time a state's cost is a rate, which is collected for a mean time of 1 / events.
    fractions, powers = np.frexp(costs)
    events, own = np.frexp(discount_of(objective).events if objective.own_rates is None else objective.own_rates)
    fractions, powers = fractions / events, powers - own
    exponents = (powers + np.frexp(fractions)[1])[fractions != 0]
    power = max(tops + ([int(exponents.max())] if len(exponents) else []), default=0)
    return scaled(fractions, powers - power, AWAY), power


def _along_entries(rows: Rows, objective: Objective, end: int) -> Floats:
    """The amount on each entry that leads to a state, by the row that it is part of. Empty if none has any."""
    assert objective.rewards is not None
    if not len(objective.rewards.amounts):
        return np.empty(0)
    if (rows.owners == SHARED).any():
        raise InputError("Rows that may go anywhere take no costs on transitions. Put the costs on states.")
    owners, amounts = np.append(np.arange(rows.n_states), rows.owners)[rows.sources()], np.zeros(len(rows.indices))
    is_move = (rows.indices < rows.n_states) & ((owners != rows.indices) | (objective.rate is None))
    sources = owners[is_move] if objective.choices is None else objective.choices.at_nodes[owners[is_move]]
    amounts[is_move] = objective.rewards.along(sources, rows.indices[is_move])[:, end]
    return amounts


def with_costs(
    rows: Rows,
    moving: Mask,
    discount: Discount,
    *,
    leaving: Floats,
    arriving: Floats,
    along: Floats,
    power: int = 0,
    may_rest: bool = True,
) -> Equation:
    """Add a *toll* for each entry with a cost `along` it, a *gate* before each state if any is needed, and a sink.

    A gate has the cost of arriving in its state, and stops with the chance that the discount loses. If the
    chain `may_rest` on a loop at no cost, the sink stands for that.
    """
    leaving = rows.padded(leaving, 0)
    size, n_states, paid = rows.n_nodes, rows.n_states, np.flatnonzero(along)
    gates = np.arange(n_states if discount.lost or arriving.any() else 0)
    if not (len(paid) or len(gates) or (may_rest and rows.edges_can_vanish()) or size == 1):  # no sink is needed
        return Equation(rows=rows, moving=rows.padded(moving, True), costs=leaving, power=power)
    first_gate, sink = size + len(paid), size + len(paid) + len(gates)
    sources = rows.sources()
    indices = rows.indices + np.uint32(first_gate * bool(len(gates))) * (rows.indices < n_states)
    onward, indices[paid] = indices[paid], size + np.arange(len(paid))
    loops, is_loop = np.arange(size, dtype=np.uint32), rows.loop_targets()[sources] == rows.indices
    loops[sources[is_loop]] = indices[is_loop]

    stops = gates[: len(gates) * bool(discount.lost)]
    masses = np.repeat([1.0, discount.kept, discount.lost, 1.0], [len(paid), len(gates), len(stops), 1])
    edges = Edges(
        sources=np.concatenate([np.arange(size, sink), first_gate + stops, [sink]]),
        targets=np.concatenate([onward, gates, np.full(len(stops) + 1, sink)]),
        lower=masses,
        upper=masses,
    )
    owners = np.concatenate(
        [np.append(np.arange(n_states), rows.owners)[sources[paid]], np.full(len(gates) + 1, SHARED)]
    )
    rows = rows._replace(indices=indices, loops=loops).with_helpers(
        owners, edges, depth=bool(len(paid)) + bool(len(gates))
    )
    costs = np.concatenate([leaving, along[paid], arriving[gates], [0.0]])
    return Equation(
        rows=rows, moving=np.concatenate([moving, np.ones(sink - n_states, bool), [False]]), costs=costs, power=power
    )

"""One end of the long-run value. Members of oracles' sets are gathered until none passes the outer bound."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.oracles import Distribution
from chainbound.rows.sets import RowSets
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.oracles import MAX_ROUNDS, Gathered, add_member, covering
from chainbound.solve.longrun.classes import Classes
from chainbound.solve.longrun.solution import LongRun
from chainbound.solve.objective import End, Objective


def long_run(sets: RowSets, objective: Objective, tolerance: float, sense: int, _: Floats | None = None) -> End:
    members = _structural_members(sets) if sets.oracles else {}
    for number in range(MAX_ROUNDS):
        found = LongRun.of(sets.table_with(members) if members else sets.table, objective, sense, tolerance)
        if not (better := list(_passing(sets, objective, found))):
            return found.as_end()
        checkpoint("Asking the row sets for better rows, round %d", number + 1)
        if not [state for state, member in better if add_member(members, state, member)]:
            break
    end, rewards = found.as_end(), objective.rewards
    assert rewards is not None
    outer = np.full(
        len(objective.moving), sense * (np.inf if rewards.amounts.any() else (sense * rewards.states).max())
    )
    low, high = end.enclosure
    return End(
        enclosure=Enclosure(low, outer) if sense > 0 else Enclosure(outer, high), witness=end.witness, bias=end.bias
    )


def _structural_members(sets: RowSets) -> Gathered:
    """Members whose hulls have the same classes as the whole sets.

    An oracle that may freely take any edge of its members that stay in a class can only make that class too large. So
    the classes shrink toward the true ones.
    """
    size = len(sets.kinds)
    members = {
        state: list(covering(oracle, np.ones(len(oracle.successors), bool))) for state, oracle in sets.oracles.items()
    }
    label = np.zeros(size, int)
    while True:
        free = {}
        for state, oracle in sets.oracles.items():
            inside = list(covering(oracle, (label[oracle.successors] == label[state]) & (label[state] >= 0)))
            for member in inside:
                add_member(members, state, member)
            places = range(len(oracle.successors))
            edges = [tuple(Fraction(at == own) for at in places) for own in places if any(each[own] for each in inside)]
            free[state] = edges or members[state][:1]
        rows = sets.table_with(free)
        before, label = label, Classes.of(rows, np.ones(rows.n_nodes, bool)).label[:size]
        if len(set(zip(before.tolist(), label.tolist(), strict=True))) == len(set(before.tolist())) and np.array_equal(
            before < 0, label < 0
        ):
            return members


def _passing(sets: RowSets, objective: Objective, found: LongRun) -> Iterator[tuple[int, Distribution]]:
    """The members that lead to better values, and those that stay in their class and drift beyond its gain."""
    if not sets.oracles:
        return
    assert objective.rewards is not None
    sense, label, (gains, bias) = found.sense, found.classes.label, found.gains[found.sense]
    values, side, unit = found.vector(sense), int(sense > 0), Fraction(2) ** found.power
    for state, oracle in sets.oracles.items():
        onward = oracle.successors
        aims = [(_rises(values, state, onward), Fraction(0), np.ones(len(onward), bool))]
        if label[state] >= 0:
            tolls = objective.rewards.along(np.full(len(onward), state), onward)[:, side].tolist()
            rises = [
                rise + Fraction(toll) / unit for rise, toll in zip(_rises(bias, state, onward), tolls, strict=True)
            ]
            cost = Fraction(objective.rewards.states[state, side]) / unit - Fraction(gains[label[state]])
            aims.append((rises, cost, label[onward] == label[state]))
        for rises, cost, allowed in aims:
            member = oracle.best([sense * rise for rise in rises], allowed.tolist())
            if member and sense * (cost + sum(map(Fraction.__mul__, member, rises, strict=True))) > 0:
                yield state, member


def _rises(values: Floats, state: int, successors: np.ndarray) -> list[Fraction]:
    here, *others = (sum(map(Fraction, terms), Fraction(0)) for terms in values[[state, *successors]].tolist())
    return [other - here for other in others]

"""Solving with oracles: gather members of their sets until the hulls of those give the same answer.

The hulls lie inside the sets, so their inner bound holds. Their outer bound holds too, once no oracle has a
member that drifts beyond it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from chainbound.numerics.arrays import Mask
from chainbound.rows.oracles import CustomOracle, Distribution, Oracle
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, Rows
from chainbound.runtime.workers import checkpoint
from chainbound.solve.fixpoint.certify import certify
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.solution import Solution
from chainbound.solve.graph.search import distances, predecessors
from chainbound.solve.graph.structure import staying

Gathered = dict[int, list[Distribution]]
"""For each node with an oracle, the members of its set that are known so far."""
MAX_ROUNDS = 200


def solve_with_oracles(sets: RowSets, members: Gathered, pose: Callable[[Rows], Problem], tolerance: float) -> Solution:
    """`members` has at least the structural ones, and gains those that are gathered."""
    exits = dict[int, list[Fraction]]()
    for round_number in range(MAX_ROUNDS):
        checkpoint("Asking the row sets for better rows, round %d", round_number + 1)
        rows = sets.table_with(members)
        solution = certify(problem := pose(rows), rows, tolerance)
        better = list(_drifting(sets, solution, Fraction(problem.costs[0])))
        if not [state for state, member, _ in better if add_member(members, state, member)]:
            break
        for state, _, leaving in better:
            exits.setdefault(state, []).append(leaving)
    # Where the best row leaves ever more rarely, the upper probability is a limit that no row attains.
    is_fading = any(
        isinstance(sets.oracles[state], CustomOracle) and len(seen) > 8 and seen[-1] < seen[len(seen) // 2] / 100
        for state, seen in exits.items()
    )
    solution = replace(solution, is_attained=not (is_fading and problem.sense == GREATEST and problem.is_probability))
    return solution.without(problem.sense) if better else solution


def structural_members(sets: RowSets, target: Mask, moving: Mask) -> Gathered:
    """Members whose hulls have the same probabilities of exactly 0 and 1 as the whole sets."""
    members: Gathered = {state: [] for state in sets.oracles}
    asked: dict[tuple[int, bytes], bool] = {}
    target, moving = sets.base.padded(target, False), sets.base.padded(moving, True)

    def gather(among: Mask) -> Mask:
        """Cover every edge that each oracle can use while it stays `among` some states. Returns which can."""
        can = among.copy()
        for state, oracle in sets.oracles.items():
            key = state, (allowed := among[oracle.successors]).tobytes()
            if among[state] and key not in asked:
                found = list(covering(oracle, allowed))
                asked[key] = bool(found)
                for member in found:
                    add_member(members, state, member)
            can[state] = among[state] and (asked[key] or not moving[state])
        return can

    gather(np.ones(len(target), bool))
    tabled = moving.copy()  # whether an oracle can stay is for itself to say, not for its members so far
    tabled[list(sets.oracles)] = False
    for goal in (None, target):  # first where the target can be missed for ever, then where it can be hit surely
        among = ~target if goal is None else moving | target
        while True:
            can, rows = gather(among), sets.table_with(members)
            into = predecessors(rows)
            kept = staying(rows, into, rows.padded(can, True), rows.padded(tabled, True))
            if goal is not None and (kept[: len(among)] == among).all():  # only now are the members complete
                kept &= distances(into, rows.padded(goal, False), kept) >= 0
            if (kept[: len(among)] == among).all():
                break
            among = kept[: len(among)]
    return members


def covering(oracle: Oracle, allowed: Mask) -> Iterator[Distribution]:
    uncovered = allowed.copy()
    while uncovered.any():
        member = oracle.best([Fraction(wanted) for wanted in uncovered.tolist()], allowed.tolist())
        used = np.array([mass > 0 for mass in member or ()], dtype=bool)
        if member is None or not (used & uncovered).any():
            return
        uncovered &= ~used
        yield member


def _drifting(sets: RowSets, solution: Solution, cost: Fraction) -> Iterator[tuple[int, Distribution, Fraction]]:
    """The oracles whose best member passes the outer bound, that member, and its mass on other values."""
    sense, outer = solution.sense, solution.vector(solution.sense)
    finite = np.isfinite(outer[:, 0])
    exact = np.where(finite[:, None], outer, 0.0)

    def value(state: int) -> Fraction:
        return sum(map(Fraction, exact[state].tolist()), Fraction(0))

    for state, oracle in sets.oracles.items():
        if solution.free[state] and finite[state]:
            here = value(state)
            gains = [sense * (value(successor) - here) for successor in oracle.successors.tolist()]
            member = oracle.best(gains, finite[oracle.successors].tolist()) or ()
            own_cost = cost * (state < sets.base.n_states)
            if member and sense * own_cost + sum(map(Fraction.__mul__, member, gains, strict=False)) > 0:
                yield state, member, sum((mass for mass, gain in zip(member, gains, strict=True) if gain), Fraction(0))


def add_member(members: Gathered, state: int, member: Distribution) -> bool:
    new = member not in members[state]
    members[state] += [member] * new
    return new

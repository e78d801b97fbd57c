"""Hitting probabilities and mean hitting times without a limit."""

from collections.abc import Iterator
from functools import cache, cached_property, partial

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import Enclosure, exponent_of
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, LEAST, SHARED, Rows
from chainbound.solve.equation import NO_COST, ONE_A_STEP
from chainbound.solve.fixpoint.certify import Workspace
from chainbound.solve.fixpoint.oracles import solve_with_oracles, structural_members
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.solution import Route, Solution, out_of_loops
from chainbound.solve.graph.search import distances, predecessors
from chainbound.solve.graph.structure import Reachability, staying
from chainbound.solve.objective import End, Objective, Quantity


class Hitting:
    """Both senses share one analysis of the structure."""

    def __init__(self, sets: RowSets, objective: Objective, workspace: Workspace) -> None:
        self._sets, self._objective, self._workspace = sets, objective, workspace
        if sets.oracles:
            self._members = structural_members(sets, objective.target, objective.moving)
        elif workspace.is_new:  # now, and not in each sense's thread
            self._analysis  # noqa: B018

    @cached_property
    def _analysis(self) -> tuple[Reachability, Problem | None]:
        """On a fixed graph, both senses also have the same free nodes and the same known values."""
        reach = Reachability(self._sets.table, self._objective.target, self._objective.moving)
        return reach, _posed(reach, self._objective, LEAST) if reach.graph_is_fixed else None

    def solve(self, sense: int, start: Floats | None = None) -> End:
        sets, objective = self._sets, self._objective
        if sets.oracles:
            members = {state: list(found) for state, found in self._members.items()}
            pose = partial(hitting_problem, objective=objective, sense=sense)
            solution = solve_with_oracles(sets, members, pose, self._workspace.tolerance)
        else:
            solution = self._workspace.solve(sense, sets.table, partial(self._problem, sense), start)
        is_in_steps = objective.quantity is Quantity.PROBABILITY or objective.rate is None
        return solution.as_end(power=0 if is_in_steps else 1 - exponent_of(objective.rate))

    def _problem(self, sense: int) -> Problem:
        reach, like = self._analysis
        return _posed(reach, self._objective, sense, like)


def hitting_problem(rows: Rows, objective: Objective, sense: int) -> Problem:
    return _posed(Reachability(rows, objective.target, objective.moving), objective, sense)


def _posed(reach: Reachability, objective: Objective, sense: int, like: Problem | None = None) -> Problem:
    return (_time if objective.quantity is Quantity.TIME else _probability)(reach, sense, like)


def _probability(reach: Reachability, sense: int, like: Problem | None) -> Problem:
    never, surely, graph = reach.decided(sense)
    free = ~never & ~surely
    return Problem(
        rows=graph.rows,
        graph=graph,
        leaders=graph.leaders,
        free=free,
        known=like.known if like else Enclosure(surely.astype(float), (~never).astype(float)),
        costs=NO_COST,
        sense=sense,
        guess=lambda: np.where(never, -float(len(never)), -reach.fewest * ~surely),
        cycles=like.cycles if like else reach.cycles and reach.cycles.among(free),
        routes=partial(toward_the_target, reach.moving & surely) if sense == GREATEST else None,
    )


def toward_the_target(sure: Mask, solution: Solution, gains: Floats) -> Iterator[Route]:
    yield out_of_loops(solution, gains, sure)


def _time(reach: Reachability, sense: int, like: Problem | None) -> Problem:
    # The greatest time is finite where the least probability is 1, and the other way round.
    finite, target = reach.surely(-sense), reach.target
    may_loop = sense == LEAST and not reach.graph_is_fixed
    rows = reach.rows.avoiding(~finite) if may_loop and not finite.all() else reach.rows

    @cache
    def moves() -> Ints:
        return reach.fewest if rows is reach.rows else distances(reach.into, target, finite)

    def guess() -> Floats:
        if sense == GREATEST and (hubs := rows.owners == SHARED).any():  # they are no short cut for the slowest policy
            return distances(reach.into, target, np.append(np.ones(rows.n_states, bool), ~hubs)).astype(float)
        return moves().astype(float)

    free, fewest = finite & ~target, ~target if reach.graph_is_fixed else moves()
    if rows.depth:  # a step takes a move from each helper that it passes
        fewest = rows.padded((fewest[: rows.n_states] + rows.depth) // (rows.depth + 1), 0)
    return Problem(
        rows=rows,
        graph=reach.graph,
        free=free,
        known=like.known if like else Enclosure(np.where(finite, fewest, np.inf), np.where(target, 0.0, np.inf)),
        costs=ONE_A_STEP,
        sense=sense,
        guess=guess,
        may_loop=may_loop,
        cycles=like.cycles if like else reach.cycles and reach.cycles.among(free),
        routes=partial(away_from_the_target, target) if sense == GREATEST else None,
    )


def away_from_the_target(target: Mask, solution: Solution, _: Floats) -> Iterator[Route]:
    """An infinite time is attained by getting to nodes that can miss the target for ever, and staying there."""
    rows = solution.rows
    goal = staying(rows, predecessors(rows), ~target, ~target)
    yield Route(
        nodes=np.isinf(solution.known.low) & ~solution.free,
        goal=goal,
        barred=goal[rows.sources()] & ~goal[rows.indices],
    )

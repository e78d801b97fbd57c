"""A total cost without a limit, as a least one: the greatest is minus the least of the negated costs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import GREATEST, LEAST, Edges, Rows
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.certify import Workspace
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.fixpoint.solution import Route, Solution, out_of_loops
from chainbound.solve.graph.components import Components, outlook
from chainbound.solve.graph.search import Graph, distances, predecessors
from chainbound.solve.graph.structure import Reachability, collapsed, end_components, staying
from chainbound.solve.objective import End, Objective
from chainbound.solve.reductions.cost_equation import equation_of_costs
from chainbound.solve.reductions.hitting import away_from_the_target, toward_the_target


class UndefinedTotalError(ArithmeticError):
    """From this state, costs of both signs can each add up without end."""


class GainOnLoopError(ArithmeticError):
    """A negative cost lies on a loop through this state, which can be kept for ever."""


def total_cost(rows: Rows, objective: Objective, workspace: Workspace, sense: int, start: Floats | None) -> End:
    equation = equation_of_costs(rows, objective, sense)
    solution = workspace.solve(sense, equation.rows, partial(cost_problem, equation, objective, sense), start)
    return solution.as_end(sign=-sense, power=equation.power)


def cost_problem(equation: Equation, objective: Objective, sense: int) -> Problem:
    """Its values are the costs times minus the sense."""
    equation = replace(equation, costs=-equation.costs) if sense == GREATEST else equation
    if objective.must_arrive:
        return _posed(equation, _until_arrival(equation, sense))
    return _posed(equation, (_where_edges_vanish if equation.rows.edges_can_vanish() else _on_a_fixed_graph)(equation))


def require_no_gain_on_loops(equation: Equation, among: Mask) -> None:
    rows, gains = equation.rows, among & (equation.costs < 0)
    if gains.any() and (gains := gains & ((group := end_components(rows, predecessors(rows), among)) >= 0)).any():
        raise GainOnLoopError(int((group == group[gains.argmax()]).argmax()))


class _Structure(NamedTuple):
    """What the graph decides about a least total."""

    rows: Rows
    graph: Graph
    falling: Mask
    """Where it is -inf."""
    may_gain: Mask
    """Where a negative cost can be reached."""
    zero: Mask
    """Where it is 0, and nothing more needs to be paid."""
    finite: Mask
    cycles: Components | None
    leaders: Ints | None = None
    may_loop: bool = False
    routes: Callable[..., Iterator[Route]] | None = None
    """In place of those of a total."""


def _posed(equation: Equation, found: _Structure) -> Problem:
    costs = equation.costs
    free, is_gain = found.finite & ~found.zero, costs < 0
    low = np.zeros(len(free))
    if not found.finite.all():
        low[~found.finite], low[found.falling] = np.inf, -np.inf
    return Problem(
        rows=found.rows,
        graph=found.graph,
        leaders=found.leaders,
        free=free,
        known=Enclosure(
            np.where(free & found.may_gain, -np.inf, low) if is_gain.any() else low,
            np.where(free, np.inf, low) if costs.max() > 0 else low,
        ),
        costs=costs,
        sense=LEAST,
        guess=lambda: distances(found.graph.into, found.zero, found.finite).astype(float),
        may_loop=found.may_loop,
        cycles=found.cycles,
        routes=found.routes or partial(_routes, equation.moving, is_gain),
    )


def _on_a_fixed_graph(equation: Equation) -> _Structure:
    rows, costs, moving = equation.rows, equation.costs, equation.moving
    cycles, gains, losses = outlook(rows, moving, moving & (costs < 0), moving & (costs > 0))
    _require_defined(rows, gains.in_the_end & losses.in_the_end)
    zero, finite = ~(gains.ever | losses.ever), ~(gains.in_the_end | losses.in_the_end)
    return _Structure(
        rows=rows,
        graph=Graph(rows),
        falling=gains.in_the_end,
        may_gain=gains.ever,
        zero=zero,
        finite=finite,
        cycles=cycles,
    )


def _where_edges_vanish(equation: Equation) -> _Structure:
    rows, costs, moving = equation.rows, equation.costs, equation.moving
    into, sink = predecessors(rows), rows.n_nodes - 1
    endless = end_components(rows, into, moving) >= 0

    def reaching(nodes: Mask) -> Mask:
        return distances(into, nodes & moving, moving) >= 0

    falling = reaching(endless & (costs < 0))
    _require_defined(rows, falling & reaching(endless & (costs > 0)))
    may_gain = reaching(costs < 0)
    zero = staying(rows, into, ~moving | (costs == 0), moving) & ~may_gain
    active, leaders = ~falling & ~zero, None
    if ((group := end_components(rows, into, active & endless & (costs == 0))) >= 0).any():
        merged = collapsed(rows, group)  # and staying in a loop at no cost is as good as stopping
        leaders, own = merged.leaders, np.flatnonzero(merged.leaders == np.arange(rows.n_nodes))
        stops = Edges(sources=own, targets=np.full(len(own), sink), lower=np.zeros(len(own)), upper=np.ones(len(own)))
        rows = merged.rows.rewired(stops)

    reach = Reachability(rows, zero, active)
    finite = reach.surely(GREATEST)
    return _Structure(
        rows=rows if reach.graph_is_fixed else rows.avoiding(~finite),
        graph=reach.graph,
        falling=falling,
        may_gain=may_gain,
        zero=zero,
        finite=finite,
        cycles=reach.cycles,
        leaders=leaders,
        may_loop=bool(endless.any()),
    )


def _until_arrival(equation: Equation, sense: int) -> _Structure:
    """Whatever may never stop is infinite, so a loop at no cost is no way out."""
    rows, costs, moving = equation.rows, equation.costs, equation.moving
    reach = Reachability(rows, ~moving, moving)
    finite, graph, may_loop = reach.surely(-sense), reach.graph, sense == LEAST and not reach.graph_is_fixed
    rows, active = rows.avoiding(~finite) if may_loop and not finite.all() else rows, finite & moving
    if may_loop:
        require_no_gain_on_loops(replace(equation, rows=rows), active)
    may_gain = distances(graph.into, active & (costs < 0), active) >= 0 if costs.min() < 0 else np.zeros_like(active)
    zero = finite & ~may_gain
    if costs.max() > 0:
        zero &= Reachability(rows, ~moving, active & (costs == 0)).surely(GREATEST)
    if may_loop and (group := end_components(rows, graph.into, active & ~zero & (costs == 0))).max() >= 0:
        graph = collapsed(rows, group)
        rows = graph.rows
    return _Structure(
        rows=rows,
        graph=graph,
        falling=~finite & (sense == GREATEST),
        may_gain=may_gain,
        zero=zero,
        finite=finite,
        cycles=reach.cycles,
        leaders=graph.leaders,
        may_loop=may_loop,
        routes=partial(toward_the_target, zero & moving) if sense == LEAST else partial(away_from_the_target, ~moving),
    )


def _require_defined(rows: Rows, undefined: Mask) -> None:
    if undefined[: rows.n_states].any():
        raise UndefinedTotalError(int(undefined.argmax()))


def _routes(moving: Mask, is_gain: Mask, solution: Solution, gains: Floats) -> Iterator[Route]:
    """A total of -inf is attained by getting to a loop that has a gain, and going round it through that gain."""
    yield out_of_loops(solution, gains, np.zeros(len(moving), bool))
    if (falling := solution.known.high == -np.inf).any():
        rows = solution.rows
        loop = end_components(rows, predecessors(rows), moving)
        goal, own = is_gain & (loop >= 0), loop[rows.sources()]
        yield Route(nodes=falling, goal=goal, barred=np.isin(own, loop[goal]) & (loop[rows.indices] != own))

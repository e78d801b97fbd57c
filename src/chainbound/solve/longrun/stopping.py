"""From the classes' gains to each state's long-run value. The chain may stop in a class with its gain, or leave it."""

from functools import cached_property

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import SHARED, Edges
from chainbound.solve.equation import NO_COST
from chainbound.solve.fixpoint.certify import certify
from chainbound.solve.fixpoint.problem import PROBABILITY_UNIT, Problem
from chainbound.solve.fixpoint.solution import Solution
from chainbound.solve.graph.search import Graph
from chainbound.solve.graph.structure import Reachability, collapsed
from chainbound.solve.longrun.classes import Classes


class Stopping:
    """A class that cannot be left stops at once. Each other one is collapsed, and gets one more node to stop in."""

    def __init__(self, classes: Classes, sense: int, tolerance: float, scale: float) -> None:
        self._classes, self._sense, self._tolerance, self._scale = classes, sense, tolerance, scale
        has_exit = np.zeros(classes.rows.n_nodes, bool)
        has_exit[classes.rows.sources()[classes.exits]] = True
        self._is_open = classes.any(has_exit)

    def solved(self, gains: Floats) -> Solution:
        """The extreme expectation of the gain where the chain stops, if those were exactly these."""
        least, most, rows = gains.min(), gains.max(), self._classes.rows
        if least == most:
            values, nothing = np.full(rows.n_nodes, least), np.zeros(rows.n_nodes, bool)
            known = Enclosure(values, values)
            return Solution(
                rows=rows,
                free=nothing,
                known=known,
                unit=PROBABILITY_UNIT,
                sense=self._sense,
                leaders=None,
                routes=None,
                enclosure=known,
            )
        graph = self._graph
        values = np.append(self._classes.spread(np.where(self._is_open, np.nan, gains), np.nan), gains[self._is_open])
        moving = np.isnan(values)
        for extreme, sense in (least, -self._sense), (most, self._sense):
            values[Reachability(graph.rows, values == extreme, moving).decided(sense).surely] = extreme
        free = np.isnan(values)
        problem = Problem(
            rows=graph.rows,
            graph=graph,
            leaders=graph.leaders,
            free=free,
            known=Enclosure(np.where(free, least, values), np.where(free, most, values)),
            costs=NO_COST,
            sense=self._sense,
            guess=lambda: np.where(free, least / 2 + most / 2, values),
            least_scale=self._scale,
        )
        return certify(problem, graph.rows, self._tolerance)

    @cached_property
    def _graph(self) -> Graph:
        classes, rows = self._classes, self._classes.rows
        if not (count := int(self._is_open.sum())):
            return Graph(rows)
        stops, ones = rows.n_nodes + np.arange(count), np.ones(count)
        rows = rows.with_helpers(np.full(count, SHARED), Edges(stops, stops, ones, ones), depth=0)
        group = classes.spread(np.where(self._is_open, self._is_open.cumsum() - 1, -1), -1)
        merged = collapsed(rows, rows.padded(group, -1))
        assert merged.leaders is not None
        leaders = np.flatnonzero(merged.leaders == np.arange(rows.n_nodes))
        return Graph(merged.rows.rewired(Edges(leaders, stops[group[leaders]], 0 * ones, ones)), merged.leaders)

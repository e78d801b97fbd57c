"""The one step: with other rows at each, through nested helpers, and with a sense for each node."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.table import Edges, Sense, interval_rows
from chainbound.solve.equation import Equation
from chainbound.solve.fixpoint.certify import certify
from chainbound.solve.fixpoint.problem import Problem
from chainbound.solve.graph.search import Graph
from chainbound.solve.horizon.recursion import Recursion, Stage
from chainbound.solve.matrices import best_matrix


def assert_encloses(found, exact):
    for low, value, high in zip(found.low.tolist(), exact, found.high.tolist(), strict=False):
        assert low <= value <= high
        assert high - low < 1e-9


@pytest.mark.parametrize("amounts", [[0], [0, 2.0**-9], [-(2.0**-9)], [-3, 0, 5]])
@pytest.mark.parametrize("sense", Sense)
def test_each_stage_has_its_own_rows_and_costs(sense, amounts):
    rng, size = np.random.default_rng(0), 4
    models = [
        next((chain, vertices) for chain, vertices, *_ in kinds.samples(kind, 30) if len(vertices) == size)
        for kind in (kinds.intervals, kinds.hull, kinds.contamination, kinds.total_variation)
    ]
    schedule = [
        (chain.rows.table, vertices, rng.choice(amounts, size) * 1.0, steps)
        for (chain, vertices), steps in zip(models, (2, 1, 0, 3), strict=True)
    ]
    final = np.array([0, 0.25, 0.125, 0]) * (-1 if max(amounts) < 0 else 1)
    exact, best = list(map(Fraction, final)), max if sense > 0 else min
    for _, vertices, costs, steps in reversed(schedule):
        for _ in range(steps):
            later = exact
            exact = [
                Fraction(cost) + best(oracle.mean(row, later) for row in rows)
                for cost, rows in zip(costs, vertices, strict=True)
            ]
    stages = [
        Stage(Equation(rows=rows, moving=np.ones(rows.n_nodes, bool), costs=rows.padded(costs, 0)), steps)
        for rows, _, costs, steps in schedule
    ]
    recursion = Recursion(stages=stages, final=final, sense=sense, tolerance=1e-9)
    assert_encloses(recursion.enclosure(), exact)
    assert schedule[0][2] + recursion.matrix(5) @ np.array(later, float) == pytest.approx(np.array(exact, float))


def game(rng):
    """State 0 chooses between the helpers 3 and 4. These oppose it, and 3 leads on to helper 5. State 2 stops."""
    supports = {0: [3, 4], 1: [0, 2], 2: [2], 3: [1, 2, 5], 4: [0, 1, 2], 5: [0, 1]}
    centres = {
        node: (rng.multinomial(8, np.ones(len(to)) / len(to)) + 8 / len(to) // 1) for node, to in supports.items()
    }
    lower = {node: np.floor(each / each.sum() * 12) / 16 * (node > 0) for node, each in centres.items()}
    sources, targets = np.array([(node, y) for node, to in supports.items() for y in to]).T
    least, own = np.concatenate(list(lower.values())), sources < 3
    rows = interval_rows(3, sources[own], targets[own], least[own], np.ones(own.sum()))
    rows = rows.with_helpers(
        np.zeros(3, int), Edges(sources[~own], targets[~own], least[~own], np.ones((~own).sum())), depth=2
    )
    vertices = [
        [{to[at]: p for at, p in row.items()} for row in oracle.interval_vertices(lower[node], [1] * len(to))]
        for node, to in supports.items()
    ]
    return (
        rows._replace(senses=np.array([1, 1, 1, -1, -1, 1], np.int8)),
        vertices,
        np.r_[rng.random(2), 0, rng.random(3)],
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sense", Sense)
def test_nested_helpers_with_senses_of_their_own(sense, seed):
    rows, vertices, costs = game(np.random.default_rng(seed))
    moving, bests = np.arange(6) != 2, [max if sense * own > 0 else min for own in rows.senses.tolist()]
    equation, exact = Equation(rows=rows, moving=moving, costs=costs), [Fraction(0)] * 6
    for _ in range(4):
        for level in ([5], [3, 4], [0, 1]):
            found = {x: Fraction(costs[x]) + bests[x](oracle.mean(row, exact) for row in vertices[x]) for x in level}
            exact = [found.get(x, value) for x, value in enumerate(exact)]
    assert_encloses(
        Recursion(stages=[Stage(equation, 4)], final=np.zeros(3), sense=sense, tolerance=1e-9).enclosure(), exact
    )
    assert best_matrix(equation, np.arange(3.0), sense).sum(axis=1) == pytest.approx(1)

    def total(ours, theirs):
        matrix = [ours[0], ours[1], {2: 1}, *theirs, ours[2]]
        return oracle.totals(matrix, lambda x, _: Fraction(costs[x]), {2})[0]

    value = bests[0](
        bests[3](total(ours, theirs) for theirs in product(vertices[3], vertices[4]))
        for ours in product(vertices[0], vertices[1], vertices[5])
    )
    known = Enclosure(np.zeros(6), np.where(moving, np.inf, 0))
    problem = Problem(
        rows=rows, graph=Graph(rows), free=moving, known=known, costs=costs, sense=sense, guess=lambda: np.zeros(6)
    )
    assert_encloses(certify(problem, rows, 1e-11).enclosure, [value])


def test_a_helper_cannot_lead_back_to_an_earlier_one():
    rows = cb.Chain.from_matrix([[1.0]]).rows.table
    with pytest.raises(AssertionError, match="later helpers"):
        rows.with_helpers(np.zeros(2, int), Edges(np.array([1, 2]), np.array([0, 1]), np.ones(2), np.ones(2)))

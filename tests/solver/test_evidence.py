"""Witnesses for costs and under rates, and problems that are prepared once and solved often."""

from fractions import Fraction

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from chainbound.solve.graph import components
from chainbound.solve.linear.solver import LinearSolver
from chainbound.solve.prepared import Prepared


def exact_rows(witness):
    rows = [{y: Fraction(p) for y, p in enumerate(row) if p} for row in witness.toarray().tolist()]
    return [{y: p / sum(row.values()) for y, p in row.items()} for row in rows]


@pytest.mark.parametrize(
    "kind", [kinds.intervals, kinds.total_variation, kinds.hull, kinds.contamination, kinds.constraints]
)
@pytest.mark.parametrize("discount", [0, 0.25])
def test_a_witness_attains_a_total_cost(kind, discount):
    tried = 0
    for chain, vertices, target, rng in kinds.samples(kind, 60):
        costs = rng.choice([[0, 0, 1, 3], [0, 0, -1, -3], [0, 0, 2, -3]][rng.integers(3)], len(vertices)).tolist()
        moves = {(0, 1): costs[0]} if kind is not kinds.contamination and rng.random() < 0.3 else {}
        try:
            bounds = cb.expected_cost(chain, costs, target, discount=discount, transition_cost=moves)
        except cb.InputError:
            continue
        tried += 1
        for side in ("lower", "upper"):
            rows = exact_rows(bounds.witness(side))
            reached = oracle.totals(
                rows, lambda x, y, c=costs, m=moves: c[x] + m.get((x, y), 0), target, 1 / (1 + Fraction(discount))
            )
            assert np.array(reached, float) == pytest.approx(getattr(bounds, side), rel=1e-8, abs=1e-8)
    assert tried > 40


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_the_witnesses_of_each_step_attain_a_cost_within_a_limit(side):
    rng = np.random.default_rng(0)
    chain = cb.Chain.from_matrix(rng.dirichlet(np.ones(5), 5), uncertainty=cb.Relative(0.5))
    costs, moves = rng.normal(size=5), rng.normal(size=(5, 5))
    bounds, values = cb.expected_cost(chain, costs, within=4, discount=0.25, transition_cost=moves), np.zeros(5)
    for step in (3, 2, 1, 0):
        values = costs + (bounds.witness(side, step=step).toarray() * (moves + 0.8 * values)).sum(axis=1)
    assert values == pytest.approx(getattr(bounds, side))


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_witness_under_rates_is_a_generator(side):
    slow = np.array([[0, 2e-4, 0], [0.05, 0, 1e-4], [0, 0, 0]])
    chain = cb.Chain.from_rates(slow, 2 * slow)
    for bounds, costs, force in (
        (cb.hitting_time(chain, 2), [1, 1], 0),
        (cb.expected_cost(chain, [0, 20, 0], discount=1e-3), [0, 20], np.log1p(1e-3)),
    ):
        generator = bounds.witness(side).toarray()
        assert (np.isclose(generator, slow) | np.isclose(generator, 2 * slow) | np.eye(3, dtype=bool)).all()
        assert np.linalg.solve(force * np.eye(2) - generator[:2, :2], costs) == pytest.approx(getattr(bounds, side)[:2])


@pytest.mark.parametrize(
    "question",
    [
        lambda chain: cb.hitting_probability(chain, 0, 1),
        lambda chain: cb.hitting_time(chain, 0),
        lambda chain: cb.expected_cost(chain, np.arange(6), discount=0.1),
    ],
)
def test_a_prepared_problem_analyses_each_graph_once(question, monkeypatch):
    rng = np.random.default_rng(0)
    chains = [cb.Chain.from_matrix(rng.dirichlet(np.ones(6), 6), uncertainty=cb.Relative(0.1)) for _ in range(3)]
    chains.append(cb.Chain.from_matrix(np.eye(6)[[0, 1, 2, 0, 3, 1]]))
    expected, calls = list(map(question, chains)), []
    for owner, name in ((components, "_search"), (LinearSolver, "__init__")):
        own = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, own=own: calls.append(given) or own(*given))
    prepared, ends, counts = Prepared(expected[0]._objective, 1e-9), None, []
    for chain, bounds in zip(chains, expected, strict=True):
        ends = prepared.both_ends(chain.rows, ends)
        assert ends[0].enclosure.low == pytest.approx(bounds.lower, rel=2e-9)
        assert ends[1].enclosure.high == pytest.approx(bounds.upper, rel=2e-9)
        counts.append(len(calls))
    assert 0 < counts[0] == counts[1] == counts[2] < counts[3]

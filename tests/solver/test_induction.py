"""Models shaped like real ones: many small cycles and certain moves, with their states in any order."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import chainbound as cb
import kinds
import oracle
from chainbound.solve.fixpoint import certify, induction


@pytest.fixture
def by_induction_alone(monkeypatch):
    monkeypatch.setattr(certify, "STRATEGIES", [certify._Search.by_induction])


def protocol(rng, stages, length):
    """Stages of moves that are mostly certain. The others retry the stage, skip ahead, or fail. State 0 is success."""
    size = stages * length + 2
    matrix = sparse.lil_array((size, size))
    matrix[0, 0] = matrix[1, 1] = 1
    for state in range(2, size):
        onward, first = (state + 1) % size, state - (state - 2) % length
        choices = [onward, rng.integers(first, state + 1), rng.integers(state, size), 1]
        shares = [[16, 0, 0, 0], [8, 8, 0, 0], [9, 4, 3, 0], [14, 1, 0, 1]][rng.choice(4, p=[0.6, 0.2, 0.15, 0.05])]
        for to, share in zip(choices, shares, strict=True):
            matrix[state, to] += share / 16
    order = np.r_[0, 1, 2 + rng.permutation(size - 2)]
    return sparse.csr_array(matrix)[order][:, order], rng.integers(3, size=size) * (rng.random(size) < 0.5)


@pytest.mark.usefixtures("by_induction_alone")
@pytest.mark.parametrize("seed", range(6))
def test_precise_protocols_in_fractions(seed):
    matrix, costs = protocol(np.random.default_rng(seed), 4, 7)
    chain, rows = cb.Chain.from_matrix(matrix), list(map(kinds.exact, matrix.toarray()))
    totals = partial(oracle.totals, rows, lambda x, _: int(costs[x]), [0, 1])
    for bounds, exact in (
        (cb.hitting_probability(chain, 0), oracle.probabilities(rows, [0])),
        (cb.hitting_time(chain, [0, 1]), oracle.times(rows, [0, 1])),
        (cb.expected_cost(chain, costs, [0, 1]), totals()),
        (cb.expected_cost(chain, costs, [0, 1], discount=0.25), totals(kept=Fraction(4, 5))),
    ):
        oracle.assert_encloses(bounds, exact, exact)
        assert cb.verify(bounds)


@pytest.mark.usefixtures("by_induction_alone")
@pytest.mark.parametrize("uncertainty", [cb.Relative(0.05), cb.TotalVariation(0.03)])
@pytest.mark.parametrize(("stages", "length"), [(100, 8), (3, 400)])
def test_large_protocols_are_verified_and_their_witnesses_attain_the_bounds(uncertainty, stages, length):
    matrix, costs = protocol(np.random.default_rng(0), stages, length)
    bounds = cb.expected_cost(cb.Chain.from_matrix(matrix, uncertainty=uncertainty), costs, [0, 1])
    assert cb.verify(bounds)
    for side in ("lower", "upper"):
        system = sparse.eye_array(len(costs) - 2) - bounds.witness(side)[2:, 2:]
        assert spsolve(system.tocsc(), costs[2:]) == pytest.approx(getattr(bounds, side)[2:], rel=1e-9, abs=1e-12)


def test_a_cycle_that_is_too_stiff_for_plain_doubles_is_left_to_the_other_strategies():
    rare = 2.0**-45
    matrix = np.array([[0, 1, 0], [1 - rare, 0, rare], [0, 0, 1]])
    exact = oracle.times(list(map(kinds.exact, matrix)), [2])
    oracle.assert_encloses(cb.hitting_time(cb.Chain.from_matrix(matrix), 2), exact, exact)


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_the_other_strategies_need_no_induction(kind, monkeypatch):
    monkeypatch.setattr(certify, "STRATEGIES", certify.STRATEGIES[1:])
    for chain, vertices, target, _ in kinds.samples(kind, 25):
        for question, values_of in ((cb.hitting_probability, oracle.probabilities), (cb.hitting_time, oracle.times)):
            least, greatest = oracle.extremes(vertices, partial(values_of, target=target))
            oracle.assert_encloses(question(chain, target), least, greatest)


def test_a_tiny_cost_beside_a_gain_that_it_cannot_reach_is_verified():
    rest = [[0, 0.5, 0, 0.5], [0, 0, 0, 1], [0, 0, 0, 1]]
    chain = cb.Chain.from_intervals([[0, 0, 0, 0], *rest], [[1, 1, 0, 0], *rest])
    assert cb.verify(cb.expected_cost(chain, [0, 1e-16, -1, 0], 3))


@pytest.mark.usefixtures("by_induction_alone")
def test_a_long_cycle_that_is_gone_round_often_gets_the_least_margin():
    size, rare = 100, 2.0**-14
    matrix = np.eye(size + 2, k=1)
    matrix[size - 1, [0, size, size + 1]], matrix[size:] = (1 - 2 * rare, rare, rare), np.eye(size + 2)[size:]
    exact = [Fraction(1, 2)] * size + [1, 0]
    oracle.assert_encloses(cb.hitting_probability(cb.Chain.from_matrix(matrix), size), exact, exact)


@pytest.mark.usefixtures("by_induction_alone")
def test_a_component_is_tried_again_with_close_solves(monkeypatch):
    honest = induction.propose
    monkeypatch.setattr(induction, "propose", lambda *given: given[-1].is_careful and honest(*given))
    for name in ("_enclose", "_enclose_next"):
        monkeypatch.setattr(induction, name, getattr(induction, name).py_func)
    matrix, _ = protocol(np.random.default_rng(0), 4, 7)
    exact = oracle.times(list(map(kinds.exact, matrix.toarray())), [0, 1])
    oracle.assert_encloses(cb.hitting_time(cb.Chain.from_matrix(matrix), [0, 1]), exact, exact)

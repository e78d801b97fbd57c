"""KL balls, and curved sets of the user's own."""

from math import inf

import numpy as np
import pytest
from scipy.optimize import brentq, minimize, minimize_scalar
from scipy.special import logsumexp, rel_entr

import chainbound as cb
import kinds


def best_in_ball(centre, radius, values):
    """By duality, in one dimension."""
    centre, values = centre[centre > 0], values[centre > 0]

    def dual(log_price):
        return np.exp(log_price) * (radius + logsumexp((values - values.max()) / np.exp(log_price), b=centre))

    return values.max() + min(minimize_scalar(dual, bounds=(-40, 30), options={"xatol": 1e-10}).fun, 0)


def kl_chains(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        size = rng.integers(2, 7)
        matrix, radii = kinds.random_matrix(rng, size, 4), rng.choice([0, 1e-6, 0.01, 0.3, 2, 50], size)
        yield cb.Chain.from_matrix(matrix, uncertainty=cb.KLDivergence(radii)), matrix, radii, rng


def test_the_kl_optimiser_agrees_with_a_general_solver():
    rng = np.random.default_rng(0)
    for radius in (0.001, 0.05, 0.4):
        centre, values = rng.dirichlet(np.full(4, 5)), rng.normal(size=4)
        limits = [
            {"type": "eq", "fun": lambda q: q.sum() - 1},
            {"type": "ineq", "fun": lambda q, centre=centre, radius=radius: radius - rel_entr(q, centre).sum()},
        ]
        best = minimize(values.dot, centre, bounds=[(1e-12, 1)] * 4, constraints=limits, tol=1e-13).fun
        chain = cb.Chain.from_matrix([centre] * 4, uncertainty=cb.KLDivergence(radius))
        assert cb.lower_transition(chain, values)[0] == pytest.approx(best, abs=1e-6)


def test_the_kl_optimiser_agrees_with_its_dual():
    for chain, matrix, radii, rng in kl_chains(60):
        values = rng.normal(size=len(matrix)).round(1)
        expected = [best_in_ball(row, r, values) if r else row @ values for row, r in zip(matrix, radii, strict=True)]
        assert cb.upper_transition(chain, values) == pytest.approx(expected, abs=1e-8)


def test_kl_witnesses_are_in_the_ball_and_attain_bounds_that_solve_the_equation():
    for chain, matrix, radii, _ in kl_chains(300):
        for question, cost in ((cb.hitting_probability, 0), (cb.hitting_time, 1)):
            bounds = question(chain, 0)
            for side, operator in (("lower", cb.lower_transition), ("upper", cb.upper_transition)):
                witness, ends = bounds.witness(side), getattr(bounds, side)
                assert (rel_entr(witness.toarray(), matrix).sum(axis=1) <= radii + 1e-12).all()
                assert question(cb.Chain.from_matrix(witness), 0).estimate == pytest.approx(ends, rel=2e-9, abs=0)
                assert cost + operator(chain, ends)[1:] == pytest.approx(ends[1:], rel=2e-9, abs=0)


@pytest.mark.parametrize(("p", "radius"), [(0.3, 0.02), (1e-12, 1e-13), (1e-18, 1e-19)])
def test_a_kl_ball_on_two_entries_is_an_interval(p, radius):
    def excess(t):  # the divergence of (1 - t p, t p), over p
        stay = (1 - t * p) * (np.log1p(-t * p) - np.log1p(-p)) / p
        return t * np.log(t) + stay - radius / p

    rare, often = (p * brentq(excess, *bracket, xtol=1e-15) for bracket in ((1e-9, 1), (1, 3)))
    chain = cb.Chain.from_matrix([[1 - p, p], [0, 1]], uncertainty=cb.KLDivergence(radius))
    assert cb.hitting_time(chain, 1)[0] == pytest.approx((1 / often, 1 / rare), rel=1e-9)
    assert cb.hitting_probability(chain, 1, within=1)[0] == pytest.approx((rare, often), rel=1e-9, abs=0)


@pytest.mark.parametrize(("radius", "finite"), [(0.69, True), (np.log(2), False), (0.7, False)])
def test_a_kl_ball_that_reaches_a_face_lets_an_edge_vanish(radius, finite):
    chain = cb.Chain.from_matrix([[0.5, 0.5], [0, 1]], uncertainty=cb.KLDivergence(radius))
    assert (cb.hitting_time(chain, 1)[0][1] < inf) == finite


def test_kl_processes_stay_inside_the_bounds():
    chain = cb.Chain.from_matrix([[0.6, 0.3, 0.1], [0.5, 0.2, 0.3], [0, 0, 1]], uncertainty=cb.KLDivergence(0.02))

    def rule(path):
        return cb.extreme_row(chain, path[-1], [0, 1, 2], "upper" if path.count(1) % 2 else "lower")

    times = [len(cb.simulate_process(chain, rule, 0, steps=999, until=2, seed=seed)) - 1 for seed in range(200)]
    lower, upper = cb.hitting_time(chain, 2)[0]
    assert lower < np.mean(times) < upper


def test_c8_no_matrix_attains_the_upper_probability():
    chain = cb.Chain.from_matrix(np.eye(3), "aGX").with_rows({"a": cb.Optimiser(kinds.parabola, "aGX")})
    bounds = cb.hitting_probability(chain, "G")
    assert bounds["a"] == (0, 1)
    assert (bounds.attained("lower"), bounds.attained("upper")) == (True, False)
    row = bounds.witness("upper").toarray()[0]
    assert 0 < row[2] / (row[1] + row[2]) < 1e-9
    assert cb.hitting_time(chain, "G")["a"] == (inf, inf)
    either = cb.hitting_time(chain, ["G", "X"])
    assert either["a"] == pytest.approx((4 / 3, inf))
    assert either.attained("lower")


def test_a_disc_of_rows():
    def disc(values, allowed):
        direction = values - values.mean()
        return 1 / 3 + 0.1 * direction / (np.linalg.norm(direction) or 1) if allowed.all() else None

    chain = cb.Chain.from_matrix(np.eye(3), "aGX").with_rows({"a": cb.Optimiser(disc, "aGX")})
    angles = np.linspace(0, 2 * np.pi, 200_001)[:, None]
    rows = 1 / 3 + 0.1 * (np.cos(angles) * [1, -1, 0] / 2**0.5 + np.sin(angles) * [1, 1, -2] / 6**0.5)
    chances, bounds = rows[:, 1] / (1 - rows[:, 0]), cb.hitting_probability(chain, "G")
    assert bounds["a"] == pytest.approx((chances.min(), chances.max()), rel=1e-9)
    assert bounds.attained("upper")


def test_an_optimiser_that_breaks_its_contract_is_named():
    chain = cb.Chain.from_matrix(np.eye(2), "aG").with_rows({"a": cb.Optimiser(lambda *_: [0.5, 0.5], "aG")})
    with pytest.raises(cb.InputError, match=r"optimiser of row 'a'.*exactly 0 where not allowed"):
        cb.hitting_time(chain, "G")

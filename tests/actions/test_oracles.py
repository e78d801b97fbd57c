"""Actions whose rows only an optimiser or many constraints describe."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import chainbound as cb
import games
import kinds
import oracle

SEEDS = range(12)


def with_optimisers(model):
    """Each choice with several vertices is an optimiser over them, except that in the last state it is their hull."""
    size, chains, available = len(model), {}, {}
    for name in "abc":
        offered = {x: choice for x, own in enumerate(model) for choice in own if choice.name == name}
        rows = {
            x: [[float(row.get(y, 0)) for y in range(size)] for row in own.vertices()] for x, own in offered.items()
        }
        sets = {
            x: kinds.optimiser_over(own) if len(own) > 1 and x < size - 1 else cb.Hull(own) for x, own in rows.items()
        }
        if sets:
            chains[name], available[name] = cb.Chain.from_matrix(np.eye(size)).with_rows(sets), list(sets)
    return cb.MDP.from_chains(chains, available=available)


@pytest.mark.parametrize("aim", ["min", "max"])
@pytest.mark.parametrize(
    ("ask", "values_of"), [(cb.hitting_probability, oracle.probabilities), (cb.hitting_time, oracle.times)]
)
def test_bounds_and_policies_are_those_of_the_best_policy(ask, values_of, aim):
    for seed in SEEDS:
        model = games.random_model(np.random.default_rng(seed), most_cases=100)
        ranges = games.ranges_by_policy(model, lambda matrix, _: values_of(matrix, {0}))
        bounds, exact = ask(with_optimisers(model), 0, aim=aim), games.best_ends(ranges, aim)
        oracle.assert_encloses(bounds, *exact)
        for at, side in enumerate(["lower", "upper"]):
            attained = ranges[tuple(bounds.policy(side))][at]
            assert np.array(attained, float) == pytest.approx(np.array(exact[at], float), rel=2e-9)
        surely_out = {each[:3] for each in ask(games.built(model), 0, aim=aim).ruled_out() if each.worse_by > 1e-6}
        assert {each[:3] for each in bounds.ruled_out() if each.worse_by > 1e-6} <= surely_out


@pytest.mark.parametrize("aim", ["min", "max"])
def test_a_step_limit(aim):
    for seed in SEEDS:
        model = games.random_model(np.random.default_rng(seed), costs=(0,))
        within = partial(games.within, model, [x == 0 for x in range(len(model))], {0}, 3, aim)
        bounds, same = (
            cb.hitting_probability(each(model), 0, within=3, aim=aim) for each in (with_optimisers, games.built)
        )
        oracle.assert_encloses(bounds, within(0), within(1))
        for at, side in enumerate(["lower", "upper"]):
            assert within(at, list(bounds.policy(side))) == pytest.approx(within(at))
            later = games.within(model, [x == 0 for x in range(len(model))], {0}, 2, aim, at)
            assert (bounds.witness(side, step=0) @ np.array(later, float))[1:] == pytest.approx(within(at)[1:])
        assert [each[:3] for each in bounds.ruled_out()] == [each[:3] for each in same.ruled_out()]


def gamble_or(row):
    gamble = cb.Chain.from_matrix([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]], "aGX")
    return cb.MDP.from_chains({"gamble": gamble, "own": gamble.with_rows({"a": cb.Optimiser(row, "aGX")})})


def test_a_curved_set_has_a_supremum_that_nothing_attains():
    """Trap 11."""
    model = gamble_or(kinds.parabola)
    bounds = cb.hitting_probability(model, "G", aim="max")
    assert bounds["a"] == pytest.approx((0.5, 1))
    assert (bounds.policy("lower")["a"], bounds.policy("upper")["a"]) == ("gamble", "own")
    assert (bounds.attained("lower"), bounds.attained("upper")) == (True, False)
    with pytest.raises(cb.InputError, match="takes no optimiser"):
        cb.expected_cost(model, 1, "G", aim="min")


def test_a_disc_that_opposes_the_controller():
    def disc(values, allowed):
        direction = values - values.mean()
        return [0.3, 0.5, 0.2] + 0.1 * direction / (np.linalg.norm(direction) or 1) if allowed.all() else None

    angles = np.linspace(0, 2 * np.pi, 400_001)[:, None]
    rows = [0.3, 0.5, 0.2] + 0.1 * (np.cos(angles) * [1, -1, 0] / 2**0.5 + np.sin(angles) * [1, 1, -2] / 6**0.5)
    chances, bounds = rows[:, 1] / (1 - rows[:, 0]), cb.hitting_probability(gamble_or(disc), "G", aim="max")
    assert bounds["a"] == pytest.approx((chances.min(), chances.max()), rel=2e-9)
    assert bounds.policy("lower")["a"] == "own"


def test_constraints_with_too_many_vertices_are_saved_and_verified(tmp_path):
    size = 16
    lower, upper = np.eye(size), np.eye(size)
    lower[0], upper[0] = 1 / 64, 1 / 4
    free = cb.Chain.from_intervals(lower, upper)
    cut = free.with_rows({0: cb.Constraint({1: 1, 2: 1}, at_least=0.25)})
    cb.write_mdp(cb.MDP.from_chains({"free": free, "cut": cut}), tmp_path / "model.json")
    model = cb.read_mdp(tmp_path / "model.json")
    assert model.rows.oracles
    bounds = cb.hitting_probability(model, [1, 2], aim="max")
    assert bounds[0] == pytest.approx((Fraction(16, 63), Fraction(2, 3)))
    assert bounds.policy("lower")[0] == "cut"
    assert cb.verify(bounds)

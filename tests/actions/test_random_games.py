"""Seeded models with lower bounds of 0, against every policy and every extreme row in fractions."""

import os
from fractions import Fraction
from functools import partial
from math import inf

import numpy as np
import pytest

import chainbound as cb
import games
import oracle

SEEDS = range(*map(int, os.environ.get("GAME_SEEDS", "0,20").split(",")))


def total(**more):
    return partial(games.totals, until={0}, **more)


QUESTIONS = {
    "probability": (partial(cb.hitting_probability, target=0), lambda matrix, _: oracle.probabilities(matrix, {0}), {}),
    "avoiding": (
        partial(cb.hitting_probability, target=0, avoid=1),
        lambda matrix, _: oracle.probabilities(matrix, {0}, {1}),
        {},
    ),
    "time": (partial(cb.hitting_time, target=0), lambda matrix, _: oracle.times(matrix, {0}), {}),
    "arrival": (partial(cb.expected_cost, cost="reward", until=0), total(must_arrive=True), {}),
    "total": (partial(cb.expected_cost, cost="reward", until=0, must_arrive=False), total(), {}),
    "gains": (partial(cb.expected_cost, cost="reward", until=0, must_arrive=False), total(), {"costs": (0, 0, -1, -3)}),
    "discounted": (
        partial(cb.expected_cost, cost="reward", until=0, discount=0.25),
        total(kept=Fraction(4, 5)),
        {"costs": (0, 0, 1, 3)},
    ),
    "signed": (
        partial(cb.expected_cost, cost="reward", until=0, discount=0.25),
        total(kept=Fraction(4, 5)),
        {"costs": (0, -2, 1, 3)},
    ),
}


def assert_close(found, exact, scale):
    for value, truth in zip(found, exact, strict=True):
        assert value == truth or (abs(truth) < inf and abs(Fraction(value) - truth) <= 1.1e-9 * max(abs(truth), scale))


def check(bounds, ranges, aim, scale=0, exact=(0, inf, -inf)):
    least, greatest = games.best_ends(ranges, aim)
    assert all(low <= truth for low, truth in zip(bounds.lower.tolist(), least, strict=True))
    assert all(high >= truth for high, truth in zip(bounds.upper.tolist(), greatest, strict=True))
    for at, (side, truths) in enumerate([("lower", least), ("upper", greatest)]):
        assert_close(getattr(bounds, side).tolist(), truths, scale)
        assert all(value == truth for value, truth in zip(getattr(bounds, side), truths, strict=True) if truth in exact)
        assert_close(ranges[tuple(bounds.policy(side))][at], truths, scale)


@pytest.mark.parametrize("vanishing", [0.6, 0])
@pytest.mark.parametrize("name", QUESTIONS)
def test_bounds_and_policies_are_those_of_the_best_policy(name, vanishing):
    ask, values_of, options = QUESTIONS[name]
    for seed in SEEDS:
        model = games.random_model(np.random.default_rng(seed), vanishing=vanishing, **options)
        ranges = games.ranges_by_policy(model, values_of)
        exact = {"probability": (0, 1), "avoiding": (0, 1), "signed": ()}.get(name, (0, inf, -inf))
        for aim in ("min", "max"):
            print(seed, aim)
            check(ask(games.built(model), aim=aim), ranges, aim, 3 * (name == "signed"), exact)


@pytest.mark.parametrize("must_arrive", [False, True])
def test_costs_of_both_signs_beside_loops_at_no_cost(must_arrive):
    """Only the choices that surely lead to earlier states have a cost, so no loop has one."""
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        model = games.random_model(rng, costs=(0,), most_cases=100)
        for own in model[1:]:
            if rng.random() < 0.7:
                own[-1] = games.Choice(own[-1].name, {0: (1, 1)}, float(rng.choice([-2, -1, 1, 2])))
        ranges = games.ranges_by_policy(model, total(must_arrive=must_arrive))
        for aim in ("min", "max"):
            print(seed, aim)
            bounds = cb.expected_cost(games.built(model), "reward", 0, aim=aim, must_arrive=must_arrive)
            check(bounds, ranges, aim, scale=2, exact=(inf,))


@pytest.mark.parametrize("aim", ["min", "max"])
@pytest.mark.parametrize("costs", [None, (0, 1, 3), (-2, 0, 1)])
def test_a_step_limit_has_a_policy_for_each_step(aim, costs):
    for seed in SEEDS:
        model = games.random_model(np.random.default_rng(seed), costs=costs or (0,), most_cases=10_000)
        built, final = games.built(model), [x == 0 and not costs for x in range(len(model))]
        bounds = (
            cb.expected_cost(built, "reward", 0, 4, aim=aim)
            if costs
            else cb.hitting_probability(built, 0, within=4, aim=aim)
        )
        for at, side in enumerate(["lower", "upper"]):
            exact, policy = games.within(model, final, {0}, 4, aim, at), bounds.policy(side)
            assert all(
                (value - truth) * (2 * at - 1) >= 0
                for value, truth in zip(map(Fraction, getattr(bounds, side)), exact, strict=True)
            )
            scale = 2 * bool(costs and min(costs) < 0)
            assert_close(getattr(bounds, side).tolist(), exact, scale)
            assert_close(games.within(model, final, {0}, 4, aim, at, list(policy)), exact, scale)
            assert list(bounds.policy(side, step=seed % 4)) == list(policy.at(seed % 4))
            assert getattr(bounds.under(policy), side) == pytest.approx(
                list(map(float, exact)), rel=2e-9, abs=4e-9 * scale
            )


@pytest.mark.parametrize("aim", ["min", "max"])
def test_no_choice_that_is_ruled_out_is_the_best_under_any_rows(aim):
    ruled_out = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        model = games.random_model(rng, costs=(0, 1, 3, 9))
        out = cb.expected_cost(games.built(model), "reward", 0, discount=0.25, aim=aim).ruled_out()
        ruled_out += len(out)
        for _ in range(3):
            rows = [[rng.choice(choice.vertices()) for choice in own] for own in model]
            one = [
                [c._replace(bounds={y: (p, p) for y, p in row.items()}) for c, row in zip(*own, strict=True)]
                for own in zip(model, rows, strict=True)
            ]
            values = games.best_ends(games.ranges_by_policy(one, total(kept=Fraction(4, 5))), aim)[0]
            for state, _, position, worse_by in out:
                row = rows[state][position]
                worth = model[state][position].paid(row) + Fraction(4, 5) * oracle.mean(row, values)
                assert abs(worth - values[state]) >= worse_by > 0
    assert ruled_out > len(SEEDS) / 2

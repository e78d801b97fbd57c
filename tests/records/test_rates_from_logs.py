"""Rates from visits and from changes, other lengths of step, and the chance of a first hit at each step."""

from fractions import Fraction
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm, logm
from scipy.optimize import minimize
from scipy.stats import chi2

import chainbound as cb
import kinds
import oracle

RATES = np.array([[-0.5, 0.4, 0.1], [0.3, -0.7, 0.4], [0, 0, 0]])


def visits(seed, units):
    """At uneven times, and at the time of death."""
    rng, rows = np.random.default_rng(seed), []
    for unit in range(units):
        state, jump, looks = unit % 2, 0.0, [0.0, *rng.uniform(0.2, 1.5, 5).cumsum()]
        while looks and state < 2:
            jump += rng.exponential(-1 / RATES[state, state])
            rows += [(unit, time, state) for time in looks if time < jump]
            looks = [time for time in looks if time >= jump]
            state = rng.choice(3, p=RATES[state].clip(0) / -RATES[state, state])
        rows += [(unit, jump, 2)] * bool(looks)
    return pd.DataFrame(rows, columns=["id", "years", "state"])


@pytest.mark.parametrize("is_exact", [True, False])
def test_visits_give_the_maximum_that_a_plain_search_finds(is_exact):
    log_of_visits = visits(0, 60)
    pairs = log_of_visits.assign(
        gap=log_of_visits.groupby("id").years.diff(), before=log_of_visits.state.shift()
    ).dropna()
    free = ([0, 0, 1, 1], [1, 2, 0, 2])

    def loss(logs):
        rates = np.zeros((3, 3))
        rates[free] = np.exp(logs)
        rates -= np.diag(rates.sum(axis=1))
        chances = expm(pairs.gap.to_numpy()[:, None, None] * rates)
        chances[:, :, 2] = (chances @ rates)[:, :, 2] if is_exact else chances[:, :, 2]
        return -np.log(chances[range(len(pairs)), pairs.before.astype(int), pairs.state]).sum()

    best = minimize(loss, np.log(RATES[free]))
    chain = cb.read_chain(log_of_visits, kind="visits", absorbing="2", exact="2" if is_exact else None)
    assert chain.estimate.toarray()[free] == pytest.approx(np.exp(best.x), abs=1e-3)
    assert f"-2 log L = {2 * best.fun:.3f}" in " ".join(chain.notes)
    assert (str(chain.step), chain.estimate.sum(axis=1)) == ("year", pytest.approx(0, abs=1e-15))
    lives = np.linalg.solve(-chain.estimate.toarray()[:2, :2], np.ones(2))
    assert cb.hitting_time(chain, "2").estimate[:2] == pytest.approx(lives)


def test_the_bounds_from_few_visits_hold_the_true_rates():
    chains = (cb.read_chain(visits(seed, 20), kind="visits", exact="2") for seed in range(40))
    assert (
        sum(((each.lower.toarray() <= RATES.clip(0)) & (each.upper.toarray() >= RATES)).all() for each in chains) >= 37
    )


def test_k4_heart_transplants(shared, tmp_path):
    allowed = [[1, 1, 0, 1], [1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 0, 1]]
    chain = cb.read_chain(shared / "data" / "heart_transplant_visits.csv", kind="visits", exact="4", allowed=allowed)
    published = [[0, 0.12787, 0, 0.04250], [0.22512, 0, 0.34261, 0.04021], [0, 0.13062, 0, 0.30648], [0, 0, 0, 0]]
    assert "-2 log L = 3968.798" in " ".join(chain.notes)
    cb.write_chain(chain, tmp_path / "rates.json")
    for each in (chain, cb.read_chain(tmp_path / "rates.json")):
        assert each.estimate.toarray().clip(0) == pytest.approx(np.array(published), rel=0.002)
        assert cb.hitting_time(each, "4").estimate[0] == pytest.approx(12.794, abs=0.001)


CHANGES = "id,date,state\n1,2020-01-01,up\n1,2020-01-11,down\n1,2020-01-13,up\n2,2020-01-06,up\n2,2020-01-16,NA\n"


def test_changes_give_jumps_over_exposure_with_poisson_intervals(write):
    chain = cb.read_chain(write(CHANGES), kind="rates", watched_to="2020-01-31", step="day")
    assert (chain.states, str(chain.step)) == (("down", "up"), "day")
    assert chain.estimate.toarray() == pytest.approx(np.array([[-1 / 2, 1 / 2], [1 / 38, -1 / 38]]))
    ends = chi2.ppf([0.05 / 4, 1 - 0.05 / 4], [2, 4]) / 2 / 38
    assert (chain.lower[1, 0], chain.upper[1, 0]) == pytest.approx(ends)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CHANGES, {"kind": "rates"}, "rates from changes"),
        (CHANGES, {"kind": "visits", "watched_to": "end"}, "rates from changes"),
        (CHANGES, {"kind": "visits", "allowed": np.eye(2)}, "from 'down' to 'up'"),
        ("id,time,state\n1,0,a\n1,0.7,a\n1,2,b\n", {"kind": "visits"}, "followed on from 'b'"),
        ("id,time,state\n1,0,a\n2,0.7,b\n", {"kind": "visits"}, "seen at two times"),
        ("id,time,state\n1,0,a\n1,0.7,a\n1,2,b\n", {}, "give rates, with --as"),
    ],
)
def test_logs_that_give_no_rates(write, text, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(text), **options)


def test_k5_ratings_in_months(examples):
    yearly = cb.read_chain(examples / "ratings_2000.csv", absorbing="D")
    monthly = yearly.with_step(1 / 12)
    rates = 12 * logm(monthly.estimate.toarray())[3]
    assert rates == pytest.approx([0.001, 0.003, 0.044, -0.101, 0.044, 0.004, 0.002, 0.003], abs=5e-4)
    assert cb.hitting_probability(monthly, "D", within=1).estimate[3] == pytest.approx(0.00028452, abs=5e-9)
    assert "off by up to 0.00098" in " ".join(monthly.notes)
    assert monthly.steps_per_year == 12
    low, high = cb.hitting_probability(yearly, "D", within=1)["B"]
    least, most = cb.hitting_probability(monthly, "D", within=12)["B"]
    assert low / 2 < least < low < high < most < 2 * high


def test_other_steps_in_closed_form(run, write):
    halving = cb.Chain.from_matrix([[0.5, 0.5], [0, 1]])
    for chain, length in ((halving, 0.25), (halving, 3), (cb.Chain.from_rates([[0, log(2)], [0, 0]]), 1.5)):
        assert chain.with_step(length).estimate.toarray() == pytest.approx(
            np.array([[0.5**length, 1 - 0.5**length], [0, 1]])
        )
    wide = halving.with_uncertainty(cb.Relative(0.2)).with_step(0.5)
    assert (wide.lower[0, 1], wide.upper[0, 1]) == pytest.approx((1 - 0.6**0.5, 1 - 0.4**0.5))
    path = write("from,to,probability\na,a,0.5\na,b,0.5\n")
    for step in ("1/4", "quarter"):
        assert "One step is 1 quarter." in run("show", path, "--step", "year", "--with-step", step).stdout
    with pytest.raises(cb.InputError, match="eigenvalue of 0 or below"):
        cb.Chain.from_matrix([[0.1, 0.9], [0.9, 0.1]]).with_step(0.5)


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_the_chance_of_a_first_hit_at_each_step_in_fractions(kind):
    for chain, vertices, target, _ in kinds.samples(kind, 10):
        curve = cb.hitting_curve(chain, target, steps=4, marginal=True)
        for best, found, sign in ((min, curve.lower, -1), (max, curve.upper, 1)):
            exact = [Fraction(state in target) for state in range(len(vertices))]
            for own in found.tolist():
                assert all(
                    0 <= sign * (Fraction(end) - value) <= 1e-9 * value for end, value in zip(own, exact, strict=True)
                )
                exact = [
                    0 if x in target else best(oracle.mean(row, exact) for row in rows)
                    for x, rows in enumerate(vertices)
                ]


def test_first_hits_in_the_table(run, examples):
    lines = run(
        "hit",
        examples / "ratings_2000.csv",
        "--target",
        "D",
        "--from",
        "B",
        "--within",
        "1,2",
        "--marginal",
        "--format",
        "csv",
    )
    titles, first, second = (line.split(",") for line in lines.stdout.split())
    total, own = titles.index("probability_estimate"), titles.index("first_hit_estimate")
    assert float(second[own]) == pytest.approx(float(second[total]) - float(first[total]))


def test_a_whole_multiple_of_the_step_has_the_certified_bounds():
    chain = cb.Chain.from_counts([[80, 15, 5], [10, 70, 20], [0, 0, 0]], absorbing=2)
    long, certified = chain.with_step(20), cb.hitting_probability(chain, 2, within=20)
    assert long.lower.toarray()[:, 2] == pytest.approx(certified.lower)
    assert long.upper.toarray()[:, 2] == pytest.approx(certified.upper)
    slow, fast = RATES.clip(0) / 2, RATES.clip(0)
    stepped = cb.Chain.from_rates(slow, fast, estimate=fast).with_step(10)
    assert stepped.lower[0, 2] <= expm(10 * RATES / 2)[0, 2] < expm(10 * RATES)[0, 2] <= stepped.upper[0, 2] + 1e-12
    with pytest.raises(cb.InputError, match="present one is not known"):
        chain.with_step("month")

"""Time limits in continuous time, against long decimals and the differential equation."""

import decimal
import json
import math
from decimal import Decimal

import numpy as np
import pytest
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.stats import gamma, poisson

import chainbound as cb
from chainbound.solve.continuous import limits, proposals, segments, uniformisation


def in_decimals(rates, time, final=0, paid=0, force=0):
    """The values of exact rates, by squaring in 120 digits."""
    with decimal.localcontext(prec=120):
        size, exact = len(rates), np.frompyfunc(Decimal, 1, 1)
        generator = exact(np.pad(rates * (1 - np.eye(size)), (0, 1)))
        generator[np.diag_indices(size)] = -generator.sum(axis=1)[:size] - force
        generator[:size, size] = paid + exact(np.zeros(size))
        halvings = 60 + max(int(math.log2(time * (1 + rates.max()))), 0)
        short = generator * Decimal(time) / 2**halvings
        total = term = exact(np.eye(size + 1))
        for power in range(1, 12):
            total = total + (term := term @ short / power)
        for _ in range(halvings):
            total = total @ total
        return (total @ exact(np.append(final + np.zeros(size), 1.0)))[:size]


def assert_encloses(bounds, exact, scale=0.0, tolerance=1e-9):
    for lower, upper, value in zip(bounds.lower.tolist(), bounds.upper.tolist(), exact, strict=True):
        assert lower <= value + abs(value) * Decimal("1e-60")
        assert value - abs(value) * Decimal("1e-60") <= upper
        assert upper - lower <= tolerance * max(abs(float(value)), scale)


def stiff_rates(rng, size, exponents=(-7, 4)):
    rates = 10 ** rng.uniform(*exponents, (size, size)) * (rng.random((size, size)) < 2 / size)
    return (rates + np.roll(np.diag(10 ** rng.uniform(*exponents, size)), 1, axis=1)) * (1 - np.eye(size))


def by_the_equation(lower, upper, time, sense, final, paid=0.0, tolls=0.0, force=0.0):
    def rates_at(values):
        return np.where(sense * (values - values[:, None] + tolls) > 0, upper, lower)

    def slope(_, values):
        return paid - force * values + (rates_at(values) * (values - values[:, None] + tolls)).sum(axis=1)

    def jacobian(_, values):
        return (rates := rates_at(values)) - np.diag(rates.sum(axis=1) + force)

    return solve_ivp(slope, (0, time), final, "Radau", jac=jacobian, rtol=1e-9, atol=1e-20).y[:, -1]


@pytest.fixture(params=["by squaring", "step by step"])
def method(request, monkeypatch):
    monkeypatch.setattr(limits, "PRODUCTS", -math.inf if request.param == "by squaring" else math.inf)
    if request.param == "step by step":
        monkeypatch.setattr(limits, "FEW_WITH_EXACT_RATES", 0)
        monkeypatch.setattr(uniformisation, "_WORK_BETWEEN_LOOKS", 0)


def test_l5_a_raid_over_ten_years():
    rates, slow, fast = np.zeros((6, 6)), 1e-5, 3600
    rates[[0, 1, 1, 2, 2, 3, 3, 4, 4], [1, 2, 3, 0, 3, 4, 5, 2, 5]] = [
        8 * slow,
        fast,
        7 * slow,
        1,
        7 * slow,
        fast,
        6 * slow,
        1,
        6 * slow,
    ]
    chain = cb.Chain.from_rates(rates)
    bounds = cb.hitting_probability(chain, 5, within=87_600)
    assert bounds[0] == pytest.approx([2.944515808083698e-8] * 2, rel=1e-9, abs=0)
    assert_encloses(bounds, in_decimals(rates, 87_600, np.eye(6)[5]))
    wide = cb.hitting_probability(chain.with_uncertainty(cb.Relative(0.1)), 5, within=87_600)
    expected = [by_the_equation(0.9 * rates, 1.1 * rates, 87_600, sense, np.eye(6)[5])[0] for sense in (-1, 1)]
    assert wide[0] == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_fast_pair_with_a_slow_leak():
    rates = np.array([[0, 1, 0], [1, 0, 1e-13], [0, 0, 0]])
    assert_encloses(
        cb.hitting_probability(cb.Chain.from_rates(rates), 2, within=1e12), in_decimals(rates, 1e12, [0, 0, 1])
    )


@pytest.mark.parametrize("seed", range(12))
def test_exact_rates_against_decimals(seed, method):
    rng = np.random.default_rng(seed)
    size, time = int(rng.integers(2, 7)), 10 ** rng.uniform(-3, 3)
    chain = cb.Chain.from_rates(rates := stiff_rates(rng, size, (-4, 1)))
    values, tolls = rng.integers(-2 * (seed % 2), 3, size) * 0.7, rng.integers(-(seed % 2), 2, (size, size))
    assert_encloses(cb.expected_value(chain, values, time=time), in_decimals(rates, time, values), 1.4 * (seed % 2))
    with decimal.localcontext(prec=100):
        force = (1 + Decimal(discount := 0.05 * (seed % 3))).ln()
        paid = [Decimal(value) + sum(map(Decimal, row)) for value, row in zip(values, rates * tolls, strict=True)]
    costs = cb.expected_cost(chain, values, within=time, discount=discount, transition_cost=tolls)
    assert_encloses(costs, in_decimals(rates, time, paid=np.array(paid), force=force), 1.4 * (seed % 2))
    rates[0] = 0
    assert_encloses(cb.hitting_probability(chain, 0, within=time), in_decimals(rates, time, np.eye(size)[0]))


@pytest.mark.parametrize("seed", range(6))
def test_stiff_exact_rates_against_decimals(seed):
    rng = np.random.default_rng(seed)
    rates, time = stiff_rates(rng, 8, (-10, 4)) * np.c_[np.arange(8) > 0], 10 ** rng.uniform(4, 8)
    assert_encloses(
        cb.hitting_probability(cb.Chain.from_rates(rates), 0, within=time), in_decimals(rates, time, np.eye(8)[0])
    )


@pytest.mark.parametrize("seed", range(8))
def test_stiff_intervals_against_the_differential_equation(seed):
    rng = np.random.default_rng(seed)
    upper, time = stiff_rates(rng, 6, (-5, 2)) * np.c_[np.arange(6) > 0], 10 ** rng.uniform(2, 5)
    lower = upper * rng.choice([0, 0.5, 0.8, 0.8, 0.9, 1], upper.shape)
    chain, paid, tolls = cb.Chain.from_rates(lower, upper), rng.random(6) - seed % 2 / 3, rng.random((6, 6)) < 0.1
    chance = cb.hitting_probability(chain, 0, within=time, tolerance=1e-7)
    cost = cb.expected_cost(chain, paid, within=time, discount=(seed > 5) / time, transition_cost=tolls, tolerance=1e-6)
    for sense, ends, totals in ((-1, chance.lower, cost.lower), (1, chance.upper, cost.upper)):
        assert ends == pytest.approx(by_the_equation(lower, upper, time, sense, np.eye(6)[0]), rel=1e-6, abs=1e-18)
        expected = by_the_equation(lower, upper, time, sense, np.zeros(6), paid, tolls, np.log1p((seed > 5) / time))
        assert totals == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("time", [0.01, 30, 1e4, 1e11])
def test_intervals_whose_best_rates_never_change_against_decimals(time):
    rates = np.diag([1e-4, 1e-3, 1e-5], 1) + np.diag([1, 30, 0], -1)
    bounds = cb.hitting_probability(cb.Chain.from_rates(rates / 2, rates), 3, within=time)
    least, most = (
        in_decimals(np.triu(rates) * up + np.tril(rates) * (1.5 - up), time, np.eye(4)[3]) for up in (0.5, 1)
    )
    for lower, upper, low, high in zip(bounds.lower, bounds.upper, least, most, strict=True):
        assert low * Decimal(1 - 1e-9) <= lower <= low
        assert high <= upper <= high * Decimal(1 + 1e-9)


@pytest.mark.parametrize("factor", [1 - 1e-5, 1 + 1e-5, 0, 3])
def test_wrong_proposals_cost_only_tightness(monkeypatch, factor):
    rates, propose = np.diag([1e-4, 1e-3], 1) + np.diag([1, 0], -1), proposals.Flows.__call__
    monkeypatch.setattr(proposals.Flows, "__call__", lambda self, values, span: propose(self, values, span * factor))
    monkeypatch.setattr(limits, "_TRIES", 100)
    with pytest.warns(cb.ToleranceWarning):
        bounds = cb.hitting_probability(cb.Chain.from_rates(rates / 2, rates), 2, within=1e6)
    least, most = (in_decimals(np.triu(rates) * up + np.tril(rates) * (1.5 - up), 1e6, np.eye(3)[2]) for up in (0.5, 1))
    assert (bounds.lower <= least).all()
    assert (most <= bounds.upper).all()


def test_a_large_chain_leaps_once_it_has_mixed(monkeypatch):
    rng, size, leaps = np.random.default_rng(0), 600, []
    rates = np.zeros((size, size))
    rates[np.arange(1, size)[:, None], rng.integers(1, size, (size - 1, 4))] = 1.0
    rates[1:50, 0], leap = 1e-5, segments._Pass._leap
    monkeypatch.setattr(segments._Pass, "_leap", lambda *given: leaps.append(leap(*given)) or leaps[-1])
    chain = cb.Chain.from_rates(rates)
    exact = expm(1e5 * chain.estimate.toarray())[:, 0]
    assert cb.hitting_probability(chain, 0, within=1e5).upper == pytest.approx(exact, rel=1e-8)
    upper = rates.copy()
    upper[:, 0] *= 2
    wide = cb.hitting_probability(cb.Chain.from_rates(rates, upper), 0, within=1e5, tolerance=1e-7)
    assert sum(each is not None for each in leaps) == 2
    assert wide.lower == pytest.approx(exact, rel=1e-7)
    assert wide.upper == pytest.approx(expm(1e5 * cb.Chain.from_rates(upper).estimate.toarray())[:, 0], rel=1e-7)


def test_a_time_too_long_for_the_size_is_refused():
    ring = cb.Chain.from_rates(sparse.eye_array(600, k=1))
    with pytest.raises(cb.InputError, match="too long for 600 states"):
        cb.hitting_probability(ring, 599, within=1e9)


STAGES = np.eye(5, k=1)


@pytest.mark.parametrize("share", [0, 0.25])
def test_curves_and_quantiles_of_stages(share, method):
    chain, times = cb.Chain.from_rates(STAGES).with_uncertainty(cb.Relative(share)), np.array([3, 0, 0.5, 3, 40])
    curve = cb.hitting_curve(chain, 4, times=times)
    for ends, rate in ((curve.lower, 1 - share), (curve.upper, 1 + share), (curve.estimate, 1)):
        assert ends == pytest.approx(poisson.sf(np.arange(3, -2, -1), rate * times[:, None]), rel=1e-9, abs=0)
    assert curve.to_frame().reset_index()["within"].tolist() == times.repeat(5).tolist()
    quantile = cb.hitting_quantile(chain, 4, 0.9)
    exact = np.append(gamma.ppf(0.9, [4, 3, 2, 1]), 0)
    assert quantile.tight
    assert (quantile.lower <= exact / (1 + share)).all()
    assert (quantile.upper >= exact / (1 - share)).all()
    assert (
        pytest.approx(np.array([exact] * 3), rel=2e-6)
        == np.c_[quantile.lower * (1 + share), quantile.upper * (1 - share), quantile.estimate].T
    )


def test_quantiles_that_are_never_reached_and_those_of_a_large_chain():
    forked = cb.hitting_quantile(
        cb.Chain.from_rates([[0, 1, 1], [0] * 3, [0] * 3], [[0, 3, 1], [0] * 3, [0] * 3]), 1, 0.6
    )
    assert forked[0] == (pytest.approx(np.log(5) / 4, rel=2e-6), np.inf)
    assert forked[2] == (np.inf, np.inf)
    large = cb.hitting_quantile(cb.Chain.from_rates(sparse.eye_array(700, k=1)), 699)
    exact = np.append(gamma.median(np.arange(699, 0, -1)), 0)
    assert not large.tight
    assert (
        (0.9 * exact <= large.lower) & (large.lower <= exact) & (exact <= large.upper) & (large.upper <= 1.1 * exact)
    ).all()


def test_the_chance_of_a_first_hit_in_each_period(write, run):
    curve = cb.hitting_curve(cb.Chain.from_rates(STAGES), 4, times=[1, 2, 3.5], marginal=True)
    assert curve.lower[:, 0] == pytest.approx(np.diff(poisson.sf(3, [0, 1, 2, 3.5])), rel=1e-9)
    assert curve.upper[:, 4].tolist() == [1, 0, 0]
    path = write('from,to,rate\nup,down,"[1,2]"\n')
    shown = run("hit", path, "--target", "down", "--within", "1,3", "--marginal", "--from", "up", "--format", "json")
    second = json.loads(shown.stdout)["results"][1]
    assert (second["first_hit_lower"], second["first_hit_upper"]) == pytest.approx(
        (np.exp(-2) - np.exp(-4), np.exp(-1) - np.exp(-5))
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda rates, _: cb.hitting_curve(rates, 4, steps=3), "times="),
        (lambda _, steps: cb.hitting_curve(steps, 0, times=[1]), "steps="),
        (lambda rates, _: cb.expected_value(rates, [1] * 5, steps=3), "time="),
        (lambda _, steps: cb.expected_value(steps, [1], time=3), "steps="),
        (lambda rates, _: cb.hitting_curve(rates, 4, times=[1, -1]), "time limit is -1"),
        (lambda rates, _: cb.hitting_curve(rates, 4, times=[2, 1], marginal=True), "rising order"),
    ],
)
def test_limits_of_the_wrong_kind_are_refused(ask, message):
    with pytest.raises(cb.InputError, match=message):
        ask(cb.Chain.from_rates(STAGES), cb.Chain.from_matrix([[1]]))


def test_a_quantile_that_rounding_blurs_is_not_called_tight():
    found = cb.hitting_quantile(cb.Chain.from_rates([[0, 1], [0, 0]], [[0, 2], [0, 0]]), 1, 1 - 1e-12)
    assert found[0][0] <= np.log(1e12) / 2 < np.log(1e12) <= found[0][1]
    assert not found.tight


@pytest.mark.parametrize(("rate", "level"), [(1e100, 1e-230), (1e-295, 0.5)])
def test_quantiles_at_extreme_rates(rate, level):
    lower, upper = cb.hitting_quantile(cb.Chain.from_rates([[0, rate], [0, 0]]), 1, level)[0]
    assert lower <= -np.log1p(-level) / rate <= upper


@pytest.mark.parametrize(("cost", "within", "discount"), [([1, -1], 1e4, 0), ([1, 0], 1e8, 0.05)])
def test_costs_that_cancel_or_fade_meet_the_tolerance(cost, within, discount):
    generator, force = np.array([[-1, 1], [1, -1]]), np.log1p(discount)
    exact = np.linalg.solve(force * np.eye(2) - generator, cost) if discount else [0.5, -0.5]
    bounds = cb.expected_cost(cb.Chain.from_rates(generator), cost, within=within, discount=discount)
    assert bounds.estimate == pytest.approx(exact, rel=1e-9)

"""The narrow interval for one number: against direct searches, and its coverage by enumeration."""

from itertools import product
from math import inf, log

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.special import xlogy
from scipy.stats import binom, chi2

import chainbound as cb

BUDGET = chi2.ppf(0.95, 1) / 2
IN_TURN = [[1, 1, 0], [0, 1, 1], [0, 0, 1]]


def one_move(hits, trials):
    chain = cb.Chain.from_counts([[trials - hits, hits], [0, 0]], absorbing=1)
    return cb.confidence_interval(cb.hitting_probability(chain, 1, within=1), 0)


def likelihood_end(hits, misses):
    def loss(p):
        return xlogy(hits, hits / (hits + misses) / p) + xlogy(misses, misses / (hits + misses) / (1 - p)) - BUDGET

    return brentq(loss, hits / (hits + misses), 1 - 1e-15)


@pytest.mark.parametrize(("hits", "trials"), [(0, 50), (1, 3), (6, 1670), (400_000, 1_000_000)])
def test_one_probability_has_the_likelihood_ratios_ends_with_the_correction(hits, trials):
    low = 1 - likelihood_end(trials - hits + 0.6, hits) if hits else 0
    assert one_move(hits, trials) == pytest.approx((low, likelihood_end(hits + 0.6, trials - hits)), rel=1e-4)


@pytest.mark.parametrize("trials", [1, 3, 5, 10, 20, 200])
def test_f46_one_probability_is_covered_whatever_it_is(trials):
    low, high = np.transpose([one_move(hits, trials) for hits in range(trials + 1)])
    truths = np.linspace(0.001, 0.999, 999)[:, None]
    assert (binom.pmf(range(trials + 1), trials, truths) * ((low <= truths) & (truths <= high))).sum(
        axis=1
    ).min() >= 0.93


def test_f45_two_rare_moves_in_turn_are_covered():
    def within_ten(first, second, trials=50):
        counts = [[trials - first, first, 0], [0, trials - second, second], [0, 0, 0]]
        return cb.hitting_probability(cb.Chain.from_counts(counts, absorbing=2, allowed=IN_TURN), 2, within=10)

    seen = np.array(list(product(range(10), repeat=2)))
    low, high = np.transpose([cb.confidence_interval(within_ten(*pair), 0) for pair in seen])
    assert low[0] == 0
    assert 0.0147 <= high[0] < 0.05
    for expected in product([0.2, 0.7, 1.2, 2, 3], repeat=2):
        truth = within_ten(*expected).estimate[0]
        assert binom.pmf(seen, 50, np.divide(expected, 50)).prod(axis=1) @ ((low <= truth) & (truth <= high)) >= 0.93


def test_f47_a_state_that_may_trap_gives_an_infinite_end():
    time = cb.hitting_time(cb.Chain.from_counts([[49, 1, 0], [0, 50, 0], [0, 0, 0]], absorbing=2), 2)
    low, high = cb.confidence_interval(time, 0)
    assert 1.5 * time.lower[0] < low < 50
    assert high == inf


@pytest.mark.parametrize(
    "ask",
    [
        lambda chain: cb.hitting_time(chain, 2),
        lambda chain: cb.hitting_probability(chain, 2, within=6),
        lambda chain: cb.expected_cost(chain, [1, -2, 0], 2, None, 0.1, "half", transition_cost={(0, 1): 7, (1, 1): 2}),
        lambda chain: cb.expected_cost(chain, [1, 3, 5], (), 4, 0.1, "end", transition_cost={(1, 2): 9}),
        lambda chain: cb.expected_value(chain, [4, -1, 2], steps=3),
    ],
)
def test_a_portfolio_beside_a_direct_search(ask):
    counts = np.array([[60_000, 30_000, 10_000], [20_000, 50_000, 30_000]])
    best = counts / counts.sum(axis=1, keepdims=True)

    def rows(change):
        moved = best[:, :2] + change.reshape(2, 2) / 1000
        return np.c_[moved, 1 - moved.sum(axis=1)]

    def value(change):
        return ask(cb.Chain.from_matrix(np.r_[rows(change), [[0, 0, 1]]])).estimate @ [0.75, 0.25, 0]

    inside = {"type": "ineq", "fun": lambda change: BUDGET - (counts * np.log(best / rows(change))).sum()}
    centre = value(np.zeros(4))
    ends = [
        sign
        * minimize(
            lambda x, sign=sign: 1e3 * sign * (value(x) - centre),
            np.zeros(4),
            constraints=inside,
            options={"eps": 1e-3},
        ).fun
        / 1e3
        for sign in (1, -1)
    ]
    found = cb.confidence_interval(ask(cb.Chain.from_counts(np.r_[counts, [[0, 0, 0]]], absorbing=2)), {0: 6e6, 1: 2e6})
    assert np.subtract(found, centre) == pytest.approx(ends, rel=0.01)


@pytest.fixture
def ratings(examples):
    return cb.read_chain(examples / "ratings_2000.csv")


def test_all_states_and_curves_agree_with_single_numbers(ratings):
    low, high = cb.confidence_interval(cb.hitting_curve(ratings, "D", steps=9))
    assert low.shape == high.shape == (10, 8)
    for steps in (0, 1, 6, 9):
        bounds = cb.hitting_probability(ratings, "D", within=steps)
        assert np.ravel(cb.confidence_interval(bounds)) == pytest.approx(np.r_[low[steps], high[steps]])
        assert cb.confidence_interval(bounds, "BB") == pytest.approx((low[steps, 4], high[steps, 4]))
        assert ((low[steps] <= bounds.estimate) & (bounds.estimate <= high[steps])).all()
        assert (np.subtract(high, low)[steps] <= 0.75 * (bounds.upper - bounds.lower)).all()
    first = cb.hitting_curve(ratings, "D", steps=5, marginal=True)
    least, most = cb.confidence_interval(first, "BBB")
    assert (least[1], most[1]) == pytest.approx((low[1, 3], high[1, 3]))
    assert (
        (first.lower[1:, 3] < least[1:]) & (least < first.estimate[:, 3])[1:] & (most < first.upper[:, 3])[1:]
    ).all()


def test_large_counts_are_under_a_tenth_wider_than_without_the_correction(ratings):
    for bounds, plain in (
        (cb.hitting_probability(ratings, "D", within=1), (0.00143, 0.007267)),
        (cb.hitting_probability(ratings, "D", within=5), (0.0139, 0.03915)),
        (cb.hitting_time(ratings, "D"), (64.1, 97.79)),
    ):
        assert 0 < log(np.ptp(cb.confidence_interval(bounds, "BBB")) / np.ptp(plain)) < log(1.1)


@pytest.mark.parametrize(
    ("start", "message"),
    [({"A": -1}, "at least 0"), ({"A": 0}, "not only zeros"), ([1, 2], "8 states"), ("E", "no state")],
)
def test_a_wrong_portfolio_is_refused(ratings, start, message):
    with pytest.raises(cb.InputError, match=message):
        cb.confidence_interval(cb.hitting_time(ratings, "D"), start)


def test_the_table_has_distinct_titles_and_the_interval_first(run, examples):
    asked = "hit", examples / "ratings_2000.csv", "--target", "D", "--within", "5"
    titles, _, *rows = ([cell.strip() for cell in line.split("  ") if cell] for line in run(*asked).stdout.splitlines())
    assert titles == [
        "state",
        "within",
        "probability",
        "probability 95%",
        "probability bounds",
        "mean time",
        "time 95%",
        "time bounds",
    ]
    assert rows[3] == ["BBB", "5", "0.024", "[0.013, 0.042]", "[0.0032, 0.091]", "79", "[63, 100]", "[23, 1700]"]
    titles, row = (
        line.split(",") for line in run(*asked, "--portfolio", "A=600,BBB=400", "--format", "csv").stdout.split()
    )
    found = dict(zip(titles, row, strict=True))
    assert float(found["probability_estimate"]) == pytest.approx(0.6 * 0.0174095 + 0.4 * 0.0236779, rel=1e-5)
    assert (
        float(found["probability_lower"])
        < float(found["probability_interval_low"])
        < float(found["probability_estimate"])
    )

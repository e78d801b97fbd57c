"""By when, how sure, what to measure, and risk-sensitive times."""

import csv
import io
from itertools import product
from math import inf

import numpy as np
import pytest

import chainbound as cb
import kinds
from chainbound.analysis.profile import search
from models import chain_of


@pytest.fixture
def ratings(examples):
    return cb.read_chain(examples / "ratings_2000.csv")


@pytest.mark.parametrize("kind", [kinds.intervals, kinds.hull, kinds.constraints])
def test_the_curve_agrees_with_each_limit(kind):
    for chain, _, target, _ in kinds.samples(kind, 8):
        curve = cb.hitting_curve(chain, target, steps=70)
        for steps in (0, 1, 64, 70):
            bounds = cb.hitting_probability(chain, target, within=steps)
            assert np.r_[curve.lower[steps], curve.upper[steps]] == pytest.approx(
                np.r_[bounds.lower, bounds.upper], abs=0, rel=1e-9
            )


def test_quantiles_of_a_geometric_time():
    chain = chain_of("a: a[.99,.999] G[.001,.01]", "b: G .4 X .6")
    median = cb.hitting_quantile(chain, "G")
    assert median["a"] == tuple(np.ceil(np.log(0.5) / np.log([0.99, 0.999])))
    assert (median["b"], median["G"]) == ((inf, inf), (0, 0))
    with pytest.warns(cb.ToleranceWarning):
        assert cb.hitting_quantile(chain, "G", max_steps=10)["a"] == (11, inf)


def test_the_time_given_a_hit(shared):
    exact = cb.conditional_hitting_time(chain_of("a: a .5 b .25 X .25", "b: G .5 X .5"), "G")
    assert (exact["a"], exact.tight, np.isnan(exact["X"]).all()) == (pytest.approx((3, 3)), True, True)
    wide = cb.conditional_hitting_time(chain_of("a: a[.4,.5] G[.2,.3] X[.2,.3]"), "G")
    assert wide["a"][0] < 1 / 0.6 < 2 < wide["a"][1]
    assert not wide.tight
    funnel = cb.conditional_hitting_time(cb.read_chain(shared / "data/attribution_paths.csv"), "total_conversions")
    assert funnel.estimate[0] == pytest.approx(5.28, abs=0.005)


@pytest.fixture
def uncorrected(monkeypatch):
    """The plain profile likelihood. tests/records covers the correction for small counts."""
    monkeypatch.setattr(search, "_CONTINUITY", 0.0)


@pytest.mark.usefixtures("uncorrected")
def test_intervals_that_a_general_optimiser_found(ratings):
    counts = [[1251, 350, 116, 17], [0, 731, 512, 15], [0, 0, 1312, 437], [0, 0, 0, 0]]
    life = cb.hitting_time(cb.Chain.from_counts(counts, "ABCD", unseen="impossible"), "D")
    default = cb.hitting_probability(ratings, "D", within=5)
    assert cb.confidence_interval(life, "A") == pytest.approx((8.669, 9.562), abs=1e-3)
    assert cb.confidence_interval(default, "BBB") == pytest.approx((0.0139, 0.0392), abs=1e-4)


@pytest.mark.parametrize("within", [None, 5_000])
def test_the_interval_of_a_probability_stays_within_1(within, ratings):
    low, high = cb.confidence_interval(cb.hitting_probability(ratings, "D", within=within), "BBB")
    assert 1 - 1e-12 < low <= high <= 1


@pytest.mark.usefixtures("uncorrected")
def test_an_interval_from_a_count_of_zero():
    chain, rare = cb.Chain.from_counts([[20, 0], [0, 0]]), -np.expm1(-1.920729 / 20)
    assert cb.confidence_interval(cb.hitting_probability(chain, 1, within=1), 0) == pytest.approx((0, rare), rel=1e-5)
    assert cb.confidence_interval(cb.hitting_probability(chain, 1), 0) == pytest.approx((0, 1))
    assert cb.confidence_interval(cb.hitting_time(chain, 1), 0) == pytest.approx((1 / rare, inf), rel=1e-5)


@pytest.mark.usefixtures("uncorrected")
def test_intervals_where_no_slope_shows_the_way():
    unobserved = cb.Chain.from_counts([[50, 30, 2], [0, 0, 0], [0, 0, 0]], absorbing=2)
    assert cb.confidence_interval(cb.hitting_probability(unobserved, 2), 0) == pytest.approx((0.0107, 1), abs=1e-4)
    unbroken = cb.Chain.from_counts([[50, 0, 0], [0, 20, 3], [0, 0, 0]], absorbing=2)
    assert cb.confidence_interval(cb.hitting_time(unbroken, 2), 0) == pytest.approx((26.535, inf), abs=1e-2)


def test_screening_sees_a_row_that_is_reached_late():
    matrix = 0.98 * np.eye(60) + 0.02 * np.eye(60, k=1)
    matrix[-1, -1], matrix[50, 50:52] = 1, (0.999, 0.001)
    assert (
        cb.sensitivity(cb.hitting_time(cb.Chain.from_matrix(matrix, uncertainty=cb.Relative(0.1)), 59), 0)[0].source
        == 50
    )


def test_a_median_that_the_curve_only_approaches_has_no_estimate():
    median = cb.hitting_quantile(chain_of("a: a .8 G .1 X .1"), "G")
    assert (median["a"][1], np.isnan(median.estimate[0]), median.tight) == (inf, True, False)


def test_divergence_at_a_tiny_risk():
    assert cb.hitting_time(chain_of("a: a .99999999999 G 1e-11"), "G", risk=1e-10)["a"] == (inf, inf)


def test_the_interval_covers_about_as_often_as_it_says():
    rng, truth = np.random.default_rng(0), np.array([[0.8, 0.15, 0.05], [0.2, 0.6, 0.2], [0, 0, 1]])
    exact = np.linalg.solve(np.eye(2) - truth[:2, :2], np.ones(2))[0]
    times = [cb.hitting_time(cb.Chain.from_counts(rng.multinomial(200, truth)), 2) for _ in range(150)]
    assert (
        0.9
        < np.mean([low <= exact <= high for low, high in (cb.confidence_interval(time, 0) for time in times)])
        < 0.99
    )


def test_both_are_shown_for_a_chosen_state(run, examples):
    result = run("hit", examples / "ratings_2000.csv", "--target", "D", "--within", "5", "--from", "BBB")
    assert "[0.0032, 0.091]" in result.stdout
    assert "[0.013, 0.042]" in result.stdout
    assert "approximate, not certified" in result.stderr


def test_what_to_measure(ratings):
    default = cb.hitting_probability(ratings, "D", within=5)
    first, second, *_ = cb.sensitivity(default, "BBB")
    assert (first.source, first.share, second.share) == (
        "BBB",
        pytest.approx(0.78, abs=0.01),
        pytest.approx(0.11, abs=0.01),
    )
    assert cb.sensitivity(default, "BBB", top=1) == [first]
    assert cb.sensitivity(default, "BBB", by="transition")[0][:2] == ("BBB", "D")


def risk_times(rows, target, risk):
    matrix, growth = np.array([[float(row.get(y, 0)) for y in range(len(rows))] for row in rows]), np.exp(risk)
    matrix[list(target)] = 0
    reach, times = np.linalg.matrix_power(np.eye(len(rows)) + (matrix > 0), len(rows)) > 0, []
    for seen in reach:
        part = growth * matrix[np.ix_(seen, seen)]
        values = np.full(len(rows), inf)
        if np.abs(np.linalg.eigvals(part)).max() < 1:
            values[seen] = np.linalg.solve(np.eye(seen.sum()) - part, np.isin(np.flatnonzero(seen), list(target)))
        times.append(np.log(values[len(times)]) / risk)
    return times


@pytest.mark.parametrize(
    "kind", [kinds.intervals, kinds.contamination, kinds.total_variation, kinds.hull, kinds.constraints]
)
@pytest.mark.parametrize("risk", [0.01, 0.4])
def test_risk_sensitive_times_agree_with_every_extreme_matrix(kind, risk):
    for chain, vertices, target, _ in kinds.samples(kind, 60):
        times = np.array([risk_times(rows, target, risk) for rows in product(*vertices)])
        bounds = cb.hitting_time(chain, target, risk)
        assert bounds.lower == pytest.approx(times.min(axis=0), rel=1e-8)
        assert bounds.upper == pytest.approx(times.max(axis=0), rel=1e-8)


def test_a_random_start():
    chain = chain_of("a: a[.5,.75] G[.25,.5]")
    assert cb.hitting_time(chain, "G").from_distribution({"a": 0.5, "G": 0.5}) == pytest.approx((1, 2))
    assert cb.hitting_time(chain, "G").from_distribution([0.5, 0, 0.5]) == (inf, inf)
    bounds = cb.hitting_time(chain, "G", risk=0.1)
    assert bounds.from_distribution([0.5, 0.5, 0]) == pytest.approx(
        np.log((np.exp(0.1 * np.array(bounds["a"])) + 1) / 2) / 0.1
    )


def test_remaining_life_uses_the_ordinary_filter(run, examples):
    options = "--risk 3 --target failing --within 10 --uncertainty relative:0.2"
    result = run("filter", examples / "pump.json", *options.split(), input="2\n3\n4\n")
    last = list(csv.DictReader(io.StringIO(result.stdout)))[-1]
    hmm = cb.read_hmm(examples / "pump.json")
    chain = cb.Chain.from_matrix(hmm.transition, hmm.states, cb.Relative(0.2))
    time, weights = cb.hitting_time(chain, "failing"), cb.filter_states(hmm, [2, 3, 4]).weights[-1]
    whole = cb.filter_bounds(hmm, [2, 3, 4], chain, time)
    assert [float(last["time_lower"]), float(last["time_upper"])] == pytest.approx([whole.lower[-1], whole.upper[-1]])
    assert whole.lower[-1] < weights @ time.lower < weights @ time.upper < whole.upper[-1]
    assert 0 < float(last["within_10_lower"]) < float(last["within_10_upper"]) < 1

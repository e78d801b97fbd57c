"""Bounds on the filter, against every extreme process in fractions."""

import pickle
from fractions import Fraction
from itertools import product
from math import prod
from warnings import catch_warnings

import numpy as np
import pytest
from scipy.special import softmax

import chainbound as cb
import kinds
from chainbound.analysis.filtering import sweep

pytestmark = pytest.mark.filterwarnings("error")

STICKY = np.array([[0.9, 0.06, 0.04], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]])
WEAR = np.array([[0.96875, 0.03125, 0], [0, 0.96875, 0.03125], [0, 0, 1]])


def every_filter(initial, vertices, likelihoods):
    """For each step, the distributions that extreme processes give, if any can make the observations."""
    n, predicted = len(vertices), {tuple(map(Fraction, initial))}
    for step, row in enumerate(likelihoods):
        joint = {tuple(p * Fraction(q) for p, q in zip(each, row, strict=True)) for each in predicted}
        yield (filtered := {tuple(p / sum(each) for p in each) for each in joint if any(each)})
        if step + 1 < len(likelihoods):
            predicted = {
                tuple(sum(p * chosen.get(y, 0) for p, chosen in zip(each, matrix, strict=True)) for y in range(n))
                for each in filtered
                for matrix in product(*(rows if p else rows[:1] for p, rows in zip(each, vertices, strict=True)))
            }


def mean(distribution, values):
    return sum(p * Fraction(value) for p, value in zip(distribution, values, strict=True))


def assert_encloses(lower, upper, means, error, scale=0):
    least, most = min(means), max(means)
    assert Fraction(lower) <= least
    assert most <= Fraction(upper)
    assert least - Fraction(lower) <= error * max(abs(least), scale, 1e-100)
    assert Fraction(upper) - most <= error * max(abs(upper), scale, 1e-100)


def random_case(chain, vertices, rng):
    """A model with zeros and faint symbols, observations that some process can make, and the exact filters."""
    n, choices = len(vertices), prod(map(len, vertices))
    steps = 5 if choices <= 4 else 3 if choices <= 24 else 2
    while True:
        emission = rng.choice([0, 2.0**-40, 0.125, 0.25, 0.5, 0.5], (n, 2))
        initial = rng.multinomial(4, np.ones(n) / n) / 4
        seen = rng.integers(2, size=steps)
        filters = list(every_filter(initial, vertices, emission.T[seen]))
        hmm = cb.HMM(initial, np.eye(n), np.c_[emission, 1 - emission.sum(axis=1)])
        if filters[-1]:
            return hmm, seen, filters
        with pytest.raises(cb.InputError, match=f"step {filters.index(set())} has probability 0"):
            cb.filter_bounds(hmm, seen, chain)


@pytest.mark.parametrize("kind", [*kinds.POLYHEDRAL, kinds.optimiser])
def test_every_extreme_process(kind):
    for chain, vertices, _, rng in kinds.samples(kind, 12):
        hmm, seen, filters = random_case(chain, vertices, rng)
        values, loss = rng.integers(-3, 9, len(vertices)).tolist(), rng.random((len(vertices), 3))
        states, one = cb.filter_bounds(hmm, seen, chain), cb.filter_bounds(hmm, seen, chain, values, loss=loss)
        for step, exact in enumerate(filters):
            for x, means in enumerate(zip(*exact, strict=True)):
                assert_encloses(states.lower[step, x], states.upper[step, x], means, states.errors[step])
            scale = max(map(abs, values)) * (min(values) < 0)
            assert_encloses(one.lower[step], one.upper[step], [mean(p, values) for p in exact], one.errors[step], scale)
            for found, table in ((states, 1 - np.eye(len(vertices))), (one, loss)):
                losses = [[mean(p, column) for column in table.T] for p in exact]
                best = [d for d in range(table.shape[1]) if all(row[d] == min(row) for row in losses)]
                is_clear = all(sorted(row)[1] - min(row) > 1e-9 for row in losses)
                assert found.decisions[step] in (best if best and is_clear else [*best, -1])


@pytest.mark.parametrize("kind", [kinds.intervals, kinds.mixed])
def test_a_short_lag_only_widens_and_says_by_how_much(kind):
    for chain, vertices, _, rng in kinds.samples(kind, 25):
        hmm, seen, filters = random_case(chain, vertices, rng)
        with catch_warnings(action="ignore", category=cb.ToleranceWarning):
            found = cb.filter_bounds(hmm, seen, chain, max_lag=2)
        for step, exact in enumerate(filters):
            for x, means in enumerate(zip(*exact, strict=True)):
                assert_encloses(found.lower[step, x], found.upper[step, x], means, found.errors[step])


def test_wrong_proposals_leave_the_bounds_valid(monkeypatch):
    """An optimiser's rows are searched in plain Python, where the proposals can be replaced."""
    chain, vertices, _, rng = next(kinds.samples(kinds.optimiser, 1))
    hmm, seen, filters = random_case(chain, vertices, rng)
    monkeypatch.setattr(sweep, "_secant", lambda *_: rng.choice([np.nan, -np.inf, 0, rng.normal()]))
    with catch_warnings(action="ignore", category=cb.ToleranceWarning):
        found, values = cb.filter_bounds(hmm, seen, chain, lambda x: x), range(len(vertices))
    for step, exact in enumerate(filters):
        assert_encloses(found.lower[step], found.upper[step], [mean(p, values) for p in exact], found.errors[step])


def two_states(least, most, logs):
    """The log odds of state 1 rise with those before, so one fixed matrix gives each end."""
    ends = []
    for matrix in (least, most):
        hmm = cb.HMM([0.5, 0.5], matrix, cb.LogLikelihoods())
        ends.append(cb.filter_states(hmm, logs).weights[:, 1])
    return hmm, *ends


@pytest.mark.parametrize("spread", [0.3, 30, 3000])
@pytest.mark.parametrize("back", [0, 0.125])
def test_long_sequences_with_any_range_of_likelihoods(spread, back):
    least, most = np.array([[[0.984375, 0.015625], [2 * back, 1 - 2 * back]], [[0.875, 0.125], [back, 1 - back]]])
    hmm, lower, upper = two_states(least, most, logs := spread * np.random.default_rng(0).normal(size=(400, 2)))
    found = cb.filter_bounds(hmm, logs, cb.Chain.from_vertices([least, most]), [0, 1])
    assert (found.lower <= lower * (1 + 1e-9)).all()
    assert (found.upper >= upper * (1 - 1e-9)).all()
    assert np.c_[found.lower, found.upper] == pytest.approx(np.c_[lower, upper], rel=1.01e-6, abs=1e-100)


def test_a_kl_ball_on_two_states_is_an_interval():
    matrix = np.array([[0.9, 0.1], [0.2, 0.8]])
    chain = cb.Chain.from_matrix(matrix, uncertainty=cb.KLDivergence(0.01))
    least, most = (np.array([cb.extreme_row(chain, x, [0, 1], end) for x in (0, 1)]) for end in ("lower", "upper"))
    hmm, lower, upper = two_states(least, most, logs := np.random.default_rng(1).normal(size=(100, 2)))
    found = cb.filter_bounds(hmm, logs, chain, [0, 1])
    assert np.c_[found.lower, found.upper] == pytest.approx(np.c_[lower, upper], rel=1.01e-6)
    assert (np.c_[found.lower, upper] <= np.c_[lower, found.upper] * (1 + 1e-12)).all()


def test_a_filter_that_never_forgets_reports_the_width_that_is_left():
    hmm = cb.HMM([0.2, 0.3, 0.5], np.eye(3), cb.LogLikelihoods())
    logs = 0.1 * np.random.default_rng(0).normal(size=(150, 3))
    exact = softmax(np.log(hmm.initial) + logs.cumsum(axis=0), axis=1)
    with pytest.warns(cb.ToleranceWarning, match="lag of 8 steps"):
        found = cb.filter_bounds(hmm, logs, cb.Chain.from_matrix(np.eye(3)), max_lag=8)
    assert ((found.lower <= exact) & (exact <= found.upper)).all()
    assert ((1 - found.lower / exact).max(axis=1) <= found.errors).all()
    assert cb.filter_bounds(hmm, logs, cb.Chain.from_matrix(np.eye(3))).error <= 1e-6


def test_wear_beyond_the_lag_holds_every_sampled_process():
    hmm, rng = cb.HMM([1, 0, 0], WEAR, cb.Gaussian([0, 1, 2], 1)), np.random.default_rng(0)
    seen = np.repeat([0, 1, 2], 300) + rng.normal(size=900)
    found = cb.filter_bounds(hmm, seen, cb.Chain.from_matrix(WEAR, uncertainty=cb.Relative(0.25)))
    weights = np.tile(hmm.initial, (50, 1))
    for step, likelihoods in enumerate(np.exp(hmm.emission.log_likelihoods(seen))):
        weights = weights * likelihoods / (weights @ likelihoods)[:, None]
        assert ((found.lower[step] <= weights * (1 + 1e-12)) & (weights * (1 - 1e-12) <= found.upper[step])).all()
        moved = weights * rng.choice([0.75, 1.25], (50, 3)) * [0.03125, 0.03125, 0]
        weights += np.roll(moved, 1, axis=1) - moved


def test_the_pump(examples):
    pump = cb.read_hmm(examples / "pump.json")
    seen = [
        each.observation for each in cb.read_observations(examples / "pump_readings.csv", pump, columns=["vibration"])
    ]
    chain = cb.Chain.from_matrix(pump.transition, pump.states, cb.Relative(0.2))
    found = cb.filter_bounds(pump, seen, chain, cb.hitting_probability(chain, "failing", within=10))
    assert (found.lower[18], found.upper[18]) == pytest.approx((0.156055, 0.304169), abs=1e-6)


def test_infinite_values():
    """State 1 may be avoided at step 1, but a symbol at step 2 shows that the chain is in state 2."""
    chain = cb.Chain.from_intervals([[0.5, 0, 0.25], [0, 0, 1], [0, 0, 1]], [[0.75, 0.25, 0.25], [0, 0, 1], [0, 0, 1]])
    hmm = cb.HMM([1, 0, 0], np.eye(3), [[1, 0], [1, 0], [0.5, 0.5]])
    found = cb.filter_bounds(hmm, [0, None, 1], chain, [[1, np.inf, 5], [1, 2, np.inf], [1, -np.inf, 5]])
    assert found.lower == pytest.approx(np.array([[1, 1, 1], [2, np.inf, -np.inf], [5, np.inf, 5]]), rel=3e-6)
    assert found.upper == pytest.approx(np.array([[1, 1, 1], [np.inf, np.inf, 2], [5, np.inf, 5]]), rel=3e-6)


def test_a_stream_resumes_and_agrees_with_sequences():
    hmm = cb.HMM([0.5, 0.5, 0], STICKY, cb.Poisson([1, 4, 9]), "abc")
    chain, seen = cb.Chain.from_matrix(STICKY, "abc", cb.TotalVariation(0.02)), cb.simulate(hmm, 150).observations
    whole = cb.filter_bounds(hmm, seen, chain, lengths=[140, 10], max_lag=64)
    stream = cb.BoundsFilter(hmm, chain, max_lag=64)
    for step, observation in enumerate(seen):
        if step == 140:
            stream.reset()
        if step % 50 == 0:
            stream = pickle.loads(pickle.dumps(stream))
            with pytest.raises(cb.InputError, match="whole count"):
                stream.update(-1)
        assert stream.update(observation) == pytest.approx(np.array([whole.lower[step], whole.upper[step]]), rel=1e-6)
        assert stream.decision == whole.decisions[step]
        assert len(stream.state.log_likelihoods) <= 64


def test_the_chain_is_aligned_by_name():
    hmm, order = cb.HMM([0.6, 0.3, 0.1], STICKY, cb.Gaussian([0, 1, 2], 1), "abc"), [2, 0, 1]
    same, turned = (
        cb.Chain.from_matrix(matrix, names, cb.Relative(0.1))
        for matrix, names in ((STICKY, "abc"), (STICKY[order][:, order], "cab"))
    )
    for values, loss in ((None, None), ([1, 2, 7], [[0, 1], [3, 0], [1, 0]]), (cb.hitting_time(turned, "c"), None)):
        ours, theirs = (cb.filter_bounds(hmm, [0, 2, 3, 1], each, values, loss=loss) for each in (same, turned))
        assert np.r_[ours.lower, ours.upper] == pytest.approx(np.r_[theirs.lower, theirs.upper], rel=2e-6)
        assert ours.decisions.tolist() == theirs.decisions.tolist()
    unnamed = cb.HMM(hmm.initial, STICKY, hmm.emission)
    assert cb.filter_bounds(unnamed, [0], same, {"b": 1}).lower == pytest.approx(
        cb.filter_states(hmm, [0]).weights[:, 1], rel=1e-6
    )


@pytest.mark.parametrize(
    ("chain", "more", "message"),
    [
        (STICKY, {}, "Give a Chain"),
        (cb.Chain.from_matrix(np.eye(2)), {}, "has 2 states, and the model 3"),
        (cb.Chain.from_matrix(STICKY, "abd"), {}, "no state 'd'"),
        (cb.Chain.from_rates(STICKY), {}, "continuous time"),
        (
            cb.Chain.from_schedule([(cb.Chain.from_matrix(STICKY), 2), (cb.Chain.from_matrix(WEAR), None)]),
            {},
            "schedule",
        ),
        (cb.Chain.from_matrix(STICKY), {"values": [1, 2]}, "2 values for 3 states"),
        (cb.Chain.from_matrix(STICKY), {"values": [1, 2, 1e305]}, "within 1e"),
        (cb.Chain.from_matrix(STICKY), {"max_lag": 1}, "max_lag is 1"),
        (cb.Chain.from_matrix(STICKY), {"tolerance": 0}, "tolerance is 0"),
    ],
)
def test_bad_input(chain, more, message):
    with pytest.raises(cb.InputError, match=message):
        cb.filter_bounds(cb.HMM([1, 0, 0], STICKY, np.eye(3), "abc"), [0], chain, **more)


@pytest.mark.parametrize("lengths", [None, [100, 350, 250]])
def test_threads_give_the_bounds_of_one_stream(lengths, monkeypatch):
    hmm = cb.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], cb.Gaussian([0, 2], 1))
    chain, seen = cb.Chain.from_matrix(hmm.transition, uncertainty=cb.Relative(0.1)), cb.simulate(hmm, 700).observations
    found = []
    for threads in "1", "3":
        monkeypatch.setenv("CHAINBOUND_THREADS", threads)
        bounds = cb.filter_bounds(hmm, seen, chain, lengths=lengths)
        found.append([bounds.lower, bounds.upper])
    assert np.array(found[1]) == pytest.approx(np.array(found[0]), rel=1e-12)

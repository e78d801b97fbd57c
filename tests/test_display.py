"""Models and results in a terminal, in a notebook, and as DataFrames."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import chainbound as cb
from chainbound.display import rounded_outward

MATRIX, NAMES = [[0.7, 0.3, 0], [0, 0.4, 0.6], [0, 0, 1]], ["<b>new", "worn\x1b", "down"]
CHAIN = cb.Chain.from_matrix(MATRIX, NAMES, cb.Relative(0.1))
HMM = cb.HMM([0.6, 0.4], [[0.9, 0.1], [0.15, 0.85]], [[0.7, 0.3], [0.3, 0.7]], NAMES[:2])
SEEN = [0, 1, 1, 0, 1] * 20


@pytest.mark.parametrize(
    ("ends", "shown"),
    [
        ((0.00323313, 0.0908381), "[0.0032, 0.091]"),
        ((23.2861, 1682.52), "[23, 1700]"),
        ((42812.3, 46611.1), "[42800, 46700]"),
        ((0.9999123, 0.9999567), "[0.999912, 0.999957]"),
        ((-1.234, 0.0), "[-1.3, 0]"),
        ((5.678, float("inf")), "[5.6, inf]"),
        ((1 / 3, 1 / 3), "[0.333333, 0.333334]"),
    ],
)
def test_a_range_has_the_digits_that_its_width_justifies(ends, shown):
    assert rounded_outward(*ends) == shown


def test_bounds_are_shown_rounded_outward():
    assert repr(cb.hitting_time(CHAIN, "down")).splitlines() == [
        "Bounds on the mean time to 'down'",
        "state       lower    upper  estimate",
        "--------  -------  -------  --------",
        "<b>new     4.5928  5.48942         5",  # 1/0.33 + 1/0.64 and 1/0.27 + 1/0.56
        "worn\\x1b  1.56249  1.78572   1.66667",
        "down            0        0         0",
    ]


def test_frames_hold_the_numbers():
    bounds, curve = cb.hitting_time(CHAIN, "down"), cb.hitting_curve(CHAIN, "down", steps=3)
    assert bounds.to_frame().loc["<b>new"].tolist() == [*bounds["<b>new"], bounds.estimate[0]]
    assert curve.to_frame().loc[(2, "<b>new"), "estimate"] == pytest.approx(0.3 * 0.6)
    assert HMM.to_frame().loc["<b>new", ["initial", "emits_1", "to_<b>new"]].tolist() == [0.6, 0.3, 0.9]
    run = cb.filter_states(HMM, SEEN, [0, 1])
    assert run.to_frame().loc[1, "weight_<b>new"].tolist() == run.weights[1, :, 0].tolist()


def test_a_chain_comes_back_from_its_frame():
    chain = cb.Chain.from_intervals(CHAIN.lower, CHAIN.upper, ["new", "worn", "down"])
    again = cb.read_chain(chain.to_frame())
    assert cb.hitting_time(again, "down")["new"] == pytest.approx(cb.hitting_time(chain, "down")["new"])


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: CHAIN, 5),
        (lambda: cb.Chain.from_matrix(MATRIX, NAMES, cb.KLDivergence(0.1)), 3),
        (lambda: cb.Chain.from_rates(MATRIX, MATRIX, NAMES), 2),
        (lambda: cb.hitting_probability(CHAIN, "down", NAMES[0], 3), 3),
        (lambda: cb.hitting_time(CHAIN, "down", 0.01), 3),
        (lambda: cb.expected_cost(CHAIN, 1, "down"), 3),
        (lambda: cb.expected_value(CHAIN, [1, 2, 3], steps=2), 3),
        (lambda: cb.hitting_quantile(CHAIN, "down"), 3),
        (lambda: cb.hitting_curve(CHAIN, "down", steps=99), 300),
        (lambda: cb.sensitivity(cb.hitting_time(CHAIN, "down"), NAMES[0]), 2),
        (lambda: cb.score_risks(HMM, SEEN, SEEN, risks=[0, 1]), 2),
        (lambda: cb.sweep_orbits([1, 0], lambda p: [[p, 1 - p], [0.5, 0.5]], risks=[0, 1], parameters=[0.1, 0.2]), 4),
        (lambda: cb.reachability(CHAIN, "down"), 3),
        (lambda: HMM.with_emission(cb.Gaussian([[0, 1], [2, 3]], 1)), 2),
        (lambda: cb.HMM(np.full(50, 0.02), np.eye(50), cb.Poisson(np.arange(50))), 50),
        (lambda: cb.filter_states(HMM, SEEN), 100),
        (lambda: cb.filter_states(HMM, []), 0),
        (lambda: cb.find_orbit(HMM.initial, HMM.transition, risk=0), 1),
        (lambda: cb.find_orbit(HMM.initial, HMM.transition, risk=0, max_steps=2), 0),
        (lambda: cb.risk_cost(HMM, risk=1, steps=3), 1),
        (lambda: cb.error_distribution(HMM, risk=1, steps=3), 4),
        (lambda: cb.compare_sensors(HMM, {"<b>": HMM.emission, "b": np.eye(2)}, risks=[0.1, 1], steps=3), 4),
    ],
)
def test_everything_is_a_short_table_in_which_names_stay_text(make, rows):
    shown = pickle.loads(pickle.dumps(make()))
    assert len(shown.to_frame()) == rows
    assert len(repr(shown).splitlines()) == 1 + (min(rows, 21) + 2 if rows else 0)
    assert shown._repr_html_().count("<tr>") == (min(rows, 21) + 1 if rows else 0)
    assert "\x1b" not in repr(shown)
    assert "<b>" not in shown._repr_html_()


def test_a_fit_shows_its_scores_and_then_its_model():
    fit = pickle.loads(pickle.dumps(cb.fit_hmm(SEEN, start=HMM)))
    assert fit.to_frame()["log_likelihood"].tolist() == [fit.log_likelihood]
    assert repr(fit).split("\n\n")[1:] == [repr(fit.hmm)]
    assert fit._repr_html_().endswith(fit.hmm._repr_html_())


def test_a_model_that_is_too_wide_for_columns_lists_its_moves():
    hmm = cb.HMM(np.eye(20)[0], 0.75 * np.eye(20) + 0.25 * np.roll(np.eye(20), 1, 1), cb.Poisson(np.arange(20)))
    assert repr(hmm).splitlines()[-1].split() == ["19", "0", "0:", "0.25,", "19:", "0.75", "19"]


@pytest.mark.parametrize("names", [[1, 0], [10, 20], [(0, "a"), (1, "b")]])
def test_true_states_are_names_in_scores_and_in_figures(names):
    hmm, truth = cb.HMM([0.5, 0.5], np.full((2, 2), 0.5), np.eye(2), names), [names[0], names[0], names[1]]
    assert cb.score_risks(hmm, [0, 0, 1], truth, risks=0)[0].errors == 0
    ax = cb.plot_decisions([0, 0, 1], names=names, true_states=truth, ax=Figure().subplots())
    assert ax.get_yticklabels()[1].get_text() == "0 wrong"

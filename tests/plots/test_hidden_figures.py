import numpy as np
import pytest

import chainbound as cb


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_lanes_show_the_decisions_and_their_errors(odd_names, ax):
    truth = [odd_names[at] for at in (0, 1, 1, 3)]
    cb.plot_decisions([[0, 1, 1, 3], [0, 2, 1, 0]], risks=[0, 0.5], names=odd_names, true_states=truth, ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["true", "risk 0\n0 wrong", "risk 0.5\n2 wrong"]
    assert [line.get_xdata().tolist() for line in ax.lines] == [[], [1, 3]]
    (right,) = ax.child_axes
    named = dict(zip(right.get_yticks(), right.get_yticklabels(), strict=True))
    assert [named[y].get_text() for y in ax.patches[-1].get_data().values] == [odd_names[at] for at in (0, 2, 1, 0)]


def test_one_rare_decision_shows_among_100_000(ax):
    decisions = np.zeros(100_000, int)
    decisions[50_000] = 1
    opacity = cb.plot_decisions(decisions, ax=ax).images[0].get_array()[..., 3]
    assert np.flatnonzero(opacity[1] >= 0.1).tolist() == [125]
    assert opacity.shape == (2, 250)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risks": [0, 1]}, "2 risks for 1"),
        ({"true_states": [0]}, "1 true states for 2"),
        ({"true_states": ["a", "b"]}, "names"),
        ({"names": ["a"]}, "is 1.0. Give 0 to 0"),
    ],
)
def test_decisions_must_match(options, message, ax):
    with pytest.raises(cb.InputError, match=message):
        cb.plot_decisions([0, 1], ax=ax, **options)


def test_the_orbit_repeats_its_cycle(odd_names, ax):
    cycle = np.random.default_rng(0).dirichlet(np.ones(4), 4)
    cb.plot_orbit(cb.Orbit(100, 4, 18, cycle, cycle.argmax(axis=1)), names=odd_names, ax=ax)
    assert ax.lines[1].get_xdata().tolist() == list(range(18, 27))
    assert np.array_equal(ax.lines[1].get_ydata()[4:8], cycle[:, 1])
    assert legend_of(ax)[:3] == odd_names[:3]


def test_a_missing_cycle_is_said(ax):
    assert "1,000 steps" in cb.plot_orbit(cb.Orbit(1000), ax=ax).texts[0].get_text()


def test_periods_against_the_risk(ax):
    cb.plot_periods([cb.SweepPoint(0.5, None, cb.Orbit(9, 4)), cb.SweepPoint(2.0, None, cb.Orbit(9))], ax=ax)
    assert ax.lines[-1].get_xydata().tolist() == [[0.5, 4], [2, ax.get_yticks()[-1]]]
    assert ax.get_yticklabels()[-1].get_text() == "none found"


@pytest.mark.parametrize(("parameters", "x"), [([1e-4, 0.1], [1e-4, 0.1]), (["$\\a{$", (1, 2)], [0, 1])])
def test_periods_against_a_parameter(parameters, x, ax):
    cb.plot_periods([cb.SweepPoint(risk, each, cb.Orbit(9, 3)) for each in parameters for risk in (1, 2)], ax=ax)
    assert [line.get_xdata().tolist() for line in ax.lines] == [x, x]
    assert legend_of(ax) == ["1", "2"]


def test_sensors_differ_with_error_bars_and_a_crossover(odd_names, ax):
    first, second = odd_names[:2]
    crossover = cb.Crossover(1.5, 0.1, second, first, True)
    costs, errors = np.array([[2.0, 1], [3, 4]]), np.array([[0.3, 0.4]] * 2)
    cb.plot_sensors(cb.SensorComparison((first, second), np.array([1.0, 2]), costs, errors, (crossover,), {}), ax=ax)
    assert np.array(ax.collections[0].get_segments())[..., 1].tolist() == [[-2, 0], [0, 2]]
    assert list(ax.lines[-1].get_xdata()) == [1.5, 1.5]
    assert legend_of(ax) == [first, second, "crossover at 1.5"]


def test_a_model_shows_its_moves_and_its_symbols(odd_names, ax):
    moves, symbols = 0.75 * np.eye(4) + 0.25 * np.roll(np.eye(4), 1, axis=1), np.eye(4)[::-1]
    cb.plot_hmm(cb.HMM(np.eye(4)[0], moves, cb.Categorical(symbols, odd_names), odd_names), ax=ax)
    left, right = ax.child_axes
    assert left.images[0].get_array().filled(0).tolist() == symbols.tolist()
    assert right.images[0].get_array().filled(0).tolist() == moves.tolist()
    assert [text.get_text() for text in right.texts[:2]] == [".75", ".25"]
    assert [text.get_text() for text in left.get_yticklabels()[:3]] == odd_names[:3]


@pytest.mark.parametrize(
    "emission",
    [
        cb.Gaussian([3, 40], [1, 9], ["$\\nonsense{$"]),
        cb.Poisson([3.5, 40.5]),
        cb.GaussianMixture([[0.9, 0.1], [0.2, 0.8]], [[3, 20], [20, 40]], 1),
    ],
)
def test_each_state_peaks_in_its_row_at_its_mode(emission, ax):
    cb.plot_hmm(cb.HMM([1, 0, 0], np.eye(3), cb.Ending(emission)), ax=ax)
    outlines = [ridge.get_paths()[0].vertices for ridge in ax.child_axes[0].collections]
    peaks = np.array([outline[outline[:, 1].argmin()] for outline in outlines])
    assert peaks == pytest.approx(np.array([[3, -0.42], [40, 0.58]]), abs=0.5)


def test_several_features_are_drawn_from_low_to_high(ax):
    cb.plot_hmm(cb.HMM([1, 0, 0], np.eye(3), cb.Gaussian([[0, 9], [1, 5], [4, 7]], 1)), ax=ax)
    assert ax.child_axes[0].images[0].get_array().data == pytest.approx(np.array([[0, 1], [0.25, 0], [1, 0.5]]))

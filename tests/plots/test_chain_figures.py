import numpy as np
import pytest
from matplotlib import pyplot

import chainbound as cb

MATRIX = [[0.5, 0.3, 0.1, 0.1], [0.2, 0.5, 0, 0.3], [0, 0, 1, 0], [0, 0, 0, 1]]


@pytest.fixture
def ratings(examples):
    return cb.read_chain(examples / "ratings_2000.csv")


def texts(artists):
    return [artist.get_text() for artist in artists]


def bars(ax):
    return np.array(ax.collections[0].get_segments())[..., 0]


def given(lower, upper):
    size = len(lower)
    return cb.Range(cb.Chain.from_matrix(np.eye(size)), np.array(lower, float), np.array(upper, float), None, True)


def test_bars_are_the_bounds_and_dots_the_estimates(ratings, ax):
    bounds = cb.hitting_probability(ratings, "D", within=5)
    assert cb.plot_bounds(bounds, states=["AAA", "BBB"], ax=ax) is ax
    assert bars(ax).tolist() == [list(bounds["AAA"]), list(bounds["BBB"])]
    assert ax.lines[-1].get_xdata().tolist() == bounds.estimate[[0, 3]].tolist()
    assert (texts(ax.get_yticklabels()), ax.get_xscale()) == (["AAA", "BBB"], "log")


@pytest.mark.parametrize(
    ("lower", "upper", "ends", "scale"),
    [
        ([2, 3], [5, np.inf], ("2", "∞"), "linear"),
        ([0, 1], [1e6, np.inf], ("0", "∞"), "log"),
        ([-np.inf, -3], [2, np.inf], ("-∞", "∞"), "linear"),
        ([np.inf], [np.inf], ("∞", "∞"), "linear"),
        ([1e-300, 1e-190], [1e190, 1e308], ("< 1e-200", "> 1e+200"), "log"),
    ],
)
def test_extreme_values_are_drawn_at_a_tick_that_names_them(lower, upper, ends, scale, ax):
    cb.plot_bounds(given(lower, upper), ax=ax)
    ticks = dict(zip(ax.get_xticks(), texts(ax.get_xticklabels()), strict=True))
    assert (ticks[bars(ax).min()], ticks[bars(ax).max()]) == ends
    assert ax.get_xlim()[0] < bars(ax).min() <= bars(ax).max() < ax.get_xlim()[1]
    assert ax.get_xscale() == scale


def test_thousands_of_states_share_bars_that_enclose_them(ax):
    lower = np.random.default_rng(0).uniform(1, 2, 2_500)
    cb.plot_bounds(given(lower, lower + 1), ax=ax)
    assert (len(bars(ax)), bars(ax).min(), bars(ax).max()) == (1_000, lower.min(), lower.max() + 1)
    assert len(ax.get_yticks()) == 12


def test_long_names_that_differ_in_the_middle_stay_distinct(ax):
    chain = cb.Chain.from_matrix(np.eye(2), ["x" * 50 + each + "y" * 50 for each in "ab"])
    cb.plot_bounds(cb.hitting_probability(chain, chain.states[0]), ax=ax)
    first, second = texts(ax.get_yticklabels())
    assert first != second
    assert len(first) < 40


def test_the_band_is_the_curve(ratings, ax):
    curve = cb.hitting_curve(ratings, "D", steps=10)
    cb.plot_curve(curve, states="B", ax=ax)
    assert np.array_equal([line.get_ydata() for line in ax.lines], [*curve["B"], curve.estimate[:, 5]])


def test_a_curve_says_that_it_leaves_states_out(ratings, ax):
    legend = cb.plot_curve(cb.hitting_curve(ratings, "D", steps=10), ax=ax).get_legend()
    assert legend.get_title().get_text() == "from 3 of 7 states"
    assert len({handle.get_marker() for handle in legend.legend_handles[:3]}) == 3


def test_the_ranking_has_a_bar_for_each_share(ratings, ax):
    found = cb.sensitivity(cb.hitting_time(ratings, "D"), "BBB", by="transition", top=4)
    cb.plot_sensitivity(found, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [each.share for each in found]
    assert texts(ax.get_yticklabels())[0] == f"{found[0].source} → {found[0].target}"


@pytest.mark.parametrize("uncertainty", [cb.Absolute(0.1), cb.TotalVariation(0.1)])
def test_the_graph_shows_the_witness(uncertainty, ax):
    chain = cb.Chain.from_matrix([[0.7, 0.2, 0.1], [0, 1, 0], [0, 0, 1]], "abc", uncertainty)
    cb.plot_chain(chain, witness=cb.hitting_probability(chain, "b").witness("upper"), ax=ax)
    assert texts(ax.texts) == ["a\nstays 0.7", "b\nstays 1", "c\nstays 1", "0.3▲"]
    assert [arrow.get_linestyle() for arrow in ax.patches] == ["solid", ":"]


def test_the_graph_tells_the_limits_of_a_rare_move_apart(ax):
    chain = cb.Chain.from_matrix([[1 - 2e-9, 1e-9, 1e-9], [0, 1, 0], [0, 0, 1]], "abc", cb.Relative(0.1))
    cb.plot_chain(chain, witness=cb.hitting_probability(chain, "b").witness("upper"), ax=ax)
    assert texts(ax.texts)[3:] == ["1.1e-09▲", "9e-10▼"]


def test_the_graph_takes_a_rounding_difference_as_unused(ax):
    chain = cb.Chain.from_intervals([[0, 0.5], [0, 1]], [[0.5, 1], [0, 1]])
    cb.plot_chain(chain, witness=[[2.0**-54, 1], [0, 1]], ax=ax)
    assert texts(ax.texts) == ["0", "1\nstays 1", "1▲"]


def test_an_axis_of_infinities_has_no_numbers(ax):
    cb.plot_bounds(cb.hitting_time(cb.Chain.from_matrix(np.eye(2)), 0), states=1, ax=ax)
    assert texts(ax.get_xticklabels()) == ["∞"]


def test_the_graph_of_rates_shows_their_bounds(ax):
    cb.plot_chain(cb.Chain.from_rates([[0, 1], [2, 0]], [[0, 3], [2, 0]]), ax=ax)
    assert texts(ax.texts) == ["0", "1", "1 to 3", "2"]


@pytest.mark.parametrize("figure", ["bounds", "curve", "sensitivity", "chain"])
def test_names_stay_text(figure, odd_names, ax):
    chain = cb.Chain.from_matrix(MATRIX, odd_names, cb.Relative(0.1))
    bounds, curve = cb.hitting_probability(chain, "故障"), cb.hitting_curve(chain, "故障", steps=3)
    shown = {
        "bounds": lambda: cb.plot_bounds(bounds, ax=ax).get_yticklabels(),
        "curve": lambda: cb.plot_curve(curve, states=odd_names, ax=ax).get_legend().get_texts(),
        "sensitivity": lambda: cb.plot_sensitivity(cb.sensitivity(bounds, "_hidden"), ax=ax).get_yticklabels(),
        "chain": lambda: cb.plot_chain(chain, ax=ax).texts,
    }[figure]()
    assert set(odd_names[:2]) <= {text.partition("\n")[0] for text in texts(shown)}


def test_without_axes_the_figure_is_pyplots(ratings):
    ax = cb.plot_bounds(cb.hitting_time(ratings, "D"))
    assert pyplot.gcf() is ax.figure
    pyplot.close(ax.figure)


def test_bad_input_is_named(ratings, ax):
    bounds, curve = cb.hitting_time(ratings, "D"), cb.hitting_curve(ratings, "D", steps=2)
    for call, message in [
        (lambda: cb.plot_chain(cb.Chain.from_matrix(np.eye(13)), ax=ax), "13 states.*up to 12"),
        (lambda: cb.plot_chain(ratings, witness=np.eye(2), ax=ax), "8 states"),
        (lambda: cb.plot_bounds(curve, ax=ax), "plot_curve"),
        (lambda: cb.plot_bounds(bounds, states=[], ax=ax), "no state"),
        (lambda: cb.plot_curve(bounds, ax=ax), "hitting_curve"),
        (lambda: cb.plot_curve(curve, limits=[1], ax=ax), "1 limits for 3"),
        (lambda: cb.render_figure({}, format="gif"), "'gif'"),
    ]:
        with pytest.raises(cb.InputError, match=message):
            call()

"""The figures of a study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from chainbound.plots.canvas import BLUE, FAINT, GREY, INK, SERIES, add_legend, axes_for, name_rows, say_instead, series
from chainbound.plots.text import labels, literal
from chainbound.studies.comparison import Comparison, Swing, cost_and_effect

_MOST_DRAWS, _MOST_SWINGS = 1_000, 15


def plot_plane(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The cost-effectiveness plane, against the first strategy: each other's estimate, certified box and draws.

    With a price, strategies below the dashed line are worth their cost.
    """
    (cost, effect), (first, *others) = cost_and_effect(comparison.study), comparison.study.strategies
    ax, entries = axes_for(ax, 4.2), list[tuple[Any, str]]()
    if not others:
        return say_instead(ax, "There is only one strategy.")
    for number, name in enumerate(others):
        style, x, y = series(number), comparison[name, effect], comparison[name, cost]
        if comparison.draws is not None:
            gaps = comparison.draws[:_MOST_DRAWS, number + 1] - comparison.draws[:_MOST_DRAWS, 0]
            own = (gaps[:, comparison.outcomes.index(each)] for each in (effect, cost))
            ax.plot(*own, ".", color=style["color"], markersize=2, alpha=0.3, rasterized=True)
        sizes = x.difference_upper - x.difference_lower, y.difference_upper - y.difference_lower
        if np.isfinite(sizes).all():
            ax.add_patch(Rectangle((x.difference_lower, y.difference_lower), *sizes, fill=False, color=style["color"]))
        style.update(markersize=7, markeredgecolor="white", linestyle="", zorder=4)
        entries.append((ax.plot(x.difference, y.difference, **style)[0], name))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axvline(0, color=GREY, linewidth=0.8)
    entries.append((Patch(fill=False, color=GREY), "certified range"))
    if comparison.draws is not None:
        entries.append((Line2D([], [], color=GREY, marker=".", markersize=3, linestyle=""), "draws"))
    if comparison.price is not None:
        line = ax.axline((0, 0), slope=comparison.price, color=INK, linestyle="--", linewidth=1)
        entries.append((line, f"price {comparison.price:,g}"))
    ax.set_xlabel("{}, less that of {}".format(*labels([effect, first], 24)), **literal())
    ax.set_ylabel("extra cost")
    add_legend(ax, entries)
    return ax


def plot_acceptability(
    comparison: Comparison, *, prices: Sequence[float] | None = None, ax: Axes | None = None
) -> Axes:
    """For each price of a unit of effect, the share of the draws in which each strategy is best."""
    found, ax = comparison.acceptability(prices), axes_for(ax)
    lines = [
        ax.plot(found.prices, own, markevery=0.1, **series(number))[0] for number, own in enumerate(found.chances.T)
    ]
    if comparison.price is not None:
        ax.axvline(comparison.price, color=INK, linestyle="--", linewidth=1)
    ax.set_xlabel(f"price of a unit of {labels([comparison.study.effect], 24)[0]}", **literal())
    ax.set(ylabel="chance of being best", ylim=(-0.02, 1.02))
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="y", color=FAINT)
    add_legend(ax, zip(lines, comparison.study.strategies, strict=True))
    return ax


def plot_tornado(swings: Sequence[Swing], *, ax: Axes | None = None) -> Axes:
    """A bar for each of the first 15 parameters from `Comparison.tornado`, with the parameter's value at each end."""
    shown = swings[:_MOST_SWINGS]
    ax = axes_for(ax, 1.0 + 0.26 * max(len(shown), 2))
    if not shown:
        return say_instead(ax, "No parameter has a range.")
    ax.use_sticky_edges = False
    ax.barh(
        range(len(shown)),
        [each.greatest - each.least for each in shown],
        0.6,
        [each.least for each in shown],
        color=BLUE,
    )
    for row, each in enumerate(shown):
        for end, value, side in (each.least, each.least_at, -1), (each.greatest, each.greatest_at, 1):
            text = f"{value:.4g}" if each.least < each.greatest else ""
            ax.annotate(
                text,
                (end, row),
                (4 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                color=GREY,
                size=8,
            )
    add_legend(ax, [(ax.axvline(shown[0].estimate, color=INK, linewidth=1), "estimate")])
    name_rows(ax, range(len(shown)), (each.parameter for each in shown))
    ax.margins(x=0.15)
    ax.locator_params(axis="x", nbins=5)
    ax.set(
        ylim=(len(shown) - 0.4, -0.6),
        ylabel="" if len(shown) == len(swings) else f"first {len(shown)} of {len(swings):,}",
    )
    return ax


def plot_states(comparison: Comparison, strategy: str, *, ax: Axes | None = None) -> Axes:
    """Each state's probability over time under a strategy, for the estimate. Of many states, the six likeliest."""
    (times, shares), ax, study = comparison.states(strategy), axes_for(ax), comparison.study
    shown = np.sort(np.argsort(-shares.mean(axis=0), kind="stable")[: len(SERIES)]).tolist()
    lines = [ax.plot(times, shares[:, at], markevery=0.15, **series(number))[0] for number, at in enumerate(shown)]
    ax.set(xlabel="time" if study.has_rates else "steps", ylabel="probability", ylim=(-0.02, 1.02))
    ax.grid(axis="y", color=FAINT)
    title = f"{len(shown)} of {len(study.states)} states" * (len(shown) < len(study.states))
    add_legend(ax, zip(lines, (study.states[at] for at in shown), strict=True), title)
    return ax

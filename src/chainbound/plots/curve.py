"""The band of P(hit within n)."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from chainbound.analysis.confidence import quick_intervals, why_no_interval
from chainbound.arguments.checks import real_array
from chainbound.errors import InputError
from chainbound.plots.bounds import bounds_entry, chosen_states, interval_entry
from chainbound.plots.canvas import FAINT, INK, SERIES, add_legend, axes_for, series, spread
from chainbound.questions.ranges import Range
from chainbound.states.space import Selection

_BY_DEFAULT, _POINTS, _INTERVALS = 3, 500, 20


def plot_curve(
    curve: Range, *, states: Selection | None = None, limits: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The band between the bounds of a `hitting_curve`, with the estimate dashed. For counts, 95% intervals are darker.

    It shows up to six of `states`, by default three, spread from the least to the most likely to hit.
    `limits` are those of the curve's rows, unless they are its own `times`, or 0, 1, 2 and so on.
    """
    if curve.lower.ndim != 2:
        raise InputError("These are bounds for one limit. Give the result of hitting_curve, or use plot_bounds.")
    size = len(curve.lower)
    limits = curve.times if limits is None else limits
    steps = np.arange(size) if limits is None else real_array(limits, "The limits", 1)
    if len(steps) != size:
        raise InputError(f"There are {len(steps)} limits for {size} rows of the curve. Give one a row.")
    asked = chosen_states(curve.chain, states)
    if states is None and (moving := curve.upper[-1] > curve.lower[0]).any():
        asked = asked[moving]
    ranked = asked[np.argsort(-curve.upper[spread(size, 20)].mean(axis=0)[asked], kind="stable")]
    shown = ranked[spread(len(asked), _BY_DEFAULT if states is None else len(SERIES))]
    points = np.union1d(spread(size, _POINTS), np.geomspace(1, size, _POINTS).astype(int) - 1)

    points = np.argsort(steps, kind="stable")[points]
    ax, alone = axes_for(ax), len(shown) == 1
    entries: list[tuple[Artist, object]] = []
    sampled = np.union1d(spread(size, _INTERVALS), np.geomspace(1, size, _INTERVALS // 2).astype(int) - 1)
    narrow = None
    if not why_no_interval(curve):
        narrow = quick_intervals(curve, 1.0 * (np.arange(curve.lower.shape[1]) == shown[:, None]), sampled)
    for number, state in enumerate(shown.tolist()):
        style = series(number)
        style.update(linewidth=1.2, markersize=0 if alone else 4, markevery=0.15 if size > 20 else 1)
        x, lower, upper = steps[points], curve.lower[points, state], curve.upper[points, state]
        ax.fill_between(x, lower, upper, color=style["color"], alpha=0.3 / len(shown) ** 0.7, linewidth=0)
        if narrow is not None:
            low, high = (end[:, number] for end in narrow)
            ax.fill_between(
                steps[sampled], low, high, color=style["color"], alpha=0.5, linewidth=0, label="95% interval"
            )
        entries.append((ax.plot(x, lower, x, upper, **style)[0], curve.chain.states[state]))
        if curve.estimate is not None:
            style.update(color=INK if alone else style["color"], markerfacecolor="white")
            ax.plot(x, curve.estimate[points, state], "--", **style)
    title = f"from {len(shown)} of {len(asked):,} states" if len(shown) < len(asked) else "from"
    if alone:
        title, entries = f"from {entries[0][1]}", [bounds_entry()]
    entries += [interval_entry()] * (narrow is not None)
    if curve.estimate is not None and not np.isnan(curve.estimate[-1, shown]).all():
        entries.append((Line2D([], [], color=INK, linestyle="--", linewidth=1.2), "estimate"))
    add_legend(ax, entries, title)
    in_steps = curve.chain.rate is None
    ax.xaxis.set_major_locator(
        MaxNLocator(5 if in_steps and steps[-1] < 10 else "auto", steps=[1, 2, 5, 10], integer=in_steps)
    )
    ax.grid(axis="y", color=FAINT)
    ax.margins(x=0)
    ax.set(
        xlabel="steps" if in_steps else "time",
        ylabel="probability of a first hit" if curve.is_marginal else "probability",
    )
    return ax

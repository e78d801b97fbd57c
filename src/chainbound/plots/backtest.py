"""Observed rates beside the model's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from chainbound.analysis.records.check import BacktestRow
from chainbound.plots.bounds import bounds_entry
from chainbound.plots.canvas import INK, PALE, RED, add_legend, axes_for, name_rows, say_instead
from chainbound.plots.scale import Scale

_MOST_ROWS = 40


def plot_backtest(backtest: Sequence[BacktestRow], *, ax: Axes | None = None) -> Axes:
    """For each state and limit, the model's bounds and estimate, and below them the observed rate with its interval.

    Of more than 40 rows it draws those that disagree, and then those with the most histories.
    """
    kept = sorted(range(len(backtest)), key=lambda at: (backtest[at].agrees, -backtest[at].histories))[:_MOST_ROWS]
    rows = [backtest[at] for at in sorted(kept)]
    ax = axes_for(ax, 1.0 + 0.34 * max(len(rows), 2))
    if not rows:
        return say_instead(ax, "No history is followed for that long.")
    observed, low, high, estimate, lower, upper = np.array([row[3:9] for row in rows]).T
    seen = np.r_[low, high, estimate]
    lower = np.where(lower > 0, np.maximum(lower, seen.min(where=seen > 0, initial=1.0) / 100), 0.0)  # cut at the axis
    place, heights = Scale(ax, "x", [low, high, lower, upper]), np.arange(len(rows))
    ax.hlines(heights - 0.15, place(lower), place(upper), PALE, linewidth=7, label="bounds")
    (dots,) = ax.plot(place(estimate), heights - 0.15, "o", color=INK, markersize=4, label="estimate")
    ax.hlines(heights + 0.2, place(low), place(high), RED, linewidth=1.5)
    (marks,) = ax.plot(place(observed), heights + 0.2, "D", color=RED, markersize=4, label="observed")
    name_rows(ax, heights, (f"{row.state}, within {row.within}" for row in rows))
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="probability")
    add_legend(ax, [(marks, "observed, 95%"), bounds_entry(), (dots, "estimate")])
    return ax

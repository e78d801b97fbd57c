"""Bounds by state."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from chainbound.analysis.confidence import quick_intervals, why_no_interval
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.arrays import Ints
from chainbound.plots.canvas import BLUE, INK, PALE, add_legend, axes_for, name_rows, spread
from chainbound.plots.scale import Scale
from chainbound.questions.bounds import Bounds
from chainbound.questions.ranges import Range
from chainbound.states.space import Selection

_MOST_NAMED, _MOST_BARS = 40, 1_000


def plot_bounds(bounds: Bounds | Range, *, states: Selection | None = None, ax: Axes | None = None) -> Axes:
    """A bar for each of `states`, from its lower to its upper bound, with a dot at the estimate.

    For counts, a darker bar within it is the 95% interval of that one number.
    More than 40 states are sorted by their upper bound. Beyond 1,000, each bar encloses several neighbours.
    """
    if bounds.lower.ndim != 1:
        raise InputError(f"These bounds have the shape {bounds.lower.shape}: they are a curve. Use plot_curve.")
    shown = chosen_states(bounds.chain, states)
    size, many = len(shown), len(shown) > _MOST_NAMED
    if many:
        shown = shown[np.lexsort((bounds.lower[shown], bounds.upper[shown]))]
    rows = spread(size, _MOST_BARS)
    lower, upper = np.fmin.reduceat(bounds.lower[shown], rows), np.fmax.reduceat(bounds.upper[shown], rows)
    estimate = np.full(len(rows), np.nan) if bounds.estimate is None else bounds.estimate[shown[rows]]

    ax = axes_for(ax, 4.5 if many else 1.0 + 0.24 * max(size, 2))
    place = Scale(ax, "x", [lower, upper])
    thickness = max(300 / len(rows), 1) if many else 8
    ax.hlines(rows, place(lower), place(upper), PALE, linewidth=thickness, label="bounds")
    ends, heights = np.r_[lower, upper], np.r_[rows, rows]
    for marker, chosen in (("|", np.isfinite(ends)), (">", ends == np.inf), ("<", ends == -np.inf)):
        ax.plot(place(ends[chosen]), heights[chosen], marker, color=BLUE, markersize=2 if many else 8, mew=1.5)
    entries: list[tuple[Artist, str]] = [bounds_entry()]
    if (
        not many
        and not why_no_interval(bounds)
        and (interval := quick_intervals(bounds, 1.0 * (np.arange(len(bounds.lower)) == shown[:, None])))
    ):
        ax.hlines(
            rows,
            place(np.maximum(interval[0], lower)),
            place(np.minimum(interval[1], upper)),
            BLUE,
            linewidth=4,
            label="95% interval",
        )
        entries.insert(0, interval_entry())
    (dots,) = ax.plot(place(estimate), rows, "o", color=INK, markersize=1.5 if many else 4.5, label="estimate")

    named = spread(size, 12 if many else size)
    name_rows(ax, named, (bounds.chain.states[at] for at in shown[named]))
    margin = max(0.6, size / 50)
    ax.set(ylim=(size - 1 + margin, -margin), ylabel=f"{size:,} states, sorted" if many else "from state")
    add_legend(ax, entries + [(dots, "estimate")] * (not np.isnan(estimate).all()))
    return ax


def bounds_entry() -> tuple[Line2D, str]:
    return Line2D([], [], color=PALE, linewidth=8, solid_capstyle="butt"), "bounds"


def interval_entry() -> tuple[Line2D, str]:
    return Line2D([], [], color=BLUE, linewidth=4, solid_capstyle="butt"), "95% interval"


def chosen_states(chain: Chain, states: Selection | None) -> Ints:
    shown = np.arange(len(chain.states)) if states is None else np.flatnonzero(chain.mask(states))
    if not shown.size:
        raise InputError("states selects no state. Name at least one, or leave it out.")
    return shown

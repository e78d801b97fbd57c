"""A hidden model: what each state emits, and where it moves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize, PowerNorm

from chainbound.errors import InputError
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.ending import running_part
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.mixture import GaussianMixture
from chainbound.hidden.emissions.poisson import Poisson
from chainbound.hidden.model import HMM
from chainbound.numerics.arrays import Floats
from chainbound.plots.canvas import BLUE, FAINT, GREY, INK, PALE, RED, axes_for, name_rows, spread
from chainbound.plots.text import labels, literal

_MOST_STATES, _MOST_TICKS, _MOST_NUMBERS = 2_000, 30, 9
_CHANCES = LinearSegmentedColormap.from_list("chances", [PALE + "55", BLUE]).with_extremes(bad="white")
_SIGNED = LinearSegmentedColormap.from_list("signed", [BLUE, "white", RED])
_DEVIATIONS = np.linspace(-4, 4, 81)


def plot_hmm(hmm: HMM, *, ax: Axes | None = None) -> Axes:
    """A row for each state: on the left what it emits, and on the right its chance of each move. White cannot occur.

    One number a step is drawn as its distribution, and symbols by their chances. Several features are drawn by their
    means, from each feature's lowest in blue to its highest in red. The two parts are the `child_axes`.
    """
    if (size := len(hmm.states)) > _MOST_STATES:
        raise InputError(f"The model has {size:,} states, and a figure shows up to {_MOST_STATES:,}. Print its table.")
    ax, shown = axes_for(ax, 1.6 + 0.36 * min(size, 16)), spread(size, _MOST_TICKS)
    ax.set_axis_off()
    emits, moves = ax.inset_axes((0, 0, 0.5, 1)), ax.inset_axes((0.53, 0, 0.47, 1))
    _emissions(emits, running_part(hmm.emission))
    _chances(moves, hmm._entries.dense(), hmm.states, "chance of the next state")
    for part in (emits, moves):
        part.set(yticks=[], ylim=(size - 0.5, -0.5))
        part.spines[["top", "right", "left"]].set_visible(False)
    name_rows(emits, shown, [hmm.states[at] for at in shown], 20)
    return ax


def _emissions(ax: Axes, emission: Emission) -> None:
    if isinstance(emission, Categorical):
        _chances(ax, emission.matrix, emission.symbols, "chance of each symbol")
    elif isinstance(emission, Poisson):
        counts = np.maximum(emission.rates[:, None] + np.sqrt(emission.rates[:, None] + 1) * _DEVIATIONS, 0).round()
        _ridges(ax, emission, counts, "count", step="mid")
    elif not isinstance(emission, Gaussian | GaussianMixture):
        ax.set(xticks=[], xlabel="an emission of your own")
    elif emission.width > 1:
        means = emission.means
        if isinstance(emission, GaussianMixture):
            means = np.einsum("sc,scf->sf", emission.weights, means)
        ranks = (means - means.min(axis=0) + 1e-300) / (np.ptp(means, axis=0) + 2e-300)
        _cells(ax, ranks, emission.features, "each feature's mean, low (blue) to high (red)", _SIGNED, Normalize(0, 1))
    else:
        parts = emission.components if isinstance(emission, GaussianMixture) else emission
        points = parts._centres + np.sqrt(parts._full[:, 0]) * _DEVIATIONS
        name = "observation" if isinstance(parts.features, range) else parts.features[0]
        _ridges(ax, emission, np.sort(points.reshape(emission.n_states, -1)), name)


def _ridges(ax: Axes, emission: Emission, points: Floats, name: object, **style: Any) -> None:
    """Each state's distribution over its own row of points, scaled to one height."""
    for state in spread(len(points), 10 * _MOST_TICKS):
        logs, base = emission.log_likelihoods(points[state])[:, state], state + 0.42
        ax.axhline(base, color=FAINT, linewidth=0.8, zorder=0)
        heights = base - 0.84 * np.exp(logs - logs.max())
        ax.fill_between(points[state], base, heights, facecolor=PALE, edgecolor=BLUE, linewidth=1, **style)
    ax.set_xlabel(labels([name], 40)[0], **literal())


def _chances(ax: Axes, matrix: Floats, names: Sequence[Any], title: str) -> None:
    _cells(ax, np.ma.masked_equal(matrix, 0), names, title, _CHANCES, PowerNorm(0.5, 0, 1))
    for row, column in np.argwhere(matrix) if matrix.shape[1] <= _MOST_NUMBERS and len(matrix) <= 16 else ():
        chance = matrix[row, column]
        text = "<.001" if chance < 0.001 else ">.999" if 0.999 < chance < 1 else f"{chance:.3f}".strip("0").rstrip(".")
        ax.text(column, row, text, ha="center", va="center", size=7.5, color="white" if chance > 0.5 else INK)


def _cells(ax: Axes, values: Floats, names: Sequence[Any], title: str, colours: Any, norm: Normalize) -> None:
    ax.imshow(values, colours, norm, aspect="auto", interpolation="auto")
    shown = spread(len(names), _MOST_TICKS * 2 // 3)
    texts = labels([names[at] for at in shown], 14)
    is_crowded = len(texts) * (1 + max(map(len, texts))) > 36
    ax.set_xticks(shown, texts, rotation=90 * is_crowded, size=9, **literal())
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_color(GREY)
    ax.set_xlabel(title)

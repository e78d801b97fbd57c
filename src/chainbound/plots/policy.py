"""A policy: the action in each state, and at each step."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from chainbound.actions.policy import Policy
from chainbound.plots.canvas import (
    BLUE,
    FAINT,
    GREEN,
    ORANGE,
    PALE,
    PURPLE,
    RED,
    add_legend,
    axes_for,
    name_rows,
    say_instead,
    spread,
)
from chainbound.states.space import Selection

_COLOURS = PALE, ORANGE, BLUE, GREEN, PURPLE, RED
_MOST_NAMED, _MOST_CELLS = 40, 1_000


def plot_policy(policy: Policy, *, states: Selection | None = None, ax: Axes | None = None) -> Axes:
    """A band for each of `states` that has several choices, coloured by the action at each step.

    The six most frequent actions are named. Beyond 1,000 states or steps, evenly spaced ones are shown.
    """
    choices = policy.choices
    shown = np.flatnonzero((choices.counts > 1) & (True if states is None else policy.space.mask(states)))
    ax = axes_for(ax, 4.5 if len(shown) > _MOST_NAMED else 1.2 + 0.24 * max(len(shown), 2))
    if not shown.size or not len(policy):
        return say_instead(ax, "There is no choice to make.")
    numbers = np.atleast_2d(policy.numbers)
    taken = numbers[np.ix_(spread(len(numbers), _MOST_CELLS), shown[spread(len(shown), _MOST_CELLS)])].T
    # A choice without a name goes by its position.
    is_named, positions = (
        np.array(choices.actions, object)[choices.codes[taken]] != "",
        taken - choices.offsets[choices.owners[taken]],
    )
    keys = np.where(is_named, choices.codes[taken], len(choices.actions) + positions)
    _, firsts, kinds, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    named = np.sort(np.argsort(-counts, kind="stable")[: len(_COLOURS)])
    colours = np.full(len(counts), len(named))
    colours[named] = np.arange(len(named))

    palette = [*_COLOURS[: len(named)], FAINT]
    extent = (-0.5, len(numbers) - 0.5, len(shown) - 0.5, -0.5)
    scale = {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": len(named) + 0.5}
    ax.imshow(colours[kinds], extent=extent, aspect="auto", interpolation="nearest", **scale)  # type: ignore[arg-type]
    rows = spread(len(shown), 12 if len(shown) > _MOST_NAMED else len(shown))
    name_rows(ax, rows, (policy.space.names[at] for at in shown[rows]))
    ax.hlines(rows[1:] - 0.5 if len(shown) <= _MOST_NAMED else [], *extent[:2], "white", linewidth=2)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(ylabel="in state", xlabel="step")
    if policy.positions.ndim == 1:
        ax.set(xticks=[], xlabel="at every step")
    names = [*(choices.action_of(taken.flat[firsts[kind]]) for kind in named), "others"]
    add_legend(ax, list(zip((Patch(color=colour) for colour in palette), names, strict=True))[: len(counts)])
    return ax

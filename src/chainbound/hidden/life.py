"""Remaining life as a forecast: its quantiles given the observations so far, and how they fare on known lives."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import non_negative, real_array, refuse
from chainbound.display import Table, Tabular
from chainbound.errors import InputError
from chainbound.hidden.emissions.ending import Ending
from chainbound.hidden.filtering.estimation import probabilities_of
from chainbound.hidden.model import HMM
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats
from chainbound.runtime.workers import checkpoint
from chainbound.states.space import Selection

LEVELS = (0.05, 0.5, 0.95)
MAX_STATES = 1_000
_DOUBLINGS = 40  # a life past 2^40 steps counts as endless
_ROUNDING = 1e-12  # a chance that is this close to a level, relatively, has reached it
_BLOCK_CELLS = 1 << 16


class Life:
    """Quantiles of the number of steps until the chain is in a target, from any distribution of the state.

    The end of a model with an `Ending` gives no observation, so that life counts up to the last step before it.
    """

    def __init__(self, hmm: HMM, target: Selection | None = None, levels: ArrayLike = LEVELS) -> None:
        size, has_end = len(hmm.states), isinstance(hmm.emission, Ending)
        if size > MAX_STATES:
            raise InputError(
                f"The model has {size:,} states, and a life is forecast for up to {MAX_STATES:,}. Merge some."
            )
        if target is None and not has_end:
            raise InputError("The model has no end of its own. Name the states at which life ends as the target.")
        self.levels = real_array(levels, "The levels", 0, 1)
        refuse(self.levels, (self.levels <= 0) | (self.levels >= 1), "The levels", "Give numbers between 0 and 1.")
        is_end = (np.arange(size) == size - 1) & has_end
        in_target = is_end if target is None else hmm._space.mask(target)
        matrix = hmm._entries.dense()
        matrix /= matrix.sum(axis=1, keepdims=True)
        self._lives_on, self._is_silent = ~in_target, bool((in_target == is_end).all())
        self._powers = [matrix[np.ix_(self._lives_on, self._lives_on)]]
        """Of the moves outside the target: over 1, 2, 4 and more steps, until no state is likely to last so long."""
        while len(self._powers) <= _DOUBLINGS and (self._powers[-1].sum(axis=1) > 1 - self.levels.max()).any():
            checkpoint("Lives of %d steps", 2 ** len(self._powers))
            self._powers.append(self._powers[-1] @ self._powers[-1])

    def quantiles(self, weights: Floats) -> Floats:
        """For each row of probabilities and each level, the least life that is at least that likely to be enough."""
        blocks = np.array_split(weights, 1 + weights.size // _BLOCK_CELLS)
        found = np.concatenate([self._descended(block[:, self._lives_on]) for block in blocks])
        return np.maximum(found - self._is_silent, 0.0).reshape(len(weights), *self.levels.shape)

    def _descended(self, weights: Floats) -> Floats:
        """Take each leap, from the longest down, after which too much weight is still outside the target."""
        checkpoint("Forecasting lives")
        left = np.tile(1 - self.levels.ravel(), len(weights)) * (1 + _ROUNDING)
        weights = weights.repeat(self.levels.size, axis=0)
        steps = 1.0 * (weights.sum(axis=1) > left)
        for doublings, power in reversed(list(enumerate(self._powers))):
            later = weights @ power
            leaps = later.sum(axis=1) > left
            weights, steps = np.where(leaps[:, None], later, weights), steps + 2.0**doublings * leaps
        return np.where(steps > 2.0**_DOUBLINGS, np.inf, steps).reshape(-1, self.levels.size)


@dataclass(frozen=True, repr=False)
class LifeBacktest(Tabular):
    forecasts: int
    level: float
    """The chance that each range claims."""
    coverage: float
    """The share of the true lives that lay in their range."""
    outlived: int
    """How many lives were longer than their range."""
    cut_short: int
    mean_width: float
    rmse: float
    """Of the median. Like `bias`, it takes lives above any cap as equal to it."""
    bias: float
    """The mean of the median less the true life, so above 0 it promises too much."""

    def _table(self, brief: bool) -> Table:
        return Table("Forecasts of life beside the true lives", {name: [each] for name, each in asdict(self).items()})


def life_quantiles(
    hmm: HMM,
    observations: Any,
    target: Selection | None = None,
    *,
    levels: ArrayLike = LEVELS,
    lengths: ArrayLike | None = None,
) -> Floats:
    """Steps x levels: quantiles of the life that is left, each from the observations up to its step. They may be inf.

    Life is the number of steps until the state is in `target`. For a model that was fitted with `ends_in`, it is the
    number of further observations, and needs no target.
    """
    life = Life(hmm, target, levels)
    return life.quantiles(probabilities_of(hmm, Sequences.of(hmm, observations, lengths)))


def backtest_life(
    hmm: HMM,
    observations: Any,
    target: Selection | None = None,
    *,
    lengths: ArrayLike | None = None,
    lives: ArrayLike | None = None,
    level: float = 0.9,
    cap: float | None = None,
) -> LifeBacktest:
    """How often the central range of that `level` held the true life, and how far off the median was.

    `lives` has the life that each sequence had left at its last step, where it is then forecast. Without them, each
    sequence has run to its end, and is forecast at every step. A `cap` limits lives for the error alone.
    """
    if not 0 < non_negative(level, "The level") < 1:
        raise InputError(f"The level is {level!r}. Give a number between 0 and 1, such as 0.9.")
    most = np.inf if cap is None else non_negative(cap, "The cap", above_zero=True)
    life = Life(hmm, target, [(1 - level) / 2, 0.5, (1 + level) / 2])
    if not (given := Sequences.of(hmm, observations, lengths)).steps:
        raise InputError("There is no observation to forecast from. Give some.")
    weights = probabilities_of(hmm, given)
    if lives is None:
        truth = 1.0 * given.steps_left()
    else:
        truth, weights = real_array(lives, "The lives", 1), weights[given.starts[1:] - 1]
        refuse(truth, truth < 0, "The lives", "Give the steps that were left, at least 0.")
        if len(truth) != len(weights):
            raise InputError(f"There are {len(truth):,} lives for {len(weights):,} sequences. Give one for each.")
    low, median, high = life.quantiles(weights).T
    errors = np.minimum(median, most) - np.minimum(truth, most)
    return LifeBacktest(
        forecasts=len(truth),
        level=level,
        coverage=float(np.mean((low <= truth) & (truth <= high))),
        outlived=int(np.count_nonzero(truth > high)),
        cut_short=int(np.count_nonzero(truth < low)),
        mean_width=float(np.mean(high - low)) if np.isfinite(high).all() else np.inf,
        rmse=float(np.sqrt(np.mean(np.square(errors)))),
        bias=float(errors.mean()),
    )

"""How estimators at several risks fare on data whose true states are known."""

from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import whole_number
from chainbound.display import Records
from chainbound.errors import InputError
from chainbound.hidden.filtering.estimation import estimate_states
from chainbound.hidden.filtering.losses import checked_loss, checked_risks, is_error
from chainbound.hidden.model import HMM
from chainbound.hidden.observations import as_names, check_same_steps
from chainbound.hidden.risk.sampler import log_mean_exp
from chainbound.hidden.sequences import sequence_starts
from chainbound.numerics.arrays import Ints, Mask


class Score(NamedTuple):
    risk: float
    errors: int
    """The decisions that cost more than the best one for the true state."""
    longest_run: int
    """The most errors in a row, within one sequence."""
    total_loss: float
    log_cost: float
    """The log of the mean, over sequences or windows, of exp(risk * their loss)."""
    switches: int
    """How often the decision differs from the one before it, within one sequence."""


def score_risks(
    hmm: HMM,
    observations: Any,
    true_states: Any,
    *,
    risks: ArrayLike,
    loss: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    window: int | None = None,
    cost_risk: float | None = None,
    executor: Executor | None = None,
) -> Records[Score]:
    """One score for each risk. `true_states` are names, or an array of indices.

    `window` cuts the sequences into pieces of that many steps for the exponential cost. Each estimator is
    costed at its own risk, unless `cost_risk` sets one for all, which makes the costs comparable.
    """
    grid, table = checked_risks(risks, 0, 1).ravel(), checked_loss(loss, hmm.states)
    common = None if cost_risk is None else float(checked_risks(cost_risk, 0))
    check_same_steps(observations, true_states)
    decided = estimate_states(hmm, observations, grid, table, lengths, executor=executor)
    is_array = isinstance(true_states, np.ndarray) and true_states.dtype.kind in "iu"
    known = true_states if is_array else as_names(true_states, "The true states")
    if not is_array and None in known:
        raise InputError(f"The true state at step {known.index(None)} is missing. Give one for every step.")
    states = hmm._space.positions(known)
    if len(states) != decided.shape[1] or not len(states):
        raise InputError(f"There are {len(states)} true states for {decided.shape[1]} observations. Give one a step.")
    starts = sequence_starts(lengths, len(states))
    age = np.arange(len(states)) - np.repeat(starts[:-1], np.diff(starts))
    pieces = starts[:-1] if window is None else np.flatnonzero(age % whole_number(window, "The window", 1) == 0)
    scores = []
    for risk, decisions in zip(grid.tolist(), decided, strict=True):
        wrong = is_error(table, states, decisions)
        losses = np.add.reduceat(wrong.astype(float) if table is None else table[states, decisions], pieces)
        log_cost = float(log_mean_exp((risk if common is None else common) * losses))
        switches = int(np.count_nonzero(np.diff(decisions)[age[1:] > 0]))
        scores.append(
            Score(risk, int(wrong.sum()), _longest_run(wrong, starts), float(losses.sum()), log_cost, switches)
        )
    return Records("Scores by risk", scores)


def _longest_run(wrong: Mask, starts: Ints) -> int:
    return int(np.diff(np.flatnonzero(~np.insert(wrong, starts, False))).max()) - 1

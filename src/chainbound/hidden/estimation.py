"""Estimates of the hidden state from whole sequences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arrays import Floats, Ints
from chainbound.hidden.losses import criterion, rule_for
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.passes import ImpossibleObservationError, Pass, sequence_starts
from chainbound.hidden.posterior import Posterior
from chainbound.hidden.weights import normalise


@dataclass(frozen=True, eq=False)
class FilterRun:
    """What a filter found. With several risks, each array has the risk as a first axis."""

    estimates: Ints
    """The decision at each step."""
    weights: Floats
    """Steps x states: the normalised information state. Only at risk 0 is it the state's probability."""


def estimate_states(
    hmm: HMM,
    observations: Any,
    risk: ArrayLike = 0.0,
    loss: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    *,
    factors: ArrayLike | None = None,
) -> Ints:
    """The decision at each step, from the observations up to it (Ramezani, Marcus and Fu, 2004).

    Each minimises E[exp(risk * total loss so far)], given the earlier ones; at risk 0, the expected loss.
    `loss` is states x decisions, and by default 1 for any wrong state. Positive `factors` of that shape
    take the place of exp(risk * loss). Several risks give one row each, from one pass.
    """
    job, shape = _forward(hmm, observations, lengths, risk, loss, factors)
    job.decisions = np.empty((len(job.rules), shape[-1]), np.int64)
    job.run()
    return job.decisions.reshape(shape)


def filter_states(
    hmm: HMM,
    observations: Any,
    risk: ArrayLike = 0.0,
    loss: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    *,
    factors: ArrayLike | None = None,
) -> FilterRun:
    """The decisions of `estimate_states`, and the weights behind them."""
    job, shape = _forward(hmm, observations, lengths, risk, loss, factors)
    job.decisions = decisions = np.empty((len(job.rules), shape[-1]), np.int64)
    job.history = history = np.empty((*decisions.shape, len(hmm.states)))
    job.run()
    for steps, seen in job.chunks(0, shape[-1]):
        for states in history:
            normalise(states[steps], seen)
    return FilterRun(decisions.reshape(shape), history.reshape(*shape, len(hmm.states)))


def log_likelihood(hmm: HMM, observations: Any, lengths: ArrayLike | None = None) -> float:
    """The log of the probability, or density, of all the observations."""
    try:
        return float(_forward(hmm, observations, lengths)[0].run()[0])
    except ImpossibleObservationError:
        return -np.inf


def smooth(hmm: HMM, observations: Any, lengths: ArrayLike | None = None) -> Floats:
    """Steps x states: each state's probability, given the whole of its sequence."""
    checked = hmm.emission.checked(observations, len(hmm.states))
    posterior = Posterior(checked, sequence_starts(lengths, len(checked)), len(hmm.states))
    posterior.update(hmm)
    return posterior.states


def _forward(
    hmm: HMM, observations: Any, lengths: Any, risk: ArrayLike = 0.0, loss: Any = None, factors: Any = None
) -> tuple[Pass, tuple[int, ...]]:
    """The pass, and the shape of its decisions."""
    n = len(hmm.states)
    risks, table = criterion(risk, loss, factors, n)
    checked = hmm.emission.checked(observations, n)
    rules = [rule_for(each, table, n) for each in risks.ravel().tolist()]
    starts = sequence_starts(lengths, len(checked))
    job = Pass(hmm._forward, first_state(hmm.initial), rules, hmm.emission.likelihoods, checked, starts)
    return job, (*risks.shape, len(checked))

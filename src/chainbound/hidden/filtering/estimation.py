"""Estimates of the hidden state from whole sequences."""

from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.display import Table, Tabular
from chainbound.errors import ImpossibleObservationError
from chainbound.hidden.filtering.losses import criterion, rule_for
from chainbound.hidden.filtering.posterior import Posterior
from chainbound.hidden.filtering.wide_passes import suits, wide_filter, wide_log_likelihood
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.recursion.passes import Pass
from chainbound.hidden.recursion.tables import Rule
from chainbound.hidden.recursion.weights import normalise
from chainbound.hidden.sequences import Sequences, joined
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import run_each, spans

_BLOCK_CELLS = 1 << 19


@dataclass(frozen=True, eq=False, repr=False)
class FilterRun(Tabular):
    """What a filter found. With several risks, each array has the risk as a first axis."""

    estimates: Ints
    """The decision at each step."""
    weights: Floats
    """Steps x states: the normalised information state. Only at risk 0 is it the state's probability."""
    states: Sequence[Hashable]

    def _table(self, brief: bool) -> Table:
        bank, steps = np.divmod(np.arange(self.estimates.size), max(self.estimates.shape[-1], 1))
        keys = {"risk_index": bank if self.estimates.ndim > 1 else None, "step": steps}
        weights = weight_columns(self.weights.reshape(-1, len(self.states)), self.states)
        return Table("A filter's run", {**keys, "estimate": self.estimates.ravel(), **weights}, self.estimates.ndim)


def weight_columns(weights: Floats, states: Sequence[Hashable]) -> dict[str, Floats]:
    return {f"weight_{name}": column for name, column in zip(states, weights.T, strict=True)}


def estimate_states(
    hmm: HMM,
    observations: Any,
    risk: ArrayLike = 0.0,
    loss: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    *,
    factors: ArrayLike | None = None,
    executor: Executor | None = None,
) -> Ints:
    """The decision at each step, from the observations up to it (Ramezani, Marcus and Fu, 2004).

    Each minimises E[exp(risk * total loss so far)], given the earlier ones; at risk 0, the expected loss.
    `loss` is states x decisions, and by default 1 for any wrong state. Positive `factors` of that shape
    take the place of exp(risk * loss). Several risks give one row each, from one pass.
    An `executor` shares out the sequences.
    """
    rules, shape = _rules(hmm, risk, loss, factors)
    parts = Sequences.of(hmm, observations, lengths).results(partial(_decisions, rules), hmm, executor)
    decisions = joined(parts, axis=1)
    return decisions.reshape(*shape, decisions.shape[1])


def filter_states(
    hmm: HMM,
    observations: Any,
    risk: ArrayLike = 0.0,
    loss: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    *,
    factors: ArrayLike | None = None,
    executor: Executor | None = None,
) -> FilterRun:
    """The decisions of `estimate_states`, and the weights behind them."""
    rules, shape = _rules(hmm, risk, loss, factors)
    parts = Sequences.of(hmm, observations, lengths).results(partial(_filtered, rules), hmm, executor)
    estimates, weights = (joined(list(each), axis=1) for each in zip(*parts, strict=True))
    return FilterRun(estimates.reshape(*shape, -1), weights.reshape(*shape, -1, len(hmm.states)), hmm.states)


def log_likelihood(
    hmm: HMM, observations: Any, lengths: ArrayLike | None = None, *, executor: Executor | None = None
) -> float:
    """The log of the probability, or density, of all the observations."""
    try:
        return sum(Sequences.of(hmm, observations, lengths).results(log_likelihood_of, hmm, executor))
    except ImpossibleObservationError:
        return -np.inf


def smooth(
    hmm: HMM, observations: Any, lengths: ArrayLike | None = None, *, executor: Executor | None = None
) -> Floats:
    """Steps x states: each state's probability, given the whole of its sequence."""
    return joined(Sequences.of(hmm, observations, lengths).results(_smoothed, hmm, executor))


def _rules(hmm: HMM, risk: ArrayLike, loss: Any, factors: Any) -> tuple[list[Rule], tuple[int, ...]]:
    """A rule for each risk, and the risks' shape."""
    risks, table = criterion(risk, loss, factors, hmm.states)
    return [rule_for(each, table, len(hmm.states)) for each in risks.ravel().tolist()], risks.shape


def _forward(rules: list[Rule], hmm: HMM, given: Sequences, *outputs: Any) -> Pass:
    return Pass(hmm._forward, first_state(hmm.initial), rules, hmm.emission.likelihoods, given, *outputs)


def _decisions(rules: list[Rule], hmm: HMM, given: Sequences) -> Ints:
    decisions = np.empty((len(rules), given.steps), np.int64)
    if suits(hmm, rules):
        wide_filter(hmm, given, rules, decisions, None)
    else:
        _forward(rules, hmm, given, decisions).run()
    return decisions


def _filtered(rules: list[Rule], hmm: HMM, given: Sequences) -> tuple[Ints, Floats]:
    decisions, history = (
        np.empty((len(rules), given.steps), np.int64),
        np.empty((len(rules), given.steps, len(hmm.states))),
    )
    if suits(hmm, rules):
        wide_filter(hmm, given, rules, decisions, history)
        return decisions, history
    job = _forward(rules, hmm, given, decisions, history)
    job.run()

    def weigh(span: tuple[int, int]) -> None:
        for steps, seen in job.chunks(*span):
            for states in history:
                normalise(states[steps], seen)

    run_each(weigh, spans(given.steps, 20 * history.size), size=history.size)
    return decisions, history


def probabilities_of(hmm: HMM, given: Sequences) -> Floats:
    """Steps x states: each state's probability, given the observations up to that step."""
    return _filtered([rule_for(0.0, None, len(hmm.states))], hmm, given)[1][0]


def log_likelihood_of(hmm: HMM, given: Sequences) -> float:
    if suits(hmm):
        return wide_log_likelihood(hmm, given)
    return float(_forward([rule_for(0.0, None, len(hmm.states))], hmm, given).run()[0])


def _smoothed(hmm: HMM, given: Sequences) -> Floats:
    """Block by block, so that the passes' room stays small."""
    n = len(hmm.states)
    smoothed, blocks = np.empty((given.steps, n)), given.blocks(max(_BLOCK_CELLS // n, 2_500))

    def fill(block: Sequences) -> None:
        Posterior(block, smoothed[block.first_step - given.first_step :][: block.steps], counts_moves=False).update(hmm)

    run_each(fill, blocks, size=smoothed.size if max(block.steps for block in blocks) < 0.6 * given.steps else 0)
    return smoothed

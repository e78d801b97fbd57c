"""What whole sequences say about each step: the forward and the backward pass, combined."""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.hidden.emissions import Observations
from chainbound.hidden.losses import rule_for
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.passes import Pass
from chainbound.hidden.recursion import Likelihoods
from chainbound.hidden.weights import as_logs, normalise
from chainbound.kernels import kernel
from chainbound.workers import run_each, spans

_CHUNK_CELLS = 1 << 16


class Posterior(NamedTuple):
    log_likelihood: float
    states: Floats
    """Steps x states."""
    moves: Floats
    """The expected number of each transition, if asked for."""


def posterior(hmm: HMM, observations: Observations, starts: Ints, count_moves: bool = False) -> Posterior:
    n, steps = len(hmm.states), len(observations)
    before, after = np.empty((2, 1, steps, n))
    rules, equal = [rule_for(0.0, None, n)], np.full(n, 1 / n)
    forward = Pass(hmm._forward, first_state(hmm.initial), rules, hmm.emission, observations, starts, history=before)
    log_likelihood = float(forward.run()[0])
    Pass(hmm._backward, equal, rules, hmm.emission, observations[::-1], steps - starts[::-1], history=after).run()
    is_first, states = np.zeros(steps + 1, bool), after[0, ::-1].copy()
    is_first[starts] = True

    def combine(span: tuple[int, int]) -> Floats:
        moves = np.zeros((n, n) if count_moves else 0)
        for low in range(*span, chunk := 1 + _CHUNK_CELLS // n):
            high, back = min(low + chunk, span[1]), max(low - 1, 0)
            seen = hmm.emission.likelihoods(observations[back:high])
            normalise(states[low:high], seen._replace(rows=seen.rows[low - back :]), before[0, low:high])
            if count_moves:
                moves += _moves(hmm, before[0, back:high], states[back + 1 : high], seen, is_first[back + 1 : high])
        return moves

    return Posterior(log_likelihood, states, sum(run_each(combine, spans(steps, steps * n * 100), size=steps)))  # type: ignore[arg-type]


def _moves(hmm: HMM, predicted: Floats, smoothed: Floats, seen: Likelihoods, is_first: Mask) -> Floats:
    """The sum over steps of filtered(i) A(i, j) smoothed(j) / predicted(j). `predicted` starts one step earlier."""
    filtered, ratios, matrix = predicted[:-1].copy(), np.empty_like(smoothed), hmm._matrix.toarray()
    normalise(filtered, seen)
    _ratios(smoothed, predicted[1:], is_first, ratios)
    moves = matrix * (filtered.T @ ratios)
    for step in np.flatnonzero((predicted[1:, 0] < 0) & ~is_first).tolist():  # where plain numbers would underflow
        logs = (as_logs(predicted[step]) + seen.logs[seen.rows[step]])[:, None] + as_logs(matrix)
        came_from = logs.T - np.maximum(logs.max(axis=0), -1e308)[:, None]
        shares = np.exp(came_from)
        moves += shares.T * (smoothed[step] / np.maximum(shares.sum(axis=1), 1.0))
    return moves


@kernel
def _ratios(smoothed: Floats, predicted: Floats, is_first: Mask, ratios: Floats) -> None:
    for step in range(len(ratios)):
        total = 0.0
        for j in range(ratios.shape[1]):
            total += predicted[step, j]
        for j in range(ratios.shape[1]):
            counts = predicted[step, j] > 0 and not is_first[step]
            ratios[step, j] = smoothed[step, j] * total / predicted[step, j] if counts else 0.0

"""The most likely path."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arrays import Floats, Ints, Mask
from chainbound.hidden.model import HMM
from chainbound.hidden.passes import ImpossibleObservationError, Pass, sequence_starts
from chainbound.hidden.recursion import LOG, Dynamics, Likelihoods, weigh_in_logs
from chainbound.hidden.weights import as_logs
from chainbound.kernels import kernel


def viterbi(hmm: HMM, observations: Any, lengths: ArrayLike | None = None) -> Ints:
    """The most likely path of states, given the whole of each sequence."""
    n = len(hmm.states)
    checked = hmm.emission.checked(observations, n)
    starts = sequence_starts(lengths, len(checked))
    is_first = np.zeros(len(checked) + 1, bool)
    is_first[starts] = True
    came_from = np.empty((len(checked), n), np.uint8 if n <= 256 else np.uint32)
    path, scores = np.empty(len(checked), np.int64), np.empty((3, n))
    scores[0] = as_logs(hmm.initial)
    for steps, seen in Pass(hmm._forward, hmm.initial, [], hmm.emission.likelihoods, checked, starts).chunks(
        0, len(checked)
    ):
        impossible = _extend(hmm._forward, seen, is_first[steps], scores, came_from[steps], path[steps])
        if impossible >= 0:
            raise ImpossibleObservationError(steps.start + impossible)
    _trace_back(is_first, came_from, path)
    return path


@kernel
def _extend(dynamics: Dynamics, seen: Likelihoods, is_first: Mask, scores: Floats, came_from: Ints, best: Ints) -> int:
    """Extend the best path into each state, and note the best state. Returns an impossible step, or -1."""
    initial, now, ahead = scores[0], scores[1], scores[2]
    for step in range(len(best)):
        for j in range(len(now)):
            score, source = -np.inf, np.uint32(0)
            for entry in range(dynamics.starts[j], dynamics.starts[j + 1]):
                candidate = now[dynamics.sources[entry]] + dynamics.masses[LOG, entry]
                source = dynamics.sources[entry] if candidate > score else source
                score = max(score, candidate)
            ahead[j], came_from[step, j] = initial[j] if is_first[step] else score, source
        if weigh_in_logs(ahead, seen.logs[seen.rows[step]]) == -np.inf:
            return step
        for j in range(len(now) - 1, -1, -1):
            now[j] = ahead[j]
            best[step] = j if ahead[j] == 0 else best[step]
    return -1


@kernel
def _trace_back(is_first: Mask, came_from: Ints, path: Ints) -> None:
    for step in range(len(path) - 1, 0, -1):
        if not is_first[step]:
            path[step - 1] = came_from[step, path[step]]

"""The most likely path: the filter's pass, with the best of the ways into a state in place of their sum."""

from collections.abc import Sized
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.filtering.losses import rule_for
from chainbound.hidden.model import HMM
from chainbound.hidden.observations import Observations
from chainbound.hidden.recursion.logs import weigh_in_logs
from chainbound.hidden.recursion.passes import Pass
from chainbound.hidden.recursion.registers import best_rows, largest, local_array, tiled
from chainbound.hidden.recursion.tables import ALWAYS_DENSE, LOG, Dynamics, Lanes, Likelihoods, Rule
from chainbound.hidden.recursion.weights import as_logs
from chainbound.hidden.sequences import Sequences, joined
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import finite_kernel, kernel, pasted, signed
from chainbound.runtime.workers import run_each, spans

_OUTLIER = 1e3  # a step's log-likelihood, from which it would swallow digits of the paths' own


def viterbi(hmm: HMM, observations: Any, lengths: ArrayLike | None = None, *, executor: Executor | None = None) -> Ints:
    """The most likely path of states, given the whole of each sequence."""
    return joined(Sequences.of(hmm, observations, lengths).results(_path, hmm, executor))


def _path(hmm: HMM, given: Sequences) -> Ints:
    n, dynamics, steps = len(hmm.states), hmm._forward, given.steps
    if len(dynamics.tiles):
        dynamics = dynamics._replace(tiles=tiled(as_logs(hmm._entries.dense())))
    path, came_from = np.empty(steps, np.int64), np.empty((steps, n), np.uint8 if n <= 256 else np.uint32)
    first, rules = as_logs(hmm.initial) - 1, [rule_for(0.0, None, n)]
    logs = partial(_logs_only, hmm.emission)
    Pass(dynamics, first, rules, logs, given, path[None], came_from[None], _extend, forgets=not hmm._wears).run()
    is_first, ends = (
        given.firsts(),
        [given.starts[given.starts.searchsorted(span)] for span in spans(steps, 20 * steps)],
    )
    run_each(lambda span: _trace_back(is_first, came_from, path, *span), ends, size=steps)
    return path


def _logs_only(emission: Emission, observations: Observations) -> Likelihoods:
    if emission.shares_rows:
        return emission.likelihoods(observations)
    logs = np.require(emission.log_likelihoods(observations), float, ["C", "W"])
    return Likelihoods(np.arange(len(logs)), logs, logs[:0], logs[:0, 0].copy())


@finite_kernel
def _extend(
    size: Sized,
    dynamics: Dynamics,
    _: Rule,
    seen: Likelihoods,
    lanes: Lanes,
    best: Ints,
    came_from: Ints,
    scratch: Floats,
) -> int:
    """As `advance`, on the logs of the best paths. Each step notes its best state, and the next step's sources."""
    n = len(size)
    now, ahead, sources = local_array(size, scratch[0]), local_array(size, scratch[1]), local_array(size, scratch[2])
    for lane in range(len(lanes.starts)):
        state = lanes.states[lane]
        for i in range(n):
            ahead[i] = state[i] if state[0] < 0 else np.log(state[i])
        for step in range(lanes.starts[lane], lanes.ends[lane]):
            row = np.uint64(seen.rows[step])
            for i in range(n):
                now[i] = ahead[i] + seen.logs[row, i]
            peak = largest(size, now)
            if abs(peak) > _OUTLIER:
                for i in range(n):
                    state[i] = ahead[i]
                if weigh_in_logs(state, seen.logs[row]) == -np.inf:
                    return step
                for i in range(n):
                    now[i], peak = state[i], 0.0
            for i in range(n):
                now[i] -= peak
            if step + 1 == lanes.ends[lane]:
                for i in range(n - 1, -1, -1):
                    best[step] = i if now[i] == 0 else best[step]
            if n <= ALWAYS_DENSE or len(dynamics.tiles):
                best_rows(size, now, dynamics.tiles, ahead, sources)
            else:
                _best_of_sparse(dynamics, now, ahead, sources)
            for j in range(n if len(came_from) else 0):
                came_from[step, j] = np.int32(sources[j])
        for i in range(n):
            state[i] = ahead[i] - 1  # negative, as logs are
    return -1


@pasted
def _best_of_sparse(dynamics: Dynamics, logs: Floats, best: Floats, sources: Floats) -> None:
    for j in range(len(dynamics.starts) - 1):
        score, source = -np.inf, np.uint32(0)
        for entry in range(dynamics.starts[j], dynamics.starts[j + 1]):
            candidate = logs[dynamics.sources[entry]] + dynamics.masses[LOG, entry]
            score, source = (candidate, dynamics.sources[entry]) if candidate > score else (score, source)
        best[j], sources[j] = score, source


@kernel
def _trace_back(is_first: Mask, came_from: Ints, path: Ints, begin: int, end: int) -> None:
    state = 0
    for step in range(end - 1, begin - 1, -1):
        state = path[step] if is_first[step + 1] else signed(came_from[step, np.uint64(state)])
        path[step] = state

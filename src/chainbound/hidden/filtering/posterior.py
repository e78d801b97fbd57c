"""What whole sequences say about each step: the forward and the backward pass, combined."""

from collections import defaultdict
from collections.abc import Sized
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.scaling import scale
from chainbound.hidden.filtering.losses import rule_for
from chainbound.hidden.filtering.wide_passes import Room, has_room, suits, wide_smooth
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.recursion.passes import Pass
from chainbound.hidden.recursion.registers import local_array, size_for
from chainbound.hidden.recursion.tables import SAFE, Likelihoods
from chainbound.hidden.recursion.weights import as_logs, normalise
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import finite_kernel, reordering_kernel
from chainbound.runtime.workers import run_each, spans

_CHUNK_CELLS = 1 << 17
_MOST_IN_LOGS, _SAMPLED = 0.02, 7  # moves into a step in logs are slow to count; every seventh step is looked at


class Posterior:
    """Room for the passes over some sequences, which one model after another may use."""

    def __init__(self, given: Sequences, states: Floats, *, counts_moves: bool) -> None:
        self.given, self._is_first, self._counts_moves = given, given.firsts(), counts_moves
        self._after = np.empty((1, *states.shape))
        self._before = np.empty_like(self._after) if counts_moves else states[None]  # moves need the step before
        self._rooms = defaultdict[Any, Room](Room)
        self._is_deep = False  # whether a model has had many steps in logs, as those that follow it will
        self.states = states
        """Steps x states: the smoothed probabilities."""

    def update(self, hmm: HMM) -> tuple[float, Floats]:
        """Fill `states`. Returns the log-likelihood, and if asked the expected number of each transition."""
        (steps, n), starts = self.states.shape, self.given.starts
        if (self._is_deep or suits(hmm)) and has_room(hmm, self.given):
            log_likelihood, counts = wide_smooth(hmm, self.given, self.states, self._rooms)
            return log_likelihood, hmm._wide.as_matrix(counts) if self._counts_moves else np.empty((0, 0))
        seen, rules = self._likelihoods(hmm.emission), [rule_for(0.0, None, n)]

        def looked_up(rows: Ints) -> Likelihoods:
            return seen._replace(rows=np.ascontiguousarray(rows))

        onward, back = self.given._replace(observations=seen.rows), Sequences(seen.rows[::-1], steps - starts[::-1])
        forward = Pass(hmm._forward, first_state(hmm.initial), rules, looked_up, onward, None, self._before)
        backward = Pass(hmm._backward, np.full(n, 1 / n), rules, looked_up, back, None, self._after)
        forward.chunk_cells = backward.chunk_cells = 1 << 19  # the likelihoods are there already
        log_likelihood = float(run_each(Pass.run, [forward, backward], size=steps * n // 4)[0][0])
        if self._counts_moves and (self._before[0, ::_SAMPLED, 0] < 0).mean() > _MOST_IN_LOGS:
            self._is_deep = True
            if has_room(hmm, self.given):
                return self.update(hmm)
        matrix = hmm._entries.dense() if self._counts_moves else np.empty((0, 0))

        def combine(span: tuple[int, int]) -> Floats:
            chunks = range(*span, 1 + _CHUNK_CELLS // n)
            return sum(
                (self._combine(seen, matrix, low, min(low + chunks.step, span[1])) for low in chunks), 0 * matrix
            )

        return log_likelihood, sum(run_each(combine, spans(steps, steps * n * 100), size=steps), 0 * matrix)

    def _likelihoods(self, emission: Emission) -> Likelihoods:
        """Where each step has a row of its own, they are found on threads, and into the same room each time."""
        if emission.shares_rows:
            return emission.likelihoods(self.given.observations)
        (steps, n), room = self.states.shape, self._room

        def fill(span: tuple[int, int]) -> None:
            for low in range(*span, chunk := 1 + _CHUNK_CELLS // n):
                part = slice(low, min(low + chunk, span[1]))
                room.logs[part] = emission.log_likelihoods(self.given.observations[part])
                scale(size_for(n, steps), room.logs[part], room.plain[part], room.log_peaks[part])

        run_each(fill, spans(steps, steps * n * 100), size=steps)
        return room

    @cached_property
    def _room(self) -> Likelihoods:
        steps, n = self.states.shape
        return Likelihoods(np.arange(steps), np.empty((steps, n)), np.empty((steps, n)), np.empty(steps))

    def _combine(self, seen: Likelihoods, matrix: Floats, low: int, high: int) -> Floats:
        """Smooth some steps, and sum filtered(i) A(i, j) smoothed(j) / predicted(j) over the moves into them."""
        low, n = max(low - self._counts_moves, 0), self.states.shape[1]
        before, after = self._before[0, low:high], self._after[0, len(self.states) - high :][: high - low]
        before = before if self._counts_moves else before.copy()
        seen, out = (
            seen._replace(rows=seen.rows[low:high]),
            _Combined(self.states[low:high], *np.empty((2, high - low, n))),
        )
        doubtful = np.empty(high - low, bool)
        size = size_for(n, 2 * len(before))
        _combine_plain(size, before, after, seen, out, doubtful)
        if len(at := np.flatnonzero(doubtful)):
            smoothed, filtered, some = before[at], before[at], seen._replace(rows=seen.rows[at])
            normalise(smoothed, some, after[::-1][at])
            normalise(filtered, some)
            out.smoothed[at], out.filtered[at] = smoothed, filtered
            plain = np.maximum(before[at], 0.0)  # moves into a step in logs are counted below
            out.ratios[at] = smoothed * plain.sum(axis=1, keepdims=True) / np.where(plain > 0, plain, np.inf)
        if not len(matrix):
            return matrix
        out.ratios[self._is_first[low:high]] = 0.0
        moves = np.zeros((n, n))
        _add_products(size, out.filtered[:-1], out.ratios[1:], moves)
        moves *= matrix
        for step in at[
            (at > 0) & (before[at, 0] < 0) & ~self._is_first[low + at]
        ].tolist():  # plain numbers would underflow
            logs = (as_logs(before[step - 1]) + seen.logs[seen.rows[step - 1]])[:, None] + as_logs(matrix)
            shares = np.exp(logs - np.maximum(logs.max(axis=0), -1e308))
            moves += shares * (out.smoothed[step] / np.maximum(shares.sum(axis=0), 1.0))
        return moves


class _Combined(NamedTuple):
    smoothed: Floats
    filtered: Floats
    ratios: Floats
    """Smoothed over predicted."""


@reordering_kernel
def _add_products(size: Sized, left: Floats, right: Floats, sums: Floats) -> None:
    """sums += left.T @ right. BLAS would start threads of its own beside ours."""
    n, last = len(size), len(left) - len(left) % 4
    for step in range(0, last, 4):
        for i in range(n):
            a, b, c, d = left[step, i], left[step + 1, i], left[step + 2, i], left[step + 3, i]
            for j in range(n):
                sums[i, j] += (
                    a * right[step, j] + b * right[step + 1, j] + c * right[step + 2, j] + d * right[step + 3, j]
                )
    for step in range(last, len(left)):
        for i in range(n):
            for j in range(n):
                sums[i, j] += left[step, i] * right[step, j]


@finite_kernel
def _combine_plain(
    size: Sized, before: Floats, after: Floats, seen: Likelihoods, out: _Combined, doubtful: Mask
) -> None:
    """Fill the steps that plain numbers can do, and mark the others. `after` runs backward."""
    n = len(size)
    for step in range(len(before)):
        weights, onward = local_array(size, out.filtered[step]), local_array(size, out.ratios[step])
        row, back = np.uint64(seen.rows[step]), len(before) - 1 - step
        predicted = observed = total = 0.0
        doubt = (before[step, 0] < 0) | (after[back, 0] < 0)
        for i in range(n):
            weights[i], onward[i] = before[step, i] * seen.plain[row, i], seen.plain[row, i] * after[back, i]
            predicted, observed = predicted + before[step, i], observed + weights[i]
            total += before[step, i] * onward[i]
            doubt |= (seen.plain[row, i] < SAFE) & (weights[i] > 0)
        doubtful[step] = doubt
        if not doubt:
            total, observed = 1 / total, 1 / observed
            for i in range(n):
                out.smoothed[step, i] = before[step, i] * onward[i] * total
                out.filtered[step, i], out.ratios[step, i] = weights[i] * observed, onward[i] * total * predicted

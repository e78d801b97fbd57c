"""Whole sequences of a model that wears out, through the recursion in wide numbers."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence, Sized
from typing import Any

import numpy as np

from chainbound.hidden.model import HMM
from chainbound.hidden.recursion.registers import size_for
from chainbound.hidden.recursion.tables import LOG, TIE, Rule
from chainbound.hidden.recursion.wide import Record, Tilt, backward, forward, widen, widened
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint, run_each, spans

_CHUNK_CELLS = 1 << 16
_MOST_SHARES = 1 << 25  # in memory at once, unless that is no more than the plain passes would keep
_NO_TILT = Tilt(1.0, 0.0, 1.0)
_NOTHING = Record(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, 0)))


class Room:
    """Memory that one pass after another may use, since new memory is slow to touch."""

    def __init__(self) -> None:
        self._numbers = np.empty(0)

    def of(self, *shape: int) -> Floats:
        if len(self._numbers) < (size := math.prod(shape)):
            self._numbers = np.empty(size)
        return self._numbers[:size].reshape(shape)


def suits(hmm: HMM, rules: Sequence[Rule] = ()) -> bool:
    """Whether the model gains from wide numbers, and the rules are for the 0-1 loss."""
    return hmm._wears and not any(len(rule.log_regrets) for rule in rules)


def has_room(hmm: HMM, given: Sequences) -> bool:
    """The backward pass needs a number for each move at each step of a sequence."""
    shares = int(np.diff(given.starts).max(initial=0)) * len(hmm._wide.sources)
    return shares <= max(_MOST_SHARES, 4 * given.steps * len(hmm.states))


def wide_log_likelihood(hmm: HMM, given: Sequences) -> float:
    size = size_for(len(hmm.states), given.steps)
    return sum(_on_threads(lambda part: _forward(size, hmm, part, [_NO_TILT], [_NOTHING], Room()), hmm, given))


def wide_filter(hmm: HMM, given: Sequences, rules: Sequence[Rule], decisions: Ints, weights: Floats | None) -> None:
    """Fill the decisions, rules x steps, and any weights, rules x steps x states."""
    log_dips = np.array([rule.factors[LOG, len(hmm.states)] for rule in rules])
    dips = _from_logs(log_dips, Room()).T.tolist()
    tilts = [Tilt(dip[0], dip[1], 1 - TIE - 2.0**-51 * rule.log_unit) for dip, rule in zip(dips, rules, strict=True)]

    def fill(part: Sequences) -> float:
        steps = _place(part, given)
        kept = [_NOTHING.weights] * len(rules) if weights is None else weights[:, steps]
        records = [Record(*each, _NOTHING.shares) for each in zip(decisions[:, steps], kept, strict=True)]
        return _forward(size_for(len(hmm.states), given.steps), hmm, part, tilts, records, Room())

    _on_threads(fill, hmm, given)


def wide_smooth(hmm: HMM, given: Sequences, smoothed: Floats, rooms: defaultdict[Any, Room]) -> tuple[float, Floats]:
    """Fill the smoothed probabilities. Returns the log-likelihood, and the expected count of each entry of `_wide`."""
    moves, n = hmm._wide, len(hmm.states)
    size = size_for(n, given.steps)

    def fill(part: Sequences) -> tuple[float, Floats]:
        blocks, likelihood, counts = part.blocks(1 + _CHUNK_CELLS // n), 0.0, np.zeros(len(moves.sources))
        for block in blocks:
            record = Record(
                _NOTHING.decisions,
                smoothed[_place(block, given)],
                rooms[part.first_step, "shares"].of(block.steps, len(counts)),
            )
            likelihood += _forward(size, hmm, block, [_NO_TILT], [record], rooms[part.first_step, "seen"])
            backward(size, moves, record.shares, block.firsts()[1:], record.weights, counts)
        return likelihood, counts

    likelihoods, counts = zip(*_on_threads(fill, hmm, given), strict=True)
    return sum(likelihoods), np.sum(counts, axis=0)


def _forward(size: Sized, hmm: HMM, given: Sequences, tilts: list[Tilt], records: list[Record], room: Room) -> float:
    """Fill a record for each tilt. Without a tilt, the result is the log-likelihood."""
    n, emission, is_last, total = len(hmm.states), hmm.emission, given.firsts()[1:], 0.0
    first, states = widened(hmm.initial), np.empty((len(tilts), 5, n))
    states[:, :2] = first
    for low in range(0, given.steps, length := 1 + 2 * _CHUNK_CELLS // n):
        checkpoint("Step %d", given.first_step + low)
        steps = slice(low, low + length)
        observations = given.observations[steps]
        if emission.shares_rows:
            rows, logs, *_ = emission.likelihoods(observations)
        else:
            rows, logs = np.arange(len(observations)), emission.log_likelihoods(observations)
        seen = _from_logs(logs, room)
        for tilt, state, record in zip(tilts, states, records, strict=True):
            part = Record._make(each[steps] for each in record)
            impossible, gain = forward(size, hmm._wide, tilt, rows, seen, is_last[steps], first, state, part)
            if impossible >= 0:
                raise given.impossible(low + impossible)
            total += gain
    return total


def _from_logs(logs: Floats, room: Room) -> Floats:
    numbers = room.of(2, *logs.shape)
    widen(np.require(logs, float, ["C", "W"]).ravel(), *numbers.reshape(2, -1))
    return numbers


def _place(part: Sequences, whole: Sequences) -> slice:
    return slice(part.first_step - whole.first_step, part.first_step - whole.first_step + part.steps)


def _on_threads[Result](job: Callable[[Sequences], Result], hmm: HMM, given: Sequences) -> list[Result]:
    """Such a model never forgets, so each thread takes whole sequences."""
    work = given.steps * 30 * len(hmm._entries.values)
    return run_each(job, given.blocks(1 + given.steps // len(spans(given.steps, work))), size=work)

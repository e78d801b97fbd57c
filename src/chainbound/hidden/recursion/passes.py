"""Running the recursion over whole sequences: in chunks, on threads, and for several rules at once."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chainbound.errors import ImpossibleObservationError, InputError
from chainbound.hidden.observations import Observations
from chainbound.hidden.recursion.abreast import advance_abreast
from chainbound.hidden.recursion.registers import size_for
from chainbound.hidden.recursion.tables import Dynamics, Lanes, Likelihoods, Rule, new_scratch
from chainbound.hidden.recursion.weights import as_logs, log_totals
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint, run_each, spans

_CHUNK_WORK = 1 << 28
_RUN_UP, _LEAST_CHUNK = 4_000, 1_200  # steps


@dataclass
class Pass:
    """One pass over sequences that lie end to end. The outputs are filled if they are given."""

    dynamics: Dynamics
    first_state: Floats
    rules: Sequence[Rule]
    likelihoods: Callable[[Observations], Likelihoods]
    given: Sequences
    decisions: Ints | None = None
    """Rules x steps."""
    history: Any = None
    """Rules x steps x states: the state before each step."""
    advance: Callable[..., int] = advance_abreast
    chunk_cells: int = 1 << 17
    """Small enough that a chunk's likelihoods stay in the cache."""
    forgets: bool = True
    """Whether the model may forget its start. If not, threads take only whole sequences."""
    _size: Sized = field(init=False)

    def run(self) -> Floats:
        """Fill the outputs. Without `decisions`, return the log of each rule's final weight, summed over sequences."""
        n, steps = len(self.first_state), self.given.steps
        self._size = size_for(n, steps)
        work = steps * len(self.rules) * (100 + self.dynamics.masses.shape[1])
        parts = [(self._near_start(begin), self._near_start(end)) for begin, end in spans(steps, work)]
        parts = [(begin, end) for begin, end in parts if begin < end] or parts[:1]
        results = run_each(self._run_ahead, parts, size=work)

        total, reached = np.zeros(len(self.rules)), None
        total -= np.count_nonzero(np.diff(self.given.starts)) * log_totals(self.first_state[None])
        for (begin, end), (guess, outcome) in zip(parts, results, strict=True):
            if guess is not None and (isinstance(outcome, InputError) or not _same_weights(guess, reached)):
                guess, outcome = reached, self._run_span(begin, end, reached)
            if isinstance(outcome, InputError):
                raise outcome
            if guess is not None and reached is not None:
                total += log_totals(reached) - log_totals(guess)
            total, reached = total + outcome[0], outcome[1]
        return total

    def chunks(self, begin: int, end: int) -> Iterator[tuple[slice, Likelihoods]]:
        size = max(self.chunk_cells // len(self.first_state), _LEAST_CHUNK * bool(len(self.dynamics.tiles)), 1)
        size = min(size, 1 + _CHUNK_WORK // self.dynamics.masses.shape[1])
        for low in range(begin, end, size):
            checkpoint("Step %d of %d", low - begin, end - begin)
            steps = slice(low, min(low + size, end))
            yield steps, self.likelihoods(self.given.observations[steps])

    def _near_start(self, step: int) -> int:
        """A sequence's start if one is close, since a span that begins there needs no guess."""
        origin = self.given.origin(step)
        return origin if step - origin < self.given.steps // 200 or not self.forgets else step

    def _run_ahead(self, span: tuple[int, int]) -> tuple[Floats | None, tuple[Floats, Floats] | InputError]:
        """Run a span without waiting for the one before it, from a guess at the states where it begins.

        Most filters forget: after a run-up from equal weights they are where they would have been anyway.
        The caller checks the guess, to rounding, and runs the span again if it was wrong.
        """
        begin, end = span
        origin, guess = self.given.origin(begin), None
        try:
            if origin < begin:
                guess = np.full((len(self.rules), len(self.first_state)), 1 / len(self.first_state))
                run_up = min(_RUN_UP, 100 + (end - begin) // 16)
                guess = self._run_span(max(origin, begin - run_up), begin, guess, record=False)[1]
            return guess, self._run_span(begin, end, guess)
        except ImpossibleObservationError as error:
            return guess, error

    def _run_span(self, begin: int, end: int, carried: Floats | None, record: bool = True) -> tuple[Floats, Floats]:
        """The log weight that each rule gains, and its last state. `carried` continues a sequence under way."""
        n, starts = len(self.first_state), self.given.starts
        gained, scratch = np.zeros(len(self.rules)), new_scratch(n, self.rules[0])
        carried = np.empty((len(self.rules), n)) if carried is None else carried.copy()
        for steps, seen in self.chunks(begin, end):
            bounds = starts[np.searchsorted(starts, steps.start, "right") - 1 : np.searchsorted(starts, steps.stop) + 1]
            local = np.minimum(np.maximum(bounds, steps.start), steps.stop) - steps.start
            for at, rule in enumerate(self.rules):
                lanes = Lanes(
                    local[:-1], local[1:], np.tile(self.first_state, (len(local) - 1, 1)), np.zeros(len(local) - 1)
                )
                if bounds[0] < steps.start:
                    lanes.states[0] = carried[at]
                decisions = (
                    self.decisions[at, steps] if record and self.decisions is not None else np.empty_like(seen.rows)
                )
                history = lanes.states[:0] if self.history is None else self.history[at, steps if record else slice(0)]
                impossible = self.advance(self._size, self.dynamics, rule, seen, lanes, decisions, history, scratch)
                if impossible >= 0:
                    raise self.given.impossible(steps.start + impossible)
                carried[at] = lanes.states[-1]
                if self.decisions is None:
                    gained[at] += lanes.log_scales.sum() + log_totals(lanes.states[bounds[1:] <= steps.stop]).sum()
        return gained, carried


def _same_weights(states: Floats, others: Any) -> bool:
    ours, theirs = (as_logs(each) - log_totals(each)[:, None] for each in (states, others))
    return bool(np.allclose(ours, theirs, rtol=1e-15, atol=3e-14))

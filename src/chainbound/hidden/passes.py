"""Running the recursion over whole sequences: in chunks, on threads, and for several rules at once."""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.checks import real_array, refuse
from chainbound.errors import InputError
from chainbound.hidden.emissions import Observations
from chainbound.hidden.recursion import Dynamics, Lanes, Likelihoods, Rule, advance, new_scratch
from chainbound.hidden.registers import size_for
from chainbound.hidden.weights import as_logs, log_totals
from chainbound.workers import checkpoint, run_each, spans

_CHUNK_WORK = 1 << 28
_RUN_UP = 4_000  # steps


class ImpossibleObservationError(InputError):
    def __init__(self, step: int) -> None:
        super().__init__(
            f"The observation at step {step} has probability 0 after those before it. Check it, or give the "
            "model a small probability for it."
        )


def sequence_starts(lengths: Any, steps: int) -> Ints:
    """Where each sequence starts, and where the last one ends."""
    if lengths is None:
        return np.array([0, steps])
    sizes = real_array(lengths, "The lengths", 1)
    refuse(sizes, (sizes < 0) | (np.floor(sizes) < sizes), "The lengths", "Give whole numbers of at least 0.")
    if sizes.sum() != steps:
        raise InputError(f"The lengths sum to {sizes.sum():.0f}, and there are {steps} observations. Make them agree.")
    return np.append(0, np.cumsum(sizes[sizes > 0])).astype(np.int64)


@dataclass
class Pass:
    """One pass over sequences that lie end to end. The outputs are filled if they are given."""

    dynamics: Dynamics
    first_state: Floats
    rules: Sequence[Rule]
    likelihoods: Callable[[Observations], Likelihoods]
    observations: Observations
    starts: Ints
    decisions: Ints | None = None
    """Rules x steps."""
    history: Floats | None = None
    """Rules x steps x states: the state before each step."""
    threads: int | None = None
    chunk_cells: int = 1 << 17
    """Small enough that a chunk's likelihoods stay in the cache."""
    _size: Sized = field(init=False)

    def run(self) -> Floats:
        """Fill the outputs. Without `decisions`, return the log of each rule's final weight, summed over sequences."""
        n, steps = len(self.first_state), len(self.observations)
        self._size = size_for(n, steps)
        work = steps * len(self.rules) * (100 + self.dynamics.masses.shape[1])
        parts = spans(steps, work, self.threads)
        results = run_each(self._run_ahead, parts, size=work)

        total, reached = np.zeros(len(self.rules)), None
        total -= np.count_nonzero(np.diff(self.starts)) * log_totals(self.first_state[None])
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
        size = max(min(self.chunk_cells // len(self.first_state), _CHUNK_WORK // self.dynamics.masses.shape[1]), 1)
        for low in range(begin, end, size):
            checkpoint("Step %d of %d", low - begin, end - begin)
            steps = slice(low, min(low + size, end))
            yield steps, self.likelihoods(self.observations[steps])

    def _run_ahead(self, span: tuple[int, int]) -> tuple[Floats | None, tuple[Floats, Floats] | InputError]:
        """Run a span without waiting for the one before it, from a guess at the states where it begins.

        Most filters forget: after a run-up from equal weights they are where they would have been anyway.
        The caller checks the guess, to rounding, and runs the span again if it was wrong.
        """
        begin, end = span
        origin, guess = int(self.starts[np.searchsorted(self.starts, begin, "right") - 1]), None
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
        n, starts = len(self.first_state), self.starts
        gained, scratch = np.zeros(len(self.rules)), new_scratch(n, self.rules[0])
        carried = np.empty((len(self.rules), n)) if carried is None else carried.copy()
        for steps, seen in self.chunks(begin, end):
            bounds = starts[np.searchsorted(starts, steps.start, "right") - 1 : np.searchsorted(starts, steps.stop) + 1]
            local = np.minimum(np.maximum(bounds, steps.start), steps.stop) - steps.start
            for at, rule in enumerate(self.rules):
                lanes = Lanes(local, np.tile(self.first_state, (len(local) - 1, 1)), np.zeros(len(local) - 1))
                if bounds[0] < steps.start:
                    lanes.states[0] = carried[at]
                decisions = (
                    self.decisions[at, steps] if record and self.decisions is not None else np.empty_like(seen.rows)
                )
                history = self.history[at, steps] if record and self.history is not None else lanes.states[:0]
                impossible = advance(self._size, self.dynamics, rule, seen, lanes, decisions, history, scratch)
                if impossible >= 0:
                    raise ImpossibleObservationError(steps.start + impossible)
                carried[at] = lanes.states[-1]
                if self.decisions is None:
                    gained[at] += lanes.log_scales.sum() + log_totals(lanes.states[bounds[1:] <= steps.stop]).sum()
        return gained, carried


def _same_weights(states: Floats, others: Any) -> bool:
    ours, theirs = (as_logs(each) - log_totals(each)[:, None] for each in (states, others))
    return bool(np.allclose(ours, theirs, rtol=1e-15, atol=3e-14))

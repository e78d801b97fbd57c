"""Checked observations, as sequences that lie end to end, and how they are shared among workers."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from chainbound.arguments.checks import real_array, refuse
from chainbound.errors import ImpossibleObservationError, InputError
from chainbound.hidden.model import HMM
from chainbound.hidden.observations import Observations
from chainbound.numerics.arrays import Ints, Mask
from chainbound.runtime.workers import run_each

_JOB_WORK = 1 << 27  # multiplications; enough to repay sending a job


class Sequences(NamedTuple):
    observations: Observations
    starts: Ints
    """Where each sequence starts, and where the last one ends."""
    first_step: int = 0
    """Among all that the user gave."""

    @classmethod
    def of(cls, hmm: HMM, observations: Any, lengths: Any) -> Sequences:
        checked = hmm.emission.checked(hmm.emission.aligned(observations, hmm.states), len(hmm.states))
        return cls(checked, sequence_starts(lengths, len(checked)))

    @property
    def steps(self) -> int:
        return len(self.observations)

    def firsts(self) -> Mask:
        """For each step and for the end, whether a sequence starts there."""
        is_first = np.zeros(self.steps + 1, bool)
        is_first[self.starts] = True
        return is_first

    def origin(self, step: int) -> int:
        """Where a step's sequence starts."""
        return int(self.starts[self.starts.searchsorted(step, "right") - 1])

    def steps_left(self) -> Ints:
        """For each step, how many more its sequence has."""
        return self.starts[1:].repeat(np.diff(self.starts)) - 1 - np.arange(self.steps)

    def blocks(self, steps: int) -> list[Sequences]:
        """Runs of whole sequences, of about that many steps each."""
        if len(self.starts) == 2 or steps >= self.steps:
            return [self]
        cuts = np.unique(np.r_[0, np.searchsorted(self.starts, np.arange(0, self.steps, steps)), len(self.starts) - 1])
        bounds = (self.starts[first : last + 1] for first, last in pairwise(cuts.tolist()))
        found = [
            Sequences(self.observations[at[0] : at[-1]], at - at[0], self.first_step + int(at[0])) for at in bounds
        ]
        return found or [self]

    def results[Result](
        self, job: Callable[[HMM, Sequences], Result], hmm: HMM, executor: Executor | None
    ) -> list[Result]:
        """The job's result for all at once, or from an executor for blocks that do not depend on its workers."""
        if executor is None:
            return [job(hmm, self)]
        blocks = self.blocks(1 + _JOB_WORK // (100 + len(hmm._entries.values)))
        return run_each(partial(job, hmm), blocks, size=0, executor=executor)

    def impossible(self, step: int) -> ImpossibleObservationError:
        return ImpossibleObservationError(self.first_step + step)


def joined(parts: list[Any], axis: int = 0) -> Any:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def sequence_starts(lengths: Any, steps: int) -> Ints:
    if lengths is None:
        return np.array([0, steps])
    sizes = real_array(lengths, "The lengths", 1)
    refuse(sizes, (sizes < 0) | (np.floor(sizes) < sizes), "The lengths", "Give whole numbers of at least 0.")
    if sizes.sum() != steps:
        raise InputError(f"The lengths sum to {sizes.sum():.0f}, and there are {steps} observations. Make them agree.")
    return np.append(0, np.cumsum(sizes[sizes > 0])).astype(np.int64)

"""Bounds on the filter for whole sequences."""

from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.analysis.filtering.stream import MAX_LAG, BoundsFilter
from chainbound.chain.model import Chain
from chainbound.display import Table, Tabular
from chainbound.hidden.model import HMM
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint, run_each, spans

_CHUNK = 256  # steps
_WORK_A_BOUND = 5_000  # in multiplications; a few hundred steps then repay a thread's own stream


@dataclass(frozen=True, eq=False, repr=False)
class FilterBounds(Tabular):
    """At each step, the least and the greatest mean given the observations so far, over every process in the set."""

    lower: Floats
    """Steps x states for the states' probabilities, one a step for one value, or steps x values for a list."""
    upper: Floats
    errors: Floats
    """For each step: how far, relatively, either end may lie outside the exact bound."""
    _stream: BoundsFilter = field(repr=False)
    _given: Sequences = field(repr=False)

    @property
    def error(self) -> float:
        """The largest of `errors`."""
        return float(self.errors.max(initial=0.0))

    @cached_property
    def decisions(self) -> Ints:
        """At each step, the decision with the least expected loss under every process, or -1. Computed on first use."""
        steps = _steps(self._stream, self._given, 0, self._given.steps)
        return np.fromiter((self._stream.decision for _ in steps), np.int64)

    def _table(self, brief: bool) -> Table:
        columns: dict[str, Any] = {"step": range(len(self.lower))}
        if self.lower.ndim == 1:
            columns |= {"lower": self.lower, "upper": self.upper}
        else:
            stream = self._stream
            names: Sequence[Hashable] = stream._hmm.states if stream._asks_states else range(self.lower.shape[1])
            for name, lower, upper in zip(names, self.lower.T, self.upper.T, strict=True):
                columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
        return Table("Bounds on the filter", columns, 1)


def filter_bounds(
    hmm: HMM,
    observations: Any,
    chain: Chain,
    values: Any = None,
    lengths: ArrayLike | None = None,
    tolerance: float = 1e-6,
    *,
    loss: ArrayLike | None = None,
    max_lag: int = MAX_LAG,
) -> FilterBounds:
    """Certified bounds on each hidden state's probability, or on the mean of `values`, given the observations so far.

    `hmm` gives the initial distribution and the emission. The hidden state follows any process within `chain`, whose
    matrix may change from step to step, among those that make the observations possible. `values` has a number for
    each state, or is the `Bounds` of a question, or a list of such. If any is negative, `tolerance` is relative to the
    largest absolute value. Each step looks back at most `max_lag` steps, and `loss` is for `decisions`.
    """
    stream = BoundsFilter(hmm, chain, values, tolerance, loss=loss, max_lag=max_lag)
    given = Sequences.of(hmm, observations, lengths)
    given = given._replace(observations=given.observations.copy())  # `decisions` reads them later
    found = np.empty((given.steps, *stream._found.shape))

    def search(span: tuple[int, int]) -> None:
        own = copy(stream) if span != (0, given.steps) else stream
        for step in _steps(own, given, *span):
            found[step] = own._search()

    work = 0 if chain.rows.oracles else found.size * _WORK_A_BOUND  # a user's optimiser need not be safe on threads
    run_each(search, spans(given.steps, work), size=work)
    lower, upper, errors = stream._bounds_from(found)
    if wide := np.count_nonzero(errors > tolerance):
        stream._warn(f"at {wide:,} of {given.steps:,} steps", errors.max())
    ends = (lower[:, 0], upper[:, 0]) if stream._asked.is_single else (lower, upper)
    return FilterBounds(*ends, errors, stream, given)


def _steps(stream: BoundsFilter, given: Sequences, begin: int, end: int) -> Iterator[int]:
    """Each step of a span, once the stream has observed it and all of its sequence before it."""
    firsts = given.firsts()
    for start in range(given.origin(begin), end, _CHUNK):
        checkpoint("Step %d of %d", start, given.steps)
        chunk = stream._hmm.emission.log_likelihoods(given.observations[start : min(start + _CHUNK, end)])
        for step, logs in enumerate(np.asarray(chunk, dtype=float), start):
            if firsts[step]:
                stream.reset()
            if not stream._observe(logs):
                raise given.impossible(step)
            if step >= begin:
                yield step

"""A filter's decisions on readings: all at once from a file, or one by one from a stream."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

lazy import numpy as np

import chainbound as cb
from chainbound.cli.common.readings import in_sequences
from chainbound.cli.filter.bounds import BoundColumns
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import Readings


class Decided(NamedTuple):
    """For some readings in turn."""

    extras: list[list[str]]
    """Columns x readings."""
    steps: list[int]
    """Within each one's sequence."""
    decisions: list[list[int]]
    """Risks x readings."""
    weights: Any
    """Readings x risks x states, if asked for."""
    bounds: list[list[Any]]
    """Columns x readings, under an uncertainty."""


def streams_of(stream: cb.Filter, bounds: BoundColumns | None) -> list[Any]:
    """All that take each observation, and have a `state`."""
    return [stream] if bounds is None else [stream, bounds.stream]


def set_states(streams: list[Any], states: list[Any]) -> None:
    for each, state in zip(streams, states, strict=True):
        each.state = state


def one_by_one(
    stream: cb.Filter, readings: Iterable[cb.Reading], weights: bool, bounds: BoundColumns | None
) -> Iterator[Decided]:
    """Sequences may be interleaved: each keeps its own state."""
    streams, paused = streams_of(stream, bounds), dict[str | None, list[Any]]()
    fresh, current, step = [each.state for each in streams], None, stream.state.steps
    for reading in readings:
        if reading.extras and reading.extras[0] != current:
            paused[current], current = [each.state for each in streams], reading.extras[0]
            set_states(streams, paused.pop(current, fresh))
            step = stream.state.steps
        try:
            decided = stream.update(reading.observation)[:, None].tolist()
            bounded = [] if bounds is None else bounds.after(reading.observation)
        except InputError as error:
            raise InputError(f"Line {reading.line}: {error}") from None
        found = stream.weights if weights else None
        yield Decided(
            [[cell] for cell in reading.extras], [step], decided, None if found is None else found[None], bounded
        )
        step += 1


def all_at_once(
    stream: cb.Filter, readings: Readings, weights: bool, bounds: BoundColumns | None, executor: Executor | None
) -> list[Decided]:
    """What a fresh stream would give."""
    ordered, lengths, order = in_sequences(readings, bool(readings.extras))
    given = stream.hmm, ordered.observations, stream.risk, stream.loss, lengths
    try:
        run = cb.filter_states(*given, executor=executor) if weights else None
        decisions = cb.estimate_states(*given, executor=executor) if run is None else run.estimates
    except InputError:
        return list(one_by_one(stream, readings.each(), weights, bounds))  # which names the line
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    steps = back - np.repeat(np.cumsum(lengths) - lengths, lengths)[back]
    found = None if run is None else run.weights.swapaxes(0, 1)[back]
    bounded = [] if bounds is None else bounds.over(ordered.observations, lengths, back)
    return [Decided(readings.extras, steps.tolist(), decisions[:, back].tolist(), found, bounded)]

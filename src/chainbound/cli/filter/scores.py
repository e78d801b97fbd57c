"""`chainbound filter --truth`: each risk's score against known states."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import chainbound as cb
from chainbound.cli.common.readings import in_sequences
from chainbound.cli.filter.figure import DecisionsFigure
from chainbound.display import Records
from chainbound.errors import InputError
lazy from chainbound.formats.tables.observations import Readings


def scored(
    hmm: cb.HMM,
    readings: Readings,
    risks: list[float],
    loss_and_names: tuple[Any, Sequence[Any]],
    figure: DecisionsFigure | None,
    executor: Executor | None,
) -> Records[cb.Score]:
    """Each reading's last extra is its true state. One before that is its sequence."""
    observations, states, lengths = _labelled(hmm, readings, len(readings.extras) > 1)
    given: dict[str, Any] = {"loss": loss_and_names[0], "lengths": lengths, "executor": executor}
    if figure is not None:
        right = _right_decisions(hmm, states, *loss_and_names)
        figure.write(cb.estimate_states(hmm, observations, risks, **given), right)
    return cb.score_risks(hmm, observations, states, risks=risks, **given)


def _labelled(hmm: cb.HMM, readings: Readings, has_sequences: bool) -> tuple[Any, list[Any], list[int]]:
    """The observations, the true states and the sequences' lengths."""
    ordered, lengths, _ = in_sequences(readings, has_sequences)
    names = {str(at): name for at, name in enumerate(hmm.states)} | {str(name): name for name in hmm.states}
    for line, state in zip(readings.lines, readings.extras[-1], strict=True):
        if state not in names:
            raise InputError(f"Line {line}: the true state is {state!r}. Give a state of the model.")
    return ordered.observations, [names[state] for state in ordered.extras[-1]], lengths


def _right_decisions(hmm: cb.HMM, states: list[Any], loss: Any, names: Sequence[Any]) -> list[Any]:
    """Each true state itself or, where decisions are not states, its cheapest decision: its cluster, say."""
    best = range(len(names)) if names is hmm.states else [list(row).index(min(row)) for row in loss]
    right = dict(zip(hmm.states, best, strict=True))
    return [names[right[state]] for state in states]

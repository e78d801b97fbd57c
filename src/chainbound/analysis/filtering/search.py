"""Choosing the trials of a sweep: for bounds on a mean, and for a decision. Only a sweep's proofs move a bound."""

from typing import NamedTuple

import numpy as np

from chainbound.analysis.filtering.sweep import BOTH_PROOFS, ONE_PROOF, SHARP_PROPOSAL, Trial, Verdict, Work, sweep
from chainbound.analysis.filtering.window import Window
from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_sum
from chainbound.numerics.kernels import device, kernel
from chainbound.numerics.rounding import beyond, error_of
from chainbound.rows.table import Rows
from chainbound.solve.horizon.driver import Stepper

NEGLIGIBLE = 1e-100
"""Errors are relative to at least this. The rest of the doubles' range is left to the terms of one row."""
UNDECIDED = -1
# Heuristics. The error that is returned is that of the bounds which were proven.
_MOST_SWEEPS, _PATIENT_SWEEPS = 100, 12
_MARGIN = 0.45  # of the tolerance, on each side of a proposal
_GAP_SHARE = 1 / 64  # of a width that the window cannot close, as a margin
_WIDENING = 16.0  # of a tolerance that rounding has swallowed


class _Bracket(NamedTuple):
    outer: float
    inner: float
    refuted: float
    """The least low trial that could not be proven."""
    scale: float


@kernel
def bound_means(
    stepper: Stepper,
    rows: Rows,
    window: Window,
    work: Work,
    values: Floats,
    scales: Floats,
    tolerance: float,
    found: Floats,
) -> None:
    """For each row of `values`, fill a row of `found`: a lower bound on its least mean, and that bound's error.

    Without rows, the values are each state's indicator and then its negative.
    """
    for at in range(len(found)):
        for state in range(rows.n_states):
            work.values[state] = values[at, state] if len(values) else (state == at // 2) * (1.0 - 2 * (at % 2))
        scale = max(scales[at], NEGLIGIBLE) if len(values) else NEGLIGIBLE
        outer, inner = _least_mean(stepper, rows, window, work, scale, tolerance, at % 2)
        found[at, 0], found[at, 1] = outer, _error(outer, inner, scale)


@kernel
def decide(stepper: Stepper, rows: Rows, window: Window, work: Work, loss: Floats) -> int:
    """The decision that is proven to have the least expected loss under every process. No rows mean the 0-1 loss.

    A first round finds the only candidate, and a second compares it with those that it has not met.
    """
    count = loss.shape[1] if len(loss) else rows.n_states
    candidate = 0
    for turn in range(1, 2 * count):
        rival = turn % count
        if turn >= count and rival == candidate:
            break
        for state in range(rows.n_states):
            if len(loss):
                nearest, lost = two_sum(loss[state, rival], -loss[state, candidate])
                work.values[state] = beyond(nearest, lost, -1.0)
            else:
                work.values[state] = 1.0 * (state == candidate) - 1.0 * (state == rival)
        if not sweep(stepper, rows, window, work, Trial(0.0, 0.0, ONE_PROOF, 0.0, 0)).is_above:
            if turn >= count:
                return UNDECIDED
            candidate = rival
    return candidate


@device
def _least_mean(
    stepper: Stepper, rows: Rows, window: Window, work: Work, scale: float, tolerance: float, end: int
) -> tuple[float, float]:
    """An outer and an inner bound, by Newton's method with bisection as a safeguard."""
    outer, inner = _possible_range(window, work)
    if outer == -np.inf:
        return outer, outer
    known, trial = _Bracket(outer, inner, inner, scale), Trial(outer, inner, SHARP_PROPOSAL, scale, end)
    goal, proposed = tolerance, inner
    for attempt in range(_MOST_SWEEPS):
        if _error(known.outer, known.inner, scale) <= goal:
            break
        verdict = sweep(stepper, rows, window, work, trial)
        known = _narrowed(known, trial, verdict)
        least, most = _proposal(known, verdict, proposed)
        if least > most and _is_lost_in_rounding(known, verdict, goal):
            goal *= _WIDENING
        if least > most or (attempt >= _PATIENT_SWEEPS and attempt % 3 == 0):
            middle = _middle(known.outer, min(known.refuted, known.inner), scale)
            trial = _around(known, middle, middle, _MARGIN * goal / 4, goal, end)  # near ends still give a new trial
            continue
        proposed, gap = most, _error(least, most, scale)
        if not verdict.has_ended:
            middle = least / 2 + min(most, max(known.refuted, least)) / 2
            trial = _around(known, middle, middle, _MARGIN * goal, goal, end)
        elif gap < (1 - _GAP_SHARE) * goal:
            trial = _around(known, least, most, _MARGIN * (goal - gap), goal, end)
        else:
            margin = max(_MARGIN * goal, _GAP_SHARE * gap)
            if max(_error(known.outer, least, scale), _error(most, known.inner, scale)) <= 2 * margin:
                break
            trial = _around(known, least, most, margin, goal, end)
    return known.outer, known.inner


@device
def _narrowed(known: _Bracket, trial: Trial, verdict: Verdict) -> _Bracket:
    outer = max(known.outer, trial.low) if verdict.is_above else known.outer
    inner = min(known.inner, trial.high) if verdict.is_below else known.inner
    return _Bracket(outer, inner, known.refuted if verdict.is_above else min(known.refuted, trial.low), known.scale)


@device
def _proposal(known: _Bracket, verdict: Verdict, earlier: float) -> tuple[float, float]:
    """Where the outer and the inner bound should lie. They come in the wrong order if the sweep was of no help."""
    if verdict.is_above and not verdict.is_below and known.outer <= earlier < min(verdict.least, known.refuted):
        return earlier, earlier
    is_astray = verdict.least >= known.refuted and _error(known.outer, known.refuted, known.scale) > 2 * _GAP_SHARE
    if is_astray or not np.isfinite(verdict.most - verdict.least):
        return np.inf, -np.inf
    least = max(min(verdict.least, known.refuted, known.inner), known.outer)
    return least, min(max(verdict.most, least), known.inner)


@device
def _is_lost_in_rounding(known: _Bracket, verdict: Verdict, goal: float) -> bool:
    """Whether bisection cannot help either."""
    return not (verdict.is_above or verdict.is_below) or _error(known.outer, known.refuted, known.scale) <= goal / 16


@device
def _around(known: _Bracket, least: float, most: float, margin: float, goal: float, end: int) -> Trial:
    """Trials a relative margin outside a proposal.

    The low trial chooses the process. Below the least mean, that may be one under which the observations are barely
    possible, whatever its mean. So once the outer bound is near, the inner one is sought with both trials above it.
    """
    outer, inner, _, scale = known
    high = min(most + margin * max(abs(most), scale), inner)
    low = max(least - margin * max(abs(least), scale), outer)
    if _error(outer, most, scale) <= 1.1 * margin:
        low = most / 2 + high / 2
    return Trial(low, high, BOTH_PROOFS if _error(low, high, scale) <= goal else SHARP_PROPOSAL, scale, end)


@device
def _possible_range(window: Window, work: Work) -> tuple[float, float]:
    """Of the values in the states that some process can be in. The others become 0."""
    logs, least, most = window.logs[window.latest[0] % len(window.logs)], np.inf, -np.inf
    for state in range(len(logs)):
        if logs[state] > -np.inf:
            least, most = min(least, work.values[state]), max(most, work.values[state])
        else:
            work.values[state] = 0.0
    return least, most


@device
def _middle(low: float, high: float, scale: float) -> float:
    """Geometric where the ends have one sign, since a mean may be very small."""
    small, large = max(min(abs(low), abs(high)), scale), max(abs(low), abs(high))
    if low < 0 < high or large < 2 * small:
        return low / 2 + high / 2
    return float(np.sqrt(small) * np.sqrt(large) * (1.0 if high > 0 else -1.0))


@device
def _error(low: float, high: float, scale: float) -> float:
    """The relative width. Its difference and its quotient round."""
    return (high - low) / max(abs(low), abs(high), scale) * (1 + error_of(2)) if low < high else 0.0

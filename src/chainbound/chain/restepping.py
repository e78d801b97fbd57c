"""The same chain in steps of another length. A matrix need not have a root, so this is approximate."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import expm, logm
lazy from scipy.sparse.csgraph import shortest_path

from chainbound.arguments.checks import non_negative
from chainbound.chain.model import Chain
from chainbound.chain.steps import MONTH, Step, parse_step
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Mask
from chainbound.rows.extremes import best_masses
from chainbound.rows.table import Rows, Sense, scratch_for

MAX_STATES, MAX_STATES_WITH_BOUNDS = 1_000, 40
_MOST_PARTS = 2_000
_NEGLIGIBLE = 1e-12


class _Matrices(NamedTuple):
    estimate: Floats
    lower: Floats
    upper: Floats
    miss: float
    """How far the estimate, taken back to the old step, is from the old estimate in any entry."""


def with_step(chain: Chain, given: float | str) -> Chain:
    if chain.estimate is None or chain.unobserved or chain.rows.kinds.any() or len(chain.states) > MAX_STATES:
        raise InputError(
            f"Another step needs a chain of intervals or probabilities, with up to {MAX_STATES:,} states and an "
            "estimate for every row. Declare the states that are never left as absorbing."
        )
    old = chain.step or Step(12 * MONTH)
    length = _ratio(parse_step(given), chain.step) if isinstance(given, str) else non_negative(given, "The step", True)
    if not 1e-9 <= length <= 1e9:
        raise InputError(f"The step is {given!r}. Give one between 1e-9 and 1e9 times the present one.")
    estimate, least, most = (matrix.toarray() for matrix in (chain.estimate, chain.lower, chain.upper))
    found, lower, upper, miss = _restepped(estimate, least, most, length, chain.rate is not None, chain.states)
    nominal, notes = Chain.from_matrix(found).rows, list(chain.notes)
    rows = nominal if chain.rows.is_precise() else Chain.from_intervals(lower, upper).rows
    if miss > _NEGLIGIBLE:
        notes.append(f"No rates give the old matrix exactly. The nearest found, Q, has exp(Q) off by up to {miss:.2g}.")
    notes += ["The old step is taken as a year. If it is not one, give its length with --step."] * (chain.step is None)
    notes += ["The rewards are for the old step, and are left out."] * bool(chain.rewards)
    description = f"{chain.description}; in steps of {length:.6g}" + ", approximately" * (rows is not nominal)
    step = old._replace(length=round(old.length * length) if old.has_unit else old.length * length)
    skips = chain.skips
    if skips is not None and skips.recount is not None:
        skips = replace(skips, recount=partial(_recounted, skips.recount, given))
    # The counts and the histories are those of the old step, and stay behind.
    return Chain(
        chain.space, rows, nominal, description, notes=tuple(notes), step=step, account=chain.account, skips=skips
    )


def _ratio(new: Step, old: Step | None) -> float:
    if not new.has_unit:
        return new.length
    if old is None or not old.has_unit:
        raise InputError(
            f"The new step is {str(new)!r}, but the length of the present one is not known. Give that with --step "
            "(step= in Python), or give the new one as a number, such as 1/12."
        )
    return new.length / old.length


def _recounted(
    recount: Callable[[tuple[Hashable, ...]], Chain], given: float | str, stops: tuple[Hashable, ...]
) -> Chain:
    return with_step(recount(stops), given)


def _restepped(
    estimate: Floats, lower: Floats, upper: Floats, length: float, are_rates: bool, names: Sequence[Hashable]
) -> _Matrices:
    """From dense matrices of probabilities, or from a generator and the bounds on its rates.

    A long step is cut into short ones, on which the bounds' effects nearly add up. Their bounds then compose exactly.
    """
    if len(names) > MAX_STATES_WITH_BOUNDS and not np.array_equal(lower, upper):
        raise InputError(
            f"Bounds are carried to another step for up to {MAX_STATES_WITH_BOUNDS} states, and there are "
            f"{len(names)}. Change the step of Chain.from_matrix(chain.estimate), and widen that."
        )
    speed = float((upper * ~np.eye(len(upper), dtype=bool)).sum(axis=1).max()) if are_rates else 1.0
    if (count := math.ceil(length * speed)) <= 1 or np.array_equal(lower, upper):
        return _short_step(estimate, lower, upper, length, are_rates, names)
    if count > _MOST_PARTS:
        raise InputError(
            f"Bounds are carried to a step of up to {_MOST_PARTS:,} times a short one. Give a shorter step."
        )
    short = _short_step(estimate, lower, upper, length / count, are_rates, names)
    rows = Chain.from_intervals(short.lower, short.upper).rows.base
    found = np.linalg.matrix_power(short.estimate, count)
    found /= found.sum(axis=1, keepdims=True)
    least, most = (np.transpose([_after(rows, count, sense, each) for each in np.eye(len(found))]) for sense in Sense)
    return _Matrices(found, np.minimum(least, found), np.maximum(most, found).clip(max=1), short.miss)


def _after(rows: Rows, steps: int, sense: int, values: Floats) -> Floats:
    """The least or greatest expectation of the values after so many steps, rounded to nearest."""
    sources, masses, scratch = rows.sources(), np.empty(len(rows.indices)), scratch_for(rows)
    for _ in range(steps):
        best_masses(rows, np.arange(len(values)), sense * values[rows.indices], masses, scratch)
        values = np.bincount(sources, masses * values[rows.indices]).astype(float)
    return values


def _short_step(
    estimate: Floats, lower: Floats, upper: Floats, length: float, are_rates: bool, names: Sequence[Hashable]
) -> _Matrices:
    """Each bound is moved on its own, against the diagonal, and the effects on each new entry are added up."""
    if length == 1 and not are_rates:
        return _Matrices(estimate, lower, upper, 0.0)
    needs_generator = not are_rates and length % 1 != 0

    def plainly(matrix: Floats) -> Floats:
        if needs_generator:
            return np.asarray(expm(length * _logarithm(matrix)))
        return np.asarray(expm(length * matrix)) if are_rates else np.linalg.matrix_power(matrix, int(length))

    found = centre = plainly(estimate)
    miss, is_move = 0.0, ~np.eye(len(estimate), dtype=bool)
    if needs_generator:  # negative rates go into the diagonal (Israel, Rosenthal and Wei, 2001)
        rates = np.maximum(_logarithm(estimate), 0.0) * is_move
        generator = rates - np.diag(rates.sum(axis=1))
        found, miss = expm(length * generator), float(np.abs(expm(generator) - estimate).max())
    found = np.maximum(found, 0.0) * _reachable(estimate != 0)
    found /= found.sum(axis=1, keepdims=True)
    if not (is_free := is_move & (lower < upper)).any():
        return _Matrices(found, found, found, miss)
    least, most = centre.copy(), centre.copy()
    for source, target in np.argwhere(is_free).tolist():
        try:
            changes = [
                _moved(plainly, estimate, source, target, end[source, target]) - centre for end in (lower, upper)
            ]
        except InputError:
            raise InputError(
                f"The bounds from {names[source]!r} to {names[target]!r} allow matrices that no shorter step explains. "
                "Merge thin states, or change the step of Chain.from_matrix(chain.estimate)."
            ) from None
        least, most = least + np.minimum(*changes).clip(max=0), most + np.maximum(*changes).clip(min=0)
    possible = _reachable(upper > 0)
    least, most = np.minimum(least, found).clip(0, 1) * possible, np.maximum(most, found).clip(0, 1) * possible
    is_sure = possible.sum(axis=1, keepdims=True) == 1
    return _Matrices(found, np.where(is_sure, found, least), np.where(is_sure, found, most), miss)


def _moved(function: Callable[[Floats], Floats], matrix: Floats, source: int, target: int, value: float) -> Floats:
    matrix = matrix.copy()
    matrix[source, source] -= value - matrix[source, target]
    matrix[source, target] = value
    return function(matrix)


def _logarithm(matrix: Floats) -> Floats:
    roots = np.linalg.eigvals(matrix)
    if ((np.abs(roots.imag) < _NEGLIGIBLE) & (roots.real < _NEGLIGIBLE)).any():
        raise InputError(
            "The matrix has an eigenvalue of 0 or below, as where states alternate or are surely left, so no shorter "
            "step explains it. Give a whole number of steps, or records at shorter steps."
        )
    return np.asarray(logm(matrix)).real


def _reachable(moves: Mask) -> Mask:
    return np.asarray(np.isfinite(shortest_path(moves)))

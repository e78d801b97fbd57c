"""The chance of a hit within each of many limits, from one pass."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import real_array, whole_number
from chainbound.chain.family import Family
from chainbound.chain.model import Chain
from chainbound.chain.schedules import Schedule
from chainbound.errors import InputError, ToleranceWarning
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import Enclosure
from chainbound.questions.bounds import answer, checked_tolerance
from chainbound.questions.question import checked_limit, hitting_parts, in_words, objective_on, require_own_limit
from chainbound.questions.ranges import Range, agreed, nominal_of, range_of
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, LEAST, Rows
from chainbound.runtime.workers import run_each, warn
from chainbound.solve.continuous.limits import at_times
from chainbound.solve.horizon.limits import curve
from chainbound.solve.objective import Objective, Quantity
from chainbound.solve.prepared import Prepared
from chainbound.states.space import Selection

_MAX_CELLS, _MAX_TIMES = 2e8, 10_000
_MAX_WORK = 1e11  # steps times entries, where each limit is solved on its own

type _Ends = list[Floats]


def hitting_curve(
    chain: Chain,
    target: Selection,
    *,
    steps: int | None = None,
    times: ArrayLike | None = None,
    avoid: Selection | None = None,
    marginal: bool = False,
    tolerance: float = 1e-9,
) -> Range:
    """`hitting_probability` within 0, 1, ..., `steps`, or for rates within each of `times`, as limits x states.

    If `marginal`, it is the chance that the first hit comes at each step, or after one time and by the next. Those
    bounds are far narrower than the differences of the others.
    """
    chain, goal, moving = hitting_parts(chain, target, avoid)
    tolerance, spans = checked_tolerance(tolerance), None
    require_own_limit(chain, steps, times, "times=[1, 2, 5]")
    if chain.rate is None:
        limit: float = whole_number(steps, "The number of steps", 0, _MAX_CELLS // len(goal))
    else:
        limit = float((spans := _checked_times(chain, times, marginal)).max())
    objective = objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=limit)
    is_relaxed = marginal and isinstance(chain.rows, Family)
    if type(chain.rows) is not RowSets and not is_relaxed:
        limits = np.arange(limit + 1) if spans is None else spans
        lower, upper = (
            _first_hits_by_period(chain, objective, limits, tolerance)
            if marginal
            else each_limit(chain, objective, limits, tolerance)
        )
    elif spans is None:
        lower, upper = _by_step(chain, objective, marginal, tolerance)
    else:
        lower, upper = _by_time(chain, objective, spans, marginal, tolerance)
    estimate = None
    if nominal := nominal_of(chain):
        estimate = agreed(hitting_curve(nominal, goal, steps=steps, times=spans, avoid=avoid, marginal=marginal))
    found = range_of(
        chain,
        lower,
        upper,
        estimate,
        not is_relaxed,
        f"the probability of {'first ' * marginal}hitting {in_words(chain, goal)}",
    )
    return replace(found, is_marginal=bool(marginal), _objective=objective, times=spans)


def each_limit(chain: Chain, objective: Objective, limits: Floats, tolerance: float) -> _Ends:
    """Where no one pass serves all limits."""
    if chain.rate is None and limits.sum() * chain.rows.n_entries() > _MAX_WORK:
        raise InputError(f"A curve of {limits.max():,.0f} steps is too long for this chain. Ask for single limits.")
    found = [answer(chain, replace(objective, limit=limit), tolerance) for limit in limits.tolist()]
    return [np.array([each.lower for each in found]), np.array([each.upper for each in found])]


def _first_hits_by_period(chain: Chain, objective: Objective, limits: Floats, tolerance: float) -> _Ends:
    assert isinstance(chain.rows, Schedule)
    prepared, ends = Prepared(objective, tolerance), each_limit(chain, objective, limits[:1], tolerance)
    for side, sense in enumerate((LEAST, GREATEST)):
        later = (prepared.first_hits(chain.rows, *each, sense).end(sense) for each in pairwise(limits.tolist()))
        ends[side] = np.vstack([ends[side], *later])
    return ends


def _by_step(chain: Chain, objective: Objective, marginal: bool, tolerance: float) -> _Ends:
    def outer_end(sense: int, asked: Objective = objective) -> Floats:
        return np.concatenate([part.end(sense) for part in curve(chain.rows, asked, sense, tolerance)])

    def first_hits(sense: int) -> Floats:
        """After the first step, a state that has stopped is worth nothing."""
        next_step = outer_end(sense, replace(objective, limit=1))[1] * objective.moving
        return np.vstack([objective.target, outer_end(sense, replace(objective, final=next_step, limit=steps - 1))])

    steps = int(objective.limit or 0)
    if chain.rows.is_precise() and not marginal:
        return list(map(np.concatenate, zip(*curve(chain.rows, objective, GREATEST, tolerance), strict=True)))
    size = 0 if chain.rows.oracles else len(chain.rows.table.indices)
    return run_each(first_hits if marginal and steps else outer_end, [LEAST, GREATEST], size=size)


def _by_time(chain: Chain, objective: Objective, times: Floats, marginal: bool, tolerance: float) -> _Ends:
    rows, (distinct, places) = chain.rows.table, np.unique(times, return_inverse=True)
    solve = partial(_first_hits if marginal else at_times, rows, objective, times=distinct, tolerance=tolerance)
    found = run_each(solve, [GREATEST] if rows.is_precise() else [LEAST, GREATEST], size=len(rows.indices))
    if (error := max(each.largest_error(0.0, 1e-270) for each in found)) > tolerance:
        warn(ToleranceWarning(f"The curve's bounds hold, but they may be too wide by a relative {error:.1g}."))
    return [found[0].low[places], found[-1].high[places]]


def _first_hits(rows: Rows, objective: Objective, sense: int, times: Floats, tolerance: float) -> Enclosure:
    """At a period's start, a state that still moves is worth its chance of a hit in the period. The others are not."""
    starts, lengths = np.append(0.0, times[:-1]), np.diff(times, prepend=0.0)
    ends = np.empty((2, len(times), rows.n_states))
    for length in np.unique(lengths).tolist():
        periods = lengths == length
        # A length is a rounded difference, and the chance grows with it.
        around = np.unique(Enclosure(np.array(length), np.array(length)).widened(1))
        within = at_times(rows, objective, sense, around, tolerance / 2)
        for side, chances in enumerate((within.low[0], within.high[-1])):
            later = replace(objective, quantity=Quantity.EXPECTATION, final=chances * objective.moving)
            ends[side, periods] = at_times(rows, later, sense, starts[periods], tolerance / 4)[side]
    ends[:, 0, objective.target] = 1.0
    return Enclosure(*ends)


def _checked_times(chain: Chain, times: ArrayLike | None, marginal: bool) -> Floats:
    spans, most = real_array(times, "The times", 1).copy(), int(min(_MAX_TIMES, _MAX_CELLS // len(chain.states)))
    if not 0 < len(spans) <= most:
        raise InputError(f"There are {len(spans):,} times. Give from 1 to {most:,}.")
    for time in (spans.min(), spans.max(), spans.min(where=spans > 0, initial=spans.max())):
        checked_limit(chain, float(time))
    if marginal and (np.diff(spans) <= 0).any():
        raise InputError(
            f"The times are {spans.tolist()!r:.60}. For the chance of a first hit, give them in rising order."
        )
    return spans

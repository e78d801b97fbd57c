"""By when is the target hit with some probability?"""

import numpy as np

from chainbound.arguments.checks import non_negative, whole_number
from chainbound.chain.model import Chain
from chainbound.chain.schedules import Schedule
from chainbound.errors import InputError, ToleranceWarning
from chainbound.numerics.arrays import Floats, Mask
from chainbound.questions.curve import each_limit
from chainbound.questions.probability import hitting_probability
from chainbound.questions.question import hitting_parts, in_words, longest_time, objective_on
from chainbound.questions.ranges import Range, nominal_of
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, LEAST
from chainbound.runtime.workers import warn
from chainbound.solve.continuous.limits import FEW_WITH_INTERVALS, at_times
from chainbound.solve.horizon.limits import curve
from chainbound.solve.objective import Objective, Quantity
from chainbound.states.space import Selection

_CURVE_TOLERANCE = 1e-9
_RESOLUTION = 1e-6
"""In continuous time: how closely a quantile is bracketed."""
_MOST_TIMES, _MOST_CELLS, _MOST_PARTS = 256, 2e7, 8  # in one round of bracketing, and for each bracket


def hitting_quantile(
    chain: Chain, target: Selection, level: float = 0.5, *, avoid: Selection | None = None, max_steps: int = 1_000_000
) -> Range:
    """Bounds on the least n for which P(hit within n) is at least `level`: by default the median. It may be inf.

    In continuous time it is a duration, to six digits. The states of a large chain share fewer times to try, so there
    the bounds only enclose it.
    """
    chain.require_no_actions()
    chain, goal, moving = hitting_parts(chain, target, avoid)
    if not 0 < non_negative(level, "The level") < 1:
        raise InputError(f"The level is {level!r}. Give a number between 0 and 1, such as 0.5.")
    most, rows = whole_number(max_steps, "max_steps", 1), chain.rows
    longest = rows.longest_limit() if isinstance(rows, Schedule) else np.inf
    limit = min(longest_time(chain, most), longest) if chain.rate else int(min(most, longest))
    if isinstance(rows, Schedule) and not rows.repeats and longest < np.inf:  # anything may happen after its end
        least = greatest = 1.0 * (moving | goal)
    else:
        ever = hitting_probability(chain, goal, avoid)
        least, greatest = ever.lower, ever.upper
    objective = objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=limit)
    ends, tight = [], True
    for sense, in_the_end in ((GREATEST, greatest), (LEAST, least)):
        reaches = in_the_end >= level
        early, late = (_in_one_pass if chain.rate is None and type(chain.rows) is RowSets else _by_brackets)(
            chain, objective, sense, level, reaches
        )
        if (waiting := reaches & np.isinf(late)).any():
            name, span = (
                chain.states[int(waiting.argmax())],
                f"a time of {limit:.3g}" if chain.rate else f"{limit:,} steps",
            )
            warn(ToleranceWarning(f"From {name!r} the level is not reached in {span}, so the bounds are wider."))
        tight &= bool((late <= early * (1 + 2 * _RESOLUTION)).all())
        ends.append(early if sense == GREATEST else late)
    lower, upper = ends
    estimate = _agreed(chain, lower, upper) if chain.rows.is_precise() else None
    tight &= estimate is None or not np.isnan(estimate).any()
    if (nominal := nominal_of(chain)) is not None:
        estimate = hitting_quantile(nominal, goal, level, avoid=avoid, max_steps=max_steps).estimate
    subject = f"the {level:g} quantile of the time to {in_words(chain, goal)}"
    return Range(chain=chain, lower=lower, upper=upper, estimate=estimate, tight=tight, subject=subject)


def _agreed(chain: Chain, lower: Floats, upper: Floats) -> Floats:
    if chain.rate is None:
        return np.where(upper <= lower + 1, lower, np.nan)
    return np.where(upper <= 1.1 * lower, lower / 2 + upper / 2, np.nan)


def _in_one_pass(chain: Chain, objective: Objective, sense: int, level: float, reaches: Mask) -> tuple[Floats, Floats]:
    """The earliest and the latest limit at which the outer end of the curve may first reach the level."""
    first, waiting, done = np.full(len(reaches), np.inf), reaches, 0
    for part in curve(chain.rows, objective, sense, _CURVE_TOLERANCE):
        reached = part.end(sense) >= level
        first = np.where(waiting & reached.any(axis=0), done + reached.argmax(axis=0), first)
        waiting, done = waiting & np.isinf(first), done + len(reached)
        if not waiting.any():
            break
    return np.where(waiting, done, first), first


def _by_brackets(chain: Chain, objective: Objective, sense: int, level: float, reaches: Mask) -> tuple[Floats, Floats]:
    """The same for the exact curve. Times double until the level is passed, and then each bracket is cut up."""
    assert objective.limit is not None
    is_plain, unit = type(chain.rows) is RowSets, min(0.25 / chain.rate, objective.limit) if chain.rate else 1.0
    is_quick = is_plain and len(reaches) <= FEW_WITH_INTERVALS  # else the work grows with the time
    doublings, most_parts = 2.0 ** np.arange(1, 9 if is_quick else 3), _MOST_PARTS if is_plain else 2
    # For each end of the enclosure: the last time before it reaches the level, and the first after.
    early, late = (
        np.tile(np.where(reaches, 0.0, np.inf), (2, 1)),
        np.tile(np.where(objective.target, 0.0, np.inf), (2, 1)),
    )
    outer, most, times = int(sense > 0), int(min(_MOST_TIMES, _MOST_CELLS // len(reaches))), unit * 2.0 ** np.arange(6)
    while len(times := np.unique(np.minimum(times if chain.rate else np.ceil(times), objective.limit))):
        if is_plain:
            ends = np.array(at_times(chain.rows.table, objective, sense, times, _RESOLUTION / 100))
        else:
            ends = np.array([each_limit(chain, objective, times, _RESOLUTION / 10)[outer]] * 2)
        for time, is_reached in zip(times.tolist(), ends.swapaxes(0, 1) >= level, strict=True):
            is_inside = (early < time) & (time < late)
            early[is_inside & ~is_reached], late[is_inside & is_reached] = time, time
        if (reaches & np.isinf(late[outer]) & (early[outer] < objective.limit)).any():
            times = times[-1] * doublings
            continue
        finest = max(1e-250 * unit, 1e-300) if chain.rate else early[outer] + 1
        is_open = np.isfinite(late[outer]) & (late[outer] > np.maximum(early[outer] * (1 + _RESOLUTION / 2), finest))
        starts, stops = np.unique([early[outer, is_open], late[outer, is_open]], axis=1)
        times = np.linspace(starts, stops, min(most // max(len(starts), 1), most_parts) + 1)[1:-1].ravel()
    return (early[1], late[0]) if chain.rate else (np.minimum(early[1] + 1, late[0]), late[0])

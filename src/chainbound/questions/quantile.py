"""By when is the target hit with some probability?"""

import numpy as np

from chainbound.arguments.checks import non_negative, whole_number
from chainbound.chain.model import Chain
from chainbound.errors import InputError, ToleranceWarning
from chainbound.numerics.arrays import Floats, Mask
from chainbound.questions.probability import hitting_probability
from chainbound.questions.question import hitting_parts, in_words, longest_time, objective_on
from chainbound.questions.ranges import Range, nominal_of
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
    chain, goal, moving = hitting_parts(chain, target, avoid)
    if not 0 < non_negative(level, "The level") < 1:
        raise InputError(f"The level is {level!r}. Give a number between 0 and 1, such as 0.5.")
    ever, most = hitting_probability(chain, goal, avoid), whole_number(max_steps, "max_steps", 1)
    limit = most if chain.rate is None else longest_time(chain, most)
    objective = objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=limit)
    ends, tight = [], True
    for sense, in_the_end in ((GREATEST, ever.upper), (LEAST, ever.lower)):
        reaches = in_the_end >= level
        early, late = (_in_steps if chain.rate is None else _in_time)(chain, objective, sense, level, reaches)
        if (waiting := reaches & np.isinf(late)).any():
            name, span = (
                chain.states[int(waiting.argmax())],
                f"a time of {limit:.3g}" if chain.rate else f"{most:,} steps",
            )
            warn(ToleranceWarning(f"From {name!r} the level is not reached in {span}, so the bounds are wider."))
        tight &= bool((late <= early * (1 + _RESOLUTION)).all())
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


def _in_steps(chain: Chain, objective: Objective, sense: int, level: float, reaches: Mask) -> tuple[Floats, Floats]:
    """The earliest and the latest limit at which the outer end of the curve may first reach the level."""
    first, waiting, done = np.full(len(reaches), np.inf), reaches, 0
    for part in curve(chain.rows, objective, sense, _CURVE_TOLERANCE):
        reached = part.end(sense) >= level
        first = np.where(waiting & reached.any(axis=0), done + reached.argmax(axis=0), first)
        waiting, done = waiting & np.isinf(first), done + len(reached)
        if not waiting.any():
            break
    return np.where(waiting, done, first), first


def _in_time(chain: Chain, objective: Objective, sense: int, level: float, reaches: Mask) -> tuple[Floats, Floats]:
    """The same. Times double until the level is passed, and then the brackets are cut into parts."""
    assert objective.limit is not None
    assert chain.rate is not None
    early, late = np.where(reaches, 0.0, np.inf), np.where(objective.target, 0.0, np.inf)
    most, times = int(min(_MOST_TIMES, _MOST_CELLS // len(early))), 2.0 ** np.arange(-2, 6) / chain.rate
    doublings = 8 if len(early) <= FEW_WITH_INTERVALS else 2  # the work of a large chain grows with the time
    while len(times):
        ends = at_times(chain.rows.table, objective, sense, times, _RESOLUTION / 100).end(sense)
        for time, is_reached in zip(times.tolist(), ends >= level, strict=True):
            is_inside = (early < time) & (time < late)
            early[is_inside & ~is_reached], late[is_inside & is_reached] = time, time
        if (reaches & np.isinf(late) & (early < objective.limit)).any():
            times = np.unique(np.minimum(times[-1] * 2.0 ** np.arange(1, doublings + 1), objective.limit))
            continue
        is_open = np.isfinite(late) & (late > early * (1 + _RESOLUTION)) & (late * chain.rate > 1e-250)
        starts, stops = np.unique([early[is_open], late[is_open]], axis=1)
        parts = min(most // max(len(starts), 1), _MOST_PARTS)
        times = np.unique(np.linspace(starts, stops, parts + 1)[1:-1])
    return early, late

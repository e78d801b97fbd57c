"""The figures of `chainbound hit`."""

from functools import partial
from typing import Any

lazy import numpy as np

import chainbound as cb
from chainbound.cli.common.answers import in_unit, plotted_states, span
from chainbound.cli.common.figures import Rows, ranking_rows
from chainbound.cli.common.terminal import say
from chainbound.cli.hit.findings import Findings
lazy from chainbound.chain.family import Family

_MOST_BANDS, _MOST_BESIDE, _SHORT_NAME = 8, 20, 10
_CURVE_STEPS, _CURVE_CELLS = 100_000, 5_000_000
_SAMPLES, _SAMPLED_STATES, _TIMES = 10, 2_000, 50
LONG_CURVE = "The band over time is left out: the limit is too long for a chain of this size."


def overview(found: Findings) -> Rows:
    if found.question.sensitivity is not None:
        return ranking_rows(*found.ranking)
    control = found.question.control
    band = control.figure(found.decisive[0][-1], _states(found)) if control.aim else band_rows(found)
    if band is None:
        say(LONG_CURVE)
    panels = bounds_panels(found)
    # Many states are sorted, and so cannot share their names.
    fits = _are_few(found.chain, _states(found).nonzero()[0], _MOST_BESIDE) and len(event(found)) <= 2 * _SHORT_NAME
    rows = {"": panels} if fits else {title: {"": draw} for title, draw in panels.items()}
    return {**rows, **(band or {})}


def event(found: Findings) -> str:
    return " or ".join(found.target) + f" before {' or '.join(found.avoid)}" * bool(found.avoid)


def bounds_panels(found: Findings) -> dict[str, Any]:
    within = span(found.chain, found.question.limits[-1])
    draw = partial(cb.plot_bounds, states=_states(found))
    unit = in_unit(found.chain).strip(" ()") or ("steps" if found.chain.rate is None else "time")
    return {
        f"Probability of reaching {event(found)}{within}": partial(draw, found.probabilities[-1]),
        f"Mean {unit} to reach {' or '.join(found.target)}": partial(draw, found.time),
    }


def band_rows(found: Findings) -> Rows | None:
    """A band for each of a few states. There is no row without a limit, and None if that is too much work."""
    chain, limit = found.chain, found.question.limits[-1]
    if not limit:
        return {}
    if (sampled := _curve(found, limit)) is None:
        return None
    curve, limits = sampled
    states = _states(found).nonzero()[0].tolist()
    size = len(states)
    most = _MOST_BANDS if _are_few(chain, states, _MOST_BANDS) else _MOST_BANDS // 2
    if size > most:
        states.sort(key=curve.upper.mean(axis=0).__getitem__)
        states = [states[round(at * (size - 1) / (most - 1))] for at in range(most)]
    names = [chain.states[at] for at in states]
    panels = {name: partial(cb.plot_curve, curve, states=[name], limits=limits) for name in names}
    is_all = len(states) == size and not found.question.start
    which = "each state" if is_all else f"{len(states)} of {len(chain.states):,} states" if size > 1 else "one state"
    return {f"Probability of reaching {event(found)} over time, from {which}": panels}


def has_witness(found: Findings) -> bool:
    rows = found.chain.rows
    return not (found.chain.rate or rows.is_precise() or isinstance(rows, Family) or found.question.limits[-1] == 0)


def graph_rows(found: Findings) -> Rows:
    """With the witness of the upper bound, where there is one."""
    chain = found.chain
    if not has_witness(found):
        return {"": {"The chain": partial(cb.plot_chain, chain)}}
    bounds, what = found.focus(_states(found).nonzero()[0].tolist())
    if bounds is not found.probabilities[-1]:
        bounds, what = found.time, "mean time"  # a risk-sensitive time keeps no witness
    limited = found.question.limits[-1] is not None
    title = f"Greatest {what}{': the first step' * limited}"
    return {"": {title: partial(cb.plot_chain, chain, witness=bounds.witness("upper", step=0 if limited else None))}}


def _states(found: Findings) -> Any:
    return plotted_states(found.chain, found.question.start, found.goal)


def _are_few(chain: cb.Chain, states: Any, most: int) -> bool:
    """And have short names."""
    return len(states) <= most and all(len(str(chain.states[at])) <= _SHORT_NAME for at in states)


def _curve(found: Findings, limit: float) -> tuple[cb.Range, Any] | None:
    """The curve at every step or else at a few limits, and those limits."""
    chain, size = found.chain, len(found.chain.states)
    if chain.rate is None and limit <= max(min(_CURVE_STEPS, _CURVE_CELLS / size), _SAMPLES):
        return cb.hitting_curve(chain, found.goal, steps=int(limit), avoid=found.barred), None
    shares = np.linspace(0, 1, (_TIMES if chain.rate else _SAMPLES) + 1) ** 2  # closer where the curve bends
    if chain.rate is not None and len(shares) * size <= _CURVE_CELLS:
        return cb.hitting_curve(chain, found.goal, times=limit * shares, avoid=found.barred, tolerance=1e-3), None
    if size > _SAMPLED_STATES:
        return None
    limits = np.unique((limit * shares).round())
    parts = [cb.hitting_probability(chain, found.goal, found.barred, each, 1e-3) for each in limits.tolist()]
    lower, upper, estimate = (np.array([getattr(p, name) for p in parts]) for name in ("lower", "upper", "estimate"))
    return cb.Range(
        chain, lower, upper, None if parts[0].estimate is None else estimate, True, "the probability"
    ), limits

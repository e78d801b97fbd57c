"""The table of `hit`, `cost` and `long-run`: each number's estimate, narrow interval or observed rate, and bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

lazy import numpy as np

import chainbound as cb
from chainbound.cli.common.answers import Answers, in_unit
from chainbound.cli.common.output import Format
from chainbound.cli.common.printouts import Printout
from chainbound.cli.common.starts import Starts
from chainbound.display import rounded_outward, rounded_within
lazy from chainbound.analysis.confidence import MAX_STATES, quick_intervals, why_no_interval
lazy from chainbound.analysis.records.observed import Observed

_ALWAYS_WORTH_IT = 30  # intervals, if the user named their states
_MEANINGS = {
    "interval": "A 95% interval is approximate, not certified, and is for one number. Bounds hold for all at once.",
    "observed": "The observed rate is that of the histories themselves, allowing for censoring. It needs no model.",
    "slow": "The 95% intervals are left out, since so many would take long. Ask for up to 30 rows with --from.",
}

type _Ends = tuple[list[float], list[float]]


class Numbers(NamedTuple):
    """One quantity within one limit, for each start."""

    bounds: _Ends
    estimate: list[float] | None
    interval: _Ends | None = None
    observed: tuple[list[float], _Ends] | None = None


def numbers_of(bounds: Any, starts: Starts, step: int | None, is_few: bool) -> Numbers:
    """`step` chooses a row of a curve."""
    lower, upper, estimate = (
        each if each is None or step is None else each[step] for each in (bounds.lower, bounds.upper, bounds.estimate)
    )
    if starts.portfolio is not None:
        ends = tuple([end] for end in bounds.from_distribution(starts.portfolio))
    else:
        ends = starts.means(lower), starts.means(upper)
    interval = None
    if why_no_interval(bounds) is None:
        steps = None if step is None else np.array([step])
        found = quick_intervals(bounds, starts.weights(len(lower)), steps, however_slow=is_few)
        interval = found and (found[0].ravel().tolist(), found[1].ravel().tolist())
    return Numbers(ends, None if estimate is None else starts.means(estimate), interval)  # type: ignore[arg-type]


def numbers_for(
    answers: Answers, limits: Sequence[float | None], starts: Starts, are_named: bool
) -> dict[str, list[Numbers]]:
    is_few = are_named and len(starts.names) * len(limits) <= _ALWAYS_WORTH_IT
    return {
        name: [
            numbers_of(bounds, starts, _row_of(bounds, limit), is_few)
            for bounds, limit in zip(by_limit, limits, strict=False)
        ]
        for name, by_limit in answers.items()
    }


def _row_of(bounds: Any, limit: float | None) -> int | None:
    """That of a curve, for this limit."""
    if bounds.lower.ndim == 1:
        return None
    return int(limit or 0) if bounds.times is None else int(np.searchsorted(bounds.times, limit or 0))


def with_observed(numbers: Numbers, observed: Observed, limit: int) -> Numbers:
    """Unchanged, if no history is followed up to the limit in this place."""
    rates, low, high = (each[:, limit].tolist() for each in observed[:3])
    return (
        numbers if (np.isnan(rates) | (np.equal(low, high))).all() else numbers._replace(observed=(rates, (low, high)))
    )


def bounds_printout(
    chain: cb.Chain,
    numbers: Mapping[str, list[Numbers]],
    limits: Sequence[float | None],
    starts: Starts,
    output: Format,
) -> Printout:
    """A quantity that has one entry for all limits is repeated."""
    limited, by_limit = limits[0] is not None, [dict[str, Any]() for _ in limits]
    for name, found in numbers.items():
        for which, cells in enumerate(by_limit):
            own = found[min(which, len(found) - 1)]
            if own.observed is None and any(each.observed for each in found):
                own = own._replace(observed=(unknown := [math.nan] * len(starts.names), (unknown, unknown)))
            cells |= _readable(name, own, chain) if output is Format.TABLE else _in_full(name, own)
    columns = [*max(by_limit, key=len)]
    rows = [
        [state, *[limit] * limited, *(cells[title][at] if title in cells else None for title in columns)]
        for at, state in enumerate(starts.names)
        for limit, cells in zip(limits, by_limit, strict=True)
    ]
    every = [each for found in numbers.values() for each in found]
    shown = {part: any(getattr(each, part) for each in every) for part in ("interval", "observed")}
    shown["slow"] = chain.totals is not None and not shown["interval"] and len(chain.states) <= MAX_STATES
    return Printout(
        ["state", *["within"] * limited, *columns], rows, [_MEANINGS[part] for part in shown if shown[part]], {}
    )


def _readable(name: str, numbers: Numbers, chain: cb.Chain) -> dict[str, list[str]]:
    """Each estimate has the digits that its narrowest range justifies."""
    word, columns = name.replace("_", " "), {}
    title = f"mean time{in_unit(chain)}" if name == "time" else word
    if numbers.estimate is not None:
        narrow = numbers.interval or numbers.bounds
        columns[title] = list(map(rounded_within, numbers.estimate, *narrow, strict=True))
    if numbers.interval is not None:
        columns[f"{word} 95%"] = _ranges(numbers.interval)
    if numbers.observed is not None:
        rates, ends = numbers.observed
        columns |= {"observed": list(map(rounded_within, rates, *ends, strict=True)), "observed 95%": _ranges(ends)}
    return columns | {f"{word if columns else title} bounds": _ranges(numbers.bounds)}


def _ranges(ends: _Ends) -> list[str]:
    return [
        "?" if math.isnan(low) and math.isnan(high) else rounded_outward(low, high)
        for low, high in zip(*ends, strict=True)
    ]


def _in_full(name: str, numbers: Numbers) -> dict[str, list[float]]:
    columns = dict(zip(("lower", "upper"), numbers.bounds, strict=True))
    if numbers.estimate is not None:
        columns["estimate"] = numbers.estimate
    if numbers.interval is not None:
        columns["interval_low"], columns["interval_high"] = numbers.interval
    if numbers.observed is not None:
        columns["observed"], (columns["observed_low"], columns["observed_high"]) = numbers.observed
    return {f"{name}_{part}": values for part, values in columns.items()}

"""`compare`: each strategy's outcomes, and their differences, with certified ranges and with draws."""

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from chainbound.arguments.checks import generator, non_negative, whole_number
from chainbound.errors import InputError, ToleranceWarning, listing
from chainbound.numerics.arrays import Floats
from chainbound.questions.bounds import checked_tolerance
from chainbound.runtime.workers import run_each, warn
from chainbound.solve.shared.search import Greatest
from chainbound.studies.comparison import Comparison, Outcome, Verdict, cost_and_effect, with_net_benefit
from chainbound.studies.evaluation import drawn_outcomes, outcomes_at
from chainbound.studies.ranges import Measure, range_of
from chainbound.studies.study import NET_BENEFIT, Study

MOST_DRAWS = 1_000_000
_ROUNDING = 1e-9  # of an outcome: a range this narrow counts as a point
_TIE = 1e-13  # of an outcome: where a rival comes this near, rounding may hide which is ahead


def compare(
    study: Study,
    price: float | None = None,
    draws: int = 0,
    seed: Any = 0,
    tolerance: float = 0.01,
    *,
    executor: Executor | None = None,
) -> Comparison:
    """Each outcome under each strategy, and its difference from the first, over the parameters' ranges.

    `tolerance` is how far each end may lie outside the true range, as a share of that range's width. A `price` adds the
    net benefit, which is that times the effect, less the cost. `draws` from the parameters' distributions add
    intervals.
    """
    if not isinstance(study, Study):
        raise InputError(f"The study is a {type(study).__name__}. Give one from read_study, or Study(dict).")
    tolerance, count, rng = checked_tolerance(tolerance), whole_number(draws, "draws", 0, MOST_DRAWS), generator(seed)
    weights: dict[str, Mapping[str, float]] = {name: {name: 1.0} for name in study.outcomes}
    if price is not None:
        price = non_negative(price, "The price")
        weights[NET_BENEFIT] = dict(zip(cost_and_effect(study), (-1.0, price), strict=True))
    if count and not study.inputs.laws:
        raise InputError("Nothing in the study has a distribution to draw from. Give one, as in uniform(1, 2).")
    estimates = with_net_benefit(study, outcomes_at(study, np.array([study.inputs.ranges.values], float))[0], price)
    sample = with_net_benefit(study, drawn_outcomes(study, count, rng, executor), price) if count else None

    first, sizes = study.strategies[0], dict(zip(study.outcomes, np.abs(estimates).max(axis=0), strict=False))
    keys = [
        (name, outcome, base)
        for name in study.strategies
        for outcome in weights
        for base in (None, first)
        if name != base
    ]
    measures = [Measure(weights[outcome], name, base) for name, outcome, base in keys]
    ranges = dict(
        zip(
            keys,
            run_each(partial(_range, study, tolerance, sizes), measures, size=2**62, executor=executor),
            strict=True,
        )
    )
    rows = []
    for row, name in enumerate(study.strategies):
        for column, outcome in enumerate(weights):
            own, gap = float(estimates[row, column]), float(estimates[row, column] - estimates[0, column])
            ends = [
                _ends(ranges.get((name, outcome, base)), estimate) for base, estimate in ((None, own), (first, gap))
            ]
            drawn = [] if sample is None else [sample[:, row, column], sample[:, row, column] - sample[:, 0, column]]
            points = [point for each in drawn for point in np.quantile(each, [0.025, 0.975]).tolist()]
            rows.append(Outcome(name, outcome, *ends[0], *ends[1], *points))
    error, (name, outcome, base) = max(((found[1], key) for key, found in ranges.items()), key=lambda each: each[0])
    if error > tolerance:
        what = f"the {'difference in ' * (base is not None)}{outcome} of {name!r}"
        excess = f"that of {what} may be {error:.2g} of its width too wide"
        warn(ToleranceWarning(f"The ranges hold, but the search ran out of work: {excess}."))
    aim = weights.get(NET_BENEFIT, {"cost": -1.0} if study.outcomes == ["cost"] else None)
    verdict = (
        None
        if aim is None or len(study.models) < 2
        else _verdict(study, aim, estimates[:, -1] * (1 if price is not None else -1), sizes)
    )
    return Comparison(study, price, rows, verdict, error, sample, (*study.inputs.notes, *_notes(study, bool(count))))


def _size(measure: Measure, sizes: Mapping[str, float]) -> float:
    return sum(abs(weight) * sizes[name] for name, weight in measure.weights.items()) + 1e-30


def _range(study: Study, tolerance: float, sizes: Mapping[str, float], measure: Measure) -> tuple[Greatest, float]:
    """Also its error."""

    def width(inner: Floats) -> float:
        return float(max(np.nan_to_num(inner.sum()), _ROUNDING * _size(measure, sizes) / tolerance))

    found = range_of(study, measure, lambda inner: inner + 0.999 * tolerance * width(inner))
    return found, float((found.outer - found.inner).max()) / width(found.inner)


def _ends(found: tuple[Greatest, float] | None, estimate: float) -> tuple[float, float, float]:
    """The estimate, which rounding must not take outside, and the range."""
    lower, upper = (0.0, 0.0) if found is None else (0.0 - float(found[0].outer[0]), float(found[0].outer[1]))
    within = min(max(estimate, lower), upper)
    return within if math.isclose(within, estimate, rel_tol=_ROUNDING) else estimate, lower, upper


def _verdict(study: Study, aim: Mapping[str, float], benefits: Floats, sizes: Mapping[str, float]) -> Verdict:
    best, *rivals = (study.strategies[at] for at in np.argsort(-benefits, kind="stable"))
    undecided = None
    for rival in rivals:
        rounding = _TIE * _size(measure := Measure(aim, rival, best), sizes)
        found = range_of(study, measure, partial(_until_the_sign_is_clear, rounding))
        if found.inner[1] > 0:
            return Verdict(best, False, rival, study.inputs.ranges.named(found.points[1]))
        undecided = undecided or (rival if found.outer[1] > 0 else None)
    return Verdict(best, None if undecided else True, undecided)


def _until_the_sign_is_clear(rounding: float, inner: Floats) -> Floats:
    return np.array([np.inf, np.inf if inner[1] > 0 else rounding * (inner[1] > -rounding)])


def _notes(study: Study, has_draws: bool) -> list[str]:
    ranges, laws, box = study.inputs.ranges, study.inputs.laws, study.inputs.ranges.box()
    ranged, strays = {place for place, (low, high) in enumerate(ranges.ends) if low < high}, set[int]()
    for law in laws if has_draws else ():
        middles = np.median(law.drawn(np.random.default_rng(0), 1_000), axis=0)
        strays.update(law.places[(middles < box.low[0, law.places]) | (middles > box.high[0, law.places])].tolist())
    undrawn = ranged.difference(*(law.places.tolist() for law in laws)) if has_draws else set()
    remarks = {
        "have no range, so the certified ranges keep them at their values": study.inputs.unranged(),
        "have no distribution, so the draws keep them at their values": undrawn,
        "have most of their draws outside their ranges": strays & ranged,
    }
    return [
        f"Some parameters {remark}: {listing([ranges.names[at] for at in sorted(places)])}."
        for remark, places in remarks.items()
        if places
    ]

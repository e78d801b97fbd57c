"""Objectives with a time limit: the method that suits each, and the way back."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, UNDERFLOW, UP, Enclosure, error_of, scaled
from chainbound.rows.table import Rows
from chainbound.solve.continuous.generator import FORCE_ROUNDINGS, Generator, posed
from chainbound.solve.continuous.proposals import Flows
from chainbound.solve.continuous.segments import by_segments
from chainbound.solve.continuous.squaring import PRODUCTS, by_squaring
from chainbound.solve.continuous.trajectories import Control, follow
from chainbound.solve.continuous.uniformisation import by_uniformisation
from chainbound.solve.objective import Objective

MOST_STEPS, MOST_STEPS_IF_FEW = 1e8, 1e15
FEW_WITH_EXACT_RATES, FEW_WITH_INTERVALS = 500, 100  # states

# These only choose a method.
_STEPS_TO_START = 64  # before which values grow like high powers of the time
_WEIGHT_WORK = 20  # edges that one Poisson weight is worth
_LEAST_STEPS_TO_FOLLOW = 20_000
_PRODUCTS_TO_FOLLOW = 1_000
_SPANS, _TRIES = 500, 10_000  # that share the tolerance, and that are tried


def at_times(rows: Rows, objective: Objective, sense: int, times: Floats, tolerance: float) -> Enclosure:
    """Times x states, for rising times. The objective's own limit is not used."""
    generator, nodes, rate, force, power = posed(rows, objective, sense)
    means, live = rate * times[times > 0], generator.live
    low, high = np.tile(generator.final, (2, len(times), 1))
    if live and len(means):
        scale = float(scaled(objective.scale, -power, DOWN))
        exact = np.array_equal(generator.lower, generator.upper)
        found = (_with_exact_rates if exact else _with_intervals)(generator, means, tolerance, scale)
        low[times > 0, :live], high[times > 0, :live] = _with_all_errors(generator, found, means[:, None], force)
    found = Enclosure(low[:, nodes], high[:, nodes]).signed(sense).scaled(power)
    is_final = (times == 0)[:, None] | (nodes >= live)
    return Enclosure(*(np.where(is_final, objective.final, end) for end in found))


def _with_exact_rates(generator: Generator, means: Floats, tolerance: float, scale: float) -> Enclosure:
    steps, size = means[-1] * generator.outflow(), len(generator.final)
    squaring_work = len(means) * (PRODUCTS + math.log2(1 + means[-1])) * (2 * size**3 + 10_000)
    stepping_work = (steps + 1000) * (len(generator.targets) + (size + _WEIGHT_WORK) * len(means))
    may_square = generator.live <= FEW_WITH_EXACT_RATES
    if not may_square or (steps < MOST_STEPS and stepping_work < squaring_work):
        found = _of_all_parts(generator, lambda part: by_uniformisation(part, means, tolerance))
        if not may_square or _is_tight(found, tolerance, scale):
            return found
    return _of_all_parts(generator, lambda part: by_squaring(part, means))


def _of_all_parts(generator: Generator, solve: Callable[[Generator], Enclosure]) -> Enclosure:
    parts = (solve(part).signed(sign) for sign, part in generator.parts())
    return reduce(lambda a, b: Enclosure(a.low + b.low, a.high + b.high).widened(1), parts)


def _is_tight(found: Enclosure, tolerance: float, scale: float) -> bool:
    return found.largest_error(scale, 1e-280) <= tolerance


def _with_intervals(generator: Generator, means: Floats, tolerance: float, scale: float) -> Enclosure:
    steps, live = means[-1] * generator.outflow(), generator.live
    work_to_follow = _PRODUCTS_TO_FOLLOW * len(generator.final) ** 3 / len(generator.targets)
    may_follow = live <= FEW_WITH_INTERVALS and steps > 2 * _STEPS_TO_START
    if not may_follow or steps < max(_LEAST_STEPS_TO_FOLLOW, work_to_follow):
        found = Enclosure(*(end[:, :live] for end in by_segments(generator, means, tolerance, scale)))
        if not may_follow or _is_tight(found, tolerance, scale):
            return found
    return _by_trajectories(generator, means, tolerance, scale)


def _by_trajectories(generator: Generator, means: Floats, tolerance: float, scale: float) -> Enclosure:
    outflow, live = generator.outflow(), generator.live
    start = 2.0 ** math.ceil(math.log2(_STEPS_TO_START / outflow))
    early, times = (
        by_segments(generator, np.append(means[means < start], start), tolerance / 2, scale),
        means[means > start],
    )
    flows, ends = Flows(generator), []
    for direction in DOWN, UP:
        later, residual = None, tolerance / _SPANS
        while later is None and residual < 1:
            control = Control(
                first=start / 8,
                shortest=start * 2.0**-40,
                residual=residual,
                tries=_TRIES + 4 * len(times),
                watches_rates=True,
            )
            later = follow(generator, flows, early.end(direction)[-1], direction, [start, *times.tolist()], control)
            residual *= 1000
        if later is None:
            later = np.full((len(times), len(generator.final)), direction * np.inf)
        ends.append(np.vstack([early.end(direction)[: len(means) - len(times)], later])[:, :live])
    return Enclosure(*ends)


def _with_all_errors(generator: Generator, found: Enclosure, means: Floats, force: float) -> Enclosure:
    """Allow for underflow and for the rounding of the force, and cut down to the range that the amounts allow."""
    # Each step, or short span of a squaring, loses under UNDERFLOW times the largest value. There are fewer than
    # 2^17 (1 + mean) of them that lose so much, and a value is at most 2 (1 + mean).
    underflow, paid = 2.0**18 * UNDERFLOW * (1 + means) ** 2, np.append(generator.costs, generator.tolls)
    # An amount at the time t is off by a share of force * t * those roundings. Over all times, that is at most the
    # roundings times a step's amounts, which are under 2, times the time that the discount leaves, and one final value.
    # What is left after a discount of e^-800 is less than that underflow.
    if generator.sign() or not force:
        found = found.widened(2 * FORCE_ROUNDINGS * np.minimum(force * means, 800), underflow)
    else:
        found = found.widened(0, underflow + 2 * error_of(FORCE_ROUNDINGS) * (1 + np.minimum(means, 1 / force)))
    least = -np.inf if paid.min() < 0 else generator.final.min()
    return found.within(least, np.inf if paid.max() > 0 else generator.final.max())

"""From a problem to a certified enclosure, with more precision until it is tight."""

from dataclasses import replace

import numpy as np

from chainbound.arrays import Floats, Mask
from chainbound.solve.graph import components, predecessors
from chainbound.solve.iteration import PolicyIteration
from chainbound.solve.problem import GREATEST, Enclosure, Problem
from chainbound.solve.structure import collapsed, without_end_components
from chainbound.solve.sweep import INNER, OUTER

_TERMS = (2, 4, 8, 14, 22)  # doubles to a value; the last resolves a difference of 1 in the largest double
_NEGLIGIBLE = 1e-270  # near underflow, more terms add no precision


def enclose(problem: Problem, tolerance: float) -> Enclosure:
    """Bounds that always hold, and that are within `tolerance` of each other if they can be."""
    best = problem.known
    if not problem.free.any():
        return best
    for terms in _TERMS:
        search = PolicyIteration(problem, tolerance, terms)
        if terms > 2 and not search.solver.is_affordable():
            break
        before = best.errors().max()
        best = best.intersection(search.bound(INNER))
        hopeless = search.overflowed() & (terms > 2)
        best = best.intersection(search.bound(OUTER))
        if terms == 2 and problem.cost == 0 and _loose(best, tolerance).any():
            best = best.intersection(_bound_over_plateaus(problem, best, tolerance))
        only_rounding_is_left = before / 2 < best.errors().max() < 1e-6
        if only_rounding_is_left or not (_loose(best, tolerance) & ~hopeless).any():
            break
    return best


def _loose(enclosure: Enclosure, tolerance: float) -> Mask:
    return (enclosure.errors() > tolerance) & (enclosure.high > _NEGLIGIBLE)


def _bound_over_plateaus(problem: Problem, found: Enclosure, tolerance: float) -> Enclosure:
    """An outer bound for a problem whose values are flat on a region that a policy can linger in.

    There the margins, one each step, add up beyond any tolerance. Letting the region take its best
    exit at once can only help the policy, and helps it little because the region is flat.
    """
    if problem.rows.is_precise():
        return problem.known
    group = _plateaus(problem, found.low if problem.sense == GREATEST else found.high, tolerance / 1000)
    if (group < 0).all():
        return problem.known
    rows = collapsed(problem.rows, group)
    rows, into = without_end_components(rows, predecessors(rows), problem.free)
    search = PolicyIteration(replace(problem, rows=rows, into=into), tolerance, 2)
    search.bound(INNER)
    return search.bound(OUTER)


def _plateaus(problem: Problem, values: Floats, flatness: float) -> np.ndarray:
    """Labels, or -1, for the cycles of states that have no notably better successor."""
    rows, sources = problem.rows, problem.rows.sources()
    gains = problem.sense * (values[rows.indices] - values[sources])
    flat = problem.free.copy()
    flat[sources[(gains > flatness * values[sources] + _NEGLIGIBLE / 1e20) & (rows.upper > 0)]] = False
    cycles = components(rows, flat)
    cycles.label[cycles.order[cycles.alone()]] = -1
    return cycles.label

"""The extreme gain of each class: its long-run value under the rows that stay in it."""

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import DOWN, UP, Enclosure, outward
from chainbound.solve.fixpoint.certify import MORE_TERMS
from chainbound.solve.graph.structure import staying
from chainbound.solve.longrun.classes import Classes
from chainbound.solve.longrun.propose import GainIteration
from chainbound.solve.longrun.prove import GainBound

_SHARE = 1 / 4  # of the tolerance, by which each side aims past the exact gain
_NEGLIGIBLE = 1e-290

type GainBounds = dict[int, GainBound]
"""By direction."""


def gain_bounds(classes: Classes, costs: Enclosure, sense: int, tolerance: float, scale: float) -> GainBounds:
    """From the range of the costs, and then by ever more careful attempts on the classes that are not yet tight."""
    bounds, share = _from_structure(classes, costs, sense), _SHARE * min(tolerance, 1.0) / (classes.rows.depth + 1)
    before = np.inf
    for terms, eliminates in (2, False), *((each, True) for each in (2, *MORE_TERMS)):
        low, high = bounds[DOWN].gains, bounds[UP].gains
        errors = np.where(np.maximum(high, -low) > _NEGLIGIBLE, Enclosure(low, high).errors(scale), 0.0)
        is_only_rounding = terms > MORE_TERMS[0] and before / 2 < errors.max() < 1e-6
        if not (is_open := ~(errors <= tolerance)).any() or is_only_rounding:
            break
        iteration, before = GainIteration(classes, is_open, costs, sense, terms, eliminates), errors.max()
        for direction in -sense, sense:
            bounds[direction] = bounds[direction].tightened(
                iteration.bound(direction, share, scale), direction, classes
            )
            iteration.turn(sense, share, scale)
        if not iteration.is_affordable:
            break
    return bounds


def _extreme_amounts(classes: Classes, costs: Enclosure, direction: int) -> tuple[Floats, Floats]:
    """For each class and times the direction: the most that a state costs, and that a step adds on its way."""
    amounts, is_state = direction * costs.end(direction), np.arange(classes.rows.n_nodes) < classes.rows.n_states
    return classes.greatest(np.where(is_state, amounts, -np.inf)), classes.greatest(np.where(is_state, 0.0, amounts))


def _from_structure(classes: Classes, costs: Enclosure, sense: int) -> GainBounds:
    """The gain lies in the range of a step's cost, and at its end if the chain can keep to the best states."""
    rows, bounds = classes.staying.rows, dict[int, GainBound]()
    for direction in DOWN, UP:
        own, on_the_way = _extreme_amounts(classes, costs, direction)
        gains = direction * np.where(on_the_way > 0, outward(own + on_the_way, 1, UP), own)
        bounds[direction] = GainBound(gains + 0.0, np.zeros((rows.n_nodes, 1)))
    is_state = np.arange(rows.n_nodes) < rows.n_states
    is_best = (classes.label >= 0) & (costs.end(-sense) == classes.spread(bounds[sense].gains) * is_state)
    kept = staying(rows, classes.staying.into, is_best, is_best)
    is_exact = classes.any(kept)
    bias = np.where(classes.spread(is_exact) & ~kept, -sense * np.inf, 0.0)[:, None]
    return bounds | {-sense: GainBound(np.where(is_exact, bounds[sense].gains, bounds[-sense].gains), bias)}

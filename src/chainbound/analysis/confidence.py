"""How sure is one number? Its range over the matrices that the counts do not reject. Approximate, not certified."""

from collections.abc import Hashable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from chainbound.analysis.profile.search import greatest
from chainbound.analysis.profile.values import Numbers
from chainbound.arguments.checks import real_array, refuse
from chainbound.chain.counts import checked_confidence
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.questions.bounds import Bounds
from chainbound.questions.ranges import Range
from chainbound.rows.table import Sense
from chainbound.solve.graph.structure import Reachability
from chainbound.solve.objective import LEAVING_SHARES, Objective, Quantity
from chainbound.solve.reductions.cost_equation import discount_of

MAX_STATES, _MAX_STEPS = 500, 10**9
_FADING = 2.0**-30
"""The long run is taken as a total under this discount a step, times it. Counts tell of nothing that slow."""
_MAX_CELLS, _QUICK_CELLS, _CELLS_AT_ONCE = 2e8, 5e5, 500_000  # numbers times the entries of a matrix


def confidence_interval(bounds: Bounds | Range, state: Any = None, *, confidence: float = 0.95) -> tuple[Any, Any]:
    """The profile likelihood interval for a number that `bounds` gives, in a chain from counts.

    That is its range over all matrices whose log-likelihood is within chi-squared(1) / 2 of the best, with a correction
    for small counts. It holds for this one number, with about that confidence, and so is much narrower than the bounds.

    `state` is a name, or a portfolio: exposures by state, whose weighted mean is meant. Without it, each state gets an
    interval. For a `hitting_curve`, each end has a row for each step.
    """
    if reason := why_no_interval(bounds):
        raise InputError(reason)
    confidence = checked_confidence(confidence)
    weights, steps = weights_of(bounds.chain, state), np.arange(len(bounds.lower)) if bounds.lower.ndim > 1 else None
    count = len(np.atleast_2d(weights)) * (1 if steps is None else len(steps))
    if count * weights.shape[-1] ** 2 > _MAX_CELLS:
        raise InputError(
            f"These are {count:,} intervals, too many for a chain of this size. Name a state, or fewer steps."
        )
    low, high = (
        end if weights.ndim > 1 else end[..., 0] for end in _ends(bounds, np.atleast_2d(weights), steps, confidence)
    )
    return (low, high) if low.ndim else (float(low), float(high))


def quick_intervals(
    bounds: Bounds | Range, weights: Floats, steps: Ints | None = None, *, however_slow: bool = False
) -> tuple[Floats, Floats] | None:
    """At 95% for each row of weights, and for a curve at these steps. None if there are none, or they are slow."""
    count = len(weights) * (1 if steps is None else len(steps))
    if why_no_interval(bounds) or (count * weights.shape[1] ** 2 > _QUICK_CELLS and not however_slow):
        return None
    return _ends(bounds, weights, steps, 0.95)


def why_no_interval(bounds: Bounds | Range) -> str | None:
    chain, objective = bounds.chain, bounds._objective
    if chain.widened:
        return (
            f"The records reject one fixed row for {listing(chain.widened)}, and this interval rests on one matrix. "
            "Use the bounds, or the observed rates of check_chain, or read the records with assume='markov'."
        )
    if chain.totals is None or chain.counts is None or chain.rows.kinds.any() or len(chain.states) > MAX_STATES:
        return f"This needs a chain from counts, with up to {MAX_STATES} states. Use the bounds instead."
    if objective is None or objective.risk or (objective.limit or 0) > _MAX_STEPS:
        return (
            f"This takes probabilities, curves, mean times, costs and the long run, within up to {_MAX_STEPS:,} steps."
        )
    return None


def weights_of(chain: Chain, start: Any) -> Floats:
    """The share of each state in a state or a portfolio, or a row of them for each of several."""
    size, what = len(chain.states), "The exposures"
    if start is None:
        return np.eye(size)
    if (isinstance(start, Hashable) and not hasattr(start, "shape")) or np.isscalar(start):
        return np.eye(1, size, chain.space.index(start))[0]
    given = chain.space.spread(start) if isinstance(start, Mapping) else start
    exposures = real_array(chain.space.in_order(given, what, axis=np.ndim(given) - 1), what, 1, 2)
    refuse(exposures, exposures < 0, what, "Give amounts of at least 0.")
    if exposures.shape[-1] != size or not exposures.sum(axis=-1).all():
        raise InputError(f"{what} are {start!r:.60}. Give an amount for each of the {size} states, and not only zeros.")
    return exposures / exposures.sum(axis=-1, keepdims=True)


def _ends(bounds: Bounds | Range, weights: Floats, steps: Ints | None, confidence: float) -> tuple[Floats, Floats]:
    """A certified end stands where the structure decides it, and where a search fails."""
    chain, objective, size = bounds.chain, bounds._objective, weights.shape[1]
    assert objective is not None
    assert chain.counts is not None
    certified = [np.atleast_2d(end if steps is None else end[steps]) for end in (bounds.lower, bounds.upper)]
    ends = np.array([np.where(weights > 0, end[:, None], 0.0)[..., None, :] @ weights[..., None] for end in certified])
    ends = ends[..., 0, 0]  # sides x limits x weights
    limits = np.array([-1 if objective.limit is None else int(objective.limit)]) if steps is None else steps
    is_open = np.isfinite(ends) & (ends != 0) & (ends[0] < ends[1]) & (limits != 0)[:, None]

    moving, final, rewards, allowed = map(np.array, zip(*(_side(bounds, sense) for sense in Sense), strict=True))
    counts, budget = (
        chain.counts.toarray() * objective.moving[:, None],
        NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / 2,
    )
    stays, places = not (isinstance(bounds, Range) and bounds.is_marginal), np.argwhere(is_open)
    is_long_run = objective.quantity is Quantity.LONG_RUN
    for first in range(0, len(places), each := max(_CELLS_AT_ONCE // size**2, 1)):
        side, limit, row = places[first : first + each].T
        signs = 2.0 * side - 1
        numbers = Numbers(
            weights=signs[:, None] * weights[row] * (_FADING if is_long_run else 1.0),
            moving=moving[side],
            final=final[side],
            rewards=rewards[side],
            limits=limits[limit],
            kept=1 - _FADING if is_long_run else discount_of(objective).kept,
            stays=stays,
        )
        found = signs * greatest(numbers, counts, allowed[side], budget)
        ends[side, limit, row] = np.where(np.isnan(found), ends[side, limit, row], found)
    is_share = objective.quantity is Quantity.PROBABILITY or (is_long_run and objective.target.any())
    ends = np.clip(ends, 0.0, 1.0) if is_share else ends
    low, high = np.sort(ends[:, 0] if steps is None else ends, axis=0)
    return low, high


def _side(bounds: Bounds | Range, sense: Sense) -> tuple[Mask, Floats, Floats, Mask]:
    """For one end: the states that move, the others' values, each move's reward, and the moves that may be used.

    The region allows the same graphs as the chain's intervals, so what these decide without a limit holds for it too.
    """
    chain, objective, end = bounds.chain, bounds._objective, bounds.upper if sense > 0 else bounds.lower
    assert objective is not None
    moving, final, allowed = objective.moving, objective.final, chain.upper.toarray() > 0
    if objective.limit is None and objective.quantity is Quantity.PROBABILITY:
        never, surely, _ = Reachability(chain.rows.table, objective.target, moving).decided(sense)
        moving, final = ~never & ~surely, surely.astype(float)
    elif objective.limit is None and objective.quantity is not Quantity.LONG_RUN:
        moving = moving & np.isfinite(end) & (end != 0)
        allowed &= np.isfinite(end) | ~moving[:, None]
    return moving, final, _rewards(objective, sense), allowed


def _rewards(objective: Objective, sense: Sense) -> Floats:
    size, side = len(objective.moving), int(sense > 0)
    if objective.rewards is None:
        return np.full((size, size), float(objective.quantity is Quantity.TIME))
    share, costs = LEAVING_SHARES[objective.count], objective.rewards.states[:, side] * objective.moving
    later, along = (1 - share) * discount_of(objective).kept, np.zeros((size, size))
    along[*objective.rewards.transitions.T] = objective.rewards.amounts[:, side]
    return share * costs[:, None] + later * costs + (share + later) * along

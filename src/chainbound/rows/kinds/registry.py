"""The list of kinds, and the kernels' dispatch on them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chainbound.numerics.kernels import device
from chainbound.rows.kinds import constraints, contamination, divergence, hull, intervals, optimiser, pooled, variation
from chainbound.rows.kinds.base import Kind
from chainbound.rows.kinds.choice import CHOOSING
from chainbound.rows.table import CHOICE, Rows

KINDS: list[type[Kind]] = [
    intervals.Intervals,
    variation.TotalVariation,
    divergence.KLDivergence,
    contamination.Contamination,
    hull.Hulls,
    constraints.Constraints,
    optimiser.Optimisers,
    pooled.PooledIntervals,
]
"""A kind's place is its code in `RowSets.kinds` and `Rows.kinds`. Intervals must have 0."""

COMPILED = {code: kind.compiled for code, kind in enumerate(KINDS) if kind.compiled} | {CHOICE: CHOOSING}
"""Kernels know these alone, so only a kind that is translated can join after import."""
IS_EXACT = np.array([code in COMPILED and COMPILED[code].is_exact for code in range(CHOICE + 1)])


def dispatch(part: str) -> Callable[..., Any]:
    """For kernels: a function of the table, a node and more, which calls that part of the node's `Compiled`."""

    def branch(code: int, *others: int) -> Callable[..., Any]:
        own: Callable[..., Any] = getattr(COMPILED[code], part)
        if not others:
            return own
        rest = branch(*others)

        def either(rows: Rows, node: int, *more: Any) -> Any:
            return own(rows, node, *more) if rows.kinds[node] == code else rest(rows, node, *more)

        either.__qualname__ = f"{part}_{code}"  # compiled code is linked by name
        return device(either)

    return branch(*COMPILED)

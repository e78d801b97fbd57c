"""Interval rows from users' numbers, with an error for each way in which they can be wrong."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.alignment import lower_then_upper
from chainbound.arguments.matrices import Entries, real_matrix
from chainbound.arguments.precision import Precision
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.exact import new_spill
from chainbound.rows.intervals import MOST_PROBABLE, tidy
from chainbound.rows.table import Rows, interval_rows
from chainbound.states.space import StateSpace

# Heuristics for messages: how near 1 a sum needs all of its digits, and how near it is taken for 1.
_VERY_NEAR, _NEAR = 1e-9, 0.025


def checked_rows(
    lower: Entries,
    upper: Entries,
    names: Sequence[Hashable],
    outflow: Floats | None = None,
    precision: Precision = None,
    *,
    owners: Ints | None = None,
    row_names: Sequence[Hashable] | None = None,
) -> Rows:
    """The rows between two matrices. Where `outflow` (rows x 2) is not NaN, it sets the self-loop.

    With `owners`, each row is a choice of that state, and the matrices have only empty columns past the states.
    """
    if lower.size != upper.size:
        raise InputError(f"The lower bounds have {lower.size} states and the upper {upper.size}. Make them agree.")
    precise = lower is upper
    if precision is not None:
        lower, upper = _in_doubles(lower, upper, outflow, precision)
    for bounds, what in [(lower, "probability")] if precise else [(lower, "lower bound"), (upper, "upper bound")]:
        inside = (bounds.values >= 0) & (bounds.values <= MOST_PROBABLE)
        remedy = "It must lie between 0 and 1: give 5% as 0.05, and counts as counts."
        bounds.refuse(~inside, names, what, remedy, row_names)
    own = np.arange(lower.size) if owners is None else owners
    lower, upper = _on_one_pattern(lower, upper, outflow, own)
    tails = None if outflow is None else _set_self_loops(lower, upper, outflow, own)
    crossed = lower.values > upper.values
    if crossed.any():
        remedy = f"Keep it at or below its upper bound, {upper.values[crossed][0]}."
        lower.refuse(crossed, names, "lower bound", remedy, row_names)

    rows = interval_rows(lower.size, lower.sources, lower.targets, lower.values, upper.values, tails)
    if owners is not None:
        rows = rows._replace(n_states=len(names), loops=owners.astype(np.uint32))
    empty = tidy(rows, new_spill())
    if empty >= 0:
        raise InputError(_why_empty(empty, lower, upper, (row_names or names)[empty]))
    return rows


def checked_outflow(outflow: ArrayLike, space: StateSpace) -> Floats:
    limits = np.asarray(real_matrix(lower_then_upper(space.in_order(outflow, "The outflow"), "The outflow")))
    if limits.shape != (len(space.names), 2):
        raise InputError(f"The outflow has shape {limits.shape}. Give a least and a most value for each state.")
    least, most = limits.T
    wrong = ~((least >= 0) & (least <= most) & (most <= 1)) & ~np.isnan(limits).all(axis=1)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"The outflow of {space.names[at]!r} is {limits[at].tolist()}. Give an interval within [0, 1]."
        )
    return limits


def _in_doubles(
    lower: Entries, upper: Entries, outflow: Floats | None, precision: Precision
) -> tuple[Entries, Entries]:
    """Scale the bounds of each row that only the rounding of a narrow floating type leaves without a member."""
    least, most = lower.rounded_sums(precision), upper.rounded_sums(precision)
    is_precise = lower.sums(lower.sources) == upper.sums(upper.sources)
    has_loop = True if outflow is None else np.isnan(outflow[:, 0])
    return (
        lower.divided(np.where(has_loop & (is_precise | (least > 1)), least, 1.0)),
        upper.divided(np.where(has_loop & (is_precise | (most < 1)), most, 1.0)),
    )


def _on_one_pattern(lower: Entries, upper: Entries, outflow: Floats | None, own: Ints) -> tuple[Entries, Entries]:
    same = np.array_equal(lower.targets, upper.targets) and np.array_equal(lower.sources, upper.sources)
    if same and outflow is None:
        return lower, upper
    loops = np.empty(0, int) if outflow is None else np.flatnonzero(~np.isnan(outflow[:, 0]))
    keys = np.sort(np.concatenate([lower.keys(), upper.keys(), loops * lower.size + own[loops]]), kind="stable")
    keys = keys[np.diff(keys, prepend=-1) > 0]
    sources, targets = np.divmod(keys, lower.size)
    return (
        Entries(lower.size, sources, targets, lower.spread_over(keys)),
        Entries(lower.size, sources, targets, upper.spread_over(keys)),
    )


def self_loops(outflow: Floats) -> tuple[Floats, Floats]:
    """From the least and most outflow: the self-loop's bounds, and what they lose in rounding."""
    loops = 1 - outflow[:, ::-1]
    return loops, (1 - loops) - outflow[:, ::-1]


def _set_self_loops(lower: Entries, upper: Entries, outflow: Floats, own: Ints) -> Floats:
    """Write 1 - outflow on the diagonal, and return what that loses in rounding."""
    loops, tails = self_loops(outflow)
    given = (own[lower.sources] == lower.targets) & ~np.isnan(outflow[lower.sources, 0])
    lower.values[given], upper.values[given] = loops[lower.sources[given]].T
    return np.ascontiguousarray(np.nan_to_num(tails))


def _why_empty(state: int, lower: Entries, upper: Entries, name: Hashable) -> str:
    least, most = (math.fsum(bounds.values[bounds.sources == state]) for bounds in (lower, upper))
    precise = np.array_equal(lower.values, upper.values)
    total = least if least > 1 else most
    what = "probabilities" if precise else "lower bounds" if least > 1 else "upper bounds"
    problem = f"The {what} of row {name!r} sum to {total:.{12 if abs(total - 1) > _VERY_NEAR else 17}g}"
    columns_fit = (lower.sums(lower.targets) < 1 + _NEAR).all() and (upper.sums(upper.targets) > 1 - _NEAR).all()
    if columns_fit and abs(total - 1) > _NEAR:
        sum_to_one = "sum to 1" if precise else "can sum to 1"
        return f"{problem}, but the columns {sum_to_one}: the matrix may be transposed. Rows are source states."
    if total == 0:
        return f"{problem}. If the state absorbs, give it a self-loop of 1."
    if precise:
        return f"{problem}, not 1. Correct the row; if it is only rounded, divide it by its sum or give intervals."
    return f"{problem}, so no distribution fits them. Make them sum to {'at most' if least > 1 else 'at least'} 1."

"""What to measure next: how much knowing a row, or one transition, would narrow a bound."""

from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
lazy from scipy.sparse.linalg import spsolve

from chainbound.arguments.checks import whole_number
from chainbound.chain.family import Family
from chainbound.display import Records
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.questions.bounds import Bounds, Side, side_index
from chainbound.questions.question import subject_of
from chainbound.rows.sets import RowSets
from chainbound.rows.table import Sense, precise_rows
from chainbound.solve.matrices import extreme_matrix
from chainbound.solve.prepared import Prepared

_SCREENING_STEPS, _MOST_SOLVED = 2_000, 3_000


class Influence(NamedTuple):
    source: Hashable
    target: Hashable | None
    """None for a whole row."""
    share: float
    """Of the width that knowing it would remove. An infinite width counts only if it becomes finite."""
    lower: float
    upper: float


def sensitivity(
    bounds: Bounds,
    state: Hashable,
    *,
    by: Literal["row", "transition"] = "row",
    side: Side | None = None,
    top: int = 20,
) -> Records[Influence]:
    """The rows or transitions, by how much the bounds at `state` would narrow if each were known.

    Known means at its nominal value or, without one, half way between the two extreme matrices. With `side`,
    only that end's move counts. Candidates are screened by expected visits, and the `top` ones solved exactly.
    """
    if bounds._objective.aim:
        raise InputError("This takes the answer for a chain, and the model has actions. Give bounds.under(policy).")
    chain, start, top = bounds.chain, bounds.chain.space.index(state), whole_number(top, "top", 1)
    if by not in ("row", "transition") or (by == "transition" and chain.rows.kinds.any()):
        raise InputError(f"by is {by!r}. Give 'row', or for a chain of intervals 'transition'.")
    if isinstance(chain.rows, Family):
        raise InputError(
            "The rows share parameters, so none can be known alone. A study's tornado ranks the parameters."
        )
    ends = [np.clip(end, -1e150, 1e150) for end in (bounds.lower, bounds.upper)]
    extremes = [  # in the long run most values tie, and the bias decides
        own.witness() if own.witness and own.bias is not None else extreme_matrix(chain.rows, end, sense)
        for sense, end, own in zip(Sense, ends, bounds._ends, strict=True)
    ]
    centres = (
        [extreme_matrix(chain.nominal, *each) for each in zip(ends, Sense, strict=True)] if chain.nominal else extremes
    )
    known = (centres[0] + centres[1]) / 2
    known.sort_indices()

    scores: Any = 0
    for matrix, end, own in zip(extremes, ends, bounds._ends, strict=True):
        visits = _visits(bounds, start, matrix)
        scores += _screened(bounds, visits, matrix - known, end, by == "row")
        if own.bias is not None:
            scores += _screened(
                bounds, visits / visits.sum(), matrix - known, own.bias.clip(-1e150, 1e150), by == "row"
            )
    entries = sparse.coo_array(scores)
    entries.eliminate_zeros()
    found, (low, high) = [], bounds[state]
    width = (high - low) / max(high, -low) if low < high and np.isfinite(high - low) else 1.0
    tolerance = min(bounds._tolerance, max(width / 10_000, 8 * bounds.error, 1e-12))  # so that it blurs no share
    prepared = Prepared(bounds._objective, tolerance)
    for at in np.argsort(-entries.data, kind="stable")[:top].tolist():
        source, target = int(entries.row[at]), None if by == "row" else int(entries.col[at])
        least, greatest = prepared.both_ends(_pinned(chain.rows, known, source, target), starts=bounds._ends)
        narrower = float(least.enclosure.low[start]), float(greatest.enclosure.high[start])
        share = _share(bounds[state], narrower, side)
        found.append(
            Influence(chain.states[source], None if target is None else chain.states[target], share, *narrower)
        )
    found.sort(key=lambda each: (-each.share, each.upper - each.lower))
    return Records(f"What would narrow {subject_of(chain, bounds._objective)}, from {state!r}", found)


def _visits(bounds: Bounds, start: int, matrix: Any) -> Floats:
    """Roughly, how often each state is left."""
    moving, limit, size = bounds._objective.moving, bounds._objective.limit, matrix.shape[0]
    limit = limit and limit * (bounds.chain.rate or 1)
    visits, here = np.zeros(size), np.eye(1, size, start)[0]
    if (limit is None or limit > _SCREENING_STEPS) and size <= _MOST_SOLVED:
        staying = (1 - 1 / (limit or 1e14)) * sparse.diags_array(1.0 * moving) @ matrix  # a long limit, as a discount
        visits = np.abs(spsolve(sparse.csc_array((sparse.eye_array(size) - staying).T), here)) * moving
    else:
        for _ in range(int(min(_SCREENING_STEPS if limit is None else limit + 0.99, _SCREENING_STEPS))):
            visits += here * moving
            here = (here * moving) @ matrix
    return visits + 1e-30 * moving


def _screened(bounds: Bounds, visits: Floats, difference: Any, values: Floats, by_row: bool) -> Any:
    """The visits under an extreme matrix, times what its rows gain over the known ones. It only ranks them."""
    change = sparse.coo_array(difference)
    gains = change.data * (values[change.col] - values[change.row])
    scores = np.abs(gains) + 1e-30 * np.abs(change.data)
    if by_row:
        scores = np.abs(np.bincount(change.row, gains, len(values))) + 1e-30 * np.bincount(
            change.row, scores, len(values)
        )
        return sparse.csr_array((visits * scores)[:, None])
    scores *= (change.row != change.col) | (bounds.chain.rate is None)  # in continuous time a self-loop is no event
    return sparse.csr_array((visits[change.row] * scores, change.coords), change.shape)


def _pinned(sets: RowSets, known: Any, source: int, target: int | None) -> RowSets:
    if target is None:
        return sets.mixed(RowSets.of_intervals(precise_rows(known)), np.arange(known.shape[0]) == source)
    base = sets.base
    entry = (base.sources() == source) & (base.indices == target)
    lower, upper = (np.where(entry, known[source, target], end) for end in (base.lower, base.upper))
    tails = base.loop_tails * ((np.arange(base.n_states) != source) | (source != target))[:, None]
    return RowSets.of_intervals(base._replace(lower=lower, upper=upper, loop_tails=tails))


def _share(before: tuple[float, float], after: tuple[float, float], side: Side | None) -> float:
    sides = (0, 1) if side is None else (side_index(side),)
    if np.isinf(before).any():
        return float(any(np.isinf(before[at]) and np.isfinite(after[at]) for at in sides))
    return sum(abs(after[at] - before[at]) for at in sides) / (before[1] - before[0] or 1.0)

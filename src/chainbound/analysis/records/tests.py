"""Does a state's next step depend on its context? One likelihood ratio (G^2) test for each row and kind of context."""

from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
lazy from scipy.special import chdtrc, chndtr, gammaln, xlogy

from chainbound.chain.contexts import PERIOD, Tally, tallies
from chainbound.chain.histories import UNKNOWN
from chainbound.chain.model import Chain
from chainbound.numerics.arrays import Floats, Ints, Mask

LEVEL, JOINT_LEVEL = 0.01, 0.04
"""The tests of single rows share the first equally, and those of all rows together share the second. So at most about
their sum is the share of plain chains that have any row rejected."""
_DOUBT, _MILDER, _CLEARED = 0.1, 0.5**2, 0.05
"""A row is cleared if its p-value is above the first, and if it rejects, at the last level, differences between its
contexts that are half as large as those of the rejected rows."""
_THIN_CONTEXT = 20  # steps


class RowTest(NamedTuple):
    """Whether the next step from `state` depends on something more."""

    depends_on: str
    state: Hashable
    statistic: float
    degrees: int
    p_value: float
    rejected: bool


class ContextTest(NamedTuple):
    """The same for all rows together."""

    depends_on: str
    statistic: float
    degrees: int
    p_value: float
    rejected: tuple[Hashable, ...]
    """The rows at fault."""
    doubtful: tuple[Hashable, ...]
    """If any is: the other rows that may be too."""
    rows: list[RowTest]


class _Statistics(NamedTuple):
    """For the rows that can be tested. The `careful` ones have the right mean on thin cells too."""

    rows: Ints
    statistics: Floats
    degrees: Ints
    careful_statistics: Floats
    careful_degrees: Floats
    steps: Floats


def split_counts(chain: Chain) -> dict[str, Tally]:
    """The chain's own counts, by each kind of context."""
    assert chain.counted is not None
    assert chain.counts is not None
    histories, size = chain.counted.histories, len(chain.states)
    positions, split = chain.counted.positions_among(chain.states), {}
    for kind, tally in tallies(histories, chain.counted.stops).items():
        tally = tally._replace(sources=positions[tally.sources], targets=positions[tally.targets])
        tally = tally.where((tally.sources != UNKNOWN) & (tally.targets != UNKNOWN))
        # A sample's effective size, and missed visits, scale each cell.
        cells, which = np.unique(tally.sources * size + tally.targets, return_inverse=True)
        counts = tally.counts * (chain.counts[*np.divmod(cells, size)] / np.bincount(which, tally.counts))[which]
        split[kind] = tally._replace(counts=counts).where(counts > 0)
    return split


def tests_of(chain: Chain, split: dict[str, Tally]) -> list[ContextTest]:
    found = {kind: _statistics(tally.where(tally.contexts != UNKNOWN), kind) for kind, tally in split.items()}
    level, tests = LEVEL / max(sum(len(each.rows) for each in found.values()), 1), []
    for kind, own in found.items():
        rows, statistics, degrees, careful, careful_degrees, _ = own
        p_values = chdtrc(careful_degrees, careful)
        p_value = float(chdtrc(careful_degrees.sum(), careful.sum())) if len(rows) else 1.0
        is_rejected = p_values < level
        if p_value < JOINT_LEVEL / len(found):  # Rows can show together what none shows alone.
            is_rejected[p_values.argmin()] = True
        columns = (column.tolist() for column in (rows, statistics, degrees, p_values, is_rejected))
        each = [RowTest(kind, chain.states[x], *rest) for x, *rest in zip(*columns, strict=True)]
        rejected = tuple(test.state for test in each if test.rejected)
        doubtful = tuple(chain.states[x] for x in rows[_in_doubt(own, p_values, is_rejected)].tolist())
        tests.append(ContextTest(kind, float(statistics.sum()), int(degrees.sum()), p_value, rejected, doubtful, each))
    return tests


def _in_doubt(found: _Statistics, p_values: Floats, is_rejected: Mask) -> Mask:
    """Once one row depends on a context, the others must be cleared by their own records."""
    if not is_rejected.any():
        return is_rejected
    statistics, degrees, steps = found.careful_statistics, found.careful_degrees, found.steps
    effect = max((statistics - degrees)[is_rejected].sum(), 0.0) / steps[is_rejected].sum()  # G^2 gains this a step
    may_have_it = chndtr(statistics, degrees, _MILDER * effect * steps) > _CLEARED
    return ~is_rejected & ((p_values < _DOUBT) | may_have_it)


def pooled(tally: Tally, kind: str) -> Tally:
    """With thin contexts joined: periods with the next, and others with each other. Their numbers run over all rows."""
    is_first = (np.diff(tally.sources, prepend=-1) != 0) | (np.diff(tally.contexts, prepend=-1) != 0)
    own = is_first.cumsum() - 1
    sources, totals = tally.sources[is_first], np.bincount(own, tally.counts)
    order = np.arange(len(totals)) if kind == PERIOD else np.lexsort((totals, sources))
    left, joined = np.bincount(sources, totals).tolist(), np.empty(len(totals), np.int64)
    number, row, held = -1, -1, 0.0
    for at, source, total in zip(order.tolist(), sources[order].tolist(), totals[order].tolist(), strict=True):
        if source != row or min(held, left[source], np.inf if kind == PERIOD else total) >= _THIN_CONTEXT:
            number, row, held = number + 1, source, 0.0
        joined[at], held = number, held + total
        left[source] -= total
    size = tally.targets.max(initial=0) + 1
    keys, first, which = np.unique(joined[own] * size + tally.targets, return_index=True, return_inverse=True)
    return Tally(tally.sources[first], *np.divmod(keys, size), np.bincount(which, tally.counts))


def _statistics(tally: Tally, kind: str) -> _Statistics:
    sources, contexts, targets, counts = pooled(tally, kind)
    size = max(sources.max(initial=0), targets.max(initial=0)) + 1
    cells, columns = np.unique(sources * size + targets, return_inverse=True)
    totals, by_context, by_column = (
        np.bincount(sources, counts, size),
        np.bincount(contexts, counts),
        np.bincount(columns, counts),
    )
    expected = by_context[contexts] * by_column[columns] / totals[sources]
    statistics = np.maximum(2 * np.bincount(sources, counts * np.log(counts / expected), size), 0.0)

    context_rows, column_rows = sources[np.diff(contexts, prepend=-1) > 0], cells // size
    heights, widths = np.bincount(context_rows, minlength=size), np.bincount(column_rows, minlength=size)
    rows = np.flatnonzero((heights > 1) & (widths > 1))
    degrees = ((heights - 1) * (widths - 1))[rows]
    by_cell = sparse.csr_array((by_column, (column_rows, np.arange(len(cells)))), (size, len(cells)))
    means = _summed_means(context_rows, by_context / totals[context_rows], by_cell)  # and the margins take one each
    means = np.maximum((means - (heights + widths - 1))[rows], 1.0)
    careful = statistics[rows] * np.minimum(degrees / means, 1.0), np.minimum(degrees, means)
    return _Statistics(rows, statistics[rows], degrees, *careful, totals[rows])


def _summed_means(rows: Ints, shares: Floats, by_column: sparse.csr_array) -> Floats:
    """For each row, the mean of G^2 if its cells were Poisson counts. Contexts of about one size are taken together."""
    sizes = np.c_[rows, np.frexp(shares)[1]]
    alike, which, numbers = np.unique(sizes, axis=0, return_inverse=True, return_counts=True)
    cells = by_column[alike[:, 0]].tocoo()
    expected = cells.data * (np.bincount(which, shares) / numbers)[cells.row]
    means = numbers[cells.row] * np.interp(expected, *_cell_means())
    return np.bincount(alike[cells.row, 0], means, by_column.shape[0])


@cache
def _cell_means() -> tuple[Floats, Floats]:
    """Expected counts, and a cell's mean part in G^2 for each. That rises from 0 to 1.16, and then falls to 1."""
    expected, counts = np.geomspace(1e-9, 100, 200), np.arange(250)[:, None]
    chances = np.exp(xlogy(counts, expected) - expected - gammaln(counts + 1))
    return np.r_[expected, 1e4], np.r_[(2 * chances * xlogy(counts, counts / expected)).sum(axis=0), 1.0]

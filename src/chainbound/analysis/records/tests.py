"""Does a state's next step depend on its context? One likelihood ratio (G^2) test for each row and kind of context."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from chainbound.chain.contexts import PERIOD, Tally, tallies
from chainbound.chain.histories import UNKNOWN
from chainbound.chain.model import Chain
from chainbound.numerics.arrays import Floats, Ints

LEVEL, JOINT_LEVEL = 0.03, 0.02
"""The tests of single rows share the first equally, and those of all rows together share the second. So at most about
their sum is the share of plain chains that have any row rejected."""
_DOUBT = 0.1
"""Once one row depends on a context, others are likely to as well. This much evidence then puts a row in doubt."""
_THIN_CONTEXT = 20  # steps
_THIN_CELL, _INFLATION = 5, 1.2
"""Where under 5 counts are expected, a cell's mean part in G^2 can be up to 1.15 times that of chi-squared."""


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
    """For the rows that can be tested. The `careful` ones allow for thin cells."""

    rows: Ints
    statistics: Floats
    degrees: Ints
    careful_statistics: Floats
    careful_degrees: Floats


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
    for kind, (rows, statistics, degrees, careful, careful_degrees) in found.items():
        p_values = chdtrc(careful_degrees, careful)
        p_value = float(chdtrc(careful_degrees.sum(), careful.sum())) if len(rows) else 1.0
        is_rejected = p_values < level
        if p_value < JOINT_LEVEL / len(found):  # Rows can show together what none shows alone.
            is_rejected[p_values.argmin()] = True
        columns = (column.tolist() for column in (rows, statistics, degrees, p_values, is_rejected))
        each = [RowTest(kind, chain.states[x], *rest) for x, *rest in zip(*columns, strict=True)]
        rejected = tuple(test.state for test in each if test.rejected)
        doubtful = tuple(test.state for test in each if rejected and not test.rejected and test.p_value < _DOUBT)
        tests.append(ContextTest(kind, float(statistics.sum()), int(degrees.sum()), p_value, rejected, doubtful, each))
    return tests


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
    smallest = np.full((2, size), np.inf)
    np.minimum.at(smallest[0], context_rows, by_context)
    np.minimum.at(smallest[1], column_rows, by_column)
    is_thin, degrees = smallest.prod(axis=0) < _THIN_CELL * totals, (heights - 1) * (widths - 1)
    # A cell that expects e counts, far below 1, adds only about 2 e log(1 + 1 / e) to the mean of G^2.
    mean = by_column / heights[column_rows]
    shares = np.maximum(heights[column_rows] * np.minimum(2 * mean * np.log1p(1 / mean), 1) - 1, 1)
    thin_degrees = np.maximum(np.bincount(column_rows, shares, size) - (heights - 1), 2)
    rows = np.flatnonzero((heights > 1) & (widths > 1))
    careful = np.where(is_thin, statistics / _INFLATION, statistics), np.where(is_thin, thin_degrees, degrees)
    return _Statistics(rows, statistics[rows], degrees[rows], careful[0][rows], careful[1][rows])

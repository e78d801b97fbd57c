"""Interval rows from counts of transitions."""

from collections.abc import Hashable, Sequence

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.chain.intervals import checked_rows
from chainbound.errors import InputError
from chainbound.matrices import Entries
from chainbound.rows.table import Rows

MAX_CELLS = 25_000_000


def learned_rows(
    counts: Entries, names: Sequence[Hashable], confidence: float, absorbing: Mask, unseen_possible: bool
) -> tuple[Rows, Rows, Mask]:
    """The rows that hold at a confidence, the rows of observed frequencies, and the states without counts.

    Each cell gets a Clopper-Pearson interval, and the cells share 1 - confidence equally (Bonferroni).
    """
    valid = np.isfinite(counts.values) & (counts.values >= 0)
    counts.refuse(~valid, names, "count", "A count must be finite and at least 0.")
    leaves = absorbing[counts.sources] & (counts.sources != counts.targets)
    counts.refuse(leaves, names, "count", "A state that was seen to leave cannot be declared absorbing.")
    totals = counts.sums(counts.sources)
    unobserved = (totals == 0) & ~absorbing

    cells = _cells(counts, unobserved | (unseen_possible & ~absorbing), absorbing)
    seen, total = cells.values, totals[cells.sources]
    measured = (total > 0) & (np.bincount(cells.sources)[cells.sources] > 1)
    tail = (1 - confidence) / (2 * max(int(measured.sum()), 1))
    lower, upper = np.where(measured | unobserved[cells.sources], 0.0, 1.0), np.ones(len(seen))
    lower[measured], upper[measured] = _binomial_interval(seen[measured], total[measured], tail)

    # A self-loop's interval is taken from its complement, which keeps a rare exit accurate.
    exits = counts._replace(values=counts.values * (counts.sources != counts.targets)).sums(counts.sources)
    looping = cells.sources[measured & (cells.sources == cells.targets) & (seen > total / 2)]
    outflow = np.full((counts.size, 2), np.nan)
    outflow[looping] = np.transpose(_binomial_interval(exits[looping], totals[looping], tail))
    rows = checked_rows(cells._replace(values=lower), cells._replace(values=upper), names, outflow)

    share = np.divide(seen, total, out=absorbing[cells.sources].astype(float), where=total > 0)
    most = np.where(unobserved[cells.sources], 1.0, share)
    frequencies = checked_rows(_non_zero(cells, share), _non_zero(cells, most), names)
    return rows, frequencies, unobserved


def _cells(counts: Entries, open_rows: Mask, absorbing: Mask) -> Entries:
    """The counts of every possible transition: those seen, all of each open row, and absorbing loops."""
    size = counts.size
    if np.count_nonzero(open_rows) * size > MAX_CELLS:
        raise InputError(
            f"{np.count_nonzero(open_rows):,} of {size:,} states may go anywhere, which passes the limit of "
            f"{MAX_CELLS:,} possible transitions. Make unseen transitions impossible, and declare the "
            "states without counts absorbing."
        )
    closed = ~(open_rows | absorbing)[counts.sources]
    anywhere: Ints = (np.flatnonzero(open_rows)[:, None] * size + np.arange(size)).ravel()
    keys = np.concatenate([counts.keys()[closed], anywhere, np.flatnonzero(absorbing) * (size + 1)])
    keys.sort(kind="stable")
    return Entries(size, keys // size, keys % size, counts.spread_over(keys))


def _non_zero(cells: Entries, values: Floats) -> Entries:
    kept = values > 0
    return Entries(cells.size, cells.sources[kept], cells.targets[kept], values[kept])


def _binomial_interval(successes: Floats, trials: Floats, tail: float) -> tuple[Floats, Floats]:
    """The exact interval that misses the probability with chance at most `tail` on either side."""
    from scipy.special import betainccinv, betaincinv  # slow to import, and needed only here

    lower, upper = np.zeros(len(trials)), -np.expm1(np.log(tail) / trials)
    some = successes > 0
    hits, misses = successes[some], np.maximum(trials[some] - successes[some], 0.0)
    lower[some] = betaincinv(hits, misses + 1, tail)
    upper[some] = np.where(misses > 0, betainccinv(hits + 1, misses, tail), 1.0)
    return lower, upper

"""Row sets from counts of transitions."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from chainbound.arguments.matrices import Entries
from chainbound.chain.binomial import binomial_interval
from chainbound.chain.intervals import checked_rows
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import DOWN, UP, outward
from chainbound.rows.sets import RowSets

MAX_CELLS = 1_000_000
"""Beyond this many possible transitions, each row's unseen ones are pooled."""

_Interval = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Learner:
    """Exact binomial intervals, or with `dirichlet` the imprecise Dirichlet model of that prior strength."""

    counts: Entries
    names: Sequence[Hashable]
    absorbing: Mask
    unseen_possible: bool
    allowed: Entries | None
    confidence: float
    dirichlet: float | None

    def __post_init__(self) -> None:
        counts, names = self.counts, self.names
        valid = np.isfinite(counts.values) & (counts.values >= 0)
        counts.refuse(~valid, names, "count", "A count must be finite and at least 0.")
        leaves = self.absorbing[counts.sources] & (counts.sources != counts.targets)
        counts.refuse(leaves, names, "count", "A state that was seen to leave cannot be declared absorbing.")
        if self.allowed is not None:
            barred = ~np.isin(counts.keys(), self.allowed.keys()) & ~self.absorbing[counts.sources]
            counts.refuse(barred, names, "count", "That transition is not allowed. Allow it, or correct the count.")
            if (stranded := self.unobserved & (self.allowed.sums(self.allowed.sources) == 0)).any():
                raise InputError(f"No transition is allowed from {names[stranded.argmax()]!r}. Declare it absorbing.")

    @property
    def unobserved(self) -> Mask:
        return (self.counts.sums(self.counts.sources) == 0) & ~self.absorbing

    @property
    def pools(self) -> bool:
        return self.allowed is None and int(self._open_rows.sum()) * self.counts.size > MAX_CELLS

    def sets(self) -> tuple[RowSets, RowSets]:
        """The learned rows, and those of the observed frequencies."""
        counts, unobserved, cells = self.counts, self.unobserved, self._cells()
        totals, widths = counts.sums(counts.sources), np.bincount(cells.sources)
        pooled = self._open_rows & self.pools
        choices = np.where(pooled, counts.size, widths)
        measured = (totals > 0) & (choices > 1)
        # The cells share the chance of a miss equally (Bonferroni). Pooled rows' missing masses take half of it.
        miss = (1 - self.confidence) / (2 if (pooled & measured).any() else 1)
        interval = cell_interval(miss / (2 * max(int(choices[measured].sum()), 1)), self.dirichlet)

        seen, total, known = cells.values, totals[cells.sources], measured[cells.sources]
        lower, upper = np.where(known | unobserved[cells.sources], 0.0, 1.0), np.ones(len(seen))
        lower[known], upper[known] = interval(seen[known], total[known])
        # A self-loop's interval is taken from its complement, which keeps a rare exit accurate.
        exits = counts._replace(values=counts.values * (counts.sources != counts.targets)).sums(counts.sources)
        looping = cells.sources[known & (cells.sources == cells.targets) & (seen > total / 2)]
        outflow = np.full((counts.size, 2), np.nan)
        outflow[looping] = np.transpose(interval(exits[looping], totals[looping]))
        rows = checked_rows(cells._replace(values=lower), cells._replace(values=upper), self.names, outflow)
        anywhere = np.where(pooled, self._missing_mass(totals, widths, miss / counts.size), 0.0)

        share = np.divide(seen, total, out=self.absorbing[cells.sources].astype(float), where=total > 0)
        most = np.where(unobserved[cells.sources], 1.0, share)
        frequencies = checked_rows(_non_zero(cells, share), _non_zero(cells, most), self.names)
        return RowSets.of_intervals(rows, anywhere), RowSets.of_intervals(
            frequencies, (pooled & unobserved).astype(float)
        )

    @property
    def _open_rows(self) -> Mask:
        return self.unobserved | (self.unseen_possible & ~self.absorbing)

    def _cells(self) -> Entries:
        """The counts of the transitions that get an interval of their own."""
        counts, size, open_rows = self.counts, self.counts.size, self._open_rows
        loops = self.absorbing | (self.unobserved & self.pools)
        keys: list[Ints] = [counts.keys(), np.flatnonzero(loops) * (size + 1)]
        if self.allowed is not None:
            keys.append(self.allowed.keys()[open_rows[self.allowed.sources]])
        elif not self.pools:
            keys.append((np.flatnonzero(open_rows)[:, None] * size + np.arange(size)).ravel())
        merged = np.sort(np.concatenate(keys), kind="stable")
        merged = merged[np.diff(merged, prepend=-1) > 0]
        return Entries(size, merged // size, merged % size, counts.spread_over(merged))

    def _missing_mass(self, totals: Floats, widths: Ints, miss: float) -> Floats:
        """The most probability that all of a row's unseen transitions have together.

        There are fewer than n^k sets of k successors, and N draws stay in one that lacks m with chance
        (1 - m)^N. Each k gets the share 2^-k of `miss`.
        """
        if self.dirichlet is not None:
            return cell_interval(0, self.dirichlet)(np.zeros(len(totals)), totals)[1]
        with np.errstate(divide="ignore"):
            return -np.expm1((np.log(miss) - widths * np.log(2 * len(totals))) / totals)


def checked_confidence(confidence: object) -> float:
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise InputError(f"The confidence is {confidence!r}. Give a number between 0 and 1, such as 0.95.")
    return float(confidence)


def cell_interval(tail: float, strength: float | None) -> _Interval:
    """From successes and trials: the binomial interval, or with a `strength` that of the imprecise Dirichlet model."""
    if strength is None:
        return lambda successes, trials: binomial_interval(successes, trials, tail)
    return lambda successes, trials: (  # a rounding in each sum, and one in the quotient
        np.maximum(outward(successes / (trials + strength), 2, DOWN), 0.0),
        np.minimum(outward((successes + strength) / (trials + strength), 3, UP), 1.0),
    )


def _non_zero(cells: Entries, values: Floats) -> Entries:
    kept = values > 0
    return Entries(cells.size, cells.sources[kept], cells.targets[kept], values[kept])

"""Chains in continuous time, as chains whose steps come at a high rate (uniformisation)."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from chainbound.arguments.matrices import Entries
from chainbound.chain.intervals import checked_rows
from chainbound.numerics.arrays import Floats
from chainbound.rows.table import Rows

_MAX_RATE = 1e300  # keeps a state's sum clear of overflow
_LEAST_NORMAL = np.finfo(float).smallest_normal


class Uniformised(NamedTuple):
    """Rows, and the rates of their steps as in `Chain`. Those are powers of two, so that dividing by them is exact."""

    rows: Rows
    rate: float
    own_rates: Floats | None


def uniformised(
    lower: Entries, upper: Entries, names: Sequence[Hashable], step_rates: Floats | None = None
) -> Uniformised:
    lower, upper = _jumps(lower), _jumps(upper)
    for rates in (lower, upper):
        is_rate = (rates.values >= 0) & (rates.values < _MAX_RATE)
        rates.refuse(~is_rate, names, "rate", "Give a finite rate of at least 0.")
    step_rates = _step_rates(lower, upper) if step_rates is None else step_rates
    for rates in (lower, upper):
        rates.refuse(
            rates.divided(step_rates).values * step_rates[rates.sources] != rates.values,
            names,
            "rate",
            "That is about 1e308 times less than the other rates from that state, or more, and doubles cannot hold "
            "the ratio. Raise it, or leave it out.",
        )
    lower, upper = lower.divided(step_rates), upper.divided(step_rates)
    least, most = lower.sums(lower.sources), upper.sums(upper.sources)
    is_exact = (np.array_equal(lower.keys(), upper.keys()) and np.array_equal(lower.values, upper.values)) | (most == 0)
    # The self-loop takes the rest: as 1 minus the others in a precise row, and otherwise with room to spare.
    outflow = np.where(is_exact[:, None], 1 - (1 - np.c_[least, most]), [0.0, 0.75])
    rate = float(step_rates.max())
    own_rates = None if (step_rates == rate).all() else step_rates
    return Uniformised(rows=checked_rows(lower, upper, names, outflow), rate=rate, own_rates=own_rates)


def nominal_rows(lower: Entries, estimate: Entries, upper: Entries, names: Sequence[Hashable]) -> Rows:
    """Those of exact rates between two bounds, at the bounds' rate of steps."""
    lower, estimate, upper = _jumps(lower), _jumps(estimate), _jumps(upper)
    keys = np.union1d(estimate.keys(), upper.keys())
    least, rates, most = (each.spread_over(keys) for each in (lower, estimate, upper))
    cells = Entries(estimate.size, *np.divmod(keys, estimate.size), rates)
    cells.refuse(~((least <= rates) & (rates <= most)), names, "estimate", "Keep it between its bounds.")
    return uniformised(estimate, estimate, names, _step_rates(lower, upper)).rows


def _jumps(rates: Entries) -> Entries:
    return Entries(rates.size, *(part[rates.sources != rates.targets] for part in rates[1:]))


def _step_rates(lower: Entries, upper: Entries) -> Floats:
    """For each state, at least twice its sum of rates. All share one, unless an entry would then underflow."""
    sums = upper.sums(upper.sources)
    own = np.ldexp(2.0, np.frexp(np.where(sums > 0, sums, sums.max()))[1])
    common = own.max()
    underflows = any((each.values / common < _LEAST_NORMAL).any() for each in (lower, upper))
    return own if underflows else np.full(len(own), common)

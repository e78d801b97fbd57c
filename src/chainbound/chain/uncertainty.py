"""Ways to widen a known matrix into intervals."""

import numpy as np

from chainbound.chain.intervals import self_loops
from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.exact import Sum, new_spill, plus, rounded, sum_of, two_product, two_sum
from chainbound.numerics.kernels import device, kernel, signed
from chainbound.numerics.rounding import TINIEST, UNDERFLOW, beyond, error_of
from chainbound.rows.intervals import receiver_of
from chainbound.rows.kinds.neighbourhood import GIVE_WAY, Uncertainty
from chainbound.rows.table import Rows, loop_of

_SAFE_PRODUCTS = 2.0**-960, 2.0**960
"""Between these, `two_product` neither underflows nor overflows."""


class Relative(Uncertainty):
    """Each probability p may lie anywhere in [p (1 - size), p (1 + size)]."""

    name = "relative"

    @classmethod
    def around(cls, rows: Rows, sizes: Floats) -> tuple[Rows, Mask]:
        is_huge = sizes > _SAFE_PRODUCTS[1]  # every entry then lies in [0, 1]
        return _intervals(rows, factors=sizes * ~is_huge, shifts=is_huge.astype(float))


class Absolute(Uncertainty):
    """Each probability p that is not 0 may lie anywhere in [p - size, p + size]."""

    name = "absolute"

    @classmethod
    def around(cls, rows: Rows, sizes: Floats) -> tuple[Rows, Mask]:
        return _intervals(rows, factors=np.zeros(len(sizes)), shifts=np.minimum(sizes, 1.0))


def _intervals(nominal: Rows, factors: Floats, shifts: Floats) -> tuple[Rows, Mask]:
    """The plain intervals p -+ (factor p + shift) around precise rows."""
    rows = nominal._replace(
        lower=nominal.lower.copy(), upper=nominal.upper.copy(), loop_tails=nominal.loop_tails.copy()
    )
    outflow, spills = np.full((rows.n_nodes, 2), np.nan), (new_spill(), new_spill())
    widths = np.diff(rows.indptr)
    factors, shifts = factors * (widths > 1), shifts * (widths > 1)
    beside_entries = nominal.upper, factors.repeat(widths), shifts.repeat(widths)
    for direction, ends, column in (-1.0, rows.lower, 1), (1.0, rows.upper, 0):
        _fill_plain_ends(*beside_entries, direction, ends)
        _fill_long_sums(nominal, factors, shifts, direction, ends, outflow[:, column], spills)
    sources = rows.sources()
    loops = np.flatnonzero(rows.loop_targets()[sources] == rows.indices)
    loops = loops[~np.isnan(outflow[sources[loops], 0])]
    states = sources[loops]
    rows.loop_tails[states] = 0.0
    # A double holds a small number more finely than 1 minus it. So a self-loop is stated by whichever is smaller.
    by_outflow = _least_positive(*outflow[states].T) < _least_positive(rows.lower[loops], rows.upper[loops])
    loops, states = loops[by_outflow], states[by_outflow]
    ends, rows.loop_tails[states] = self_loops(outflow[states])
    rows.lower[loops], rows.upper[loops] = ends.T
    return rows, np.zeros(rows.n_nodes, bool)


def _least_positive(lower: Floats, upper: Floats) -> Floats:
    return np.where(lower > 0, lower, upper)


@kernel
def _fill_plain_ends(masses: Floats, factors: Floats, shifts: Floats, direction: float, ends: Floats) -> None:
    for i in range(len(masses)):
        factor, shift = direction * factors[i], direction * shifts[i] * (masses[i] > 0)
        nearest, lost, rest = _widened(masses[i], factor, shift, direction)
        ends[i] = _cut(beyond(nearest, lost + rest, direction), direction, abs(factor * masses[i] + shift))


@device
def _widened(mass: float, factor: float, shift: float, direction: float) -> tuple[float, float, float]:
    """mass (1 + factor) + shift as three doubles, the largest first. Either the factor or the shift is 0."""
    product, product_lost = _product(mass, factor, direction)
    total, sum_lost = two_sum(mass, product + shift)
    rest, rest_lost = two_sum(sum_lost, product_lost)
    nearest, lost = two_sum(total, rest)
    return nearest, lost, rest_lost


@kernel
def _fill_long_sums(
    rows: Rows,
    factors: Floats,
    shifts: Floats,
    direction: float,
    ends: Floats,
    outflow: Floats,
    spills: tuple[Floats, Floats],
) -> None:
    """The end of the entry that is 1 minus the others, which a double may not hold, and 1 minus the self-loop's end.

    That entry is the self-loop, unless the loop is too small to take up a rounding.
    """
    spill, mass_spill = spills
    for state in range(len(outflow)):
        start, factor, shift = signed(rows.indptr[state]), direction * factors[state], direction * shifts[state]
        masses, implied = rows.upper[start : rows.indptr[state + 1]], receiver_of(rows, state, rows.upper)
        for i in range(len(masses) if factor or shift else 0):
            is_loop = rows.indices[start + i] == loop_of(rows, state)
            if masses[i] == 0 or not (i == implied or is_loop):
                continue
            mass = sum_of(1.0 if i == implied else masses[i], 0.0)
            for other in range(len(masses) if i == implied else 0):
                mass = plus(mass, 0.0 if other == i else -masses[other], mass_spill)
            nearest, lost, rest = _widened(mass.high, factor, shift, direction)
            radius, tail = abs(factor * masses[i] + shift), mass.low * (1 + factor)
            nearest, side = two_sum(nearest, lost + rest + tail)  # each of the three has at most three roundings
            is_sure = abs(side) > error_of(3) * (abs(lost) + abs(rest) + abs(tail)) + UNDERFLOW
            if is_sure and not (is_loop or mass.spilled):  # which spares most rows the exact sum
                ends[start + i] = _cut(beyond(nearest, side, direction), direction, radius)
                continue
            end = _plus_widened(sum_of(shift, 0.0), mass.high, factor, direction, spill)
            for part in range(mass.spilled + 1):
                end = _plus_widened(end, mass_spill[part - 1] if part else mass.low, factor, direction, spill)
            ends[start + i], end = _probability(end, 1.0, direction, radius, spill)
            if is_loop:
                outflow[state] = _probability(plus(end, -1.0, spill), -1.0, -direction, radius, spill)[0]


@device
def _plus_widened(total: Sum, mass: float, factor: float, direction: float, spill: Floats) -> Sum:
    """Add mass (1 + factor)."""
    product, lost = _product(mass, factor, direction)
    return plus(plus(plus(total, mass, spill), product, spill), lost, spill)


@device
def _product(mass: float, factor: float, direction: float) -> tuple[float, float]:
    """Two doubles whose sum is the product or, where that may underflow, lies past it in the direction."""
    product, lost = two_product(mass, factor)
    may_underflow = (mass != 0) & (factor != 0) & (abs(product) < _SAFE_PRODUCTS[0])
    return product, lost + (direction * 4 * TINIEST if may_underflow else 0.0)


@device
def _probability(total: Sum, sign: float, direction: float, radius: float, spill: Floats) -> tuple[float, Sum]:
    """The sum times the sign, rounded in the direction. Also the sum anew, since its spill has been used."""
    nearest = rounded(total, spill)
    total = plus(total, -nearest, spill)
    end = beyond(sign * nearest, sign * rounded(total, spill), direction)
    return _cut(end, direction, radius), plus(total, nearest, spill)


@device
def _cut(end: float, direction: float, radius: float) -> float:
    """Within [0, 1], and 0 for a lower end that the radius empties by giving way."""
    return 0.0 if end <= (direction < 0) * radius * GIVE_WAY else min(end, 1.0)

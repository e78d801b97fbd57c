"""Decimal text to the nearest double, inside a kernel. The few numbers that are too close to call give NaN."""

from fractions import Fraction

import numpy as np

from chainbound.formats.tables.columns import Column, joined
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.exact import two_product, two_sum
from chainbound.numerics.kernels import device, kernel, signed

ZERO, NINE, _POINT, _MINUS, _PLUS, _E = b"09.-+e"
NEWLINE, SPACE, _OPEN, _CLOSE, _COMMA = b"\n [],"
_RANGE = 250
_CLEARANCE = 1 + 2.0**-30
"""A rest near half an ulp is right to 2^-46 of itself. If this multiple of it rounds away, so does the exact one."""
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** k for k in range(-_RANGE, _RANGE))
    ]
)


def plain_ends(texts: Column) -> Floats:
    """Texts x 2: the ends of each plain number or interval. Both are NaN where a text needs a closer look."""
    ends, data = np.full((len(texts), 2), np.nan), joined(texts, "\n").encode(errors="replace") + b"\n"
    if _fill_ends(np.frombuffer(data, np.uint8), ends) < len(data):  # some text holds a line break
        ends[:] = np.nan
    return ends


@kernel
def _fill_ends(data: Ints, ends: Floats) -> int:
    """Returns how many bytes it has read."""
    at = 0
    for line in range(len(ends)):
        is_negative = data[at] == _MINUS and data[at + 1] != _OPEN
        lower, upper, at = value_at(data, at + signed(is_negative))
        if data[at] == NEWLINE and lower == lower:
            ends[line, 0], ends[line, 1] = (-lower, -upper) if is_negative else (lower, upper)
        while data[at] != NEWLINE:
            at += 1
        at += 1
    return at


@device
def skip_spaces(data: Ints, at: int) -> int:
    while data[np.uint64(at)] <= SPACE and data[np.uint64(at)] != NEWLINE:
        at += 1
    return at


@device
def value_at(data: Ints, start: int) -> tuple[float, float, int]:
    """A number or an interval, and where it ends. The lower end is NaN if the text needs a closer look."""
    if data[start] != _OPEN:
        lower, at = _decimal_at(data, start)
        while data[at] > SPACE:
            lower, at = np.nan, at + 1
        return lower, lower, at
    lower, at = _decimal_at(data, skip_spaces(data, start + 1))
    upper = np.nan
    if data[at] == _COMMA:
        upper, at = _decimal_at(data, skip_spaces(data, at + 1))
    while data[at] != _CLOSE and data[at] != NEWLINE:
        upper, at = np.nan, at + 1
    is_closed = data[at] == _CLOSE
    return lower if is_closed and not np.isnan(upper) else np.nan, upper, at + is_closed


@device
def _decimal_at(data: Ints, at: int) -> tuple[float, int]:
    """The number that starts here, and where it ends."""
    digits = exponent = seen = 0
    in_fraction = False
    while ZERO <= data[np.uint64(at)] <= NINE or (data[np.uint64(at)] == _POINT and not in_fraction):
        byte, at = signed(data[np.uint64(at)]), at + 1
        if byte == _POINT:
            in_fraction = True
        elif digits >= 10**17:
            return np.nan, at
        else:
            digits, exponent, seen = 10 * digits + (byte - ZERO), exponent - in_fraction, seen + 1
    if data[at] | 32 == _E:
        sign, power = 1 - 2 * (data[at + 1] == _MINUS), 0
        at = start = at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
        while ZERO <= data[at] <= NINE and at < start + 4:
            power, at = 10 * power + (signed(data[at]) - ZERO), at + 1
        exponent, seen = exponent + sign * power, seen * (at > start)
    if not seen or abs(exponent) >= _RANGE:
        return np.nan, at
    # The product of two sums of two doubles is right to 2^-100, which nearly always settles the rounding.
    high, scale = float(digits), _POWERS[_RANGE + exponent, 0]
    product, lost = two_product(high, scale)
    nearest, rest = two_sum(product, lost + (high * _POWERS[_RANGE + exponent, 1] + (digits - int(high)) * scale))
    return nearest if nearest + rest * _CLEARANCE == nearest else np.nan, at

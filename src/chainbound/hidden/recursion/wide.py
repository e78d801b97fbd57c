"""The recursion in wide numbers: a mantissa and an exponent each, so that no weight underflows.

In a model that wears out, most weights are far too small for plain doubles at every step. Logs would take an
exponential for each move and a logarithm for each state. Wide numbers take only products and shifts. An exponent is a
whole number in a double, and -inf stands for a weight of 0.
"""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from chainbound.hidden.recursion.registers import local_array
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import finite_kernel, pasted, signed, unsigned

MANTISSA, EXPONENT = 0, 1
"""The first index of an array of wide numbers."""
_LN2, _LN2_HIGH, _LN2_LOW = math.log(2), 0.6931471803691238, 1.9082149292705877e-10  # a multiple of HIGH is exact
_TAYLOR = tuple((1 / math.factorial(k), 1 / math.factorial(k + 1)) for k in range(12, 0, -2))
_BIASED = 2.0**52 + 1023  # adding it leaves a double's exponent field in the low bits
_FRACTION, _ONE = 2**52 - 1, 1023 << 52
_NARROW = 5  # entries in a column
_DRIFT = 8
"""Steps between two normalisations of the mantissas. Meanwhile the exponents need not wait for them.

A step multiplies a mantissa by at least 1/8, and by at most twice the moves into its state. So all stay well in range.
"""
_LOWEST, _FAR, _NEGLIGIBLE = -1.7e308, 2.0**40, 1e-305


class Moves(NamedTuple):
    """A transition matrix, by column."""

    starts: Ints
    sources: Ints
    masses: Floats
    """Wide, 2 x entries."""
    width: tuple[int, ...]
    """If all columns have been padded to a few entries, an item for each: the loops are then compiled for that many."""
    band: tuple[int, ...]
    """One item if each column's sources are the states that lead up to its own, so that none need be looked up."""

    def as_matrix(self, amounts: Floats) -> Floats:
        """From one for each entry."""
        n = len(self.starts) - 1
        places = self.sources * np.int64(n) + np.arange(n).repeat(np.diff(self.starts))
        return np.bincount(places, amounts, n * n).reshape(n, n)


class Tilt(NamedTuple):
    """The factor on the state that was decided on, and how close to the largest weight another must be to tie."""

    mantissa: float
    exponent: float
    tie: float


class Record(NamedTuple):
    """What the steps leave behind, each unless it is empty."""

    decisions: Ints
    weights: Floats
    """Steps x states, normalised. Without `decisions`, only each sequence's last step gets them."""
    shares: Floats
    """Steps x entries: each move's share of the weight that next reaches its target, up to a factor for each target."""


def widened(numbers: Floats) -> Floats:
    mantissas, exponents = np.frexp(numbers)
    return np.array([mantissas, np.where(numbers > 0, exponents, -np.inf)])


def moves_of(size: int, sources: Ints, targets: Ints, masses: Floats) -> Moves:
    counts = np.bincount(targets, minlength=size)
    width = int(counts.max()) if counts.max() <= _NARROW else 0
    if (behind := targets.astype(np.int64) - sources).min() >= 0 and behind.max() < width:
        band = np.zeros((size, width))
        band[targets, width - 1 - behind] = masses
        sources = np.maximum(np.arange(size)[:, None] + np.arange(1 - width, 1), 0).ravel()
        starts = np.arange(size + 1) * width
        return Moves(starts.astype(np.uint32), sources.astype(np.uint32), widened(band.ravel()), (0,) * width, (0,))
    padded = np.arange(size).repeat(np.maximum(width - counts, 0))
    sources, targets, masses = np.r_[sources, padded], np.r_[targets, padded], np.r_[masses, np.zeros(len(padded))]
    order, starts = targets.argsort(kind="stable"), np.r_[0, np.maximum(counts, width).cumsum()]
    return Moves(starts.astype(np.uint32), sources[order].astype(np.uint32), widened(masses[order]), (0,) * width, ())


@pasted
def exp_rest(log: float, exponent: float) -> float:
    """exp(log) / 2**exponent for the nearest exponent, to two ulps. Unlike the library's, it can be vectorised."""
    rest, even, odd = min(max((log - exponent * _LN2_HIGH) - exponent * _LN2_LOW, -1.0), 1.0), 0.0, 0.0
    for first, second in _TAYLOR:  # two chains, which need not wait for each other
        even, odd = even * (rest * rest) + first, odd * (rest * rest) + second
    return 1 + (rest + (rest * rest) * (even + rest * odd))


@pasted
def nearest_exponent(log: float) -> float:
    return np.rint(log * (1 / _LN2))


@pasted
def power_of_two(exponent: float) -> float:
    """For a whole exponent up to 1023. Below -1022 it is 0."""
    return np.int64(np.float64(max(exponent, -1023.0) + _BIASED).view(np.int64) << 52).view(np.float64)


@finite_kernel
def widen(logs: Floats, mantissas: Floats, exponents: Floats) -> None:
    for at in range(len(logs)):
        log = max(logs[at], -1e308)
        exponent = nearest_exponent(log)
        mantissas[at], exponents[at] = exp_rest(log, exponent), exponent if logs[at] > -np.inf else -np.inf


@finite_kernel
def forward(
    size: Sized,
    moves: Moves,
    tilt: Tilt,
    rows: Ints,
    seen: Floats,
    is_last: Mask,
    first: Floats,
    state: Floats,
    record: Record,
) -> tuple[int, float]:
    """Take a step for each of `rows` of the wide likelihoods `seen`, and go back to `first` where a sequence ends.

    `state` has the wide predicted weights in its first two rows, and three rows of room. Returns the first impossible
    step or -1, and the log of the weight that was taken out of the state.
    """
    n, gain = len(size), 0.0
    mantissas, exponents = local_array(size, state[MANTISSA]), local_array(size, state[EXPONENT])
    weighed, raised, plain = local_array(size, state[2]), local_array(size, state[3]), local_array(size, state[4])
    for i in range(n):
        mantissas[i], exponents[i] = state[MANTISSA, i], state[EXPONENT, i]
    for step in range(len(rows)):
        row, top = unsigned(rows[step]), -np.inf
        for i in range(n):
            weighed[i], raised[i] = mantissas[i] * seen[MANTISSA, row, i], exponents[i] + seen[EXPONENT, row, i]
            top = max(top, raised[i])
        if abs(top) > _FAR:
            top, taken = 0.0, _rebase(n, exponents, seen[EXPONENT, row], raised)
            if taken == -np.inf:
                return step, gain
            gain += taken * _LN2
        if len(record.decisions) or is_last[step]:
            total = peak = 0.0
            for i in range(n):
                plain[i] = weighed[i] * power_of_two(raised[i] - top)
                total, peak = total + plain[i], max(peak, plain[i])
            if len(record.weights):
                for i in range(n):
                    record.weights[step, i] = plain[i] / total
            if len(record.decisions):
                decision = n - 1
                for i in range(n - 2, -1, -1):
                    decision = i if plain[i] >= peak * tilt.tie else decision
                record.decisions[step] = decision
                if tilt.exponent or tilt.mantissa < 1:  # else the next step need not wait for this decision
                    for i in range(n):
                        if i == decision:
                            weighed[i], raised[i] = weighed[i] * tilt.mantissa, raised[i] + tilt.exponent
            if is_last[step]:
                gain += top * _LN2 + np.log(total)
                for i in range(n):
                    mantissas[i], exponents[i] = first[MANTISSA, i], first[EXPONENT, i]
                continue
        _move(n, moves, weighed, raised, mantissas, exponents, record.shares, step)
        if step % _DRIFT == _DRIFT - 1 or step + 1 == len(rows):
            _normalise(n, mantissas, exponents)
    for i in range(n):
        state[MANTISSA, i], state[EXPONENT, i] = mantissas[i], exponents[i]
    return -1, gain


@pasted
def _rebase(n: int, exponents: Floats, factors: Floats, raised: Floats) -> float:
    """Add the factors' exponents, less what brings the largest sum to 0, which is returned."""
    common = top = -np.inf  # the common part goes first, since an outlier's huge exponents would swallow the weights
    for i in range(n):
        if exponents[i] > -np.inf:
            common = max(common, factors[i])
    if common > -np.inf:
        for i in range(n):
            raised[i] = exponents[i] + min(factors[i] - common, 0.0)
            top = max(top, raised[i])
        for i in range(n):
            raised[i] -= top
    return common + top


@pasted
def _move(
    n: int,
    moves: Moves,
    weighed: Floats,
    raised: Floats,
    mantissas: Floats,
    exponents: Floats,
    shares: Floats,
    step: int,
) -> None:
    masses = moves.masses
    for j in range(n):
        (first, count), top, total = _column(moves, j), _LOWEST, 0.0
        for k in range(count):
            top = max(top, raised[_source(moves, j, k)] + masses[EXPONENT, unsigned(first + k)])
        for k in range(count):
            entry, source = unsigned(first + k), _source(moves, j, k)
            scale = power_of_two(raised[source] + masses[EXPONENT, entry] - top)
            term = weighed[source] * masses[MANTISSA, entry] * scale
            total += term
            if len(shares):
                shares[step, entry] = term
        mantissas[j], exponents[j] = total, top if top > _LOWEST else -np.inf


@pasted
def _normalise(n: int, mantissas: Floats, exponents: Floats) -> None:
    for j in range(n):
        bits = np.float64(mantissas[j]).view(np.int64)
        mantissas[j] = np.int64(bits & _FRACTION | _ONE).view(np.float64)
        exponents[j] = exponents[j] + ((bits >> 52) - 1023) if bits else -np.inf


@finite_kernel
def backward(size: Sized, moves: Moves, shares: Floats, is_last: Mask, smoothed: Floats, counts: Floats) -> None:
    """Hand each state's smoothed probability back along the moves into it, by their shares, and count those moves.

    These are all probabilities, so whatever underflows here is too small to matter later.
    """
    n = len(size)
    for step in range(len(shares) - 1, -1, -1):
        if is_last[step]:
            continue
        now, later, parts = local_array(size, smoothed[step]), smoothed[step + 1], shares[step]
        for i in range(n):
            now[i] = 0.0
        for j in range(n):
            if later[j] > _NEGLIGIBLE:  # which also keeps out subnormal numbers, since they are slow
                (first, count), total = _column(moves, j), 0.0
                for k in range(count):
                    total += parts[unsigned(first + k)]
                scale = later[j] * (1 / total)
                for k in range(count):
                    entry = unsigned(first + k)
                    flow = parts[entry] * scale
                    now[_source(moves, j, k)] += flow
                    counts[entry] += flow
        for i in range(n):
            smoothed[step, i] = now[i]


@pasted
def _column(moves: Moves, j: int) -> tuple[int, int]:
    """Its first entry, and how many it has."""
    if len(moves.width):
        return j * len(moves.width), len(moves.width)
    return signed(moves.starts[j]), signed(moves.starts[j + 1]) - signed(moves.starts[j])


@pasted
def _source(moves: Moves, j: int, k: int) -> int:
    """Of a column's entry number k."""
    if len(moves.band):
        return unsigned(max(j + k + 1 - len(moves.width), 0))
    return unsigned(moves.sources[unsigned(_column(moves, j)[0] + k)])

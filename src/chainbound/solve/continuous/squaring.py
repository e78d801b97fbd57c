"""Exact rates on few nodes, however stiff: the matrix of a short span of time, squared until it covers all.

No term is negative, so a squaring only doubles a relative error. Two doubles a number leave room for some fifty of
them.
"""

import math
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_sum
from chainbound.numerics.kernels import kernel, signed
from chainbound.numerics.rounding import UNIT, Enclosure
from chainbound.numerics.twofold import matrix_product, plus_product, twofold, twofold_error
from chainbound.runtime.workers import checkpoint
from chainbound.solve.continuous.generator import Generator

_TERMS = 16  # of the series for a short span
PRODUCTS = _TERMS + 20
"""About so many products of matrices are needed, and one more for each doubling of the time."""


class Flow:
    """Takes the values under exact rates to those some time later. One more node, of value 1, pays the amounts."""

    def __init__(self, generator: Generator) -> None:
        size = len(generator.final) + 1
        self._half_step, self._known = np.zeros((2, size, size)), dict[float, Floats]()
        _fill_half_step(generator, self._half_step)

    def matrix(self, span: float, short: float) -> Floats:
        """The span is halved until it is `short`. Those on the way are kept."""
        if span not in self._known:
            half = self.matrix(span / 2, short) if span > short else None
            checkpoint("Squaring the matrix for %.0e steps", span)
            self._known[span] = self._series(span) if half is None else matrix_product(half, half)
        return self._known[span]

    def _series(self, span: float) -> Floats:
        """It leaves out the paths with _TERMS half steps or more."""
        identity = np.eye(self._half_step.shape[1])
        total = np.zeros_like(self._half_step)
        for chance in _chances(2 * span).T[::-1]:
            total = matrix_product(self._half_step, total, chance[:, None, None] * identity)
        return total


def by_squaring(generator: Generator, means: Floats) -> Enclosure:
    """Times x live nodes, for a generator without a negative amount. Underflow is left to the caller."""
    final = twofold(np.append(generator.final, 1.0)[:, None])
    values, roundings = np.empty((len(means), generator.live)), np.empty((len(means), 1))
    for at, mean in enumerate(means.tolist()):
        # By Chernoff's bound, more half steps than this have a chance that underflows. They are spread evenly over the
        # short spans, whatever the path. So the share of any value that the series leaves out is at most that of the
        # paths with _TERMS in one span: spans (most / spans)^_TERMS / _TERMS!.
        most = 4 * mean + 1500
        spans = 2.0 ** math.ceil(math.log2(16 * most))
        left_out = spans * (most / spans) ** _TERMS / math.factorial(_TERMS)
        # Each short span has the error of its products, and as much again in their factors. Squarings add less.
        error = 2 * (_TERMS + 1) * spans * twofold_error(max(len(generator.final) + 2, 2 * generator.width()))
        values[at] = matrix_product(Flow(generator).matrix(mean, mean / spans), final)[0, : generator.live, 0]
        roundings[at] = 1 + 2 * math.expm1(error + left_out) / UNIT  # twice, which covers the reciprocal too
    return Enclosure(values, values).widened(roundings)


@lru_cache(64)
def _chances(mean: float) -> Floats:
    """Poisson's, for 0 to _TERMS - 1 steps."""
    none, exact = Fraction(Context(prec=40).exp(Decimal(-mean))), Fraction(mean)
    return twofold(np.array([none * exact**steps / math.factorial(steps) for steps in range(_TERMS)]))


@kernel
def _fill_half_step(generator: Generator, matrix: Floats) -> None:
    """Half of each node's mass stays, so nothing cancels in the diagonal."""
    indptr, targets, _, rates, tolls, costs, _, _ = generator
    payer = len(costs)
    matrix[0, payer, payer] = 1.0
    for node in range(payer):
        matrix[0, node, node], matrix[0, node, payer] = 1.0, costs[node] / 2
        for edge in range(signed(indptr[node]), signed(indptr[node + 1])):
            toll = tolls[edge] if len(tolls) else 0.0
            for column, amount in (signed(targets[edge]), 0.5), (signed(node), -0.5), (signed(payer), toll / 2):
                before = matrix[0, node, column], matrix[1, node, column]
                high, low = plus_product(before, (rates[edge], 0.0), (amount, 0.0))
                matrix[0, node, column], matrix[1, node, column] = two_sum(high, low)

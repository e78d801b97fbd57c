"""Proposes how the values go on over a long span of time. Nothing here needs to be right for a bound to hold."""

from functools import lru_cache

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.exact import two_sum
from chainbound.numerics.twofold import matrix_product
from chainbound.solve.continuous.generator import Generator
from chainbound.solve.continuous.squaring import Flow
from chainbound.solve.continuous.trajectories import DEGREE

_SHORT = 1 / 64  # steps; the series for a span this short is right to two doubles
_KEPT_FLOWS = 4
_TIE = 1e-28  # a gain below this share of the values is rounding


class Flows:
    """On few nodes: the exact values under the rates that are best at the start of the span."""

    def __init__(self, generator: Generator) -> None:
        self._generator, self._sources = generator, generator.sources()
        self._flow_for = lru_cache(_KEPT_FLOWS)(self._new_flow)

    def __call__(self, values: Floats, span: float) -> tuple[Generator, Floats]:
        (high, low), generator = values, self._generator
        gains = generator.gains(high) + (low[generator.targets] - low[self._sources])
        fixed, flow = self._flow_for((gains > _TIE * np.abs(high[self._sources])).tobytes())
        matrix, samples = flow.matrix(span / DEGREE, _SHORT), [np.c_[values, [1.0, 0.0]][..., None]]
        for _ in range(DEGREE):
            samples.append(matrix_product(matrix, samples[-1]))
        return fixed, np.stack(samples, axis=1)[:, :, :-1, 0]

    def _new_flow(self, is_fast: bytes) -> tuple[Generator, Flow]:
        fixed = self._generator.with_rates(np.frombuffer(is_fast, bool))
        return fixed, Flow(fixed)


class OneMode:
    """Once a chain has mixed, its values all move along one `shape`, at a speed that changes by `growth` a step."""

    def __init__(self, generator: Generator, values: Floats, shape: Floats) -> None:
        self._fixed, self._shape = generator.with_rates(generator.gains(values) > 0), shape
        unpaid = self._fixed._replace(tolls=np.empty(0), costs=0 * shape)
        self.growth = self._speed(unpaid, shape)

    def __call__(self, values: Floats, span: float) -> tuple[Generator, Floats]:
        times = np.linspace(0, span, DEGREE + 1)
        with np.errstate(all="ignore"):
            ways = self._speed(self._fixed, values[0]) * (
                np.expm1(self.growth * times) / self.growth if self.growth else times
            )
            moves = matrix_product(
                np.array([ways, 0 * ways])[..., None], np.array([self._shape, 0 * self._shape])[:, None]
            )
            high, lost = two_sum(values[0], moves[0])
            return self._fixed, np.array(two_sum(high, lost + values[1] + moves[1]))

    def _speed(self, generator: Generator, values: Floats) -> float:
        """The multiple of the shape that the equation gives at most nodes."""
        slopes, moves = generator.costs + generator.by_node(generator.upper * generator.gains(values)), self._shape != 0
        with np.errstate(all="ignore"):
            return float(np.median(slopes[moves] / self._shape[moves])) if moves.any() else 0.0

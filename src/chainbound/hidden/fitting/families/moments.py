"""Weighted moments of points with gaps, about each state's mean."""

from dataclasses import dataclass

import numpy as np

from chainbound.hidden.emissions.gaussian import partial_steps
from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.kernels import device, reordering_kernel
from chainbound.runtime.workers import run_each, spans

_BLOCK = 256  # steps
_NEGLIGIBLE = 1e-120  # of a block's weight; far less than counts as no data


@dataclass(frozen=True)
class Moments:
    """For each state, the weighted sums of 1, of the distance from its mean, and of that distance's outer square."""

    totals: Floats
    shifts: Floats
    squares: Floats


class Points:
    """Steps x features, sorted by which features they have."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self.patterns = partial_steps(points, np.unique(np.flatnonzero(np.isnan(points)) // points.shape[1]))
        """The steps that have some features but not all, and which they have."""

    def moments(self, weights: Floats, means: Floats, covariances: Floats, is_diagonal: bool) -> Moments:
        """Gaps count as they are expected under these means and covariances. `is_diagonal` spares the products."""
        (n, width), weights, means = means.shape, np.ascontiguousarray(weights), means.copy()

        def summed(span: tuple[int, int]) -> Floats:
            sums, room = np.zeros((n, width + 1, width + 1)), np.empty((2 * width + 3, _BLOCK))
            _add_moments(self._points, weights, span, means, is_diagonal, sums, room)
            return sums

        work = weights.size * width * (4 if is_diagonal else 2 * width)
        sums = np.sum(run_each(summed, spans(len(weights), work), size=weights.size), axis=0)
        found = Moments(sums[:, -1, -1], sums[:, -1, :-1], sums[:, :-1, :-1])
        for steps, there in self.patterns:
            centred, hidden = _completed(self._points[steps] - means[:, None], there, covariances)
            weighted, totals = centred * weights[steps].T[:, :, None], weights[steps].sum(axis=0)
            found.totals[:] += totals
            found.shifts[:] += weighted.sum(axis=1)
            found.squares[:] += centred.mT @ weighted + totals[:, None, None] * hidden
        return found


def _completed(centred: Floats, there: Mask, covariances: Floats) -> tuple[Floats, Floats]:
    """For each state: the points with each gap at its conditional mean, and the covariance that this hides."""
    slopes = np.linalg.solve(covariances[:, there][:, :, there], covariances[:, there])
    return centred[:, :, there] @ slopes, covariances - covariances[:, :, there] @ slopes


@reordering_kernel
def _add_moments(
    points: Floats,
    weights: Floats,
    span: tuple[int, int],
    means: Floats,
    is_diagonal: bool,
    sums: Floats,
    room: Floats,
) -> None:
    """Of the points without gaps. The last row of each state's `sums` gets the shifts and the total."""
    width = points.shape[1]
    for low in range(span[0], span[1], room.shape[1]):
        count = min(room.shape[1], span[1] - low)
        rows, block, whole, weight, weighted = points[low:], weights[low:], room[-3], room[-2], room[-1]
        whole[:] = 1.0
        for a in range(width):  # turned, so that the inner loops run over steps
            values = room[width + a]
            for step in range(count):
                is_gap = np.isnan(rows[step, a])
                values[step], whole[step] = 0.0 if is_gap else rows[step, a], 0.0 if is_gap else whole[step]
        for i in range(len(means)):
            total = 0.0
            for step in range(count):
                weight[step] = block[step, i] * whole[step]
                total += weight[step]
            if total < _NEGLIGIBLE:
                continue
            sums[i, -1, -1] += total
            for a in range(width):
                values, centred, mean, shift, square = room[width + a], room[a], means[i, a], 0.0, 0.0
                for step in range(count):
                    distance = _difference(values[step], mean)
                    part = weight[step] * distance
                    shift, square = shift + part, square + part * distance
                for step in range(0 if is_diagonal else count):
                    centred[step] = _difference(values[step], mean)
                    weighted[step] = weight[step] * centred[step]
                sums[i, -1, a] += shift
                sums[i, a, a] += square
                for b in range(0 if is_diagonal else a):
                    other, product = room[b], 0.0
                    for step in range(count):
                        product += weighted[step] * other[step]
                    sums[i, a, b] = sums[i, b, a] = sums[i, a, b] + product


@device
def _difference(value: float, mean: float) -> float:
    """Apart from its caller, which may reorder sums: that would bring back the cancellation that centring avoids."""
    return value - mean

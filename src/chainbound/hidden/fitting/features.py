"""What each feature of the observations is like: its range, and the least step between its values."""

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.kernels import kernel

_SAME = 1e-13  # values that are this close, relatively, differ only by rounding
_SAMPLE, _GLANCE = 10_000, 100  # steps that are looked at first


def ranges(points: Floats) -> tuple[Floats, Floats]:
    """For each feature, its least and its greatest value. Without any, they are inf and -inf."""
    lows, highs = np.full(points.shape[1], np.inf), np.full(points.shape[1], -np.inf)
    _widen_ranges(np.require(points, float, ["C", "W"]), lows, highs)
    return lows, highs


@kernel
def _widen_ranges(points: Floats, lows: Floats, highs: Floats) -> None:
    for point in points:
        for i in range(len(lows)):
            lows[i] = point[i] if point[i] < lows[i] else lows[i]
            highs[i] = point[i] if point[i] > highs[i] else highs[i]


def resolutions(points: Floats) -> Floats:
    """For each feature, the least step between its values, or inf if it never varies."""
    found = _least_steps(points[:: 1 + len(points) // _SAMPLE])
    if (is_flat := found == np.inf).any():
        found[is_flat] = _least_steps(points[:, is_flat])
    return found


def constant_features(points: Floats) -> Mask:
    """Those that hold one value, up to rounding, or none."""
    is_flat = _least_steps(points[:: 1 + len(points) // _GLANCE]) == np.inf
    is_flat[is_flat] = resolutions(points[:, is_flat]) == np.inf
    return is_flat


def _least_steps(points: Floats) -> Floats:
    values = np.sort(points.T.copy())
    steps = np.diff(values)
    return np.asarray(np.where(steps > _SAME * np.abs(values[:, 1:]), steps, np.inf).min(axis=1, initial=np.inf))

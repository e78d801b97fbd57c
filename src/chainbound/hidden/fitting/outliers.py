"""Lone readings that lie absurdly far from all the others, such as a logger's 999999."""

import numpy as np

from chainbound.hidden.fitting.features import ranges
from chainbound.numerics.arrays import Floats, Ints, Mask

_TAIL, _FAR = 0.01, 10  # the bulk leaves out that share at each end, and an outlier is that many bulks beyond it
_FEWEST, _SAMPLE = 20, 5_000
_FEW, _RARE = 5, 0.001  # more far readings than both this number and this share are no accident


def outliers_among(points: Floats, states: Ints | None = None) -> Mask:
    """Steps x features: the outliers among all the points, or among those of each state. A state of -1 is unknown."""
    found = np.zeros(points.shape, bool)
    if states is None:
        lows, highs = np.transpose([_bulk(column) for column in points.T])
        for feature in np.flatnonzero(_beyond(np.array(ranges(points)), lows, highs).any(axis=0)):
            found[:, feature] = _lone(points[:, feature], lows[feature], highs[feature])
        return found
    for state in range(states.max() + 1):
        steps = np.flatnonzero(states == state)
        found[steps] = outliers_among(points[steps])
    return found


def _bulk(values: Floats) -> tuple[float, float]:
    """The range of nearly all values, or NaN where too few differ to tell."""
    sample = np.sort(values[:: 1 + len(values) // _SAMPLE])
    sample = sample[~np.isnan(sample)]
    tail = int(np.ceil(_TAIL * len(sample)))
    is_telling = len(sample) >= _FEWEST and sample[tail] < sample[-1 - tail]
    return (sample[tail], sample[-1 - tail]) if is_telling else (np.nan, np.nan)


def _lone(values: Floats, low: float, high: float) -> Mask:
    far = _beyond(values, low, high)
    lasting = values[1:-1][far[:-2] & far[1:-1] & far[2:]]  # three in a row are a state
    far = _beyond(values, lasting.min(initial=low), lasting.max(initial=high))
    return far & (np.count_nonzero(far) <= max(_FEW, _RARE * len(values)))


def _beyond(values: Floats, low: Floats | float, high: Floats | float) -> Mask:
    with np.errstate(over="ignore"):
        return (values < low - _FAR * (high - low)) | (values > high + _FAR * (high - low))

"""Short names for arrays and their types."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_CACHE_LINE = 128  # bytes, on the processors with the longest


def unshared(shape: int | tuple[int, int], dtype: type = float, *, fill: float | None = None) -> Any:
    """An array that shares no cache line with another. Two threads that write to one line hold each other up."""
    size, margin = math.prod(shape) if isinstance(shape, tuple) else shape, _CACHE_LINE // np.dtype(dtype).itemsize
    array: Any = np.empty(size + 2 * margin, dtype)[margin:-margin].reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array


def keys_of(sources: Ints, targets: Ints) -> Ints:
    """One number for each pair, which sorts as the pairs do."""
    return sources.astype(np.int64) << 32 | targets

"""Probabilities that come in float32 or float16, and so sum to 1 only to that type's digits."""

from typing import Any

import numpy as np

from chainbound.numerics.arrays import Floats

Precision = np.finfo | None
"""The floating type that numbers came in, if it is narrower than a double."""


def precision_of(*given: Any) -> Precision:
    """The narrowest floating type among arrays, sparse matrices, Series, frames and lists of them."""
    names = " ".join(name for values in given for name in _type_names(values)).lower()
    return next((np.finfo(name) for name in ("float16", "float32") if name in names), None)


def rounded_sums(sums: Floats, widths: Any, precision: Precision) -> Floats:
    """What to divide each row by: its sum if only this type's rounding keeps that from 1, and otherwise 1."""
    if precision is None:
        return np.ones_like(sums)
    # Each entry was rounded once, and so was any sum that it was divided by. Both types are summed in float32.
    slack = float(precision.eps) + widths * (float(np.finfo(np.float32).eps) + float(precision.smallest_subnormal))
    return np.where(np.abs(sums - 1) <= slack, sums, 1.0)


def _type_names(values: Any) -> set[str]:
    if isinstance(values, list | tuple):
        if set(map(type, values)) <= {float, int, np.float64}:
            return set()
        return {name for item in values for name in _type_names(item)}
    if isinstance(values, np.ndarray) and values.dtype == float:  # a type's name takes long to find
        return set()
    types = [values.dtype] if hasattr(values, "dtype") else getattr(values, "dtypes", ())
    return set(map(str, set(types)))

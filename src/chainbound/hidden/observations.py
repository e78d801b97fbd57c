"""Observations and true states as users hold them: lists, arrays, and pandas or Polars objects."""

from collections.abc import Hashable, Iterable
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainbound.arguments.alignment import labels_of, whole_if_possible
from chainbound.arguments.checks import is_missing
from chainbound.errors import InputError

Observations = NDArray[Any]

END_TO_END = "Put several sequences end to end, and give their lengths."


def as_numbers(observations: Any, first_step: int) -> Observations:
    """An array in which NaN is missing."""
    if isinstance(observations, np.ma.MaskedArray):
        observations = np.ma.filled(observations.astype(float), np.nan)
    if isinstance(observations, list) and set(map(type, observations)) == {float, NoneType}:
        return np.array(observations, float)
    array = _as_array(observations, "The observations")
    if array.dtype.kind in "iuf":
        return array.astype(float) if array.dtype == np.float16 else array
    if array.dtype.kind in "mM":
        raise InputError(f"The observations are times ({array.dtype}). Give numbers, in a unit of your choice.")
    items = array.ravel().tolist()
    for at, item in enumerate(items):
        if not (isinstance(item, Real | Decimal | np.bool_) or is_missing(item)):
            step = first_step + at // (array.size // len(array))
            remedy = END_TO_END if _is_sequence(item) else "Give numbers, or None where one is missing."
            raise InputError(f"The observation at step {step} is {item!r:.60}. {remedy}")
    return np.array([np.nan if is_missing(item) else item for item in items], dtype=float).reshape(array.shape)


def as_names(values: Any, what: str) -> list[Any]:
    """One symbol or state a step, with None where it is missing."""
    if isinstance(values, np.ndarray | list | tuple | str):
        items = values.tolist() if isinstance(values, np.ndarray) and values.ndim else values
    else:
        items = values.to_list() if hasattr(values, "to_list") else _as_array(values, what).tolist()
    if isinstance(items, np.ndarray):
        raise _no_sequence(values, what)
    if set(map(type, items)) <= {str, int, NoneType}:
        return list(items)
    names = [item[0] if _is_row_of_one(item) else item for item in items]
    if not all(issubclass(kind, Hashable) for kind in set(map(type, names))):
        step = next(at for at, name in enumerate(names) if not isinstance(name, Hashable))
        raise InputError(f"{what}: step {step} is {names[step]!r:.60}. Give one value a step. {END_TO_END}")
    return [None if is_missing(name) else name for name in names]


def distinct(names: Iterable[Any]) -> list[Hashable]:
    """The names that occur, sorted if they can be. Whole numbers are names like any other."""
    found = (name.item() if isinstance(name, np.generic) else name for name in dict.fromkeys(names))
    return sorted(
        (whole_if_possible(name) for name in found if name is not None),
        key=lambda name: (0, name) if isinstance(name, int | float) else (1, str(name)),
    )


def check_same_steps(observations: Any, true_states: Any) -> None:
    """Steps go by position, so two Series must not show that their rows are in different orders."""
    ours, theirs = labels_of(observations), labels_of(true_states)
    if ours and theirs and ours != theirs and set(ours) == set(theirs) and list(ours) != list(theirs):
        raise InputError(
            "The true states have the observations' index, in another order. Put both in the order of time."
        )


def _as_array(values: Any, what: str) -> Observations:
    if hasattr(values, "collect"):
        raise InputError(f"{what} are a {type(values).__name__}, which holds no values yet. Call its collect().")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} are ragged. {END_TO_END}") from None
    if not array.ndim:
        raise _no_sequence(values, what)
    return array


def _no_sequence(values: Any, what: str) -> InputError:
    return InputError(f"{what} are {values!r:.60}. Give a list, an array, a Series or a frame, with one row a step.")


def _is_row_of_one(item: Any) -> bool:
    return len(item) == 1 if isinstance(item, list) else isinstance(item, np.ndarray) and item.shape == (1,)


def _is_sequence(item: Any) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str)

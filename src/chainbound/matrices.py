"""From the matrices that users hold (nested lists, NumPy, SciPy, DataFrames) to checked entries."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.arrays import Floats, Ints, Mask
from chainbound.errors import InputError

Matrix = Any
"""Nested lists, a NumPy array, a SciPy sparse matrix or a DataFrame. Rows are source states."""


class Entries(NamedTuple):
    """The non-zero entries of a square matrix, sorted by row and then by column."""

    size: int
    sources: Ints
    targets: Ints
    values: Floats

    def keys(self) -> Ints:
        return self.sources.astype(np.int64) * self.size + self.targets

    def dense(self) -> Floats:
        matrix = np.zeros((self.size, self.size))
        matrix[self.sources, self.targets] = self.values
        return matrix

    def sums(self, along: Ints) -> Floats:
        """The sum for each row or each column, given `sources` or `targets`."""
        return np.bincount(along, self.values, self.size).astype(float)

    def spread_over(self, keys: Ints) -> Floats:
        """The values at a sorted superset of the keys."""
        values = np.zeros(len(keys))
        values[np.searchsorted(keys, self.keys())] = self.values
        return values

    def refuse(self, wrong: Mask, names: Sequence[Hashable], what: str, remedy: str) -> None:
        """Raise for the first wrong entry, if there is one."""
        if wrong.any():
            at = int(wrong.argmax())
            source, target = names[self.sources[at]], names[self.targets[at]]
            raise InputError(f"The {what} from {source!r} to {target!r} is {self.values[at]}. {remedy}")


def frame_names(matrix: Matrix) -> Sequence[Hashable] | None:
    """The state names that a DataFrame carries, or None."""
    if not hasattr(matrix, "columns"):
        return None
    rows = list(getattr(matrix, "index", ()))
    unnamed = rows == list(range(len(rows))) and set(rows) != set(matrix.columns)
    return list(matrix.columns) if unnamed else rows


def entries_of(matrix: Matrix, order: Iterable[Hashable] | None = None) -> Entries:
    """A square matrix's entries. A DataFrame is aligned by name, in `order` if that has the same names."""
    if hasattr(matrix, "columns"):
        matrix = _aligned(matrix, order)
    try:
        array = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        array = array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"A matrix needs rows of real numbers, all of one length: {error}") from None
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.shape[0]:
        raise InputError(f"The matrix has shape {array.shape}. Give one row and one column for each state.")
    if not sparse.issparse(array):
        sources, targets = np.nonzero(array)
        return Entries(len(array), sources, targets, array[sources, targets])
    rows = sparse.csr_array(array)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    size = rows.shape[0]
    return Entries(size, np.repeat(np.arange(size, dtype=np.int32), np.diff(rows.indptr)), rows.indices, rows.data)


def _aligned(frame: Any, order: Iterable[Hashable] | None) -> Any:
    names = list(frame_names(frame) or ())
    if len(frame) != len(frame.columns):
        return frame
    columns = {str(name): position for position, name in enumerate(frame.columns)}
    if list(frame.columns) == list(range(len(names))) and set(frame.columns) != set(names):
        columns = {str(name): position for position, name in enumerate(names)}
    for name in names:
        if str(name) not in columns:
            raise InputError(f"The row {name!r} has no column. Give rows and columns the same names.")
    wanted = list(order) if order is not None and set(order) == set(names) else names
    rows = {name: position for position, name in enumerate(names)}
    return np.asarray(frame)[np.ix_([rows[name] for name in wanted], [columns[str(name)] for name in wanted])]

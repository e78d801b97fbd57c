"""From the matrices that users hold (nested lists, NumPy, SciPy, DataFrames) to checked entries."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from chainbound.arguments.alignment import (
    are_positions,
    by_name,
    labels_of,
    matches,
    names_among,
    order_of,
    whole_if_possible,
)
from chainbound.arguments.precision import Precision, rounded_sums
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask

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

    def rounded_sums(self, precision: Precision) -> Floats:
        """Each row's sum if only the rounding of a narrow floating type keeps it from 1, and otherwise 1."""
        return rounded_sums(self.sums(self.sources), np.bincount(self.sources, minlength=self.size), precision)

    def divided(self, by_row: Floats) -> Entries:
        return self._replace(values=self.values / by_row[self.sources])

    def spread_over(self, keys: Ints) -> Floats:
        """The values at a sorted superset of the keys."""
        values = np.zeros(len(keys))
        values[np.searchsorted(keys, self.keys())] = self.values
        return values

    def refuse(
        self, wrong: Mask, names: Sequence[Hashable], what: str, remedy: str, rows: Sequence[Hashable] | None = None
    ) -> None:
        """Raise for the first wrong entry, if there is one. The `rows` may have names of their own."""
        if wrong.any():
            at = int(wrong.argmax())
            source, target = (rows or names)[self.sources[at]], names[self.targets[at]]
            raise InputError(f"The {what} from {source!r} to {target!r} is {self.values[at]}. {remedy}")


def frame_names(matrix: Matrix) -> Sequence[Hashable] | None:
    """The state names that a frame carries, or None. If only its rows or its columns are named, the others follow."""
    rows, columns = labels_of(matrix, 0), labels_of(matrix, 1)
    if rows is None or columns is None or are_positions(rows, columns):
        if (names := names_among(columns)) and _starts_with_names(matrix, names):
            raise InputError(
                f"The column {names[0]!r} holds the names of the rows. Make it the index, or leave it out and put the "
                "rows in the order of the columns."
            )
        return names
    return None if isinstance(rows, range) and isinstance(columns, range) else list(rows)


def _starts_with_names(frame: Any, columns: Sequence[Hashable]) -> bool:
    """Whether the first column lists the others, as after `reset_index` or a pivot in Polars."""
    title, *others = columns
    if isinstance(frame, list | tuple) or len(others) < 2 or not isinstance(title, str) or title.isdecimal():
        return False
    first = [str(whole_if_possible(cell)) for cell in np.ravel(frame[title]).tolist()]
    return len(set(first)) == len(first) and None not in matches(others, first)


def real_matrix(matrix: Matrix) -> Any:
    """A copy in doubles, sparse if the matrix is."""
    try:
        array = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are of the type {array.dtype}")
        return array.astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"A matrix needs rows of real numbers, all of one length: {error}") from None


def entries_of(matrix: Matrix, order: Iterable[Hashable] | None = None) -> Entries:
    """A square matrix's entries. A frame is aligned by name, and put in `order`, which must have the same names."""
    names = frame_names(matrix)
    array = real_matrix(matrix if names is None else by_name(matrix, names, "The matrix's columns", 1, "row"))
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.shape[0]:
        raise InputError(f"The matrix has shape {array.shape}. Give one row and one column for each state.")
    labels = names or labels_of(matrix)
    if labels and order is not None and (places := order_of(labels, list(order), "The matrix")):
        array = array[np.ix_(places, places)]
    if not sparse.issparse(array):
        sources, targets = np.nonzero(array)
        return Entries(len(array), sources, targets, array[sources, targets])
    rows = sparse.csr_array(array)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    size = rows.shape[0]
    return Entries(size, np.repeat(np.arange(size, dtype=np.int32), np.diff(rows.indptr)), rows.indices, rows.data)


def entries_over(matrix: Matrix, states: Sequence[Hashable]) -> Entries:
    """The entries of a further matrix over states that are known."""
    entries = entries_of(matrix, states)
    if entries.size != len(states):
        raise InputError(f"A matrix has {entries.size} states where {len(states)} are expected. Make them agree.")
    return entries

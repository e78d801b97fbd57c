"""The cells of one column: a list, or in a long table a Polars Series, which spares an object for each cell."""

from typing import Any

import numpy as np
lazy import polars as pl

from chainbound.formats.choices import coded
from chainbound.numerics.arrays import Ints

type Column = Any
"""A list of text, or a Series."""


class Gathered:
    """A column that comes cell by cell from single rows, and in pieces from runs."""

    def __init__(self) -> None:
        self._pieces: list[Any] = [[]]

    def append(self, cell: Any) -> None:
        self._pieces[-1].append(cell)

    def extend(self, piece: Any) -> None:
        self._pieces += piece, []

    def texts(self) -> Column:
        return end_to_end(self._pieces)

    def numbers(self) -> Ints:
        return np.concatenate(self._pieces, dtype=int, casting="unsafe")


def end_to_end(columns: list[Column]) -> Column:
    if all(isinstance(column, list) for column in columns):
        return [cell for column in columns for cell in column]
    return pl.concat([pl.Series(column, dtype=pl.String) for column in columns])


def joined(column: Column, separator: str = "") -> str:
    return separator.join(column) if isinstance(column, list) else str(column.str.join(separator).item())


def holds(column: Column, part: str) -> bool:
    """Whether any cell has this text in it."""
    return part in "".join(column) if isinstance(column, list) else bool(column.str.contains(part, literal=True).any())


def coded_cells(column: Column) -> tuple[list[str], Ints]:
    """The different cells, in the order of their coming, and the place of each cell among those."""
    if isinstance(column, list):
        return coded(column)
    differs = column.ne_missing(column.shift()).to_numpy()  # a sorted column needs few of its cells looked up
    heads = column.filter(differs)
    firsts = heads.to_frame("cell").with_row_index().select(pl.first("index").over("cell")).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts), dtype=firsts.dtype)
    codes = (is_first.cumsum() - 1).take(firsts)
    return heads.filter(is_first).to_list(), codes.repeat(np.diff(np.flatnonzero(differs), append=len(column)))

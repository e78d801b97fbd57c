"""The one table of typed cells that text, workbooks and frames all become."""

import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from chainbound.arguments.checks import is_missing
from chainbound.errors import InputError, listing
from chainbound.formats.options import flag
from chainbound.formats.tables.numbers import Number, Seconds, looks_like_number

HEAD_ROWS, _HEAD_CELLS = 200, 50_000
_BLOCK = 500_000


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def at(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Run(NamedTuple):
    """Rows on consecutive lines, all of one width, and none of them like the titles. They are held by column."""

    lines: range
    columns: list[Any]
    """Polars Series of text."""

    def rows(self) -> Iterator[Row]:
        return map(Row, self.lines, map(list, zip(*self.columns, strict=True)), strict=True)

    def is_filled(self, *columns: int) -> bool:
        """Whether these have no empty cell."""
        return not any((self.columns[at] == "").any() for at in columns)


class Table:
    """Rows of cells, which can be read any number of times."""

    trusted_marks = ""
    """The marks that text such as 1.234 or 1,234 may be taken to use in the English way."""
    has_header = False
    """Whether the first row surely holds titles."""
    index_width = 0
    """How many of the first columns were a frame's index."""
    is_crosstab = False
    """Whether a program tabulated it, so that names that differ are no misspellings."""
    precision = 0.0
    """The relative rounding of its numbers, if they are narrower than doubles."""

    def all_rows(self) -> Iterable[Row]:
        """Blank ones too."""
        raise NotImplementedError

    def all_parts(self, titles: Collection[str]) -> Iterable[Row | Run]:
        """The same rows, and where it is faster, many at a time."""
        return self.all_rows()

    def parts(self, header: Row) -> Iterator[Row | Run]:
        """As `rows` below a header, and many at a time."""
        parts = self.rows() if self.has_header else one_table(self.all_parts(header.cells), None)
        return (part for part in parts if isinstance(part, Run) or (part.line > header.line and any(part.cells)))

    def rows(self, below: Row | None = None) -> Iterator[Row]:
        """Those that hold anything."""
        first = 0 if below is None else below.line
        return (row for row in one_table(self.all_rows(), None) if row.line > first and any(row.cells))

    @cached_property
    def head(self) -> list[Row]:
        """The first rows, from which the layout is recognised."""
        head, cells = list[Row](), 0
        for row in islice(self.rows(), HEAD_ROWS):
            head.append(row)
            if (cells := cells + len(row.cells)) > _HEAD_CELLS and len(head) > 10:
                break
        return head

    @cached_property
    def header(self) -> Row:
        """The first row that is about as full as the fullest. Any above it are captions."""
        widest = max(row.filled for row in self.head)
        is_indexed = (
            len(self.head[0].cells) == widest == 2 and not self.head[0].cells[0]
        )  # a Series, as pandas saves it
        return next(
            row for row in self.head if self.has_header or is_indexed or row.filled >= max(widest - 1, min(widest, 2))
        )

    def sample(self, header: Row) -> list[Row]:
        return [row for row in self.head if row.line > header.line and row.cells != header.cells]

    def titles(self, header: Row) -> list[str]:
        """With an empty one for the row numbers, to which R gives none."""
        return [""] * has_row_numbers(header, self.sample(header)) + header.cells

    def blocks(self, header: Row, columns: Sequence[int], times: int | None) -> Iterator[Any]:
        """The rows below the header, in Polars frames: see `block_of`. The column of `times` keeps its type."""
        rows, width = self.rows(header), len(self.titles(header))
        while part := list(islice(rows, _BLOCK)):
            yield block_of(part, columns, width, times)


class ListedTable(Table):
    def __init__(self, rows: Iterable[Row], trusted_marks: str = "") -> None:
        self._rows, self.trusted_marks = list(rows), trusted_marks

    def all_rows(self) -> Iterable[Row]:
        return self._rows


def cell_of(value: Any) -> str:
    """A value from a workbook or a frame. A missing one is an empty cell."""
    if isinstance(value, str):
        return value.strip() if value.isascii() else unicodedata.normalize("NFC", value.strip())
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, float | Integral | Real | Decimal):
        return "" if isinstance(value, Real) and math.isnan(value) else Number(str(value).removesuffix(".0"))
    if is_missing(value):
        return ""
    if isinstance(value, timedelta):
        return Seconds(cell_of(value.total_seconds()))
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return str(value.date())
    return str(value)


def block_of(rows: list[Row], columns: Sequence[int], width: int, times: int | None = None) -> Any:
    """A Polars frame with each row's `line`, and a column of text for each of these, named by its number."""
    for row in rows:
        if any(row.cells[width:]):
            raise ragged(row, width)
    block = {"line": pl.Series([row.line for row in rows], dtype=pl.Int32)}
    for column in columns:
        cells = [row.at(column) for row in rows]
        kinds = set(map(type, filter(None, cells))) if column == times else set()
        block[str(column)] = pl.Series(list(map(str, cells)), dtype=pl.String)
        if kinds in ({Number}, {Seconds}):
            numbers = block[str(column)].cast(pl.Float64, strict=False)
            block[str(column)] = numbers if kinds == {Number} else (numbers * 1e6).round().cast(pl.Duration("us"))
    return pl.DataFrame(block)


def one_table[Part: Row | Run](rows: Iterable[Part], number: int | None) -> Iterator[Part]:
    """The rows of the only table, or of the one with this number. Another starts with similar titles, after a gap."""
    titles, current, after_gap, has_values = set[str](), 1, False, False
    for part in rows:
        row = part if isinstance(part, Row) else Row(part.lines[-1], [column[-1] for column in part.columns])
        filled = row.filled
        if filled > 1 and (after_gap or not titles):
            words = {cell.casefold() for cell in row.cells if cell and not looks_like_number(cell)}
            is_similar = len(words & titles) >= max(len(titles) / 2, min(len(titles), 2))
            if titles and is_similar and len(words) >= filled / 2 and has_values:
                current += 1
                if number is None:
                    raise InputError(
                        f"Line {row.line} starts a second table. Choose one with {flag('table')}: 1, 2, ..."
                    )
            titles = titles or words
        has_values = has_values or (filled > 1 and row.line < 1000 and any(map(looks_like_number, row.cells)))
        after_gap = filled <= 1
        if current == (number or 1):
            yield part
    if number is not None and not 1 <= number <= current:
        raise InputError(f"{flag('table')} is {number}, and there are {current}. Count them from 1.")


def rows_left_by(take_whole: Callable[[Run], bool], parts: Iterable[Row | Run]) -> Iterator[Row]:
    """The single rows, and those of each run that is not taken whole. None is blank."""
    for part in parts:
        if isinstance(part, Row):
            yield part
        elif not take_whole(part):
            yield from (row for row in part.rows() if any(row.cells))


def has_row_numbers(header: Row, body: Sequence[Row]) -> bool:
    """Whether the rows start with a column of numbers that has no title, as R writes them."""
    return (
        all(len(row.cells) == len(header.cells) + 1 and looks_like_number(row.cells[0]) for row in body)
        and len({row.cells[0] for row in body}) == len(body)
        and any(row.cells[-1] for row in body)
    )


def column_at(name: object, titles: list[str]) -> int:
    found = [at for at, title in enumerate(titles) if title == cell_of(name)]
    found = found or [at for at, title in enumerate(titles) if title.casefold() == cell_of(name).casefold()]
    if len(found) != 1:
        raise InputError(f"{len(found)} columns are named {name!r}. Choose one of {listing(titles, 12)}.")
    return found[0]


def columns_in(span: object, titles: list[str]) -> range:
    """The column of that name, or all from the first to the last of `first:last`."""
    is_name = not isinstance(span, str) or span.casefold() in map(str.casefold, titles)
    ends = [span] if is_name else str(span).split(":")
    first, last = (column_at(end, titles) for end in (ends[0], ends[-1]))
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)


def ragged(row: Row, width: int) -> InputError:
    return InputError(
        f"Line {row.line} has {len(row.cells)} cells where the header has {width}. Give one for each column, and "
        "put quotation marks around any that holds a comma."
    )

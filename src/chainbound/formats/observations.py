"""Observations in a table or a stream of lines: one step a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from chainbound.errors import InputError, listing
from chainbound.formats.numbers import Spelling, looks_like_number
from chainbound.formats.table import Row, delimiter_of, ragged, rows_of
from chainbound.formats.text import FilePath, lines_of, naming, read_text
from chainbound.hidden.emissions import Categorical
from chainbound.hidden.model import HMM

_Lines = Callable[[], Iterable[str]]
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


class Reading(NamedTuple):
    """One row of a table of observations."""

    line: int
    observation: Any
    """A symbol, a number or a list of numbers, with None for each that is missing."""
    extras: list[str]
    """The cells of the other columns asked for."""


def read_observations(
    source: FilePath | Iterable[str], hmm: HMM, *, columns: Sequence[str] = (), extras: Sequence[str] = ()
) -> Iterator[Reading]:
    """The observations for `hmm` in a file, or in lines that are read only as they are needed.

    `columns` names those that hold the observation, unless the table has no others.
    """
    if isinstance(source, str) or not isinstance(source, Iterable):
        with naming(source):
            text = read_text(source).rstrip("\r\n")
            delimiter = delimiter_of(list(islice(lines_of(text), 200)))
            yield from _Reader(hmm, columns, extras).readings(lambda: lines_of(text), delimiter, whole=True)
    else:
        lines = iter(source)
        first = next(lines, "").lstrip("\ufeff")
        yield from _Reader(hmm, columns, extras).readings(lambda: chain([first], lines), delimiter_of([first]), False)


class _Reader:
    def __init__(self, hmm: HMM, columns: Sequence[str], extras: Sequence[str]) -> None:
        self._columns, self._extras = list(columns), list(extras)
        self._width = hmm.emission.width or len(hmm.states)
        self._is_scalar = hmm.emission.width == 1
        self._symbols = (
            {str(name): name for name in hmm.emission.symbols} if isinstance(hmm.emission, Categorical) else {}
        )

    def readings(self, lines: _Lines, delimiter: str, whole: bool) -> Iterator[Reading]:
        """`lines()` gives the lines, and may be called again if they are a `whole` file."""
        alone = self._width == 1 and not self._extras
        if whole and delimiter in ", " and alone and self._is_one_column(list(islice(lines(), 200)), delimiter):
            delimiter = ";"
        rows = rows_of(lines(), delimiter, blank=True)
        header, first = self._start(rows, lines if whole else None, delimiter)
        if first is None:
            return
        # R gives its column of row numbers no title.
        shift = int(header is not None and len(first.cells) == len(header.cells) + 1 and first.cells[0].isdecimal())
        width = len((header or first).cells) + shift
        chosen, others = ([at + shift for at in group] for group in self._positions(header, first))
        rest = (row for row in rows_of(lines(), delimiter) if row.line >= first.line) if whole else [first]
        cells = ((row.line, row.cells[at]) for row in rest for at in chosen if at < len(row.cells))
        spelling = Spelling(() if self._symbols else cells, delimiter if whole else ",")
        single = (header or first).filled == 1
        for row in chain([first], rows):
            if not row.filled and not (single or len(row.cells) == width == self._width):
                continue
            if header is not None and row.cells == header.cells:
                continue  # the header again, where files were joined
            if any(row.cells[width:]) or (row.filled and len(row.cells) <= max(chosen + others)):
                raise ragged(row, width)
            values = [self._value(row.cells[at] if row.filled else "", spelling, row.line) for at in chosen]
            yield Reading(row.line, values[0] if self._is_scalar else values, [row.cells[at] for at in others])

    def _is_one_column(self, lines: list[str], delimiter: str) -> bool:
        """Whether the delimiter is none: a decimal comma under a lone title, or a space in a title or a symbol."""
        if delimiter == " ":
            return any(" " not in line.strip() or line.strip() in self._symbols for line in lines if line.strip())
        return "," not in lines[0] and all(map(self._is_value, map(str.strip, lines[1:])))

    def _start(self, rows: Iterator[Row], lines: _Lines | None, delimiter: str) -> tuple[Row | None, Row | None]:
        """The header, if there is one, and the first row of data. Titles above them are skipped."""
        widest = max((row.filled for row in islice(rows_of(lines(), delimiter), 30)), default=0) if lines else 0
        wanted = {name.casefold() for name in self._columns + self._extras}
        header = None
        for row in rows:
            if header is not None and (row.filled or header.filled == 1):
                return header, row
            if row.filled and not wanted and all(map(self._is_value, row.cells)):
                return None, row
            if row.filled >= max(widest - 1, 1) and (row.filled >= min(widest, 2) or not row.cells[0]):
                header = row
        return header, None

    def _positions(self, header: Row | None, first: Row) -> tuple[list[int], list[int]]:
        titles = header.cells if header else [str(at + 1) for at in range(len(first.cells))]
        others = [_position(name, titles) for name in self._extras]
        chosen = [_position(name, titles) for name in self._columns]
        chosen = chosen or [at for at, title in enumerate(titles) if title and at not in others]
        if len(chosen) != self._width:
            raise InputError(
                f"An observation has {self._width} value{'s' * (self._width > 1)}, and the columns are "
                f"{listing([titles[at] for at in chosen], 12)}. Choose with --column, from a line of titles."
            )
        return chosen, others

    def _is_value(self, cell: str) -> bool:
        return cell in self._symbols or cell.casefold() in _MISSING or looks_like_number(cell)

    def _value(self, cell: str, spelling: Spelling, line: int) -> Any:
        if cell in self._symbols:
            return self._symbols[cell]
        if cell.casefold() in _MISSING:
            return None
        number = "-inf" if cell.casefold() == "-inf" else spelling.plain(cell)
        if number is not None and "/" not in number:
            if not self._symbols:
                return float(number)
            if f"{float(number):.17g}" in self._symbols:
                return self._symbols[f"{float(number):.17g}"]
        expected = f"one of the symbols {listing(list(self._symbols), 12)}" if self._symbols else "a number"
        raise InputError(f"Line {line}: the observation is {cell[:60]!r}. Give {expected}, or NA where it is missing.")


def _position(name: str, titles: list[str]) -> int:
    found = [at for at, title in enumerate(titles) if title == name]
    found = found or [at for at, title in enumerate(titles) if title.casefold() == name.casefold()]
    if len(found) != 1:
        raise InputError(f"{len(found)} columns are named {name!r}. Choose one of {listing(titles, 12)}.")
    return found[0]

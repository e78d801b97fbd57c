"""Observations in a table or a stream of lines: one step a row."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from chainbound.errors import InputError, listing
from chainbound.formats.tables.cells import Row, Run, Table, column_at, columns_in, has_row_numbers, one_table, ragged
from chainbound.formats.tables.columns import coded_cells, holds
from chainbound.formats.tables.dialect import LONE_COLUMN, TextTable, delimiter_of, parts_of, rows_of, uncommented
from chainbound.formats.tables.frames import is_frame
from chainbound.formats.tables.names import MISSING
from chainbound.formats.tables.numbers import Spelling, looks_like_number
from chainbound.formats.tables.sources import name_of, open_table
from chainbound.formats.text import FilePath, lines_of, naming
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.ending import running_part
from chainbound.hidden.model import HMM
from chainbound.numerics.arrays import Floats, Ints


class Reading(NamedTuple):
    """One row of a table of observations."""

    line: int
    observation: Any
    """A symbol, a number or a list of numbers, with None for each that is missing."""
    extras: list[str]
    """The cells of the other columns asked for."""


class Readings(NamedTuple):
    """Some rows of such a table, by column."""

    lines: Sequence[int] | Ints
    observations: list[Any] | Floats
    """Many numbers may come as an array, in which NaN is missing."""
    extras: list[list[str]]
    titles: Sequence[str] = ()
    """Of the observation's columns, if the table or the caller names them."""

    def each(self) -> Iterator[Reading]:
        extras = map(list, zip(*self.extras, strict=True) if self.extras else repeat((), len(self.lines)))
        lines = self.lines.tolist() if isinstance(self.lines, np.ndarray) else self.lines
        rows = zip(lines, _listed(self.observations), extras, strict=True)
        return map(tuple.__new__, repeat(Reading), rows, strict=False)


def _listed(observations: list[Any] | Floats) -> Any:
    if isinstance(observations, list):
        return observations
    gaps = np.isnan(observations)
    return (np.where(gaps, np.array(None), observations) if gaps.any() else observations).tolist()


def read_observations(
    source: FilePath | Iterable[str] | Any,
    model: HMM | Literal["categorical", "gaussian", "poisson"],
    *,
    columns: Sequence[str] = (),
    extras: Sequence[str] = (),
    sheet: str | int | None = None,
    table: int | None = None,
) -> Iterator[Reading]:
    """The observations in a file or a DataFrame, or in lines that are read only as they are needed.

    They are for a model, or for a kind of emission that is still to be fitted. `columns` names those that
    hold the observation, unless the table has no others or the model names them as features. `first:last` is a range
    of columns, and a table without titles has the columns 1, 2 and so on.
    """
    return chain.from_iterable(map(Readings.each, readings_in(source, model, columns, extras, sheet, table)))


def readings_in(
    source: Any,
    model: HMM | str,
    columns: Sequence[str],
    extras: Sequence[str],
    sheet: str | int | None,
    table: int | None,
) -> Iterator[Readings]:
    """As `read_observations`, and from a file many rows at a time."""
    reader = _Reader(model, list(columns), list(extras))
    if isinstance(source, str) or is_frame(source) or not isinstance(source, Iterable):
        with naming(name_of(source)):
            opened = open_table(source, sheet)
            if isinstance(opened, TextTable):
                lines = lines_of(text := opened.text.rstrip("\r\n"))
                yield from reader.of_lines(list(islice(lines, 200)), lines, table, text)
            else:
                yield from reader.readings(opened, list(islice(opened.all_rows(), 200)), opened.all_rows(), table)
    else:
        lines, start = iter(source), []
        for line in lines:
            start.append(line.lstrip("\ufeff"))
            if uncommented(start[-1:]) or not line.strip():
                break
        yield from reader.of_lines(start, lines, table)


class _Reader:
    def __init__(self, model: HMM | str, columns: list[str], extras: list[str]) -> None:
        self._columns, self._extras, self._takes_any_text = columns, extras, model == "categorical"
        self._symbols: dict[str, Any] = {}
        self._titles: list[str] = []  # once they are found
        self._chosen: list[str] = []
        self._asked = {*map(str, extras), *(end for span in columns for end in str(span).split(":"))}
        self._takes_any_width, self._may_be_scalar = model == "gaussian" and bool(columns), True
        self._width, self._features = len(columns) if self._takes_any_width else 1, list[str]()
        if isinstance(model, str):
            return
        emission = running_part(model.emission)
        self._width, self._may_be_scalar = emission.width or len(model.states), emission.width == 1
        if isinstance(features := getattr(emission, "features", None), tuple):
            self._features = list(map(str, features))
        if isinstance(emission, Categorical):
            self._symbols = {str(name): name for name in emission.symbols}

    def of_lines(self, start: list[str], rest: Iterator[str], number: int | None, text: str = "") -> Iterator[Readings]:
        """The layout is found from the lines at the `start`: many of a file's `text`, or one of a stream's."""
        delimiter, table, lines = self._delimiter(uncommented(start)), Table(), chain(start, rest)
        table.trusted_marks = {",": ".,", ";": ""}.get(delimiter, ".")
        in_runs = text and number is None
        parts = parts_of(text, delimiter, self._titles) if in_runs else rows_of(enumerate(lines, 1), delimiter)
        sample = list(islice(parts, len(uncommented(start))))
        return self.readings(table, [row for row in sample if isinstance(row, Row)], chain(sample, parts), number)

    def readings(
        self, table: Table, sample: list[Row], whole: Iterable[Row | Run], number: int | None
    ) -> Iterator[Readings]:
        parts = iter(whole) if table.has_header else one_table(whole, number)
        rows, sample = (part for part in parts if isinstance(part, Row)), [row for row in sample if row.filled]
        if self._takes_any_text:  # a title is what does not come again
            self._symbols = {
                cell: str(cell) for row in sample[1:] for cell in row.cells if cell.casefold() not in MISSING
            }
        widest = max((row.filled for row in sample[:30]), default=0)
        header, first = (next(rows), next(rows, None)) if table.has_header else self._head(rows, widest)
        if first is None:
            return
        shift = int(header is not None and has_row_numbers(header, [first]))
        width = len((header or first).cells) + shift
        chosen, others = ([at + shift for at in group] for group in self._positions(header, first, table.index_width))
        trusted = table.trusted_marks

        def spelling_of(rows: Iterable[Row]) -> Spelling:
            cells = ((row.line, cell) for row in rows for at, cell in enumerate(row.cells) if at in chosen)
            return Spelling(() if self._symbols else cells, trusted)

        spelling = spelling_of(row for row in sample if row.line >= first.line)
        last, titles = max(chosen + others), header.cells if header else None
        self._titles += titles or []
        blank_is_a_step = not others and (table.has_header or width in (1, self._width))
        for part in chain([first], parts):
            if (
                isinstance(part, Run)
                and len(part.columns) == width
                and (blank_is_a_step or part.is_filled(0))
                and (values := self._whole_columns(part, chosen, spelling))
            ):
                yield self._gathered(part.lines, values, [part.columns[at].to_list() for at in others])
                continue
            for row in part.rows() if isinstance(part, Run) else [part]:
                line, cells = row
                is_a_step = blank_is_a_step and (table.has_header or width == 1 or len(cells) == width)
                if not ((filled := any(cells)) or is_a_step):
                    continue
                if cells == titles and not table.has_header:
                    continue  # the header again, where files were joined
                if len(cells) != width and (any(cells[width:]) or (filled and len(cells) <= last)):
                    raise ragged(row, width)
                if not spelling.is_shown and not self._symbols and not "".join(cells).isdecimal():
                    spelling = spelling_of([row])
                values = [[self._value(cells[at] if filled else "", spelling, line)] for at in chosen]
                yield self._gathered([line], values, [[str(cells[at])] for at in others])

    def _gathered(self, lines: Sequence[int], values: list[Any], extras: list[list[str]]) -> Readings:
        if len(values) == 1 and self._may_be_scalar:
            observations = values[0]
        elif isinstance(values[0], np.ndarray):
            observations = np.column_stack(values)
        else:
            observations = list(map(list, zip(*values, strict=True)))
        return Readings(lines, observations, extras, self._chosen)

    def _whole_columns(self, run: Run, chosen: list[int], spelling: Spelling) -> list[Any] | None:
        """None if a cell needs its line for a message, or may show the decimal mark."""
        try:
            return [self._whole_column(run.columns[at], spelling) for at in chosen]
        except InputError:
            return None

    def _whole_column(self, cells: Any, spelling: Spelling) -> list[Any] | Floats:
        def values_of(cells: Any) -> list[Any]:
            different, codes = coded_cells(cells)
            values = np.fromiter((self._value(cell, spelling, 0) for cell in different), object)
            return values[codes].tolist()

        if self._symbols or self._takes_any_text:
            return values_of(cells)
        if not spelling.is_shown and (holds(cells, ".") or holds(cells, ",")):
            raise InputError("The decimal mark is not known yet.")
        numbers = spelling.quickly_plain(cells)[1][:, 0].copy()
        if (odd := np.isnan(numbers)).any():
            numbers[odd] = values_of(cells.filter(odd))
        return numbers

    def _delimiter(self, lines: list[str]) -> str:
        """In a lone column, a space belongs to a title or a symbol, and a comma below the title to a number."""
        found = delimiter_of(lines)
        if self._width > 1 or self._extras:
            return found
        if found == " ":
            words, names = lines[0].split() if lines else [], {*self._asked, *self._features}
            has_columns = bool(names) and (not names.isdisjoint(words) or all(map(str.isdecimal, names)))
            return found if has_columns and len(words) > 1 else LONE_COLUMN
        lone = found == "," and lines and "," not in lines[0] and all(map(self._is_value, map(str.strip, lines[1:])))
        return LONE_COLUMN if lone else found

    def _head(self, rows: Iterator[Row], widest: int) -> tuple[Row | None, Row | None]:
        """The header, if there is one, and the first row of data. Titles above them are skipped."""
        header = None
        for row in rows:
            if header is not None and (row.filled or max(len(row.cells), 1) == len(header.cells)):
                return header, row
            if row.filled and all(map(self._is_value, row.cells)) and not self._holds_titles(row.cells):
                return None, row
            if row.filled >= max(widest - 1, 1) and (row.filled >= min(widest, 2) or not row.cells[0]):
                header = row
        return header, None

    def _holds_titles(self, values: list[str]) -> bool:
        """Whether a first row of values is a header: the columns asked for are no positions, or it names them."""
        are_positions = all(name.isdecimal() and 0 < int(name) <= len(values) for name in self._asked)
        names_them = bool(self._asked) and self._asked <= set(values) and len(set(values)) == len(values)
        return not are_positions or (names_them and all(map(str.isdecimal, values)))

    def _positions(self, header: Row | None, first: Row, index_width: int) -> tuple[list[int], list[int]]:
        titles = header.cells if header else [str(at + 1) for at in range(len(first.cells))]
        others = [column_at(name, titles) for name in self._extras]
        chosen = [at for span in self._columns for at in columns_in(span, titles)]
        chosen = chosen or [at for at, title in enumerate(titles) if title and at >= index_width and at not in others]
        if self._features and {*map(str.casefold, self._features)} <= {titles[at].casefold() for at in chosen}:
            chosen = [column_at(name, titles) for name in self._features]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"The columns {listing(self._columns, 12)} overlap. Name each one once.")
        self._width = len(chosen) if self._takes_any_width else self._width
        self._chosen = [str(titles[at]) for at in chosen] if header or self._columns else []
        if len(chosen) != self._width:
            raise InputError(
                f"An observation has {self._width} value{'s' * (self._width > 1)}, and the columns are "
                f"{listing([titles[at] for at in chosen], 12)}. Choose with --column, from a line of titles."
            )
        return chosen, others

    def _is_value(self, cell: str) -> bool:
        return cell in self._symbols or cell.casefold() in MISSING or looks_like_number(cell)

    def _value(self, cell: str, spelling: Spelling, line: int) -> Any:
        if cell in self._symbols:
            return self._symbols[cell]
        if cell.casefold() in MISSING:
            return None
        if self._takes_any_text:
            return str(cell)
        number = "-inf" if cell.casefold() == "-inf" else spelling.plain(cell)
        if number is not None and "/" not in number:
            if not self._symbols:
                return float(number)
            if f"{float(number):.17g}" in self._symbols:
                return self._symbols[f"{float(number):.17g}"]
        expected = f"one of the symbols {listing(list(self._symbols), 12)}" if self._symbols else "a number"
        raise InputError(f"Line {line}: the observation is {cell[:60]!r}. Give {expected}, or NA where it is missing.")

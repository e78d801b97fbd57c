"""How numbers, names and tables are shown: in a terminal, in a notebook, and as DataFrames."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from html import escape
from typing import Any, NamedTuple

lazy from rich.cells import cell_len

from chainbound.runtime.extras import optional

_DIGITS = 6
_ROUNDINGS = {"lower": ROUND_FLOOR, "upper": ROUND_CEILING}
_MOST_ROWS, MOST_COLUMNS = 30, 12
_GAP = "..."


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a name cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def cell_text(value: object, title: str = "") -> str:
    """A number in few digits, rounded outward if its `title` ends in lower or upper. None and NaN are unknown."""
    if not isinstance(value, float):
        return "?" if value is None else printable(str(value))
    if (side := title.rpartition("_")[2]) in _ROUNDINGS:
        value = float(Context(_DIGITS, _ROUNDINGS[side]).create_decimal_from_float(value))
    return "?" if math.isnan(value) else f"{value:.{_DIGITS}g}"


def rounded_outward(lower: float, upper: float) -> str:
    """A range that contains the one given, in as many digits as its width justifies."""
    return f"[{rounded_within(lower, lower, upper, ROUND_FLOOR)}, {rounded_within(upper, lower, upper, ROUND_CEILING)}]"


def rounded_within(value: float, lower: float, upper: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """A number from a range, down to the second digit of the range's width. It keeps from two to six digits."""
    digits, width = _DIGITS if math.isnan(upper - lower) or lower == upper else 2, upper - lower
    if 0 < width < math.inf and 0 < abs(value) < math.inf:
        digits = min(max(2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(width)), 2), _DIGITS)
    return cell_text(float(Context(digits, rounding).create_decimal_from_float(float(value))))


def aligned(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """A table's lines, never cut or wrapped: the first column on the left, and the rest on the right."""
    lines = [list(map(cell_text, row, columns, strict=False)) for row in [columns, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        yield "  ".join([line[0] + gaps[0], *map(str.__add__, gaps[1:], line[1:], strict=False)]).rstrip()


def html_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell_text(cell))}</{tag}>" for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line('th', columns)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


class Named(Sequence[Any]):
    """A column of names, each looked up only when it is needed."""

    def __init__(self, names: Sequence[Any], positions: Any) -> None:
        self._names, self._positions = names, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, at: Any) -> Any:
        return self._names[self._positions[at]]


class Table(NamedTuple):
    title: str
    columns: dict[str, Any]
    """One that is None is left out."""
    keys: int = 0
    """How many of the first columns name a row."""

    def present(self) -> dict[str, Any]:
        return {name: column for name, column in self.columns.items() if column is not None}


class Tabular:
    """A model or a result that shows as a table."""

    def _table(self, brief: bool) -> Table:
        """If `brief`, without what takes long to find."""
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The whole table as a pandas DataFrame, at full precision."""
        table = self._table(brief=False)
        data = {name: list(each) if isinstance(each, Named) else each for name, each in table.present().items()}
        frame = optional("pandas", "pandas", "to_frame").DataFrame(data)
        return frame.set_index(list(data)[: table.keys]) if table.keys else frame

    def __repr__(self) -> str:
        title, names, rows = self._excerpt()
        return "\n".join([printable(title), *(aligned(names, rows) if rows else ())])

    def _repr_html_(self) -> str:
        title, names, rows = self._excerpt()
        table = html_table(names, rows) if rows else ""
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>{table}</div>'

    def _excerpt(self) -> tuple[str, list[str], list[list[str]]]:
        table = self._table(brief=True)
        given = list(table.present().items())
        shown, length = given[:MOST_COLUMNS], len(given[0][1]) if given else 0
        more = [_GAP] * (len(given) > len(shown))
        places = range(length) if length <= _MOST_ROWS else [*range(10), None, *range(length - 10, length)]
        rows = [[_GAP if at is None else cell_text(column[at], name) for name, column in shown] + more for at in places]
        return table.title, [name for name, _ in shown] + more, rows


class Records[Record](Tabular, list[Record]):
    """A list of named tuples that shows as a table."""

    def __init__(self, title: str, records: Iterable[Record]) -> None:
        super().__init__(records)
        self.title = title

    def _table(self, brief: bool) -> Table:
        rows = [self._cells(record) for record in self]
        return Table(self.title, {name: [row[name] for row in rows] for name in (rows[0] if rows else ())})

    def _cells(self, record: Any) -> dict[str, Any]:
        return record._asdict()


def whole_table(result: Tabular) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The titles and the rows, in plain Python values."""
    columns = result._table(brief=False).present()
    plain = (each.tolist() if hasattr(each, "tolist") else each for each in columns.values())
    return list(columns), list(zip(*plain, strict=True))

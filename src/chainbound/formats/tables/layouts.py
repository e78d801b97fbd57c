"""Where a table keeps its transitions: in a square matrix, or in a list of edges."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from chainbound.errors import InputError, listing
from chainbound.formats.tables.grid import Row, Table, has_row_numbers, ragged, state_name
from chainbound.formats.tables.numbers import Spelling, looks_like_number

_COLUMNS = {
    "source": "from",
    "target": "to",
    "counts": "count",
    "probabilities": "probability",
    "rates": "rate",
}
TOTALS = {"total", "totals", "sum", "all", "grand total", "row total", "column total"}
_NOTHING = {"", "-", "\u2013", "\u2014"}


@dataclass
class Cells:
    """A table's transitions, with the values still as text."""

    names: list[str]
    kind: str | None = None
    """What the header says that the values are."""
    lines: list[int] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    empty_rows: set[int] = field(default_factory=set)
    """The states whose row is there, and all zeros."""
    notes: list[str] = field(default_factory=list)

    def add(self, line: int, source: int, target: int, text: str) -> None:
        self.lines.append(line)
        self.sources.append(source)
        self.targets.append(target)
        self.texts.append(sys.intern(text))

    def __iter__(self) -> Iterator[tuple[int, int, int, str]]:
        return zip(self.lines, self.sources, self.targets, self.texts, strict=True)


def cells_of(table: Table) -> Cells:
    top = list(islice(table.rows, 30))
    for at, row in enumerate(top):
        if is_edge_header(row):
            return _edge_list(Row(row.line, _titles(row)), chain(top[at + 1 :], table.rows))
    return _matrix([*top, *table.rows], table.trusted_marks)


def is_edge_header(row: Row) -> bool:
    return {"from", "to"} <= set(_titles(row))


def _titles(row: Row) -> list[str]:
    return [_COLUMNS.get(cell.casefold(), cell.casefold()) for cell in row.cells]


def _edge_list(header: Row, rows: Iterable[Row]) -> Cells:
    titles = header.cells
    choices = [
        group for group in (["lower", "upper"], ["probability"], ["count"], ["rate"]) if set(group) <= set(titles)
    ]
    wanted = ["from", "to", *chain(*choices)]
    if len(choices) != 1 or any(titles.count(title) > 1 for title in wanted):
        raise InputError(
            f"Line {header.line}: the columns are {', '.join(titles)[:200]}. Beside from and to, give just one of: "
            "lower and upper; probability; count; rate."
        )
    columns, width = [titles.index(title) for title in wanted], len(titles)
    cells, positions = (
        Cells([], "counts" if "count" in wanted else "rates" if "rate" in wanted else "probabilities"),
        dict[str, int](),
    )
    shift = None
    for row in rows:
        shift = int(has_row_numbers(header, row) and not looks_like_number(row.cells[1])) if shift is None else shift
        if any(row.cells[width + shift :]):
            raise ragged(row, width)
        source, target, *values = (row.cells[at + shift] if at + shift < len(row.cells) else "" for at in columns)
        if "rest" in values[0].casefold():
            values = values[:1]
        if not (source and target and all(values)):
            if (row.filled == 1 and row.cells[0] not in positions) or (source + target).casefold() in TOTALS:
                cells.notes.append(_skipped(row))
                continue
            raise InputError(f"Line {row.line}: {row.cells} lacks one of {', '.join(wanted)}. Fill it in.")
        source, target = state_name(source), state_name(target)
        if source.casefold() == "from" and target.casefold() == "to":
            continue  # the header again, where files were joined
        ends = positions.setdefault(source, len(positions)), positions.setdefault(target, len(positions))
        cells.add(row.line, *ends, values[0] if len(values) == 1 else f"[{values[0]};{values[1]}]")
    if not positions:
        raise InputError(f"No transition follows the header on line {header.line}. Give one a line.")
    order = list(dict.fromkeys([*cells.sources, *cells.targets]))  # as the rows of a matrix would come
    place, names = {old: new for new, old in enumerate(order)}, list(positions)
    cells.names = [names[old] for old in order]
    cells.sources, cells.targets = ([place[old] for old in column] for column in (cells.sources, cells.targets))
    spellings = Counter(name.casefold() for name in positions)
    if alike := [name for name in positions if spellings[name.casefold()] > 1]:
        cells.notes.append(f"Names that differ only in case are different states: {listing(alike)}.")
    return cells


def _matrix(rows: list[Row], trusted: str) -> Cells:
    widest = max((row.filled for row in rows), default=0)
    if widest < 2:
        raise InputError("No table was found. Give a square matrix, or the columns from, to and probability.")
    start = next(
        at for at, row in enumerate(rows) if row.filled >= max(widest - 1, 2) or (row.filled > 1 and _is_numbers(row))
    )
    header, *body = rows[start:]
    notes = []
    while (
        body
        and body[-1].filled == 1
        and not (_is_numbers(header) and _is_numbers(body[-1]))
        and body[-1].cells[0] not in header.cells
    ):
        notes.append(_skipped(body.pop()))
    header, body = _with_names(*_without_margins(header, body), notes)
    header, body = _without_totals(header, body, trusted, notes)

    as_in_rows = {row.cells[0].casefold(): row.cells[0] for row in body}
    titles = header.cells[1:]
    if len({title.casefold() for title in titles}) == len(titles):  # case tells no two columns apart
        titles = [as_in_rows.get(title.casefold(), title) for title in titles]
    if empty := sum(row.cells[1:].count("") for row in body if row.filled > 1):
        notes.append(f"Empty cells ({empty}) are read as 0.")
    cells = Cells(titles, notes=notes)
    positions = {name: position for position, name in enumerate(cells.names)}
    if len(positions) < len(cells.names) or "" in positions:
        odd = next(name for name in cells.names if not name or cells.names.count(name) > 1)
        raise InputError(f"Line {header.line}: a column is named {odd!r}. Give each its own state's name.")
    seen: dict[str, int] = {}
    for line, (name, *values) in body:
        if name not in positions:
            raise InputError(
                f"Line {line}: the row {name[:60]!r} has no column on line {header.line}. Spell both alike, or add "
                "a column of zeros."
            )
        if seen.setdefault(name, line) != line:
            raise InputError(f"Lines {seen[name]} and {line} are both the row {name!r}. Keep one.")
        for target, text in enumerate(values):
            if text not in _NOTHING and text != "0":
                cells.add(line, positions[name], target, text)
    cells.empty_rows = {positions[row.cells[0]] for row in body if row.filled > 1} - set(cells.sources)
    return cells


def _without_margins(header: Row, body: list[Row]) -> tuple[Row, list[Row]]:
    """Drop the empty columns on either side, and check that the rows are of one length."""
    if not body:
        raise InputError(f"No row follows line {header.line}. Give one row for each state.")
    rows = [header, *body]
    left = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    right = max(at for at, cell in enumerate(header.cells) if cell) + 1
    unnamed = all(
        len(row.cells) > len(header.cells) and row.cells[0] in header.cells for row in body
    ) and not _is_numbers(header)
    if unnamed or all(row.filled == right + 1 for row in body):  # R gives the column of row names no title
        return _without_margins(Row(header.line, ["", *header.cells]), body)
    if _is_numbers(header):
        right = max(at + 1 for row in rows for at, cell in enumerate(row.cells) if cell)
    for row in rows:
        if (len(row.cells) < right and row.filled > 1) or any(row.cells[right:]):
            raise ragged(row, right)
    header, *body = (Row(row.line, (row.cells + [""] * right)[left:right]) for row in rows)
    return header, body


def _with_names(header: Row, body: list[Row], notes: list[str]) -> tuple[Row, list[Row]]:
    """Add the names of the columns and of the rows, where the table leaves them out."""
    width, titles = len(header.cells), set(header.cells)
    naming = [at for at in range(width) if all(row.cells[at] in titles for row in body)]
    if naming and not _is_numbers(body[0]) and _is_number(body[0].cells[0]):  # names are not in the first column
        order = sorted(range(width), key=lambda at: at != naming[0])
        header, *body = (Row(row.line, [row.cells[at] for at in order]) for row in [header, *body])
    corner, *others = header.cells
    if _is_numbers(header) and len(body) == width - 1 and (corner not in _NOTHING or _NOTHING & set(others)):
        firsts, counting = (
            [row.cells[0] for row in body],
            ([str(at + start) for at in range(width)] for start in (0, 1)),
        )
        if width > 2 and (
            header.cells in counting
            or (firsts == others and "".join(firsts).isdecimal() and len({*firsts}) == len(body))
        ):
            raise InputError(
                f"Line {header.line} ({', '.join(header.cells)[:60]}) may hold names or values. Name the rows and "
                "columns, and put a word such as 'from' in the corner."
            )
        notes.append("The table has no names, so its states are numbered from 0.")
        header, body = Row(header.line, [str(at) for at in range(width)]), [header, *body]
    if header.cells[0] and len(body) == width and all(map(_is_numbers, body)):
        named = [Row(row.line, [name, *row.cells]) for name, row in zip(header.cells, body, strict=True)]
        return Row(header.line, ["", *header.cells]), named
    return header, body


def _without_totals(header: Row, body: list[Row], trusted: str, notes: list[str]) -> tuple[Row, list[Row]]:
    """Drop a last row and a last column that are named as totals, and that add up."""
    last_row, last_column = body[-1].cells[0], header.cells[-1]
    if not {last_row.casefold(), last_column.casefold()} & TOTALS:
        return header, body
    spelling = Spelling(((row.line, cell) for row in body for cell in row.cells[1:]), trusted)

    def adds_up(*lines: Iterable[str]) -> bool:
        numbers = ([float((spelling.plain(cell) or "0").partition("/")[0]) for cell in line] for line in lines)
        return all(math.isclose(sum(parts), total, rel_tol=0.03) for *parts, total in numbers)

    if last_row.casefold() in TOTALS and adds_up(*zip(*(row.cells[1:] for row in body), strict=True)):
        notes.append(f"The row {last_row!r} holds totals, and is left out.")
        body = body[:-1]
    if last_column.casefold() in TOTALS and adds_up(*(row.cells[1:] for row in body)):
        notes.append(f"The column {last_column!r} holds totals, and is left out.")
        header, *body = (Row(row.line, row.cells[:-1]) for row in [header, *body])
    return header, body


def _is_numbers(row: Row) -> bool:
    return all(map(_is_number, row.cells))


def _is_number(cell: str) -> bool:
    return cell in _NOTHING or cell.casefold() == "rest" or looks_like_number(cell)


def _skipped(row: Row) -> str:
    return f"Line {row.line} ({next(filter(None, row.cells))[:40]!r}) is no transition, and is left out."

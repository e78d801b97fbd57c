"""Square matrices, with or without names, and with what people put around them."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from chainbound.errors import InputError, listing
from chainbound.formats.choices import AnyModel
from chainbound.formats.options import Options
from chainbound.formats.tables.cells import Row, Table, ragged
from chainbound.formats.tables.layouts import Fit
from chainbound.formats.tables.names import GAP, refuse_errors, spelt_alike
from chainbound.formats.tables.numbers import Number, Spelling, looks_like_number
from chainbound.formats.tables.titles import means, words_of
from chainbound.formats.tables.transitions import Cells
from chainbound.formats.tables.values import chain_of_cells

NAME, OPTION = "a matrix", "--as counts, probabilities, percent, rates or weights"
_NOTHING = {"", "-", "\u2013", "\u2014"}


def fit(table: Table) -> Fit:
    return Fit.CLEAR if _is_square(table) else Fit.NONE


def _is_square(table: Table) -> bool:
    """Rows of numbers, named as the columns are, or as many as there are columns."""
    if _titles_from_rows(table.head) is not None:
        return True
    header = _header(table, table.head)
    body = [row for row in table.head if header is not None and row.line > header.line and _holds_values(row)]
    if header is None or not body or any(means(row.cells[0], "id") for row in (header, table.header)):
        return False
    titles = {_key(cell) for cell in header.cells}
    words = [[at for at, cell in enumerate(row.cells) if not _is_number(cell)] for row in body]
    naming = words[0][0] if words[0] else next(at for at, cell in enumerate(body[0].cells) if cell)
    are_named = 2 * sum(_key(row.at(naming)) in titles for row in body) >= len(body) and len(body) <= 2 * header.filled
    if words[0] or len(body) > 2 * header.filled:
        are_values = 2 * sum(len(each) == 1 for each in words) >= len(body)
        return are_named and (are_values or (header == table.header and not {"from", "to"} <= titles))
    roles = sum(means(cell, "id", "time", "state", "from", "to", "count") for cell in header.cells)
    if roles > 1 + (header.filled == 2):
        return False  # the titles of edges or of a log
    height = sum(map(_holds_values, table.rows(header)))
    is_square = height in (header.filled, header.filled - (_is_numbers(header) and not table.has_header))
    return is_square or (are_named and height <= header.filled + 1 and len(titles - {""}) == header.filled)


def read(table: Table, options: Options) -> AnyModel:
    return chain_of_cells(cells_of(table), table, options)


def cells_of(table: Table) -> Cells:
    rows, cells = list(table.rows()), Cells([])
    if (titles := _titles_from_rows(rows)) is not None:
        cells.notes.append("The table has no titles, so its columns are taken in the order of its rows.")
    header = titles or _header(table, rows)
    if header is None or (
        not _is_number(header.cells[0]) and len(set(header.cells)) < header.filled > len(rows) and _holds_values(header)
    ):
        raise InputError(
            "No matrix was found. Give one with a line of titles, or the columns from, to and probability."
        )
    if captions := sum(row.line < header.line for row in rows):
        cells.left_out["of text alone"] = captions
    body = _without_text(header, [row for row in rows if row.line > header.line], cells)
    header, body = _without_margins(*_with_gaps_named(header, body) if table.has_header else (header, body))
    header, body = _without_remarks(header, body, cells.notes)
    header, body = _with_names(header, body, table.has_header, cells.notes)
    header, body = _without_totals(header, body, table.trusted_marks, cells)
    _refuse_transposed(header, table.is_crosstab)
    row_names = _name_states(header, body, table.is_crosstab, cells)
    if empty := sum(row.cells[1:].count("") for row in body if row.filled > 1):
        cells.notes.append(f"Empty cells ({empty}) are read as 0.")
    for source, (line, (_, *values)) in zip(row_names, body, strict=True):
        for target, text in enumerate(values):
            if text not in _NOTHING and (text != "0" or isinstance(text, Number)):  # a bare 0 is a true zero
                cells.add(line, source, target, text)
    cells.empty_rows = {at for at, row in zip(row_names, body, strict=True) if row.filled > 1} - set(cells.sources)
    cells.used = len(body)
    return cells


def _titles_from_rows(rows: Sequence[Row]) -> Row | None:
    """For a square of numbers that has the names of its rows, and nothing above it."""
    names = [row.cells[0] for row in rows]
    is_square = all(row.filled == len(rows) + 1 and _is_numbers(Row(0, row.cells[1:])) for row in rows)
    return (
        Row(0, ["", *names])
        if is_square and 1 < len(set(names)) == len(names) and not any(map(_is_number, names))
        else None
    )


def _header(table: Table, rows: Sequence[Row]) -> Row | None:
    """The row of titles, or of values if there is none: about as full as those, and right above one."""
    if table.has_header:
        return rows[0]
    top = [row for row in rows[:200] if row.filled > 1]
    widest = max((row.filled for row in top if _holds_values(row)), default=0)
    for row, below in pairwise(top):
        if _is_numbers(row) or (row.filled >= widest - 1 and _holds_values(below) and not _is_caption(row, below, top)):
            return row
    return None


def _is_caption(row: Row, below: Row, rows: list[Row]) -> bool:
    """Whether the row below holds the titles, though they are numbers."""
    names = {each.cells[0] for each in rows if each.line > below.line and _holds_values(each)}
    are_titles = not _is_number(below.cells[0]) and all(map(_is_number, below.cells[1:]))
    return are_titles and bool(names) and not names & set(row.cells) and names <= set(below.cells[1:])


def _without_text(header: Row, body: list[Row], cells: Cells) -> list[Row]:
    """Drop footnotes and subtitles: rows that name no state, and hold few numbers if any."""
    titles, kept = {_key(cell) for cell in header.cells}, []
    for row in body:
        name = next(filter(None, row.cells))
        if row.filled == 1:
            is_text = _key(name) not in titles and not (_is_number(name) and _is_numbers(header))
        else:
            is_text = not (_is_number(name) or _holds_values(row)) and (
                _key(name) not in titles or row.at(1) in ("=", ":")
            )
        if is_text:
            cells.skip(row, "of text alone")
        else:
            kept.append(row)
    return kept


def _with_gaps_named(header: Row, body: list[Row]) -> tuple[Row, list[Row]]:
    """A frame's missing label is an unknown state."""
    titles = [header.cells[0], *(title or GAP for title in header.cells[1:])]
    return Row(header.line, titles), [
        Row(row.line, [row.cells[0] or GAP * (GAP in titles), *row.cells[1:]]) for row in body
    ]


def _refuse_transposed(header: Row, is_crosstab: bool) -> None:
    """A plain `to` in the corner of a typed table labels the columns."""
    corner, words = header.cells[0], words_of(header.cells[0])
    if (words[:1] == ["to"] and "from" in words) or (
        means(corner, "to") and "from" not in words and (is_crosstab or "next" in words)
    ):
        raise InputError(
            f"Line {header.line}: the corner {corner!r} says that the rows are the states entered. Transpose the "
            "table, or write 'from' there if they are the states left."
        )


def _without_margins(header: Row, body: list[Row]) -> tuple[Row, list[Row]]:
    """Drop the empty columns on either side, and check that the rows are of one length."""
    if not body:
        raise InputError(f"No row follows line {header.line}. Give one row for each state.")
    rows = [header, *body]
    left = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    right = max(at for at, cell in enumerate(header.cells) if cell) + 1
    is_unnamed = len(header.cells) == right or any(row.cells[0] == header.cells[0] for row in body)
    is_longer = any(row.at(right) for row in body) and all(
        len(row.cells) > len(header.cells) and row.cells[0] in header.cells for row in body
    )
    if (is_longer and not _is_numbers(header)) or (is_unnamed and all(row.filled == right + 1 for row in body)):
        return _without_margins(Row(header.line, ["", *header.cells]), body)  # R gives the row names no title
    if _is_numbers(header):
        right = max(at + 1 for row in rows for at, cell in enumerate(row.cells) if cell)
    for row in rows:
        if (len(row.cells) < right and row.filled > 1) or any(row.cells[right:]):
            raise ragged(row, right)
    header, *body = (Row(row.line, (row.cells + [""] * right)[left:right]) for row in rows)
    return header, body


def _without_remarks(header: Row, body: list[Row], notes: list[str]) -> tuple[Row, list[Row]]:
    """Drop the columns of words beside the one that names the rows, if their titles say that they are no states."""
    kept = [
        at
        for at, title in enumerate(header.cells)
        if not (at and means(title, "remark") and not any(looks_like_number(row.cells[at]) for row in body))
    ]
    if len(kept) == len(header.cells):
        return header, body
    notes.append(
        f"The columns {listing([title for at, title in enumerate(header.cells) if at not in kept])} are left out."
    )
    header, *body = (Row(row.line, [row.cells[at] for at in kept]) for row in [header, *body])
    return header, body


def _with_names(header: Row, body: list[Row], is_titled: bool, notes: list[str]) -> tuple[Row, list[Row]]:
    """Add the names of the columns and of the rows, where the table leaves them out."""
    width, titles = len(header.cells), set(header.cells)
    naming = [at for at in range(width) if all(row.cells[at] in titles for row in body)]
    if naming and not _is_numbers(body[0]) and _is_number(body[0].cells[0]):  # names are not in the first column
        order = sorted(range(width), key=lambda at: at != naming[0])
        header, *body = (Row(row.line, [row.cells[at] for at in order]) for row in [header, *body])
    corner, *others = header.cells
    if (
        not is_titled
        and _is_numbers(header)
        and len(body) == width - 1
        and (corner not in _NOTHING or _NOTHING & set(others))
    ):
        firsts = [row.cells[0] for row in body]
        counts_up = any(header.cells == [str(at + start) for at in range(width)] for start in (0, 1))
        if width > 2 and (
            counts_up or (firsts == others and "".join(firsts).isdecimal() and len({*firsts}) == len(body))
        ):
            raise InputError(
                f"Line {header.line} ({', '.join(header.cells)[:60]}) may hold names or values. Name the rows and "
                "columns, and put a word such as 'from' in the corner."
            )
        notes.append("The table has no names, so its states are numbered from 0.")
        header, body = Row(header.line, [str(at) for at in range(width)]), [header, *body]
    is_corner = 0 in naming and not _is_number(corner) and all(map(_is_number, others))
    if (
        header.cells[0]
        and len(body) == width
        and all(map(_is_numbers, body))
        and not is_corner
        and not _has_corner(header, body)
    ):
        named = [Row(row.line, [name, *row.cells]) for name, row in zip(header.cells, body, strict=True)]
        return Row(header.line, ["", *header.cells]), named
    return header, body


def _has_corner(header: Row, body: list[Row]) -> bool:
    """Whether the first column names the rows, and one of them has no column, as when a state is only left."""
    firsts = [_key(row.cells[0]) for row in body]
    return (
        len(set(firsts)) == len(firsts)
        and {_key(cell) for cell in header.cells[1:]} <= set(firsts)
        and not _is_number(header.cells[0])
    )


def _without_totals(header: Row, body: list[Row], trusted: str, cells: Cells) -> tuple[Row, list[Row]]:
    """Drop a last row and a last column that are named as totals, and that add up."""
    last_row, last_column = body[-1].cells[0], header.cells[-1]
    is_sum = means(last_column, "total") or (means(last_column, "count") and len(header.cells) > len(body) + 1)
    if not (means(last_row, "total") or is_sum):
        return header, body
    spelling = Spelling(((row.line, cell) for row in body for cell in row.cells[1:]), trusted)

    def adds_up(*lines: Iterable[str]) -> bool:
        numbers = ([float((spelling.plain(cell) or "0").partition("/")[0]) for cell in line] for line in lines)
        return all(math.isclose(sum(parts), total, rel_tol=0.03) for *parts, total in numbers)

    if means(last_row, "total") and adds_up(*zip(*(row.cells[1:] for row in body), strict=True)):
        cells.notes.append(f"The row {last_row!r} holds totals, and is left out.")
        body, cells.left_out["of totals"] = body[:-1], 1
    if is_sum and adds_up(*(row.cells[1:] for row in body)):
        cells.notes.append(f"The column {last_column!r} holds totals, and is left out.")
        header, *body = (Row(row.line, row.cells[:-1]) for row in [header, *body])
    return header, body


def _name_states(header: Row, body: list[Row], is_crosstab: bool, cells: Cells) -> list[int]:
    """Name the states, and return that of each row. One that is only left has no column, and comes last."""
    titles, firsts = header.cells[1:], [row.cells[0] for row in body]
    respelt = spelt_alike(firsts, titles)
    titles, firsts = ([str(respelt.get(name, name)) for name in each] for each in (titles, firsts))
    if len({title.casefold() for title in titles}) == len(titles):  # case tells no two columns apart
        as_in_rows = {name.casefold(): name for name in firsts}
        titles = [as_in_rows.get(title.casefold(), title) for title in titles]
    positions, seen = {name: position for position, name in enumerate(titles)}, dict[str, int]()
    if len(positions) < len(titles) or "" in positions:
        odd = next(name for name in titles if not name or titles.count(name) > 1)
        raise InputError(f"Line {header.line}: a column is named {odd!r}. Give each its own state's name.")
    without_row = [title for title in titles if title not in set(firsts)] if set(firsts) - set(titles) else []
    for name, row in zip(firsts, body, strict=True):
        if name not in positions and (not name or (without_row and not is_crosstab)):
            raise InputError(
                f"Line {row.line}: the row {name[:60]!r} has no column on line {header.line}. If it is "
                f"{(without_row or titles)[0]!r}, spell both alike. If it is a state that is only left, add a "
                "column of zeros."
            )
        if seen.setdefault(name, row.line) != row.line:
            raise InputError(f"Lines {seen[name]} and {row.line} are both the row {name!r}. Keep one.")
        positions.setdefault(name, len(positions))
    cells.names = list(positions)
    refuse_errors(cells.names)
    return [positions[name] for name in firsts]


def _key(cell: str) -> str:
    return cell.casefold().removesuffix(".0")


def _holds_values(row: Row) -> bool:
    """Whether half of the cells beside a name are values."""
    values = sum(_is_number(cell) for cell in row.cells if cell)
    return row.filled > 1 and 2 * values >= row.filled - 1


def _is_numbers(row: Row) -> bool:
    return all(map(_is_number, row.cells))


def _is_number(cell: str) -> bool:
    return cell in _NOTHING or isinstance(cell, Number) or cell.casefold() == "rest" or looks_like_number(cell)

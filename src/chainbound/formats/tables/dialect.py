"""Delimited text as spreadsheets and people write it. Every layout is read in this one dialect."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

lazy import polars as pl

from chainbound.errors import InputError
from chainbound.formats.tables.cells import HEAD_ROWS, Row, Run, Table, block_of
from chainbound.formats.tables.numbers import looks_like_number
from chainbound.formats.text import chunks_of, lines_of

LONE_COLUMN = "\x1f"
"""In place of a delimiter."""

_BATCH = 1_000  # lines
_DELIMITERS = "\t;|,"
_BLANKS = '" \t\v\f\x1c\x1d\x1e\x1f'  # what may leave a cell of ASCII text something to strip
_QUOTED_OR_INTERVAL = re.compile(r'"[^"]*"|\[[^\[\]]*\]')
_COMMENT = re.compile(r" *#(?:[ #\r\n]|$|\w+:? [^\t;|,]*$)")


class TextTable(Table):
    def __init__(self, text: str, delimiter: str | None = None) -> None:
        self.text = text.replace("\r\r\n", "\n") if "\r" in text else text  # as Python's csv may write on Windows
        self.delimiter = delimiter or _delimiter_of_table(uncommented(islice(lines_of(self.text), 200)))
        self.trusted_marks = ".," if self.delimiter == "," else ""  # such a file has no decimal comma

    def all_rows(self) -> Iterator[Row]:
        return rows_of(enumerate(lines_of(self.text), 1), self.delimiter)

    def all_parts(self, titles: Collection[str]) -> Iterator[Row | Run]:
        return parts_of(lines_of(self.text), self.delimiter, titles)

    def blocks(self, header: Row, columns: Sequence[int], times: int | None) -> Iterator[Any]:
        """Polars splits the regular lines, which is many times faster. The others are read as any row is."""
        width, done, first, offset = len(self.titles(header)), header.line, 1, 0
        for chunk in chunks_of(self.text):
            plain = chunk.replace("\r\n", "\n").replace("\r", "\n") if "\r" in chunk else chunk
            text = pl.read_lines(plain.encode(), name="text").to_series()
            lines = text.to_frame().with_columns(line=pl.int_range(first, first + len(text), dtype=pl.Int32))
            lines = lines.filter((pl.col("line") > done) & (pl.col("text") != ""))
            offset += len(chunk)
            is_regular = lines.select(pl.col("text").str.contains(_regular_line(self.delimiter, width))).to_series()
            odd, taken = list[Row](), list[int]()
            own = [] if is_regular.all() else io.StringIO(chunk, newline="").readlines()
            for start in lines["line"].filter(~is_regular).to_list():
                if start > done:
                    rest = chain(map(own.__getitem__, range(start - first, len(own))), lines_of(self.text, offset))
                    odd.append(next(rows_of(enumerate(rest, start), self.delimiter), Row(first + len(own) - 1, [])))
                    done = odd[-1].line
                    taken += range(start, done + 1)
            regular = lines.filter(~pl.col("line").is_in(taken)) if taken else lines
            block = _split(regular, self.delimiter, columns, width, '"' in chunk)
            yield pl.concat([block, block_of(odd, columns, width)]).sort("line") if odd else block
            first += len(text)


def rows_of(lines: Iterable[tuple[int, str]], delimiter: str) -> Iterator[Row]:
    """The rows in numbered lines, without comments and without a spreadsheet's `sep=` line."""
    number, record = 0, list[str]()

    def fed() -> Iterator[str]:
        nonlocal number
        for at, line in lines:
            number = at
            if record or not _is_comment(at, line):
                record.append(line)
                yield line
        if record:
            raise csv.Error("a quotation mark is never closed")

    try:
        for raw in csv.reader(fed(), delimiter=delimiter, skipinitialspace=True):
            if len(record) > 1:  # a stray quotation mark must not swallow the rows up to the next one
                next(csv.reader(record, delimiter=delimiter, skipinitialspace=True, strict=True))
            cells, whole = list(map(str.strip, raw)), "".join(raw)
            if not whole.isascii():
                cells = [unicodedata.normalize("NFC", cell) for cell in cells]
            if delimiter == " " and cells and record[-1].rstrip("\r\n").endswith(" "):
                cells.pop()
            record.clear()
            yield Row(number, _with_whole_intervals(cells, delimiter) if "[" in whole else cells)
    except csv.Error as error:
        raise InputError(
            f"Line {number - len(record) + 1}: {error}. Close each quotation mark that opens a cell, and double any "
            "inside it."
        ) from None


def parts_of(lines: Iterator[str], delimiter: str, titles: Collection[str]) -> Iterator[Row | Run]:
    """The same rows, with a run in place of each batch of regular lines. The head of the table is in no run."""
    done = filled = 0
    while batch := list(islice(lines, _BATCH)):
        if filled > HEAD_ROWS and (columns := _regular_columns(batch, delimiter, titles)):
            yield Run(range(done + 1, (done := done + len(batch)) + 1), columns)
            continue
        end = done + len(batch)
        for row in rows_of(enumerate(chain(batch, lines), done + 1), delimiter):
            yield row
            filled += any(row.cells)
            if (done := row.line) >= end:
                break


def _regular_columns(lines: list[str], delimiter: str, titles: Collection[str]) -> list[list[str]] | None:
    """The cells as `rows_of` gives them, if each line is a whole row of one width, and no cell is a title."""
    text = "".join(lines)
    if "[" in text or ("#" in text and any(map(_COMMENT.match, lines))) or not unicodedata.is_normalized("NFC", text):
        return None
    if '"' in text or delimiter == " ":
        try:
            rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return None
        width, cells = len(rows[0]), [cell for row in rows for cell in (*row, "\n")]
    else:
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        width = lines[0].count(delimiter) + 1
        cells = (text.removesuffix("\n") + "\n").replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)[:-1]
    if not width or len(cells) != len(lines) * (width + 1) or cells[width :: width + 1].count("\n") != len(lines):
        return None
    columns, folded = [cells[at :: width + 1] for at in range(width)], text.casefold()
    if not text.isascii() or any(blank in text for blank in _BLANKS):
        columns = [list(map(str.strip, column)) for column in columns]
    suspects = {word for title in titles if (word := title.casefold()) in folded and not looks_like_number(word)} - {""}
    if suspects and not suspects.isdisjoint(map(str.casefold, set().union(*columns))):
        return None
    return None if delimiter == " " and "" in columns[-1] else columns


def uncommented(lines: Iterable[str]) -> list[str]:
    """Those that hold anything, without their endings."""
    return [line.strip("\r\n") for at, line in enumerate(lines, 1) if line.strip() and not _is_comment(at, line)]


def delimiter_of(lines: Sequence[str]) -> str:
    """The delimiter that cuts the most lines into one number of cells. A space if there is none."""
    bare = [" ".join(filter(None, _QUOTED_OR_INTERVAL.sub("x", line).split(" "))) for line in lines]

    def lines_that_agree(delimiter: str) -> int:
        return max(Counter(line.count(delimiter) for line in bare if delimiter in line).values(), default=0)

    best = max(_DELIMITERS, key=lines_that_agree)
    return best if 2 * lines_that_agree(best) >= lines_that_agree(" ") else " "


def _is_comment(number: int, line: str) -> bool:
    return bool(_COMMENT.match(line)) or (number == 1 and line.lstrip('"').startswith("sep="))


def _delimiter_of_table(lines: list[str]) -> str:
    """Spaces also stand within a lone column: around the arrows of paths, and in names of two words."""
    found, words = delimiter_of(lines), [line.split() for line in lines]
    has_arrows = any({">", "->", "-->", "=>", "\u2192"} & set(line) for line in words[:5])
    are_names = all(len(line) <= 2 and not line[0][0].isdecimal() for line in words)
    are_names |= len(words) > 6 and all(len(line) == 1 for line in words[2:-1])  # between captions and a footnote
    return "," if found == " " and (has_arrows or (are_names and not _are_pairs(words))) else found


def _are_pairs(lines: list[list[str]]) -> bool:
    """Whether lines of two words are two columns: their titles say so, or both hold the same words."""
    if any(len(line) != 2 for line in lines):
        return False
    firsts, seconds = ({line[at] for line in lines} for at in (0, 1))
    return bool(firsts & seconds) or (bool(lines) and lines[0][0].casefold() in ("id", "from"))


def _with_whole_intervals(cells: list[str], delimiter: str) -> list[str]:
    """Join the halves of each interval that was typed without quotation marks."""
    joined: list[str] = []
    for cell in cells:
        if joined and joined[-1].startswith("[") and "]" not in joined[-1] and cell.endswith("]"):
            joined[-1] += f"{delimiter} {cell}".replace("  ", " ")
        else:
            joined.append(cell)
    return joined


def _cell_pattern(delimiter: str) -> str:
    """A cell in quotation marks, or one that opens neither those nor an interval."""
    mark = re.escape(delimiter).replace("\\ ", " ").replace("\\\t", "\t")
    quoted, bare = r'"(?:[^"\[]|""|\[[^"\[\]]*\])*"', rf'(?:[^{mark}"\[\s]|\[[^{mark}\]]*\])[^{mark}]*'
    return f"(?:{quoted}|{bare})" if delimiter == " " else f" *(?:{quoted} *|{bare})?"


def _regular_line(delimiter: str, width: int) -> str:
    """A whole row with so many cells, of which the first is no comment."""
    cell, gap = _cell_pattern(delimiter), " +" if delimiter == " " else f"[{delimiter}]"
    first = cell.replace(r'"\[\s]', r'"\[\s#]')
    return f"^ *{first}(?:{gap}{cell}){{{width - 1}}}{' *' if delimiter == ' ' else gap + '*'}$"


def _split(lines: Any, delimiter: str, columns: Sequence[int], width: int, has_quotes: bool) -> Any:
    """These cells of regular lines. A pattern must find them only where a delimiter may stand within one."""
    line, text = pl.col("text"), lines["text"]
    if delimiter == " " or (has_quotes and (text.str.count_matches(delimiter, literal=True) >= width).any()):
        parts = (line + delimiter).str.extract_all(f"{_cell_pattern(delimiter)}[{delimiter}]")
        cells = {str(at): pl.col("parts").list.get(at).str.strip_suffix(delimiter) for at in columns}
    else:
        parts = line.str.split_exact(delimiter, max(columns))
        cells = {str(at): pl.col("parts").struct[at] for at in columns}
    block = lines.select("line", parts=parts).select(
        "line", **{at: cell.str.strip_chars() for at, cell in cells.items()}
    )
    return block.with_columns(_unquoted(block[at]) for at in cells) if has_quotes else block


def _unquoted(cells: Any) -> Any:
    is_quoted = cells.str.starts_with('"')
    if not is_quoted.any():
        return cells
    inner = cells.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return inner.str.strip_chars().zip_with(is_quoted, cells)

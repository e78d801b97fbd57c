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
from chainbound.formats.tables.runs import regular_columns, regular_line, split, with_line_feeds
from chainbound.formats.text import chunks_of, end_of_chunk, lines_of
from chainbound.runtime.forks import is_inherited

LONE_COLUMN = "\x1f"
"""In place of a delimiter."""

_SHORTEST_RUN, _LONGEST_RUN = 4**7, 4**11  # characters
_WORTH_RUNS = 200_000  # characters, which take a fraction of the time that importing Polars does
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_DELIMITERS = "\t;|,"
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
        return parts_of(self.text, self.delimiter, titles)

    def blocks(self, header: Row, columns: Sequence[int], times: int | None) -> Iterator[Any]:
        """Polars splits the regular lines, which is many times faster. The others are read as any row is."""
        width, done, first, offset = len(self.titles(header)), header.line, 1, 0
        for chunk in chunks_of(self.text):
            text = pl.read_lines(with_line_feeds(chunk).encode(), name="text").to_series()
            lines = text.to_frame().with_columns(line=pl.int_range(first, first + len(text), dtype=pl.Int32))
            lines = lines.filter((pl.col("line") > done) & (pl.col("text") != ""))
            offset += len(chunk)
            is_regular = lines["text"].str.contains(regular_line(self.delimiter, width, may_be_padded=True))
            odd, taken = list[Row](), list[int]()
            own = [] if is_regular.all() else io.StringIO(chunk, newline="").readlines()
            for start in lines["line"].filter(~is_regular).to_list():
                if start > done:
                    rest = chain(map(own.__getitem__, range(start - first, len(own))), lines_of(self.text, offset))
                    odd.append(next(rows_of(enumerate(rest, start), self.delimiter), Row(first + len(own) - 1, [])))
                    done = odd[-1].line
                    taken += range(start, done + 1)
            regular = lines.filter(~pl.col("line").is_in(taken)) if taken else lines
            block = split(regular, self.delimiter, columns, width, '"' in chunk)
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


def parts_of(text: str, delimiter: str, titles: Collection[str]) -> Iterator[Row | Run]:
    """The rows of a text, with a run in place of each stretch of regular lines. The head of the table is in no run."""
    start = done = filled = width = 0
    size, has_runs = _SHORTEST_RUN, len(text) > _WORTH_RUNS and not is_inherited("polars")

    def lines() -> Iterator[str]:
        nonlocal start
        for line in _LINE.finditer(text, start):
            start = line.end()
            yield line[0]

    while start < len(text):
        end = end_of_chunk(text, start, size)
        may_run = has_runs and filled > HEAD_ROWS
        if may_run and (columns := regular_columns(text[start:end], delimiter, width, titles)):
            yield Run(range(done + 1, (done := done + len(columns[0])) + 1), columns)
            start, size = end, min(4 * size, _LONGEST_RUN)
        elif size > _SHORTEST_RUN:
            size //= 4
        else:
            for row in rows_of(enumerate(lines(), done + 1), delimiter):
                yield row
                if any(row.cells):
                    filled, width = filled + 1, len(row.cells)
                if start >= end:
                    done = row.line
                    break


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

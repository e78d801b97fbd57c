"""A command's result on standard output: a table to read, CSV or JSON."""

import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import typer

from chainbound.cli.common.terminal import end_progress
from chainbound.display import aligned
from chainbound.formats.csv_lines import as_text, line_writer

_ROWS_AT_ONCE = 20_000
_line_of = line_writer()


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="A table to read, or full precision.")]


class Text(NamedTuple):
    """The output, in pieces. Those of CSV and JSON are made as they are asked for."""

    head: str
    rows: Iterable[str]
    tail: str = ""


def write_rows(
    output: Format,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    about: Mapping[str, object] | None = None,
) -> None:
    """`about` is for JSON alone."""
    end_progress()
    text = text_of(output, columns, rows, about)
    sys.stdout.write(text.head)
    sys.stdout.writelines(text.rows)
    print(text.tail, end="", flush=True)


def write_columns(output: Format, titles: Sequence[str], tables: Sequence[list[list[Any]]]) -> None:
    """As `write_rows`, for tables of several columns that follow each other. As CSV it is many times faster."""
    if output is not Format.CSV:
        write_rows(output, titles, [row for columns in tables for row in zip(*columns, strict=True)])
        return
    write_rows(output, titles, [])
    for columns in tables:
        for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
            cells = (_csv_texts(column[start : start + _ROWS_AT_ONCE]) for column in columns)
            sys.stdout.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")
    sys.stdout.flush()


def text_of(
    output: Format, columns: Sequence[str], rows: Iterable[Sequence[object]], about: Mapping[str, object] | None = None
) -> Text:
    if output is Format.TABLE:
        lines = (line + "\n" for line in aligned(columns, rows))
        return Text(next(lines) + next(lines), lines)
    if output is Format.JSON:
        return _json_text(about or {}, columns, rows)
    return Text(_csv_line(columns), map(_csv_line, rows))


def json_rows(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[dict[str, object]]:
    return (dict(zip(columns, map(_json_cell, row), strict=True)) for row in rows)


def _json_text(about: Mapping[str, object], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Text:
    """One object: `about`, and the rows under "results". Infinity is "inf", and NaN is null."""
    objects = map(json.dumps, json_rows(columns, rows))
    lines = (("," if at else "") + "\n" + each for at, each in enumerate(objects))
    return Text(json.dumps({**about, "results": []})[:-2], lines, "\n]}\n")


def _csv_line(row: Sequence[object]) -> str:
    return _line_of(map(_csv_cell, row))


def _csv_texts(column: list[Any]) -> Iterable[str]:
    """The cells as they stand in a line. Each different name is spelt once."""
    if set(map(type, column)) <= {int, float} and not math.isnan(sum(column)):
        return map(repr, column)
    return map({value: _csv_line([value, ""]).removesuffix(",\n") for value in set(column)}.__getitem__, column)


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    return "" if value != value else value


def _json_cell(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value

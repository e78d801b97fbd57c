"""A command's result on standard output: a table to read, CSV or JSON."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from enum import StrEnum
from typing import Annotated

import typer

from chainbound.cli.terminal import end_progress, printable

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")
_DIGITS = 6


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="A table to read, or full precision.")]


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    end_progress()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def write_json(about: Mapping[str, object], columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One object: `about`, and the rows under "results". Infinity is "inf", and NaN is null."""
    end_progress()
    sys.stdout.write(json.dumps({**about, "results": []})[:-2])
    for at, row in enumerate(rows):
        sys.stdout.write(("," if at else "") + "\n" + json.dumps(dict(zip(columns, map(_json_cell, row), strict=True))))
    sys.stdout.write("\n]}\n")


def write_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never cut or wrapped: names on the left, and the rest on the right."""
    from rich.cells import cell_len

    end_progress()
    lines = [[printable(str(cell)) for cell in row] for row in [columns, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print("  ".join([line[0] + gaps[0], *map(str.__add__, gaps[1:], line[1:])]).rstrip())


def rounded(value: float) -> str:
    return "?" if math.isnan(value) else f"{value:.{_DIGITS}g}"


def rounded_outward(lower: float, upper: float) -> str:
    """A range in few digits that still contains the one given."""
    ends = (
        rounded(float(Context(_DIGITS, rounding).create_decimal_from_float(end)))
        for end, rounding in ((lower, ROUND_FLOOR), (upper, ROUND_CEILING))
    )
    return f"[{', '.join(ends)}]"


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value  # a spreadsheet would run it
    return "" if value != value else value


def _json_cell(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value

"""Lines of CSV, in which text stays text."""

import csv
import re
from collections.abc import Callable, Iterable
from types import SimpleNamespace

_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")


def line_writer(delimiter: str = ",") -> Callable[[Iterable[object]], str]:
    """What turns cells into a line that ends in a line feed."""
    # The writer quotes only the line breaks that its own line ending holds, and returns what `write` does.
    as_line = SimpleNamespace(write=lambda line: line[:-2] + "\n")
    return csv.writer(as_line, delimiter=delimiter, lineterminator="\r\n").writerow


def as_text(cell: str) -> str:
    """With an apostrophe first, if a spreadsheet would run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell

"""Run the benchmarks, and write their tables into docs/benchmarks.md.

Usage: python benchmarks/run.py [SECTION ...]
Naming sections replaces only their tables.
"""

import os
import re
import sys
from importlib import import_module
from pathlib import Path

from timing import Row, isolated, table_line

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
SECTIONS = {
    "published": "public",
    "derived": "public",
    "sources": "public",
    "decisions": "actions",
    "discounted": "actions",
    "large": "actions",
    "time_limits": "rates",
    "long_runs": "rates",
    "stiff": "rates",
    "studies": "studies",
    "intervals": "chains",
    "precise": "chains",
    "probabilities": "chains",
    "small": "chains",
    "balls": "chains",
    "hidden": "hidden",
    "wear_out": "hidden",
    "hidden_shapes": "hidden",
    "filter_bounds": "filtering",
    "cores": "scale",
    "shapes": "scale",
    "growth": "scale",
    "files": "loading",
    "tables": "loading",
    "functions": "survey",
    "commands": "survey",
}
"""Each is a generator in that module: of `Row`s, or of titles and then cells. A comment on the page marks its table."""


def measured(section):
    rows = []
    for row in getattr(import_module(SECTIONS[section]), section)():
        rows.append(row)
        print(table_line(*row), flush=True)
    return rows


def table_of(rows):
    """Without the columns that no row fills."""
    titles, *rows = [("Case", "chainbound", "Beside", "Note"), *rows] if isinstance(rows[0], Row) else rows
    columns = [(title, "---", *cells) for title, *cells in zip(titles, *rows, strict=True) if any(cells)]
    return "".join(table_line(*cells) + "\n" for cells in zip(*columns, strict=True))


def write(section, rows):
    before, mark, after = re.split(rf"(<!-- {section} -->\n\n)(?:\|.*\n)*", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(before + mark + table_of(rows) + after, encoding="utf-8")


def main(asked):
    os.environ["CHAINBOUND_COMPILE"] = "always"  # so that a run to warm up leaves nothing to compile
    if unknown := set(asked) - set(SECTIONS):
        sys.exit(f"There is no section {unknown.pop()!r}. Choose from {', '.join(SECTIONS)}.")
    for section in asked or SECTIONS:
        write(section, isolated(measured, section))


if __name__ == "__main__":
    main(sys.argv[1:])

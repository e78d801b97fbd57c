"""Two columns of a table as numbers by key, such as death rates by age."""

from pathlib import Path
from typing import Any

import numpy as np

from chainbound.errors import InputError, listing
from chainbound.formats.probabilities import double_ends
from chainbound.formats.tables.numbers import Spelling
from chainbound.formats.tables.sources import open_table
from chainbound.formats.text import naming
from chainbound.numerics.arrays import Floats


def read_lookup(path: Path, key: Any, value: Any, sheet: Any) -> tuple[Floats, Floats, list[int]]:
    """By rising key. Also the lines that are left out for lack of two numbers, such as one for `110+`."""
    with naming(path):
        table, wanted = open_table(path, sheet), [str(title).casefold() for title in (key, value)]
        header = next((row for row in table.head[:30] if set(wanted) <= set(map(str.casefold, row.cells))), None)
        if header is None:
            seen = listing(table.header.cells, 12) if table.head else "nothing"
            raise InputError(f"No line has both titles {key!r} and {value!r}. The first holds {seen}.")
        titles = [title.casefold() for title in table.titles(header)]
        if any(titles.count(each) > 1 for each in wanted):
            raise InputError(f"Line {header.line} has {key!r} or {value!r} twice. Give each column its own title.")
        rows = [
            (row.line, [row.at(titles.index(each)) for each in wanted])
            for row in table.rows(header)
            if row.cells != header.cells
        ]
        spelling = Spelling(((line, cell) for line, cells in rows for cell in cells), table.trusted_marks or ".")
        found, left_out = dict[float, tuple[int, float]](), []
        for line, cells in rows:
            if None in (texts := list(map(spelling.plain, cells))):
                left_out.append(line)
                continue
            own, amount = (double_ends(str(text), line)[0] for text in texts)
            if found.setdefault(own, (line, amount))[0] != line:
                raise InputError(
                    f"Lines {found[own][0]} and {line} both have the {key} {own:g}. Keep one row for each."
                )
    keys = sorted(found)
    return np.array(keys), np.array([found[each][1] for each in keys]), left_out

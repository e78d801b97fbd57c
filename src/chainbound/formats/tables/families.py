"""Tables whose cells are expressions in shared parameters."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from chainbound.chain.family import Family, relaxed
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import Table
from chainbound.formats.tables.layouts import edges
from chainbound.formats.tables.numbers import Spelling
from chainbound.formats.tables.transitions import Cells as TextCells
from chainbound.parameters.cells import REST, Cells
from chainbound.parameters.names import Names, ranged
from chainbound.parameters.program import Node, Program
from chainbound.parameters.ranges import Ranges
from chainbound.parameters.syntax import check_name, compiled
from chainbound.states.space import StateSpace
lazy from chainbound.solve.shared.validity import check_ranges, rules_for

_MOST_CELLS = 20_000


def read_family(table: Table, options: Options) -> Chain:
    given, program, ranges = options.take("parameters"), Program(), Ranges()
    if not (isinstance(given, Mapping) and given):
        raise InputError(f"{flag('parameters')} is {given!r:.60}. Give each name a range, as in {{'rate': (1, 2)}}.")
    for name in given:
        check_name(name, "A parameter")
    known = {
        name: ranged(program, ranges, name, list(each))
        for name, each in given.items()
        if isinstance(each, list | tuple | np.ndarray)
    }
    scope, texts = (
        Names(program, given, known, {}),
        edges.cells_of(table, options) if edges.fit(table) else _matrix(table),
    )
    rows = _rows(texts, scope, table)
    scope.check(given, f"{flag('parameters')} gives")
    kind = options.take("kind", ("probabilities", "rates")) or texts.kind
    if kind is None:  # a generator has a negative diagonal
        diagonal = [row[x] for x, row in rows.items() if row.get(x, REST) != REST]
        kind = (
            "rates"
            if any(each[0, 0] < 0 for each in program.at(diagonal, np.array([ranges.values]), 1))
            else "probabilities"
        )
    if kind not in ("probabilities", "rates"):
        raise InputError(
            f"The table holds {kind}, and parameters need probabilities or rates. Say which with {flag('kind')}."
        )
    cells = Cells.of(program, texts.names, rows, np.array(ranges.values), kind == "rates")
    check_ranges(program, rules_for(program, cells), ranges, 1)
    sets, rate = relaxed(program, cells, ranges.box())
    family = Family(base=sets.base, kinds=sets.kinds, sizes=sets.sizes, program=program, ranges=ranges, cells=cells)
    description = f"{kind} with shared parameters: " + ", ".join(
        f"{name} in [{low:g}, {high:g}]" for name, (low, high) in zip(ranges.names, ranges.ends, strict=True)
    )
    return Chain(
        space=StateSpace(len(texts.names), texts.names),
        rows=family if ranges.names else sets,
        nominal=None if ranges.names else sets,
        description=description if ranges.names else kind,
        notes=tuple(texts.notes),
        rate=rate,
        account=texts.account,
    )


def _matrix(table: Table) -> TextCells:
    """One with titles, and with the rows' names in its first column."""
    header = table.header
    body = list(table.rows(header))
    names = list(filter(None, header.cells))[-max(len(body), header.filled - bool(header.cells[0])) :]
    cells, first = (
        TextCells(names, used=len(body)),
        len(header.cells) - header.cells[::-1].index(names[-1]) - len(names),
    )
    for row in body:
        if row.cells[0] not in names or any(row.cells[len(names) + 1 :]) or first > 1:
            raise InputError(
                f"Line {row.line}: {row.cells[0]!r} is no title, or its row is too long. Give a matrix whose rows and "
                "columns have the states' names, or the columns from, to and probability."
            )
        for target, text in enumerate(row.cells[1 : len(names) + 1]):
            if text not in ("", "-"):
                cells.add(row.line, names.index(row.cells[0]), target, text)
    return cells


def _rows(cells: TextCells, scope: Names, table: Table) -> dict[int, dict[int, Node]]:
    if len(cells.texts) > _MOST_CELLS:
        raise InputError(
            f"The table has over {_MOST_CELLS:,} cells, the limit with parameters. Give intervals instead."
        )
    spelling, rows = Spelling(zip(cells.lines, cells.texts, strict=True), "."), defaultdict[int, dict[int, Node]](dict)
    for line, source, target, text in zip(cells.lines, cells.sources, cells.targets, cells.texts, strict=True):
        place = f"Line {line}: the cell from {cells.names[source]!r} to {cells.names[target]!r}"
        if target in rows[int(source)]:
            raise InputError(f"{place} stands twice. Keep one.")
        expression: Any = spelling.plain(text) or str(text)
        rows[int(source)][int(target)] = REST if text.casefold() == "rest" else compiled(expression, scope, place)
    return rows

"""Chains in tables: which layout a table has, and writing one."""

import csv
import warnings
from types import SimpleNamespace
from typing import Protocol

from chainbound.chain.model import Chain
from chainbound.chain.sequences import Counts
from chainbound.errors import InputError, LossWarning, listing
from chainbound.formats.choices import AnyModel
from chainbound.formats.options import Options, flag
from chainbound.formats.probabilities import printed_entries
from chainbound.formats.tables.cells import Table
from chainbound.formats.tables.kinds import KINDS
from chainbound.formats.tables.layouts import Fit, edges, log, matrix, panel, paths, sequences
from chainbound.formats.tables.values import counts_of_cells


class Layout(Protocol):
    NAME: str
    OPTION: str
    """What chooses it."""

    def fit(self, table: Table) -> Fit: ...

    def read(self, table: Table, options: Options) -> AnyModel: ...


_ALL: list[Layout] = [matrix, edges, log, panel, sequences, paths]
_BY_OPTION: dict[str, Layout] = {
    "columns": panel,
    "from_column": edges,
    "to_column": edges,
    "state_column": log,
    "time_column": log,
    "outcomes": paths,
}
_BY_KIND: dict[str, list[Layout]] = {
    **{kind: [matrix, edges] for kind in KINDS},
    "rates": [matrix, edges, log],
    "weights": _ALL,
    "visits": [log],
    "log": [log],
    "sequences": [sequences, panel],
    "paths": [sequences, panel, paths],
    "letters": [paths],
}


def read_chain_table(table: Table, options: Options) -> AnyModel:
    if len(table.head) <= table.has_header:
        raise InputError("The table is empty. Check that it was saved.")
    return _layout_of(table, options).read(table, options)


def read_counts(table: Table) -> Counts:
    cells = edges.cells_of(table, Options()) if edges.fit(table) else matrix.cells_of(table)
    return Counts(counts_of_cells(cells), list(cells.names))


def _layout_of(table: Table, options: Options) -> Layout:
    """The one that the options name, or else the one that fits best."""
    kind = options.take("kind", list(_BY_KIND))
    allowed = _BY_KIND.get(kind, _ALL)
    for option, layout in _BY_OPTION.items():
        if options.peek(option) is not None and (layout in allowed or layout is edges):
            return layout
    fits = [layout.fit(table) for layout in allowed]
    fitting = [layout for layout, fit in zip(allowed, fits, strict=True) if fit == max(fits) > Fit.NONE]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting and (kind is not None or options.peek("id_column") is not None):
        return log if kind is None else allowed[0]
    first = table.header
    seen = f"Line {first.line} holds {listing([cell[:30] for cell in first.cells], 8)}"
    if fitting:
        choices = "; or ".join(f"{layout.NAME}, with {layout.OPTION}" for layout in fitting)
        raise InputError(f"{seen}, and the table fits several layouts. Say which it is: {choices}.")
    raise InputError(
        f"{seen}, and the table is not recognised as a matrix, edges, a log, a wide panel, sequences or paths. If it "
        f"is one, say so with {flag('kind')}, or name its columns: --from-column and --to-column for edges, "
        "--state-column for a log, or --columns FIRST:LAST for a panel."
    )


def write_edge_list(chain: AnyModel, delimiter: str) -> bytes:
    if chain.rewards or not isinstance(chain, Chain):
        raise InputError("A table of transitions cannot hold rewards. Write .json or .umb, or drop the rewards.")
    if chain.labels:
        warnings.warn("A table of transitions cannot hold labels, so they are left out.", LossWarning, 4)
    names, precise = [str(name) for name in chain.states], chain.rows.is_precise()
    for name in names:
        if name.startswith(("=", "@", "+", "-", "#")) or name != name.strip() or not name:
            raise InputError(f"In a table, the name {name!r} would not stay text. Rename it, or write .json.")
    # The writer quotes only the line breaks that its own line ending holds, and returns what `write` does.
    as_line = SimpleNamespace(write=lambda line: line[:-2] + "\n")
    line_of = csv.writer(as_line, delimiter=delimiter, lineterminator="\r\n").writerow
    header = line_of(["from", "to", *(["probability"] if precise else ["lower", "upper"])])
    rows = (line_of([names[x], names[y], *ends[precise:]]) for x, y, *ends in printed_entries(chain))
    return (header + "".join(rows)).encode()

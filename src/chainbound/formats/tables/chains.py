"""Models in tables: which layout a table has."""

from typing import Protocol

from chainbound.chain.sequences import Counts
from chainbound.errors import InputError, listing
from chainbound.formats.choices import AnyModel, Wanted
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import Table
from chainbound.formats.tables.kinds import KINDS
from chainbound.formats.tables.layouts import Fit, edges, log, matrix, panel, paths, sequences
from chainbound.formats.tables.titles import columns_for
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
    is_titled = options.wanted is Wanted.MDP and columns_for("action", table.header.cells)
    if has_actions := options.peek("action_column") != "none" and (options.peek("action_column") or is_titled):
        allowed = [layout for layout in allowed if layout in (edges, log)] or allowed
    for option, layout in _BY_OPTION.items():
        if options.peek(option) is not None and (layout in allowed or layout is edges):
            return layout
    fits = [layout.fit(table) for layout in allowed]
    fitting = [layout for layout, fit in zip(allowed, fits, strict=True) if fit == max(fits) > Fit.NONE]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting and (kind is not None or options.peek("id_column") is not None or has_actions):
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

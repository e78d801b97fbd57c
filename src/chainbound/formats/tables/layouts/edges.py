"""Lists of edges: a row names two states, and gives a value or stands for one move."""

from collections import Counter
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from chainbound.errors import InputError, listing
from chainbound.formats.checkers.repeats import are_repeated
from chainbound.formats.choices import AnyModel, coded
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.action_edges import number_choices, reward_name
from chainbound.formats.tables.cells import Row, Run, Table, ragged, rows_left_by
from chainbound.formats.tables.columns import Column, Gathered, coded_cells, end_to_end, holds
from chainbound.formats.tables.layouts import Fit
from chainbound.formats.tables.names import GAP, refuse_alike, refuse_errors, spelt_alike, state_names
from chainbound.formats.tables.numbers import Number, looks_like_number
from chainbound.formats.tables.titles import action_column, chosen_column, columns_for, means, words_of
from chainbound.formats.tables.transitions import Cells
from chainbound.formats.tables.values import chain_of_cells
from chainbound.numerics.arrays import keys_of

NAME, OPTION = "a list of edges", "--from-column and --to-column"
_KINDS = {
    "probability": "probabilities",
    "probabilities": "probabilities",
    "prob": "probabilities",
    "p": "probabilities",
}
_KINDS |= {"rate": "rates", "rates": "rates", "percent": "percent"}
_ENDS = ("lower", "upper")


class _Columns(NamedTuple):
    source: int
    target: int
    values: list[int]
    """One, or a lower and an upper end, or none if each row is one move."""
    kind: str | None
    beside: list[int]
    """That of the actions, if there is one, and then those of rewards."""


def fit(table: Table) -> Fit:
    return Fit.NONE if _header(table) is None else Fit.CLEAR


def read(table: Table, options: Options) -> AnyModel:
    cells = cells_of(table, options)
    if cells.beside:
        number_choices(cells)
    return chain_of_cells(cells, table, options)


def cells_of(table: Table, options: Options) -> Cells:
    named = {str(name).casefold() for role in ("from", "to") if (name := options.peek(f"{role}_column")) is not None}
    header = next(
        (row for row in table.head[:30] if len(named) == 2 and named <= {*map(str.casefold, row.cells)}), None
    )
    header = header or _header(table) or table.header
    titles = table.titles(header)
    columns = _columns(titles, header, table.sample(header), options)
    rewards = [reward_name(titles[at]) for at in columns.beside[1:]]
    cells = Cells([], columns.kind, reward_names=rewards)
    ends = _listed(table, header, columns, cells) if columns.values else _moves(table, header, columns, cells, options)
    if not len(ends[0]):
        raise InputError(f"No transition follows the header on line {header.line}. Give one a line.")
    starts = _number_states(cells, *ends)
    refuse_errors(cells.names)
    if columns.values:
        whole_rows = set(starts) if columns.kind == "probabilities" and not columns.beside else ()  # each sums to 1
        refuse_alike(cells.names, cells.notes, whole_rows)
    is_titled = columns.kind not in (None, "amounts") or options.peek("count_column") or options.peek("kind")
    if not is_titled:
        cells.notes.insert(0, f"The values are those of the column {titles[columns.values[0]]!r}.")
    if not is_titled and _has_repeats(cells):
        raise InputError(
            f"A transition is in several rows, so {titles[columns.values[0]]!r} may not count them. Name the column "
            f"that does with {flag('count_column')}, or give none if each row is one move."
        )
    return cells


def _has_repeats(cells: Cells) -> bool:
    rows = cells.sources
    if cells.beside:  # each action has its own row
        rows = np.unique(keys_of(rows, coded(cells.beside[0])[1]), return_inverse=True)[1]
    return bool(are_repeated(keys_of(rows, cells.targets)).any())


def _number_states(cells: Cells, sources: Column, targets: Column) -> list[str]:
    """Give the cells their states, with the sources first as in a matrix. Returns the sources' names."""
    names, codes = coded_cells(end_to_end([sources, targets]))
    starts = names[: codes[: len(sources)].max() + 1]
    ends = list(compress(names, np.bincount(codes[len(sources) :]).tolist()))
    if respelt := spelt_alike(starts, ends):
        names, merged = coded(respelt.get(name, name) for name in names)
        codes = merged[codes]
    cells.names, cells.sources, cells.targets = list(map(str, names)), codes[: len(sources)], codes[len(sources) :]
    return starts


def _header(table: Table) -> Row | None:
    for header in table.head[:30]:
        sources, targets = _ends_of(header.cells)
        if sources and targets and set(sources) != set(targets):
            sample, titles = table.sample(header), {header.cells[at] for at in (sources[0], targets[0])}
            cells = {cell for row in sample for cell in row.cells}
            are_states = titles & cells or (len(sample) == header.filled == 2 and all(map(looks_like_number, cells)))
            if not are_states or set(map(str.casefold, titles)) == {"from", "to"}:  # as `new` and `old` may be
                return header
    return None


def _ends_of(titles: list[str]) -> tuple[list[int], list[int]]:
    """The columns that may hold each end. A plain `state` is the end that no other title names."""
    found = [columns_for(role, titles) for role in ("from", "to")]
    for role, columns in zip(("from", "to"), found, strict=True):
        columns[:] = [at for at in columns if words_of(titles[at]) == [role]] or columns
    plain = [at for at in columns_for("state", titles) if at not in (*found[0], *found[1])]
    stems = {word for at in plain for word in words_of(titles[at])}
    if len(plain) == 1 and bool(found[0]) != bool(found[1]):
        other = [
            at for at in found[0] or found[1] if stems & set(words_of(titles[at])) or len(words_of(titles[at])) == 1
        ]
        other = [at for at in other if not {"initial", "final", "start", "end"} & set(words_of(titles[at]))]
        return (other, plain) if found[0] else (plain, other)
    return found[0], found[1]


def _columns(titles: list[str], header: Row, sample: list[Row], options: Options) -> _Columns:
    found = dict(zip(("from", "to"), _ends_of(titles), strict=True))
    source, target = (chosen_column(role, titles, columns, options) for role, columns in found.items())
    if source is None or target is None or source == target:
        raise InputError(
            f"Line {header.line}: it is not clear which of {listing(header.cells, 12)} hold an edge's two ends. Name "
            f"them with {flag('from_column')} and {flag('to_column')}."
        )
    others = {at: " ".join(words_of(title)) for at, title in enumerate(titles) if title and at not in (source, target)}
    beside = _beside(titles, header, others, options)
    others = {at: title for at, title in others.items() if at not in beside}
    if options.peek("count_column") is not None:
        value = chosen_column("count", titles, [], options)
        return _Columns(
            source, target, [] if value is None else [value], "counts", [at for at in beside if at != value]
        )
    ends = [at for end in _ENDS for at, title in others.items() if title in (end, f"{end} bound")]
    choices = [(ends, "probabilities")] * (len(ends) == 2)
    choices += [
        ([at], _KINDS.get(title, "counts")) for at, title in others.items() if title in _KINDS or means(title, "count")
    ]
    is_unclear = False
    if not choices:
        numeric = [at for at in others if _is_numeric(sample, at) and not means(titles[at], "id", "time")]
        choices = [([at], "amounts" if means(titles[at], "money") else "") for at in numeric]
        is_unclear = bool(choices and columns_for("id", list(others.values())))  # a row may be one unit's move
    if len(choices) > 1 or is_unclear:
        raise InputError(
            f"Line {header.line}: any of {listing([titles[at] for group, _ in choices for at in group])} may hold the "
            f"values. Beside from and to, give just one of them, or name it with {flag('count_column')}; give none if "
            "each row is one move."
        )
    values, kind = choices[0] if choices else ([], "counts")
    return _Columns(source, target, values, kind or None, beside)


def _beside(titles: list[str], header: Row, others: dict[int, str], options: Options) -> list[int]:
    certain = [at for at, title in others.items() if title in ("action", "idaction")]
    if (action := action_column(titles, header, certain, options)) is None:
        return []
    if action not in others:
        raise InputError(f"The column {titles[action]!r} holds an end of the edges. Check {flag('action_column')}.")
    if "idoutcome" in others.values():
        raise InputError(f"Line {header.line}: the table has several outcomes for an action. Keep the rows of one.")
    rewards = [at for at in others if at != action and means(titles[at], "reward")]
    if len({reward_name(titles[at]) for at in rewards}) < len(rewards):
        raise InputError(f"Line {header.line}: two columns of rewards have one name. Give each its own.")
    return [action, *rewards]


def _is_numeric(sample: list[Row], at: int) -> bool:
    numbers = sum(looks_like_number(row.at(at)) or row.at(at).casefold() == "rest" for row in sample)
    return 2 * numbers > len(sample)


def _listed(table: Table, header: Row, columns: _Columns, cells: Cells) -> tuple[Column, Column]:
    """Take each row's value, and return the rows' two ends."""
    titles, wanted = table.titles(header), [columns.source, columns.target, *columns.values]
    width, names, unseen = len(titles), set[str](), list[Column]()
    every = [Gathered() for _ in range(4 + len(columns.beside))]  # lines, sources, targets, values, and those beside

    def take_whole(run: Run) -> bool:
        if len(run.columns) != width or not run.is_filled(*wanted):
            return False
        source, target, *values = (run.columns[at] for at in wanted)
        if len(values) > 1 and holds(values[0].str.to_lowercase(), "rest"):
            return False
        text = values[0] if len(values) == 1 else _interval(values, any(holds(end, ",") for end in values))
        lines, beside = np.arange(run.lines.start, run.lines.stop), (run.columns[at] for at in columns.beside)
        for column, piece in zip(every, [lines, source, target, text, *beside], strict=True):
            column.extend(piece)
        unseen.extend((source, target))
        return True

    def is_a_state(name: str) -> bool:
        """In the rows so far."""
        while unseen:
            names.update(unseen.pop().unique())
        return name in names

    for row in rows_left_by(take_whole, table.parts(header)):
        source, target, *values = map(row.at, wanted)
        if values[0].casefold() == "rest":
            values = values[:1]
        if columns.kind != "probabilities" and all(values) and not target and not means(source, "total"):
            target = GAP
        source = source or GAP * table.has_header  # in a sheet, an empty cell may stand for the one above it
        if source == titles[columns.source] and target == titles[columns.target]:
            cells.left_out["repeating the titles"] += 1
        elif not (source and target and all(values)) or any(row.cells[width:]):
            if means(source + target, "total"):
                cells.skip(row, "of totals")
            elif (row.filled == 1 or row.cells[0].endswith(":")) and not is_a_state(row.cells[0]):
                cells.skip(row, "of text alone")
            elif any(row.cells[width:]):
                raise ragged(row, width)
            else:
                lacking = listing([titles[at] for at in wanted])
                raise InputError(f"Line {row.line}: {row.cells} lacks one of {lacking}. Fill it in.")
        else:
            text = values[0] if len(values) == 1 else _interval(values, "," in "".join(values))
            text = Number(text) if all(isinstance(value, Number) for value in values) else text
            for column, cell in zip(every, [row.line, source, target, text, *map(row.at, columns.beside)], strict=True):
                column.append(cell)
            names.update((source, target))
    lines, sources, targets, texts, *beside = every
    cells.lines, cells.texts, cells.beside = lines.numbers(), texts.texts(), [list(each.texts()) for each in beside]
    cells.used = len(cells.lines)
    return sources.texts(), targets.texts()


def _interval(ends: list[Any], has_commas: bool) -> Any:
    """From two cells, or from two columns of a run."""
    return "[" + ends[0] + (";" if has_commas else ", ") + ends[1] + "]"


def _moves(table: Table, header: Row, columns: _Columns, cells: Cells, options: Options) -> tuple[Column, Column]:
    """Count the rows, each of which is one move."""
    seen, titles = Counter[tuple[str, ...]](), table.titles(header)
    wanted = [columns.source, columns.target, *columns.beside]

    def take_whole(run: Run) -> bool:
        if is_whole := len(run.columns) == len(titles) and run.is_filled(columns.source):
            counts = pl.DataFrame([run.columns[at] for at in wanted]).group_by(pl.all(), maintain_order=True).len()
            seen.update({tuple(move): times for *move, times in counts.iter_rows()})
        return is_whole

    for row in rows_left_by(take_whole, table.parts(header)):
        if any(row.cells[len(titles) :]):
            raise ragged(row, len(titles))
        seen[tuple(map(row.at, wanted))] += 1
    cells.left_out["repeating the titles"] = seen.pop(tuple(titles[at] for at in wanted), 0)
    named = state_names({end for move in seen for end in move[:2]}, options, cells.notes)
    moves = Counter[tuple[str, ...]]()
    for (source, target, *beside), times in seen.items():
        if (first := named[source]) is None or (second := named[target]) is None:
            cells.left_out["with an unknown state"] += times
        else:
            moves[first, second, *beside] += times
    is_dated = bool(columns_for("time", titles))
    if is_dated and moves and all(source != target for source, target, *_ in moves) and options.peek("step") != "row":
        raise InputError(
            f"The rows have times, and no state follows itself, so they may be changes alone. Give {flag('step')} as "
            f"row if each is one step, or read them as a log with {flag('state_column')}."
        )
    cells.notes.insert(0, f"Each row is one move, from {titles[columns.source]!r} to {titles[columns.target]!r}.")
    cells.lines, cells.texts, cells.used = [header.line] * len(moves), list(map(Number, moves.values())), moves.total()
    cells.is_tally = True
    sources, targets, *cells.beside = ([move[at] for move in moves] for at in range(len(wanted)))
    return sources, targets

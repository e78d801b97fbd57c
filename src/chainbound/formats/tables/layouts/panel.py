"""Wide panels: one row a unit, and one column a time."""

import re
from dataclasses import replace

import numpy as np

from chainbound.chain.histories import Histories
from chainbound.chain.model import Chain
from chainbound.chain.steps import Step, parse_step
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import Row, Table, columns_in, ragged
from chainbound.formats.tables.layouts import Fit
from chainbound.formats.tables.learning import Records, chain_of
from chainbound.formats.tables.names import MISSING, natural_order, state_names
from chainbound.formats.tables.numbers import is_whole, looks_like_number
from chainbound.formats.tables.time_titles import Series, series_in
from chainbound.formats.tables.titles import chosen_column, columns_for, group_column, words_of
from chainbound.formats.tables.weights import counts_in

NAME, OPTION = "a wide panel", "--columns FIRST:LAST"
_TIMELIKE = {"t", "m", "w", "y", "time", "wave", "visit", "period", "cycle", "step", "round", "age"}


def fit(table: Table) -> Fit:
    """Titles that are a series of times, over states. Other numbered titles are just as likely a matrix's."""
    header, titles = table.header, table.titles(table.header)
    found, sample = _series_of_states(table, header), table.sample(header)
    if not found:
        return Fit.NONE
    if found[0].unit is not None or _TIMELIKE & set(words_of(titles[found[0].columns[0]])):
        return Fit.CLEAR
    if not table.has_header and set(header.cells) <= {cell for row in sample for cell in row.cells}:
        return Fit.NONE  # the first row is a history itself
    if columns_for("id", titles):
        return Fit.CLEAR
    are_words = not all(looks_like_number(cell) for row in sample for at in found[0].columns if (cell := row.at(at)))
    return Fit.SOME_TITLES if are_words or len(sample) > 2 * len(titles) else Fit.NONE


def read(table: Table, options: Options) -> Chain:
    header = _header(table, options)
    titles, records = table.titles(header), Records("observations")
    series = _named(titles, options.take("columns")) if options.peek("columns") is not None else _only(table, header)
    steps, step = _steps(series, titles, options)
    others = [at for at, title in enumerate(titles) if title and at not in series.columns]
    weight = chosen_column(
        "count", titles, [at for at in others if titles[at].casefold() in ("n", "count", "freq")], options
    )
    chosen_column("id", titles, [], options)
    group = group_column(titles, options)
    rows = _units(table, header, series, records.notes)
    named = state_names({row.cells[at] for row in rows for at in series.columns}, options, records.notes)
    weights = None if weight is None else counts_in(rows, [weight], table.trusted_marks)[0]
    histories = Histories.of_sequences(
        ([named[row.cells[at]] for at in series.columns] for row in rows), weights, steps
    )
    if group is not None:
        histories = histories.in_groups(str(titles[group]), (row.at(group) for row in rows))
    if (wide := np.diff(steps) > 1).any():
        before, after = (titles[series.columns[wide.argmax() + shift]] for shift in (0, 1))
        records.notes.append(
            f"Nothing is counted from {before!r} to {after!r}, since their titles are several steps apart. If each "
            f"column is one step, give {flag('step')} as row."
        )
    if all(map(looks_like_number, map(str, histories.names))):
        histories = histories.sorted_by(natural_order)
    note = f"A wide panel of {len(rows):,} rows, from {titles[series.columns[0]]!r} to {titles[series.columns[-1]]!r}"
    note += "" if weight is None else f", each counted as often as {titles[weight]!r} says"
    ignored = [titles[at] for at in others if at not in (weight, group)]
    records.notes.insert(0, note + (f". The columns {listing(ignored)} are left out." if ignored else "."))
    return replace(chain_of(histories, records, options), step=step)


def _header(table: Table, options: Options) -> Row:
    named = options.peek("columns")
    first = re.split("[:,]", named)[0].strip() if isinstance(named, str) else None
    return next((row for row in table.head[:30] if row.filled > 1 and first in row.cells), table.header)


def _units(table: Table, header: Row, series: Series, notes: list[str]) -> list[Row]:
    rows, width = [], len(table.titles(header))
    for row in table.rows(header):
        if any(row.cells[width:]):
            raise ragged(row, width)
        if row.filled == 1 and " " in row.cells[0] and row.cells[0].count(" ") + (0 not in series.columns) > 1:
            notes.append(f"Line {row.line} ({row.cells[0][:40]!r}) is no history, and is left out.")
        elif row.cells != header.cells:
            rows.append(row if len(row.cells) >= width else Row(row.line, row.cells + [""] * width))
    return rows


def _only(table: Table, header: Row) -> Series:
    found, titles = _series_of_states(table, header), table.titles(header)
    if len(found) != 1:
        spans = [f"{titles[each.columns[0]]}:{titles[each.columns[-1]]}" for each in found]
        seen = f"any of {listing(spans)} may" if found else f"it is not clear which of {listing(titles, 12)}"
        raise InputError(f"Line {header.line}: {seen} hold the states. Name them, in order, with {flag('columns')}.")
    return found[0]


def _named(titles: list[str], named: object) -> Series:
    """`first:last`, or a list. Titles that are calendar times are put in order, and others taken as they are given."""
    columns: list[int] = []
    for part in named.split(",") if isinstance(named, str) else list(named):  # type: ignore[call-overload]
        columns += columns_in(part, titles)
    if len(set(columns)) < max(len(columns), 2):
        raise InputError(f"{flag('columns')} is {named!r}. Give two or more different columns, such as jan:dec.")
    for places, times, unit in series_in([titles[at] for at in columns]):
        if len(places) == len(columns) and (unit is not None or places == sorted(places)):
            return Series([columns[at] for at in places], times, unit)
        if places == list(range(len(columns)))[::-1]:  # numbers that count back, such as months ago
            return Series(columns, [-time for time in reversed(times)], None)
    return Series(columns, list(range(len(columns))), None)


def _series_of_states(table: Table, header: Row) -> list[Series]:
    """Those whose cells come again, and are no measurements."""
    found = []
    for series in series_in(table.titles(header)):
        cells = [row.at(at) for row in table.sample(header) for at in series.columns]
        cells = [cell for cell in cells if cell.casefold() not in MISSING]
        numbers = list(filter(looks_like_number, set(cells)))
        if len(cells) >= (2 if numbers else 1.2) * len(set(cells)) > 0 and all(map(is_whole, numbers)):
            found.append(series)
    return found


def _steps(series: Series, titles: list[str], options: Options) -> tuple[np.ndarray, Step | None]:
    """Each column's number in steps, and their length. The least distance between two columns is one step."""
    gaps, unit = np.diff(series.times), series.unit
    if (uneven := gaps % gaps.min() > 0).any() and options.peek("step") != "row":
        raise InputError(
            f"The column {titles[series.columns[uneven.argmax() + 1]]!r} is no whole number of steps after the last. "
            f"Choose evenly spaced ones with {flag('columns')}, or give {flag('step')} as row if each is one step."
        )
    if options.peek("step") == "row":
        options.take("step")
        return np.arange(len(series.columns)), None
    step = None if unit is None else Step(int(gaps.min()) * unit.length)
    if step is not None and (given := options.take("step")) is not None and parse_step(given) != step:
        raise InputError(
            f"{flag('step')} is {given!r}, and the columns' step is: {step}. Leave it out, or name the columns that "
            f"are that far apart with {flag('columns')}."
        )
    return np.append(0, gaps.cumsum() // gaps.min()), step

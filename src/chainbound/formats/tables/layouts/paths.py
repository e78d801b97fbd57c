"""Paths: a whole history in one cell, as in `a > b > c`, `a-b-c` or `abc`, perhaps with counts beside it."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chainbound.chain.account import Account
from chainbound.chain.counts import MAX_CELLS
from chainbound.chain.histories import ALONE, Histories
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import Row, Table, column_at, ragged
from chainbound.formats.tables.layouts import Fit
from chainbound.formats.tables.learning import Records, chain_of
from chainbound.formats.tables.names import MISSING, state_names
from chainbound.formats.tables.numbers import looks_like_number
from chainbound.formats.tables.titles import chosen_column, columns_for, group_column, means
from chainbound.formats.tables.weights import counts_in

NAME, OPTION = "paths", "--as paths"
START = "start"
_ARROW = re.compile(r"(?<=[^\s=-])\s*(?:-{0,2}>|=>|\u2192)\s*(?=[^\s=])")
_COMPARISON = re.compile(r"[^>]*[^\d\s>.-][^>]*(?<![-=])>\s*[\d.][^>]*")
_RUN = re.compile(r"(\w)\1\1")
_AMOUNT = re.compile(r"value|rate|share|length|index|income|score|duration|size|^age$|^$")


class _Column(NamedTuple):
    at: int
    split: Callable[[str], list[str]]
    has_arrows: bool = False


def fit(table: Table) -> Fit:
    if (column := _column(table, False)) is None:
        return Fit.NONE
    return Fit.CLEAR if column.has_arrows or columns_for("history", table.header.cells) else Fit.CELLS


def read(table: Table, options: Options) -> Chain:
    column = _column(table, options.peek("kind") == "letters")
    if column is None:
        raise InputError("No column holds paths. Write each as a > b > c, under a title such as path or history.")
    titles, rows, left_out = _rows(table, column)
    paths = [column.split(row.cells[column.at]) for row in rows]
    for row, path in zip(rows, paths, strict=True) if column.has_arrows else ():
        if any(not state or state[0] == ">" or state[-1] == ">" for state in path):
            raise InputError(f"Line {row.line}: the path {row.cells[column.at][:60]!r} lacks a state. Fill it in.")
    records = Records("observations", [f"{len(paths):,} paths{', with a state a letter' * (column.split is list)}."])
    codes = frozenset() if column.has_arrows else MISSING  # `null` is a usual end of paths
    named = state_names({state for path in paths for state in path}, options, records.notes, codes)
    group = group_column(titles, options)
    chosen, are_outcomes = _counted_columns(titles, rows, {column.at, group}, options)
    if ignored := [title for at, title in enumerate(titles) if title and at not in (column.at, group, *chosen)]:
        records.notes.append(f"The columns {listing(ignored)} are left out.")
    weights, states = counts_in(rows, chosen, table.trusted_marks), [list(map(named.get, path)) for path in paths]
    if are_outcomes:
        histories, more = _with_outcomes(states, [titles[at] for at in chosen], np.concatenate(weights), records)
    else:
        histories, more = Histories.of_sequences(states, weights[0] if weights else None), {}
    if group is not None:
        cells = [row.at(group) for row in rows] * (len(chosen) if are_outcomes else 1)
        histories = histories.in_groups(str(titles[group]), cells)
    chain = chain_of(histories, records, options, **more)
    # The account is of rows, so a note tells of any observations that are left out within them.
    within = Account(0, {}) if chain.account is None else chain.account
    notes = [f"Within the paths, observations are left out: {within.reasons}."] * bool(set(within.left_out) - {ALONE})
    lone = {"of a single state": 0 if are_outcomes else sum(len(path) < 2 for path in paths)}
    account = Account.out_of(len(rows) + sum(left_out.values()), left_out | lone)
    return replace(chain, account=account, notes=(*chain.notes, *notes))


def _column(table: Table, are_letters: bool) -> _Column | None:
    head, header = table.head, table.header
    titles, sample = table.titles(header), table.sample(header)
    if not are_letters:
        for at in range(table.index_width, max(len(row.cells) for row in head)):
            arrows = sum(_is_path(row.at(at)) for row in head)
            title = titles[at] if at < len(titles) else ""
            is_state = means(title, "state") and header.filled > table.index_width + 1
            if not is_state and (10 * arrows > len(head) or (arrows and means(title, "history"))):
                return _Column(at, _ARROW.split, True)
    titled = columns_for("history", titles)
    others = [at for at in range(table.index_width, len(titles)) if titles[at]]
    worded = [at for at in others if not means(titles[at], "id", "time", "count")]
    for at in titled or (worded if len(worded) == 1 and (are_letters or len(others) == 1) else ()):
        cells = [row.at(at) for row in sample if row.at(at)]
        for mark in "-,;|/ " if titled and not are_letters else ():
            if cells and 2 * sum(cell.strip(mark).count(mark) > 0 for cell in cells) > len(cells):
                return _Column(at, partial(_split_at, mark))
        runs = [cell for cell in cells if _RUN.search(cell) and (titled or (len(cell) > 4 and not cell.isdecimal()))]
        if are_letters or (runs and (titled or 4 * len(runs) >= len(cells)) and " " not in "".join(cells)):
            return _Column(at, list)
    return None


def _is_path(cell: str) -> bool:
    """Unlike `CD4>500`, and markup."""
    return bool(_ARROW.search(cell)) and not _COMPARISON.fullmatch(cell) and not re.search(r'[<{"=\]]\W*\w.*>|;$', cell)


def _split_at(mark: str, cell: str) -> list[str]:
    return cell.split() if mark == " " else [state.strip() for state in cell.split(mark)]


def _rows(table: Table, column: _Column) -> tuple[list[str], list[Row], dict[str, int]]:
    """The titles, the rows of paths, and how many others there are."""
    rows = list(table.rows())
    if column.has_arrows and not table.has_header:
        first = next(at for at, row in enumerate(rows) if _is_path(row.at(column.at)))
        width, states = rows[first].filled, {state for row in rows[first:] for state in _ARROW.split(row.at(column.at))}
        while first and _is_data(rows[first - 1], column.at, width, states):  # paths of a single state
            first -= 1
        header = rows[first - 1] if first and rows[first - 1].filled >= width - 1 else None
    else:
        is_data = not table.has_header and _RUN.search(table.header.at(column.at))
        header, first = (None, 0) if is_data else (table.header, rows.index(table.header) + 1)
    if header is None and rows[first].filled > 2:
        raise InputError(
            f"Line {rows[first].line} has several columns, and no header above it. Add one that names the outcomes."
        )
    titles = table.titles(header) if header else ["count" * looks_like_number(cell) for cell in rows[first].cells]
    body = [row for row in rows[first:] if header is None or row.cells != header.cells]
    for row in body:
        if any(row.cells[len(titles) :]):
            raise ragged(row, len(titles))
    has_totals = len(titles) > 1 and bool(body) and means(body[-1].at(column.at) or body[-1].at(0), "total")
    kept = [row for row in body[: len(body) - has_totals] if row.at(column.at)]
    while len(kept) > 1 and _is_footnote(kept[-1], column):
        kept.pop()
    left_out = {"of totals": int(has_totals), "without a path": len(body) - has_totals - len(kept)}
    return titles, kept, left_out


def _is_data(row: Row, column: int, width: int, states: set[str]) -> bool:
    if row.at(column) in states:
        return row.filled == width
    return width > 1 and row.filled == width and any(map(looks_like_number, row.cells))


def _is_footnote(row: Row, column: _Column) -> bool:
    cell = row.at(column.at)
    return (
        row.filled == 1
        and not _ARROW.search(cell)
        and (": " in cell or not any(map(str.isalnum, cell)) or (column.split is list and " " in cell))
    )


def _counted_columns(
    titles: list[str], rows: list[Row], others: set[int | None], options: Options
) -> tuple[list[int], bool]:
    """The columns of counts, and whether each is an outcome."""
    if (named := options.take("outcomes")) is not None:
        chosen = [column_at(name, titles) for name in ([named] if isinstance(named, str) else named)]
    elif options.peek("count_column") is not None:
        weight = chosen_column("count", titles, [], options)
        return ([] if weight is None else [weight]), False
    else:
        numeric = {
            at
            for row in rows[:200]
            for at, cell in enumerate(row.cells)
            if looks_like_number(cell) and at not in others
        }
        chosen = [
            at
            for at in sorted(numeric)
            if not (_AMOUNT.search(titles[at].casefold()) or means(titles[at], "money") or _is_key(titles[at]))
        ]
    weighing = [at for at in chosen if named is None and _is_weight(titles[at])]
    if not chosen or (len(chosen) == 1 and weighing):
        return chosen, False
    if len(chosen) == 1 or weighing:
        raise InputError(
            f"The columns {listing([titles[at] for at in chosen])} do not split the paths by outcome. Give a count for "
            f"each way to end, and name those columns with {flag('outcomes')}. Or name the one that counts the paths "
            f"with {flag('count_column')}, or give none."
        )
    return chosen, True


def _is_key(title: str) -> bool:
    return means(title, "id", "time") and not means(title, "count")


def _is_weight(title: str) -> bool:
    return title.casefold() in ("weight", "weights") or means(title, "count")


def _with_outcomes(
    paths: list[list[str | None]], outcomes: list[str], weights: np.ndarray, records: Records
) -> tuple[Histories, dict[str, Any]]:
    """Also what they mean for `Chain.from_counts`."""
    if clash := {START, *outcomes} & {state for path in paths for state in path}:
        raise InputError(
            f"{clash.pop()!r} is both a state in the paths and the name of their start or an outcome. Rename it."
        )
    histories = Histories.of_sequences(([START, *path, outcome] for outcome in outcomes for path in paths), weights)
    size = len(histories.names)
    no_return = np.tile(np.arange(size) > 0, (size, 1)) if size**2 <= MAX_CELLS else None
    records.notes.append(
        f"Each begins in {START!r}, and ends in one of {listing(outcomes)} as often as that column says."
    )
    return histories, {"absorbing": outcomes, "labels": {"init": START}, "allowed": no_return}

"""Event logs: a row says that some unit was in some state at some time."""

import re
import unicodedata
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables import ratings
from chainbound.formats.tables.dates import DAY, Step, parse_step
from chainbound.formats.tables.grid import Row, column_at, has_row_numbers, state_name
from chainbound.formats.tables.log_columns import LogColumns
from chainbound.formats.tables.snapshots import Events, consecutive_counts, first_uneven_gap, snapshot_counts

_TITLES = {
    "id": r"(.*[ _.-])?id|id[ "
    "_.-].*|customer|(?:customer|patient|user|firm|loan)id|patient|subject|obligor|issuer|company|firm|unit|user|machine",
    "time": r"(.*[ _.-])?(date|time|timestamp|datetime)|year|month|quarter|week|day|period|cycle|step|t",
    "state": r"(.*[ _.-])?(state|status|rating|grade|stage)",
}


def _fits(pattern: str, title: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).casefold()))


def _roles(header: Row, options: Options) -> dict[str, int]:
    """Where the unit, the time and the state stand, as far as the titles or the options say."""
    columns = {}
    for role, pattern in _TITLES.items():
        name = options.take(f"{role}_column")
        found = [at for at, title in enumerate(header.cells) if _fits(pattern, title)]
        if name is None and len(found) > 1:
            raise InputError(
                f"Any of {listing([header.cells[at] for at in found])} may be the {role}. Choose with "
                f"{flag(f'{role}_column')}."
            )
        if name is not None or found:
            columns[role] = found[0] if name is None else column_at(name, header.cells)
    return columns


def looks_like_log(header: Row) -> bool:
    roles = {role for role, pattern in _TITLES.items() for title in header.cells if _fits(pattern, title)}
    return len(roles) > 1 and ("state" in roles or header.filled == 3)


def read_log(text: str, delimiter: str, header: Row, first: Row, options: Options) -> Chain:
    columns = _roles(header, options)
    spare = [at for at, title in enumerate(header.cells) if title and at not in columns.values()]
    if "state" not in columns and len(spare) == 1:
        columns["state"] = spare.pop()
    for role in ("state", "id", "time"):
        if role not in columns and (spare or role == "state"):
            raise InputError(
                f"Line {header.line}: none of {listing(header.cells, 12)} is clearly the {role}. Name it with "
                f"{flag(f'{role}_column')}."
            )
    log = LogColumns(
        text, delimiter, header, {role: at + has_row_numbers(header, first) for role, at in columns.items()}
    )
    codes, spelt = log.coded("state")
    names = sorted({state_name(unicodedata.normalize("NFC", name)) for name in spelt}, key=_natural)
    positions = {name: at for at, name in enumerate(names)}
    states = np.array([positions[state_name(unicodedata.normalize("NFC", name))] for name in spelt], np.int32)[codes]
    notes = [
        f"An event log of {len(states):,} rows, with "
        + ", ".join(f"the {role} in {header.cells[at]!r}" for role, at in columns.items())
        + "."
    ]
    step = options.take("step") if "time" in columns else None
    times, end = (
        log.times(options, step and parse_step(step), notes)
        if "time" in columns
        else (np.arange(len(states), dtype=float), None)
    )
    units = log.coded("id")[0] if "id" in columns else np.zeros(len(states), np.int32)
    order = log.order(units, times)
    events = Events(units[order], times[order], states[order], order)

    del units, times, states, codes  # each is as long as the log

    kept = events.last_at_each(events.times)
    if clashes := np.count_nonzero(~kept[:-1] & (events.states[1:] != events.states[:-1])):
        if clashes > 0.2 * len(kept) and not options.peek("id_column"):
            raise InputError(
                f"In {clashes:,} cases one id has different states at one time. Confirm or correct {flag('id_column')}."
            )
        notes.append(f"Where one id has different states at one time ({clashes:,} cases), the lowest row counts.")
    events = events if kept.all() else events.where(kept)
    if step is not None:
        counts = _snapshots(events, names, parse_step(step), end, options, notes)
    elif "time" in columns and (uneven := first_uneven_gap(events)) is not None:
        raise InputError(
            f"Line {log.line(events.rows[uneven])}: the gaps between rows are uneven, so rows are not steps. Give "
            f"{flag('step')}, such as year."
        )
    else:
        counts = consecutive_counts(events, len(names))
        notes.append("Each row is one step.")
    if not counts.sum():
        raise InputError(f"No id is seen at two steps. Check {flag('id_column')}, the step and the end of observation.")
    chain = ratings.learned(counts, names, options)
    return replace(chain, notes=(*notes, *chain.notes))


def _snapshots(events: Events, names: list[Any], step: Step, end: Any, options: Options, notes: list[str]) -> Any:
    size, watched = len(names), options.take("watched_to")
    if step.months and events.times.dtype.kind == "f":  # times that are years
        step = Step(0, 1)
    left = np.zeros(size, bool)
    left[events.states[:-1][~events.is_last()[:-1] & (events.states[1:] != events.states[:-1])]] = True
    lasts, latest = events.where(events.is_last()), events.times.max()
    if watched is None and (early := np.count_nonzero((lasts.times < latest) & left[lasts.states])):
        raise InputError(
            f"The rows of {early:,} ids stop before the log does. Say how long they were watched, with "
            f"{flag('watched_to')}: a date, 'end' if the log holds every change up to its last date, or 'last-row' if "
            "nothing is known after an id's last row."
        )
    if watched is None and len(lasts.times) == 1:
        watched = "last-row"
    end = None if watched == "last-row" else latest if end is None else end
    if end is None:
        notes.append(
            "Snapshots run from each id's first row to its last, and one further if it ends in a state that nobody "
            "leaves."
        )
    else:
        shown = np.datetime64(int(end) // DAY, "D") if events.times.dtype.kind == "i" else end
        notes.append(f"Snapshots are counted back from {shown}, to which every id is taken as watched.")
    return snapshot_counts(events, size, step, end, ~left)


def _natural(name: Hashable) -> list[Any]:
    return [(len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", str(name)))]

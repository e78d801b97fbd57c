"""Logs: a row says that some unit was in some state at some time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chainbound.chain.histories import UNKNOWN, Histories
from chainbound.chain.steps import Step
from chainbound.errors import InputError, listing
from chainbound.formats.choices import AnyModel, Wanted
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.action_logs import mdp_of
from chainbound.formats.tables.cells import Row, Table, column_at
from chainbound.formats.tables.dates import clock_of
from chainbound.formats.tables.events import Events
from chainbound.formats.tables.layouts import Fit
from chainbound.formats.tables.learning import Records, chain_of
from chainbound.formats.tables.log_columns import LogColumns, Roles, Times
from chainbound.formats.tables.names import action_names, natural_order, state_names
from chainbound.formats.tables.numbers import is_whole, looks_like_number
from chainbound.formats.tables.rates import Timeline, chain_of_rates
from chainbound.formats.tables.timing import Timing, unit_of
from chainbound.formats.tables.titles import action_column, chosen_column, columns_for, group_column, means, words_of
from chainbound.numerics.arrays import Ints
from chainbound.runtime.forks import fork_safe

NAME, OPTION = "a log", "--as log"
_ROLES = ("id", "time", "state")


def fit(table: Table) -> Fit:
    """Titles name two of the three roles. Without one clear state, the table may be edges, a panel or paths."""
    if (header := _header(table)) is None:
        return Fit.NONE
    states = [title for title in header.cells if means(title, "state", "from", "to")]
    return Fit.CLEAR if len(states) == 1 and means(states[0], "state") else Fit.SOME_TITLES


def read(table: Table, options: Options) -> AnyModel:
    header = _named_header(table, options) or _header(table) or table.header
    found, step, records, used = fork_safe("polars", _histories, table, header, options)
    options.take_as(used)
    if isinstance(found, Timeline):
        return chain_of_rates(found, records, options)
    if found.actions is not None:
        return replace(mdp_of(found, records, options), step=step)
    return replace(chain_of(found, records, options), step=step)


def _header(table: Table) -> Row | None:
    for header in table.head[:30]:
        found = {role: columns_for(role, header.cells) for role in _ROLES}
        if any(found.values()) and (sample := table.sample(header)):
            cells = {cell for row in sample for cell in row.cells}  # a title that comes again is a state's name
            roles = {role for role, columns in found.items() if any(header.cells[at] not in cells for at in columns)}
            if len(roles) > 1 or (roles == {"time"} and _is_one_series(table, header, found["time"][0])):
                return header
    return None


def _named_header(table: Table, options: Options) -> Row | None:
    names = {str(name).casefold() for role in _ROLES if (name := options.peek(f"{role}_column")) is not None}
    return next((row for row in table.head[:30] if row.filled > 1 and names & set(map(str.casefold, row.cells))), None)


def _is_one_series(table: Table, header: Row, time: int) -> bool:
    """Whether times stand beside a column of words that come again."""
    sample, titles = table.sample(header), table.titles(header)
    columns = [[row.at(at) for row in sample if row.at(at)] for at in range(len(titles))]
    times = columns.pop(time + len(titles) - len(header.cells))
    are_times = 2 * sum(any(map(str.isdecimal, cell)) for cell in times) > len(sample) and header == table.header
    return are_times and any(
        len(set(cells)) < len(cells) and not any(map(looks_like_number, cells)) for cells in columns
    )


def _roles(table: Table, header: Row, options: Options) -> Roles:
    titles, sample = table.titles(header), table.sample(header)
    time = _time_columns(titles, sample, options)
    group, action = group_column(titles, options), action_column(titles, header, [], options)
    taken = (*time, group, action)
    unit, state = (
        chosen_column(role, titles, [at for at in columns_for(role, titles) if at not in taken], options)
        for role in ("id", "state")
    )
    spare = [at for at, title in enumerate(titles) if title and at not in (unit, state, *taken)]
    if state is None and len(spare) == 1:
        cells = [row.at(spare[0]) for row in sample]
        if all(is_whole(cell) or not looks_like_number(cell) for cell in cells):
            state = spare.pop()
    is_in_order = options.peek("time_column") == "none" or options.peek("step") == "row"
    for role, is_found in (("state", state is not None), ("time", time or not spare or is_in_order)):
        if not is_found:
            raise InputError(
                f"Line {header.line}: this is a log, but none of {listing(header.cells, 12)} is clearly the {role}. "
                f"Name it with {flag(f'{role}_column')}{', or give none' * (role == 'time')}."
            )
    assert state is not None
    if unit is None and spare and not time and options.peek("id_column") is None:
        raise _no_id(header)
    if action in (unit, state, *time) and action is not None:
        raise InputError(f"The column {titles[action]!r} has another role. Check {flag('action_column')}.")
    if action is None and spare and options.wanted is Wanted.MDP and options.peek("action_column") is None:
        raise InputError(
            f"Line {header.line}: none of {listing([titles[at] for at in spare], 12)} is clearly the action. Name it "
            f"with {flag('action_column')}, or give none."
        )
    return Roles(unit, time, state, group, action)


def _time_columns(titles: list[str], sample: list[Row], options: Options) -> list[int]:
    """One column, or a date and a clock, or a year, a month and perhaps a day."""
    found = columns_for("time", titles)
    if (named := options.peek("time_column")) is not None and named not in titles and "," in str(named):
        return [column_at(name.strip(), titles) for name in options.take("time_column").split(",")]
    if named is None and len(found) > 1:
        by_word = {" ".join(words_of(titles[at])): at for at in found}
        if set(by_word) in ({"year", "month"}, {"year", "month", "day"}):
            return [by_word[word] for word in ("year", "month", "day") if word in by_word]
        clocks = [at for at in found if all(":" in row.at(at) and clock_of(row.at(at)) is not None for row in sample)]
        if len(found) == 2 and len(clocks) == 1:
            return sorted(found, key=clocks.__contains__)
    chosen = chosen_column("time", titles, found, options)
    return [] if chosen is None else [chosen]


def _histories(
    table: Table, header: Row, options: Options
) -> tuple[Histories | Timeline, Step | None, Records, Options]:
    """All that needs Polars. The options record which were taken, and may be a copy in another process."""
    roles, titles = _roles(table, header, options), table.titles(header)
    places = [f"the id in {titles[roles.id]!r}"] if roles.id is not None else []
    places += [f"the time in {listing([titles[at] for at in roles.time])}"] if roles.time else []
    places += [f"the state in {titles[roles.state]!r}"]
    places += [f"the action in {titles[roles.action]!r}"] if roles.action is not None else []
    records = Records("rows", [f"A log, with {', '.join(places)}."])
    others = [title for at, title in enumerate(titles) if title and at not in roles.columns]
    _refuse_counts(others, options)
    records.notes[0] += f" The columns {listing(others)} are left out." * bool(others)
    log = LogColumns(table, header, roles)
    events, names, times = _events(log, roles, options, records)
    lines, groups = (None, None) if roles.group is None else (log.lines, log.codes("group"))
    acted = None if roles.action is None else (log.lines, *_coded(log, "action", action_names, options, records))
    del log  # it is large
    if roles.time and times.unit is None and times.values.dtype.kind == "f":
        times = times._replace(unit=unit_of(titles[roles.time[0]], events.times))
    timing = Timing(events, names, times, options, records)
    n_known = len(roles.time) + 1 + (roles.action is not None)
    is_unsure = roles.id is None and options.peek("id_column") is None and header.filled > n_known
    if is_unsure and roles.time and not timing.is_one_series():
        raise _no_id(header)
    if options.peek("kind") in ("visits", "rates"):
        if not roles.time or roles.group is not None:
            raise InputError(f"Rates need a column of times, and take no {flag('by')}. Check {flag('time_column')}.")
        return timing.timeline(), None, records, options
    histories, step = timing.histories() if roles.time else timing.by_rows()
    if roles.group is not None and lines is not None and groups is not None:
        own = groups[lines.searchsorted(timing.events.lines)].astype(np.int32)
        histories = replace(histories, groups=own, grouped_by=str(titles[roles.group]))
    if acted is not None:
        (rows, actions, named), ordered = acted, timing.events.lines
        histories = replace(histories, actions=actions[rows.searchsorted(ordered)], action_names=named, lines=ordered)
    return histories, step, records, options


def _refuse_counts(others: list[str], options: Options) -> None:
    counts = [title for title in others if title.casefold() in ("count", "freq", "frequency", "n")]
    if (given := options.take("count_column")) != "none" and (given or counts):
        raise InputError(
            f"A log's rows count once each, so {given or counts[0]!r} cannot weigh them. Give {flag('count_column')} "
            "as none to leave it out, or write the histories as a wide panel or as paths, which take counts."
        )


def _events(log: LogColumns, roles: Roles, options: Options, records: Records) -> tuple[Events, list[str], Times]:
    records.left_out |= log.left_out
    states, names = _coded(log, "state", state_names, options, records)
    times = (
        log.times(lambda: options.take("day_first"), records.notes) if roles.time else Times(log.lines.astype(float))
    )
    units = np.zeros(len(states), np.int32) if roles.id is None else log.codes("id")
    return Events.sorted(units, times.values, states, log.lines), names, times._replace(values=times.values[:0].copy())


def _coded(
    log: LogColumns, role: str, naming: Callable[..., dict[str, str | None]], options: Options, records: Records
) -> tuple[Ints, list[str]]:
    """Each row's state or action as a number, or UNKNOWN, and the names."""
    codes, cells = log.coded(role)
    named = naming(cells, options, records.notes)
    names = sorted({name for name in named.values() if name is not None}, key=natural_order)
    if not names:
        raise InputError(f"Every {role} is missing. Check {flag(f'{role}_column')} and {flag('missing')}.")
    positions: dict[str | None, int] = {None: UNKNOWN, **{name: at for at, name in enumerate(names)}}
    return np.array([positions[named[cell]] for cell in cells], np.int32)[codes], names


def _no_id(header: Row) -> InputError:
    return InputError(
        f"Line {header.line}: none of {listing(header.cells, 12)} is clearly the id, and the rows may be of several "
        f"units. Name it with {flag('id_column')}, or give none if they are one series."
    )

"""What a log's rows say about the time between them: whether they are steps, visits or changes."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chainbound.chain.histories import UNKNOWN, Histories, among, ends_of
from chainbound.chain.steps import DAY, MONTH, Step, parse_step, unit_named
from chainbound.errors import InputError
from chainbound.formats.options import Options, flag
from chainbound.formats.tables import snapshots
from chainbound.formats.tables.dates import day_of
from chainbound.formats.tables.events import Events
from chainbound.formats.tables.learning import Records, declared
from chainbound.formats.tables.log_columns import Times
from chainbound.formats.tables.rates import Timeline
from chainbound.formats.tables.titles import words_of
from chainbound.numerics.arrays import Mask


def unit_of(title: str, numbers: np.ndarray) -> Step | None:
    """That of times that are numbers, if the title names it or they are calendar years."""
    if named := next(filter(None, map(unit_named, words_of(title))), None):
        return named
    return Step(12 * MONTH) if 1800 < numbers.min() <= numbers.max() < 2200 else None


@dataclass
class Timing:
    events: Events
    names: list[str]
    times: Times
    """How the times were given."""
    options: Options
    records: Records

    def is_one_series(self) -> bool:
        """Whether the rows, all taken as one unit's, are at different times and mostly equally far apart."""
        gaps = self.events.gaps()[1:]
        return bool(gaps.all()) and (not len(gaps) or np.isclose(gaps, np.median(gaps), rtol=0.11).mean() >= 0.5)

    def by_rows(self) -> tuple[Histories, Step | None]:
        self.records.notes.append("Each row is one step.")
        return snapshots.of_rows(self.events, self.names), None

    def histories(self) -> tuple[Histories, Step | None]:
        """With the length of a step."""
        given = self.options.take("step")
        if given == "row":
            return self.by_rows()
        watched = self.options.take("watched_to")
        self._settle_ties()
        step = self._even_step() if given is None else self._in_own_unit(parse_step(given))
        if watched is None and not self._are_visits(step, given is not None):
            raise InputError(
                f"The log may hold every change, or only visits. Say which with {flag('watched_to')}: a date, or 'end' "
                "for the log's last, if each state held until the id's next row or that date; 'last-row' if nothing "
                "is known between or after an id's rows."
            )
        found = self._visits(step) if watched in (None, "last-row") else self._changes(step, str(watched))
        unit = self.times.unit
        return found, Step(round(step.length * unit.length)) if unit else step

    def timeline(self) -> Timeline:
        """For rates. Their unit is the step if one is given, and else that of the times, or for dates a year."""
        given, watched = self.options.take("step"), self.options.take("watched_to")
        are_visits = watched in (None, "last-row")
        if (self.options.peek("kind") == "visits") != are_visits and watched != "last-row":
            raise InputError(
                f"For rates from changes, give {flag('kind')} as rates, and {flag('watched_to')} as a date or 'end'. "
                f"For rates from visits, between which nothing is known, give only {flag('kind')} as visits."
            )
        self._settle_ties()
        usual = Step(12 * MONTH) if self._are_dates else Step(1, has_unit=False)
        step = usual if given is None else self._in_own_unit(parse_step(given))
        end = None if are_visits else self._watched_until(str(watched)) / step.length
        events, unit = self.events._replace(times=self.events.times / step.length), self.times.unit
        named = Step(round(step.length * unit.length)) if unit else step if step.has_unit or given else None
        return Timeline(events, self.names, named, end)

    @property
    def _are_dates(self) -> bool:
        return self.events.times.dtype.kind == "i"

    @cached_property
    def _absorbing(self) -> Mask:
        return declared("absorbing", self.names, self.options) | declared("exact", self.names, self.options)

    @cached_property
    def _final(self) -> Mask:
        return self._absorbing | self.events.never_left(len(self.names))

    def _settle_ties(self) -> None:
        events = self.events
        clashes = np.count_nonzero(events.ties() & events.changes())
        if clashes > 0.2 * len(events.times) and not self.options.peek("id_column"):
            raise InputError(
                f"In {clashes:,} cases one id has different states at one time. Confirm or correct {flag('id_column')}."
            )
        if clashes:
            events.let_win(self._final, self._absorbing)
            self.records.notes.append(
                f"Where one id has different states at one time ({clashes:,} cases), one that is never left counts, "
                "or else the later row in the file's own direction."
            )

    def _even_step(self) -> Step:
        step, uneven = snapshots.even_step(self.events)
        if uneven is not None:
            raise InputError(
                f"Line {self.events.lines[uneven]}: the gaps between this log's rows are uneven, so its rows are not "
                f"steps. Give {flag('step')}, such as year; or row, if only their order matters. Visits at uneven "
                f"times give rates, with {flag('kind')} as visits."
            )
        return step

    def _in_own_unit(self, step: Step) -> Step:
        if self._are_dates and not step.has_unit:
            raise InputError(f"The times are dates, so {flag('step')} needs a unit, such as {step.length:g} days.")
        if self._are_dates or not step.has_unit:
            return step
        if self.times.unit is None:
            raise InputError(f"The times are plain numbers, so give {flag('step')} as a number in their unit.")
        return Step(step.length / self.times.unit.length, has_unit=False)

    def _are_visits(self, step: Step, is_step_given: bool) -> bool:
        """Rows on the grid that repeat states are. So are those where none is missed: both readings agree."""
        events = self.events
        grid, is_final = snapshots.grid_of_visits(events, step.length, self._final), among(events.states, self._final)
        later, ends = grid.ticks > 0, ends_of(events.starts)
        pairs, adjacent = np.count_nonzero(later), np.count_nonzero(grid.is_near & (grid.ticks == 1))
        repeats = np.count_nonzero(later & ~is_final & ~events.changes())
        stops_early = (
            ends & ~is_final & (events.states != UNKNOWN) & (events.times < events.times.max() - step.length / 2)
        )
        # Even gaps show that rows are steps, unless the ids that stay as they are have just one row.
        is_full = adjacent == pairs and not (stops_early & (is_step_given | events.starts)).any()
        return bool((grid.is_near | is_final).all() and (is_full or min(repeats, adjacent) >= pairs / 10))

    def _visits(self, step: Step) -> Histories:
        grid = snapshots.grid_of_visits(self.events, step.length, self._final)
        if (uneven := ~grid.is_near & ~among(self.events.states, self._final)).any():
            at = int(uneven.argmax())
            steps = (self.events.times[at] - self.events.times[at - 1]) / step.length
            raise InputError(
                f"Line {self.events.lines[at]}: this visit is {steps:.3g} steps after the id's last. Visits at uneven "
                f"times give rates, with {flag('kind')} as visits. If the log holds every change, give "
                f"{flag('watched_to')} as a date or 'end'; if only the order matters, give "
                f"{flag('step')} as row."
            )
        self.records.notes.append("The rows are visits, and only those one step apart are counted.")
        return snapshots.of_visits(self.events, self.names, grid, step.length)

    def _watched_until(self, watched: str) -> Any:
        """The end of a log of changes. Later rows are left out."""
        events = self.events
        end = events.times.max() if watched == "end" else self._end(watched)
        if late := int(np.count_nonzero(events.times > end)):
            if late == len(events.times):
                raise InputError(f"{flag('watched_to')} is {watched!r}, before every row. Give a later time.")
            self.events, self.records.left_out["after the end of observation"] = events.where(events.times <= end), late
        return end

    def _changes(self, step: Step, watched: str) -> Histories:
        end, events = self._watched_until(watched), self.events
        if (stray := snapshots.stray_event(events, step, watched != "end")) is not None:
            raise InputError(
                f"Line {events.lines[stray]}: the time {self._shown(events.times[stray])} is so far from the others "
                "that most steps would lie between them. Correct it, or remove the row. Rows after a date in "
                f"{flag('watched_to')} are left out."
            )
        self.records.notes.append(
            f"The rows are changes. Snapshots go back from {self._shown(end)}, to which every id is taken as watched."
        )
        return snapshots.of_changes(events, self.names, step, end)

    def _end(self, watched: str) -> Any:
        if not self._are_dates:
            if not re.fullmatch(r"-?\d+(\.\d+)?", watched):
                raise InputError(
                    f"{flag('watched_to')} is {watched!r}. Give a number, as the times are, or end, or last-row."
                )
            return float(watched)
        ends = {day_of(watched.partition(" 00:00")[0], first) for first in self.times.orders} - {None}
        if len(ends) != 1:
            raise InputError(f"{flag('watched_to')} is {watched!r}. Give a date such as 2005-12-31, end, or last-row.")
        return (ends.pop() or 0) + self.times.has_clock * (DAY - 1)

    def _shown(self, time: Any) -> str:
        return str(np.datetime64(int(time) // DAY, "D")) if self._are_dates else f"{time:g}"

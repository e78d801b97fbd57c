"""The columns of an event log, as arrays."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from chainbound.arrays import Ints
from chainbound.errors import InputError
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.dates import DAY, SECOND, Step, clock_of, day_of
from chainbound.formats.tables.grid import Row
from chainbound.formats.tables.numbers import Spelling


class LogColumns:
    """The log's columns, in a table library that keeps ten million rows small and fast."""

    def __init__(self, text: str, delimiter: str, header: Row, columns: dict[str, int]) -> None:
        import polars as pl  # slow to import, and needed only here

        self._pl, self._delimiter, self._first_line = pl, delimiter, header.line + 1
        width = max(len(header.cells), *(at + 1 for at in columns.values()))
        text, start = text if "\n" in text else text.replace("\r", "\n"), 0
        for _ in range(header.line):
            start = text.find("\n", start) + 1
        titles = delimiter.join(map(str, range(width + 1)))  # one more, to catch cells beyond the header's
        try:
            data = f"{titles}\n{text[start:]}".encode()
            frame = pl.read_csv(data, separator=delimiter, infer_schema=False, truncate_ragged_lines=True)
            del data
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{str(error).splitlines()[0][:200]}. Check for a quotation mark that is not closed."
            ) from None
        cells = {role: pl.col(str(at)).fill_null("").str.strip_chars() for role, at in columns.items()}
        frame = frame.select(**cells, extra=pl.col(str(width)).fill_null("").str.strip_chars() != "").with_row_index(
            "row"
        )
        blank = pl.all_horizontal(pl.col(role) == "" for role in columns)
        again = pl.all_horizontal(pl.col(role).is_in(header.cells) & (pl.col(role) != "") for role in columns)
        self._frame = frame.filter(~blank & ~again) if frame.select((blank | again).any()).item() else frame
        self._refuse(self._frame["extra"].to_numpy(), "state", "is followed by more cells than the header has")
        for role in columns:
            self._refuse((self._frame[role] == "").to_numpy(), role, "is empty. Fill it in, or remove the row")

    def line(self, row: int) -> int:
        return self._first_line + self._frame["row"][int(row)]

    def coded(self, column: Any) -> tuple[Ints, list[str]]:
        """A number for each row, and the text that each number stands for."""
        values = self._frame[column] if isinstance(column, str) else column
        distinct = values.unique()
        return values.cast(self._pl.Enum(distinct)).to_physical().to_numpy(), distinct.to_list()

    def order(self, units: Ints, times: np.ndarray) -> Ints:
        keys = self._pl.DataFrame({"unit": units, "time": times})
        return keys.select(self._pl.arg_sort_by("unit", "time", maintain_order=True)).to_series().to_numpy()

    def times(self, options: Options, step: Step | None, notes: list[str]) -> tuple[np.ndarray, Any]:
        """Each row's time, and the end of observation if it is given as a time."""
        column, watched = self._frame["time"], options.take("watched_to") if step else None
        watched = None if watched in (None, "end", "last-row") else str(watched)
        sample = column.head(1000).to_list()
        is_number = all(re.fullmatch(r"-?\d+([.,]\d+)?(e[-+]?\d+)?", cell) for cell in sample)
        if is_number and not all(len(cell) == 8 and day_of(cell, False) is not None for cell in sample):
            return self._numbers(step, watched, sample)
        if step and not step.has_unit:
            raise InputError(f"The times are dates, so {flag('step')} needs a unit, such as {step.length:g} days.")
        clocks = column.str.extract(r"((?:^|[T ])\d{1,2}:\d\d.*)$").fill_null("")
        codes, days = self.coded(column.str.strip_suffix(clocks))
        times = self._days(codes, days, options.take("day_first"), notes)
        if has_clock := (clocks != "").any():
            fractions = clocks.str.extract(r":\d\d(\.\d+)").cast(float).fill_null(0.0).to_numpy()
            codes, spelt = self.coded(clocks.str.replace(r"\.\d+", "").str.strip_chars("T "))
            times += self._parsed(codes, spelt, clock_of) + np.round(fractions * SECOND).astype(np.int64)
        if watched is None:
            return times, None
        ends = {day_of(watched.partition(" 00:00")[0], first) for first in self._orders} - {None}
        if len(ends) != 1:
            raise InputError(f"{flag('watched_to')} is {watched!r}. Give a date such as 2005-12-31, end, or last-row.")
        return times, (ends.pop() or 0) + has_clock * (DAY - 1)

    def _numbers(self, step: Step | None, watched: str | None, sample: list[str]) -> tuple[np.ndarray, Any]:
        mark = Spelling(enumerate(sample, self._first_line), "." + "," * (self._delimiter == ",")).mark
        times = self._frame["time"].str.replace("," if mark == "," else "\0", ".").cast(float, strict=False).to_numpy()
        self._refuse(~np.isfinite(times), "time", "is no number, as the others are. Correct it")
        if step and step.has_unit and not (step.months == 12 and 1800 < times.min() <= times.max() < 2200):
            raise InputError(f"The times are plain numbers, so give {flag('step')} as a number in their unit.")
        if watched is not None and not re.fullmatch(r"-?\d+(\.\d+)?", watched):
            raise InputError(
                f"{flag('watched_to')} is {watched!r}. Give a number, as the times are, or end, or last-row."
            )
        return times, watched and float(watched)

    def _days(self, codes: Ints, days: list[str], day_first: bool | None, notes: list[str]) -> Ints:
        parsed = {first: [day_of(day, first) for day in days] for first in (True, False) if day_first in (None, first)}
        fewest = min(values.count(None) for values in parsed.values())
        self._orders = [first for first, values in parsed.items() if values.count(None) == fewest]
        times = self._parsed(codes, days, lambda day: day_of(day, self._orders[0]))
        if len(parsed) > 1:
            differing = np.array([a != b for a, b in zip(*parsed.values(), strict=True)])
            if len(self._orders) > 1:
                self._refuse(
                    differing[codes],
                    "time",
                    "may have the day or the month first. Say which: --day-first or --month-first (day_first= in "
                    "Python)",
                )
            elif differing.any():
                notes.append(f"Dates have the {'day' if self._orders[0] else 'month'} first.")
        return times

    def _parsed(self, codes: Ints, spelt: list[str], parse: Callable[[str], int | None]) -> Ints:
        values = list(map(parse, spelt))
        self._refuse(
            np.array([value is None for value in values])[codes],
            "time",
            "is no date, or not in the order of the others. Write it as 2000-12-31",
        )
        return np.array(values, np.int64)[codes]

    def _refuse(self, wrong: Any, role: str, problem: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            raise InputError(f"Line {self.line(at)}: the {role} {self._frame[role][at][:60]!r} {problem}.")

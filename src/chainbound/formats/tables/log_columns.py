"""The columns of an event log, as arrays."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from chainbound.arrays import Ints
from chainbound.errors import InputError
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.dates import DAY, SECOND, Step, clock_of, day_of
from chainbound.formats.tables.grid import Row
from chainbound.formats.tables.numbers import Spelling
from chainbound.workers import checkpoint

_CHUNK = 1 << 24


def _chunks(text: str, start: int) -> Iterator[str]:
    """Whole rows: a line break between quotation marks ends none."""
    while start < len(text):
        end = text.find("\n", start + _CHUNK) + 1 or len(text)
        quotes = text.count('"', start, end)
        while quotes % 2 and end < len(text):
            before, end = end, text.find("\n", end) + 1 or len(text)
            quotes += text.count('"', before, end)
        yield text[start:end]
        start = end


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
        kinds = {name: pl.Categorical(pl.Categories.random()) for name in ("id", "state", "time", "clock")}
        parts, rows, self._sample = [], 0, list[str]()
        for chunk in _chunks(text, start):
            checkpoint("Reading the log: row %d", rows)
            try:
                data = f"{titles}\n{chunk}".encode()
                frame = pl.read_csv(data, separator=delimiter, infer_schema=False, truncate_ragged_lines=True)
            except pl.exceptions.PolarsError as error:
                raise InputError(f"{str(error).splitlines()[0][:200]}. Check for a quotation mark left open.") from None
            cells = {
                role: pl.col(str(at)).fill_null("").str.strip_chars()
                for role, at in (columns | {"extra": width}).items()
            }
            blank = pl.all_horizontal(pl.col(role) == "" for role in columns)
            again = pl.all_horizontal(pl.col(role).is_in(header.cells) & (pl.col(role) != "") for role in columns)
            self._frame = frame.lazy().select(**cells).with_row_index("row", rows).filter(~blank & ~again).collect()
            rows += len(frame)
            self._refuse(
                (self._frame["extra"] != "").to_numpy(), "state", "is followed by more cells than the header has"
            )
            for role in columns:
                self._refuse((self._frame[role] == "").to_numpy(), role, "is empty. Fill it in, or remove the row")
            parts.append(self._compact(self._frame.drop("extra"), kinds))
        self._frame = pl.concat([part.select(sorted(part.columns)) for part in parts], rechunk=False)
        if not len(self._frame):
            raise InputError(f"No event follows the header on line {header.line}. Give one a line.")

    def _compact(self, frame: Any, kinds: dict[str, Any]) -> Any:
        """Text as codes. A time stamp is split, since days and clock times each have few values."""
        pl = self._pl
        if "time" in frame.columns:
            self._sample = self._sample or frame["time"].head(1000).to_list()
            if self._has_numbers():
                kinds = {"id": kinds["id"], "state": kinds["state"]}
            elif any(":" in cell for cell in self._sample) or frame["time"].str.contains(":", literal=True).any():
                clock = pl.col("clock")
                frame = frame.with_columns(clock=pl.col("time").str.extract(r"[T ]\d{1,2}:\d\d.*$", 0).fill_null(""))
                frame = frame.with_columns(
                    time=pl.col("time").str.strip_suffix(clock),
                    fraction=clock.str.extract(r"\.\d+", 0).cast(pl.Float32).fill_null(0),
                    clock=clock.str.replace(r"\.\d+", ""),
                )
            else:
                frame = frame.with_columns(clock=pl.lit(""), fraction=pl.lit(0, pl.Float32))
        return frame.with_columns(pl.col(name).cast(kind) for name, kind in kinds.items() if name in frame.columns)

    def _has_numbers(self) -> bool:
        numbers = all(re.fullmatch(r"-?\d+([.,]\d+)?(e[-+]?\d+)?", cell) for cell in self._sample)
        return numbers and not all(len(cell) in (6, 8) and day_of(cell, False) is not None for cell in self._sample)

    def line(self, row: int) -> int:
        return self._first_line + self._frame["row"][int(row)]

    def coded(self, column: str) -> tuple[Ints, list[str]]:
        """A number for each row, and the text that each number stands for."""
        values: Any = self._frame[column]
        return values.to_physical().to_numpy(), values.dtype.categories.to_series().to_list()

    def order(self, units: Ints, times: np.ndarray) -> Ints:
        by_time = self._pl.Series(times).arg_sort().to_numpy()  # ties keep their order
        return by_time[self._pl.Series(units[by_time]).arg_sort().to_numpy()]

    def times(self, options: Options, step: Step | None, notes: list[str]) -> tuple[np.ndarray, Any]:
        """Each row's time, and the end of observation if it is given as a time."""
        watched = options.take("watched_to") if step else None
        watched = None if watched in (None, "end", "last-row") else str(watched)
        if self._has_numbers():
            return self._numbers(step, watched, self._sample)
        if step and not step.has_unit:
            raise InputError(f"The times are dates, so {flag('step')} needs a unit, such as {step.length:g} days.")
        times = self._days(*self.coded("time"), options.take("day_first"), notes)
        codes, clocks = self.coded("clock")
        if has_clock := clocks != [""]:
            times += self._parsed(codes, clocks, lambda clock: clock_of(clock.lstrip("T ")))
            times += np.round(self._frame["fraction"].to_numpy() * SECOND).astype(np.int32)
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
        if day_first is None:
            two_digits = np.array([bool(re.fullmatch(r"\d\d-\d\d-\d\d", day)) for day in days])[codes]
            self._refuse(
                two_digits, "time", "may start with its year. Write four digits, or say --day-first or --month-first"
            )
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
            text = "".join(
                self._frame[name][at] for name in [role, *["clock"] * (role == "time")] if name in self._frame.columns
            )
            raise InputError(f"Line {self.line(at)}: the {role} {text[:60]!r} {problem}.")

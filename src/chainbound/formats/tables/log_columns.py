"""The columns of a log, as arrays. Polars keeps ten million rows small and fast."""

import re
from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from chainbound.chain.steps import SECOND, Step
from chainbound.errors import InputError
from chainbound.formats.tables.cells import Row, Table
from chainbound.formats.tables.dates import clock_of, day_of
from chainbound.formats.tables.names import MISSING
from chainbound.formats.tables.numbers import Spelling
from chainbound.numerics.arrays import Ints
from chainbound.runtime.workers import run_each

_NUMBER = re.compile(r"-?(\d+([.,]\d+)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class Roles(NamedTuple):
    """Where the unit, the time and the state stand. A time may be in several columns, such as a date and a clock."""

    id: int | None
    time: list[int]
    state: int
    group: int | None
    action: int | None

    @property
    def columns(self) -> list[int]:
        return sorted({at for at in (self.id, self.state, self.group, self.action, *self.time) if at is not None})


class Times(NamedTuple):
    values: np.ndarray
    """Numbers, or dates in whole microseconds since 1970."""
    unit: Step | None = None
    """Of the numbers, if their type tells."""
    has_clock: bool = False
    orders: tuple[bool, ...] = (True, False)
    """Whether the day is first, in each reading that fits the dates."""


class LogColumns:
    def __init__(self, table: Table, header: Row, roles: Roles) -> None:
        self._trusted_marks, self._is_frame = table.trusted_marks, table.has_header
        self._kinds = {
            name: pl.Categorical(pl.Categories.random()) for name in ("id", "state", "time", "clock", "group", "action")
        }
        self.left_out = {"repeating the titles": 0, "of text alone": 0}
        self._sample, titles = list[str](), table.titles(header)
        columns = roles.columns
        parts, names = [], {str(at): str(titles[at]) for at in columns}

        def add(block: Any) -> None:
            self._frame = self._events_in(block, roles, names)
            if len(self._frame):
                parts.append(self._compact())

        blocks = table.blocks(header, columns, roles.time[0] if len(roles.time) == 1 else None)
        block = next(blocks, None)
        while block is not None:  # one thread splits the next block while another takes this one in
            block = run_each(call, [partial(add, block), partial(next, blocks, None)], size=len(block))[1]
        if not parts:
            raise InputError(f"No event follows the header on line {header.line}. Give one a line.")
        self._frame = pl.concat(parts, rechunk=False)

    @property
    def lines(self) -> Ints:
        return self._frame["line"].to_numpy()

    def codes(self, column: str) -> Ints:
        return self._frame[column].to_physical().shrink_dtype().to_numpy()

    def coded(self, column: str) -> tuple[Ints, list[str]]:
        """A number for each row, and the text that each number stands for."""
        return self.codes(column), self._kinds[column].categories.to_series().to_list()

    def times(self, day_first: Callable[[], bool | None], notes: list[str]) -> Times:
        column = self._frame["time"]
        if column.dtype == pl.Duration:
            return Times(column.dt.total_microseconds().to_numpy() / SECOND, Step(SECOND))
        if column.dtype.is_temporal():
            stamps = column.dt.epoch("us").to_numpy()
            return Times(stamps, has_clock=bool((stamps % (86_400 * SECOND)).any()))
        if column.dtype.is_numeric():
            return _dates_or_numbers(column.to_numpy())
        days, orders = self._days(*self.coded("time"), day_first(), notes)
        codes, clocks = self.coded("clock")
        if has_clock := clocks != [""]:
            days += self._parsed(codes, clocks, lambda clock: clock_of(clock.lstrip("T ")))
            days += self._frame["fraction"].to_numpy()
        return Times(days, None, has_clock, orders)

    def _events_in(self, block: Any, roles: Roles, titles: dict[str, str]) -> Any:
        """The columns by their roles, without blank rows, repeated headers and footnotes."""
        texts = [name for name in titles if block[name].dtype == pl.String]
        is_empty = {name: pl.col(name) == "" if name in texts else pl.col(name).is_null() for name in titles}
        is_titles = pl.all_horizontal(
            pl.lit(len(texts) == len(titles) > 1 and not self._is_frame),
            *(pl.col(name).is_in(list(titles.values())) for name in texts),
        )
        is_blank, first, others = (
            pl.all_horizontal(is_empty.values()),
            min(titles, key=int),
            sorted(titles, key=int)[1:],
        )
        is_text = pl.lit(False)
        if len(others) > 1 and first in texts:
            is_text = pl.all_horizontal(is_empty[name] for name in others) & pl.col(first).str.contains(r"\D")
        flags = block.select(titles=is_titles & ~is_blank, text=is_text & ~is_blank, blank=is_blank)
        self.left_out["repeating the titles"] += flags["titles"].sum()
        self.left_out["of text alone"] += flags["text"].sum()
        given = {"state": roles.state, "id": roles.id, "group": roles.group, "action": roles.action}
        named = {role: pl.col(str(at)) for role, at in given.items() if at is not None}
        if roles.time:
            parts = [pl.col(str(at)) for at in roles.time]
            named["time"] = parts[0] if len(parts) == 1 else pl.concat_str(parts, separator=" ").str.strip_chars()
        return block.filter(~(flags["titles"] | flags["text"] | flags["blank"])).select("line", **named)

    def _compact(self) -> Any:
        """Text as codes. A time stamp is split, since days and clock times each have few values."""
        frame = self._frame
        for role in {"id", "time"} & set(frame.columns):
            column = frame[role]
            is_empty = (
                column.is_in(["", "NA"] if role == "id" else list(MISSING))
                if column.dtype == pl.String
                else column.is_null()
            )
            self._refuse(is_empty.to_numpy(), role, "is empty. Fill it in, or remove the row")
        if "time" in frame.columns and frame["time"].dtype == pl.String:
            self._sample = self._sample or frame["time"].head(1000).to_list()
            frame = self._with_numbers() if all(map(_NUMBER.fullmatch, self._sample)) else _with_clock(frame)
        if "time" in frame.columns and frame["time"].dtype.is_numeric():
            frame = frame.with_columns(pl.col("time").cast(pl.Float64))
            self._refuse(~np.isfinite(frame["time"].to_numpy()), "time", "is no number, as the others are. Correct it")
        if "group" in frame.columns:
            frame = frame.with_columns(pl.col("group").cast(pl.String))
        if "id" in frame.columns:
            frame = frame.with_columns(self._numbered(frame["id"]))
        texts = [name for name in self._kinds if name in frame.columns and frame[name].dtype == pl.String]
        return frame.with_columns(pl.col(name).cast(self._kinds[name]) for name in texts)

    def _numbered(self, ids: Any) -> Any:
        """Whole numbers stand for themselves, which spares a table of millions. Other ids get negative ones."""
        numbers = ids.cast(pl.Int64, strict=False)
        is_number = ((numbers > 0) & ~ids.str.starts_with("0") & ~ids.str.starts_with("+")).fill_null(False)
        codes = ids.set(is_number, None).cast(self._kinds["id"]).to_physical().cast(pl.Int64)
        return numbers.zip_with(is_number, -codes)

    def _with_numbers(self) -> Any:
        mark = Spelling(zip(self._frame["line"], self._sample, strict=False), self._trusted_marks + ".").mark
        time = pl.col("time").str.replace(",", ".", literal=True) if mark == "," else pl.col("time")
        return self._frame.with_columns(time.cast(pl.Float64, strict=False))

    def _days(
        self, codes: Ints, days: list[str], day_first: bool | None, notes: list[str]
    ) -> tuple[Ints, tuple[bool, ...]]:
        if days == [""]:  # clock times alone
            return np.zeros(len(codes), np.int64), (True, False)
        if day_first is None:
            two_digits = np.array([bool(re.fullmatch(r"\d\d-\d\d-\d\d", day)) for day in days])[codes]
            self._refuse(
                two_digits, "time", "may start with its year. Write four digits, or say --day-first or --month-first"
            )
        parsed = {first: [day_of(day, first) for day in days] for first in (True, False) if day_first in (None, first)}
        fewest = min(values.count(None) for values in parsed.values())
        orders = tuple(first for first, values in parsed.items() if values.count(None) == fewest)
        times = self._parsed(codes, days, lambda day: day_of(day, orders[0]))
        if len(parsed) > 1:
            differing = np.array([a != b for a, b in zip(*parsed.values(), strict=True)])
            if len(orders) > 1:
                remedy = "Say which: --day-first or --month-first (day_first= in Python)"
                self._refuse(differing[codes], "time", f"may have the day or the month first. {remedy}")
            elif differing.any():
                notes.append(f"Dates have the {'day' if orders[0] else 'month'} first.")
        return times, orders

    def _parsed(self, codes: Ints, spelt: list[str], parse: Callable[[str], int | None]) -> Ints:
        values = list(map(parse, spelt))
        if None in values:
            wrong = np.array([value is None for value in values])[codes]
            self._refuse(wrong, "time", "is no date, or not in the order of the others. Write it as 2000-12-31")
        return np.array(values, np.int64)[codes]

    def _refuse(self, wrong: Any, role: str, problem: str) -> None:
        if wrong.any():
            row = self._frame.row(int(wrong.argmax()), named=True)
            text = f"{'' if row[role] is None else row[role]}{row.get('clock', '') * (role == 'time')}"
            raise InputError(f"Line {row['line']}: the {role} {text[:60]!r} {problem}.")


def _with_clock(frame: Any) -> Any:
    if not frame["time"].str.contains(":", literal=True).any():
        return frame.with_columns(clock=pl.lit(""), fraction=pl.lit(0, pl.Int32))
    clock = pl.col("clock")
    frame = frame.with_columns(clock=pl.col("time").str.extract(r"(?:^|[T ])\d{1,2}:\d\d.*$", 0).fill_null(""))
    return frame.with_columns(
        time=pl.col("time").str.strip_suffix(clock),
        clock=clock.str.replace(r"\.\d+", ""),
        fraction=(clock.str.extract(r"\.\d+", 0).cast(pl.Float64) * SECOND).round().cast(pl.Int32).fill_null(0),
    )


def _dates_or_numbers(numbers: np.ndarray) -> Times:
    """Numbers such as 202401 and 20240131 are dates, if they all can be."""
    if 190_001 <= numbers.min() <= numbers.max() < 1e8 and (numbers % 1 == 0).all():
        values, codes = np.unique(numbers.astype(np.int32), return_inverse=True)
        days = [day_of(f"{value}", False) for value in values[:100_000].tolist()]
        if None not in days:
            return Times(np.array(days, np.int64)[codes])
    return Times(numbers)

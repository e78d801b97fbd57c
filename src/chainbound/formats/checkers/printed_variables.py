"""Variables as text files print them: in PRISM's `.sta`, and in the comments of Storm's DRN.

Reading checks the first line and the number of lines. The values are parsed when they are first used.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
lazy import polars as pl

from chainbound.errors import InputError
from chainbound.formats.checkers.lines import split_head
from chainbound.runtime.forks import fork_safe
from chainbound.states.valuations import Columns, Valuations, value_text

_DRN_VALUE = rb"\s*(?:!?[^\W\d][\w.]*(?:=[^\s&\]]+)?\s*)?"
_DRN_COMMENT = re.compile(rb"\n[ \t]*//\[(.*)\]")


def read_sta(data: bytes, size: int, file: str) -> Valuations:
    _, head, start, line = split_head(data)
    names = [name.strip() for name in head[1:-1].split(",")]
    if not re.fullmatch(r"\(.+\)", head) or len({*names} - {""}) < len(names):
        raise InputError(f"Line {line}: {head[:60]!r} is no list of variables. Name each once, as in (x,done).")
    if (listed := data.count(b"(", start)) < size:
        raise InputError(f"The file lists {listed} of the {size} states. Check that it is whole, and of this model.")
    return Valuations(size, partial(fork_safe, "polars", _sta_columns, data[start:], names, size, file))


def write_sta(valuations: Valuations) -> bytes:
    rows = (f"{at}:{values}" for at, values in enumerate(value_tuples(valuations)))
    return "\n".join(["# States", f"({','.join(valuations.columns)})", *rows, ""]).encode()


def value_tuples(valuations: Valuations) -> Iterator[str]:
    """Each state as PRISM prints it: `(3,false)`."""
    return (f"({','.join(map(value_text, row))})" for row in _rows(valuations))


def read_drn_comments(data: bytes, start: int, size: int) -> Valuations | None:
    """The variables, if each state has a comment such as `//[x=1 & !done]`."""
    first = _DRN_COMMENT.search(data, start, start + 100_000)
    if first is None or not all(re.fullmatch(_DRN_VALUE, part) for part in first[1].split(b"&")):
        return None
    if data.count(b"//[", start) != size:
        return None
    return Valuations(size, partial(fork_safe, "polars", _drn_columns, data[start:], size))


def drn_comments(valuations: Valuations) -> Iterator[str]:
    """A line for each state."""
    for row in _rows(valuations):
        pairs = zip(valuations.columns, row, strict=True)
        parts = ("!" * (not value) + name if isinstance(value, bool) else f"{name}={value}" for name, value in pairs)
        yield "//[" + "\t& ".join(parts) + "]\n"


def _rows(valuations: Valuations) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in valuations.columns.values()), strict=True)


def _sta_columns(body: bytes, names: list[str], size: int, file: str) -> Columns:
    body = re.sub(rb"#.*", b"", body) if b"#" in body else body
    rows = body.translate(bytes.maketrans(b":", b","), b"() \t\r").split()
    numbers, *cells = _cells(rows, ",", len(names) + 1, size, file)
    _refuse(
        numbers.cast(int, strict=False) != np.arange(size),
        numbers,
        f"{file}: the number",
        "List the states in order, from 0.",
    )
    return {name: _typed(texts, f"{file}: {name}") for name, texts in zip(names, cells, strict=True)}


def _drn_columns(body: bytes, size: int) -> Columns:
    rows, columns = [b"&" + row.translate(None, b" \t") for row in _DRN_COMMENT.findall(body)], {}
    for texts in _cells(rows, "&", rows[0].count(b"&") + 1, size, "The comments")[1:]:
        texts = texts.fill_null("")  # Storm leaves out the name of a variable that is true
        name, has_value, _ = next(iter(texts.filter(texts != "")), "").removeprefix("!").partition("=")
        what = f"The comments: {name}"
        if has_value:
            columns[name] = _typed(texts.str.strip_prefix(f"{name}="), what)
        elif name:
            _refuse(~texts.is_in(["", name, f"!{name}"]), texts, what, f"Give {name} or !{name}.")
            columns[name] = (texts != f"!{name}").to_numpy()
    return columns


def _cells(rows: list[bytes], separator: str, width: int, size: int, where: str) -> list[Any]:
    """The texts in each column."""
    uneven = (at for at, row in enumerate(rows) if row.count(separator.encode()) != width - 1)
    if (wrong := next(uneven, min(size, len(rows)))) < max(size, len(rows)):
        raise InputError(
            f"{where}: the values of state {wrong} do not fit. Give each variable one, in each of the {size} states."
        )
    options: dict[str, Any] = {"has_header": False, "infer_schema": False, "quote_char": None, "encoding": "utf8-lossy"}
    return pl.read_csv(b"\n".join(rows), separator=separator, **options).get_columns()


def _typed(texts: Any, what: str) -> Any:
    if texts[0] in ("true", "false"):
        _refuse(~texts.is_in(["true", "false"]), texts, what, "Give true or false, as in the first state.")
        return (texts == "true").to_numpy()
    if not (whole := texts.cast(int, strict=False)).has_nulls():
        return whole.to_numpy()
    numbers = texts.cast(float, strict=False)
    _refuse(~numbers.is_finite(), texts, what, "Give a number.")
    return numbers.to_numpy()


def _refuse(wrong: Any, texts: Any, what: str, remedy: str) -> None:
    if (wrong := wrong.fill_null(True)).any():
        raise InputError(f"{what} is {texts[wrong.arg_max()] or ''!r:.60} in state {wrong.arg_max()}. {remedy}")

"""Regular lines of delimited text, which Polars splits many times faster. They give the cells that `rows_of` would."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
lazy import polars as pl

from chainbound.formats.tables.numbers import looks_like_number

_SEPARATORS = "\x1c\x1d\x1e\x1f"  # which Python strips from a cell, and Polars does not
_WIDEST_MATCHED = 200  # cells; the pattern of a wider line takes long to compile
_BLANKS = " \t\v\f"


def regular_columns(text: str, delimiter: str, width: int, titles: Collection[str]) -> list[Any] | None:
    """A Polars Series for each column, if each line is a whole row of this width, and no cell is a title."""
    if any(mark in text for mark in _SEPARATORS) or not unicodedata.is_normalized("NFC", text):
        return None
    text = with_line_feeds(text)
    is_bare = delimiter != " " and not any(mark in text for mark in '"[#')
    columns = (_bare_columns if is_bare else _matched_columns)(text, delimiter, width)
    return None if columns is None or _hold_a_title(columns, text, titles) else columns


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def regular_line(delimiter: str, width: int, *, may_be_padded: bool) -> str:
    """A pattern for a whole row with so many cells, of which the first is no comment. Padding is more empty cells."""
    cell, gap = _cell_pattern(delimiter), " +" if delimiter == " " else f"[{delimiter}]"
    first = cell.replace(r'"\[\s]', r'"\[\s#]')
    return f"^ *{first}(?:{gap}{cell}){{{width - 1}}}{' *' if delimiter == ' ' else f'{gap}*' * may_be_padded}$"


def _bare_columns(text: str, delimiter: str, width: int) -> list[Any] | None:
    """Without quotation marks, intervals or comments, each delimiter ends a cell."""
    # A header of our own keeps Polars from reading meaning into the first bytes.
    header, ending = delimiter.join(map(str, range(width))), "" if text.endswith("\n") else "\n"
    data = f"{header}\n{text}{ending}".encode()
    codes = np.frombuffer(data, np.uint8)
    ends_line = codes[(codes == ord(delimiter)) | (codes == ord("\n"))] == ord("\n")
    if np.count_nonzero(ends_line) * width != len(ends_line) or not ends_line[width - 1 :: width].all():
        return None
    frame = pl.read_csv(data, separator=delimiter, quote_char=None, infer_schema=False).fill_null("")
    if not text.isascii() or any(blank in text for blank in _BLANKS.replace(delimiter, "")):
        frame = frame.select(pl.all().str.strip_chars())
    return list(frame.get_columns()) if (len(frame) + 1) * width == len(ends_line) else None


def _matched_columns(text: str, delimiter: str, width: int) -> list[Any] | None:
    if width > _WIDEST_MATCHED:
        return None
    lines = pl.read_lines(f"\n{text}".encode(), name="text", row_index_name="line")[1:]
    if not lines["text"].str.contains(regular_line(delimiter, width, may_be_padded=False)).all():
        return None
    return list(split(lines, delimiter, range(width), width, '"' in text).drop("line").get_columns())


def _hold_a_title(columns: list[Any], text: str, titles: Collection[str]) -> bool:
    def may_stand_in_text(title: str) -> bool:
        return all(each.lower() in text or each.upper() in text for each in title if each.isascii())

    suspects = [title for title in titles if title and not looks_like_number(title) and may_stand_in_text(title)]
    pattern = f"(?i)^(?:{'|'.join(map(pl.escape_regex, suspects))})$"
    return bool(suspects) and any(column.str.contains(pattern).any() for column in columns)


def split(lines: Any, delimiter: str, columns: Sequence[int], width: int, has_quotes: bool) -> Any:
    """These cells of regular lines. A pattern must find them only where a delimiter may stand within one."""
    line, text = pl.col("text"), lines["text"]
    if delimiter == " " or (has_quotes and (text.str.count_matches(delimiter, literal=True) >= width).any()):
        parts = (line + delimiter).str.extract_all(f"{_cell_pattern(delimiter)}[{delimiter}]")
        cells = {str(at): pl.col("parts").list.get(at).str.strip_suffix(delimiter) for at in columns}
    else:
        parts = line.str.split_exact(delimiter, max(columns))
        cells = {str(at): pl.col("parts").struct[at] for at in columns}
    block = lines.select("line", parts=parts).select(
        "line", **{at: cell.str.strip_chars() for at, cell in cells.items()}
    )
    return block.with_columns(_unquoted(block[at]) for at in cells) if has_quotes else block


def _unquoted(cells: Any) -> Any:
    is_quoted = cells.str.starts_with('"')
    if not is_quoted.any():
        return cells
    inner = cells.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return inner.str.strip_chars().zip_with(is_quoted, cells)


def _cell_pattern(delimiter: str) -> str:
    """A cell in quotation marks, or one that opens neither those nor an interval."""
    mark = re.escape(delimiter).replace("\\ ", " ").replace("\\\t", "\t")
    quoted, bare = r'"(?:[^"\[]|""|\[[^"\[\]]*\])*"', rf'(?:[^{mark}"\[\s]|\[[^{mark}\]]*\])[^{mark}]*'
    return f"(?:{quoted}|{bare})" if delimiter == " " else f" *(?:{quoted} *|{bare})?"

"""Workbooks, DataFrames and Matrix Market files, as the same delimited text that a CSV file holds."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chainbound.errors import InputError, listing
from chainbound.formats.options import flag
from chainbound.formats.probabilities import declared_states
from chainbound.formats.text import MAX_BYTES, extension, read_bytes, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_CELLS = 100_000_000
_BROKEN = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?:[^>]* t="e"|(?![^>]* t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>|</c>))'
)


def is_frame(source: Any) -> bool:
    return hasattr(source, "to_csv") or hasattr(source, "write_csv")


def table_text(source: Any, sheet: str | int | None) -> str:
    if not is_frame(source) and extension(source) in WORKBOOKS:
        return _sheet_text(read_bytes(Path(source)), sheet)
    if sheet is not None:
        raise InputError(f"{flag('sheet')} applies only to workbooks. Leave it out.")
    if is_frame(source):
        if hasattr(source, "write_csv"):
            return source.write_csv()
        source = source.to_frame() if source.ndim == 1 else source
        numbered = source.index.name is None and list(source.index) == list(range(len(source)))
        return source.to_csv(index=not numbered or list(source.columns) == list(source.index))
    if extension(source) == ".mtx":
        matrix = read_matrix_market(read_text(source))
        if matrix.shape[0] * matrix.shape[1] > _MAX_CELLS:
            raise InputError(f"The matrix has shape {matrix.shape}, past the limit of {_MAX_CELLS:,} cells.")
        return "".join(",".join(map(repr, row)) + "\n" for row in matrix.toarray().tolist())
    return read_text(source)


def read_matrix_market(text: str) -> Any:
    from scipy import io as scipy_io
    from scipy import sparse

    text = text.replace("\r\n", "\n").replace("\r", "\n").strip() + "\n"
    sizes = re.search(r"^[ \t]*(\d+)[ \t]+(\d+)[ \t]*(\d*)", text, re.MULTILINE)
    if sizes:
        rows, columns = (declared_states(size, "The size") for size in sizes.groups()[:2])
        if (int(sizes[3][:30]) if sizes[3] else rows * columns // 2) > len(text):
            raise InputError(f"The file declares {sizes[0]!r}, and is too short for that. Check that it is whole.")
    try:
        matrix = sparse.coo_array(scipy_io.mmread(io.BytesIO(text.encode()), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{str(error).rstrip('.')}. Check that this is a whole Matrix Market file.") from None
    if matrix.dtype.kind == "c":
        raise InputError("The matrix is complex. Give real numbers.")
    return matrix.astype(float)


def _sheet_text(data: bytes, sheet: str | int | None) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if (
            zipfile.is_zipfile(io.BytesIO(data))
            and sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_BYTES
        ):
            raise InputError(f"Unpacked, the workbook passes the limit of {MAX_BYTES:,} bytes. Save the table as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        if sheet is None:
            chosen = [
                name for name in names if book.get_sheet_by_name(name, load_merged_cells=False).height > 1
            ] or names[:1]
        else:
            chosen = [name for name in names if name.casefold() == str(sheet).casefold()]
            chosen = chosen or [name for number, name in enumerate(names, start=1) if str(number) == str(sheet)]
        if len(chosen) != 1:
            raise InputError(f"The workbook has the sheets {listing(names, 12)}. Choose one with {flag('sheet')}.")
        rows = book.get_sheet_by_name(chosen[0], load_merged_cells=False).to_python(skip_empty_area=False)
        for row, column in _broken_cells(data, names.index(chosen[0]) + 1):
            if row < len(rows) and column < len(rows[row]) and rows[row][column] == "":
                rows[row][column] = "#ERROR"
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The workbook cannot be read: {error}. Check that it is whole, and has no password."
        ) from None
    with io.StringIO() as text:
        cells = (
            [f"{cell:.15g}" if isinstance(cell, float) else " ".join(str(cell).split()) for cell in row] for row in rows
        )
        csv.writer(text, lineterminator="\n").writerows(cells)
        return text.getvalue()


def _broken_cells(data: bytes, sheet: int) -> Iterator[tuple[int, int]]:
    """The cells that hold an error, or a formula without a value. The workbook library reports them as empty."""
    name = f"xl/worksheets/sheet{sheet}.xml"
    if zipfile.is_zipfile(io.BytesIO(data)) and name in (archive := zipfile.ZipFile(io.BytesIO(data))).namelist():
        for letters, row in _BROKEN.findall(archive.read(name)):
            yield int(row) - 1, sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1])) - 1

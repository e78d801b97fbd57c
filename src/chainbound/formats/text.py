"""From a file, compressed or not, to lines of text."""

import gzip
import io
import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer

from chainbound.errors import InputError
from chainbound.workers import checkpoint

FilePath = str | os.PathLike[str]

MAX_BYTES = 1 << 30
_CHUNK = 1 << 22
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


def extension(path: FilePath) -> str:
    """The extension that names the format, under that of any compression."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


def opener(path: Path) -> Callable[..., Any]:
    return _OPENERS.get(path.suffix.lower(), open)


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name on any error about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def read_text(path: FilePath) -> str:
    try:
        data = _read_bytes(Path(path))
    except (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"The file cannot be read: {reason}. Check its name, and that it is whole.") from None
    text = str(
        charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf")).best()
        or ""
    )
    if not data.strip():
        raise InputError("The file is empty. Check that it was saved.")
    if not text or "\0" in text:
        raise InputError("The file is not text. Save it as text in UTF-8; from a spreadsheet, as CSV.")
    return text


def lines_of(text: str) -> Iterator[str]:
    """The lines, whatever their endings, with progress reports and without a copy of the whole."""
    start = 0
    while start < len(text):
        checkpoint("Reading the file: %d%%", 100 * start // len(text))
        end = text.find("\n", start + _CHUNK) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline=None)
        start = end


def _read_bytes(path: Path) -> bytes:
    too_large = InputError(f"The file holds more than the limit of {MAX_BYTES:,} bytes. Pass arrays instead.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    with opener(path)(path, "rb") as file:
        data: bytes = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise too_large
    if data[257:262] == b"ustar":  # Storm wraps the file that it compresses in a tar archive
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            member, *others = archive.getmembers() or [tarfile.TarInfo()]
        if others:
            raise InputError("The archive holds several files. Unpack it, and name the model's file.")
        return data[member.offset_data : member.offset_data + member.size]
    return data

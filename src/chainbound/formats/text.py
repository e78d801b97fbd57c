"""Reading files, compressed or not, as bytes and as text."""

import codecs
import gzip
import io
import lzma
import os
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

lazy from bs4.dammit import UnicodeDammit

from chainbound.errors import InputError
from chainbound.runtime.workers import checkpoint

FilePath = str | os.PathLike[str]

MAX_BYTES = 1 << 30
_CHUNK = 1 << 22
_LINE_END = re.compile(r"\r\n?|\n")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}
_MARKS = {b"\x1f\x8b": _OPENERS[".gz"], b"\xfd7zXZ\0": _OPENERS[".xz"]}
_EMPTY = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def extension(path: FilePath) -> str:
    """The extension that names the format, under that of any compression."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _OPENERS else name.suffix


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name on any error about its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def read_text(path: FilePath) -> str:
    return _decoded(_content(path))


def read_utf8(path: FilePath) -> bytes:
    """The text in UTF-8, with lines that end in a line feed. Large models are ASCII, and need no decoding."""
    data = _content(path)
    data = data if data.isascii() and b"\0" not in data[:1000] else _decoded(data).encode()
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _content(path: FilePath) -> bytes:
    data = read_bytes(Path(path))
    if data[257:262] == b"ustar":  # Storm wraps the file that it compresses in a tar archive
        data, *others = list(map(bytes, archive_members(data).values())) or [b""]
        if others:
            raise InputError("The archive holds several files. Unpack it, and name the model's file.")
    if data in _EMPTY or data.isspace():
        raise InputError("The file is empty. Check that it was saved.")
    return data


def _decoded(data: bytes) -> str:
    """By the byte order mark, or else as UTF-8, or else as Windows-1252."""
    # Latin-1 takes any bytes, so the library never goes on to a declaration in the text, or to a guess.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])
    text, used, marked = decoded.unicode_markup, decoded.original_encoding, decoded.detector.sniffed_encoding
    if not text or "\0" in text or used == "latin-1" or marked not in (None, used):
        expected = f"{marked.upper()}, as its first bytes say" if marked else "UTF-8, UTF-16 or Windows-1252"
        raise InputError(f"The file is not text in {expected}. Save it as text in UTF-8; from a spreadsheet, as CSV.")
    return text


def chunks_of(text: str, start: int = 0) -> Iterator[str]:
    """Some megabytes of whole lines at a time."""
    while start < len(text):
        yield text[start : (start := end_of_chunk(text, start, _CHUNK))]


def end_of_chunk(text: str, start: int, size: int) -> int:
    """Where whole lines of about this size end. This reports the progress up to their start."""
    checkpoint("Reading the file: %d%%", 100 * start // len(text))
    ending = _LINE_END.search(text, start + size)
    return ending.end() if ending else len(text)


def lines_of(text: str, start: int = 0) -> Iterator[str]:
    """The lines with their endings, whatever those are, without a copy of the whole."""
    return chain.from_iterable(io.StringIO(chunk, newline="") for chunk in chunks_of(text, start))


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is compressed."""
    too_large = InputError(f"The file holds more than the limit of {MAX_BYTES:,} bytes. Pass arrays instead.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        with path.open("rb", buffering=0) as file:
            data = file.readall() if path.is_file() else io.BufferedReader(file).read(MAX_BYTES + 1)
        if unpack := next((opener for mark, opener in _MARKS.items() if data.startswith(mark)), None):
            data = unpack(io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"The file cannot be read: {reason}. Check its name, and that it is whole.") from None
    if len(data) > MAX_BYTES:
        raise too_large
    return data


def archive_members(data: bytes) -> dict[str, memoryview]:
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            files = [member for member in archive if member.isfile()]
    except (tarfile.TarError, ValueError, OverflowError) as error:
        raise InputError(f"The archive cannot be read: {error}. Check that it is whole.") from None
    whole = memoryview(data)
    return {each.name.removeprefix("./"): whole[each.offset_data : each.offset_data + each.size] for each in files}

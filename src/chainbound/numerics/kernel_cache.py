"""Compiled kernels on disk. Whatever is stale, damaged or missing there is compiled again."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MARKS_OF_COMPILED_CODE = (b"chainbound.numerics.kernels", b"numba", b"NamedTuple")


_may_compile = ContextVar("may_compile", default=True)


class NotOnDiskError(Exception):
    """A kernel would have to be compiled."""


def only_from_disk() -> AbstractContextManager[object]:
    """Within this, loading a kernel raises NotOnDiskError in place of compiling it."""
    return _may_compile.set(False)


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Let Numba's dispatcher for this function load and save its code."""
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # neither beside the sources nor in the user's cache
        compiled._cache = _NoCache()


def _before_compiling(announce: Callable[[], None]) -> None:
    if not _may_compile.get():
        raise NotOnDiskError
    announce()


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> None:
        _before_compiling(_announce_no_cache)

    def save_overload(self, signature: object, result: object) -> None:
        _report_compiled()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, with files of our own. Numba's miss edits to callees in other files, and are loaded unchecked."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: object, context: object) -> object:
        """Numba's own method first imports its whole compiler. That takes long, and loaded kernels need none of it."""
        loaded = self._load_overload(signature, context)
        if loaded is None:
            _before_compiling(_announce_compilation)
        return loaded

    def save_overload(self, signature: object, result: object) -> None:
        _report_compiled()
        try:
            super().save_overload(signature, result)
        except OSError:
            _announce_no_cache()


class _Files:
    """One file for each of a kernel's signatures, named by the sources' digest. It starts with its checksum."""

    def __init__(self, folder: Path, kernel: str) -> None:
        self._folder, self._kernel = folder, f"{kernel}."
        self._current = f"{kernel}.{_sources_digest()}."

    def load(self, key: Any) -> object:
        try:
            saved = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = saved[:_CHECKSUM_BYTES], saved[_CHECKSUM_BYTES:]
        if checksum != self._checksum(content):
            return None
        saved_key, code = pickle.loads(content)
        return code if saved_key == key else None

    def save(self, key: Any, code: object) -> None:
        for path in self._folder.iterdir():
            if path.name.startswith(self._kernel) and not path.name.startswith(self._current):
                with suppress(OSError):
                    path.unlink()
        content = dumps((key, code))
        self._path(key).write_bytes(self._checksum(content) + content)  # a write that is cut short fails the checksum

    def _path(self, key: Any) -> Path:
        types, *machine_and_code = key
        return self._folder / f"{self._current}{_digest(repr([*map(str, types), *machine_and_code]).encode())}.nbc"

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._current.encode() + content).digest()


@cache
def _sources_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    compiled = (text for text in sources if any(mark in text for mark in _MARKS_OF_COMPILED_CODE))
    return _digest(b"".join([numba.__version__.encode(), *compiled]))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _report_compiled() -> None:
    logging.getLogger("chainbound").info("Compiled a kernel", extra={"was_compiling": True})


@cache
def _announce_compilation() -> None:
    logging.getLogger("chainbound").warning(
        "Compiling the numerical code that this job needs. That takes some seconds, and later runs reuse it."
    )


@cache
def _announce_no_cache() -> None:
    logging.getLogger("chainbound").warning(
        "No folder can hold chainbound's compiled code, so each run compiles it. Set NUMBA_CACHE_DIR to a folder "
        "that you can write, and that has room."
    )

"""Our own files: JSON objects that name their format and its version."""

import json
import math
import reprlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from chainbound.arguments.checks import real_array
from chainbound.errors import InputError, listing
from chainbound.formats.strict_json import parse_json
from chainbound.formats.text import FilePath, naming
from chainbound.formats.writing import write_atomically
from chainbound.numerics.arrays import Floats, Ints

VERSIONS = {"chain": 2, "mdp": 1, "result": 2, "hmm": 2, "filter": 2}
"""The latest of each format. Each has only added keys or kinds, so earlier files are read as they are."""
_DEEPEST_NAME = 20


def parse_document(text: str, kind: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    return checked_document(parse_json(text), kind, required, optional)


def format_of(document: Any) -> Any:
    return document.get("format") if isinstance(document, dict) else None


def checked_document(document: Any, kind: str, required: Collection[str], optional: Collection[str]) -> dict[str, Any]:
    if (found := format_of(document)) != f"chainbound-{kind}":
        raise InputError(f'The "format" is {found!r:.60}. This needs a file with "format": "chainbound-{kind}".')
    if (version := document.get("version")) not in range(1, VERSIONS[kind] + 1):
        raise InputError(
            f'The "version" is {version!r:.60}, and the latest known is {VERSIONS[kind]}. Correct it, or upgrade '
            "chainbound."
        )
    return fields(document, "The file", ["format", "version", *required], ["comment", *optional])


def fields(value: Any, what: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    """An object with all the required keys, and no unknown one."""
    if not isinstance(value, dict):
        raise InputError(f"{what} is {value!r:.60}. Give an object with {listing(list(required))}.")
    if unknown := [key for key in value if key not in required and key not in optional]:
        raise InputError(
            f"{what} has the unknown key {unknown[0]!r}. Choose from {listing([*required, *optional], 12)}."
        )
    if missing := [key for key in required if key not in value]:
        raise InputError(f"{what} lacks {missing[0]!r}. Add it.")
    return value


def names_from(value: Any, what: str) -> list[Any] | None:
    """Names as they were before JSON turned tuples into lists."""

    def name(item: Any, depth: int = 0) -> Any:
        if isinstance(item, dict) or (isinstance(item, float) and not math.isfinite(item)) or depth > _DEEPEST_NAME:
            raise InputError(f"{what}: {reprlib.repr(item)} is no name. Give text or a number.")
        return tuple(name(part, depth + 1) for part in item) if isinstance(item, list) else item

    if value is not None and not isinstance(value, list):
        raise InputError(f"{what} are {value!r:.60}. Give a list of names.")
    return None if value is None else list(map(name, value))


def positions_from(value: Any, size: int, what: str) -> Ints:
    if (
        not isinstance(value, list)
        or not all(type(at) is int and 0 <= at < size for at in value)
        or len({*value}) < len(value)
    ):
        raise InputError(f"{what} lists {value!r:.60}. Give different state numbers, from 0 to {size - 1}.")
    return np.array(value, np.int64)


def shaped(value: Any, shape: tuple[int, ...], what: str) -> Floats:
    array = real_array(value, what, len(shape))
    if array.shape != shape:
        raise InputError(f"{what}: {value!r:.60} has shape {array.shape}. Give shape {shape}.")
    return array


def write_document(path: FilePath, kind: str, content: Mapping[str, Any]) -> None:
    with naming(path):
        data = document_bytes(kind, content)
    write_atomically({Path(path): data})


def document_bytes(kind: str, content: Mapping[str, Any]) -> bytes:
    try:
        return (_laid_out({"format": f"chainbound-{kind}", "version": VERSIONS[kind], **content}, "") + "\n").encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"{error}. Name the states with text or numbers that JSON can hold.") from None


def _laid_out(value: Any, indent: str) -> str:
    """JSON with one key or one row a line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [
            f"{inner}{json.dumps(key, ensure_ascii=False)}: {_laid_out(item, inner)}" for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + json.dumps(row, ensure_ascii=False) for row in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)

"""Our own files: JSON objects that name their format and its version."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from chainbound.errors import InputError, listing
from chainbound.formats.text import FilePath, write_atomically

VERSION = 1


def parse_document(text: str, kind: str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {error.lineno}, column {error.colno}: {error.msg}. Write valid JSON.") from None
    except RecursionError:
        raise InputError("The lists are nested too deeply. Check that this is the right file.") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != f"chainbound-{kind}":
        raise InputError(f'The "format" is {found!r}. This needs a file with "format": "chainbound-{kind}".')
    if document.get("version") != VERSION:
        raise InputError(
            f'The "version" is {document.get("version")!r}, not {VERSION}. Correct it, or upgrade chainbound.'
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

    def name(item: Any) -> Any:
        if isinstance(item, dict):
            raise InputError(f"{what}: {item!r:.60} is no name. Give text or a number.")
        return tuple(map(name, item)) if isinstance(item, list) else item

    if value is not None and not isinstance(value, list):
        raise InputError(f"{what} are {value!r:.60}. Give a list of names.")
    return None if value is None else list(map(name, value))


def write_document(path: FilePath, kind: str, content: Mapping[str, Any]) -> None:
    try:
        text = _laid_out({"format": f"chainbound-{kind}", "version": VERSION, **content}, "")
    except TypeError as error:
        raise InputError(f"{os.fspath(path)}: {error}. Name the states with text or numbers.") from None
    write_atomically({Path(path): (text + "\n").encode()})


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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for key, value in pairs:
        if key in unique:
            raise InputError(f"The key {key!r} stands twice. Keep one.")
        unique[key] = value
    return unique

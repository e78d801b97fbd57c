"""Variables as UMB packs them: a record of bits for each state, lowest bit first."""

from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chainbound.errors import listing
from chainbound.states.valuations import Columns, Valuations, narrowed

VALUATIONS_FILE = "valuations/states/valuations.bin"


class _Field(NamedTuple):
    kind: str
    start: int
    bits: int
    offset: int


def unpack_variables(
    index: Any, files: dict[str, memoryview], size: int, without: Container[str]
) -> tuple[Valuations | None, list[str]]:
    """The variables, if there are any, and notes on those that are not kept."""
    classes = ((index.get("valuations") or {}).get("states") or {}).get("classes") or []
    if len(classes) != 1:
        return None, ["The variables are not kept, since the states differ in which they have."] * bool(classes)
    fields, others, start = {}, [], 0
    for item in classes[0]["variables"]:
        if "padding" in item:
            start += _count(item["padding"])
            continue
        kind, is_optional = item["type"]["type"], bool(item.get("is-optional"))
        bits = _count(item["type"].get("size", {"bool": 1, "rational": 128}.get(kind, 64)))
        is_plain = 0 < bits <= 64 if kind in ("bool", "int", "uint") else (kind, bits) == ("double", 64)
        if (name := str(item["name"])) not in without:
            if is_plain and not is_optional:
                fields[name] = _Field(kind, start, bits, int(np.int64(item.get("offset") or 0)))
            else:
                others.append(name)
        start += is_optional + bits
    notes = [f"Variables that are optional, fractions or text are not kept: {listing(others)}."] * bool(others)
    if not fields:
        return None, notes
    records = np.frombuffer(files[VALUATIONS_FILE], np.uint8).reshape(size, -(-start // 8))
    return Valuations(size, partial(_columns, records.copy(), fields)), notes


def pack_variables(valuations: Valuations) -> tuple[dict[str, Any], bytes]:
    """The index's entry, and the file. Each value takes whole bytes."""
    items, parts = list[dict[str, Any]](), []
    for name, column in valuations.columns.items():
        kind = {"b": "bool", "i": "int", "f": "double"}[column.dtype.kind]
        items.append({"name": name, "type": {"type": kind, "size": 1 if kind == "bool" else 8 * column.itemsize}})
        items += [{"padding": 7}] * (kind == "bool")
        parts.append(column.astype(column.dtype.newbyteorder("<"))[:, None].view(np.uint8))
    return {"states": {"unique": False, "classes": [{"variables": items}]}}, np.hstack(parts).tobytes()


def _count(bits: Any) -> int:
    if type(bits) is not int or bits < 0:
        raise ValueError(f"a variable has {bits!r} bits")
    return bits


def _columns(records: Any, fields: dict[str, _Field]) -> Columns:
    by_byte = np.ascontiguousarray(records.T)
    return {name: _column(by_byte, field) for name, field in fields.items()}


def _column(by_byte: Any, field: _Field) -> Any:
    first, skipped = divmod(field.start, 8)
    raw = (by_byte[first] >> skipped).astype(np.uint64)
    for byte, shift in enumerate(range(8 - skipped, field.bits, 8), start=first + 1):
        raw |= by_byte[byte].astype(np.uint64) << shift
    if field.kind == "double":
        return raw.view(float) + field.offset
    spare = 64 - field.bits
    raw <<= spare
    if field.kind == "bool":
        return raw != 0
    return narrowed(
        (raw.view(np.int64) >> spare if field.kind == "int" else (raw >> spare).view(np.int64)) + field.offset
    )

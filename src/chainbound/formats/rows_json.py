"""Row sets in our own formats: an object for each state, or with actions for each choice."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.actions.choices import Choices
from chainbound.arguments.matrices import entries_of
from chainbound.chain.intervals import checked_outflow, checked_rows
from chainbound.chain.row_sets import checked_vertices
from chainbound.errors import InputError
from chainbound.formats.choices import owners_of
from chainbound.formats.documents import fields, positions_from, shaped
from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.kinds.base import Kind, Reader, Stated
from chainbound.rows.kinds.registry import KINDS
from chainbound.rows.sets import RowSets
from chainbound.states.space import StateSpace


def rows_content(sets: RowSets) -> list[dict[str, Any]]:
    return [sets.kind(state).to_json(sets.stated(state)) for state in range(len(sets.kinds))]


def sets_from(rows: Any, space: StateSpace, choices: Choices | None) -> RowSets:
    size, names = len(space.names), choices or space.names
    count, own = len(names), owners_of(choices, size)
    if not isinstance(rows, list) or len(rows) != count:
        each = "choices" if choices else "states"
        raise InputError(f"The rows or the nominal rows are {rows!r:.60}. Give one for each of the {count} {each}.")
    kinds, stated = zip(*(_read_row(row, name, size) for row, name in zip(rows, names, strict=True)), strict=True)
    # A row that is not in the base has a self-loop there, until `mixed` replaces it.
    in_base = [
        Stated(to=np.array([state]), lower=np.ones(1), upper=np.ones(1)) if row.vertices or row.oracle else row
        for state, row in zip(own.tolist(), stated, strict=True)
    ]
    lower = entries_of(_matrix([(row.to, row.lower) for row in in_base], count))
    upper = entries_of(_matrix([(row.to, row.upper) for row in in_base], count))
    outflows = np.array([row.outflow or (np.nan, np.nan) for row in stated])
    outflow = checked_outflow(outflows, StateSpace(count, None) if choices else space)
    base = checked_rows(lower, upper, space.names, outflow, owners=own if choices else None, row_names=choices)
    sets = RowSets.of_intervals(base)
    for kind in dict.fromkeys(kinds):
        sizes = np.array([row.size * (each is kind) for each, row in zip(kinds, stated, strict=True)])
        if sizes.any():
            sets = sets.mixed(RowSets.around(base, kind, sizes), sizes > 0)
    owners = np.repeat(np.arange(count), [len(row.vertices) for row in stated])
    oracles = {at: row.oracle for at, row in enumerate(stated) if row.oracle}
    if len(owners) or oracles:
        listed = _matrix([vertex for row in stated for vertex in row.vertices], size)
        vertices = checked_vertices(listed, own[owners], space)
        vertices.resize(len(owners), count)
        others = RowSets.of_hulls(vertices, owners, oracles)
        sets = sets.mixed(others, others.kinds > 0)
    if choices is None:
        return sets
    sets = sets.with_vertices()  # as in `MDP.from_chains`
    vertices = None if sets.vertices is None else sets.vertices[:, :size]
    return replace(sets, base=sets.base._replace(loops=base.loops), vertices=vertices)


def kind_of(row: dict[str, Any]) -> type[Kind] | None:
    return next((kind for kind in reversed(KINDS) if kind.claims(row)), None)


def _read_row(row: Any, name: Hashable, n_states: int) -> tuple[type[Kind], Stated]:
    what, row = f"Row {name!r}", row if isinstance(row, dict) else {}
    if (kind := kind_of(row)) is None:
        known = ", ".join(each.name for each in KINDS if each.claims({"kind": each.name}))
        raise InputError(f'{what} has the "kind" {row.get("kind")!r}. Give one of {known}.')
    fields(row, what, ["kind", *kind.keys], kind.optional_keys)
    return kind, kind.from_json(_Reader(content=row, name=name, what=what, n_states=n_states))


@dataclass
class _Reader:
    content: dict[str, Any]
    name: Hashable
    what: str
    n_states: int

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def length(self, key: str) -> int:
        if not isinstance(self.content[key], list):
            raise InputError(f"{self.what}, {key}: {self.content[key]!r:.60} is no list. Give one.")
        return len(self.content[key])

    def numbers(self, key: str, *shape: int) -> Floats:
        return shaped(self.content[key], shape, f"{self.what}, {key}")

    def size(self, key: str, largest: float) -> float:
        if not 0 <= (size := float(self.numbers(key))) <= largest:
            raise InputError(f"{self.what}, {key}: {size} is no size. Give a number from 0 to {largest:g}.")
        return size

    def entries(self, key: str) -> tuple[Ints, Floats]:
        to = positions_from(self.content["to"], self.n_states, self.what)
        return to, self.numbers(key, len(to))

    def objects(self, key: str, noun: str, keys: Collection[str]) -> list[Reader]:
        if not self.length(key):
            raise InputError(f"{self.what} has no {noun}. Give at least one.")
        what = f"A {noun} of row {self.name!r}"
        return [replace(self, content=fields(each, what, keys)) for each in self.content[key]]


def _matrix(rows: list[tuple[Ints, Floats]], size: int) -> Any:
    if not rows:
        return sparse.csr_array((0, size))
    columns, values = zip(*rows, strict=True)
    numbers = np.repeat(np.arange(len(rows)), list(map(len, columns)))
    matrix = sparse.csr_array((np.concatenate(values), (numbers, np.concatenate(columns))), shape=(len(rows), size))
    matrix.eliminate_zeros()
    return matrix

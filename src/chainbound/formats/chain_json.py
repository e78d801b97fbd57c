"""Our own format for chains, which holds every built-in kind of row set."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.arguments.checks import non_negative, real_array
from chainbound.arguments.matrices import entries_of
from chainbound.chain.intervals import checked_outflow, checked_rows
from chainbound.chain.model import Chain
from chainbound.chain.rewards import Rewards
from chainbound.chain.row_sets import checked_vertices
from chainbound.errors import InputError
from chainbound.formats.documents import fields, names_from, positions_from, shaped
from chainbound.formats.provenance import PROVENANCE, provenance_content, with_provenance
from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.kinds.base import Kind, Reader, Stated
from chainbound.rows.kinds.intervals import Intervals
from chainbound.rows.kinds.registry import KINDS
from chainbound.rows.sets import RowSets
from chainbound.states.space import StateSpace
from chainbound.states.valuations import Valuations

OPTIONAL = [
    "states",
    "variables",
    "labels",
    "rewards",
    "totals",
    "rate",
    "own_rates",
    "loop_rates",
    "nominal",
    "description",
    "unobserved",
    "notes",
    *PROVENANCE,
]

_REWARD_KEYS = ["states", "transitions", "amounts"]


def chain_content(chain: Chain) -> dict[str, Any]:
    """A chain as plain data. A row with a user's optimiser has only its kind."""
    numbered, valuations = chain.states == range(len(chain.states)), chain.space.valuations
    content = {
        "description": chain.description,
        "notes": list(chain.notes),
        "states": None if numbered or valuations else list(chain.states),
        "variables": valuations
        and {
            "values": {name: column.tolist() for name, column in valuations.columns.items()},
            "definitions": valuations.definitions,
        },
        "labels": {label: states.tolist() for label, states in chain.labels.items()},
        "unobserved": [chain.space.index(name) for name in chain.unobserved],
        "rewards": {
            name: {key: getattr(rewards, key).tolist() for key in _REWARD_KEYS}
            for name, rewards in chain.rewards.items()
        },
        "totals": None if chain.totals is None else chain.totals.tolist(),
        "rate": chain.rate,
        "own_rates": None if chain.own_rates is None else chain.own_rates.tolist(),
        "loop_rates": None if chain.loop_rates is None else chain.loop_rates.tolist(),
        **provenance_content(chain),
        "rows": _rows_content(chain.rows),
        "nominal": None if chain.nominal is None or chain.rows.is_precise() else _rows_content(chain.nominal),
    }
    return {key: value for key, value in content.items() if value}


def chain_from(content: dict[str, Any]) -> Chain:
    if not isinstance(content["rows"], list) or not content["rows"]:
        raise InputError(f"The rows are {content['rows']!r:.60}. Give a list with one for each state.")
    size, labels = len(content["rows"]), content.get("labels", {})
    if (
        not isinstance(labels, dict)
        or not isinstance(content.get("rewards", {}), dict)
        or not isinstance(content.get("notes", []), list)
    ):
        raise InputError("The labels and the rewards must be objects, and the notes a list.")
    masks = {
        label: np.isin(np.arange(size), positions_from(on, size, f"The label {label!r}"))
        for label, on in labels.items()
    }
    names = _valuations(content, size) if "variables" in content else names_from(content.get("states"), "The states")
    space = StateSpace(size, names, masks)
    rows = _sets(content["rows"], space)
    nominal = _sets(content["nominal"], space) if "nominal" in content else rows if rows.is_precise() else None
    if nominal is not None and not all(issubclass(KINDS[code], Intervals) for code in set(nominal.kinds.tolist())):
        raise InputError("The nominal rows are not all intervals. Give each with lower equal to upper.")
    unobserved = tuple(
        space.names[at] for at in positions_from(content.get("unobserved", []), size, "unobserved").tolist()
    )
    rewards = {name: _rewards(each, f"The reward {name!r}", space) for name, each in content.get("rewards", {}).items()}
    totals = abs(shaped(content["totals"], (size,), "The totals")) if "totals" in content else None
    rate = non_negative(content["rate"], "The rate", above_zero=True) if "rate" in content else None
    if rate is not None and not _is_power_of_two(rate):
        raise InputError(f"The rate is {rate}. Give a power of two.")
    own_rates = shaped(content["own_rates"], (size,), '"own_rates"') if "own_rates" in content else None
    if own_rates is not None and not (_is_power_of_two(own_rates) and own_rates.max() == rate):
        raise InputError(f'"own_rates" is {content["own_rates"]!r:.60}. Give powers of two, the largest as "rate" too.')
    loop_rates = shaped(content["loop_rates"], (size, 2), '"loop_rates"') if "loop_rates" in content else None
    if loop_rates is not None and (rate is None or (np.diff(loop_rates, prepend=0) < 0).any()):
        raise InputError('"loop_rates" needs a "rate", and for each state two rates of at least 0, the lower first.')
    chain = Chain(
        space=space,
        rows=rows,
        nominal=nominal,
        description=str(content.get("description", "sets of rows")),
        unobserved=unobserved,
        notes=tuple(map(str, content.get("notes", []))),
        rewards=rewards,
        totals=totals,
        rate=rate,
        own_rates=own_rates,
        loop_rates=loop_rates,
    )
    return with_provenance(chain, content)


def _is_power_of_two(values: Any) -> bool:
    return bool((np.frexp(values)[0] == 0.5).all())


def storable_content(chain: Chain) -> dict[str, Any]:
    content = chain_content(chain)
    for name, row in zip(chain.states, content["rows"], strict=True):
        if _kind_of(row) is None:
            raise InputError(f"The row {name!r} is your own function, which no file can hold. Give it as a Hull.")
    return content


def _valuations(content: dict[str, Any], size: int) -> Valuations:
    if "states" in content:
        raise InputError('The file has both "states" and "variables", which name the states too. Keep one.')
    stated = fields(content["variables"], '"variables"', ["values"], ["definitions"])
    values, definitions = stated["values"], stated.get("definitions", {})
    if not (isinstance(values, dict) and isinstance(definitions, dict) and {*map(type, definitions.values())} <= {str}):
        raise InputError('In "variables", give the "values" as an object of lists, and "definitions" as one of texts.')
    columns = {}
    for name, column in values.items():
        numbers, kinds = shaped(column, (size,), f"The variable {name!r}"), set(map(type, column))
        if not (kinds == {bool} or kinds <= {int, float}):
            raise InputError(f"The variable {name!r} is {column!r:.60}. Give only numbers, or only true and false.")
        columns[name] = exact if (exact := np.array(column)).dtype.kind in "bi" else numbers
    return Valuations(size, partial(dict, columns), definitions)


def _rewards(stated: Any, what: str, space: StateSpace) -> Rewards:
    fields(stated, what, _REWARD_KEYS[:1], _REWARD_KEYS)
    rewards = Rewards(shaped(stated["states"], (len(space.names), 2), what))
    if stated.get("transitions"):
        pairs = real_array(stated["transitions"], what, 2)
        shape = len(pairs), 2
        rewards = Rewards(
            rewards.states, shaped(pairs, shape, what).astype(np.int64), shaped(stated.get("amounts"), shape, what)
        )
    return rewards.check(what, space.names)


def _rows_content(sets: RowSets) -> list[dict[str, Any]]:
    return [sets.kind(state).to_json(sets.stated(state)) for state in range(len(sets.kinds))]


def _sets(rows: Any, space: StateSpace) -> RowSets:
    size = len(space.names)
    if not isinstance(rows, list) or len(rows) != size:
        raise InputError(f"The nominal rows are {rows!r:.60}. Give one for each of the {size} states.")
    kinds, stated = zip(*(_read_row(row, name, size) for row, name in zip(rows, space.names, strict=True)), strict=True)
    # A row that is not in the base has a self-loop there, until `mixed` replaces it.
    in_base = [
        Stated(to=np.array([state]), lower=np.ones(1), upper=np.ones(1)) if row.vertices or row.oracle else row
        for state, row in enumerate(stated)
    ]
    lower = entries_of(_matrix([(row.to, row.lower) for row in in_base], size))
    upper = entries_of(_matrix([(row.to, row.upper) for row in in_base], size))
    outflow = checked_outflow(np.array([row.outflow or (np.nan, np.nan) for row in stated]), space)
    base = checked_rows(lower, upper, space.names, outflow)
    sets = RowSets.of_intervals(base)
    for kind in dict.fromkeys(kinds):
        sizes = np.array([row.size * (each is kind) for each, row in zip(kinds, stated, strict=True)])
        if sizes.any():
            sets = sets.mixed(RowSets.around(base, kind, sizes), sizes > 0)
    owners = np.repeat(np.arange(size), [len(row.vertices) for row in stated])
    oracles = {state: row.oracle for state, row in enumerate(stated) if row.oracle}
    if len(owners) or oracles:
        vertices = _matrix([vertex for row in stated for vertex in row.vertices], size)
        others = RowSets.of_hulls(checked_vertices(vertices, owners, space), owners, oracles)
        sets = sets.mixed(others, others.kinds > 0)
    return sets


def _kind_of(row: dict[str, Any]) -> type[Kind] | None:
    return next((kind for kind in reversed(KINDS) if kind.claims(row)), None)


def _read_row(row: Any, name: Hashable, n_states: int) -> tuple[type[Kind], Stated]:
    what, row = f"Row {name!r}", row if isinstance(row, dict) else {}
    if (kind := _kind_of(row)) is None:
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

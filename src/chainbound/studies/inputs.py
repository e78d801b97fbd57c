"""What a study's expressions may name: parameters, the cells of chains, and tables."""

import ast
import inspect
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from chainbound.arguments.checks import real_array
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.chains import read_chain
from chainbound.formats.documents import fields
from chainbound.formats.tables.lookups import read_lookup
from chainbound.formats.text import naming
from chainbound.parameters.names import Indexer, Names, ranged
from chainbound.parameters.program import Lookup, Node, Program
from chainbound.parameters.ranges import Ranges
from chainbound.parameters.syntax import check_name, translated, unknown
from chainbound.studies.laws import Law, dirichlet, law_in

MOST_PARAMETERS = 500
"""With a range or a distribution, a chain's cells included."""
_READING = [name for name in inspect.signature(read_chain).parameters if name not in ("path", "parameters")]


def section(given: Mapping[str, Any], key: str, within: str = "") -> dict[str, Any]:
    found = given.get(key, {})
    if not (isinstance(found, Mapping) and all(isinstance(name, str) for name in found)):
        raise InputError(f"{within}{key} is {found!r:.60}. Give a table of names, as in {key} = {{ A = 1 }}.")
    return dict(found)


class Inputs:
    def __init__(self, program: Program, given: Mapping[str, Any], folder: Path) -> None:
        self._program, self._folder, self._definitions = program, folder, section(given, "parameters")
        self.ranges, self.laws, self.notes, self.files = Ranges(), list[Law](), list[str](), list[Path]()
        self._has_rates, self._converted = "rates" in given, np.ravel(given.get("converts", [])).tolist()
        self.steps_per_year = set[float]()
        """Of the chains whose step is known."""
        self._indexers, self._rows = dict[str, Indexer](), dict[tuple[str, int], dict[int, Node]]()
        for name in self._definitions:
            check_name(name, "A parameter")
        self._known = {"t": program.time} | self._leaves(self._definitions, "")
        for key, index in ("chains", self._chain), ("tables", self._table):
            for name in section(given, key):
                check_name(name, f"One of the {key}")
                if name in self._indexers or name in self._definitions:
                    raise InputError(f"{key}.{name} has the name of a parameter or a chain. Give each its own.")
                with naming(f"{key}.{name}"):
                    self._indexers[name] = index(name, given[key][name])

    def scope(self, strategy: str, changes: Any) -> Names:
        """With the strategy's changes."""
        changes = section({strategy: changes}, strategy, "strategies.")
        for name in changes.keys() - self._definitions.keys():
            raise InputError(f"strategies.{strategy}: {unknown(name, 'parameter', self._definitions)}.")
        own = self._leaves(changes, f" under {strategy}")
        return Names(
            self._program,
            self._definitions,
            self._known | own,
            self._indexers,
            {name: each for name, each in changes.items() if name not in own},
        )

    def unranged(self) -> set[int]:
        """The places of the parameters that are drawn, and have no range."""
        return {place for law in self.laws for place in law.places.tolist() if len(set(self.ranges.ends[place])) == 1}

    def _leaves(self, definitions: Mapping[str, Any], suffix: str) -> dict[str, Node]:
        """The parameters that have a range or a distribution."""
        nodes = {}
        for name, given in definitions.items():
            if isinstance(given, Mapping | list | tuple):
                own = dict(given) if isinstance(given, Mapping) else {"range": given}
                fields(
                    own,
                    f"The parameter {name!r}",
                    [] if "range" in own else ["value"],
                    ["range", "distribution"] + ["value"] * ("range" in own),
                )
                nodes[name] = self._leaf(name + suffix, own.get("range", [own.get("value")] * 2), own.get("value"))
                if "distribution" in own:
                    self.laws.append(law_in(own["distribution"], name, len(self.ranges.names) - 1))
        return nodes

    def _leaf(self, name: str, ends: Any, value: Any) -> Node:
        if len(self.ranges.names) >= MOST_PARAMETERS:
            raise InputError(f"There are over {MOST_PARAMETERS} parameters and cells that may vary. Fix some of them.")
        return ranged(self._program, self.ranges, name, ends, value)

    def _file(self, name: Any) -> Path:
        if not isinstance(name, str | Path):
            raise InputError(f"The file is {name!r:.60}. Give its name as text.")
        self.files.append(self._folder / name)
        return self.files[-1]

    def _chain(self, name: str, given: Any) -> Indexer:
        if not isinstance(given, Chain):
            options = dict(fields(given, "It", ["file"], _READING))
            if isinstance(options.get("allowed"), str):
                options["allowed"] = self._file(options["allowed"])
            given = read_chain(self._file(options.pop("file")), **options)
        given.require_separate_rows()
        if (given.rate is not None) != self._has_rates and name not in self._converted:
            own, other = ("probabilities", "rates") if self._has_rates else ("rates", "probabilities")
            raise InputError(
                f"It holds {own}, and the study has {other}. If your expressions convert them, as 1 - exp(-rate) does, "
                f'put converts = ["{name}"] at the top of the study.'
            )
        if given.step is not None:
            self.steps_per_year.add(given.steps_per_year)
        self.notes += [
            f"{name}: {line}" for line in (f"{len(given.states):,} states, {given.description}", *given.notes)
        ]
        return partial(self._cell, name, given, given.lower, given.upper)

    def _cell(self, name: str, chain: Chain, lower: Any, upper: Any, _: Names, keys: list[ast.expr]) -> Node:
        states = [key.value for key in keys if isinstance(key, ast.Constant)]
        if not len(states) == len(keys) == 2:
            raise InputError(f"a cell of {name!r} needs two states, as in {name}['A', 'B']")
        source, target = map(chain.space.index, states)
        if (name, source) not in self._rows:
            self._rows[name, source] = self._row(
                name, chain, source, *(end[[source]].toarray()[0] for end in (lower, upper))
            )
        return self._rows[name, source].get(target, self._program.zero)

    def _row(self, name: str, chain: Chain, source: int, lower: Any, upper: Any) -> dict[int, Node]:
        targets, first = np.flatnonzero(upper), len(self.ranges.names)
        if np.array_equal(lower, upper):
            return {target: self._program.number(upper[target]) for target in targets.tolist()}
        values = np.zeros(len(lower)) if chain.estimate is None else chain.estimate[[source]].toarray()[0]
        if not values.any():
            share = 0.5 if chain.rate else (1 - lower.sum()) / (upper - lower).sum()
            values = lower + share * (upper - lower)
        row = {
            target: self._leaf(
                f"{name}[{chain.states[source]!r}, {chain.states[target]!r}]",
                (lower[target], upper[target]),
                values[target].clip(lower[target], upper[target]),
            )
            for target in targets.tolist()
        }
        if chain.rate is None:
            self.ranges.rows.append(places := first + np.arange(len(targets)))
            if chain.counts is not None and (counts := chain.counts[[source]].toarray()[0, targets]).any():
                self.laws.append(dirichlet(places, counts))
        return row

    def _table(self, name: str, given: Any) -> Indexer:
        if isinstance(given, Mapping) and "values" in given:
            values = real_array(fields(dict(given), "It", ["values"])["values"], "The values", 1)
            table = Lookup(name, np.arange(float(len(values))), values)
        else:
            fields(given, "It", ["file", "key", "value"], ["sheet"])
            keys, values, left_out = read_lookup(
                self._file(given["file"]), given["key"], given["value"], given.get("sheet")
            )
            gaps = f"Lines of {self.files[-1].name} without two numbers are left out: {listing(left_out)}"
            table = Lookup(name, keys, values, f". {gaps}" * bool(left_out))
            self.notes += [f"{gaps}."] * bool(left_out)
        if not len(table.keys):
            raise InputError("It has no rows. Give at least one.")
        return partial(_looked_up, table)


def _looked_up(table: Lookup, scope: Names, keys: list[ast.expr]) -> Node:
    if len(keys) != 1:
        raise InputError(f"the table {table.name!r} takes one key, as in {table.name}[25 + t]")
    return scope.program.looked_up(table, translated(keys[0], scope))

"""Named parameters: each is a number, a range, or an expression in others."""

import ast
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from chainbound.errors import InputError
from chainbound.parameters.program import Node, Program
from chainbound.parameters.ranges import Ranges
from chainbound.parameters.syntax import ExpressionError, compiled, unknown

_MOST_NESTED = 50  # parameters that are defined through each other

type Indexer = Callable[[Names, list[ast.expr]], Node]


class Names:
    """A scope. `replaced` stands in for some definitions, and in each of those its own name means the first one."""

    def __init__(
        self,
        program: Program,
        definitions: Mapping[str, Any],
        known: Mapping[str, Node],
        indexers: Mapping[str, Indexer],
        replaced: Mapping[str, Any] | None = None,
    ) -> None:
        """`known` has the nodes of the names that need no definition."""
        self.program, self._indexers, self._path = program, indexers, list[tuple[str, bool]]()
        self._definitions, self._replaced = definitions, replaced or {}
        self._nodes = {(name, False): node for name, node in known.items()}
        self._names = [*dict.fromkeys([*definitions, *known])]
        self.used = set[str]()

    def named(self, name: str) -> Node:
        key = name, name in self._replaced and self._path[-1:] != [(name, True)]
        self.used.add(name)
        if key in self._nodes:
            return self._nodes[key]
        if name in self._indexers:
            raise InputError(f"{name!r} needs a key in square brackets, as in {name}[t]")
        if name not in self._names:
            raise unknown(name, "parameter", self._names)
        if key in self._path or len(self._path) >= _MOST_NESTED:
            chain = " -> ".join(
                each for each, _ in [*self._path[self._path.index(key) if key in self._path else -3 :], key]
            )
            problem = "in a cycle" if key in self._path else f"over {_MOST_NESTED} deep"
            raise ExpressionError(f"Parameters are defined through each other {problem}: {chain}. Give one a number.")
        self._path.append(key)
        try:
            given = (self._replaced if key[1] else self._definitions)[name]
            self._nodes[key] = compiled(given, self, f"The parameter {name!r}")
        except RecursionError:
            raise ExpressionError(f"The parameter {name!r} is nested too deeply. Simplify it.") from None
        finally:
            self._path.pop()
        return self._nodes[key]

    def check(self, changed: Iterable[str], who: str) -> None:
        """Once the model is translated. Every definition is tried, so that a fault shows even if nothing uses it."""
        unused = [name for name in changed if name not in self.used]
        for name in self._definitions:
            self.named(name)
        if unused:
            raise InputError(f"{who} {unused[0]!r}, which no cell or amount uses. Use it, or leave it out.")

    def indexed(self, name: str, keys: list[ast.expr]) -> Node:
        if name not in self._indexers:
            raise unknown(name, "table or chain", self._indexers)
        return self._indexers[name](self, keys)


def ranged(program: Program, ranges: Ranges, name: str, ends: Any, value: Any = None) -> Node:
    """A new parameter. Without a value, the estimate takes the middle of its range."""
    low, high = ends if isinstance(ends, list | tuple) and len(ends) == 2 else (np.nan, np.nan)
    if not (_is_number(low) and _is_number(high) and low <= high):
        raise InputError(f"The range of {name!r} is {ends!r:.60}. Give two finite numbers, the lower first.")
    value = low / 2 + high / 2 if value is None else value
    if not (_is_number(value) and low <= value <= high):
        raise InputError(f"The value of {name!r} is {value!r:.60}. Give a number in its range, {low} to {high}.")
    return program.parameter(ranges.add(name, float(low), float(value), float(high)))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(value) < 1e300  # type: ignore[operator]

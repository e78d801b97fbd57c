"""All expressions of a model as one list of operations, in which equal parts stand once."""

from collections.abc import Callable, Container, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.intervals import UNKNOWN, Interval
from chainbound.parameters.jets import OPERATIONS, Jet

MOST_OPERATIONS = 200_000

type Node = int
"""A place in the list."""
type Values = dict[Node, Floats]


def _compared(relation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a + b), np.nan, relation(a, b))


_AT_POINTS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "negate": np.negative,
    "multiply": np.multiply,
    "invert": np.reciprocal,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "sqrt": np.sqrt,
    "min": np.minimum,
    "less": _compared(np.less),
    "equal": _compared(np.equal),
    "if": lambda test, a, b: np.where(test == 1, a, np.where(test == 0, b, np.nan)),
    "divide": np.divide,
    "floor": np.floor,
}
_UNDEFINED = {
    "invert": "it divides by {:g}",
    "log": "it takes the logarithm of {:g}",
    "sqrt": "it takes the root of {:g}",
}


class Lookup(NamedTuple):
    """A table of numbers, by rising key."""

    name: str
    keys: Floats
    values: Floats
    gaps: str = ""
    """For a message: the lines of its file that were left out."""

    def at(self, keys: Floats) -> Floats:
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], np.nan)


class _Operation(NamedTuple):
    name: str
    arguments: tuple[Node, ...] = ()
    datum: float = 0
    """A number's value, or the place of a parameter or of a table."""


class Program:
    """A part without a parameter is *fixed*. In a comparison, a floor or a key, that is worked out in plain doubles."""

    def __init__(self) -> None:
        self._operations, self._nodes = list[_Operation](), dict[_Operation, Node]()
        self._differences, self._tables = dict[tuple[Node, Node], Node](), list[Lookup]()
        self.is_fixed, self.uses_time, self._has_root = list[bool](), list[bool](), list[bool]()
        self.zero, self.one, self.time = self.number(0), self.number(1), self._node(_Operation("time"))

    def number(self, value: float) -> Node:
        return self._node(_Operation("number", datum=float(value) + 0.0))

    def parameter(self, place: int) -> Node:
        return self._node(_Operation("parameter", datum=place))

    def looked_up(self, table: Lookup, key: Node) -> Node:
        if not self.is_fixed[key]:
            raise InputError(
                f"the key of {table.name!r} depends on a parameter with a range or a distribution. Use t and numbers"
            )
        if not any(each is table for each in self._tables):
            self._tables.append(table)
        return self._node(
            _Operation("lookup", (key,), next(at for at, each in enumerate(self._tables) if each is table))
        )

    def apply(self, name: str, *arguments: Node) -> Node:
        return self._node(_Operation(name, arguments))

    def add(self, *terms: Node) -> Node:
        return reduce(
            lambda a, b: self.apply("add", a, b), [each for each in terms if each != self.zero] or [self.zero]
        )

    def negate(self, node: Node) -> Node:
        return node if node == self.zero else self.apply("negate", node)

    def subtract(self, a: Node, b: Node) -> Node:
        return self.zero if a == b else self.add(a, self.negate(b))

    def multiply(self, a: Node, b: Node) -> Node:
        if self.zero in (a, b) or self.one in (a, b):
            return self.zero if self.zero in (a, b) else b if a == self.one else a
        return self.apply("multiply", a, b)

    def divide(self, a: Node, b: Node) -> Node:
        """Fixed numbers take one rounding, so that t / 12 is 2 at 24."""
        return (
            self.apply("divide", a, b)
            if self.is_fixed[a] and self.is_fixed[b]
            else self.multiply(a, self.apply("invert", b))
        )

    def floor(self, node: Node) -> Node:
        if not self.is_fixed[node]:
            raise InputError(
                "floor, // and % cannot take a parameter with a range or a distribution. Use t and numbers"
            )
        return self.apply("floor", node)

    def value_of(self, node: Node) -> float | None:
        """If it is one number."""
        is_number = self.is_fixed[node] and not self.uses_time[node]
        return float(self.at([node], np.empty((1, 0)), 1)[0][0, 0]) if is_number else None

    def difference(self, a: Node, b: Node) -> Node:
        """a - b, written so that what the two share cancels before any interval is taken."""
        if (a, b) not in self._differences:
            self._differences[a, b] = self._cancelled(a, b)
        return self._differences[a, b]

    def _cancelled(self, a: Node, b: Node) -> Node:
        (name, left, _), (other, right, _), gap = self._operations[a], self._operations[b], self.difference
        if a == b or (self.is_fixed[a] and self.is_fixed[b] and "if" not in (name, other)):
            return self.subtract(a, b)
        if name == "if" and self.is_fixed[left[0]]:
            branches = right[1:] if other == "if" and right[0] == left[0] else (b, b)
            return self.apply("if", left[0], *map(gap, left[1:], branches, strict=True))
        if other == "if" and self.is_fixed[right[0]]:
            return self.negate(gap(b, a))
        for operation, unit in ("add", self.zero), ("multiply", self.one):  # a term of 0 or a factor of 1 is left out
            if name == operation and b in left:
                return self._gap_of(name, left, (b, unit) if b == left[0] else (unit, b), a, b)
            if other == operation and a in right:
                return self.negate(gap(b, a))
        return self._gap_of(name, left, right, a, b) if name == other else self.subtract(a, b)

    def _gap_of(self, name: str, left: Sequence[Node], right: Sequence[Node], a: Node, b: Node) -> Node:
        """Between two results of one operation."""
        if name not in ("add", "negate", "multiply", "exp", "invert"):
            return self.subtract(a, b)
        gaps = list(map(self.difference, left, right, strict=True))
        if name == "multiply":
            return self.add(self.multiply(gaps[0], left[1]), self.multiply(right[0], gaps[1]))
        if name == "exp":
            return self.multiply(b, self.apply("expm1", gaps[0]))
        if name == "invert":
            return self.negate(self.multiply(gaps[0], self.multiply(a, b)))
        return self.add(*gaps) if name == "add" else self.negate(gaps[0])

    def at(self, nodes: Sequence[Node], points: Floats, steps: int, known: Values | None = None) -> list[Floats]:
        """For points x parameters. Each value is points x steps, where either may be 1, and NaN where it has none.

        `known` keeps what is found, for later calls with the same points and steps.
        """
        values = self._values(self._needed(nodes, known or ()), points, steps, known)
        return [values[node] for node in nodes]

    def over(self, nodes: Sequence[Node], boxes: Interval, steps: int | Ints, varied: Sequence[int] = ()) -> list[Jet]:
        """For boxes x parameters, with slopes for the `varied` parameters. `steps` may list the values of t."""
        needed, jets = self._needed(nodes), dict[Node, Jet]()
        plain = self._values([node for node in needed if self.is_fixed[node]], boxes.low, steps)
        with np.errstate(all="ignore"):
            for node in needed:
                name, arguments, datum = self._operations[node]
                if name == "parameter":
                    own = (
                        Interval.point(np.equal(varied, datum)[:, None, None].astype(float))
                        if datum in varied
                        else None
                    )
                    jets[node] = Jet(boxes[:, int(datum), None], own)
                elif self.is_fixed[node] and name in ("number", "time", "lookup", "floor", "less", "equal"):
                    is_known = ~np.isnan(plain[node])
                    jets[node] = Jet(
                        Interval.point(plain[node])
                        if is_known.all()
                        else Interval.point(plain[node]).where(is_known, UNKNOWN)
                    )
                elif name == "divide":
                    jets[node] = Jet(jets[arguments[0]].value * jets[arguments[1]].value.reciprocal())
                else:
                    jets[node] = OPERATIONS[name](*(jets[each] for each in arguments))
        return [jets[node] for node in nodes]

    def distinct_steps(self, nodes: Sequence[Node], steps: int) -> tuple[Ints, Ints]:
        """Values of t that stand for all in `over`, and for each t the place of the one that stands for it."""
        varying = (self._operations[node] for node in self._needed(nodes) if not self.is_fixed[node])
        inputs = {*nodes, *(each for operation in varying for each in operation.arguments)}
        timed = [node for node in inputs if self.is_fixed[node] and self.uses_time[node]]
        jets = self.over(timed, Interval.point(np.empty((1, 0))), steps)
        ends = [np.broadcast_to(end, (1, steps)) for value, _ in jets for end in (value.low, value.high)]
        _, firsts, places = np.unique(
            np.vstack([np.zeros(steps), *ends]), axis=1, return_index=True, return_inverse=True
        )
        return firsts, places

    def domains(self, nodes: Sequence[Node]) -> list[Node]:
        """Nodes that are below 0 where a root or a logarithm is taken of such a number, which intervals pass over."""
        found, waiting = list[Node](), [(node, self.one) for node in nodes]
        seen = set(waiting)
        while waiting:
            node, is_used = waiting.pop()
            name, arguments, _ = self._operations[node]
            if name in ("sqrt", "log") and not self.is_fixed[node]:
                found.append(
                    arguments[0] if is_used == self.one else self.apply("if", is_used, arguments[0], self.zero)
                )
            uses = [is_used] * len(arguments)
            if name == "if":
                uses[1:] = (
                    self.apply("if", arguments[0], *pair) for pair in ((is_used, self.zero), (self.zero, is_used))
                )
            waiting += (new := {each for each in zip(arguments, uses, strict=True) if self._has_root[each[0]]} - seen)
            seen |= new
        return found

    def why_undefined(self, node: Node, point: Floats, step: int) -> str:
        """For a node that has no finite value there."""
        values = {
            own: float(each[0, -1]) for own, each in self._values(self._needed([node]), point[None], step + 1).items()
        }
        while True:
            name, arguments, datum = self._operations[node]
            if name == "if" and np.isfinite(values[arguments[0]]):
                arguments = (arguments[2 - int(values[arguments[0]])],)
            if (node := next((each for each in arguments if not np.isfinite(values[each])), -1)) < 0:
                break
        if name == "lookup":
            table = self._tables[int(datum)]
            keys = f"Its keys run from {table.keys[0]:g} to {table.keys[-1]:g}"
            key = str(values[arguments[0]]).removesuffix(".0")
            return f"the table {table.name!r} has no key {key}. {keys}{table.gaps}"
        return _UNDEFINED.get("invert" if name == "divide" else name, "it overflows").format(values[arguments[-1]])

    def _values(self, needed: Sequence[Node], points: Floats, steps: int | Ints, known: Values | None = None) -> Values:
        values, times = {} if known is None else known, steps if isinstance(steps, np.ndarray) else np.arange(steps)
        with np.errstate(all="ignore"):
            for node in needed:
                name, arguments, datum = self._operations[node]
                if name == "lookup":
                    values[node] = self._tables[int(datum)].at(values[arguments[0]])
                elif arguments:
                    values[node] = _AT_POINTS[name](*(values[each] for each in arguments))
                elif name == "parameter":
                    values[node] = points[:, int(datum), None]
                else:
                    values[node] = np.full((1, 1), float(datum)) if name == "number" else times[None].astype(float)
        return values

    def _needed(self, nodes: Sequence[Node], known: Container[Node] = ()) -> list[Node]:
        waiting = [node for node in nodes if node not in known]
        found = set(waiting)
        while waiting:
            new = {
                each for each in self._operations[waiting.pop()].arguments if each not in found and each not in known
            }
            waiting += new
            found |= new
        return sorted(found)

    def _node(self, operation: _Operation) -> Node:
        if operation not in self._nodes:
            if len(self._operations) >= MOST_OPERATIONS:
                raise InputError(
                    f"The expressions have over {MOST_OPERATIONS:,} operations in all. Simplify the model."
                )
            self._nodes[operation] = len(self._operations)
            self._operations.append(operation)
            self.is_fixed.append(
                operation.name != "parameter" and all(self.is_fixed[each] for each in operation.arguments)
            )
            self.uses_time.append(operation.name == "time" or any(self.uses_time[each] for each in operation.arguments))
            self._has_root.append(
                operation.name in ("sqrt", "log") or any(self._has_root[each] for each in operation.arguments)
            )
        return self._nodes[operation]

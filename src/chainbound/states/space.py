"""State names and labels, and the sets of states that users write with them."""

import difflib
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from chainbound.arguments.alignment import by_name
from chainbound.errors import InputError
from chainbound.numerics.arrays import Ints, Mask
from chainbound.states.expressions.evaluation import Evaluator
from chainbound.states.expressions.syntax import Term
from chainbound.states.valuations import Valuations

Selection = Hashable | Iterable[Any]
"""A state's name, a label, an expression, a collection of them, or a boolean mask."""

_WHOLE = re.compile(r"(-?\d+)(\.0)?")
_LOGIC = re.compile(r'[!&|"=<>]')


class StateSpace:
    """The names of a chain's states, and the labels on them."""

    def __init__(
        self, size: int, names: Iterable[Hashable] | None, labels: Mapping[str, Selection] | None = None
    ) -> None:
        self.names: Sequence[Hashable] = range(size) if names is None else _plain_names(names)
        if len(self.names) != size:
            raise InputError(f"There are {len(self.names)} names for {size} states. Give one name a state.")
        self.valuations = self.names if isinstance(self.names, Valuations) else None
        if isinstance(self.names, tuple) and len(self._positions) < size:
            repeated = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"The name {repeated!r} stands for several states. Give each its own name.")
        self.labels: dict[str, Ints] = {}  # a label names states, never other labels
        self.labels = {label: np.flatnonzero(self.mask(states)) for label, states in (labels or {}).items()}

    def index(self, name: Hashable) -> int:
        """The position of one state. In a model with variables, an expression that holds only there will do."""
        if self.valuations is not None:
            return self._only_state(name)
        position = self._find(name)
        if position is None:
            raise self._unknown(name, "state", self.names)
        return position

    def positions(self, states: Any) -> Ints:
        """The position of each of many names. Unless the names are other numbers, an array of positions will do."""
        size, are_tuples = len(self.names), any(isinstance(name, tuple) for name in self.names)
        array = np.fromiter(states, object) if are_tuples and not isinstance(states, np.ndarray) else np.ravel(states)
        numbered = self.names == range(size) or not any(isinstance(name, int | float) for name in self.names)
        if array.dtype.kind in "iubf" and numbered and np.isin(array, np.arange(size)).all():
            return array.astype(np.int64)
        return np.array([self.index(name) for name in array.tolist()], dtype=np.int64)

    def mask(self, selection: Selection) -> Mask:
        """The states that a selection stands for."""
        size = len(self.names)
        single = isinstance(selection, str) or not isinstance(selection, Iterable)
        if single or (isinstance(selection, tuple) and self._find(selection) is not None):
            items: Any = [selection]
        elif hasattr(selection, "reindex") and {bool, np.bool_} & set(map(type, selection)):  # type: ignore[arg-type]
            items = np.asarray(self.in_order(selection, "The mask"))
        else:
            items = selection if isinstance(selection, np.ndarray) else list(selection)  # type: ignore[arg-type]
        if len(items) and not single and all(isinstance(item, bool | np.bool_) for item in items[:100]):
            if len(items) != size:
                raise InputError(f"The mask has {len(items)} entries for {size} states. Give one a state.")
            return np.array(items, dtype=bool)
        mask = np.zeros(size, dtype=bool)
        if self._are_positions(items):
            mask[items] = True
        else:
            for item in items:
                mask[self._resolve(item)] = True
        return mask

    def spread(self, values: Mapping[Any, Any]) -> list[Any]:
        """One value a state, from a dict by name or label. The other states get 0."""
        spread: list[Any] = [0] * len(self.names)
        given: set[int] = set()
        for key, value in values.items():
            for position in np.atleast_1d(self._resolve(key)).tolist():
                if position in given:
                    raise InputError(f"{key!r} gives the state {self.names[position]!r} a second value. Give it one.")
                given.add(position)
                spread[position] = value
        return spread

    def in_order(self, values: Any, what: str = "The values", axis: int = 0) -> Any:
        """One value a state along that axis, in the states' order. Values that carry names are aligned by them."""
        return by_name(values, self.names, what, axis)

    def _are_positions(self, items: Any) -> bool:
        if not (isinstance(items, np.ndarray) and items.dtype.kind in "iu"):
            return False
        numbered = self.valuations is not None or self.names == range(len(self.names))
        return numbered and bool(((items >= 0) & (items < len(self.names))).all())

    def _only_state(self, name: Hashable) -> int:
        if isinstance(name, Integral) and not isinstance(name, bool) and int(name) in range(len(self.names)):
            return int(name)
        found = np.atleast_1d(self._resolve(name))
        if len(found) != 1:
            raise InputError(f"{name!r} holds in {len(found):,} states. Name one, such as {self.names[0]!r}.")
        return int(found[0])

    def _resolve(self, item: Any) -> Ints | int:
        if isinstance(item, str) and item in self.labels:
            return self._label(item)
        if (position := self._find(item)) is not None:
            return position
        if self.valuations is not None and (isinstance(item, Real) or str(item).strip().isdecimal()):
            example = next((name for name, values in self.valuations.columns.items() if values.dtype != bool), "s")
            raise InputError(
                f"{item} is a bare number, and this model's states are values of variables, such as {self.names[0]!r}. "
                f"Give a label or an expression, such as '{example}={item}'; '#{item}' is the state at that position."
            )
        if isinstance(item, str) and (self.valuations is not None or (self.labels and _LOGIC.search(item))):
            return np.flatnonzero(self._holds(item))
        raise self._unknown(item, "state or label", [*self.labels, *islice(self.names, 10_000)])

    def _label(self, label: str) -> Ints:
        states, position = self.labels[label], self._find(label)
        if position is not None and list(states) != [position]:
            raise InputError(f"{label!r} is both a state and a label on other states. Rename one of them.")
        if self.valuations is not None and label in (*self.valuations.columns, *self.valuations.definitions):
            value = self._value(label)
            if value.dtype == bool and not np.array_equal(np.flatnonzero(value), states):
                raise InputError(
                    f"{label!r} is both a label and a condition that holds in other states. Give '\"{label}\"' for "
                    f"the label, or '{label}=true'."
                )
        return states

    def _holds(self, expression: str) -> Mask:
        value = self._value(expression)
        if value.dtype != bool:
            raise InputError(f"{expression!r:.80} is a number, not a condition. Compare it with one, as in s=5.")
        return value

    def _value(self, expression: str) -> Any:
        evaluator = Evaluator({} if self.valuations is None else self.valuations.definitions, self._column)
        try:
            return np.broadcast_to(evaluator.value(expression), len(self.names))
        except InputError as error:
            raise InputError(f"{expression!r:.80} is no state or label, and fails as an expression. {error}") from None

    def _column(self, term: Term) -> Any:
        """What a word in an expression stands for. A variable comes before a label, unless the word is in quotes."""
        name, columns = term.text.strip('"'), {} if self.valuations is None else self.valuations.columns
        if term.kind == "name" and name in columns:
            return columns[name]
        mask = np.zeros(len(self.names), bool)
        if term.kind == "state":
            if int(name[1:]) >= len(mask):
                raise InputError(f"There is no state {name}. Give #0 to #{len(mask) - 1}.")
            mask[int(name[1:])] = True
        elif name in self.labels:
            mask[self.labels[name]] = True
        elif term.kind == "quoted" and (position := self._find(name)) is not None:
            mask[position] = True
        elif term.kind == "quoted" or self.valuations is None:
            raise self._unknown(name, "label", list(self.labels))
        else:
            raise self._unknown(name, "variable or label", [*columns, *self.labels, *self.valuations.definitions])
        return mask

    def _find(self, name: Any) -> int | None:
        if self.valuations is not None:
            return self.valuations.find(name)
        if not isinstance(self.names, range):
            position = self._positions.get(name) if isinstance(name, Hashable) else None
            return self._spelt.get(_digits(name)) if position is None else position
        if isinstance(name, str) and name.isdecimal() and len(name) < 20:  # as typed on a command line
            name = int(name)
        known = isinstance(name, Integral) and not isinstance(name, bool) and int(name) in self.names
        return self.names.index(int(name)) if known else None

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _spelt(self) -> dict[str | None, int]:
        """By their digits, the names that are whole numbers: a file's are text, and a frame's may be floats."""
        spellings = list(map(_digits, self.names))
        counts = Counter(spellings)
        return {digits: at for at, digits in enumerate(spellings) if digits is not None and counts[digits] == 1}

    @staticmethod
    def _unknown(name: object, kind: str, known: Sequence[Hashable]) -> InputError:
        folded = {str(option).casefold(): option for option in islice(known, 10_000)}
        close = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.8)
        hint = f" Did you mean {folded[close[0]]!r}?" if close else ""
        shown = ", ".join(repr(option) for option in islice(known, 12)) + (", ..." if len(known) > 12 else "")
        name = name.item() if isinstance(name, np.generic) else name
        return InputError(f"There is no {kind} {name!r}.{hint} Choose from {shown}.")


def _digits(name: object) -> str | None:
    match = isinstance(name, str | Real) and _WHOLE.fullmatch(str(name))
    return match[1] if match else None


def _plain_names(names: Iterable[Hashable]) -> Sequence[Hashable]:
    if isinstance(names, range | Valuations):
        return names
    names = tuple(names)
    if not any(issubclass(kind, np.generic) for kind in set(map(type, names))):
        return names
    return tuple(name.item() if isinstance(name, np.generic) else name for name in names)

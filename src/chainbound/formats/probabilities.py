"""From probabilities as a file prints them (`0.1`, `1/3`, `[0.1, 0.2]`) to a model, and back."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.actions.building import from_entries
from chainbound.actions.choices import Choices
from chainbound.actions.model import MDP
from chainbound.arguments.matrices import entries_of
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.choices import AnyModel, stated_rows
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import LARGEST, ULP
from chainbound.rows.intervals import MOST_PROBABLE
from chainbound.states.space import StateSpace

EXACT = Context(prec=400)
"""Arithmetic that loses nothing that a double could show."""
MAX_STATES = 50_000_000


def exact_ends(text: str) -> tuple[Decimal, Decimal]:
    """The ends of a valid value, before any rounding to doubles."""
    lower, upper = _end_texts(text)
    return _exact(lower), _exact(upper)


def double_ends(text: str, line: int) -> tuple[float, float]:
    try:
        first, second = _end_texts(text)
        lower = _double(first)
        return lower, lower if first is second else _double(second)
    except ValueError, ArithmeticError:
        raise InputError(
            f"Line {line}: {text.strip()[:60]!r} is no number that a double can hold. Write it as 0.1, 1/3 or [0.1, "
            "0.2]."
        ) from None


def declared_states(size: object, what: str) -> int:
    text = str(size)
    if not (text.isdecimal() and len(text) < 18 and 0 < int(text) <= MAX_STATES):
        raise InputError(f"{what} is {text[:20]!r}. Give a number from 1 to the limit of {MAX_STATES:,}.")
    return int(text)


def significant_digits(values: Floats) -> Floats:
    """Half the last digit where a tool prints a fixed number of digits, at least 6, and drops trailing zeros."""
    mantissas = (np.format_float_scientific(value).partition("e")[0] for value in np.unique(values)[:10_000])
    digits = min(max([6, *(len(mantissa) - 1 for mantissa in mantissas)]), 15)
    return np.asarray(0.5 * 10.0 ** (np.floor(np.log10(values)) + 1 - digits))


@dataclass(frozen=True)
class Transitions:
    """A file's transition probabilities, or its rates."""

    sources: Ints
    targets: Ints
    ends: Floats
    """Transitions x 2."""
    lines: Ints | list[int] | None = None
    """Where each stands. A format without lines may repeat a transition, and then they add up."""
    text: Callable[[int], str] | None = field(default=None, repr=False)
    """Each one's value as it is printed."""
    radii: Callable[[], Floats] | None = field(default=None, repr=False)
    """In a table: how far rounding may have moved each. One rounded row then shows that all are."""
    are_rates: bool = False
    choices: Choices | None = None
    """In a model with actions. Each source is then the number of one."""

    def model(
        self, names: Sequence[Hashable], labels: Mapping[str, Ints] | None = None, absorbing: Mask | None = None
    ) -> AnyModel:
        """The states or choices `absorbing` have no row."""
        row_names, loops = self.choices or names, np.flatnonzero([] if absorbing is None else absorbing)
        size, stuck = len(row_names), [names[at] for at in self._states_of(loops).tolist()]
        self._check(names)
        notes = [f"States without a row absorb: {listing(stuck)}."] if stuck else []
        loops = loops[: 0 if self.are_rates else None]
        sources, targets = _with(self.sources, loops), _with(self.targets, self._states_of(loops))
        lower = _with(np.ascontiguousarray(self.ends[:, 0]), np.ones(len(loops)))
        upper = lower if np.array_equal(*self.ends.T) else _with(self.ends[:, 1], np.ones(len(loops)))

        def matrix(values: Floats) -> sparse.csr_array:
            result = sparse.csr_array((values, (sources, targets)), shape=(size, size))
            if result.nnz < len(values) and self.lines is not None:
                raise self._repeat(names, self.lines)
            np.minimum(result.data, 1.0, out=result.data, where=values is not lower and not self.are_rates)
            return result

        if self.are_rates:
            least = matrix(lower)
            return replace(_of_rates(least, least if upper is lower else matrix(upper), names, labels), notes=(*notes,))
        is_wide = np.bincount(sources[lower < upper], minlength=size) > 0
        outflow, (radius, rounded) = self._outflow(is_wide), self._rounding(size, sources, targets, lower, upper)
        imprecise = is_wide | (outflow[:, 0] < outflow[:, 1])
        if not (imprecise.any() or rounded.any()) and (exact := matrix(lower)).data.max(initial=0) <= 1:
            chain = self._between(exact, exact, names, labels)
        else:
            outflow[~imprecise | (np.bincount(sources, radius, size) > 0)] = np.nan
            widened = matrix(np.maximum(lower - radius, 0.0) if rounded.any() else lower), matrix(upper + radius)
            chain = self._between(*widened, names, labels, None if np.isnan(outflow).all() else outflow)
        if rounded.any():
            which = listing([row_names[at] for at in np.flatnonzero(rounded).tolist()])
            notes.append(
                f"Some rows miss 1 by rounding ({which}), so {'those are' if self.radii is None else 'every row is'} "
                "read as intervals of half the last digit. That width is rounding, and holds no sampling error."
            )
        if rounded.any() and not imprecise.any():
            shares = lower / np.where(rounded, np.bincount(sources, lower, size), 1.0)[sources]
            nominal = self._between(estimate := matrix(shares), estimate, names, None).rows
            chain = replace(chain, nominal=nominal, description="probabilities")
            notes[-1] += " The estimate divides each row by its sum."
        return replace(chain, notes=tuple(notes))

    def _states_of(self, sources: Ints) -> Ints:
        return sources if self.choices is None else self.choices.owners[sources]

    def _between(
        self, lower: Any, upper: Any, names: Sequence[Hashable], labels: Any, outflow: Floats | None = None
    ) -> AnyModel:
        """From square matrices. With actions, their columns past the states are empty."""
        if self.choices is not None:
            least, space = entries_of(lower), StateSpace(len(names), names, labels)
            most = least if upper is lower else entries_of(upper)
            return from_entries(MDP, space, self.choices, least, most, outflow=outflow)
        if upper is lower:
            return Chain.from_matrix(lower, names, labels=labels)
        return Chain.from_intervals(lower, upper, names, labels=labels, outflow=outflow)

    def _rounding(self, size: int, sources: Ints, targets: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Mask]:
        """How far to widen each entry, and which rows miss 1 by no more than their printed digits explain."""
        error = np.bincount(sources, upper > 0, size) * ULP  # part of the model: k ulps for k terms

        def misses(least: Floats, most: Floats) -> Mask:
            low = np.bincount(sources, least, size)
            return np.maximum(low - 1, 1 - (low if most is least else np.bincount(sources, most, size))) > error

        missing, radius = misses(lower, upper), np.zeros(len(sources))
        if not missing.any():
            return radius, missing
        if self.radii is None:
            suspects = missing[sources] & (upper > 0)
            radius[suspects] = significant_digits(upper[suspects])
        else:
            radius[: len(self.sources)] = self.radii()
            stays = np.bincount(sources, (self._states_of(sources) == targets) & (lower == 1), size) > 0
            is_lone = np.bincount(sources, upper > 0, size) == 1
            radius[(stays & is_lone)[sources]] = 0
        is_wrong = misses(np.maximum(lower - radius, 0), upper + radius) | (error == 0)
        rounded = missing & ~is_wrong
        return np.where(is_wrong[sources] | ~rounded.any(), 0.0, radius), rounded

    def are_valid(self) -> Mask:
        lower, upper = self.ends.T
        return (lower >= 0) & (lower <= upper) & (upper <= (LARGEST if self.are_rates else MOST_PROBABLE))

    def _check(self, names: Sequence[Hashable]) -> None:
        lower, upper = self.ends.T
        states = self._states_of(self.sources)
        outside = (states < 0) | (self.targets < 0) | (states >= len(names)) | (self.targets >= len(names))
        wrong = outside | ~self.are_valid()
        if wrong.any():
            at = int(wrong.argmax())
            place = f"Transition {at}" if self.lines is None else f"Line {self.lines[at]}"
            if outside[at]:
                state = max(states[at], self.targets[at], key=abs)
                raise InputError(f"{place}: there is no state {state}. Number them 0 to {len(names) - 1}.")
            what, allowed = ("rate", "of at least 0") if self.are_rates else ("probability", "between 0 and 1")
            remedy = "Put the lower bound first." if lower[at] > upper[at] else f"Give values {allowed}."
            raise InputError(f"{place}: the {what} is {self.text(at)[:60] if self.text else self.ends[at]}. {remedy}")

    def _outflow(self, is_wide: Mask) -> Floats:
        """In rows with intervals, one minus each large self-loop, from its text: near 1, rounding would swallow it."""
        outflow = np.full((len(is_wide), 2), np.nan)
        if self.text is None:
            return outflow
        for at in np.flatnonzero((self._states_of(self.sources) == self.targets) & (self.ends[:, 1] > 0.5)).tolist():
            if (text := self.text(at)) not in ("1", "[1, 1]") and ("[" in text or is_wide[self.sources[at]]):
                outflow[self.sources[at]] = [max(float(EXACT.subtract(1, end)), 0.0) for end in exact_ends(text)[::-1]]
        return outflow

    def _repeat(self, names: Sequence[Hashable], lines: Ints | list[int]) -> InputError:
        keys = self.sources.astype(np.int64) * len(names) + self.targets
        order = np.argsort(keys, kind="stable")
        first, second = order[np.argmin(np.diff(keys[order])) :][:2]
        source, target = (self.choices or names)[self.sources[first]], names[self.targets[first]]
        return InputError(
            f"Lines {lines[first]} and {lines[second]} both give the transition from {source!r} to {target!r}. Keep "
            "one."
        )


def _of_rates(lower: Any, upper: Any, names: Sequence[Hashable], labels: Mapping[str, Ints] | None) -> Chain:
    loop_rates = np.c_[lower.diagonal(), upper.diagonal()]
    chain = Chain.from_rates(lower, upper, names, labels=labels)
    return replace(chain, loop_rates=loop_rates) if loop_rates.any() else chain


def printed_entries(model: AnyModel) -> Iterator[tuple[int, int, str, str]]:
    """Each possible transition's state or choice, its target and two ends, in digits that read back as the same."""
    rows = stated_rows(model).base
    possible, exact_loops, owners = rows.upper > 0, not rows.is_precise(), rows.loop_targets().tolist()
    columns = (values[possible].tolist() for values in (rows.sources(), rows.indices, rows.lower, rows.upper))
    for source, target, lower, upper in zip(*columns, strict=True):
        if exact_loops and upper > 0.5 and owners[source] == target:
            outflows = ((1 - np.array([lower, upper])) - rows.loop_tails[source]).tolist()
            least, most = (str(EXACT.subtract(1, Decimal(repr(outflow)))) for outflow in outflows)
            yield source, target, least if lower > 0.5 else repr(lower), most
        else:
            yield source, target, repr(lower), repr(upper)


def _with(values: Any, more: Any) -> Any:
    return np.append(values, more) if len(more) else values


def _end_texts(text: str) -> tuple[str, str]:
    if text[:1] != "[" or text[-1] != "]":
        return text, text
    lower, upper = text[1:-1].split(",")
    return lower, upper


def _double(text: str) -> float:
    value = float(_exact(text)) if "/" in text else float(text)
    if value == 0 and _exact(text) != 0:
        raise ValueError("underflow")
    return value


def _exact(text: str) -> Decimal:
    numerator, slash, denominator = text.partition("/")
    return EXACT.divide(Decimal(numerator), Decimal(denominator)) if slash else Decimal(text)

"""From probabilities as a file prints them (`0.1`, `1/3`, `[0.1, 0.2]`) to a chain."""

from array import array
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from decimal import Context, Decimal

import numpy as np
from scipy import sparse

from chainbound.arrays import Floats, Ints, Mask
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.exact import ULP

EXACT = Context(prec=400)
"""Arithmetic that loses nothing that a double could show."""


def exact_ends(text: str) -> tuple[Decimal, Decimal]:
    """The ends of a valid value, before any rounding to doubles."""
    lower, upper = _end_texts(text)
    return _exact(lower), _exact(upper)


class Transitions:
    """Collects a file's transition probabilities."""

    def __init__(self) -> None:
        self._lines, self._sources, self._targets = array("i"), array("i"), array("i")
        self._ends = array("d")
        self._outflow: dict[int, tuple[float, float]] = {}

    def add(self, line: int, source: int, target: int, text: str) -> None:
        try:
            first, second = _end_texts(text)
            lower = _double(first)
            upper = lower if first is second else _double(second)
        except (ValueError, ArithmeticError):
            raise InputError(
                f"Line {line}: {text.strip()[:60]!r} is no probability that a double can hold. "
                "Write it as 0.1, 1/3 or [0.1, 0.2]."
            ) from None
        if not 0 <= lower <= upper <= 1 + 4 * ULP:
            remedy = "Put the lower bound first." if lower > upper else "Give values between 0 and 1."
            raise InputError(f"Line {line}: the probability is {text.strip()[:60]}. {remedy}")
        if source == target and upper > 0.5 and text != "1":  # near 1, rounding would swallow the outflow
            least, most = (max(float(EXACT.subtract(1, end)), 0.0) for end in reversed(exact_ends(text)))
            self._outflow[source] = least, most
        self._lines.append(line)
        self._sources.append(source)
        self._targets.append(target)
        self._ends.append(lower)
        self._ends.append(upper)

    def chain(
        self,
        names: Sequence[Hashable],
        half_digit: Callable[[Floats], Floats],
        labels: Mapping[str, Ints] | None = None,
    ) -> Chain:
        """The chain. `half_digit` tells how far rounding may have moved each of some printed values."""
        size = len(names)
        sources, targets = np.asarray(self._sources), np.asarray(self._targets)
        lower, upper = np.asarray(self._ends).reshape(-1, 2).T

        def matrix(values: Floats) -> sparse.csr_array:
            result = sparse.csr_array((values, (sources, targets)), shape=(size, size))
            if result.nnz < len(values):
                raise self._repeat(names)
            return result

        outflow = np.full((size, 2), np.nan)
        outflow[list(self._outflow)] = np.reshape(list(self._outflow.values()), (-1, 2))
        imprecise = (np.bincount(sources, lower < upper, size) > 0) | (outflow[:, 0] < outflow[:, 1])
        radius, rounded = _rounding(size, sources, lower, upper, half_digit)
        outflow[~imprecise | rounded] = np.nan
        widened = matrix(np.maximum(lower - radius, 0.0)), matrix(np.minimum(upper + radius, 1.0))
        limits = None if np.isnan(outflow).all() else outflow
        chain = Chain.from_intervals(*widened, names, labels=labels, outflow=limits)
        if not rounded.any():
            return chain
        which = listing([names[at] for at in np.flatnonzero(rounded).tolist()])
        note = f"Rows that miss 1 by rounding ({which}) are read as intervals of half the last digit."
        if imprecise.any():
            return replace(chain, notes=(note,))
        shares = lower / np.where(rounded, np.bincount(sources, lower, size), 1.0)[sources]
        notes = (f"{note} The estimate divides each by its sum.",)
        return replace(chain, nominal=Chain.from_matrix(matrix(shares)).rows, description="probabilities", notes=notes)

    def _repeat(self, names: Sequence[Hashable]) -> InputError:
        keys = np.asarray(self._sources, np.int64) * len(names) + self._targets
        order = np.argsort(keys, kind="stable")
        first, second = order[np.argmin(np.diff(keys[order])) :][:2]
        source, target = names[self._sources[first]], names[self._targets[first]]
        return InputError(
            f"Lines {self._lines[first]} and {self._lines[second]} both give the transition from {source!r} to "
            f"{target!r}. Keep one."
        )


def _rounding(
    size: int, sources: Ints, lower: Floats, upper: Floats, half_digit: Callable[[Floats], Floats]
) -> tuple[Floats, Mask]:
    """How far to widen each entry, and which rows miss 1 by no more than their printed digits explain."""
    miss = np.maximum(np.bincount(sources, lower, size) - 1, 1 - np.bincount(sources, upper, size))
    missing = miss > np.bincount(sources, minlength=size) * ULP
    radius, suspects = np.zeros(len(sources)), missing[sources] & (upper > 0)
    if suspects.any():
        radius[suspects] = half_digit(upper[suspects])
    rounded = missing & (miss <= np.bincount(sources, radius, size) + ULP)
    return np.where(rounded[sources], radius, 0.0), rounded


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

"""Emissions of symbols."""

from collections.abc import Callable, Hashable, Iterable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chainbound.arguments.alignment import by_name, labels_of, names_among
from chainbound.arguments.checks import distributions
from chainbound.errors import InputError, listing
from chainbound.hidden.draws import Sampler
from chainbound.hidden.emissions.base import Emission, outside_whole_numbers
from chainbound.hidden.emissions.scaling import scaled
from chainbound.hidden.observations import Observations, as_names
from chainbound.hidden.recursion.tables import Likelihoods
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.states.space import StateSpace


class Categorical(Emission):
    """A states x symbols matrix of probabilities. Symbols are 0, 1, ... unless `symbols` or its columns name them."""

    n_states: int
    parameters, shares_rows = ("matrix", "symbols"), True

    def __init__(self, matrix: ArrayLike, symbols: Iterable[Hashable] | None = None) -> None:
        symbols = names_among(labels_of(matrix, 1)) if symbols is None else list(symbols)
        if symbols is not None:
            matrix = by_name(matrix, symbols, "The emission matrix", 1, "symbol")
        self._matrix, self.state_names = distributions(matrix, "The emission matrix", 2), labels_of(matrix)
        self.n_states, count = self._matrix.shape
        names = StateSpace(count, symbols).names
        self._symbols = range(count) if list(names) == list(range(count)) else names
        with np.errstate(divide="ignore"):
            self._logs = np.log(np.vstack([self._matrix.T, np.ones(self.n_states)]))
        self._seen = scaled(self._logs)
        self._rows: dict[Any, int] = {symbol: row for row, symbol in enumerate(self._symbols)} | {None: count}
        self._sampler = Sampler(self._matrix)

    @property
    def matrix(self) -> Floats:
        return self._matrix

    @property
    def symbols(self) -> range | tuple[Hashable, ...]:
        return self._symbols if isinstance(self._symbols, range) else tuple(self._symbols)

    def checked(self, observations: Any, n_states: int, first_step: int = 0) -> Observations:
        """Each observation's row of the table."""
        if self._symbols != range(len(self._symbols)):
            names = as_names(observations, "The observations")
            rows = np.fromiter(map(self._rows.get, names, repeat(-1)), np.int64, len(names))
            if (rows < 0).any():
                step = int(rows.argmin())
                raise InputError(
                    f"The observation at step {first_step + step} is {names[step]!r:.60}. Use the symbols "
                    f"{listing(self._symbols, 12)}."
                )
            return rows
        array = super().checked(observations, n_states, first_step)
        if array.dtype.kind == "f":
            array = np.where(np.isnan(array), len(self._symbols), array)
        return array

    def missing(self, observations: Observations) -> Mask:
        return observations >= np.int64(len(self._symbols))

    def log_likelihoods(self, observations: Observations) -> Floats:
        return self._logs[observations.astype(np.int64)]

    def likelihoods(self, observations: Observations) -> Likelihoods:
        return Likelihoods(np.require(observations, np.int64, ["C", "W"]), *self._seen[1:])

    def loader(self, n_states: int) -> tuple[Likelihoods, Callable[[Any, int], None]]:
        row, rows = np.zeros(1, np.int64), self._rows

        def load(observation: Any, step: int) -> None:
            try:
                row[0] = rows[observation]
            except KeyError, TypeError:
                row[:] = self.checked([observation], n_states, step)

        return self._seen._replace(rows=row), load

    def draw(self, states: Ints, rng: np.random.Generator) -> Observations:
        return self.named(self._sampler.draw(states, rng))

    def columns(self) -> dict[str, Any]:
        return {f"emits_{symbol}": column for symbol, column in zip(self._symbols, self._matrix.T, strict=True)}

    def named(self, indices: Ints) -> Observations:
        """The symbols at these indices."""
        return indices if isinstance(self._symbols, range) else np.fromiter(self._symbols, object)[indices]

    def _reordered(self, order: list[int]) -> Emission:
        return Categorical(self._matrix[order], self._symbols)

    def _faults(self, array: Observations) -> tuple[NDArray[np.bool_] | None, str]:
        count = len(self._symbols)
        return outside_whole_numbers(array, count), f"Use the symbols 0 to {count - 1}, or NaN where it is missing."

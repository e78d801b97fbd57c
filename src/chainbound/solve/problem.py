"""The one problem that every question poses, and the form of its answer."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.rows.table import Rows
from chainbound.solve.graph import Components, Predecessors, components

LEAST, GREATEST = -1, 1


class Enclosure(NamedTuple):
    """For each state, two numbers that certainly have the exact value between them."""

    low: Floats
    high: Floats

    def errors(self, scale: float = 0.0) -> Floats:
        """How far either number may lie from the exact value, relative to that or to `scale` if it is larger."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            size = np.maximum(np.maximum(self.low, -self.high), scale)
            return np.where(self.low == self.high, 0.0, (self.high - self.low) / size)


@dataclass(frozen=True)
class Problem:
    """v = cost + T v on the free states, where T takes each row's least or greatest expectation. Helpers cost nothing.

    The solution must be unique: either every policy leaves the free states surely, or some policy
    does, the cost is positive and the sense is LEAST.
    """

    rows: Rows
    into: Predecessors
    free: Mask
    known: Enclosure
    """What holds without solving. It is exact on the other states."""
    cost: float
    sense: int
    guess: Floats
    """Values in roughly the right order. Where policies can loop, the best rows for them must not."""
    may_loop: bool = False
    leaders: Ints | None = None
    """If `rows` has collapsed sets: the state that stands for each one's members, or -1."""
    costs: Floats | None = None
    """Each state's own cost, of about the size of `cost` at most, in place of that."""
    may_diverge: bool = False
    """Whether some masses are negative, so that values can grow. Then only non-negative ones prove anything."""

    @cached_property
    def scale(self) -> float:
        """Where costs of both signs can cancel, errors are relative to at least this."""
        return 0.5 if self.costs is not None and self.costs.min() < 0 < self.costs.max() else 0.0

    @cached_property
    def components(self) -> Components:
        return components(self.rows, self.free)

"""The parameters that may vary, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.intervals import Interval


@dataclass
class Ranges:
    """Each has a place, by which a program refers to it."""

    names: list[str] = field(default_factory=list)
    ends: list[tuple[float, float]] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    """Those behind an estimate."""
    rows: list[Ints] = field(default_factory=list)
    """Sets of places whose parameters sum to 1."""

    def add(self, name: str, low: float, value: float, high: float) -> int:
        self.names.append(name)
        self.ends.append((low, high))
        self.values.append(value)
        return len(self.names) - 1

    def box(self) -> Interval:
        """As one box among several."""
        return Interval(*np.array(self.ends, float).reshape(-1, 2).T[:, None])

    def named(self, point: Sequence[float] | Floats) -> dict[str, float]:
        """The values of those that have a range."""
        return {
            name: float(value)
            for name, value, (low, high) in zip(self.names, point, self.ends, strict=True)
            if low < high
        }


def in_words(values: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in values.items())

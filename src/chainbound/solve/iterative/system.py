"""One component's linear system, and what a preconditioner does for it."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.exact import two_sum

Change = tuple[Floats, Floats]
"""A solution in doubles, and what rounding it to doubles lost."""


class System(NamedTuple):
    """One component's equations: outflow(x) d(x) - sum_y masses(x, y) d(y) = defect(x)."""

    indptr: Ints
    indices: Ints
    masses: Floats
    outflow: Floats
    defect: Floats
    states: Ints
    label: Ints
    place: Ints
    """Room for a number on each of the states."""
    change: Floats
    """The solution on later states, and 0 on these."""
    spread: Floats
    """A vector over the whole chain that is 0 between solves."""


class Preconditioner(Protocol):
    """A NamedTuple, so that kernels can take it."""

    @classmethod
    def of(cls, system: System, residual: Floats) -> Self:
        """This also fills in the first residual."""

    def product(self, vector: Floats, product: Floats) -> None:
        """A kernel: the preconditioned matrix times a vector."""

    def restored(self, vector: Floats) -> Change:
        """The change that a vector stands for. This also clears the system's `spread`."""


class Baseline(NamedTuple):
    """A component that is rarely left has a solution that is huge and nearly constant.

    So a vector z stands for its own part plus mean(z) / escape. That removes the slowest mode, and keeps the small
    variations that the constant would swallow.
    """

    escape: float
    """The mean probability of leaving."""
    effect: Floats
    """What sum(z) adds to a product."""

    @classmethod
    def of(cls, leaks: Floats) -> "Baseline":
        """From the preconditioned mass that leaves each state."""
        escape = max(float(leaks.mean()), 1e-300)
        leaks /= escape * len(leaks)
        return cls(escape, leaks)

    def added(self, own: Floats, vector: Floats) -> Change:
        with np.errstate(over="ignore", invalid="ignore"):
            return two_sum(own, vector.mean() / self.escape)  # type: ignore[arg-type,return-value]

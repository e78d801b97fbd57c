"""One component's linear system, and what a preconditioner does for it."""

from typing import NamedTuple, Protocol, Self

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.exact import two_sum
from chainbound.numerics.kernels import kernel, reordering_kernel


class Change(NamedTuple):
    """A solution, scale * (own + shared), in parts that keep their precision."""

    own: Floats
    shared: float = 0.0
    scale: float = 1.0

    @kernel
    def store(self, states: Ints, change: Floats, lost: Floats) -> None:
        """Write it in doubles, and what that loses."""
        for i in range(len(states)):
            high, low = two_sum(self.own[i], self.shared)
            change[states[i]], lost[states[i]] = self.scale * high, self.scale * low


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


class Operator(Protocol):
    """A NamedTuple, so that kernels can take it."""

    def product(self, vector: Floats, product: Floats) -> None:
        """A kernel: the preconditioned matrix times a vector."""


class Preconditioner(Operator, Protocol):
    @classmethod
    def of(cls, system: System, residual: Floats) -> Self:
        """This also fills in the first residual."""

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
    def of(cls, leaks: Floats) -> Baseline:
        """From the preconditioned mass that leaves each state."""
        return cls(_normalise(leaks), leaks)

    def added(self, own: Floats, vector: Floats) -> Change:
        return Change(own, _mean(vector) / self.escape)


@reordering_kernel
def _normalise(leaks: Floats) -> float:
    """Make them sum to 1, and return what their mean was."""
    escape = max(_mean(leaks), 1e-300)
    for i in range(len(leaks)):
        leaks[i] /= escape * len(leaks)
    return escape


@reordering_kernel
def _mean(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)

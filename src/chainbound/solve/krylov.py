"""BiCGStab with a Gauss-Seidel preconditioner, for components on which elimination would fill in.

A component that is rarely left has a solution that is huge and nearly constant. So the unknown is a
vector z that stands for z + mean(z) / escape, where `escape` is the mean probability of leaving. That
removes the slowest mode, and keeps the small variations that the constant would swallow.
"""

from typing import NamedTuple

import numpy as np

from chainbound.arrays import Floats, Ints
from chainbound.exact import two_sum
from chainbound.kernels import reordering_kernel
from chainbound.workers import checkpoint

_EDGES_BETWEEN_CHECKPOINTS = 20_000_000


class System(NamedTuple):
    indptr: Ints
    indices: Ints
    masses: Floats
    outflow: Floats
    states: Ints
    spread: Floats
    """A vector over the whole chain that is 0 outside `states`."""


class Krylov:
    """One linear solve on one component, which can be given more iterations until it succeeds."""

    def __init__(self, system: System, defect: Floats, change: Floats, ones: Floats) -> None:
        """`change` is known on later states and 0 on these. `ones` is borrowed, and left as it was."""
        self._system, states = system, system.states
        self._vectors = np.zeros((7, len(states)))
        _, residual, shadow, direction, escape = self._vectors[:5]
        _relax(system._replace(spread=change), defect[states], residual)
        change[states] = ones[states] = 0.0
        _relax(system._replace(spread=ones), np.empty(0), escape)
        ones[states] = 1.0
        self._escape = max(float(escape.mean()), 1e-300)
        escape /= self._escape * len(states)
        self._scale = float(np.abs(residual).max())
        if 0 < self._scale < np.inf:
            residual /= self._scale
        self._initial = self._norm = float(np.square(residual).sum())
        shadow[:] = np.random.default_rng(0).random(len(states))  # a sparse one would break down
        direction[:] = residual
        self._iterations = 0

    def run(self, accuracy: float, max_iterations: int) -> bool:
        """Iterate until the residual has shrunk by the factor `accuracy`, and say whether it has."""
        goal = accuracy**2 * self._initial
        edges = len(self._system.states) * len(self._system.indices) / len(self._system.spread)
        while goal < self._norm < np.inf and self._iterations < max_iterations:
            chunk = min(1 + int(_EDGES_BETWEEN_CHECKPOINTS / edges), max_iterations - self._iterations)
            self._norm = _iterate(self._system, self._vectors, goal, chunk)
            self._iterations += chunk
            checkpoint("Solving a linear system: residual %.0e", (self._norm / self._initial) ** 0.5)
        self._system.spread[self._system.states] = 0.0
        return self._norm <= goal or not np.isfinite(self._scale)

    def solution(self) -> tuple[Floats, Floats]:
        """The solution in doubles, and what rounding it to doubles lost."""
        with np.errstate(over="ignore", invalid="ignore"):
            variation = self._vectors[0] * self._scale
            return two_sum(variation, variation.mean() / self._escape)  # type: ignore[return-value]


@reordering_kernel
def _relax(system: System, source: Floats, steps: Floats) -> None:
    """One Gauss-Seidel pass on `spread`, recording each state's step. An empty `source` stands for 0."""
    indptr, indices, masses, outflow, states, spread = system
    for i in range(len(states)):
        state = states[i]
        here = spread[state]
        total = source[i] if len(source) else 0.0
        for entry in range(indptr[state], indptr[state + 1]):
            total += masses[entry] * (spread[indices[entry]] - here)
        steps[i] = total * (1 / outflow[state])
        spread[state] = here + steps[i]


@reordering_kernel
def _multiply(system: System, escape: Floats, vector: Floats, product: Floats) -> None:
    """The preconditioned matrix times a vector and its level."""
    total = 0.0
    for i in range(len(vector)):
        system.spread[system.states[i]] = vector[i]
        total += vector[i]
    _relax(system, vector[:0], product)
    for i in range(len(vector)):
        product[i] = total * escape[i] - product[i]


@reordering_kernel
def _iterate(system: System, vectors: Floats, goal: float, iterations: int) -> float:
    """Returns the squared residual."""
    solution, residual, shadow, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    escape, along, across = vectors[4], vectors[5], vectors[6]
    rho, norm = _dot(shadow, residual), np.inf
    for _ in range(iterations):
        _multiply(system, escape, direction, along)
        alpha = rho / _dot(shadow, along)
        for i in range(len(solution)):
            solution[i] += alpha * direction[i]
            residual[i] -= alpha * along[i]
        norm = _dot(residual, residual)
        if not norm > goal:
            break
        _multiply(system, escape, residual, across)
        omega = _dot(across, residual) / _dot(across, across)
        for i in range(len(solution)):
            solution[i] += omega * residual[i]
            residual[i] -= omega * across[i]
        norm = _dot(residual, residual)
        if not norm > goal:
            break
        previous, rho = rho, _dot(shadow, residual)
        beta = rho / previous * alpha / omega
        for i in range(len(solution)):
            direction[i] = residual[i] + beta * (direction[i] - omega * along[i])
    return norm


@reordering_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total

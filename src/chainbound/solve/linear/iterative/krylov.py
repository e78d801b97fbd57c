"""BiCGStab, for components on which elimination would fill in."""

import math

import numpy as np

from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import kernel, kernel_method, reordering_kernel
from chainbound.runtime.workers import checkpoint
from chainbound.solve.linear.iterative.system import Change, Operator, Preconditioner, System

_EDGES_BETWEEN_CHECKPOINTS = 20_000_000
_FIRST_LOOK = 4  # iterations
_PERIOD = 4099
SHADOW = np.random.default_rng(0).random(_PERIOD)  # a sparse or a smooth one would break down

product_of = kernel_method("product")


def krylov_solution(
    system: System, kind: type[Preconditioner], accuracy: float, max_iterations: int, rate: float = np.inf
) -> tuple[Change, bool]:
    """The change, and whether it shrinks the residual by the factor `accuracy`.

    This gives up early unless each iteration, on average, leaves at most `rate` of the residual.
    """
    vectors = np.empty((6, len(system.states)))
    preconditioner = kind.of(system, vectors[1])
    scale, initial = start(vectors, len(system.states), SHADOW)
    norm, goal, done = initial, accuracy**2 * initial, 0
    most = 1 + int(_EDGES_BETWEEN_CHECKPOINTS * len(system.label) / (len(system.states) * len(system.indices)))
    while goal < norm < np.inf and done < max_iterations:
        if done >= _FIRST_LOOK and (norm / initial) ** (0.5 / done) > rate:
            break
        chunk = min(most, max_iterations - done, max(done, _FIRST_LOOK))
        norm, done = iterate(preconditioner, vectors, len(system.states), goal, chunk), done + chunk
        checkpoint("Solving a linear system: residual %.0e", (norm / initial) ** 0.5)
    return preconditioner.restored(vectors[0])._replace(scale=scale), norm <= goal or not math.isfinite(initial)


@kernel
def start(vectors: Floats, size: int, pattern: Floats) -> tuple[float, float]:
    """Divide the residual by a power of two, and fill the other vectors. Returns that, and the squared residual."""
    solution, residual, shadow, direction, largest = vectors[0], vectors[1, :size], vectors[2], vectors[3], 0.0
    for i in range(len(residual)):
        largest = max(largest, abs(residual[i]))
    scale = math.ldexp(1.0, min(max(math.frexp(largest)[1], -1000), 1000))
    for i in range(len(residual)):
        residual[i] *= 1 / scale
        solution[i], shadow[i], direction[i] = 0.0, pattern[np.uint32(i) % np.uint32(_PERIOD)], residual[i]
    return scale, _dot(residual, residual)


@reordering_kernel
def iterate(preconditioner: Operator, vectors: Floats, size: int, goal: float, iterations: int) -> float:
    """Returns the squared residual."""
    solution, residual, shadow, direction = vectors[0, :size], vectors[1, :size], vectors[2, :size], vectors[3, :size]
    along, across = vectors[4, :size], vectors[5, :size]
    rho, norm = _dot(shadow, residual), np.inf
    for _ in range(iterations):
        product_of(preconditioner, direction, along)
        alpha = rho / _dot(shadow, along)
        norm = 0.0
        for i in range(len(solution)):
            solution[i] += alpha * direction[i]
            residual[i] -= alpha * along[i]
            norm += residual[i] * residual[i]
        if not norm > goal:
            break
        product_of(preconditioner, residual, across)
        omega = _dot(across, residual) / _dot(across, across)
        previous, rho, norm = rho, 0.0, 0.0
        for i in range(len(solution)):
            solution[i] += omega * residual[i]
            residual[i] -= omega * across[i]
            rho, norm = rho + shadow[i] * residual[i], norm + residual[i] * residual[i]
        if not norm > goal:
            break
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

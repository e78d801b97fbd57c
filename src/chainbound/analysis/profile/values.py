"""An objective's value under many dense matrices at once, and its slope in each probability. Nothing is certified."""

from typing import Any, NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats, Ints, Mask

_LEAK = 1e-14  # of the outflow; it keeps a trap's system regular
_MOST_VISITS = 1e11  # beyond this, doubles no longer tell the successors' values apart


class Numbers(NamedTuple):
    """For each search, one number: a mean of v = sum_y p(x, y) (rewards(x, y) + kept v(y)) on the moving states."""

    weights: Floats
    moving: Mask
    final: Floats
    rewards: Floats
    limits: Ints
    """The number of steps, or -1 for all if there is none."""
    kept: float
    stays: bool
    """Whether a state that does not move keeps its value. If not, it has it only at the last step."""

    def among(self, searches: Mask | Ints) -> Numbers:
        own: dict[str, Any] = {name: each[searches] for name, each in self._asdict().items() if np.ndim(each)}
        return self._replace(**own)


def values_and_slopes(numbers: Numbers, matrices: Floats) -> tuple[Floats, Floats]:
    """A value is NaN where it cannot be trusted."""
    moves = matrices * numbers.moving[..., None]
    gains = (moves * numbers.rewards).sum(axis=2)
    values, visits, onward = (_for_ever if numbers.limits[0] < 0 else _within_limits)(numbers, moves, gains)
    return values, (visits[..., None] * numbers.rewards + numbers.kept * onward) * numbers.moving[..., None]


def _for_ever(numbers: Numbers, moves: Floats, gains: Floats) -> tuple[Floats, Floats, Floats]:
    diagonal = np.arange(moves.shape[1])
    system = -numbers.kept * moves
    system[:, diagonal, diagonal] = 0.0
    outflow = (1 - numbers.kept) - system.sum(axis=2)
    system[:, diagonal, diagonal] = np.where(numbers.moving, outflow * (1 + _LEAK) + 1e-200, 1.0)
    values = np.linalg.solve(system, np.where(numbers.moving, gains, numbers.final)[..., None])[..., 0]
    visits = np.linalg.solve(system.mT, numbers.weights[..., None])[..., 0]
    is_trusted = np.abs(visits * outflow).sum(axis=1) < _MOST_VISITS
    means = np.where(is_trusted, (numbers.weights * values).sum(axis=1), np.nan)
    return means, visits, visits[..., None] * values[:, None]


def _within_limits(numbers: Numbers, moves: Floats, gains: Floats) -> tuple[Floats, Floats, Floats]:
    """By repeated squaring, and back through it for the slopes. One more state, of value 1, pays the gains."""
    count, size, _ = moves.shape
    powers = [np.zeros((count, size + 1, size + 1))]
    powers[0][:, :size, :size] = numbers.kept * moves + np.eye(size) * (numbers.stays & ~numbers.moving)[..., None]
    powers[0][:, :size, size], powers[0][:, size, size] = gains, 1.0
    bits = [(numbers.limits >> bit & 1 > 0)[:, None, None] for bit in range(int(numbers.limits.max()).bit_length())]
    values = [np.pad(numbers.final, ((0, 0), (0, 1)), constant_values=1.0)[..., None]]
    for place, is_set in enumerate(bits):
        powers += [powers[-1] @ powers[-1]] if place else []
        values.append(np.where(is_set, powers[-1] @ values[-1], values[-1]))
    weights, slopes = np.pad(numbers.weights, ((0, 0), (0, 1)))[..., None], np.zeros_like(powers[0])
    means = (weights * values[-1]).sum(axis=(1, 2))
    for place in reversed(range(len(bits))):
        back = powers[place].mT
        slopes = slopes @ back + back @ slopes + bits[place] * weights * values[place].mT
        weights = np.where(bits[place], back @ weights, weights)
    return means, slopes[:, :size, size], slopes[:, :size, :size]

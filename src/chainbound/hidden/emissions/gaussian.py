"""Gaussian emissions, in one or several dimensions."""

from collections.abc import Callable, Hashable, Iterable, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.alignment import Labels, by_name, labels_of, names_among
from chainbound.arguments.checks import real_array, refuse
from chainbound.arguments.precision import Precision, precision_of
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.observations import Observations
from chainbound.hidden.recursion.registers import local_array, size_for
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import bound, fused_kernel, kernel, pasted
from chainbound.runtime.workers import run_each, spans

_BLOCK = 128  # steps


class _Tables(NamedTuple):
    means: Floats
    whitening: Floats
    """For each state, the inverse of its covariance's lower triangular root."""
    constants: Floats
    """The logs of the normalisers."""
    is_diagonal: bool


class Gaussian(Emission):
    """Normal observations. `means` is one number a state, or states x dimensions.

    `covariances` holds variances, not standard deviations: one for all, one a state, states x dimensions,
    or a full matrix for each state. An observation may lack some of its dimensions.
    `features`, or the columns of a frame of means, name the dimensions, and frames of observations are aligned to them.
    """

    n_states: int
    width: int
    parameters = ("means", "covariances", "features")

    def __init__(self, means: ArrayLike, covariances: ArrayLike, features: Iterable[Hashable] | None = None) -> None:
        self.state_names = names_among(labels_of(means), labels_of(covariances)) or labels_of(means)
        names = names_among(*(labels_of(each, 1) for each in (means, covariances))) if features is None else [*features]
        self._are_means_named = labels_of(means) == self.state_names
        means, covariances = _aligned(means, covariances, self.state_names, names)
        self._means = real_array(means, "The means", 1, 2)
        self._covariances = real_array(covariances, "The covariances", 0, 1, 2, 3)
        self._centres = self._means.reshape(len(self._means), -1)
        self.n_states, self.width = self._centres.shape
        self._features = _checked_features(names, self.width)
        self._full = _full_matrices(self._covariances, self.n_states, self.width, precision_of(covariances))
        self._complete = self._tables(np.ones(self.width, bool))

    @property
    def means(self) -> Floats:
        return self._means

    @property
    def covariances(self) -> Floats:
        return self._covariances

    @property
    def features(self) -> range | tuple[Hashable, ...]:
        """The names of the dimensions. They are a range if nobody named them."""
        return self._features

    def aligned(self, observations: Any, states: Labels, axis: int = 1) -> Any:
        if isinstance(self._features, range):
            return observations
        return by_name(observations, self._features, "The observations", axis, "feature")

    def columns(self) -> dict[str, Floats]:
        tables = {"mean": self._centres, "variance": self._full.diagonal(axis1=1, axis2=2)}
        return {
            name + f"_{feature}" * (self.width > 1): each[:, at]
            for name, each in tables.items()
            for at, feature in enumerate(self._features)
        }

    def log_likelihoods(self, observations: Observations) -> Floats:
        points = np.require(observations, float, ["C", "W"]).reshape(-1, self.width)
        logs = np.empty((len(points), self.n_states))

        def fill(span: tuple[int, int]) -> bool:
            return _filling(points[slice(*span)], self._complete, logs[slice(*span)])()

        work = logs.size * self.width * (1 if self._complete.is_diagonal else self.width // 2)
        if any(run_each(fill, spans(len(points), 3 * work), size=work)):
            gaps = np.flatnonzero(np.isnan(logs[:, 0]))
            logs[gaps] = 0.0
            for steps, there in partial_steps(points, gaps):  # the marginal over the dimensions that are there
                part = np.empty((len(steps), self.n_states))
                _filling(np.ascontiguousarray(points[steps][:, there]), self._tables(there), part)()
                logs[steps] = part
        return logs

    def draw(self, states: Ints, rng: np.random.Generator) -> Observations:
        roots, noise = np.linalg.cholesky(self._full), rng.standard_normal((len(states), self.width))
        points = self._centres[states]
        for dimension in range(self.width):
            points += roots[states, :, dimension] * noise[:, dimension, None]
        return points.reshape(len(states), *self._means.shape[1:])

    def _reordered(self, order: list[int]) -> Emission:
        if not self._are_means_named:  # they could be in the covariances' order, or in the states'
            return super()._reordered(order)
        covariances = self._covariances[order] if self._covariances.ndim else self._covariances
        return Gaussian(self._means[order], covariances, self._features)

    def _filler(self, point: Floats, logs: Floats) -> Callable[[], bool | None]:
        return _filling(point, self._complete, logs, bound)

    def _tables(self, present: Mask) -> _Tables:
        covariances = self._full if present.all() else self._full[:, present][:, :, present]
        is_diagonal = np.count_nonzero(covariances) == covariances.shape[0] * covariances.shape[1]
        roots = np.sqrt(covariances) if is_diagonal else np.linalg.cholesky(covariances)
        scales = roots.diagonal(axis1=1, axis2=2)
        whitening = np.eye(scales.shape[1]) / scales[:, :, None] if is_diagonal else np.linalg.inv(roots)
        constants = -np.log(np.sqrt(2 * np.pi) * scales).sum(axis=1)
        return _Tables(self._centres[:, present].copy(), np.ascontiguousarray(whitening), constants, bool(is_diagonal))


def partial_steps(points: Floats, steps: Ints) -> list[tuple[Ints, Mask]]:
    """Those of these steps that have some features, grouped by which they have."""
    present = ~np.isnan(points[steps])
    if not (has_some := present.any(axis=1)).any():
        return []
    patterns, which = np.unique(present[has_some], axis=0, return_inverse=True)
    return list(
        zip(np.split(steps[has_some][which.argsort()], np.bincount(which).cumsum()[:-1]), patterns, strict=True)
    )


def _filling(points: Floats, tables: _Tables, logs: Floats, tie: Callable[..., Any] = partial) -> Callable[[], bool]:
    """The kernel for this many dimensions, tied to its arguments."""
    if points.shape[1] != 1:
        room = np.empty((2 * points.shape[1] + 2, max(min(len(points), _BLOCK), 1)))
        return tie(_vector_log_densities, points, tables, logs, room)
    size = size_for(logs.shape[1], len(points))
    return tie(
        _scalar_log_densities, size, points, tables.means.ravel(), tables.whitening.ravel(), tables.constants, logs
    )


def _aligned(means: Any, covariances: Any, states: Labels | None, features: Labels | None) -> tuple[Any, Any]:
    """Both in one order of states and of features."""
    rows = names_among(labels_of(covariances))
    if rows is not None and rows == labels_of(covariances, 1):
        raise InputError(f"The covariances are one matrix over {listing(rows)}. Give a list with one for each state.")
    if states is not None:
        means, covariances = by_name(means, states, "The means"), by_name(covariances, states, "The covariances")
    if features is not None:
        means = by_name(means, features, "The means", 1, "feature")
        for axis in (1, 2):
            covariances = by_name(covariances, features, "The covariances", axis, "feature")
    return means, covariances


def _checked_features(names: Labels | None, width: int) -> range | tuple[Hashable, ...]:
    if names is None or list(names) == list(range(width)):
        return range(width)
    if not len(names) == len(set(names)) == width:
        raise InputError(f"The features are {listing(names)}. Give each of the {width} dimensions a name of its own.")
    return tuple(name.item() if isinstance(name, np.generic) else name for name in names)


def _full_matrices(covariances: Floats, n_states: int, width: int, precision: Precision) -> Floats:
    if covariances.shape != (n_states, width, width)[: covariances.ndim]:
        raise InputError(
            f"The covariances have shape {covariances.shape}. For these means, give {(n_states,)}, "
            f"{(n_states, width)} or {(n_states, width, width)}."
        )
    if covariances.ndim < 3:
        refuse(covariances, covariances <= 0, "The variances", "Give variances above 0.")
        variances = np.broadcast_to(covariances.T, (width, n_states)).T
        return np.asarray(variances[:, :, None] * np.eye(width))
    asymmetry = 1e-8 if precision is None else 4 * width * float(precision.eps)
    variances = covariances.diagonal(axis1=1, axis2=2)
    scales = np.sqrt(np.where(variances > 0, variances, 1.0))
    correlations = covariances / (scales[:, :, None] * scales[:, None])
    wrong = np.abs(correlations - correlations.mT).max(axis=(1, 2)) > asymmetry
    if (wrong := wrong | (np.linalg.eigvalsh(correlations)[:, 0] < 1e-14)).any():
        state = int(wrong.argmax())
        raise InputError(
            f"The covariance of state {state} is {covariances[state].tolist()}. Give a symmetric, positive definite "
            "matrix."
        )
    return covariances


@kernel
def _scalar_log_densities(
    size: Sized, points: Floats, means: Floats, inverses: Floats, constants: Floats, logs: Floats
) -> bool:
    """Fill `logs` for points of one dimension, and say whether any is missing."""
    n, flat, gaps = len(size), logs.flat, False
    mean, inverse, constant = local_array(size, means), local_array(size, inverses), local_array(size, constants)
    for i in range(n):
        mean[i], inverse[i], constant[i] = means[i], inverses[i], constants[i]
    for step in range(len(points)):
        point = points.flat[step]
        gaps |= np.isnan(point)
        for i in range(n):
            flat[step * n + i] = constant[i] - 0.5 * (inverse[i] * (point - mean[i])) ** 2
    return gaps


@fused_kernel
def _vector_log_densities(points: Floats, tables: _Tables, logs: Floats, room: Floats) -> bool:
    """The same for several dimensions. Each block is turned into `room`, so that the inner loops run over steps."""
    width, gaps = points.shape[1], False
    turned, centred, whitened, squares = room[:width], room[width : 2 * width], room[-2], room[-1]
    for low in range(0, len(points), room.shape[1]):
        block, found = points[low:], logs[low:]
        count = min(room.shape[1], len(block))
        for step in range(count):
            for a in range(width):
                turned[a, step] = block[step, a]
                gaps |= np.isnan(block[step, a])
        for i in range(len(tables.means)):
            for step in range(count):
                squares[step] = 0.0
            if tables.is_diagonal:
                _add_squares(turned, tables.means[i], tables.whitening[i], squares[:count])
            for a in range(0 if tables.is_diagonal else width):
                mean, inverse = tables.means[i, a], tables.whitening[i, a, a]
                for step in range(count):
                    centred[a, step] = turned[a, step] - mean
                    whitened[step] = inverse * centred[a, step]
                _add_combination(tables.whitening[i, a, :a], centred, whitened[:count])
                for step in range(count):
                    squares[step] += whitened[step] ** 2
            for step in range(count):
                found[step, i] = tables.constants[i] - 0.5 * squares[step]
    return gaps


@pasted
def _add_squares(rows: Floats, means: Floats, whitening: Floats, sums: Floats) -> None:
    """Of the standardised rows, where `whitening` is diagonal. Four are taken at a time."""
    last = len(means) - len(means) % 4
    for a in range(0, last, 4):
        four, p, q, r, s = rows[a:], means[a], means[a + 1], means[a + 2], means[a + 3]
        w, x, y, z = whitening[a, a], whitening[a + 1, a + 1], whitening[a + 2, a + 2], whitening[a + 3, a + 3]
        for at in range(len(sums)):
            total = sums[at] + (w * (four[0, at] - p)) ** 2 + (x * (four[1, at] - q)) ** 2
            sums[at] = total + (y * (four[2, at] - r)) ** 2 + (z * (four[3, at] - s)) ** 2
    for a in range(last, len(means)):
        row, mean, inverse = rows[a], means[a], whitening[a, a]
        for at in range(len(sums)):
            sums[at] += (inverse * (row[at] - mean)) ** 2


@pasted
def _add_combination(factors: Floats, rows: Floats, sums: Floats) -> None:
    """sums += factors @ rows, four rows at a time."""
    last = len(factors) - len(factors) % 4
    for b in range(0, last, 4):
        p, q, r, s, four = factors[b], factors[b + 1], factors[b + 2], factors[b + 3], rows[b:]
        for at in range(len(sums)):
            sums[at] = sums[at] + p * four[0, at] + q * four[1, at] + r * four[2, at] + s * four[3, at]
    for b in range(last, len(factors)):
        factor, row = factors[b], rows[b]
        for at in range(len(sums)):
            sums[at] += factor * row[at]

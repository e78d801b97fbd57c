"""Rates by maximum likelihood, from visits at any times (Kalbfleisch and Lawless, 1985; Jackson, 2011).

Each rate is the square of a parameter. That makes a rate of 0 an ordinary point, and the likelihood nearly quadratic.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.runtime.workers import checkpoint

MAX_RATES = 200
_FASTEST = 100.0  # jumps in a usual gap; visits cannot tell faster rates apart
_LEAST_CHANCE, _CLOSE = 1e-14, 1e-9
_NOTHING = 1e-4  # of its upper end; the search comes no nearer to a parameter of 0
_MANY_ERRORS = 40  # a parameter this many standard errors from 0 needs no search for its interval
_FOR_FEW_JUMPS = 1.0  # added to the budget, since a likelihood ratio covers too seldom where few jumps are expected


class Visits(NamedTuple):
    """Pairs of successive visits, each with how often it occurs."""

    sources: Ints
    targets: Ints
    gaps: Floats
    counts: Floats


class Rates(NamedTuple):
    estimate: Floats
    lower: Floats
    upper: Floats
    log_likelihood: float
    unbounded: Mask
    """The rates for which the visits give no upper end, so that it is only the fastest that is considered."""


def fitted_rates(visits: Visits, allowed: Mask, exact: Mask, confidence: float) -> Rates:
    """States in `exact` are entered at their recorded time. The profile likelihood intervals hold for all at once."""
    unit = float(np.average(visits.gaps, weights=visits.counts))
    likelihood = _Likelihood(visits._replace(gaps=visits.gaps / unit), allowed, exact)
    best = _maximum(likelihood, likelihood.crude())
    budget = NormalDist().inv_cdf((1 - confidence) / (2 * len(best))) ** 2 / 2 + _FOR_FEW_JUMPS
    lower, upper = _profiles(likelihood, best, budget)
    exact_entries = visits.counts[exact[visits.targets]].sum()  # each has a density, in the unit of time
    return Rates(
        estimate=likelihood.matrix(np.where((lower == 0) & (best < _NOTHING * upper), 0.0, best)) / unit,
        lower=likelihood.matrix(lower) / unit,
        upper=likelihood.matrix(upper) / unit,
        log_likelihood=float(likelihood(best)[0] - exact_entries * np.log(unit)),
        unbounded=likelihood.matrix(upper) > 0.99 * _FASTEST,
    )


class _Likelihood:
    def __init__(self, visits: Visits, allowed: Mask, exact: Mask) -> None:
        self._visits, self._allowed, self._is_exact = visits, allowed, exact[visits.targets][:, None]

    def matrix(self, parameters: Floats) -> Floats:
        rates = np.zeros(self._allowed.shape)
        rates[self._allowed] = parameters**2
        return rates

    def crude(self) -> Floats:
        """As if each change of state were one jump. No two are alike, which keeps the eigenvalues apart."""
        sources, targets, gaps, counts = self._visits
        jumps = np.zeros(self._allowed.shape)
        np.add.at(jumps, (sources, targets), counts)
        rates = ((jumps + 0.5) / (np.bincount(sources, gaps * counts, len(jumps)) + 1)[:, None])[self._allowed]
        return np.sqrt(rates * np.linspace(1, 1.1, len(rates)))

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient, from the generator's eigenvalues.

        A pair's likelihood is f(Q)[source, target], with f(x) = exp(gap x), or x exp(gap x) for an exact entry. The
        derivative of a function of a matrix has the divided differences of f (Daleckii and Krein).
        """
        (sources, targets, gaps, counts), rates = self._visits, self.matrix(parameters)
        roots: Any
        right: Any
        roots, right = np.linalg.eig(rates - np.diag(rates.sum(axis=1)))
        roots, right = (roots.real, right.real) if not roots.imag.any() else (roots, right)
        left = np.linalg.pinv(right, rtol=1e-15)
        starts, ends, decays = right[sources], left.T[targets], np.exp(gaps[:, None] * roots)
        values = decays * np.where(self._is_exact, roots, 1.0)
        chances = np.maximum(np.einsum("ij,ij,ij->i", starts, values, ends).real, _LEAST_CHANCE)
        starts *= (counts / chances)[:, None]
        apart = roots[:, None] - roots
        is_close = np.abs(apart) < _CLOSE
        derivatives = (starts * (gaps[:, None] * values + self._is_exact * decays)).T @ ends
        differences = ((starts * values).T @ ends - starts.T @ (ends * values)) / np.where(is_close, 1.0, apart)
        slopes = (left.T @ np.where(is_close, derivatives, differences) @ right.T).real
        return float(counts @ np.log(chances)), 2 * parameters * (slopes - slopes.diagonal()[:, None])[self._allowed]


def _maximum(likelihood: _Likelihood, start: Floats) -> Floats:
    scales = 1 / np.sqrt(np.maximum(_information(likelihood, start).diagonal(), 1.0))

    def loss(scaled: Floats) -> tuple[float, Floats]:
        value, slopes = likelihood(scaled * scales)
        return -value, -slopes * scales

    limits = np.sqrt(_FASTEST) / scales
    options = {"ftol": 1e-15, "gtol": 1e-6, "maxiter": 2000, "maxcor": 30}
    found = minimize(loss, start / scales, jac=True, method="L-BFGS-B", bounds=np.c_[-limits, limits], options=options)
    if not np.abs(found.jac[np.abs(found.x) < 0.999 * limits]).max(initial=0.0) < 0.05:
        raise InputError(
            "The likelihood of these visits has no clear maximum. Allow fewer transitions, or merge thin states."
        )
    return np.abs(found.x * scales)


def _information(likelihood: _Likelihood, parameters: Floats) -> Floats:
    step = 1e-5 * max(float(parameters.max()), 1e-3)
    slopes = likelihood(parameters)[1]
    second = np.array([slopes - likelihood(parameters + step * unit)[1] for unit in np.eye(len(parameters))]) / step
    return (second + second.T) / 2


def _profiles(likelihood: _Likelihood, best: Floats, budget: float) -> tuple[Floats, Floats]:
    """Each parameter's range where the log-likelihood is within the budget. A failed search gives the widest end."""
    curvatures, axes = np.linalg.eigh(_information(likelihood, best))
    whitening = axes / np.sqrt(np.maximum(curvatures, 1.0))  # in these coordinates the region is nearly a ball
    errors, floor = np.linalg.norm(whitening, axis=1), likelihood(best)[0] - budget
    last: dict[bytes, tuple[float, Floats]] = {}

    def room(point: Floats) -> tuple[float, Floats]:
        if (key := point.tobytes()) not in last:
            value, slopes = likelihood(best + whitening @ point)
            last.clear()
            last[key] = value - floor, slopes @ whitening
        return last[key]

    def end(at: int, sign: int) -> float:
        checkpoint("Bounding rate %d of %d", at + 1, len(best))
        way, widest = sign * whitening[at] / errors[at], np.sqrt(_FASTEST) * (sign > 0)
        most, start = abs(widest - best[at]) / errors[at], np.sqrt(2 * budget)
        if sign < 0 and best[at] < errors[at] / 10:
            return 0.0
        if best[at] > _MANY_ERRORS * errors[at] and start < most:
            return float(best[at] + sign * start * errors[at])
        constraints = [
            {"type": "ineq", "fun": lambda point: room(point)[0], "jac": lambda point: room(point)[1]},
            {"type": "ineq", "fun": lambda point: most - way @ point, "jac": lambda _: -way},
        ]
        found = minimize(
            lambda point: (-way @ point, -way),
            way * min(start, most / 2),
            jac=True,
            method="SLSQP",
            constraints=constraints,
            options={"ftol": 1e-4, "maxiter": 100},
        )
        is_inside = found.success and -found.fun < 0.999 * most
        return float(best[at] + sign * errors[at] * max(-found.fun, 0.0)) if is_inside else float(widest)

    lower, upper = (np.array([end(at, sign) for at in range(len(best))]) for sign in (-1, 1))
    return lower, upper

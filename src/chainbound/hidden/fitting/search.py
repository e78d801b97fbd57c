"""The search for the best optimum: EM from random starting points, and then from merges and splits of its states."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from chainbound.hidden.fitting.em import Climb, Model, Task
from chainbound.hidden.fitting.families.base import NO_DATA, Family, normalised_rows
from chainbound.numerics.arrays import Floats
from chainbound.runtime.workers import run_each

_TRIAL_ITERATIONS, _FINALISTS = 20, 3
_MERGES, _SPLITS = 2, 2  # the most promising of each are tried in all pairs
_SLIGHT = 1e-3  # a step with less weight in a state has no say in its split
_CLEAR_GAIN = 0.1  # in log-likelihood; less is the same optimum


def searched(task: Task, restarts: int, rng: np.random.Generator, executor: Executor | None = None) -> Climb:
    trials = run_each(partial(_random_trial, task), rng.spawn(restarts), size=0, executor=executor)
    finalists = sorted(trials, key=lambda climb: -climb.log_likelihood)[:_FINALISTS]
    best = _best(run_each(task.climbed, finalists, size=0, executor=executor))
    for _ in range(2 * task.structure.n_running if task.structure.n_running > 1 else 0):
        trial = _best(run_each(partial(_trial, task), _regrouped(task, best, rng), size=0, executor=executor))
        if trial.log_likelihood <= best.log_likelihood + max(_CLEAR_GAIN, _TRIAL_ITERATIONS * task.least_gain):
            break
        [best] = run_each(task.climbed, [trial], size=0, executor=executor)
    return best


def _best(climbs: list[Climb]) -> Climb:
    return max(climbs, key=lambda climb: climb.log_likelihood)


def _trial(task: Task, model: Model) -> Climb:
    return task.climbed(Climb(model), _TRIAL_ITERATIONS)


def _random_trial(task: Task, rng: np.random.Generator) -> Climb:
    """From stretches of time if the states come in turn, or from clusters, whose chain may be left to chance."""
    n, structure = task.structure.n_running, task.structure
    if structure.is_one_way and rng.random() < 0.7:
        cuts = rng.dirichlet(np.full(n, rng.uniform(2, 20))).cumsum()[:-1]
        return _trial(task, _guess(task, np.eye(n)[cuts.searchsorted(task.progress)]))
    model = _guess(task, task.family.random_weights(n, rng))
    if not structure.is_one_way and rng.random() < 0.5:
        moving = normalised_rows(structure.moves * rng.gamma(3, size=structure.moves.shape), 0.0)
        staying = rng.uniform(0, 0.9) * np.diag(structure.moves.diagonal())
        model = replace(model, transition=staying + (1 - staying.sum(axis=1, keepdims=True)) * moving)
    return _trial(task, model)


def _guess(task: Task, weights: Floats) -> Model:
    """A model for these weights of the states, which it puts in an order that suits the structure."""
    structure = task.structure
    if not structure.is_full:
        times = task.progress @ weights / np.maximum(weights.sum(axis=0), NO_DATA)
        weights = weights[:, structure.order(task.counts(weights).moves, times)]
    counts, blank = task.counts(weights), task.blank(task.family.fresh(weights))
    counts = replace(counts, moves=counts.moves * structure.moves)
    return task.cautious(task.estimated(blank, counts, blank.emission), counts)


def _regrouped(task: Task, climb: Climb, rng: np.random.Generator) -> list[Model]:
    """Models in which a state that is little needed has joined another, and one that fits badly is split in two.

    EM cannot move a state past others, so it often ends with one state on two clusters, and two states on one.
    """
    family, weights = task.family, task.weights(climb.model)
    logs = np.maximum(task.cautious(climb.model, climb.counts).emission.log_likelihoods(family.observations), -1e200)
    fits = weights.T @ logs  # of each state's observations, in each state
    losses = fits.diagonal()[:, None] - fits + np.diag(np.full(len(fits), np.inf))
    gains = np.array([_split_gain(family, weight, own, rng) for weight, own in zip(weights.T, logs.T, strict=True)])
    spare, models = losses.min(axis=1).argsort(kind="stable")[:_MERGES], []
    for freed, rank in product(spare, range(min(_SPLITS, len(fits) - 1))):
        split, regrouped = [state for state in (-gains).argsort(kind="stable") if state != freed][rank], weights.copy()
        regrouped[:, losses[freed].argmin()] += weights[:, freed]
        regrouped[:, freed] = family.half(regrouped[:, split], rng)
        regrouped[:, split] -= regrouped[:, freed]
        models.append(_guess(task, regrouped))
    return models


def _split_gain(family: Family[Any], weight: Floats, logs: Floats, rng: np.random.Generator) -> float:
    """What one state's observations, which have these log-likelihoods, would gain from a mixture of its two halves."""
    if not (own := (weight > _SLIGHT) & family.present).any():
        return -np.inf
    family, weight = replace(family, observations=family.observations[own]), weight[own]
    half = family.half(weight, rng)
    halves = np.column_stack([half, weight - half])
    shares = np.maximum(normalised_rows(halves.sum(axis=0), 0.5), NO_DATA)
    parts = family.fresh(halves).log_likelihoods(family.observations) + np.log(shares)
    return float(weight @ (np.maximum(np.logaddexp(*parts.T), -1e200) - logs[own]))

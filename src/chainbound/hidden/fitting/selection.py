"""Choosing the number of states by how well a fit predicts observations that it has not seen."""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import product

import numpy as np

from chainbound.errors import InputError
from chainbound.hidden.fitting.em import Task
from chainbound.hidden.fitting.search import searched
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.runtime.workers import run_each

FOLDS = 5
_STRETCHES = 2 * FOLDS
_TOLERANCE = 1e-5  # rough fits tell the counts apart


def held_out_scores(tasks: list[Task], restarts: int, rng: np.random.Generator, executor: Executor | None) -> Floats:
    """Tasks x folds: the log-likelihood of each fold, given the others, under the fit to the others.

    Where sequences end, it is that of their remaining lives, on average over each one's steps. The readings' own would
    choose many stages, whose lives vary too little.
    """
    if (count := tasks[0].family.count) < _STRETCHES:
        raise InputError(f"There are {count} observations, too few to hold some out. Give one number of states.")
    folds, cases = _folds(tasks[0]), list(product(tasks, range(FOLDS)))
    jobs = [
        (task, folds, fold, -(-restarts // FOLDS), each)
        for (task, fold), each in zip(cases, rng.spawn(len(cases)), strict=True)
    ]
    return np.reshape(run_each(_score, jobs, size=0, executor=executor), (len(tasks), FOLDS))


def simplest_good(scores: Floats) -> int:
    """The first row that falls short of the best by no more than one standard error."""
    shortfalls = scores[scores.sum(axis=1).argmax()] - scores
    return int((shortfalls.mean(axis=1) <= shortfalls.std(axis=1, ddof=1) / np.sqrt(FOLDS)).argmax())


def _folds(task: Task) -> Ints:
    """Each step's fold: by whole sequences if there are enough, and otherwise by long stretches."""
    present = task.family.present
    is_observed = np.logical_or.reduceat(present, task.starts[:-1])
    if np.count_nonzero(is_observed) >= FOLDS:
        return is_observed.cumsum().repeat(np.diff(task.starts)) % FOLDS
    if task.structure.has_end:
        raise InputError(
            f"There are {np.count_nonzero(is_observed)} lives, and it takes {FOLDS} to hold some out. Give one "
            "number of states."
        )
    return (present.cumsum() - 1) * _STRETCHES // task.family.count % FOLDS


def _rest(task: Task, is_held: Mask) -> Task:
    """Without the sequences that are held out whole, and with gaps for the other steps that are."""
    lengths, is_kept = np.diff(task.starts), ~np.logical_and.reduceat(is_held, task.starts[:-1])
    family = task.family.without(is_held)
    family = replace(family, observations=family.observations[is_kept.repeat(lengths)])
    return replace(task, family=family, starts=np.append(0, lengths[is_kept].cumsum()))


def _score(job: tuple[Task, Ints, int, int, np.random.Generator]) -> float:
    task, folds, fold, restarts, rng = job
    training = replace(_rest(task, folds == fold), tolerance=max(task.tolerance, _TOLERANCE))
    best = searched(training, restarts, rng)
    model = training.cautious(best.model, best.counts)
    if task.structure.has_end:
        lengths = np.diff(task.starts) - 1
        return float(
            np.sum(task.life_log_likelihoods(model) / lengths.repeat(lengths), where=folds[~task.is_end] == fold)
        )
    return task.log_likelihood(model) - training.log_likelihood(model)

"""Fitting where the states are known."""

from collections.abc import Hashable, Sequence

import numpy as np

from chainbound.errors import InputError
from chainbound.hidden.fitting.em import Climb, Model, Task
from chainbound.numerics.arrays import Floats, Ints
from chainbound.runtime.workers import checkpoint


def known_weights(states: Ints, n_states: int) -> Floats:
    """A state of -1 is unknown, and has no weight."""
    return np.eye(n_states + 1, n_states)[states]


def counted(task: Task, states: Ints, names: Sequence[Hashable], start: Model | None) -> Climb:
    """A state that is never left in the data gets equal chances, and one never seen the pooled emission."""
    family, weights = task.family, known_weights(states, task.structure.n_running)
    counts = task.counts(weights)
    for source, target in np.argwhere((counts.moves > 0) & (task.structure.moves == 0)):
        raise InputError(
            f"The true states move from {names[source]!r} to {names[target]!r}, which the structure rules out. Correct "
            "them, or allow that move."
        )
    for first in np.flatnonzero((counts.firsts > 0) & (task.structure.firsts == 0)).tolist():
        raise InputError(f"The true states start in {names[first]!r}, which `start` rules out. Give that a chance.")
    before = start or task.blank(family.fresh(weights))
    emission, fit, converged, iterations = before.emission, -np.inf, start is None and family.is_direct, 0
    while not converged and iterations < task.max_iterations:  # gaps and mixtures still hide something
        emission, iterations = task.refitted(emission, weights), iterations + 1
        earlier, fit = fit, float(emission.log_likelihoods(family.observations).sum(where=weights > 0))
        checkpoint("Iteration %d: log-likelihood %.4f", iterations, fit)
        converged = not fit - earlier > task.least_gain
    return Climb(task.estimated(before, counts, emission), counts, fit, converged, iterations)

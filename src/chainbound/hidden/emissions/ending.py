"""Emissions that stop: a unit gives readings only until it fails."""

from typing import Any

import numpy as np

from chainbound.arguments.alignment import Labels
from chainbound.errors import InputError
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.observations import Observations
from chainbound.numerics.arrays import Floats, Ints, Mask


class Ending(Emission):
    """The `running` emission, and one more state, the last, in which there is nothing to observe.

    So an observation shows that the end has not come, and a missing one leaves that open.
    """

    n_states: int
    parameters = ("running",)

    def __init__(self, running: Emission) -> None:
        if not isinstance(running, Emission) or isinstance(running, Ending) or running.n_states is None:
            raise InputError(f"The running emission is {running!r:.60}. Give a categorical, Gaussian or Poisson one.")
        self._running, self.n_states, self.width = running, running.n_states + 1, running.width

    @property
    def running(self) -> Emission:
        return self._running

    @property
    def features(self) -> Any:
        return getattr(self._running, "features", None)

    def for_states(self, states: Labels) -> Emission:
        running = self._running.for_states(states[:-1])
        return self if running is self._running else Ending(running)

    def aligned(self, observations: Any, states: Labels, axis: int = 1) -> Any:
        return self._running.aligned(observations, states[:-1], axis)

    def checked(self, observations: Any, n_states: int, first_step: int = 0) -> Observations:
        return self._running.checked(observations, n_states - 1, first_step)

    def missing(self, observations: Observations) -> Mask:
        return self._running.missing(observations)

    def columns(self) -> dict[str, Any]:
        return {name: np.append(column, np.nan) for name, column in self._running.columns().items()}

    def log_likelihoods(self, observations: Observations) -> Floats:
        return with_end(self._running.log_likelihoods(observations), self.missing(observations))

    def draw(self, states: Ints, rng: np.random.Generator) -> Observations:
        runs = states < self.n_states - 1
        drawn = self._running.draw(states[runs], rng)
        whole = np.full((len(states), *drawn.shape[1:]), None, object if drawn.dtype == object else float)
        whole[runs] = drawn
        return whole


def with_end(logs: Floats, is_possible: Mask) -> Floats:
    """The running states' log-likelihoods, and a column for the end."""
    return np.column_stack([logs, np.where(is_possible, 0.0, -np.inf)])


def running_part(emission: Emission) -> Emission:
    return emission.running if isinstance(emission, Ending) else emission

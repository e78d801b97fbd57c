"""Emissions: how likely each observation is in each state. NaN or None is a missing observation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chainbound.arguments.alignment import Labels, by_name, order_of
from chainbound.arguments.checks import is_missing
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.scaling import scale, scaled
from chainbound.hidden.observations import END_TO_END, Observations, as_numbers
from chainbound.hidden.recursion.registers import size_for
from chainbound.hidden.recursion.tables import Likelihoods
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import bound


class Emission(ABC):
    """The base of all emissions. A new kind gives `n_states` and `log_likelihoods`."""

    n_states: int | None = None
    """None if it suits any number."""
    width: int | None = 1
    """The numbers in one observation. None stands for one a state."""
    state_names: Labels | None = None
    """The names that its rows came with, if any."""
    shares_rows = False
    """Whether `likelihoods` gives equal observations one row."""
    parameters: tuple[str, ...] = ()
    """The attributes that define it."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in self.parameters
        )

    def __hash__(self) -> int:
        return hash(type(self))

    @abstractmethod
    def log_likelihoods(self, observations: Observations) -> Floats:
        """Steps x states, for checked observations. A missing one gives a row of zeros."""

    def draw(self, states: Ints, rng: np.random.Generator) -> Observations:
        """One observation from each of `states`."""
        raise InputError(f"{type(self).__name__} cannot be sampled. Use categorical, Gaussian or Poisson emissions.")

    def columns(self) -> dict[str, Any]:
        """What a table of the states shows of it."""
        return {}

    def for_states(self, states: Labels) -> Emission:
        """This emission, with its rows in the order of these states if they came with names."""
        order = order_of(self.state_names, states, "The emission")
        if order is None:
            return self
        emission = self._reordered(order)
        emission.state_names = list(states)
        return emission

    def aligned(self, observations: Any, states: Labels, axis: int = 1) -> Any:
        """Observations whose values are named along that axis, in the order that `checked` takes them."""
        return observations

    def checked(self, observations: Any, n_states: int, first_step: int = 0) -> Observations:
        """Users' observations as an array: one number a step, or steps x `width`."""
        width, array = self.width or n_states, as_numbers(observations, first_step)
        if not (array.ndim == 2 and array.shape[1] == width) and not (
            array.ndim == 1 and (width == 1 or not array.size)
        ):
            raise InputError(
                f"The observations have shape {array.shape}, and each step needs {width} value{'s' * (width > 1)}. "
                f"Give one row a step. {END_TO_END}"
            )
        array = array.reshape(-1) if self.width == 1 else array.reshape(-1, width)
        wrong, remedy = self._faults(array)
        if wrong is not None and wrong.any():
            step = int(np.argwhere(wrong)[0][0])
            raise InputError(f"The observation at step {first_step + step} is {array[step]}. {remedy}")
        return array

    def missing(self, observations: Observations) -> Mask:
        """The steps of checked observations at which nothing was observed."""
        gaps = np.isnan(observations)
        if not gaps.any():  # which is far quicker to find than each step's
            return np.zeros(len(gaps), bool)
        return gaps if gaps.ndim == 1 else np.asarray(gaps.all(axis=1))

    def likelihoods(self, observations: Observations) -> Likelihoods:
        """Checked observations in the form that the recursion takes."""
        return scaled(self.log_likelihoods(observations))

    def loader(self, n_states: int) -> tuple[Likelihoods, Callable[[Any, int], None]]:
        """For streams: the likelihoods of one step, and a function that fills them from an observation and its step."""
        width = self.width or n_states
        point, logs = np.empty((1, width)), np.zeros((1, n_states))
        seen = scaled(logs)
        fill, rescale = self._filler(point, logs), bound(scale, size_for(n_states, 1), *seen[1:])

        def load(observation: Any, step: int) -> None:
            try:
                usual = math.isfinite(observation if self.width == 1 else sum(observation))
                usual = usual and (self.width == 1 or len(observation) == width)
                point[0] = observation
            except TypeError, ValueError, OverflowError:
                usual = False
            if not usual or fill():
                given = [None] * width if is_missing(observation) else observation
                logs[:] = self.log_likelihoods(self.checked([given], n_states, step))
            rescale()

        return seen, load

    def _reordered(self, order: list[int]) -> Emission:
        """The emission whose states are these of its own."""
        raise InputError(f"The emission's rows are {listing(self.state_names or [])}. Put them in the states' order.")

    def _filler(self, point: Floats, logs: Floats) -> Callable[[], bool | None]:
        """A quick way from one finite `point` to its `logs`. It returns True to leave that to the usual way."""
        return lambda: True

    def _faults(self, array: Observations) -> tuple[NDArray[np.bool_] | None, str]:
        return np.isinf(array), "Give a finite number, or NaN where it is missing."


class LogLikelihoods(Emission):
    """For emissions of your own: each observation is its log-likelihood in every state."""

    width = None

    def aligned(self, observations: Any, states: Labels, axis: int = 1) -> Any:
        return by_name(observations, states, "The log-likelihoods", axis)

    def log_likelihoods(self, observations: Observations) -> Floats:
        return np.where(np.isnan(observations), 0.0, observations)

    def _filler(self, point: Floats, logs: Floats) -> Callable[[], bool | None]:
        return partial(np.copyto, logs, point)

    def _faults(self, array: Observations) -> tuple[NDArray[np.bool_] | None, str]:
        partly_missing = np.isnan(array) != np.isnan(array[:, :1])
        return np.isposinf(array) | partly_missing, "Give log-likelihoods below inf, or a whole row of NaN."


def outside_whole_numbers(array: Observations, end: int) -> NDArray[np.bool_] | None:
    if array.dtype.kind != "f" and (not len(array) or (array.min() >= 0 and array.max() < end)):
        return None
    return np.asarray((array < 0) | (array >= end) | (np.floor(array) < array))

"""A fitting task, and the steps of EM on it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from chainbound.errors import ImpossibleObservationError, InputError
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.ending import Ending, with_end
from chainbound.hidden.filtering.estimation import log_likelihood_of, probabilities_of
from chainbound.hidden.filtering.posterior import Posterior
from chainbound.hidden.fitting.families.base import Family, normalised_rows, with_one_more
from chainbound.hidden.fitting.structure import Structure
from chainbound.hidden.model import HMM
from chainbound.hidden.observations import Observations
from chainbound.hidden.sequences import Sequences
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.runtime.workers import checkpoint

_LEAST_CHANCE = 1e-300


@dataclass(frozen=True, eq=False)
class Model:
    initial: Floats
    transition: Floats
    emission: Emission
    """Of the running states."""


@dataclass(frozen=True, eq=False)
class Counts:
    """What a model was estimated from: the first states, the moves, and each running state's observations."""

    firsts: Floats
    moves: Floats
    visits: Floats


@dataclass(frozen=True, eq=False)
class Climb:
    model: Model
    counts: Counts | None = None
    log_likelihood: float = -np.inf
    """Of the model before `model`."""
    converged: bool = False
    iterations: int = 0


@dataclass(frozen=True, eq=False)
class Task:
    """What is fitted, and to what. If the structure has an end, each sequence has a last, empty step for it."""

    family: Family[Any]
    starts: Ints
    structure: Structure
    fixed: frozenset[str]
    max_iterations: int
    tolerance: float

    @property
    def least_gain(self) -> float:
        return self.tolerance * self.family.count

    @property
    def n_parameters(self) -> int:
        structure = self.structure
        parts: dict[str, Any] = {
            "initial": np.count_nonzero(structure.firsts) - 1,
            "transition": np.count_nonzero(structure.moves) - len(structure.moves),
            "emission": self.family.n_parameters(structure.n_running),
        }
        return sum(int(count) for part, count in parts.items() if part not in self.fixed)

    @cached_property
    def is_end(self) -> Mask:
        marks = np.zeros(self.starts[-1], bool)
        marks[self.starts[1:] - 1] = self.structure.has_end
        return marks

    @cached_property
    def progress(self) -> Floats:
        """How far through its sequence each step is, from 0 to 1."""
        lengths = np.diff(self.starts)
        return (np.arange(self.starts[-1]) - self.starts[:-1].repeat(lengths) + 0.5) / lengths.repeat(lengths)

    def hmm(self, model: Model, states: Sequence[Hashable] | None = None) -> HMM:
        emission = Ending(model.emission) if self.structure.has_end else model.emission
        return HMM(model.initial, model.transition, emission, states)

    def log_likelihood(self, model: Model) -> float:
        try:
            return log_likelihood_of(self._marked(model), self._given)
        except ImpossibleObservationError:
            return -np.inf

    def life_log_likelihoods(self, model: Model) -> Floats:
        """For each step before an end: the log of the chance of its true remaining life, given the steps up to it."""
        runs, left = ~self.is_end, self._given.steps_left()
        ending, log_scales = np.empty((left.max(), self.structure.n_running)), np.zeros(left.max())
        chances, log_scale = model.transition[:-1, -1], 0.0
        for steps in range(len(ending)):  # from each state, the chance that the end is that many steps further off
            peak = max(chances.max(), _LEAST_CHANCE)
            ending[steps], log_scales[steps] = chances / peak, (log_scale := log_scale + np.log(peak))
            chances = model.transition[:-1, :-1] @ ending[steps]
        weights, lives = probabilities_of(self._marked(model), self._given)[runs, :-1], left[runs] - 1
        return np.log(np.maximum(np.vecdot(weights, ending[lives]), _LEAST_CHANCE)) + log_scales[lives]

    def weights(self, model: Model) -> Floats:
        """Steps x running states: the smoothed probabilities."""
        found = self._posterior(counts_moves=False)
        found.update(self._marked(model))
        return found.states[:, : self.structure.n_running]

    def counts(self, weights: Floats) -> Counts:
        """As if each step's state were drawn from its weights alone, which is exact where they are 0 or 1."""
        whole = weights * ~self.is_end[:, None]
        whole = np.column_stack([whole, self.is_end]) if self.structure.has_end else whole
        following = whole.copy()
        following[self.starts[:-1]] = 0
        return Counts(whole[self.starts[:-1]].sum(axis=0), whole[:-1].T @ following[1:], self.family.present @ weights)

    def estimated(self, before: Model, counts: Counts, emission: Emission) -> Model:
        """With the chain that suits the counts best. A row without any stays as it was."""
        initial = normalised_rows(counts.firsts, before.initial)
        return self._free_parts(before, Model(initial, normalised_rows(counts.moves, before.transition), emission))

    def blank(self, emission: Emission) -> Model:
        """With equal chances for all that the structure allows."""
        return Model(normalised_rows(self.structure.firsts, 0.0), normalised_rows(self.structure.moves, 0.0), emission)

    def cautious(self, model: Model, counts: Counts | None) -> Model:
        """After one more count in each row, so that nothing that the structure allows is ruled out."""
        assert counts is not None
        initial = with_one_more(model.initial, np.array(counts.firsts.sum()), self.structure.firsts)
        transition = with_one_more(model.transition, counts.moves.sum(axis=1), self.structure.moves)
        return self._free_parts(model, Model(initial, transition, self.family.cautious(model.emission, counts.visits)))

    def climbed(self, climb: Climb, max_iterations: float = np.inf) -> Climb:
        """After EM, until it converges or has had that many iterations in all."""
        found, n = self._posterior(counts_moves=True), self.structure.n_running
        observed = self.family.count / (self.starts[-1] - np.count_nonzero(self.is_end))
        while not climb.converged and climb.iterations < min(max_iterations, self.max_iterations):
            model = climb.model
            try:
                likelihood, moves = found.update(self._marked(model))
            except ImpossibleObservationError as error:
                raise self._impossible(error.step) from None
            checkpoint("Iteration %d: log-likelihood %.4f", climb.iterations + 1, likelihood)
            firsts = found.states[self.starts[:-1]].sum(axis=0)
            counts = Counts(firsts, moves, observed * (firsts + moves.sum(axis=0))[:n])
            better = self.estimated(model, counts, self.refitted(model.emission, found.states[:, :n]))
            converged = likelihood - climb.log_likelihood <= self.least_gain
            climb = Climb(better, counts, likelihood, converged, climb.iterations + 1)
        return climb

    def refitted(self, emission: Emission, weights: Floats) -> Emission:
        return emission if "emission" in self.fixed else self.family.refitted(emission, weights)

    def _free_parts(self, before: Model, after: Model) -> Model:
        return replace(after, **{part: getattr(before, part) for part in self.fixed if part in vars(before)})

    @property
    def _given(self) -> Sequences:
        steps = np.arange(self.starts[-1]) if self.structure.has_end else self.family.observations
        return Sequences(steps, self.starts)

    def _posterior(self, counts_moves: bool) -> Posterior:
        return Posterior(
            self._given, np.empty((self.starts[-1], len(self.structure.firsts))), counts_moves=counts_moves
        )

    def _marked(self, model: Model) -> HMM:
        emission = _KnownEnds(model.emission, self) if self.structure.has_end else model.emission
        return HMM(model.initial, model.transition, emission)

    def _impossible(self, step: int) -> InputError:
        ended = int(np.count_nonzero(self.is_end[:step]))
        if not self.is_end[step]:
            return ImpossibleObservationError(step - ended)
        return InputError(
            f"Sequence {ended} ends after {step - self.starts[ended]} steps, which the structure does not allow. Take "
            "fewer states, or allow more moves."
        )


class _KnownEnds(Emission):
    """Its observations are a run of a task's steps. The end is at each sequence's last step, and nowhere else."""

    def __init__(self, running: Emission, task: Task) -> None:
        self._running, self._task = running, task

    def log_likelihoods(self, observations: Observations) -> Floats:
        steps = slice(observations[0], observations[-1] + 1)
        is_end = self._task.is_end[steps]
        logs = with_end(self._running.log_likelihoods(self._task.family.observations[steps]), is_end)
        logs[is_end, :-1] = -np.inf
        return logs

"""Many paths of observations at once, each with an estimator's decisions and the true model's weights."""

import numpy as np

from chainbound.arguments.alignment import names_among
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.filtering.losses import is_error, rule_for
from chainbound.hidden.model import HMM, first_state
from chainbound.hidden.observations import Observations
from chainbound.hidden.recursion.abreast import advance_abreast
from chainbound.hidden.recursion.tables import Lanes, Likelihoods, Rule, new_scratch
from chainbound.hidden.recursion.weights import as_logs, log_totals, normalise
from chainbound.numerics.arrays import Floats, Ints

_MAX_EXACT_CELLS = 1 << 21  # paths times states


class Ensemble:
    """On each path, the true model's filter is tilted by the loss of the estimator's decisions.

    Its total weight is then E[exp(risk * total loss)] over the outcomes with that path's observations.
    """

    def __init__(
        self, hmm: HMM, estimator_risk: float, truth: HMM, risk: float, loss: Floats | None, paths: int
    ) -> None:
        n = len(hmm.states)
        unnamed = range(n) in (hmm.states, truth.states) and len(truth.states) == n
        if not unnamed and list(truth.states) != list(hmm.states):
            raise InputError(
                f"The true model has the states {listing(truth.states)}, and the estimator's {listing(hmm.states)}. "
                "Give both the same, in one order."
            )
        ours, theirs = (names_among(getattr(model.emission, "features", None)) for model in (hmm, truth))
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The true model has the features {listing(theirs)}, and the estimator's {listing(ours)}. Give both "
                "the same, in one order."
            )
        self.truth, self._loss = truth, loss
        self.least_log_factor = 0.0 if loss is None else risk * float(loss.min())
        self._filters: list[tuple[HMM, Rule]] = [(hmm, rule_for(estimator_risk, loss, n))]
        if truth is not hmm or risk != estimator_risk:
            self._filters.append((truth, rule_for(risk, loss, n)._replace(follows=True)))
        self._states = [np.tile(first_state(model.initial), (paths, 1)) for model, _ in self._filters]
        self.decisions, self._filtered = np.zeros(paths, np.int64), np.zeros((paths, n))

    def can_enumerate(self, steps: int, cells_a_state: int = 1) -> bool:
        emission = self.truth.emission
        cells = _MAX_EXACT_CELLS / (len(self.truth.states) * cells_a_state)
        return isinstance(emission, Categorical) and steps <= 64 and len(emission.symbols) ** steps <= cells

    def branch(self) -> tuple[Ints, Ints, Observations]:
        """Split each path by every symbol that can come next. Returns the parents, the symbols' indices and names."""
        emission = self.truth.emission
        assert isinstance(emission, Categorical)
        states = self._states[-1]
        possible = np.where(states[:, :1] < 0, states > -np.inf, states > 0)
        parents, symbols = np.nonzero(possible @ (emission.matrix > 0))
        self.keep(parents)
        return parents, symbols, emission.named(symbols)

    def log_predictions(self) -> Floats:
        """States x paths: the logs of the normalised weights, before the next observation."""
        return np.ascontiguousarray(as_logs(self._states[-1]).T) - log_totals(self._states[-1])

    def errors(self) -> Floats:
        """States x paths: the normalised weights behind the last decision, in the states where that was an error."""
        wrong = is_error(self._loss, np.arange(len(self.truth.states))[:, None], self.decisions)
        return np.multiply(wrong, self._filtered.T, order="C")

    def keep(self, paths: Ints) -> None:
        self._states = [states.take(paths, axis=0) for states in self._states]

    def observe(self, observations: Observations) -> tuple[Floats, Floats]:
        """Take a step on each path. Returns the logs of the observation's probability, and of the mean factor."""
        paths, n = self._states[0].shape
        self.decisions = np.empty(paths, np.int64)
        for (model, rule), states in zip(self._filters, self._states, strict=True):
            seen: Likelihoods = model.emission.likelihoods(model.emission.checked(observations, n))
            lanes, before = Lanes(np.arange(paths), np.arange(paths) + 1, states, np.zeros(paths)), np.empty((paths, n))
            results = self.decisions, before, new_scratch(n, rule)
            if advance_abreast(np.empty(n), model._forward, rule, seen, lanes, *results) >= 0:
                raise InputError(
                    "The true model gives observations that the estimator's model rules out. Give them a small "
                    "probability there."
                )
        predicted, observed = log_totals(before), normalise(before, seen, logs=np.empty(paths))
        self._filtered = before
        return observed - predicted, lanes.log_scales + log_totals(states) - observed

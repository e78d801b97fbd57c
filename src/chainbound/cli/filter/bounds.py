"""`chainbound filter --uncertainty`: the columns that hold for every model in the set."""

from collections.abc import Mapping, Sequence
from typing import Any

lazy import numpy as np

import chainbound as cb


class BoundColumns:
    """Bounds on each of the `values`, or without any on each state's probability, and the decision that all share."""

    def __init__(
        self, hmm: cb.HMM, chain: cb.Chain, values: Mapping[str, cb.Bounds], loss_and_names: tuple[Any, Sequence[Any]]
    ) -> None:
        self._hmm, self._values, (self._loss, self._names) = hmm, list(values.values()) or None, loss_and_names
        self.stream = cb.BoundsFilter(hmm, chain, self._values, loss=self._loss)
        subjects = list(values) or [f"probability_{name}" for name in hmm.states]
        self.titles = [*(f"{name}_{end}" for name in subjects for end in ("lower", "upper")), "robust_estimate"]

    def after(self, observation: Any) -> list[list[Any]]:
        """For the stream's next step."""
        lower, upper = self.stream.update(observation)
        return self._columns(lower[None], upper[None], [self.stream.decision])

    def over(self, observations: Any, lengths: list[int], order: Any) -> list[list[Any]]:
        """For whole sequences, with the steps in this order."""
        found = cb.filter_bounds(self._hmm, observations, self.stream.chain, self._values, lengths, loss=self._loss)
        return self._columns(found.lower[order], found.upper[order], found.decisions[order].tolist())

    def _columns(self, lower: Any, upper: Any, decisions: list[int]) -> list[list[Any]]:
        ends = np.stack([lower, upper], axis=2).reshape(len(lower), -1)
        return [*ends.T.tolist(), [None if decision < 0 else self._names[decision] for decision in decisions]]

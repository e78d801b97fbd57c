"""Chains of order 2, whose states are pairs: the previous state and the present one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from chainbound.chain.histories import UNKNOWN, Counted, Histories
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.arrays import Ints, Mask

MAX_STATES = 100


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs that a chain of order 1 allows. A state that absorbs there has no memory, and stays one state."""

    plain: Chain

    def __post_init__(self) -> None:
        if self.plain.counts is None or len(self.plain.states) > MAX_STATES:
            raise InputError(f"Order 2 is for counts of up to {MAX_STATES} states. Merge states, or leave it out.")
        if self.plain.nominal is None:
            raise InputError("Order 2 needs to know where withdrawn ratings go. Let them absorb, or spread them.")

    @cached_property
    def _allowed(self) -> Mask:
        return self.plain.upper.toarray() > 0

    @cached_property
    def _absorbs(self) -> Mask:
        return (self._allowed == np.eye(len(self._allowed), dtype=bool)).all(axis=1)

    @cached_property
    def _members(self) -> Ints:
        """The present and the previous state of each pair. The previous one is UNKNOWN at a history's start."""
        leads_in = self._allowed.T & ~self._absorbs[:, None]
        return np.argwhere(np.c_[np.ones(len(leads_in), bool), leads_in]) + np.array([0, UNKNOWN])

    @property
    def present(self) -> Ints:
        return self._members[:, 0]

    @cached_property
    def names(self) -> Sequence[Hashable]:
        names = [*self.plain.states, "?"]
        return [
            names[now] if self._absorbs[now] else f"{names[before]} > {names[now]}" for now, before in self._members
        ]

    @property
    def absorbing(self) -> Mask:
        return self._absorbs[self.present]

    @property
    def is_counted(self) -> Mask:
        """The pairs whose present state has counts in the plain chain."""
        assert self.plain.counts is not None
        return (self.plain.counts.sum(axis=1) > 0)[self.present]

    @property
    def labels(self) -> dict[str, Mask]:
        """Each plain state and label stands for the pairs that end in it."""
        own = {str(name): self.present == at for at, name in enumerate(self.plain.states)}
        return own | {label: np.isin(self.present, states) for label, states in self.plain.labels.items()}

    def allowed(self) -> sparse.csr_array:
        sources, onward = np.nonzero(self._allowed[self.present])
        targets, size = self._of(self.present[sources], onward), len(self._members)
        return sparse.csr_array((np.ones(len(sources)), (sources, targets)), (size, size))

    def of_histories(self, histories: Histories) -> Histories:
        """A record that several snapshots see becomes two: its entry, and its stay."""
        positions = np.append(Counted(histories).positions_among(self.plain.states), UNKNOWN)
        records = np.repeat(
            np.arange(len(histories.states)), 1 + (histories.is_seen & (histories.last > histories.first))
        )
        is_stay, split = np.diff(records, prepend=-1) == 0, histories.at(records)
        present = positions[split.states]
        previous = np.where(is_stay, present, positions[histories.previous_states()[records]])
        return replace(
            split,
            names=self.names,
            starts=split.starts & ~is_stay,
            states=np.where(present == UNKNOWN, UNKNOWN, self._of(previous, present)).astype(np.int32),
            first=split.first + is_stay,
            last=np.where(np.roll(is_stay, -1), split.first, split.last),
        )

    def _of(self, previous: Ints, present: Ints) -> Ints:
        """A move that the plain chain does not allow has no previous state."""
        size = len(self._allowed)
        table = np.repeat(np.flatnonzero(self._members[:, 1] == UNKNOWN)[:, None], size + 1, axis=1)
        table[*self._members.T] = np.arange(len(self._members))
        return table[present, previous]

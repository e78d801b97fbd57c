"""The Chain: a set of transition matrices over named states."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chainbound.arrays import Floats, Ints, Mask
from chainbound.chain.counts import learned_rows
from chainbound.chain.intervals import checked_rows
from chainbound.chain.uncertainty import Uncertainty
from chainbound.errors import InputError
from chainbound.matrices import Entries, Matrix, entries_of, frame_names
from chainbound.rows.intervals import Rows
from chainbound.states import Selection, StateSpace

Names = Iterable[Hashable] | None
Labels = Mapping[str, Selection] | None


@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """A Markov chain in which each state's next-step distribution is known only to lie in a set.

    Build one with `from_intervals`, `from_matrix`, `from_counts` or `chainbound.read_chain`.
    """

    space: StateSpace
    rows: Rows
    nominal: Rows | None
    """The rows behind the point estimate: precise, except that an unobserved state may go anywhere."""
    description: str
    """What the chain was made from, such as "counts; 95% confidence"."""
    unobserved: tuple[Hashable, ...] = ()
    """The states that have no outgoing counts and were not declared absorbing."""
    notes: tuple[str, ...] = ()
    """What a reader had to assume about the file."""

    @classmethod
    def from_intervals(
        cls,
        lower: Matrix,
        upper: Matrix,
        states: Names = None,
        *,
        labels: Labels = None,
        outflow: ArrayLike | None = None,
    ) -> "Chain":
        """The chain of all stochastic matrices that lie between `lower` and `upper`, entry by entry.

        A double cannot tell a self-loop of 1 - 1e-18 from 1. `outflow` (states x 2) gives the least and
        the most probability of leaving each state instead; a row of NaN keeps that state's diagonal.
        """
        least, space = _read(lower, states, labels, other=upper)
        limits = None if outflow is None else _checked_outflow(outflow, space)
        rows = checked_rows(least, _read(upper, space.names, None, other=lower)[0], space.names, limits)
        precise = rows.is_precise()
        return cls(space, rows, rows if precise else None, "probabilities" if precise else "intervals")

    @classmethod
    def from_matrix(
        cls,
        matrix: Matrix,
        states: Names = None,
        uncertainty: Uncertainty | None = None,
        *,
        labels: Labels = None,
    ) -> "Chain":
        """The chain with this transition matrix, or with any matrix within `uncertainty` of it."""
        entries, space = _read(matrix, states, labels)
        rows = checked_rows(entries, entries, space.names)
        chain = cls(space, rows, rows, "probabilities")
        return chain if uncertainty is None else chain.with_uncertainty(uncertainty)

    @classmethod
    def from_counts(
        cls,
        counts: Matrix,
        states: Names = None,
        confidence: float = 0.95,
        absorbing: Selection = (),
        unseen: Literal["possible", "impossible"] = "possible",
        *,
        labels: Labels = None,
    ) -> "Chain":
        """The chain of exact binomial intervals that hold for all cells at once with this `confidence`.

        A transition that was never seen stays possible unless `unseen` is "impossible". A state with no
        outgoing counts may go anywhere unless it is in `absorbing`.
        """
        if not (isinstance(confidence, Real) and 0 < confidence < 1):
            raise InputError(f"The confidence is {confidence!r}. Give a number between 0 and 1, such as 0.95.")
        if unseen not in ("possible", "impossible"):
            raise InputError(f"unseen is {unseen!r}. Give 'possible' or 'impossible'.")
        entries, space = _read(counts, states, labels)
        rows, frequencies, unobserved = learned_rows(
            entries, space.names, confidence, space.mask(absorbing), unseen == "possible"
        )
        description = f"counts; {100 * confidence:.10g}% confidence; unseen transitions {unseen}"
        return cls(space, rows, frequencies, description, tuple(space.names[i] for i in np.flatnonzero(unobserved)))

    def with_uncertainty(self, uncertainty: Uncertainty) -> "Chain":
        """This precise chain, widened to every matrix within `uncertainty` of it."""
        if not isinstance(uncertainty, Uncertainty):
            raise InputError(f"The uncertainty is {uncertainty!r}. Say its kind, as in Relative(0.1).")
        if not self.rows.is_precise():
            raise InputError(
                f"The chain already has bounds ({self.description}). Add uncertainty only to exact probabilities."
            )
        size = uncertainty.size if np.ndim(uncertainty.size) == 0 else "by state"
        description = f"{self.description}; {type(uncertainty).__name__.lower()} uncertainty {size!s}"
        return replace(self, rows=uncertainty.around(self.rows), description=description)

    @property
    def states(self) -> Sequence[Hashable]:
        """The states' names, in the order of every array."""
        return self.space.names

    @property
    def labels(self) -> Mapping[str, Ints]:
        """The positions of the states that carry each label. `init` marks the initial states."""
        return self.space.labels

    @property
    def lower(self) -> sparse.csr_array:
        """The lower bound of each transition probability."""
        return self._matrix(self.rows.lower)

    @property
    def upper(self) -> sparse.csr_array:
        """The upper bound of each transition probability."""
        return self._matrix(self.rows.upper)

    def mask(self, states: Selection) -> Mask:
        """The boolean mask for a state's name, a label, or a collection of them."""
        return self.space.mask(states)

    def __repr__(self) -> str:
        return f"<Chain: {len(self.states):,} states, {self.description}>"

    def _matrix(self, values: Floats) -> sparse.csr_array:
        arrays = values.copy(), self.rows.indices.astype(np.int32), self.rows.indptr.astype(np.int32)
        return sparse.csr_array(arrays, shape=(len(self.states), len(self.states)))


def _read(matrix: Matrix, states: Names, labels: Labels, other: Matrix = None) -> tuple[Entries, StateSpace]:
    """A matrix's entries and states. `other` is a second matrix over the same states."""
    own, others = frame_names(matrix), frame_names(other)
    if own is not None and others is not None and set(own) != set(others):
        odd = next(name for name in [*own, *others] if (name in own) != (name in others))
        raise InputError(f"The state {odd!r} is in only one of the two tables. Give both the same states.")
    names = (own or others) if states is None else states if isinstance(states, range) else list(states)
    entries = entries_of(matrix, names)
    if other is not None and states is not None and names is not None and len(names) != entries.size:
        raise InputError(f"A matrix has {entries.size} states where {len(names)} are expected. Make them agree.")
    return entries, StateSpace(entries.size, names, labels)


def _checked_outflow(outflow: ArrayLike, space: StateSpace) -> Floats:
    limits = np.asarray(outflow, dtype=float)
    if limits.shape != (len(space.names), 2):
        raise InputError(f"The outflow has shape {limits.shape}. Give a least and a most value for each state.")
    least, most = limits.T
    wrong = ~((least >= 0) & (least <= most) & (most <= 1)) & ~np.isnan(limits).all(axis=1)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"The outflow of {space.names[at]!r} is {limits[at].tolist()}. Give an interval within [0, 1]."
        )
    return limits

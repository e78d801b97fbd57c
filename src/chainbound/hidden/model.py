"""The hidden Markov model."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy from scipy.sparse import csgraph

from chainbound.arguments.alignment import Labels, labels_of, matches, names_among
from chainbound.arguments.checks import check_sums, distributions
from chainbound.arguments.matrices import Entries, Matrix, entries_of, frame_names
from chainbound.arguments.precision import precision_of
from chainbound.display import MOST_COLUMNS, Table, Tabular
from chainbound.errors import InputError, listing
from chainbound.hidden.emissions.base import Emission
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.ending import Ending, running_part
from chainbound.hidden.emissions.from_hmmlearn import emission_of
from chainbound.hidden.recursion.registers import tiled
from chainbound.hidden.recursion.tables import ALWAYS_DENSE, PLAIN, SAFE, Dynamics, both_forms
from chainbound.hidden.recursion.wide import Moves, moves_of
from chainbound.numerics.arrays import Floats
from chainbound.states.space import StateSpace

_DENSE_SHARE = 1 / 12  # of non-zero entries, from which the dense product is the faster
_FEW_MOVES = 12  # a state, on average; with more, dense products and logs beat wide numbers
_FAR = 8  # moves, beyond what a random graph takes to reach every state
_MOVES_SHOWN = 3
_INITIAL = "The initial distribution"


class HMM(Tabular):
    """An immutable hidden Markov model. Rows of `transition`, dense or sparse, are source states.

    `emission` is a states x symbols matrix, or an `Emission` such as a `Gaussian` or a `Poisson`.
    The first observation comes from the `initial` distribution, before any transition.
    """

    def __init__(
        self,
        initial: ArrayLike,
        transition: Matrix,
        emission: Emission | ArrayLike,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        emission = emission if isinstance(emission, Emission) else Categorical(emission)
        names = frame_names(transition) if states is None else states if isinstance(states, range) else list(states)
        names = _names_of_parts(labels_of(initial), emission.state_names) if names is None else names
        entries = entries_of(transition, names)
        if (precision := precision_of(transition)) is not None:
            entries = entries.divided(entries.rounded_sums(precision))
        self._space = StateSpace(entries.size, names)
        valid = np.isfinite(entries.values) & (entries.values >= 0)
        entries.refuse(~valid, self.states, "probability", "It must lie between 0 and 1.")
        check_sums(entries.sums(entries.sources), entries.sums(entries.targets), "The transition matrix")
        self._entries = entries
        self._is_sparse = sparse.issparse(transition)
        self._initial = distributions(self._space.in_order(initial, _INITIAL), _INITIAL, 1)
        self._emission = emission.for_states(self.states)
        for what, size in (("initial distribution", len(self._initial)), ("emission", self._emission.n_states)):
            if size not in (None, entries.size):
                raise InputError(
                    f"The {what} has {size} states, and the transition matrix {entries.size}. Make them agree."
                )

    @classmethod
    def from_hmmlearn(cls, model: Any, states: Iterable[Hashable] | None = None) -> HMM:
        """The same model as a CategoricalHMM, GaussianHMM, GMMHMM or one-feature PoissonHMM, fitted or set by hand."""
        try:
            emission = emission_of(model)
            return cls(model.startprob_, model.transmat_, emission, states)
        except AttributeError as error:
            raise InputError(f"The model is not fitted ({error}). Fit it, or set its parameters.") from None

    @property
    def states(self) -> Sequence[Hashable]:
        return self._space.names

    @property
    def initial(self) -> Floats:
        return self._initial

    @property
    def transition(self) -> Any:
        """A copy of the transition matrix, sparse if it was given so."""
        return self._matrix.copy() if self._is_sparse else self._entries.dense()

    @property
    def emission(self) -> Emission:
        return self._emission

    def with_emission(self, emission: Emission | ArrayLike) -> HMM:
        """The same chain, seen through another sensor."""
        return HMM(self.initial, self.transition, emission, self.states)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, HMM) or list(self.states) != list(other.states):
            return False
        same_chain = np.array_equal(self.initial, other.initial) and not (self._matrix != other._matrix).nnz
        return same_chain and self.emission == other.emission

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(HMM, name, None), cached_property)
        }

    def __hash__(self) -> int:
        return hash(tuple(self.states))

    def _table(self, brief: bool) -> Table:
        """In brief, moves that would not fit as columns are listed in one."""
        emits, kind = self.emission.columns(), type(running_part(self.emission)).__name__
        title = f"Hidden model of {len(self.states):,} states, {kind} emission"
        title += f"; nothing is observed in {self.states[-1]}" * isinstance(self.emission, Ending)
        columns = {"state": self.states, "initial": self.initial}
        if brief and len(columns) + len(emits) + len(self.states) > MOST_COLUMNS:
            return Table(title, columns | {"moves": _MovesInWords(self)} | emits, 1)
        moves = zip(self.states, self._entries.dense().T, strict=True)
        return Table(title, columns | emits | {f"to_{name}": column for name, column in moves}, 1)

    @cached_property
    def _matrix(self) -> Any:
        size, sources, targets, values = self._entries
        return sparse.csr_array((values, (sources, targets)), (size, size))

    @cached_property
    def _forward(self) -> Dynamics:
        return _dynamics(self._entries, 1.0)

    @cached_property
    def _backward(self) -> Dynamics:
        """The transpose, scaled so that weights never grow."""
        entries = self._entries
        transposed = entries._replace(sources=entries.targets, targets=entries.sources)
        return _dynamics(transposed, max(float(entries.sums(entries.targets).max()), 1.0))

    @cached_property
    def _wide(self) -> Moves:
        return moves_of(*self._entries)

    @cached_property
    def _wears(self) -> bool:
        """Whether moves are few, and some state is left for good or lies far from another: it then soon underflows."""
        size, count = len(self.states), len(self._entries.values)
        if count == size * size or count > _FEW_MOVES * size:
            return False
        never_returns = (self._entries.sources <= self._entries.targets).all()
        if never_returns or csgraph.connected_components(self._matrix, connection="strong")[0] > 1:
            return True
        return bool(csgraph.dijkstra(self._matrix, indices=0, unweighted=True).max() > _FAR + 2 * np.log2(size))


class _MovesInWords:
    """A column of each state's likeliest moves, which are put in words only for the rows that are shown."""

    def __init__(self, hmm: HMM) -> None:
        self._hmm = hmm

    def __getitem__(self, state: int) -> str:
        row = self._hmm._matrix[[state]]
        shown = np.sort((-row.data).argsort(kind="stable")[:_MOVES_SHOWN])
        words = [f"{self._hmm.states[int(row.indices[at])]}: {row.data[at]:.3g}" for at in shown]
        return ", ".join(words + ["..."] * (row.nnz > _MOVES_SHOWN))


def _names_of_parts(initial: Labels | None, emission: Labels | None) -> Labels | None:
    """The states' names where the transition matrix has none. Its rows are in their order, so that must be clear."""
    named = [
        labels
        for labels in (initial, emission)
        if names_among(labels) and labels and None in matches(labels, range(len(labels)))
    ]
    if len(named) == 2 and set(named[0]) == set(named[1]) and named[0] != named[1]:
        raise InputError(
            f"The initial distribution has the states {listing(named[0])}, and the emission {listing(named[1])}. Say "
            "in states= which order the transition matrix has."
        )
    return names_among(*named)


def first_state(weights: Floats) -> Floats:
    """A distribution as a filter's state."""
    with np.errstate(divide="ignore"):
        return np.log(weights) - 1 if ((weights > 0) & (weights < SAFE)).any() else weights.copy()


def _dynamics(entries: Entries, divisor: float) -> Dynamics:
    size, sources, targets, values = entries
    masses, order = both_forms(np.log(values) - np.log(divisor), values / divisor), np.argsort(targets, kind="stable")
    dense = size <= ALWAYS_DENSE or len(values) > _DENSE_SHARE * size * size
    tiles = tiled(entries._replace(values=masses[PLAIN]).dense() if dense else np.empty((0, 0)))
    starts = np.searchsorted(targets[order], np.arange(size + 1)).astype(np.uint32)
    return Dynamics(starts, sources[order].astype(np.uint32), masses.take(order, axis=1), tiles)

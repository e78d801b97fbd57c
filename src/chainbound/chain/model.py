"""The Chain: a set of transition matrices over named states."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chainbound.arguments.matrices import Entries, Matrix, entries_of, entries_over, frame_names
from chainbound.arguments.precision import precision_of
from chainbound.chain.base import Model
from chainbound.chain.counts import Learner, checked_confidence
from chainbound.chain.crosstabs import square_counts
from chainbound.chain.family import Family
from chainbound.chain.histories import Counted
from chainbound.chain.intervals import checked_outflow, checked_rows
from chainbound.chain.mixing import with_sets
from chainbound.chain.rates import nominal_rows, uniformised
from chainbound.chain.schedules import scheduled, stopped
from chainbound.chain.skips import Skips
from chainbound.chain.uncertainty import Relative
from chainbound.display import Named, Table
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats
from chainbound.rows.intervals import settled
from chainbound.rows.kinds.neighbourhood import Uncertainty
from chainbound.rows.kinds.registry import KINDS
from chainbound.rows.sets import RowSets
from chainbound.rows.table import Rows
from chainbound.states.space import Selection, StateSpace
lazy from chainbound.chain.many import Chains
lazy from chainbound.chain.restepping import with_step

Names = Iterable[Hashable] | None
Labels = Mapping[str, Selection] | None


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Model):
    """A Markov chain in which each state's next-step distribution is known only to lie in a set.

    Build one with `from_intervals`, `from_matrix`, `from_counts`, `from_vertices`, `from_rates`, `from_schedule` or
    `chainbound.read_chain`.
    """

    skips: Skips | None = None
    """The states whose entries the counts miss, since the histories left them again between two snapshots."""
    counted: Counted | None = None
    """The histories behind the counts, if the chain was read from any."""

    @classmethod
    def from_intervals(
        cls,
        lower: Matrix,
        upper: Matrix,
        states: Names = None,
        *,
        labels: Labels = None,
        outflow: ArrayLike | None = None,
    ) -> Chain:
        """The chain of all stochastic matrices that lie between `lower` and `upper`, entry by entry.

        A double cannot tell a self-loop of 1 - 1e-18 from 1. `outflow` (states x 2) gives the least and
        the most probability of leaving each state instead; a row of NaN keeps that state's diagonal.
        """
        least, space = _read(lower, states, labels, other=upper)
        limits = None if outflow is None else checked_outflow(outflow, space)
        most = _read(upper, space.names, None, other=lower)[0]
        rows = RowSets.of_intervals(checked_rows(least, most, space.names, limits, precision_of(lower, upper)))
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
    ) -> Chain:
        """The chain with this transition matrix, or with any matrix within `uncertainty` of it."""
        entries, space = _read(matrix, states, labels)
        rows = RowSets.of_intervals(checked_rows(entries, entries, space.names, precision=precision_of(matrix)))
        chain = cls(space, rows, rows, "probabilities")
        return chain if uncertainty is None else chain.with_uncertainty(uncertainty)

    @staticmethod
    def from_matrices(matrices: ArrayLike, states: Names = None, *, labels: Labels = None) -> Chains:
        """Precise chains from an array of matrices x states x states, which `answer_each` solves in batches."""
        return Chains.of(matrices, states, labels)

    @classmethod
    def from_counts(
        cls,
        counts: Matrix,
        states: Names = None,
        confidence: float = 0.95,
        absorbing: Selection = (),
        unseen: Literal["possible", "impossible"] = "possible",
        *,
        allowed: Matrix = None,
        dirichlet: float | None = None,
        labels: Labels = None,
    ) -> Chain:
        """The chain of exact binomial intervals that hold for all cells at once with this `confidence`.

        A transition that was never seen stays possible unless `unseen` is "impossible". A state with no
        outgoing counts may go anywhere unless it is in `absorbing`. `allowed` is a matrix that is 0 where a
        transition is impossible. With `dirichlet`, the rows are instead those of the imprecise Dirichlet model
        with that prior strength, which states no confidence.
        """
        confidence = checked_confidence(confidence)
        if unseen not in ("possible", "impossible"):
            raise InputError(f"unseen is {unseen!r}. Give 'possible' or 'impossible'.")
        entries, space = _read(counts, states, labels, counted=True)
        if dirichlet is not None and not (isinstance(dirichlet, Real) and 0 < dirichlet < np.inf):
            raise InputError(f"The Dirichlet strength is {dirichlet!r}. Give a number above 0, such as 2.")
        mask = None if allowed is None else _read(allowed, space.names, None, other=counts)[0]
        learner = Learner(
            entries, space.names, space.mask(absorbing), unseen == "possible", mask, confidence, dirichlet
        )
        method = (
            f"{100 * confidence:.10g}% confidence"
            if dirichlet is None
            else f"imprecise Dirichlet model, s = {dirichlet:g}"
        )
        limits = " where allowed" if mask is not None else ", and pooled" if learner.pools else ""
        description = f"counts; {method}; unseen transitions {unseen}{limits * (unseen == 'possible')}"
        unobserved = tuple(space.names[at] for at in np.flatnonzero(learner.unobserved).tolist())
        table = sparse.csr_array((entries.values, (entries.sources, entries.targets)), (entries.size, entries.size))
        return cls(space, *learner.sets(), description, unobserved, totals=entries.sums(entries.sources), counts=table)

    @classmethod
    def from_rates(
        cls,
        lower: Matrix,
        upper: Matrix = None,
        states: Names = None,
        *,
        labels: Labels = None,
        estimate: Matrix = None,
    ) -> Chain:
        """The chain in continuous time whose rates lie between `lower` and `upper`. The diagonal is ignored.

        Each rate varies on its own, and over time. So where many edges share one, the bounds only enclose.
        Without `upper`, the rates are exact. `estimate` gives the nominal rates, which lie between the two.
        """
        upper = lower if upper is None else upper
        least, space = _read(lower, states, labels, other=upper)
        most = _read(upper, space.names, None, other=lower)[0]
        rows, rate, own_rates = uniformised(least, most, space.names)
        sets = RowSets.of_intervals(rows)
        nominal = sets if sets.is_precise() else None
        if estimate is not None:
            rates = _read(estimate, space.names, None, other=lower)[0]
            nominal = RowSets.of_intervals(nominal_rows(least, rates, most, space.names))
        description = "rates" if sets.is_precise() else "intervals of rates, each varying on its own"
        return cls(space, sets, nominal, description, rate=rate, own_rates=own_rates)

    @classmethod
    def from_schedule(cls, periods: Iterable[tuple[Chain, float | None]], *, repeat: bool = False) -> Chain:
        """The chain that follows each of these chains for so many steps, or for so long. None lasts from then on.

        Among chains of rates, one in steps is a jump that takes no time, such as a proof test.
        """
        return scheduled(cls, periods, bool(repeat))

    @classmethod
    def from_vertices(cls, matrices: Iterable[Matrix], states: Names = None, *, labels: Labels = None) -> Chain:
        """The chain in which each row is any mixture of that row in these matrices, independently of the others."""
        matrices = list(matrices)
        if not matrices:
            raise InputError("There is no matrix. Give at least one.")
        space, blocks = _read(matrices[0], states, labels)[1], []
        size = len(space.names)
        for number, matrix in enumerate(matrices):
            try:
                entries = _read(matrix, space.names, None, other=matrices[0])[0]
                rows = settled(
                    checked_rows(entries, entries, space.names, None, precision_of(matrix)), np.ones(size, bool)
                )
            except InputError as error:
                raise InputError(f"Matrix {number}: {error}") from None
            blocks.append(sparse.csr_array((rows.upper, (entries.sources, entries.targets)), shape=(size, size)))
        sets = RowSets.of_hulls(sparse.vstack(blocks, format="csr"), np.tile(np.arange(size), len(blocks)))
        return cls(space, sets, None, f"the hull of {len(blocks)} matrices")

    def with_uncertainty(self, uncertainty: Uncertainty) -> Chain:
        """This precise chain, widened to every matrix within `uncertainty` of it."""
        description = self._widened_description(uncertainty, self.rows.is_precise())
        if not (isinstance(uncertainty, Relative) and np.asarray(uncertainty.size).max() <= 1):
            self.require_rows_in_steps()
        rows = RowSets.around(self.rows.base, type(uncertainty), sizes := uncertainty.sizes(self.space))
        loops = None if self.loop_rates is None else self.loop_rates * np.c_[1 - sizes, 1 + sizes]
        return replace(self, rows=rows, loop_rates=loops, description=description)

    def with_rows(self, sets: Mapping[Any, Any]) -> Chain:
        """This chain with other sets for some states, each given by name or label.

        A set is an uncertainty around the nominal row, a `Hull`, an `Optimiser`, or one or several of
        `Constraint`, which cut the present intervals. The estimate stays if each set holds its nominal row.
        """
        self.require_rows_in_steps()
        rows, nominal = with_sets(self.rows, self.nominal, sets, self.space)
        description, skips = (
            f"{self.description}; some rows set apart",
            self.skips and replace(self.skips, recount=None),
        )
        return replace(self, rows=rows, nominal=nominal, totals=None, description=description, skips=skips)

    def with_step(self, length: float | str) -> Chain:
        """This chain in steps of another length: `1 / 12` of the present one or of the unit of time, or `"month"`.

        A shorter step goes through the matrix's logarithm, and a note says how well that fits. Bounds are approximate.
        """
        return with_step(self, length)

    def stopped_at(self, states: Selection) -> Chain:
        """The chain for a question that ends in these states. It is this one, unless its counts skipped entries there.

        The histories are then counted again, and a step with such an entry ends in it.
        """
        if self.periods:
            return stopped(self, states)
        if self.skips is None:
            return self
        ends = self.mask(states)
        stops = tuple(name for name in self.skips.states if ends[self.space.index(name)])
        return self if stops == self.skips.stops else self.skips.chain_with(stops, self)

    @property
    def lower(self) -> sparse.csr_array:
        """The lower bound of each transition probability or rate, in a chain of intervals."""
        return self._matrix(self.rows.base.lower)

    @property
    def upper(self) -> sparse.csr_array:
        """The upper bound of each transition probability or rate, in a chain of intervals."""
        return self._matrix(self.rows.base.upper)

    @property
    def estimate(self) -> sparse.csr_array | None:
        """The nominal matrix, or in continuous time its generator. The row of an unobserved state is empty."""
        if self.nominal is None:
            return None
        rows, size = self.nominal.base, len(self.states)
        sources = rows.sources()
        kept = ~self.mask(list(self.unobserved))[sources] & ((sources != rows.indices) | (self.rate is None))
        values = self._as_stated(rows, rows.upper)
        matrix = sparse.csr_array((values[kept], (sources[kept], rows.indices[kept])), (size, size))
        return matrix if self.rate is None else matrix - sparse.diags_array(matrix.sum(axis=1))

    def require_separate_rows(self) -> None:
        """For what takes each row's set on its own."""
        if isinstance(self.rows, Family):
            raise InputError(
                "This takes each cell on its own, and the chain's cells share parameters. Give each parameter one "
                "number, or ask for a probability, a time, a cost or an expected value."
            )

    def require_rows_in_steps(self) -> None:
        self.require_separate_rows()
        if self.rate is not None:
            raise InputError("This needs a chain that moves in steps, and this one is in continuous time.")

    def _table(self, brief: bool) -> Table:
        """The edges or, unless all rows are intervals, each state's kind of set."""
        title, sets = f"Chain of {len(self.states):,} states: {self.description}", self.rows
        if self.periods:
            lengths = ["from then on" if length is None else length for _, length in self.periods]
            return Table(title, {"chain": [chain.description for chain, _ in self.periods], "length": lengths})
        if sets.kinds.any():
            kinds = Named([kind.name for kind in KINDS], sets.kinds)
            return Table(title, {"state": self.states, "set": kinds, "size": sets.sizes}, 1)
        rows, sources = sets.base, sets.base.sources()
        edges = (rows.upper > 0) & ((sources != rows.indices) | (self.rate is None))
        lower, upper = (self._as_stated(rows, end)[edges] for end in (rows.lower, rows.upper))
        ends = (
            {"rate" if self.rate else "probability": upper} if sets.is_precise() else {"lower": lower, "upper": upper}
        )
        return Table(
            title, {"from": Named(self.states, sources[edges]), "to": Named(self.states, rows.indices[edges]), **ends}
        )

    def _matrix(self, values: Floats) -> sparse.csr_array:
        if self.rows.kinds.any():
            raise InputError(f"The rows are not all intervals ({self.description}). Ask extreme_row for their limits.")
        rows = self.rows.base
        arrays = self._as_stated(rows, values), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        matrix = sparse.csr_array(arrays, shape=(len(self.states), len(self.states)))
        return matrix if self.rate is None else matrix - sparse.diags_array(matrix.diagonal())

    def _as_stated(self, rows: Rows, masses: Floats) -> Floats:
        """A copy of a mass for each entry: as a probability, or in continuous time as a rate."""
        return masses * ((self.rate or 1.0) if self.own_rates is None else self.own_rates[rows.sources()])


def _read(
    matrix: Matrix, states: Names, labels: Labels, other: Matrix = None, *, counted: bool = False
) -> tuple[Entries, StateSpace]:
    """A matrix's entries and states. `other` is a second matrix over the same states."""
    if not isinstance(labels, Mapping | None):
        raise InputError(f"The labels are a {type(labels).__name__}. Give a dict from each label to its states.")
    given = states if states is None or isinstance(states, range) else list(states)
    matrix = square_counts(matrix, given) if counted else matrix
    names = (frame_names(matrix) or frame_names(other)) if given is None else given
    entries = entries_of(matrix, names) if other is None or given is None else entries_over(matrix, given)
    return entries, StateSpace(entries.size, names, labels)

"""Many precise chains over the same states, held as the blocks of one chain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, overload

import numpy as np

from chainbound.arguments.matrices import Entries, real_matrix
from chainbound.arguments.precision import precision_of
from chainbound.chain.intervals import checked_rows
from chainbound.chain.model import Chain, Labels, Names
from chainbound.errors import InputError
from chainbound.rows.sets import RowSets
from chainbound.rows.table import Rows
from chainbound.states.space import StateSpace

_DESCRIPTION = "probabilities"


@dataclass(frozen=True, eq=False, repr=False)
class Chains(Sequence[Chain]):
    """A sequence of chains, which `answer_each` solves in batches. `Chain.from_matrices` builds one."""

    space: StateSpace
    """That of each chain."""
    rows: Rows
    """Those of all chains, one after the other."""

    @classmethod
    def of(cls, matrices: Any, states: Names, labels: Labels) -> Chains:
        array = real_matrix(matrices)
        if array.ndim != 3 or array.shape[1] != array.shape[2] or not array.size:
            raise InputError(f"The matrices have shape {array.shape}. Give an array of matrices x states x states.")
        count, size, _ = array.shape
        space, places = StateSpace(size, states, labels), np.flatnonzero(array)
        sources = places // size
        entries = Entries(count * size, sources, places + (sources // size - sources) * size, array.ravel()[places])
        try:
            return cls(space, checked_rows(entries, entries, range(count * size), precision=precision_of(matrices)))
        except InputError:
            for number in range(count):  # to name the place
                try:
                    Chain.from_matrix(np.asarray(matrices[number]), space.names)
                except InputError as error:
                    raise InputError(f"Matrix {number}: {error}") from None
            raise

    def together(self) -> Chain:
        """One chain that has these side by side, with its states numbered."""
        sets = RowSets.of_intervals(self.rows)
        return Chain(StateSpace(self.rows.n_nodes, None), sets, sets, _DESCRIPTION)

    def __len__(self) -> int:
        return self.rows.n_nodes // len(self.space.names)

    @overload
    def __getitem__(self, index: int) -> Chain: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Chain]: ...
    def __getitem__(self, index: int | slice) -> Chain | Sequence[Chain]:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            return _Member.of(self, chosen)
        return self.part(chosen.start, chosen.stop) if chosen and chosen.step == 1 else [self[at] for at in chosen]

    def __iter__(self) -> Iterator[Chain]:
        return (_Member.of(self, number) for number in range(len(self)))

    def __repr__(self) -> str:
        return f"{len(self):,} chains of {len(self.space.names):,} states"

    def part(self, start: int, stop: int) -> Chains:
        """The chains from one position up to another."""
        rows, size = self.rows, len(self.space.names)
        nodes, indptr = slice(start * size, stop * size), rows.indptr[start * size : stop * size + 1]
        entries = slice(indptr[0], indptr[-1])
        masses = rows.lower[entries]
        own = rows._replace(
            indptr=indptr - indptr[0],
            indices=rows.indices[entries] - np.uint32(nodes.start),
            lower=masses,
            upper=masses,
            loop_tails=rows.loop_tails[nodes],
            kinds=rows.kinds[nodes],
            radii=rows.radii[nodes],
            n_states=len(indptr) - 1,
        )
        return Chains(self.space, own)


class _Member(Chain):
    """A chain whose rows are cut out only when they are needed, since that takes longer than solving it in a batch."""

    description = _DESCRIPTION
    _source: tuple[Chains, int]

    @classmethod
    def of(cls, chains: Chains, number: int) -> Chain:
        member = object.__new__(cls)
        own = vars(member)
        own["space"], own["rewards"], own["_source"] = chains.space, {}, (chains, number)
        return member

    @cached_property
    def rows(self) -> RowSets:
        chains, number = self._source
        return RowSets.of_intervals(chains.part(number, number + 1).rows)

    @cached_property
    def nominal(self) -> RowSets:
        return self.rows

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the other chains."""
        return Chain, tuple(getattr(self, field.name) for field in fields(Chain))

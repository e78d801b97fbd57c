"""Each state's row set as the user stated it, and its translation into the table that kernels read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.rounding import TINIEST
from chainbound.rows.kinds.base import Kind, Stated
from chainbound.rows.kinds.hull import Hulls
from chainbound.rows.kinds.pooled import PooledIntervals
from chainbound.rows.kinds.registry import COMPILED, KINDS
from chainbound.rows.oracles import Distribution, Oracle, best_of_all
from chainbound.rows.table import MOST_MASS_ROUNDINGS, Edges, Rows, interval_rows, loop_of, stacked

Members = Mapping[int, Sequence[Distribution]]
"""For each state with an oracle, some members of its set."""


@dataclass(frozen=True, eq=False)
class RowSets:
    base: Rows
    """The intervals, or the nominal row of a neighbourhood. Other rows are empty here."""
    kinds: Ints
    """For each state, the place of its kind in `KINDS`."""
    sizes: Floats
    vertices: Any = None
    """A sparse matrix with a row for each vertex of each hull, or None."""
    owners: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The state that each vertex belongs to."""
    oracles: Mapping[int, Oracle] = field(default_factory=dict)

    @classmethod
    def of_intervals(cls, rows: Rows, anywhere: Floats | None = None) -> RowSets:
        if anywhere is not None:
            return cls.around(rows, PooledIntervals, anywhere)
        return cls(base=rows, kinds=np.zeros(rows.n_nodes, np.uint8), sizes=np.zeros(rows.n_nodes))

    @classmethod
    def around(cls, rows: Rows, kind: type[Kind], sizes: Floats) -> RowSets:
        """Sets of a kind that has a size. A row that it would not widen stays as it is."""
        base, own = kind.around(rows, sizes)
        code = KINDS.index(kind) if own.any() else 0
        return cls(base=base, kinds=(own * code).astype(np.uint8), sizes=sizes * own)

    @classmethod
    def of_hulls(cls, vertices: Any, owners: Ints, oracles: Mapping[int, Oracle] | None = None) -> RowSets:
        """Hulls and oracles. The states that have neither are left to `mixed`."""
        size, nothing, oracles = vertices.shape[1], np.empty(0), oracles or {}
        kinds, codes = np.zeros(size, np.uint8), {kind.oracle_type: code for code, kind in enumerate(KINDS)}
        kinds[owners], kinds[list(oracles)] = KINDS.index(Hulls), [codes[type(each)] for each in oracles.values()]
        base = interval_rows(size, owners[:0], owners[:0], nothing, nothing)
        return cls(base=base, kinds=kinds, sizes=np.zeros(size), vertices=vertices, owners=owners, oracles=oracles)

    @classmethod
    def stacked(cls, parts: Sequence[RowSets]) -> RowSets:
        """The sets of several parts over the same states, one part after the other."""
        firsts = np.cumsum([0, *(len(part.kinds) for part in parts)])
        placed = list(zip(firsts.tolist(), parts, strict=False))
        hulls = [part.vertices for part in parts if len(part.owners)]
        return cls(
            base=stacked([part.base for part in parts]),
            kinds=np.concatenate([part.kinds for part in parts]),
            sizes=np.concatenate([part.sizes for part in parts]),
            vertices=sparse.vstack(hulls, format="csr") if hulls else None,
            owners=np.concatenate([first + part.owners for first, part in placed]),
            oracles={first + row: oracle for first, part in placed for row, oracle in part.oracles.items()},
        )

    def taken(self, rows: Ints, **table: Any) -> RowSets:
        """Some different rows, in that order. `table` sets fields of their `base`."""
        place = np.full(len(self.kinds), -1)
        place[rows] = np.arange(len(rows))
        kept = place[self.owners] >= 0
        return RowSets(
            base=self.base.taken(rows)._replace(**table),
            kinds=self.kinds[rows],
            sizes=self.sizes[rows],
            vertices=self.vertices[kept] if kept.any() else None,
            owners=place[self.owners[kept]],
            oracles={int(place[row]): oracle for row, oracle in self.oracles.items() if place[row] >= 0},
        )

    def kind(self, state: int) -> type[Kind]:
        return KINDS[self.kinds[state]]

    def stated(self, state: int) -> Stated:
        base, outflow = self.base, None
        entries = slice(base.indptr[state], base.indptr[state + 1])
        to, lower, upper = base.indices[entries], base.lower[entries], base.upper[entries]
        if any(tails := base.loop_tails[state].tolist()):
            loop = to.tolist().index(loop_of(base, state))
            outflow = [float(1 - upper[loop] - tails[1]), float(1 - lower[loop] - tails[0])]
        return Stated(
            to=to,
            lower=lower,
            upper=upper,
            outflow=outflow,
            size=float(self.sizes[state]),
            vertices=self._vertices_by_state.get(state, ()),
            oracle=self.oracles.get(state),
        )

    def is_precise(self) -> bool:
        return not self.kinds.any() and self.base.is_precise()

    @cached_property
    def has_one_member_each(self) -> bool:
        """Whether they are precise, apart from a controller's choices."""
        return not self.kinds.any() and self.base.has_one_member_each()

    def n_entries(self) -> int:
        """A measure of the work that a step takes."""
        return len(self.table.indices)

    def mixed(self, other: RowSets, states: Mask) -> RowSets:
        """These sets, with the other's for `states`."""
        theirs, sources = other.base, other.base.sources()
        taken = states[sources]
        edges = Edges(sources[taken], theirs.indices[taken], theirs.lower[taken], theirs.upper[taken])
        base = self.base.rewired(edges, states)
        base.loop_tails[states] = theirs.loop_tails[states]
        hulls = [(sets, keep[sets.owners]) for sets, keep in ((self, ~states), (other, states)) if len(sets.owners)]
        oracles = {state: oracle for state, oracle in self.oracles.items() if not states[state]}
        oracles |= {state: oracle for state, oracle in other.oracles.items() if states[state]}
        kinds, sizes = np.where(states, other.kinds, self.kinds), np.where(states, other.sizes, self.sizes)
        mixed = RowSets(base=base, kinds=kinds, sizes=sizes, oracles=oracles)
        if not hulls:
            return mixed
        vertices = sparse.vstack([sets.vertices[keep] for sets, keep in hulls], format="csr")
        return replace(mixed, vertices=vertices, owners=np.concatenate([sets.owners[keep] for sets, keep in hulls]))

    @cached_property
    def table(self) -> Rows:
        """The table, in which an oracle stands for just one of its members."""
        members = {
            state: [best_of_all(oracle, [Fraction(0)] * len(oracle.successors))]
            for state, oracle in self.oracles.items()
        }
        return self.table_with(members)

    def table_with(self, members: Members) -> Rows:
        """The table, in which each oracle stands for the hull of these members."""
        return self._hulls_of(members)._written_into(self._own_table) if members else self._own_table

    def with_hulls(self, members: Members) -> RowSets:
        """These sets, with the hulls of some members in place of their oracles."""
        hulls = self._hulls_of(members)
        return self.mixed(hulls, hulls.kinds > 0)

    def with_vertices(self) -> RowSets:
        """With the hull of its vertices in place of each oracle that can list them."""
        vertices = {state: found for state in self.oracles if (found := self.kind(state).vertices(self.stated(state)))}
        return self.with_hulls(vertices) if vertices else self

    def without_oracles(self) -> RowSets:
        """For the questions that do not consult oracles."""
        if (listed := self.with_vertices()).oracles:
            raise InputError(
                "This question takes no optimiser, and constraints on up to about 10 entries. Give a Hull instead."
            )
        return listed

    def _hulls_of(self, members: Members) -> RowSets:
        owners = np.array([state for state, found in members.items() for _ in found])
        targets = [self.oracles[state].successors for state in owners.tolist()]
        # Each mass has one rounding, and underflow must not cut an edge.
        masses = [float(mass) or TINIEST * bool(mass) for found in members.values() for row in found for mass in row]
        vertex = np.repeat(np.arange(len(owners)), list(map(len, targets)))
        vertices = sparse.csr_array((masses, (vertex, np.concatenate(targets))), (len(owners), len(self.kinds)))
        hulls = RowSets.of_hulls(vertices, owners)
        return replace(
            hulls, base=hulls.base._replace(depth=self.base.depth), vertices=vertices[:, : self.base.n_states]
        )

    @cached_property
    def _vertices_by_state(self) -> dict[int, list[tuple[Ints, Floats]]]:
        found = defaultdict(list)
        for vertex, owner in enumerate(self.owners.tolist()):
            entries = slice(*self.vertices.indptr[vertex : vertex + 2])
            found[owner].append((self.vertices.indices[entries], self.vertices.data[entries]))
        return found

    @cached_property
    def _own_table(self) -> Rows:
        """The table, in which the rows of oracles are empty."""
        return self._written_into(self.base)

    def _written_into(self, rows: Rows) -> Rows:
        for code in np.flatnonzero(np.bincount(self.kinds)).tolist():
            kind = KINDS[code]
            assert kind.compiled is None or code in COMPILED, "a compiled kind must be in the registry at import"
            # A step takes the helpers of one kind only, so neither depths nor roundings add up.
            own = kind.translated(rows._replace(depth=0), self, self.kinds == code)
            roundings = max(rows.mass_roundings, kind.mass_roundings)
            assert roundings <= MOST_MASS_ROUNDINGS
            rows = own._replace(depth=max(rows.depth, self.base.depth + own.depth), mass_roundings=roundings)
        return rows

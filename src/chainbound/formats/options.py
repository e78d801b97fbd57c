"""The options that a reader was given. None is ever ignored."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.chain.model import Chain
from chainbound.chain.sequences import Counts
from chainbound.errors import InputError, listing
from chainbound.formats.choices import Wanted
from chainbound.numerics.arrays import Mask
from chainbound.states.space import StateSpace

_SPELLINGS = {"kind": "as", "parameters": "parameter"}


def flag(name: str) -> str:
    """An option as the command and as Python spell it."""
    return f"--{_SPELLINGS.get(name, name.replace('_', '-'))} ({name}= in Python)"


class Options:
    def __init__(self, wanted: Wanted = Wanted.CHAIN, /, **given: Any) -> None:
        self.wanted = wanted
        self._given = {name: value for name, value in given.items() if value is not None}
        self._unused = set(self._given)

    def peek(self, name: str) -> Any:
        return self._given.get(name)

    def take(self, name: str, choices: Sequence[object] = ()) -> Any:
        self._unused.discard(name)
        value = self._given.get(name)
        if choices and value not in (None, *choices):
            raise InputError(f"{flag(name)} is {value!r}. Give one of {', '.join(map(str, choices))}.")
        return value

    def changed(self, **given: Any) -> Options:
        """With some other values. What is taken of it is taken of these too."""
        other = copy(self)
        other._given = self._given | given
        return other

    def is_unused(self, name: str) -> bool:
        return name in self._unused

    def take_as(self, other: Options) -> None:
        """Take what a copy in another process has taken."""
        self._unused &= other._unused

    def chain_from_counts(
        self, counts: Any, names: Sequence[Hashable], absorbing: Sequence[Hashable] = (), **more: Any
    ) -> Chain:
        """`absorbing` adds to the user's, and the user's options override `more`."""
        space, declared = StateSpace(len(names), names), self.take("absorbing")
        ends = space.mask(list(absorbing)) | space.mask(() if declared is None else declared)
        if self.peek("kind") == "weights":
            return _in_proportion(counts, names, ends, more.get("labels"))
        return Chain.from_counts(counts, names, absorbing=ends, **more | self.for_counts(names))

    def for_counts(self, names: Sequence[Hashable]) -> dict[str, Any]:
        """Those for `from_counts`, but for the absorbing states."""
        return self.for_cells() | ({} if (allowed := self.allowed_among(names)) is None else {"allowed": allowed})

    def for_cells(self) -> dict[str, Any]:
        """Those that say which interval a count gives."""
        return {name: value for name in ("confidence", "unseen", "dirichlet") if (value := self.take(name)) is not None}

    def allowed_among(self, names: Sequence[Hashable]) -> Any:
        allowed = self.take("allowed")
        return _pattern(allowed, names) if isinstance(allowed, Counts) else allowed

    def refuse_unused(self) -> None:
        for name in sorted(self._unused):
            raise InputError(f"{flag(name)} does not apply to this file. Leave it out.")


def _in_proportion(amounts: Any, names: Sequence[Hashable], absorbing: Mask, labels: Any) -> Chain:
    """Each row divided by its sum. A state without any amount absorbs, as one without probabilities does."""
    amounts = sparse.coo_array(amounts)
    sums = amounts.sum(axis=1)
    if (left := absorbing & (sums > amounts.diagonal())).any():
        raise InputError(f"Some amount leaves {names[left.argmax()]!r}, so it cannot be declared absorbing.")
    if not np.isfinite(sums).all() or (amounts.data < 0).any():
        raise InputError("Some weights are negative, or too large to add up. Give amounts of at least 0.")
    shares = sparse.csr_array((amounts.data / np.where(sums > 0, sums, 1)[amounts.row], amounts.coords), amounts.shape)
    chain = Chain.from_matrix(shares + sparse.diags_array(1.0 * (sums == 0)), names, labels=labels)
    empty = [names[at] for at in np.flatnonzero((sums == 0) & ~absorbing).tolist()]
    notes = (f"States without a row absorb: {listing(empty)}.",) * bool(empty)
    return replace(chain, description="weights, each row divided by its sum; no confidence is claimed", notes=notes)


def _pattern(allowed: Counts, names: Sequence[Hashable]) -> Any:
    space = StateSpace(len(allowed.states), allowed.states)
    order = [space.index(str(name)) for name in names]
    return allowed.counts.tocsr()[order][:, order]

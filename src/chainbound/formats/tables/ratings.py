"""A column for ratings that were withdrawn. What becomes of them is the user's to say."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.chain.counts import MAX_CELLS
from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.formats.options import Options, flag
from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import DOWN, UP, outward

_NOT_RATED = {"nr", "wr", "wd", "notrated", "nonrated", "unrated", "withdrawn", "withdrawal", "ratingwithdrawn"}
_NOTES = {
    "absorb": "absorbs",
    "spread": "is spread over the other states, pro rata",
    "anywhere": "may go to any other state",
}


def learned(counts: Any, names: Sequence[Hashable], options: Options, absorbing: Sequence[Hashable] = ()) -> Chain:
    """The chain from counts, with a not-rated state handled as the user says."""
    counts = sparse.csr_array(counts)
    at, choice = _choice(names, counts.sum(axis=1) > counts.diagonal(), options)
    if choice is None:
        return options.chain_from_counts(counts, names, absorbing)
    others = np.arange(len(names)) != at
    if choice == "spread":
        chain = options.chain_from_counts(counts[others][:, others], _without(names, at), absorbing)
    else:
        chain = options.chain_from_counts(sparse.diags_array(1.0 * others) @ counts, names, [names[at], *absorbing])
    return _noted(_anywhere(chain, at) if choice == "anywhere" else chain, names[at], choice)


def adjusted(chain: Chain, options: Options) -> Chain:
    """The same for a chain of probabilities."""
    at, choice = _choice(chain.states, np.diff((chain.nominal or chain.rows).base.indptr) > 1, options)
    if choice is None:
        return chain
    name = chain.states[at]
    if choice == "anywhere":
        return _noted(_anywhere(chain, at), name, choice)

    def changed(rows: Any) -> Chain:
        lower, upper = _dense(replace(chain, rows=rows))
        if choice == "absorb":
            lower[at] = upper[at] = np.arange(len(lower)) == at
            return Chain.from_intervals(lower, upper, chain.states)
        others = np.arange(len(lower)) != at
        if (gone := others & (upper[:, at] >= 1)).any():
            raise InputError(
                f"All of row {chain.states[gone.argmax()]!r} may be {name!r}, so nothing tells how to spread it."
            )
        exact = (lower == upper).all(axis=1)[others, None]
        lower, upper = (
            end[others][:, others]
            / np.where(exact, end[others][:, others].sum(axis=1, keepdims=True), 1 - end[others][:, [at]])
            for end in (lower, upper)
        )
        # Intervals have a rounding in the difference, and one in the quotient.
        lower = np.where(exact, lower, np.maximum(outward(lower, 2, DOWN), 0.0))
        upper = np.minimum(np.where(exact, upper, outward(upper, 2, UP)), 1.0)
        return Chain.from_intervals(lower, upper, _without(chain.states, at))

    nominal = None if chain.nominal is None else changed(chain.nominal).rows
    return _noted(
        replace(changed(chain.rows), nominal=nominal, description=chain.description, notes=chain.notes), name, choice
    )


def _choice(names: Sequence[Hashable], is_left: Mask, options: Options) -> tuple[int, str | None]:
    found = [
        at
        for at, name in enumerate(names)
        if isinstance(name, str)
        and len(name) < 20
        and not name[-1:].isdecimal()
        and re.sub(r"\W|_", "", name.casefold()) in _NOT_RATED
    ]
    if not found:
        return -1, None
    choice, declared = options.take("not_rated", list(_NOTES)), options.peek("absorbing")
    if choice is not None and len(found) > 1:
        raise InputError(f"Both {names[found[0]]!r} and {names[found[1]]!r} mean not rated. Merge them.")
    if (
        choice is None
        and not is_left[found[0]]
        and names[found[0]] not in ([declared] if isinstance(declared, str) else declared or [])
    ):
        raise InputError(
            f"The table does not say what becomes of {names[found[0]]!r}, and that can double a default probability. "
            f"Give {flag('not_rated')}: absorb, spread (pro rata over the other states), or anywhere (bounds for "
            "every case)."
        )
    return found[0], choice


def _anywhere(chain: Chain, at: int) -> Chain:
    (lower, upper), others = _dense(chain), np.arange(len(chain.states)) != at
    unrated = upper[:, [at]]
    upper = np.minimum(np.where(unrated > 0, outward(upper + unrated, 1, UP), upper), 1.0)
    wide = Chain.from_intervals(lower[others][:, others], upper[others][:, others], _without(chain.states, at))
    counts = None if chain.counts is None else chain.counts[others][:, others]
    return replace(wide, description=chain.description, notes=chain.notes, unobserved=chain.unobserved, counts=counts)


def _dense(chain: Chain) -> tuple[Floats, Floats]:
    if len(chain.states) ** 2 > MAX_CELLS:
        raise InputError(
            f"{flag('not_rated')} takes tables of up to {MAX_CELLS:,} cells. Give that state a row instead."
        )
    return chain.lower.toarray(), chain.upper.toarray()


def _without(names: Sequence[Hashable], at: int) -> list[Hashable]:
    return [*names[:at], *names[at + 1 :]]


def _noted(chain: Chain, name: Hashable, choice: str) -> Chain:
    notes = (note.replace(f", {name!r}", "") if note.startswith("States without") else note for note in chain.notes)
    return replace(chain, notes=(*notes, f"{name!r} {_NOTES[choice]}."))

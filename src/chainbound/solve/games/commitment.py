"""A side *commits* to a strategy by keeping exactly the edges that it uses. That only narrows its sets."""

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import TINIEST
from chainbound.rows.kinds.helpers import as_enclosures, enclosing, enclosure_roundings
from chainbound.rows.kinds.registry import IS_EXACT, KINDS
from chainbound.rows.table import CHOICE, Rows

_KEPT = 2.0**-10
"""The share of its mass that an edge must keep. Any would do, and a small one leaves room to tune the rest."""


def committed_to(rows: Rows, nodes: Mask, masses: Floats, *, roughly: bool = False) -> Rows:
    """The `nodes` lose the edges that could vanish and have no mass, and can no longer give up the others.

    A ball's optimiser heeds no lower bound, and may close a loop on its way to the best member. So these masses take
    the ball's place where they are surely a member, or `roughly` in any ball. Only proposals may rest on that.
    """
    sources = rows.sources()
    may_vanish = nodes[sources] & (rows.lower == 0)
    dropped = may_vanish & (masses == 0)
    tails = rows.loop_tails.copy()
    tails[sources[dropped & (rows.indices == rows.loop_targets()[sources])]] = 0.0
    least = np.minimum(np.maximum(_KEPT * masses, TINIEST * (masses > 0)), rows.upper)
    balls = np.logical_or.reduceat(may_vanish, rows.indptr[:-1]) & ~np.isin(rows.kinds, (0, CHOICE))
    rows = rows._replace(lower=np.where(may_vanish, least, rows.lower), upper=rows.upper * ~dropped, loop_tails=tails)
    pinned = balls & (roughly | IS_EXACT[rows.kinds])
    return _pinned(rows, pinned, masses) if pinned.any() else rows


def _pinned(rows: Rows, nodes: Mask, masses: Floats) -> Rows:
    sources, roundings = rows.sources(), max(KINDS[code].mass_roundings for code in np.unique(rows.kinds[nodes]))
    member, own = enclosing(sources, rows.indices, masses, roundings), nodes[sources]
    return as_enclosures(rows, np.flatnonzero(nodes))._replace(
        lower=np.where(own, member.lower, rows.lower),
        upper=np.where(own, member.upper, rows.upper),
        kinds=rows.kinds * ~nodes,
        mass_roundings=max(rows.mass_roundings, enclosure_roundings(roundings)),
    )

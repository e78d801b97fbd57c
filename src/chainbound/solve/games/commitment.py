"""A side *commits* to a strategy by keeping exactly the edges that it uses. That only narrows its sets."""

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import TINIEST
from chainbound.rows.kinds.helpers import as_enclosures, enclosing, enclosure_roundings
from chainbound.rows.kinds.registry import KINDS
from chainbound.rows.kinds.variation import TotalVariation
from chainbound.rows.table import Rows

_KEPT = (
    2.0**-10
)  # the share of its mass that an edge must keep. Any share would do, and a small one leaves room to tune.


def committed_to(rows: Rows, nodes: Mask, masses: Floats) -> Rows:
    """The `nodes` lose the edges that could vanish and have no mass, and can no longer give up the others."""
    sources = rows.sources()
    may_vanish = nodes[sources] & (rows.lower == 0)
    dropped = may_vanish & (masses == 0)
    tails = rows.loop_tails.copy()
    tails[sources[dropped & (rows.indices == rows.loop_targets()[sources])]] = 0.0
    least = np.minimum(np.maximum(_KEPT * masses, TINIEST * (masses > 0)), rows.upper)
    lower, upper = np.where(may_vanish, least, rows.lower), rows.upper * ~dropped
    is_pinned = (rows.kinds == KINDS.index(TotalVariation)) & np.logical_or.reduceat(may_vanish, rows.indptr[:-1])
    return _pinned(rows._replace(lower=lower, upper=upper, loop_tails=tails), is_pinned, masses)


def _pinned(rows: Rows, nodes: Mask, masses: Floats) -> Rows:
    """A ball's optimiser heeds no lower bound. So where its members are exact, one of them takes its place."""
    if not nodes.any():
        return rows
    sources, roundings = rows.sources(), TotalVariation.mass_roundings
    member, own = enclosing(sources, rows.indices, masses, roundings), nodes[sources]
    return as_enclosures(rows, np.flatnonzero(nodes))._replace(
        lower=np.where(own, member.lower, rows.lower),
        upper=np.where(own, member.upper, rows.upper),
        kinds=rows.kinds * ~nodes,
        mass_roundings=max(rows.mass_roundings, enclosure_roundings(roundings)),
    )

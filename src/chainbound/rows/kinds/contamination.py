"""Contaminated rows: a fixed share of the mass may go anywhere."""

from typing import TYPE_CHECKING

import numpy as np

from chainbound.numerics.arrays import Floats, Mask
from chainbound.numerics.rounding import UNDERFLOW
from chainbound.rows.intervals import SETTLING_ROUNDINGS
from chainbound.rows.kinds.base import Stated, is_between
from chainbound.rows.kinds.helpers import as_enclosures, enclosing, enclosure_roundings, joined, with_hub
from chainbound.rows.kinds.neighbourhood import Neighbourhood
from chainbound.rows.table import Rows

if TYPE_CHECKING:
    from chainbound.rows.sets import RowSets

_ROUNDINGS = SETTLING_ROUNDINGS + 2  # of the nominal mass, of 1 - size, and of their product


class Contamination(Neighbourhood):
    """Each row is (1 - size) times the nominal one, plus size times any distribution over all states."""

    name, largest = "contamination", 1.0
    mass_roundings = enclosure_roundings(_ROUNDINGS)

    @classmethod
    def can_widen(cls, nominal: Rows) -> Mask:
        """All but the absorbing states."""
        return super().can_widen(nominal) | (nominal.indices[nominal.indptr[:-1]] != nominal.loop_targets())

    @classmethod
    def translated(cls, rows: Rows, sets: RowSets, states: Mask) -> Rows:
        nodes, senders, sources = rows.padded(states, False), np.flatnonzero(states), rows.sources()
        own, kept = nodes[sources], 1 - sets.sizes
        sources, targets, nominal = sources[own], rows.indices[own], rows.upper[own]
        # A row with a product that may underflow goes on a helper, so that the product is never formed.
        faint = np.unique(sources[(nominal * kept[sources] < UNDERFLOW) & (nominal > 0) & (kept[sources] > 0)])
        moved = np.isin(sources, faint)
        direct = enclosing(sources[~moved], targets[~moved], (nominal * kept[sources])[~moved], _ROUNDINGS)
        rows = rows.rewired(direct, nodes)
        if len(faint):
            helpers = rows.n_nodes + np.arange(len(faint))
            onward = enclosing(helpers[faint.searchsorted(sources[moved])], targets[moved], nominal[moved], _ROUNDINGS)
            rows = rows.with_helpers(faint, joined(enclosing(faint, helpers, kept[faint], _ROUNDINGS), onward))
            rows = as_enclosures(rows, helpers)
        return with_hub(as_enclosures(rows, senders), senders, sets.sizes[senders], sets.sizes[senders])

    @classmethod
    def contains(cls, stated: Stated, row: Floats) -> bool:
        return is_between((1 - stated.size) * stated.lower, row[stated.to], 1.0)

"""Rows that the records reject, widened until they hold each context's confidence box.

The bounds hold for any process whose steps come from the rows' sets, so they then survive that memory or drift.
"""

from dataclasses import replace

import numpy as np

from chainbound.analysis.records.tests import ContextTest, pooled, split_counts, tests_of
from chainbound.arguments.matrices import Entries
from chainbound.chain.counts import cell_interval
from chainbound.chain.intervals import checked_rows
from chainbound.chain.model import Chain
from chainbound.errors import listing
from chainbound.rows.sets import RowSets


def widened(chain: Chain, confidence: float, dirichlet: float | None) -> Chain:
    """The chain itself, if its records reject no row."""
    split = split_counts(chain)
    failed = [test for test in tests_of(chain, split) if test.rejected]
    faults = {test.depends_on: test.rejected + test.doubtful for test in failed}
    if not faults:
        return chain
    base, size = chain.rows.base, len(chain.states)
    sources, widths, masks = base.sources(), np.diff(base.indptr), [chain.mask(list(rows)) for rows in faults.values()]
    parts = [
        pooled(split[kind].where(mask[split[kind].sources]), kind) for kind, mask in zip(faults, masks, strict=True)
    ]
    rows_of = [part.sources[np.diff(part.contexts, prepend=-1) > 0] for part in parts]  # that of each context
    # The contexts' cells and the chain's share the chance of a miss equally.
    n_cells = len(sources) + sum(int(widths[rows].sum()) for rows in rows_of)
    interval = cell_interval((1 - confidence) / (2 * n_cells), dirichlet)

    lower, upper, anywhere = base.lower.copy(), base.upper.copy(), chain.rows.sizes.copy()
    keys = sources.astype(np.int64) * size + base.indices
    for part, rows in zip(parts, rows_of, strict=True):
        totals, cells = np.bincount(part.contexts, part.counts), keys.searchsorted(part.sources * size + part.targets)
        least, most = interval(part.counts, totals[part.contexts])
        np.minimum.at(lower, cells, least)
        np.maximum.at(upper, cells, most)
        fewest = np.full(size, np.inf)
        np.minimum.at(fewest, rows, totals)
        unseen = np.bincount(cells, minlength=len(keys)) < np.bincount(rows, minlength=size)[sources]  # in some context
        lower[unseen] = 0.0
        upper[unseen] = np.maximum(upper[unseen], interval(np.zeros(unseen.sum()), fewest[sources[unseen]])[1])
        # The bound on the mass of all unseen moves is 1 - c^(1 / steps).
        steps = np.bincount(part.sources, part.counts, size)
        anywhere = np.maximum(anywhere, 1 - (1 - chain.rows.sizes) ** (steps / fewest))

    entries = Entries(size, sources, base.indices, lower)
    wider = checked_rows(entries, entries._replace(values=upper), chain.states)
    at_fault = np.logical_or.reduce(masks)
    return replace(
        chain,
        rows=chain.rows.mixed(RowSets.of_intervals(wider, anywhere), at_fault),
        totals=None,
        widened=tuple(chain.states[at] for at in np.flatnonzero(at_fault).tolist()),
        description=f"{chain.description}; widened",
        notes=(*chain.notes, _note(failed)),
    )


def _note(failed: list[ContextTest]) -> str:
    kinds: dict[str, list[str]] = {}
    for test in failed:
        rows = listing(test.rejected) + f" (and perhaps {listing(test.doubtful)})" * bool(test.doubtful)
        kinds.setdefault(rows, []).append(test.depends_on)
    reasons = "; ".join(f"the step from {rows} depends on {' and '.join(own)}" for rows, own in kinds.items())
    return f"Some rows are widened, since {reasons}. --assume markov turns this off."

"""The one search on the graph, beside SciPy's components and a plain closure."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path

from chainbound.rows.table import interval_rows
from chainbound.solve.graph.components import components, outlook


def graphs():
    """Rows with some entries that are no edges, the moving nodes, and the edges from those."""
    rng = np.random.default_rng(0)
    for _ in range(200):
        size = rng.integers(1, 25)
        entries = (rng.random((size, size)) < rng.choice([0.5, 1.5]) / size) | np.eye(size, dtype=bool)[
            rng.integers(size, size=size)
        ]
        edges, moving = entries & (rng.random((size, size)) < rng.choice([0.9, 1])), rng.random(size) < 0.85
        sources, targets = np.nonzero(entries)
        masses = 1.0 * edges[sources, targets]
        yield interval_rows(size, sources, targets, masses, masses), moving, edges & moving[:, None], rng


def test_components_come_after_those_that_they_reach_and_every_cycle_passes_a_cut():
    for rows, moving, edges, _ in graphs():
        label, order, starts, cuts = components(rows, moving)
        expected = connected_components(sparse.csr_array(edges), connection="strong")[1][moving]
        assert np.array_equal(label[moving][:, None] == label[moving], expected[:, None] == expected)
        assert sorted(order) == np.flatnonzero(moving).tolist()
        assert np.array_equal(label[order], np.repeat(np.arange(len(starts) - 1), np.diff(starts)))
        assert (label[~moving] == -1).all()
        sources, targets = np.nonzero(edges[np.ix_(order, order)])
        assert (label[order[targets]] <= label[order[sources]]).all()
        assert set(np.flatnonzero(cuts)) == set(targets[targets >= sources])
        assert np.array_equal(cuts[starts[1:] - 1], np.bincount(label[order], cuts, len(starts) - 1) > 0)


def test_what_each_node_reaches():
    for rows, moving, edges, rng in graphs():
        reaches, sets = np.isfinite(shortest_path(sparse.csr_array(edges))), rng.random((2, len(moving))) < 0.2
        is_end = (reaches <= reaches.T).all(axis=1)
        for found, members in zip(outlook(rows, moving, *sets)[1:], sets, strict=True):
            assert np.array_equal(found.ever, reaches @ members)
            assert np.array_equal(found.in_the_end, reaches @ (members & is_end))


@pytest.mark.parametrize("share", [0.5, 1])
def test_some_components_in_the_users_order(share):
    for rows, moving, _, rng in graphs():
        every = components(rows, moving)
        kept = moving & (rng.random(len(moving)) < share)[every.label]
        some = every.among(kept).in_rising_order()
        parts = [part.tolist() for part in np.split(every.order, every.starts[1:-1]) if part.size and kept[part[0]]]
        assert some.order.tolist() == [node for part in parts for node in sorted(part)]
        assert np.diff(some.starts).tolist() == list(map(len, parts))

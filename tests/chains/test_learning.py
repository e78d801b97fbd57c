"""The imprecise Dirichlet model, masks, and counts over very many states."""

import numpy as np
import pytest
from scipy import sparse

import chainbound as cb


def test_the_imprecise_dirichlet_model():
    chain = cb.Chain.from_counts([[6, 1.5, 0], [0, 0, 0], [0, 0, 4]], dirichlet=2.5, allowed=np.triu(np.ones((3, 3))))
    assert chain.lower.toarray() == pytest.approx(np.array([[0.6, 0.15, 0], [0, 0, 0], [0, 0, 1]]))
    assert chain.upper.toarray() == pytest.approx(np.array([[0.85, 0.4, 0.25], [0, 1, 1], [0, 0, 1]]))


def test_a_count_that_is_not_allowed():
    with pytest.raises(cb.InputError, match=r"from 0 to 1 is 1.*not allowed"):
        cb.Chain.from_counts([[1, 1], [0, 1]], allowed=np.eye(2))


@pytest.mark.parametrize("dirichlet", [None, 2])
def test_pooled_rows_are_verified_and_saved(monkeypatch, tmp_path, dirichlet):
    counts = [[900, 100, 0, 0], [0, 50, 50, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    exact = cb.hitting_probability(cb.Chain.from_counts(counts, dirichlet=dirichlet), 3, within=3)
    monkeypatch.setattr("chainbound.chain.counts.MAX_CELLS", 0)
    cb.write_chain(cb.Chain.from_counts(counts, dirichlet=dirichlet), tmp_path / "m.json")
    chain = cb.read_chain(tmp_path / "m.json")
    pooled = cb.hitting_probability(chain, 3, within=3)
    assert "pooled" in chain.description
    assert (pooled.upper >= exact.upper * (1 - 1e-9)).all()
    assert dirichlet is None or pooled.upper == pytest.approx(exact.upper)
    assert all(map(cb.verify, (pooled, cb.hitting_time(chain, 3), cb.hitting_probability(chain, 1))))


def test_a_hundred_thousand_states():
    n, rng = 100_000, np.random.default_rng(0)
    sources, targets = np.repeat(np.arange(n), 3), rng.integers(n, size=(n, 3))
    targets[:, 0] = 0
    chain = cb.Chain.from_counts(sparse.coo_array((np.full(3 * n, 1000), (sources, targets.ravel()))))
    bounds = cb.hitting_time(chain, 0)
    assert 2 < bounds[1][0] < bounds.estimate[1] < bounds[1][1] < 4
    assert len(chain.rows.table.indices) < 6 * n

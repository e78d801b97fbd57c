"""Chains from matrices and counts, and what is said about bad input."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import binom

import chainbound as cb

MATRIX = [[0.5, 0.3, 0.2], [0, 0.9, 0.1], [0, 0, 1]]
NAMES = ["NA", "01", "é"]


@pytest.mark.parametrize("form", [list, np.array, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_any_kind_of_matrix(form):
    chain = cb.Chain.from_matrix(form(MATRIX), NAMES)
    assert cb.hitting_time(chain, "é").estimate == pytest.approx([8, 10, 0])


def test_a_frame_is_aligned_by_name():
    chain = cb.Chain.from_matrix(pd.DataFrame(MATRIX, NAMES, NAMES)[NAMES[::-1]])
    assert list(chain.states) == NAMES
    assert chain.upper.toarray().tolist() == MATRIX


def test_later_changes_to_the_input_do_not_reach_the_chain():
    matrix = sparse.csr_array(MATRIX)
    chain = cb.Chain.from_matrix(matrix)
    matrix.data[:] = 0
    assert chain.upper.toarray().tolist() == MATRIX


@pytest.mark.parametrize("target", ["é", "dead", ["é"], {"dead"}, [False, False, True], np.arange(3) == 2])
def test_ways_to_name_a_target(target):
    chain = cb.Chain.from_matrix(MATRIX, NAMES, labels={"dead": "é"})
    assert chain.mask(target).tolist() == [False, False, True]


def test_uncertainty_keeps_zeros_and_absorbing_states():
    relative = cb.Chain.from_matrix(MATRIX, uncertainty=cb.Relative([0.1, 0, 0.5]))
    assert relative.lower.toarray() == pytest.approx(np.array([[0.45, 0.27, 0.18], *MATRIX[1:]]))
    absolute = cb.Chain.from_matrix(MATRIX, uncertainty=cb.Absolute(0.15))
    assert absolute.upper.toarray() == pytest.approx(np.array([[0.65, 0.45, 0.35], [0, 1, 0.25], [0, 0, 1]]))
    bounds = cb.hitting_time(absolute, 2)
    assert bounds[1] == pytest.approx((4, np.inf))
    assert bounds.estimate[1] == pytest.approx(10)


def test_intervals_have_no_estimate():
    assert cb.hitting_time(cb.Chain.from_intervals(np.zeros((2, 2)), np.ones((2, 2))), 1).estimate is None


def test_count_intervals_leave_the_stated_binomial_tails():
    chain = cb.Chain.from_counts([[7, 3], [20, 30]], confidence=0.9)
    assert binom.sf(2, 10, chain.lower[0, 1]) == pytest.approx(0.1 / 8)
    assert binom.cdf(3, 10, chain.upper[0, 1]) == pytest.approx(0.1 / 8)


def test_count_intervals_cover_all_cells_at_once():
    rng, truth = np.random.default_rng(0), np.array([[0.9, 0.09, 0.01], [0.3, 0.3, 0.4], [0.02, 0.18, 0.8]])
    chains = [cb.Chain.from_counts(rng.multinomial(60, truth), confidence=0.8) for _ in range(300)]
    assert np.mean([((c.lower.toarray() <= truth) & (truth <= c.upper.toarray())).all() for c in chains]) >= 0.8


def test_unseen_transitions_can_be_ruled_out():
    assert cb.Chain.from_counts([[5, 0], [1, 1]], unseen="impossible").upper[0, 1] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.Chain.from_matrix([[0.5, 0.4], [0.2, 0.8]], "ab"), "row 'a' sum to 0.9"),
        (lambda: cb.Chain.from_matrix([[1.5, -0.5], [0, 1]], "ab"), "from 'a' to 'a' is 1.5"),
        (lambda: cb.Chain.from_matrix([[np.nan, 1], [0, 1]]), "is nan"),
        (lambda: cb.Chain.from_matrix([[0, 1], [0, 0]]), "self-loop of 1"),
        (lambda: cb.Chain.from_matrix([[1, 0]]), r"shape \(1, 2\)"),
        (lambda: cb.Chain.from_matrix([[1, 0], [1]]), "all of one length"),
        (lambda: cb.Chain.from_matrix(MATRIX, "ab"), "2 names for 3 states"),
        (lambda: cb.Chain.from_matrix(MATRIX, "aab"), "'a' stands for several"),
        (lambda: cb.Chain.from_matrix(MATRIX, uncertainty=0.1), "Say its kind"),
        (lambda: cb.Chain.from_matrix(MATRIX, uncertainty=cb.Relative([0.1])), "1 sizes for 3 states"),
        (lambda: cb.Relative(-1), "at least 0"),
        (lambda: cb.Chain.from_intervals([[0.6, 0.4], [0, 1]], [[0.5, 0.6], [0, 1]]), "below its upper bound"),
        (lambda: cb.Chain.from_counts([[1, -1], [0, 1]]), "is -1"),
        (lambda: cb.Chain.from_counts([[1, 1], [0, 1]], confidence=95), "confidence is 95"),
        (lambda: cb.Chain.from_counts([[1, 1], [0, 1]], absorbing=0), "seen to leave"),
        (lambda: cb.hitting_time(cb.Chain.from_matrix(MATRIX, ["up", "worn", "down"]), "Down"), "Did you mean 'down'"),
        (lambda: cb.hitting_time(cb.Chain.from_matrix(MATRIX), -1), "no state or label -1"),
        (lambda: cb.hitting_time(cb.Chain.from_matrix(MATRIX), [True, False]), "2 entries for 3 states"),
        (lambda: cb.hitting_time(cb.Chain.from_matrix(MATRIX), 2, tolerance=0), "tolerance is 0"),
        (lambda: cb.hitting_probability(cb.Chain.from_matrix(MATRIX), 2, within=1.5), "limit is 1.5"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()

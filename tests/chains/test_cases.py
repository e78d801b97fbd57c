"""Small inputs that other tools get wrong."""

from math import inf

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import chainbound as cb
from models import chain_of

C1 = "a: a[.2,.5] G[.1,.4] X[.2,.6]"


def close(*values):
    return approx(values, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("rows", "probability", "time"),
    [
        pytest.param([C1], (1 / 7, 2 / 3), (inf, inf), id="C1"),
        pytest.param(["a: a[.5,1] G[0,.5]"], (0, 1), (2, inf), id="C2"),
        pytest.param(["a: a[0,.75] G[.25,.5] X[0,.25]"], (1 / 2, 1), (2, inf), id="C3"),
        pytest.param(["a: G[1,1] X[0,.5]"], (1, 1), (1, 1), id="C4"),
        pytest.param(["a: a[.999997,.999998] G[1e-6,2e-6] X[1e-6,2e-6]"], (1 / 3, 2 / 3), (inf, inf), id="C5"),
        pytest.param(
            ["a: b[2e-5,4e-5] a[0,1]", "b: a[.1,.2] G[1e-5,2e-5] b[0,1]"], (1, 1), (1.25075e8, 1.00015e9), id="C6"
        ),
        pytest.param(
            ["a: b 2e-12 a .999999999998", "b: a .1 G 1e-12 b .899999999999"], (1, 1), [5.00000000015e22] * 2, id="C7"
        ),
        pytest.param(["a: G 1e-17 X 3e-17 a 1"], (1 / 4, 1 / 4), (inf, inf), id="C9"),
        pytest.param(["a: b[0,1] X[0,.5] G[0,.5]", "b: a[1,1]"], (0, 1), (3, inf), id="C13"),
    ],
)
def test_probability_and_time(rows, probability, time):
    chain = chain_of(*rows)
    assert cb.hitting_probability(chain, "G")["a"] == close(*probability)
    assert cb.hitting_time(chain, "G")["a"] == close(*time)


def test_c1_with_a_step_limit_and_two_targets():
    assert cb.hitting_probability(chain_of(C1), "G", within=2)["a"] == close(0.13, 0.56)
    assert cb.hitting_time(chain_of(C1), {"G", "X"})["a"] == close(5 / 4, 2)


def test_c10_an_empty_row_set_is_refused():
    with pytest.raises(ValueError, match=r"lower bounds of row 'a' sum to 1\.2"):
        chain_of("a: G[.6,.7] X[.6,.7]")


def test_c11_a_reducible_chain():
    chain = cb.Chain.from_matrix([[0.5, 0.5, 0], [0, 0.75, 0.25], [0, 0, 1]])
    assert cb.hitting_time(chain, 1)[0] == close(2, 2)
    assert cb.hitting_time(chain, 2)[0] == close(6, 6)
    assert cb.hitting_time(chain, 1)[2] == (inf, inf)


def test_c12_steps_are_not_off_by_one():
    chain = chain_of("a: G[.25,.75] X[.25,.75]")
    assert cb.hitting_probability(chain, "G", within=0)["a"] == (0, 0)
    assert cb.hitting_probability(chain, "G", within=1)["a"] == close(0.25, 0.75)


def test_c14_an_unseen_transition_stays_possible():
    chain = cb.Chain.from_counts([[20, 0], [0, 0]], ["a", "G"])
    lower, upper = cb.hitting_probability(chain, "G", within=1)["a"]
    assert lower == 0
    assert upper >= 0.139
    assert cb.hitting_time(chain, "G")["a"][1] == inf


def test_c15_a_state_without_counts_may_go_anywhere():
    counts, names = [[50, 10, 1], [0, 0, 0], [0, 0, 0]], ["a", "G", "b"]
    chain = cb.Chain.from_counts(counts, names)
    time = cb.hitting_time(chain, "G")
    assert "b" in chain.unobserved
    assert time["a"][0] < inf
    assert np.isnan(time.estimate[0])
    assert cb.hitting_time(cb.Chain.from_counts(counts, names, absorbing="b"), "G")["a"] == (inf, inf)


def test_c16_a_rounded_row_becomes_intervals(write):
    chain = cb.read_chain(write(",a,G,X\na,.33,.33,.33\n"))
    time = cb.hitting_time(chain, ["G", "X"])
    assert time["a"] == approx((1.49254, 1.50376), abs=1e-5)
    assert time.estimate[0] == approx(1.5)
    assert "rounding" in " ".join(chain.notes)


@pytest.mark.parametrize("matrix", [[[0.9, 0], [0.1, 1]], [[0.7, 0.2], [0.3, 0.8]]])
def test_c17_a_transposed_matrix_is_named_as_such(matrix):
    with pytest.raises(ValueError, match=r"columns sum to 1.*transposed"):
        cb.Chain.from_matrix(matrix)


def test_c18_states_keep_their_numbers():
    chain = cb.Chain.from_counts([[0, 1, 0, 0], [0, 8, 2, 0], [0, 2, 6, 2], [0, 0, 2, 8]])
    assert cb.hitting_time(chain, 2).estimate[1] == approx(5, rel=1e-9)

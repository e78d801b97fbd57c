"""Building chains from other sets than intervals, saving them, and the three readings."""

from math import inf

import numpy as np
import pytest
from scipy import sparse

import chainbound as cb
from models import chain_of

ABSORBING = cb.Chain.from_matrix(np.eye(3), "aGX")
HALVES = cb.Chain.from_matrix([[0.5, 0.25, 0.25], [0, 1, 0], [0, 0, 1]], "aGX")
VAGUE = chain_of("a: a[.2,.8] G[0,.5] X[0,.5]")


def test_c2_the_upper_witness_never_hits():
    assert cb.hitting_time(chain_of("a: a[.5,1] G[0,.5]"), "G").witness("upper")[0, 1] == 0


@pytest.mark.parametrize(("more", "probability", "time"), [([], 0.5, inf), ([{"a": 0.5, "G": 0.5}], 1, 2)])
def test_c25_a_hull_with_a_loop(more, probability, time):
    chain = ABSORBING.with_rows({"a": cb.Hull([{"a": 1}, {"G": 0.5, "X": 0.5}, *more])})
    assert cb.hitting_probability(chain, "G")["a"] == pytest.approx((0, probability), rel=1e-9)
    assert cb.hitting_time(chain, "G")["a"] == pytest.approx((time, inf), rel=1e-9)


def test_one_move_at_least_twice_as_likely_as_another():
    chain = chain_of("a: a[.2,.8] G[0,.5] X[.1,.5]").with_rows({"a": cb.Constraint({"G": 1, "X": -2}, at_least=0)})
    assert cb.hitting_probability(chain, "G")["a"] == pytest.approx((2 / 3, 5 / 6), rel=1e-9)


@pytest.mark.parametrize(("stay", "go"), [(0.5, 0.5), (0.3, 0.7), (2 / 3, 1 / 3)])
def test_constraints_that_pin_all_the_mass_leak_none(stay, go):
    pinned = [cb.Constraint({"a": 1}, at_least=stay), cb.Constraint({"G": 1}, at_least=go)]
    time = cb.hitting_time(chain_of("a: a[0,1] G[0,1] X[0,1]").with_rows({"a": pinned}), "G")
    assert time["a"] == pytest.approx((1 / go, 1 / go), rel=1e-9)
    assert cb.verify(time)


def test_uncertainty_keeps_a_tiny_outflow():
    chain = cb.Chain.from_matrix([[1 - 2e-15, 1e-15, 1e-15], [0, 1, 0], [0, 0, 1]], uncertainty=cb.Absolute(5e-16))
    assert cb.hitting_time(chain, [1, 2])[0] == pytest.approx((1 / 2.5e-15, 1 / 1.5e-15), rel=1e-9)


def test_a_nominal_row_just_outside_a_hull_gives_no_estimate():
    chain = cb.Chain.from_matrix([[1 - 1e-10, 1e-10], [0, 1]])
    assert chain.with_rows({0: cb.Hull([[1 - 5e-10, 5e-10], [1 - 9e-10, 9e-10]])}).nominal is None


def test_values_at_the_ends_of_the_doubles():
    chain = HALVES.with_uncertainty(cb.KLDivergence(0.1))
    for size in (1e-320, 1e308):
        assert cb.upper_transition(chain, [size, -size, 0])[0] == pytest.approx(
            size * cb.upper_transition(chain, [1, -1, 0])[0], rel=0.01, abs=0
        )
    with pytest.warns(cb.ToleranceWarning):
        assert cb.expected_value(HALVES, [5e-324, 0, 0], steps=2).upper[0] > 0


def test_constraints_keep_a_tiny_outflow(write):
    chain = cb.read_chain(write(",a,G,X\na,[0.999999999999999996, 0.999999999999999998],[0, 1],[0, 1]\n"))
    time = cb.hitting_time(chain.with_rows({"a": [cb.Constraint({"X": 1}, at_most=0)]}), "G")
    assert time["a"] == pytest.approx((2.5e17, 5e17), rel=1e-9)
    assert cb.verify(time)


def test_the_estimate_stays_only_if_the_nominal_row_does():
    wide = HALVES.with_uncertainty(cb.Absolute(0.2))
    for limit, estimate in ((0.3, pytest.approx([0.5, 1, 0])), (0.2, None)):
        chain = wide.with_rows({"a": cb.Constraint({"G": 1}, at_most=limit)})
        assert estimate == cb.hitting_probability(chain, "G").estimate


def test_contamination_stays_sparse():
    n = 50_000
    path = sparse.csr_array((np.ones(n), (np.arange(n), np.minimum(np.arange(n) + 1, n - 1))))
    bounds = cb.hitting_time(cb.Chain.from_matrix(path, uncertainty=cb.Contamination(1e-5)), n - 1)
    staying = (1 - 1e-5) ** (n - 1)
    assert bounds[0] == pytest.approx(((1 - staying) / 1e-5, (1 / staying - 1) / 1e-5), rel=1e-9)
    assert bounds.witness("upper").nnz <= 2 * n


def test_a_function_of_the_path_can_gain_from_history():
    coin = cb.Chain.from_intervals(np.full((2, 2), 0.25), np.full((2, 2), 0.75))
    assert cb.path_expectation(coin, lambda path: path[1] != path[3], 0, steps=3) == pytest.approx((0.25, 0.75))


def test_where_the_chain_gets_stuck(run, write):
    reach = cb.reachability(chain_of("a: b[0,1] G[0,1]", "b: c[0,1] G[0,1]", "c: b 1", "d: X .5 G .5"), "G")
    assert (reach.stuck_from("a"), reach.stuck_from("d"), reach.stuck_from("G")) == (["b", "c"], ["X"], [])
    assert "stuck in 'X'" in run("hit", write(",a,G,X\na,.5,.25,.25\n"), "--target", "G").stderr


@pytest.mark.parametrize("kind", [cb.Contamination, cb.TotalVariation, cb.KLDivergence])
def test_each_ball_on_the_command_line_and_in_a_file(run, tmp_path, kind):
    chain = HALVES.with_uncertainty(kind(0.05))
    cb.write_chain(HALVES, tmp_path / "plain.json")
    cb.write_chain(chain, tmp_path / "wide.json")
    options = "--target", "G", "--format", "csv"
    widened = run("hit", tmp_path / "plain.json", *options, "--uncertainty", f"{kind.name}:0.05").stdout
    assert widened == run("hit", tmp_path / "wide.json", *options).stdout
    assert repr(cb.hitting_probability(chain, "G")["a"][0]) in widened


def test_a_file_keeps_all_that_a_chain_knows(tmp_path):
    chain = cb.Chain.from_counts([[10**15, 1, 0], [0, 0, 0], [1, 1, 1]], ["a", ("b", 1), 7], labels={"init": 7})
    cb.write_chain(chain, tmp_path / "chain.json.gz")
    read = cb.read_chain(tmp_path / "chain.json.gz")
    assert (read.states, read.unobserved, read.description) == (chain.states, chain.unobserved, chain.description)
    assert read.labels["init"].tolist() == [2]
    before, after = (cb.hitting_time(each, [("b", 1)]) for each in (chain, read))
    assert (before["a"], before.estimate.tolist()) == (after["a"], after.estimate.tolist())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"kind": "ball"}', "\"kind\" 'ball'"),
        ('{"kind": "intervals", "to": [1], "lower": [1], "upper": [1]}', "from 0 to 0"),
        ('{"kind": "intervals", "to": [0], "lower": [1, 0], "upper": [1]}', "has shape"),
        ('{"kind": "kl", "to": [0], "probabilities": [0.5], "size": 1}', "sum to 0.5"),
        ('{"kind": "contamination", "to": [0], "probabilities": [1], "size": 2}', "from 0 to 1"),
        ('{"kind": "hull", "vertices": []}', "vertex"),
        (
            '{"kind": "constraints", "to": [0], "lower": [0], "upper": [1], "coefficients": [[1]], "limits": [0]}',
            "No dist",
        ),
    ],
)
def test_bad_files_are_named(write, row, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(f'{{"format": "chainbound-chain", "version": 1, "rows": [{row}]}}', "m.json"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cb.Chain.from_vertices([np.eye(2), [[0.5, 0.4], [0, 1]]]), "Matrix 1: .* row 0 sum to 0.9"),
        (lambda: cb.Chain.from_vertices([np.eye(2), np.eye(3)]), "Matrix 1: .*3 states"),
        (lambda: ABSORBING.with_rows({"a": cb.Hull([{"G": 0.5}])}), "row 'a' sum to 0.5"),
        (lambda: ABSORBING.with_rows({"a": 0.1}), "Give an uncertainty"),
        (lambda: VAGUE.with_rows({"a": cb.TotalVariation(0.1)}), "no nominal value"),
        (lambda: VAGUE.with_rows({"a": cb.Constraint({"G": 1}, at_least=0.6)}), "No distribution"),
        (lambda: VAGUE.with_rows({"a": cb.Constraint({"G": 1})}), "at_least, at_most or both"),
        (lambda: cb.Contamination(5), "from 0 to 1"),
        (lambda: cb.simulate_process(VAGUE, lambda _: {"G": 1}, "a", steps=1), "not in the set of 'a'"),
        (
            lambda: cb.path_expectation(VAGUE.with_rows({"G": cb.Hull([[0.5, 0.5, 0]])}), len, "a", steps=99),
            "fewer steps",
        ),
        (lambda: cb.hitting_time(VAGUE, "G").witness("worst"), "'lower' or 'upper'"),
        (lambda: cb.hitting_probability(VAGUE, "G", within=2).witness("upper"), "The step is None"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()

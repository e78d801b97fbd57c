"""What `verify` accepts and rejects."""

import json
from dataclasses import replace

import numpy as np
import pytest

import chainbound as cb
from kinds import optimiser_over
from models import chain_of

LOOPING = "a: a[.5,1] b[0,.5] G[0,.5]", "b: G[.25,.5] X[.5,.75]", "c: c[.5,.75] G[.25,.5]"


def test_real_counts_and_the_corpus(examples, shared):
    assert cb.verify(cb.hitting_time(cb.read_chain(examples / "ratings_2000.csv"), "D"))
    chain = cb.read_chain(shared / "corpus/qvbs/exported/haddad-monmege_N100_p0.7.drn")
    assert cb.verify(cb.hitting_time(chain, "Done"))
    assert cb.verify(cb.hitting_probability(chain, "Target"))
    assert cb.verify(
        cb.hitting_probability(cb.read_chain(shared / "corpus/prism/exported/brp_int_N16_MAX2_err0.01.drn"), "t1")
    )


@pytest.mark.parametrize("kind", [cb.Relative, cb.Absolute, cb.Contamination, cb.TotalVariation])
def test_decimals_that_miss_1_by_ulps(kind):
    rng = np.random.default_rng(0)
    for _ in range(40):
        matrix = rng.multinomial(10, rng.dirichlet(np.full(6, 0.3)), 6) / 10
        chain = cb.Chain.from_matrix(matrix, uncertainty=kind(rng.choice([0, 0.1, 0.3], 6)))
        assert cb.verify(cb.hitting_time(chain, 0))
        assert cb.verify(cb.hitting_probability(chain, 0, avoid=1))
        assert cb.verify(cb.hitting_probability(chain, 0, within=2))


def test_constraints_on_longer_chains_with_loops():
    rng = np.random.default_rng(0)
    for _ in range(60):
        matrix = np.zeros((12, 12))
        for state, row in enumerate(matrix):
            row[(state + rng.integers(-2, 3, 3)) % 12] = rng.integers(1, 6, 3)
        matrix /= matrix.sum(axis=1, keepdims=True)
        weights = rng.integers(-2, 3, matrix.shape)
        sets = {x: cb.Constraint(weights[x], at_most=weights[x] @ matrix[x] + 0.01) for x in range(12)}
        chain = cb.Chain.from_matrix(matrix, uncertainty=cb.Absolute(0.3)).with_rows(sets)
        assert cb.verify(cb.hitting_time(chain, 0))
        assert cb.verify(cb.hitting_probability(chain, 0, avoid=5))


def test_an_optimiser_that_can_stay_only_by_a_member_not_yet_seen():
    wide, staying = [0.5, 0.25, 0.25, 0], [0.5, 0, 0.5, 0]
    chain = cb.Chain.from_matrix(np.eye(4)[[0, 3, 0, 3]]).with_rows({0: optimiser_over([wide, staying])})
    assert cb.hitting_probability(chain, 3)[0] == (0, 1)


@pytest.mark.parametrize("within", [None, 4])
@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("factor", [1 - 1e-8, 1 + 1e-8])
def test_a_moved_bound_is_rejected(within, side, factor):
    bounds = cb.hitting_probability(chain_of(*LOOPING), "G", within=within)
    with pytest.raises(cb.VerificationError, match=f"{side} bound of 'b'"):
        cb.verify(replace(bounds, **{side: getattr(bounds, side) * [1, factor, 1, 1, 1]}))


@pytest.mark.parametrize(
    ("question", "side", "state", "value"),
    [
        (cb.hitting_probability, "lower", 0, 0.2),  # solves the equation, but the chain can linger
        (cb.hitting_probability, "lower", 0, 1),
        (cb.hitting_probability, "upper", 1, 0),
        (cb.hitting_probability, "upper", 1, 1),
        (cb.hitting_probability, "upper", 4, 1),  # so does a trap that claims to hit
        (cb.hitting_time, "upper", 0, 1e300),
        (cb.hitting_time, "upper", 2, "inf"),
        (cb.hitting_time, "lower", 2, "inf"),
        (cb.hitting_time, "lower", 1, 2),
    ],
)
def test_a_false_claim_is_rejected_even_with_a_certificate_to_match(tmp_path, question, side, state, value):
    path = tmp_path / "result.json"
    cb.write_result(question(chain_of(*LOOPING), "G"), path)
    saved = json.loads(path.read_text())
    [claim] = saved["answers"]
    certificate = claim["least" if side == "lower" else "greatest"]
    claim[side][state] = value
    certificate["below"][state] = certificate["above"][state] = [
        value if value == "inf" else value * certificate["unit"]
    ]
    path.write_text(json.dumps(saved))
    with pytest.raises(cb.VerificationError, match=r"certificate fails|not proven"):
        cb.verify(path)


@pytest.mark.parametrize("change", [{"target": [3], "avoid": [4]}, {"question": "Time"}, {"values": [0] * 5}])
def test_a_changed_question_is_rejected(tmp_path, change):
    path = tmp_path / "result.json"
    cb.write_result(cb.hitting_time(chain_of(*LOOPING), ["G", "X"]), path)
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"answers": [saved["answers"][0] | change]}))
    with pytest.raises(cb.VerificationError, match="wrong keys"):
        cb.verify(path)


def test_entries_below_an_ulp_beside_decimals():
    bounds = cb.hitting_probability(chain_of("a: a[.5,.7] G[1e-20,2e-20] X .3 b[0,1e-20]", "b: b 1"), "G")
    assert cb.verify(bounds)
    assert cb.hitting_probability(cb.Chain.from_matrix(bounds.witness("lower")), 2).lower == pytest.approx(
        bounds.lower, rel=1e-14, abs=0
    )


def test_another_model_is_rejected():
    bounds = cb.hitting_time(chain_of(*LOOPING), "G")
    with pytest.raises(cb.VerificationError, match="'c'"):
        cb.verify(bounds, chain_of(*LOOPING[:2], "c: c[.5,.76] G[.24,.5]"))


@pytest.mark.parametrize("rows", [cb.KLDivergence(0.1), cb.Optimiser(lambda _, ok: [0, 1] if ok[1] else None, [0, 1])])
def test_curved_kinds_are_said_to_be_out_of_reach(rows):
    chain = cb.Chain.from_matrix([[0.5, 0.5], [0, 1]]).with_rows({0: rows})
    with pytest.raises(cb.VerificationError, match="cannot be checked in exact arithmetic"):
        cb.verify(cb.hitting_time(chain, 1))


def test_the_command(run, examples, tmp_path):
    model, path = examples / "ratings_2000.csv", tmp_path / "result.json"
    run("hit", model, "--target", "D", "--within", "1,5", "--save", path)
    assert "Verified" in run("verify", path).stdout
    assert run("verify", path, model).exit_code == 0
    assert run("verify", path, model, "--confidence", "0.99").exit_code == 1
    path.write_text(path.read_text().replace("23.2861", "23.3861"))
    result = run("verify", path)
    assert (result.exit_code, "Not verified" in result.stderr) == (1, True)

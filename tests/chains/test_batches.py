"""`answer_each` on `Chain.from_matrices`: each answer is that of the chain alone."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from chainbound.questions import many
from chainbound.solve.prepared import Prepared

NAMES = list("abcde")
QUESTIONS = [
    partial(cb.hitting_probability, target="e", avoid="a"),
    partial(cb.hitting_probability, target="end", within=7),
    partial(cb.hitting_time, target="e"),
    partial(cb.hitting_time, target="e", risk=0.1),
    partial(cb.expected_cost, cost={"a": 2, "b": (1, 3)}, until="e", transition_cost={("a", "b"): 5}),
    partial(cb.expected_cost, cost=[1, -2, 3, 0, 1], discount=0.03, count="half"),
    partial(cb.expected_cost, cost=1, until="e", within=4),
    partial(cb.expected_value, values={"a": -1, "c": 4}, steps=3),
    partial(cb.hitting_curve, target="e", steps=4, avoid="a"),
    partial(cb.hitting_quantile, target="e", level=0.3),
    partial(cb.conditional_hitting_time, target="e", avoid="a"),
]


@pytest.fixture
def matrices():
    rng = np.random.default_rng(0)
    found = [kinds.random_matrix(rng, 5) for _ in range(60)]
    return np.array([matrix for matrix in found if matrix[matrix > 0].min() > 0.1])


@pytest.mark.parametrize("question", QUESTIONS)
def test_each_answer_is_that_of_the_chain_alone(question, matrices, monkeypatch):
    monkeypatch.setattr(many, "_BATCH_EDGES", 70)
    found = cb.answer_each(question, cb.Chain.from_matrices(matrices, NAMES, labels={"end": ["d", "e"]}))
    for answer, matrix in zip(found, matrices, strict=True):
        alone = question(cb.Chain.from_matrix(matrix, NAMES, labels={"end": ["d", "e"]}))
        assert type(answer) is type(alone)
        assert repr(answer).splitlines()[0] == repr(alone).splitlines()[0]
        assert np.array_equal(answer.chain.estimate.toarray(), matrix)
        for name in ("lower", "upper"):
            assert getattr(answer, name) == pytest.approx(getattr(alone, name), rel=2e-9, abs=1e-8, nan_ok=True)


def test_the_answers_are_certified_and_have_their_evidence(matrices):
    found = cb.answer_each(partial(cb.hitting_time, target=4), cb.Chain.from_matrices(matrices))
    for bounds, matrix in zip(found, matrices, strict=True):
        exact = oracle.times(list(map(kinds.exact, matrix)), [4])
        oracle.assert_encloses(bounds, exact, exact)
        assert cb.verify(pickle.loads(pickle.dumps(bounds)))
        assert np.array_equal(bounds.witness("upper").toarray(), matrix)
        assert bounds.estimate == pytest.approx(list(map(float, exact)))


def test_many_chains_take_few_solves_on_any_executor(monkeypatch):
    solves, honest = [], Prepared.both_ends
    monkeypatch.setattr(Prepared, "both_ends", lambda *given: solves.append(1) or honest(*given))
    matrices = np.random.default_rng(0).dirichlet(np.ones(8), (3000, 8))
    with ThreadPoolExecutor(2) as executor:
        found = cb.answer_each(partial(cb.hitting_time, target=7), cb.Chain.from_matrices(matrices), executor=executor)
    exact = np.linalg.solve(np.eye(7) - matrices[:, :7, :7], np.ones(7))
    assert np.array([each.upper[:7] for each in found]) == pytest.approx(exact, rel=1e-9)
    assert len(solves) < 10


def test_one_chain_of_a_batch_gives_its_own_error():
    chains = cb.Chain.from_matrices([[[0, 1], [0, 1]], [[0, 1], [0, 1]], [[0, 1], [1, 0]]], ["up", "down"])
    with pytest.raises(cb.InputError, match="from 'up' is not defined"):
        cb.answer_each(partial(cb.expected_cost, cost=[1, -1]), chains)


def test_the_chains_are_a_sequence_of_ordinary_ones(matrices):
    chains = cb.Chain.from_matrices(matrices, NAMES)
    assert (len(chains), len(chains[2:5]), len(chains[::2]), len(chains[4:2])) == (
        len(matrices),
        3,
        len(matrices[::2]),
        0,
    )
    assert np.array_equal(chains[2:5][-1].estimate.toarray(), matrices[4])
    assert chains[-1].with_uncertainty(cb.Relative(0.1)).states == tuple(NAMES)
    assert len(pickle.dumps(chains[0])) < len(pickle.dumps(chains)) / 3
    assert cb.answer_each(lambda chain: chain.estimate[0, 0], chains) == matrices[:, 0, 0].tolist()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.eye(2), r"shape \(2, 2\)"),
        (np.ones((0, 2, 2)), "shape"),
        ([np.eye(2), [[0.5, 0.4], [0, 1]]], "Matrix 1: The probabilities of row 0 sum to 0.9"),
        ([np.eye(2), np.eye(2), [[1, 0], [np.nan, 1]]], "Matrix 2: The probability from 1 to 0 is nan"),
    ],
)
def test_a_wrong_matrix_is_named(given, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Chain.from_matrices(given)

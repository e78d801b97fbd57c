"""Whatever proposes values can cost time, but never truth."""

import ast
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from chainbound.solve import prepared  # noqa: F401  (loads the solver now, so that no module binds a patched name)
from chainbound.solve.fixpoint import certify, induction, propose, prove
from chainbound.solve.linear.solver import LinearSolver
from chainbound.solve.reductions import growth

pytestmark = pytest.mark.filterwarnings("ignore::chainbound.ToleranceWarning", "ignore::RuntimeWarning")

DAMAGES = {
    "nothing": lambda rng, right: 0 * right,
    "slightly": lambda rng, right: right * (1 + 1e-3 * rng.normal(size=right.shape)),
    "reversed": lambda rng, right: -right,
    "wildly": lambda rng, right: rng.normal(size=right.shape) * 10.0 ** rng.integers(-20, 300),
    "no number": lambda rng, right: np.where(rng.random(right.shape) < 0.3, rng.choice([np.nan, np.inf]), right),
}


@pytest.fixture(params=DAMAGES)
def damage(request):
    return partial(DAMAGES[request.param], np.random.default_rng(0))


@pytest.fixture(autouse=True)
def without_induction(monkeypatch):
    """It would solve these small chains before most proposers are asked."""
    monkeypatch.setattr(certify, "STRATEGIES", certify.STRATEGIES[1:])


def spoil(monkeypatch, owner, name, damage):
    honest = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **more: damage(honest(*given, **more)))


def assert_bounds_hold(kind=kinds.intervals):
    for chain, vertices, target, rng in kinds.samples(kind, 8):
        costs = rng.integers(3, size=len(vertices)).tolist()
        totals = partial(oracle.totals, costs=lambda x, _, costs=costs: costs[x], until=target)
        for bounds, values_of in (
            (cb.hitting_probability(chain, target), partial(oracle.probabilities, target=target)),
            (cb.hitting_time(chain, target), partial(oracle.times, target=target)),
            (cb.expected_cost(chain, costs, target), totals),
        ):
            least, greatest = oracle.extremes(vertices, values_of)
            assert all(map(float.__le__, bounds.lower.tolist(), map(float, least), strict=False))
            assert all(map(float.__ge__, bounds.upper.tolist(), map(float, greatest), strict=False))


def test_only_the_prover_makes_a_proof():
    def makes_one(path):
        return any(
            isinstance(node, ast.Call) and ast.unparse(node.func) == "Proof"
            for node in ast.walk(ast.parse(path.read_text()))
        )

    assert [path.name for path in Path(cb.__file__).parent.rglob("*.py") if makes_one(path)] == ["prove.py"]


@pytest.mark.parametrize("kind", [kinds.intervals, kinds.hull])
def test_the_linear_solver(monkeypatch, damage, kind):
    spoil(monkeypatch, LinearSolver, "solve", damage)
    monkeypatch.setattr(propose, "MAX_ROUNDS", 10)
    assert_bounds_hold(kind)


@pytest.mark.parametrize("kind", [kinds.intervals, kinds.hull])
def test_the_values_at_the_cuts(monkeypatch, damage, kind):
    honest, calls = induction.propose, []

    def spoiled(chooser, proposed, *given):
        calls.append(honest(chooser, proposed, *given))
        proposed[:] = damage(proposed)
        return True

    monkeypatch.setattr(certify, "STRATEGIES", [certify._Search.by_induction])
    monkeypatch.setattr(induction, "propose", spoiled)
    for name in ("_enclose", "_enclose_next"):
        monkeypatch.setattr(induction, name, getattr(induction, name).py_func)
    assert_bounds_hold(kind)
    assert calls


def test_the_first_policy_and_a_warm_start(monkeypatch, damage):
    honest, choose = certify.certify, prove.choose_all
    monkeypatch.setattr(
        prove, "choose_all", lambda rows, nodes, guess, *more: choose(rows, nodes, damage(guess), *more)
    )
    monkeypatch.setattr(
        certify,
        "certify",
        lambda problem, rows, tolerance, _: honest(problem, rows, tolerance, damage(problem.guess())),
    )
    assert_bounds_hold()


@pytest.mark.parametrize("margin", [-0.1, 1e-30, 0.3, 5.0])
def test_the_margin_and_an_early_end(monkeypatch, margin):
    monkeypatch.setattr(propose.PolicyIteration, "_margin", lambda _: margin)
    monkeypatch.setattr(propose, "MAX_ROUNDS", 2)
    assert_bounds_hold()


def test_the_plateaus(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        certify, "plateaus", lambda problem, *_: np.where(problem.free, rng.integers(-1, 2, len(problem.free)), -1)
    )
    monkeypatch.setattr(certify, "STRATEGIES", [certify._Search.over_plateaus])
    assert_bounds_hold()


@pytest.mark.parametrize("name", ["continued", "solve"])
def test_the_one_solution_of_a_precise_chain(monkeypatch, damage, name):
    matrix = np.random.default_rng(0).dirichlet(np.ones(150), 150)
    exact = np.linalg.solve(np.eye(148) - matrix[2:, 2:], matrix[2:, 0])
    spoil(monkeypatch, LinearSolver, name, damage)
    monkeypatch.setattr(certify, "STRATEGIES", [certify._Search.around_one_solution])
    bounds = cb.hitting_probability(cb.Chain.from_matrix(matrix), 0, 1)
    assert ((bounds.lower[2:] <= exact + 1e-14) & (exact - 1e-14 <= bounds.upper[2:])).all()


def test_the_search_for_divergence(monkeypatch, damage):
    """From a, the time is geometric, and E[exp(risk * time)] is finite. From b it is not."""
    chain = cb.Chain.from_matrix([[0.5, 0, 0.5], [0, 0.9, 0.1], [0, 0, 1]])
    spoil(monkeypatch, growth._Growth, "capped", lambda right: damage(right + 1e200))
    bounds, exact = cb.hitting_time(chain, 2, risk=0.5), 2 * np.log(0.5 / (np.exp(-0.5) - 0.5))
    assert bounds.lower[0] <= exact + 1e-14
    assert exact - 1e-14 <= bounds.upper[0]
    assert bounds.upper[1] == np.inf

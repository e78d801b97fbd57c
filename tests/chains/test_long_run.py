"""The long run, against every extreme matrix in fractions."""

import json
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import poisson

import chainbound as cb
import kinds
import oracle
from models import chain_of, random_intervals

every_kind = pytest.mark.parametrize("kind", [*kinds.POLYHEDRAL, kinds.optimiser])


def assert_attained(bounds, costs, scale=0.0):
    for side, ends in (("lower", bounds.lower), ("upper", bounds.upper)):
        rows = [kinds.exact(row) for row in bounds.witness(side).toarray()]
        for x, row in enumerate(rows):  # the self-loop takes the rest
            row[x] = 1 - sum(p for y, p in row.items() if y != x)
            if row[x] < 1e-15:
                row[max(row, key=row.get)] += row.pop(x)
        assert list(map(float, oracle.long_run(rows, costs))) == pytest.approx(ends, rel=1e-8, abs=1e-8 * scale)


def assert_within(bounds, least, greatest, scale):
    for lower, upper, low, high in zip(bounds.lower.tolist(), bounds.upper.tolist(), least, greatest, strict=True):
        assert low - 1e-9 * max(abs(low), scale) <= lower <= low
        assert high <= upper <= high + 1e-9 * max(abs(high), scale)


def test_l1_availability_in_steps_and_as_rates():
    in_steps = chain_of("up: up[.98,.99] down[.01,.02]", "down: up[.1,.2] down[.8,.9]")
    rates = cb.Chain.from_rates([[0, 0.01], [0.1, 0]], [[0, 0.02], [0.2, 0]], ["up", "down"])
    for chain in (in_steps, rates):
        bounds = cb.long_run(chain, "up")
        assert bounds["up"] == bounds["down"] == pytest.approx((5 / 6, 20 / 21), rel=1e-9)
        assert cb.verify(bounds)
    assert bounds.witness("lower").toarray().tolist() == [[-0.02, 0.02], [0.1, -0.1]]


def test_l2_a_periodic_chain():
    assert cb.long_run(chain_of("a: b 1", "b: a 1"), "a")["b"] == pytest.approx((0.5, 0.5), rel=1e-9)


def test_l3_a_lower_bound_of_0():
    lower, upper = cb.long_run(chain_of("a: a[.5,1] b[0,.5]", "b: a 1"), "b")["a"]
    assert (lower, upper) == (0, pytest.approx(1 / 3, rel=1e-9))


def test_l4_several_closed_classes():
    assert cb.long_run(chain_of("a: a[.2,.5] G[.1,.4] X[.2,.6]"), "G")["a"] == pytest.approx((1 / 7, 2 / 3), rel=1e-9)
    assert cb.long_run(chain_of("a: a[.5,1] G[0,.5]"), "G")["a"] == (0, 1)


@every_kind
def test_shares_agree_with_every_extreme_matrix(kind):
    for chain, vertices, target, rng in kinds.samples(kind, 100):
        target |= set(rng.choice(len(vertices), rng.integers(3)).tolist())

        def inside(x, _, target=target):
            return int(x in target)

        bounds = cb.long_run(chain, target)
        oracle.assert_encloses(bounds, *oracle.extremes(vertices, partial(oracle.long_run, costs=inside)), exact=(0, 1))
        assert_attained(bounds, inside)
        assert kind is kinds.optimiser or cb.verify(bounds)


@every_kind
def test_amounts_of_both_signs_on_states_and_moves(kind):
    for chain, vertices, _, rng in kinds.samples(kind, 50):
        size, signs = len(vertices), rng.choice([0, 1, 1]) * -3
        amounts = rng.integers(signs, 4, size) * 0.3
        moves = rng.integers(signs, 4, (size, size)) * (rng.random((size, size)) < 0.3)
        moves *= kind not in (kinds.contamination, kinds.mixed)

        def cost(x, y, amounts=amounts, moves=moves):
            return Fraction(amounts[x]) + int(moves[x, y])

        bounds = cb.long_run(chain, amounts, transition_cost=moves)
        every = np.r_[amounts, moves.ravel()]
        scale = np.abs(every).max() if every.min() < 0 < every.max() else 0.0
        assert_within(bounds, *oracle.extremes(vertices, partial(oracle.long_run, costs=cost)), scale)
        assert_attained(bounds, cost, scale)
        assert kind is kinds.optimiser or cb.verify(bounds)


def test_stiff_intervals_agree_with_every_extreme_matrix():
    rng = np.random.default_rng(5)
    for _ in range(100):
        lower, upper, vertices = random_intervals(rng, stiff=True)
        bounds = cb.long_run(cb.Chain.from_intervals(lower, upper), 0)
        exact = oracle.extremes(vertices, partial(oracle.long_run, costs=lambda x, _: int(x == 0)))
        oracle.assert_encloses(bounds, *exact, exact=(0, 1))
        assert cb.verify(bounds)


def test_intervals_of_rates_agree_with_every_extreme_generator():
    rng = np.random.default_rng(6)
    for _ in range(60):
        upper = 10.0 ** rng.integers(-9, 4, (4, 4)) * (rng.random((4, 4)) < 0.45) * (1 - np.eye(4))
        lower, amounts, jumps = (
            upper * rng.choice([0, 0.5, 1, 1], (4, 4)),
            rng.integers(3, size=4),
            rng.integers(2, size=(4, 4)),
        )
        rows = [
            kinds.distinct(map(kinds.exact, product(*zip(*ends, strict=True))))
            for ends in zip(lower / 2**13, upper / 2**13, strict=True)
        ]
        vertices = [[row | {x: 1 - sum(row.values())} for row in own] for x, own in enumerate(rows)]

        def cost(x, y, amounts=amounts, jumps=jumps):
            return int(amounts[x]) + 2**13 * int(jumps[x, y]) * (x != y)

        bounds = cb.long_run(cb.Chain.from_rates(lower, upper), amounts, transition_cost=jumps)
        oracle.assert_encloses(bounds, *oracle.extremes(vertices, partial(oracle.long_run, costs=cost)), exact=(0,))
        assert cb.verify(bounds)


def test_a_kl_ball_on_two_states_has_the_long_run_of_its_extreme_rows():
    chain = cb.Chain.from_matrix([[0.9, 0.1], [0.4, 0.6]], uncertainty=cb.KLDivergence(0.01))
    least, most = ([cb.extreme_row(chain, x, [1, 0], side) for x in (0, 1)] for side in ("lower", "upper"))
    expected = [rows[1][0] / (rows[0][1] + rows[1][0]) for rows in (least, most)]
    assert cb.long_run(chain, 0)[0] == pytest.approx(expected, rel=1e-9)
    assert cb.long_run(cb.Chain.from_matrix([[0.9, 0.1], [0.4, 0.6]], uncertainty=cb.KLDivergence(1)), 0)[0] == (0, 1)


@pytest.mark.parametrize("parts", [2, 4, 10, 40])
def test_a_tiny_unavailability_has_nine_digits(parts):
    rates = np.diag(np.full(parts, 1e-3), 1) + np.diag(np.ones(parts), -1)
    weights = [Fraction(1e-3) ** broken for broken in range(parts + 1)]
    exact = [weights[-1] / sum(weights)] * (parts + 1)
    oracle.assert_encloses(bounds := cb.long_run(cb.Chain.from_rates(rates), parts), exact, exact)
    assert cb.verify(bounds)


@pytest.mark.parametrize("rare", [1e-10, 1e-30, 1e-100])
def test_two_parts_that_rarely_meet(rare):
    rates = np.array([[0, 1, 0, 0], [2, 0, rare, 0], [0, 3 * rare, 0, 1], [0, 0, 5, 0]])
    weights = [1, Fraction(1, 2), Fraction(rare) / Fraction(3 * rare) / 2, Fraction(rare) / Fraction(3 * rare) / 10]
    exact = [weights[3] / sum(weights)] * 4
    oracle.assert_encloses(cb.long_run(cb.Chain.from_rates(rates), 3), exact, exact)


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_long_queue_that_is_rarely_near_its_ends(share):
    served = np.arange(1.0, 3000)
    chain = cb.Chain.from_rates(sparse.diags_array([served, np.full(len(served), 1000.0)], offsets=[-1, 1]))
    chain = chain.with_uncertainty(cb.Relative(share))
    means = 1000 * (1 - share) / (1 + share), 1000 * (1 + share) / (1 - share)
    assert cb.long_run(chain, np.arange(3000.0))[0] == pytest.approx(means, rel=1e-9)
    assert cb.long_run(chain, range(1300, 3000))[0] == pytest.approx(poisson.sf(1299, means), rel=1e-9, abs=0)


def test_what_the_values_may_be():
    chain = cb.Chain.from_matrix([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]], labels={"ends": [0, 2]})
    for values, expected in (
        (1, 1 / 3),
        ([0, 2], 2 / 3),
        ({1, 2}, 2 / 3),
        ("ends", 2 / 3),
        ([True, False, False], 1 / 3),
        ([0, 1, 2], 1),
        ({"ends": 3}, 2),
    ):
        assert cb.long_run(chain, values)[0] == pytest.approx((expected, expected))
    assert cb.long_run(chain, [[0, 3]] * 3)[0] == (0, 3)
    assert cb.long_run(chain, transition_cost={(0, 1): 6})[0] == pytest.approx((1, 1))
    for arguments, message in (({}, "Give the states"), ({"values": "ends", "transition_cost": {(0, 1): 1}}, "dict")):
        with pytest.raises(cb.InputError, match=message):
            cb.long_run(chain, **arguments)


def test_batches_answer_as_single_chains_do():
    chains = cb.Chain.from_matrices(np.random.default_rng(0).dirichlet(np.ones(4), (20, 4)))
    for chain, bounds in zip(chains, cb.answer_each(partial(cb.long_run, values=2), chains), strict=True):
        assert bounds.estimate == pytest.approx(cb.long_run(chain, 2).estimate, rel=1e-9)
        assert cb.verify(bounds)


@pytest.mark.parametrize(("side", "key"), list(product(("least", "greatest"), ("below", "above"))))
def test_a_forged_long_run_is_refused(tmp_path, side, key):
    chain = chain_of("a: a[.2,.5] b[.1,.4] c[.2,.6]", "b: b[.5,.7] d[.3,.5]", "c: c 1", "d: b[.2,.4] d[.6,.8]")
    cb.write_result(cb.long_run(chain, "b"), path := tmp_path / "result.json")
    assert cb.verify(path, chain)
    for part, states in ((key, [0]), (key, [0, 1, 3]), (f"bias_{key}", [1])):
        saved = json.loads(path.read_text())
        values = saved["answers"][0][side][part]
        for state in states:
            values[state][0] = (values[state][0] or 1) * (1 + (1e-6 if key == "below" else -1e-6))
        (forged := tmp_path / "forged.json").write_text(json.dumps(saved))
        with pytest.raises(cb.VerificationError):
            cb.verify(forged)


def test_sensitivity_names_the_rate_that_matters():
    chain = cb.Chain.from_rates([[0, 0.01], [0.1, 0]], [[0, 0.011], [0.4, 0]], ["up", "down"])
    first, second = cb.sensitivity(cb.long_run(chain, "down"), "up", by="transition")
    assert (first.source, second.source) == ("down", "up")
    assert (first.lower, first.upper) == pytest.approx((0.01 / 0.26, 0.011 / 0.261), rel=1e-4)


def test_the_confidence_interval_is_near_that_of_the_delta_method():
    chain = cb.Chain.from_counts([[90_000, 10_000], [20_000, 30_000]])
    deviation = np.hypot(0.4 / 0.25 * (0.09 / 1e5) ** 0.5, 0.1 / 0.25 * (0.24 / 5e4) ** 0.5)
    low, high = cb.confidence_interval(cb.long_run(chain, 1), 0)
    assert (0.2 - low, high - 0.2) == pytest.approx([1.96 * deviation] * 2, rel=0.02)


def test_the_command(write, run, tmp_path):
    path = write('from,to,rate\nup,down,"[0.01,0.02]"\ndown,up,"[0.1,0.2]"\n')
    files = "--save", tmp_path / "result.json", "--plot", tmp_path / "share.png"
    [row, _] = json.loads(run("long-run", path, "--target", "up", "--format", "json", *files).stdout)["results"]
    assert (row["share_lower"], row["share_upper"]) == pytest.approx((5 / 6, 20 / 21))
    assert run("verify", tmp_path / "result.json", path).exit_code == 0
    assert (tmp_path / "share.png").stat().st_size
    [row, _] = json.loads(run("long-run", path, "--cost", "down>up=100", "--format", "json").stdout)["results"]
    assert (row["cost_lower"], row["cost_upper"]) == pytest.approx((100 / 110, 100 / 55))
    assert "down" in run("long-run", path, "--target", "up", "--from", "up", "--sensitivity", "row").stdout
    for wrong in ([], ["--target", "up", "--cost", "up=1"], ["--cost", "up"]):
        assert run("long-run", path, *wrong).exit_code == 2

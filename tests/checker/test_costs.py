"""Claims on costs and on mean times under rates: the solver's are accepted, and false ones are not."""

import json
from dataclasses import replace
from functools import partial
from itertools import product
from math import inf, isnan, log

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from chainbound.checker.claims import check
from chainbound.checker.model import Model
from forgeries import holds
from models import chain_of

AMOUNTS = [[0, 0, 1, 3], [0, 0, -1, -3], [0, 0, 0, 2, -3]]
ANYWHERE = [kinds.contamination, kinds.mixed]
LOOP = "a: a[0,1] b[0,1]", "b: G 1"


def model_of(chain, path, **more):
    cb.write_chain(chain, path / "chain.json")
    return Model({"rows": json.loads((path / "chain.json").read_text())["rows"], **more}, 2)


def claim_on(side, values, costs, until=(), moves=(), **more):
    """That one end lies within `values`, which are their own certificate. Nothing is said of the other."""
    nothing = {"unit": 1, "below": [[-inf]] * len(costs), "above": [[inf]] * len(costs)}
    name, vector = {"lower": ("least", "below"), "upper": ("greatest", "above")}.get(side) or side
    claim = {
        "question": "cost",
        "until": list(until),
        "within": None,
        "costs": [[cost, cost] for cost in costs],
        "transitions": [list(pair) for pair in moves],
        "amounts": [[amount, amount] for amount in dict(moves).values()],
        "discount": 0,
        "steps_per_year": 1,
        "count": "start",
        "lower": values if side == "lower" else [-inf] * len(costs),
        "upper": values if side == "upper" else [inf] * len(costs),
        "error": inf,
        "least": nothing,
        "greatest": nothing,
    }
    return claim | {name: nothing | {vector: [[value] for value in values]}} | more


def random_costs(rng, size, on_moves):
    amounts = AMOUNTS[rng.integers(3)]
    moves = {pair: int(rng.choice(amounts)) for pair in product(range(size), repeat=2) if rng.random() < 0.4}
    return rng.choice(amounts, size).tolist(), moves if on_moves else {}


def random_answers(chain, target, rng, on_moves, counts, limits):
    """Costs of either sign or both, known or not, with and without a discount. Totals that are not defined are left."""
    for discount, year in ((0, 1), (0, 1), (0.25, 1), (0.035, 12)):
        costs, moves = random_costs(rng, len(chain.states), on_moves and rng.random() < 0.5)
        if rng.random() < 0.3:
            costs = [sorted([cost, cost / 3]) for cost in costs]
            moves = {pair: sorted([amount, amount / 2]) for pair, amount in moves.items()}
        posed = target if rng.random() < 0.8 else None, limits[rng.integers(len(limits))], discount, rng.choice(counts)
        try:
            yield cb.expected_cost(chain, costs, *posed, transition_cost=moves, steps_per_year=year)
        except cb.InputError as error:
            if "is not defined" not in str(error):
                raise


def random_rates(rng):
    size = rng.integers(2, 6)
    rates = rng.choice([0, 0, 0.3, 1, 7], (size, size)) * rng.choice([1, 1, 1e-3, 50], (size, 1))
    if rng.random() < 0.4:
        return cb.Chain.from_rates(rates)
    return cb.Chain.from_rates(rates * rng.choice([0, 0.5, 1], rates.shape), rates)


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_the_solvers_costs_are_verified(kind, tmp_path):
    for chain, _, target, rng in kinds.samples(kind, 60):
        answers = random_answers(chain, target, rng, kind not in ANYWHERE, ["start", "half", "end"], [None, None, 3])
        cb.write_result(list(answers), tmp_path / "result.json")
        assert cb.verify(tmp_path / "result.json")


def test_the_solvers_answers_under_rates_are_verified(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(80):
        chain = random_rates(rng)
        for bounds in cb.hitting_time(chain, 0), cb.hitting_probability(chain, 0, avoid=1):
            assert cb.verify(bounds)
        for bounds in random_answers(chain, [0], rng, True, ["start"], [None]):
            cb.write_result(bounds, tmp_path / "result.json")
            assert cb.verify(tmp_path / "result.json")


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_no_vector_is_accepted_on_the_wrong_side_of_the_exact_totals(kind, tmp_path):
    """The vectors are the totals of single matrices, with a few states moved. So many of them meet the drift."""
    verdicts = []
    for chain, vertices, target, rng in kinds.samples(kind, 50):
        model, size = model_of(chain, tmp_path), len(vertices)
        costs, moves = random_costs(rng, size, kind not in ANYWHERE and rng.random() < 0.4)
        costs = [0] * size if moves else costs
        total = partial(oracle.totals, costs=lambda x, y, c=costs, m=moves: c[x] + m.get((x, y), 0), until=target)
        totals = list(map(total, product(*vertices)))
        least, greatest = ([best(values) for values in zip(*totals, strict=True)] for best in (min, max))
        is_defined = not any(isnan(value) for values in totals for value in values)
        for name, vector, _ in product(("least", "greatest"), ("below", "above"), range(8)):
            sign, exact = 1 if vector == "above" else -1, (least if name == "least" else greatest)
            values = np.nan_to_num(np.array(totals[rng.integers(len(totals))], float), posinf=inf, neginf=-inf)
            values[rng.random(size) < rng.choice([0, 0.3, 0.7])] = rng.choice([-inf, -3, -1, 0, 1, 3, inf])
            verdicts.append(holds(model, claim_on((name, vector), values.tolist(), costs, target, moves)))
            if verdicts[-1]:
                assert is_defined
                assert all(sign * value >= sign * truth for value, truth in zip(values.tolist(), exact, strict=True))
    assert 0.1 < np.mean(verdicts) < 0.9


@pytest.mark.parametrize(
    ("rows", "costs", "side", "values", "reason"),
    [
        (LOOP, [0, 5], "lower", [5, 5], "linger"),
        (LOOP, [0, -5], "upper", [-5, -5], "linger"),
        (["a: a 1", "b: G 1"], [0, 5], ("greatest", "below"), [1, 5], "linger"),
        (["a: a 1", "b: G 1"], [0, 5], ("least", "above"), [-1, 5], "linger"),
        (LOOP, [1, 5], "lower", [inf, 5], "infinite"),
        (LOOP, [-1, 5], "upper", [-inf, 5], "infinite"),
        (LOOP, [0, 5], ("greatest", "below"), [inf, 5], "infinite"),
        (["a: a 1", "b: G 1"], [0, 5], "lower", [inf, 5], "infinite"),
        (["a: a 1", "b: G 1"], [1, 5], "upper", [-inf, 5], "infinite"),
        (["a: a .5 b .5", "b: b 1"], [0, 1], "upper", [1e300, inf], "wrong way"),
        (["a: b 1", "b: a 1"], [1, -1], "upper", [1, 0], "no total"),
    ],
)
def test_a_false_claim_is_rejected_with_a_certificate_to_match(tmp_path, rows, costs, side, values, reason):
    with pytest.raises(cb.VerificationError, match=f"at 0: .*{reason}"):
        check(model_of(chain_of(*rows), tmp_path), claim_on(side, [*values, 0, 0], [*costs, 0, 0], [2]))


def test_only_a_transition_that_can_be_taken_again_and_again_makes_a_total_infinite(tmp_path):
    model = model_of(chain_of(*LOOP), tmp_path)
    claims = (claim_on(("greatest", "below"), [inf, 0, 0, 0], [0] * 4, moves={(0, to): 1}) for to in (0, 1, 3))
    assert [holds(model, claim) for claim in claims] == [True, False, False]


def test_a_cost_on_a_transition_from_a_row_that_goes_anywhere_is_refused(tmp_path):
    model = model_of(cb.Chain.from_matrix([[0, 1], [0, 1]], uncertainty=cb.Contamination(0.5)), tmp_path)
    with pytest.raises(cb.VerificationError, match="go anywhere"):
        check(model, claim_on("upper", [0, 0], [0, 0], [1], {(0, 0): 1}))


def test_a_discounted_total_is_finite(tmp_path):
    model, claim = model_of(chain_of("a: a 1"), tmp_path), claim_on("lower", [inf, 0, 0], [1, 0, 0])
    assert [holds(model, claim | {"discount": discount}) for discount in (0, 1e-300)] == [True, False]


@pytest.mark.parametrize(
    ("chain", "question", "total"),
    [
        ({}, {"discount": 1}, 4 * (3 + 2.5 + 0.5) / 3),
        ({}, {"discount": 1, "count": "end"}, 4 * (1.25 + 0.25 + 0.75) / 3),
        ({}, {"discount": 3, "steps_per_year": 2, "count": "half"}, 4 * (1.5 + 0.75 * 3 + 0.375) / 3),
        ({"rate": 4}, {}, 3 / 2 + 5),
        ({"rate": 4, "own_rates": [0.5, 4, 4]}, {}, 3 * 4 + 5),
        ({"rate": 4}, {"discount": 1, "steps_per_year": 2}, (3 + 2 * 5) / (2 + log(2) / 2)),
    ],
)
def test_totals_that_have_a_closed_form(tmp_path, chain, question, total):
    model = model_of(chain_of("a: a .5 G .5"), tmp_path, **chain)
    for side, factor in product(("lower", "upper"), (1 - 1e-14, 1 + 1e-14)):
        claim = claim_on(side, [total * factor, 0, 0], [3, 7, 0], [1], {(0, 0): 1, (0, 1): 5}, **question)
        assert holds(model, claim) == ((side == "upper") == (factor > 1))


@pytest.mark.parametrize("within", [None, 4])
@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("shift", [-1e-7, 1e-7])
def test_a_moved_bound_is_rejected(within, side, shift):
    chain = chain_of("a: a[.25,.5] b[.25,.5] G .25", "b: a[.25,.5] G[.5,.75]")
    bounds = cb.expected_cost(chain, {"a": (1, 2), "b": -3}, "G", within, 0.03, "half", steps_per_year=12)
    assert cb.verify(bounds)
    with pytest.raises(cb.VerificationError, match=f"{side} bound of 'b'"):
        cb.verify(replace(bounds, **{side: getattr(bounds, side) + np.array([0, shift, 0, 0])}))


@pytest.mark.parametrize(("other", "is_tight"), [(-100, True), (100, False)])
def test_the_error_is_relative_to_the_largest_amount_only_with_both_signs(tmp_path, other, is_tight):
    exact = {"unit": 1, "below": [[1], [other], [0], [0]], "above": [[1], [other], [0], [0]]}
    ends = {"lower": [0.5, other, 0, 0], "least": exact, "greatest": exact, "error": 0.01}
    claim = claim_on("upper", [1, other, 0, 0], [1, other, -100, 0], [2], **ends)
    assert holds(model_of(chain_of("a: G 1", "b: G 1"), tmp_path), claim) == is_tight


def test_a_time_limit_under_rates_is_refused(tmp_path):
    claim = {"question": "probability", "target": [1], "avoid": [], "within": 1}
    claim |= {"lower": [0.5, 1, 0], "upper": [0.5, 1, 0], "error": 0}
    assert holds(model_of(chain_of("a: a .5 G .5"), tmp_path), claim)
    with pytest.raises(cb.VerificationError, match="time limit under rates"):
        check(model_of(chain_of("a: a .5 G .5"), tmp_path, rate=1), claim)

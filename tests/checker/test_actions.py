"""Claims on models with actions: the solver's are accepted, and false values and policies that fail are not."""

import json
import os
from functools import partial, reduce
from itertools import product
from math import inf, isnan
from operator import getitem

import numpy as np
import pytest

import chainbound as cb
import games
import kinds
from actions.test_random_games import QUESTIONS
from actions.test_traps import COST, PROBABILITY, TOTAL, TRAPS, model_of
from chainbound.checker.claims import check
from chainbound.checker.model import Model
from chainbound.formats.chain_json import chain_content
from chainbound.formats.results import _claim
from forgeries import edited, holds, places
from models import chain_of

SEEDS = range(*map(int, os.environ.get("GAME_SEEDS", "0,12").split(",")))
AIMS = ["min", "max"]
ENDS = {"lower": "least", "upper": "greatest"}


def checked(model):
    return Model(chain_content(model), 2)


def with_end(claim, side, values, policy=None):
    """The claim that one end is exactly `values`, which are their own certificate."""
    terms = [[value] for value in values]
    policies = {"policies": claim["policies"] | {side: policy}} if policy else {}
    return claim | {side: values, ENDS[side]: {"unit": 1, "below": terms, "above": terms}} | policies


def with_one_vector(claim, side, vector, values):
    """The claim that `values` lie below or above one end. Nothing else is said."""
    size = len(values)
    nothing = {"unit": 1, "below": [[-inf]] * size, "above": [[inf]] * size}
    loose = {"lower": [-inf] * size, "upper": [inf] * size, "error": inf, "least": nothing, "greatest": nothing}
    return claim | loose | {ENDS[side]: nothing | {vector: [[value] for value in values]}}


@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize("trap", TRAPS)
def test_every_trap_is_verified(trap, aim, tmp_path):
    ask, text, _ = TRAPS[trap]
    bounds = ask(model := model_of(text), aim=aim)
    cb.write_result(bounds, tmp_path / "result.json")
    assert cb.verify(bounds)
    assert cb.verify(tmp_path / "result.json", model)


@pytest.mark.parametrize("name", QUESTIONS)
def test_random_models_are_verified(name):
    ask, _, options = QUESTIONS[name]
    for seed, aim in product(SEEDS, AIMS):
        print(seed, aim)
        model = games.random_model(np.random.default_rng(seed), 7, vanishing=seed % 3 / 3, most_cases=inf, **options)
        assert cb.verify(ask(games.built(model), aim=aim))


def model_of_kind(kind, rng):
    chains = {"a": kind(rng)[0]}
    while len(chains) < 3:
        if len((chain := kind(rng)[0]).states) == len(chains["a"].states):
            chains["abc"[len(chains)]] = chain
    return cb.MDP.from_chains(chains, available={"c": [1]})


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_every_kind_of_row_is_verified(kind):
    for seed in SEEDS[::3]:
        model = model_of_kind(kind, rng := np.random.default_rng(seed))
        size, count = len(model.states), rng.choice(["start", "half", "end"])
        moves = {} if kind in (kinds.contamination, kinds.mixed) else {(1, "b", 0): (1, 2), (1, "a", 1): 3}
        cost = partial(cb.expected_cost, model, until=0, count=count, transition_cost=moves)
        plain = partial(cost, rng.choice([0, 0, 1], size), action_cost={"a": (0, 2), "c": 1})
        signed = partial(cost, rng.choice([-2, 0, 1], size), action_cost={"a": (-1, 2), "b": 0.1})
        for aim in AIMS:
            print(seed, aim)
            assert cb.verify(cb.hitting_probability(model, 0, aim=aim))
            assert cb.verify(cb.hitting_probability(model, 0, within=seed % 5, aim=aim))
            assert cb.verify(cb.hitting_time(model, 0, aim=aim))
            assert cb.verify(plain(aim=aim))
            assert cb.verify(plain(aim=aim, must_arrive=False))
            assert cb.verify(plain(aim=aim, within=6))
            assert cb.verify(signed(aim=aim, discount=0.03, steps_per_year=12))
            assert cb.verify(signed(aim=aim, discount=0.25, within=4))


@pytest.mark.parametrize("must_arrive", [False, True])
def test_costs_of_both_signs_beside_loops_at_no_cost_are_verified(must_arrive):
    for seed, aim in product(SEEDS, AIMS):
        print(seed, aim)
        model = games.random_model(rng := np.random.default_rng(seed), costs=(0,))
        for own in model[1:]:
            own[-1] = games.Choice(own[-1].name, {0: (1, 1)}, rng.choice([-2, -1, 1, 2])) if own[1:] else own[-1]
        assert cb.verify(cb.expected_cost(games.built(model), "reward", 0, aim=aim, must_arrive=must_arrive))


@pytest.mark.parametrize("kind", kinds.POLYHEDRAL)
def test_a_chain_that_must_arrive_is_verified(kind):
    for chain, vertices, target, rng in kinds.samples(kind, len(SEEDS)):
        assert cb.verify(cb.expected_cost(chain, rng.choice([0, 0, 1, 3], len(vertices)), target, must_arrive=True))


def test_rates_that_must_arrive_are_verified_and_a_free_loop_is_no_way_out():
    rates = cb.Chain.from_rates([[0, 0, 0], [0, 0, 2], [0, 0, 0]], [[0, 3, 0], [0, 0, 2], [0, 0, 0]])
    for chain, target, paid in (rates, 2, 2.5), (chain_of("a: a[0,1] b[0,1]", "b: G 1"), "G", 5):
        arriving, total = (
            cb.expected_cost(chain, {chain.states[1]: 5}, target, must_arrive=must) for must in (True, False)
        )
        assert cb.verify(arriving)
        assert (arriving.lower[0], arriving.upper[0]) == (pytest.approx(paid), inf)
        with pytest.raises(cb.VerificationError, match="may never arrive"):
            check(checked(chain), _claim(total) | {"must_arrive": True})


# Traps 2 and 4 are in quarters here, so that doubles hold their wrong solutions exactly.
TRAP_2, TRAP_4 = (TRAPS[trap][1].replace("1/3", "1/4").replace("2/3", "3/4") for trap in "24")
TRAP_1, TRAP_7A, TRAP_7B, TRAP_7C, TRAP_8A, TRAP_8B, TRAP_8C, STAYING = (
    TRAPS[trap][1] for trap in ("1", "7a", "7b", "7c", "8a", "8b", "8c", "8, staying among infinite states")
)


@pytest.mark.parametrize(
    ("ask", "text", "aim", "side", "values", "reason"),
    [
        (PROBABILITY, TRAP_1, "max", "upper", [1, 1, 0], "linger|wrong way"),
        (PROBABILITY, TRAP_1, "min", "lower", [0.5, 1, 0], "linger"),
        (PROBABILITY, TRAP_1, "min", "upper", [0.5, 1, 0], "linger"),
        (PROBABILITY, TRAP_2, "max", "lower", [0.75, 0.75, 0.75, 1, 0], "linger|wrong way"),
        (PROBABILITY, TRAP_2, "max", "upper", [0.25, 0.25, 0.75, 1, 0], "wrong way"),
        (PROBABILITY, TRAP_2, "min", "upper", [0.25, 0.25, 0.25, 1, 0], "linger"),
        (PROBABILITY, TRAP_4, "min", "upper", [0.75, 0.25, 1, 0], "linger"),
        (COST, TRAP_7A, "min", "lower", [0, 0, inf], "never arrive|wrong way"),
        (COST, TRAP_7A, "max", "upper", [1, 0, inf], "never arrive"),
        (COST, TRAP_7A, "min", "lower", [inf, 0, inf], "claimed to be infinite"),
        (TOTAL, TRAP_7A, "min", "lower", [1, 0, 0], "linger"),
        (TOTAL, TRAP_7A, "max", "upper", [inf, 0, 0], "claimed to be infinite"),
        (COST, TRAP_7B, "min", "upper", [0, 0, inf], "never arrive|wrong way"),
        (COST, TRAP_7B, "min", "upper", [inf, 0, inf], "claimed to be infinite"),
        (COST, TRAP_7B, "max", "lower", [inf, 0, inf], "claimed to be infinite"),
        (COST, TRAP_7B, "max", "upper", [5, 0, inf], "never arrive"),
        (COST, TRAP_7C, "max", "lower", [1, 3, 0, inf], "never arrive"),
        (COST, TRAP_8A, "min", "upper", [1, 0, inf], "wrong way"),
        (COST, TRAP_8A, "max", "lower", [inf, 0, inf], "claimed to be infinite"),
        (COST, TRAP_8B, "min", "upper", [1.5, 1, 0, 0], "never arrive|wrong way"),
        (COST, TRAP_8B, "min", "upper", [inf, inf, 0, inf], "claimed to be infinite"),
        (COST, TRAP_8C, "min", "lower", [inf, 0, inf], "claimed to be infinite"),
        (TOTAL, "s loop(0): s; s pay(1): s", "min", "lower", [inf, 0, 0], "claimed to be infinite"),
        (COST, STAYING, "max", "lower", [3, 4, 0, inf], "wrong way"),
    ],
)
def test_a_wrong_solution_is_refused_under_every_policy(ask, text, aim, side, values, reason):
    claim, model = _claim(ask(built := model_of(text), aim=aim)), checked(built)
    for policy in product(*map(range, built.choices.counts)):
        with pytest.raises(cb.VerificationError, match=reason):
            check(model, with_end(claim, side, values, list(policy)))


@pytest.mark.parametrize(
    ("ask", "text", "aim", "side", "values", "good", "tied", "reason"),
    [
        (PROBABILITY, TRAP_1, "max", "lower", [0.5, 1, 0], [1], [0], "linger"),
        (PROBABILITY, TRAP_2, "max", "lower", [0.25, 0.25, 0.75, 1, 0], [0, 1, 1], [0, 0, 1], "linger"),
        (PROBABILITY, TRAP_2, "max", "upper", [0.75, 0.75, 0.75, 1, 0], [0, 0, 1], [0, 0, 0], "linger"),
        (COST, TRAP_7A, "min", "lower", [1, 0, inf], [1], [0], "never arrive"),
        (COST, TRAP_7B, "min", "upper", [5, 0, inf], [1], [0], "never arrive"),
        (TOTAL, TRAP_7A, "max", "upper", [1, 0, 0], [1], [0], "linger"),
        (COST, STAYING, "max", "lower", [inf, inf, 0, inf], [0, 1], [0, 0], "claimed to be infinite"),
    ],
)
def test_a_policy_that_ties_and_does_not_deliver_is_refused(ask, text, aim, side, values, good, tied, reason):
    claim, model = _claim(ask(built := model_of(text), aim=aim)), checked(built)
    check(model, with_end(claim, side, values, [*good, 0, 0]))
    with pytest.raises(cb.VerificationError, match=f"under its policy: .*{reason}"):
        check(model, with_end(claim, side, values, [*tied, 0, 0]))


def test_the_rows_may_make_a_total_infinite_in_a_different_way_under_each_policy():
    """Waiting is endless, and trying may lead to where that is so. Neither is sure under both."""
    text = "s wait(1): s[0,1], G[0,1]; s try(0): u 1/2, G 1/2; u wait(1): u; u try(0): v 1/2, G 1/2; v(1): v"
    bounds = TOTAL(model_of(text), aim="min")
    assert bounds["s"] == (pytest.approx(1), inf)
    assert cb.verify(bounds)


def test_an_entry_that_can_get_no_mass_leads_to_no_infinity():
    claim = _claim(TOTAL(built := model_of("s wait(1): s; s leave(0): G; v(1): v"), aim="min"))
    content = chain_content(built)
    content["rows"][1] = {"kind": "intervals", "to": [1, 2], "lower": [0, 1], "upper": [0.5, 1]}
    check(Model(content, 2), claim)
    with pytest.raises(cb.VerificationError, match="at 's': its value is claimed to be infinite"):
        check(Model(content, 2), with_one_vector(claim, "upper", "below", [inf, inf, 0, 0]))


def test_a_choice_between_endless_gains_and_losses_leaves_no_total():
    claim = _claim(TOTAL(built := model_of("s gain: s; s pay: s"), aim="max"))
    claim["choice_costs"] = [[-1, -1], [1, 1], [0, 0], [0, 0]]
    with pytest.raises(cb.VerificationError, match="no total"):
        check(checked(built), with_one_vector(claim, "upper", "above", [inf, 0, 0]))


def test_the_error_is_relative_to_the_largest_cost_of_a_choice_only_with_both_signs():
    model = model_of("s a: G; s b: G")
    for other, is_tight in (-100, True), (100, False):
        claim = _claim(TOTAL(model, action_cost={"a": 1, "b": other}, aim="max" if other < 0 else "min"))
        assert holds(checked(model), claim | {"lower": [0.5, 0, 0], "error": 0.01}) == is_tight


def test_each_end_takes_its_own_end_of_a_choices_cost():
    claim = _claim(TOTAL(model := model_of("s a(1): G; s b(3): G"), aim="min"))
    claim["choice_costs"][0] = [1, 2]
    with pytest.raises(cb.VerificationError, match="wrong way"):
        check(checked(model), claim)


def test_costs_that_cancel_at_different_times_leave_no_total():
    claim = _claim(TOTAL(built := model_of("s: u; u: s"), aim="max"))
    costs = {"count": "end", "costs": [[2, 2]] + [[0, 0]] * 3, "choice_costs": [[-2, -2]] + [[0, 0]] * 3}
    with pytest.raises(cb.VerificationError, match="no total"):
        check(checked(built), with_one_vector(claim | costs, "upper", "above", [0, 2, 0, 0]))


@pytest.mark.parametrize(
    ("side", "steps", "reason"),
    [
        ("lower", [[0], [0]], "ensures only 0.5"),
        ("upper", [[0], [1]], "attain only 0.5"),
        ("lower", [[1]], "list of 2"),
    ],
)
def test_with_a_step_limit_each_step_of_the_policy_counts(side, steps, reason):
    ask, text, _ = TRAPS["10"]
    claim = _claim(ask(built := model_of(text), aim="max"))
    claim["policies"][side] = [[*step, 0, 0] for step in steps]
    with pytest.raises(cb.VerificationError, match=reason):
        check(checked(built), claim)


def test_too_many_steps_are_refused_before_their_policies_are_worked_out():
    with pytest.raises(cb.VerificationError, match="too many"):
        cb.verify(PROBABILITY(model_of(TRAP_1), within=10**7, aim="max"))


def is_on_its_side(vector, values, exact):
    return all(
        value >= truth if vector == "above" else value <= truth for value, truth in zip(values, exact, strict=True)
    )


def forged(rng, values):
    """Some states get another's value or a round one. A stretch leaves room for rounding, and keeps ties."""
    values = np.array(values, float) * rng.choice([1, 1, 1 + 2.0**-30, 1 - 2.0**-30])
    moved = rng.random(len(values)) < rng.choice([0, 0, 0.3, 0.6])
    values[moved] = rng.choice([*values, -inf, -3, -1, 0, 1, 3, inf])
    return np.nan_to_num(values, posinf=inf, neginf=-inf).tolist()


@pytest.mark.parametrize("name", [*QUESTIONS, "either sign", "either sign, arriving"])
def test_no_vector_is_accepted_on_the_wrong_side_of_the_exact_values(name):
    """The vectors come from the values of single policies, and from those of totals that need not arrive."""
    ask, values_of, options = QUESTIONS.get(name) or QUESTIONS["arrival" if "arriving" in name else "total"]
    options, verdicts = options if name in QUESTIONS else {"costs": (0, 0, 0, 2, -3)}, []
    for seed in SEEDS:
        model = games.random_model(rng := np.random.default_rng(seed), 4, most_cases=40, **options)
        claim, built = statement(ask, model), checked(games.built(model))
        try:
            ranges = games.ranges_by_policy(model, partial(defined, values_of))
        except ArithmeticError:
            assert not holds(built, with_one_vector(claim, "upper", "above", [inf] * 4))
            continue
        near = [end for each in (ranges, games.ranges_by_policy(model, QUESTIONS["total"][1])) for end in each.values()]
        for aim, (at, side), vector, _ in product(AIMS, enumerate(ENDS), ("below", "above"), range(12)):
            policy, best = list(ranges)[rng.integers(len(ranges))], games.best_ends(ranges, aim)
            values = forged(rng, [best, ranges[policy], near[rng.integers(len(near))]][rng.integers(3)][at])
            posed = claim | {"aim": aim, "policies": {key: list(policy) for key in ENDS}}
            verdicts.append(holds(built, with_one_vector(posed, side, vector, values)))
            exact = ranges[policy] if (vector == "above") == (aim == "min") else best
            assert not verdicts[-1] or is_on_its_side(vector, values, exact[at]), (seed, aim, side, vector)
    assert 0.1 < np.mean(verdicts) < 0.9


def statement(ask, model):
    """The solver refuses some costs that a forger may state, so it is asked without any."""
    free = [[choice._replace(cost=0) for choice in own] for own in model]
    claim = _claim(ask(games.built(free), aim="min"))
    costs = [[choice.cost] * 2 for own in model for choice in own]
    return claim | {"choice_costs": costs} if claim["question"] == "cost" else claim


def defined(values_of, matrix, paid):
    values = values_of(matrix, paid)
    if any(map(isnan, values)):
        raise ArithmeticError
    return values


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_true_certificate_is_accepted_only_with_policies_that_deliver(name):
    ask, values_of, options = QUESTIONS[name]
    verdicts = []
    for seed, aim in product(SEEDS[::2], AIMS):
        model = games.random_model(np.random.default_rng(seed), 4, most_cases=40, **options)
        claim, ranges = _claim(ask(built := games.built(model), aim=aim)), games.ranges_by_policy(model, values_of)
        for policy, (at, side) in product(ranges, enumerate(ENDS)):
            verdicts.append(holds(checked(built), claim | {"policies": claim["policies"] | {side: list(policy)}}))
            attained, stated = (list(map(float, each)) for each in (ranges[policy][at], claim[side]))
            assert not verdicts[-1] or attained == pytest.approx(stated, rel=1e-8, abs=1e-8 * (name == "signed"))
    assert 0.05 < np.mean(verdicts) < 0.95


ANSWER = "answers", 0


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    model, path = model_of(TRAP_8B), tmp_path_factory.mktemp("saved") / "result.json"
    cost = COST(model, aim="min", transition_cost={("s", "safe", "G"): 1})
    cb.write_result([cost, PROBABILITY(model, within=2, aim="max")], path)
    assert cb.verify(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("chain", "choices", 0), ["risky"], "list of 4"),
        (("chain", "choices", 1), [], "at least one action"),
        (("chain", "choices"), [["a"], ["a", "b"], ["a"], ["a"]], "position 1 in 's'|certificate fails"),
        (("chain", "rate"), 1, "no rates"),
        (("chain", "rows", 1, "lower"), [2], "Choice 1 of 's' is refused"),
        ((*ANSWER, "aim"), "max", "certificate fails"),
        ((*ANSWER, "aim"), "best", '"min" or "max"'),
        ((*ANSWER, "policies"), {"lower": [0] * 4}, "wrong keys"),
        ((*ANSWER, "policies", "upper"), None, "list of 4"),
        ((*ANSWER, "policies", "upper", 0), 0, "under its policy"),
        ((*ANSWER, "policies", "upper", 0), 2, "from 0 to 1"),
        ((*ANSWER, "policies", "upper", 0), -1, "from 0 to 1"),
        ((*ANSWER, "policies", "upper", 1), 1, "from 0 to 0"),
        ((*ANSWER, "choice_costs"), [], "certificate fails"),
        ((*ANSWER, "choice_costs"), [[1, 1]], "list of 5"),
        ((*ANSWER, "choice_costs", 1), [4, 4.001], "certificate fails"),
        ((*ANSWER, "transitions", 0), [0, 2], "certificate fails"),
        ((*ANSWER, "transitions", 0), [5, 2], "different choices"),
        ((*ANSWER, "must_arrive"), False, "true or absent"),
        ((*ANSWER, "discount"), 0.1, "no discount"),
        ((*ANSWER, "question"), "long_run", "no model with actions"),
        (("answers", 1, "must_arrive"), True, "wrong keys"),
        (("answers", 1, "policies", "lower"), None, "list of 2"),
        (("answers", 1, "policies", "lower", 0), None, "list of 4"),
    ],
)
def test_an_edit_is_refused_with_its_reason(text, write, place, value, message):
    with pytest.raises(cb.VerificationError, match=message):
        cb.verify(write(edited(text, place, value), "result.json"))


@pytest.mark.parametrize("junk", [0.5, {"x": 1}, [[[]]]])
def test_junk_in_the_choices_or_the_policies_is_refused(text, write, junk):
    saved = json.loads(text)
    roots = [("chain", "choices"), *((*at, key) for at in (ANSWER, ("answers", 1)) for key in ("aim", "policies"))]
    for root in roots:
        for place in places(reduce(getitem, root, saved), root):
            with pytest.raises(cb.VerificationError):
                cb.verify(write(edited(text, place, junk), "result.json"))


def test_a_result_is_tied_to_its_model(text, write, run, tmp_path):
    path, model = write(text, "result.json"), model_of(TRAP_8B)
    cb.write_mdp(model, tmp_path / "model.json")
    assert run("verify", path, tmp_path / "model.json").output.startswith("Verified")
    for other in model.under("safe"), model_of(TRAP_8B.replace("safe", "sure")):
        with pytest.raises(cb.VerificationError, match="other actions"):
            cb.verify(path, other)
    with pytest.raises(cb.VerificationError, match="other actions"):
        cb.verify(PROBABILITY(model.under("safe")), model)
    with pytest.raises(cb.VerificationError, match="certificate fails"):
        cb.verify(path, model_of(TRAP_8B.replace("safe(4): G", "safe(4): G 1/2, s 1/2")))

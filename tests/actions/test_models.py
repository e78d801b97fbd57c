"""Building models with actions, giving their costs, and what their answers say about policies."""

import pickle
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import chainbound as cb
import games
import kinds
import oracle
from chainbound.numerics.kernels import interpreted
from chainbound.solve.equation import Equation
from chainbound.solve.games import discounted, ends, strategies
from chainbound.solve.step import Chooser, step_at

STATES = ["good", "worn", "failed"]
WAIT = [[0.75, 0.25, 0], [0, 0.5, 0.5], [0, 0, 1]]
REPAIR = [[1, 0, 0], [0.75, 0.25, 0], [0.5, 0, 0.5]]
# The forest example of pymdptoolbox (BSD licence), which gives these values at a factor of 0.9.
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
FOREST_REWARDS, FOREST_VALUES = np.array([[0, 0], [0, 1], [4, 2]]), [26.244, 29.484, 33.484]


def machine(**more):
    chains = {"wait": cb.Chain.from_matrix(WAIT, STATES), "repair": cb.Chain.from_matrix(REPAIR, STATES)}
    return cb.MDP.from_chains(chains, **more)


@pytest.mark.parametrize(
    ("transitions", "rewards", "more"),
    [
        (FOREST, FOREST_REWARDS, {"layout": "action-state-next"}),
        ([*map(sparse.csr_array, FOREST)], FOREST_REWARDS.tolist(), {"layout": "action-state-next"}),
        (FOREST, np.repeat(FOREST_REWARDS.T[:, :, None], 3, axis=2), {"layout": "action-state-next"}),
        (FOREST.transpose(1, 0, 2), FOREST_REWARDS, {"layout": "state-action-next"}),
        (FOREST.transpose(1, 0, 2), [[0, -np.inf], [0, 1], [4, 2]], {"layout": "state-action-next"}),
        (
            sparse.csr_array(np.vstack(FOREST)),
            FOREST_REWARDS.T.ravel(),
            {"layout": "pairs", "pairs": ([0, 1, 2] * 2, [0, 0, 0, 1, 1, 1])},
        ),
    ],
)
def test_every_layout_gives_the_published_values(transitions, rewards, more):
    bounds = cb.expected_cost(cb.MDP.from_arrays(transitions, rewards, **more), "reward", discount=1 / 9, aim="max")
    assert bounds.lower == pytest.approx(FOREST_VALUES, rel=2e-9)
    assert list(bounds.policy("lower")) == [0, 0, 0]
    assert cb.verify(bounds)


def test_gymnasiums_table_adds_repeats_and_ends_where_it_says():
    table = {
        0: {0: [(0.25, 0, -1, False), (0.25, 0, -3, False), (0.5, 1, -1, True)], 1: [(1.0, 1, -2, False)]},
        1: {0: [(1.0, 0, -100, False)]},
    }
    bounds = cb.expected_cost(cb.MDP.from_arrays(table, layout="gymnasium"), "reward", discount=1, aim="max")
    assert bounds[0] == pytest.approx((-2, -2))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cb.MDP.from_arrays(FOREST, layout="state-action-next"), "not state-action-next"),
        (lambda: cb.MDP.from_arrays(FOREST, layout="guess"), "Give one of"),
        (lambda: cb.MDP.from_arrays(FOREST / 2, layout="action-state-next"), r"row \(0, '0'\) sum to 0.5"),
        (lambda: cb.MDP.from_arrays(FOREST, FOREST_REWARDS.T, layout="action-state-next"), r"3 x 2"),
        (lambda: cb.MDP.from_arrays(np.eye(2), layout="pairs", pairs=([0, 0], [0, 1])), "1 has no action"),
        (lambda: cb.MDP.from_arrays(np.eye(2)[[0, 0, 1]], layout="pairs", pairs=([0, 0, 1], [0] * 3)), "several rows"),
        (lambda: cb.MDP.from_chains({"a": cb.Chain.from_rates([[0, 1], [0, 0]])}), "plain chain in steps"),
        (lambda: machine(available={"wait": "good", "repair": "worn"}), "'failed' has no action"),
        (lambda: machine(available={"mend": "worn"}), "the action 'mend'"),
        (lambda: machine().under({"good": "wait"}), "no action for 'worn'"),
        (lambda: machine().under([0, 2, 0]), "position 2 in 'worn'"),
        (lambda: machine().under("mend"), "It has: 'wait', 'repair'"),
        (lambda: cb.hitting_probability(machine(), "failed"), "aim='min' or aim='max'"),
        (lambda: cb.hitting_probability(machine().under("wait"), "failed", aim="min"), "no actions"),
        (lambda: cb.hitting_time(machine(), "failed", 0.1, aim="min"), "takes no risk"),
        (lambda: cb.expected_cost(machine(), 1, "failed", 3, aim="min", must_arrive=True), "must_arrive needs"),
        (lambda: cb.expected_cost(machine(), {"good": -1}, "failed", aim="min"), "loop through 'good'"),
        (lambda: cb.expected_cost(machine(), 0, within=2, aim="min", action_cost={"mend": 1}), "no action 'mend'"),
        (lambda: cb.hitting_time(machine().under("wait"), "failed").policy("lower"), "no policy"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(cb.InputError, match=message):
        build()


@pytest.mark.parametrize(
    "question",
    [
        partial(cb.long_run, values="failed"),
        partial(cb.hitting_curve, target="failed", steps=3),
        partial(cb.hitting_quantile, target="failed", level=0.5),
        partial(cb.conditional_hitting_time, target="failed"),
        partial(cb.reachability, target="failed"),
        partial(cb.expected_value, values=[1, 2, 3], steps=2),
    ],
)
def test_other_questions_ask_for_a_policy(question):
    with pytest.raises(cb.InputError, match="--under"):
        question(machine())
    assert question(machine().under("wait")) is not None


def test_costs_on_actions_and_transitions_in_every_form():
    ask = partial(cb.expected_cost, machine(), {"failed": 8}, within=3, aim="min")
    frame = pd.DataFrame({"repair": [3, 2, 3], "wait": 0}, STATES)
    by_action = [{"repair": 3, ("worn", "repair"): 2}, frame, frame.stack(), [0, 3, 0, 2, 0, 3]]
    by_edge = {(state, "repair", to): cost for state, cost in frame["repair"].items() for to in STATES}
    model = [
        [games.Choice("", {y: (p, p) for y, p in enumerate(rows[x]) if p}, 8 * (x == 2) + extra) for rows, extra in own]
        for x, own in enumerate([(WAIT, 0), (REPAIR, cost)] for cost in (3, 2, 3))
    ]
    exact = games.within(model, [0] * 3, (), 3, "min", 0)
    for bounds in [*(ask(action_cost=given) for given in by_action), ask(transition_cost=by_edge)]:
        oracle.assert_encloses(bounds, exact, exact)


def test_must_arrive_is_off_on_chains():
    chain = cb.Chain.from_matrix([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]])
    assert cb.expected_cost(chain, [1, 0, 0], 2)[0] == pytest.approx((1, 1))
    assert cb.expected_cost(chain, [1, 0, 0], 2, must_arrive=True)[0] == (np.inf, np.inf)


@pytest.mark.parametrize("kind", [kinds.contamination, kinds.total_variation, kinds.hull, kinds.constraints])
def test_every_kind_of_row_against_every_policy(kind):
    by_size = {}
    for chain, vertices, *_ in kinds.samples(kind, 24):
        by_size.setdefault(len(vertices), []).append((chain, vertices))
    pairs = [pair for size, found in by_size.items() if size < 5 for pair in zip(found[::2], found[1::2], strict=False)]
    assert pairs
    for (first, own), (second, other) in pairs[:5]:
        model = cb.MDP.from_chains({"a": first, "b": second}, available={"b": [0, 1]})
        for question, values_of in ((cb.hitting_probability, oracle.probabilities), (cb.hitting_time, oracle.times)):
            target = len(own) - 1
            ranges = {
                policy: oracle.extremes(
                    [(own, other)[x < 2 and policy[x]][x] for x in range(len(own))], partial(values_of, target={target})
                )
                for policy in product(range(2), repeat=2)
            }
            for aim in ("min", "max"):
                oracle.assert_encloses(bounds := question(model, target, aim=aim), *games.best_ends(ranges, aim))
                for at, side in enumerate(["lower", "upper"]):
                    attained = ranges[tuple(bounds.policy(side))[:2]][at]
                    assert list(map(float, attained)) == pytest.approx(getattr(bounds, side), rel=2e-9)


@pytest.mark.parametrize("radius", [0.01, 1.0])
def test_kl_balls_against_the_chain_of_each_policy(radius):
    model = machine().with_uncertainty(cb.KLDivergence(radius))
    more = {"cost": {"failed": 8, "worn": 1}, "discount": 0.1}
    bounds = cb.expected_cost(model, **more, aim="min", action_cost={"repair": 3})
    each = [bounds.under(list(policy)) for policy in product(range(2), repeat=3)]
    assert bounds.lower == pytest.approx(np.min([found.lower for found in each], axis=0), rel=4e-9)
    assert bounds.upper == pytest.approx(np.min([found.upper for found in each], axis=0), rel=4e-9)


def test_a_ball_that_could_give_up_its_exit():
    def ball(stays):
        return cb.Chain.from_matrix([[1, 0, 0], [0, stays, 1 - stays], [1, 0, 0]], uncertainty=cb.TotalVariation(0.25))

    model = cb.MDP.from_chains({"a": ball(0.75), "b": ball(0.25)})
    bounds = cb.expected_cost(model, [0, 0, 1], 0, action_cost={"a": 2}, aim="min", must_arrive=False)
    oracle.assert_encloses(pickle.loads(pickle.dumps(bounds)), [0, 1, 1], [0, 1, 1])


@pytest.mark.parametrize("within", [None, 2])
@pytest.mark.parametrize(("count", "waiting"), [("start", 4), ("half", 2), ("end", 0)])
def test_under_a_policy_an_action_is_still_paid_at_the_start(count, waiting, within):
    go = cb.Chain.from_matrix([[0, 1], [0, 1]])
    model = cb.MDP.from_chains({"a": go, "b": go})
    bounds = cb.expected_cost(model, 4, 1, within, count=count, action_cost={"a": 1, "b": 10}, aim="min")
    assert bounds.under("b")[0] == pytest.approx((10 + waiting,) * 2)
    assert bounds.under([[1, 0], [0, 0]])[0] == pytest.approx((10 + waiting,) * 2)
    assert bounds.loss("b")[0] == pytest.approx(9)


def test_costs_whose_sum_overflows_are_refused_under_a_policy():
    with pytest.warns(cb.ToleranceWarning):
        bounds = cb.expected_cost(machine(), 1e308, within=1, action_cost={"wait": 1e308, "repair": 1e308}, aim="min")
    with pytest.raises(cb.InputError, match="finite amounts"):
        bounds.under("wait")


def test_with_a_step_limit_a_sure_hit_beats_one_that_rounds_to_it():
    nearly, surely = (
        cb.Chain.from_intervals([[0, 0.5], [0, 1]], [[1e-17, 1], [0, 1]]),
        cb.Chain.from_matrix([[0, 1]] * 2),
    )
    bounds = cb.hitting_probability(cb.MDP.from_chains({"nearly": nearly, "surely": surely}), 1, within=1, aim="max")
    assert bounds.policy("lower")[0] == ["surely"]
    assert cb.verify(bounds)


def test_gymnasiums_outcomes_are_merged_without_cancellation():
    table = [[[(0.25, 0, 1e17, True), (0.5, 0, 1, True), (0.25, 0, -1e17, True)], [(1 / 21, 0, 0.25, True)] * 21]]
    bounds = cb.expected_cost(cb.MDP.from_arrays(table, layout="gymnasium"), "reward", within=1, aim="max")
    assert bounds[0] == pytest.approx((0.5, 0.5))


def test_a_kl_ball_that_could_close_a_loop():
    chain = cb.Chain.from_matrix([[1, 0], [0.125, 0.875]], uncertainty=cb.KLDivergence(0.3))
    bounds = cb.hitting_time(cb.MDP.from_chains({"a": chain, "b": chain}), 0, aim="max")
    assert bounds[1] == pytest.approx(cb.hitting_time(chain, 0)[1])


def test_an_action_is_offered_only_where_it_was_counted():
    counts = {"a": [[5, 1, 0], [0, 0, 0], [0, 0, 0]], "b": [[3, 3, 0], [0, 0, 0], [0, 0, 0]]}
    model = cb.MDP.from_counts(counts, STATES, absorbing="failed")
    assert list(model.choices) == [("good", "a"), ("good", "b"), ("worn", 0), ("failed", 0)]
    assert model.unobserved == (("worn", 0),)
    assert cb.hitting_probability(model, "failed", aim="max")["worn"] == (0, 1)


def test_counts_cover_all_actions_at_once_on_thin_counts():
    rng, truth = np.random.default_rng(0), np.array([[[0.9, 0.09, 0.01]] * 3, [[0.3, 0.3, 0.4]] * 3])
    covered = 0
    for _ in range(200):
        model = cb.MDP.from_counts(dict(enumerate(rng.multinomial([[30], [4]], truth))), confidence=0.8)
        true = truth.transpose(1, 0, 2).reshape(-1, 3)
        covered += ((model.lower.toarray() <= true) & (true <= model.upper.toarray())).all()
    assert covered >= 160


def test_what_the_policy_for_the_estimate_can_lose():
    """Two lucky runs make the gamble look certain."""
    counts = {"safe": [[0, 900, 100], [0] * 3, [0] * 3], "gamble": [[0, 2, 0], [0] * 3, [0] * 3]}
    model = cb.MDP.from_counts(counts, absorbing=[1, 2], allowed=[[0, 1, 1], [0, 1, 0], [0, 0, 1]])
    bounds = cb.hitting_probability(model, 1, aim="max")
    assert [bounds.policy(side)[0] for side in ("lower", "estimate", "upper")] == ["safe", "gamble", "gamble"]
    assert bounds.loss() == pytest.approx([model.lower[0, 1] - model.lower[1, 1], 0, 0])
    assert bounds.loss(bounds.policy("lower"))[0] < 1e-9
    assert "gamble" in repr(bounds.policy("upper"))


@pytest.mark.filterwarnings("ignore::chainbound.ToleranceWarning")
def test_wrong_strategies_cost_no_truth(monkeypatch):
    rng, honest = np.random.default_rng(0), strategies.members_for
    monkeypatch.setattr(strategies, "members_for", lambda rows, gains: honest(rows, rng.normal(size=len(gains))))
    monkeypatch.setattr(strategies, "MAX_ROUNDS", 3)
    for seed in range(12):
        model = games.random_model(np.random.default_rng(seed))
        ranges = games.ranges_by_policy(model, partial(games.totals, until={0}, must_arrive=True))
        for aim in ("min", "max"):
            bounds, (least, greatest) = (
                cb.expected_cost(games.built(model), "reward", 0, aim=aim),
                games.best_ends(ranges, aim),
            )
            assert all(low <= truth for low, truth in zip(bounds.lower.tolist(), least, strict=True))
            assert all(high >= truth for high, truth in zip(bounds.upper.tolist(), greatest, strict=True))


@pytest.mark.parametrize("shift", [0, 1e-6, -1e-6, np.nan])
def test_a_contraction_accepts_only_the_right_values(monkeypatch, shift):
    honest, by_contraction, found = discounted._propose, ends.by_contraction, []
    monkeypatch.setattr(discounted, "_propose", lambda *given: (each := honest(*given))._make(np.add(each, shift)))
    monkeypatch.setattr(ends, "by_contraction", lambda *given: found.append(by_contraction(*given)) or found[-1])
    model = [
        [games.Choice(name, {y: (p, p) for y, p in enumerate(rows[x]) if p}, cost) for name, rows, cost in own]
        for x, own in enumerate([("wait", WAIT, wear), ("repair", REPAIR, 3)] for wear in (1, 2, 9))
    ]
    exact = games.best_ends(games.ranges_by_policy(model, partial(games.totals, until=(), kept=Fraction(4, 5))), "min")
    oracle.assert_encloses(cb.expected_cost(games.built(model), "reward", discount=0.25, aim="min"), *exact)
    assert [end is not None for end in found] == [shift == 0]


def test_a_step_without_a_policy_guards_each_row_by_its_own_masses():
    rows = cb.Chain.from_matrix([[1, 0, 0], [0, 1, 0], [1e-17, 1, 0]]).rows.table
    chooser = Chooser.of(Equation(rows=rows, moving=np.ones(3, bool)), 1, np.array([2], np.uint32))
    ahead = np.zeros(3)
    interpreted(step_at)(chooser, chooser.nodes, np.array([0.0, 1.0, 0.0]), ahead)  # which checks every index
    assert 0.99 < ahead[2] < 1


@pytest.mark.filterwarnings("ignore::chainbound.ToleranceWarning")
def test_a_discount_so_small_that_the_total_overflows():
    model = cb.MDP.from_chains({"a": cb.Chain.from_matrix([[0.9, 0.1], [0, 1]]), "b": cb.Chain.from_matrix(np.eye(2))})
    assert cb.expected_cost(model, [1, 3], discount=1e-320, aim="max").upper.tolist() == [np.inf, np.inf]

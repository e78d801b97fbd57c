"""Expected costs against exact fractions and published values."""

from fractions import Fraction
from functools import partial
from itertools import product
from math import inf

import numpy as np
import pytest

import chainbound as cb
import kinds
import oracle
from models import chain_of

TABLED = [kinds.intervals, kinds.contamination, kinds.total_variation, kinds.hull, kinds.constraints]
HIV = [[1251, 350, 116, 17], [0, 731, 512, 15], [0, 0, 1312, 437], [0, 0, 0, 0]]  # Chancellor et al., 1997


def assert_encloses(bounds, least, greatest):
    for ends, exact, sign in ((bounds.lower, least, 1), (bounds.upper, greatest, -1)):
        for end, value in zip(ends.tolist(), exact, strict=True):
            assert end == value or 0 <= sign * (value - Fraction(end)) <= 4e-9 * max(abs(value), 1), (end, float(value))


def random_costs(rng, size, on_moves):
    amounts = [[0, 0, 1, 3], [0, 0, -1, -3], [0, 0, 2, -3]][rng.integers(3)]
    states = rng.choice(amounts, size).tolist()
    moves = {pair: int(rng.choice(amounts)) for pair in product(range(size), repeat=2)} if on_moves else {}
    return states, moves


@pytest.mark.parametrize("kind", TABLED)
@pytest.mark.parametrize("discount", [0, 0.25])
def test_totals_agree_with_every_extreme_matrix(kind, discount):
    defined = 0
    for chain, vertices, target, rng in kinds.samples(kind, 120):
        states, moves = random_costs(rng, len(vertices), kind is not kinds.contamination and rng.random() < 0.3)
        states = [0] * len(states) if moves else states
        try:
            bounds = cb.expected_cost(chain, states, target, discount=discount, transition_cost=moves)
        except cb.InputError:
            assert min([*states, *moves.values()]) < 0 < max([*states, *moves.values()])
            continue
        defined += 1

        def costs(x, y, states=states, moves=moves):
            return states[x] + moves.get((x, y), 0)

        total = partial(oracle.totals, costs=costs, until=target, kept=1 / (1 + Fraction(discount)))
        assert_encloses(bounds, *oracle.extremes(vertices, total))
    assert defined > 90


@pytest.mark.parametrize("kind", TABLED)
@pytest.mark.parametrize(("count", "share"), [("start", 1), ("half", Fraction(1, 2)), ("end", 0)])
def test_horizons_agree_with_fractions(kind, count, share):
    for chain, vertices, target, rng in kinds.samples(kind, 25):
        states, moves = random_costs(rng, len(vertices), kind is not kinds.contamination)
        ends, exact = [[cost - 1, cost] if x not in target else [0, 0] for x, cost in enumerate(states)], []
        for side, best in enumerate((min, max)):
            values, weight = [0] * len(states), share + (1 - share) * Fraction(4, 5)
            for _ in range(3):
                worth = [Fraction(4, 5) * ((1 - share) * ends[y][side] + value) for y, value in enumerate(values)]
                values = [
                    (x not in target)
                    * (
                        share * ends[x][side]
                        + best(
                            sum(p * (worth[y] + weight * moves.get((x, y), 0)) for y, p in row.items()) for row in rows
                        )
                    )
                    for x, rows in enumerate(vertices)
                ]
            exact.append(values)
        assert_encloses(cb.expected_cost(chain, ends, target, 3, 0.25, count, transition_cost=moves), *exact)


@pytest.mark.parametrize(("count", "total"), [("start", 1.5), ("end", 0.75), ("half", 1.125)])
def test_c21_the_counting_convention(count, total):
    assert cb.expected_cost(chain_of("a: a .5 G .5"), {"a": 1}, within=2, count=count)["a"] == pytest.approx(
        [total] * 2
    )


def test_c22_a_negative_cost():
    assert cb.expected_cost(chain_of("a: a[.25,.5] G[.5,.75]"), {"a": -3})["a"] == pytest.approx((-6, -4))


def test_loops_of_no_cost_and_totals_that_are_not_defined():
    chain = chain_of("a: b[0,1] c[0,1]", "b: a 1", "c: G 1")
    assert cb.expected_cost(chain, {"c": 5}, "G")["a"] == pytest.approx((0, 5))
    assert cb.expected_cost(chain, {"b": 1}, "G")["a"] == (0, inf)
    with pytest.raises(cb.InputError, match="from 'a' is not defined"):
        cb.expected_cost(chain, {"a": 1, "b": -1}, "G")


def test_a_yearly_discount_with_monthly_steps():
    total = cb.expected_cost(chain_of("a: a 1"), {"a": 1}, discount=0.05, steps_per_year=12)["a"]
    assert total == pytest.approx([1 / (1 - 1.05 ** (-1 / 12))] * 2, rel=1e-9)


def test_the_published_hiv_model(run, write):
    chain = cb.Chain.from_counts(HIV, "ABCD", absorbing="D", unseen="impossible")
    assert cb.expected_cost(chain, [1, 1, 1, 0], within=20, count="end").estimate[0] == pytest.approx(
        7.9912066, abs=1e-7
    )
    cost = cb.expected_cost(chain, [5034, 5330, 11285, 0], within=20, discount=0.06, count="end")
    assert cost.estimate[0] == pytest.approx(44663.4535637, abs=1e-6)
    low, high = cb.confidence_interval(cost, "A")
    assert cost["A"][0] < low < cost.estimate[0] < high < cost["A"][1]
    path = write(
        ",A,B,C,D\n" + "".join(f"{name},{','.join(map(str, row))}\n" for name, row in zip("ABCD", HIV, strict=True))
    )
    options = "--within 20 --discount 6% --count end --until D --unseen impossible --from A --format csv --cost"
    result = run("cost", path, *options.split(), "A=5034, B=5330,C=[11285, 11285],A>D=0")
    assert ",44663.45356" in result.stdout
    assert "the state it ends in, discounted by 6%" in result.stderr


def test_costs_at_the_ends_of_the_range_of_doubles():
    path = cb.Chain.from_matrix([[0, 1, 0], [0, 0, 1], [0, 0, 1]])
    with pytest.warns(cb.ToleranceWarning):
        lower, upper = cb.expected_cost(path, [1e100, 1e-230, 0], 2)[1]
    assert lower <= 1e-230 <= upper
    with pytest.warns(cb.ToleranceWarning):
        assert cb.expected_cost(path, [1.5e308, 1.5e308, 0], 2)[0] == (np.finfo(float).max, np.inf)

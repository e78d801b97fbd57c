"""Chains whose cells share parameters, against closed forms and against dense samples of the ranges."""

import json
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest

import chainbound as cb
from chainbound.numerics.intervals import Interval
from chainbound.parameters.names import Names
from chainbound.parameters.program import Program
from chainbound.parameters.syntax import compiled

S1 = "from,to,rate\na,G,0.1*lam\na,X,0.9*lam\n"
S6 = "from,to,probability\na,G,p\na,b,1-p\nb,G,1-p\nb,X,p\n"


def test_s1_one_rate_on_two_edges(write):
    chain = cb.read_chain(write(S1), parameters={"lam": (5e-5, 2e-4)})
    bounds, exact = cb.hitting_probability(chain, "G", within=87_600), -0.1 * np.expm1(-87_600 * np.array([5e-5, 2e-4]))
    assert bounds["a"] == pytest.approx((0.0987474641, 0.0999999975), rel=2e-9)
    assert bounds["a"][0] <= exact[0] < exact[1] <= bounds["a"][1]
    assert bounds.parameters("lower", "a") == {"lam": 5e-5}
    assert (bounds["G"], bounds["X"]) == ((1, 1), (0, 0))
    assert cb.hitting_probability(chain, "G", tolerance=1e-7)["a"] == pytest.approx((0.1, 0.1), rel=1e-7)


def test_s6_the_least_value_lies_inside_the_range(write):
    bounds = cb.hitting_probability(cb.read_chain(write(S6), parameters={"p": (0.2, 0.8)}), "G")
    assert bounds["a"] == pytest.approx((3 / 4, 21 / 25), rel=1e-9)
    assert bounds["a"][0] <= 0.75
    assert bounds.parameters("lower", "a")["p"] == pytest.approx(0.5, abs=1e-4)
    assert bounds["b"] == pytest.approx((0.2, 0.8), rel=1e-9)


STEPS = 'from,a,b,c,G\na,rest,p*q,0.3*(1-p),0.1*q^2\nb,p/2,rest,exp(-3*q)/4,0.2*p*(1-p)\nc,0,"min(p,q)",rest,0.05\n'
RATES = "from,to,rate\na,b,2*p\na,c,q\nb,a,3\nb,G,p*(1-p)\nc,a,1/q\nc,G,sqrt(p)/10\n"
QUESTIONS = [
    partial(cb.hitting_time, target="G"),
    partial(cb.hitting_probability, target="G", avoid="c"),
    partial(cb.hitting_probability, target="G", within=6),
    partial(cb.expected_cost, cost={"a": 2, "b": -1}, discount=0.1, transition_cost={("a", "b"): 3}),
    partial(cb.expected_cost, cost={"a": (1, 2), "c": 5}, within=7, discount=0.1, transition_cost={("a", "b"): 3}),
]


@pytest.mark.parametrize(("text", "ask"), list(product([STEPS, RATES], QUESTIONS)), ids=range(10))
def test_bounds_hold_every_point_and_are_reached(write, text, ask):
    path = write(text)
    bounds = ask(cb.read_chain(path, parameters={"p": (0.2, 0.7), "q": (0.3, 0.6)}), tolerance=1e-7)
    for p, q in product(np.linspace(0.2, 0.7, 5), (0.3, 0.4, 0.6)):
        there = ask(cb.read_chain(path, parameters={"p": p, "q": q}))
        assert (bounds.lower <= there.upper).all()
        assert (there.lower <= bounds.upper).all()
        assert (bounds.lower <= there.lower + 1e-8 * abs(there.lower)).all()
        assert (there.upper <= bounds.upper + 1e-8 * abs(there.upper)).all()
    for (at, side), state in product(enumerate(("lower", "upper")), "ab"):
        there = ask(cb.read_chain(path, parameters=bounds.parameters(side, state)))
        assert there[state][at] == pytest.approx(bounds[state][at], rel=2e-7, abs=3e-7)


def test_curves_quantiles_and_the_long_run(write):
    chain = cb.read_chain(write("from,to,rate\nup,down,lambda\ndown,up,9*lambda\n"), parameters={"lambda": (1, 2)})
    assert cb.hitting_curve(chain, "down", times=[0.5, 1]).upper[:, 0] == pytest.approx(-np.expm1([-1, -2]))
    assert cb.hitting_quantile(chain, "down")["up"] == pytest.approx(np.log(2) / [2, 1], rel=1e-5)
    assert cb.long_run(chain, "down", tolerance=1e-3)["up"] == pytest.approx((0.1, 0.1), rel=1e-3)


def test_a_parameter_at_which_an_edge_vanishes(write):
    chain = cb.read_chain(write("from,to,p\na,a,rest\na,G,x\n"), parameters={"x": (0, 0.5)})
    assert cb.hitting_probability(chain, "G")["a"] == (0, 1)
    assert cb.hitting_time(chain, "G")["a"] == (pytest.approx(2), np.inf)


def test_work_that_runs_out_leaves_valid_bounds(write, monkeypatch):
    monkeypatch.setattr("chainbound.solve.shared.ends._MOST_IN_ALL", 2)
    with pytest.warns(cb.ToleranceWarning, match="ran out of work"):
        bounds = cb.hitting_probability(cb.read_chain(write(S6), parameters={"p": (0.2, 0.7)}), "G")
    assert bounds["a"][0] * (1 + bounds.error) >= 0.75 > bounds["a"][0]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("2*lamb", "Line 2.* no parameter 'lamb'. Did you mean 'lam'"),
        ("2*lam", "leaves -0.6 for its rest.* where lam = 0.8"),
        ("(lam-0.3)^2-0.001", "below 0 where lam = 0.[23]"),
        ("sqrt(lam-0.3)", "takes the root of -0.1"),
        ("__import__('os')", "is not allowed"),
        ("lam.real", "is not allowed"),
        ("2 lam", "cannot be read"),
        ("-" * 150 + "lam", "over 100 levels"),
        ("lam+" * 600 + "1", "over 2,000 characters"),
        ("1e999*lam", "too large"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_wrong_cells_are_refused(write, cell, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(f"from,to,probability\na,G,{cell}\na,a,rest\n"), parameters={"lam": (0.2, 0.8)})


def test_a_row_must_sum_to_one_and_parameters_form_no_cycle(write):
    path = write("from,to,probability\na,G,p\na,X,0.5\n")
    with pytest.raises(cb.InputError, match=r"row 'a' has no cell 'rest' and sums to .*, not to 1 where p"):
        cb.read_chain(path, parameters={"p": (0.2, 0.8)})
    with pytest.raises(cb.InputError, match="cycle: p -> q -> p"):
        cb.read_chain(path, parameters={"p": "q", "q": "2 * p"})


@pytest.mark.parametrize(
    "text",
    [
        "x*y - x/y",
        "(x - y)^3 + 1/3",
        "max(x, y, 0.1) * min(x*x, y)",
        "x if x < y else (0.7 if y >= 1 or x == 0 else -y)",
    ],
)
def test_intervals_and_slopes_enclose_fractions(text):
    program, rng = Program(), np.random.default_rng(0)
    node = compiled(text, Names(program, {}, {"x": program.parameter(0), "y": program.parameter(1)}, {}), "It")
    code = (
        text.replace("^", "**")
        .replace("1/3", "Fraction(1, 3)")
        .replace("0.", "Fraction(0.")
        .replace("(0.1", "(0.1)")
        .replace("(0.7 if", "(0.7) if")
    )
    for _ in range(200):
        low = rng.normal(size=2)
        high = low + rng.random(2) * rng.choice([0, 1e-3, 1])
        [(value, slopes)] = program.over([node], Interval(low[None], high[None]), 1, [0, 1])
        a, b = ([Fraction(each) for each in rng.uniform(low, high).clip(low, high)] for _ in range(2))
        first, second = (eval(code, {"Fraction": Fraction, "x": x, "y": y}) for x, y in (a, b))
        assert value.low[0, 0] <= first <= value.high[0, 0]
        if np.isfinite([slopes.low, slopes.high]).all():
            ends = [[Fraction(end[at, 0, 0]) * (b[at] - a[at]) for end in (slopes.low, slopes.high)] for at in (0, 1)]
            assert sum(map(min, ends)) <= second - first <= sum(map(max, ends))


def test_the_command_names_the_values_at_each_end(write, run, tmp_path):
    given = write(S6), "--parameter", "p=[0.2,0.7]", "--target", "G", "--from", "a"
    shown = run("hit", *given, "--format", "json", "--report", tmp_path / "page.html")
    assert json.loads(shown.stdout)["results"][0]["probability_lower"] == pytest.approx(0.75)
    assert "and greatest at p = 0.2." in shown.stderr
    assert run("hit", *given, "--save", tmp_path / "result.json").exit_code == 2


@pytest.mark.parametrize(
    "ask",
    [
        lambda chain: chain.with_rows({"X": cb.Relative(0)}),
        lambda chain: cb.path_expectation(chain, len, "a", steps=2),
        lambda chain: cb.simulate_process(chain, lambda _: {"G": 1}, "a", steps=1),
        lambda chain: cb.reachability(chain, "G"),
        lambda chain: cb.lower_transition(chain, {"G": 1}),
        lambda chain: cb.extreme_row(chain, "a", {"G": 1}, "upper"),
        lambda chain: cb.Chain.from_schedule([(chain, 1), (chain, None)]),
    ],
)
def test_what_would_untie_the_cells_is_refused(write, ask):
    with pytest.raises(cb.InputError, match="parameters"):
        ask(cb.read_chain(write(S6), parameters={"p": (0, 1)}))


def test_cells_that_seem_to_vanish_leave_a_total_defined(write):
    text = "from,to,probability\nA,A,rest\nA,B,p*p-p+0.3\nB,B,rest\nB,C,p*p-p+0.3\n"
    chain = cb.read_chain(write(text), parameters={"p": (0, 1)})
    bounds = cb.expected_cost(chain, {"A": 1, "B": -2}, until="C", tolerance=1e-4)
    assert bounds["A"] == pytest.approx((-1 / 0.05, -1 / 0.3), abs=0.01)

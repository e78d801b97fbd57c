"""The traps for a certified solver in shared/actions.md, by their numbers there."""

import re
from fractions import Fraction
from functools import partial
from math import inf

import pytest

import chainbound as cb
import games


def model_of(text):
    """Choices such as "s go(2): G 1/2, X[0,1]", with semicolons between. G and X absorb."""
    listed = [re.fullmatch(r"(\w+) ?(\w*)(?:\((.*)\))?: (.*)", each.strip()).groups() for each in text.split(";")]
    states = list(dict.fromkeys([*(state for state, *_ in listed), "G", "X"]))
    model = [[] if state not in "GX" else [games.Choice("", {at: (1, 1)})] for at, state in enumerate(states)]
    for state, action, cost, row in listed:
        entries = re.findall(r"(\w+)(?:\[(.*?),(.*?)\]| ([^,]+))?", row)
        bounds = {states.index(y): [float(Fraction(end or p or 1)) for end in ends] for y, *ends, p in entries}
        model[states.index(state)].append(games.Choice(action, bounds, float(cost or 0)))
    return games.built(model, states)


PROBABILITY = partial(cb.hitting_probability, target="G")
COST = partial(cb.expected_cost, cost="reward", until="G")
TOTAL = partial(COST, must_arrive=False)
FREE_LOOP = "s loop(0): s; s pay(1): G"
FREE_ROW = "s free(0): s[0,1], G[0,1]; s pay(5): G"
FREE_DETOUR = "s a(0): s[0,1], u[0,1]; s b(1): G; u(3): G"
TRAPS = {
    "1": (PROBABILITY, "s stay: s; s go: G 1/2, X 1/2", "0 0 1/2 1/2"),
    "2": (
        PROBABILITY,
        "s: p[0,1], q[0,1]; p back: s; p exit: G 1/3, X 2/3; q back: s; q exit: G 2/3, X 1/3",
        "0 0 1/3 2/3",
    ),
    "3a": (PROBABILITY, "s: s[0,1], G[0,1]", "0 1 0 1"),
    "3b": (PROBABILITY, "s: s[0,1/2], G[0,1]", "1 1 1 1"),
    "3c": (PROBABILITY, "s: s[1,1], G[0,1/2]", "0 0 0 0"),
    "3d": (PROBABILITY, "s: s[0,1], G[1e-12,1]", "1 1 1 1"),
    "4": (PROBABILITY, "s a: G 2/3, X 1/3; s b: s[0,1], u[0,1]; u: G 1/3, X 2/3", "0 1/3 2/3 2/3"),
    "5": (
        PROBABILITY,
        "s a: G 1e-12, X 1e-12, s 0.999999999998; s b: G 2e-12, X 1e-12, s 0.999999999997",
        "1/2 1/2 2/3 2/3",
    ),
    "5, where edges vanish": (
        PROBABILITY,
        "s a: G 1e-12, X 1e-12, s 0.999999999998; s b: G 2e-12, X 1e-12, s 0.999999999997; u: G[0,1], s[0,1]",
        "1/2 1/2 2/3 2/3",
    ),
    "6": (
        COST,
        "s a(0): y 1/2, G 1/2; s b(1): x .9, G .1; x: x1[0,1], x2[0,1]; y: y1[0,1], y2[0,1]; x1(8): G; "
        "x2(6): s .9, G .1; y1(0): s .9, G .1; y2(3): y .9, G .1",
        "0 15 41/5 640/19",
    ),
    "7a": (COST, FREE_LOOP, "1 1 inf inf"),
    "7a total": (TOTAL, FREE_LOOP, "0 0 1 1"),
    "7b": (COST, FREE_ROW, "0 5 5 inf"),
    "7b total": (TOTAL, FREE_ROW, "0 0 5 5"),
    "7c": (COST, FREE_DETOUR, "1 1 3 inf"),
    "7c total": (TOTAL, FREE_DETOUR, "0 1 1 3"),
    "8a": (COST, "s(1): G[1/2,1], X[0,1/2]", "1 inf 1 inf"),
    "8b": (COST, "s risky(1): G[1/2,1], u[0,1/2]; s safe(4): G; u(1): G 1/2, X 1/2", "1 4 4 inf"),
    "8c": (COST, "s wait(1): s; s try(1): s 1/2, G 1/2", "2 2 inf inf"),
    "8, staying among infinite states": (COST, "s(1): u 1/2, G 1/2; u back(1): s; u stay(1): u", "3 3 inf inf"),
    "9": (partial(COST, transition_cost={("s", "G"): 10}), "s: G[0,1], u[0,1]; u(1): G", "1 10 1 10"),
    "10": (partial(PROBABILITY, within=2), "s fast: G 1/2, X 1/2; s slow: G 1/4, s 3/4", "7/16 7/16 5/8 5/8"),
}


@pytest.mark.parametrize("aim", ["min", "max"])
@pytest.mark.parametrize("trap", TRAPS)
def test_the_value_and_a_policy_that_attains_it(trap, aim):
    ask, text, modes = TRAPS[trap]
    exact = [inf if mode == "inf" else Fraction(mode) for mode in modes.split()][2 * (aim == "max") :]
    bounds = ask(model_of(text), aim=aim)
    for at, side in enumerate(["lower", "upper"]):
        is_exact = exact[at] in (0, inf) or (exact[at] == 1 and ask is PROBABILITY)
        expected = exact[at] if is_exact else pytest.approx(float(exact[at]), rel=1e-9)
        assert bounds["s"][at] == expected
        assert bounds.under(bounds.policy(side))["s"][at] == expected


def test_with_a_step_limit_no_fixed_policy_is_best():
    ask, text, _ = TRAPS["10"]
    bounds = ask(model_of(text), aim="max")
    assert bounds.policy("lower")["s"] == ["slow", "fast"]
    assert [bounds.under({"s": action})["s"][0] for action in ("fast", "slow")] == pytest.approx([1 / 2, 7 / 16])
    assert [[each.action for each in bounds.ruled_out(step=step)] for step in (0, 1)] == [["fast"], ["slow"]]

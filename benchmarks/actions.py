"""Models with actions: public ones beside Storm, a discounted one beside QuantEcon, and a large one's memory."""

import time
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import chainbound as cb
from chainbound.states.space import StateSpace
from families import SEED
from public import OPERATORS, beside_storm
from public_models import FOLDER, WITH_ACTIONS
from timing import Row, duration, in_turn, isolated, number, peak_bytes, timer_of

VARIANTS = {"precise": None, "10% intervals": cb.Relative(0.1)}


def decisions():
    yield "Model", "States", *VARIANTS
    ratios = {name: [] for name in VARIANTS}
    for aim, case in WITH_ACTIONS:
        model = cb.read_mdp(FOLDER / case.file, constants=case.constants or None)
        space = StateSpace(len(model.states), None, {"goal": model.mask(case.goal), "init": model.mask("init")})
        rewards = {name: each for name, each in model.rewards.items() if name == case.question}
        model = replace(model, space=space, choices=replace(model.choices, states=space.names), rewards=rewards)
        cells = (
            _timed(model.with_uncertainty(wider) if wider else model, case.question, aim, ratios[name])
            for name, wider in VARIANTS.items()
        )
        yield f"{case.title}, {aim}", f"{len(model.states):,}", *cells
    yield "**Geometric mean**", "", *(f"**{number(geometric_mean(each))}x**" for each in ratios.values())
    yield "**Least**", "", *(f"**{number(min(each))}x**" for each in ratios.values())


def _timed(model, question, aim, ratios):
    def ask():
        if model.rewards:
            return cb.expected_cost(model, question, "goal", aim=aim)
        return getattr(cb, f"hitting_{question}")(model, "goal", aim=aim)

    given = model
    if question == "time" and not model.rewards:  # Storm takes no such question with intervals
        given = replace(model, rewards={"steps": cb.Rewards(np.ones((len(model.states), 2)))})
    query = f'{OPERATORS["cost" if given.rewards else question]}{aim}=? [F "goal"]'
    return beside_storm(ask, given, query, ratios)[1]


def _generated(size, actions, successors, reach):
    """Each choice has random masses on successors within that reach, and a random reward."""
    rng, states = np.random.default_rng(SEED), np.repeat(np.arange(size), actions)
    targets = (states[:, None] + rng.integers(-reach, reach + 1, (len(states), successors))) % size
    masses = rng.dirichlet(np.ones(successors), len(states))
    matrix = sparse.csr_array((masses.ravel(), targets.ravel(), successors * np.arange(len(states) + 1)))
    matrix.sum_duplicates()
    return matrix, rng.random(len(states)), (states, np.tile(np.arange(actions), size))


def discounted():
    for name, reach in ("anywhere", 50_000), ("within 50 states", 50):
        matrix, rewards, pairs = _generated(100_000, 5, 10, reach)
        model = cb.MDP.from_arrays(matrix, rewards, layout="pairs", pairs=pairs)
        peer = DiscreteDP(rewards, sparse.csr_matrix(matrix), 0.99, *pairs)
        ask = partial(cb.expected_cost, model, "reward", discount=1 / 0.99 - 1, aim="max")
        solve = partial(peer.solve, "modified_policy_iteration")
        bounds, found = ask(), solve()
        ours, theirs = in_turn(timer_of(ask), timer_of(solve), seconds=1)
        note = f"QuantEcon is off by {np.abs(found.v / bounds.lower - 1).max():.0e}"
        yield Row(f"Successors {name}", duration(ours), f"QuantEcon {number(theirs / ours)}x", note)


def large():
    for question in ("probability", "discounted cost"):
        seconds, error, peak = isolated(_large, question)
        yield Row(f"5,000,000 states, {question}", duration(seconds), note=f"{peak / 1e9:.1f} GB, error {error:.0e}")


def _large(question, size=5_000_000):
    matrix, rewards, pairs = _generated(size, 2, 3, size // 2)
    model = cb.MDP.from_arrays(matrix, rewards, layout="pairs", pairs=pairs)
    del matrix, rewards, pairs
    start = time.perf_counter()
    if question == "probability":
        ends = np.arange(size) % 100
        bounds = cb.hitting_probability(model.with_uncertainty(cb.Relative(0.1)), ends == 0, ends == 1, aim="max")
    else:
        bounds = cb.expected_cost(model, "reward", discount=0.01, aim="max")
    return time.perf_counter() - start, bounds.error, peak_bytes()

"""Public models beside Storm's defaults: the solve alone, and the whole way from a model's source."""

import multiprocessing
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stormpy

import chainbound as cb
from families import SEED
from public_models import CHAINS, DERIVED, FOLDER, SOURCES
from timing import Row, duration, fastest, in_turn, number, timer_of

LEAST_SECONDS = 0.01  # of Storm's, for a case to count
PATIENCE, LEAST_PATIENCE = 25, 4.0  # Storm is stopped at so many times our time, but not before so many seconds
OPERATORS = {"probability": "P", "time": "T", "cost": "R"}
VARIANTS = {
    "precise": (None, False),
    "precise, shuffled": (None, True),
    "5% intervals": (cb.Relative(0.05), False),
    "5% intervals, shuffled": (cb.Relative(0.05), True),
}
STORM_RUN = """
import sys, stormpy
path, constants, query = sys.argv[1:]
program = stormpy.instantiate_constants(stormpy.parse_prism_program(path, prism_compatibility=True), constants)[0]
queries = stormpy.parse_properties(query, program)
stormpy.model_checking(stormpy.build_model(program, queries), queries[0])
"""
OUR_RUN = """
import sys, chainbound as cb
path, constants, goal, question = sys.argv[1:]
getattr(cb, f"hitting_{question}")(cb.read_chain(path, constants=constants), goal)
"""


def published():
    return _beside_storm(CHAINS)


def derived():
    return _beside_storm(DERIVED)


def sources():
    """Each side in a new process."""
    for model in SOURCES:
        given = FOLDER / model.file, model.constants
        ours = _seconds_of(OUR_RUN, *given, model.goal, model.question)
        theirs = _seconds_of(STORM_RUN, *given, f"{OPERATORS[model.question]}=? [F {model.goal}]")
        yield Row(model.title, duration(ours), f"Storm {theirs / ours:.2f}x")


def _seconds_of(program, *arguments):
    return fastest(lambda: subprocess.run([sys.executable, "-c", program, *arguments], check=True), most=1)[0]


def _beside_storm(models):
    yield "Model", "States", *VARIANTS
    ratios = {name: [] for name in VARIANTS}
    for model in models:
        case = model.case()
        shuffled = case.shuffled(np.random.default_rng(SEED))
        cells = (
            _timed(shuffled if is_shuffled else case, uncertainty, ratios[name])
            for name, (uncertainty, is_shuffled) in VARIANTS.items()
        )
        yield model.title, f"{case.matrix.shape[0]:,}", *cells
    yield "**Geometric mean**", "", *(f"**{number(geometric_mean(each))}x**" for each in ratios.values())
    yield "**Least**", "", *(f"**{number(min(each))}x**" for each in ratios.values())


def _timed(case, uncertainty, ratios):
    chain = case.chain(uncertainty)
    rewards = {} if case.costs is None else {"cost": cb.Rewards(np.c_[case.costs, case.costs])}
    query = f'{OPERATORS[case.question]}=? [F "goal"]'
    with warnings.catch_warnings(action="ignore"):
        return beside_storm(lambda: case.ask(chain), replace(chain, rewards=rewards), query, ratios)[1]


def beside_storm(ask, model, query, ratios):
    """Our time, and a cell that has it and the speed-up. That joins the `ratios` if it counts."""
    if (bounds := ask()).error > 1e-9:
        with _storm(model, query, LEAST_PATIENCE) as (seconds, *_):
            return np.nan, f"**not certified**; Storm {f'takes {duration(seconds)}' if seconds else 'was stopped'}"
    ours = fastest(ask, 0.25)[0]
    with _storm(model, query, limit := max(PATIENCE * ours, LEAST_PATIENCE)) as (theirs, values, timer):
        if theirs is None:
            ratios.append(limit / ours)
            return ours, f"{duration(ours)}, over {number(ratios[-1])}x"
        if theirs < 1:
            ours, theirs = in_turn(timer_of(ask), timer)
    if theirs < LEAST_SECONDS:
        return ours, f"{duration(ours)}, ({number(theirs / ours)}x)"
    ratios.append(theirs / ours)
    is_off = not np.allclose(values, np.r_[bounds.lower, bounds.upper][: len(values)], rtol=0.01, atol=1e-6)
    return ours, f"{duration(ours)}, {number(ratios[-1])}x" + ", Storm is off" * is_off


@contextmanager
def _storm(model, query, limit):
    """The time of its first solve or None if it was stopped, its values, and a timer for more solves."""
    context = multiprocessing.get_context("fork")
    near, far = context.Pipe()

    def timer(seconds):
        near.send(seconds)
        return near.recv(), None

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        (cb.write_mdp if isinstance(model, cb.MDP) else cb.write_chain)(model, path := Path(folder, "model.umb"))
        process = context.Process(target=_check, args=(path, query, model.rows.has_one_member_each, far))
        process.start()
        try:
            near.recv()
            yield (near.recv(), near.recv(), timer) if near.poll(limit) else (None, None, None)
        finally:
            process.kill()


def _check(path, text, is_precise, pipe):
    """Sends when the model is loaded, the time of one solve, its values, and then each time that is asked for."""
    model, modes = stormpy.build_model_from_umb(path), stormpy.UncertaintyResolutionMode
    sides = [{}] if is_precise else [{"uncertainty_resolution_mode": mode} for mode in (modes.MINIMIZE, modes.MAXIMIZE)]
    [query] = stormpy.parse_properties(text)

    def solve():
        return [stormpy.model_checking(model, query, **side) for side in sides]

    pipe.send(None)
    seconds, results = fastest(solve, most=1)
    pipe.send(seconds)
    pipe.send(np.array([each.get_value(state) for each in results for state in range(model.nr_states)]))
    while True:
        pipe.send(fastest(solve, pipe.recv())[0])

"""Public models beside Storm's defaults: the solve alone, and the whole way from a model's source."""

import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stormpy

import chainbound as cb
from families import SEED
from public_models import CHAINS, DERIVED, FOLDER, SOURCES
from timing import Row, duration, fastest, number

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
    with warnings.catch_warnings(action="ignore"):
        if (bounds := case.ask(chain)).error > 1e-9:
            return f"**not certified**; Storm {_on_case(chain, case, LEAST_PATIENCE)[1]}"
        ours = fastest(lambda: case.ask(chain), 0.5)[0]
        theirs, error = _on_case(chain, case, limit := max(PATIENCE * ours, LEAST_PATIENCE), bounds)
    return cell(ours, theirs, limit, error, ratios)


def cell(ours, theirs, limit, error, ratios):
    """Our time and the speed-up, which joins the `ratios` if it counts."""
    ratio = (theirs or limit) / ours
    if theirs and theirs < LEAST_SECONDS:
        return f"{duration(ours)}, ({number(ratio)}x)"
    ratios.append(ratio)
    return f"{duration(ours)}, {'over ' * (not theirs)}{number(ratio)}x" + f", {error}" * bool(theirs and error)


def _on_case(chain, case, limit, bounds=None):
    rewards = {} if case.costs is None else {"cost": cb.Rewards(np.c_[case.costs, case.costs])}
    return storm(replace(chain, rewards=rewards), f'{OPERATORS[case.question]}=? [F "goal"]', limit, bounds)


def storm(chain, query, limit, bounds=None):
    """Its time, or None if it was stopped, and a remark on its answer."""
    context = multiprocessing.get_context("fork")
    results, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        (cb.write_mdp if isinstance(chain, cb.MDP) else cb.write_chain)(chain, path := Path(folder, "model.umb"))
        process = context.Process(target=_check, args=(path, query, chain.rows.has_one_member_each, sender))
        process.start()
        results.recv()
        seconds = results.recv() if results.poll(limit) else None
        found = seconds and results.recv()
        process.kill()
    if seconds is None or bounds is None:
        return seconds, f"takes {duration(seconds)}" if seconds else "was stopped"
    seconds, values = found
    exact = np.r_[bounds.lower, bounds.upper][: len(values)]
    return seconds, "" if np.allclose(values, exact, rtol=0.01, atol=1e-6) else "Storm is off"


def _check(path, text, is_precise, sender):
    """Sends when the model is loaded, when it is solved once, and then the shortest time and the values."""
    model, modes = stormpy.build_model_from_umb(path), stormpy.UncertaintyResolutionMode
    sides = [{}] if is_precise else [{"uncertainty_resolution_mode": mode} for mode in (modes.MINIMIZE, modes.MAXIMIZE)]
    [query] = stormpy.parse_properties(text)

    def solve():
        return [stormpy.model_checking(model, query, **side) for side in sides]

    sender.send(None)
    start, results = time.perf_counter(), solve()
    sender.send(seconds := time.perf_counter() - start)
    seconds = min(seconds, fastest(solve, 0.5)[0]) if seconds < 0.5 else seconds
    sender.send((seconds, np.array([each.get_value(state) for each in results for state in range(model.nr_states)])))

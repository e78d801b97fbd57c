"""Continuous time: public models beside Storm's defaults, and small stiff chains."""

import warnings
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, median

import numpy as np

import chainbound as cb
from chainbound.states.space import StateSpace
from families import SEED
from public import beside_storm
from public_models import FOLDER
from timing import duration, fastest, number

TIME_LIMITS = [  # the file, its constants, a target or a reward, and the time
    ("cluster.prism", "N=16", '!"minimum"', 2000),
    ("cluster.prism", "N=32", "num_repairs", 200),
    ("tandem.prism", "c=31", "sc=c & sm=c & ph=2", 1000),
    ("tandem.prism", "c=127", "customers", 10),
    ("embedded.prism", "MAX_COUNT=8", '"down"', 43200),
    ("embedded.prism", "MAX_COUNT=5", "danger", 86400),
    ("kanban.prism", "t=3", "z4=t", 20),
    ("polling.12.prism", "", "waiting", 16),
]
LONG_RUNS = [
    ("cluster.prism", "N=16", '"premium"', None),
    ("cluster.prism", "N=64", '!"minimum"', None),
    ("tandem.prism", "c=31", "customers", None),
    ("tandem.prism", "c=127", "customers", None),
    ("embedded.prism", "MAX_COUNT=8", '"fail_sensors"', None),
    ("kanban.prism", "t=3", "throughput", None),
    ("polling.12.prism", "", "s1=1 & !(s=1 & a=1)", None),
]
WIDENED = cb.Relative(0.1)


def time_limits():
    return _beside_storm(TIME_LIMITS, 1e-6)


def long_runs():
    return _beside_storm(LONG_RUNS, 1e-9)


def _beside_storm(cases, tolerance):
    yield "Model", "States", "Exact rates", "10% intervals"
    ratios, costs = [], []
    for file, constants, asked, time in cases:
        chain, ask, query = _question(cb.read_chain(FOLDER / file, constants=constants or None), asked, time)
        wide = chain.with_uncertainty(WIDENED)
        with warnings.catch_warnings(action="ignore"):
            ours, cell = beside_storm(partial(ask, chain), chain, query, ratios)
            slower, found = fastest(partial(ask, wide, tolerance=tolerance), 4.0, most=2)
        costs.append(slower / ours)
        yield (
            " ".join(filter(None, [file.rpartition(".")[0], constants]))
            + f", `{asked}`"
            + f" within {time}" * bool(time),
            f"{len(chain.states):,}",
            cell,
            f"{duration(slower)}, {number(costs[-1])} times as long" + _missed(found, tolerance),
        )
    yield (
        "**Geometric mean**",
        "",
        f"**{number(geometric_mean(ratios))}x**",
        f"**{number(geometric_mean(costs))} times**",
    )
    yield "**Worst**", "", f"**{number(min(ratios))}x**", f"**{number(max(costs))} times**"


def _missed(bounds, tolerance):
    return f", **only to {bounds.error:.0e}**" * (bounds.error > tolerance)


def _question(chain, asked, time):
    """The chain with only what is asked, our question, and Storm's."""
    if asked in chain.rewards:
        ask = partial(cb.expected_cost, cost=asked, within=time) if time else partial(cb.long_run, values=asked)
        chain, labels = replace(chain, rewards={asked: chain.rewards[asked]}), {}
        query = f"R=? [C<={time}]" if time else "R=? [S]"
    else:
        ask = (
            partial(cb.hitting_probability, target="goal", within=time) if time else partial(cb.long_run, values="goal")
        )
        chain, labels = replace(chain, rewards={}), {"goal": chain.mask(asked)}
        query = f'P=? [F<={time} "goal"]' if time else 'S=? ["goal"]'
    return replace(chain, space=StateSpace(len(chain.states), None, labels | {"init": [0]})), ask, query


def stiff():
    """Ten random chains each, with rates from 1e-8 to 1e4, and about three from a state."""
    yield "States", "Rates", "Largest rate x time", "Median", "Slowest", "Tolerance met"
    rng = np.random.default_rng(SEED)
    for size, share, tolerance in ((10, 0, 1e-9), (100, 0, 1e-9), (10, 0.1, 1e-6), (10, 0.1, 1e-9), (30, 0.1, 1e-6)):
        for steps in (1e6, 1e12):
            runs = []
            for _ in range(10):
                pattern = (rng.random((size, size)) < 2 / size) | np.eye(size, k=1, dtype=bool)
                rates = pattern * 10 ** rng.uniform(-8, 4, (size, size)) * (1 - np.eye(size))
                chain = cb.Chain.from_rates(rates).with_uncertainty(cb.Relative(share))
                ask = partial(cb.hitting_probability, chain, size - 1, within=steps / rates.max(), tolerance=tolerance)
                with warnings.catch_warnings(action="ignore"):
                    runs.append(fastest(ask, 3.0 if not runs else 0.3, most=3))
            times, met = [time for time, _ in runs], sum(bounds.error <= tolerance for _, bounds in runs)
            kind = f"{share:.0%} intervals, to {tolerance:g}" if share else "exact"
            yield size, kind, f"{steps:.0e}", duration(median(times)), duration(max(times)), f"{met} of 10"

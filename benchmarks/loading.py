"""Reading large files, and verifying a saved result."""

import tempfile
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import stormpy

import chainbound as cb
from families import SEED, random_sparse
from timing import Row, duration, fastest, isolated, number, peak_bytes, warm


def files():
    rng = np.random.default_rng(SEED)
    with tempfile.TemporaryDirectory() as folder:
        case, path = random_sparse(rng, 100_000), Path(folder, "model.drn")
        precise = cb.Chain.from_matrix(case.matrix, labels={"init": 1, "goal": case.goal})
        wide = replace(precise.with_uncertainty(cb.Relative(0.1)), nominal=None)
        for name, chain, build in (
            ("intervals", wide, stormpy.build_model_from_drn[stormpy.Interval]),
            ("probabilities", precise, stormpy.build_model_from_drn),
        ):
            cb.write_chain(chain, path)
            theirs, ours = (fastest(lambda read=read: read(path), 3)[0] for read in (build, cb.read_chain))
            yield Row(f"DRN, a million {name}", duration(ours), f"Storm {number(theirs / ours)}x")

        path = Path(folder, "result.json")
        for name, chain in (("intervals", wide), ("probabilities", precise)):
            chance = cb.hitting_probability(chain, case.goal, avoid=case.goal + 1)
            for question, bounds in (("probability", chance), ("time", cb.hitting_time(chain, case.goal))):
                cb.write_result(bounds, path)
                seconds = isolated(_verify, path)
                yield Row(f"`verify` a saved {question}, a million {name}", duration(seconds))

        rows, path = 10_000_000, Path(folder, "log.csv")
        ratings = pl.Series(["AAA", "AA", "A", "BBB", "BB", "B", "C", "D"])
        log = pl.DataFrame({"id": rng.integers(1_000_000, size=rows), "rating": ratings[rng.integers(8, size=rows)]})
        for name, unit, span in (("dates", "D", 7_000), ("time stamps", "ms", 7_000 * 86_400_000)):
            times = np.datetime64("2000-01-01") + rng.integers(span, size=rows).astype(f"timedelta64[{unit}]")
            log.with_columns(time=times).write_csv(path, date_format="%d/%m/%Y", datetime_format="%Y-%m-%d %H:%M:%S")
            seconds, peak = isolated(_read_log, path)
            yield Row(f"a log of ten million {name}", duration(seconds), note=f"{peak / 1e9:.1f} GB")


def tables():
    """CSV files of a million rows."""
    rng, rows = np.random.default_rng(SEED), 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")

        def timed(name, read):
            return Row(name, f"{number(warm(read, 3)[0] / rows * 1e6)} µs a row")

        for size in (2_000, 100_000):
            cb.write_chain(cb.Chain.from_matrix(random_sparse(rng, size, successors=rows // size).matrix), path)
            edges = len(path.read_bytes().splitlines())
            seconds = warm(lambda: cb.read_chain(path), 3)[0]
            yield Row(f"edges with probabilities, {size:,} states", f"{number(seconds / edges * 1e6)} µs a row")
        states = pl.Series([f"state {number}" for number in range(20)])
        pl.DataFrame({end: states[rng.integers(20, size=rows)] for end in ("from", "to")}).write_csv(path)
        yield timed("edges, one move a row, 20 states", lambda: cb.read_chain(path))

        matrix = rng.dirichlet(np.ones(6), 6)
        for name, emission, seen in (
            ("symbols", cb.Categorical(matrix, list("abcdef")), rng.choice(list("abcdef"), rows)),
            ("numbers", cb.Gaussian(np.arange(6.0), np.ones(6)), rng.normal(size=rows)),
        ):
            hmm = cb.HMM(matrix[0], matrix, emission)
            pl.DataFrame({"seen": seen}).write_csv(path)
            yield timed(f"observations, {name}, one at a time", lambda: deque(cb.read_observations(path, hmm), 0))  # noqa: B023
            yield timed(f"observations, {name}, kept in a list", lambda: list(cb.read_observations(path, hmm)))  # noqa: B023


def _verify(path):
    start = time.perf_counter()
    cb.verify(path)
    return time.perf_counter() - start


def _read_log(path):
    start = time.perf_counter()
    cb.read_chain(path, step="month", watched_to="end")
    return time.perf_counter() - start, peak_bytes()

"""Chains beside Storm's defaults and SciPy's sparse solvers. Loading is excluded."""

import re
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stormpy
from scipy import sparse
from scipy.sparse import linalg

import chainbound as cb
from families import FAMILIES, PROBABILITIES, SEED, TENFOLD, Case, random_sparse
from timing import Row, duration, fastest, in_turn, number, summary, timer_of, warm

CORPUS = Path(__file__).parent.parent.parent / "shared" / "corpus"
FILES = {"prism/exported/brp_int_N64_MAX5_err0.01.drn": "t1", "qvbs/exported/crowds_TotalRuns4_CrowdSize5.drn": "t1"}
# The last two are about as wide as Relative(0.1). Contamination can undo all progress, so a little goes far.
BALLS = cb.Contamination(0.001), cb.TotalVariation(0.05), cb.KLDivergence(0.005)
FILLS_IN = {"random sparse"}  # SuperLU takes minutes there

stormpy.developer.set_log_level(stormpy.developer.LogLevel.ERR)


def intervals():
    """Both sides of each query. The files, if they are there, count as one family."""
    ratios, from_files = [], []
    for name, case in _cases():
        yield _beside_storm(name, case.chain(cb.Relative(0.1)), case, ratios)
    for file, label in FILES.items() if CORPUS.is_dir() else ():
        read = cb.read_chain(CORPUS / file)
        chain = cb.Chain.from_intervals(read.lower, read.upper, labels={"goal": read.mask(label)})
        yield _beside_storm(Path(file).stem, chain, Case(read.upper, read.mask(label), "probability"), from_files)
    yield summary("Storm", [*ratios, geometric_mean(from_files)] if from_files else ratios)


def precise():
    """Each family at its usual size and with ten times the edges.

    A peer that is off by 1% is left out, and one that is far behind at the first size sits out the second.
    """
    ratios = []
    for name, case in _cases():
        peers = [_storm_precise, *_scipy_solvers(name, case)]
        for each in (case, FAMILIES[name](np.random.default_rng(SEED), TENFOLD[name])):
            row, peers = _beside_peers(name, each, peers, ratios)
            yield row
    yield summary("the fastest peer", ratios)


def probabilities():
    """More precise chains, under the same rules."""
    ratios = []
    for name, family in PROBABILITIES.items():
        case = family(np.random.default_rng(SEED))
        yield _beside_peers(name, case, [_storm_precise, *_scipy_solvers(name, case)], ratios)[0]
    yield summary("the fastest peer", ratios)


def small():
    """The fixed cost of a call, and the cost of an edge."""
    rng = np.random.default_rng(SEED)
    matrix = rng.dirichlet(np.ones(8), 8)
    counts = rng.multinomial(500, matrix)
    for name, build in (
        ("intervals", lambda: cb.Chain.from_intervals(0.9 * matrix, 1.1 * matrix)),
        ("counts", lambda: cb.Chain.from_counts(counts)),
    ):
        seconds = warm(lambda: cb.hitting_time(build(), 7))[0]  # noqa: B023
        yield Row(f"8 states, built from {name} and solved", duration(seconds))

    matrices, identity, ones = rng.dirichlet(np.ones(8), (5_000, 8)), np.eye(7), np.ones(7)
    plain = timer_of(lambda: [np.linalg.solve(identity - each[:7, :7], ones) for each in matrices])
    for name, question in (
        ("mean times", partial(cb.hitting_time, target=7)),
        ("discounted costs", partial(cb.expected_cost, cost=np.arange(8), discount=0.03)),
    ):
        cb.answer_each(question, cb.Chain.from_matrices(matrices))
        seconds, loop = in_turn(timer_of(lambda: cb.answer_each(question, cb.Chain.from_matrices(matrices))), plain)  # noqa: B023
        beside = f"a loop of `numpy.linalg.solve` {number(loop / seconds)}x"
        yield Row(f"5,000 chains of 8 states, built and solved: {name}", duration(seconds), beside)

    ratings = cb.read_chain(cb.example_path("ratings_2000.csv"))

    def table():
        answers = [*(cb.hitting_probability(ratings, "D", within=n) for n in (1, 5, 10)), cb.hitting_time(ratings, "D")]
        return list(map(cb.confidence_interval, answers))

    yield Row("the ratings table, with 95% intervals for three limits and the mean time", duration(warm(table)[0]))
    if (visits := CORPUS.parent / "data" / "heart_transplant_visits.csv").exists():
        allowed = [[1, 1, 0, 1], [1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 0, 1]]
        seconds = warm(lambda: cb.read_chain(visits, kind="visits", exact="4", allowed=allowed))[0]
        yield Row("seven rates and their bounds, from the 2,846 visits in msm's `cav`", duration(seconds))

    case = random_sparse(rng, 100_000)
    values, edges, steps = rng.random(100_000), case.matrix.nnz, 50
    product = fastest(lambda: case.matrix @ values)[0]
    for name, chain in (("precise", case.chain()), ("intervals", case.chain(cb.Relative(0.1)))):
        sides = 1 if name == "precise" else 2
        for what, seconds in (
            ("`upper_transition`", warm(lambda: cb.upper_transition(chain, values))[0]),  # noqa: B023
            ("one of 50 steps", warm(lambda: cb.expected_value(chain, values, steps=steps))[0] / steps / sides),  # noqa: B023
        ):
            beside = f"SciPy's product {number(product / edges * 1e9)} ns: {number(product / seconds)}x"
            yield Row(f"operator pass, {name}, {what}", f"{number(seconds / edges * 1e9)} ns an edge", beside)


def balls():
    """A new chain each time, so that translating its rows for the solver counts too."""
    for name, case in _cases():
        chain = case.chain()
        plain, *others = (
            warm(lambda: case.ask(chain.with_uncertainty(each)), 0.3)[0]  # noqa: B023
            for each in (cb.Relative(0.1), *BALLS)
        )
        note = ", ".join(f"{ball.name} {number(seconds / plain)}" for ball, seconds in zip(BALLS, others, strict=True))
        yield Row(name, " / ".join(map(duration, others)), note=f"times that of intervals: {note}")


def _cases():
    return ((name, family(np.random.default_rng(SEED))) for name, family in FAMILIES.items())


def _beside_peers(name, case, peers, ratios):
    """Also returns the peers that kept up."""
    ours, bounds = warm(partial(case.ask, case.chain()))
    timed = sorted(((*peer(case), peer) for peer in peers), key=lambda found: found[1])
    timed = [found for found in timed if np.allclose(found[2], bounds.lower, rtol=0.01, atol=1e-6)]
    ratios.append(timed[0][1] / ours)
    row = Row(
        f"{name}, {len(bounds.lower):,} states",
        duration(ours),
        "; ".join(f"{title} {number(seconds / ours)}x" for title, seconds, _, _ in timed),
        "their errors: " + ", ".join(_error(found, bounds.lower) for _, _, found, _ in timed),
    )
    return row, [peer for _, seconds, _, peer in timed if seconds < 5 * timed[0][1]]


def _beside_storm(name, chain, case, ratios):
    modes = stormpy.UncertaintyResolutionMode
    sides = [{"uncertainty_resolution_mode": mode} for mode in (modes.MINIMIZE, modes.MAXIMIZE)]
    theirs, found = _storm(chain, case, _as_intervals, sides)
    ours, bounds = warm(lambda: case.ask(chain))
    ratios.append(theirs / ours)
    errors = f"errors: Storm {_error(found, np.r_[bounds.lower, bounds.upper])}, ours {bounds.error:.0e}"
    return Row(f"{name}, {len(chain.states):,} states", duration(ours), f"Storm {number(theirs / ours)}x", errors)


def _storm(chain, case, build, sides):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        cb.write_chain(chain, path := Path(folder, "model.drn"))
        model = build(path)
    limit = f"<={case.within}" if case.within else ""
    [query] = stormpy.parse_properties(f'{"T" if case.question == "time" else "P"}=? [F{limit} "goal"]')
    seconds, results = fastest(lambda: [stormpy.model_checking(model, query, **side) for side in sides])
    return seconds, np.array([result.get_value(x) for result in results for x in range(len(chain.states))])


def _as_intervals(path):
    """So that Storm runs its interval solver on every model."""
    if "double-interval" not in (text := path.read_text()):
        path.write_text(re.sub(r"(\d) : (.*)", r"\1 : [\2, \2]", text).replace(": double", ": double-interval"))
    return stormpy.build_model_from_drn[stormpy.Interval](path)


def _storm_precise(case):
    return "Storm", *_storm(case.chain(), case, stormpy.build_model_from_drn, [{}])


def _scipy_solvers(name, case):
    """Each goes from the matrix to the values, and is told which states absorb."""
    if case.within:
        return [partial(_scipy, "products", None)]
    solvers = {"BiCGStab": lambda system, costs: linalg.bicgstab(system, costs, rtol=1e-9, maxiter=5000)[0]}
    if name == "acyclic":
        solvers["triangular"] = partial(linalg.spsolve_triangular, lower=False)
    elif name not in FILLS_IN:
        solvers["SuperLU"] = partial(linalg.spsolve, permc_spec="MMD_AT_PLUS_A")
    return [partial(_scipy, *each) for each in solvers.items()]


def _scipy(title, solver, case):
    matrix, goal = case.matrix, np.isin(np.arange(case.matrix.shape[0]), case.goal).astype(float)

    def stepped():
        values = goal
        for _ in range(case.within):
            values = matrix @ values
        return values

    def solved():
        free = matrix.diagonal() < 1
        rows, values = matrix[free], goal * (case.question != "time")
        system = sparse.eye_array(rows.shape[0], format="csr") - rows[:, free]
        values[free] = solver(system, np.ones(rows.shape[0]) if case.question == "time" else rows @ goal)
        return values

    with np.errstate(all="ignore"):
        return f"SciPy's {title}", *fastest(stepped if case.within else solved)


def _error(found, certified):
    """The largest relative one."""
    return f"{np.abs(found[certified > 0] / certified[certified > 0] - 1).max():.0e}"

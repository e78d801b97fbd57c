"""Memory and drift in histories: the tests, the wider rows, the observed rates, and chains of order 2."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, chi2_contingency

import chainbound as cb

STATES = ["good", "late", "lost"]
PLAIN = np.array([[0.9, 0.08, 0.02], [0.4, 0.45, 0.15], [0, 0, 1]])
WORSE = np.array([[0.9, 0.08, 0.02], [0.15, 0.45, 0.4], [0, 0, 1]])


def walks(seed, units, steps, is_worse=lambda step, before, unit: False):
    rng = np.random.default_rng(seed)
    paths = [np.full(units, -1), rng.integers(2, size=units)]
    for step in range(steps):
        worse = np.broadcast_to(is_worse(step, paths[-2], np.arange(units)), units)
        rows = np.where(worse[:, None], WORSE[paths[-1]], PLAIN[paths[-1]]).cumsum(axis=1)
        paths.append((rows[:, :2] < rng.random((units, 1))).sum(axis=1))
    return np.transpose(paths[1:])


def panel(paths):
    return pd.DataFrame(np.array(STATES)[paths], columns=[f"t{step + 1}" for step in range(paths.shape[1])])


def log(paths, only_changes=False):
    rows = [
        (unit, step, STATES[state], ["north", "south"][unit % 2])
        for unit, path in enumerate(paths)
        for step, state in enumerate(path)
        if not (only_changes and step and path[step - 1] == state)
    ]
    return pd.DataFrame(rows, columns=["id", "time", "state", "region"]).sample(frac=1, random_state=0)


def g_squared(paths, context):
    """Row by row, with SciPy."""
    steps = [
        (path[t], context(unit, path, t), path[t + 1]) for unit, path in enumerate(paths) for t in range(len(path) - 1)
    ]
    steps = pd.DataFrame([step for step in steps if step[0] < 2 and step[1] is not None])
    tables = (pd.crosstab(own[1], own[2]) for _, own in steps.groupby(0))
    found = [chi2_contingency(table, correction=False, lambda_="log-likelihood") for table in tables]
    return pytest.approx(sum(each.statistic for each in found)), sum(each.dof for each in found)


def has_memory(step, before, unit):
    return before == 1


def has_drift(step, before, unit):
    return step >= 3


@pytest.mark.parametrize("layout", ["panel", "paths", "visits", "changes"])
def test_every_layout_gives_scipys_statistics(layout):
    paths = walks(0, 600, 5, has_memory)
    regions = [["north", "south"][unit % 2] for unit in range(len(paths))]
    repeats = Counter(zip((" > ".join(np.array(STATES)[path]) for path in paths), regions, strict=True))
    table, options = {
        "panel": (panel(paths).assign(region=regions), {}),
        "paths": (pd.DataFrame([(*key, n) for key, n in repeats.items()], columns=["path", "region", "count"]), {}),
        "visits": (log(paths), {}),
        "changes": (log(paths, only_changes=True), {"step": 1, "watched_to": 5}),
    }[layout]
    check = cb.check_chain(cb.read_chain(table, absorbing="lost", by="region", **options))
    assert check.order[1:3] == g_squared(paths, lambda _, path, t: path[t - 1] if t else None)
    assert check.periods[1:3] == g_squared(paths, lambda _, __, t: t)
    assert check.groups[1:3] == g_squared(paths, lambda unit, *_: unit % 2)
    assert (check.order.rejected, check.groups.rejected) == (("late",), ())
    for row in check.backtest("lost", within=[1, 3, 5]):
        own = paths[paths[:, 0] == STATES.index(row.state), row.within] == 2
        assert (row.histories, row.observed) == pytest.approx((len(own), own.mean()))
        assert row[4:6] == pytest.approx(tuple(binomtest(own.sum(), len(own)).proportion_ci()))


@pytest.mark.parametrize(
    ("is_worse", "reason"),
    [
        (has_memory, "the previous state"),
        (has_drift, "the period"),
        (lambda _, __, unit: unit % 2 > 0, "the column 'region'"),
    ],
)
def test_a_rejected_row_is_widened_over_each_context_and_the_estimate_stays(is_worse, reason):
    table = log(walks(1, 3000, 6, is_worse))
    chain, plain = (cb.read_chain(table, absorbing="lost", by="region", assume=each) for each in (None, "markov"))
    [note] = set(chain.notes) - set(plain.notes)
    assert "'late'" in note
    assert reason in note
    for truth in (PLAIN, WORSE):
        assert ((chain.lower.toarray() <= truth) & (truth <= chain.upper.toarray())).all()
    assert plain.upper[1, 2] < WORSE[1, 2] or plain.lower[1, 2] > PLAIN[1, 2]
    assert ((chain.lower > plain.lower) + (chain.upper < plain.upper) + (chain.estimate != plain.estimate)).nnz == 0
    with pytest.raises(cb.InputError, match=r"reject one fixed row for .*'late'"):
        cb.confidence_interval(cb.hitting_probability(chain, "lost", within=3), "good")


def test_the_bounds_survive_drift():
    truth = np.linalg.multi_dot([PLAIN] * 3 + [WORSE] * 3)[:2, 2], np.linalg.matrix_power(PLAIN, 2)[:2, 2]

    def holds(seed):
        chain = cb.read_chain(panel(walks(seed, 1000, 6, has_drift)), absorbing="lost")
        curve = cb.hitting_curve(chain, "lost", steps=6)
        return all(
            curve[x][0][n] <= each[at] <= curve[x][1][n]
            for at, x in enumerate(STATES[:2])
            for n, each in zip((6, 2), truth, strict=True)
        )

    assert sum(map(holds, range(60))) >= 57


@pytest.mark.parametrize(("units", "steps"), [(25, 4), (10, 40), (300, 6)])
def test_k3_plain_chains_are_seldom_widened(units, steps):
    assert sum(bool(cb.read_chain(panel(walks(seed, units, steps))).widened) for seed in range(160)) <= 8


def test_k1_and_k2_card_accounts(shared):
    path = shared / "data" / "card_delinquency_paths.csv"
    check = cb.check_chain(cb.read_chain(path))
    assert check.order[1:3] == (pytest.approx(1020.98, abs=0.005), 3)
    assert check.periods[1:3] == (pytest.approx(371.14, abs=0.005), 9)
    rows = check.backtest("d90", within=[1, 2, 3, 4])
    hits = [0, 50, 162, 330, 134, 208, 271, 359]
    assert [row.observed for row in rows] == pytest.approx(np.divide(hits, np.repeat([26_921, 2_766], 4)))
    assert all(row.lower <= row.observed <= row.upper for row in rows)
    pooled = cb.check_chain(cb.read_chain(path, assume="markov")).backtest("d90", within=[1, 2, 3, 4])
    assert sum(row.lower <= row.observed <= row.upper for row in pooled) == 3


def test_censored_histories_and_competing_ends(write):
    """Of 100, 10 are lost and 20 leave the study after a step. Of the other 70, 14 are lost and 7 repay."""
    paths = "a > lost,10\na > a,20\na > a > lost,14\na > a > paid,7\na > a > a,49\n"
    check = cb.check_chain(cb.read_chain(write("path,count\n" + paths), absorbing=["lost", "paid"]))
    first, second = check.backtest("lost", within=[1, 2, 3])
    assert (first.observed, first.histories) == pytest.approx((0.1, 100))
    assert (second.observed, second.histories) == pytest.approx((0.1 + 0.9 * 14 / 70, 70 / 0.9))


def test_missed_visits_do_not_inflate_the_observed_deaths():
    rng, paths = np.random.default_rng(0), walks(2, 4000, 5)
    visits = log(paths).sort_values(["id", "time"])
    is_dead = visits.state == "lost"
    visits = visits[
        (visits.time == 0) | np.where(is_dead, ~visits.duplicated(["id", "state"]), rng.random(len(visits)) < 0.5)
    ]
    for row in cb.check_chain(cb.read_chain(visits, exact="lost", step=1, watched_to="last-row")).backtest(
        "lost", [1, 4]
    ):
        assert row.observed == pytest.approx((paths[paths[:, 0] == STATES.index(row.state), row.within] == 2).mean())


@pytest.mark.parametrize("only_changes", [False, True])
def test_order_2_counts_triples_and_keeps_the_targets_names(only_changes):
    paths = walks(3, 2000, 5, has_memory)
    chain = cb.read_chain(log(paths, only_changes), absorbing="lost", order=2, step=1, watched_to=5)
    triples = Counter(tuple(path[t : t + 3]) for path in paths for t in range(4))
    at = chain.states.index
    assert chain.counts[at("late > late"), at("lost")] == triples[1, 1, 2]
    assert chain.counts[at("good > good"), at("good > good")] == triples[0, 0, 0]
    assert chain.counts[at("? > late"), at("late > good")] == ((paths[:, 0] == 1) & (paths[:, 1] == 0)).sum()
    assert chain.upper[at("good > late"), at("good > good")] == 0
    assert not chain.widened
    assert cb.hitting_probability(chain, "late", within=0).lower.tolist() == [
        name.endswith("late") for name in chain.states
    ]
    assert all(row.agrees for row in cb.check_chain(chain).backtest("lost", [2, 5]))


def test_the_commands(run, tmp_path):
    panel(walks(4, 1500, 5, has_drift)).to_csv(path := tmp_path / "book.csv", index=False)
    asked = path, "--target", "lost", "--within", "1,5", "--absorbing", "lost"
    checked = run("check", *asked, "--plot", tmp_path / "check.svg")
    assert [line.split()[-1] for line in checked.stdout.splitlines() if line.startswith("the period")] == ["'late'"]
    assert "observed, 95%" in (tmp_path / "check.svg").read_text()
    backtest = json.loads(run("check", *asked, "--format", "json").stdout)
    assert [test["depends_on"] for test in backtest["tests"]] == ["the previous state", "the period"]
    rows = json.loads(run("hit", *asked, "--from", "good,late", "--format", "json").stdout)["results"]
    assert [row["probability_observed"] for row in rows] == [row["observed"] for row in backtest["results"]]
    assert "probability_interval_low" not in rows[0]
    assert "probability_interval_low" in run("hit", *asked, "--assume", "markov", "--format", "csv").stdout
    run("hit", *asked, "--from", "late", "--report", tmp_path / "book.html")
    page = (tmp_path / "book.html").read_text()
    assert page.index("The chance of reaching lost within 5 steps is about") < page.index("<h2>")
    assert all(f"<h2>{title}</h2>" in page for title in ("The counts", "The fitted matrix", "Checks on the records"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ratings_2000.csv"], "needs the histories"),
        (["funnel.csv", "--target", "bought"], "both --target and --within"),
        (["funnel.csv", "--by", "region"], "0 columns are named 'region'"),
        (["funnel.csv", "--order", "3"], "Give one of 1, 2"),
        (["ratings_2000.csv", "--assume", "markov"], "does not apply"),
    ],
)
def test_what_cannot_be_checked_is_refused(run, examples, arguments, message):
    result = run("check", examples / arguments[0], *arguments[1:])
    assert result.exit_code == 2
    assert message in result.stderr


def test_deaths_that_are_found_late_leave_the_observed_interval_true():
    rng, paths = np.random.default_rng(1), walks(5, 4000, 5)
    visits = log(paths)
    visits = visits[(visits.time == 0) | (rng.random(len(visits)) < 0.6)]
    for row in cb.check_chain(cb.read_chain(visits, absorbing="lost", step=1)).backtest("lost", [1, 3]):
        truth = np.linalg.matrix_power(PLAIN, row.within)[STATES.index(row.state), 2]
        assert row.observed_low < truth < row.observed_high
        assert row.observed_high - row.observed_low < 0.15


def test_no_rate_is_observed_beyond_the_end_of_censored_histories(write):
    chain = cb.read_chain(write("path,count\na > a,900\na > lost,5\na > a > lost,1\n"), absorbing="lost")
    assert [row.within for row in cb.check_chain(chain).backtest("lost", [1, 2, 3])] == [1, 2]


@pytest.mark.parametrize(("choice", "expected"), [("spread", 0.2), ("absorb", 0.1), ("anywhere", 0.2)])
def test_a_withdrawn_rating_censors_where_the_model_has_no_such_state(write, choice, expected):
    path = write("path,count\nB > D,10\nB > NR,50\nB > B,40\n")
    [row] = cb.check_chain(cb.read_chain(path, absorbing="D", not_rated=choice)).backtest("D", 1)
    assert row.observed == pytest.approx(expected)


@pytest.mark.parametrize("option", [["--order", "2"], ["--with-step", "1"]])
def test_an_entry_between_snapshots_still_counts(run, write, option):
    rows = [f"{unit},0,up\n" + f"{unit},0.4,down\n{unit},0.6,up\n" * (unit < 2) for unit in range(7)]
    path = write("id,time,state\n" + "".join(rows) + "7,0,down\n7,0.5,up\n")
    asked = "--step", 1, "--watched-to", 1, "--target", "down", "--within", 1, "--format", "json"
    found = json.loads(run("hit", path, *asked, *option, "--portfolio", "up=1").stdout)
    assert found["results"][0]["probability_estimate"] == pytest.approx(2 / 7)


def test_rows_that_drift_only_when_taken_together_are_widened():
    # On a ring, each state keeps 80 of 160 units in the first step and 100 in the second: p = 0.024 for each row.
    moves = [(0, 0)] * 50 + [(0, 1)] * 30 + [(1, 1)] * 50 + [(1, 2)] * 30
    paths = [["abcd"[(start + ahead) % 4] for ahead in (0, *move)] for start in range(4) for move in moves]
    chain = cb.read_chain(pd.DataFrame(paths, columns=["t1", "t2", "t3"]))
    periods = cb.check_chain(chain).periods
    assert [row.p_value for row in periods.rows] == pytest.approx([0.024] * 4, abs=0.001)
    assert periods.p_value < 0.001
    assert set(chain.widened) == set("abcd")

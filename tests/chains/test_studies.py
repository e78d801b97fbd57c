"""Studies, against published values, closed forms and plain loops."""

import csv
import io
import json
import shutil
import tomllib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import chainbound as cb
from chainbound.studies.evaluation import outcomes_at
from chainbound.studies.ratios import ratios_of
from sick_sicker import sick_sicker

SAVED = Path(__file__).parent.parent / "formats" / "version_1" / "study.toml"


def hiv(rr=None, counts=True):
    content = tomllib.loads(cb.example_path("hiv.toml").read_text(encoding="utf-8"))
    if rr is not None:
        content["parameters"]["rr"] = rr
    if not counts:
        chain = cb.read_chain(cb.example_path("hiv_transitions.csv"), absorbing="D", unseen="impossible")
        content["chains"]["p"] = cb.Chain.from_matrix(chain.estimate, chain.states)
    return cb.Study(content, folder=cb.example_path("hiv.toml").parent)


def pump(**changes):
    """Within 3 steps the pump has failed with the chance 1 - (1 - p)^3."""
    return {
        "states": ["ok", "failed"],
        "start": "ok",
        "within": 3,
        "parameters": {
            "p": {"value": 0.2, "range": [0.1, 0.4], "distribution": "uniform(0.1, 0.4)"},
            "share": 1,
            "fee": 0,
        },
        "transitions": {"ok": {"ok": "rest", "failed": "share * p"}},
        "outcomes": {
            "cost": {"states": {"ok": "fee"}, "transitions": {"ok > failed": 100}},
            "years": {"states": {"ok": 1}},
        },
        "strategies": {"run": {}, "serve": {"share": 0.5, "fee": 12}},
    } | changes


def pump_benefit(p, fee, price):
    return (price - fee) * (3 - 3 * p + p**2) - 100 * (1 - (1 - p) ** 3)


def test_s2_the_published_costs_and_life_years():
    found = cb.compare(hiv())
    assert [row.estimate for row in found.rows] == pytest.approx([44_663.45, 7.991207, 50_601.65, 8.937389], rel=2e-7)
    assert found.ratios[1].ratio == pytest.approx(6275.96, abs=0.005)


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [({"rr": 0.509}, 0.91855, 0.96369), ({"counts": False}, 0.558800, 1.223749)],
    ids=["counts", "rr"],
)
def test_s3_strategies_share_their_matrix(options, least, most):
    gained = cb.compare(hiv(**options), tolerance=0.01)["combination", "life"]
    slack = 0.01 * (most - least) + 1e-5
    assert least - slack <= gained.difference_lower <= least + 1e-5
    assert most - 1e-5 <= gained.difference_upper <= most + slack


def test_s4_the_published_sick_sicker_model(shared):
    found = cb.compare(cb.Study(sick_sicker(shared / "data" / "life_table_usa_2015.csv")))
    assert [row.estimate for row in found.rows[::2]] == pytest.approx([116_374, 218_789, 202_536, 296_300], abs=0.5)
    assert [row.estimate for row in found.rows[1::2]] == pytest.approx([18.879, 19.636, 20.199, 21.097], abs=5e-4)
    assert [each.strategy for each in found.ratios if each.status == "dominated"] == ["A"]


def test_s4_ranges_hold_corners_and_draws(shared):
    study = cb.Study(sick_sicker(shared / "data" / "life_table_usa_2015.csv", spread=0.1))
    found, box = cb.compare(study, draws=200), study.inputs.ranges.box()
    corners = np.where(np.random.default_rng(0).random((200, box.low.size)) < 0.5, box.low, box.high)
    values = np.concatenate([found.draws, outcomes_at(study, corners)])
    gaps = (values - values[:, :1]).reshape(len(values), -1)
    assert (gaps >= [row.difference_lower for row in found.rows]).all()
    assert (gaps <= [row.difference_upper for row in found.rows]).all()
    assert found.error <= 0.01


@pytest.mark.parametrize(("price", "holds"), [(0, False), (60, False), (400, True)])
def test_ranges_and_the_verdict_match_the_closed_form(price, holds):
    found, p = cb.compare(cb.Study(pump()), price=price, tolerance=1e-6), np.linspace(0.1, 0.4, 100_001)
    gaps, row = pump_benefit(p / 2, 12, price) - pump_benefit(p, 0, price), found["serve", "net_benefit"]
    assert row.difference_lower <= gaps.min() <= gaps.max() <= row.difference_upper
    assert (row.difference_lower, row.difference_upper) == pytest.approx(
        (gaps.min(), gaps.max()), abs=2e-6 * np.ptp(gaps)
    )
    assert found.verdict.holds is holds is bool(gaps.min() > 0 or gaps.max() < 0)
    if not holds:
        gap = np.interp(found.verdict.point["p"], p, gaps)
        assert found.verdict.rival == ("serve" if gap > 0 else "run")


def test_draws_give_intervals_acceptability_and_information():
    found, p = cb.compare(cb.Study(pump()), price=60, draws=20_000, seed=3), np.linspace(0.1, 0.4, 100_001)
    gaps, row = pump_benefit(p / 2, 12, 60) - pump_benefit(p, 0, 60), found["serve", "net_benefit"]
    assert (row.difference_low, row.difference_high) == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=0.2)
    _, [chances], [information] = found.acceptability(60)
    assert chances == pytest.approx([(gaps < 0).mean(), (gaps > 0).mean()], abs=0.015)
    assert information == pytest.approx(gaps.clip(0).mean() - max(gaps.mean(), 0), abs=0.1)
    [swing] = found.tornado()
    assert (swing.parameter, swing.least, swing.greatest) == ("p", pytest.approx(gaps.min()), pytest.approx(gaps.max()))
    assert found.states("serve")[1][:, 0] == pytest.approx(0.9 ** np.arange(4))


def test_one_seed_gives_one_result_on_any_executor():
    study = cb.Study(pump())
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        there = cb.compare(study, draws=2_500, seed=1, executor=executor)
    assert np.array_equal(there.draws, cb.compare(study, draws=2_500, seed=1).draws)
    assert not np.array_equal(there.draws, cb.compare(study, draws=2_500, seed=2).draws)


def test_a_study_of_rates_that_change_with_time():
    content = {
        "states": ["up", "down"],
        "start": "up",
        "within": 2.5,
        "parameters": {"lam": [0.1, 0.3], "wear": 2},
        "rates": {"up": {"down": "lam * (wear if t >= 1 else 1)"}},
        "outcomes": {"failed": {"hit": "down"}},
        "strategies": {"old": {}, "new": {"wear": 1}},
    }
    found, lam = cb.compare(cb.Study(content), tolerance=1e-5), np.linspace(0.1, 0.3, 10_001)
    gaps = np.exp(-4 * lam) - np.exp(-2.5 * lam)
    assert found["old", "failed"][2:5] == pytest.approx(-np.expm1([-0.8, -0.4, -1.2]), abs=1e-5)
    assert found["new", "failed"][6:8] == pytest.approx((gaps.min(), gaps.max()), abs=1e-5)


def test_dominated_strategies_are_marked():
    found = ratios_of("abcde", [0, 30, 40, 50, 100], [1, 2, 4, 3, 5])
    assert [each[3:] for each in found] == [
        (None, None, "cheapest"),
        (None, None, "dominated by a mix"),
        ("a", pytest.approx(40 / 3), "efficient"),
        (None, None, "dominated"),
        ("c", 60, "efficient"),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"transitions": {"ok": {"ok": "rest", "failed": "shares * p"}}},
            "transitions.ok.failed.* Did you mean 'share'",
        ),
        ({"transitions": {"ok": {"ok": "rest", "faild": "p"}}}, "transitions.ok: .* Did you mean 'failed'"),
        ({"strategies": {"a": {"shar": 2}}}, "strategies.a: .* Did you mean 'share'"),
        ({"strategies": {"a": {"share": "fee", "fee": "share"}}}, "cycle: (share -> fee|fee -> share)"),
        ({"strategies": {"a": {"share": 3}}}, "row 'ok', under 'a', leaves -0.2 .* where p = 0.4"),
        ({"strategies": {"a": {"share": "1 + 3 * t"}}}, "under 'a', leaves -0.4 .* at t = 2"),
        ({"strategies": {"a": {"share": "log(p - 0.15) / -9"}}}, "takes the logarithm of"),
        (
            {"tables": {"age": {"values": [1, 2]}}, "strategies": {"a": {"fee": "age[t]"}}},
            "at t = 2: the table 'age' has no key 2",
        ),
        ({"strategies": {"a": {"share": "1 # all\n / 2"}}}, "holds a #"),
        ({"strategies": {"a": {"fee": "5% + 1"}}}, "is not allowed"),
        ({"strategies": {"a": {"fee": "floor(p)"}}}, "cannot take a parameter with a range"),
        ({"transitions": {"ok": {"ok": "rest", "failed": "p"}}}, "serve changes 'share', which no cell"),
        ({"outcomes": {"cost": {"transitions": {"failed > ok": 1}}}}, "no such move"),
        ({"outcomes": {"cost": {"states": {"ok": "fee"}, "discount": 3.5}}}, "is 3.5, where 3.5% would be 0.035"),
        ({"outcomes": {"failure": {"hit": []}}}, "counts nothing"),
        ({"chains": {"q": cb.Chain.from_rates([[0, 1], [0, 0]])}}, "holds rates, and the study has probabilities"),
        ({"version": 2}, "upgrade chainbound"),
        ({"withn": 2}, "withn"),
        ({"start": {"ok": 0.5}}, "The start"),
        ({"within": 10**9}, "within"),
    ],
)
def test_faults_name_their_place(changes, message):
    with pytest.raises(cb.InputError, match=message):
        cb.Study(pump(**changes))


def test_months_look_up_a_yearly_table():
    changes = {"fee": "yearly[t // 12] + (100 if t % 12 == 11 else 0)", "share": 0}
    study = cb.Study(pump(within=30, tables={"yearly": {"values": [1, 2, 3]}}, strategies={"a": changes}))
    assert cb.compare(study)["a", "cost"][2:5] == pytest.approx([12 + 24 + 18 + 200] * 3)


def test_a_discount_follows_the_step_of_the_chains(write):
    monthly = cb.read_chain(write("from,to,probability\nok,ok,0.9\nok,failed,0.1\nfailed,failed,1\n"), step="month")
    content = pump(within=24, chains={"q": monthly}, outcomes={"cost": {"states": {"ok": 1}, "discount": 0.05}})
    content |= {"transitions": {"ok": {"ok": "rest", "failed": "q['ok', 'failed']"}}, "strategies": {"a": {}}}
    expected = sum(0.9**month / 1.05 ** (month / 12) for month in range(24))
    assert cb.compare(cb.Study(content))["a", "cost"].estimate == pytest.approx(expected)


def test_a_small_lead_beside_large_costs_is_found():
    strategies = {"a": {}, "b": {"share": 1, "fee": "4 * (p - 0.3)^2 - 0.01"}}
    study = cb.Study(pump(outcomes={"cost": {"states": {"ok": "1e9 + fee"}}}, strategies=strategies))
    assert cb.compare(study).verdict[:3] == ("a", False, "b")


def test_a_fault_is_found_behind_many_false_doubts():
    changes = {"share": "3.9 * (1 - p) * (1 - t / 1e4) if t != 250 else 1.5"}
    with pytest.raises(cb.InputError, match=r"leaves -0.5 .* at t = 250"):
        cb.Study(pump(within=260, parameters={"p": [0, 1], "share": 1, "fee": 0}, strategies={"a": changes}))


def test_a_weibull_hazard_starts_with_a_power_of_zero():
    given = {"parameters": {"lam": [0.05, 0.1], "k": [1.2, 1.6]}, "outcomes": {"failed": {"hit": "failed"}}}
    rows = {"ok": {"ok": "rest", "failed": "1 - exp(lam * (t^k - (t + 1)^k))"}}
    found = cb.compare(cb.Study(pump(**given, transitions=rows, strategies={"a": {}})), tolerance=1e-6)
    assert found["a", "failed"][3:5] == pytest.approx(-np.expm1([-0.05 * 3**1.2, -0.1 * 3**1.6]), abs=1e-6)


def test_a_root_in_a_branch_that_is_not_taken_is_no_fault():
    study = cb.Study(pump(strategies={"a": {"share": "sqrt(p - 0.2) if p > 0.2 else 0"}}))
    assert cb.compare(study)["a", "years"].upper == pytest.approx(3, abs=0.01)


def test_a_draw_that_is_no_distribution_is_refused():
    given = {"p": {"value": 0.2, "distribution": "normal(0.2, 0.2)"}, "share": 1, "fee": 0}
    with pytest.raises(cb.InputError, match="below 0 where p = -"):
        cb.compare(cb.Study(pump(parameters=given)), draws=100)


def test_a_file_of_version_1_opens():
    assert cb.compare(cb.read_study(SAVED))["serve", "years"].estimate == pytest.approx(1 + 0.9 + 0.81)


def test_a_study_is_no_chain():
    with pytest.raises(cb.InputError, match="chainbound compare"):
        cb.read_chain(SAVED)


def test_the_command_prints_draws_and_reports(run, tmp_path):
    given = "compare", SAVED, "--price", 60, "--draws", 300
    shown = run(*given, "--report", tmp_path / "page.html", "--plot", tmp_path / "figure.svg")
    assert "wins where p = " in shown.stderr
    assert all(title in (tmp_path / "page.html").read_text("utf-8") for title in ("Acceptability", "States over time"))
    assert "certified range" in (tmp_path / "figure.svg").read_text("utf-8")
    rows = list(csv.DictReader(io.StringIO(run(*given, "--format", "csv").stdout)))
    assert (len(rows), list(rows[0])) == (6, list(cb.Outcome._fields))
    assert json.loads(run(*given, "--format", "json").stdout)["verdict"]["holds"] is False


def test_the_command_does_not_write_over_the_study(run, tmp_path):
    shutil.copy(SAVED, path := tmp_path / "study.html")
    assert run("compare", path, "--report", path).exit_code == 2
    assert path.read_bytes() == SAVED.read_bytes()

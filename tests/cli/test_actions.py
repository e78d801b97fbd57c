"""`hit` and `cost` on models with actions."""

import csv
import io

import pytest

EDGES = "from,action,to,probability\ns,fast,G,0.5\ns,fast,X,0.5\ns,slow,G,0.25\ns,slow,s,0.75\nG,stay,G,1\nX,stay,X,1\n"


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return [row for row in csv.DictReader(io.StringIO(result.stdout)) if row["state"] == "s"]


def test_each_limit_has_its_value_and_its_first_action(run, write, tmp_path):
    asked = ["--target", "G", "--within", "1,2", "--aim", "max", "--policy", tmp_path / "policy.csv"]
    rows = rows_of(result := run("hit", write(EDGES), *asked, "--format", "csv", "--plot", tmp_path / "policy.svg"))
    assert [float(row["probability_lower"]) for row in rows] == pytest.approx([1 / 2, 5 / 8])
    assert [row["action"] for row in rows] == ["fast", "slow"]
    assert "Surely not the best first action: 'fast in s'" in result.stderr
    saved = csv.DictReader(io.StringIO((tmp_path / "policy.csv").read_text()))
    assert [row["action"] for row in saved if row["state"] == "s"] == ["slow", "fast"]
    assert ">slow<" in (tmp_path / "policy.svg").read_text()


@pytest.mark.parametrize(("more", "cost", "action"), [([], 8, "slow"), (["--no-must-arrive"], 1, "fast")])
def test_a_cost_must_arrive_unless_that_is_turned_off(run, write, more, cost, action):
    asked = ["--until", "G", "--action-cost", "fast=1,s>slow=2", "--aim", "min", "--format", "csv"]
    [row] = rows_of(run("cost", write(EDGES), *asked, *more))
    assert (float(row["cost_upper"]), row["action"]) == (pytest.approx(cost), action)


def test_the_policy_is_for_the_time_where_every_policy_hits(run, write, tmp_path):
    model, policy = write(EDGES), tmp_path / "policy.csv"
    [best] = rows_of(run("hit", model, "--target", "G,X", "--aim", "max", "--policy", policy, "--format", "csv"))
    [followed] = rows_of(run("hit", model, "--target", "G,X", "--under", policy, "--format", "csv"))
    assert best["action"] == "slow"
    assert float(best["time_lower"]) == pytest.approx(4) == float(followed["time_lower"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hit", "--target", "G"], "--aim min or --aim max"),
        (["hit", "--target", "G", "--aim", "max", "--quantile", "0.5"], "--quantile takes no model with actions"),
        (["hit", "--target", "G", "--aim", "max", "--policy", "policy.png"], "ends in .csv"),
        (["cost", "--aim", "min", "--within", "2", "--action-cost", "fast"], "Give each once"),
        (["long-run", "--target", "G"], "--under"),
    ],
)
def test_what_does_not_fit_is_refused(run, write, arguments, message):
    result = run(arguments[0], write(EDGES), *arguments[1:])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr

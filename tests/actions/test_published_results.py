"""The results that other projects publish for their models with actions."""

import csv
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import chainbound as cb


def answer(model, row):
    asked = {"aim": row["controller"], "within": int(row["within"]) if row["within"] else None}
    if row["question"] == "probability":
        avoid = model.mask(row["avoid"] or ()) & ~model.mask(row["target"])
        return cb.hitting_probability(model, row["target"], avoid=avoid, **asked)
    if row["question"] == "time":
        return cb.hitting_time(model, row["target"], aim=row["controller"])
    discount = float(1 / Fraction(row["discount"] or 1) - 1)
    cost = row["cost"] or next(iter(model.rewards))
    return cb.expected_cost(model, cost, row["target"] or None, discount=discount, **asked)


def test_every_published_result_holds(shared):
    folder = shared / "corpus/actions"
    with (folder / "expected.csv").open() as file:
        rows, read, wrong = list(csv.DictReader(file)), cache(cb.read_mdp), []
    assert len(rows) >= 240
    for row in rows:
        model = read(folder / row["file"])
        [start] = model.labels["init"].tolist()
        ends = answer(model, row)[start]
        found = {"min": ends[:1], "max": ends[1:2], "none": ends[:2]}[row["nature"]]
        expected = float(row["expected"] if row["expected"] == "inf" else Fraction(row["expected"]))
        if not np.allclose(found, expected, rtol=float(row["tolerance"]), atol=0):
            wrong.append((list(row.values())[:10], found))
    assert not wrong


@pytest.mark.parametrize(
    "names",
    [
        ["prism/explicit/robot.tra", "prism/explicit/robot.pexp"],
        ["prism/explicit/irobot.tra", "prism/written/irobot.umb"],
        ["prism/exported/coin2_int_K2.drn", "prism/exported/coin2_int_K2.umb"],
    ],
)
def test_one_model_in_two_formats(shared, names):
    one, other = (cb.read_mdp(shared / "corpus/actions" / name) for name in names)
    assert [action for _, action in one.choices] == [action for _, action in other.choices]
    assert one.upper.toarray() == pytest.approx(other.upper.toarray(), rel=1e-9)
    assert one.rewards.keys() == other.rewards.keys()
    for name, rewards in one.rewards.items():
        assert rewards.states.tolist() == other.rewards[name].states.tolist()
        assert np.array_equal(*(each.rewards[name].on_choices(len(one.choices)) for each in (one, other)))


@pytest.mark.parametrize(("extension", "goal"), [("txt", "target"), ("tra", "reach")])
def test_the_robot_of_intervalmdp(shared, extension, goal):
    model = cb.read_mdp(shared / f"corpus/actions/intervalmdp-jl/multiObj_robotIMDP.{extension}")
    assert cb.hitting_probability(model, goal, aim="max").lower[0] == pytest.approx(0.894663, abs=1e-6)

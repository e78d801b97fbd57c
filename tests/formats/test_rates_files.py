"""Model checkers' files in continuous time."""

from dataclasses import replace

import numpy as np
import pytest

import chainbound as cb

DRN = """@type: CTMC
@parameters

@reward_models
cost
@nr_states
3
@model
state 0 !7 [1] init
\taction 0 [10]
\t\t0 : 2
\t\t1 : 5
state 1 !3 [4]
\taction 0 [0]
\t\t0 : 1.5
\t\t2 : 3/2
state 2 !1 [0] done
\taction 0 [0]
\t\t2 : 1
"""
TOTAL = 2 * (1 + 7 * 10) / 5 + 2 * 4 / 3  # each of the first two states is visited twice


def test_an_action_pays_at_each_jump_and_self_loops_count(write):
    chain = cb.read_chain(write(DRN, "m.drn"))
    assert chain.upper.toarray().tolist() == [[0, 5, 0], [1.5, 0, 1.5], [0, 0, 0]]
    assert set(chain.labels) == {"init", "done"}
    assert cb.expected_cost(chain, "cost", "done")[0] == pytest.approx((TOTAL, TOTAL))
    assert cb.expected_value(chain, "cost", time=0).lower.tolist() == [1, 4, 0]


def test_uncertain_rates_change_what_jumps_earn(write):
    wide = cb.read_chain(write(DRN, "m.drn")).with_uncertainty(cb.Relative(0.5))
    bounds = cb.expected_cost(wide, "cost", [1, 2])
    assert bounds[0] == pytest.approx((10 + (1 + 10) / 7.5, 10 + (1 + 30) / 2.5))
    assert cb.verify(bounds)


@pytest.mark.parametrize("ending", [".drn", ".umb", ".tra", ".json"])
def test_round_trips(write, tmp_path, ending):
    chain = cb.read_chain(write(DRN, "m.drn"))
    cb.write_chain(chain, path := tmp_path / f"again{ending}")
    again = cb.read_chain(path)
    assert again.upper.toarray() == pytest.approx(chain.upper.toarray(), rel=1e-15)
    assert again.loop_rates == pytest.approx(chain.loop_rates, rel=1e-15)
    assert again.rewards["cost"].states.tolist() == chain.rewards["cost"].states.tolist()
    assert cb.expected_cost(again, "cost", "done")[0] == pytest.approx((TOTAL, TOTAL))


@pytest.mark.parametrize("ending", [".drn", ".umb", ".tra"])
def test_rewards_on_single_jumps_and_states_without_one(tmp_path, ending):
    chain = cb.Chain.from_rates([[0, 1, 3], [0, 0, 0], [0, 0, 0]], labels={"init": [0]})
    rewards = cb.Rewards(np.zeros((3, 2)), np.array([[0, 1], [1, 1]]), np.full((2, 2), 8.0))
    chain, path = replace(chain, rewards={"cost": rewards}), tmp_path / f"m{ending}"
    if ending == ".drn":
        with pytest.warns(cb.LossWarning, match="become their mean"):
            cb.write_chain(chain, path)
    else:
        cb.write_chain(chain, path)
    assert cb.expected_cost(cb.read_chain(path), "cost").upper == pytest.approx([2, 0, 0])


def test_intervals_of_rates_are_read_but_not_written(write, tmp_path):
    chain = cb.read_chain(write("# Transitions (CTMC)\n2 1\n0 1 [2,4]\n", "m.tra"))
    assert cb.hitting_time(chain, 1)[0] == pytest.approx((0.25, 0.5))
    with pytest.raises(cb.InputError, match="only exact rates"):
        cb.write_chain(
            replace(chain, space=cb.Chain.from_matrix(np.eye(2), labels={"init": [0]}).space), tmp_path / "m.drn"
        )


def test_explicit_files_that_do_not_say_that_they_hold_rates(write):
    path = write("2 3\n0 1 2 a\n0 1 3 b\n1 0 0.5 a\n", "m.tra")
    with pytest.raises(cb.InputError, match="--as"):
        cb.read_chain(path)
    for chain in (cb.read_chain(path, kind="rates"), cb.read_chain(write("ctmc\n0 1 5\n1 0 0.5\n", "storm.tra"))):
        assert chain.upper.toarray().tolist() == [[0, 5], [0.5, 0]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("!7", "!5", "Line 9: .* exit rate"),
        ("1 : 5", "1 : -5", "Line 12: the rate is -5"),
        ("0 : 2", "1 : 2", "both give"),
    ],
)
def test_wrong_rates_are_refused_with_their_line(write, old, new, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(DRN.replace(old, new), "m.drn"))

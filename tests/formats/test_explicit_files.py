"""What PRISM really writes, and what it needs to read."""

import json
import re
import tarfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import chainbound as cb
from models import labelled_chain, umb

MOVES = "3 5\n0 0 0.125 a\n0 0 0.375 b\n0 1 0.25 a\n0 2 0.25 b\n1 2 1\n"


@pytest.mark.parametrize(
    ("rewards", "each_step"),
    [
        ("0 0 8\n0 0 2\n0 1 8\n0 2 2", 0.375 * 8 + 0.625 * 2),
        ("0 0 2 b\n0 0 8 a\n0 1 8 a\n0 2 2 b", 0.375 * 8 + 0.625 * 2),
        ("0 0 8\n0 1 8", 0.375 * 8),
        ("0 0 2\n0 2 2", 0.625 * 2),
    ],
)
def test_a_move_is_listed_once_for_each_action(write, rewards, each_step):
    write(f"3 {len(rewards.splitlines())}\n{rewards}\n", "m.trew")
    chain = cb.read_chain(write(MOVES, "m.tra"))
    assert chain.upper.toarray()[0].tolist() == [0.5, 0.25, 0.25]
    assert cb.expected_cost(chain, "reward", 2)[0] == pytest.approx((2 * each_step, 2 * each_step))


def test_the_parts_of_a_loop_give_its_outflow_together(write):
    moves = "2 3\n0 0 [0.6,0.7] a\n0 0 [0.2,0.299999999999999999] b\n0 1 [0,1] a\n"
    assert cb.hitting_time(cb.read_chain(write(moves, "m.tra")), 1)[0] == pytest.approx((5, 1e18))


def test_uncertain_shares_of_a_move_enclose_its_reward(write):
    write("2 2\n0 1 10\n0 1 20\n", "m.trew")
    chain = cb.read_chain(write("2 2\n0 1 [0.2,0.5] a\n0 1 [0.5,0.8] b\n", "m.tra"))
    assert cb.expected_cost(chain, "reward", 1)[0] == pytest.approx((15, 18))
    assert "may not be tight" in chain.notes[-1]


@pytest.mark.parametrize(
    ("moves", "rewards", "message"),
    [
        ("2 2\n0 1 0.5\n0 1 0.5", "0 1 1", "Lines 2 and 3 both give"),
        ("2 3\n0 1 0.5 b\n0 1 0.25 a\n0 1 0.25 a", "0 1 1", "Line 3: .* same action"),
        ("2 2\n0 1 1.5 a\n0 1 -0.5 b", "0 1 1\n0 1 1", "Line 2: the probability is 1.5"),
        ("2 2\n0 1 0.25 a\n0 1 0.75 b", "0 1 1", "2 actions and 1 rewards"),
        ("2 2\n0 1 0.25 a\n0 1 0.75 b", "0 1 1\n0 1 nan", "finite"),
        ("2 1\n0 1 1", "0 1 1\n0 1 2", "Line 2: .* several rewards"),
    ],
)
def test_repeats_that_are_refused(write, moves, rewards, message):
    write(f"2 {len(rewards.splitlines())}\n{rewards}\n", "m.trew")
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(moves, "m.tra"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"m.tra": "dtmc\n0 0 1 1\n1 0 1 1"}, "Line 2: '0 0 1 1' is no transition"),
        ({"m.tra": "2 1\n0 1 1 / 2"}, "Line 2: .* is no transition"),
        ({"m.tra": "# Saved by (me)\n# Transitions (CTMC)\n2 1\n0 1 -1"}, "the rate is -1"),
        ({"m.srew": "2 1\n0 1  000"}, "m.srew: Line 2: .* one amount"),
        ({"m.trew": "2 1\n0 1 1 5"}, "m.trew: Line 2: .* one amount"),
        ({"m.srew": "2 2\n0 1\n0 1"}, "Line 2: .* several rewards for its state"),
        ({"m.srew": "2 1\n0 1", "m.state.rew": "0 1"}, "Another file gives"),
        ({"m.trew": "2 1\n0 1 1", "m.trans.rew": "0 1 2"}, "Another file gives"),
        ({"m.lab": '0="a" 1="a"\n0: 0\n1: 1'}, "Line 1: .* no list of labels"),
        ({"m.lab": '0="a" 0="b"\n0: 0'}, "no list of labels"),
        ({"m.lab": "0: 0"}, "no list of labels"),
    ],
)
def test_nothing_in_a_file_is_passed_over(write, tmp_path, files, message):
    for name, content in ({"m.tra": "2 1\n0 1 1\n"} | files).items():
        write(content, name)
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(tmp_path / "m.tra")


@pytest.mark.parametrize("model", ["m2.tra", "m2.TRA"])
def test_extensions_in_either_case_and_comments_after_data(write, model):
    write('0 = "goal" # one label\n1: 0\n', "m2.LAB")
    write("(x)\n0:(5)\n1:(6)\n", "m2.Sta")
    write("2 1 # one entry\n0 3 # euros\n", "m2.SREW")
    write("2 1\n0 1 4\n", "m2.TREW")
    chain = cb.read_chain(write("2 1 # states, moves\n0 1 1 go # sure\n", model))
    assert cb.expected_cost(chain, "reward", "goal")["x=5"] == pytest.approx((7, 7))


def test_a_numbered_reward_belongs_to_the_model_of_that_name(write):
    for name in ("m1.srew", "m2.srew"):
        write("1 1\n0 3\n", name)
    first, second = (write("1 1\n0 0 1\n", name) for name in ("m.tra", "m2.tra"))
    assert [list(cb.read_chain(path).rewards) for path in (first, second)] == [["reward1"], ["reward"]]


def test_an_index_with_a_repeated_key_is_refused(write):
    twice = umb({}, **{"#statez": 3}).replace(b"#statez", b"#states")
    with pytest.raises(cb.InputError, match=r"index\.json: The key '#states' stands twice"):
        cb.read_chain(write(twice, "m.umb"))


def test_umb_with_branches_that_differ_in_reward_and_types_without_a_size(write):
    files = {
        "choice-to-branches.bin": [0, 3, 4],
        "branch-to-target.bin": [1, 0, 1, 1],
        "branch-to-probability.bin": [1, 6, 1, 3, 1, 2, 1, 1],
        "annotations/rewards/r/branches/values.bin": [12, 0, 2, 0],
    }
    more = {"annotations": {"rewards": {"r": {"applies-to": ["branches"], "type": {"type": "uint"}}}}}
    chain = cb.read_chain(write(umb(files, more, **{"branch-probability-type": {"type": "rational"}}), "m.umb"))
    assert cb.expected_cost(chain, "r", 1)[0] == pytest.approx((4.5, 4.5))


def test_umb_variables_across_bytes(write):
    variables = [
        {"name": "on", "type": {"type": "bool"}},
        {"name": "maybe", "is-optional": True, "type": {"type": "uint", "size": 2}},
        {"name": "x", "type": {"type": "int", "size": 64}},
        {"name": "y", "offset": -3, "type": {"type": "uint", "size": 9}},
        {"padding": 51},
    ]
    records = [on | 14 | x % 2**64 << 4 | y + 3 << 68 for on, x, y in [(1, -7, 500), (0, 2**62, -3)]]
    files = {
        "branch-to-target.bin": [1, 1],
        "branch-to-probability.bin": [1, 1, 1, 1],
        "valuations/states/valuations.bin": [half for record in records for half in divmod(record, 2**64)[::-1]],
    }
    more = {"valuations": {"states": {"classes": [{"variables": variables}]}}}
    chain = cb.read_chain(write(umb(files, more, **{"#branches": 2}), "m.umb"))
    assert chain.states == ("on=true & x=-7 & y=500", f"on=false & x={2**62} & y=-3")
    assert "'maybe'" in chain.notes[0]


@pytest.mark.parametrize(
    ("line", "amounts", "names"),
    [
        ("", "3", ["reward"]),
        (" ", "3", ["reward"]),
        (" fuel", "3, 4", ["reward", "fuel"]),
        ("fuel ", "4, 3", ["fuel", "reward"]),
        (" ", "3, 4", ["reward1", "reward2"]),
    ],
)
def test_rewards_without_a_name(write, line, amounts, names):
    text = f"@type: DTMC\n@reward_models\n{line}\n@nr_states\n1\n@model\nstate 0 [{amounts}]\naction 0\n0 : 1\n"
    rewards = cb.read_chain(write(text, "m.drn")).rewards
    assert [(name, each.states[0, 0]) for name, each in rewards.items()] == list(
        zip(names, json.loads(f"[{amounts}]"), strict=True)
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("48000000 1\n0 0 1\n", "m.tra"),
        ("48000000 0\n", "m.tra"),
        ("dtmc\n0 47999999 1\n", "m.tra"),
        ("@type: DTMC\n@reward_models\na b\n@nr_states\n48000000\n@model\nstate 0\naction 0\n0 : 1\n", "m.drn"),
        (
            umb({"branch-to-target.bin": [0]}, **{"#states": 48_000_000, "#choices": 48_000_000, "#branches": 1}),
            "m.umb",
        ),
    ],
    ids=range(5),
)
def test_a_tiny_file_with_millions_of_states_is_refused_before_they_take_memory(write, content, name):
    cb.read_chain(write("1 1\n0 0 1\n", "compiles.tra"))
    tracemalloc.start()
    try:
        with pytest.raises(cb.InputError):
            cb.read_chain(write(content, name))
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_exact_rewards_are_doubles_in_a_chain_of_intervals(tmp_path):
    chain = labelled_chain(1, on_transitions=True)
    cb.write_chain(chain, tmp_path / "m.umb")
    with tarfile.open(tmp_path / "m.umb") as archive:
        index = json.load(archive.extractfile("index.json"))
        written = archive.extractfile("annotations/rewards/r0/states/values.bin").read()
    assert index["transition-system"]["branch-probability-type"]["type"] == "double-interval"
    assert index["annotations"]["rewards"]["r0"]["type"] == {"type": "double", "size": 64}
    assert np.frombuffer(written).tolist() == chain.rewards["cost"].states[:, 0].tolist()


def test_prism_gets_identifiers_and_no_empty_file(tmp_path):
    labels = ["init", "AA+", "AA-", "AA_plus", "é", "ü", "2nd", "C", "50%"]
    chain = cb.Chain.from_matrix([[0, 1], [0, 1]], labels={label: [at % 2] for at, label in enumerate(labels)})
    rewards = {
        "1": cb.Rewards(np.ones((2, 2))),
        "per move": cb.Rewards(np.zeros((2, 2)), np.array([[0, 1]]), np.ones((1, 2))),
        "none": cb.Rewards(np.zeros((2, 2))),
    }
    cb.write_chain(replace(chain, rewards=rewards), tmp_path / "m.tra")
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert files.keys() == {"m.tra", "m.lab", "m1.srew", "m2.trew", "m3.srew"}
    assert not any("\n2 0\n" in text for text in files.values())
    written = re.findall(r'"(.*?)"', "".join(files.values()))
    assert len(set(written) - {"C"}) == len(labels) + len(rewards)
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in written)
    read = cb.read_chain(tmp_path / "m.tra")
    assert (list(read.labels), list(read.rewards)) == (labels, list(rewards))


def test_files_that_prism_wrote(shared):
    for name, cost in [("named_actions.tra", 65 / 7), ("named_actions.umb", 65 / 7), ("unnamed_reward.drn", 3)]:
        chain = cb.read_chain(shared / "faults" / name)
        assert cb.expected_cost(chain, next(iter(chain.rewards)), "done")[0] == pytest.approx((cost, cost))
    fractions = cb.read_chain(shared / "faults/rational_without_size.umb").upper.toarray()
    assert fractions == pytest.approx(np.array([[1 / 3, 2 / 3], [0, 1]]))
    dice = cb.read_chain(shared / "corpus/prism/explicit/dice.tra")
    assert cb.hitting_probability(dice, "s=7 & d>4")["init"] == pytest.approx((1 / 3, 1 / 3))

"""Models with actions in our own files and in model checkers' files."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest

import chainbound as cb
from chainbound.formats.chain_json import chain_content
from chainbound.formats.chains import read_model

STATES = ["up", "worn", "down", "sold"]
WAIT = [[0.7, 0.2, 0.1, 0], [0, 0.6, 0.3, 0.1], [0, 0, 1, 0], [0, 0, 0, 1]]
MEND = [[0.9, 0, 0.05, 0.05], [0.6, 0.1, 0.1, 0.2], [0, 0, 1, 0], [0, 0, 0, 1]]
WIDENINGS = {
    "precise": lambda chain: chain,
    "intervals": lambda chain: chain.with_uncertainty(cb.Relative(0.1)),
    "contamination": lambda chain: chain.with_rows({"worn": cb.Contamination(0.1)}),
    "variation": lambda chain: chain.with_rows({"worn": cb.TotalVariation(0.1), "up": cb.KLDivergence(0.01)}),
    "hull": lambda chain: chain.with_rows({"worn": cb.Hull([WAIT[1], MEND[1]])}),
}


def machine(widen=WIDENINGS["intervals"]):
    chains = {
        name: widen(cb.Chain.from_matrix(matrix, STATES, labels={"init": "up", "over": ["down", "sold"]}))
        for name, matrix in {"wait": WAIT, "mend it": MEND}.items()
    }
    model = cb.MDP.from_chains(chains, available={"mend it": ["up", "worn"]})
    on_states, on_choices = np.c_[[1, 2, 0, 0], [1, 2, 0, 0]], np.c_[[0, 3, 0, 5, 0, 0], [0, 3, 0, 5, 0, 0]]
    return replace(model, rewards={"cost": cb.Rewards(1.0 * on_states, choices=1.0 * on_choices)})


def risks(model):
    found = [cb.hitting_probability(model, "down", aim=aim) for aim in ("min", "max")]
    return np.array([[each.lower, each.upper] for each in found])


@pytest.mark.parametrize("kind", WIDENINGS)
def test_json_keeps_every_kind_of_row(tmp_path, kind):
    model = machine(WIDENINGS[kind])
    cb.write_mdp(model, tmp_path / "m.json")
    saved, again = json.loads((tmp_path / "m.json").read_text()), cb.read_mdp(tmp_path / "m.json")
    assert (saved["format"], saved["version"], len(saved["rows"])) == ("chainbound-mdp", 1, 6)
    assert saved["choices"] == [["wait", "mend it"], ["wait", "mend it"], ["wait"], ["wait"]]
    assert chain_content(replace(again, account=None)) == chain_content(model)
    assert risks(again) == pytest.approx(risks(model), rel=1e-12)


def test_json_keeps_counts_and_unobserved_choices(tmp_path):
    counts = {"wait": [[5, 1, 0], [0, 3, 2], [0, 0, 0]], "mend": [[0, 0, 0], [4, 0, 0], [0, 0, 0]]}
    model = cb.MDP.from_counts(counts, STATES[:3], absorbing="down", available={"mend": ["up", "worn"]})
    cb.write_mdp(model, tmp_path / "m.json")
    again = read_model(tmp_path / "m.json")
    assert again.unobserved == (("up", "mend"),)
    assert again.counts.toarray().tolist() == [[5, 1, 0], [0, 0, 0], [0, 3, 2], [4, 0, 0], [0, 0, 0]]
    assert chain_content(again)["nominal"] == chain_content(model)["nominal"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choices": [["a"], ["a"], ["a"], ["a"]]}, "one for each of the 4 choices"),
        ({"choices": [["a"] * 4, [], ["a"], ["a"]]}, "'worn' has no action"),
        ({"choices": [[0, 1], ["a", "b"], ["a"], ["a"]]}, "choices of 'up'"),
        ({"rate": 1}, "unknown key 'rate'"),
        ({"version": 2}, "upgrade"),
    ],
)
def test_faulty_json(write, change, message):
    content = {"format": "chainbound-mdp", "version": 1} | chain_content(machine()) | change
    with pytest.raises(cb.InputError, match=message):
        cb.read_mdp(write(json.dumps(content), "m.json"))


def test_a_chain_is_the_case_of_one_choice(tmp_path):
    cb.write_chain(chain := cb.Chain.from_matrix(WAIT, STATES), tmp_path / "chain.json")
    model = cb.read_mdp(tmp_path / "chain.json")
    assert isinstance(read_model(tmp_path / "chain.json"), cb.Chain)
    assert (len(model.choices), model.actions) == (4, [])
    assert risks(model)[0, 0] == pytest.approx(cb.hitting_probability(chain, "down").lower)
    cb.write_mdp(machine(), tmp_path / "m.json")
    with pytest.raises(cb.InputError, match=r"read_mdp.*--aim"):
        cb.read_chain(tmp_path / "m.json")


def written(model, path):
    with warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        cb.write_mdp(model, path)
    return path


@pytest.mark.parametrize("kind", ["precise", "intervals"])
@pytest.mark.parametrize("name", ["m.drn", "m.umb", "m.tra", "m.tra.gz"])
def test_checkers_files_read_back(tmp_path, name, kind):
    model = machine(WIDENINGS[kind])
    again = read_model(written(model, tmp_path / name))
    assert [action for _, action in again.choices] == ["wait", "mend it", "wait", "mend it", "wait", "wait"]
    for end in ("lower", "upper"):
        assert getattr(again, end).toarray() == pytest.approx(getattr(model, end).toarray(), rel=1e-15)
    for part in ("states", "choices", "amounts"):
        assert getattr(again.rewards["cost"], part).tolist() == getattr(model.rewards["cost"], part).tolist()
    assert again.labels["over"].tolist() == [2, 3]
    with pytest.raises(cb.InputError, match=r"read_mdp.*--aim"):
        cb.read_chain(tmp_path / name)


@pytest.mark.parametrize("name", ["m.umb", "m.tra", "m.json"])
def test_rewards_on_edges_read_back(tmp_path, name):
    rewards = cb.Rewards(np.zeros((4, 2)), np.array([[0, 2], [3, 0]]), np.array([[7.0, 7], [1, 2]]))
    model = replace(machine(), rewards={"cost": rewards})
    again = cb.read_mdp(written(model, tmp_path / name)).rewards["cost"]
    assert again.along(np.array([0, 0, 3]), np.array([1, 2, 0])).tolist() == [[0, 0], [7, 7], [1, 2]]
    with pytest.raises(cb.InputError, match="DRN holds only exact rewards"):
        cb.write_mdp(model, tmp_path / "m.drn")


DRN = """@type: IMDP
@nr_states
2
@nr_choices
3
@model
state 0 init
action east
0 : [0.999999999999999999, 0.9999999999999999995]
1 : [0, 1]
action __NOLABEL__
1 : 1
state 1 goal
action east
1 : 1
"""
TRA = "3 3 4\n0 0 0 0.5 east\n0 0 1 0.5 east\n0 1 2 1\n1 0 1 1 stuck\n"
BMDP = "3 \n2 \n1 \n1 \n0 0 0 0.5 0.5 \n0 0 1 0.5 0.5 \n0 1 2 1 1 \n2 0 2 1 1\n2 1 2 1 1\n"


def test_a_choices_self_loop_keeps_its_digits(write, tmp_path):
    model = cb.read_mdp(write(DRN, "m.drn"))
    assert list(model.choices) == [(0, "east"), (0, 1), (1, "east")]
    for each in (model, *(cb.read_mdp(written(model, tmp_path / name)) for name in ("n.drn", "n.tra", "n.json"))):
        assert cb.hitting_time(each, "goal", aim="max")[0] == pytest.approx((1e18, 2e18), rel=1e-9)


@pytest.mark.parametrize(
    ("text", "name", "actions"),
    [
        (TRA, "m.tra", ["east", "stuck"]),
        ("3 3 4\r\n0 0.5:0 0.5:1 east\r\n0 1:2\r\n1 1:1 stuck\r\n", "m.tra", ["east", "stuck"]),
        ("mdp\n0 0 0 0.5\n0 0 1 0.5 anything\n0 1 2 1\n", "m.tra", []),
        (f"# Transitions (MDP)\n{TRA}\n# States\n(s)\n0:(0)\n1:(1)\n2:(2)\n", "m.pexp", ["east", "stuck"]),
        (BMDP, "m.txt", []),
    ],
)
def test_each_dialect_gives_the_same_model(write, text, name, actions):
    model = read_model(write(text, name))
    assert model.actions == actions
    assert model.upper.toarray()[:4].tolist() == [[0.5, 0.5, 0], [0, 0, 1], [0, 1, 0], [0, 0, 1]]
    assert model.notes[0].startswith("States without a row absorb")


def test_storms_dialect_has_names_and_rewards_on_edges(write):
    write("#DECLARATION\ngo stay\n#END\n0 0 stay\n0 1 go\n", "m.chlab")
    write("0 0 0 2\n0 0 1 4\n", "m.trans.rew")
    model = cb.read_mdp(write("mdp\n0 0 0 0.5\n0 0 1 0.5\n0 1 1 1\n", "m.tra"))
    bounds = cb.expected_cost(model, "reward", 1, aim="max")
    assert (bounds[0], bounds.policy("lower")[0]) == (pytest.approx((6, 6)), "stay")


def test_a_chain_in_rows(write):
    assert cb.read_chain(write("2 3\n0 1/4:0 3/4:1\n1 1:1\n", "m.tra")).upper.toarray().tolist() == [
        [0.25, 0.75],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (DRN.replace("\n3\n", "\n4\n"), "m.drn", "@nr_choices is 4, and 3 actions"),
        (DRN.replace("goal\n", "goal\n1 : 1\n"), "m.drn", "Line 14: .* no action above it"),
        (DRN.replace("__\n1 : 1", "__\n1 : 0.5"), "m.drn", r"row \(0, 1\) sum to 0.5"),
        (DRN.replace("__\n1 : 1", "__\n1 : 0"), "m.drn", r"row \(0, 1\) sum to 0\."),
        (DRN.replace("IMDP", "CTMC"), "m.drn", "Line 11: .* second action in a chain"),
        (TRA.replace("0 1 2 1", "0 2 2 1"), "m.tra", "Line 4: .* skips a choice"),
        (TRA.replace("0 1 2 1", "0 1 3 1"), "m.tra", "Line 4: there is no state 3"),
        (TRA.replace("1 0 1 1", "9999999999 0 1 1"), "m.tra", "Line 5: .* starts in no state"),
        (TRA.replace("1 0.5 east", "1 0.5 west"), "m.tra", "another action"),
        (TRA.replace("1 0.5 east", "1 0.4 0.6"), "m.tra", "Line 3: .* more than one value"),
        (TRA.replace("0 0 1 0.5", "0 0 0 0.5"), "m.tra", r"Lines 2 and 3 .* from \(0, 'east'\) to 0"),
        (TRA.replace("3 3 4", "3 4 4"), "m.tra", "3 choices follow"),
        ("# Transitions (POMDP)\n" + TRA, "m.tra", "starts no MDP"),
        ("3 2 3\n0 0.5:0 0.5:1\n1 2:1\n", "m.tra", "Line 3: the probability is 2"),
        (f'{TRA}\n# Labels\n0="init"\n7: 0\n', "m.pexp", "Labels: Line 9"),
        (BMDP.removesuffix("2 1 2 1 1\n"), "m.txt", "State 2 has 1 of the 2 actions"),
        (BMDP.replace("\n1 \n1 ", "\n2 \n1 "), "m.txt", "declares 2 targets"),
    ],
)
def test_faulty_files(write, text, name, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_mdp(write(text, name))

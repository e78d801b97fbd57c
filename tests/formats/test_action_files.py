"""Models with actions in our own files and in model checkers' files."""

import json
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

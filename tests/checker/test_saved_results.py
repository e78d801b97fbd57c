"""A saved result is checked as it stands, and damage to it is never passed."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import chainbound as cb
from forgeries import edited, places

MATRIX = [[0.5, 0.25, 0.25, 0, 0, 0]] * 5 + [[0, 0, 0, 0, 0, 1]]
SETS = {
    0: cb.Relative(0.125),
    1: cb.Contamination(0.125),
    2: cb.TotalVariation(0.125),
    3: cb.Hull(np.eye(6)[:2]),
    4: cb.Constraint({0: 1}, at_most=0.75),
}
ROWS, COST = ("chain", "rows"), ("answers", 0)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    chain, path = cb.Chain.from_matrix(MATRIX).with_rows(SETS), tmp_path_factory.mktemp("saved") / "result.json"
    cost = cb.expected_cost(chain, [1, 2, 0, 1, 1, 0], 2, discount=0.1)
    cb.write_result([cost, cb.hitting_probability(chain, 2, within=2)], path)
    for key, value in ("transitions", [[0, 1]]), ("amounts", [[0, 0]]):
        path.write_text(edited(path.read_text(), (*COST, key), value))
    assert cb.verify(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((*ROWS, 0, "lower"), [0.5, 0.26, 0.26], "No distribution"),
        ((*ROWS, 0, "upper"), [0.45, 0.25, 0.25], "No distribution"),
        ((*ROWS, 0, "lower", 1), 0.3, "No distribution"),
        ((*ROWS, 0, "lower", 1), -0.1, "between 0 and 1"),
        ((*ROWS, 0, "lower", 1), float("nan"), "finite numbers"),
        ((*ROWS, 0, "outflow"), [0.6, 0.4], "No distribution"),
        ((*ROWS, 0, "anywhere"), 2, "between 0 and 1"),
        ((*ROWS, 0, "to"), [0, 1, 1], "different states"),
        ((*ROWS, 0, "to"), [0, 1, -1], "different states"),
        ((*ROWS, 0, "to"), [0, 1, 6], "different states"),
        ((*ROWS, 0, "size"), 0.1, "wrong keys"),
        ((*ROWS, 1, "size"), -0.125, "between 0 and 1"),
        ((*ROWS, 1, "probabilities", 0), 0.4, "No distribution"),
        ((*ROWS, 2, "probabilities", 0), 0.6, "No distribution"),
        ((*ROWS, 3, "vertices"), [], "no list of vertices"),
        ((*ROWS, 3, "vertices", 0, "probabilities"), [0.5], "No distribution"),
        ((*ROWS, 4, "limits", -1), 0.25, "No distribution"),
        (("chain", "rate"), 3, "power of two"),
        (("chain", "own_rates"), [1] * 6, 'no "rate"'),
        (("chain", "Rate"), 2, "wrong keys"),
        (("chain", "states"), ["a"], "list of 6"),
        (("answers",), [], "no answer"),
        ((*COST, "costs", 0), [2, 1], "lower end first"),
        ((*COST, "costs", 0), [1, 1.001], "certificate fails"),
        ((*COST, "amounts", 0), [-0.001, 0], "certificate fails"),
        ((*COST, "transitions", 0), [0, 6], "different states"),
        ((*COST, "until"), [], "certificate fails"),
        ((*COST, "discount"), 0.1001, "certificate fails"),
        ((*COST, "discount"), -0.1, "at least 0"),
        ((*COST, "count"), "half", "certificate fails"),
        ((*COST, "within"), 3, "wrong keys"),
        ((*COST, "error"), 0, "not as tight"),
        ((*COST, "error"), "nan", "should be numbers"),
        ((*COST, "lower", 0), float("nan"), "should be numbers"),
        ((*COST, "least", "unit"), -1, "power of two"),
        ((*COST, "least", "below", 0), ["inf", "-inf"], "first term"),
        (("answers", 1, "within"), -1, "no number of steps"),
        (("answers", 1, "within"), 10**9, "too many"),
    ],
)
def test_an_edit_is_refused_with_its_reason(text, write, place, value, message):
    with pytest.raises(cb.VerificationError, match=message):
        cb.verify(write(edited(text, place, value), "result.json"))


@pytest.mark.parametrize("junk", [True, "x", {"x": 1}, [[[]]]])
def test_junk_in_any_place_is_refused(text, write, junk):
    saved = json.loads(text)
    for place in [("chain",), *places(saved["chain"]["rows"], ROWS), *places(saved["answers"], ("answers",))]:
        with pytest.raises(cb.VerificationError):
            cb.verify(write(edited(text, place, junk), "result.json"))


def test_the_garbage_collector_runs_again_after_a_refusal(text, write):
    with pytest.raises(cb.VerificationError):
        cb.verify(write(edited(text, ROWS, []), "result.json"))
    assert gc.isenabled()


def test_a_chain_with_other_states_is_refused(text, write):
    with pytest.raises(cb.VerificationError, match="other states"):
        cb.verify(write(text, "result.json"), cb.Chain.from_matrix(MATRIX, "abcdef"))


def test_a_cost_on_counts_that_skip_entries_into_until_is_refused(write):
    log = "id,date,rating\n1,2020-12-31,B\n2,2020-12-31,B\n1,2021-02-01,D\n1,2021-05-01,NR\n"
    chain = cb.read_chain(write(log), not_rated="absorb", step="year", watched_to="2021-12-31")
    path = write("", "result.json")
    cb.write_result(cb.expected_cost(chain, {"B": 1}, within=2), path)
    assert cb.verify(path, chain)
    path.write_text(edited(path.read_text(), (*COST, "until"), [chain.states.index("D")]))
    with pytest.raises(cb.VerificationError, match="skip entries into 'D'"):
        cb.verify(path, chain)


def test_checking_a_file_loads_none_of_the_solver(text, write):
    code = "import sys; from chainbound.cli import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", code, "verify", write(text, "result.json")]
    said = subprocess.run(command, cwd=Path(cb.__file__).parent.parent, capture_output=True, text=True, check=True)
    assert said.stdout.startswith("Verified")
    assert {"numba", "chainbound.solve", "chainbound.rows", "chainbound.chain"}.isdisjoint(said.stdout.split())

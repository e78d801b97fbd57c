"""Edges and logs with a column of actions, policies' files, and the commands that show and convert such models."""

import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import chainbound as cb
from chainbound.formats.chains import read_model

EDGES = """state,action,next_state,probability,cost
worn,run,worn,0.7,1
worn,run,down,0.3,11
up,run,up,rest,
up,run,worn,10%,
worn,mend,up,1,5
"""
LOG = """machine,date,status,action
1,2024-01-01,up,none
1,2024-02-01,worn,none
1,2024-03-01,worn,mend
1,2024-04-01,up,
1,2024-05-01,up,none
2,2024-01-01,worn,mend
2,2024-02-01,worn,none
2,2024-03-01,down,
"""
COUNTED = {
    ("up", "none", "worn"): 1,
    ("worn", "none", "worn"): 1,
    ("worn", "none", "down"): 1,
    ("worn", "mend", "up"): 1,
    ("worn", "mend", "worn"): 1,
}


def counts_of(model):
    return {(*model.choices[x], model.states[y]): count for (x, y), count in model.counts.todok().items()}


@pytest.mark.parametrize("text", [EDGES, EDGES.replace(",11", ",$11.00").replace(",5", ",5 $")])
def test_edges_with_probabilities_and_costs(write, text):
    model = read_model(write(text))
    assert list(model.choices) == [("worn", "run"), ("worn", "mend"), ("up", "run"), ("down", 0)]
    assert model.upper.toarray().tolist() == [[0.7, 0, 0.3], [0, 1, 0], [0.1, 0.9, 0], [0, 0, 1]]
    cost = model.rewards["cost"]
    assert (cost.choices[:, 0].tolist(), cost.amounts[:, 0].tolist()) == ([0, 5, 0, 0], [1, 11])
    assert cb.expected_cost(model, "cost", "down", aim="min")["worn"] == pytest.approx((4 / 0.3, 4 / 0.3))
    with pytest.raises(cb.InputError, match=r"has actions.*read_mdp"):
        cb.read_chain(write(EDGES))


def test_craams_table(shared):
    model = read_model(shared / "corpus/actions/craam/riverswim_mdp.csv")
    table = pd.read_csv(shared / "corpus/actions/craam/riverswim_mdp.csv")
    values = np.zeros(6)
    for _ in range(400):
        earned = table.probability * (table.reward + 0.9 * values[table.idstateto])
        values = earned.groupby([table.idstatefrom, table.idaction]).sum().groupby(level=0).max().to_numpy()
    assert cb.expected_cost(model, "reward", discount=1 / 0.9 - 1, aim="max").lower == pytest.approx(values, rel=1e-9)


@pytest.mark.parametrize("has_counts", [True, False])
def test_edges_that_are_counted(write, has_counts):
    moves = [*COUNTED, ("worn", "mend", "up"), ("up", "NA", "down"), ("up", "", "up")]
    text = f"from,action,to{',n' * has_counts}\n" + "".join(f"{','.join(move)}{',1' * has_counts}\n" for move in moves)
    model = cb.read_mdp(write(text), absorbing="down", confidence=0.9)
    assert counts_of(model) == COUNTED | {("worn", "mend", "up"): 2}
    assert (model.account.used, model.account.left_out) == (6, {"with an unknown action": 2})
    counts = {"none": [[0, 1, 0], [0, 1, 1], [0, 0, 0]], "mend": [[0, 0, 0], [2, 1, 0], [0, 0, 0]]}
    expected = cb.MDP.from_counts(counts, ["up", "worn", "down"], 0.9, "down")
    assert model.upper.toarray().tolist() == expected.upper.toarray().tolist()


def test_an_actions_cost_is_paid_on_moves_that_were_never_seen(write):
    text = "from,action,to,count,cost\na,go,a,5,2\na,go,b,5,2\nb,go,a,3,1\nb,go,b,1,4\nb,go,b,3,8\nc,go,c,1,0\n"
    cost = cb.read_mdp(write(text)).rewards["cost"]
    assert cost.choices.tolist() == [[2, 2], [0, 0], [0, 0]]
    assert cost.along(np.ones(3, int), np.arange(3)).tolist() == [[1, 1], [7, 7], [1, 7]]


@pytest.mark.parametrize("name", ["m.csv", "m.tsv"])
def test_a_list_of_edges_reads_back(write, tmp_path, name):
    model = cb.read_mdp(write(EDGES)).with_uncertainty(cb.Relative(0.1))
    time = cb.Rewards(np.array([[1.0, 2], [1, 1], [0, 0]]))
    with pytest.warns(cb.LossWarning, match="estimate"):
        cb.write_mdp(model := replace(model, rewards={**model.rewards, "time": time}), tmp_path / name)
    again = read_model(tmp_path / name)
    assert list(again.choices) == list(model.choices)
    for reward in ("cost", "time"):
        ours, theirs = (cb.expected_cost(each, reward, "down", aim="min") for each in (model, again))
        assert theirs["up"] == pytest.approx(ours["up"], rel=2e-9)


def test_choices_of_one_name_stay_apart_in_a_table(write, tmp_path):
    model = cb.read_mdp(write("2 3 3\n0 0 0 1 a\n0 1 1 1 a\n1 0 1 1\n", "m.tra"))
    with pytest.warns(cb.LossWarning, match="several choices of one name"):
        cb.write_mdp(model, tmp_path / "m.csv")
    assert list(cb.read_mdp(tmp_path / "m.csv").choices) == [("0", "a [0]"), ("0", "a [1]"), ("1", 0)]


@pytest.mark.parametrize("form", ["file", "frame", "newest first"])
def test_a_log_with_actions(write, form):
    header, *rows = LOG.splitlines(keepends=True)
    text = header + "".join(rows[:: -1 if form == "newest first" else 1])
    model = cb.read_mdp(pd.read_csv(io.StringIO(LOG)) if form == "frame" else write(text), absorbing="down")
    assert counts_of(model) == COUNTED
    assert (str(model.step), model.account.left_out["with an unknown action"]) == ("month", 1)
    assert model.description == "counts; 95% confidence; unseen transitions possible"


def test_a_column_called_action_changes_no_chain(write):
    for read in (cb.read_chain, read_model):
        assert read(write(LOG)).counts.sum() == 6
    other = write(LOG.replace("action", "work"))
    assert counts_of(read_model(other, action_column="work")) == COUNTED
    assert len(cb.read_mdp(other, action_column="none").choices) == 3


def test_an_action_lasts_until_the_next_row_of_a_log_of_changes(write):
    text = "id,day,state,treatment\n1,0,ill,drug\n1,3,ill,none\n1,4,well,none\n1,4,well,none\n"
    model = cb.read_mdp(write(text), step=1, watched_to=6)
    assert counts_of(model) == {("ill", "drug", "ill"): 3, ("ill", "none", "well"): 1, ("well", "none", "well"): 2}


def test_one_series_of_states_and_actions(write):
    model = cb.read_mdp(write("state,action\nup,run\nup,run\nworn,mend\nup,run\n"))
    assert counts_of(model) == {("up", "run", "up"): 1, ("up", "run", "worn"): 1, ("worn", "mend", "up"): 1}


@pytest.mark.parametrize(
    "options", [{}, {"exact": "dead"}, {"absorbing": "dead", "unseen": "impossible", "dirichlet": 2}]
)
def test_with_one_action_missed_visits_count_as_in_a_chain(write, options):
    visits = {"aab-b": 5, "a-ab-": 4, "abD--": 3, "ba-D-": 2, "bbaaa": 2}
    rows = [
        f"{path}{unit},{step},{state.replace('D', 'dead')},watch\n"
        for path, times in visits.items()
        for unit in range(times)
        for step, state in enumerate(path)
        if state != "-"
    ]
    path, options = write("id,step,state,action\n" + "".join(rows)), options | {"step": 1, "watched_to": "last-row"}
    chain, model = cb.read_chain(path, **options), cb.read_mdp(path, **options)
    for part in ("lower", "upper", "counts"):
        assert getattr(model, part).toarray() == pytest.approx(getattr(chain, part).toarray())
    assert model.account == chain.account


def test_rows_that_drift_under_one_action_are_widened(write):
    rng = np.random.default_rng(0)
    rows = [
        f"{unit},{step},{'ab'[rng.random() < (0.1 + 0.8 * (step > 5) if unit % 2 else 0.5)]},{'xy'[unit % 2]}\n"
        for unit in range(200)
        for step in range(12)
    ]
    path = write("id,step,state,action\n" + "".join(rows))
    model, plain = cb.read_mdp(path), cb.read_mdp(path, assume="markov")
    is_wider = (model.upper - plain.upper).sum(axis=1) > 0
    assert is_wider.tolist() == model.choices.named("y").tolist()
    assert any(note.startswith("Action 'y': Some rows are widened") for note in model.notes)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (EDGES.replace("0.3,11", "0.3,"), {}, r"Line 3: the cost is empty, and other rows of \('worn', 'run'\)"),
        (EDGES.replace(",11", ",high"), {}, "Line 3: the cost is 'high'"),
        (EDGES.replace(",11", ",$11").replace(",5", ",€5"), {}, "the cost is '.[15]"),
        (EDGES.replace("worn,mend", "Worn,mend"), {}, "may be one state"),
        (EDGES.replace("0.3", "0.1"), {}, r"row \('worn', 'run'\) sum to 0.8"),
        (EDGES.replace("probability", "rate").replace("rest", "1"), {}, "moves in steps"),
        (EDGES, {"action_column": "state"}, "holds an end"),
        ("idstatefrom,idaction,idoutcome,idstateto,probability\n0,0,0,0,1\n", {}, "several outcomes"),
        (LOG.replace("action", "work"), {}, "none of 'work' is clearly the action"),
        (LOG.replace("03-01,worn,mend", "03-01,worn,Mend"), {}, "may be one action"),
        (LOG, {"kind": "visits"}, "no visits"),
        (LOG, {"order": 2}, "--order .* does not apply"),
        (LOG + "1,2024-01-20,up,mend\n", {"step": "month", "watched_to": "end"}, "Line 10: .* no snapshot sees"),
    ],
)
def test_faulty_tables(write, text, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_mdp(write(text), **options)


@pytest.fixture
def risky(write):
    """With two steps left `slow` is best, and with one `=fast`."""
    rows = "-s,=fast,G,0.5\n-s,=fast,X,0.5\n-s,slow,G,0.25\n-s,slow,-s,0.75\n"
    return cb.read_mdp(write("from,action,to,probability\n" + rows, "model.csv"))


@pytest.mark.parametrize("name", ["p.csv", "p.tsv"])
@pytest.mark.parametrize("positions", [[0, 0, 0], [[1, 0, 0], [0, 0, 0]]])
def test_a_policy_reads_back(risky, tmp_path, name, positions):
    cb.write_policy(cb.Policy.of(positions, risky.space, risky.choices), tmp_path / name)
    assert cb.read_policy(tmp_path / name, risky).positions.tolist() == positions


def test_the_forms_of_a_policy(risky, write, tmp_path):
    policy = cb.Policy.of([[1, 0, 0], [0, 0, 0]], risky.space, risky.choices)
    cb.write_policy(policy, tmp_path / "p.csv")
    lines = (tmp_path / "p.csv").read_text().splitlines()
    assert lines[:5] == ["step,state,action,position", "0,'-s,slow,1", "0,G,,0", "0,X,,0", "1,'-s,'=fast,0"]
    write("(s,done)\n0:(0,false)\n1:(1,true)\n", "m.sta")
    model = cb.read_mdp(write("2 3 3\n0 0 0 1 west\n0 1 1 1 east\n1 0 1 1 stay\n", "m.tra"))
    cb.write_policy(cb.Policy.of([1, 0], model.space, model.choices), tmp_path / "p.str")
    assert (tmp_path / "p.str").read_text() == "(0,false)=east\n(1,true)=stay\n"
    cb.write_policy(policy, tmp_path / "p.txt")
    assert (tmp_path / "p.txt").read_text().startswith("0,0=slow\n0,1=_fast\n1,0=\n")


@pytest.mark.parametrize("text", ["Action;State\r\nslow;-s\r\n", "My plan\n\nstate,position\n-s,1\n"])
def test_a_typed_policy(risky, write, text):
    assert cb.read_policy(write(text), risky).actions == ["slow", 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action,position\n-s,slow,0\n", "Line 2: .* no action 'slow' at the position 0"),
        ("state,action\n-s,walk\n", "Line 2: .* no choices 'walk'"),
        ("state,action\nt,slow\n", "Line 2: .*'t'"),
        ("state,action\nG,\n", "no action for '-s'"),
        ("state,position\n-s,0\n-s,1\n", "Line 3: .* another action above"),
        ("step,state,action\n1,-s,slow\n", "no row for step 0"),
        ("step,state,action\nfirst,-s,slow\n", "Line 2: The step is 'first'"),
        ("from,to\na,b\n", "has the titles"),
    ],
)
def test_faulty_policies(risky, write, text, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_policy(write(text), risky)


def test_show_and_convert(run, write, tmp_path):
    options = [write(LOG), "--action-column", "action", "--absorbing", "down"]
    assert "3 states and 4 choices" in run("show", *options).stdout
    assert run("convert", options[0], tmp_path / "m.json", *options[1:]).exit_code == 0
    rows = csv.DictReader(io.StringIO(run("show", tmp_path / "m.json", "--from", "worn", "--format", "csv").stdout))
    shown = {(row["from"], row["action"], row["to"]): row["estimate"] for row in rows if row["count"] == "1"}
    assert shown == {move: "0.5" for move in COUNTED if move[0] == "worn"}
    refused = run("check", *options)
    assert (refused.exit_code, "--aim" in refused.stderr) == (2, True)

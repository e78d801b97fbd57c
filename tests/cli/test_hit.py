import csv
import io
import json
import signal
import subprocess
import sys

import pytest

import chainbound as cb


@pytest.fixture
def ratings(examples):
    return examples / "ratings_2000.csv"


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_table_rounds_outward(run, ratings):
    result = run("hit", ratings, "--target", "D", "--from", "BBB")
    assert "[23, 1700]" in result.stdout  # 23.28611 and 1682.511
    assert "AAA" not in result.stdout
    assert "8 states, counts; 95% confidence" in result.stderr


def test_csv_has_full_precision_and_a_row_for_each_limit(run, ratings):
    rows = rows_of(run("hit", ratings, "--target", "D", "--within", "1,5", "--format", "csv"))
    assert [(row["state"], row["within"]) for row in rows[:3]] == [("AAA", "1"), ("AAA", "5"), ("AA", "1")]
    bounds = cb.hitting_probability(cb.read_chain(ratings), "D", within=5)
    assert (float(rows[1]["probability_lower"]), float(rows[1]["probability_upper"])) == bounds["AAA"]


def test_json_is_valid_with_infinite_and_unknown_values(run, write):
    path = write(",a,G,b\na,50,10,1\n")
    result = run("hit", path, "--target", "G", "--format", "json")
    first = json.loads(result.stdout, parse_constant=pytest.fail)["results"][0]
    assert (first["time_upper"], first["time_estimate"]) == ("inf", None)
    assert "from 'b'" in result.stderr
    assert "--absorbing" in result.stderr
    assert "--absorbing" not in run("hit", path, "--target", "G", "--absorbing", "b").stderr


def test_avoid_and_uncertainty(run, write):
    path = write("from,to,probability\na,b,.5\na,G,.5\nb,G,1\n")
    options = "--target", "G", "--avoid", "b", "--uncertainty", "relative:10%", "--format", "csv"
    row = rows_of(run("hit", path, *options))[0]
    assert [float(row[f"probability_{end}"]) for end in ("lower", "upper")] == pytest.approx([0.45, 0.55])


def test_names_stay_text(run, write):
    path = write('from,to,probability\n=1+1,"[red]a,b",1\n\x1b[2Jc,=1+1,1\n')
    assert rows_of(run("hit", path, "--target", "[red]a,b", "--format", "csv"))[0]["state"] == "'=1+1"
    table = run("hit", path, "--target", "[red]a,b").stdout
    assert "[red]a,b" in table
    assert "\x1b" not in table


def test_a_large_model_shows_its_initial_states(run, write):
    states = "".join(f"state {x} {'init' * (x == 7)}\naction 0\n{min(x + 1, 999)} : 1\n" for x in range(1000))
    result = run("hit", write(f"@type: DTMC\n@nr_states\n1000\n@model\n{states}", "m.drn"), "--target", "999")
    assert [line.split()[0] for line in result.stdout.splitlines()[2:]] == ["7"]
    assert "--from" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "d"], "Did you mean 'D'"),
        (["--target", "D", "--within", "soon"], "--within is 'soon'"),
        (["--target", "D", "--uncertainty", "0.1"], "--uncertainty is '0.1'"),
        (["--target", "D", "--uncertainty", "relative:0.1"], "already has bounds"),
        (["--target", "D", "--confidence", "95"], "confidence is 95"),
    ],
)
def test_bad_options_exit_with_one_message(run, ratings, options, message):
    result = run("hit", ratings, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_missing_file(run, tmp_path):
    result = run("hit", tmp_path / "absent.csv", "--target", "D")
    assert result.exit_code == 2
    assert "absent.csv: The file cannot be read" in result.stderr


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "chainbound", "hit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert "numpy" not in done.stderr


def test_long_work_shows_progress_and_stops_on_ctrl_c(write):
    path = write("from,to,probability\na,a,rest\na,G,1e-15\n")
    command = [sys.executable, "-m", "chainbound", "hit", path, "--target", "G", "--within", "1e14"]

    def allow_interrupts():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=allow_interrupts) as process:
        assert any(line.startswith("Step") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("Stopped.\n")
    assert process.returncode == 130

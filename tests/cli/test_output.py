"""A command whose result is not written in full says so, and fails."""

import csv
import io
import json
import math
import os

import numpy as np
import pytest

import chainbound as cb
from chainbound.cli.common import terminal
from chainbound.cli.common.output import Format, write_columns, write_rows
from chainbound.numerics import kernel_cache
from chainbound.runtime.workers import checkpoint

ORBIT = "orbit", cb.example_path("pump.json"), "--risk", "1"
FIT = "fit", cb.example_path("pump_readings.csv"), "--column", "vibration", "--emission", "gaussian", "--truth", "state"


@pytest.mark.parametrize("unbuffered", [False, True])
@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["hit", "--help"], ORBIT])
def test_output_that_is_cut_short_fails_the_command(start, tmp_path, arguments, unbuffered):
    with open(tmp_path / "output", "w") as output:
        process = start(*arguments, stdout=output, largest_file=5, unbuffered=unbuffered)
    said = process.communicate()[1]
    assert (process.returncode, "Traceback" in said) == (2, False)
    assert said.splitlines()[-1].startswith("Error: Standard output cannot be written: File too large.")


def test_closed_output_fails_the_command(start):
    process = start("--version", preexec_fn=lambda: os.close(1))
    assert "cannot be written: it is closed" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.parametrize("arguments", [["--version"], ["--help"]])
def test_a_closed_pipe_ends_the_command_quietly(start, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*arguments, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 141)


def test_messages_that_cannot_be_written_do_not_cost_the_result(start, examples, tmp_path):
    with open(tmp_path / "said", "w") as said:
        readings = examples / "pump_readings.csv", "--column", "vibration"
        process = start("filter", examples / "pump.json", *readings, stderr=said, largest_file=0)
    assert (len(process.communicate()[0].splitlines()), process.returncode) == (41, 0)


def test_a_file_and_the_output_in_one_place(start, tmp_path):
    path, link = tmp_path / "output", tmp_path / "link"
    link.symlink_to("/dev/fd/1")
    with path.open("w") as output:
        assert "where the command's output goes" in start(*FIT, "--save", path, stdout=output).communicate()[1]
        start(*FIT, "--save", link, "--format", "json", stdout=output).communicate()
    model, end = json.JSONDecoder().raw_decode(path.read_text())
    assert model["format"] == "chainbound-hmm"
    assert json.loads(path.read_text()[end:])["results"]


def test_a_lack_of_memory_is_a_message(run, monkeypatch):
    monkeypatch.setattr(cb, "read_hmm", lambda path: np.empty(2**58))
    result = run(*ORBIT)
    assert (result.exit_code, "Error: There is not enough memory (Unable to allocate" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["a\rb", "a\r", "a\r\n", "a\nb"])
def test_a_line_break_in_a_name_stays_in_its_cell(run, tmp_path, name):
    cb.write_hmm(cb.HMM([1], [[1]], cb.Poisson([1]), [name]), tmp_path / "m.json")
    printed = run("filter", tmp_path / "m.json", "--weights", input="1\n").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(printed, newline=""))) == [
        ["step", "estimate", f"weight_{name}"],
        ["0", name, "1.0"],
    ]


def test_csv_by_column_is_the_same_as_by_row(capsys):
    columns = [["=1+1", "a,b", 'say "x"', "", "two\nlines"], [0, 1, 2, 3, 4], [0.1, math.inf, math.nan, 1e-300, -2.0]]
    write_columns(Format.CSV, ["name", "step", "value"], [columns, [each[:2] for each in columns]])
    by_column, rows = capsys.readouterr().out, list(zip(*columns, strict=True))
    write_rows(Format.CSV, ["name", "step", "value"], rows + rows[:2])
    assert by_column == capsys.readouterr().out


def test_compiling_does_not_count_as_work_that_shows_progress(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now[0])

    def command():
        checkpoint("early")
        now[0] += 30
        kernel_cache._report_compiled()
        now[0] += 1
        checkpoint("after a second")
        now[0] += 2
        checkpoint("after three")

    terminal.reporting(command)()
    assert capsys.readouterr().err == "after three\n"


def test_help_keeps_a_commands_own_options_apart(run):
    own, reading = run("hit", "--help").stdout.split("How the model is read:")
    assert ("--target" in own, "--sheet" in own, "--sheet" in reading) == (True, False, True)
    assert "How the model is read" not in run("filter", "--help").stdout

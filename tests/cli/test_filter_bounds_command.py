"""`chainbound filter --uncertainty`."""

import csv
import io
import json

import numpy as np
import pytest

import chainbound as cb

LIFE = ["--column", "vibration", "--target", "failing", "--within", 10, "--uncertainty", "relative:0.2"]


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


def ends(rows, name):
    return np.array([[float(row[f"{name}_{end}"]) for end in ("lower", "upper")] for row in rows])


def test_the_bounds_cover_past_steps(run, examples):
    rows = rows_of(run("filter", examples / "pump.json", examples / "pump_readings.csv", *LIFE))
    assert ends(rows, "within_10")[18] == pytest.approx([0.156055, 0.304169], abs=1e-6)
    assert [row["robust_estimate"] for row in rows] == ["" if row["step"] == "21" else row["estimate"] for row in rows]


def test_interleaved_sequences_get_the_probabilities_of_each(run, examples, write):
    pump, seen = cb.read_hmm(examples / "pump.json"), [2, 6, 3, 7, 4, 5]
    text = "unit,y\n" + "".join(f"{'ab'[at % 2]},{y}\n" for at, y in enumerate(seen))
    options = ["--column", "y", "--sequence", "unit", "--uncertainty", "kl:0.01"]
    chain = cb.Chain.from_matrix(pump.transition, pump.states, cb.KLDivergence(0.01))
    second = cb.filter_bounds(pump, seen[1::2], chain)
    for data in (write(text), "-"):
        rows = rows_of(run("filter", examples / "pump.json", data, *options, input=text))
        assert ends(rows, "probability_worn")[1::2] == pytest.approx(np.c_[second.lower[:, 1], second.upper[:, 1]])


def test_a_saved_state_keeps_the_bounds(run, examples, tmp_path):
    head, *lines = (examples / "pump_readings.csv").read_text().splitlines(keepends=True)
    state = tmp_path / "state.json"

    def filtered(part, *more):
        return run("filter", examples / "pump.json", *LIFE, *more, input="".join([head, *part]))

    whole = ends(rows_of(filtered(lines)), "time")
    parts = [rows_of(filtered(part, "--state", state)) for part in ([], lines[:17], lines[17:34])]
    assert ends(parts[1] + parts[2], "time") == pytest.approx(whole[:34], rel=1e-6)
    assert cb.read_filter(state).state.steps == 34

    saved = json.loads(state.read_text())
    state.write_text(json.dumps(saved | {"bounds": saved["bounds"] | {"steps": 3}}))
    assert "does not fit" in filtered(lines[34:], "--state", state).stderr

    del saved["bounds"]
    state.write_text(json.dumps(saved | {"version": 1}))
    resumed = filtered(lines[34:], "--state", state)
    assert "start from any state" in resumed.stderr
    assert ((ends(rows_of(resumed), "time") - whole[34:]) * [-1, 1] > 0).all()

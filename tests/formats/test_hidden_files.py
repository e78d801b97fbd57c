"""Models, saved filters and tables of observations."""

import numpy as np
import pytest
from scipy import sparse

import chainbound as cb
from paths import M

GAUGE = M.with_emission(cb.Gaussian([0, 1], 1))


@pytest.mark.parametrize(
    "hmm",
    [
        M,
        cb.HMM([1 / 3, 2 / 3], sparse.csr_array(M.transition), cb.Poisson([1, np.pi]), [("a", 1), "é"]),
        M.with_emission(cb.Categorical(M.emission.matrix, ["NA", "01"])),
        M.with_emission(cb.Gaussian([[0, 1], [1, 0]], [[[2, 1], [1, 2]]] * 2)),
        M.with_emission(cb.LogLikelihoods()),
    ],
)
@pytest.mark.parametrize("name", ["m.json", "m.json.gz"])
def test_a_model_comes_back_whole(tmp_path, hmm, name):
    cb.write_hmm(hmm, tmp_path / name)
    assert cb.read_hmm(tmp_path / name) == hmm != GAUGE


def test_a_failed_write_keeps_the_old_file(tmp_path):
    cb.write_hmm(M, tmp_path / "m.json")
    with pytest.raises(cb.InputError, match="text or numbers"):
        cb.write_hmm(cb.HMM(M.initial, M.transition, M.emission, [object(), object()]), tmp_path / "m.json")
    assert cb.read_hmm(tmp_path / "m.json") == M
    assert len(list(tmp_path.iterdir())) == 1


def test_a_saved_filter_remembers_a_weight_that_underflowed(tmp_path):
    hmm = cb.HMM([0.5, 0.5, 0], np.eye(3), [[0.8, 0.2], [0.2, 0.8], [0.5, 0.5]])
    stream = cb.Filter(hmm, 0.1, 1 - np.eye(3))
    decided = [stream.update(0) for _ in range(700)]
    cb.write_filter(stream, tmp_path / "f.json")
    decided += map(cb.read_filter(tmp_path / "f.json").update, [1] * 1200)
    assert decided == cb.estimate_states(hmm, [0] * 700 + [1] * 1200, 0.1).tolist()
    assert decided[-1] == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "upgrade"),
        ("chainbound-hmm", "other", "chainbound-hmm"),
        ('"initial"', '"start"', "unknown key 'start'"),
        ('"comment"', '"states"', "stands twice"),
        ("0.1, 0]", "0.1, 0,]", "Line 6"),
        ("0.1, 0]", '0.1, "none"]', "real numbers"),
        ("0.9, 0.08", "0.9, 0.07", "row 1 sums to 0.99"),
        ('"gaussian"', '"normal"', "'normal'"),
        (', "covariances": [0.5, 1, 2]', "", "lacks 'covariances'"),
        ('["sound", "worn", "failing"]', "3", "list of names"),
    ],
)
def test_bad_models_are_named(examples, write, old, new, message):
    with pytest.raises(cb.InputError, match=f"m.json: .*{message}"):
        cb.read_hmm(write((examples / "pump.json").read_text().replace(old, new), "m.json"))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1.5\nNA\n-2\n", []),
        ("y\r\n1.5\r\n\r\n-2\r\n\r\n", []),
        ("my level\n1.5\n?\n-2", []),
        ("y\n1,5\nnan\n-2\n", []),
        ("t,y,z\n1,1.500,7,\n2,NA,7,\n3,-2,7,\n", ["y"]),
        ("t y\n1 1.5 \n2 NA \n3 -2 \n", ["y"]),
        ("1.500\r\r\nNA\r\r\n-2.000\r\r\n", []),
        (",y\n0,1.5\n1,\n2,-2\n", []),
        ("Log of May\n\nt;Y;note\n0;1,5;a, b\n\n1;;\n2;-2;\n", ["y"]),
        ('"t","y"\n"1","0:00",1.5\n"2","0:01",NA\n"3","0:02",-2\n', ["y"]),
    ],
)
def test_observations_in_many_forms(write, text, columns):
    assert [each.observation for each in cb.read_observations(write(text), GAUGE, columns=columns)] == [1.5, None, -2]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("t,y\n0,1\n", [], "--column"),
        ("t,y\n0,1\n", ["z"], "0 columns are named 'z'"),
        ("t,y\n0,1\n1\n", ["y"], "Line 3 has 1 cells"),
        ("y\n1\nhigh\n", [], "Line 3: the observation is 'high'"),
    ],
)
def test_bad_observations_are_named(write, text, columns, message):
    with pytest.raises(cb.InputError, match=message):
        list(cb.read_observations(write(text), GAUGE, columns=columns))


def test_a_stream_settles_its_decimal_mark_when_a_value_shows_it():
    def read(*lines):
        return [each.observation for each in cb.read_observations(["# log", "t;y", *lines], GAUGE, columns=["y"])]

    assert read("1;0", "2;0,5", "3;1,234") == [0, 0.5, 1.234]
    with pytest.raises(cb.InputError, match="Line 4: '1,234' may mean"):
        read("1;0", "2;1,234")


def test_a_table_that_r_wrote(shared):
    path, columns = shared / "data/occupancy_test.csv", ["Light", "CO2"]
    hmm = M.with_emission(cb.Gaussian(np.eye(2), 1))
    assert next(cb.read_observations(path, hmm, columns=columns, extras=["Occupancy"])) == (2, [585.2, 749.2], ["1"])


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("1 1 0.5 7  \n1 2 0.25 8  \n", ["3:4"], [[0.5, 7], [0.25, 8]]),
        ("1 1 0.5 7\n1 2 0.25 8\n", ["3"], [0.5, 0.25]),
        ("0,1,2\n5,6,7\n", ["1:2"], [[6, 7]]),
        ("2019,2020\n5,6\n", ["2020"], [6]),
        ("a,b,c\n5,6,7\n", ["c:b", "a"], [[7, 6, 5]]),
        ("a,b,a:b\n5,6,7\n", ["a:b"], [7]),
    ],
)
def test_columns_by_position_and_in_ranges(write, text, columns, expected):
    assert [each.observation for each in cb.read_observations(write(text), "gaussian", columns=columns)] == expected


@pytest.mark.parametrize("columns", [[], ["heat", "load"], ["time:load"]])
def test_named_features_find_their_columns(write, columns):
    hmm = cb.HMM([1], [[1]], cb.Gaussian([[0, 0]], 1, ["load", "heat"]))
    assert next(cb.read_observations(write("time,Heat,load\n1,20,3\n"), hmm, columns=columns)).observation == [3, 20]

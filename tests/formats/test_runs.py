"""Regular lines are read by column. Whatever stands among them, the result is that of reading row by row."""

import numpy as np
import pytest

import chainbound as cb
from chainbound.formats.decimals import plain_ends
from chainbound.formats.tables import dialect

GAUSSIAN = cb.HMM([1], [[1]], cb.Gaussian([0], [1]))
SYMBOLS = cb.HMM([1], [[1]], cb.Categorical([[0.5, 0.25, 0.25]], ["low", "hé", "7"]))
ODD_LINES = [
    *("", " ", "# a remark", "{titles}", "\n{titles}", "Total;;9", "Source: ours", ";", ";;", "a;b;c;d", "s1;s2"),
    *('"s1\ns2";s3;4', '"s1;s2;4', "s1;s2;rest", "s1;s2;1/3", "s1;s2;[0.1, 0.2]", "s1;s2;-4", "s1;s2;1e999"),
    *("s1;;3", "s1;s2;5%"),
    *("5;NA", "5;", "5;oops", "5; 1.5 ", "5;1,5", "5;-inf", "5;1_0", "5;he\u0301", "5;7.0", "NA", "1.234", "+3", "low"),
    *("\ufeffs1;s2;4", "x^;s2;4", "s1;s2;4;", "s1\x1c;s2;4", "s1\xa0; s2;4", "#1;s2;4", "s1;s2\r5;6", "FROM;TO", "s1"),
]  # fmt: skip


def outcome(read):
    try:
        return read()
    except cb.InputError as error:
        return str(error)


def assert_same_both_ways(monkeypatch, write, titles, rows, read):
    honest, runs = dialect.regular_columns, []
    monkeypatch.setattr(dialect, "_SHORTEST_RUN", 64)
    monkeypatch.setattr(dialect, "_WORTH_RUNS", 0)
    for number, odd in enumerate([rows[0], *ODD_LINES]):
        lines = [titles, *rows[: 240 + number], odd.format(titles=titles), *rows[240 + number :]]
        text = ["\n", "\r\n", "\n", "\r"][number % 4].join(lines)
        path = write(text if "," in rows[1] else text.replace(";", ",;\t"[number % 3]))
        monkeypatch.setattr(dialect, "regular_columns", lambda *given: runs.append(honest(*given)) or runs[-1])
        quick = outcome(lambda: read(path))  # noqa: B023
        monkeypatch.setattr(dialect, "regular_columns", lambda *_: None)
        assert quick == outcome(lambda: read(path)), odd  # noqa: B023
    assert sum(map(bool, runs)) > len(runs) / 2


@pytest.mark.parametrize(
    ("titles", "row"),
    [
        ("from;to;count", "s{a};s{b};{n}"),
        ('"from";"to";"count"', '"s{a}";"s{b}";{n}'),
        ("from;to;probability", "s{a}; s{b} ;0.0625"),
        ("from;to;probability", "s{a};s{b};0,0625"),
        ("from;to;lower;upper", "s{a};s{b};0.01;0.{n}"),
        ("from;to;rate", "s{a};s{b};{n}e-3"),
        ("from;to", "s{a};s{n}"),
        ("from;to;probability", 's{a};s{b};"[0.01, 0.{n}]"'),
        ("from to count", "s{a}  s{b} {n}"),
    ],
)
def test_edges(monkeypatch, write, titles, row):
    def read(path):
        chain = cb.read_chain(path)
        return chain.states, chain.lower.toarray().tolist(), chain.upper.toarray().tolist(), chain.account, chain.notes

    rows = [row.format(a=a, b=b, n=1 + a * b % 7) for a in range(22) for b in range(16)]
    assert_same_both_ways(monkeypatch, write, titles, rows, read)


@pytest.mark.parametrize(
    ("model", "titles", "cells"),
    [
        (GAUSSIAN, "seen", ["0.25", "-1e3", "", "3", "NA"]),
        (GAUSSIAN, "t;seen", ["1;0,25", "2;-1,5", "3;", "4;7"]),
        (GAUSSIAN, "t;seen", ["1;12", "2;13", "3;NA"]),
        (SYMBOLS, "t;seen", ["1;low", "2;hé", "3;7", "4;"]),
        ("categorical", "seen", ["low", '"hé"', "?"]),
    ],
)
def test_observations(monkeypatch, write, model, titles, cells):
    def read(path):
        return list(cb.read_observations(path, model, columns=["seen"], extras=["t"] * (";" in titles)))

    assert_same_both_ways(monkeypatch, write, titles, (cells * 120)[:350], read)


def test_wide_quoted_rows(write):
    rows = np.random.default_rng(0).integers(9, size=(260, 3_000))
    path = write("\n".join(",".join(f'"{value}"' for value in row) for row in rows))
    assert [each.observation for each in cb.read_observations(path, "gaussian", columns=["1:3000"])] == rows.tolist()


@pytest.mark.parametrize("width", [1, 2])
def test_the_command_filters_a_long_file_as_it_does_a_stream(run, write, tmp_path, width):
    rng, model = np.random.default_rng(0), tmp_path / "model.json"
    means = np.c_[[0, 1], [2, 1]][:, :width]
    cb.write_hmm(cb.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], cb.Gaussian(means, 1)), model)
    cells = np.where(rng.random((12_000, width)) < 0.01, "NA", rng.normal(size=(12_000, width)).astype(str))
    lines = [f"u{unit},{','.join(row)}" for unit, row in zip(np.arange(12_000) // 700 % 3, cells, strict=True)]
    text = "\n".join([",".join(["unit", "a", "b"][: width + 1]), *lines])
    options = "--sequence", "unit", "--risk", "0.5"
    whole, live = run("filter", model, write(text), *options), run("filter", model, *options, input=text)
    assert len(text) > dialect._WORTH_RUNS
    assert whole.stdout == live.stdout
    assert whole.stdout.count("\n") == 12_001
    gaps = np.flatnonzero((cells == "NA").any(axis=1))
    assert f"{len(gaps)} missing, the first on line {gaps[0] + 2}" in whole.stderr


def test_plain_numbers_are_the_nearest_doubles_and_other_texts_are_left():
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)).tolist()
    found = plain_ends(list(map(repr, numbers)))[:, 0]
    assert np.array_equal(found[~np.isnan(found)], np.array(numbers)[~np.isnan(found)])
    assert np.isnan(found).mean() < 0.01
    assert plain_ends(["[0.1, 0.2]", "-0.5"]).tolist() == [[0.1, 0.2], [-0.5, -0.5]]
    assert np.isnan(plain_ends(["", "-", "1/3", "1 2", "[1", "-[1, 2]", "1e", "nan", "é", "1,5", "[1, 2]x"])).all()
    assert np.isnan(plain_ends(["1\n2", "3"])).all()

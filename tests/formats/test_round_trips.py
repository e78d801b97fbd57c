"""Each format reads back what it wrote, and damaged files give our own errors."""

import contextlib
import gzip
import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import chainbound as cb
from models import chain_of, labelled_chain, umb

FORMATS = ["m.drn", "m.tra", "m.umb", "m.json", "m.drn.xz", "m.tra.gz", "m.umb.gz"]


def same_rewards(first, second):
    pairs = np.indices((len(first.states),) * 2).reshape(2, -1)
    return np.array_equal(first.states, second.states) and np.array_equal(first.along(*pairs), second.along(*pairs))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(12))
def test_bounds_labels_and_rewards_come_back(tmp_path, name, seed):
    chain = labelled_chain(seed, on_transitions=".drn" not in name)
    cb.write_chain(chain, tmp_path / name)
    read = cb.read_chain(tmp_path / name)
    assert read.lower.toarray() == pytest.approx(chain.lower.toarray(), rel=3e-16, abs=0)
    assert read.upper.toarray() == pytest.approx(chain.upper.toarray(), rel=3e-16, abs=0)
    assert {k: v.tolist() for k, v in read.labels.items()} == {k: v.tolist() for k, v in chain.labels.items()}
    assert read.rewards.keys() == chain.rewards.keys()
    assert all(same_rewards(read.rewards[key], chain.rewards[key]) for key in chain.rewards)


@pytest.mark.parametrize("name", ["m.drn", "m.tra", "m.csv", "m.tsv"])
def test_names_and_a_tiny_outflow_survive_text(tmp_path, write, name):
    chain = cb.read_chain(write(',"a, b",G\n"a, b","[0.999999999999999998, 0.999999999999999999]","[0, 1]"\n'))
    with warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        cb.write_chain(chain, tmp_path / name)
    assert cb.hitting_time(cb.read_chain(tmp_path / name), "G").upper[0] == pytest.approx(1e18, rel=1e-9)


def test_what_a_format_cannot_hold_is_said(tmp_path, run, examples):
    with pytest.raises(cb.InputError, match="only intervals of probabilities"):
        cb.write_chain(cb.Chain.from_vertices([np.eye(2)]), tmp_path / "m.drn")
    with pytest.raises(cb.InputError, match="rewards on states"):
        cb.write_chain(labelled_chain(1, on_transitions=True), tmp_path / "m.drn")
    assert not list(tmp_path.iterdir())
    result = run("convert", examples / "ratings_2000.csv", tmp_path / "m.umb")
    assert all(words in result.stderr for words in ("8 states, counts", "written as labels", "behind the estimate"))
    assert "[23, 1700]" in run("hit", tmp_path / "m.umb", "--target", "D", "--from", "BBB").stdout


def test_old_rewards_are_not_adopted_by_a_new_model(tmp_path):
    chain = labelled_chain(0)
    cb.write_chain(chain, tmp_path / "m.tra")
    with pytest.raises(cb.InputError, match="would be read as part"):
        cb.write_chain(replace(chain, rewards={}), tmp_path / "m.tra")


def test_storms_dialect(write):
    write("#DECLARATION\ninit goal\n#END\n0 init\n1 goal\n", "m.lab")
    write("0 1 2.5\n", "m.trans.rew")
    chain = cb.read_chain(write("dtmc\n0 0 3/4\n0 1 0.25\n", "m.tra"))
    assert cb.hitting_time(chain, "goal")[0] == pytest.approx((4, 4))
    assert chain.rewards["reward"].amounts.tolist() == [[2.5, 2.5]]


def test_umb_with_fractions_and_a_repeated_target(write):
    files = {
        "choice-to-branches.bin": [0, 3, 4],
        "branch-to-target.bin": [1, 0, 1, 1],
        "branch-to-probability.bin": [1, 3, 1, 3, 1, 3, 1, 1],
    }
    assert cb.hitting_time(cb.read_chain(write(umb(files), "m.umb")), 1)[0] == pytest.approx((1.5, 1.5))


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("1000000000000 1\n0 0 1\n", "m.tra", "limit"),
        ("dtmc\n0 999999999999 1\n", "m.tra", "limit"),
        ("%%MatrixMarket matrix coordinate real general\n1000000000000 1000000000000 1\n1 1 1\n", "m.mtx", "limit"),
        ("%%MatrixMarket matrix array real general\n900000 900000\n1\n", "m.mtx", "too short"),
        (umb({}, **{"#states": 10**12}), "m.umb", "limit"),
        (umb({}, **{"#choices": 3}), "m.umb", "decision process"),
        ("2 3 3\n0 0 1 1\n", "m.tra", "decision process"),
        ("2 3\n0 1 1\n", "m.tra", "whole"),
    ],
    ids=range(8),
)
def test_headers_that_are_refused(write, content, name, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(content, name))


def test_the_limit_holds_for_the_decompressed_size(write, monkeypatch):
    monkeypatch.setattr("chainbound.formats.text.MAX_BYTES", 10_000)
    with pytest.raises(cb.InputError, match="limit"):
        cb.read_chain(write(gzip.compress(b" " * 20_000), "m.drn.gz"))


TABLES = {
    "counts.csv": "from,a,b,NR\na,50,3,1\nb,4,40,2\nNR,1,1,5\n",
    "edges.csv": "from,to,lower,upper\na,a,0.5,0.9\na,b,10%,1/2\n",
    "log.csv": "id,date,state\n1,2000-12-31,A\n1,2001-12-31,B\n2,31 Dec 2000,B\n2,31/12/2001,A\n",
    "paths.csv": "path;won;lost\na > b;1;2\nb > a > b;3;0\n",
    "m.mtx": "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 0.5\n1 2 0.5\n2 2 1\n",
}


@pytest.mark.parametrize("name", [*FORMATS[:5], *TABLES])
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    place=st.floats(0, 1),
    cut=st.sampled_from([0, 1, 1, 2, 8, 10**6]),
    paste=st.sampled_from(["", *'09-.,;"[] \n\0x{/', "9" * 30]),
)
def test_damage_gives_our_own_errors(tmp_path, name, place, cut, paste):
    if name in TABLES:
        (tmp_path / name).write_text(TABLES[name])
    else:
        cb.write_chain(labelled_chain(3, on_transitions=".drn" not in name), tmp_path / name)
    files = sorted(tmp_path.iterdir())
    path = files[int(place * 997) % len(files)]
    data = path.read_bytes()
    at = int(place * len(data.rstrip(b"\0")))
    path.write_bytes(data[:at] + paste.encode() + data[at + cut :])
    with contextlib.suppress(cb.InputError):
        assert len(cb.read_chain(tmp_path / name).states)


def test_an_unknown_extension(tmp_path):
    with pytest.raises(cb.InputError, match="names no format"):
        cb.write_chain(chain_of("a: G 1"), tmp_path / "m.doc")

"""Other projects' models, and real data, against the values that are published for them."""

import csv
from fractions import Fraction

import numpy as np
import pytest
from scipy.io import mmread

import chainbound as cb
import oracle

WITHOUT_A_CHOICE = {  # the target, the limit of steps, and the bounds that PRISM's and Storm's tests state
    "actions/prism/exported/rare.drn": ("t1", None, (1, 1)),
    "actions/prism/exported/rare.umb": ("t1", None, (1, 1)),
    "actions/storm/imdp/tiny-05.drn": ("target", None, (3 / 10, 2 / 5)),
    "actions/storm/imdp/tiny-bounded.drn": ("target", 4, (408 / 625, 81 / 100)),
}


def test_every_published_value(shared):
    with open(shared / "corpus/expected.csv") as file:
        rows = list(csv.DictReader(file))
    assert rows
    for row in rows:
        chain = cb.read_chain(shared / "corpus" / row["file"])
        if row["question"] == "cost":
            bounds = cb.expected_cost(chain, row["cost"] or next(iter(chain.rewards)), row["target"])
        elif row["question"] == "time":
            bounds = cb.hitting_time(chain, row["target"])
        else:
            bounds = cb.hitting_probability(chain, row["target"], within=int(row["within"]) if row["within"] else None)
        expected = pytest.approx(
            float(row["expected"] if row["expected"] == "inf" else Fraction(row["expected"])),
            rel=1e-5 if "." in row["expected"] else 1e-9,
            abs=0,
        )
        for side in ("lower", "upper") if row["side"] == "both" else (row["side"],):
            assert getattr(bounds, side)[chain.labels["init"]].max() == expected, row


def test_every_model_file_is_read_unless_it_has_actions(shared):
    corpus = shared / "corpus"
    paths = [path for path in corpus.rglob("*") if {".drn", ".umb", ".tra"} & set(path.suffixes)]
    assert paths
    for path in paths:
        name = path.relative_to(corpus).as_posix()
        if (name.startswith("actions/") and name not in WITHOUT_A_CHOICE) or path.name == "irobot.tra":
            with pytest.raises(cb.InputError, match="decision process"):
                cb.read_chain(path)
        else:
            assert len(cb.read_chain(path).states) > 1


@pytest.mark.parametrize("name", WITHOUT_A_CHOICE)
def test_a_decision_process_with_one_action_a_state_is_a_chain(shared, name):
    target, within, published = WITHOUT_A_CHOICE[name]
    chain = cb.read_chain(shared / "corpus" / name)
    bounds = cb.hitting_probability(chain, target, within=within)
    assert bounds[int(chain.labels["init"][0])] == pytest.approx(published, rel=1e-9)


def test_the_ratings_example(examples):
    chain = cb.read_chain(examples / "ratings_2000.csv")
    time, default = cb.hitting_time(chain, "D"), cb.hitting_probability(chain, "D", within=5)
    assert time.estimate[3] == pytest.approx(78.516, abs=1e-3)
    assert time["BBB"] == pytest.approx((23, 1683), abs=0.5)
    assert default.estimate[3] == pytest.approx(0.0236779, abs=1e-7)
    assert default["BBB"] == pytest.approx((0.0032, 0.0908), abs=5e-5)


def test_real_tables(shared):
    hiv = cb.read_chain(shared / "data/hiv_counts.csv", unseen="impossible")
    assert cb.hitting_time(hiv, "D")["A"] == pytest.approx((7.93, 10.44), abs=0.005)
    rounded = cb.read_chain(shared / "data/ratings_jlt_1997.csv")
    assert cb.hitting_time(rounded, "7").estimate[3] == pytest.approx(53.23, abs=0.01)


@pytest.mark.parametrize("unseen", ["possible", "impossible"])
def test_molecular_counts_have_bounds_that_hold_in_fractions(shared, unseen):
    chain = cb.Chain.from_counts(mmread(shared / "data/molecular_counts.mtx", spmatrix=False), unseen=unseen)
    bounds = cb.hitting_time(chain, 62)
    assert bounds.estimate[66] == pytest.approx(138.836, abs=1e-3)
    assert (bounds.lower <= bounds.estimate).all()
    assert (bounds.estimate <= bounds.upper).all()

    # A vector that one exact step does not lower is below the least time.
    times = [Fraction(time) * (1 - Fraction(1, 10**9)) for time in bounds.lower]
    for state, (lower, upper) in enumerate(zip(chain.lower.toarray(), chain.upper.toarray(), strict=True)):
        row = dict(enumerate(map(Fraction, lower)))
        for successor in np.argsort(bounds.lower).tolist():
            row[successor] = min(Fraction(upper[successor]), row[successor] + 1 - sum(row.values()))
        assert state == 62 or 0 <= 1 + oracle.mean(row, times) - times[state] < 1e-7


def test_every_published_value_in_continuous_time(shared):
    with open(shared / "corpus/rates/expected.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 68
    for row in rows:
        chain = cb.read_chain(shared / "corpus/rates" / row["file"])
        target, within = row["target"] or None, float(row["within"]) if row["within"] else None
        if row["question"] == "probability":
            bounds = cb.hitting_probability(chain, target, row["avoid"] or None, within)
        elif row["question"] == "cost":
            bounds = cb.expected_cost(chain, row["cost"], target, within)
        elif row["question"] == "at_time":
            bounds = cb.expected_value(chain, target or row["cost"], time=within)
        else:
            bounds = cb.long_run(chain, target or row["cost"])
        ends = bounds[int(chain.labels["init"][0])]
        published = pytest.approx(float(Fraction(row["expected"])), rel=1e-5 if "." in row["expected"] else 1e-9, abs=0)
        assert ends == (published, published), row
        assert ends == pytest.approx([float(row["recomputed"])] * 2, rel=2e-9, abs=0), row
        assert within or cb.verify(bounds)

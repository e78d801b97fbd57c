import gzip
import lzma

import numpy as np
import pytest

import chainbound as cb
from chainbound.formats.checkers.lines import Lines

DRN = """// comment
@type: DTMC
@value_type: double-interval
@parameters

@reward_models
steps
@nr_states
3
@nr_choices
3
@model
state 0 [1] init
\taction 0
\t\t0 : [0.2, 0.5]
\t\t1 : [0.1, 0.4]
\t\t2 : [0.2, 0.6]
state 1 [0] goal "the end"
\taction 0
\t\t1 : [1, 1]
state 2 [0] "the end"
\taction 0
\t\t2 : 1
"""


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (DRN, "m.drn"),
        (DRN.replace("\n", "\r\n").replace("\t", "").rstrip(), "M.DRN"),
        (DRN.replace("DTMC", "IMDP").replace("action 0", "action go [2]"), "m.drn"),
        (DRN.replace("[1] init", "init [[1, 1]]").replace("0.5", "1/2"), "m.drn"),
        (gzip.compress(DRN.encode(), mtime=0), "m.drn.gz"),
        (lzma.compress(DRN.encode()), "m.drn.xz"),
    ],
)
def test_dialects(write, content, name):
    chain = cb.read_chain(write(content, name))
    assert {label: on.tolist() for label, on in chain.labels.items()} == {"init": [0], "goal": [1], "the end": [1, 2]}
    assert cb.hitting_probability(chain, "goal")[0] == pytest.approx((1 / 7, 2 / 3))


def test_ten_digits_are_rounding(write):
    thirds = DRN.replace("[0.2, 0.5]", "@").replace("[0.1, 0.4]", "@").replace("[0.2, 0.6]", "@")
    chain = cb.read_chain(write(thirds.replace(": @", ": 0.3333333333"), "m.drn"))
    lower, upper = cb.hitting_time(chain, "the end")[0]
    assert 1.5 - 1e-9 < lower <= 1.5 <= upper < 1.5 + 1e-9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("DTMC", "POMDP", "@type is 'POMDP'"),
        ("@parameters\n", "@parameters\np q", "parameters 'p q'"),
        ("@nr_states\n3", "@nr_states\n999999999999", "limit"),
        ("@nr_states\n3", "@nr_states\n4", "ends after 3 of its 4"),
        ("@model", "", "'@model' is missing"),
        ("2 : 1", "3 : 1", "Line 23: there is no state 3"),
        ("2 : 1", "2 : one", "Line 23: 'one'"),
        ("2 : 1", "2 : nan", "Line 23: the probability is nan"),
        ("2 : 1", "2 : 1/0", "Line 23: '1/0'"),
        ("2 : 1", "2 = 1", "Line 23: '2 = 1'"),
        ("2 : 1", "2 : 0.99", "row 2 sum to 0.99"),
        ("2 : 1", "2 : 1\naction 1\n0 : 1", "Line 24: 'action 1' is a second action"),
        ("state 2", "state 1", "Line 21: 'state 1 .* is out of place"),
    ],
)
def test_bad_files_are_named(write, old, new, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(DRN.replace(old, new), "m.drn"))


def test_decimals_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    values = (rng.random(20_000) * 10.0 ** rng.integers(-320, 300, 20_000)).tolist()
    texts = [f"{value:.{rng.integers(22)}e}" for value in values] + [
        repr(value) for value in rng.random(20_000).tolist()
    ]
    texts = [text for text in texts if float(text)] + ["9007199254740993", "1.", ".5", "1E+2", "0", "0.000", "-2.5"]
    lines = Lines("".join(f"0 : {text}\n" for text in texts).encode(), 1)
    assert lines.ends(lines.has_value)[:, 0].tolist() == list(map(float, texts))


def test_a_cut_archive_is_named(write):
    with pytest.raises(cb.InputError, match="cannot be read"):
        cb.read_chain(write(gzip.compress(DRN.encode())[:-20], "m.drn.gz"))

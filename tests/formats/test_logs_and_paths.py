"""Event logs, sequences and paths."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import chainbound as cb

C20 = "id,date,state\n7,31-12-2000,A\n7,30-06-2003,B\n"


def assert_counts(chain, counts, **options):
    assert (chain.upper != cb.Chain.from_counts(counts, **options).upper).nnz == 0


def test_c19_paths(write):
    assert cb.hitting_time(cb.read_chain(write("a > end\na > a > end\n")), "end").estimate[0] == pytest.approx(1.5)


def test_c20_snapshots_up_to_the_end_of_observation(write):
    assert_counts(cb.read_chain(write(C20), step="year", watched_to="31-12-2003"), [[2, 1], [0, 0]])
    assert_counts(cb.read_chain(write(C20 + "7,31-12-2003,B\n"), step="1y"), [[2, 1], [0, 0]])
    with pytest.raises(cb.InputError, match=r"Line 4: .*uneven.*--step"):
        cb.read_chain(write(C20 + "7,31-12-2003,B\n"))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%b %d, %Y",
        "%d-%b-%y",
        "%A %d %B %Y",
        "%Y%m%d",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%m/%d/%Y %I:%M %p",
    ],
)
@pytest.mark.parametrize(("step", "watched_to"), [("30 days", "end"), ("quarter", "end"), ("30 days", "last-row")])
def test_snapshots_agree_with_looking_at_each_date(write, spelling, step, watched_to):
    rng = np.random.default_rng(0)
    events = {
        unit: sorted(
            (date(2001, 1, 1) + timedelta(int(day)), int(rng.integers(3))) for day in rng.choice(900, 5, False)
        )
        for unit in range(20)
    }
    counts, end = np.zeros((3, 3)), max(rows[-1][0] for rows in events.values())
    for rows in events.values():
        if watched_to == "last-row":
            dates = [rows[0][0] + timedelta(days) for days in range(0, (rows[-1][0] - rows[0][0]).days + 1, 30)]
        else:
            offset = pd.DateOffset(months=3) if step == "quarter" else pd.DateOffset(days=30)
            dates = [(pd.Timestamp(end) - offset * back).date() for back in range(40, -1, -1)]
        seen = [[state for day, state in rows if day <= when][-1] for when in dates if when >= rows[0][0]]
        np.add.at(counts, (seen[:-1], seen[1:]), 1)
    lines = [f' {"ABC"[state]} ;"{day:{spelling}}";{unit}\n' for unit, rows in events.items() for day, state in rows]
    path = write("An export\n\nRating;As of Date;Firm ID\n" + "".join(rng.permutation(lines)))
    assert_counts(cb.read_chain(path, step=step, watched_to=watched_to), counts)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,t,state\n1,0,A\n1,0.1,A\n2,0.2,A\n2,0.3,B\n1,0.2,B\n", {}),
        ("id,year,state\n1,2000,A\n1,2002,B\n2,2001,A\n2,2002,B\n", {"step": "year"}),
        ("id,month,state\n1,2000-01,A\n1,2000-02,A\n1,2000-03,B\n2,Feb 2000,A\n2,Mar 2000,B\n", {}),
        ("who,when,how\n1,1,A\n1,3,B\n2,2,A\n2,3,B\n", {"id_column": "who", "time_column": "when", "step": 1}),
        ("id,state\n1,A\n2,A\n1,A\n2,B\n1,B\n", {}),
        ("weather\nA\nA\nB\n\nA\nB\n", {}),
        ("customer,jan,feb,mar\nx,A,A,B\ny,A,B,\n", {"kind": "paths"}),
        ("journey\nA > A > B\nA > B\n", {}),
        ("A,A,B\nA,B\n", {}),
        ("path,count\nA > B,2\nA -> A,1\nB,9\n", {}),
    ],
)
def test_other_shapes_of_the_same_data(write, text, options):
    assert_counts(cb.read_chain(write(text), **options), [[1, 2], [0, 0]])


@pytest.mark.parametrize(
    ("step", "dates"),
    [
        ("year", "2020-12-31 2021-12-31 2022-12-30 2023-12-29"),
        ("month", "2024-03-29 2024-04-30 2024-05-31 2024-06-28"),
        ("month", "2023-04-30 2023-05-30 2023-06-30 2023-07-30"),
        ("month", "202311 202312 202401 202402"),
        ("day", "2024-10-26T00:00+02:00 2024-10-27T00:00+02:00 2024-10-28T00:00+01:00 2024-10-29T00:00+01:00"),
    ],
)
def test_a_panel_whose_dates_stray_a_little(write, step, dates):
    rows = "".join(f"7,{day},{state},3\n" for day, state in zip(dates.split(), "ABAB", strict=True))
    for options in ({}, {"step": step}, {"step": step, "watched_to": "end"}):
        assert_counts(
            cb.read_chain(write("CustomerID,EventTime,CreditRating,paid\n" + rows), **options), [[0, 2], [1, 0]]
        )


def test_of_two_states_at_one_time_the_lower_row_counts(write):
    rows = [
        f"{unit},{time},{state}\n" for time, state in ((0, "B"), (1, "A"), (0, "A"), (1, "B")) for unit in range(9000)
    ]
    chain = cb.read_chain(write("id,t,state\n" + "".join(rows)), id_column="id")
    assert_counts(chain, [[0, 9000], [0, 0]])
    assert "18,000 cases" in " ".join(chain.notes)


def test_one_sequence_down_a_column(write):
    assert_counts(cb.read_chain(write("state\nNA\nNA\n01\nNA\n")), [[1, 1], [1, 0]])
    assert cb.count_transitions(["aab", ["a", None, "b"]], [2, 5]).counts.toarray().tolist() == [[2, 2], [0, 0]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "id,date,state\n1,01/02/2020,A\n1,01/03/2020,B\n",
            {},
            r"Line 2: .*'01/02/2020' may have the day or the month",
        ),
        ("id,date,state\n1,13/02/2020,A\n\n1,02/13/2020,B\n", {}, "Line 4: .*not in the order"),
        (C20 + "7,soon,B\n", {}, "Line 4: the time 'soon'"),
        (C20 + "7,31-12-2003,\n", {}, "Line 4: the state '' is empty"),
        (C20 + "8,31-12-2000,A\n", {"step": "year"}, "--watched-to"),
        (C20, {"step": "1m"}, "Write it as"),
        ("id,date,state\n1,30-Jan,A\n1,31-Jan,B\n", {}, "Line 2: the time '30-Jan' is no date"),
        ("id,date,state\n1,24-01-29,A\n1,24-01-30,B\n", {}, "may start with its year"),
        ("id,month,state\n1,1,A\n2,2,B\n", {}, "No id is seen at two steps"),
        ("path,count\na > b,\nb > a,50\n", {}, "Line 2: '' is no count"),
        (C20, {"step": 1}, "needs a unit"),
        ("path,won\na > b,1\n", {}, "each way to end"),
        ("path,won,lost\na > b,1,2\nb > a,1,x\n", {}, "Line 3: 'x' is no count"),
    ],
)
def test_bad_logs_are_named(write, text, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(text), **options)


def test_real_events_and_paths(shared):
    events = cb.read_chain(shared / "data/rating_events.csv", step="year", watched_to="end")
    assert cb.expected_value(events, {"BBB+": 1}, steps=1).estimate[events.states.index("BBB+")] == pytest.approx(
        0.87, abs=0.01
    )
    paths = cb.read_chain(shared / "data/attribution_paths.csv")
    assert cb.hitting_probability(paths, "total_conversions").estimate[0] == pytest.approx(19785 / 88387, rel=1e-9)

"""The tests and the backtest of a chain, as the commands and the report show them."""

from collections.abc import Sequence
from functools import partial

import chainbound as cb
from chainbound.cli.common.figures import Rows
from chainbound.cli.common.output import Format
from chainbound.cli.common.printouts import Printout
from chainbound.display import rounded_outward, rounded_within
from chainbound.errors import listing


def tests_printout(check: cb.Check, output: Format) -> Printout:
    """To read, a line for each kind of context. Otherwise, one for each row of the chain too."""
    about = {"tests": [test._asdict() | {"rows": [row._asdict() for row in test.rows]} for test in check.tests]}
    if not any(test.degrees for test in check.tests):
        notes = ["The records are too few to test: no state is left 20 times in each of two contexts."]
    elif any(test.rejected for test in check.tests):
        notes = ["The records reject a plain Markov chain. One matrix does not describe the rows at fault."]
    else:
        notes = ["The records reject no row. That does not prove the model, least of all on few records."]
    if output is not Format.TABLE:
        return Printout(cb.RowTest._fields, [row for test in check.tests for row in test.rows], notes, about)
    rows = [
        [
            test.depends_on,
            f"{test.statistic:.2f}",
            test.degrees,
            f"{test.p_value:.2g}",
            listing(test.rejected, 8) or ("none" if test.degrees else "too few to test"),
        ]
        for test in check.tests
    ]
    return Printout(["next step depends on", "G^2", "degrees", "p-value", "rows at fault"], rows, notes, about)


def backtest_printout(backtest: Sequence[cb.BacktestRow], output: Format) -> Printout:
    held, met = sum(row.lower <= row.observed <= row.upper for row in backtest), sum(row.agrees for row in backtest)
    notes = [
        f"The bounds hold {held} of the {len(backtest)} observed rates, and meet {met} of their intervals."
        if backtest
        else "No history is followed for that long. Give shorter limits."
    ]
    if output is not Format.TABLE:
        return Printout(cb.BacktestRow._fields, backtest, notes, {})
    rows = [
        [
            *row[:2],
            f"{row.histories:,.0f}",
            rounded_within(row.observed, row.observed_low, row.observed_high),
            rounded_outward(row.observed_low, row.observed_high),
            rounded_within(row.estimate, row.observed_low, row.observed_high),
            rounded_outward(row.lower, row.upper),
            "yes" if row.agrees else "NO",
        ]
        for row in backtest
    ]
    columns = ["state", "within", "histories", "observed", "observed 95%", "estimate", "bounds", "agree"]
    return Printout(columns, rows, notes, {})


def backtest_rows(backtest: Sequence[cb.BacktestRow], event: str) -> Rows:
    return {"": {f"Reaching {event}, as observed and by the model": partial(cb.plot_backtest, backtest)}}

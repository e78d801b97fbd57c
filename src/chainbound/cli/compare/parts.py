"""The tables, sentences and figures of a comparison, for the terminal and for the report."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import chainbound as cb
from chainbound.cli.common.figures import Rows
from chainbound.display import cell_text, rounded_outward, rounded_within

_STRATEGIES_ABREAST = 4

type Table = tuple[list[str], list[list[Any]]]


def outcomes_table(found: cb.Comparison) -> Table:
    """Each estimate has the digits that its range justifies."""
    rows, first = [], found.study.strategies[0]
    for row in found.rows:
        own = _cells(row.estimate, row.lower, row.upper, row.low, row.high)
        gaps = _cells(
            row.difference, row.difference_lower, row.difference_upper, row.difference_low, row.difference_high
        )
        rows.append([row.strategy, row.outcome, *own, *([""] * len(gaps) if row.strategy == first else gaps)])
    has_draws = found.draws is not None
    titles = ["strategy", "outcome", "estimate", *["95% of draws"] * has_draws, "range"]
    titles += ["difference", *["95% of differences"] * has_draws, "difference range"] * (
        len(found.study.strategies) > 1
    )
    return titles, [row[: len(titles)] for row in rows]


def _cells(estimate: float, lower: float, upper: float, low: float | None, high: float | None) -> list[str]:
    drawn = [] if low is None or high is None else [(low, high)]
    widest = max([*drawn, (lower, upper)], key=lambda ends: ends[1] - ends[0])
    return [rounded_within(estimate, *widest), *(rounded_outward(*ends) for ends in [*drawn, (lower, upper)])]


def has_ratios(found: cb.Comparison) -> bool:
    return found.study.effect is not None and len(found.study.strategies) > 1


def ratios_table(found: cb.Comparison) -> Table:
    rows = [
        [*each[:3], each.against or "", "" if each.ratio is None else each.ratio, each.status] for each in found.ratios
    ]
    return ["strategy", "cost", str(found.study.effect), "against", "cost of a unit more", "status"], rows


def conclusions(found: cb.Comparison) -> Iterator[str]:
    if found.verdict is not None:
        caveat = " That is with those that have no range at their values." * bool(
            found.verdict.holds and found.study.inputs.unranged()
        )
        yield ("" if found.price is None else f"At a price of {found.price:,g}, ") + str(found.verdict) + caveat
    if found.draws is not None and found.price is not None and has_ratios(found):
        _, [chances], [information] = found.acceptability([found.price])
        shares = ", ".join(
            f"{name} in {chance:.1%}" for name, chance in zip(found.study.strategies, chances, strict=True)
        )
        yield f"Of the draws, the best is {shares}. Perfect information is worth {cell_text(float(information))}."


def figure_rows(found: cb.Comparison) -> Rows:
    rows, names = dict[str, Any](), found.study.strategies
    if has_ratios(found):
        rows["Extra cost and extra effect"] = {"": partial(cb.plot_plane, found)}
        if found.draws is not None:
            rows["Acceptability"] = {"": partial(cb.plot_acceptability, found)}
    if swings := found.tornado():
        rows[f"Each parameter alone: {swings.title}"] = {"": partial(cb.plot_tornado, swings)}
    for first in range(0, len(names), _STRATEGIES_ABREAST):
        panels = {name: partial(cb.plot_states, found, name) for name in names[first : first + _STRATEGIES_ABREAST]}
        rows["States over time" + f", from strategy {first + 1}" * (first > 0)] = panels
    return rows

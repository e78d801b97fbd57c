"""What the report of `chainbound compare` says."""

from pathlib import Path

import chainbound as cb
from chainbound.cli.common.page import Page
from chainbound.cli.compare.parts import conclusions, figure_rows, has_ratios, outcomes_table, ratios_table
from chainbound.display import rounded_outward, whole_table

_ASSUMPTIONS = [
    "The ranges hold only if the Markov model does, and only while each parameter lies in its range.",
    "Each parameter has one value, which all rows, steps and strategies share. A range is certified to hold the result "
    "for every such value.",
    "The estimates, the ratios and the tornado are for the parameters' own values. They are not certified.",
]


def report_page(found: cb.Comparison, path: Path, command: str) -> bytes:
    study, said = found.study, list(conclusions(found))
    page = Page(study.title or f"Comparing strategies: {path.name}")
    page.lead(said.pop(0) if found.verdict else _last_outcome(found))
    page.heading("Results")
    page.paragraphs(
        *said, f"Each outcome is taken within {study.within:g} {'units of time' if study.has_rates else 'steps'}."
    )
    page.table(*outcomes_table(found))
    if has_ratios(found):
        page.table(*ratios_table(found))
    for title, panels in figure_rows(found).items():
        page.heading(title)
        page.figure({"": panels})
    page.heading("Parameters")
    page.table(*whole_table(study))
    page.heading("Assumptions")
    draws = (
        [] if found.draws is None else [f"The {len(found.draws):,} draws are independent, and may leave the ranges."]
    )
    page.bullets([*_ASSUMPTIONS, *draws, *found.notes])
    page.how_to_repeat(command)
    return page.content()


def _last_outcome(found: cb.Comparison) -> str:
    row, first = found.rows[-1], found.study.strategies[0]
    if row.strategy == first:
        return f"The outcome {row.outcome} lies within {rounded_outward(row.lower, row.upper)}."
    change = rounded_outward(row.difference_lower, row.difference_upper)
    return f"Beside {first}, {row.strategy} changes {row.outcome} by {change}."

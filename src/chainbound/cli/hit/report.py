"""What the report of `chainbound hit` says."""

import math
from collections.abc import Iterator
from pathlib import Path

import chainbound as cb
from chainbound.cli.common.answers import plotted_states, span
from chainbound.cli.common.checks import backtest_printout, backtest_rows, tests_printout
from chainbound.cli.common.figures import ranking_rows
from chainbound.cli.common.model_options import how_it_was_read
from chainbound.cli.common.output import Format
from chainbound.cli.common.page import Page
from chainbound.cli.hit.figures import LONG_CURVE, band_rows, bounds_panels, event, graph_rows, has_witness
from chainbound.cli.hit.findings import Findings
from chainbound.display import rounded_outward, rounded_within
from chainbound.errors import InputError
lazy from chainbound.chain.family import Family

_MOST_STATES = 20  # in a matrix
_RANKED = 10  # each takes one more solve
_MOST_WORK, _STEPS_A_SOLVE = 3e7, 100  # entries times steps


def report_page(found: Findings, model: Path, command: str) -> bytes:
    page = Page(f"Reaching {event(found)}: {model.name}")
    page.lead(_answer(found))
    page.heading("The question")
    page.paragraphs(*_question(found))
    page.heading("How the input was read")
    page.bullets([f"The file is {model}.", *how_it_was_read(found.chain)])
    page.heading("Assumptions")
    page.bullets(_assumptions(found))
    page.heading("Results")
    _results(page, found)
    _fitted(page, found.probabilities[0].chain)
    _checks(page, found)
    page.heading("What to measure next")
    _next_measurements(page, found)
    page.heading("The chain")
    try:
        page.figure(graph_rows(found))
    except InputError:
        page.paragraphs(f"With {len(found.chain.states):,} states, the chain is too large to draw.")
    else:
        page.paragraphs(
            "Thicker arrows are likelier moves."
            + " A witness is an allowed model that gives a bound." * has_witness(found)
        )
    page.how_to_repeat(command)
    return page.content()


def _answer(found: Findings) -> str:
    """In a sentence, for the last limit: from the one start, or from those with the least and the greatest chance."""
    starts, limit = found.starts(Format.TABLE, []), found.question.limits[-1]
    numbers, chance = found.numbers(starts)["probability"][-1], f"the chance of reaching {event(found)}"
    places = (
        [0] if starts.portfolio is not None else [at for at, state in enumerate(starts.states) if not found.goal[state]]
    )
    places = sorted(places or [0], key=lambda at: (numbers.estimate or numbers.bounds[1])[at])

    def clause(at: int) -> str:
        ranges = [("its 95% interval is", numbers.interval), ("its bounds are", numbers.bounds)]
        ends = [(name, (each[0][at], each[1][at])) for name, each in ranges if each is not None]
        origin = "for the portfolio" if starts.portfolio is not None else f"for {starts.names[at]}"
        if numbers.estimate is None or math.isnan(numbers.estimate[at]):
            return f"within {rounded_outward(*ends[-1][1])} {origin}"
        within = (
            ""
            if found.chain.rows.is_precise()
            else ", and ".join(f"{name} {rounded_outward(*each)}" for name, each in ends)
        )
        if numbers.observed is not None and not math.isnan(seen := numbers.observed[0][at]):
            low, high = numbers.observed[1]
            within += f"; the observed rate is {rounded_within(seen, low[at], high[at])}"
        return f"about {rounded_within(numbers.estimate[at], *ends[0][1])} {origin}" + f" ({within})" * bool(within)

    if len(places) == 1:
        return f"{chance[0].upper()}{chance[1:]}{span(found.chain, limit)} is {clause(places[0])}."
    least, greatest = clause(places[0]), clause(places[-1])
    return f"Among the states shown, {chance}{span(found.chain, limit)} runs from {least} to {greatest}."


def _fitted(page: Page, chain: cb.Chain) -> None:
    fitted = "fitted " * (chain.counts is not None)
    matrices = {
        "The counts": chain.counts,
        f"The {fitted}{'matrix' if chain.rate is None else 'rates'}": chain.estimate,
    }
    for title, matrix in matrices.items():
        if matrix is not None and len(chain.states) > _MOST_STATES:
            page.heading(title)
            page.paragraphs(
                f"With {len(chain.states):,} states this is too large for a page. chainbound show prints it."
            )
        elif matrix is not None:
            page.heading(title)
            style = ",.10g" if matrix is chain.counts else ".3g"
            cells = ([format(value, style) for value in row] for row in matrix.toarray().tolist())
            rows = [
                [name, *(["?"] * len(row) if name in chain.unobserved and matrix is not chain.counts else row)]
                for name, row in zip(chain.states, cells, strict=True)
            ]
            page.table(["from", *map(str, chain.states)], rows)


def _checks(page: Page, found: Findings) -> None:
    chain, limits = found.probabilities[0].chain, [int(limit) for limit in found.question.limits if limit]
    page.heading("Checks on the records")
    if chain.counted is None:
        return page.paragraphs("The input has no histories in steps, so memory and drift cannot be tested.")
    check = cb.check_chain(chain)
    printout = tests_printout(check, Format.TABLE)
    page.table(printout.columns, printout.rows)
    page.paragraphs(*printout.notes)
    if limits:
        shown = {found.chain.states[at] for at in found.starts(Format.TABLE, []).states}
        backtest = [row for row in check.backtest(found.goal, limits, avoid=found.barred) if row.state in shown]
        printout = backtest_printout(backtest, Format.TABLE)
        page.table(printout.columns, printout.rows)
        page.paragraphs(*printout.notes)
        page.figure(backtest_rows(backtest, event(found)))
    return None


def _question(found: Findings) -> Iterator[str]:
    asked, chain = found.question, found.chain
    start = " or ".join(asked.start) if asked.start else asked.portfolio or "each state"
    within = ",".join(span(chain, limit) for limit in asked.limits)
    yield (
        f"Starting from {start}, how likely is the process to reach {event(found)}{within}? And how long does it "
        f"take to reach {' or '.join(found.target)}, on average?"
    )
    if asked.quantile is not None:
        yield f"The quantile is the first step by which the chance of a hit is at least {asked.quantile:g}."
    if asked.given_hit:
        yield "The time given a hit is the mean over only those paths that get there."
    if asked.risk:
        yield f"The risk time is log E[exp(r * time)] / r with r = {asked.risk:g}: long waits count more."


def _assumptions(found: Findings) -> Iterator[str]:
    chain = found.chain
    yield (
        "The bounds hold only if the Markov model does: what happens next depends on the present state alone, or at "
        "least stays within that state's bounds however and whenever it was reached."
    )
    if chain.rows.is_precise():
        yield "The model's numbers are taken as exact, so each range allows only for rounding."
    elif isinstance(chain.rows, Family):
        yield "Each range holds for all values of the parameters. Each has one value, which all rows and steps share."
    else:
        yield (
            "Each range holds for every model that the input allows. The states' transitions vary independently, so "
            "an end may need all of them to be extreme at once."
        )
        if found.question.limits[0] is not None:
            yield "Within a limit, the transitions may vary over time. One fixed model may have a narrower range."
    if chain.counts is not None:
        process = "that changes only in the ways that were found" if chain.widened else "that does not change"
        yield (
            f"The counted transitions are taken as independent draws from a process {process}. Bounds "
            "from counts can fail by chance, as often as their confidence level allows."
        )
    unit = "A step is the period of the input's transitions" if chain.rate is None else "Time is in the rates' unit"
    unit += f": {chain.step}" if chain.step is not None else ""
    yield f"{unit}. A mean time is inf if the target may never be reached."
    if chain.nominal is not None:
        yield "An estimate is the value for the nominal model, such as the observed frequencies. It is no guarantee."


def _results(page: Page, found: Findings) -> None:
    page.table(found.table.columns, found.table.rows)
    page.paragraphs("Ranges are rounded outward, so each contains the exact one. A question mark is an unknown value.")
    page.paragraphs(*found.table.notes)
    if (error := max(each.error for each in [*found.probabilities, found.time])) > found.question.tolerance:
        page.paragraphs(f"The bounds hold, but some may be wider than they need be, by a relative {error:.1g}.")
    for title, draw in bounds_panels(found).items():
        page.figure({"": {title: draw}})
    if (band := band_rows(found)) is None:
        page.paragraphs(LONG_CURVE)
    elif band:
        page.figure(band)


def _next_measurements(page: Page, found: Findings) -> None:
    chain = found.chain
    if found.question.sensitivity is not None:
        what, ranking = found.ranking
    elif chain.rows.is_precise():
        return page.paragraphs("Nothing: the model is taken as exact. Give --uncertainty to see what matters most.")
    elif isinstance(chain.rows, Family):
        return page.paragraphs("The rows share parameters. To rank those, write the model as a study.")
    elif _work(found) > _MOST_WORK:
        return page.paragraphs(
            "This is left out, because it would take long for this chain. Ask for it with --sensitivity and --from."
        )
    else:
        what, ranking = _default_ranking(page, found)
    if not any(each.share for each in ranking):
        return page.paragraphs(f"The range of the {what} would stay as it is, whichever one row were known.")
    page.paragraphs(
        f"Each share is how much narrower the range of the {what} would be, if those transitions were known."
    )
    page.figure(ranking_rows(what, ranking))
    rows = [
        [f"{source} → {'any' if target is None else target}", f"{share:.1%}", rounded_outward(lower, upper)]
        for source, target, share, lower, upper in ranking
    ]
    return page.table(["if known", "share", "range then"], rows)


def _default_ranking(page: Page, found: Findings) -> tuple[str, list[cb.Influence]]:
    """For the state with the widest range, among those asked for or else the initial ones."""
    chain, start = found.chain, found.question.start or ["init"] * ("init" in found.chain.labels)
    states = plotted_states(chain, start, found.goal).nonzero()[0].tolist()
    bounds, what = found.focus(states)
    lower, upper = bounds.lower.tolist(), bounds.upper.tolist()
    name = chain.states[max(states, key=lambda at: upper[at] - lower[at] if upper[at] > lower[at] else 0)]
    if len(states) > 1 and bounds[name][0] < bounds[name][1]:
        page.paragraphs(f"This is for {name}, whose range is the widest. Choose another state with --from.")
    return f"{what} from {name}", cb.sensitivity(bounds, name, top=_RANKED)


def _work(found: Findings) -> float:
    chain, limit = found.chain, found.question.limits[-1] or 0
    steps = limit if chain.rate is None else _STEPS_A_SOLVE * limit * chain.rate
    return len(chain.rows.table.indices) * max(steps, _STEPS_A_SOLVE)

"""`chainbound cost`: bounds on expected total costs."""

import re
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.cli.answers import limits_in, shown_states, unknown_estimates, write_answers, write_influences
from chainbound.cli.model_options import Reader, how_it_was_read, reads_a_chain
from chainbound.cli.options import (
    ChainArgument,
    FromOption,
    SensitivityOption,
    ToleranceOption,
    WithinOption,
    names_in,
    numbers_in,
    share,
    states_option,
)
from chainbound.cli.output import Format, FormatOption
from chainbound.cli.terminal import say
from chainbound.errors import InputError

_ITEM = re.compile(r"\s*([^=,]+?)\s*=\s*(?:\[([^,\]]+),([^,\]]+)\]|([^,]+))\s*(?:,|$)")
_CONVENTIONS = {
    "start": "Each step's cost is that of the state it starts in",
    "end": "Each step's cost is that of the state it ends in",
    "half": "Each step's cost is the mean of the states it starts and ends in",
}


@reads_a_chain
def cost(
    read: Reader,
    model: ChainArgument,
    costs: Annotated[
        str | None,
        typer.Option("--cost", metavar="COSTS", help="A reward's name, or A=5,B=[2,4],A>B=100. Others are 0."),
    ] = None,
    until: Annotated[list[str] | None, states_option("--until", "Stop on entering any of these.")] = None,
    within: WithinOption = None,
    discount: Annotated[str, typer.Option(metavar="RATE", help="The yearly discount rate, such as 3%.")] = "0",
    steps_per_year: Annotated[float, typer.Option(help="For the discount: 12 if a step is a month.")] = 1.0,
    count: Annotated[Literal["start", "end", "half"], typer.Option(help="Which state a step counts in.")] = "start",
    start: FromOption = None,
    sensitivity: SensitivityOption = None,
    tolerance: ToleranceOption = 1e-9,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound expected total costs."""
    limits, chain, rate = limits_in(within), read(model), numbers_in(discount, "--discount", share, "3%")[0]
    stop, (on_states, on_moves) = chain.mask(names_in(until or [], chain.states)), _costs(costs, chain)
    convention = "Costs of states accrue by the unit of time" if chain.rate else _CONVENTIONS[count]
    discounting = f"discounted by {100 * rate:g}% for each {steps_per_year:g} of them" if rate else "not discounted"
    notes = [*how_it_was_read(chain), f"{convention}, {discounting}."]
    shown = shown_states(chain, start, output, notes)
    for note in notes:
        say(note)
    said, more = len(notes), {"transition_cost": on_moves, "steps_per_year": steps_per_year}
    totals = [cb.expected_cost(chain, on_states, stop, limit, rate, count, tolerance, **more) for limit in limits]  # type: ignore[arg-type]
    if sensitivity is not None:
        say("For the whole total:" if within is None else f"For the total within {limits[-1]}:")
        write_influences(totals[-1], shown, sensitivity, output)
        return
    notes += unknown_estimates({"cost": totals}, stop, shown)
    write_answers({"cost": totals}, limits, shown, output, {"count": count, "notes": notes}, bool(start))
    for note in notes[said:]:
        say(note)


def _costs(text: str | None, chain: "cb.Chain") -> tuple[Any, dict[tuple[str, ...], Any]]:
    """The states' costs, and the transitions'."""
    if text is None and len(chain.rewards) != 1:
        raise InputError("Give --cost: the name of a reward structure, or costs such as A=5,B=[2,4].")
    if text is None or "=" not in text:
        return next(iter(chain.rewards)) if text is None else text, {}
    try:
        items = {name: (float(low or both), float(high or both)) for name, low, high, both in _ITEM.findall(text)}
        if _ITEM.sub("", text) or len(items) < text.count("="):
            raise ValueError(text)
    except ValueError:
        raise InputError(f"--cost is {text!r}. Give each once, as in A=5,B=[2,4],A>B=100.") from None
    moves = {name: tuple(map(str.strip, name.split(">"))) for name in items if ">" in name and name not in chain.states}
    return {name: ends for name, ends in items.items() if name not in moves}, {
        key: items[name] for name, key in moves.items()
    }

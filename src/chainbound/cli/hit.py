"""`chainbound hit`: bounds on hitting probabilities and hitting times."""

import math
from pathlib import Path
from typing import Annotated, Any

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
    refuse_overwriting,
    states_option,
)
from chainbound.cli.output import Format, FormatOption
from chainbound.cli.terminal import say
from chainbound.errors import listing


@reads_a_chain
def hit(
    read: Reader,
    model: ChainArgument,
    target: Annotated[list[str], states_option("--target", "The states or labels to hit, separated by commas.")],
    avoid: Annotated[list[str] | None, states_option("--avoid", "Count a hit only before any of these.")] = None,
    within: WithinOption = None,
    start: FromOption = None,
    quantile: Annotated[float | None, typer.Option(metavar="LEVEL", help="Add this quantile of the time: 0.5.")] = None,
    given_hit: Annotated[bool, typer.Option("--given-hit", help="Add the mean time, given a hit.")] = False,
    risk: Annotated[float, typer.Option(help="Add log E[exp(risk * time)] / risk.")] = 0.0,
    sensitivity: SensitivityOption = None,
    tolerance: ToleranceOption = 1e-9,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the evidence, for verify.")] = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound hitting probabilities and hitting times."""
    refuse_overwriting(save, model)
    limits, chain = limits_in(within), read(model)
    goal, barred = (chain.mask(names_in(option or [], chain.states)) for option in (target, avoid))
    notes = how_it_was_read(chain)
    shown = shown_states(chain, start, output, notes)
    for note in notes:
        say(note)
    said = len(notes)

    probabilities = [cb.hitting_probability(chain, goal, barred, limit, tolerance) for limit in limits]
    time = cb.hitting_time(chain, goal, tolerance=tolerance)
    if save is not None:
        cb.write_result([*probabilities, time], save)
    if sensitivity is not None:
        if within is not None or not (risk or (probabilities[0].lower[shown] == 1).all()):
            say("For the probability" + (":" if within is None else f" within {limits[-1]}:"))
            write_influences(probabilities[-1], shown, sensitivity, output)
        else:
            say("For the risk-sensitive time:" if risk else "For the mean time:")
            bounds = cb.hitting_time(chain, goal, risk, tolerance) if risk else time
            write_influences(bounds, shown, sensitivity, output)
        return
    answers: dict[str, list[Any]] = {"probability": probabilities, "time": [time]}
    if quantile is not None:
        answers["quantile"] = [cb.hitting_quantile(chain, goal, quantile, avoid=barred)]
    if given_hit:
        answers["time_given_hit"] = [
            given := cb.conditional_hitting_time(chain, goal, avoid=barred, tolerance=tolerance)
        ]
        notes += ["The bounds on the time given a hit only enclose it: they are not tight."] * (not given.tight)
    if risk:
        answers["risk_time"] = [cb.hitting_time(chain, goal, risk, tolerance)]

    notes += unknown_estimates(answers, goal, shown)
    infinite = [chain.states[state] for state in shown if time.upper[state] == math.inf]
    if infinite and (traps := cb.reachability(chain, goal).stuck_from(infinite)):
        notes.append(f"A mean time of inf: the chain can get stuck in {listing(traps)}, and never reach the target.")
    notes += ["The mean time, plain or with --risk, does not depend on --avoid."] * bool(avoid)
    write_answers(
        answers, limits, shown, output, {"target": names_in(target, chain.states), "notes": notes}, bool(start)
    )
    for note in notes[said:]:
        say(note)

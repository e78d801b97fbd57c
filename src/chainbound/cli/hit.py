"""`chainbound hit`: bounds on hitting probabilities and mean hitting times."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import chainbound as cb
from chainbound.cli.model_options import Reader, how_it_was_read, reads_a_chain
from chainbound.cli.options import ChainArgument, names_in, numbers_in, refuse_overwriting, states_option
from chainbound.cli.output import Format, FormatOption, rounded_outward, write_rows
from chainbound.cli.terminal import say
from chainbound.errors import listing

_READABLE = 50  # states in a table


@reads_a_chain
def hit(
    read: Reader,
    model: ChainArgument,
    target: Annotated[list[str], states_option("--target", "The states or labels to hit, separated by commas.")],
    avoid: Annotated[list[str] | None, states_option("--avoid", "Count a hit only before any of these.")] = None,
    within: Annotated[str | None, typer.Option(metavar="STEPS", help="Step limits, such as 1,5,10.")] = None,
    start: Annotated[list[str] | None, states_option("--from", "Show only these states.")] = None,
    tolerance: Annotated[float, typer.Option(help="The relative tightness of each bound.")] = 1e-9,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the evidence, for verify.")] = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Bound hitting probabilities and mean hitting times."""
    limits: Sequence[int | None] = [None] if within is None else numbers_in(within, "--within", _steps, "1,5,10")
    refuse_overwriting(save, model)
    chain = read(model)
    goal, barred = (chain.mask(names_in(option or [], chain.states)) for option in (target, avoid))
    notes = how_it_was_read(chain)
    shown = _shown_states(chain, start, output, notes)
    for note in notes:
        say(note)

    probabilities = [cb.hitting_probability(chain, goal, barred, limit, tolerance) for limit in limits]
    time = cb.hitting_time(chain, goal, tolerance=tolerance)
    if save is not None:
        cb.write_result([*probabilities, time], save)
    caveats = list(_caveats(chain, goal, [*probabilities, time], shown, bool(avoid)))
    parts = ["lower", "upper"] + ["estimate"] * (time.estimate is not None)
    times = _numbers(time, parts, shown)
    by_limit = [_numbers(bounds, parts, shown) for bounds in probabilities]
    results = (
        ([chain.states[state]] + [limit] * (within is not None), probability[at], times[at])
        for at, state in enumerate(shown)
        for limit, probability in zip(limits, by_limit, strict=True)
    )

    keys = ["state"] + ["within"] * (within is not None)
    if output is Format.TABLE:
        titles = [*keys, "probability", *parts[2:], "mean time", *parts[2:]]
        write_rows(output, titles, ([*key, *_readable(chance), *_readable(mean)] for key, chance, mean in results))
    else:
        columns = [*keys, *(f"{answer}_{part}" for answer in ("probability", "time") for part in parts)]
        rows = ([*key, *chance, *mean] for key, chance, mean in results)
        write_rows(output, columns, rows, about={"target": names_in(target, chain.states), "notes": notes + caveats})
    for caveat in caveats:
        say(caveat)


def _steps(text: str) -> int:
    if float(text) % 1:
        raise ValueError(text)
    return int(text) if text.strip().isdecimal() else int(float(text))


def _shown_states(chain: cb.Chain, start: list[str] | None, output: Format, notes: list[str]) -> list[int]:
    size = len(chain.states)
    asked = chain.mask(names_in(start, chain.states)).nonzero()[0].tolist() if start else list(range(size))
    if output is not Format.TABLE or len(asked) <= _READABLE:
        return asked
    initial = not start and "init" in chain.labels
    shown = (chain.labels["init"].tolist() if initial else asked)[:_READABLE]
    notes.append(
        f"The table shows {len(shown)} {'initial ' * initial}of {len(asked):,} states. Choose others with --from, "
        "or get all with --format csv."
    )
    return shown


def _caveats(chain: cb.Chain, goal: Any, answers: list[cb.Bounds], shown: list[int], avoids: bool) -> Iterator[str]:
    unobserved = [name for name in chain.unobserved if not goal[chain.space.index(name)]]
    if unobserved and any(each.estimate is not None and math.isnan(each.estimate[shown].sum()) for each in answers):
        yield (
            f"No transition was counted from {listing(unobserved)}, so the chain may go anywhere from there, "
            "and some estimates are unknown. If such a state is never left, name it with --absorbing."
        )
    infinite = [chain.states[state] for state in shown if answers[-1].upper[state] == math.inf]
    if infinite and (traps := cb.reachability(chain, goal).stuck_from(infinite)):
        yield f"A mean time of inf: the chain can get stuck in {listing(traps)}, and never reach the target."
    if avoids:
        yield "The mean time does not depend on --avoid."


def _numbers(bounds: cb.Bounds, parts: list[str], shown: list[int]) -> list[tuple[float, ...]]:
    return list(zip(*(getattr(bounds, part)[shown].tolist() for part in parts), strict=True))


def _readable(numbers: Sequence[float]) -> list[object]:
    return [rounded_outward(*numbers[:2]), *numbers[2:]]

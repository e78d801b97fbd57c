"""`chainbound orbit`: the cycle that RS-probability settles into."""

from functools import partial
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.options import ClustersOption, HmmArgument, LossOption, chosen_loss, numbers_in
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.terminal import say
from chainbound.display import whole_table


def orbit(
    model: HmmArgument,
    risk: Annotated[str, typer.Option(metavar="RISKS", help="One risk or several, such as 0.1,0.2.")],
    max_steps: Annotated[int, typer.Option(help="How long to search.")] = 1_000_000,
    cycle: Annotated[bool, typer.Option("--cycle", help="Print each point of the cycle.")] = False,
    loss: LossOption = None,
    clusters: ClustersOption = None,
    plot: PlotOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Find the cycle of decisions without observations."""
    check_figure(plot, [model])
    hmm, risks = cb.read_hmm(model), numbers_in(risk, "--risk", float, "0.1,0.2")
    table, names = chosen_loss(hmm, loss, clusters)
    with executor_at(scheduler) as executor:
        points = cb.sweep_orbits(
            hmm.initial, hmm.transition, risks=risks, max_steps=max_steps, loss=table, executor=executor
        )
    if cycle:
        rows = [
            [each, step, names[decision], *weights]
            for each, _, found in points
            if found.cycle is not None and found.decisions is not None
            for step, (decision, weights) in enumerate(
                zip(found.decisions.tolist(), found.cycle.tolist(), strict=True), found.transient or 0
            )
        ]
        write_rows(output, ["risk", "step", "estimate", *(f"weight_{name}" for name in hmm.states)], rows)
    else:
        write_rows(output, *whole_table(points))
    for point in points:
        if point.orbit.period is None:
            say(f"At risk {point.risk:g}, no cycle was found in {max_steps:,} steps. {point.orbit.reason}")
    if plot is not None and len(points) > 1:
        write_figure(plot, {"": {"The period of RS-probability": partial(cb.plot_periods, points)}})
    elif plot is not None:
        draw = partial(cb.plot_orbit, points[0].orbit, names=hmm.states)
        write_figure(plot, {"": {f"The orbit at risk {risks[0]:g}": draw}})

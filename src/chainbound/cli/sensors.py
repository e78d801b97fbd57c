"""`chainbound sensors`: which emission serves the estimator best, at each risk."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.cluster import SchedulerOption, executor_at
from chainbound.cli.common.figures import PlotOption, check_figure, write_figure
from chainbound.cli.common.options import ClustersOption, LossOption, chosen_loss, numbers_in
from chainbound.cli.common.output import Format, FormatOption, write_rows
from chainbound.cli.common.terminal import say
from chainbound.display import whole_table
from chainbound.errors import InputError


def sensors(
    models: Annotated[list[Path], typer.Argument(help="Model files that differ only in their emission.")],
    risk: Annotated[str, typer.Option(metavar="RISKS", help="The risks to compare at, such as 0.05,0.1,0.3.")],
    steps: Annotated[int, typer.Option(help="The horizon, in observations.")],
    paths: Annotated[int, typer.Option(help="How many paths to sample.")] = 10_000,
    seed: Annotated[int, typer.Option(help="For the paths.")] = 0,
    loss: LossOption = None,
    clusters: ClustersOption = None,
    plot: PlotOption = None,
    scheduler: SchedulerOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Rank sensors by their exponential cost."""
    check_figure(plot, models)
    short = len({path.stem for path in models}) == len(models)
    read = {path.stem if short else str(path): cb.read_hmm(path) for path in models}
    (first_name, first), *_ = read.items()
    for name, hmm in read.items():
        if hmm.with_emission(first.emission if len(hmm.states) == len(first.states) else hmm.emission) != first:
            raise InputError(
                f"{name} has another chain than {first_name}. Let the models differ only in their emission."
            )
    with executor_at(scheduler) as executor:
        found = cb.compare_sensors(
            first,
            {name: hmm.emission for name, hmm in read.items()},
            risks=numbers_in(risk, "--risk", float, "0.05,0.1,0.3"),
            steps=steps,
            paths=paths,
            seed=seed,
            loss=chosen_loss(first, loss, clusters)[0],
            executor=executor,
        )
    about = {"crossovers": [each._asdict() for each in found.crossovers], "resolves": found.resolves}
    write_rows(output, *whole_table(found), about=about)
    for each in found.crossovers:
        say(
            f"The best sensor changes from {each.below} to {each.above} at risk {each.risk:.3g} "
            f"(standard error {each.standard_error:.1g}){'' if each.significant else ', but that may be noise'}."
        )
    for sensor, groups in found.resolves.items():
        apart = (
            " from ".join(" or ".join(map(str, group)) for group in groups)
            if len(groups) > 1
            else "no state from the rest"
        )
        say(f"One reading of {sensor} tells {apart}.")
    if plot is not None:
        write_figure(plot, {"": {f"Exponential cost over {steps:,} steps": partial(cb.plot_sensors, found)}})

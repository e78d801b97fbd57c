"""`chainbound convert`: a model from one format to another."""

from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.files import check_output
from chainbound.cli.common.model_options import Reader, how_it_was_read, reads_a_chain
from chainbound.cli.common.options import ChainArgument
from chainbound.cli.common.terminal import say


@reads_a_chain
def convert(
    read: Reader,
    model: ChainArgument,
    output: Annotated[
        Path, typer.Argument(help="A .json, .drn, .tra, .umb, .csv or .tsv file, or one with .gz or .xz.")
    ],
    drop_rewards: Annotated[bool, typer.Option("--drop-rewards", help="Leave the rewards out.")] = False,
) -> None:
    """Write a model in another format."""
    check_output("The output", output, read.files([model]))
    chain = read(model)
    for note in how_it_was_read(chain):
        say(note)
    if isinstance(chain, cb.MDP):
        cb.write_mdp(chain, output, drop_rewards=drop_rewards)
    else:
        cb.write_chain(chain, output, drop_rewards=drop_rewards)

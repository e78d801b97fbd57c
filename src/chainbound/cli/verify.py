"""`chainbound verify`: recheck a saved result in exact arithmetic."""

from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli.common.model_options import Reader, reads_a_chain
from chainbound.cli.common.terminal import end_progress, say
from chainbound.errors import InputError, VerificationError


@reads_a_chain
def verify(
    read: Reader,
    result: Annotated[Path, typer.Argument(help="A file from hit --save, or from write_result.")],
    model: Annotated[Path | None, typer.Argument(help="Check against this model, and not the saved copy.")] = None,
) -> None:
    """Recheck a saved result in exact arithmetic."""
    if model is None and read.given:
        raise InputError("These options say how to read a model. Name its file too, or leave them out.")
    try:
        cb.verify(result, None if model is None else read(model))
    except VerificationError as error:
        say(f"Not verified: {error}")
        raise typer.Exit(1) from None
    end_progress()
    print(f"Verified in exact arithmetic, against {model or 'the chain saved with the result'}.")

"""`chainbound verify`: recheck a saved result in exact arithmetic."""

from pathlib import Path
from typing import Annotated

import typer

import chainbound as cb
from chainbound.cli import model_options as options
from chainbound.cli.terminal import end_progress, say
from chainbound.errors import InputError, VerificationError


def verify(
    result: Annotated[Path, typer.Argument(help="A file from hit --save.")],
    model: Annotated[Path | None, typer.Argument(help="Check against this chain, and not the saved copy.")] = None,
    uncertainty: options.UncertaintyOption = None,
    kind: options.KindOption = None,
    absorbing: options.AbsorbingOption = None,
    confidence: options.ConfidenceOption = None,
    unseen: options.UnseenOption = None,
) -> None:
    """Recheck a saved result in exact arithmetic."""
    reading = uncertainty, kind, absorbing, confidence, unseen
    if model is None and any(reading):
        raise InputError("These options say how to read a model. Name its file too, or leave them out.")
    try:
        cb.verify(result, None if model is None else options.read_model(model, *reading))
    except VerificationError as error:
        say(f"Not verified: {error}")
        raise typer.Exit(1) from None
    end_progress()
    print(f"Verified in exact arithmetic, against {model or 'the chain saved with the result'}.")

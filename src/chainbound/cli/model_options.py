"""The options that say how to read a chain's file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import chainbound as cb
from chainbound.cli.options import names_in, numbers_in, share
from chainbound.errors import InputError

_UNCERTAINTIES = {
    "relative": "Relative",
    "absolute": "Absolute",
    "contamination": "Contamination",
    "total-variation": "TotalVariation",
    "kl": "KLDivergence",
}


def states_option(name: str, description: str) -> Any:
    return typer.Option(name, metavar="STATES", help=description)


UncertaintyOption = Annotated[
    str | None, typer.Option(metavar="KIND:SIZE", help=f"Widen exact probabilities: {', '.join(_UNCERTAINTIES)}.")
]
KindOption = Annotated[
    Literal["counts", "probabilities", "percent"] | None,
    typer.Option("--as", help="What the table holds, if it cannot tell."),
]
AbsorbingOption = Annotated[list[str] | None, states_option("--absorbing", "Counts: states that are never left.")]
ConfidenceOption = Annotated[
    str | None, typer.Option(metavar="LEVEL", help="Counts: for all cells at once.  [default: 0.95]")
]
UnseenOption = Annotated[
    Literal["possible", "impossible"] | None, typer.Option(help="Counts: transitions never seen.  [default: possible]")
]


def read_model(
    path: Path,
    uncertainty: UncertaintyOption,
    kind: KindOption,
    absorbing: AbsorbingOption,
    confidence: ConfidenceOption,
    unseen: UnseenOption,
) -> cb.Chain:
    level = None if confidence is None else numbers_in(confidence, "--confidence", share, "0.95")[0]
    never_left = names_in(absorbing) if absorbing else None
    chain = cb.read_chain(path, kind=kind, confidence=level, absorbing=never_left, unseen=unseen)
    return chain if uncertainty is None else chain.with_uncertainty(_uncertainty(uncertainty))


def _uncertainty(text: str) -> Any:
    kind, _, size = text.partition(":")
    spellings = _UNCERTAINTIES | {name.lower(): name for name in _UNCERTAINTIES.values()} | {"tv": "TotalVariation"}
    try:
        name, amount = spellings[kind.strip().lower().replace("_", "-")], share(size)
    except (KeyError, ValueError):
        raise InputError(
            f"--uncertainty is {text!r}. Give a kind ({', '.join(_UNCERTAINTIES)}) and a size, as in relative:0.1."
        ) from None
    return getattr(cb, name)(amount)

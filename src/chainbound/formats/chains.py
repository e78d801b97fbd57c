"""Chain files, in the format that the extension names."""

from functools import partial
from typing import Literal

from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.formats.chain_table import read_chain_table
from chainbound.formats.drn import read_drn
from chainbound.formats.text import FilePath, extension, naming, read_text
from chainbound.states import Selection

_KINDS = ("counts", "probabilities", "percent")


def read_chain(
    path: FilePath,
    *,
    kind: Literal["counts", "probabilities", "percent"] | None = None,
    confidence: float | None = None,
    absorbing: Selection | None = None,
    unseen: Literal["possible", "impossible"] | None = None,
) -> Chain:
    """The chain in a `.drn` file, or in a table: a square matrix or a list of edges.

    `kind` says what a table's values are, where they cannot tell. The other options are those of
    `Chain.from_counts`, for tables of counts. The chain's `description` and `notes` say how it was read.
    """
    if kind not in (None, *_KINDS):
        raise InputError(f"The kind of table is {kind!r}. Give one of {', '.join(_KINDS)}.")
    options = {"confidence": confidence, "absorbing": absorbing, "unseen": unseen}
    given = {name: value for name, value in options.items() if value is not None}
    with naming(path):
        text = read_text(path)
        if extension(path) != ".drn":
            chain = read_chain_table(text, kind, partial(Chain.from_counts, **given))  # type: ignore[arg-type]
        elif kind in (None, "probabilities"):
            chain = read_drn(text)
        else:
            raise InputError(f"A DRN file holds probabilities, not {kind}. Leave that option out.")
        if given and not chain.description.startswith("counts"):
            raise InputError(
                f"The option {next(iter(given))} is for counts, and the file holds {chain.description}. Leave it out."
            )
    return chain

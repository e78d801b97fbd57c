"""Chain files, in the format that the extension names."""

from functools import partial
from typing import Any, Literal

from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.formats.chain_json import OPTIONAL, chain_content, chain_from
from chainbound.formats.chain_table import read_chain_table
from chainbound.formats.documents import parse_document, write_document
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
    """The chain in a `.drn` or `.json` file, or in a table: a square matrix or a list of edges.

    `kind` says what a table's values are, where they cannot tell. The other options are those of
    `Chain.from_counts`, for tables of counts. The chain's `description` and `notes` say how it was read.
    """
    if kind not in (None, *_KINDS):
        raise InputError(f"The kind of table is {kind!r}. Give one of {', '.join(_KINDS)}.")
    options = {"confidence": confidence, "absorbing": absorbing, "unseen": unseen}
    given = {name: value for name, value in options.items() if value is not None}
    with naming(path):
        text = read_text(path)
        if extension(path) not in (".drn", ".json"):
            chain = read_chain_table(text, kind, partial(Chain.from_counts, **given))  # type: ignore[arg-type]
        elif kind is not None and (kind, extension(path)) != ("probabilities", ".drn"):
            raise InputError(f"This format says itself what it holds. Leave out the option for {kind}.")
        elif extension(path) == ".drn":
            chain = read_drn(text)
        else:
            chain = chain_from(parse_document(text, "chain", ["rows"], OPTIONAL))
        if given and (extension(path) == ".json" or not chain.description.startswith("counts")):
            raise InputError(f"The option {next(iter(given))} is for tables of counts, and this is none. Leave it out.")
    return chain


def write_chain(chain: Chain, path: FilePath) -> None:
    """Save a chain whole, in our own format."""
    if extension(path) != ".json":
        raise InputError(f"Chains are written as .json, not {extension(path)!r}. Change the file's name.")
    write_document(path, "chain", storable_content(chain))


def storable_content(chain: Chain) -> dict[str, Any]:
    content = chain_content(chain)
    for name, row in zip(chain.states, content["rows"], strict=True):
        if row["kind"] == "optimiser":
            raise InputError(f"The row {name!r} is your own function, which no file can hold. Give it as a Hull.")
    return content

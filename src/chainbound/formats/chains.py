"""Files of chains and of models with actions, in the format that the extension names."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from chainbound.actions.model import MDP
from chainbound.chain.account import Account
from chainbound.chain.family import Family
from chainbound.chain.model import Chain
from chainbound.chain.steps import parse_step
from chainbound.errors import InputError, LossWarning, listing
from chainbound.formats.chain_json import read_json, storable_content
from chainbound.formats.checkers.bmdp import is_bmdp, read_bmdp
from chainbound.formats.checkers.drn import read_drn
from chainbound.formats.checkers.drn_writing import write_drn
from chainbound.formats.checkers.language import read_language
from chainbound.formats.checkers.prism import read_prism
from chainbound.formats.checkers.prism_writing import write_prism
from chainbound.formats.checkers.umb import read_umb
from chainbound.formats.checkers.umb_writing import write_umb
from chainbound.formats.choices import AnyModel, Wanted, stated_rows
from chainbound.formats.documents import write_document
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.chains import read_chain_table, read_counts
from chainbound.formats.tables.dialect import TextTable
from chainbound.formats.tables.edge_writing import write_edge_list
from chainbound.formats.tables.families import read_family
from chainbound.formats.tables.frames import is_frame
from chainbound.formats.tables.matrix_market import read_matrix_market
from chainbound.formats.tables.sources import name_of, numbered_table, open_table
from chainbound.formats.tables.values import chain_of_matrix
from chainbound.formats.text import FilePath, extension, naming, read_bytes, read_text, read_utf8
from chainbound.formats.writing import write_atomically
from chainbound.states.space import Selection

Kind = Literal[
    "counts", "probabilities", "percent", "rates", "weights", "log", "sequences", "paths", "letters", "visits"
]


def read_chain(
    path: FilePath | Any,
    *,
    kind: Kind | None = None,
    sheet: str | int | None = None,
    table: int | None = None,
    not_rated: Literal["absorb", "spread", "anywhere"] | None = None,
    confidence: float | None = None,
    absorbing: Selection | None = None,
    unseen: Literal["possible", "impossible"] | None = None,
    allowed: Any = None,
    dirichlet: float | None = None,
    step: Any = None,
    watched_to: Any = None,
    missing: Any = None,
    exact: Selection | None = None,
    assume: Literal["markov"] | None = None,
    order: Literal[1, 2] | None = None,
    by: str | None = None,
    day_first: bool | None = None,
    id_column: str | None = None,
    time_column: str | None = None,
    state_column: str | None = None,
    columns: str | Sequence[str] | None = None,
    from_column: str | None = None,
    to_column: str | None = None,
    count_column: str | None = None,
    outcomes: Sequence[str] | None = None,
    constants: Any = None,
    parameters: Mapping[str, Any] | None = None,
) -> Chain:
    """The chain in a file, a frame or a Series. Its `description`, `account` and `notes` say how that was read.

    Options are needed only for what the file cannot say, and an error then names the one to give.
    `allowed` is a mask, or a table's file that is not 0 where a transition is allowed. Histories are tested
    for memory, for drift and `by` a column, and the rows that they reject are widened unless `assume` is "markov".
    With `parameters`, a table's cells may be expressions in them. Each is a range, a number or an expression.
    """
    chain = read_as(Wanted.CHAIN, **locals())
    assert isinstance(chain, Chain)
    return chain


def read_mdp(path: FilePath | Any, **options: Any) -> MDP:
    """The model with actions in a file or a frame. A chain gives one with a single choice in each state.

    The options are those of `read_chain`, and `action_column` for a table whose titles do not tell.
    """
    if isinstance(model := read_as(Wanted.MDP, path, **options), MDP):
        return model
    with naming(name_of(path)):
        if model.rate is not None or isinstance(model.rows, Family):
            raise InputError("A model with actions takes no rates and no shared parameters. Read this with read_chain.")
        return replace(MDP.from_chains({"": model}), space=model.space, rewards=model.rewards, account=model.account)


def read_model(path: FilePath | Any, **options: Any) -> AnyModel:
    """A model with actions where the file has any, and else a chain. A log has them only with `action_column`."""
    return read_as(Wanted.EITHER, path, **options)


def read_as(wanted: Wanted, path: FilePath | Any, **given: Any) -> AnyModel:
    options = Options(wanted, **given | {"allowed": _mask(given.get("allowed"))})
    kind, parameters = options.peek("kind"), options.peek("parameters")
    chain: AnyModel
    with naming(name_of(path)):
        ending = "" if is_frame(path) else extension(path)
        if ending == ".drn":
            chain = read_drn(read_utf8(path), wanted)
        elif ending in (".tra", ".pexp"):
            chain = read_prism(Path(path), options)
        elif ending == ".umb":
            chain = read_umb(read_bytes(Path(path)), wanted)
        elif ending in (".pm", ".prism", ".nm", ".sm", ".jani"):
            chain = read_language(Path(path), options.take("constants"), wanted)
        elif ending == ".json":
            chain = read_json(read_text(path), wanted)
        elif ending == ".toml":
            raise InputError("This is a study, and no chain. Give it to chainbound compare, or to read_study.")
        elif ending == ".mtx":
            chain = chain_of_matrix(read_matrix_market(read_text(path)), options)
        elif isinstance(whole := open_table(path, options.take("sheet")), TextTable) and is_bmdp(whole.text):
            chain = read_bmdp(whole.text, wanted)
        else:
            chain = (read_chain_table if parameters is None else read_family)(
                numbered_table(whole, options.take("table")), options
            )
        if kind == ("probabilities" if chain.rate is None else "rates"):
            options.take("kind")
        chain = _with_named_step(chain, options)
        options.refuse_unused()
    return replace(chain, account=chain.account or Account(len(chain.states), {}, "states"))


def _with_named_step(chain: AnyModel, options: Options) -> AnyModel:
    """Where the reader had no use for `step`, it only says how long one is."""
    if not options.is_unused("step") or (given := options.take("step")) == "row":
        return chain
    if chain.step not in (None, step := parse_step(given)):
        raise InputError(f"{flag('step')} is {given!r}, and the chain's own step is: {chain.step}. Leave it out.")
    return replace(chain, step=step)


def write_chain(chain: Chain, path: FilePath, *, drop_rewards: bool = False) -> None:
    """Save a chain. Our own `.json` holds all of it.

    Another format is refused if it cannot hold the rows or the rewards. Of anything else that it cannot
    hold, a `LossWarning` tells.
    """
    _write(chain, path, drop_rewards)


def write_mdp(model: MDP, path: FilePath, *, drop_rewards: bool = False) -> None:
    """Save a model with actions, in the same formats and by the same rules as `write_chain`."""
    _write(model, path, drop_rewards)


def _write(model: AnyModel, path: FilePath, drop_rewards: bool) -> None:
    ending, file, rows = extension(path), Path(path), stated_rows(model)
    model = replace(model, rewards={}) if drop_rewards else model
    if isinstance(rows, Family):
        warnings.warn("The file holds each cell's own range, and not the parameters that they share.", LossWarning, 3)
        model = replace(model, description=f"each cell on its own, from {model.description}")
    if ending == ".json":
        return write_document(path, "mdp" if isinstance(model, MDP) else "chain", storable_content(model))
    with naming(path):
        if ending not in (".drn", ".tra", ".umb", ".csv", ".tsv"):
            raise InputError("The extension names no format. Use .json, .drn, .tra, .umb, .csv or .tsv.")
        if rows.kinds.any() or (model.rate and ending in (".csv", ".tsv")):
            raise InputError(
                f"The format holds only intervals of probabilities, and the model is: {model.description}. Write .json."
            )
        if ending in (".csv", ".tsv"):
            files = {file: write_edge_list(model, "," if ending == ".csv" else "\t")}
        elif ending == ".tra":
            files = write_prism(model, file)
        else:
            files = {file: (write_drn if ending == ".drn" else write_umb)(model)}
    if model.nominal is not None and not rows.is_precise():
        warnings.warn("The format holds the bounds, but not the matrix behind the estimate.", LossWarning, 3)
    skips = model.skips if isinstance(model, Chain) else None
    if skips is not None and (missed := [name for name in skips.states if name not in skips.stops]):
        message = f"The counts skip entries into {listing(missed)}, so ask about hitting those of the log itself."
        warnings.warn(message, LossWarning, 3)
    return write_atomically(files)


def _mask(allowed: Any) -> Any:
    if not isinstance(allowed, str | Path):
        return allowed
    with naming(allowed):
        return read_counts(open_table(allowed))

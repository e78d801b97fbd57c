"""The keys of our format for chains that say where a chain came from: its counts, its step and its account."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chainbound.arguments.checks import refuse, whole_number
from chainbound.chain.account import Account
from chainbound.chain.model import Chain
from chainbound.chain.skips import Skips
from chainbound.chain.steps import parse_step
from chainbound.errors import InputError
from chainbound.formats.choices import AnyModel, row_names
from chainbound.formats.documents import fields, positions_from, shaped

_NEARLY_WHOLE = 1e-13  # a heuristic: a count this near a whole number, relatively, is taken as that


def provenance_content(chain: AnyModel) -> dict[str, Any]:
    counts, skips = None if chain.counts is None else chain.counts.tocoo(), getattr(chain, "skips", None) or Skips(())
    columns = () if counts is None else (counts.row.tolist(), counts.col.tolist(), counts.data.tolist())
    return {
        "counts": list(map(list, zip(*columns, strict=True))),
        "step": chain.step and str(chain.step),
        "account": chain.account and chain.account._asdict(),
        "skipped": list(map(chain.space.index, skips.states)),
        "stops": list(map(chain.space.index, skips.stops)),
    }


def with_provenance(model: AnyModel, content: dict[str, Any]) -> AnyModel:
    size = len(model.states)
    model = replace(
        model,
        counts=_counts(content["counts"], len(row_names(model)), size) if content.get("counts") else None,
        step=parse_step(content["step"]) if "step" in content else None,
        account=_account(content["account"]) if "account" in content else None,
    )
    if not isinstance(model, Chain):
        return model
    skipped, stops = (
        tuple(model.states[at] for at in sorted(positions_from(content.get(key, []), size, f'"{key}"')))
        for key in ("skipped", "stops")
    )
    counts = _counts_behind(model) if model.counts is None else model.counts
    return replace(model, counts=counts, skips=Skips(skipped, stops) if skipped else None)


def _counts(stated: Any, n_rows: int, size: int) -> sparse.csr_array:
    triples = shaped(stated, (len(stated) if isinstance(stated, list) else 1, 3), "The counts")
    wrong = (triples < 0) | ((triples >= [n_rows, size, 0]) | (triples % 1 > 0)) & [True, True, False]
    remedy = f"Give a row's number below {n_rows}, a state's below {size}, and a count of at least 0."
    refuse(triples, wrong, "The counts", remedy)
    return sparse.csr_array((triples[:, 2], tuple(triples[:, :2].T.astype(np.int64))), (n_rows, size))


def _counts_behind(chain: Chain) -> sparse.csr_array | None:
    """Without the counts themselves, the totals and the frequencies give them, but for one rounding."""
    if chain.totals is None or (shares := chain.estimate) is None:
        return None
    counts = sparse.csr_array(sparse.diags_array(chain.totals) @ shares)
    whole = np.rint(counts.data)
    counts.data = np.where(np.isclose(counts.data, whole, rtol=_NEARLY_WHOLE, atol=0), whole, counts.data)
    counts.eliminate_zeros()
    return counts


def _account(stated: Any) -> Account:
    fields(stated, "The account", Account._fields)
    if not isinstance(stated["left_out"], dict):
        raise InputError(f"In the account, left_out is {stated['left_out']!r:.60}. Give a number for each reason.")
    left_out = {reason: whole_number(count, "A number in the account") for reason, count in stated["left_out"].items()}
    return Account(whole_number(stated["used"], "A number in the account"), left_out, str(stated["of"]))

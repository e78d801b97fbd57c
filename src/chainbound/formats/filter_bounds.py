"""What the bounds of `chainbound filter --uncertainty` remember, as one more part of a saved filter."""

from typing import Any

import numpy as np

from chainbound.analysis.filtering.stream import MAX_LAG, BoundsFilter, BoundsState
from chainbound.errors import InputError
from chainbound.formats.documents import fields, write_document
from chainbound.formats.hmm import filter_content
from chainbound.formats.strict_json import parse_json
from chainbound.formats.text import FilePath, naming, read_text
from chainbound.hidden.filtering.stream import Filter

_CELL_BYTES = 40  # a number with its share of brackets, commas and indents
_KEY_BYTES = 200


def write_with_bounds(stream: Filter, bounds: BoundsFilter, path: FilePath) -> None:
    steps, logs, enclosures = bounds.state
    content = {
        "chain": bounds.chain.description,
        "steps": steps,
        "log_likelihoods": [[None if log == -np.inf else log for log in row] for row in logs.tolist()],
        "enclosures": enclosures.tolist(),
    }
    write_document(path, "filter", filter_content(stream) | {"bounds": content})


def most_bounds_bytes(bounds: BoundsFilter) -> int:
    """A limit on what they add to the file. The enclosures have fewer numbers than the likelihoods."""
    return 2 * MAX_LAG * len(bounds.chain.states) * _CELL_BYTES + len(bounds.chain.description) + _KEY_BYTES


def resume_bounds(bounds: BoundsFilter, path: FilePath) -> bool:
    """From a file that `read_filter` accepts. Returns whether it has bounds under the same uncertainty."""
    with naming(path):
        content: dict[str, Any] = parse_json(read_text(path))
        if "bounds" not in content:
            return False
        saved = fields(content["bounds"], "The bounds", ["chain", *BoundsState._fields])
        if saved["chain"] != bounds.chain.description:
            return False
        try:
            logs, enclosures = (np.array(saved[key], dtype=float) for key in ("log_likelihoods", "enclosures"))
            logs = np.where(np.isnan(logs), -np.inf, logs).reshape(-1, len(bounds.chain.states))
        except TypeError, ValueError:
            raise InputError("The bounds are damaged. Save the filter again.") from None
        bounds.state = BoundsState(saved["steps"], logs, enclosures)
    return True

"""Hidden models, and filters in mid-stream, as JSON."""

from typing import Any

import numpy as np
from scipy import sparse

from chainbound.arguments.checks import real_array
from chainbound.errors import InputError
from chainbound.formats.documents import document_bytes, fields, names_from, parse_document, write_document
from chainbound.formats.text import FilePath, naming, read_text
from chainbound.hidden.emissions.base import Emission, LogLikelihoods
from chainbound.hidden.emissions.categorical import Categorical
from chainbound.hidden.emissions.ending import Ending
from chainbound.hidden.emissions.gaussian import Gaussian
from chainbound.hidden.emissions.mixture import GaussianMixture
from chainbound.hidden.emissions.poisson import Poisson
from chainbound.hidden.filtering.stream import Filter, FilterState
from chainbound.hidden.model import HMM
from chainbound.states.space import StateSpace

_LONGEST_NUMBER = 24  # characters
_MODEL = ["initial", "transition", "emission"]
_NAMES = ("symbols", "features")  # an emission's optional parameters
_EMISSIONS: dict[str, type[Emission]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "gaussian-mixture": GaussianMixture,
    "poisson": Poisson,
    "ending": Ending,
    "log-likelihoods": LogLikelihoods,
}


def read_hmm(path: FilePath) -> HMM:
    """The model in a file that `write_hmm` or a person wrote."""
    with naming(path):
        return _model(parse_document(read_text(path), "hmm", _MODEL, ["states"]))


def write_hmm(hmm: HMM, path: FilePath) -> None:
    write_document(path, "hmm", _content(hmm))


def read_filter(path: FilePath) -> Filter:
    """A filter that goes on where the saved one stopped."""
    with naming(path):
        saved = parse_document(
            read_text(path), "filter", [*_MODEL, "risk", "loss", "steps", "weights"], ["states", "bounds"]
        )
        stream = Filter(_model(saved), saved["risk"], saved["loss"])
        try:
            weights = np.array(saved["weights"], dtype=float)
        except TypeError, ValueError:
            raise InputError("The weights are damaged. Save the filter again.") from None
        stream.state = FilterState(saved["steps"], np.where(np.isnan(weights), -np.inf, weights))
    return stream


def write_filter(stream: Filter, path: FilePath) -> None:
    """Save a filter whole: its model, risk, loss and state."""
    write_document(path, "filter", filter_content(stream))


def most_filter_bytes(stream: Filter) -> int:
    """A limit on the size of the filter's file, whatever it goes on to observe."""
    return len(document_bytes("filter", filter_content(stream))) + _LONGEST_NUMBER * (stream.state.weights.size + 1)


def filter_content(stream: Filter) -> dict[str, Any]:
    steps, weights = stream.state
    state = {
        "risk": stream.risk.tolist(),
        "loss": None if stream.loss is None else stream.loss.tolist(),
        "steps": steps,
        "weights": [[None if weight == -np.inf else weight for weight in row] for row in weights.tolist()],
    }
    return _content(stream.hmm) | state


def _model(saved: dict[str, Any]) -> HMM:
    initial = real_array(saved["initial"], "The initial distribution", 1)
    space, transition = StateSpace(len(initial), names_from(saved.get("states"), "The states")), saved["transition"]
    if isinstance(transition, dict):
        transition = _from_edges(fields(transition, "The transition", ["edges"])["edges"], space)
    return HMM(initial, transition, _emission(saved["emission"]), space.names)


def _from_edges(edges: Any, space: StateSpace) -> Any:
    if not (isinstance(edges, list) and edges and all(isinstance(edge, list) and len(edge) == 3 for edge in edges)):
        raise InputError(f"The edges are {edges!r:.60}. Give each as [from, to, probability].")
    *ends, values = (names_from(list(column), "The edges") or [] for column in zip(*edges, strict=True))
    positions = tuple([space.index(name) for name in column] for column in ends)
    return sparse.csr_array((real_array(values, "The edges' probabilities", 1), positions), (len(space.names),) * 2)


def _emission(saved: Any) -> Emission:
    kind = saved.get("kind") if isinstance(saved, dict) else None
    if not isinstance(kind, str) or kind not in _EMISSIONS:
        raise InputError(f'The emission\'s "kind" is {kind!r}. Give one of {", ".join(_EMISSIONS)}.')
    make = _EMISSIONS[kind]
    fields(saved, "The emission", ["kind", *(name for name in make.parameters if name not in _NAMES)], make.parameters)
    given = {name: saved[name] for name in make.parameters if name in saved}
    if make is Ending:
        return Ending(_emission(given["running"]))
    return make(**given | {name: names_from(given[name], f"The {name}") for name in _NAMES if name in given})


def _emission_content(emission: Emission) -> dict[str, Any]:
    kind = next((kind for kind, make in _EMISSIONS.items() if type(emission) is make), None)
    if kind is None:
        raise InputError(f"A file cannot hold a {type(emission).__name__}. Save the model with LogLikelihoods.")
    content: dict[str, Any] = {"kind": kind}
    for name in emission.parameters:
        value = getattr(emission, name)
        if isinstance(value, Emission):
            content[name] = _emission_content(value)
        elif not isinstance(value, range):
            content[name] = value.tolist() if isinstance(value, np.ndarray) else list(value)
    return content


def _content(hmm: HMM) -> dict[str, Any]:
    transition = hmm.transition
    if sparse.issparse(transition):
        entries = transition.tocoo()
        edges = zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True)
        transition = {"edges": [[hmm.states[x], hmm.states[y], mass] for x, y, mass in edges]}
    else:
        transition = transition.tolist()
    names = {} if hmm.states == range(len(hmm.states)) else {"states": list(hmm.states)}
    return names | {
        "initial": hmm.initial.tolist(),
        "transition": transition,
        "emission": _emission_content(hmm.emission),
    }

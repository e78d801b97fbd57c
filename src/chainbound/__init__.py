"""Markov models for when the average case is not enough.

Names are imported on first use, so that the command starts without loading Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chainbound.chain.model import Chain as Chain
    from chainbound.chain.uncertainty import Absolute as Absolute
    from chainbound.chain.uncertainty import Relative as Relative
    from chainbound.errors import InputError as InputError
    from chainbound.errors import ToleranceWarning as ToleranceWarning
    from chainbound.formats.chains import read_chain as read_chain
    from chainbound.questions.bounds import Bounds as Bounds
    from chainbound.questions.probability import hitting_probability as hitting_probability
    from chainbound.questions.time import hitting_time as hitting_time

_EXPORTS = {
    "chain.model": ["Chain"],
    "chain.uncertainty": ["Absolute", "Relative"],
    "errors": ["InputError", "ToleranceWarning"],
    "formats.chains": ["read_chain"],
    "questions.bounds": ["Bounds"],
    "questions.probability": ["hitting_probability"],
    "questions.time": ["hitting_time"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULE_OF)

if not TYPE_CHECKING:  # a type checker would take any misspelt name as valid

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'chainbound' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"chainbound.{_MODULE_OF[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__

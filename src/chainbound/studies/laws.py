"""The distributions that parameters are drawn from."""

import ast
from typing import Any, NamedTuple

import numpy as np

from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.parameters.names import Names
from chainbound.parameters.program import Program
from chainbound.parameters.syntax import parsed, translated

_FORMS = "beta(a, b), gamma(shape, scale), lognormal(mu, sigma), normal(mean, sd) or uniform(a, b)"


class Law(NamedTuple):
    """A method of NumPy's generator, and the places of the parameters that it draws."""

    places: Ints
    name: str
    arguments: tuple[Any, ...]

    def drawn(self, rng: np.random.Generator, count: int) -> Floats:
        return np.reshape(getattr(rng, self.name)(*self.arguments, size=count), (count, -1))


def dirichlet(places: Ints, counts: Floats) -> Law:
    """A move that was never seen is not drawn."""
    return Law(places, "dirichlet", (counts,))


def law_in(text: Any, parameter: str, place: int) -> Law:
    try:
        match parsed(text):
            case ast.Call(ast.Name(name), [_, _] as arguments, []):
                scope = Names(Program(), {}, {}, {})
                first, second = (float(scope.program.value_of(translated(each, scope)) or 0) for each in arguments)
                is_positive = min(first, second) > 0
                allowed = {"beta": is_positive, "gamma": is_positive, "uniform": first <= second}
                if (allowed | dict.fromkeys(("lognormal", "normal"), second >= 0)).get(name) and np.isfinite(
                    first + second
                ):
                    return Law(np.array([place]), name, (first, second))
        raise InputError(f"give {_FORMS}, with numbers that it allows")
    except InputError as error:
        raise InputError(f"The distribution of {parameter!r} is {text!r:.60}: {error}.") from None

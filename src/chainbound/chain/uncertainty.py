"""Ways to widen a known matrix into a set of matrices."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arrays import Floats
from chainbound.errors import InputError
from chainbound.exact import ULP
from chainbound.rows.intervals import Rows


@dataclass(frozen=True)
class Uncertainty(ABC):
    """How far each row may lie from its nominal value: one `size`, or one for each state."""

    size: ArrayLike

    def __post_init__(self) -> None:
        sizes = np.asarray(self.size)
        if sizes.dtype.kind not in "iuf" or sizes.ndim > 1 or not (np.isfinite(sizes) & (sizes >= 0)).all():
            raise InputError(f"{self!r} is no size. Give a number of at least 0, or one for each state.")

    def around(self, nominal: Rows) -> Rows:
        """The set of rows around precise ones."""
        sizes = np.asarray(self.size, dtype=float)
        if sizes.ndim and len(sizes) != nominal.n_states:
            raise InputError(f"There are {len(sizes)} sizes for {nominal.n_states} states. Give one a state.")
        centre, widths = nominal.lower, np.diff(nominal.indptr)
        radius = self._radius(centre, np.repeat(np.where(widths > 1, sizes, 0.0), widths))
        radius += np.where(radius > 0, 2 * ULP * (centre + radius), 0.0)  # so that the ends round outward
        return nominal._replace(lower=np.maximum(centre - radius, 0.0), upper=np.minimum(centre + radius, 1.0))

    @abstractmethod
    def _radius(self, centre: Floats, size: Floats) -> Floats: ...


class Relative(Uncertainty):
    """Each probability p may lie anywhere in [p (1 - size), p (1 + size)]."""

    def _radius(self, centre: Floats, size: Floats) -> Floats:
        return centre * size


class Absolute(Uncertainty):
    """Each probability p that is not 0 may lie anywhere in [p - size, p + size]."""

    def _radius(self, centre: Floats, size: Floats) -> Floats:
        return size

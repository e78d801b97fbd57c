"""Random draws from the rows of a matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from chainbound.arrays import Floats, Ints
from chainbound.kernels import kernel, signed


class Sampler:
    """Draws columns, with the probabilities in a row."""

    def __init__(self, matrix: Any) -> None:
        rows = sparse.csr_array(matrix)
        self._arrays = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data.astype(float)

    def draw(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """One column from each of `rows`."""
        return self.walk(rows, 2, rng)[:, 1].copy()

    def walk(self, starts: Ints, steps: int, rng: np.random.Generator) -> Ints:
        """Starts x steps: paths in which each column drawn is the next row."""
        paths = np.empty((len(starts), steps), np.int64)
        paths[:, :1] = starts[:, None]
        _walk(*self._arrays, rng.random((len(starts), max(steps - 1, 0))), paths)
        return paths


@kernel
def _walk(indptr: Ints, columns: Ints, masses: Floats, uniforms: Floats, paths: Ints) -> None:
    for path in range(len(paths)):
        for step in range(uniforms.shape[1]):
            entry, last = signed(indptr[paths[path, step]]), indptr[paths[path, step] + 1] - 1
            left = uniforms[path, step] - masses[entry]
            while left >= 0 and entry < last:
                entry += 1
                left -= masses[entry]
            paths[path, step + 1] = columns[entry]

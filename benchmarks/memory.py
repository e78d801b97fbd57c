"""Time and peak memory for a large random chain, building it included.

Usage: python benchmarks/memory.py [STATES]
"""

import resource
import sys
import time

import numpy as np

import chainbound as cb
from families import random_sparse

case = random_sparse(np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
chain = cb.Chain.from_matrix(case.matrix, uncertainty=cb.Relative(0.1))
start = time.perf_counter()
bounds = cb.hitting_time(chain, case.goal)
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(f"{case.matrix.nnz:,} edges: {seconds:.1f} s, {peak / 1e9:.2f} GB, error {bounds.error:.0e}")

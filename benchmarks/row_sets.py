"""Each kind of ball beside intervals, on the same matrices: seconds, and the ratio to Relative(0.1)."""

import numpy as np

import chainbound as cb
from families import FAMILIES
from timing import fastest, print_header, print_row

# The last two are about as wide as Relative(0.1). Contamination can undo all progress, so a little goes far.
BALLS = cb.Contamination(0.001), cb.TotalVariation(0.05), cb.KLDivergence(0.005)


def seconds(case, uncertainty):
    """A new chain each time, so that translating its rows for the solver counts too."""
    precise = cb.Chain.from_matrix(case.matrix, labels={"goal": case.goal})
    case.ask(precise.with_uncertainty(uncertainty))  # compiles what is needed
    return fastest(lambda: case.ask(precise.with_uncertainty(uncertainty)))[0]


print_header("Model", "Intervals (s)", *(f"{type(ball).__name__}({ball.size})" for ball in BALLS))
for name, family in FAMILIES.items():
    case = family(np.random.default_rng(0))
    intervals = seconds(case, cb.Relative(0.1))
    print_row(name, f"{intervals:.3g}", *(f"{seconds(case, ball) / intervals:.1f}x" for ball in BALLS))

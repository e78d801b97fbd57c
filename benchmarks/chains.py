"""Interval chains beside Storm's defaults: both sides of each query, loading excluded.

Usage: python benchmarks/chains.py [FILE.drn:LABEL ...]
Each file adds a row for the probability of hitting that label.
"""

import re
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import stormpy

import chainbound as cb
from families import FAMILIES, Case
from timing import fastest, print_header, print_row


def storm_model(chain):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore", category=cb.LossWarning):
        cb.write_chain(chain, path := Path(folder, "model.drn"))
        is_precise = not (chain.lower != chain.upper).nnz
        path.write_text(as_intervals(path.read_text()) if is_precise else path.read_text())
        return stormpy.build_model_from_drn[stormpy.Interval](path)


def as_intervals(drn):
    """So that Storm runs its interval solver on every model."""
    return re.sub(r"(\d) : (.*)", r"\1 : [\2, \2]", drn).replace(": double", ": double-interval")


def compare(name, chain, case):
    """Print one row, and return how many times faster chainbound is."""
    model, modes = storm_model(chain), stormpy.UncertaintyResolutionMode
    limit = f"<={case.within}" if case.within else ""
    [query] = stormpy.parse_properties(f'{"T" if case.question == "time" else "P"}=? [F{limit} "goal"]')
    theirs, results = fastest(
        lambda: [
            stormpy.model_checking(model, query, uncertainty_resolution_mode=mode)
            for mode in (modes.MINIMIZE, modes.MAXIMIZE)
        ]
    )
    case.ask(chain)  # loads the compiled code
    ours, bounds = fastest(lambda: case.ask(chain))
    certified, found = (
        np.r_[bounds.lower, bounds.upper],
        np.array([result.get_value(x) for result in results for x in range(len(chain.states))]),
    )
    error = np.abs(found[certified > 0] / certified[certified > 0] - 1).max()
    print_row(
        name,
        f"{len(chain.states):,}",
        f"{theirs:.3g}",
        f"{error:.0e}",
        f"{ours:.3g}",
        f"{bounds.error:.0e}",
        f"{theirs / ours:.1f}x",
    )
    return theirs / ours


def main():
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.ERR)
    print_header("Model", "States", "Storm (s)", "Storm's error", "chainbound (s)", "Certified error", "Speed-up")
    ratios = []
    for name, family in FAMILIES.items():
        case = family(np.random.default_rng(0))
        chain = cb.Chain.from_matrix(case.matrix, uncertainty=cb.Relative(0.1), labels={"goal": case.goal})
        ratios.append(compare(name, chain, case))
    from_files = []
    for path, _, label in (argument.rpartition(":") for argument in sys.argv[1:]):
        read = cb.read_chain(path)
        chain = cb.Chain.from_intervals(read.lower, read.upper, labels={"goal": read.mask(label)})
        from_files.append(compare(Path(path).stem, chain, Case(read.upper, read.mask(label), "probability")))
    if from_files:
        ratios.append(geometric_mean(from_files))  # the files count as one family
    print(f"\nGeometric mean over {len(ratios)} families: {geometric_mean(ratios):.1f}x. Least: {min(ratios):.1f}x.")


if __name__ == "__main__":
    main()

"""How many times fewer paths `risk_cost` needs than plain sampling, and whether its standard error is honest."""

import sys
from pathlib import Path

import numpy as np

import chainbound as cb
from timing import print_header, print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from rare import CASES, lopsided

HMM = cb.HMM([0.6, 0.4], [[0.9, 0.1], [0.15, 0.85]], [[0.7, 0.3], [0.3, 0.7]])
PATHS, SEEDS = 3200, 30

print_header("exp(risk)", "Steps", "log cost", "Standard error", "Spread over seeds", "Plain paths for each of ours")
for factor, steps in ((1.5, 50), (2, 200), (2, 5000)):
    risk = np.log(factor)
    costs = [cb.risk_cost(HMM, risk=risk, steps=steps, paths=PATHS, seed=seed) for seed in range(SEEDS)]
    logs, error = np.array([c.log_cost for c in costs]), np.sqrt(np.mean([c.standard_error**2 for c in costs]))
    # Plain sampling averages exp(risk * errors), whose second moment is the cost at twice the risk.
    second_moment = cb.risk_cost(HMM, risk=2 * risk, estimator_risk=risk, steps=steps).log_cost
    gap = second_moment - 2 * logs.mean()
    digits = (gap + np.log(-np.expm1(-gap)) - np.log(PATHS * logs.var(ddof=1))) / np.log(10)
    saving = f"{10**digits:.0f}" if digits < 4 else f"1e{digits:.0f}"
    print_row(factor, f"{steps:,}", f"{logs.mean():.2f}", f"{error:.2g}", f"{logs.std(ddof=1):.2g}", saving)

print()
print_header("What decides the cost", "Exact log cost", "Mean estimate", "Standard error", "Within two of those")
for name, case in CASES.items():
    hmm, risk, steps, exact = case()
    costs = [cb.risk_cost(hmm, risk=risk, steps=steps, paths=PATHS, seed=seed) for seed in range(SEEDS)]
    logs, errors = np.array([(c.log_cost, c.standard_error) for c in costs]).T
    covered = np.count_nonzero(np.abs(logs - exact) < 2 * errors)
    print_row(name, f"{exact:.2f}", f"{logs.mean():.2f}", f"{np.median(errors):.2g}", f"{covered} of {SEEDS}")

scores = np.abs([lopsided(seed, steps=14, paths=10_000) for seed in range(200)])
print(f"\nOf {len(scores)} lopsided models, within 2 and 4 standard errors:", (scores < 2).sum(), (scores < 4).sum())

"""The exponential cost of an estimator."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chainbound.arguments.checks import generator, whole_number
from chainbound.display import Table, Tabular
from chainbound.hidden.filtering.losses import checked_loss, checked_risks
from chainbound.hidden.model import HMM
from chainbound.hidden.risk.ensemble import Ensemble
from chainbound.hidden.risk.sampler import group_costs, log_mean_exp
from chainbound.numerics.arrays import Floats
from chainbound.runtime.workers import run_each

_GROUPS, _BATCH_PATHS = 32, 5_000
MAX_STEPS, MAX_PATH_CELLS = 1e8, 2e8


@dataclass(frozen=True, eq=False, repr=False)
class RiskCost(Tabular):
    log_cost: float
    """log E[exp(risk * total loss)]."""
    standard_error: float
    """Of `log_cost`. It is 0 only if that is exact."""
    exact: bool

    def _table(self, brief: bool) -> Table:
        columns = {"log_cost": [self.log_cost], "standard_error": [self.standard_error]}
        return Table(f"Exponential cost, {'exact' if self.exact else 'sampled'}", columns)


def risk_cost(
    hmm: HMM,
    *,
    risk: float,
    steps: int,
    paths: int = 10_000,
    seed: Any = 0,
    loss: ArrayLike | None = None,
    estimator_risk: float | None = None,
    truth: HMM | None = None,
    executor: Executor | None = None,
) -> RiskCost:
    """log E[exp(risk * total loss)] over `steps` observations, for the estimator of `hmm` at that risk.

    `estimator_risk` costs another estimator (0 for MAP), and `truth` lets another model make the data.
    A short horizon is summed exactly. Otherwise observations are drawn from the filter's own prediction,
    which visits the costly paths. Rare states, rare observations and errors keep a share of the paths, in case they
    come to dominate. Groups of paths are resampled when their weights grow uneven.
    An `executor` shares out up to 32 batches of paths, and does not change the result.
    """
    n, steps, rng = len(hmm.states), whole_number(steps, "The number of steps", 0, MAX_STEPS), generator(seed)
    paths = whole_number(paths, "The number of paths", 2 * _GROUPS, MAX_PATH_CELLS // n)
    risk = float(checked_risks(risk, 0))
    acting = risk if estimator_risk is None else float(checked_risks(estimator_risk, 0))
    table = checked_loss(loss, hmm.states)
    ensemble = partial(Ensemble, hmm, acting, truth or hmm, risk, table)
    single = ensemble(1)
    if risk == 0 or steps == 0 or single.can_enumerate(steps):
        log_cost = _enumerated(single, steps) if risk else 0.0
        return RiskCost(log_cost, 0.0, True)

    batches = int(np.clip(2 ** np.floor(np.log2(paths / _BATCH_PATHS)), 2, _GROUPS))
    batch = partial(group_costs, ensemble, _GROUPS // batches, paths // _GROUPS, steps)
    logs = np.concatenate(run_each(batch, rng.spawn(batches), size=paths * n // 10, executor=executor))
    # Paths that all agree do not show that the next one would. It might have one more error, or at most twice the cost.
    unseen = min(np.expm1(min(risk * (1.0 if table is None else np.ptp(table) or 1.0), 1.0)), 1.0) / paths
    return RiskCost(float(log_mean_exp(logs)), max(_standard_error(logs), float(unseen)), False)


def _enumerated(ensemble: Ensemble, steps: int) -> float:
    logs = np.zeros(1)
    for _ in range(steps):
        parents, _, observations = ensemble.branch()
        logs = logs[parents] + sum(ensemble.observe(observations))
    return float(log_mean_exp(logs) + np.log(len(logs)))


def _standard_error(logs: Floats) -> float:
    """For the log of a mean of unbiased estimates.

    Over long horizons these are lognormal, and their sample variance misses the rare large ones. So it is
    at least the lognormal one, with the bias that taking the log then brings.
    """
    spread, groups = float(logs.var(ddof=1)), len(logs)
    lognormal = spread + np.log1p(np.expm1(-spread) * (1 - 1 / groups))
    observed = np.exp(logs - log_mean_exp(logs)).var(ddof=1) / groups
    return float(np.sqrt(max(observed, lognormal + lognormal**2 / 4)))

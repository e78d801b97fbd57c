"""The recursion's step in logs, for weights that plain numbers would lose."""

import numpy as np

from chainbound.hidden.recursion.registers import largest
from chainbound.hidden.recursion.tables import LOG, SAFE, TIE, Dynamics, Likelihoods, Rule, move, tilt_start
from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import signed, subroutine

_LOG_SAFE = float(np.log(SAFE))


@subroutine
def log_step(
    dynamics: Dynamics, rule: Rule, seen: Likelihoods, step: int, state: Floats, decisions: Ints, scratch: Floats
) -> float:
    """One step in logs. Returns the log of what the weights were divided by."""
    n, row = len(state), seen.rows[step]
    logs, weights, ahead, scores = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(n):
        logs[i] = state[i] if state[0] < 0 else np.log(state[i])
    log_scale = weigh_in_logs(logs[:n], seen.logs[row])
    if log_scale == -np.inf:
        return log_scale

    choices = len(rule.log_regrets)
    if choices and not rule.follows:
        for choice in range(choices):
            for i in range(n):
                weights[i] = logs[i] + rule.log_regrets[choice, i]
            scores[choice] = -_log_sum(weights[:n])
        best = largest(scores[:choices], scores)
        decisions[step] = _first_log_at_least(scores[:choices], best - 16 * TIE - 2.0**-50 * min(abs(best), 1e9))
    elif not rule.follows:
        decisions[step] = _first_log_at_least(logs[:n], -16 * TIE - 2.0**-51 * rule.log_unit)
    factors = rule.factors[LOG, tilt_start(decisions[step], n, choices) :]
    log_scale += weigh_in_logs(logs[:n], factors) + rule.log_unit

    for i in range(n):
        weights[i] = np.exp(logs[i]) if logs[i] > 2 * _LOG_SAFE else 0.0
    move(state, weights, dynamics, ahead)
    deep = False
    for j in range(n):
        if ahead[j] < SAFE:
            first, count = signed(dynamics.starts[j]), signed(dynamics.starts[j + 1]) - dynamics.starts[j]
            for k in range(count):
                weights[k] = logs[dynamics.sources[first + k]] + dynamics.masses[LOG, first + k]
            scores[j] = _log_sum(weights[:count])
            deep |= scores[j] > -np.inf
    if not deep:
        for j in range(n):
            state[j] = 0.0 if ahead[j] < SAFE else ahead[j]
        return log_scale
    shift = float(np.ceil(np.log(n))) + 1
    for j in range(n):
        state[j] = (scores[j] if ahead[j] < SAFE else np.log(ahead[j])) - shift
    return log_scale + shift


@subroutine
def weigh_in_logs(logs: Floats, log_factors: Floats) -> float:
    """Multiply by the factors, and divide by the largest result, whose log is returned."""
    common = -np.inf  # taken out first, since an outlier's huge logs would swallow the weights
    for i in range(len(logs)):
        if logs[i] > -np.inf:
            common = max(common, log_factors[i])
    if common == -np.inf:
        return common
    for i in range(len(logs)):
        logs[i] += min(log_factors[i] - common, 0.0)
    peak = largest(logs, logs)
    for i in range(len(logs)):
        logs[i] -= peak
    return common + peak


@subroutine
def _log_sum(logs: Floats) -> float:
    peak, total = largest(logs, logs) if len(logs) else -np.inf, 0.0
    if peak == -np.inf:
        return peak
    for log in logs:
        total += 1.0 if log == peak else np.exp(log - peak) if log > peak - 50 else 0.0
    return peak if total == 1 else float(peak + np.log(total))


@subroutine
def _first_log_at_least(logs: Floats, threshold: float) -> int:
    first = 0
    while logs[first] < threshold:
        first += 1
    return first

"""From log-likelihoods to the plain factors that the recursion multiplies by."""

import math
from collections.abc import Sized

import numpy as np

from chainbound.hidden.recursion.registers import largest, size_for
from chainbound.hidden.recursion.tables import LEAST, Likelihoods
from chainbound.hidden.recursion.wide import exp_rest, nearest_exponent, power_of_two
from chainbound.numerics.arrays import Floats
from chainbound.numerics.kernels import finite_kernel

_LOG_LEAST = math.log(LEAST)


def scaled(logs: Floats) -> Likelihoods:
    seen = Likelihoods(
        np.arange(len(logs)), np.require(logs, float, ["C", "W"]), np.empty(logs.shape), np.empty(len(logs))
    )
    scale(size_for(logs.shape[1], len(logs)), *seen[1:])
    return seen


@finite_kernel
def scale(size: Sized, logs: Floats, plain: Floats, log_peaks: Floats) -> None:
    n, flat_logs, flat = len(size), logs.flat, plain.flat
    for row in range(len(log_peaks)):
        log_peaks[row] = peak = max(largest(size, logs[row]), -1e308)
        for i in range(n):
            flat[row * n + i] = flat_logs[row * n + i] - peak
    for at in range(plain.size):
        log = flat[at] if flat[at] > _LOG_LEAST else _LOG_LEAST
        exponent = nearest_exponent(log)
        flat[at] = exp_rest(log, exponent) * power_of_two(exponent) * (flat[at] > -np.inf)

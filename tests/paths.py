"""Answers for hidden models from the definitions, by listing every path of states."""

from itertools import product

import numpy as np
from scipy.special import logsumexp

import chainbound as cb

M = cb.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]])


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_model(rng, n=3, symbols=3, zeros=0.0):
    def rows(count, width):
        weights = rng.random((count, width)) * (rng.random((count, width)) >= zeros)
        weights[np.arange(count), rng.integers(width, size=count)] += 0.1
        return weights / weights.sum(axis=1, keepdims=True)

    return cb.HMM(rows(1, n)[0], rows(n, n), rows(n, symbols))


def every_path(hmm, logs):
    """All paths of len(logs) steps, and the log of each one's probability jointly with the observations."""
    paths = np.array(list(product(range(len(hmm.states)), repeat=len(logs))))
    moves = log(hmm.transition)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, log(hmm.initial)[paths[:, 0]] + moves + logs[np.arange(len(logs)), paths].sum(axis=1)


def decisions_by_definition(hmm, logs, risk, loss):
    """Each decision minimises E[exp(risk * total loss)], given the earlier ones."""
    decided = []
    for step in range(len(logs)):
        paths, joint = every_path(hmm, logs[: step + 1])
        totals = [loss[paths, [*decided, choice]].sum(axis=1) for choice in range(loss.shape[1])]
        costs = [logsumexp(joint + risk * total) if risk else np.exp(joint - joint.max()) @ total for total in totals]
        decided.append(int(np.argmin(costs)))
    return decided


def filter_in_logs(hmm, logs, risk):
    """The 0-1 recursion in logs alone: decisions, weights and the final log weight."""
    predicted, decided, weights = log(hmm.initial), [], []
    for row in logs:
        state = predicted + row
        decided.append(int(state.argmax()))
        weights.append(np.exp(state - logsumexp(state)))
        state += risk * (np.arange(len(state)) != decided[-1])
        predicted = np.logaddexp.reduce(state[:, None] + log(hmm.transition), axis=0)
    return decided, np.array(weights), logsumexp(predicted)

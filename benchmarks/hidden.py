"""RMAP decisions beside hmmlearn's forward pass and dynamax's filter, in nanoseconds a step.

Usage: python benchmarks/hidden.py [categorical|gaussian]
"""

import copy
import sys

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from hmmlearn import hmm as hmmlearn

import chainbound as cb
from timing import fastest, print_header, print_row

jax.config.update("jax_enable_x64", True)

RISK, SEQUENCES, LENGTH, SYMBOLS = 0.5, 10_000, 50, 8


def models(kind, n, rng):
    """One model for chainbound and for hmmlearn, and its log-likelihoods for dynamax."""
    initial, transition = np.full(n, 1 / n), (np.eye(n) + rng.dirichlet(np.ones(n), n)) / 2
    if kind == "categorical":
        emission, peer = rng.dirichlet(np.ones(SYMBOLS), n), hmmlearn.CategoricalHMM(n, implementation="scaling")
        peer.emissionprob_, table = emission, jnp.log(emission.T)
    else:
        means, variances = rng.normal(0, 2, n), rng.uniform(0.5, 2, n)
        emission, peer = cb.Gaussian(means, variances), hmmlearn.GaussianHMM(n, implementation="scaling")
        peer.n_features, peer.means_, peer.covars_ = 1, means[:, None], variances[:, None]
    peer.startprob_, peer.transmat_ = initial, transition

    def log_likelihoods(y):
        return table[y] if kind == "categorical" else jax.scipy.stats.norm.logpdf(y[:, None], means, variances**0.5)

    return cb.HMM(initial, transition, emission), peer, log_likelihoods


def compare(kind, n, batched):
    hmm, peer, log_likelihoods = models(kind, n, np.random.default_rng(n))
    shape = (SEQUENCES, LENGTH) if batched else (1, 1_000_000 if n <= 32 else 100_000)
    seen = cb.simulate(hmm, shape[1], sequences=shape[0]).observations
    lengths = np.full(shape[0], shape[1])

    def decide(y):
        return hmm_filter(hmm.initial, jnp.asarray(hmm.transition), log_likelihoods(y)).filtered_probs.argmax(axis=1)

    jitted, on_device = jax.jit(jax.vmap(decide) if batched else decide), jnp.asarray(seen.reshape(shape).squeeze())
    assert (np.ravel(jitted(on_device)) == cb.estimate_states(hmm, seen, 0, lengths=lengths)).all()  # compiles both
    calls = (
        lambda: peer.score(seen[:, None], lengths),
        lambda: jitted(on_device).block_until_ready(),
        lambda: cb.estimate_states(hmm, seen, RISK, lengths=lengths),
    )
    first, second, ours = (fastest(call)[0] / len(seen) * 1e9 for call in calls)
    times = (f"{time:,.1f}" if time < 100 else f"{time:,.0f}" for time in (first, second, ours))
    print_row(f"{shape[0]:,} x {shape[1]:,}", n, *times, f"{first / ours:.1f}x", f"{second / ours:.1f}x")


def em_iteration(kind, n):
    hmm, peer, _ = models(kind, n, np.random.default_rng(n))
    seen, iterations = cb.simulate(hmm, 200_000 if n <= 16 else 20_000).observations, 10
    peer.set_params(n_iter=iterations, tol=-np.inf, init_params="")
    calls = (
        lambda: copy.deepcopy(peer).fit(seen[:, None]),
        lambda: cb.fit_hmm(seen, start=hmm, max_iterations=iterations, tolerance=-1),
    )
    calls[1]()
    theirs, ours = (fastest(call)[0] / len(seen) / iterations * 1e9 for call in calls)
    print_row(n, f"{theirs:,.0f}", f"{ours:,.0f}", f"{theirs / ours:.1f}x")


def stream(kind):
    hmm = models(kind, 8, np.random.default_rng(0))[0]
    seen, update = cb.simulate(hmm, 10_000).observations.tolist(), cb.Filter(hmm, RISK).update
    print(f"\nA streaming update of 8 states: {fastest(lambda: [*map(update, seen)])[0] / len(seen) * 1e6:.1f} us")


if __name__ == "__main__":
    kind = sys.argv[1] if sys.argv[1:] else "categorical"
    print_header("Sequences x steps", "States", "hmmlearn", "dynamax", "chainbound", "Over hmmlearn", "Over dynamax")
    for batched in (False, True):
        for n in (2, 4, 8, 16, 64, 256):
            compare(kind, n, batched)
    stream(kind)
    print_header("States", "hmmlearn's EM iteration", "chainbound's", "Speed-up")
    for n in (2, 4, 16, 64, 256):
        em_iteration(kind, n)

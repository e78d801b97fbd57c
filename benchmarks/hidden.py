"""Hidden models beside hmmlearn's fastest mode, and dynamax jitted in float64, in nanoseconds a step."""

import copy
import logging
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as dynamax
from hmmlearn import hmm as hmmlearn

import chainbound as cb
from families import SEED
from timing import Row, fastest, number, summary, warm

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

STEPS = {2: 1_000_000, 5: 500_000, 12: 200_000, 64: 40_000, 256: 10_000}
"""For each number of states."""
RISK, LENGTH, SYMBOLS, ITERATIONS = 0.5, 50, 8, 5
WORKS = "filter", "likelihood", "smoother", "Viterbi", "EM iteration", "simulation"


def hidden():
    """One row has a figure for each number of states."""
    ratios = {"hmmlearn": [], "dynamax": []}
    for kind, batched in product(("categorical", "Gaussian"), (False, True)):
        contests = [Contest(kind, n, batched) for n in STEPS]
        for work in WORKS:
            ours, *theirs = np.transpose([contest.nanoseconds(work) for contest in contests])
            for found, times in zip(ratios.values(), theirs, strict=True):
                found += (times / ours).tolist()
            beside = (f"{peer} {_listed(times / ours)}x" for peer, times in zip(ratios, theirs, strict=True))
            yield Row(f"{work}, {kind}, {'batched' if batched else 'long'}", f"{_listed(ours)} ns", "; ".join(beside))
        hmm = contests[2].hmm
        if batched:
            seen, update = cb.simulate(hmm, 10_000).observations.tolist(), cb.Filter(hmm, RISK).update
            seconds = fastest(lambda: [*map(update, seen)])[0] / len(seen)  # noqa: B023
            yield Row(f"`Filter.update`, {kind}, {len(hmm.states)} states", f"{number(seconds * 1e9)} ns")
    yield summary("hmmlearn", ratios["hmmlearn"])
    yield summary("dynamax", ratios["dynamax"])


class Contest:
    """One model and its observations, in the form that each library takes."""

    def __init__(self, kind, n, batched):
        rng, self.is_gaussian = np.random.default_rng([SEED, n]), kind == "Gaussian"
        initial, transition = np.full(n, 1 / n), (np.eye(n) + rng.dirichlet(np.ones(n), n)) / 2
        if self.is_gaussian:
            means, variances = self.table = np.array([rng.normal(0, 2, n), rng.uniform(0.5, 2, n)])
            emission, peer = cb.Gaussian(means, variances), hmmlearn.GaussianHMM(n)
            peer.n_features, peer.means_, peer.covars_ = 1, means[:, None], variances[:, None]
        else:
            emission, peer = rng.dirichlet(np.ones(SYMBOLS), n), hmmlearn.CategoricalHMM(n)
            peer.emissionprob_, self.table = emission, emission.T
        peer.startprob_, peer.transmat_ = initial, transition
        self.peer = peer.set_params(implementation="scaling", n_iter=ITERATIONS, tol=-np.inf, init_params="")
        self.hmm, self.batched = cb.HMM(initial, transition, emission), batched
        self.shape = (STEPS[n] // LENGTH, LENGTH) if batched else (1, STEPS[n])
        self.seen = cb.simulate(self.hmm, self.shape[1], sequences=self.shape[0]).observations

    def nanoseconds(self, work):
        """A step, in chainbound, hmmlearn and dynamax."""
        at, steps = WORKS.index(work), len(self.seen)
        rounds, share = ITERATIONS if work == "EM iteration" else 1, 20 if work == "simulation" else 1
        ours, result = warm(self._ours()[at], 0.25)
        first = fastest(self._hmmlearn(share)[at], 0.25)[0] * share
        second, theirs = warm(self._dynamax(at), 0.25)
        if work in ("likelihood", "smoother"):
            np.testing.assert_allclose(np.sum(theirs) if at == 1 else theirs.reshape(steps, -1), result, 1e-6, 1e-6)
        return np.array([ours / rounds, first / rounds, second]) / steps * 1e9

    def _ours(self):
        hmm, seen, (sequences, length) = self.hmm, self.seen, self.shape
        lengths = np.full(sequences, length)
        return (
            lambda: cb.estimate_states(hmm, seen, RISK, lengths=lengths),
            lambda: cb.log_likelihood(hmm, seen, lengths),
            lambda: cb.smooth(hmm, seen, lengths),
            lambda: cb.viterbi(hmm, seen, lengths),
            lambda: cb.fit_hmm(seen, lengths=lengths, start=hmm, max_iterations=ITERATIONS, tolerance=-1),
            lambda: cb.simulate(hmm, length, sequences=sequences),
        )

    def _hmmlearn(self, share):
        """It has no filter, so its forward pass stands for one. It samples in Python, so only a share is drawn."""
        peer, seen, lengths = self.peer, self.seen[:, None], np.full(*self.shape)
        drawn = lengths[::share] if self.batched else lengths // share
        return (
            lambda: peer.score(seen, lengths),
            lambda: peer.score(seen, lengths),
            lambda: peer.predict_proba(seen, lengths),
            lambda: peer.decode(seen, lengths),
            lambda: copy.deepcopy(peer).fit(seen, lengths),
            lambda: [peer.sample(length) for length in drawn],
        )

    def _dynamax(self, at):
        """Its functions on log-likelihoods, which are faster than its model classes."""
        initial, transition, table = map(jnp.asarray, (self.hmm.initial, self.hmm.transition, self.table))

        def run(function, y, **options):
            if self.is_gaussian:
                logs = jax.scipy.stats.norm.logpdf(y[:, None], table[0], table[1] ** 0.5)
            return function(initial, transition, logs if self.is_gaussian else jnp.log(table)[y], **options)

        def statistics(y):
            found = run(dynamax.hmm_two_filter_smoother, y)
            features = y[:, None] ** jnp.arange(3) if self.is_gaussian else jax.nn.one_hot(y, SYMBOLS)
            return found.marginal_loglik, found.initial_probs, found.trans_probs, features.T @ found.smoothed_probs

        one = (
            lambda y: run(dynamax.hmm_filter, y).filtered_probs.argmax(axis=1),
            lambda y: run(dynamax.hmm_filter, y).marginal_loglik,
            lambda y: run(dynamax.hmm_two_filter_smoother, y).smoothed_probs,
            lambda y: run(dynamax.hmm_posterior_mode, y),
            statistics,
            self._sampler(initial, transition, table) if WORKS[at] == "simulation" else None,
        )[at]
        given = jax.random.split(jax.random.PRNGKey(0), self.shape[0]) if at == 5 else self.seen.reshape(self.shape)
        jitted, given = (
            jax.jit(jax.vmap(one) if self.batched else one),
            jnp.asarray(given if self.batched else given[0]),
        )
        return lambda: jax.block_until_ready(jitted(given))

    def _sampler(self, initial, transition, table):
        if self.is_gaussian:
            model = dynamax.DiagonalGaussianHMM(len(initial), 1)
            emission = {"emission_means": table[0, :, None], "emission_scale_diags": table[1, :, None] ** 0.5}
        else:
            model, emission = dynamax.CategoricalHMM(len(initial), 1, SYMBOLS), {"emission_probs": table.T[:, None]}
        parameters = model.initialize(initial_probs=initial, transition_matrix=transition, **emission)[0]
        return lambda key: model.sample(parameters, key, self.shape[1])


def _listed(values):
    return " / ".join(map(number, values))

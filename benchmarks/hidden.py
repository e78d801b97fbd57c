"""Hidden models beside hmmlearn's fastest mode, and dynamax jitted in float64, in nanoseconds a step."""

import copy
import logging
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as dynamax
from hmmlearn import hmm as hmmlearn

import chainbound as cb
from families import SEED
from timing import Row, fastest, in_turn, number, summary, timer_of

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

STEPS = {2: 1_000_000, 5: 500_000, 12: 200_000, 64: 40_000, 256: 10_000}
"""For each number of states."""
RISK, LENGTH, SYMBOLS, ITERATIONS = 0.5, 50, 8, 5
WORKS = "filter", "likelihood", "smoother", "Viterbi", "EM iteration", "simulation"
STAGES, LIFE, WEAR_STEPS = (3, 8, 24), 200, 100_000
FEATURES = (1, "diag"), (5, "diag"), (5, "full"), (20, "diag"), (20, "full")
DATA = Path(__file__).parents[2] / "shared" / "data"


def hidden():
    """One row has a figure for each number of states."""
    ratios = {"hmmlearn": [], "dynamax": []}
    for kind, batched in product(("categorical", "Gaussian"), (False, True)):
        contests = [_simulated(_dense(kind, n), STEPS[n], LENGTH if batched else None) for n in STEPS]
        yield from _rows(f"{kind}, {'batched' if batched else 'long'}", contests, WORKS, ratios)
        hmm = contests[2].hmm
        if batched:
            seen, update = cb.simulate(hmm, 10_000).observations.tolist(), cb.Filter(hmm, RISK).update
            seconds = fastest(lambda: [*map(update, seen)])[0] / len(seen)  # noqa: B023
            yield Row(f"`Filter.update`, {kind}, {len(hmm.states)} states", f"{number(seconds * 1e9)} ns")
    yield from (summary(*each) for each in ratios.items())


def wear_out():
    """One row has a figure for each number of stages."""
    ratios = {"hmmlearn": [], "dynamax": []}
    for (width, covariance), length in product(FEATURES, (LIFE, None)):
        models = (_wearing(n, width, covariance, length or WEAR_STEPS) for n in STAGES)
        contests = [_simulated(hmm, WEAR_STEPS, length, covariance) for hmm in models]
        yield from _rows(f"{width} {covariance}, {'batched' if length else 'long'}", contests, WORKS[:-1], ratios)
    yield from (summary(*each) for each in ratios.items())


def hidden_shapes():
    """Sparse models, vectors, and real data under the models that are fitted to them."""
    ratios = {"hmmlearn": [], "dynamax": []}
    yield from _rows("sparse", [_simulated(_sparse(n), 10_000) for n in (64, 256)], WORKS[:-1], ratios)
    for covariance in ("diag", "full"):
        contests = [_simulated(_vectors(width, covariance), 50_000, None, covariance) for width in (3, 20)]
        yield from _rows(f"vectors, {covariance}", contests, WORKS[:-1], ratios)
    if DATA.is_dir():
        yield from _rows("real", [_occupancy(), _engines()], WORKS[:-1], ratios)
    yield from (summary(*each) for each in ratios.items())


def _rows(case, contests, works, ratios):
    for work in works:
        ours, *theirs = np.transpose([contest.nanoseconds(work) for contest in contests])
        for found, times in zip(ratios.values(), theirs, strict=True):
            found += (times / ours).tolist()
        beside = (f"{peer} {_listed(times / ours)}x" for peer, times in zip(ratios, theirs, strict=True))
        yield Row(f"{work}, {case}", f"{_listed(ours)} ns", "; ".join(beside))


def _dense(kind, n):
    rng = np.random.default_rng([SEED, n])
    initial, transition = np.full(n, 1 / n), (np.eye(n) + rng.dirichlet(np.ones(n), n)) / 2
    if kind == "Gaussian":
        return cb.HMM(initial, transition, cb.Gaussian(rng.normal(0, 2, n), rng.uniform(0.5, 2, n)))
    return cb.HMM(initial, transition, rng.dirichlet(np.ones(SYMBOLS), n))


def _sparse(n):
    """A state stays, goes to the next, or to one of two others."""
    rng, moves = np.random.default_rng([SEED, n]), 3 * np.eye(n) + np.roll(np.eye(n), 1, axis=1)
    moves += sum(np.eye(n)[rng.integers(n, size=n)] for _ in range(2))
    return cb.HMM(np.full(n, 1 / n), moves / 6, _dense("Gaussian", n).emission)


def _vectors(width, covariance, n=5):
    means = np.random.default_rng([SEED, width]).normal(0, 1, (n, width))
    return _dense("Gaussian", n).with_emission(_correlated(means, covariance))


def _wearing(n, width, covariance, life):
    """Each feature drifts by about one deviation a stage, and most sequences come to the last stage."""
    moves = np.eye(n) + 1.2 * n / life * (np.eye(n, k=1) - np.diag(np.arange(n) < n - 1))
    means = np.arange(n)[:, None] * np.random.default_rng([SEED, width]).uniform(0.5, 1.5, width)
    return cb.HMM(np.eye(n)[0], moves, _correlated(means, covariance))


def _correlated(means, covariance):
    n, width = means.shape
    return cb.Gaussian(means, np.ones((n, width)) if covariance == "diag" else [0.8 * np.eye(width) + 0.2] * n)


def _simulated(hmm, steps, length=None, covariance="diag"):
    lengths = np.full(steps // length, length) if length else np.array([steps])
    return Contest(hmm, cb.simulate(hmm, lengths[0], sequences=len(lengths)).observations, lengths, covariance)


def _occupancy():
    table = np.loadtxt(DATA / "occupancy_train.csv", delimiter=",", skiprows=1, usecols=range(2, 8))
    seen = table[:, :4].copy()
    return Contest(cb.fit_hmm(seen, emission="gaussian", true_states=table[:, -1]).hmm, seen, [len(seen)], "full")


def _engines():
    table = np.loadtxt(DATA / "engines_train.txt.xz")
    seen, lengths = table[:, 5:].compress(np.ptp(table[:, 5:], axis=0) > 0, 1), np.unique_counts(table[:, 0]).counts
    options = {"structure": "left-to-right", "covariance": "diag", "lengths": lengths, "restarts": 3}
    return Contest(cb.fit_hmm(seen, n_states=8, emission="gaussian", **options).hmm, seen, lengths, "diag")


class Contest:
    """One model and its observations, in the form that each library takes."""

    def __init__(self, hmm, seen, lengths, covariance):
        self.hmm, self.seen, self.lengths, self.covariance = hmm, seen, np.asarray(lengths), covariance
        n, emission = len(hmm.states), hmm.emission
        self.is_gaussian, self.batched = isinstance(emission, cb.Gaussian), len(lengths) > 1
        if self.is_gaussian:
            peer, means = hmmlearn.GaussianHMM(n, covariance), emission.means.reshape(n, -1)
            spreads = emission.covariances if covariance == "full" else emission.covariances.reshape(n, -1)
            peer.n_features, peer.means_, peer.covars_, self.tables = emission.width, means, spreads, (means, spreads)
        else:
            peer = hmmlearn.CategoricalHMM(n)
            peer.emissionprob_, self.tables = emission.matrix, (emission.matrix.T,)
        peer.startprob_, peer.transmat_ = hmm.initial, hmm.transition
        self.peer = peer.set_params(implementation="scaling", n_iter=ITERATIONS, tol=-np.inf, init_params="")
        self.is_real_step = np.arange(self.lengths.max()) < self.lengths[:, None]

    def nanoseconds(self, work):
        """A step, in chainbound, hmmlearn and dynamax."""
        at, steps = WORKS.index(work), len(self.seen)
        rounds, share = ITERATIONS if work == "EM iteration" else 1, 20 if work == "simulation" else 1
        calls = [self._ours()[at], self._hmmlearn(self.peer, share)[at], self._dynamax(at)]
        try:
            reference = calls[1]()
        except ValueError:  # it underflowed, so only its logs give an answer
            calls[1] = self._hmmlearn(copy.deepcopy(self.peer).set_params(implementation="log"), share)[at]
            reference = calls[1]() if work in ("likelihood", "smoother") else None
        result, theirs = calls[0](), calls[2]()
        ours, first, second = in_turn(*map(timer_of, calls), seconds=0.07, turns=3)
        if work in ("likelihood", "smoother"):
            np.testing.assert_allclose(reference, result, 1e-6, 1e-6)
            if self.is_real_step.all() and self.hmm.transition.all():  # dynamax floors the weights of the others
                np.testing.assert_allclose(np.sum(theirs) if at == 1 else theirs.reshape(steps, -1), result, 1e-6, 1e-6)
        return np.array([ours / rounds, first * share / rounds, second]) / steps * 1e9

    def _ours(self):
        hmm, seen, lengths = self.hmm, self.seen, self.lengths
        options = {"covariance": self.covariance} if self.is_gaussian else {}
        return (
            lambda: cb.estimate_states(hmm, seen, RISK, lengths=lengths),
            lambda: cb.log_likelihood(hmm, seen, lengths),
            lambda: cb.smooth(hmm, seen, lengths),
            lambda: cb.viterbi(hmm, seen, lengths),
            lambda: cb.fit_hmm(seen, lengths=lengths, start=hmm, max_iterations=ITERATIONS, tolerance=-1, **options),
            lambda: cb.simulate(hmm, lengths[0], sequences=len(lengths)),
        )

    def _hmmlearn(self, peer, share):
        """It has no filter, so its forward pass stands for one. It samples in Python, so only a share is drawn."""
        seen, lengths = self.seen.reshape(len(self.seen), -1), self.lengths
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
        """Its functions on log-likelihoods, which are faster than its model classes. Short sequences are padded."""
        initial, transition, *tables = map(jnp.asarray, (self.hmm.initial, self.hmm.transition, *self.tables))

        def run(function, y):
            return function(initial, transition, self._log_likelihoods(y, *tables))

        def statistics(y):
            found = run(dynamax.hmm_two_filter_smoother, y)
            moments = self._features(y).T @ found.smoothed_probs
            return found.marginal_loglik, found.initial_probs, found.trans_probs, moments

        one = (
            lambda y: run(dynamax.hmm_filter, y).filtered_probs.argmax(axis=1),
            lambda y: run(dynamax.hmm_filter, y).marginal_loglik,
            lambda y: run(dynamax.hmm_two_filter_smoother, y).smoothed_probs,
            lambda y: run(dynamax.hmm_posterior_mode, y),
            statistics,
            self._sampler(initial, transition, *tables) if WORKS[at] == "simulation" else None,
        )[at]
        seen = self.seen.reshape(len(self.seen), -1) if self.is_gaussian else self.seen
        padded = seen[self.is_real_step.cumsum().reshape(self.is_real_step.shape) - 1]
        given = jax.random.split(jax.random.PRNGKey(0), len(self.lengths)) if at == 5 else padded
        jitted = jax.jit(jax.vmap(one) if self.batched else one)
        given = jnp.asarray(given if self.batched else given[0])
        return lambda: jax.block_until_ready(jitted(given))

    def _log_likelihoods(self, y, table, spreads=None):
        if not self.is_gaussian:
            return jnp.log(table)[y]
        if self.covariance == "diag":
            return jax.scipy.stats.norm.logpdf(y[:, None], table, spreads**0.5).sum(axis=2)
        roots = jnp.linalg.cholesky(spreads)
        whitened = jnp.einsum("sab,tsb->tsa", jnp.linalg.inv(roots), y[:, None] - table)
        constants = jnp.log(jnp.diagonal(roots, axis1=1, axis2=2) * (2 * jnp.pi) ** 0.5).sum(axis=1)
        return -(whitened**2).sum(axis=2) / 2 - constants

    def _features(self, y):
        if not self.is_gaussian:
            return jax.nn.one_hot(y, SYMBOLS)
        squares = y**2 if self.covariance == "diag" else (y[:, :, None] * y[:, None]).reshape(len(y), -1)
        return jnp.hstack([jnp.ones((len(y), 1)), y, squares])

    def _sampler(self, initial, transition, table, spreads=None):
        if self.is_gaussian:
            model = dynamax.DiagonalGaussianHMM(len(initial), 1)
            emission = {"emission_means": table, "emission_scale_diags": spreads**0.5}
        else:
            model, emission = dynamax.CategoricalHMM(len(initial), 1, SYMBOLS), {"emission_probs": table.T[:, None]}
        parameters = model.initialize(initial_probs=initial, transition_matrix=transition, **emission)[0]
        return lambda key: model.sample(parameters, key, int(self.lengths[0]))


def _listed(values):
    return " / ".join(map(number, values))

"""Structures, covariances, mixtures, fixed parts, and the choice of the number of states."""

import json

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as hmmlearn
from scipy import stats

import chainbound as cb
from paths import M

MEANS, FULL = np.array([[0.0, 0], [3, 1]]), np.array([[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 2]]])
MIXTURE = cb.GaussianMixture([[0.3, 0.7], [0.5, 0.5]], [[-6, 2], [-2, 6]], [[0.5, 1], [1, 0.3]])
PLANES = cb.GaussianMixture(MIXTURE.weights, [MEANS, MEANS + 4], [FULL, FULL[::-1]])
PATTERNS = {
    "left-to-right": "1100 0110 0011 0001",
    "left-to-right:2": "1110 0111 0011 0001",
    "progressive": "1111 0111 0011 0001",
    "birth-death": "1100 1110 0111 0011",
    "cycle": "1100 0110 0011 1001",
}


def peer_of(kind, *arguments, fields, **options):
    peer = kind(2, *arguments, init_params="", **options)
    for name, value in {"startprob_": M.initial, "transmat_": M.transition, **fields}.items():
        setattr(peer, name, np.array(value))
    return peer


@pytest.mark.parametrize(("name", "as_matrix"), [*((name, False) for name in PATTERNS), ("cycle", True)])
def test_a_structure_keeps_its_zeros_and_counts_only_the_rest(name, as_matrix):
    allowed = np.array([list(map(int, row)) for row in PATTERNS[name].split()])
    moves = allowed + 12 * np.eye(4)
    truth = cb.HMM([1, 0, 0, 0], moves / moves.sum(axis=1, keepdims=True), cb.Gaussian([10, 0, 15, 5], 1))
    seen, structure = cb.simulate(truth, 60, sequences=10).observations, allowed if as_matrix else name
    fit = cb.fit_hmm(np.split(seen, 10), n_states=4, emission="gaussian", structure=structure, restarts=4)
    assert (fit.hmm.transition > 0).tolist() == (allowed > 0).tolist()
    assert fit.n_parameters == 3 + allowed.sum() - 4 + 8
    assert 0 < fit.log_likelihood - cb.log_likelihood(truth, seen, [60] * 10) < 20


def test_true_states_take_the_order_that_the_structure_needs():
    options = {"emission": "poisson", "structure": "left-to-right"}
    fit = cb.fit_hmm([[0, 1, 4, 9], [3, 8]], true_states=[["new", "new", "worn", "bad"], ["worn", "bad"]], **options)
    assert fit.hmm.states == ("new", "worn", "bad")
    assert fit.hmm.emission.rates.tolist() == [0.5, 3.5, 8.5]


@pytest.mark.parametrize(
    ("covariance", "stored", "given", "count"),
    [("diag", [[1, 1], [1, 2]], [[1, 1], [1, 2]], 11), ("tied", FULL[0], FULL[[0, 0]], 10), ("full", FULL, FULL, 13)],
)
def test_covariances_agree_with_hmmlearn(covariance, stored, given, count):
    seen, fields = cb.simulate(M.with_emission(cb.Gaussian(MEANS, FULL)), 700).observations, {"means_": MEANS}
    options = {"n_iter": 3, "covars_prior": 0, "covars_weight": 0, "fields": fields | {"covars_": stored}}
    peer = peer_of(hmmlearn.GaussianHMM, covariance, **options).fit(seen)
    fit = cb.fit_hmm(seen, start=M.with_emission(cb.Gaussian(MEANS, given)), covariance=covariance, max_iterations=3)
    assert fit.most_likely.emission.means == pytest.approx(peer.means_)
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(peer.score(seen)), count)


@pytest.mark.parametrize("width", [2, 7])
def test_densities_of_vectors_agree_with_scipy(width):
    rng = np.random.default_rng(0)
    means, roots, seen = rng.normal(size=(3, width)), rng.normal(size=(3, width, 20)), rng.normal(size=(300, width))
    for covariances in (roots @ roots.mT, roots @ roots.mT * np.eye(width)):
        expected = [stats.multivariate_normal(*each).logpdf(seen) for each in zip(means, covariances, strict=True)]
        assert cb.Gaussian(means, covariances).log_likelihoods(seen) == pytest.approx(np.transpose(expected))


@pytest.mark.parametrize(
    ("covariance", "stored"),
    [("full", PLANES.covariances), ("tied", FULL), ("diag", [MEANS + 1, MEANS + 2]), ("spherical", [[1, 2], [3, 4]])],
)
def test_mixtures_come_from_hmmlearn_and_go_to_files(covariance, stored, tmp_path):
    fields = {"weights_": PLANES.weights, "means_": PLANES.means, "covars_": stored}
    peer = peer_of(hmmlearn.GMMHMM, 2, covariance_type=covariance, fields=fields)
    cb.write_hmm(cb.HMM.from_hmmlearn(peer), tmp_path / "m.json")
    seen = cb.simulate(hmm := cb.read_hmm(tmp_path / "m.json"), 50).observations
    assert cb.log_likelihood(hmm, seen) == pytest.approx(peer.score(seen))
    assert list(map(cb.Filter(hmm).update, seen)) == cb.estimate_states(hmm, seen).tolist()


def test_a_mixture_moves_as_in_hmmlearn():
    seen = cb.simulate(M.with_emission(PLANES), 500).observations
    fields = {"weights_": PLANES.weights, "means_": PLANES.means, "covars_": PLANES.covariances}
    peer = peer_of(hmmlearn.GMMHMM, 2, covariance_type="full", n_iter=1, fields=fields).fit(seen)
    fitted = cb.fit_hmm(seen, start=M.with_emission(PLANES), max_iterations=1).most_likely.emission
    assert fitted.weights == pytest.approx(peer.weights_)
    assert fitted.means == pytest.approx(peer.means_)


@pytest.mark.parametrize("is_known", [True, False])
def test_a_mixture_is_found_though_its_states_interleave(is_known):
    states, seen = cb.simulate(truth := M.with_emission(MIXTURE), 1000)
    seen[::10] = np.nan
    options = {"true_states": states if is_known else None, "restarts": 6, "tolerance": 1e-6}
    fit = cb.fit_hmm(seen, n_states=2, emission="gaussian", components=2, **options)
    assert (fit.converged, fit.n_parameters) == (True, 13)
    assert 0 < fit.log_likelihood - cb.log_likelihood(truth, seen) < 15


@pytest.mark.parametrize(
    ("fixed", "free", "count"),
    [
        ("transition", "smc", 11),
        (["initial", "transition"], "mc", 10),
        ("covariances", "stm", 7),
        ("emission", "st", 3),
    ],
)
def test_fixed_parts_stay_and_the_rest_moves_as_in_hmmlearn(fixed, free, count):
    seen, start = cb.simulate(M.with_emission(cb.Gaussian(MEANS + 0.5, 2)), 400).observations, cb.Gaussian(MEANS, FULL)
    options = {"n_iter": 3, "covars_prior": 0, "covars_weight": 0, "fields": {"means_": MEANS, "covars_": FULL}}
    peer = peer_of(hmmlearn.GaussianHMM, "full", params=free, **options).fit(seen)
    fit = cb.fit_hmm(seen, start=M.with_emission(start), fixed=fixed, max_iterations=3)
    assert (fit.log_likelihood, fit.n_parameters) == (pytest.approx(peer.score(seen)), count)
    parts = [{"s": [*hmm.initial], "t": hmm.transition.tolist()} for hmm in (fit.hmm, M)]
    assert all(parts[0][part] == parts[1][part] for part in set("st") - set(free))


def test_a_variance_is_taken_about_a_mean_that_is_fixed():
    fit = cb.fit_hmm([1, 2, 3, 6], start=cb.HMM([1], [[1]], cb.Gaussian([1], 1)), fixed="means")
    assert (fit.hmm.emission, fit.n_parameters) == (cb.Gaussian([1], [7.5]), 1)


def test_the_zeros_of_a_start_are_structure():
    start = cb.HMM([1, 0], [[0.9, 0.1], [0, 1]], [[0.5, 0.5, 0], [0.2, 0.3, 0.5]])
    fit = cb.fit_hmm([0, 0, 0, 2, 2], start=start)
    assert (fit.hmm.initial[1], fit.hmm.transition[1, 0], fit.n_parameters) == (0, 0, 4)
    assert (fit.hmm.emission.matrix > 0).tolist() == (start.emission.matrix > 0).tolist()


def test_frames_in_a_list_are_aligned_by_name():
    frame = pd.DataFrame(cb.simulate(M.with_emission(cb.Gaussian(MEANS, 1)), 80).observations, columns=["a", "b"])
    options = {"n_states": 2, "emission": "gaussian", "restarts": 1}
    fit = cb.fit_hmm([frame[:30], frame[30:][["b", "a"]]], **options)
    assert fit.hmm == cb.fit_hmm(frame, lengths=[30, 50], **options).hmm


@pytest.mark.parametrize("sequences", [1, 10])
def test_held_out_likelihood_finds_the_number_of_states(sequences):
    truth = cb.HMM([1, 0, 0], 0.85 * np.eye(3) + 0.05, cb.Poisson([1, 8, 25]))
    seen = cb.simulate(truth, 500 // sequences, sequences=sequences).observations
    fit = cb.fit_hmm(np.split(seen, sequences), n_states=range(1, 5), emission="poisson", restarts=3)
    assert (len(fit.hmm.states), list(fit.held_out)) == (3, [1, 2, 3, 4])
    folds = seen.reshape(2, 5, 50).swapaxes(0, 1)  # the same in stretches and in sequences
    alone = sum(stats.poisson(np.delete(folds, at, 0).mean()).logpmf(folds[at]).sum() for at in range(5))
    assert fit.held_out[1] == pytest.approx(alone)


def test_the_command_shows_draws_and_refits_the_model(run, examples, tmp_path):
    data, model = (examples / "pump_readings.csv", "--column", "vibration"), tmp_path / "m.json"
    options = "--emission", "gaussian", "--structure", "left-to-right", "--restarts", "2"
    result = run("fit", *data, *options, "--states", "1:2", "--save", model, "--plot", tmp_path / "m.svg")
    assert result.stdout.endswith(f"\n{cb.read_hmm(model)!r}\n")
    assert "held_out" in result.stdout
    assert "vibration" in (tmp_path / "m.svg").read_text()
    again = json.loads(run("fit", *data, "--start", model, "--fixed", "means", "--format", "json").stdout)
    assert [row["mean"] for row in again["model"]] == cb.read_hmm(model).emission.means.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structure": "ring"}, "'ring'. Give one of"),
        ({"structure": "full:2"}, "longest move"),
        ({"structure": np.eye(3)}, "Give 2 x 2"),
        ({"structure": [[1, 1], [0, 0]]}, "Row 1"),
        ({"structure": "left-to-right", "true_states": [0, 1, 0, 1]}, "which the structure rules out"),
        ({"covariance": "spherical"}, "'spherical'"),
        ({"emission": "poisson", "covariance": "diag"}, "for Gaussian emissions"),
        ({"components": 0}, "components is 0"),
        ({"fixed": "means"}, "a model to start from"),
        ({"start": M, "fixed": "means"}, "no part 'means'"),
        ({"start": M, "structure": "cycle"}, "The start gives the structure"),
        ({"n_states": range(2, 10**12)}, "is 2001"),
        ({"n_states": []}, "at least one number"),
        ({"n_states": [1, 2]}, "too few to hold some out"),
        ({"ends_in": ["a", "b"]}, "one name"),
        ({"ends_in": 1}, "a name of its own"),
        ({"ends_in": "end", "structure": np.eye(3)}, "Sequence 0 ends after 4 steps"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.fit_hmm([0, 1, 1, 0], **{"n_states": 2, "emission": "gaussian"} | options)

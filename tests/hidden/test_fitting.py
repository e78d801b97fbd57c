import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn
from scipy.special import logsumexp

import chainbound as cb
from paths import M, every_path, random_model

PLANE = cb.Gaussian([[0, 0], [3, 1]], [[[1, 0.8], [0.8, 1]], [[1, -0.5], [-0.5, 2]]])


def test_h9_running_out_of_iterations_is_not_convergence():
    seen = cb.simulate(M, 200).observations
    assert not cb.fit_hmm(seen, n_states=2, emission="categorical", max_iterations=1, tolerance=1e-12).converged


def test_h10_a_row_without_data_stays_a_distribution():
    fitted = cb.fit_hmm([0, 0, 1], start=M.with_emission(np.eye(2)), max_iterations=1).most_likely
    assert fitted.transition == pytest.approx(np.array([[0.5, 0.5], [0.1, 0.9]]))


def test_h11_known_states():
    fit = cb.fit_hmm([0, 1, 1, 1, 0], emission="categorical", true_states=[0, 0, 1, 1, 0])
    assert fit.most_likely.transition.tolist() == [[0.5, 0.5], [0.5, 0.5]]
    assert fit.most_likely.emission.matrix == pytest.approx(np.array([[2 / 3, 1 / 3], [0, 1]]))
    assert fit.hmm.emission.matrix == pytest.approx(np.array([[2.5 / 4, 1.5 / 4], [0.5 / 3, 2.5 / 3]]))
    assert (fit.aic, fit.bic) == pytest.approx(np.array([10, 5 * np.log(5)]) - 2 * fit.log_likelihood)


@pytest.mark.parametrize("seed", range(8))
def test_one_iteration_follows_from_every_path(seed):
    rng = np.random.default_rng(seed)
    hmm = random_model(rng, zeros=0.4).with_emission(cb.Poisson([1, 5, 9] if seed % 2 else [10, 400, 900]))
    seen = rng.choice(hmm.emission.rates, 6)
    paths, joint = every_path(hmm, hmm.emission.log_likelihoods(seen))
    moves = np.zeros((3, 3))
    np.add.at(moves, (paths[:, :-1], paths[:, 1:]), np.exp(joint - logsumexp(joint))[:, None])
    used = moves.sum(axis=1) > 1e-90
    fitted = cb.fit_hmm(seen, start=hmm, max_iterations=1).most_likely.transition
    assert fitted[used] == pytest.approx(moves[used] / moves[used].sum(axis=1, keepdims=True), abs=1e-9)


def test_iterations_agree_with_hmmlearn_over_many_sequences():
    hmm, lengths = M.with_emission(PLANE), [40_000, 1, 29_999]
    seen = cb.simulate(hmm, sum(lengths)).observations
    peer = hmmlearn.GaussianHMM(
        2, "full", n_iter=2, init_params="", covars_prior=0, covars_weight=0, implementation="scaling"
    )
    peer.startprob_, peer.transmat_, peer.means_, peer.covars_ = (
        hmm.initial,
        hmm.transition,
        PLANE.means,
        PLANE.covariances,
    )
    peer.fit(seen, lengths)
    fitted = cb.fit_hmm(seen, start=hmm, lengths=lengths, max_iterations=2).most_likely
    assert fitted.transition == pytest.approx(peer.transmat_)
    assert fitted.initial == pytest.approx(peer.startprob_)
    assert fitted.emission.covariances == pytest.approx(peer.covars_, rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "emission"),
    [
        ("categorical", cb.Categorical(M.emission.matrix, ["dry", "wet"])),
        ("gaussian", cb.Gaussian([1e6, 1e6 + 3], 1)),
        ("gaussian", PLANE),
        ("poisson", cb.Poisson([1, 6])),
    ],
)
def test_a_fit_with_gaps_beats_the_true_model(kind, emission):
    truth = M.with_emission(emission)
    seen = cb.simulate(truth, 300, sequences=4).observations.astype(object)
    seen[np.random.default_rng(0).random(seen.shape) < 0.2] = None
    fit = cb.fit_hmm(seen, n_states=2, emission=kind, lengths=[300] * 4, restarts=5)
    assert fit.converged
    assert 0 < fit.log_likelihood - cb.log_likelihood(truth, seen, [300] * 4) < 15


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("states", "published"), [(2, 341.8787), (3, 328.5275)])
def test_earthquakes(shared, states, published, seed):
    counts = np.loadtxt(shared / "data/earthquakes.csv", delimiter=",", skiprows=1, usecols=1)
    fit = cb.fit_hmm(counts, n_states=states, emission="poisson", seed=seed)
    assert (fit.converged, -fit.log_likelihood) == (True, pytest.approx(published, abs=1e-4))


def test_fitting_and_filtering_from_the_command_line(run, write, tmp_path):
    data = write("sky,season\nsun,dry\nsun,dry\nrain,wet\nrain,wet\nsun,wet\n")
    run("fit", data, "--emission", "categorical", "--truth", "season", "--save", tmp_path / "m.json")
    assert run("filter", tmp_path / "m.json", input="sun\nrain\n").stdout.split()[1:] == ["0,dry", "1,wet"]


@pytest.mark.parametrize(
    ("seen", "options", "message"),
    [
        ([1, 1, 1], {"n_states": 2, "emission": "gaussian"}, "never varies"),
        ([None], {"n_states": 2, "emission": "poisson"}, "no observation"),
        ([1, 2], {"emission": "poisson"}, "n_states is None"),
        ([1, 2], {"n_states": 2, "emission": "normal"}, "'normal'"),
    ],
)
def test_bad_input_is_named(seen, options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.fit_hmm(seen, **options)

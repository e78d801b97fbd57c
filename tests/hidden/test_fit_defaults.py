"""What a fit must get right without being asked."""

import numpy as np
import pytest

import chainbound as cb

DAY = np.repeat([0, 1, 0, 1, 0, 1], 100)


def errors(hmm, seen, truth):
    return int(np.count_nonzero(cb.estimate_states(hmm, seen) != truth))


def noisy(levels, deviations, states=DAY, seed=0):
    return np.random.default_rng(seed).normal(np.array(levels)[states], np.array(deviations)[states])


def in_turn(emission, stay=0.95):
    n = emission.n_states
    return cb.HMM(np.full(n, 1 / n), stay * np.eye(n) + (1 - stay) * np.roll(np.eye(n), 1, axis=1), emission)


def test_f48_each_mode_of_an_appliance_keeps_its_own_variance(shared, run, tmp_path):
    path, model = shared / "faults/watts.csv", tmp_path / "m.json"
    run("fit", path, "--column", "watts", "--truth", "mode", "--emission", "gaussian", "--save", model)
    hmm, (watts, modes) = cb.read_hmm(model), np.loadtxt(path, str, delimiter=",", skiprows=1).T
    own = [watts[modes == mode].astype(float).var() for mode in hmm.states]
    assert hmm.emission.covariances == pytest.approx(own, rel=1e-9)
    assert errors(hmm, watts.astype(float), [hmm.states.index(mode) for mode in modes]) == 0


@pytest.mark.parametrize("far", [3e3, 1e9])
@pytest.mark.parametrize("is_known", [True, False])
def test_f48_a_variance_does_not_depend_on_a_far_state(far, is_known):
    states = np.tile(np.repeat([0, 1, 2], 50), 4)
    seen = noisy([0, 1, far], [0.1, 0.1, 20], states)
    options = {"true_states": states if is_known else None, "restarts": 3, "max_iterations": 100}
    fit = cb.fit_hmm(seen, n_states=3, emission="gaussian", **options)
    assert fit.hmm.emission.covariances == pytest.approx([seen[states == at].var() for at in range(3)], rel=1e-6)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_f48_gaps_do_not_bring_in_the_far_state(covariance):
    seen = np.c_[noisy([0, 1e5], [0.1, 1]), noisy([0, 1e5], [0.1, 1], seed=1)]
    seen[::3, 1] = np.nan
    fitted = cb.fit_hmm(seen, emission="gaussian", true_states=DAY, covariance=covariance).hmm.emission.columns()
    assert fitted["variance_1"] == pytest.approx([np.nanvar(seen[at == DAY, 1]) for at in (0, 1)], rel=0.02)


@pytest.mark.parametrize(("levels", "glitch"), [([0, 2], 999_999), ([0, 2], -1e200), ([0, 3000], 1200)])
@pytest.mark.parametrize("is_known", [True, False])
def test_f48_a_variance_does_not_depend_on_an_outlier(levels, glitch, is_known):
    clean = noisy(levels, [1, 1])
    options = {"n_states": 2, "emission": "gaussian", "true_states": DAY if is_known else None, "restarts": 3}
    fit, wanted = (cb.fit_hmm(np.where(np.arange(600) == 250, value, clean), **options) for value in (glitch, np.nan))
    assert (fit.outliers, fit.n_observations) == ([250], 599)
    assert fit.hmm.emission.covariances == pytest.approx(wanted.hmm.emission.covariances, rel=1e-3)
    assert errors(fit.hmm, clean, DAY) <= 15


def test_f48_the_command_names_the_outlier_and_can_keep_it(run, write):
    counts = np.random.default_rng(0).poisson(4, 100).tolist()
    options = "fit", write("\n".join(map(str, [*counts, 999_999]))), "--emission", "poisson", "--states", "1"
    result = run(*options)
    assert "left out, on lines: 101" in result.stderr
    assert f" {np.mean(counts):g} " in result.stdout
    assert f" {np.mean([*counts, 999_999]):g} " in run(*options, "--keep-outliers").stdout


@pytest.mark.parametrize("steps", [[300, 301, 302], list(range(0, 600, 60))])
def test_far_readings_that_last_or_recur_are_a_state(steps):
    seen = noisy([0, 0], [1, 1])
    seen[steps] += 3000
    fit = cb.fit_hmm(seen, n_states=2, emission="gaussian", restarts=2)
    assert (fit.outliers, np.flatnonzero(cb.estimate_states(fit.hmm, seen)).tolist()) == ([], steps)


@pytest.mark.parametrize("is_known", [True, False])
def test_f49_another_day_may_start_in_another_state(is_known):
    seen = noisy([0, 3000], [0.1, 20])
    fit = cb.fit_hmm(seen, n_states=2, emission="gaussian", true_states=DAY if is_known else None, restarts=2)
    assert fit.most_likely.initial == pytest.approx([1, 0])
    assert fit.hmm.initial == pytest.approx([0.75, 0.25])
    assert cb.estimate_states(fit.hmm, [3001]).tolist() == [1]


def test_f49_no_move_symbol_or_count_is_ruled_out():
    truth = [0] * 9 + [1] * 4
    symbols = cb.fit_hmm(list("aaaaaaaaabbbb"), emission="categorical", true_states=truth).hmm
    assert symbols.transition == pytest.approx(np.array([[8.5 / 10, 1.5 / 10], [0.5 / 4, 3.5 / 4]]))
    assert symbols.emission.matrix == pytest.approx(np.array([[9.5 / 10, 0.5 / 10], [0.5 / 5, 4.5 / 5]]))
    counts = cb.fit_hmm([0] * 9 + [7] * 4, emission="poisson", true_states=truth)
    assert (counts.most_likely.emission.rates.tolist(), counts.hmm.emission.rates.tolist()) == ([0, 7], [0.5 / 9, 7])


def test_f49_one_reading_or_one_value_makes_no_certainty():
    once = cb.fit_hmm([*noisy([0, 0], [1, 1]), 50], emission="gaussian", true_states=[0] * 600 + [1]).hmm
    assert cb.estimate_states(once, [49, 51]).tolist() == [1, 1]
    flat = cb.fit_hmm(noisy([0, 3000], [0, 50]), emission="gaussian", true_states=DAY).hmm
    assert cb.estimate_states(flat, [0.5, 2900, -0.3]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("kind", "emission"),
    [
        ("gaussian", cb.Gaussian(100 * np.arange(20), 1)),
        ("gaussian", cb.Gaussian(4.0 ** np.arange(9), (4.0 ** np.arange(9) / 30) ** 2)),
        ("poisson", cb.Poisson(2.5 ** np.arange(6))),
    ],
)
def test_f50_separate_levels_are_all_found(kind, emission, seed):
    seen = cb.simulate(truth := in_turn(emission), 1500, seed=seed).observations
    fit = cb.fit_hmm(seen, n_states=emission.n_states, emission=kind, seed=seed, restarts=4, tolerance=1e-6)
    assert fit.outliers == []
    assert fit.log_likelihood >= cb.log_likelihood(truth, seen)


@pytest.mark.parametrize("constant", [[1.0], [0.1], [0.3, 0.1 + 0.2], [1e9 / 7, None]])
def test_f51_a_column_that_never_varies_is_refused(constant):
    seen = np.c_[noisy([0, 5], [1, 1]), np.resize(np.array(constant, float), 600)]
    with pytest.raises(cb.InputError, match=r"'flat' has no two different values"):
        cb.fit_hmm(seen, n_states=2, emission="gaussian", features=["watts", "flat"])


def test_f51_the_command_leaves_it_out(run, write, tmp_path):
    def table(flat):
        return write("flat,watts\n" + "".join(f"{flat},{watts}\n" for watts in noisy([0, 9], [1, 1])))

    options = "--column", "flat,watts", "--emission", "gaussian", "--states", "2", "--save", tmp_path / "m.json"
    assert "never vary are left out: 'flat'" in run("fit", table(0.1), *options, "--restarts", "2").stderr
    for columns in ((), options[:2]):
        rows = run("filter", tmp_path / "m.json", table(0.1001), *columns).stdout.split()[1:]
        assert [int(row[-1]) for row in rows] == DAY.tolist()

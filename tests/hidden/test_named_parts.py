"""Hidden models from pandas and Polars objects, narrow floats and hmmlearn, and what a fit takes for a step."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmmlearn import hmm as hmmlearn
from scipy import stats

import chainbound as cb

STATES, FEATURES = ["ok", "worn", "bad"], ["heat", "noise"]
INITIAL, TRANSITION = [0.6, 0.3, 0.1], [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]]
MEANS, VARIANCES = [[0, 10], [2, 14], [5, 9]], [[1, 4], [2, 3], [0.5, 9]]
SYMBOLS = [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]
LOSS = np.array([[0, 1, 4], [2, 0, 1], [9, 3, 0]])


def model(emission):
    return cb.HMM(INITIAL, TRANSITION, emission, STATES)


def turned(values, columns=None):
    """With names, in another order."""
    if columns is None:
        return pd.Series(values, STATES).iloc[[2, 0, 1]]
    return pd.DataFrame(values, STATES, columns).iloc[[2, 0, 1]]


LEVELS, PLANE = model(cb.Gaussian([0, 2, 5], 1)), model(cb.Gaussian(MEANS, VARIANCES, FEATURES))
TRUE, SEEN = cb.simulate(LEVELS, 60)
POINTS = pd.DataFrame(cb.simulate(PLANE, 60).observations, columns=FEATURES)


def test_emissions_are_aligned_with_the_states():
    assert model(cb.Poisson(turned([1, 4, 9]))) == model(cb.Poisson([1, 4, 9]))
    assert model(cb.Gaussian(turned([0, 2, 5]), turned([1, 2, 3])[::-1])) == model(cb.Gaussian([0, 2, 5], [1, 2, 3]))
    assert model(cb.Gaussian(turned(MEANS, FEATURES), turned(VARIANCES, FEATURES).iloc[::-1, ::-1])) == PLANE
    frame, expected = turned(SYMBOLS, ["low", "high"]), model(cb.Categorical(SYMBOLS, ["low", "high"]))
    for emission in (frame, cb.Categorical(frame), cb.Categorical(frame.iloc[:, ::-1], ["low", "high"])):
        assert model(emission) == LEVELS.with_emission(emission) == expected
    assert model(pl.DataFrame(SYMBOLS, ["low", "high"], orient="row")) == expected


def test_full_covariances_are_aligned_with_the_features():
    full = [pd.DataFrame([[a, 0.3], [0.3, b]], FEATURES, FEATURES) for a, b in VARIANCES]
    emission = cb.Gaussian(MEANS, [each.iloc[::-1, ::-1] for each in full], FEATURES)
    assert emission.covariances.tolist() == np.array(full).tolist()


def test_the_states_take_their_names_from_any_part():
    assert cb.HMM(pd.Series(INITIAL, STATES), TRANSITION, LEVELS.emission) == LEVELS
    assert cb.HMM(INITIAL, TRANSITION, cb.Gaussian(pd.Series([0, 2, 5], STATES), 1)) == LEVELS
    assert cb.HMM(pd.Series(INITIAL)[::-1], TRANSITION, LEVELS.emission).initial.tolist() == INITIAL


def test_observations_are_aligned_with_the_features(tmp_path):
    cb.write_hmm(PLANE, tmp_path / "m.json")
    saved, swapped = cb.read_hmm(tmp_path / "m.json"), POINTS.iloc[:, ::-1]
    expected = cb.estimate_states(PLANE, POINTS.to_numpy()).tolist()
    for given in (swapped, swapped.astype("Float64"), pl.DataFrame(swapped.to_dict("list"))):
        assert cb.estimate_states(saved, given).tolist() == expected
    stream = cb.Filter(saved)
    assert [stream.update(row) for _, row in swapped.iterrows()] == expected


def test_a_fit_keeps_the_features():
    fit = cb.fit_hmm(POINTS, n_states=2, emission="gaussian", restarts=2)
    assert fit.hmm.emission.features == tuple(FEATURES)
    assert cb.log_likelihood(fit.most_likely, POINTS.iloc[:, ::-1]) == fit.log_likelihood
    assert cb.fit_hmm(POINTS.iloc[:, ::-1], start=fit.hmm).log_likelihood == pytest.approx(fit.log_likelihood)


def test_log_likelihoods_are_aligned_with_the_states():
    logs = pd.DataFrame(stats.norm([0, 2, 5]).logpdf(SEEN[:, None]), columns=STATES).iloc[:, ::-1]
    assert cb.smooth(model(cb.LogLikelihoods()), logs) == pytest.approx(cb.smooth(LEVELS, SEEN))


@pytest.mark.parametrize(
    "ask",
    [
        lambda loss: cb.estimate_states(LEVELS, SEEN, 0.1, loss).tolist(),
        lambda loss: cb.filter_states(LEVELS, SEEN, factors=loss + 1).estimates.tolist(),
        lambda loss: cb.Filter(LEVELS, 0.1, loss).loss.tolist(),
        lambda loss: list(cb.score_risks(LEVELS, SEEN, TRUE, risks=0.1, loss=loss)),
        lambda loss: cb.risk_cost(model(SYMBOLS), risk=0.1, steps=3, loss=loss).log_cost,
        lambda loss: cb.error_distribution(model(SYMBOLS), risk=0.1, steps=3, loss=loss).probabilities.tolist(),
        lambda loss: cb.rs_operator(INITIAL, pd.DataFrame(TRANSITION, STATES, STATES), risk=1, loss=loss).tolist(),
    ],
)
def test_a_loss_is_aligned(ask):
    assert ask(turned(LOSS, STATES).iloc[:, ::-1]) == ask(turned(LOSS, ["run", "check", "stop"])) == ask(LOSS)
    with pytest.raises(cb.InputError, match="no state 'Ok'"):
        ask(turned(LOSS, STATES).rename(index={"ok": "Ok"}))


def test_clusters_are_aligned():
    members, apart = ["run", "run", "stop"], model(cb.Gaussian([0, 1, 50], 1))
    within = cb.Filter(LEVELS, loss=cb.cluster_loss(turned(members), within=0.25)).loss
    assert within.tolist() == [[0, 0.25, 1], [0.25, 0, 1], [1, 1, 0]]
    assert cb.Filter(LEVELS, loss=cb.cluster_loss(turned(members))).loss.tolist() == [[1, 0], [1, 0], [0, 1]]
    assert cb.resolved_clusters(apart, turned(members)) == ["run", "stop"]


def forms_of(values):
    """The same values, with a missing one, as pandas and Polars hold them."""
    series = pd.Series(values).convert_dtypes()
    forms = [series, series.astype("category"), series.astype(object), series.to_frame(), series.array, list(series)]
    return [*forms, pl.Series(values), pl.DataFrame({"y": values})]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("categorical", ["a", "b", None, "b", "a", "a"]),
        ("categorical", [200, 404, None, 404, 200, 500]),
        ("categorical", [0, 1, None, 1, 0, 0]),
        ("categorical", [True, False, None, False, True, True]),
        ("poisson", [0, 7, None, 5, 1, 2]),
        ("gaussian", [0.5, 7.0, None, 5.0, 1.0, 2.0]),
    ],
)
def test_every_kind_of_column(kind, values):
    truth = [1, 2, None, 2, 1, 1]
    expected = cb.fit_hmm(values, emission=kind, true_states=truth)
    for seen, known in zip(forms_of(values), forms_of(truth), strict=True):
        fit = cb.fit_hmm(seen, emission=kind, true_states=known)
        assert (fit.hmm.states, fit.log_likelihood, fit.bic) == ((1, 2), expected.log_likelihood, expected.bic)
        assert cb.viterbi(expected.hmm, seen).tolist() == cb.viterbi(expected.hmm, values).tolist()
    stream = cb.Filter(expected.hmm)
    assert list(map(stream.update, forms_of(values)[0])) == cb.estimate_states(expected.hmm, values).tolist()


def test_decimals_are_numbers():
    decimals = pl.Series([0, None, 5]).cast(pl.Decimal(5, 2))
    assert cb.log_likelihood(LEVELS, decimals) == cb.log_likelihood(LEVELS, [0, None, 5])


def test_whole_numbers_are_names():
    seen = np.random.default_rng(0).choice([200, 404, 500], 90)
    fit = cb.fit_hmm(seen, n_states=2, emission="categorical", restarts=2, max_iterations=20)
    assert (fit.hmm.emission.symbols, fit.n_parameters) == ((200, 404, 500), 7)
    counted = cb.fit_hmm([200, 200, 404, 500], emission="categorical", true_states=[1, 1, 2, 2]).most_likely
    assert (counted.states, counted.transition.tolist()) == ((1, 2), [[0.5, 0.5], [0, 1]])
    assert cb.score_risks(counted, [200, 404], pl.Series([1, 2]), risks=0)[0].errors == 0
    assert cb.fit_hmm([1, 2, 5], emission="poisson", true_states=[0, 2, 2], n_states=3).hmm.states == range(3)


def test_whole_numbers_are_names_on_the_command_line(run, write, tmp_path):
    data = write("status,mode\n200,1\n200,1\n404,2\n500,2\n200,1\n")
    run("fit", data, "--emission", "categorical", "--truth", "mode", "--save", tmp_path / "m.json")
    assert cb.read_hmm(tmp_path / "m.json").emission.matrix == pytest.approx(
        np.array([[10, 1, 1], [1, 4, 4]]) / [[12], [9]]
    )
    assert run("filter", tmp_path / "m.json", input="200\n500\n").stdout.split()[1:] == ["0,1", "1,2"]


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "categorical"])
@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pl.Series])
@pytest.mark.parametrize("lengths", [[50] * 3, [8] * 40, [4, 3, 2], [3] * 3, [9]])
def test_a_list_of_sequences_is_not_taken_for_steps(kind, form, lengths):
    rng = np.random.default_rng(0)
    sequences = [form(rng.integers(1, 4, length).tolist()) for length in lengths]
    options = {"n_states": 2, "emission": kind, "restarts": 1, "max_iterations": 1}
    if kind == "gaussian" and form in (list, tuple) and lengths == [8] * 40:
        with pytest.raises(cb.InputError, match="If each is a sequence, give a list of arrays"):
            cb.fit_hmm(sequences, **options)
    else:
        assert cb.fit_hmm(sequences, **options).hmm == cb.fit_hmm(np.hstack(sequences), lengths=lengths, **options).hmm
    with pytest.raises(cb.InputError, match="end to end"):
        cb.smooth(LEVELS, sequences)


@pytest.mark.parametrize("kind", ["gaussian", "poisson", "categorical"])
def test_a_fit_too_large_for_memory_is_refused_at_once(kind):
    with pytest.raises(cb.InputError, match=r"limit of 250,000,000.*up to 625 states"):
        cb.fit_hmm(np.arange(400_000.0), n_states=2000, emission=kind)


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_narrow_floats(kind, tmp_path):
    hmm = cb.HMM(*(np.array(part, kind) for part in (INITIAL, TRANSITION, SYMBOLS)))
    expected = cb.smooth(model(SYMBOLS), [0, 1, 1, None, 0])
    assert cb.smooth(hmm, np.array([0, 1, 1, np.nan, 0], kind)) == pytest.approx(
        expected, abs=float(np.finfo(kind).eps)
    )
    cb.write_hmm(hmm, tmp_path / "m.json")
    assert cb.read_hmm(tmp_path / "m.json") == hmm


@pytest.mark.parametrize(
    ("peer", "fields"),
    [
        (hmmlearn.GaussianHMM(3, "diag"), {"means_": MEANS, "covars_": VARIANCES}),
        (hmmlearn.GaussianHMM(3, "spherical"), {"means_": MEANS, "covars_": [1, 2, 3]}),
        (hmmlearn.GaussianHMM(3, "tied"), {"means_": MEANS, "covars_": [[2, 1], [1, 3]]}),
        (hmmlearn.GaussianHMM(3, "full"), {"means_": MEANS, "covars_": [[[a, 0.3], [0.3, b]] for a, b in VARIANCES]}),
        (hmmlearn.PoissonHMM(3), {"lambdas_": [[1], [4], [9]]}),
        (hmmlearn.CategoricalHMM(3), {"emissionprob_": SYMBOLS}),
    ],
)
def test_a_model_of_hmmlearn_that_was_set_by_hand(peer, fields):
    for name, value in {"startprob_": INITIAL, "transmat_": TRANSITION, **fields}.items():
        setattr(peer, name, value)
    hmm = cb.HMM.from_hmmlearn(peer)
    seen = cb.simulate(hmm, 30).observations.reshape(30, -1)
    assert cb.log_likelihood(hmm, seen) == pytest.approx(peer.score(seen))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model(cb.Poisson(pd.Series([1, 2, 3], ["ok", "warn", "bad"]))), "no state 'warn'"),
        (lambda: model(cb.Gaussian([0, 2, 5], turned([1, 2, 3]))), "in the states' order"),
        (lambda: cb.Gaussian(turned([0, 2, 5]), pd.Series([1, 2, 3], [*"abc"])), "no state 'a'"),
        (lambda: cb.Gaussian(MEANS[:2], POINTS.cov()), "one for each state"),
        (lambda: cb.Categorical(turned(SYMBOLS, ["low", "high"]), ["low", "top"]), "no symbol 'high'"),
        (lambda: cb.HMM(pd.Series(INITIAL, STATES), TRANSITION, turned(SYMBOLS, [0, 1])), "which order"),
        (lambda: cb.smooth(PLANE, POINTS.rename(columns={"heat": "Heat"})), "no feature 'Heat'"),
        (lambda: cb.smooth(PLANE, pl.DataFrame(POINTS.to_dict("list")).lazy()), "collect"),
        (lambda: cb.smooth(LEVELS, pd.Series(pd.to_timedelta([1, 2], "s"))), "are times"),
        (lambda: cb.smooth(LEVELS, iter(SEEN)), "Give a list"),
        (lambda: cb.Filter(LEVELS, loss=pl.DataFrame(LOSS, STATES[::-1])), "rows have no names"),
        (lambda: cb.Filter(LEVELS, loss=turned(LOSS, ["bad", "worn", "okay"])), "no state 'okay'"),
        (lambda: cb.risk_cost(PLANE, risk=1, steps=2, truth=model(cb.Gaussian(MEANS, 1, FEATURES[::-1]))), "features"),
        (lambda: cb.cluster_loss({"ok": "run", "bad": "stop"}), "a list or a Series"),
        (lambda: cb.score_risks(LEVELS, [0, 1], pd.Series(["ok", pd.NA]), risks=0), "step 1 is missing"),
        (lambda: cb.score_risks(LEVELS, pd.Series(SEEN), pd.Series(TRUE)[::-1], risks=0), "another order"),
        (lambda: cb.fit_hmm(["ACGTTA", "GGATCA"], n_states=2, emission="categorical"), "split it with list"),
        (lambda: cb.fit_hmm([(1, 2), (1, 2), (2, 3)], n_states=2, emission="categorical"), "a Series of tuples"),
        (lambda: cb.fit_hmm([1, 2], emission="poisson", true_states=[5, 7], n_states=3), "true ones are 5, 7"),
        (lambda: cb.HMM([1, 0], np.float32([[0.9, 0.0999], [0, 1]]), np.eye(2)), "sums to 0.9998"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()

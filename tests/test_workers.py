"""Threads, forks, executors, and a real cluster."""

import csv
import io
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import chainbound as cb
from chainbound.runtime import workers
from chainbound.solve.horizon import driver

RNG = np.random.default_rng(0)
HMM = cb.HMM(np.full(40, 1 / 40), (np.eye(40) + RNG.dirichlet(np.ones(40), 40)) / 2, RNG.dirichlet(np.ones(5), 40))
SMALL = cb.HMM([0.6, 0.4], [[0.9, 0.1], [0.15, 0.85]], [[0.7, 0.3], [0.3, 0.7]])
MATRICES = RNG.dirichlet(np.ones(120), (4, 120))
LENGTHS = RNG.integers(1, 200, 2500)


@pytest.fixture
def threads():
    yield cb.set_threads
    cb.set_threads(None)


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 100}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def solved(matrix=MATRICES[0]):
    return cb.hitting_time(cb.Chain.from_matrix(matrix, uncertainty=cb.Relative(0.1)), 0).upper


def everything(executor):
    """Each kind of job that an executor takes, in several parts."""
    seen, on = cb.simulate(HMM, LENGTHS.sum()).observations, {"executor": executor}
    sensors = {"sharp": [[0.8, 0.2], [0.2, 0.8]], "blunt": [[0.6, 0.4], [0.4, 0.6]]}
    chains = [cb.Chain.from_matrix(matrix, uncertainty=cb.Relative(0.1)) for matrix in MATRICES]
    return [
        cb.estimate_states(HMM, seen, [0, 0.5], lengths=LENGTHS, **on),
        cb.filter_states(HMM, seen, 0.5, lengths=LENGTHS, **on).weights,
        cb.log_likelihood(HMM, seen, LENGTHS, **on),
        cb.smooth(HMM, seen, LENGTHS, **on),
        cb.viterbi(HMM, seen, LENGTHS, **on),
        cb.fit_hmm(seen[:500], n_states=2, emission="categorical", restarts=4, max_iterations=30, **on).log_likelihood,
        cb.risk_cost(SMALL, risk=0.5, steps=30, paths=20_000, seed=3, **on).log_cost,
        cb.error_distribution(SMALL, risk=0.5, steps=30, paths=20_000, seed=3, **on).probabilities,
        cb.compare_sensors(SMALL, sensors, risks=[0.1, 1], steps=25, paths=640, **on).log_costs,
        [each.orbit.period for each in cb.sweep_orbits([1, 0], SMALL.transition, risks=[0.1, 1, 2], **on)],
        [each.upper for each in cb.answer_each(partial(cb.hitting_time, target=0), chains, **on)],
    ]


def test_results_do_not_depend_on_the_workers(cluster, threads):
    with ThreadPoolExecutor(1) as one:
        expected = everything(one)
    for found, value in zip(everything(cluster.get_executor()), expected, strict=True):
        np.testing.assert_array_equal(found, value)
    for count in (1, 3):
        threads(count)
        for found, value in zip(everything(None), expected, strict=True):
            np.testing.assert_allclose(found, value, rtol=1e-12)


def test_errors_and_warnings_come_back_from_a_cluster(cluster):
    hmm, seen = HMM.with_emission(np.tile([1.0, 0.0], (40, 1))), np.arange(LENGTHS.sum()) == 200_000
    with pytest.raises(cb.InputError, match="step 200000 has probability 0"):
        cb.viterbi(hmm, seen.astype(int), LENGTHS, executor=cluster.get_executor())
    chain = cb.Chain.from_matrix(SMALL.transition)
    with pytest.warns(cb.ToleranceWarning) as caught:
        cb.answer_each(partial(cb.hitting_time, target=0, tolerance=1e-18), [chain], executor=cluster.get_executor())
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "command",
    [
        "hit ratings_2000.csv ratings_2000.csv --target D --within 5",
        "cost ratings_2000.csv ratings_2000.csv --cost B=1 --until D",
        "filter pump.json pump_readings.csv --column vibration --risk 0,0.5 --sequence state --weights",
        "filter pump.json pump_readings.csv --column vibration --truth state",
        "fit pump_readings.csv --column vibration --emission gaussian --states 2 --restarts 3",
        "orbit pump.json --risk 0.1,1",
        "sensors pump.json pump_alarm.json --risk 0.1,1 --steps 10 --paths 640",
    ],
)
def test_commands_on_a_cluster(command, cluster, run, examples, monkeypatch):
    monkeypatch.chdir(examples)
    before = len(cluster.get_task_stream())
    local, shared = (run(*command.split(), *more) for more in ([], ["--scheduler", cluster.scheduler.address]))
    assert (shared.exit_code, shared.stdout) == (0, local.stdout)
    assert len(cluster.get_task_stream()) > before


def test_a_worker_is_killed_mid_run(cluster):
    cost = partial(cb.risk_cost, SMALL, risk=0.5, steps=300, paths=48_000, seed=1)
    with ThreadPoolExecutor(1) as caller:
        running = caller.submit(cost, executor=cluster.get_executor())
        victim, pid = next(iter(cluster.run(os.getpid).items()))
        while not cluster.processing([victim])[victim]:
            assert not running.done()
            time.sleep(0.01)
        os.kill(pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        assert running.result().log_cost == cost().log_cost


def test_several_models_in_one_table(run, examples, write):
    other = write("from,to,lower,upper\nB,D,0.1,0.2\nB,B,0.8,0.9\n")
    result = run("hit", examples / "ratings_2000.csv", other, "--target", "D", "--from", "B", "--format", "csv")
    first, second = csv.DictReader(io.StringIO(result.stdout))
    assert (second["model"], second["time_estimate"]) == (str(other), "")
    assert [float(first["time_estimate"]), float(second["time_upper"])] == pytest.approx([35.987, 10], rel=1e-4)
    assert f"{other}: There is no state" in run("hit", examples / "ratings_2000.csv", other, "--target", "AA").stderr


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(solved, [*MATRICES] * 3)), [*map(solved, MATRICES)] * 3)


def after_a_fork(*tables):
    seen = cb.simulate(HMM, 10_000).observations
    return solved(), cb.smooth(HMM, seen), *(cb.read_chain(path).upper.toarray() for path in tables)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_after_a_fork(write):
    log = write("id,step,state\n" + "".join(f"{at % 7},{at // 7},{'abc'[at * at % 11 % 3]}\n" for at in range(7000)))
    edges = log.with_name("edges.csv")
    edges.write_text("from,to\n" + "up,down\ndown,up\nup,up\n" * 20_000)
    expected = after_a_fork(log, edges)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for found, value in zip(pool.apply_async(after_a_fork, [log, edges]).get(timeout=60), expected, strict=True):
            np.testing.assert_array_equal(found, value)


def test_the_thread_count_can_be_set(threads, monkeypatch):
    def used(meet):
        barrier = threading.Barrier(meet, timeout=20)
        return set(cb.answer_each(lambda _: (barrier.wait(), threading.get_ident())[1], range(6)))

    monkeypatch.setenv("CHAINBOUND_THREADS", "3")
    assert len(used(3)) == 3
    threads(1)
    assert used(1) == {threading.get_ident()}
    with pytest.raises(cb.InputError, match="whole number from 1"):
        threads(0)


@pytest.mark.parametrize(
    "uncertainty", [None, cb.Relative(0.1), cb.KLDivergence(0.01), cb.Contamination(0.1)], ids=repr
)
def test_steps_do_not_depend_on_the_threads(uncertainty, threads, monkeypatch):
    chain = cb.Chain.from_matrix(np.random.default_rng(0).dirichlet(np.ones(110), 110), uncertainty=uncertainty)
    monkeypatch.setattr(driver, "spans", lambda count, _: workers.spans(count, 10**9))
    found = []
    for count in (1, 6):
        threads(count)
        answers = cb.hitting_probability(chain, 0, within=9), cb.hitting_curve(chain, 0, steps=9)
        found.append([end.tolist() for each in answers for end in (each.lower, each.upper)])
    assert found[0] == found[1]

"""Schedules, against the same chain unrolled in fractions, and against matrix exponentials."""

import pickle
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import inf

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import expm

import chainbound as cb
import kinds
import oracle


def pairs_of(kind, count):
    """Two chains on the same states, each with its vertices, and a target."""
    waiting = {}
    for chain, vertices, target, _ in kinds.samples(kind, count):
        if (other := waiting.pop(len(vertices), None)) is None:
            waiting[len(vertices)] = chain, vertices
        else:
            yield other, (chain, vertices), target


def before(periods, values, best, stops, cost=0, kept=1):
    for vertices in reversed(periods):
        values = [
            values[x] if x in stops else cost + kept * best(oracle.mean(row, values) for row in rows)
            for x, rows in enumerate(vertices)
        ]
    return values


@pytest.mark.parametrize("kind", [*kinds.POLYHEDRAL, kinds.optimiser])
def test_every_question_agrees_with_fractions(kind):
    for (stress, stressed), (base, usual), target in pairs_of(kind, 40):
        chain, hit = cb.Chain.from_schedule([(stress, 2), (base, None)]), [int(x in target) for x in range(len(usual))]
        curve = cb.hitting_curve(chain, target, steps=4)
        for steps in range(5):
            periods = [stressed, stressed, usual, usual][:steps]
            exact = [before(periods, hit, best, target) for best in (min, max)]
            oracle.assert_encloses(bounds := cb.hitting_probability(chain, target, within=steps), *exact, exact=(0, 1))
            assert (curve.lower[steps] == bounds.lower).all()
        for ask, values_of, cost in (
            (cb.hitting_probability, oracle.probabilities, 0),
            (cb.hitting_time, oracle.times, 1),
        ):
            if cost and kind is kinds.optimiser:
                continue
            later = oracle.extremes(usual, partial(values_of, target=target))
            exact = [
                before([stressed] * 2, each, best, target, cost) for each, best in zip(later, (min, max), strict=True)
            ]
            oracle.assert_encloses(ask(chain, target), *exact, exact=(0, inf) if cost else (0, 1))
        if kind is not kinds.optimiser:
            exact = [
                before([stressed, stressed, usual], [0] * len(hit), best, target, 3, Fraction(4, 5))
                for best in (min, max)
            ]
            oracle.assert_encloses(cb.expected_cost(chain, 3, target, 3, 0.25), *exact)


WEAR = np.array([[0.9, 0.1, 0], [0, 0.8, 0.2], [0, 0, 1]])
MEND = np.array([[1.0, 0, 0], [0.75, 0.25, 0], [0, 0, 1]])


@pytest.mark.parametrize("share", [0, 0.1])
def test_a_schedule_that_repeats_without_a_limit(share):
    wear, mend = (cb.Chain.from_matrix(each, uncertainty=cb.Relative(share)) for each in (WEAR, MEND))
    chain = cb.Chain.from_schedule([(wear, 2), (mend, 1)], repeat=True)
    order = np.roll(np.eye(3), 1, axis=1)
    ends = (
        sparse.block_diag([getattr(each, end) for each in (wear, wear, mend)])
        @ sparse.csr_array(np.kron(order, np.eye(3)))
        for end in ("lower", "upper")
    )
    unrolled = cb.Chain.from_intervals(*ends)
    for found, exact in (
        (cb.hitting_time(chain, 2), cb.hitting_time(unrolled, [2, 5, 8])),
        (cb.hitting_probability(chain, 2), cb.hitting_probability(unrolled, [2, 5, 8])),
        (cb.expected_cost(chain, [1, -5, 0], discount=0.1), cb.expected_cost(unrolled, [1, -5, 0] * 3, discount=0.1)),
        (cb.hitting_quantile(chain, 2), cb.hitting_quantile(unrolled, [2, 5, 8])),
        (
            cb.hitting_curve(chain, 2, steps=5, marginal=True),
            cb.hitting_curve(unrolled, [2, 5, 8], steps=5, marginal=True),
        ),
    ):
        assert found.lower == pytest.approx(exact.lower[..., :3], rel=1e-8)
        assert found.upper == pytest.approx(exact.upper[..., :3], rel=1e-8)


def proof_tested(share=0.0):
    rates, names = np.array([[0, 0.9, 0.1], [0] * 3, [0] * 3]) * 2.5e-6, ["ok", "found", "hidden"]
    test = cb.Chain.from_matrix([[1, 0, 0], [1, 0, 0], [0, 0, 1]], names)
    wear = cb.Chain.from_rates(rates, states=names).with_uncertainty(cb.Relative(share))
    return (
        cb.Chain.from_schedule([(wear, 8760), (test, 1)], repeat=True),
        wear.estimate.toarray(),
        test.estimate.toarray(),
    )


def test_s5_proof_tests():
    down = cb.expected_cost(proof_tested()[0], {"found": 1, "hidden": 1}, within=87_600)
    assert np.array(down["ok"]) / 87_600 == pytest.approx([0.02045692166] * 2, rel=1e-9)
    wide = cb.expected_cost(proof_tested(0.1)[0], {"found": 1, "hidden": 1}, within=87_600)
    assert wide.lower[0] < wide.estimate[0] == pytest.approx(down.estimate[0])


def test_rates_and_jumps_against_matrix_exponentials():
    chain, generator, jump = proof_tested()
    year = expm(8760 * generator) @ jump
    for time, matrix in (
        (100.1, expm(100.1 * generator)),
        (8760, year),
        (20_000.3, year @ year @ expm(2480.3 * generator)),
    ):
        assert cb.expected_value(chain, "found", time=time).estimate == pytest.approx(matrix[:, 1], rel=1e-9, abs=0)
    mends = cb.expected_cost(chain, 0, within=17_520, discount=1e-5, transition_cost={("found", "ok"): 1})
    found = expm(8760 * generator)[0, 1], (year @ expm(8760 * generator))[0, 1]
    assert mends.estimate[0] == pytest.approx(found @ (1 + 1e-5) ** -np.array([8760, 17_520]), rel=1e-9)
    up = cb.expected_cost(chain, {"ok": 1}, "hidden")
    assert up["ok"] == pytest.approx([1 / 2.5e-7] * 2, rel=1e-9)
    assert cb.hitting_curve(chain, "hidden", times=[8760, 0]).upper[:, 0] == pytest.approx([year[0, 2], 0])


def test_each_period_pays_its_own_reward():
    plain = cb.Chain.from_matrix([[1]])
    dear, cheap = (replace(plain, rewards={"care": cb.Rewards(np.full((1, 2), each))}) for each in (100.0, 1.0))
    chain = pickle.loads(pickle.dumps(cb.Chain.from_schedule([(dear, 2), (plain, 1), (cheap, None)])))
    assert cb.expected_cost(chain, "care", within=6)[0] == pytest.approx((203, 203))
    assert "from then on" in str(chain)


def test_memory_does_not_grow_with_the_horizon(monkeypatch, caplog):
    caplog.set_level("WARNING", "chainbound")  # pytest would keep each line of progress
    monkeypatch.setenv("CHAINBOUND_THREADS", "1")  # or the peak depends on how the two ends overlap
    ring = cb.Chain.from_matrix(
        (sparse.eye_array(5000) + sparse.eye_array(5000, k=1) + sparse.eye_array(5000, k=-4999)) / 2
    )
    chain, peaks = cb.Chain.from_schedule([(ring, 1), (ring.with_uncertainty(cb.Relative(0.1)), 1)], repeat=True), []
    for steps in (400, 10, 400):
        tracemalloc.start()
        cb.expected_cost(chain, 1, within=steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda one: cb.Chain.from_schedule([one]), "Period 1 is"),
        (lambda one: cb.Chain.from_schedule([(one, None), (one, 1)]), "Period 1 has no end"),
        (lambda one: cb.Chain.from_schedule([(one, 1.5)]), "length of period 1"),
        (lambda one: cb.Chain.from_schedule([(one, 1), (cb.Chain.from_matrix(WEAR, "abc"), 1)]), "same states"),
        (lambda one: cb.hitting_probability(cb.Chain.from_schedule([(one, 2)]), 2, within=3), "ends at 2"),
        (lambda one: cb.hitting_time(cb.Chain.from_schedule([(one, 2)]), 2), "has no limit"),
        (lambda one: cb.hitting_time(cb.Chain.from_schedule([(one, None)]), 2, risk=0.01), "no risk"),
        (lambda one: cb.expected_cost(cb.Chain.from_schedule([(one, 1)], repeat=True), 1, within=10**6), "periods"),
        (lambda one: cb.Chain.from_schedule([(one, None)]).upper, "one set of rows"),
        (lambda one: cb.reachability(cb.Chain.from_schedule([(one, None)]), 2), "one set of rows"),
        (lambda one: cb.write_chain(cb.Chain.from_schedule([(one, None)]), "m.json"), "one set of rows"),
    ],
)
def test_what_is_refused(ask, message):
    with pytest.raises(cb.InputError, match=message):
        ask(cb.Chain.from_matrix(WEAR))


def test_a_period_that_leads_to_both_infinities_has_no_total():
    split = cb.Chain.from_matrix([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]])
    with pytest.raises(cb.InputError, match="not defined"):
        cb.expected_cost(cb.Chain.from_schedule([(split, 1), (cb.Chain.from_matrix(np.eye(3)), None)]), [0, 1, -1])


def test_quantiles_of_a_schedule_that_ends():
    chain = cb.Chain.from_schedule([(cb.Chain.from_matrix([[0.5, 0.5], [0, 1]]), 4)])
    assert cb.hitting_quantile(chain, 1, 0.8)[0] == (3, 3)
    with pytest.warns(cb.ToleranceWarning, match="not reached in 4 steps"):
        assert cb.hitting_quantile(chain, 1, 0.99)[0] == (5, np.inf)

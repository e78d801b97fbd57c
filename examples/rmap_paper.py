"""Redraws the figures of Ramezani, Marcus and Fu (WSC 2004), and prints their numbers.

Usage: python examples/rmap_paper.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import chainbound as cb

FACTORS = np.linspace(1.02, 1.22, 11)  # exp(risk)
EXCESSES = np.array([0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3])  # u = exp(risk) - 1
HORIZON = 40


def two_states(a12, a21, q):
    """Example 1. At q = 1/2 the observations say nothing."""
    return cb.HMM([0.6, 0.4], [[1 - a12, a12], [a21, 1 - a21]], [[q, 1 - q], [1 - q, q]])


def three_states(epsilon):
    """Matrix (12)."""
    return [[0.9 - epsilon, 0.1, epsilon], [0.4, 0.6, 0], [0, epsilon, 1 - epsilon]]


def stand_in(branches, swap=0.2):
    """A chain for Example 2, whose own is lost, with the paper's sensors. These are its own for three branches.

    `swap` is a34 and a43.
    """
    n = 5 + branches
    transition = np.eye(n)
    transition[:5] = 0
    transition[0, [1, 4]] = 0.8, 0.2
    transition[1, [2, 3]] = 0.5
    transition[2:4, 2:4] = [[1 - swap, swap], [swap, 1 - swap]]
    transition[4, 5:] = 1 / branches

    lower, upper = np.eye(n, 10) * 990, np.eye(n, 10) * 990
    lower[2:4, 2:4] = 495
    upper[2:4, 2:4] = [[700, 290], [290, 700]]
    upper[5:] = 0
    upper[5:, 5:7] = 495
    sensors = {"C_l": (lower + 1) / 1000, "C_u": (upper + 1) / 1000}
    return cb.HMM(np.eye(n)[0], transition, sensors["C_l"], [f"e{x + 1}" for x in range(n)]), sensors


def compare(branches, swap=0.2, paths=4_000):
    return cb.compare_sensors(*stand_in(branches, swap), risks=np.log1p(EXCESSES), steps=HORIZON, paths=paths)


def draw_decisions(axes, a12, a21, q):
    hmm = two_states(a12, a21, q)
    seen = cb.simulate(cb.HMM([1, 0], hmm.transition, hmm.emission), 60, seed=1).observations
    cb.plot_decisions(cb.estimate_states(hmm, seen, np.log(FACTORS)), names=["e1", "e2"], ax=axes)
    axes.set(yticklabels=[f"{factor:.2f}" for factor in FACTORS], ylabel="exp(risk)")
    axes.set_title(f"a12 = {a12}, a21 = {a21}, q = {q}")


def draw_rs_probability(axes):
    orbit = cb.find_orbit([1 / 3] * 3, three_states(0.001), risk=np.log(101))
    cb.plot_orbit(orbit, names=["e1", "e2", "e3"], ax=axes).set_title("epsilon = 0.001, exp(risk) = 101")


def periods_by_start(epsilon):
    """The period of each different cycle that 20 starts lead to: the three states, and 17 random distributions."""
    cycles = []
    for start in [*np.eye(3), *np.random.default_rng(0).dirichlet(np.ones(3), 17)]:
        cycle = cb.find_orbit(start, three_states(epsilon), risk=np.log(101)).cycle
        if not any(np.abs(known - cycle[0]).max(axis=1).min() < 1e-7 for known in cycles):
            cycles.append(cycle)
    return [len(cycle) for cycle in cycles]


def main(folder):
    epsilons = [0.1, 0.01, 0.001, 0.0001, 0.00001]
    for _, epsilon, orbit in cb.sweep_orbits([1 / 3] * 3, three_states, risks=np.log(101), parameters=epsilons):
        print(f"epsilon {epsilon:g}: period {orbit.period}, after {orbit.transient:,} steps")
        print(f"  from 20 starts, cycles of the periods {periods_by_start(epsilon)}")
    chains = [(3, 0.2), (4, 0.2), (5, 0.2), (3, 0.1), (3, 0.5)]
    comparisons = {chain: compare(*chain) for chain in chains}
    for (branches, swap), found in comparisons.items():
        for risk, error, below, above, _ in found.crossovers:
            u = np.expm1(risk)
            crossing = f"{above} overtakes {below} at u = {u:.3f} +- {error * (1 + u):.3f}"
            print(f"{branches} branches, a34 = {swap}: {crossing}")

    drawings = {
        2: lambda axes: draw_decisions(axes, 0, 0, 0.5),
        3: lambda axes: draw_decisions(axes, 0.1, 0.15, 0.5),
        4: lambda axes: draw_decisions(axes, 0, 0, 0.6),
        5: draw_rs_probability,
        7: lambda axes: cb.plot_sensors(comparisons[3, 0.2], ax=axes).set_title(f"Stand-in chain, {HORIZON} steps"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for number, draw in drawings.items():
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        draw(figure.subplots())
        figure.savefig(folder / f"figure_{number}.png", dpi=120)
    print(f"The figures are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "figures"))

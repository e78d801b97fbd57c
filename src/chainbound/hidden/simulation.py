"""Seeded sample paths."""

from typing import Any, NamedTuple

import numpy as np

from chainbound.arrays import Ints
from chainbound.checks import generator, whole_number
from chainbound.hidden.draws import Sampler
from chainbound.hidden.emissions import Observations
from chainbound.hidden.model import HMM

MAX_STEPS = 2e9


class Simulation(NamedTuple):
    """Sequences that lie end to end."""

    states: Ints
    observations: Observations


def simulate(hmm: HMM, steps: int, *, sequences: int = 1, seed: Any = 0) -> Simulation:
    """`sequences` sample paths of `steps` observations each."""
    steps, rng = whole_number(steps, "The number of steps", 0, MAX_STEPS), generator(seed)
    sequences = whole_number(sequences, "The number of sequences", 1, MAX_STEPS // max(steps, 1))
    starts = Sampler(hmm.initial[None]).draw(np.zeros(sequences, np.int64), rng)
    states = Sampler(hmm._matrix).walk(starts, steps, rng).ravel()
    return Simulation(states, hmm.emission.draw(states, rng))

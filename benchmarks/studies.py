"""Certified ranges and draws for two published studies."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np

import chainbound as cb
from chainbound.studies.evaluation import drawn_outcomes
from timing import duration, warm

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from sick_sicker import sick_sicker


def studies():
    yield "Study", "Certified ranges", "10,000 draws"
    for name, study in (
        ("HIV", cb.read_study(cb.example_path("hiv.toml"))),
        ("Sick-Sicker", cb.Study(sick_sicker(os.environ["LIFE_TABLE"], spread=0.1))),
    ):
        seconds, found = warm(partial(cb.compare, study), 5)
        assert found.error <= 0.01
        drawing, _ = warm(partial(drawn_outcomes, study, 10_000, np.random.default_rng(0), None))
        yield name, duration(seconds), duration(drawing)

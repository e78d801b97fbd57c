"""The columns of `chainbound filter` that forecast the remaining life."""

import math
from typing import Any

import chainbound as cb
from chainbound.cli.common.options import numbers_in, share
from chainbound.errors import InputError
lazy from chainbound.hidden.life import LEVELS, MAX_STATES, Life
lazy from chainbound.numerics.arrays import Floats


class LifeColumns:
    def __init__(self, hmm: cb.HMM, target: list[str], levels: list[float]) -> None:
        self._life, self.titles = Life(hmm, target or None, levels), [f"life_{level!r}" for level in levels]

    @classmethod
    def asked(cls, hmm: cb.HMM, target: list[str], option: str | None) -> LifeColumns | None:
        """They come by default wherever life has an end: a target, or the model's own."""
        has_end = bool(target) or isinstance(hmm.emission, cb.Ending)
        if option is None:
            return cls(hmm, target, list(LEVELS)) if has_end and len(hmm.states) <= MAX_STATES else None
        if option == "none":
            return None
        if not has_end:
            raise InputError("--life-quantiles is about a target. Name it with --target.")
        levels = numbers_in(option, "--life-quantiles", share, "0.05,0.5,0.95")
        if len(set(levels)) < len(levels) or not all(0 < level < 1 for level in levels):
            raise InputError(f"--life-quantiles is {option!r}. Give different numbers between 0 and 1.")
        return cls(hmm, target, levels)

    def of(self, probabilities: Floats) -> list[list[Any]]:
        columns = self._life.quantiles(probabilities).T.tolist()
        return [[int(steps) if steps < math.inf else steps for steps in column] for column in columns]

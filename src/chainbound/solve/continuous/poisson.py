"""The number of steps in a span of time, which has a Poisson distribution."""

from typing import NamedTuple

import numpy as np

from chainbound.numerics.arrays import Floats

NEVER = 1e-300
"""No smaller chance is worth a step."""


class Poisson(NamedTuple):
    """The chances of `first` steps, and of each further number that is taken."""

    first: int
    chances: Floats
    onward: Floats
    """Their sums from each on, and then 0."""
    tail: float
    """At least the sum, over the numbers of steps beyond the last, of their chance times their distance from it."""

    @classmethod
    def of(cls, mean: float, least_chance: float = NEVER) -> Poisson:
        """Outward from the mode. By Chernoff's bound, the chances 40 deviations below it add up to under UNDERFLOW."""
        mode, reach = int(mean), int(40 * mean**0.5) + 200  # the 200 only shrinks the tail where the mean is small
        fewer, more = np.arange(mode, max(mode - reach, 0), -1) / mean, mean / np.arange(mode + 1, mode + reach)
        chances, first = np.concatenate([fewer.cumprod()[::-1], [1.0], more.cumprod()]), mode - len(fewer)
        chances = chances[: np.flatnonzero(chances > least_chance)[-1] + 2] / chances.sum()
        # Each later chance is at most `ratio` times the one before. Twice that series covers its own rounding.
        ratio = mean / (first + len(chances))
        onward = np.append(chances[::-1].cumsum()[::-1], 0.0)
        return cls(first=first, chances=chances, onward=onward, tail=2 * chances[-1] * ratio / (1 - ratio) ** 2)

    @property
    def last(self) -> int:
        return self.first + len(self.chances) - 1

    @property
    def roundings(self) -> int:
        """For each place from the mode: two in a chance, and two from the mean's own rounding.

        Dividing by their sum doubles that, and that sum and the final one add one each.
        """
        return 10 * len(self.chances)

    def exactly(self, steps: range) -> Floats:
        """The chance of each of these numbers."""
        return self._among(steps, self.chances, before=0.0)

    def more_than(self, steps: range) -> Floats:
        """The chance of more steps than each, up to the last."""
        return self._among(steps, self.onward[1:], before=self.onward[0])

    def _among(self, steps: range, values: Floats, before: float) -> Floats:
        places = np.arange(steps.start, steps.stop, steps.step) - self.first
        return np.where(places < 0, before, values.take(places, mode="clip") * (places < len(values)))

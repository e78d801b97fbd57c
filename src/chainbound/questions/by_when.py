"""By when is the target hit? The whole curve, its quantiles, and the mean time given a hit."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from chainbound.arguments.checks import non_negative, whole_number
from chainbound.chain.model import Chain
from chainbound.display import Named, Table, Tabular
from chainbound.errors import InputError, ToleranceWarning
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import Enclosure
from chainbound.questions.cost import expected_cost
from chainbound.questions.probability import hitting_probability
from chainbound.questions.question import hitting_parts, in_words, objective_on
from chainbound.rows.table import GREATEST, LEAST
from chainbound.runtime.workers import run_each, warn
from chainbound.solve.horizon.limits import curve
from chainbound.solve.objective import Objective, Quantity
from chainbound.states.space import Selection

_MAX_CELLS = 2e8
_CURVE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Range(Tabular):
    """Arrays that certainly enclose some quantity. Their last axis is the state."""

    chain: Chain
    lower: Floats
    upper: Floats
    estimate: Floats | None
    tight: bool
    """Whether some process attains each end. If not, they only enclose."""
    subject: str = "a quantity"
    """What is bounded, in words."""
    is_marginal: bool = False
    """For a curve: whether it is that of a first hit at each step."""
    _objective: Objective | None = None

    def __getitem__(self, state: Hashable) -> tuple[Floats, Floats]:
        position = self.chain.space.index(state)
        return self.lower[..., position][()], self.upper[..., position][()]

    def _table(self, brief: bool) -> Table:
        limits, states = np.divmod(np.arange(self.lower.size), len(self.chain.states))
        keys = {
            "step" if self.is_marginal else "within": limits if self.lower.ndim > 1 else None,
            "state": Named(self.chain.states, states),
        }
        estimate = None if self.estimate is None else self.estimate.ravel()
        ends = {"lower": self.lower.ravel(), "upper": self.upper.ravel(), "estimate": estimate}
        return Table(
            f"Bounds {'on' if self.tight else 'that only enclose'} {self.subject}", keys | ends, self.lower.ndim
        )


def hitting_curve(
    chain: Chain, target: Selection, *, steps: int, avoid: Selection | None = None, marginal: bool = False
) -> Range:
    """`hitting_probability` within 0, 1, ..., `steps`, as (steps + 1) x states, from one pass.

    If `marginal`, it is the chance that the first hit comes at each step. Those bounds are far narrower than the
    differences of the others.
    """
    chain.require_steps()
    chain, goal, moving = hitting_parts(chain, target, avoid)
    steps = whole_number(steps, "The number of steps", 0, _MAX_CELLS // len(goal))
    objective = objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=steps)

    def outer_end(sense: int, asked: Objective = objective) -> Floats:
        return np.concatenate([part.end(sense) for part in curve(chain.rows, asked, sense, _CURVE_TOLERANCE)])

    def first_hits(sense: int) -> Floats:
        """After the first step, a state that has stopped is worth nothing."""
        next_step = outer_end(sense, replace(objective, limit=1))[1] * moving
        return np.vstack([goal, outer_end(sense, replace(objective, final=next_step, limit=steps - 1))])

    if chain.rows.is_precise() and not marginal:
        lower, upper = map(np.concatenate, zip(*curve(chain.rows, objective, GREATEST, _CURVE_TOLERANCE), strict=True))
    else:
        size = 0 if chain.rows.oracles else len(chain.rows.table.indices)
        lower, upper = run_each(first_hits if marginal and steps else outer_end, [LEAST, GREATEST], size=size)
    nominal = _nominal(chain)
    estimate = _agreed(hitting_curve(nominal, goal, steps=steps, avoid=avoid, marginal=marginal)) if nominal else None
    subject = f"the probability of {'first ' * marginal}hitting {in_words(chain, goal)}"
    return replace(
        _range(chain, lower, upper, estimate, True, subject), is_marginal=bool(marginal), _objective=objective
    )


def hitting_quantile(
    chain: Chain, target: Selection, level: float = 0.5, *, avoid: Selection | None = None, max_steps: int = 1_000_000
) -> Range:
    """Bounds on the least n for which P(hit within n) is at least `level`: by default the median. It may be inf."""
    chain.require_steps()
    chain, goal, moving = hitting_parts(chain, target, avoid)
    if not 0 < non_negative(level, "The level") < 1:
        raise InputError(f"The level is {level!r}. Give a number between 0 and 1, such as 0.5.")
    ever, most = hitting_probability(chain, goal, avoid), whole_number(max_steps, "max_steps", 1)
    objective = objective_on(chain, Quantity.PROBABILITY, moving, final=1.0 * goal, limit=most)
    ends, finished = [], True
    for sense, limit in ((GREATEST, ever.upper), (LEAST, ever.lower)):
        first, waiting, done = np.full(len(goal), np.inf), limit >= level, 0
        for part in curve(chain.rows, objective, sense, _CURVE_TOLERANCE):
            reached = part.end(sense) >= level
            first = np.where(waiting & reached.any(axis=0), done + reached.argmax(axis=0), first)
            waiting, done = waiting & np.isinf(first), done + len(reached)
            if not waiting.any():
                break
        else:
            finished = False
            name = chain.states[int(waiting.argmax())]
            warn(
                ToleranceWarning(f"From {name!r} the level is not reached in {most:,} steps, so the bounds are wider.")
            )
        ends.append(np.where(waiting & (sense > 0), done, first))
    lower, upper = ends
    nominal, settled = _nominal(chain), upper <= lower + 1
    estimate = np.where(settled, lower, np.nan) if chain.rows.is_precise() else None
    if nominal is not None:
        around = hitting_quantile(nominal, goal, level, avoid=avoid, max_steps=max_steps)
        estimate = np.where(around.upper <= around.lower + 1, around.lower, np.nan)
    tight = finished and (bool(settled.all()) or not chain.rows.is_precise())
    subject = f"the {level:g} quantile of the time to {in_words(chain, goal)}"
    return Range(chain=chain, lower=lower, upper=upper, estimate=estimate, tight=tight, subject=subject)


def conditional_hitting_time(
    chain: Chain, target: Selection, *, avoid: Selection | None = None, tolerance: float = 1e-9
) -> Range:
    """Bounds on the mean time to `target`, given that it is hit before any of `avoid`. They are NaN where it cannot be.

    They are tight for a precise chain, and where a hit is sure. Otherwise they only enclose, because the time
    spent on paths that hit, and the chance of such a path, are bounded separately.
    """
    chain = replace(hitting_parts(chain, target, avoid)[0], skips=None)  # both parts rest on the same counts
    chance = hitting_probability(chain, target, avoid, tolerance=tolerance)
    spent = expected_cost(
        chain, np.c_[chance.lower, chance.upper], chain.mask(target) | (chance.upper == 0), tolerance=tolerance
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = Enclosure(spent.lower / chance.upper, spent.upper / chance.lower).widened(1)
    lower = np.maximum(lower, ~chain.mask(target) * (chain.rate is None))
    nominal = _nominal(chain)
    estimate = _agreed(conditional_hitting_time(nominal, target, avoid=avoid, tolerance=tolerance)) if nominal else None
    tight = chain.rows.is_precise() or bool(((chance.lower == 1) | (chance.upper == 0)).all())
    subject = f"the mean time to {in_words(chain, chain.mask(target))}, given a hit"
    return _range(chain, lower, upper, estimate, tight, subject)


def _nominal(chain: Chain) -> Chain | None:
    """The chain behind the estimate, unless that is this one."""
    if chain.nominal is None or chain.rows.is_precise():
        return None
    return replace(chain, rows=chain.nominal, nominal=None)


def _agreed(found: Range) -> Floats:
    return np.where(np.isclose(found.lower, found.upper, rtol=1e-6, atol=0), found.lower / 2 + found.upper / 2, np.nan)


def _range(chain: Chain, lower: Floats, upper: Floats, estimate: Floats | None, tight: bool, subject: str) -> Range:
    estimate = lower / 2 + upper / 2 if chain.rows.is_precise() else estimate
    return Range(chain=chain, lower=lower, upper=upper, estimate=estimate, tight=tight, subject=subject)

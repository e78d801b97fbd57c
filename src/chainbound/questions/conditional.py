"""How long does a hit take, given that there is one?"""

from dataclasses import replace

import numpy as np

from chainbound.chain.model import Chain
from chainbound.errors import InputError
from chainbound.numerics.rounding import Enclosure
from chainbound.questions.cost import expected_cost
from chainbound.questions.probability import hitting_probability
from chainbound.questions.question import hitting_parts, in_words
from chainbound.questions.ranges import Range, agreed, nominal_of, range_of
from chainbound.states.space import Selection


def conditional_hitting_time(
    chain: Chain, target: Selection, *, avoid: Selection | None = None, tolerance: float = 1e-9
) -> Range:
    """Bounds on the mean time to `target`, given that it is hit before any of `avoid`. They are NaN where it cannot be.

    They are tight for a precise chain, and where a hit is sure. Otherwise they only enclose, because the time
    spent on paths that hit, and the chance of such a path, are bounded separately.
    """
    chain.require_no_actions()
    if chain.periods:
        raise InputError("The time given a hit takes no schedule. Ask for a curve or a quantile.")
    chain = replace(hitting_parts(chain, target, avoid)[0], skips=None)  # both parts rest on the same counts
    chance = hitting_probability(chain, target, avoid, tolerance=tolerance)
    spent = expected_cost(
        chain, np.c_[chance.lower, chance.upper], chain.mask(target) | (chance.upper == 0), tolerance=tolerance
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = Enclosure(spent.lower / chance.upper, spent.upper / chance.lower).widened(1)
    lower = np.maximum(lower, ~chain.mask(target) * (chain.rate is None))
    nominal = nominal_of(chain)
    estimate = agreed(conditional_hitting_time(nominal, target, avoid=avoid, tolerance=tolerance)) if nominal else None
    tight = chain.rows.is_precise() or bool(((chance.lower == 1) | (chance.upper == 0)).all())
    subject = f"the mean time to {in_words(chain, chain.mask(target))}, given a hit"
    return range_of(chain, lower, upper, estimate, tight, subject)

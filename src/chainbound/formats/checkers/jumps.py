"""Continuous time as model checkers state it. A self-loop is a jump too, and an action pays at each jump."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.choices import AnyModel
from chainbound.formats.probabilities import Transitions
from chainbound.numerics.arrays import Floats, Ints, Mask


def with_action_rewards(rewards: Rewards, moves: Transitions, amounts: Floats) -> Rewards:
    """Add amounts (states x 2) that are paid for each jump from a state."""
    paid = amounts.any(axis=1)[moves.sources]
    if not paid.any():
        return rewards
    size, (sources, targets) = len(amounts), (each[paid].astype(np.int64) for each in (moves.sources, moves.targets))
    keys = np.unique(np.append(sources * size + targets, rewards.transitions @ [size, 1]))
    sources, targets = np.divmod(keys, size)
    return Rewards(rewards.states, np.c_[sources, targets], rewards.along(sources, targets) + amounts[sources])


class Jumps(NamedTuple):
    """Those of a chain with exact rates, by source and then by target."""

    sources: Ints
    targets: Ints
    rates: Floats
    is_filler: Mask
    """Checkers need a jump from each state, so one that has none gets a self-loop, which earns nothing."""

    @classmethod
    def of(cls, chain: AnyModel) -> Jumps | None:
        """None for a model in steps."""
        if chain.rate is None:
            return None
        if not chain.rows.is_precise():
            raise InputError("Model checkers take only exact rates, and this chain has intervals of them. Write .json.")
        loops = np.zeros(len(chain.states)) if chain.loop_rates is None else chain.loop_rates[:, 0]
        is_stuck = chain.upper.sum(axis=1) + loops == 0
        matrix = sparse.csr_array(chain.upper + sparse.diags_array(loops + is_stuck))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        sources, targets = matrix.tocoo().coords
        return cls(sources, targets, matrix.data, is_stuck[sources])

    def exit_rates(self) -> Floats:
        return np.bincount(self.sources, self.rates).astype(float)

    def printed(self) -> list[tuple[int, int, str, str]]:
        """As `printed_entries`."""
        texts = list(map(repr, self.rates.tolist()))
        return list(zip(self.sources.tolist(), self.targets.tolist(), texts, texts, strict=True))

    def amounts(self, rewards: Rewards) -> Floats:
        """Jumps x 2."""
        return np.where(self.is_filler[:, None], 0.0, rewards.along(self.sources, self.targets))

    def paying(self, rewards: Rewards) -> Rewards:
        """With amounts on these jumps alone."""
        paid = (amounts := self.amounts(rewards)).any(axis=1)
        return replace(rewards, transitions=np.c_[self.sources, self.targets][paid], amounts=amounts[paid])

    def action_rewards(self, rewards: Rewards) -> tuple[Floats, bool]:
        """The mean amount of a jump from each state (states x 2), and whether each jump has just that."""
        amounts = self.amounts(rewards)
        first = amounts[np.diff(self.sources, prepend=-1) > 0]
        gaps = (amounts - first[self.sources]) * (self.rates / self.exit_rates()[self.sources])[:, None]
        return first + np.transpose([np.bincount(self.sources, each) for each in gaps.T]), not gaps.any()

"""Ratios of cost to effect, along the strategies that are worth their cost at some price."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Ratio(NamedTuple):
    strategy: str
    cost: float
    effect: float
    against: str | None
    """The next cheaper strategy that is not dominated. Only one that is not dominated itself has any."""
    ratio: float | None
    """The extra cost of each extra unit of effect."""
    status: str
    """"cheapest", "efficient", "dominated" by one strategy, or "dominated by a mix" of two."""


def ratios_of(strategies: Sequence[str], costs: Sequence[float], effects: Sequence[float]) -> list[Ratio]:
    """From the cheapest strategy to the dearest."""

    def ratio(before: int, after: int) -> float:
        return (costs[after] - costs[before]) / (effects[after] - effects[before])

    order, frontier = sorted(range(len(costs)), key=lambda at: (costs[at], -effects[at])), list[int]()
    status = dict.fromkeys(order, "dominated")
    for at in order:
        if frontier and effects[at] <= effects[frontier[-1]]:
            continue
        while len(frontier) > 1 and ratio(frontier[-2], frontier[-1]) > ratio(frontier[-1], at):
            status[frontier.pop()] = "dominated by a mix"
        status[at] = "efficient" if frontier else "cheapest"
        frontier.append(at)
    cheaper = {after: before for before, after in pairwise(frontier)}

    def row(at: int) -> Ratio:
        against, extra = (strategies[cheaper[at]], ratio(cheaper[at], at)) if at in cheaper else (None, None)
        return Ratio(strategies[at], costs[at], effects[at], against, extra, status[at])

    return list(map(row, order))

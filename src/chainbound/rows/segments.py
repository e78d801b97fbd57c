"""The commonest row of real models: intervals on two entries. Its set is a segment, and an extreme member is an end."""

from typing import NamedTuple

from chainbound.numerics.kernels import device, unsigned
from chainbound.rows.table import Rows, has_tails, loop_of

_PLAIN = 2.0**-14  # so far from 0 that no rule on rounding in `kinds/intervals.py` applies


class Segment(NamedTuple):
    """The two entries' masses at each end, right to one rounding."""

    is_plain: bool
    """Otherwise the rest means nothing, and the row needs its kind's optimiser."""
    favouring_first: tuple[float, float]
    favouring_second: tuple[float, float]


@device
def segment_of(rows: Rows, node: int, start: int) -> Segment:
    """For a row of two entries. At an end, one entry is at a bound and the other takes the rest."""
    first, second = unsigned(start), unsigned(start + 1)
    least, most, other_least, other_most = rows.lower[first], rows.upper[first], rows.lower[second], rows.upper[second]
    is_plain = (rows.kinds[unsigned(node)] == 0) & (min(least, other_least) > _PLAIN) & (not has_tails(rows, node))
    if least == most and other_least == other_most:  # the `receiver` takes the rest
        itself = loop_of(rows, node)
        is_first = (rows.indices[first] == itself) | ((least >= other_least) & (rows.indices[second] != itself))
        only = (1 - other_least, other_least) if is_first else (least, 1 - least)
        return Segment(is_plain, only, only)
    room = min(most - least, other_most - other_least, 1 - (least + other_least), (most + other_most) - 1)
    return Segment(
        is_plain & (room > _PLAIN),
        (min(most, 1 - other_least), max(other_least, 1 - most)),
        (max(least, 1 - other_most), min(other_most, 1 - least)),
    )


@device
def best_end(segment: Segment, first_gain: float, second_gain: float) -> tuple[float, float]:
    return segment.favouring_second if first_gain < second_gain else segment.favouring_first

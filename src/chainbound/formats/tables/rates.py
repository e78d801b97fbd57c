"""From a log to a chain of rates: by maximum likelihood from visits, and as jumps over exposure from changes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
lazy from scipy.sparse.csgraph import shortest_path
lazy from scipy.special import gammainccinv, gammaincinv

from chainbound.arguments.matrices import entries_over
from chainbound.chain.account import Account
from chainbound.chain.counts import checked_confidence
from chainbound.chain.histories import UNKNOWN, after_any, among, ends_of
from chainbound.chain.model import Chain
from chainbound.chain.steps import Step
from chainbound.chain.visits import MAX_RATES, Visits, fitted_rates
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.events import Events
from chainbound.formats.tables.learning import Records, declared
from chainbound.numerics.arrays import Floats, Mask

_MAX_STATES = 1_000


class Timeline(NamedTuple):
    """A log's events, with their times as numbers in the `unit`, if that is known."""

    events: Events
    names: list[str]
    unit: Step | None
    end: float | None
    """Among changes, the time to which every unit was watched. None for visits."""


def chain_of_rates(timeline: Timeline, records: Records, options: Options) -> Chain:
    names, confidence = (
        timeline.names,
        checked_confidence(0.95 if (given := options.take("confidence")) is None else given),
    )
    if len(names) > _MAX_STATES:
        raise InputError(
            f"Rates are estimated for up to {_MAX_STATES:,} states, and there are {len(names):,}. Merge some."
        )
    exact = declared("exact", names, options)
    absorbing = declared("absorbing", names, options) | exact
    options.take("absorbing")
    options.take("exact")
    pairs, account = _pairs(timeline, absorbing, records)
    counts = sparse.csr_array((pairs.counts, (pairs.sources, pairs.targets)), (len(names), len(names)))
    exposures = np.bincount(pairs.sources, pairs.gaps * pairs.counts, len(names))
    if unwatched := [name for name, is_so in zip(names, (exposures == 0) & ~absorbing, strict=True) if is_so]:
        raise InputError(
            f"No id is followed on from {listing(unwatched)}, so no rate out of there is known. If such a state is "
            f"never left, name it in {flag('absorbing')}; if its entries have their exact time, in {flag('exact')}."
        )
    allowed = _allowed(counts.toarray() > 0, absorbing, timeline, options)
    if timeline.end is None:
        estimate, lower, upper = _from_visits(pairs, allowed, exact, confidence, timeline, records)
    else:
        counts = sparse.csr_array(counts.toarray() * allowed)
        estimate, lower, upper = _from_changes(counts.toarray(), exposures, allowed, confidence)
        records.notes.append("The rows are changes. Each rate is its jumps over the time spent in its state.")
    source = "changes" if timeline.end is not None else "visits"
    return replace(
        Chain.from_rates(lower, upper, names, estimate=estimate),
        description=f"rates from {source}; about {100 * confidence:.10g}% confidence",
        notes=(*records.notes, "The rates are taken as constant: they are not tested for memory or drift."),
        counts=counts,
        account=account,
        step=timeline.unit,
    )


def _pairs(timeline: Timeline, absorbing: Mask, records: Records) -> tuple[Visits, Account]:
    """Each state with the next that its unit is seen in. A change is followed by itself, where its watch ends."""
    events, left_out = timeline.events, dict(records.left_out)
    total = len(events.states) + sum(left_out.values())

    def leave_out(reason: str, rows: Mask) -> Events:
        left_out[reason] = int(np.count_nonzero(rows))
        return events.where(~rows)

    events = leave_out(
        "after an entry into an absorbing state", after_any(among(events.states, absorbing), events.starts)
    )
    events = leave_out("at the same time as the next", np.roll(events.ties(), -1))
    if timeline.end is None:
        events = leave_out("with an unknown state", events.states == UNKNOWN)
        events = leave_out("with no other visit", events.starts & ends_of(events.starts))
    is_last = ends_of(events.starts)
    onward = np.where(is_last, UNKNOWN, np.roll(events.states, -1))
    gaps = (
        np.where(is_last, events.times if timeline.end is None else timeline.end, np.roll(events.times, -1))
        - events.times
    )
    kept = (gaps > 0) & among(events.states, ~absorbing)
    if not kept.any():
        raise InputError(f"No id is seen at two times. Check {flag('id_column')} and {flag('time_column')}.")
    sources, targets = events.states[kept], np.where(onward == UNKNOWN, events.states, onward)[kept]
    return Visits(sources, targets, gaps[kept], np.ones(len(sources))), Account.out_of(total, left_out)


def _allowed(seen: Mask, absorbing: Mask, timeline: Timeline, options: Options) -> Mask:
    """The jumps that get a rate. Between two visits a unit may have made several."""
    names, given = timeline.names, options.allowed_among(timeline.names)
    allowed = ~np.eye(len(names), dtype=bool) & ~absorbing[:, None]
    if given is not None:
        allowed &= entries_over(given, names).dense() != 0
    if options.take("unseen", ("possible", "impossible")) == "impossible":
        allowed &= seen
    explained = (
        np.isfinite(shortest_path(allowed)) if timeline.end is None else allowed | np.eye(len(names), dtype=bool)
    )
    for source, target in np.argwhere(seen & ~explained)[:1].tolist():
        raise InputError(
            f"Some id moves from {names[source]!r} to {names[target]!r}, which {flag('allowed')} rules out. Allow a "
            "way there, or correct the log."
        )
    if not allowed.any():
        raise InputError(f"No transition is left to estimate. Check {flag('absorbing')} and {flag('allowed')}.")
    return allowed


def _from_changes(jumps: Floats, exposures: Floats, allowed: Mask, confidence: float) -> tuple[Floats, ...]:
    """Poisson intervals, whose chance of a miss all rates share equally."""
    tail = (1 - confidence) / (2 * allowed.sum())
    ends = jumps, np.where(jumps > 0, gammaincinv(np.maximum(jumps, 1), tail), 0.0), gammainccinv(jumps + 1, tail)
    return tuple(np.divide(end, exposures[:, None], out=np.zeros(jumps.shape), where=allowed) for end in ends)


def _from_visits(
    pairs: Visits, allowed: Mask, exact: Mask, confidence: float, timeline: Timeline, records: Records
) -> tuple[Floats, ...]:
    if (count := int(allowed.sum())) > MAX_RATES:
        raise InputError(
            f"There are {count:,} rates to fit, past the limit of {MAX_RATES}. Name the possible jumps with "
            f"{flag('allowed')}."
        )
    keys = pairs.sources.astype(np.int64) * len(allowed) + pairs.targets + 1j * pairs.gaps.astype(np.float32)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    fit = fitted_rates(
        Visits(pairs.sources[first], pairs.targets[first], pairs.gaps[first], counts.astype(float)),
        allowed,
        exact,
        confidence,
    )
    records.notes.append(
        f"The rows are visits. The rates have the greatest likelihood, with -2 log L = {-2 * fit.log_likelihood:.3f}. "
        "Their bounds come from that fit, and are approximate."
    )
    if fit.unbounded.any():
        moves = listing([f"{timeline.names[x]} > {timeline.names[y]}" for x, y in np.argwhere(fit.unbounded).tolist()])
        records.notes.append(
            f"The visits are too few or too far apart to bound the rates {moves} from above. They are cut at "
            f"{fit.upper.max():.3g}, and a bound that depends on them may not hold."
        )
    return fit.estimate, fit.lower, fit.upper

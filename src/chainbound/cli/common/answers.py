"""Bounds by state, as a command prints them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import chainbound as cb
from chainbound.cli.common.options import names_in, numbers_in
from chainbound.cli.common.output import Format
from chainbound.cli.common.printouts import Printout
from chainbound.errors import InputError, listing
lazy from chainbound.chain.family import Family
lazy from chainbound.parameters.ranges import in_words

_READABLE = 50  # states in a table

Answers = Mapping[str, Sequence[Any]]
"""For each column's name, the bounds for each limit, or one for all limits."""


def limits_in(within: str | None) -> Sequence[float | None]:
    def number(text: str) -> float:
        return int(text) if text.strip().isdecimal() else int(value) if (value := float(text)).is_integer() else value

    return [None] if within is None else numbers_in(within, "--within", number, "1,5,10")


def span(chain: cb.Chain, limit: float | None) -> str:
    """A limit in words, to follow what it limits."""
    if limit is None:
        return ""
    if chain.rate is not None and chain.step is not None and str(chain.step).isalpha():
        return f" within {limit:,} {chain.step}{'s' * (limit != 1)}"
    return f" within {limit:,} step{'s' * (limit != 1)}" if chain.rate is None else f" within a time of {limit:,}"


def in_unit(chain: cb.Chain) -> str:
    """The unit of a time, to follow its name, where that is known."""
    if chain.step is None or not chain.step.has_unit:
        return ""
    return f" ({chain.step}s)" if str(chain.step).isalpha() else f" (steps of {chain.step})"


def asked_states(chain: cb.Chain | cb.MDP, start: list[str] | None) -> list[int]:
    return _starts(chain, start).nonzero()[0].tolist() if start else list(range(len(chain.states)))


def plotted_states(chain: cb.Chain, start: list[str] | None, ends: Any) -> Any:
    """The mask of those asked for, or else of all but the `ends`, whose values are plain."""
    return _starts(chain, start) if start else ends if ends.all() else ~ends


def unmatched(option: str, given: list[str], mask: Any) -> list[str]:
    """A note if an option selects no state. That is a fair question, but often a slip."""
    return [f"No state matches {option} {listing(given)}."] if given and not mask.any() else []


def shown_states(chain: cb.Chain | cb.MDP, start: list[str] | None, output: Format, notes: list[str]) -> list[int]:
    asked = asked_states(chain, start)
    if output is not Format.TABLE or len(asked) <= _READABLE:
        return asked
    initial = not start and "init" in chain.labels
    shown = (chain.labels["init"].tolist() if initial else asked)[:_READABLE]
    notes.append(
        f"The table shows {len(shown)} {'initial ' * initial}of {len(asked):,} states. Choose others with --from, "
        "or get all with --format csv."
    )
    return shown


def influences(bounds: cb.Bounds, shown: list[int], by: Any) -> list[cb.Influence]:
    if len(shown) != 1:
        raise InputError("--sensitivity is for one number. Name one state with --from.")
    return cb.sensitivity(bounds, bounds.chain.states[shown[0]], by=by)


def influences_printout(what: str, found: list[cb.Influence], output: Format) -> Printout:
    whole = "(any)" if output is Format.TABLE else ""
    rows = [each._replace(target=whole if each.target is None else each.target) for each in found]
    note = f"For the {what}: the share is how much of the width would go, if that were known."
    return Printout(cb.Influence._fields, rows, [note], {})


def unknown_estimates(answers: Answers, ignored: Any, shown: list[int]) -> Iterator[str]:
    everything = [bounds for by_limit in answers.values() for bounds in by_limit]
    chain = everything[0].chain
    unobserved = [name for name in chain.unobserved if not ignored[chain.space.index(name)]]
    if unobserved and any(
        each.estimate is not None and any(map(math.isnan, each.estimate[..., shown].flat)) for each in everything
    ):
        yield (
            f"No transition was counted from {listing(unobserved)}, so the chain may go anywhere from there, "
            "and some estimates are unknown. If such a state is never left, name it with --absorbing."
        )


def nearest_points(bounds: cb.Bounds, what: str, shown: list[int]) -> Iterator[str]:
    """With shared parameters: where each end is, for the first few states that have a range."""
    if isinstance(bounds.chain.rows, Family):
        for at in [at for at in shown if bounds.lower[at] < bounds.upper[at]][:3]:
            least, most = (in_words(bounds.parameters(side, bounds.chain.states[at])) for side in ("lower", "upper"))
            yield f"From {bounds.chain.states[at]}, the {what} is least at {least}, and greatest at {most}."


def _starts(chain: cb.Chain | cb.MDP, start: list[str]) -> Any:
    mask = chain.mask(names_in(start, chain.states))
    for note in unmatched("--from", start, mask):
        raise InputError(f"{note} Leave it out to see the states.")
    return mask

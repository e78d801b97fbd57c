"""What the titles of columns say."""

import re
from collections.abc import Sequence

from chainbound.errors import InputError, listing
from chainbound.formats.choices import Wanted
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.cells import Row, column_at

_UNITS = (
    "customer|cust|patient|pt|pat|subject|subj|obligor|issuer|company|firm|unit|user|machine|person|individual|"
    "participant|respondent|account|loan|borrower|client|case|session|visitor|member|household|asset|serial|engine|"
    "student|employee|animal|entity"
)
_STATE = "state|status|rating|grade|stage"
_SOURCE = "from|prev|previous|prior|source|src|origin|old|before|start|initial|current|curr|lag"
_TARGET = "to|next|target|tgt|dest|dst|destination|new|after|end|final"
_NOT_A_STATE = r"(?!.*\b(date|time|timestamp|year|month|day|age|at|valid|effective|dt)\b)"
_ROLES = {
    "id": rf"(.* )?id|id .*|[pcus]id|({_UNITS}) ?(id|no|nr|num|number|name|code|key)?|cusip|isin|ticker|gvkey|permno|"
    "case concept name",
    "time": r"(.* )?(date|time|timestamp|datetime)|date .*|\w+ at|(year|month|quarter|week|day|hour|minute|second)s?|"
    "period|cycle|step|wave|t|ts",
    "state": rf"(.* )?({_STATE})|activity|concept name",
    "from": rf"{_NOT_A_STATE}(({_SOURCE})( ?({_STATE})| .*)?|.* ({_SOURCE})|var 1|idstatefrom)",
    "to": rf"{_NOT_A_STATE}(({_TARGET})( ?({_STATE})| .*)?|.* ({_TARGET})|var 2|idstateto)",
    "count": r"((transition|move|row|path) )?(counts?|freq|frequency)|n|times|total|users|sessions|visits|journeys|"
    "(n |num |number of )?(transitions|moves|obs|observations|issuers)",
    "money": r"(.* )?((amount|balance|exposure|revenue|cost|price|volume)s?|notional|ead|upb|usd|eur|gbp)( .*)?",
    "action": r"(.* )?(action|decision|treatment|intervention)( (taken|given|name|type|code|id))?|idaction|choice",
    "reward": r"(.* )?(reward|cost|profit|payoff|utility|revenue)s?( .*)?",
    "history": r"(.* )?(paths?|history|histories|sequences?|seq|journeys?|trajectory|pattern|string)",
    "remark": r"(.* )?(note|comment|remark|description|source|label|reference)s?",
    "total": "totals?|sum|all|(grand|row|column) total",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


def words_of(title: str) -> list[str]:
    """In lower case, also from CamelCase and snake_case."""
    return [word.casefold() for word in _WORD.findall(title[:100])]


def means(title: str, *roles: str) -> bool:
    words = " ".join(words_of(title))
    return any(_PATTERNS[role].fullmatch(words) for role in roles)


def columns_for(role: str, titles: Sequence[str]) -> list[int]:
    return [at for at, title in enumerate(titles) if means(title, role)]


def chosen_column(role: str, titles: list[str], found: list[int], options: Options) -> int | None:
    """The column that the role's option names, or else the only one that was found. `none` names no column."""
    name = options.take(f"{role}_column")
    if name is not None:
        return None if name == "none" and name not in titles else column_at(name, titles)
    if len(found) > 1:
        raise InputError(
            f"Any of {listing([titles[at] for at in found])} may be the {role} column. Choose with "
            f"{flag(f'{role}_column')}."
        )
    return found[0] if found else None


def action_column(titles: list[str], header: Row, certain: list[int], options: Options) -> int | None:
    """The one that is named, or else the `certain` one. Other titles tell only if a model with actions is wanted."""
    found = certain or (columns_for("action", titles) if options.wanted is Wanted.MDP else [])
    if (chosen := chosen_column("action", titles, found, options)) is not None:
        options.wanted.admit_actions(f"Line {header.line}: the table has actions")
        if (kind := options.peek("kind")) in ("rates", "visits", "weights") or options.peek("parameters"):
            raise InputError(
                f"A model with actions takes counts or probabilities, and no {kind or 'parameters'}. Give those, or "
                f"give {flag('action_column')} as none."
            )
    return chosen


def group_column(titles: list[str], options: Options) -> int | None:
    """The one that histories are tested `by`, if any is named."""
    return None if (by := options.take("by")) is None else column_at(by, titles)

"""PRISM takes only identifiers as names. Another name is respelt, and a comment keeps it for us."""

import re
from collections.abc import Collection, Mapping
from urllib.parse import quote, unquote

_KEYWORDS = re.compile(
    r"[ACEFGIPRSUWX]|[PR]m(?:ax|in)|bool|clock|const|[cd]tmc|double|false|filter|formula|func|global|int|label|max|min"
    r"|(?:po)?(?:mdp|pta)|(?:end)?(?:invariant|module|observables|rewards|system)|endinit|nondeterministic|observable"
    r"|of|prob|probabilistic|rate|stochastic|true"
)
_ORIGINAL = re.compile(r"^(?:#|//) (\w+) stands for (\S*)", re.MULTILINE)


def identifiers(names: Collection[str]) -> dict[str, str]:
    """A different identifier for each name, which is the name itself if it is one."""
    spellings, taken = {}, set(names)
    for name in names:
        word = re.sub(r"\W", "_", re.sub(r"-$", "_minus", name.replace("+", "_plus")), flags=re.ASCII)
        word = stem = "_" * (not word or word[0].isdigit()) + word + "_" * bool(_KEYWORDS.fullmatch(word))
        number = 1
        while word != name and word in taken:
            word = f"{stem}_{(number := number + 1)}"
        spellings[name] = word
        taken.add(word)
    return spellings


def action_words(actions: Collection[str]) -> dict[str, str]:
    """The same for actions, of which one may have no name."""
    return identifiers([name for name in actions if name]) | {"": ""}


def comments_on(spellings: Mapping[str, str], mark: str = "#") -> list[str]:
    return [f"{mark} {word} stands for {quote(name, safe='')}" for name, word in spellings.items() if word != name]


def originals_in(comments: str) -> dict[str, str]:
    return {word: unquote(name) for word, name in _ORIGINAL.findall(comments)}

"""The files that belong with a `.tra` file. Their extensions may be in either case, and compressed."""

import re
from pathlib import Path

_PACKING = r"(?P<packing>\.gz|\.xz|)"
_MODEL = re.compile(rf"(?P<stem>.*)\.tra{_PACKING}", re.IGNORECASE | re.DOTALL)
_ENDING = re.compile(
    rf"(?P<ending>\.(?:ch)?lab|\.sta|(?P<number>\d*)\.[st]rew|\.(?:state|trans)\.rew){_PACKING}", re.IGNORECASE
)


def siblings(path: Path) -> dict[str, Path]:
    """The model's other files by their endings, such as `.lab` and `1.srew`. A plain file goes before a compressed one.

    `m1.srew` belongs to `m1.tra` if there is one, and otherwise to `m.tra`.
    """
    stem, found = _parts(path)[0], dict[str, Path]()
    names = sorted(other.name for other in path.parent.iterdir()) if path.parent.is_dir() else []
    models = {model["stem"] for model in map(_MODEL.fullmatch, names) if model}
    for name in names:
        fits = name.startswith(stem) and _ENDING.fullmatch(name, len(stem))
        if fits and not (fits["number"] and stem + fits["number"] in models):
            found.setdefault(fits["ending"].lower(), path.with_name(name))
    return found


def sibling(path: Path, ending: str) -> Path:
    """Where to write one, compressed like the model."""
    stem, packing = _parts(path)
    return path.with_name(stem + ending + packing)


def _parts(path: Path) -> tuple[str, str]:
    model = _MODEL.fullmatch(path.name)
    return (model["stem"], model["packing"]) if model else (path.stem, "")

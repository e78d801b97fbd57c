"""A study's file, in TOML."""

import tomllib
from pathlib import Path

from chainbound.errors import InputError
from chainbound.formats.text import FilePath, naming, read_text
from chainbound.studies.study import FORMAT, VERSION, Study

_MOST_CHARACTERS = 2_000_000


def read_study(path: FilePath) -> Study:
    """The study in a TOML file. The files that it names are looked for beside it."""
    with naming(path):
        if len(text := read_text(path)) > _MOST_CHARACTERS:
            raise InputError(
                f"The file has over {_MOST_CHARACTERS:,} characters. Move its tables into files of their own."
            )
        try:
            content = tomllib.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"This is not TOML: {error}. Correct it; an expression needs quotation marks.") from None
        if not content.keys() >= {"format", "version"}:
            raise InputError(
                f'The file does not say what it is. Begin it with format = "{FORMAT}" and version = {VERSION}.'
            )
        return Study(content, folder=Path(path).parent)

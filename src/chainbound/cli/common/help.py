"""A command's help, with its own options apart from the many that say how a model is read."""

from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand

from chainbound.cli.common.model_options import READING_OPTIONS


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters, sections = self.get_params(ctx), defaultdict(list)
        reads_a_model = READING_OPTIONS.keys() <= {each.name for each in parameters}
        for each in parameters:
            name, description = each.get_help_record(ctx) or ("", "")
            if isinstance(each, TyperArgument):
                sections["Arguments"].append((name.split()[0], description))
            else:
                is_for_reading = reads_a_model and each.name in READING_OPTIONS
                sections["How the model is read" if is_for_reading else "Options"].append((name, description))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)

"""The `chainbound` command. One module a subcommand; each calls only the public API."""

import gc
import sys
lazy from importlib.metadata import version

import typer

from chainbound.cli.backtest import backtest
from chainbound.cli.check import check
from chainbound.cli.common.help import Command
from chainbound.cli.common.streams import OutputError, guard_standard_streams
from chainbound.cli.common.terminal import reporting, say
from chainbound.cli.compare.command import compare
from chainbound.cli.convert import convert
from chainbound.cli.cost import cost
from chainbound.cli.examples import examples
from chainbound.cli.filter.command import filter
from chainbound.cli.fit import fit
from chainbound.cli.hit.command import hit
from chainbound.cli.long_run import long_run
from chainbound.cli.orbit import orbit
from chainbound.cli.sensors import sensors
from chainbound.cli.show import show
from chainbound.cli.verify import verify

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_CHAINS, _HIDDEN = (show, check, hit, cost, long_run, compare, verify, convert), (filter, fit, backtest, orbit, sensors)
for command in (*_CHAINS, *_HIDDEN, examples):
    app.command(cls=Command)(reporting(command))


def _show_version(asked: bool) -> None:
    if asked:
        print("chainbound", version("chainbound"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Markov models for when the average case is not enough."""


def main() -> None:
    guard_standard_streams()
    gc.set_threshold(1_000_000)  # by default, the collector takes a third of the time on imports and long tables
    try:
        try:
            app(prog_name="chainbound")
        finally:
            gc.freeze()  # which spares a last collection, of all that was imported
            sys.stdout.flush()
    except OutputError as error:
        if error.reader_left:
            sys.exit(141)  # as a shell reports SIGPIPE
        say(f"Error: {error}")
        sys.exit(2)

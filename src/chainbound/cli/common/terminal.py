"""What a command says on standard error: notes, progress, warnings and errors."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import wraps

import typer

from chainbound.cli.common.signals import Stopped
from chainbound.display import printable
from chainbound.errors import InputError, VerificationError

_CLEAR_LINE = "\r\x1b[K"


def say(message: object) -> None:
    _show(printable(str(message)) + "\n")


def reporting(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's progress and warnings, and turn bad input or a lack of memory into one message and status 2."""

    @wraps(command)
    def run(**options: object) -> None:
        log, progress = logging.getLogger("chainbound"), _Progress()
        log.setLevel(logging.INFO)
        log.addHandler(progress)
        try:
            with warnings.catch_warnings(action="default", category=UserWarning):
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                command(**options)
        except (InputError, VerificationError) as error:
            say(f"Error: {error}")
            raise typer.Exit(2) from None
        except MemoryError as error:
            reason = f" ({str(error).rstrip('.')})" if str(error) else ""
            say(f"Error: There is not enough memory{reason}. Give a smaller model or less data, or allow more memory.")
            raise typer.Exit(2) from None
        except KeyboardInterrupt as stop:
            say("Stopped.")
            raise typer.Exit(128 + stop.signal_number if isinstance(stop, Stopped) else 130) from None
        finally:
            log.removeHandler(progress)

    return run


def end_progress() -> None:
    """Clear the progress line before a result is printed."""
    _show("")


def _show(text: str) -> None:
    """In place of the progress line. A message that cannot be written must not cost the result."""
    try:
        print(_CLEAR_LINE * sys.stderr.isatty() + text, end="", file=sys.stderr, flush=True)
    except OSError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


class _Progress(logging.Handler):
    """On a terminal, one line that is rewritten. Elsewhere, a new line now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._due: float | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            say(record.getMessage())
        elif self._due is None or hasattr(record, "was_compiling"):  # neither imports nor compiling count as work
            self._due = time.monotonic() + 2
        elif time.monotonic() > self._due:
            live = sys.stderr.isatty()
            self._due = time.monotonic() + (0.2 if live else 10)
            _show(record.getMessage() + ("" if live else "\n"))

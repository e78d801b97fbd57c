"""`chainbound filter --state`: a file that holds the filter as it was after the last decision written."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chainbound as cb
from chainbound.cli.common.files import check_output
from chainbound.cli.common.streams import OutputError
from chainbound.cli.common.terminal import say
from chainbound.cli.filter.bounds import BoundColumns
from chainbound.cli.filter.decisions import set_states, streams_of
from chainbound.errors import InputError
from chainbound.formats.writing import is_plain_file, room_for
lazy from chainbound.formats.filter_bounds import most_bounds_bytes, resume_bounds, write_with_bounds
lazy from chainbound.formats.hmm import most_filter_bytes


def check_state_file(path: Path | None, others: Iterable[Path | None]) -> None:
    check_output("--state", path, others)
    if path is not None and not is_plain_file(path):
        raise InputError(f"--state is {path}, which cannot be read back. Name an ordinary file.")


class StateFile:
    """Resumes the filter, and then follows which of its decisions have been written."""

    def __init__(self, path: Path, stream: cb.Filter, bounds: BoundColumns | None, live: bool) -> None:
        self._path, self._stream, self._live = path, stream, live
        self._bounds, self._streams = None if bounds is None else bounds.stream, streams_of(stream, bounds)
        if path.exists():
            self._resume()
        self._first, self._checkpoint = stream.state, [each.state for each in self._streams]
        self._observed: list[Any] = []  # since the checkpoint
        self._n_written = 0  # of those

    def watching(self, readings: Iterable[cb.Reading]) -> Iterator[cb.Reading]:
        """The same readings, on their way to the filter."""
        for reading in readings:
            self._observed.append(reading.observation)
            yield reading

    def count_written(self) -> None:
        """One more decision is out."""
        self._n_written += 1
        if self._n_written == len(self._observed):
            self._checkpoint, self._observed, self._n_written = [each.state for each in self._streams], [], 0

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Save when this ends, however it does. Room is kept for that, since the output may fill the same disk."""
        size = most_filter_bytes(self._stream) + (0 if self._bounds is None else most_bounds_bytes(self._bounds))
        try:
            with room_for(self._path, size):
                yield
        except BaseException as ending:
            can_be_run_again = isinstance(ending, OutputError) and not self._live
            if self._steps_written > self._first.steps and not can_be_run_again:
                self._save()
            raise
        self._save()

    @property
    def _steps_written(self) -> int:
        return self._checkpoint[0].steps + self._n_written

    def _save(self) -> None:
        set_states(self._streams, self._checkpoint)
        for each in self._streams:
            for observation in self._observed[: self._n_written]:
                each.update(observation)
        try:
            if self._bounds is None:
                cb.write_filter(self._stream, self._path)
            else:
                write_with_bounds(self._stream, self._bounds, self._path)
        except InputError as error:
            lost = self._steps_written - self._first.steps
            raise InputError(f"{error} The state lacks the {lost:,} decisions of this run.") from None

    def _resume(self) -> None:
        saved = cb.read_filter(self._path)
        if _settings(saved) != _settings(self._stream):
            raise InputError(f"{self._path} was saved with another model, risk or loss. Use the same, or another file.")
        self._stream.state = saved.state
        say(f"Resumed after {saved.state.steps:,} steps.")
        if self._bounds is not None and not resume_bounds(self._bounds, self._path) and saved.state.steps:
            self._bounds.reset(from_any_state=True)
            say("Those steps were not bounded under this uncertainty, so the bounds start from any state.")


def _settings(stream: cb.Filter) -> tuple[object, ...]:
    return stream.hmm, stream.risk.ravel().tolist(), stream.loss is not None and stream.loss.tolist()

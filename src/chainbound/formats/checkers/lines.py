"""A fast scan of files in which nearly every line is `[word] number [number] [:] [value] [rest]`."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from chainbound.arrays import Floats, Ints, Mask
from chainbound.errors import InputError
from chainbound.formats.probabilities import Transitions, double_ends
from chainbound.kernels import device, kernel
from chainbound.workers import checkpoint

_START, _FIRST, _SECOND, _VALUE, _VALUE_END, _END, _ODD = range(7)
_CHUNK = 200_000  # lines
_NEWLINE, _SPACE, _ZERO, _NINE, _COLON, _OPEN, _CLOSE, _COMMA = b"\n 09:[],"
_IN_NUMBERS = np.isin(np.arange(256), list(b"0123456789.eE+-"))


class Lines:
    """The lines that hold anything. A line that starts with a word has one number at most, and no value."""

    def __init__(self, text: str, numbers: int, first_line: int = 1) -> None:
        """`numbers` says how many come before a value."""
        self._data = (text.replace("\r\n", "\n").replace("\r", "\n") + "\n\n\n").encode()
        self._bytes = np.frombuffer(self._data, np.uint8)
        fields = np.empty((self._data.count(b"\n"), 7), np.int32)
        _scan(self._bytes, numbers, _IN_NUMBERS, fields)
        filled = np.flatnonzero(fields[:, _START] < fields[:, _END])
        self._fields, self.numbers = fields if len(filled) == len(fields) else fields[filled], filled + first_line
        self.first, self.second = self._fields[:, _FIRST], self._fields[:, _SECOND]
        """The whole numbers, or -1."""
        self.has_value = self._fields[:, _VALUE] < self._fields[:, _VALUE_END]
        self.has_rest = self._fields[:, _VALUE_END] < self._fields[:, _END]

    def starting(self, word: str) -> Mask:
        starts = self._fields[:, _START]
        found = np.flatnonzero(self._bytes[starts] == ord(word[0]))
        for offset, letter in enumerate(word.encode()):
            found = found[self._bytes[starts[found] + offset] == letter]
        mask = np.zeros(len(starts), bool)
        mask[found] = True
        return mask

    def rests(self, among: Mask) -> Iterator[tuple[int, str]]:
        """What follows on each of these lines, if anything does, with the line's index."""
        chosen = np.flatnonzero(among & self.has_rest)
        spans = self._fields[chosen][:, [_VALUE_END, _END]].tolist()
        return ((at, self._data[start:end].decode()) for at, (start, end) in zip(chosen.tolist(), spans, strict=True))

    def refuse(self, wrong: Mask, problem: str) -> None:
        """Raise for the first wrong line, if there is one."""
        if wrong.any():
            at = int(wrong.argmax())
            text = self._data[self._fields[at, _START] : self._fields[at, _END]].decode()
            raise InputError(f"Line {self.numbers[at]}: {text[:60]!r} {problem}")

    def transitions(self, among: Mask, sources: Ints, targets: Ints) -> Transitions:
        chosen = np.flatnonzero(among)
        return Transitions(
            sources[chosen], targets[chosen], self.ends(among), self.numbers[chosen], lambda at: self._value(chosen[at])
        )

    def ends(self, among: Mask) -> Floats:
        """These lines' values, as lines x 2."""
        chosen = np.flatnonzero(among)
        ends = np.empty((len(chosen), 2))
        for start in range(0, len(chosen), _CHUNK):
            checkpoint("Reading the file: %d%%", 100 * start // len(chosen))
            part, block = chosen[start : start + _CHUNK], ends[start : start + _CHUNK]
            fields, counts = self._fields[part], np.zeros(len(part), np.int64)
            buffer = np.empty((fields[:, _VALUE_END] - fields[:, _VALUE] + 4).sum(), np.uint8)
            used = _copy_values(self._bytes, fields, buffer, counts)
            block[:] = np.nan
            with suppress(ValueError, IndexError):
                values, last = np.fromstring(buffer[:used].tobytes(), sep=" "), counts.cumsum() - 1
                if len(values) == counts.sum():
                    block[:, 0], block[:, 1] = values[last - counts + 1], values[last]
            # Fractions, slips, and zeros that may have underflowed get a closer look.
            doubtful = (fields[:, _ODD] > 0) | np.isnan(block[:, 0]) | (block[:, 1] == 0)
            doubtful |= (block[:, 0] == 0) & (self._bytes[fields[:, _VALUE] + 2] != _COMMA)
            for at in np.flatnonzero(doubtful).tolist():
                block[at] = double_ends(self._value(part[at]), self.numbers[part[at]])
        return ends

    def _value(self, at: int) -> str:
        return self._data[self._fields[at, _VALUE] : self._fields[at, _VALUE_END]].decode()


@device
def _skip_spaces(data: Ints, at: int, end: int) -> int:
    while at < end and data[at] <= _SPACE:
        at += 1
    return at


@kernel
def _scan(data: Ints, numbers: int, in_numbers: Mask, fields: Ints) -> None:
    line_end = -1
    for line in fields:
        at = end = line_end + 1
        while data[end] != _NEWLINE:
            end += 1
        line_end = end
        while end > at and data[end - 1] <= _SPACE:
            end -= 1
        at = line[_START] = _skip_spaces(data, at, end)
        has_word = at < end and not _ZERO <= data[at] <= _NINE
        while has_word and at < end and data[at] > _SPACE:
            at += 1
        line[_FIRST], line[_SECOND], line[_END], line[_ODD] = -1, -1, end, 0
        for field in range(_FIRST, _FIRST + (1 if has_word else numbers)):
            at = after = _skip_spaces(data, at, end)
            whole = 0
            while after < end and _ZERO <= data[after] <= _NINE:
                whole, after = min(10 * whole + data[after] - _ZERO, 2**31 - 1), after + 1
            if after == at or (data[after] > _SPACE and data[after] != _COLON):
                has_word = True
                break
            line[field], at = whole, after
        at = _skip_spaces(data, at, end)
        at = line[_VALUE] = _skip_spaces(data, at + (data[at] == _COLON), end)
        if not has_word and data[at] == _OPEN:
            commas = 0
            while at < end and data[at] != _CLOSE:
                at += 1
                commas += data[at] == _COMMA
                line[_ODD] |= not (in_numbers[data[at]] or data[at] in (_SPACE, _COMMA, _CLOSE))
            line[_ODD] |= commas != 1
            at = min(at + 1, end)
        elif not has_word:
            while at < end and data[at] > _SPACE:
                line[_ODD] |= not in_numbers[data[at]]
                at += 1
        line[_VALUE_END] = at


@kernel
def _copy_values(data: Ints, fields: Ints, buffer: Ints, counts: Ints) -> int:
    """Write the plain numbers, separated by spaces, and count each line's. An odd value is written as 0."""
    used = 0
    for line in range(len(fields)):
        if fields[line, _ODD]:
            buffer[used], counts[line], used = _ZERO, 1, used + 1
        else:
            in_number = False
            for at in range(fields[line, _VALUE], fields[line, _VALUE_END]):
                apart = data[at] in (_OPEN, _CLOSE, _COMMA, _SPACE)
                buffer[used] = _SPACE if apart else data[at]
                counts[line] += not (apart or in_number)
                in_number, used = not apart, used + 1
            fields[line, _ODD] = counts[line] != 1 + (data[fields[line, _VALUE]] == _OPEN)
        buffer[used] = _SPACE
        used += 1
    return used

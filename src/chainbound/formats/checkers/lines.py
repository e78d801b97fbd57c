"""A fast scan of files in which nearly every line is `[word] number [number ...] [:] [value] [rest]`."""

import re
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from chainbound.errors import InputError
from chainbound.formats.choices import coded
from chainbound.formats.decimals import NEWLINE, NINE, SPACE, ZERO, skip_spaces, value_at
from chainbound.formats.probabilities import Transitions, double_ends
from chainbound.numerics.arrays import Floats, Ints, Mask
from chainbound.numerics.kernels import kernel, signed
from chainbound.runtime.workers import checkpoint, run_each

_START, _VALUE, _VALUE_END, _REST, _END, _FIRST = range(6)
_HEAD = re.compile(rb"(\s*(?:#.*\s*)*)(.*)\n?")
_CHUNK = 1 << 21  # bytes
_COLON = ord(":")
_IN_NUMBERS = np.isin(np.arange(256), list(b"0123456789.,+-*/%"))


def split_head(data: bytes) -> tuple[str, str, int, int]:
    """The leading comments, the first line of data, where the rest starts, and that line's number."""
    head = next(_HEAD.finditer(data))
    return head[1].decode(), head[2].decode().strip(), head.end(), head[1].count(b"\n") + 1


class Lines:
    """A line that starts with a word has one number at most, and no value."""

    def __init__(self, data: bytes, numbers: int, start: int = 0, origins: Ints | None = None) -> None:
        """Scan from `start`. `numbers` says how many come before a value.

        If the text was made from a file's, `origins` has for each line the index of the one that it came from.
        """
        self._data = data = data if data.endswith(b"\n") else data + b"\n"
        cuts = sorted({start, *(data.index(b"\n", at) + 1 for at in range(start, len(data), _CHUNK)), len(data)})
        array = np.frombuffer(data, np.uint8)
        firsts = list(accumulate((int(np.count_nonzero(array[a:b] == NEWLINE)) for a, b in pairwise(cuts)), initial=0))
        self._fields = np.empty((_FIRST + numbers, firsts[-1]), np.int32)
        self._words, self._ends = np.empty(firsts[-1], np.int64), np.empty((firsts[-1], 2))

        def scan(part: int) -> None:
            checkpoint("Reading the file: %d%%", 100 * part // len(cuts))
            _scan(array, cuts[part], firsts[part], firsts[part + 1], numbers, self._fields, self._words, self._ends)

        run_each(scan, range(len(cuts) - 1), size=len(data))
        self._first_line, self._origins = data.count(b"\n", 0, start) + 1, origins
        self.numbers = self._fields[_FIRST:]
        """Numbers x lines: the whole numbers, or -1."""
        self.is_blank = self._fields[_START] == self._fields[_END]
        self.has_value = self._fields[_VALUE] < self._fields[_VALUE_END]

    def line_of(self, at: Any) -> Any:
        """The number in the file, for an index or an array of them."""
        return self._first_line + (at if self._origins is None else self._origins[at])

    def has_one_value(self) -> Mask:
        """Whether there is a value, and what follows it does not go on like a number."""
        following = np.frombuffer(self._data, np.uint8)[self._fields[_REST]]
        return self.has_value & ~_IN_NUMBERS[following]

    def starting(self, word: bytes) -> Mask:
        return self._words & ((1 << 8 * len(word)) - 1) == int.from_bytes(word, "little")

    def rests(self, among: Mask) -> tuple[list[str], Ints]:
        """The different texts that follow on these lines, the empty one first, and each line's place among them."""
        starts, ends = self._fields[_VALUE_END].compress(among), self._fields[_END].compress(among)
        filled, codes = starts < ends, np.zeros(len(starts), np.int32)
        places = map(slice, memoryview(starts[filled]), memoryview(ends[filled]), strict=True)
        texts, found = coded(chain([b""], map(self._data.__getitem__, places)))
        codes[filled] = found[1:]
        return [text.decode(errors="replace") for text in texts], codes

    def last_words(self, among: Mask) -> tuple[list[str], Ints]:
        """Likewise for the word after the value."""
        texts, codes = self.rests(among)
        words, places = coded("".join(text.partition("#")[0].split()[:1]) for text in texts)
        return words, places[codes]

    def refuse(self, wrong: Mask, problem: str) -> None:
        """Raise for the first wrong line, if there is one."""
        if wrong.any():
            at = int(wrong.argmax())
            raise InputError(f"Line {self.line_of(at)}: {self._text(at, _START, _END)[:60]!r} {problem}")

    def refuse_among(self, among: Mask, wrong: Mask, problem: str) -> None:
        """Likewise, where `wrong` has an entry only for each of these lines."""
        everywhere = among.copy()
        everywhere[among] = wrong
        self.refuse(everywhere, problem)

    def transitions(self, among: Mask, sources: Ints, targets: Ints) -> Transitions:
        chosen = np.flatnonzero(among)
        found = sources[chosen], targets[chosen], self.ends(among), self.line_of(chosen)
        return Transitions(*found, lambda at: self._text(chosen[at], _VALUE, _VALUE_END))

    def ends(self, among: Mask) -> Floats:
        """These lines' values, as lines x 2."""
        for at in np.flatnonzero(np.isnan(self._ends[:, 0]) & among).tolist():  # fractions, and slips
            self._ends[at] = double_ends(self._text(at, _VALUE, _VALUE_END), self.line_of(at))
        return self._ends.compress(among, axis=0)

    def _text(self, at: int, start: int, end: int) -> str:
        return self._data[self._fields[start, at] : self._fields[end, at]].decode(errors="replace")


@kernel
def _scan(data: Ints, at: int, first: int, last: int, numbers: int, fields: Ints, words: Ints, ends: Floats) -> None:
    for line in range(first, last):
        at = start = skip_spaces(data, at)
        has_word, word = not ZERO <= data[at] <= NINE, 0
        while has_word and data[at] > SPACE:
            word, at = word | (signed(data[at]) << 8 * (at - start) if at < start + 7 else 0), at + 1
        fields[_START, line], words[line] = start, word
        for field in range(_FIRST, _FIRST + numbers):
            fields[field, line] = -1
        for field in range(_FIRST, _FIRST + (1 if has_word else numbers)):
            at = after = skip_spaces(data, at)
            whole = 0
            while ZERO <= data[np.uint64(after)] <= NINE:
                whole, after = min(10 * whole + (signed(data[np.uint64(after)]) - ZERO), 2**31 - 1), after + 1
            if after == at or (data[after] > SPACE and data[after] != _COLON):
                has_word = True
                break
            fields[field, line], at = whole, after
        at = skip_spaces(data, at)
        at = fields[_VALUE, line] = skip_spaces(data, at + (data[at] == _COLON))
        if not has_word:
            ends[line, 0], ends[line, 1], at = value_at(data, at)
        fields[_VALUE_END, line] = end = at
        fields[_REST, line] = at = skip_spaces(data, at)
        while data[at] != NEWLINE:
            at += 1
            end = at if data[at - 1] > SPACE else end
        fields[_END, line], at = end, at + 1

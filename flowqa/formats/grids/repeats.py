"""Labels make a long file of few different lines, and each of those needs parsing only once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowqa.bits import Mask
from flowqa.formats.grids.column import Codes, as_arrow, as_numpy

_TRIED_BYTES = 2**16
_BLOCK = 2**18
"""Bytes searched at a time: few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Repeats:
    lines: list[str]
    """Each different line, with its line end."""
    codes: Codes
    """Each row's position in `lines`."""
    numbers: Any = None
    """The first column, where it was cut off the lines because it numbers them."""


def find_repeats(body: memoryview, separator: str, numbered: bool) -> Repeats | None:
    """None where too few lines repeat. `numbered` says that the first column holds numbers."""
    tried = _lines(body[:_TRIED_BYTES])
    if _repetitive(tried):
        return _encoded(_lines(body))
    if not numbered or not _repetitive(_without_numbers(tried)):
        return None
    lines = _lines(body)
    rest = _without_numbers(lines)
    numbers = _numbers(lines, rest)
    found = None if numbers is None else _encoded(rest, numbers)
    return found if found and all(line.startswith(separator) for line in found.lines) else None


def count_bytes(body: memoryview, byte: int) -> int:
    """Several times quicker than `bytes.count`."""
    return sum(int(np.count_nonzero(found)) for _, found in _search(body, byte))


def _search(body: memoryview, byte: int) -> Iterator[tuple[int, Mask]]:
    text = np.frombuffer(body, np.uint8)
    return ((start, text[start : start + _BLOCK] == byte) for start in range(0, len(text), _BLOCK))


def _lines(body: memoryview) -> Any:
    """An Arrow array that points into `body`."""
    import pyarrow as pa

    ends = (np.flatnonzero(found) + (start + 1) for start, found in _search(body, ord("\n")))
    return _pieces(pa.py_buffer(body), np.concatenate([[0], *ends]))


def _pieces(text: Any, offsets: Any) -> Any:
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets), text]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def _repetitive(lines: Any) -> bool:
    return 0 < 4 * len(lines.unique()) <= len(lines)


def _encoded(lines: Any, numbers: Any = None) -> Repeats | None:
    encoded = lines.dictionary_encode()
    if 4 * len(encoded.dictionary) > len(lines):
        return None
    found = Repeats(encoded.dictionary.to_pylist(), as_numpy(encoded.indices), numbers)
    whole_rows = all(line.count('"') % 2 == 0 and "\r" not in line[:-2] for line in found.lines)
    return found if whole_rows else None


def _without_numbers(lines: Any) -> Any:
    import pyarrow.compute as pc

    return pc.ascii_ltrim(lines, '0123456789"')


def _numbers(lines: Any, rest: Any) -> Any:
    """What each line has before its `rest`, if that is always a number, bare or always quoted."""
    import pyarrow as pa
    import pyarrow.compute as pc

    _, offsets, text = lines.buffers()
    cuts = np.frombuffer(offsets, np.int64).repeat(2)[:-1]
    cuts[1::2] = cuts[2::2] - as_numpy(pc.binary_length(rest))
    letters = np.frombuffer(text, np.uint8)
    if letters[0] == ord('"'):
        starts, ends = cuts[:-1:2], cuts[1::2]
        quoted = (letters[starts] == ord('"')) & (letters[ends - 1] == ord('"'))
        if not (quoted & (ends - starts > 1)).all():
            return None
        starts += 1
        ends -= 1
    try:
        return _pieces(text, cuts).take(as_arrow(np.arange(0, 2 * len(lines), 2))).cast("float64")
    except pa.ArrowInvalid:
        return None

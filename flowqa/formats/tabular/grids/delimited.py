"""CSV and its relatives, with any separator and line ends."""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow

from flowqa.core import limits
from flowqa.core.errors import InputError
from flowqa.formats.tabular import vocabulary as words
from flowqa.formats.tabular.grids import grid
from flowqa.formats.tabular.grids.grid import Grid, NotATable
from flowqa.formats.tabular.grids.header import HEAD_ROWS, Row, find_layout

NO_SEPARATOR = "\x1f"
LONGEST_LINE = 2**21
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")


def read_delimited(data: bytes, file: str) -> Grid:
    """Read text as a table, working out its encoding, its separator and its header."""
    data, ended = _tidy(data, file)
    lines = [m.group() for m in islice(_LINE.finditer(data), 2 * HEAD_ROWS)]
    if max(map(len, lines)) > LONGEST_LINE:
        raise NotATable(f"{file} has a line of over {LONGEST_LINE:,} bytes, so it is no table.")
    text = [line.decode() for line in lines]
    try:
        separator = _separator(text)
        reader = _reader(text, separator)
        head = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
        layout = find_layout(file, [row for row, _ in head])
        skipped = head[layout.start - 1][1] if layout.start else 0
        body = memoryview(data)[sum(map(len, lines[:skipped])) :]
        first = [row for row, _ in head[layout.start :]]
        width = max([len(layout.header or [""]), *map(len, first)])
        if len(data) > limits.EVENTS_PER_FILE or width > grid.SPARSEST:
            grid.check_size(file, max(map(data.count, b"\r\n")), width, len(data))
        if not _padded(text, separator) and (arrays := _parse(body, separator, width)):
            return grid.from_arrays(layout, arrays)
        rows = list(_reader(io.StringIO(str(body, "utf-8"), newline=""), separator))
    except csv.Error as error:
        raise InputError(f"{file} is not a readable table ({error}). Check its quotes.") from None
    if not ended and len(rows) > 2 and len(rows[-1]) < min(len(row) for row in rows[:-1]):
        raise InputError(f"{file} ends in the middle of a row. Copy or export it again.")
    return grid.from_rows(file, rows, layout)


def _tidy(data: bytes, file: str) -> tuple[bytes, bool]:
    """The text as UTF-8 with a final line end, and whether the file had that line end itself."""
    if not data.isascii():
        from bs4.dammit import UnicodeDammit  # Slow to load, and seldom needed.

        data = (
            UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
        ).encode()
    if b"\0" in data:
        raise NotATable(f"{file} is not text. Save the table as CSV, Excel or Parquet.")
    if b"\r\r\n" in data[:65536]:  # Python's csv module on Windows, without newline="".
        data = data.replace(b"\r\r\n", b"\n")
    data = data.removesuffix(b"\x1a")
    end = b"\r\n" if b"\r\n" in data[:65536] else b"\r" if b"\r" in data[:65536] else b"\n"
    if not data.endswith((b"\r", b"\n")):
        return data + end, False
    # Editors add one empty line. Taking it for an event would hide a file that is one row short.
    if data.endswith(end * 2) and data.find(end * 2) == len(data) - 2 * len(end):
        data = data[: -len(end)]
    return data, True


def _reader(lines: Any, separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that splits the first rows most evenly; `NO_SEPARATOR` for a single column."""
    lines = [line for line in lines[:HEAD_ROWS] if line.strip()]
    later = [line.strip() for line in lines[len(lines) // 2 :]]
    if all(re.fullmatch(r"(-?\d+(,\d+)?([eE][-+]?\d+)?|NA)", line) for line in later):
        titles = [line for line in lines if re.search(r"[^\d\s,eE+-]", line) and line[:2] != "NA"]
        if titles and not re.search(r"[,;\t]", re.sub(r'"[^"]*"', "", titles[-1])):
            return NO_SEPARATOR  # One column, perhaps with decimal commas.
    if lines and words.NAMELESS.fullmatch(lines[0].strip().casefold()) and '"' not in later[0]:
        return NO_SEPARATOR  # One column of names, which may hold anything.
    text = "".join(lines)
    scores = {s: _evenness(list(_reader(lines, s)), s) for s in "\t;,| " if s in text}
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    return best if scores.get(best) else NO_SEPARATOR


def _evenness(rows: list[Row], separator: str) -> float:
    """The share of rows that a separator splits into the commonest number of cells, or 0."""
    later = rows[len(rows) // 2 :]
    if separator == " ":  # Class names have spaces too, so it takes numbers to be sure.
        numbered = all(sum(map(words.is_number, row)) >= max(len(row) - 2, 1) for row in later)
        counted = len({row[0] for row in later if row and row[0].isdigit()}) == len(later)
        plain = all(words.is_number(cell) for row in later for cell in row[:2])
        if not numbered or not (plain or counted):
            return 0
    widths = [len(row) for row in rows]
    split = sum(len(row) > 1 for row in later) >= 0.95 * len(later)
    tapering = len(widths) > 1 and widths[1] > 1 and all(a >= b for a, b in pairwise(widths))
    keys = {words.key(cell) for row in rows if len(row) > 1 for cell in row[:3]}
    headed = separator != " " and bool(keys & (words.SAMPLE | {"tubename"}))
    if not (split or headed or (tapering and all(map(words.is_number, rows[-1])))):
        return 0
    return max(Counter(width for width in widths if width > 1).values(), default=0) / len(rows)


def _padded(lines: list[str], separator: str) -> bool:
    """Whether spaces pad the cells in a way that only Python's reader skips."""
    if separator == " ":
        return any(line.startswith(" ") or "  " in line for line in lines)
    return any(f'{separator} "' in line for line in lines)


def _parse(text: memoryview, separator: str, width: int) -> list[Any] | None:
    """Each column's cells as text; None unless every row that is not empty has `width` cells."""
    kind = pa.string() if len(text) < 2**31 else pa.large_string()
    types = dict.fromkeys(map(str, range(width)), kind)
    try:
        columns = arrow.read_csv(
            pa.py_buffer(text),
            arrow.ReadOptions(column_names=list(types), use_threads=False),
            arrow.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=True
            ),
            arrow.ConvertOptions(check_utf8=False, column_types=types),
        ).columns
    except pa.ArrowInvalid:
        return None
    # Each column's chunks are freed as soon as they are joined.
    return [columns.pop(0).combine_chunks() for _ in range(width)]

"""A gating's bitsets as one stored file, from which any call's can be read alone.

The file starts with the offset of each part and of its own end, as little-endian uint64. A call
has two parts, its inside and its assessed events: each is a Zstandard frame, or empty.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
import zstandard

from flowqa.core import limits
from flowqa.core.bits import Bits
from flowqa.core.model import Call
from flowqa.store import codec
from flowqa.store.files import Files, damaged

WHAT = "a rater's calls"
Sets = tuple[Bits, Bits | None]
"""A call's inside and assessed events; None stands for all events."""
Place = tuple[Path, int]
"""A gating's file, and a call's position in it. Workers can read these without the database."""


def write(files: Files, calls: Sequence[Call]) -> str | None:
    """The stored file's digest; None where the calls are only counts."""
    parts = [
        b"" if bits is None else codec.compress(np.ascontiguousarray(bits).data, checksum=True)
        for call in calls
        for bits in (call.inside, call.assessed)
    ]
    if not any(parts):
        return None
    offsets = accumulate(map(len, parts), initial=8 * (len(parts) + 1))
    return files.put(b"".join([struct.pack(f"<{len(parts) + 1}Q", *offsets), *parts]))


def read(places: Sequence[Place]) -> Iterator[Sets]:
    """The events of each call, read-only. The calls must have bits.

    Each file is opened once, and a call is decompressed only when its turn comes.
    """
    by_file: dict[Path, dict[int, list[bytes]]] = {}
    # Each call's two frames, which stay empty until its file is read.
    frames = [by_file.setdefault(path, {}).setdefault(position, []) for path, position in places]
    try:
        for path, wanted in by_file.items():
            with path.open("rb") as file:
                # Reading these first keeps the file's buffer from jumping back for each call.
                offsets = file.read(16 * max(wanted) + 24)
                for position, parts in wanted.items():
                    parts += _frames(file, *struct.unpack_from("<3Q", offsets, 16 * position))
        for inside, assessed in frames:
            yield _expand(inside), _expand(assessed) if assessed else None
    except (OSError, OverflowError, ValueError, struct.error, zstandard.ZstdError) as error:
        raise damaged(WHAT) from error


def _frames(file: BinaryIO, start: int, middle: int, end: int) -> list[bytes]:
    if not start < middle <= end <= start + limits.EVENTS_PER_FILE:
        raise ValueError
    file.seek(start)
    parts = [file.read(middle - start), file.read(end - middle)]
    if len(parts[0]) + len(parts[1]) < end - start:
        raise ValueError
    return parts


def _expand(frame: bytes) -> Bits:
    if not 0 <= zstandard.frame_content_size(frame) <= limits.EVENTS_PER_FILE / 8:
        raise ValueError
    return np.frombuffer(codec.decompress(frame), np.uint8)

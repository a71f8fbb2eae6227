"""Sets of events as packed bitsets: one bit an event, in file order, spare bits zero."""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
Mask = NDArray[np.bool_]
_STRETCHES = 200
_FEW_BYTES = 2048
"""Python counts the bits of a shorter set in less time than numpy takes to start."""


def pack(mask: Mask) -> Bits:
    """The set of the events for which the mask is true."""
    return np.packbits(mask)


def unpack(bits: Bits, events: int) -> Mask:
    """A mask with one value for each of the sample's `events`."""
    return np.unpackbits(bits, count=events).view(np.bool_)


def count(bits: Bits) -> int:
    """How many events are in the set."""
    if len(bits) < _FEW_BYTES:
        return int.from_bytes(bits.tobytes()).bit_count()
    whole = len(bits) // 8 * 8
    words, rest = bits[:whole].view(np.uint64), bits[whole:].tobytes()
    return int(np.add.reduce(np.bitwise_count(words))) + int.from_bytes(rest).bit_count()


def full(events: int) -> Bits:
    """The set of all events."""
    bits = np.full((events + 7) // 8, 255, np.uint8)
    if events % 8:
        bits[-1] = 255 << (8 - events % 8) & 255
    return bits


def rows(bits: Bits) -> NDArray[np.intp]:
    """The row numbers of the events in the set, in time set by its size, not the sample's."""
    [used] = (bits != 0).nonzero()
    [set_bits] = np.unpackbits(bits[used]).view(np.bool_).nonzero()
    return used[set_bits >> 3] * 8 + (set_bits & 7)


def at(bits: Bits, rows: NDArray[np.intp]) -> Mask:
    """Whether each of those rows is in the set. `bits` may stack several sets."""
    return (bits[..., rows >> 3] & (128 >> (rows & 7)).astype(np.uint8)) != 0


def thinned(events: Bits, most: int) -> NDArray[np.intp]:
    """Rows of a set, or about `most` of them in short stretches from all through the file."""
    step = max(1, count(events) // most)
    if step == 1:
        return rows(events)
    # Events that lie together in the file are much quicker to read than scattered ones.
    run = max(1, len(events) // (step * _STRETCHES))
    chosen = (np.arange(0, len(events), step * run)[:, None] + np.arange(run)).ravel()
    chosen = chosen[chosen < len(events)]
    picked = rows(events[chosen])
    return chosen[picked >> 3] * 8 + (picked & 7)

"""The sums of the events' values over each vote pattern, for all of a sample's populations."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from flowqa.agreement.arrays import Floats, Ints
from flowqa.agreement.votes import Partition
from flowqa.core import bits

_ROW_BITS = 14
_BLOCK = 2**_ROW_BITS
"""Events at a time, so that the work stays in the processor's cache."""
_COMMON = 1 / 8
"""Past this share of the events, a matrix product sums a set sooner than picking them out does."""


def sum_values(
    splits: Sequence[Partition], events: int, width: int, values: Callable[[slice], Floats]
) -> list[Floats]:
    """Sum the events' values within each pattern, giving `[pattern, channel]` for each partition.

    The sample's `events` are read once, a block at a time: `values(rows)` gives `[channel, event]`
    with `width` channels.
    """
    starts = np.cumsum([0, *(len(split.votes.events) for split in splits)]).tolist()
    common = [at for at, split in enumerate(splits) if split.votes.events[1] > _COMMON * events]
    sets = np.array([bits.full(events), *(splits[at].all_in for at in common)])
    keys = []
    for at, split in enumerate(splits):
        keys.append((split.rows, starts[at] + split.pattern))
        if at not in common:
            agreed = bits.rows(split.all_in)
            keys.append((agreed, np.full(len(agreed), starts[at] + 1)))
    firsts = range(0, events, _BLOCK)
    rows, patterns = map(np.concatenate, zip(*keys, strict=True))
    by_block = _by_block(rows, patterns, starts[-1], len(firsts))

    sums, set_sums = np.zeros((starts[-1], width)), np.zeros((width, len(sets)))
    for first, (row, runs, pattern) in zip(firsts, by_block, strict=True):
        block = values(slice(first, first + _BLOCK))
        members = np.unpackbits(sets[:, first // 8 :], axis=1, count=block.shape[1])
        set_sums += block @ members.astype(np.float64).T
        sums[pattern] += np.transpose([np.add.reduceat(x.take(row), runs) for x in block])

    sums[[starts[at] + 1 for at in common]] = set_sums.T[1:]
    sums[starts[:-1]] = set_sums.T[0] - np.add.reduceat(sums, starts[:-1])
    return [sums[start:end] for start, end in pairwise(starts)]


def _by_block(
    rows: Ints, patterns: Ints, count: int, blocks: int
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """For each block: its rows in order of pattern, where each pattern's start, and the patterns.

    Rows are counted from the block's start. `count` is the number of patterns.
    """
    keys = ((rows >> _ROW_BITS) * count + patterns) << _ROW_BITS | rows & _BLOCK - 1
    keys.sort()
    ends = keys.searchsorted(np.arange(blocks + 1) * count << _ROW_BITS)
    for start, end in pairwise(ends):
        pattern = keys[start:end] >> _ROW_BITS
        is_first = np.ones(end - start, np.bool_)
        is_first[1:] = pattern[1:] != pattern[:-1]
        [runs] = is_first.nonzero()
        yield keys[start:end] & _BLOCK - 1, runs, pattern[runs] % count

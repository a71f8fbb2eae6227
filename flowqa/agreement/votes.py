"""Vote patterns: each distinct way in which the raters called an event, with its event count.

Every measure of agreement is a sum over events of something that depends only on their pattern,
so a few hundred patterns stand in for millions of events, for any panel drawn from the raters.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowqa.agreement.arrays import Floats, Ints
from flowqa.core import bits
from flowqa.core.bits import Bits, Mask

Columns = Sequence[int] | Ints
"""Some of the raters, by their columns in a `Votes`."""

# Each byte of a bitset, with its eight events moved to a byte each.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8)).view(np.uint64)
_SPREAD_TO_BIT = [_SPREAD << np.uint64(shift) for shift in range(8)]
_EVENTS_AT_ONCE = 2**19
_POPULATIONS_AT_ONCE = 16
"""Each has a count for the patterns of all the others, so the work grows with the square."""


@dataclass(frozen=True)
class Votes:
    """How the raters called one population's events: masks are `[pattern, rater]`.

    `events` counts the events that have each pattern, which may be none.
    """

    inside: Mask
    seen: Mask
    """Whether the rater assessed the pattern's events. `inside` lies within it."""
    events: Floats
    """Whole numbers, as floats because every measure multiplies by them."""
    on_scale: Floats | None = None
    """The events that are not at the top of a scatter channel."""
    sums: Floats | None = None
    """The display values of the on-scale events, summed: one column a channel."""

    def of(self, raters: Columns) -> "Votes":
        """The same patterns with only those raters' columns, in that order."""
        inside, seen = self.inside[..., raters], self.seen[..., raters]
        return Votes(inside, seen, self.events, self.on_scale, self.sums)

    def at(self, position: int) -> "Votes":
        """One of stacked votes, with its padding."""
        fields: list[Any] = [one if one is None else one[position] for one in vars(self).values()]
        return Votes(*fields)

    def seen_by(self, raters: Columns) -> Mask:
        """The patterns that all those raters assessed."""
        return np.asarray(self.seen[..., raters].all(axis=-1))


def stack(each: Sequence[Votes]) -> Votes:
    """Put several votes along a new first axis, padded with patterns that have no events.

    `score`, `classify` and `mean_side` then measure them all at once. They must have as many raters
    as each other, and sums of as many channels or none.
    """
    lengths = np.array([len(votes.events) for votes in each])
    filled = np.arange(lengths.max()) < lengths[:, None]

    def padded(arrays: list[Any]) -> Any:
        joined = np.concatenate(arrays)
        out = np.zeros(filled.shape + joined.shape[1:], joined.dtype)
        out[filled] = joined
        return out

    fields = ["inside", "seen", "events", *([] if each[0].sums is None else ["on_scale", "sums"])]
    return Votes(*(padded([getattr(votes, field) for votes in each]) for field in fields))


@dataclass(frozen=True)
class Partition:
    """A sample's events by pattern. Pattern 0 is out for all raters and pattern 1 in for all."""

    votes: Votes
    all_out: Bits
    all_in: Bits
    rows: Ints
    """The other events, in file order."""
    pattern: Ints
    """The pattern of each of `rows`."""

    def only(self, chosen: Mask) -> "Partition":
        """A copy with only the `chosen` patterns' events, so that `bits` of those is quick."""
        kept = chosen[self.pattern]
        return replace(self, rows=self.rows[kept], pattern=self.pattern[kept])

    def bits(self, chosen: Mask) -> Bits:
        """The events of the chosen patterns."""
        out = self.all_in.copy() if chosen[1] else np.zeros_like(self.all_in)
        if chosen[0]:
            out |= self.all_out
        rows = self.rows[chosen[self.pattern]]
        np.add.at(out, rows >> 3, (128 >> (rows & 7)).astype(np.uint8))
        return out


def partition(
    inside: Sequence[Bits], events: int, assessed: Sequence[Bits | None] | None = None
) -> Partition:
    """Sort a sample's events by which raters called them in, and which assessed them.

    `inside` and `assessed` have a bitset for each rater, where None means all events. Only events
    that are disputed or unassessed are unpacked, so agreement costs little.
    """
    return _partition(inside, bits.full(events), assessed or ())


def _partition(
    inside: Sequence[Bits], everything: Bits, assessed: Sequence[Bits | None]
) -> Partition:
    partial = {i: seen for i, seen in enumerate(assessed) if seen is not None}
    all_in = reduce(np.bitwise_and, inside, everything)
    nobody_in = ~reduce(np.bitwise_or, inside, ~everything)
    all_out = reduce(np.bitwise_and, partial.values(), nobody_in)
    used, positions = _locate(everything & ~(all_in | all_out))
    rows = used[positions >> 3] * 8 + (positions & 7)
    flags, pattern = _combinations([*inside, *partial.values()], used, positions)
    called = np.zeros((len(flags) + 2, len(inside)), np.bool_)
    called[1], called[2:] = True, flags[:, : len(inside)]
    saw = np.full(called.shape, True)
    if partial:
        saw[2:, list(partial)] = flags[:, len(inside) :]
    pattern += 2
    counts = np.bincount(pattern, minlength=len(called)).astype(np.float64)
    counts[1] = bits.count(all_in)
    counts[0] = bits.count(everything) - counts[1] - len(rows)
    return Partition(Votes(called, saw, counts), all_out, all_in, rows, pattern)


def partition_each(
    populations: Iterable[Sequence[tuple[Bits, Bits | None]]], events: int
) -> Iterator[Partition]:
    """`partition` for each of a sample's populations, given its calls' inside and assessed events.

    A well has too few events to be worth a numpy call, so its populations are laid end to end.
    """
    most = min(max(1, _EVENTS_AT_ONCE // (events + 1)), _POPULATIONS_AT_ONCE)
    for _, alike in groupby(populations, lambda calls: [sets[1] is None for sets in calls]):
        while some := list(islice(alike, most)):
            inside, assessed = [], []
            for of_rater in zip(*some, strict=True):
                called, seen = zip(*of_rater, strict=True)
                inside.append(np.concatenate(called))
                assessed.append(None if seen[0] is None else np.concatenate(seen))
            everything = np.tile(bits.full(events), len(some))
            yield from _apart(_partition(inside, everything, assessed), len(some), events)


def _apart(joined: Partition, parts: int, events: int) -> Iterator[Partition]:
    """The partitions of populations that were laid end to end, each with only its own patterns."""
    all_out, all_in = joined.all_out.reshape(parts, -1), joined.all_in.reshape(parts, -1)
    firsts = 8 * all_in.shape[1] * np.arange(parts + 1)
    ends = joined.rows.searchsorted(firsts)
    part, width = np.arange(parts).repeat(ends[1:] - ends[:-1]), len(joined.votes.events)
    rows, cell = joined.rows - firsts[part], part * width + joined.pattern
    counts = np.bincount(cell, minlength=parts * width).reshape(parts, width).astype(np.float64)
    counts[:, 1] = [bits.count(own) for own in all_in]
    counts[:, 0] = events - counts.sum(axis=1)
    kept = counts > 0
    kept[:, :2] = True
    pattern = (kept.cumsum(axis=1) - 1).take(cell)
    for at, own in enumerate(kept):
        votes = Votes(joined.votes.inside[own], joined.votes.seen[own], counts[at][own])
        span = slice(ends[at], ends[at + 1])
        yield Partition(votes, all_out[at], all_in[at], rows[span], pattern[span])


def tally(
    inside: Sequence[Bits], events: int, assessed: Sequence[Bits | None] | None = None
) -> Votes:
    """The vote patterns of `partition`, without the events behind them."""
    return partition(inside, events, assessed).votes


def memberships(sets: Sequence[Bits], among: Bits) -> tuple[Mask, Ints]:
    """Group the events in `among` by which of the `sets` they belong to.

    Gives the distinct combinations as `[combination, set]`, and each event's combination in file
    order.
    """
    return _combinations(sets, *_locate(among))


def _locate(events: Bits) -> tuple[Ints, Ints]:
    """The bytes of a bitset that hold events, and the events' positions among those bytes' bits."""
    [used] = (events != 0).nonzero()
    [positions] = np.unpackbits(events[used]).view(np.bool_).nonzero()
    return used, positions


def _combinations(sets: Sequence[Bits], used: Ints, positions: Ints) -> tuple[Mask, Ints]:
    keys, combination = _distinct(_keys(sets, used, positions))
    flags = np.unpackbits(keys, axis=1, count=len(sets), bitorder="little").view(np.bool_)
    return flags, combination


def _keys(sets: Sequence[Bits], used: Ints, positions: Ints) -> NDArray[np.uint8]:
    """A row for each event, with one bit for each set that it is in.

    The events are the bits at `positions` within the `used` bytes of the bitsets.
    """
    keys = np.empty((len(positions), max(1, (len(sets) + 7) // 8)), np.uint8)
    for start in range(0, len(sets), 8):
        eight = np.zeros(len(used), np.uint64)
        for shift, members in enumerate(sets[start : start + 8]):
            eight |= _SPREAD_TO_BIT[shift].take(members.take(used))
        keys[:, start // 8] = eight.view(np.uint8).take(positions)
    return keys


def _distinct(keys: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], Ints]:
    """The distinct rows, and which of them each row is."""
    width = keys.shape[1]
    if width <= 2:
        # Counting beats sorting while every possible key fits in a small table.
        numbers = keys.view(f"u{width}")[:, 0]
        present = np.bincount(numbers) > 0
        distinct = present.nonzero()[0].astype(numbers.dtype)
        return distinct.view(np.uint8).reshape(-1, width), (present.cumsum() - 1)[numbers]
    words = np.zeros((len(keys), (width + 7) // 8), np.uint64)
    words.view(np.uint8)[:, :width] = keys
    order = np.lexsort(words.T) if width > 8 else np.argsort(words[:, 0])
    ordered = words[order]
    first = np.ones(len(keys), np.bool_)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    which = np.empty(len(keys), np.intp)
    which[order] = first.cumsum() - 1
    return keys[order[first]], which

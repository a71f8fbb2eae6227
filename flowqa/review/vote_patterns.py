"""A sample's vote patterns and channel sums, built once and kept in the store's cache.

An entry is keyed by the calls and the display alone, so a change of panel, rule, names or
relevant channels reads no events.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import msgspec
import numpy as np

from flowqa.agreement.arrays import Floats, Ints
from flowqa.agreement.sums import sum_values
from flowqa.agreement.votes import Partition, Votes, partition_each
from flowqa.core.bits import Mask
from flowqa.core.cache import cached
from flowqa.core.display import Display
from flowqa.core.errors import Damaged
from flowqa.core.events import Events
from flowqa.core.model import Sample
from flowqa.formats.fcs.reader import read_events
from flowqa.gating.display import display_values, top_of_scatter
from flowqa.review.run_calls import RunCalls
from flowqa.runtime import parallel
from flowqa.runtime.progress import Progress, silent
from flowqa.store import bitsets
from flowqa.store.cache import Cache
from flowqa.store.calls import CallRef
from flowqa.store.files import digest_of
from flowqa.store.readers import FileReader

_GROUP_SECONDS = 3e-4
_VALUE_SECONDS = 1e-8
_VOTE_SECONDS = 3e-10

CallGroup = tuple[CallRef, ...]
"""The distinct calls on one population, sorted, so that the order of raters does not matter."""


class StoredVotes(msgspec.Struct, frozen=True, array_like=True):
    """A `Votes` as bytes."""

    raters: int
    inside: bytes
    seen: bytes
    events: bytes
    sums: bytes


_DECODER = msgspec.msgpack.Decoder(list[StoredVotes])


class StoredPoll(msgspec.Struct, frozen=True, gc=False):
    """The votes on one population of one sample."""

    votes: StoredVotes
    columns: tuple[int, ...]
    """The column of each scored call, in the run's order."""


def unpack(each: Sequence[StoredVotes], columns: Ints) -> Votes:
    """Stored votes of one width as a stack, padded with patterns that have no events.

    `columns[poll]` says which of each one's columns to take, and in what order.
    """
    patterns, width = max(len(one.events) for one in each) // 8, each[0].raters

    def joined(parts: list[bytes], size: int, fill: bytes = b"\0") -> bytes:
        return b"".join([part.ljust(size, fill) for part in parts])

    def flags(parts: list[bytes], fill: bytes) -> Mask:
        packed = np.frombuffer(joined(parts, (patterns * width + 7) // 8, fill), np.uint8)
        every = np.unpackbits(packed.reshape(len(each), -1), axis=1, count=patterns * width)
        by_rater = every.view(np.bool_).reshape(len(each), patterns, width).mT
        return by_rater[np.arange(len(each))[:, None], columns].mT

    inside = flags([one.inside for one in each], b"\0")
    partial = any(one.seen for one in each)
    seen = flags([one.seen for one in each], b"\xff") if partial else np.ones_like(inside)
    events = np.frombuffer(joined([one.events for one in each], 8 * patterns)).reshape(-1, patterns)
    if not (channels := len(each[0].sums) // len(each[0].events)):
        return Votes(inside, seen, events)
    sums = np.frombuffer(joined([one.sums for one in each], 8 * patterns * channels))
    sums = sums.reshape(-1, patterns, channels)
    return Votes(inside, seen, events, sums[..., 0], sums[..., 1:])


@dataclass(frozen=True)
class TallyTask:
    """All that a worker needs to tally one sample's vote patterns without the database."""

    cache: Cache
    key: tuple[str, str]
    sample: Sample
    files: FileReader
    calls: Sequence[Sequence[bitsets.Place]]
    """For each group, each of its calls."""

    @property
    def seconds(self) -> float:
        """Roughly how long it takes on one core."""
        channels = len(self.sample.display.axes) if self.sample.display else 0
        each_event = channels * _VALUE_SECONDS + sum(map(len, self.calls)) * _VOTE_SECONDS
        return len(self.calls) * _GROUP_SECONDS + (self.sample.events or 0) * each_event


def warm(review: RunCalls, progress: Progress = silent) -> None:
    """Build the patterns that the cache lacks, so that no view has to."""
    groups = {sample.id: _groups(review, sample.id) for sample in review.samples}
    keys = {sample: _key(review, sample, own) for sample, own in groups.items() if own}
    missing = [sample for sample, key in keys.items() if not review.cache.has(*key)]
    tasks = _tasks(review, {sample: groups[sample] for sample in missing})
    seconds = sum(task.seconds for task in tasks)
    events = [task.sample.events or 0 for task in tasks]
    text = "Comparing raters"
    list(parallel.imap_in_step(_prepare, tasks, events, progress, text, seconds=seconds))


def _nbytes(polls: Mapping[str, StoredPoll]) -> int:
    each = ((p.votes.inside, p.votes.seen, p.votes.events, p.votes.sums) for p in polls.values())
    return sum(map(len, chain(*each))) + sum(500 + 8 * len(p.columns) for p in polls.values())


@cached(key=lambda review, sample: (review.key, sample), size=_nbytes)
def of_sample(review: RunCalls, sample: str) -> dict[str, StoredPoll]:
    """A sample's vote patterns, by population."""
    groups = _groups(review, sample)
    if not (data := review.cache.get(*_key(review, sample, groups))):
        [data] = parallel.in_step(_build, _tasks(review, {sample: groups}))
    stored = dict(zip(sorted(set(groups.values())), _DECODER.decode(data), strict=True))
    polls = {}
    for entries in review.by_place(sample):
        if group := groups.get(entries[0].population):
            columns = [bisect_left(group, entry.ref) for entry in entries if entry.scored]
            polls[entries[0].population] = StoredPoll(stored[group], tuple(columns))
    return polls


def _groups(review: RunCalls, sample: str) -> dict[str, CallGroup]:
    """The calls to tally for each population. Accepting a held one later then reads no events."""
    return {
        entries[0].population: tuple(sorted(refs))
        for entries in review.by_place(sample)
        if (refs := {entry.ref for entry in entries if entry.info.has_bits})
    }


def _key(review: RunCalls, sample: str, groups: dict[str, CallGroup]) -> tuple[str, str]:
    """The result and the inputs under which the cache keeps the sample's patterns."""
    stored = review.sample(sample)
    inputs = (
        stored.events,
        stored.file,
        stored.dataset,
        stored.display,
        sorted(set(groups.values())),
    )
    return f"votes {stored.id}", digest_of(msgspec.msgpack.encode(inputs))


def _tasks(review: RunCalls, groups: dict[str, dict[str, CallGroup]]) -> list[TallyTask]:
    refs = [ref for own in groups.values() for group in own.values() for ref in group]
    places = dict(zip(refs, review.store.calls.places(refs), strict=True))
    tasks = []
    for sample, own in groups.items():
        stored = review.sample(sample)
        calls = [[places[ref] for ref in group] for group in sorted(set(own.values()))]
        key = _key(review, sample, own)
        tasks.append(TallyTask(review.cache, key, stored, review.store.files, calls))
    return tasks


def _build(task: TallyTask) -> parallel.Steps[bytes]:
    """Tally each group, and keep the result in the cache.

    Where the events' file is damaged there are no sums, and nothing is kept. Scores need none.
    """
    sets = bitsets.read([place for places in task.calls for place in places])
    groups = (list(islice(sets, len(places))) for places in task.calls)
    splits = list(partition_each(groups, task.sample.events or 0))
    yield
    summed, whole = [np.empty(0)] * len(splits), True
    sample = task.sample
    if sample.file and sample.display and splits:
        try:
            events = read_events(task.files.path(sample.file), sample.dataset, sample.name)
            yield
            summed = _sums(events, sample.display, splits)
        except Damaged:
            whole = False
    yield
    stored = [
        StoredVotes(
            split.votes.inside.shape[1],
            np.packbits(split.votes.inside).tobytes(),
            b"" if split.votes.seen.all() else np.packbits(split.votes.seen).tobytes(),
            split.votes.events.tobytes(),
            sums.tobytes(),
        )
        for split, sums in zip(splits, summed, strict=True)
    ]
    data = msgspec.msgpack.encode(stored)
    if whole:
        task.cache.put(*task.key, data)
    return data


def _prepare(task: TallyTask) -> parallel.Steps[None]:
    """`_build` without its result, which a worker would otherwise send back."""
    yield from _build(task)


def _sums(events: Events, display: Display, splits: Sequence[Partition]) -> list[Floats]:
    """For each pattern, its on-scale events and the sums of their display values."""
    width = len(display.channels) + 1

    def values(rows: slice) -> Floats:
        block = events.take(rows)
        table = np.empty((width, len(block)))
        table[0], table[1:] = 1, display_values(display, block, display.channels).T
        table[:, top_of_scatter(block).nonzero()[0]] = 0
        return table

    return sum_values(splits, len(events), width, values)

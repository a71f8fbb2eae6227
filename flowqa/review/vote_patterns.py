"""A sample's vote patterns and channel sums, built once and kept in the store's cache.

An entry is keyed by the calls and the display alone, so a change of panel, rule, names or
relevant channels reads no events.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec
import numpy as np

from flowqa.agreement.arrays import Floats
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

    def votes(self, columns: Sequence[int]) -> Votes:
        """The votes with those columns, in that order."""
        events = np.frombuffer(self.events)
        inside = self._flags(self.inside, len(events), columns)
        seen = self._flags(self.seen, len(events), columns) if self.seen else inside | True
        if not self.sums:
            return Votes(inside, seen, events)
        sums = np.frombuffer(self.sums).reshape(len(events), -1)
        return Votes(inside, seen, events, sums[:, 0], sums[:, 1:])

    def _flags(self, packed: bytes, patterns: int, columns: Sequence[int]) -> Mask:
        flags = np.unpackbits(np.frombuffer(packed, np.uint8), count=patterns * self.raters)
        return flags.view(np.bool_).reshape(patterns, self.raters).take(columns, axis=1)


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


@cached(key=lambda review, sample: (review.key, sample))
def of_sample(review: RunCalls, sample: str) -> dict[str, tuple[CallGroup, StoredVotes]]:
    """A sample's vote patterns by population, each with the calls that are its columns."""
    groups = _groups(review, sample)
    if not (data := review.cache.get(*_key(review, sample, groups))):
        [data] = parallel.in_step(_build, _tasks(review, {sample: groups}))
    decoded = msgspec.msgpack.decode(data, type=list[StoredVotes])
    stored = dict(zip(sorted(set(groups.values())), decoded, strict=True))
    return {population: (group, stored[group]) for population, group in groups.items()}


def _groups(review: RunCalls, sample: str) -> dict[str, CallGroup]:
    """The calls to tally for each population. Accepting a held one later then reads no events."""
    refs: dict[str, set[CallRef]] = {}
    for entry in review.entries(sample):
        if entry.info.has_bits:
            refs.setdefault(entry.population, set()).add(entry.ref)
    return {population: tuple(sorted(own)) for population, own in refs.items()}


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

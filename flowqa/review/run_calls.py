"""A revision's stored calls: who gated what, with each call's bitsets and gate."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import msgspec

from flowqa.core import cache
from flowqa.core.cache import cached
from flowqa.core.errors import Damaged, Unavailable
from flowqa.core.events import Events
from flowqa.core.model import Call, Revision
from flowqa.core.strategy import Gate
from flowqa.formats.fcs.reader import read_events
from flowqa.review.lookup import RunLookup
from flowqa.review.matched_calls import CallIndex, MatchedCall, index
from flowqa.store.bitsets import Sets
from flowqa.store.calls import CallInfo, CallRef
from flowqa.store.files import digest_of
from flowqa.store.readers import StoreReader

NO_CALLS = (
    "Only counts are known here, not which events each rater chose. Add the FCS files with each "
    "rater's gate file, or per-event label files."
)
NO_EVENTS = "The events' values are not known here. Add the FCS files to this run."
NO_GATES = "This run has samples but no gates yet. Upload each rater's gate file to add them."


class RunCalls(RunLookup):
    """The part of a `Review` from which vote patterns and adjudicated calls are worked out."""

    def __init__(self, store: StoreReader, revision: Revision) -> None:
        super().__init__(revision)
        self.store = store
        self.cache = store.cache(revision.run)

    @cached_property
    def key(self) -> str:
        """A digest for cache keys, equal for reviews of one run that give equal results.

        Sign-offs change no result and are left out, so that signing does not empty the caches.
        """
        unsigned = msgspec.structs.replace(self.contents, sign_offs=())
        contents = msgspec.msgpack.encode(unsigned, order="deterministic")
        return digest_of(f"{self.cache.folder} {self.cache.version}".encode() + contents)

    @cached_property
    def _index(self) -> CallIndex:
        return index(self.key, self.store, self.graded)

    @property
    def nbytes(self) -> int:
        """About how much memory its calls hold, without their bitsets."""
        return self._index.nbytes

    def entries(
        self, sample: str | None = None, population: str | None = None
    ) -> list[MatchedCall]:
        """The calls that count, one a rater, in the run's order. Repeat gatings are apart."""
        return list(chain.from_iterable(self.by_place(sample, population)))

    def by_place(
        self, sample: str | None = None, population: str | None = None
    ) -> Iterable[tuple[MatchedCall, ...]]:
        """The `entries` of each of the `places`."""
        return map(self._index.entries.__getitem__, self.places(sample, population))

    def entry(self, sample: str, population: str, rater: str) -> MatchedCall | None:
        """One rater's call; None if they did not gate it, which is not an empty call."""
        rater = self.rater(rater).id
        entries = self._index.entries.get(self._ids(sample, population), ())
        return next((entry for entry in entries if entry.rater == rater), None)

    def repeats(self) -> list[MatchedCall]:
        """The calls of repeat gatings, which measure repeatability and are never scored."""
        return [entry for calls in self._index.repeats.values() for entry in calls]

    def places(
        self, sample: str | None = None, population: str | None = None
    ) -> list[tuple[str, str]]:
        """The ids of each (sample, population) that some rater gated."""
        gated = self._index.entries
        if sample and population:
            key = self._ids(sample, population)
            return [key] if key in gated else []
        keys = self._index.by_sample.get(self.sample(sample).id, []) if sample else gated
        if population is None:
            return list(keys)
        population = population and self.population(population).id
        return [key for key in keys if key[1] == population]

    def _ids(self, sample: str, population: str) -> tuple[str, str]:
        if (sample, population) in self._index.entries:  # the tables' case, in their inner loops
            return sample, population
        return self.sample(sample).id, self.population(population).id

    def panel(self, sample: str, population: str) -> list[MatchedCall]:
        """The calls that vote on one population of one sample."""
        return [e for e in self.entries(sample, population) if e.scored and e.rater in self.voters]

    def lineage(self, entry: MatchedCall) -> list[CallInfo]:
        """The call and those above it in the rater's own hierarchy, matched or not, upwards."""
        path, calls = entry.info.path, self._index.calls(entry.ref[0])
        return [calls[path[:depth]] for depth in range(len(path), 0, -1) if path[:depth] in calls]

    def bits(self, entries: Sequence[MatchedCall]) -> list[Sets]:
        """Each call's inside and assessed events, read-only; None stands for all events."""
        if not all(entry.info.has_bits for entry in entries):
            raise Unavailable(NO_CALLS)
        return self.stored_bits([entry.ref for entry in entries])

    def stored_bits(self, refs: Sequence[CallRef]) -> list[Sets]:
        """As `bits`, for calls given by where they are stored. A run's revisions share what is
        read.
        """
        owner = f"bitsets {self.cache.folder}"
        sets = {ref: cache.get((owner, ref)) for ref in refs}
        if missing := [ref for ref, kept in sets.items() if kept is None]:
            for ref, read in zip(missing, self.store.calls.bits(missing), strict=True):
                sets[ref] = read
                cache.put((owner, ref), read, sum(s.nbytes for s in read if s is not None) + 300)
        return [sets[ref] for ref in refs]

    def prefetch(self, entries: Iterable[MatchedCall]) -> None:
        """Read calls that are about to be used in one query, if they are few enough to keep."""
        wanted = [entry for entry in entries if entry.info.has_bits]
        size = sum(self._samples[entry.sample].events or 0 for entry in wanted) / 8
        if size < cache.MOST_BYTES / 4:
            self.bits(wanted)

    def gates(self, entries: Sequence[MatchedCall]) -> list[Gate | None]:
        """The gate behind each call; None for one that has none, such as a label file's."""
        return self.store.calls.gates([entry.ref for entry in entries]) if entries else []

    @cached(key=lambda self, sample: (self.key, sample))
    def gates_on(self, sample: str) -> dict[tuple[str, str], Gate]:
        """The gate behind each per-event call on a sample that has one, by population and rater."""
        drawn = [e for e in self.entries(sample) if e.info.has_gate and e.info.has_bits]
        gates = zip(drawn, self.gates(drawn), strict=True)
        return {(entry.population, entry.rater): gate for entry, gate in gates if gate}

    def events(self, sample: str) -> Events:
        """The sample's raw events, memory-mapped. Raises `Unavailable` without its FCS file."""
        stored = self.sample(sample)
        if not stored.file:
            raise Unavailable(NO_EVENTS)
        path = self.store.files.path(stored.file, f"the events of {stored.name}")
        return read_events(path, stored.dataset, stored.name)

    def is_damaged(self, sample: str) -> bool:
        """Whether the stored file with the sample's events is missing or damaged."""
        try:
            if file := self.sample(sample).file:
                self.store.files.path(file)
        except Damaged:
            return True
        return False

    def calls(self, sample: str, rater: str) -> list[Call]:
        """One rater's per-event calls on a sample, under the run's paths, even those held back."""
        rater = self.rater(rater).id
        own = [e for e in self.entries(sample) if e.rater == rater and e.info.has_bits]
        return [
            Call(self.population(e.population).path, e.info.count, e.info.parent_count, *sets)
            for e, sets in zip(own, self.bits(own), strict=True)
        ]

    @cached_property
    def has_calls(self) -> bool:
        """Whether any call says which events it holds; if not, the run has counts only."""
        return any(e.info.has_bits for calls in self._index.entries.values() for e in calls)

    def need_calls(self) -> None:
        """Raises `Unavailable` for a run that has counts only, or that nobody has gated."""
        if not self.has_calls:
            raise Unavailable(NO_CALLS if self.raters else NO_GATES)

    @cached_property
    def has_events(self) -> bool:
        """Whether any sample has its events' values, which plots need."""
        return any(sample.file for sample in self.samples)

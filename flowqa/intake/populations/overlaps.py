"""How many events two raters' populations share, and which populations are most like one.

Overlaps are measured on a spread of the events of a few samples, so they cost the same for a run
of any size.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowqa.core.bits import Bits
from flowqa.core.cache import cached
from flowqa.core.model import Names
from flowqa.intake.populations.trees import Member
from flowqa.store.calls import CallInfo, Calls

_SAMPLES = 6
_BYTES_PER_SAMPLE = 8192
_PROBES = 64
"""At how many places among a population's events, over all samples, the others are looked up."""
_LEAST_ALIKE = 0.2
"""Half the least overlap that counts for anything, since the look-up only estimates it."""
_MOST_ALIKE = 32

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Overlap:
    """How many events lie in both of two populations, and in each."""

    both: int
    sizes: tuple[int, int]

    @property
    def dice(self) -> float:
        """Twice the shared events over the two sizes; 0 where none is shared."""
        return 2 * self.both / sum(self.sizes) if self.both else 0.0

    @property
    def too_few(self) -> bool:
        """Whether both are all but empty, as on controls, so that their overlap says nothing."""
        return max(self.sizes) < 10

    @property
    def contained(self) -> float:
        """The share of the smaller set that lies in the larger. An empty set lies in any."""
        return self.both / min(self.sizes) if min(self.sizes) else 1.0


def likeness(a: Member, b: Member) -> float | None:
    """The highest Dice overlap that their counts allow, for where events cannot be compared."""
    pairs = [(count, b.counts[sample]) for sample, count in a.counts.items() if sample in b.counts]
    total = sum(map(sum, pairs))
    return 2 * sum(map(min, pairs)) / total if total else None


class _Sketch(NamedTuple):
    """An even spread of one call's events, 64 to a word."""

    inside: NDArray[np.uint64]
    size: int
    assessed: NDArray[np.uint64] | None
    assessed_share: float


class Overlaps:
    """Reads a few samples' calls when first asked: trees that share their names need none."""

    def __init__(self, calls: Calls, infos: Mapping[str, Sequence[CallInfo]]) -> None:
        self._calls, self._infos = calls, infos
        # Not `functools.cache` of methods, whose cycle would keep the arrays past their use.
        self._sketches: dict[str, dict[Names, _Sketch]] = {}
        self._joined: dict[tuple[Member, Sequence[str]], tuple[Words, int, Words | None]] = {}
        self._overlaps: dict[tuple[Member, Member], Overlap | None] = {}

    def sketch(self, member: Member, sample: str) -> _Sketch:
        """The member's events on the sample of that name, thinned to a fixed size."""
        if (gating := member.tree.gatings[sample]) not in self._sketches:
            self._sketches[gating] = self._read(gating)
        return self._sketches[gating][member.path]

    def between(self, a: Member, b: Member) -> Overlap | None:
        """None where the two have no events in common to compare on."""
        if (a, b) not in self._overlaps:
            self._overlaps[a, b] = self._between(a, b)
        return self._overlaps[a, b]

    def _between(self, a: Member, b: Member) -> Overlap | None:
        if not (samples := _some(frozenset(a.with_events & b.with_events))):
            return None
        for member in (m for m in (a, b) if (m, samples) not in self._joined):
            self._joined[member, samples] = self._join(member, samples)
        (x, size_a, seen_a), (y, size_b, seen_b) = (self._joined[m, samples] for m in (a, b))
        size_a = size_a if seen_b is None else _count(x & seen_b)
        size_b = size_b if seen_a is None else _count(y & seen_a)
        return Overlap(_count(x & y), (size_a, size_b))

    def _join(self, member: Member, samples: Sequence[str]) -> tuple[Words, int, Words | None]:
        """The member's sketches of those samples end to end: inside, its size, and assessed."""
        each = [self.sketch(member, sample) for sample in samples]
        inside = np.concatenate([one.inside for one in each])
        if all(one.assessed is None for one in each):
            return inside, _count(inside), None
        seen = [one.inside | ~one.inside if one.assessed is None else one.assessed for one in each]
        return inside, _count(inside), np.concatenate(seen)

    def _read(self, gating: str) -> dict[Names, _Sketch]:
        calls = {at: call for at, call in enumerate(self._infos[gating]) if call.has_bits}
        sets = self._calls.bits([(gating, at) for at in calls])
        sketches = {}
        for call, (inside, assessed) in zip(calls.values(), sets, strict=True):
            events, seen = _thinned(inside), None if assessed is None else _thinned(assessed)
            share = 1.0 if seen is None else _count(seen) / (64 * len(seen))
            sketches[call.path] = _Sketch(events, _count(events), seen, share)
        return sketches


class OverlapIndex:
    """Finds the members that are most like a given one, without comparing it with each.

    All are looked up at once at a few of its events, which estimates each one's Dice overlap.
    """

    def __init__(self, overlaps: Overlaps, members: Iterable[Member]) -> None:
        self._overlaps = overlaps
        self._by_samples: dict[frozenset[str], list[Member]] = defaultdict(list)
        for member in members:
            self._by_samples[frozenset(member.with_events)].append(member)
        self._sizes = {
            samples: np.array([member.size for member in members])
            for samples, members in self._by_samples.items()
        }
        self._stacked: dict[tuple[frozenset[str], str], tuple[Words, ...]] = {}
        self._ranked: dict[Member, list[Member]] = {}

    def most_like(self, member: Member) -> list[Member]:
        """The best first: by events where the two have samples in common, else by their counts."""
        if member not in self._ranked:
            self._ranked[member] = self._most_like(member)
        return self._ranked[member]

    def _most_like(self, member: Member) -> list[Member]:
        ranked: list[tuple[float, Member]] = []
        for samples, others in self._by_samples.items():
            if shared := _some(samples & member.with_events):
                alike = self._dice(member, samples, shared)
            else:
                sizes = self._sizes[samples]
                alike = 2 * np.minimum(sizes, member.size) / np.maximum(sizes + member.size, 1)
            best = np.argsort(-alike, kind="stable")[:_MOST_ALIKE].tolist()
            ranked += [(alike[at], others[at]) for at in best if alike[at] >= _LEAST_ALIKE]
        return [other for _, other in sorted(ranked, key=lambda pair: -pair[0])]

    def _dice(
        self, member: Member, samples: frozenset[str], shared: Sequence[str]
    ) -> NDArray[np.float64]:
        both, total = np.zeros((2, len(self._by_samples[samples])))
        for sample in shared:
            own = self._overlaps.sketch(member, sample)
            if (samples, sample) not in self._stacked:
                self._stacked[samples, sample] = self._stack(samples, sample)
            inside, sizes, assessed_shares = self._stacked[samples, sample]
            total += sizes * own.assessed_share + own.size * assessed_shares
            if own.size:
                [words] = (own.inside != 0).nonzero()
                words = words[:: len(words) * len(shared) // _PROBES + 1]
                hits = np.bitwise_count(inside[words] & own.inside[words, None]).sum(axis=0)
                both += hits * (own.size / _count(own.inside[words]))
        return 2 * both / np.maximum(total, 1)

    def _stack(self, samples: frozenset[str], sample: str) -> tuple[NDArray[np.uint64], ...]:
        sketches = [self._overlaps.sketch(member, sample) for member in self._by_samples[samples]]
        inside, sizes, _, assessed_shares = zip(*sketches, strict=True)
        return np.stack(inside, axis=1), np.array(sizes), np.array(assessed_shares)


def _thinned(events: Bits) -> NDArray[np.uint64]:
    kept = events[:: len(events) // _BYTES_PER_SAMPLE + 1]
    words = np.zeros(len(kept) // 8 + 1, np.uint64)
    words.view(np.uint8)[: len(kept)] = kept
    return words


def _count(words: NDArray[np.uint64]) -> int:
    return int(np.add.reduce(np.bitwise_count(words), dtype=np.uint32))


@cached
def _some(samples: frozenset[str]) -> tuple[str, ...]:
    """A few samples, in a fixed order that does not favour controls, which often come first."""
    return tuple(sorted(samples, key=lambda sample: zlib.crc32(sample.encode()))[:_SAMPLES])

"""Small samples laid end to end, so that numpy works on a whole plate's bitsets at once.

A well has too few events to be worth a numpy call. Wells on which the same raters made the same
calls can be treated as one long sample, by any measure that looks at each event alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from flowqa.agreement.arrays import Ints
from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.model import Sample
from flowqa.review import MatchedCall, Review
from flowqa.store.bitsets import Sets

_EVENTS_AT_ONCE = 2**19
_FEW_EVENTS = 1024
"""Padding a smaller sample to this size costs less than a stack of its own."""


class SampleStack:
    """Samples that were gated alike. Each is padded to the longest, so some bits are spare."""

    def __init__(self, review: Review, samples: Sequence[str]) -> None:
        self.review, self.samples = review, samples
        self.first = samples[0]
        """The sample whose calls stand for all of theirs."""
        self._sizes = [review.sample(sample).events or 0 for sample in samples]
        self.width = (max(self._sizes) + 7) // 8
        """The bytes that each sample has in a bitset."""
        self.length = 8 * self.width * (len(samples) - 1) + max(self._sizes)
        """The position after the last that any sample could have an event at."""

    @cached_property
    def events(self) -> Bits:
        """The bits that are events."""
        return self._joined([bits.full(size) for size in self._sizes])

    def bits(self, entries: Sequence[MatchedCall]) -> list[Sets]:
        """As `Review.bits` for calls on `first`, each followed by its like on the other samples."""
        review = self.review
        if len(self.samples) == 1:
            return review.bits(entries)
        order = {(e.population, e.rater): at for at, e in enumerate(review.entries(self.first))}
        wanted = [order[entry.population, entry.rater] for entry in entries]
        # Keeping so many small sets in the cache would take as long as reading them.
        refs = [own[at].ref for own in map(review.entries, self.samples) for at in wanted]
        each = review.store.calls.bits(refs)
        joined: list[Sets] = []
        for at in range(len(entries)):
            inside, seen = zip(*each[at :: len(entries)], strict=True)
            joined.append((self._joined(inside), None if seen[0] is None else self._joined(seen)))
        return joined

    def sample_at(self, rows: Ints) -> Ints:
        """The position in `samples` of each of those events."""
        return rows // max(1, 8 * self.width)

    def _joined(self, sets: Sequence[Bits]) -> Bits:
        padded = (own.tobytes().ljust(self.width, b"\0") for own in sets)
        return np.frombuffer(b"".join(padded), np.uint8)


def sample_stacks(
    review: Review, sample: str | None = None, *, standard: bool = True
) -> Iterator[SampleStack]:
    """The run's samples, or that one, in stacks. A large sample is a stack of its own.

    If the `standard` is to be worked out, so is every sample where that differs from sample to
    sample: under STAPLE, which learns from each, and where it is made of the lead's decisions.
    """
    rule = review.settings.rule
    apart = standard and (rule == "staple" or (rule == "adjudicated" and review.contents.decisions))
    alike = defaultdict(list)
    for one in [review.sample(sample)] if sample else review.samples:
        alike[one.id if apart else _layout(one, review.entries(one.id))].append(one)
    for samples in alike.values():
        step = max(1, _EVENTS_AT_ONCE // max(one.events or 1 for one in samples))
        for start in range(0, len(samples), step):
            yield SampleStack(review, [one.id for one in samples[start : start + step]])


def _layout(sample: Sample, entries: Iterable[MatchedCall]) -> tuple[object, ...]:
    """Equal for samples with the same channels and calls, and within twice each other's size."""
    channels = sample.display.channels if sample.file and sample.display else None
    calls = [
        (e.population, e.rater, e.ancestors, e.channels, e.scored, e.info.has_gate, e.info.partial)
        for e in entries
    ]
    return max(sample.events or 0, _FEW_EVENTS).bit_length(), channels, *calls

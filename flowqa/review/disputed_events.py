"""The events behind MFI patterns: those that the panel agrees on, and each rater's disputed ones.

Medians and the band by chance cannot be had from vote patterns, and need these events' values.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from flowqa.agreement.arrays import Ints
from flowqa.agreement.classes import EventClass, EventClasses, classify
from flowqa.agreement.votes import Partition, partition
from flowqa.core import bits
from flowqa.core.bits import Mask
from flowqa.gating.display import Singles, display_values, top_of_scatter
from flowqa.review import Review
from flowqa.review.sample_stacks import SampleStack, sample_stacks

_EVENTS_AT_ONCE = 2**24
"""How many events times populations are read together."""


class Disputed(NamedTuple):
    """One population's disputed on-scale events. Each sample's come first in its row."""

    values: Singles
    """[channel, sample, event]"""
    sizes: Ints
    """How many each sample has."""
    inside: Mask
    """[rater, sample, event]"""
    seen: Mask


class StackEvents:
    """Some populations' events on a stack of samples. Nothing is read until it is asked for."""

    def __init__(self, stack: SampleStack, populations: Sequence[str], agreed: bool) -> None:
        """Without `agreed`, only the values of disputed events are read."""
        review = stack.review
        self.stack, self.populations, self._agreed = stack, populations, agreed
        self.channels = {one: review.channels(stack.first, one) for one in populations}
        self.kind = disputed_class(review)

    def agreed(self, population: str) -> tuple[list[Singles], Mask, Mask]:
        """Each channel's values, and the on-scale events that the panel agrees are in, and out.

        All are `[sample, event]`.
        """
        (split, classes), (columns, on_scale) = self._sorted[population], self._values
        inside, outside = (
            bits.unpack(split.bits(side), on_scale.size).reshape(on_scale.shape) & on_scale
            for side in (classes.reference_in, classes.reference_out)
        )
        return [columns[name] for name in self.channels[population]], inside, outside

    def disputed(self, population: str) -> Disputed:
        """The population's disputed events, with how each of its scored calls has them."""
        (split, classes), (columns, on_scale) = self._sorted[population], self._values
        chosen = getattr(classes, self.kind)[split.pattern] & on_scale.take(split.rows)
        sizes = np.bincount(self.stack.sample_at(split.rows[chosen]), minlength=len(on_scale))
        filled = np.arange(sizes.max()) < sizes[:, None]
        rows, pattern = np.zeros((2, *filled.shape), np.intp)
        rows[filled], pattern[filled] = split.rows[chosen], split.pattern[chosen]
        values = np.empty((len(self.channels[population]), *filled.shape), np.float32)
        for out, name in zip(values, self.channels[population], strict=True):
            columns[name].take(rows, out=out)
        flags = split.votes.inside, split.votes.seen
        return Disputed(values, sizes, *(one.T.take(pattern, axis=1) & filled for one in flags))

    @cached_property
    def _sorted(self) -> dict[str, tuple[Partition, EventClasses]]:
        stack, review = self.stack, self.stack.review
        calls = {
            one: [entry for entry in review.entries(stack.first, one) if entry.scored]
            for one in self.populations
        }
        sets, by_population = iter(stack.bits([e for own in calls.values() for e in own])), {}
        for population, own in calls.items():
            inside, assessed = zip(*islice(sets, len(own)), strict=True)
            split = partition(inside, stack.length, assessed)
            by_population[population] = split, classify(split.votes, review.panel_columns(own))
        return by_population

    @cached_property
    def _values(self) -> tuple[dict[str, Singles], Mask]:
        """Each channel's display values, and the events not at the top of a scatter channel."""
        stack, review = self.stack, self.stack.review
        names = list(dict.fromkeys(name for own in self.channels.values() for name in own))
        values = np.zeros((len(names), len(stack.samples), 8 * stack.width), np.float32)
        on_scale = np.zeros(values.shape[1:], np.bool_)
        if not self._agreed:
            each = (split.bits(getattr(of, self.kind)) for split, of in self._sorted.values())
            wanted = reduce(np.bitwise_or, each).reshape(len(stack.samples), stack.width)
        for at, sample in enumerate(stack.samples):
            events = review.events(sample)
            rows = slice(len(events)) if self._agreed else bits.rows(wanted[at])
            events = events.take(rows)
            values[:, at, rows] = display_values(review.display(sample), events, names).T
            on_scale[at, rows] = ~top_of_scatter(events)
        return dict(zip(names, values, strict=True)), on_scale


def disputed_class(review: Review) -> EventClass:
    """The class of events whose MFI pattern is compared with that of the agreed ones."""
    return "difficult" if review.settings.difficult_only else "disputed"


def stack_events(
    review: Review, sample: str | None, population: str | None, *, agreed: bool
) -> Iterator[StackEvents]:
    """The events of every poll that has a panel, on a sample that has its events."""
    for stack in sample_stacks(review, sample, standard=False):
        first = review.sample(stack.first)
        if first.file and first.display:
            places = review.places(first.id, population)
            voted = [one for _, one in places if review.panel(first.id, one)]
            step = max(1, _EVENTS_AT_ONCE // max(1, stack.length))
            for start in range(0, len(voted), step):
                yield StackEvents(stack, voted[start : start + step], agreed)

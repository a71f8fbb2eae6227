"""Medians and spreads of each rater's disputed events, and of those that the panel agrees on.

Every event is read for them. So they are kept under their own inputs, and outlast a change of
names, rule or decisions. Each entry holds one population on a stack of samples.
"""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
import numpy as np

from flowqa.agreement.arrays import Floats
from flowqa.agreement.mfi import medians_and_spreads
from flowqa.review import Review
from flowqa.review.disputed_events import StackEvents, stack_events
from flowqa.store.files import digest_of

Medians = dict[tuple[str, str], Floats]
"""By sample and population: `[in or out, median or SD, group, channel]`, over `Review.channels`.

Group 0 is the events that the panel agrees on, and the rest are each scored call's disputed events.
An empty group is NaN.
"""


def medians(review: Review, sample: str | None = None, population: str | None = None) -> Medians:
    """The median and robust SD of each channel, wherever there are events and a panel."""
    steps = median_steps(review, sample, population)
    return {place: values for step in steps for place, values in step().items()}


def median_steps(
    review: Review, sample: str | None = None, population: str | None = None
) -> Iterator[Callable[[], Medians]]:
    """`medians` in short steps, which each keep their result in the cache.

    A step holds the events that it read, for the next ones. Let go of it once it is done.
    """
    for events in stack_events(review, sample, population, agreed=True):
        stored = map(review.sample, events.stack.samples)
        files = digest_of(msgspec.msgpack.encode([(s.file, s.dataset, s.display) for s in stored]))
        yield from (partial(_kept, events, files, one) for one in events.populations)


def _kept(events: StackEvents, files: str, population: str) -> Medians:
    review, samples = events.stack.review, events.stack.samples
    calls = [
        [(e.ref, e.rater in review.voters) for e in review.entries(one, population) if e.scored]
        for one in samples
    ]
    inputs = files, calls, events.channels[population], events.kind
    result = f"medians {samples[0]} {len(samples)} {population}"
    key = result, digest_of(msgspec.msgpack.encode(inputs))
    if not (data := review.cache.get(*key)):
        review.cache.put(*key, data := _measure(events, population).tobytes())
    shape = 2, 2, 1 + len(calls[0]), len(events.channels[population]), len(samples)
    measured = np.frombuffer(data).reshape(shape)
    return {(sample, population): measured[..., at] for at, sample in enumerate(samples)}


def _measure(events: StackEvents, population: str) -> Floats:
    """[in or out, median or SD, group, channel, sample]"""
    values, inside, outside = events.agreed(population)
    agreed = medians_and_spreads(values, inside[None], outside[None])
    own = events.disputed(population)
    raters = medians_and_spreads(list(own.values), own.inside, own.seen & ~own.inside)
    return np.concatenate([agreed, raters], axis=3).swapaxes(2, 3)

"""Each population's median intensity on each channel, in the instrument's own units."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.model import Call
from flowqa.gating.display import Singles, is_time, linear_values
from flowqa.review import Review
from flowqa.tables.frames import CALL, from_blocks

_VALUES_AT_ONCE = 2**25
"""A large sample is read a few channels at a time, so as to hold no more values than this."""

OwnedCall = tuple[str | None, Call]
"""A call under the run's path, after its rater's id; None for a consensus."""


def medians(review: Review, calls: Iterable[tuple[str, Sequence[OwnedCall]]]) -> pd.DataFrame:
    """A row for each call and each channel but time, given each sample's id with its calls.

    Values are compensated as the sample's plots are, and not transformed. The median is undefined
    for an empty population. Each of the samples must have its events.
    """
    blocks = [_block(review, sample, own) for sample, own in calls if own]
    columns = {"channel": str, "marker": str, "median": float, "count": int, "compensated": bool}
    return from_blocks(review, blocks, CALL, **columns)


def _block(review: Review, sample: str, calls: Sequence[OwnedCall]) -> list[np.ndarray]:
    """One sample's rows, as an array for each column."""
    display, events = review.display(sample), review.events(sample)
    channels = [name for name in display.channels if not is_time(name)]
    sets = [call.inside for _, call in calls if call.inside is not None]
    middle = np.empty((len(calls), len(channels)))
    step = max(1, _VALUES_AT_ONCE // max(1, len(events)))
    for start in range(0, len(channels), step):
        values = linear_values(display, events, channels[start : start + step]).T
        middle[:, start : start + step] = _of_sets(values, sets)
    markers = {channel.name: channel.marker for channel in events.header.channels}
    ids = {population.path: population.id for population in review.populations}
    by_call = np.array([(sample, ids[c.path], rater, c.count) for rater, c in calls], object)
    by_channel = np.array(
        [(name, markers[name], bool(display.axis(name).compensation)) for name in channels], object
    ).reshape(-1, 3)
    *keys, count = by_call.repeat(len(channels), axis=0).T
    channel, marker, compensated = np.tile(by_channel, (len(calls), 1)).T
    return [*keys, channel, marker, middle.ravel(), count, compensated]


def _of_sets(values: Singles, sets: Sequence[Bits]) -> Singles:
    """[set, channel]: the median of each set's `values[channel, event]` that are not NaN."""
    defined = np.array([[bits.count(own)] for own in sets]).repeat(len(values), axis=1)
    for channel in np.flatnonzero(np.isnan(values).any(axis=1)):
        known = bits.pack(~np.isnan(values[channel]))
        defined[:, channel] = [bits.count(own & known) for own in sets]
    # NaN sorts last, so a channel with nothing else has it in the middle too.
    middles = np.stack([np.maximum(defined - 1, 0) // 2, defined // 2], axis=1)
    pairs, channels = np.full(middles.shape, np.nan, values.dtype), np.arange(len(values))
    for own, middle, pair in zip(sets, middles, pairs, strict=True):
        ordered = values.compress(bits.unpack(own, values.shape[1]), axis=1)
        if ordered.size:
            ordered.sort(axis=1)
            pair[:] = ordered[channels, middle]
    return (pairs[:, 0] + pairs[:, 1]) / 2

"""Each population's median intensity on each channel, in the instrument's own units."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import median_defined
from flowqa.core import bits
from flowqa.core.model import Call
from flowqa.gating.display import is_time, linear_values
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
    middle = np.empty((len(calls), len(channels)))
    step = max(1, _VALUES_AT_ONCE // max(1, len(events)))
    for start in range(0, len(channels), step):
        values = linear_values(display, events, channels[start : start + step]).T
        for row, (_, call) in zip(middle, calls, strict=True):
            assert call.inside is not None
            row[start : start + step] = median_defined(values.take(bits.rows(call.inside), axis=1))
    markers = {channel.name: channel.marker for channel in events.header.channels}
    ids = {population.path: population.id for population in review.populations}
    by_call = np.array([(sample, ids[c.path], rater, c.count) for rater, c in calls], object)
    by_channel = np.array(
        [(name, markers[name], bool(display.axis(name).compensation)) for name in channels], object
    ).reshape(-1, 3)
    *keys, count = by_call.repeat(len(channels), axis=0).T
    channel, marker, compensated = np.tile(by_channel, (len(calls), 1)).T
    return [*keys, channel, marker, middle.ravel(), count, compensated]

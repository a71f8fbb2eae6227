"""MFI pattern distance: do a rater's disputed events resemble those that the panel agrees on?"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, isnan, sqrt

import numpy as np

from flowqa.agreement.arrays import Floats, Ints, mean_defined, ratio
from flowqa.agreement.votes import Votes
from flowqa.core.bits import Mask
from flowqa.core.cache import cached
from flowqa.core.events import Values

MAD_TO_SD = 1.4826
_SORTED_AT_ONCE = 2**22
_VALUE_BITS = 2**30 - 1
_DRAWS = 1000
_BAND = np.array([0.025, 0.975]) * (_DRAWS - 1)
_BAND_BELOW, _BAND_PAST = _BAND.astype(int), _BAND % 1
"""Where the band's ends lie among the sorted draws. `np.quantile` takes longer than the dealing."""
_NORMAL_FROM = 50
"""From this many events on each side, a random deal's sums are drawn from their normal limit."""


@dataclass(frozen=True)
class Side:
    """Each channel's mean or median among events called in, or else among events called out.

    A value is NaN where there are no such events. Stacked votes give each array a first axis.
    """

    reference: Floats
    """[channel], of the events that the panel agrees on."""
    raters: Floats
    """[rater, channel], of the disputed events that the rater put on this side."""
    events: Floats
    """How many those are, for each rater."""

    @property
    def distance(self) -> Floats:
        """How far each rater's pattern is from the reference pattern."""
        return distance(self.raters, self.reference[..., None, :])


def distance(pattern: Floats, reference: Floats) -> Floats:
    """The MFI pattern distance: the sum over channels of |pattern - reference|.

    Parameters
    ----------
    pattern
        `[..., channel]`: the typical display value of the disputed events that a rater put on one
        side.
    reference
        `[channel]`: the same for the events that the panel agrees are on that side.

    Returns
    -------
    Floats
        From 0 (alike) to the number of channels. NaN if either has no events, or without channels.
    """
    return np.abs(pattern - reference).sum(axis=-1) + (0 if reference.size else np.nan)


def mean_side(
    votes: Votes, channels: list[int], disputed: Mask, reference: Mask, side: bool
) -> Side:
    """The mean patterns of the in side (`side` is True) or the out side.

    `votes` must have channel sums, of which `channels` picks columns. `disputed` and `reference`
    say which vote patterns are in dispute, and which the panel agrees are on that side.
    """
    assert votes.sums is not None and votes.on_scale is not None
    chosen = (votes.seen & (votes.inside == side) & disputed[..., None]).mT.astype(np.float64)
    sums, events = votes.sums[..., channels], np.matvec(chosen, votes.on_scale)
    agreed = reference.astype(np.float64)
    return Side(
        ratio(np.vecmat(agreed, sums), np.vecdot(agreed, votes.on_scale)[..., None]),
        ratio(chosen @ sums, events[..., None]),
        events,
    )


def medians_and_spreads(channels: Sequence[Values], inside: Mask, outside: Mask) -> Floats:
    """The median and a robust SD, 1.4826 x the median absolute deviation from it, of many groups.

    Parameters
    ----------
    channels
        For each channel, display values from 0 to 1, as float32.
    inside, outside
        The events of the two sides, which share none. Events are the last axis, and each channel's
        values are broadcast to this shape.

    Returns
    -------
    Floats
        `[side, median or SD, channel, ...]`. NaN where a side has no events.
    """
    # A float from 0 to 1 sorts as its bits do, and leaves the top two free. With the side in those,
    # one sort both parts the sides and orders each.
    side = (~inside).view(np.uint8) + ~(inside | outside)
    sides = np.left_shift(side, 30, dtype=np.uint32)
    ins, outs = inside.sum(axis=-1, dtype=np.int32), outside.sum(axis=-1, dtype=np.int32)
    measured = np.full((2, 2, len(channels), *ins.shape), np.nan)
    step = max(1, _SORTED_AT_ONCE // max(1, sides.size))
    for start in range(0, len(channels), step):
        some = channels[start : start + step]
        keys = np.empty((len(some), *sides.shape), np.uint32)
        for own, values in zip(keys, some, strict=True):
            np.bitwise_and(values.view(np.uint32), _VALUE_BITS, out=own)
            own |= sides
            own.sort()
            own &= _VALUE_BITS
        rows = np.arange(len(some) * ins.size).reshape(keys.shape[:-1]) * keys.shape[-1]
        first, size = np.broadcast_arrays([rows, rows + ins], np.array([ins, outs])[:, None])
        filled = size > 0
        out = measured[:, :, start : start + step].swapaxes(0, 1)
        out[:, filled] = _of_ordered(keys.view(np.float32).ravel(), first[filled], size[filled])
    return measured


def _of_ordered(ordered: Values, first: Ints, size: Ints) -> Floats:
    """[median or SD, stretch], for stretches of `ordered` that are each in rising order."""
    middle = np.array([(size - 1) // 2, size // 2])
    median = ordered[first + middle].sum(axis=0) / 2
    # The k values nearest to the median lie side by side, which saves sorting the deviations.
    # Halving finds the first such stretch that reaches as far above the median as below it.
    low, high = np.array([first, first]), first + size - 1 - middle
    for _ in range(int(size.max(initial=0)).bit_length()):
        at = (low + high) >> 1
        far_enough = ordered[at + middle] - median >= median - ordered[at]
        low, high = (
            np.where(far_enough, low, np.minimum(at + 1, high)),
            np.where(far_enough, at, high),
        )
    starts = np.array([low, np.maximum(low - 1, first)])
    reach = np.maximum(median - ordered[starts], ordered[starts + middle] - median).min(axis=0)
    return np.array([median, MAD_TO_SD * reach.sum(axis=0).astype(np.float64) / 2])


def chance_band(
    disputed: Values, called_in: Floats, reference_in: Floats, reference_out: Floats
) -> Floats:
    """The MFI pattern distances that a rater would get by calling disputed events at random.

    The events are dealt in and out 1,000 times, with a fixed seed, keeping the rater's count.

    Parameters
    ----------
    disputed
        `[event, channel]`: the disputed events on the display.
    called_in
        How many of them each rater called in.
    reference_in, reference_out
        `[channel]`: the means of the events that the panel agrees on.

    Returns
    -------
    Floats
        `[rater, (low, high)]`: the central 95% of the in and the out distance added together. NaN
        for a rater who called all or none of the events in.
    """
    size, given = len(disputed), called_in.tolist()
    counts = list({int(count) for count in given if 0 < count < size})
    if not counts or not len(reference_in) or isnan(reference_in[0] + reference_out[0]):
        return np.full((len(given), 2), np.nan)
    values = disputed.astype(np.float64, order="C")
    total = values.sum(axis=0)
    dealt, ins = _dealt(values, total, counts), np.array(counts, np.float64)[:, None]
    # Each side's distance times its events is that of the sum dealt in from a fixed point.
    distances = np.zeros((len(counts), _DRAWS))
    for events, point in (
        (ins, ins * reference_in),
        (size - ins, total - (size - ins) * reference_out),
    ):
        gaps = dealt - point[..., None]
        distances += np.abs(gaps, out=gaps).sum(axis=1) / events
    distances.sort(axis=1)
    low, high = distances[:, _BAND_BELOW], distances[:, _BAND_BELOW + 1]
    limits = dict(zip(counts, (low + (high - low) * _BAND_PAST).tolist(), strict=True))
    return np.array([limits.get(count, (np.nan, np.nan)) for count in given])


def _dealt(values: Floats, total: Floats, counts: Sequence[int]) -> Floats:
    """[count, channel, draw]: the sum of so many of the events, drawn at random."""
    size, dealt = len(values), np.empty((len(counts), len(total), _DRAWS))
    # A hand holds the events that are dealt in or, where those are many, the ones dealt out.
    sizes = [count if count < _NORMAL_FROM else min(count, size - count) for count in counts]
    normal, hands = _draws(len(total), size if min(sizes) < _NORMAL_FROM else 0)
    if max(sizes) >= _NORMAL_FROM:
        centred = values - total / size
        variances, axes = np.linalg.eigh(centred.T @ centred / size)
        noise = (axes * np.sqrt(variances.clip(0))) @ normal
    whole, held, hand = total[:, None], 0, np.zeros((_DRAWS, len(total)))
    for cards, count, out in sorted(zip(sizes, counts, dealt, strict=True)):
        if cards >= _NORMAL_FROM:
            out[:] = count * whole / size + noise * sqrt(count * (size - count) / (size - 1))
            continue
        if cards > held:  # Each hand begins with the smaller ones.
            hand += values.take(hands[held:cards], axis=0).sum(axis=0)
        held, out[:] = cards, hand.T if count == cards else whole - hand.T
    return dealt


@cached
def _draws(channels: int, size: int) -> tuple[Floats, Ints]:
    """Normal noise as `[channel, draw]`, and hands from that many events as `[card, draw]`."""
    rng = np.random.default_rng(0)
    normal = rng.standard_normal((channels, _DRAWS))
    return normal, np.ascontiguousarray(_hands(rng, size).T) if size else np.zeros(0, np.intp)


def _hands(rng: np.random.Generator, size: int) -> Ints:
    """[draw, card]: events without repeats, as many hands from each shuffle as it holds."""
    cards = min(size, _NORMAL_FROM)
    hands = min(size // cards, _DRAWS)
    shuffles = rng.permuted(np.tile(np.arange(size), (ceil(_DRAWS / hands), 1)), axis=1)
    return shuffles[:, : hands * cards].reshape(-1, cards)[:_DRAWS]


def improvement(experts: Floats, algorithms: Floats) -> Floats:
    """By what percent each algorithm's MFI pattern distance is below the experts' mean.

    improvement = 100 x (mean of the experts - algorithm) / mean of the experts.

    Parameters
    ----------
    experts, algorithms
        Distances, with raters along the last axis. Experts' NaNs are left out.

    Returns
    -------
    Floats
        At most 100, and negative for a worse algorithm. NaN where the experts' mean is 0 or
        undefined.
    """
    mean = mean_defined(experts)[..., None]
    return 100 * ratio(mean - algorithms, mean)

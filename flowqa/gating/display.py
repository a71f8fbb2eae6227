"""The one compensation and 0-to-1 scale on which a sample is shown and measured."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from flowqa.core.bits import Mask
from flowqa.core.cache import cached
from flowqa.core.display import Display
from flowqa.core.errors import Unavailable
from flowqa.core.events import Channel, Events, Header, Values
from flowqa.core.scales import LN10, Arcsinh, Linear, Log, Logicle, Scale
from flowqa.core.strategy import Axis, Gate, Strategy, axes_of
from flowqa.gating import values
from flowqa.gating.binding import binder
from flowqa.gating.compensation import weights_of

T = TypeVar("T")
Singles = NDArray[np.float32]
SAME_WEIGHT = 0.005
"""Compensations match where no detector's weight differs by more: half a percent of spillover."""

_SCATTER = re.compile(
    # A laser's colour or wavelength may come first, as in "Violet SSC-A" and "405-SSC".
    r"(?:(?:.*[^a-z])?(?:[a-z]|uv|violet|blue|green|yellow|red)?[fs]sc"
    r"|[fs]s(?![a-z][0-9])|[fs]als|forsc|sidsc|orthsc)(?:lin|log|int)?(?![a-z]{2})|.*scatter",
    re.IGNORECASE,
)
_MASS_CYTOMETER = re.compile("cytof|dvs|helios|fluidigm", re.IGNORECASE)
_WIDTH = re.compile(r".*[^a-z]w(idth)?$", re.IGNORECASE)
_TIME = re.compile(r"(?:hdr-t|time)(?![a-z])|timestamp", re.IGNORECASE)


def is_scatter(name: str) -> bool:
    """Whether a channel's name is that of a forward or side scatter detector."""
    return bool(_SCATTER.match(name.strip()))


def is_time(name: str) -> bool:
    """Whether a channel's name is that of the acquisition's clock."""
    return bool(_TIME.match(name.strip()))


def choose_display(header: Header, strategies: Iterable[Strategy] = ()) -> Display:
    """Choose each channel's compensation and scale as most of the strategies gate it.

    A channel that nobody gates gets the file's own matrix, and a scale that suits its keywords.
    """
    preferences = []
    for strategy in strategies:
        gated = Counter([axis for node in strategy.nodes for axis in axes_of(node.gate)])
        preferences.append((*(axis for axis, _ in gated.most_common()), *strategy.axes))
    looks = tuple(_look(header, number + 1) for number in range(len(header.channels)))
    return _display(header, looks, tuple(preferences))


@cached(key=lambda header, *rest: (header.channels, header.spillover, header.matrix_fault, *rest))
def _display(
    header: Header, looks: tuple[str, ...], preferences: tuple[tuple[Axis, ...], ...]
) -> Display:
    """The display, given each strategy's axes with the most used first. Wells mostly share it."""
    sample = binder(header)
    used: dict[str, list[Axis]] = {name: [] for name in header.names}
    for preferred in preferences:
        own: dict[str, Axis] = {}
        for axis in preferred:
            with suppress(Unavailable):
                if not (axis.ratio or axis.seconds_or_ticks):
                    own.setdefault(sample.axis(axis).channel, sample.axis(axis))
        for name, axis in own.items():
            used[name].append(axis)
    axes = []
    for channel, look in zip(header.channels, looks, strict=True):
        axis = Axis(channel.name)
        if as_gated := used[channel.name]:
            axis = replace(axis, compensation=_commonest([a.compensation for a in as_gated]))
        else:
            with suppress(Unavailable):
                axis = sample.axis(Axis(channel.name, compensation="file"))
        scales = [(s, a.factor) for a in as_gated if (s := _as_axis(a.scale, channel))]
        scale, factor = _commonest(scales) if scales else (_default_scale(channel, look), 1.0)
        axes.append(replace(axis, scale=scale, factor=factor))
    return Display(tuple(axes))


def _commonest(items: list[T]) -> T:
    """The most frequent item. Ties go by the items' text, so raters' order does not matter."""
    counts = Counter(items).most_common()
    best = [item for item, count in counts if count == counts[0][1]]
    return best[0] if len(best) == 1 else min(best, key=repr)


def _as_axis(scale: Scale | None, channel: Channel) -> Scale | None:
    """A gate's scale as one that spans the channel's range from 0 to 1, or None if it cannot.

    Cytobank's scales are plain asinh(x / cofactor) and log10(x), which run far past 1.
    """
    if isinstance(scale, Arcsinh) and scale.m < 0.5:
        cofactor = scale.t / math.sinh(scale.m * LN10)
        top = min(max(channel.range, 10 * cofactor), 1e15 * cofactor, 1e29)
        return Arcsinh(top, math.asinh(top / cofactor) / LN10, 0.5)
    return None if isinstance(scale, Log) and scale.high <= 1 else scale


def _look(header: Header, number: int) -> str:
    """What the keywords say of a channel's values: "mass", "log" or nothing."""
    keywords = header.keywords
    if _MASS_CYTOMETER.search(keywords.get("$CYT", "")):
        return "mass"
    shown = keywords.get(f"$P{number}D") or keywords.get(f"P{number}DISPLAY", "")
    return "log" if shown.lower().startswith("log") else ""


def _default_scale(channel: Channel, look: str) -> Scale:
    top = min(max(channel.range, 1e-3), 1e15)
    if channel.decades:
        return Log(channel.offset, channel.offset * 10**channel.decades)
    if is_scatter(channel.name) or is_time(channel.name):
        return Linear(0.0, top)
    if look == "mass":
        top = max(top, 10_000.0)
        return Arcsinh(top, math.asinh(top / 5) / LN10)
    # A small range means channel numbers, or values that were transformed already.
    if top <= 1024 and look != "log":
        return Linear(0.0, top)
    decades = min(max(math.log10(top) - 0.92, 4.0), 6.0)
    return Logicle(top, 1.0 if top > 20_000 else 0.5, round(decades, 1))


def display_values(display: Display, events: Events, channels: Sequence[str]) -> Singles:
    """Positions from 0 to 1, a row an event and a column a channel. A missing value is at 0."""
    out = np.empty((len(channels), len(events)), np.float32)
    scales = [display.scale(name) for name in channels]
    for rows, linear in values.blocks(events, [display.axis(name) for name in channels]):
        with np.errstate(all="ignore"):
            for column, scale, block in zip(out[:, rows], scales, linear, strict=True):
                _place(scale, block, column)
    return out.T


def linear_values(display: Display, events: Events, channels: Sequence[str]) -> Singles:
    """Compensated values before any scale, a row an event and a column a channel."""
    out = np.empty((len(channels), len(events)), np.float32)
    for rows, linear in values.blocks(events, [display.axis(name) for name in channels]):
        with np.errstate(over="ignore"):
            for column, block in zip(out[:, rows], linear, strict=True):
                column[:] = block
    return out.T


def _place(scale: Scale, block: Values, out: Singles) -> None:
    """Write the values' positions on a scale into `out`, clipped to 0 to 1."""
    x = block.astype(np.float32, copy=False)
    if isinstance(scale, Linear):
        np.subtract(x, scale.low, out=out)
        out /= scale.high - scale.low
    else:
        slopes, intercepts = _segments(scale)
        keys = (x.view(np.uint32) >> 16).astype(np.intp)
        slopes.take(keys, out=out, mode="wrap")
        out *= x
        out += intercepts.take(keys, mode="wrap")
    out.clip(0, 1, out=out)
    if np.isnan(out.max(initial=0)):
        missing = np.isnan(out)
        out[missing] = x[missing] > 0


@cached
def _segments(scale: Scale) -> tuple[Singles, Singles]:
    """A straight line for each run of float32 values that share their first 16 bits.

    The lines stay within about 1e-6 of the scale, and need no search and no logarithm.
    """
    positions = np.arange(-256, 4096 + 257) / 4096
    starts = np.arange(2**16, dtype=np.uint32) << 16
    x0, x1 = (edge.view(np.float32).astype(np.float64) for edge in (starts, starts + 0xFFFF))
    known = scale.invert(positions)
    y0, y1 = np.interp(x0, known, positions), np.interp(x1, known, positions)
    slopes = (y1 - y0) / (x1 - x0)
    return slopes.astype(np.float32), (y0 - slopes * x0).astype(np.float32)


def top_of_scatter(events: Events) -> Mask:
    """The events that saturate a forward or side scatter detector. Pulse width does not count."""
    channels = events.header.channels
    scatter = [
        i
        for i, channel in enumerate(channels)
        if is_scatter(channel.name) and not _WIDTH.match(channel.name)
    ]
    mask = np.zeros(len(events), np.bool_)
    for index, column in zip(scatter, events.decode(scatter), strict=True):
        mask |= column >= np.float64(channels[index].range - 1)
    return mask


def same_compensation(first: Gate | None, second: Gate | None) -> bool:
    """Whether two calls' gates compensate the channels that they share materially alike."""
    ours = {axis.channel: weights_of(axis) for axis in axes_of(first)}
    pairs = [(ours[a.channel], weights_of(a)) for a in axes_of(second) if a.channel in ours]
    return all(
        abs(one.get(name, 0) - other.get(name, 0)) <= SAME_WEIGHT
        for one, other in pairs
        for name in one | other
    )

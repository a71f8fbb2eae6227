"""What is different about a gate: its edges, the gates above it, or its compensation."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from flowqa.agreement.direction import edge
from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.strategy import Axis, Rectangle, Shape, axes_of
from flowqa.gating.display import is_time, same_compensation
from flowqa.gating.engine import Columns, inside
from flowqa.review import MatchedCall, Review
from flowqa.store.calls import fingerprint
from flowqa.verdicts.tracing import Tracer

LOOKED_AT = 2000
"""Events of each set that are read to tell on which side it lies."""

Pattern = Literal[
    "unknown", "compensation", "empty", "inverted", "elsewhere", "extra", "missing", "exchanged"
]
Recompensated = dict[str, list[tuple[str, str]]]
"""By channel: each (sample, population) that a rater gated under another compensation."""


@dataclass(frozen=True)
class GateEvidence:
    pattern: Pattern = "unknown"
    channel: str = ""
    """Where the extra or missing events lie to one side of the shared ones."""
    high: bool = False
    axes: tuple[tuple[str, ...], ...] = ()
    """The gate's channels and then the others' commonest, where most drew it on different ones."""
    lacks: tuple[str, ...] = ()
    """The populations that most others gate above this one, and the rater does not."""
    adds: bool = False
    """Whether the rater has a gate above this one that most others lack."""


def examine(review: Review, tracer: Tracer, gate: str, rater: str) -> GateEvidence:
    """How the rater's gate differs on the tracer's sample; nothing where only counts are known."""
    own, found = tracer.own_events(gate, rater), tracer.difference(gate, rater)
    if own is None or found is None or not bits.count(own):
        return GateEvidence()
    entry, peers = tracer.entries[gate, rater], tracer.peers(gate, rater)
    extra, missing = own & found.inside, own & ~found.inside
    more, fewer, shared = map(bits.count, (extra, missing, found.shared))
    has_events = bool(review.sample(entry.sample).file) and not review.is_damaged(entry.sample)
    if has_events and _undone_by_compensation(review, entry, own, found.inside):
        return GateEvidence("compensation")
    axes = _other_axes(entry, peers) if has_events else ()
    if not entry.info.count:
        return GateEvidence("empty", axes=axes)
    if more and 20 * shared < fewer:
        if more > 0.95 * (_agreed_parent(tracer, entry) - fewer - shared) > 0:
            return GateEvidence("inverted")
        return GateEvidence("elsewhere", axes=axes)
    side = None
    channels = _channels(review, entry, peers) if has_events else []
    if channels:
        sets = (extra if more > fewer else missing, found.shared)
        rows = (bits.thinned(events, LOOKED_AT) for events in sets)
        side = edge(*(review.values(entry.sample, channels, chosen) for chosen in rows))
    if side and axes:
        # An edge can only be said to have moved along a channel that everyone gated.
        shared_by = (channels[side.channel] in e.info.channels for e in (entry, *peers))
        side = side if all(shared_by) else None
    axes = () if side else axes
    pattern: Pattern = "extra" if more > fewer else "missing"
    if not side and 2 * min(more, fewer) > max(more, fewer):
        pattern = "exchanged"
    above = Counter(ancestor for peer in peers for ancestor in peer.ancestors)
    usual = [ancestor for ancestor, count in above.items() if 2 * count > len(peers)]
    lacks = tuple(a for a in usual if a not in tracer.above(entry))
    deeper = sum(len(entry.info.path) + len(lacks) > len(p.info.path) for p in peers)
    adds = entry.info.has_gate and 2 * deeper > len(peers)
    return GateEvidence(
        pattern, channels[side.channel] if side else "", bool(side and side.high), axes, lacks, adds
    )


def _other_axes(entry: MatchedCall, peers: list[MatchedCall]) -> tuple[tuple[str, ...], ...]:
    own = entry.info.channels
    unlike = Counter(p.info.channels for p in peers if set(p.info.channels) not in (set(), {*own}))
    return (own, unlike.most_common(1)[0][0]) if own and 2 * unlike.total() > len(peers) else ()


def other_compensation(review: Review) -> dict[str, Recompensated]:
    """By rater, for those whose compensation differs from the standard's."""
    found: dict[str, Recompensated] = {}
    for sample in review.samples:
        entries = [e for e in review.entries(sample.id) if e.scored and e.info.channels]
        if not (sample.display and entries):
            continue
        common = _standard_axes(review, sample.id)
        drawn_on = {entry.info.channels for entry in entries}
        usual_prints = {channels: _fingerprint_on(channels, common) for channels in drawn_on}
        entries = [e for e in entries if e.info.compensation != usual_prints[e.info.channels]]
        alike: dict[Axis, bool] = {}
        for entry, gate in zip(entries, review.gates(entries), strict=True):
            for axis in axes_of(gate):
                usual = common.get(axis.channel, axis)
                if axis.compensation == usual.compensation:
                    continue
                if axis not in alike:
                    alike[axis] = same_compensation(*(Rectangle((a,), ()) for a in (axis, usual)))
                if not alike[axis]:
                    places = found.setdefault(entry.rater, {}).setdefault(axis.channel, [])
                    places.append((sample.id, entry.population))
    return found


def _standard_axes(review: Review, sample: str) -> dict[str, Axis]:
    """By channel: the axis on which the reference gated it, or else the panel's commonest."""
    axes = {axis.channel: axis for axis in review.display(sample).axes}
    own = [e for e in review.entries(sample) if e.rater == review.reference and e.info.channels]
    return axes | {axis.channel: axis for gate in review.gates(own) for axis in axes_of(gate)}


def _fingerprint_on(channels: tuple[str, ...], axes: dict[str, Axis]) -> int:
    """The `CallInfo.compensation` of a gate on those channels that is compensated as `axes` are."""
    return fingerprint(axes[channel] for channel in channels if channel in axes)


def _undone_by_compensation(
    review: Review, entry: MatchedCall, differing: Bits, called: Bits
) -> bool:
    """Whether the same outline, compensated as the standard is, settles most of those events."""
    usual = _standard_axes(review, entry.sample)
    if entry.info.compensation == _fingerprint_on(entry.info.channels, usual):
        return False
    [gate] = review.gates([entry])
    if not isinstance(gate, Shape):
        return False
    axes = tuple(replace(a, compensation=usual.get(a.channel, a).compensation) for a in gate.axes)
    redrawn = replace(gate, axes=axes)
    if same_compensation(gate, redrawn):
        return False
    rows = bits.thinned(differing, LOOKED_AT)
    passed = inside(redrawn, Columns(review.events(entry.sample).take(rows)))
    return 2 * int((passed != bits.at(called, rows)).sum()) > len(rows)


def _agreed_parent(tracer: Tracer, entry: MatchedCall) -> int:
    above = tracer.path(entry.population, entry.rater)[:-1]
    parent = tracer.difference(above[-1], entry.rater) if above else None
    return bits.count(parent.shared) if parent else entry.info.parent_count or 0


def _channels(review: Review, entry: MatchedCall, peers: list[MatchedCall]) -> list[str]:
    """Those that anyone drew this gate on; for label files alone, all but time."""
    known = review.display(entry.sample).channels
    drawn = {channel for e in (entry, *peers) for channel in e.info.channels}
    return [c for c in known if c in drawn] or [c for c in known if not is_time(c)]

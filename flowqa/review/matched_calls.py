"""Which stored call stands for each rater, sample and population of a revision."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from flowqa.core.cache import cached
from flowqa.core.model import Contents, Names, Submission
from flowqa.store.calls import CallInfo, CallRef
from flowqa.store.readers import StoreReader

HOLD_SHARE = 0.01
HOLD_EVENTS = 2
"""A recomputed count that misses the stored one by more than both is probably an import error."""
_CALL_BYTES = 450


class MatchedCall(Struct, frozen=True, gc=False):
    """One rater's call, placed in the run. `sample`, `population` and `rater` are ids."""

    sample: str
    population: str
    rater: str
    repeat: int
    ref: CallRef
    info: CallInfo
    ancestors: tuple[str, ...]
    """The run's populations above it in the rater's own hierarchy, nearest first."""
    channels: tuple[str, ...]
    """Those that the rater gated along its path."""
    count_mismatch: bool
    """Whether its count misses the stored one, and the lead has not accepted that. Such a call is
    held back from consensus, scores and verdicts."""
    scored: bool
    """Whether the call says which events it holds, and is not held back."""

    @property
    def key(self) -> tuple[str, Names]:
        """What identifies the call in `Settings.accepted`: its gating, and the rater's own path."""
        return self.ref[0], self.info.path

    @property
    def percent(self) -> float | None:
        return percent_of_parent(self.info)


MatchedCalls = dict[tuple[str, str], tuple[MatchedCall, ...]]
"""By sample and population; all in the run's order."""


class CallIndex:
    """A revision's calls, without their bitsets and gates."""

    def __init__(self, store: StoreReader, contents: Contents) -> None:
        submissions = contents.submissions
        self._infos = store.calls.infos(g for s in submissions for g in s.gatings.values())
        self._paths: dict[str, dict[Names, CallInfo]] = {}
        self.entries = _place(contents, [s for s in submissions if not s.repeat], self._infos)
        self.repeats = _place(contents, [s for s in submissions if s.repeat], self._infos)
        self.by_sample: dict[str, list[tuple[str, str]]] = {}
        for key in self.entries:
            self.by_sample.setdefault(key[0], []).append(key)

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return _CALL_BYTES * sum(map(len, self._infos.values()))

    def calls(self, gating: str) -> dict[Names, CallInfo]:
        """All the calls of one stored gating, matched or not, by the rater's own path."""
        if gating not in self._paths:
            self._paths[gating] = {info.path: info for info in self._infos[gating]}
        return self._paths[gating]


@cached(key=lambda key, *_: key, size=lambda calls: calls.nbytes)
def index(key: str, store: StoreReader, contents: Contents) -> CallIndex:
    """The index of a revision's calls, shared by all reviews that have that `Review.key`."""
    return CallIndex(store, contents)


def percent_of_parent(info: CallInfo) -> float | None:
    """A call's percentage of its parent; None if it is unknown or the parent is empty.

    A percentage that the rater stated outranks counts: both are stored only if the counts are
    rounded.
    """
    if info.stored_percent is None and info.count is not None and info.parent_count:
        return 100 * info.count / info.parent_count
    return info.stored_percent


def misses_stored(info: CallInfo) -> bool:
    """Whether the recomputed count is too far from the one that the rater's program saved."""
    if info.count is None or info.stored_count is None:
        return False
    return abs(info.count - info.stored_count) > max(HOLD_EVENTS, HOLD_SHARE * info.stored_count)


def _place(
    contents: Contents, submissions: Sequence[Submission], infos: Mapping[str, Sequence[CallInfo]]
) -> MatchedCalls:
    """Put each call under its sample and population. A rater's later submission wins."""
    order = {rater.id: at for at, rater in enumerate(contents.raters)}
    accepted = contents.settings.accepted
    populations = {population.id: at for at, population in enumerate(contents.populations)}
    placed = defaultdict[tuple[str, str], dict[tuple[str, int], MatchedCall]](dict)
    known = [submission for submission in submissions if submission.rater in order]
    for submission in sorted(known, key=lambda s: (order[s.rater], s.repeat)):
        rater, repeat = submission.rater, submission.repeat
        # Work that was set aside may name a population that the run no longer has.
        matches = {path: id_ for path, id_ in submission.matches if id_ in populations}
        who, layout, matched = (rater, repeat), None, []
        for sample, gating in submission.gatings.items():
            own = infos[gating]
            # A rater's samples nearly always have the same gates.
            if layout != (latest := [(info.path, info.channels) for info in own]):
                layout, matched = latest, _matched(latest, matches)
            for position, population, above, channels in matched:
                info = own[position]
                held = misses_stored(info) and (gating, info.path) not in accepted
                placed[sample, population][who] = MatchedCall(
                    sample,
                    population,
                    rater,
                    repeat,
                    (gating, position),
                    info,
                    above,
                    channels,
                    held,
                    info.has_bits and not held,
                )
    samples = {sample.id: at for at, sample in enumerate(contents.samples)}
    keys = [key for key in placed if key[0] in samples]
    keys.sort(key=lambda key: (samples[key[0]], populations[key[1]]))
    parents = {population.id: population.parent for population in contents.populations}
    for sample, population in keys:
        if parent := parents[population]:
            calls, above_them = placed[sample, population], placed.get((sample, parent), {})
            for who, entry in calls.items():
                if len(entry.info.path) == 1 and entry.info.has_bits and not entry.info.has_gate:
                    calls[who] = _adopted(entry, above_them.get(who))
    return {key: tuple(placed[key].values()) for key in keys}


def _adopted(entry: MatchedCall, parent: MatchedCall | None) -> MatchedCall:
    """A flat label that was matched to a child population, with the rater's parent's count.

    Label files without a hierarchy give all events as each label's parent, which is wrong for a
    child.
    """
    count = parent.info.count if parent else None
    if count is not None and count < (entry.info.count or 0):
        count = None  # Exclusive classes: the parent's label does not cover its children.
    return replace(entry, info=replace(entry.info, parent_count=count))


def _ancestors(path: Names, matches: Mapping[Names, str]) -> tuple[str, ...]:
    above = (path[:depth] for depth in range(len(path) - 1, 0, -1))
    return tuple(matches[names] for names in above if names in matches)


def _matched(
    calls: Sequence[tuple[Names, tuple[str, ...]]], matches: Mapping[Names, str]
) -> list[tuple[int, str, tuple[str, ...], tuple[str, ...]]]:
    """Given each call's path and own channels: the position, population, ancestors and channels of
    those that are matched."""
    own = dict(calls)

    def channels(path: Names) -> tuple[str, ...]:
        return tuple(
            [name for depth in range(len(path)) for name in own.get(path[: depth + 1], ())]
        )

    return [
        (position, matches[path], _ancestors(path, matches), channels(path))
        for position, (path, _) in enumerate(calls)
        if path in matches
    ]

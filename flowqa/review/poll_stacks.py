"""Many polls as one array, so that numpy measures them together: one poll is too little work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from flowqa.agreement.arrays import Ints
from flowqa.agreement.consensus import Panel
from flowqa.agreement.votes import Votes, stack
from flowqa.core.model import Rule
from flowqa.review import MatchedCall, PopulationVotes, Review, vote_patterns
from flowqa.review.vote_patterns import StoredVotes, unpack

_RATER = attrgetter("rater")
_STACKED_VOTES = 2**17
"""How many patterns times raters a stack holds, about. It bounds the memory."""


@dataclass(frozen=True)
class PollStack:
    """Polls that have the same raters. Every array begins with `[poll]`."""

    entries: Sequence[tuple[MatchedCall, ...]]
    """Each poll's scored calls."""
    places: Ints
    """Where each poll is among the `Review.places` that were asked for."""
    calls: Ints
    """[poll, rater]: where each call is among the `Review.entries` that were asked for."""
    votes: Votes
    experts: Ints
    """The columns of the panel."""

    @property
    def raters(self) -> list[str]:
        return [entry.rater for entry in self.entries[0]]

    @cached_property
    def keys(self) -> list[tuple[str, str]]:
        """The ids of each poll's sample and population."""
        return [(own[0].sample, own[0].population) for own in self.entries]


class ScoredStack(NamedTuple):
    """A stack with the fields of its polls' `ScoringReference`, whose votes it has."""

    polls: PollStack
    panel: Panel
    reference: str | None


@dataclass
class _Gathered:
    """Polls on their way to a stack. `calls` and `columns` run on from poll to poll."""

    entries: list[tuple[MatchedCall, ...]] = field(default_factory=list)
    votes: list[StoredVotes] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)

    def stacked(self, review: Review) -> PollStack:
        calls, columns = np.array([self.calls, self.columns]).reshape(2, len(self.places), -1)
        votes, experts = unpack(self.votes, columns), review.panel_columns(self.entries[0])
        return PollStack(self.entries, np.array(self.places), calls, votes, experts)


def poll_stacks(
    review: Review, sample: str | None = None, population: str | None = None
) -> Iterator[PollStack]:
    """Every poll that has a scored call, in stacks and in no set order."""
    review.need_calls()
    alike, end, latest = defaultdict[object, _Gathered](_Gathered), 0, None
    for place, every in enumerate(review.by_place(sample, population)):
        start, end = end, end + len(every)
        if not (calls := [at for at, entry in enumerate(every, start) if entry.scored]):
            continue
        if every[0].sample != latest:
            stored = vote_patterns.of_sample(review, latest := every[0].sample)
        poll = stored[every[0].population]
        votes = poll.votes
        entries = every if len(calls) == len(every) else tuple(e for e in every if e.scored)
        # Padding to the longest then at most doubles the patterns.
        size = 1 << (len(votes.events) // 8).bit_length()
        kind = size, votes.raters, len(votes.sums) // len(votes.events), *map(_RATER, entries)
        own = alike[kind]
        own.entries.append(entries)
        own.votes.append(votes)
        own.places.append(place)
        own.calls += calls
        own.columns += poll.columns
        if size * len(own.calls) > _STACKED_VOTES:
            yield alike.pop(kind).stacked(review)
    yield from (own.stacked(review) for own in alike.values())


def with_standard(
    review: Review, polls: PollStack, rule: Rule | None = None
) -> Iterator[ScoredStack]:
    """The stack with its standard under the run's rule or another. Decisions may split it."""
    rule = rule or review.settings.rule
    if rule != "adjudicated" or not review.contents.decisions:
        yield ScoredStack(polls, *review.rule_for(polls.entries[0], rule)[:2])
        return
    alike, votes = defaultdict(list), replace(polls.votes, on_scale=None, sums=None)
    for at, (key, entries) in enumerate(zip(polls.keys, polls.entries, strict=True)):
        standard = review.standard(
            PopulationVotes(*key, entries, votes.at(at), polls.experts), rule
        )
        alike[standard.panel.reference, standard.reference].append((at, standard))
    for members in alike.values():
        chosen, (_, first) = [at for at, _ in members], members[0]
        part = replace(
            polls,
            entries=[polls.entries[at] for at in chosen],
            places=polls.places[chosen],
            calls=polls.calls[chosen],
            votes=stack([standard.votes for _, standard in members]),
        )
        yield ScoredStack(part, first.panel, first.reference)

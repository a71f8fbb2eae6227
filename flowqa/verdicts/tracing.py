"""The events on which a rater differs from the standard, and the gate at which each one starts."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from flowqa.agreement.arrays import Floats
from flowqa.agreement.attribution import (
    Difference,
    Majority,
    charge,
    difference,
    majority,
    starting_at,
)
from flowqa.core import bits, cache
from flowqa.core.bits import Bits
from flowqa.core.cache import cached
from flowqa.review import MatchedCall, Review, adjudicated_calls
from flowqa.review.sample_stacks import SampleStack
from flowqa.store.bitsets import Sets
from flowqa.store.calls import CallRef


@cached(key=lambda review: review.key)
def hierarchy(review: Review) -> dict[str, tuple[str, ...]]:
    """Each population's ancestors, nearest first.

    Label columns often come without paths. Such a population lies under the smallest other one
    whose consensus always holds its own.
    """
    found = {p.id: tuple(a.id for a in review.ancestors(p.id)) for p in review.populations}
    drawn = {e.population for e in review.entries() if e.info.has_gate or not e.info.has_bits}
    flat = [id_ for id_, above in found.items() if not above and id_ not in drawn]
    if len(flat) < 2:
        return found
    sizes, within = np.zeros(len(flat)), np.ones((len(flat), len(flat)), np.bool_)
    for sample in review.samples:
        panels = {at: review.panel(sample.id, id_) for at, id_ in enumerate(flat)}
        agreed = {at: majority(review.bits(panel)).above for at, panel in panels.items() if panel}
        for inner, events in agreed.items():
            sizes[inner] += bits.count(events)
            for outer in np.flatnonzero(within[inner]).tolist():
                within[inner, outer] = outer in agreed and not (events & ~agreed[outer]).any()
    for inner in np.argsort(-sizes):
        around = np.flatnonzero(within[inner] & (sizes > sizes[inner]))
        if sizes[inner] and len(around):
            parent = flat[around[sizes[around].argmin()]]
            found[flat[inner]] = (parent, *found[parent])
    return found


class Tracer:
    """Some raters' differences on one sample, for some populations and the gates above them.

    They are from the run's standard, or from the rater `against`. Where the standard is the panel,
    that is the majority of the other voters. A stack of samples is traced as one long sample.
    """

    def __init__(
        self,
        review: Review,
        sample: str | SampleStack,
        populations: Iterable[str],
        raters: Collection[str],
        against: str | None = None,
    ) -> None:
        stack = SampleStack(review, [sample]) if isinstance(sample, str) else sample
        sample = stack.first
        self._hierarchy = hierarchy(review)
        self._review, self._sample = review, sample
        self._adjudicated = review.settings.rule == "adjudicated" and not against
        standard = against or review.reference
        self._voters = {standard} if standard else review.voters
        wanted = set(populations)
        wanted = wanted.union(*{self.above(e) for p in wanted for e in review.entries(sample, p)})
        involved = self._voters | set(raters)
        entries = [
            e for p in wanted for e in review.entries(sample, p) if e.scored and e.rater in involved
        ]
        self.entries = {(e.population, e.rater): e for e in entries}
        self._panels: dict[str, list[MatchedCall]] = {population: [] for population in wanted}
        for entry in entries:
            if entry.rater in self._voters:
                self._panels[entry.population].append(entry)
        self._majorities, self._bits = _read(
            stack, self._panels, [entry for entry in entries if entry.rater in raters]
        )
        self._decisions: dict[str, Majority | None] = {}
        self._differences: dict[tuple[str, str], Difference | None] = {}
        self._gated_above: dict[str, Counter[str]] = {}

    def above(self, entry: MatchedCall) -> tuple[str, ...]:
        """The call's ancestors, nearest first. Labels without a hierarchy take the run's."""
        if entry.ancestors or entry.info.has_gate:
            return entry.ancestors
        return self._hierarchy[entry.population]

    def peers(self, population: str, rater: str) -> list[MatchedCall]:
        """The calls that the rater's is compared with: a picked gate, or the other voters'."""
        picked = self._adjudicated and adjudicated_calls.source(
            self._review, self._sample, population
        )
        calls = [picked] if picked else self._panels.get(population, [])
        return [entry for entry in calls if entry.rater != rater]

    def difference(self, population: str, rater: str) -> Difference | None:
        """None unless the rater and at least one peer have a call."""
        if (population, rater) not in self._differences:
            self._differences[population, rater] = self._compare(population, rater)
        return self._differences[population, rater]

    def _compare(self, population: str, rater: str) -> Difference | None:
        entry, panel = self.entries.get((population, rater)), self._panels.get(population, [])
        if entry and (decided := self._decided(population)):
            return difference(*self._bits[entry.ref], decided, voter=False)
        if not entry or all(e.rater == rater for e in panel):
            return None
        voter = rater in self._voters
        return difference(*self._bits[entry.ref], self._majorities[population], voter=voter)

    def _decided(self, population: str) -> Majority | None:
        """The adjudicated result, if it is the standard and a decision bears on the population."""
        if self._adjudicated and population not in self._decisions:
            place = self._review, self._sample, population
            self._decisions[population] = None
            if adjudicated_calls.source(*place) or adjudicated_calls.ruling(*place):
                call = self._review.consensus(self._sample, population)
                assert call.inside is not None
                no_ties = np.zeros_like(call.inside)
                self._decisions[population] = Majority(call.inside, no_ties, call.assessed)
        return self._decisions.get(population)

    def count(self, population: str, rater: str) -> int:
        """The rater's events, of those that can be compared."""
        found = self.difference(population, rater)
        return bits.count(found.inside) if found else 0

    def path(self, population: str, rater: str) -> list[str]:
        """The population, after the gates that both the rater and most peers have above it."""
        if population not in self._gated_above:
            lines = map(set, map(self.above, self._panels[population]))
            self._gated_above[population] = Counter(chain.from_iterable(lines))
        own = rater in self._voters
        peers, gated = len(self._panels[population]) - own, self._gated_above[population]
        above = reversed(self.above(self.entries[population, rater]))
        return [*(gate for gate in above if 2 * (gated[gate] - own) > peers), population]

    def charges(self, population: str, rater: str) -> dict[str, Floats]:
        """By gate, from the top: the extra and the missing events that start there."""
        own = self.difference(population, rater)
        if own is None:
            return {}
        path = self.path(population, rater)
        found = charge([*(self.difference(gate, rater) for gate in path[:-1]), own])
        return dict(zip(path, found, strict=True))

    def own_events(self, population: str, rater: str) -> Bits | None:
        """The events on which the rater first differs at this very gate; None without a call."""
        if self.difference(population, rater) is None:
            return None
        path = self.path(population, rater)
        return starting_at([self.difference(gate, rater) for gate in path])[-1]


def _read(
    stack: SampleStack, panels: Mapping[str, Sequence[MatchedCall]], calls: Sequence[MatchedCall]
) -> tuple[dict[str, Majority], dict[CallRef, Sets]]:
    """Each population's majority, and the events of the `calls`.

    One sample's majority is kept under its calls alone. It holds no name and no order of raters, so
    every reader's view of the run shares it, and a large panel is read once.
    """
    keys = {
        population: ("majority", stack.review.cache, frozenset([entry.ref for entry in panel]))
        for population, panel in panels.items()
        if panel
    }
    alone = len(stack.samples) == 1
    majorities = {one: kept for one, key in keys.items() if alone and (kept := cache.get(key))}
    missing = [one for one in keys if one not in majorities]
    wanted = {e.ref: e for e in chain(calls, *(panels[one] for one in missing))}
    sets = dict(zip(wanted, stack.bits(list(wanted.values())), strict=True))
    for one in missing:
        majorities[one] = vote = majority([sets[entry.ref] for entry in panels[one]])
        if alone:
            cache.put(keys[one], vote, 3 * vote.above.nbytes + 100 * len(panels[one]))
    return majorities, sets

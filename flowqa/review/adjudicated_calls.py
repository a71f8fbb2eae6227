"""What the lead's decisions settle about one population of one sample.

The result starts from the gate picked for the population, else from the rater all of whose gates
were taken, else from the run's reference, else from the majority. Most voters never saw an event
that a decision added to an ancestor, so those who did hold it there decide whether it is in the
population.

Lassos then apply in order. Last, events leave the population that a lasso excluded from an
ancestor, and, unless it has a picked gate of its own, those outside an ancestor's picked gate.
A lasso that includes events in a population includes them in its ancestors too.

A gate that the lead redrew replaces every earlier decision on its population. It and all that
depend on it are gated anew from the top, as in a workspace: see `Regated`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from flowqa.agreement.attribution import majority
from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.cache import cached
from flowqa.core.model import Decision
from flowqa.core.strategy import Gate
from flowqa.review import regating
from flowqa.review.matched_calls import MatchedCall
from flowqa.review.run_calls import RunCalls
from flowqa.store.calls import CallRef

Ruling = tuple[Bits, Bits]
"""The events ruled in, and all those ruled on. The rest go by the majority."""


def source(review: RunCalls, sample: str, population: str) -> MatchedCall | None:
    """The rater's call that a decision took for the population, or else the reference's.

    A decision about this population outranks one that took all of a rater's gates, and a later one
    an earlier. A decision is passed over where its rater has no usable call.
    """
    if redrawn(review, sample, population):
        return None
    return (
        _picked(review, sample, population, "gate")
        or _picked(review, sample, population, "reference")
        or _usable(review, sample, population, review.reference)
        or _corrected(review, sample, population)
    )


def redrawn(review: RunCalls, sample: str, population: str) -> Decision | None:
    """The decision that redrew the population's gate, unless a later one took a rater's."""
    for decision in reversed(review.contents.decisions):
        if population in decision.populations and sample in decision.samples:
            return decision
        if decision.kind == "gate" and _call_taken(review, sample, population, decision):
            return None
    return None


def redrawn_gate(review: RunCalls, sample: str, population: str) -> Gate | None:
    """The gate that the lead drew for the population, if that decision is in force."""
    decision = redrawn(review, sample, population)
    return _stored_gate(review, _ref(decision, sample, population)) if decision else None


def follows_redrawn(review: RunCalls, sample: str, population: str) -> bool:
    """Whether the lead redrew the population's gate, or one that it depends on."""
    return population in _after_redrawing(review, sample)


def limits(review: RunCalls, sample: str, population: str) -> list[MatchedCall]:
    """The ancestors' picked gates that clip the population, nearest first."""
    if _picked(review, sample, population, "gate"):
        return []
    picks = (_picked(review, sample, above.id, "gate") for above in review.ancestors(population))
    return [entry for entry in picks if entry]


def ruling(review: RunCalls, sample: str, population: str) -> Ruling | None:
    """What decisions settle; None if they leave `source` or the vote as it is."""
    if (events := _after_redrawing(review, sample).get(population)) is not None:
        return events, bits.full(review.sample(sample).events or 0)
    return _amended(review, sample, population)


class Regated:
    """The adjudicated events of one sample's populations, where gates were redrawn.

    A redrawn population is its gate's events within the adjudicated parent. Below it, and in a
    Boolean that uses it, the raters' own gates are applied to the new events (`regating.vote`).

    `shapes` tries out gates that are not saved yet: it gives the events in each, by population.
    `rater` then stands in wherever there is no panel.
    """

    def __init__(
        self,
        review: RunCalls,
        sample: str,
        shapes: Mapping[str, Bits] | None = None,
        rater: str | None = None,
    ) -> None:
        self._review, self._sample = review, sample
        self._unsaved, self._rater = shapes or {}, rater
        self._needs: dict[str, set[str]] = {}
        self._events: dict[str, Bits | None] = {}

    def changed(self, population: str) -> bool:
        """Whether the population's gate was redrawn, or one that it depends on."""
        return any(self._shape(one) is not None for one in self.needs(population))

    def needs(self, population: str) -> set[str]:
        """The population, those above it, and those that any Boolean among them is made from."""
        if population not in self._needs:
            self._needs[population] = {
                population
            }  # Booleans might refer to each other in a circle.
            review, calls = self._review, self._calls(population)
            inputs = (p for call in calls for p in (regating.inputs(review, call) or {}).values())
            direct = {*(above.id for above in review.ancestors(population)[:1]), *inputs}
            self._needs[population] = {population}.union(*map(self.needs, direct))
        return self._needs[population]

    def events(self, population: str) -> Bits | None:
        """The population's adjudicated events; None if nothing says which they are."""
        if population not in self._events:
            self._events[population] = None
            work_out = self._gated_anew if self.changed(population) else self._as_called
            self._events[population] = work_out(population)
        return self._events[population]

    def parent(self, population: str) -> Bits:
        """The events of the nearest population above that has a result, or else all events."""
        review = self._review
        for above in review.ancestors(population):
            if (events := self.events(above.id)) is not None:
                return events
            # Calls that are held back give no result, yet the children were gated within them.
            entries = review.entries(self._sample, above.id)
            if held := [e for e in entries if e.rater in review.voters and e.info.has_bits]:
                return regating.vote(review, held, self.parent(above.id), self.events)
        return bits.full(review.sample(self._sample).events or 0)

    def _calls(self, population: str) -> list[MatchedCall]:
        review, place = self._review, (self._sample, population)
        if taken := source(review, *place):
            return [taken]
        stand_in = (e for e in review.entries(*place) if e.rater == self._rater and e.scored)
        return review.panel(*place) or list(stand_in)

    def _shape(self, population: str) -> Bits | None:
        if population in self._unsaved:
            return self._unsaved[population]
        decision = redrawn(self._review, self._sample, population)
        if not (decision and self._review.entries(self._sample, population)):
            return None
        return self._review.stored_bits([_ref(decision, self._sample, population)])[0][0]

    def _gated_anew(self, population: str) -> Bits | None:
        review, sample, parent = self._review, self._sample, self.parent(population)
        inside = self._shape(population)
        if inside is None:
            if not (calls := self._calls(population)):
                return None
            inside = regating.vote(review, calls, parent, self.events)
        by_hand = [] if population in self._unsaved else lassos(review, sample, population)
        caught, lassoed = _apply(review, sample, None, by_hand)
        return (inside & ~lassoed | caught) & parent

    def _as_called(self, population: str) -> Bits | None:
        review, place = self._review, (self._sample, population)
        if not (calls := self._calls(population)):
            return None
        vote = majority(review.bits(review.panel(*place) or calls))
        voted = vote.above | vote.tied
        voted = voted if vote.assessed is None else voted & vote.assessed
        start = source(review, *place)
        inside, settled = _amended(review, *place) or _apply(review, self._sample, start, [])
        return inside | voted & ~settled


def _after_redrawing(review: RunCalls, sample: str) -> dict[str, Bits]:
    """The events of each of the sample's populations that a redrawn gate bears on."""
    touched = any(sample in decision.samples for decision in review.contents.decisions)
    return _regated(review, sample) if touched else {}


@cached(key=lambda review, sample: (review.key, sample))
def _regated(review: RunCalls, sample: str) -> dict[str, Bits]:
    review.prefetch(review.entries(sample))
    result = Regated(review, sample)
    changed = (population for _, population in review.places(sample) if result.changed(population))
    return {one: events for one in changed if (events := result.events(one)) is not None}


def _ref(decision: Decision, sample: str, population: str) -> CallRef:
    """Where a redrawn gate's call on one sample is stored."""
    first = decision.samples.index(sample) * len(decision.populations)
    return str(decision.gating), first + decision.populations.index(population)


@cached(key=lambda review, ref: (review.cache.folder, ref))
def _stored_gate(review: RunCalls, ref: CallRef) -> Gate | None:
    return review.store.calls.gates([ref])[0]


def _amended(review: RunCalls, sample: str, population: str) -> Ruling | None:
    """What lassos, and gates picked above it, change in a population that follows no redrawing."""
    clips = {entry.population: entry for entry in limits(review, sample, population)}
    by_hand, start = lassos(review, sample, population), source(review, sample, population)
    inside, settled = _apply(review, sample, start, [])
    removed, changed = np.zeros_like(inside), bool(by_hand)
    for above in review.ancestors(population):
        clip, theirs = clips.get(above.id), lassos(review, sample, above.id)
        if not clip and not theirs:
            continue
        kept, ruled = _apply(review, sample, clip, theirs)
        removed |= ruled & ~kept
        changed |= bool(clip) or any(decision.kind == "exclude" for decision in theirs)
        if not start:
            added = _added_below(review, sample, population, above.id, kept, clip)
            inside, settled, changed = inside | added, settled | added, changed or bool(added.any())
    if not changed:
        return None
    caught, lassoed = _apply(review, sample, None, by_hand)
    return (inside & ~lassoed | caught) & ~removed, settled | lassoed | removed


def _added_below(
    review: RunCalls,
    sample: str,
    population: str,
    above: str,
    kept: Bits,
    picked: MatchedCall | None,
) -> Bits:
    """Of the events `kept` in the ancestor `above` against the majority, those in the population
    for at least half of the raters who hold them in the ancestor."""
    raters = review.voters | ({picked.rater} if picked else set())
    pairs = [
        (outer, inner)
        for outer in review.entries(sample, above)
        if outer.rater in raters and outer.scored
        if (inner := _usable(review, sample, population, outer.rater))
    ]
    added = np.zeros(review.sample(sample).events or 0, np.bool_)
    if pairs:
        outers, inners = (
            np.array([inside for inside, _ in review.bits(calls)])
            for calls in zip(*pairs, strict=True)
        )
        rows = bits.rows(kept & ~np.bitwise_and.reduce(outers))
        holding = bits.at(outers, rows)
        holders, votes = holding.sum(axis=0), (holding & bits.at(inners, rows)).sum(axis=0)
        added[rows] = (2 * holders < len(pairs)) & (2 * votes >= holders) & (votes > 0)
    return bits.pack(added)


def _picked(
    review: RunCalls, sample: str, population: str, kind: Literal["gate", "reference"]
) -> MatchedCall | None:
    """The call taken by the latest decision of that kind that applies here."""
    for decision in reversed(review.contents.decisions):
        if decision.kind == kind and (call := _call_taken(review, sample, population, decision)):
            return call
    return None


def _call_taken(
    review: RunCalls, sample: str, population: str, decision: Decision
) -> MatchedCall | None:
    """The call of the decision's rater, if it is usable and the decision covers this place."""
    applies = decision.population in (None, population) and decision.sample in (None, sample)
    return _usable(review, sample, population, decision.rater) if applies else None


def _usable(
    review: RunCalls, sample: str, population: str, rater: str | None
) -> MatchedCall | None:
    entry = review.entry(sample, population, rater) if rater else None
    return entry if entry and entry.scored else None


def _corrected(review: RunCalls, sample: str, population: str) -> MatchedCall | None:
    """Where no expert votes, the call of the rater, such as a model, whose work the lead redrew."""
    redraws = (d for d in reversed(review.contents.decisions) if d.kind == "redraw")
    call = next(filter(None, (_usable(review, sample, population, d.rater) for d in redraws)), None)
    return call if call and not review.panel(sample, population) else None


def lassos(review: RunCalls, sample: str, population: str) -> list[Decision]:
    """The lassos on this population, and those that put events into one below it, oldest first.

    Those from before its gate was redrawn are left out.
    """

    def reaches(decision: Decision) -> bool:
        if (
            decision.kind == "exclude"
            or not decision.population
            or decision.population not in known
        ):
            return False
        return population in (above.id for above in review.ancestors(decision.population))

    known = {known_population.id for known_population in review.populations}
    decisions, redraw = review.contents.decisions, redrawn(review, sample, population)
    since = decisions[decisions.index(redraw) :] if redraw else decisions
    drawn = (d for d in since if d.kind in ("include", "exclude") and d.sample == sample)
    return [d for d in drawn if d.population == population or reaches(d)]


def _apply(
    review: RunCalls, sample: str, start: MatchedCall | None, by_hand: Sequence[Decision]
) -> Ruling:
    """The events that are in, and all that are settled, after lassos amend a starting call."""
    everything = bits.full(review.sample(sample).events or 0)
    inside = settled = np.zeros_like(everything)
    if start:
        [(inside, assessed)] = review.bits([start])
        settled = everything if assessed is None else assessed
    drawn = review.stored_bits([(str(d.gating), 0) for d in by_hand])
    for decision, (caught, _) in zip(by_hand, drawn, strict=True):
        inside = inside | caught if decision.kind == "include" else inside & ~caught
        settled = settled | caught
    return inside, settled

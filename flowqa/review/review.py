"""`Review`: a revision joined to its store, from which every result is read.

A sample, population or rater is passed as its id or its name. One that the run does not have raises
`NotFound`.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from flowqa.agreement.arrays import Ints
from flowqa.agreement.consensus import Panel, whole_panel
from flowqa.agreement.votes import Partition, partition
from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.cache import cached
from flowqa.core.display import Display
from flowqa.core.errors import Unavailable
from flowqa.core.model import Call, Rule
from flowqa.gating.display import Singles, display_values, is_time
from flowqa.review import adjudicated_calls, vote_patterns
from flowqa.review.matched_calls import MatchedCall
from flowqa.review.population_votes import EventSets, PopulationVotes, ScoringReference
from flowqa.review.run_calls import NO_CALLS, NO_EVENTS, RunCalls

NO_PANEL = "Nobody who votes gated this population on this sample, so there is no consensus."
NO_REFERENCE = "The reference rater did not gate this here, so there is no consensus."


class Review(RunCalls):
    """One revision of a run, with its calls, votes, consensus and events.

    It is cheap to make and safe to share between threads: reviews of equal contents share their
    work.
    """

    # Votes

    def poll(self, sample: str, population: str) -> PopulationVotes:
        """How the raters voted on one population of one sample, with each pattern's channel sums.

        Raises `Unavailable` if no rater has a call there that can be scored.
        """
        sample, population = self._ids(sample, population)
        entries = self._scored(sample, population)
        stored = vote_patterns.of_sample(self, sample)[population]
        votes = vote_patterns.unpack([stored.votes], np.array([stored.columns])).at(0)
        return PopulationVotes(sample, population, entries, votes, self.panel_columns(entries))

    def event_sets(self, sample: str, population: str) -> EventSets:
        """As `poll`, but with the events behind each pattern in place of the channel sums."""
        sample, population = self._ids(sample, population)
        entries = self._scored(sample, population)
        split = self._partition(entries)
        return EventSets(
            PopulationVotes(sample, population, entries, split.votes, self.panel_columns(entries)),
            split,
        )

    def disputed(self, sample: str, population: str) -> Bits:
        """The events that the whole panel assessed, and some but not all of it called in."""
        sets = self.bits(self.panel(sample, population))
        if not sets:
            return np.zeros_like(bits.full(self.sample(sample).events or 0))
        insides = [inside for inside, _ in sets]
        seen = [assessed for _, assessed in sets if assessed is not None]
        split = reduce(np.bitwise_or, insides) ^ reduce(np.bitwise_and, insides)
        return reduce(np.bitwise_and, seen, split)

    def standard(self, poll: PopulationVotes, rule: Rule | None = None) -> ScoringReference:
        """What the poll's raters are scored against under the run's rule, or another."""
        panel, reference, ruling = self.rule_for(poll.entries, rule or self.settings.rule)
        if not ruling:
            return ScoringReference(poll.votes, panel, reference)
        # The sample's other populations tend to follow, and one query serves them all.
        self.prefetch(self.entries(poll.sample))
        votes = self._partition(poll.entries, ruling).votes
        return ScoringReference(votes, panel, reference)

    def sole_standard(self, sample: str, population: str) -> str | None:
        """The rater who cannot be scored here, being the reference or the only voter."""
        entries = self._scored(sample, population)
        panel, reference, _ = self.rule_for(entries, self.settings.rule)
        alone = len(panel.experts) == 1 and panel.reference is None
        return reference or (entries[panel.experts[0]].rater if alone else None)

    def consensus(self, sample: str, population: str, rule: Rule | None = None) -> Call:
        """The events that are in under the run's rule, or another such as "adjudicated".

        Ties are in. Events on which there is no consensus are unassessed.
        """
        split, panel = self._ballot(sample, population, rule or self.settings.rule)
        truth = whole_panel(split.votes, panel)
        inside = split.bits(truth.inside[:, 0])
        assessed = None if truth.assessed.all() else split.bits(truth.assessed)
        return Call(self.population(population).path, bits.count(inside), None, inside, assessed)

    def consensus_calls(self, sample: str, rule: Rule | None = None) -> list[Call]:
        """`consensus` of each of the sample's populations that has one."""
        self.prefetch(self.entries(sample))
        calls = []
        for _, population in self.places(sample):
            with suppress(Unavailable):
                calls.append(self.consensus(sample, population, rule))
        return calls

    def _ballot(self, sample: str, population: str, rule: Rule) -> tuple[Partition, Panel]:
        """The events by vote pattern, and who votes. Raises `Unavailable` without a consensus."""
        entries = self._scored(sample, population)
        panel, _, ruling = self.rule_for(entries, rule)
        if why := no_consensus(panel):
            raise Unavailable(why)
        return self._partition(entries, ruling), panel

    def _scored(self, sample: str, population: str) -> tuple[MatchedCall, ...]:
        entries = self._index.entries.get(self._ids(sample, population), ())
        if scored := tuple(entry for entry in entries if entry.scored):
            return scored
        if not entries:
            raise Unavailable(f"No rater gated {self.label(population)} on this sample.")
        raise Unavailable(why_unscored(entries[0]))

    def panel_columns(self, entries: Sequence[MatchedCall]) -> Ints:
        """The positions among `entries` of the calls that vote."""
        return np.array([at for at, e in enumerate(entries) if e.rater in self.voters], np.intp)

    def rule_for(
        self, entries: Sequence[MatchedCall], rule: Rule
    ) -> tuple[Panel, str | None, adjudicated_calls.Ruling | None]:
        """The panel among `entries`, any rater who is the standard, and what decisions settle."""
        reference = self.settings.reference if rule == "reference" else None
        ruling, where = None, (entries[0].sample, entries[0].population)
        if rule == "adjudicated":
            source, ruling = (
                adjudicated_calls.source(self, *where),
                adjudicated_calls.ruling(self, *where),
            )
            reference = source.rater if source else None
        column = next((at for at, e in enumerate(entries) if e.rater == reference), None)
        if ruling:
            column, voters = len(entries), self.panel(*where)
            alone = len(voters) == 1 and not adjudicated_calls.redrawn(self, *where)
            reference = reference or (voters[0].rater if alone else None)
        panel = Panel(self.panel_columns(entries), rule, self.settings.threshold, column)
        return panel, reference, ruling

    @cached(
        key=lambda self, entries, ruling=None: (
            self.key, entries[0].sample, entries[0].population, ruling is None
        ),
    )  # fmt: skip
    def _partition(
        self, entries: Sequence[MatchedCall], ruling: adjudicated_calls.Ruling | None = None
    ) -> Partition:
        """Sort events by vote pattern. `entries` are all the scored calls of one population.

        A `ruling` becomes one more column, after the raters'.
        """
        sets = [*self.bits(entries), *([ruling] if ruling else [])]
        events = self.sample(entries[0].sample).events or 0
        return partition([inside for inside, _ in sets], events, [seen for _, seen in sets])

    # Events

    def display(self, sample: str) -> Display:
        """The compensation and scales on which the sample is shown. Raises as `events` does."""
        stored = self.sample(sample)
        if not (stored.file and stored.display):
            raise Unavailable(NO_EVENTS)
        return stored.display

    def values(self, sample: str, channels: Sequence[str], rows: Ints | None = None) -> Singles:
        """Compensated values on the 0-to-1 display, as `[event, channel]`. Only `rows` are read."""
        display, events = self.display(sample), self.events(sample)
        return display_values(display, events if rows is None else events.take(rows), channels)

    def channels(self, sample: str, population: str) -> tuple[str, ...]:
        """The channels of a population's MFI pattern.

        They are those that the lead chose; else those that any expert gated on the way down to it;
        else all but time.
        """
        place = self._ids(sample, population)
        own = self._index.entries.get(place, ())
        gated = frozenset([e.channels for e in own if self._raters[e.rater].kind == "expert"])
        chosen = self.settings.channels.get(place[1], ())
        return _channels(self.display(sample).channels, chosen, gated)


@cached
def _channels(
    known: tuple[str, ...], chosen: tuple[str, ...], gated: frozenset[tuple[str, ...]]
) -> tuple[str, ...]:
    wanted = set(known).intersection(chosen) or set().union(*gated)
    return tuple(c for c in known if c in wanted) or tuple(c for c in known if not is_time(c))


def why_unscored(entry: MatchedCall) -> str:
    """A sentence that says why a call is left out of consensus and scores."""
    if entry.count_mismatch:
        return (
            f"The recomputed count ({entry.info.count:,}) differs from the stored one "
            f"({entry.info.stored_count:,}), so the gate is held back until the lead accepts it."
        )
    return entry.info.note or NO_CALLS


def no_consensus(panel: Panel) -> str:
    """A sentence that says why the panel gives no consensus; empty if it gives one."""
    if panel.reference is not None:
        return ""
    return NO_REFERENCE if panel.rule == "reference" else "" if len(panel.experts) else NO_PANEL

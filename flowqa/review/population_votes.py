"""How the raters voted on one population of one sample."""

from dataclasses import dataclass
from functools import cached_property

from flowqa.agreement.arrays import Ints
from flowqa.agreement.classes import EventClass, EventClasses, classify
from flowqa.agreement.consensus import Panel
from flowqa.agreement.votes import Partition, Votes
from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.review.matched_calls import MatchedCall


@dataclass(frozen=True)
class PopulationVotes:
    """The vote patterns of one population on one sample, with whose call each column is.

    The code calls one of these a *poll*.
    """

    sample: str
    population: str
    entries: tuple[MatchedCall, ...]
    """The calls that are scored: the columns of `votes`, in the run's order of raters."""
    votes: Votes
    experts: Ints
    """The columns of the panel."""

    @cached_property
    def classes(self) -> EventClasses:
        return classify(self.votes, self.experts)

    @property
    def raters(self) -> list[str]:
        return [entry.rater for entry in self.entries]


@dataclass(frozen=True)
class ScoringReference:
    """What a poll's raters are scored against."""

    votes: Votes
    """The poll's columns, and one more where the lead's decisions settle some events."""
    panel: Panel
    reference: str | None
    """The rater whose call is the standard, and who therefore has no score."""


@dataclass(frozen=True)
class EventSets:
    """A poll with the events behind each of its patterns."""

    poll: PopulationVotes
    partition: Partition

    def bits(self, name: EventClass) -> Bits:
        """The events of one class, such as "difficult"."""
        return self.partition.bits(getattr(self.poll.classes, name))

    def rows(self, name: EventClass) -> Ints:
        """The row numbers of the events of one class, in file order."""
        chosen = getattr(self.poll.classes, name)
        if chosen[:2].any():
            return bits.rows(self.partition.bits(chosen))
        return self.partition.rows[chosen[self.partition.pattern]]

    def patterns(self, rows: Ints) -> Ints:
        """Each event's row in `poll.votes`, whose `inside` says who called it in."""
        pattern = bits.at(self.partition.all_in, rows).astype(self.partition.pattern.dtype)
        mixed = ~bits.at(self.partition.all_out, rows) & (pattern == 0)
        pattern[mixed] = self.partition.pattern[self.partition.rows.searchsorted(rows[mixed])]
        return pattern

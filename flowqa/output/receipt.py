"""What a gater is told of their own work before any result: is it complete, and can it be read?

It gives the names of samples and populations, and never a colleague's name or anyone's value.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from flowqa.core.bits import Mask
from flowqa.core.phrasing import counted, listed
from flowqa.review import MatchedCall, Review
from flowqa.review.blinding.review import scrubber
from flowqa.review.population_labels import short_labels
from flowqa.verdicts.results import FEWEST_VOTERS, results

_MOST_LINES = 8


@dataclass(frozen=True)
class Receipt:
    """`headline` is the answer in a sentence, and `problems` what the gater can put right."""

    headline: str
    problems: list[str]


def receipt(review: Review, rater: str) -> Receipt:
    """Check the work of the rater with that id against what the round asks for."""
    own = [entry for entry in review.entries() if entry.rater == rater]
    asked = results(review).required[:, : len(review.populations)]
    voters = {entry.rater for entry in review.entries()} & review.voters
    is_settled = asked.any() and (review.reference or len(voters) >= FEWEST_VOTERS)
    carried = set() if is_settled else _carried(review)
    if carried:
        asked = asked | _where_due(review, carried)
    gated = {entry.sample for entry in own}
    due = [
        sample
        for sample, row in zip(review.samples, asked, strict=True)
        if row.any() or not is_settled
    ]
    problems = []
    if skipped := [review.sample_labels[sample.id] for sample in due if sample.id not in gated]:
        problems.append(f"There are no gates on {listed(skipped)}.")
    problems += _lacking(review, own, asked, scrubber(review, rater))
    is_complete = not problems
    problems += _unreadable(review, own)
    extent = (
        f"{counted(len({entry.population for entry in own}), 'population')} on "
        f"{counted(len(gated), 'sample')}"
    )
    if problems:
        state = "part of it could not be counted" if is_complete else "it is not complete"
        return Receipt(f"Your work is saved, with {extent}, but {state}.", problems)
    # The first work in has been checked only against itself.
    if not is_settled and not carried:
        said = "There is no standard yet to check its populations against."
        return Receipt(f"Your work is saved and readable: {extent}. {said}", [])
    return Receipt(f"Your work is saved, complete and readable: {extent}.", [])


def _where_due(review: Review, carried: set[str]) -> Mask:
    """[sample, population]: where those populations are asked for, until a standard settles that.

    That is on samples with the same channels as one where somebody gated it, or else on all.
    """
    gated_with = defaultdict(set)
    channels = {s.id: frozenset(s.display.channels if s.display else ()) for s in review.samples}
    for sample, population in review.places():
        gated_with[population].add(channels[sample])
    due = [
        [p.id in carried and own in gated_with.get(p.id, [own]) for p in review.populations]
        for own in channels.values()
    ]
    return np.array(due, bool).reshape(len(channels), len(review.populations))


def _carried(review: Review) -> set[str]:
    """The ids of the reported populations that the run took over from an earlier round."""
    first = review.store.runs.get(review.revision.run, 1).contents
    if first.submissions:
        return set()
    return {population.id for population in first.populations} - review.settings.unreported


def _lacking(
    review: Review, own: list[MatchedCall], asked: Mask, scrub: Callable[[str], str]
) -> list[str]:
    """A sentence for each set of samples on which the rater lacks the same populations.

    A population's name is often a colleague's own, so `scrub` takes people's names out of it.
    """
    has, labels = {(entry.sample, entry.population) for entry in own}, short_labels(review)
    gated = {sample for sample, _ in has}
    by_samples: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for population, column in zip(review.populations, asked.T, strict=True):
        wanted = (review.samples[row] for row in np.flatnonzero(column))
        lacking = (s for s in wanted if s.id in gated and (s.id, population.id) not in has)
        if names := tuple(review.sample_labels[sample.id] for sample in lacking):
            by_samples[names].append(scrub(labels[population.id]))
    lines = [
        f"Not found on {'any sample' if len(names) == len(gated) > 1 else listed(names, most=3)}: "
        f"{listed(populations)}."
        for names, populations in by_samples.items()
    ]
    known = {p.id for p, column in zip(review.populations, asked.T, strict=True) if column.any()}
    further = [entry.info.path[-1] for entry in own if entry.population not in known]
    hint = f"You also have {listed(further)}. If only the name differs, your lead can pair the two."
    return _first(lines) + [hint] * bool(lines and further)


def _unreadable(review: Review, own: list[MatchedCall]) -> list[str]:
    """A sentence for each cause that keeps some of the rater's own gates from being graded."""
    by_cause: dict[str, list[MatchedCall]] = defaultdict(list)
    for entry in own:
        if entry.count_mismatch:
            cause = (
                "FlowQA's count differs from the one that your program saved. Check that you "
                "gated the files from this page, let the program recalculate, and save again."
            )
            by_cause[cause].append(entry)
        elif entry.info.count is None and entry.percent is None:
            by_cause[entry.info.note or "It has no count."].append(entry)

    def lines() -> Iterator[str]:
        for cause, entries in by_cause.items():
            gates = listed((entry.info.path[-1] for entry in entries), most=3)
            samples = listed((review.sample_labels[e.sample] for e in entries), most=3)
            yield f"{gates}, on {samples}: {cause}"

    return _first(list(lines()))


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines[:_MOST_LINES] + [f"There are {more:,} more like these."] * (more > 0)

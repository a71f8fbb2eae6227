"""Every result of a revision, graded against its assigned value. Nothing is pooled.

A result is one rater's value for one endpoint on one sample. docs/verdicts.md states the rules.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowqa.agreement.arrays import Floats, Ints, mean_defined, median_defined, ratio
from flowqa.core.bits import Mask
from flowqa.core.cache import cached
from flowqa.review import Review
from flowqa.verdicts import adjudicated, limits
from flowqa.verdicts.endpoints import control_rows, definition, standard_ancestors, values

FEWEST_VOTERS = 3
"""Fewer voters than this are compared with each other, and never graded."""
ALL_EVENTS = -1
"""Stands among the endpoints' positions for a percentage of all events."""
_ROUNDING = 1e-9
_RESULT_BYTES = 120


class Status(IntEnum):
    """A result's grade, or why it has none."""

    ABSENT = 0
    WITHIN = 1
    OUTSIDE = 2
    UNREPORTED = 3
    IS_REFERENCE = 4
    NO_VALUE = 5
    NO_STANDARD = 6
    TOO_FEW_VOTERS = 7
    PANEL_DISAGREES = 8
    PANEL_OFTEN_DISAGREES = 9
    NEEDS_COUNTS = 10
    EARLIER_PANEL_DISAGREED = 11


UNGRADED = tuple(status for status in Status if status >= Status.NO_VALUE)
DISAGREED = (Status.PANEL_DISAGREES, Status.PANEL_OFTEN_DISAGREES)


@dataclass
class _Reported:
    """The raters' values, as [sample, endpoint, rater] in the run's order; NaN where unknown."""

    present: Mask
    percent: Floats
    of: Ints
    """The position of the endpoint that `percent` is a percentage of, or `ALL_EVENTS`."""
    count: Floats
    total: Floats
    percent_of_parent: Floats
    notes: dict[tuple[int, int, int], str]


class Results:
    """Arrays of [sample, endpoint] or [sample, endpoint, rater], in the run's order.

    Get it from `results`, which keeps it.
    """

    def __init__(self, review: Review) -> None:
        self.review = review
        self.position = {endpoint.id: at for at, endpoint in enumerate(review.endpoints)}
        self.ancestors = standard_ancestors(review)
        """Each population's and sum's ancestors in the standard's hierarchy, nearest first."""
        self.voters = np.array([rater.id in review.voters for rater in review.raters], bool)
        self.reported = reported = self._gather()
        shape = reported.percent.shape
        self.assigned, self.total, self.limit = np.full((3, *shape[:2]), np.nan)
        """The standard's percentage, its count of the parent, and the limit in points."""
        self.scale = np.ones(shape)
        """What turns a percentage of the standard's parent into one of the rater's own base."""
        self.on_parent = np.zeros(shape, bool)
        """Whether the rater has a percentage of the standard's parent itself."""
        self.by_panel = np.full(shape[:2], not review.reference)
        """Whether the assigned value is the voters' median."""
        self._upheld = np.broadcast_to(self.voters, shape).copy()
        """The voters whose agreement is needed, where a decision above sets the assigned value."""
        self._own_decision = np.zeros(shape[:2], bool)
        self.controls = control_rows(review)
        is_frozen = review.reference and review.rater(review.reference).frozen
        self._frozen = review.contents.assigned if is_frozen else {}
        self._earlier_disagreed = np.zeros(shape[:2], bool)
        self._assign_all()
        self.value = ratio(reported.percent, self.scale)
        """Each result as a percentage of the standard's parent."""
        self._add_net_responses()
        self.away = _in_limits(self.value - self.assigned[..., None], self.limit[..., None])
        """Each result's difference from the assigned value, in limits."""
        self.status = self._grade()

    @property
    def nbytes(self) -> int:
        """About how much memory it holds, with its review."""
        return _RESULT_BYTES * self.status.size + self.review.nbytes

    def having(self, *statuses: Status) -> Mask:
        """The results that have one of those statuses."""
        return np.isin(self.status, statuses)

    @cached_property
    def gross(self) -> Mask:
        """The results that are outside by more than twice the limit."""
        return (self.status == Status.OUTSIDE) & (np.abs(self.away) > limits.GROSS + _ROUNDING)

    @cached_property
    def pair_gap(self) -> Floats:
        """[sample, endpoint]: how many limits lie between two raters who cannot be graded.

        It is 0 where there is no such pair, or where a few events could explain the gap.
        """
        values = np.where(self.paired, self.value, np.nan)
        gap = np.fmax.reduce(values, 2, initial=np.nan) - np.fmin.reduce(values, 2, initial=np.nan)
        limits_apart = _in_limits(gap, self.limit)
        return np.nan_to_num(np.where(self._may_be_few_events(gap), 0, limits_apart - _ROUNDING))

    @cached_property
    def paired(self) -> Mask:
        """The results of two raters who are only compared: the voters, if there are two."""
        compared = self.having(Status.TOO_FEW_VOTERS)
        voters = compared & self.voters
        chosen = np.where(voters.sum(axis=2, keepdims=True) == 2, voters, compared)
        return chosen & (chosen.sum(axis=2, keepdims=True) == 2)

    @cached_property
    def is_reported(self) -> Mask:
        """Whether the lab reports each endpoint."""
        unreported = self.review.settings.unreported
        return np.array([e.id not in unreported for e in self.review.endpoints], bool)

    @cached_property
    def required(self) -> Mask:
        """[sample, endpoint]: the reported results that a rater is incomplete without."""
        return self.expected & self.is_reported

    @cached_property
    def expected(self) -> Mask:
        """[sample, endpoint]: what the standard has.

        The panel has what at least half of its voters, and two if it has two, have gated.
        """
        gated, size = (self.reported.present & self.voters).sum(axis=2), self.voters.sum()
        usual = (2 * gated >= size) & (gated >= min(size, 2))
        return ~np.isnan(self.assigned) & (usual | ~self.by_panel)

    def _gather(self) -> _Reported:
        review = self.review
        shape = len(review.samples), len(review.endpoints), len(review.raters)
        column = {rater.id: at for at, rater in enumerate(review.raters)}
        cells, bases, numbers, notes = [], [], [], {}
        for row, sample in enumerate(review.samples):
            for endpoint, rater, entry, value in values(review, sample.id, self.ancestors):
                cells.append((row, self.position[endpoint], column[rater]))
                bases.append(self.position[value.of] if value.of else ALL_EVENTS)
                if entry:
                    numbers.append((value.percent, entry.info.count, value.total, entry.percent))
                else:
                    known = value.percent is not None and value.total
                    added = round((value.percent or 0) * (value.total or 0) / 100)
                    numbers.append((value.percent, added if known else None, value.total, None))
                if value.why:
                    notes[cells[-1]] = value.why
        rows, endpoints, raters = where = tuple(np.array(cells, np.intp).reshape(-1, 3).T)
        present, of = np.zeros(shape, bool), np.full(shape, ALL_EVENTS, np.intp)
        filled = np.full((4, *shape), np.nan)
        present[where], of[where] = True, bases
        filled[:, rows, endpoints, raters] = np.array(numbers, np.float64).reshape(-1, 4).T
        return _Reported(present, filled[0], of, filled[1], filled[2], filled[3], notes)

    def _assign_all(self) -> None:
        review = self.review
        decided: list[dict[str, adjudicated.Decided]] = []
        if review.settings.rule == "adjudicated" and review.contents.decisions:
            decided = [adjudicated.decided(review, sample.id) for sample in review.samples]
        overruled = np.zeros(self.scale.shape, bool)
        for id_ in sorted(self.ancestors, key=lambda id_: len(self.ancestors[id_])):
            at, line = self.position[id_], [self.position[a] for a in self.ancestors[id_]]
            self._assign(at, line)
            self._take_frozen(range(len(review.samples)), at)
            for row, decisions in enumerate(decided):
                self._decide(row, id_, decisions, overruled[row, line].sum(axis=0) > 0)
            own = review.settings.limits.get(id_, review.settings.general_limit)
            self.limit[:, at] = limits.width(self.assigned[:, at], self.total[:, at], own)
            for row, decisions in enumerate(decided):
                if id_ in decisions:
                    percent = ratio(self.reported.percent[row, at], self.scale[row, at])
                    apart = np.abs(percent - self.assigned[row, at]) > self.limit[row, at]
                    other = [r.id in decisions[id_].other_cells for r in review.raters]
                    overruled[row, at] = apart | other

    def _take_frozen(self, rows: Iterable[int], at: int) -> None:
        """Put an earlier panel's values in place of those that its consensus calls would give."""
        for row in rows if self._frozen else ():
            endpoint, sample = definition(self.review, self.controls, row, at)
            if kept := self._frozen.get(endpoint, {}).get(sample):
                self.assigned[row, at] = kept.percent
                self.total[row, at] = np.nan if kept.total is None else kept.total
                self._earlier_disagreed[row, at] = not kept.agreed

    def _assign(self, at: int, line: list[int]) -> None:
        """The reference's or the panel's value of one endpoint, whose ancestors have theirs."""
        review, reported = self.review, self.reported
        of, percent = reported.of[:, at], reported.percent[:, at]
        self.on_parent[:, at] = (of == [*line, ALL_EVENTS][0]) & ~np.isnan(percent)
        share = np.ones(len(of))
        for lacked, base in zip(line, [*line[1:], ALL_EVENTS], strict=False):
            share = share * self.assigned[:, lacked] / 100
            self.scale[:, at] = np.where(of == base, share[:, None], self.scale[:, at])
        ids = {review.reference} if review.reference else review.voters
        counted = self.on_parent[:, at] & np.array([r.id in ids for r in review.raters], bool)
        self.assigned[:, at] = median_defined(np.where(counted, percent, np.nan))
        self.total[:, at] = median_defined(np.where(counted, reported.total[:, at], np.nan))

    def _decide(
        self, row: int, id_: str, decisions: dict[str, adjudicated.Decided], overruled: Mask
    ) -> None:
        """Take the adjudicated value where a decision is on the endpoint, or where one on a gate
        above it overrules a voter."""
        review, at, sample = self.review, self.position[id_], self.review.samples[row]
        parts = next((s.populations for s in review.settings.sums if s.id == id_), (id_,))
        own = any(part in decisions for part in parts)
        if not own and not (overruled & self.voters).any():
            return
        parent, decision = next(iter(self.ancestors[id_]), None), decisions.get(id_)
        count = adjudicated.added_count(review, sample.id, parts)
        total: float | None = (
            adjudicated.count(review, sample.id, parent) if parent else sample.events
        )
        if decision and decision.source:
            source = row, at, review.raters.index(review.rater(decision.source))
            # A picked gate is not cut to the adjudicated parent, so it keeps its own.
            if self.on_parent[source] and (decision.is_source or parent not in decisions):
                total = self.reported.total[source]
        if count is not None and total:
            self.assigned[row, at], self.total[row, at] = 100 * count / total, total
            self.by_panel[row, at], self._own_decision[row, at] = False, own
            self._upheld[row, at] &= ~overruled

    def _add_net_responses(self) -> None:
        """A stimulated sample less the mean of its controls, under the stimulated one's limit."""
        review, reported = self.review, self.reported
        for id_, source in review.net_of.items():
            at, of = self.position[id_], self.position[source.id]
            parent = next((self.position[a] for a in self.ancestors[source.id]), ALL_EVENTS)
            reported.of[:, at] = parent
            for stimulated, controls in self.controls.items():
                both, here = [stimulated, *controls], (stimulated, at)
                net = self.value[stimulated, of] - self.value[controls, of].mean(axis=0)
                reported.percent[here] = self.value[here] = net
                reported.present[here] = reported.present[both, of].all(axis=0)
                self.on_parent[here] = self.on_parent[both, of].all(axis=0)
                self.total[here] = self.total[stimulated, of]
                self.limit[here] = self.limit[stimulated, of]
                self.by_panel[here] = self.by_panel[both, of].all()
                self._own_decision[here] = self._own_decision[stimulated, of]
                self._upheld[here] = self._upheld[stimulated, of]
                if self.by_panel[here]:
                    self.assigned[here] = median_defined(net[self.on_parent[here] & self.voters])
                else:
                    background = mean_defined(self.assigned[controls, of])
                    self.assigned[here] = self.assigned[stimulated, of] - background
                    self._earlier_disagreed[here] = self._earlier_disagreed[both, of].any()
            self._take_frozen(self.controls, at)

    def _grade(self) -> NDArray[np.int8]:
        review, known = self.review, ~np.isnan(self.value)
        past = np.abs(self.away) > 1 + _ROUNDING
        differences = np.moveaxis(self.value - self.assigned[..., None], 2, 0)
        unsure = past & np.moveaxis(self._may_be_few_events(differences), 0, 2)
        voters = (known & self.voters).sum(axis=2)
        enough = voters >= FEWEST_VOTERS
        # One or two voters cannot grade each other, but can grade others where they agree.
        agreed = ~(self.voters & (np.abs(self.away) > 0.5 + _ROUNDING)).any(axis=2)
        retried = set(review.earlier_votes.values())
        heads = (known & np.array([r.id not in retried for r in review.raters], bool)).sum(axis=2)
        guests = ~self.voters & (agreed & (heads >= FEWEST_VOTERS))[..., None]
        enough &= (self.on_parent & self.voters).sum(axis=2) > 1
        tested = self.by_panel & enough
        disagrees = tested & ~_two_thirds(self.on_parent & self.voters, ~past | unsure)
        often = 2 * disagrees.sum(axis=0) >= np.maximum(tested.sum(axis=0), 1)
        if not review.reference:
            disagrees |= self._disagree_below_decisions(past & ~unsure)
        with_one_more = agreed & (known.sum(axis=2) + 1 >= FEWEST_VOTERS)
        self.agreed = ~disagrees & (~self.by_panel | ((enough | with_one_more) & ~often))
        """[sample, endpoint]: where one more rater, who did not vote, would be graded."""
        is_reference = np.array([r.id == review.reference for r in review.raters], bool)
        cases = {
            Status.ABSENT: ~self.reported.present,
            Status.UNREPORTED: ~self.is_reported[:, None],
            Status.IS_REFERENCE: is_reference,
            Status.NO_VALUE: np.isnan(self.reported.percent),
            Status.NO_STANDARD: np.isnan(self.away),
            Status.EARLIER_PANEL_DISAGREED: self._earlier_disagreed[..., None],
            Status.TOO_FEW_VOTERS: (self.by_panel & ~enough)[..., None] & ~guests,
            Status.PANEL_DISAGREES: disagrees[..., None],
            Status.PANEL_OFTEN_DISAGREES: (self.by_panel & often)[..., None],
            Status.NEEDS_COUNTS: unsure,
            Status.OUTSIDE: past,
        }
        return np.select(list(cases.values()), list(cases), Status.WITHIN).astype(np.int8)

    def _may_be_few_events(self, points: Floats) -> Mask:
        """Which differences, as [..., sample, endpoint], are small where counts are unknown and
        the lead set no limit in points."""
        review = self.review
        sources = (review.net_of.get(e.id, e).id for e in review.endpoints)
        own = [review.settings.limits.get(id_, review.settings.general_limit) for id_ in sources]
        relative = np.array([not (limit and limit.in_points) for limit in own], bool)
        return (np.abs(points) < limits.UNCOUNTED_POINTS) & np.isnan(self.total) & relative

    def _disagree_below_decisions(self, outside: Mask) -> Mask:
        """A decision on a gate does not settle a disagreement that starts below it.

        Such an endpoint is graded if two thirds of the voters who were not overruled are within
        the limit, or if two thirds of all voters agree with each other.
        """
        below = ~self.by_panel & ~self._own_decision & ~np.isnan(self.assigned)
        if not below.any():
            return below
        counted = self.on_parent & self.voters
        median = median_defined(np.where(counted, self.value, np.nan))
        near = np.abs(self.value - median[..., None]) <= self.limit[..., None]
        return below & ~_two_thirds(counted & self._upheld, ~outside) & ~_two_thirds(counted, near)


@cached(key=lambda review: review.key, size=lambda graded: graded.nbytes)
def results(review: Review) -> Results:
    """The graded results of that revision. The arrays are shared, so change none of them."""
    return Results(review)


def _in_limits(difference: Floats, limit: Floats) -> Floats:
    """A limit of 0, as a relative one is around an assigned 0, is passed by any difference."""
    return difference / np.maximum(limit, _ROUNDING)


def _two_thirds(counted: Mask, within: Mask) -> Mask:
    return np.asarray(3 * (counted & within).sum(axis=2) >= 2 * counted.sum(axis=2))

"""Each rater's outcome, from their graded results."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowqa.agreement.arrays import Ints
from flowqa.core.bits import Mask
from flowqa.verdicts.results import UNGRADED, Results, Status

PASS, REVIEW, INCOMPLETE, NOT_GRADED = "pass", "review", "incomplete", "not graded"
WITHIN_SHARE = 0.8
"""Of a rater's graded results on an endpoint, this share must be within limits."""
GRADED_PER_GROSS = 200
"""One gross result is allowed for each full this many that were graded."""


@dataclass(frozen=True)
class Tally:
    """How many results of each kind there are, as [endpoint, rater]."""

    within: Ints
    outside: Ints
    gross: Ints
    """These are among `outside` too."""
    ungraded: Ints
    missing: Ints
    """The results that the standard has and the rater lacks."""

    @cached_property
    def graded(self) -> Ints:
        return self.within + self.outside

    @cached_property
    def too_many_outside(self) -> Mask:
        """Under 80% are within, unless that is just one result of three or more."""
        excused = (self.outside == 1) & (self.graded >= 3)
        return (self.within < WITHIN_SHARE * self.graded - 1e-9) & ~excused


def tally(results: Results) -> Tally:
    """Count a revision's results over its samples."""
    missing = results.required[..., None] & results.having(Status.ABSENT)
    kinds = results.having(Status.WITHIN), results.having(Status.OUTSIDE), results.gross
    return Tally(*(kind.sum(axis=0) for kind in (*kinds, results.having(*UNGRADED), missing)))


def never_graded(results: Results, counts: Tally) -> Mask:
    """[endpoint, rater]: the standard's endpoints on which the rater has no graded result."""
    return (results.required.sum(axis=0) > 0)[:, None] & (counts.graded == 0)


def outcomes(results: Results, counts: Tally, other_cells: Collection[str]) -> list[str]:
    """The outcome of each rater, in the run's order.

    `other_cells` holds the ids of the raters who have a finding of the kind `cells`.
    """
    graded = counts.graded.sum(axis=0)
    review = (
        (counts.gross.sum(axis=0) > graded // GRADED_PER_GROSS)
        | counts.too_many_outside.any(axis=0)
        | np.array([rater.id in other_cells for rater in results.review.raters], bool)
    )
    incomplete = counts.missing.any(axis=0) | never_graded(results, counts).any(axis=0)
    chosen = np.select([graded == 0, review, incomplete], [NOT_GRADED, REVIEW, INCOMPLETE], PASS)
    return [str(outcome) for outcome in chosen]

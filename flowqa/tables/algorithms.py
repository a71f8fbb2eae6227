"""Whether each algorithm does as well as the people: by their limits first, then by their F1."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, Ints, mean_defined, ratio
from flowqa.agreement.intervals import shared
from flowqa.agreement.mfi import improvement
from flowqa.core.bits import Mask
from flowqa.core.phrasing import counted, listed
from flowqa.review import Review
from flowqa.review.run_calls import NO_CALLS
from flowqa.tables.findings import other_cells
from flowqa.tables.frames import frame
from flowqa.tables.mfi import patterns
from flowqa.tables.scores import Row
from flowqa.tables.summary import GridScores
from flowqa.tables.table import table
from flowqa.verdicts.outcomes import REVIEW, Tally, outcomes, tally
from flowqa.verdicts.results import Results, results

ABOVE, WITHIN, BELOW = (f"{word} the experts' range" for word in ("above", "within", "below"))
_COUNTS = ("within", "outside", "gross", "ungraded", "missing")
_NUMBERS = (
    *("f1", "experts_lowest", "experts_median", "experts_highest"),
    *("match_ratio", "experts_match_ratio", "empty_match_ratio"),
    *("distance", "experts_distance", "improvement"),
)
_SAME = 1e-12


@table("Each algorithm's results against the limits, and its F1 beside the sound experts'.")
def algorithms(review: Review) -> pd.DataFrame:
    columns = {"verdict": str, **dict.fromkeys(_NUMBERS, float), "samples": int, "experts": str}
    rows = _rows(review) if review.algorithms else ()
    counts: dict[str, type] = dict.fromkeys(_COUNTS, int)
    return frame(review, rows, ("population", "rater"), **columns, why=str, **counts)


def _rows(review: Review) -> Iterator[Row]:
    """A row wherever an algorithm has a score or a result, or lacks one that the standard has."""
    graded = results(review)
    counts = tally(graded)
    compared = dict(_compare(review, graded, counts)) if review.has_calls else {}
    gated = {population.id for population in review.populations}
    for row, endpoint in enumerate(review.endpoints):
        for at, rater in enumerate(review.raters):
            if rater.kind != "algorithm":
                continue
            numbers = [getattr(counts, name)[row, at] for name in _COUNTS]
            if (endpoint.id, rater.id) in compared:
                yield endpoint.id, rater.id, *compared[endpoint.id, rater.id], *numbers
            elif any(numbers):
                why = "It has no call here that can be compared event by event."
                if not graded.reported.present[:, row, at].any():
                    why = "It made no call."
                elif endpoint.id not in gated:
                    why = "A sum or a net response has no F1."
                elif not review.has_calls:
                    why = NO_CALLS
                yield endpoint.id, rater.id, "", *[None] * len(_NUMBERS), 0, "", why, *numbers


def _compare(
    review: Review, graded: Results, counts: Tally
) -> Iterator[tuple[tuple[str, str], Row]]:
    """An algorithm meets the experts on the samples that it called, leaving out the controls."""
    pool = GridScores(review)
    grid, match = pool.grid, pool.match
    distance = grid.spread(patterns(review)["distance"]) if review.has_events else match * np.nan
    names = np.array([review.name(rater) for rater in review.raters])
    passing, within = _sound_voters(review, graded, counts)
    for population, among in grid.by_population():
        candidates = pool.scored[among].any(axis=0)
        sound = passing & candidates
        sound = sound if sound.sum() > 1 else within[graded.position[population]] & candidates
        for at in np.flatnonzero(~grid.experts & candidates):
            rows: Ints = among[pool.scored[among, at]]
            rows = rows if grid.control[rows].all() else rows[~grid.control[rows]]
            common, experts = shared(pool.gated(rows) & sound)
            rows = rows[common] if experts.any() else rows
            f1 = ratio(pool.twice_overlap[rows].sum(axis=0), pool.sizes[rows].sum(axis=0))
            experts &= ~np.isnan(f1)
            span = np.quantile(f1[experts], [0, 0.5, 1]) if experts.any() else np.full(3, np.nan)
            gains = improvement(distance[rows][:, experts], distance[rows][:, [at]])[:, 0]
            both = rows[~np.isnan(gains)]
            means = (
                *(match[rows, at], mean_defined(match[rows][:, experts]), pool.empty[rows, at]),
                *(distance[both, at], mean_defined(distance[both][:, experts]), gains),
            )
            verdict, why = _verdict(f1[at], f1[experts])
            if missing := counts.missing[graded.position[population], at]:
                why = f"It made no call on {counted(missing, 'sample')}. {why}".strip()
            numbers = map(float, (f1[at], *span, *map(mean_defined, means)))
            values = verdict, *numbers, len(rows), listed(names[experts].tolist()), why
            yield (population, review.raters[at].id), values


def _sound_voters(review: Review, graded: Results, counts: Tally) -> tuple[Mask, Mask]:
    """The voters who may set the range, since one careless gater would stretch it over anything.

    First, those whose outcome is not "review". Second, as [endpoint, rater] and for where fewer
    than two of those are left: those with no result outside limits there or on a gate above, and
    no finding of other cells.
    """
    strays = set(other_cells(review)["rater_id"])
    passing = graded.voters & (np.array(outcomes(graded, counts, strays)) != REVIEW)
    within = (counts.outside == 0) & [rater.id not in strays for rater in review.raters]
    along_path = np.zeros_like(within)
    for id_, above in graded.ancestors.items():
        path = [graded.position[gate] for gate in (id_, *above)]
        along_path[path[0]] = within[path].all(axis=0)
    return passing, passing | (along_path & graded.voters)


def _verdict(f1: float, experts: Floats) -> tuple[str, str]:
    if np.isnan(f1):
        return "", "Its calls and the standard are all empty, so F1 is undefined."
    if len(experts) < 2:
        return "", "A range needs two voters who have an F1 and are within limits."
    if f1 < experts.min() - _SAME:
        return BELOW, ""
    return ABOVE if f1 > experts.max() + _SAME else WITHIN, ""

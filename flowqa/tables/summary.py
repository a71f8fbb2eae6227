"""Scores across samples: pooled on the samples that the raters share, with controls apart."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, Ints, mean_defined, ratio
from flowqa.agreement.intervals import FEWEST_UNITS, Interval, of_mean, paired, shared
from flowqa.agreement.ranks import kendall_w, rank
from flowqa.core.bits import Mask
from flowqa.core.phrasing import listed
from flowqa.review import Review
from flowqa.tables.frames import RaterGrid, frame, means, pair_frame, totals
from flowqa.tables.rankings import rankings
from flowqa.tables.scores import Row, scores
from flowqa.tables.table import table

_FEW = (
    "Too few to tell raters apart: an interval needs three samples, or three subjects where they "
    "are known."
)
_NO_CONCORDANCE = "It needs two samples that rank the same raters, not all tied."
_COLUMNS: dict[str, type] = {
    "control": bool,
    **dict.fromkeys(("f1", "rank", "mean_f1", "mean_f1_low", "mean_f1_high"), float),
    **dict.fromkeys(("match_ratio", "empty_match_ratio", "f1_own_samples"), float),
    **dict.fromkeys(("coverage", "event_coverage"), float),
    **dict.fromkeys(("samples", "shared_samples", "units"), int),
    **dict.fromkeys(("not_apart_from", "why"), str),
}


@dataclass(frozen=True)
class _Contest:
    """The raters compared on some rows of the grid."""

    control: bool
    rows: Ints
    shared: Ints
    raters: Mask
    by_unit: Floats
    """[subject or sample, rater]: F1 on the shared rows."""


class GridScores:
    """The table `scores` as arrays of [sample and population, rater].

    A rater has no score where their own gate is the standard. That must not take the place out of
    everyone's comparison, so there they get their plain agreement with the standard: 1, unless a
    lasso changed it. `scored` leaves those places out, and `present` counts them.
    """

    def __init__(self, review: Review, population: str | None = None) -> None:
        self.review, rows = review, scores(review, population=population)
        self.grid = grid = RaterGrid(review, rows)
        self.coverage = grid.spread("coverage")
        self.scored = self.coverage > 0
        plain = grid.spread("match_ratio_whole_panel")
        standard = np.isnan(self.coverage) & ~np.isnan(plain) & self.scored.any(1, keepdims=True)
        self.present = self.scored | standard
        size = 2 * mean_defined(grid.spread("expected"))[:, None]
        overlap, sizes = grid.spread("overlap"), grid.spread("called") + grid.spread("expected")
        self.twice_overlap = np.where(standard, size * grid.spread("f1_whole_panel"), 2 * overlap)
        self.twice_overlap[standard] = np.nan_to_num(self.twice_overlap[standard])
        self.sizes = np.where(standard, size, sizes)
        self.match = np.where(standard, plain, grid.spread("match_ratio"))
        empty = grid.spread("empty_match_ratio_whole_panel")
        self.empty = np.where(standard, empty, grid.spread("empty_match_ratio"))

    def gated(self, rows: Ints) -> Mask:
        """[row, rater]: `present`, but never for a rater who has no score on any of these rows."""
        return self.present[rows] & self.scored[rows].any(axis=0)

    def f1(self, rows: Ints, groups: Ints) -> Floats:
        """[group, rater]: counts are pooled within a population, and populations weigh alike."""
        count = len(self.review.populations)
        cells = groups * count + self.grid.population[rows]
        pooled = ratio(totals(self.twice_overlap[rows], cells), totals(self.sizes[rows], cells))
        return means(pooled, np.unique(cells) // count)

    def overall(self, rows: Ints) -> Floats:
        return mean_defined(self.f1(rows, 0 * rows), axis=0)

    def contests(self, among: Ints) -> Iterator[_Contest]:
        for control in (False, True):
            rows = among[self.grid.control[among] == control]
            common, raters = shared(self.gated(rows))
            by_unit = self.f1(rows[common], self.grid.unit[rows[common]])
            yield _Contest(control, rows, rows[common], raters, np.where(raters, by_unit, np.nan))

    def rows(self, contest: _Contest) -> Iterator[Row]:
        """A row for each rater who has a score, beginning with their id."""
        review, common = self.review, contest.shared
        f1, match, empty = np.where(
            contest.raters,
            [self.overall(common), *(mean_defined(v[common], 0) for v in (self.match, self.empty))],
            np.nan,
        )
        own, gaps = of_mean(contest.by_unit), paired(contest.by_unit)
        scored, sample = self.gated(contest.rows), self.grid.sample
        numbers = [f1, rank(-f1), own.mean, own.low.clip(0), own.high.clip(max=1), match, empty]
        numbers += [self.overall(contest.rows), ratio(scored.sum(axis=0), len(scored))]
        numbers += [mean_defined(self.coverage[contest.rows], axis=0)]
        values = np.array(numbers).T.tolist()
        names = np.array([review.name(r) for r in review.raters], object)
        own_samples = (totals(scored.astype(np.float64), sample[contest.rows]) > 0).sum(axis=0)
        shared_samples = len(np.unique(sample[common]))
        # Without an interval nothing is known, which is not to say that two raters are alike.
        alike = (gaps.n >= FEWEST_UNITS) & ~gaps.excludes_zero & ~np.eye(len(f1), dtype=bool)
        for at in np.flatnonzero(scored.any(axis=0)):
            compared = contest.raters[at] and len(common)
            yield (
                *(review.raters[at].id, contest.control, *values[at]),
                *(own_samples[at], shared_samples if compared else 0, own.n[at]),
                listed(names[alike[at]].tolist()),
                _why(bool(compared), f1[at], own.n[at]),
            )


@table("Each rater's F1 by population, pooled over the samples that all share; controls apart.")
def summary(review: Review, population: str | None = None) -> pd.DataFrame:
    pool = GridScores(review, population)
    rows = (
        (id_, *row)
        for id_, among in pool.grid.by_population()
        for contest in pool.contests(among)
        for row in pool.rows(contest)
    )
    return frame(review, rows, ("population", "rater"), **_COLUMNS)


@table("Each rater's pooled F1, averaged over the populations that all share; controls apart.")
def standings(review: Review) -> pd.DataFrame:
    pool = GridScores(review)
    rows = (
        (*row, len(set(pool.grid.population[contest.shared])))
        for contest in pool.contests(np.arange(len(pool.grid.places)))
        for row in pool.rows(contest)
    )
    return frame(review, rows, ("rater",), **_COLUMNS, shared_populations=int)


@table("One rater's F1 less another's, with its paired 95% interval over subjects or samples.")
def comparisons(review: Review, population: str | None = None) -> pd.DataFrame:
    pool = GridScores(review, population)
    blocks = (
        (id_, contest.raters, (contest.control, *_gaps(paired(contest.by_unit))))
        for id_, among in pool.grid.by_population()
        for contest in pool.contests(among)
    )
    columns = {"difference": float, "low": float, "high": float, "units": int, "apart": bool}
    return pair_frame(review, blocks, control=bool, **columns, why=str)


def overall_gaps(review: Review, population: str | None, control: bool) -> Interval:
    """[first, second] over the run's raters: the paired differences in F1 behind `not_apart_from`
    in one population's `summary` or, for None, in `standings`."""
    pool = GridScores(review, population)
    contests = pool.contests(np.arange(len(pool.grid.places)))
    return paired(next(contest for contest in contests if contest.control == control).by_unit)


@table("Kendall's W: whether the samples rank the raters alike, from 0 (by chance) to 1 (always).")
def concordance(review: Review, population: str | None = None) -> pd.DataFrame:
    grid = RaterGrid(review, rankings(review, population=population))
    ranks = {name: grid.spread(f"{name}_rank") for name in ("match_ratio", "distance")}
    rows = []
    for id_, among in grid.by_population():
        for measure, values in ranks.items():
            samples, raters = shared(~np.isnan(values[among]), least=2)
            found = kendall_w(values[among[samples]][:, raters].T)
            why = _NO_CONCORDANCE if np.isnan(found.w) else ""
            rows.append((id_, measure, found.w, found.p, samples.sum(), raters.sum(), why))
    columns = {"measure": str, "kendall_w": float, "p": float, "samples": int, "raters": int}
    return frame(review, rows, ("population",), **columns, why=str)


def pooled(review: Review) -> pd.DataFrame:
    """One row of `summary` by population and rater.

    Controls flatter, so they stand only for a population that was scored on nothing else.
    """
    found = summary(review)
    only_controls = found.groupby("population_id")["control"].transform("all")
    return found[found["control"] == only_controls].reset_index(drop=True)


def _gaps(gaps: Interval) -> tuple[object, ...]:
    why = np.array(["", _FEW], object)[(gaps.n < FEWEST_UNITS).astype(int)]
    return gaps.mean, gaps.low, gaps.high, gaps.n, gaps.excludes_zero, why


def _why(compared: bool, f1: float, units: float) -> str:
    if not compared:
        return "This rater shares too few samples with the others to be compared."
    if np.isnan(f1):
        return "The calls and the consensus are all empty, so F1 is undefined."
    return _FEW if units < FEWEST_UNITS else ""

"""The raters ranked by match ratio and by MFI distance, and how far the two rankings agree."""

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, Ints
from flowqa.agreement.ranks import MIN_RANKED, Correlation, correlate, rank
from flowqa.review import Review
from flowqa.review.review import NO_EVENTS
from flowqa.tables.frames import CALL, PLACE, RaterGrid, extend, from_columns, reasons
from flowqa.tables.mfi import patterns
from flowqa.tables.scores import scores
from flowqa.tables.table import table


@table("Each rater's place by match ratio and by MFI distance: 1 is best, and ties are averaged.")
def rankings(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    found, distance, why = _measures(review, sample, population)
    grid = RaterGrid(review, found)
    match, apart = -grid.spread("match_ratio"), grid.spread(distance)
    return extend(
        found,
        CALL,
        match_ratio_rank=grid.gather(rank(match)),
        distance_rank=grid.gather(rank(apart)),
        expert_match_ratio_rank=grid.gather(rank(np.where(grid.gaters, match, np.nan))),
        expert_distance_rank=grid.gather(rank(np.where(grid.gaters, apart, np.nan))),
        match_ratio=found["match_ratio"],
        distance=distance,
        why=reasons((found["match_ratio"].isna(), found["why"]), (np.isnan(distance), why)),
    )


@table("Whether match ratio and MFI distance rank the experts alike, and then all the raters.")
def correlations(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    found, distance, _ = _measures(review, sample, population)
    grid = RaterGrid(review, found)
    match, apart = -grid.spread("match_ratio"), grid.spread(distance)
    experts, rows = _correlated(match[:, grid.gaters], apart[:, grid.gaters])
    everyone, their_rows = (experts, rows) if grid.gaters.all() else _correlated(match, apart)
    whys = [why_uncorrelated(one) if review.has_events else NO_EVENTS for one in experts]
    values = (
        *(grid.places[f"{key}_id"] for key in PLACE),
        *_values(experts)[:, rows],
        *_values(everyone)[:, their_rows],
        np.array(whys, object)[rows],
    )
    kinds = {"spearman": float, "kendall": float, "n": int, "spearman_p": float, "kendall_p": float}
    both = kinds | {f"{name}_with_algorithms": kind for name, kind in kinds.items()}
    return from_columns(review, values, PLACE, both | {"why": str})


def _correlated(first: Floats, second: Floats) -> tuple[list[Correlation], Ints]:
    """The correlation of each distinct pair of rankings, and which of them each row has."""
    ranks = np.nan_to_num(rank(np.where(np.isnan(first + second), np.nan, [first, second])))
    which, _ = pd.factorize(np.array([row.tobytes() for row in np.hstack(list(ranks))], object))
    return [
        correlate(first[at], second[at]) for at in np.unique(which, return_index=True)[1]
    ], which


def why_uncorrelated(found: Correlation) -> str:
    if found.n < MIN_RANKED:
        return f"A correlation needs four experts with both ranks; here there are {found.n}."
    return "All the experts tie in one of the rankings." if np.isnan(found.spearman) else ""


def _values(each: list[Correlation]) -> Floats:
    rows = [(one.spearman, one.kendall, one.n, one.spearman_p, one.kendall_p) for one in each]
    return np.array(rows, np.float64).reshape(-1, 5).T


def _measures(
    review: Review, sample: str | None, population: str | None
) -> tuple[pd.DataFrame, Floats, pd.Series | str]:
    """The scores, with each row's distance and why it has none."""
    found = scores(review, sample=sample, population=population)
    if not review.has_events:
        return found, np.full(len(found), np.nan), NO_EVENTS
    distances = patterns(review, sample=sample, population=population)
    return found, distances["distance"].to_numpy(), distances["why"]

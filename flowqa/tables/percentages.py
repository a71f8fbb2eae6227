"""The raters' percentages side by side, and how far they scatter. Counts alone suffice."""

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import mean_defined, median_defined, ratio, sd_defined
from flowqa.agreement.percentages import cv, cv_without_farthest, expected
from flowqa.bits import Mask
from flowqa.review import Review
from flowqa.review.shares import shares
from flowqa.tables.frames import CALL, PLACE, Grid, extend, frame, pair_frame, reasons
from flowqa.tables.table import table

FEWEST_EVENTS = 5
"""A difference of no more events than this is within limits, whatever its percentage."""
FEWEST_FOR_CV = 20
"""Below this many events, one or two of them decide a CV, so it is shown but not judged."""
ALL_EVENTS = "All events"


def yardstick(review: Review) -> Mask:
    """The raters whom percentages are compared with: the named reference, or else the panel."""
    ids = {review.reference} if review.reference else review.voters
    return np.array([rater.id in ids for rater in review.raters], bool)


@table(
    "Each rater's percentage of the nearest shared ancestor, against the others' and the limits."
)
def percentages(review: Review) -> pd.DataFrame:
    labels = {None: ALL_EVENTS} | {p.id: review.label(p) for p in review.populations}
    rows = (
        (
            e.sample,
            e.population,
            e.rater,
            s.percent,
            labels[s.ancestor],
            e.info.count,
            s.total,
            e.percent,
            s.why,
            s.ancestor,
        )
        for s in shares(review)
        for e in (s.entry,)
    )
    columns = {"percent": float, "of": str, "count": int, "ancestor_count": float}
    found = frame(review, rows, CALL, **columns, percent_of_parent=float, why=str, ancestor_id=str)
    grid = Grid(review, found)
    due = expected(grid.spread("percent"), yardstick(review))
    percent, others, peers = (
        found["percent"].to_numpy(),
        grid.gather(due.median),
        grid.gather(due.peers),
    )
    few = np.nan_to_num(ratio(100 * FEWEST_EVENTS, found["ancestor_count"].to_numpy()))
    practical = np.maximum(review.settings.bias_limit / 100 * others, few)
    low, high = others - practical, others + practical
    named = bool(review.reference)
    if not named:
        low, high = np.minimum(low, grid.gather(due.low)), np.maximum(high, grid.gather(due.high))
    alone = (
        "The reference has no other value here." if named else "No other expert has a value here."
    )
    return extend(
        found,
        CALL,
        **{name: found[name] for name in (*columns, "percent_of_parent")},
        others=others,
        difference=percent - others,
        bias_percent=100 * ratio(percent - others, others),
        low=low.clip(0),
        high=high.clip(max=100),
        z=grid.gather(due.z),
        outside=(percent < low - 1e-9) | (percent > high + 1e-9),
        why=reasons(
            (found["why"] != "", found["why"]),
            (peers == 0, alone),
            (
                (peers == 1) & (not named),
                "Two raters can differ, but neither can be outside limits.",
            ),
            (others == 0, "The others' value is 0, so there is no bias in percent."),
            (np.isnan(grid.gather(due.z)), "There is no spread among the others to give a z."),
        ),
        ancestor_id=found["ancestor_id"],
    )


@table("The panel's percentages on each sample: their mean, SD and CV, with the event count.")
def spread(review: Review) -> pd.DataFrame:
    grid = Grid(review, percentages(review))
    values = grid.spread("percent")[:, grid.voters]
    events = median_defined(
        np.where(np.isnan(values), np.nan, grid.spread("count")[:, grid.voters])
    )
    experts, scatter, core = (
        (~np.isnan(values)).sum(axis=1),
        cv(values),
        cv_without_farthest(values),
    )
    few, limit = events < FEWEST_FOR_CV, review.settings.cv_limit
    return extend(
        grid.places,
        PLACE,
        of=grid.places["of"],
        control=grid.control,
        experts=experts,
        mean=mean_defined(values),
        median=median_defined(values),
        sd=sd_defined(values),
        cv=scatter,
        events=events,
        over_limit=(scatter > limit) & ~few,
        cv_without_farthest=core,
        struggles=(core > limit) & ~few & (experts > 2),
        why=reasons(
            (experts < 2, "A CV needs two experts."),
            (np.isnan(scatter), "Every expert's percentage is 0."),
            (few, f"With fewer than {FEWEST_FOR_CV} events, the CV is not judged."),
        ),
    )


@table("How one rater's percentages follow another's from sample to sample.")
def frequency_correlations(review: Review, population: str | None = None) -> pd.DataFrame:
    grid = Grid(review, percentages(review, population=population))
    percent, blocks = grid.spread("percent"), []
    whys = np.array(["", "It needs three shared samples whose percentages vary."], object)
    for id_, among in grid.by_population():
        values = pd.DataFrame(percent[among])
        pearson, spearman = (
            values.corr(method, 3).to_numpy() for method in ("pearson", "spearman")
        )
        defined = values.notna().to_numpy(np.float64)
        cells = pearson, spearman, defined.T @ defined, whys[np.isnan(pearson).astype(int)]
        blocks.append((id_, defined.any(axis=0), cells))
    return pair_frame(review, blocks, pearson=float, spearman=float, samples=int, why=str)

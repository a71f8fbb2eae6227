"""The parts of a rater's page."""

from typing import Any

import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures import raters as figures
from flowqa.review import Review
from flowqa.tables.labels import short_labels
from flowqa.tables.percentages import percentages
from flowqa.tables.rounds import repeatability
from flowqa.tables.scores import scores
from flowqa.tables.summary import summary
from flowqa.tables.verdicts import verdicts
from flowqa.ui import address, pick, show
from flowqa.ui.percentages import VERDICT_COLUMNS

WORST = 10
_ALONE = "It needs another expert who gated the same populations."
_FEWEST_EVENTS = 20
"""Below this, an event or two decide F1, so a low one says little about the gate."""


def tendencies(review: Review, rater: str) -> None:
    rows = verdicts(review, rater=rater)
    if rows["others"].isna().all():
        raise Unavailable(_ALONE)
    show.figure(figures.tendencies(review, rows), key="plot")
    st.caption(
        f"The grey band is within the limit of {review.settings.bias_limit:g}%. Bars are 95% "
        "intervals, and an arrowhead is off the scale."
    )
    show.table(rows, "tendencies", ["population", *VERDICT_COLUMNS])


def overlap(review: Review, rater: str) -> None:
    rows, names = pick.controls_or_rest(summary(review, rater=rater)), short_labels(review)
    if rows["f1"].isna().all():
        raise Unavailable(_ALONE)
    least = rows.loc[rows["f1"].idxmin()]
    show.answer(
        f"Their cells overlap least with the others' on {names[least['population_id']]}: F1 is "
        f"{least['f1']:.3f}, where 1 is the same cells."
    )
    labels = rows["population_id"].map(names).tolist()
    show.figure(figures.f1_intervals(review, rows, labels), key="plot")
    shown = ["population", "f1", *figures.MEAN_F1, "rank", "not_apart_from", "coverage", "why"]
    show.table(rows, "overlap", shown)


def worst(review: Review, rater: str) -> None:
    rows = percentages(review, rater=rater)
    columns = ["sample", "population", "count", "percent", "others", "bias_percent", "outside"]
    if review.has_calls:
        own = scores(review, rater=rater)
        own = own[own[["called", "expected"]].max(axis=1) >= _FEWEST_EVENTS]
        keys = ["sample_id", "population_id"]
        rows = rows.merge(own[[*keys, "f1", "precision", "recall"]].dropna(subset="f1"), on=keys)
        rows, columns = rows.nsmallest(WORST, "f1"), [*columns, "f1", "precision", "recall"]
        said = (
            f"Where their cells overlap least with the others', on {_FEWEST_EVENTS} events or more."
        )
    else:
        rows = rows.loc[rows["bias_percent"].abs().dropna().nlargest(WORST).index]
        said = "The percentages that are farthest from the others'."
    if rows.empty:
        raise Unavailable(_ALONE)
    show.answer(f"{said} Tick a row to see its gate." if review.has_events else said)
    choosing: dict[str, Any] = (
        {"on_select": "rerun", "selection_mode": "single-row"} if review.has_events else {}
    )
    drawn = show.table(rows, "worst-samples", columns, **choosing)
    for at in drawn.selection.rows if choosing else []:
        row = rows.iloc[at]
        address.go("gates", sample=row["sample_id"], population=row["population_id"], rater=rater)


def repeats(review: Review, rater: str) -> None:
    rows = repeatability(review, rater=rater)
    if rows.empty:
        raise Unavailable(
            "This rater has no repeat gating. Upload a second gating of the same samples under "
            "their name, and mark it as a repeat."
        )
    for row in rows.dropna(subset="dice").nsmallest(1, "dice").itertuples():
        show.answer(f"{row.rater} repeats {row.population} least closely: Dice is {row.dice:.3f}.")
    show.table(rows, "repeatability", without=["rater"])

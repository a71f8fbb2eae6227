"""The Overview's grid, and its notes on what is left out of the scores."""

import pandas as pd
import streamlit as st

from flowqa.figures import overview
from flowqa.review import Review
from flowqa.tables.counts import counts, stored_counts
from flowqa.tables.labels import short_labels
from flowqa.tables.percentages import percentages
from flowqa.tables.scores import scores
from flowqa.tables.summary import pooled
from flowqa.tables.verdicts import DIFFERS, OUTSIDE, reliability, verdicts
from flowqa.ui import address, pick, show
from flowqa.ui.findings import partners
from flowqa.ui.text import plain
from flowqa.words import counted, listed

RATERS_AT_ONCE = 10
_MEASURES = {"percent": "Percentages", "f1": "F1", "match_ratio": "Match ratio"}
_CAPTIONS = {
    "percent": "Percent of the parent, or of the nearest gate above that all raters drew. Brackets "
    "say how far that is from the others' value. Bold is past the limits: orange more, blue fewer.",
    "f1": "Overlap with the other experts' consensus: 1 is the same cells.",
    "match_ratio": "Weighted agreement with the other experts. On a rare population even an empty "
    "gate scores near 1, so compare with the last column.",
}


def who_differs(review: Review, found: pd.DataFrame) -> str:
    names = [
        review.name(r) for r in pd.concat([found["rater_id"], partners(found)]).dropna().unique()
    ]
    said = counted(len(found), "finding")
    if not names:
        return f"{said}."
    return f"{said}, about {len(names)} of {len(review.raters)} raters: {listed(names, most=6)}."


def no_findings(review: Review) -> None:
    """A finding names one rater, so a panel that is split or scattered has none."""
    judged, panel = verdicts(review), reliability(review)
    labels = short_labels(review)
    scattered = panel[panel["verdict"].str.contains("CV")]
    if not (judged["verdict"] != "").any():
        st.info("No two raters have gated the same population yet. Upload another rater's gates.")
    elif len(scattered):
        names = listed([labels[population] for population in scattered["population_id"]])
        st.warning(
            plain(f"No one rater stands out, but the panel's CV is over its limit on {names}.")
        )
        address.link("percentages", "See the scatter", ":material/percent:", part="panel")
    else:
        st.success(
            "Nothing to act on: no rater differs from the others by more than both chance and the "
            f"practical limit of {review.settings.bias_limit:g}%.",
            icon=":material/check_circle:",
        )


def omissions(review: Review) -> None:
    calls = counts(review)
    held = int((stored_counts(review)["status"] == "held").sum())
    failed = int((calls["count"].isna() & calls["percent_of_parent"].isna()).sum())
    if held:
        st.warning(
            f"{held:,} of {len(calls):,} calls are left out of the scores, because their "
            "recomputed counts differ from those that the raters' own programs stored."
        )
        address.link("settings", "Check and accept them", ":material/fact_check:", part="counts")
    if failed:
        label = f"{counted(failed, 'gate')} could not be counted: see why"
        address.link("percentages", label, ":material/help:", part="counts")
    raters = verdicts(review)["population_id"].value_counts()
    if len(review.raters) > 1 and (alone := int((raters == 1).sum())):
        label = (
            f"{counted(alone, 'population')} that only one rater has: check how names were paired"
        )
        address.link("matching", label, ":material/join_inner:")


def grid(review: Review) -> None:
    measures = _MEASURES if review.has_calls else {"percent": _MEASURES["percent"]}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = address.switch("Show", "measure", measures)
        sample = pick.sample_or_all(review, width=320)
        rows = _rows(review, measure, sample)
        raters = _raters(review, rows, measure)
    present = set(rows["population_id"].unique())
    populations = {id_: label for id_, label in short_labels(review).items() if id_ in present}
    if measure == "percent":
        figure = overview.percentages(rows, populations, raters, review.settings.bias_limit)
    else:
        figure = overview.scores(rows, measure, populations, raters)
    clicked = show.figure(
        figure,
        key="grid",
        on_select="rerun",
        selection_mode="points",
        config={"displayModeBar": False},
    )
    for point in clicked.selection.points:
        if int(point["x"]) < len(raters):
            _open(review, sample, [*populations][int(point["y"])], [*raters][int(point["x"])])
    scope = "" if sample else " Samples are pooled."
    if not sample and measure != "percent":
        scope = " Pooled over the shared samples; controls count only where there is nothing else."
    st.caption(f"{_CAPTIONS[measure]}{scope} Click a cell for the detail.")
    if address.flag("Show as a table", "table"):
        show.table(rows, "overview")
    else:
        show.download(rows, "overview")


def _open(review: Review, sample: str | None, population: str, rater: str) -> None:
    """The detail of a cell, on the sample where the rater is farthest from the others."""
    own = percentages(review, sample=sample, population=population, rater=rater)
    sample = own.at[own["difference"].abs().fillna(0).idxmax(), "sample_id"]
    page = "gates" if review.has_events else "percentages"
    address.go(page, sample=sample, population=population, rater=rater)


def _rows(review: Review, measure: str, sample: str | None) -> pd.DataFrame:
    if measure == "percent" and sample:
        rows = percentages(review, sample=sample)
        return rows.assign(flagged=rows["outside"])
    if measure == "percent":
        rows = verdicts(review)
        return rows.assign(flagged=rows["verdict"].isin([OUTSIDE, DIFFERS]))
    return scores(review, sample=sample) if sample else pooled(review)


def _raters(review: Review, rows: pd.DataFrame, measure: str) -> dict[str, str]:
    """All of a small panel; of a large one, a page at a time with those who differ most first."""
    raters = list(review.raters)
    if len(raters) > RATERS_AT_ONCE:
        if measure == "percent":
            # Among those with equally many cells past the limits, the larger differences lead.
            apart = rows["flagged"] + rows["bias_percent"].abs().clip(upper=100).fillna(0) / 1e4
        else:
            apart = 1 - rows[measure]
        worst = apart.groupby(rows["rater_id"]).mean().fillna(0).to_dict()
        raters.sort(key=lambda rater: -worst.get(rater.id, 0))
        raters = raters[pick.page_of("Raters, most different first", len(raters), RATERS_AT_ONCE)]
    return {
        r.id: review.name(r) + (" (algorithm)" if r.kind == "algorithm" else "") for r in raters
    }

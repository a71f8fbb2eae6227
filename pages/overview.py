"""Overview: who passed, what to act on, and the grid of populations by raters."""

from typing import NoReturn

import pandas as pd
import streamlit as st

from flowqa.dashboard import address, outcomes, page, pick, show, wording
from flowqa.dashboard import findings as findings_list
from flowqa.dashboard.text import plain
from flowqa.figures import overview
from flowqa.review import Review
from flowqa.tables.findings import findings
from flowqa.tables.percentages import percentages

RATERS_AT_ONCE = 10
_CLICKED, _CELL = "overview.clicked", "overview.cell"
_MEASURES = {"percent": "Percentages", "f1": "Same cells?", "match_ratio": "Match ratio"}
_CAPTIONS = {
    "percent": "Percent of the parent, and in brackets how far that is from the assigned value. "
    "Bold is outside the limits: orange more, blue fewer. Italics are not graded.",
    "tally": "How many of the graded samples are within limits. Bold is outside too often, or past "
    "twice the limit: orange more, blue fewer.",
    "f1": "Overlap (F1) with the cells of {}: 1 is the same cells, 0 is none in common.",
    "match_ratio": "Weighted agreement with {}. On a rare population even an empty gate scores "
    "near 1, so compare with the last column.",
}


def grid(review: Review) -> None:
    """Draw the grid of populations by raters. A click on a cell opens its detail."""
    measures = _MEASURES if review.has_calls else {"percent": _MEASURES["percent"]}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = address.switch("Show", "measure", measures)
        sample = pick.sample_or_all(review, pick.first_sample(review), width=320)
        rows = overview.grid_rows(review, measure, sample)
        raters = _raters(review, rows, measure)
    figure, populations, first = overview.grid(review, rows, measure, sample, raters)
    show.figure(
        figure,
        key="grid",
        on_select=_note_click,
        selection_mode="points",
        config={"displayModeBar": False},
    )
    if st.session_state.pop(_CLICKED, False) and (point := st.session_state.get(_CELL)):
        rater = dict(enumerate(raters, first)).get(int(point["x"]))
        _open(review, sample, populations[int(point["y"])], rater)
    caption = _CAPTIONS["tally" if measure == "percent" and not sample else measure]
    if not sample and measure != "percent":
        caption += (
            " Pooled over the shared samples; controls count only where there is nothing else."
        )
    st.caption(f"{plain(caption.format(wording.standard(review)))} Click a cell for the detail.")
    if address.flag("Show as a table", "table"):
        show.table(rows, "overview")
    else:
        show.download(rows, "overview")


def _note_click() -> None:
    """A double click selects a cell and then clears it, which counts as clicking it again."""
    st.session_state[_CLICKED] = True
    if (state := st.session_state.get("grid")) and state.selection.points:
        st.session_state[_CELL] = state.selection.points[0]


def _open(review: Review, sample: str | None, population: str, rater: str | None) -> NoReturn:
    """The detail of a cell, on the sample where the rater is farthest from the assigned value.

    A cell that is nobody's result opens the population.
    """
    if review.population(population) not in review.populations:
        address.go("percentages", endpoint=population)
    own = percentages(review, sample=sample, population=population, rater=rater)
    if not rater or own.empty:
        address.go("percentages", population=population)
    sample = own.at[own["limits_away"].abs().fillna(0).idxmax(), "sample_id"]
    page = "gates" if review.has_events else "percentages"
    address.go(page, sample=sample, population=population, rater=rater)


def _raters(review: Review, rows: pd.DataFrame, measure: str) -> dict[str, str]:
    """The grid's columns, as ids and names: a page at a time, most different first, if many."""
    raters = [rater for rater in review.raters if not rater.frozen]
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


review = page.open_run("Overview", "Who passed, what to act on, and every figure behind it.")
pick.need_raters(review)

outcomes.answer(review)
outcomes.lines(review)
outcomes.omissions(review)
findings_list.listed(review, findings(review))
grid(review)

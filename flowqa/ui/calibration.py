"""The parts of the Calibration page."""

import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures.calibration import curves
from flowqa.review import Review
from flowqa.simulation.series import series_zip
from flowqa.tables.calibration import NO_SERIES, calibration, series_calibration, series_scores
from flowqa.tables.patterns import patterns
from flowqa.tables.scores import scores
from flowqa.ui import pick, show

TERMS = {
    "kind": "Strict loses events at the edge, generous gains them, and shifted does half of each.",
    "error_percent": "Extra and missing events, in percent of the consensus.",
    "separation": "The distance between the two populations' means, in SDs.",
    "shift": "How far the gate's edge lies from the midpoint, in SDs.",
    "percent_wrong": "Events put in the wrong population.",
    "best_possible": "The least that any gate gets wrong, on average.",
    "true_f1": "F1 against the true members.",
    "target": "The population on whose side the gate lies.",
}
GAPS = "MFI distance is undefined where a gate calls all of the disputed events one way."


def own_population(review: Review) -> None:
    place = pick.place(review)
    found = calibration(review, **place)
    strict = found[found["kind"] == "strict"]
    tenth, empty = strict.loc[(strict["error_percent"] - 10).abs().idxmin()], strict.iloc[-1]
    show.answer(
        f"Here a gate that misses {tenth.error_percent:.0f}% of the agreed events gets a match "
        f"ratio of {tenth.match_ratio:.6f} and an F1 of {tenth.f1:.3f}. An empty gate still gets "
        f"a match ratio of {empty.match_ratio:.6f}."
    )
    experts = scores(review, **place).merge(patterns(review, **place), on="rater_id")
    lines = {
        f"Too {kind}" if kind != "shifted" else "Shifted": found[
            found["kind"].isin(("consensus", kind))
        ]
        for kind in ("strict", "generous", "shifted")
    }
    panel = experts[experts["rater_id"].isin(review.voters)]
    show.figure(curves(lines, "error_percent", "Error (% of the population)", panel), key="plot")
    st.caption(f"The grey bands span the experts' own scores. {GAPS}")
    show.table(found, "calibration", terms=TERMS, without=place)


def synthetic_series() -> None:
    found = series_calibration()
    close = found[(found["separation"] == 2.5) & (found["shift"] == 0)].iloc[0]
    show.answer(
        "Match ratio measures agreement, not truth. With two populations 2.5 SDs apart, the best "
        f"gate gets a match ratio of {close.match_ratio:.4f} and still has "
        f"{close.percent_wrong:.1f}% of the events wrong."
    )
    lines = {f"{gap:g} SDs apart": rows for gap, rows in found.groupby("separation", sort=False)}
    show.figure(curves(lines, "shift", "Edge from the midpoint (SDs)"), key="plot")
    st.caption(f"Simulated data, scored against six simulated gaters. {GAPS}")
    show.table(found, "series-calibration", terms=TERMS)


def peoples_gates(review: Review | None) -> None:
    st.download_button(
        "Download the series (25 simulated FCS files)",
        series_zip,
        "synthetic-series.zip",
        "application/zip",
        on_click="ignore",
        icon=":material/download:",
    )
    if review is None:
        raise Unavailable(NO_SERIES)
    found = series_scores(review)
    excess = (found["percent_wrong"] - found["best_possible"]).groupby(found["rater_id"]).mean()
    show.answer(
        f"On average, the raters get between {excess.min():.1f} and {excess.max():.1f} more events "
        "in a hundred wrong than the best possible gate."
    )
    lines = {review.name(r): found[found["rater_id"] == r.id] for r in review.raters}
    show.figure(curves(lines, "percent_wrong", "Events wrong (%)", mode="markers"), key="plot")
    show.table(found, "series-scores", terms=TERMS)

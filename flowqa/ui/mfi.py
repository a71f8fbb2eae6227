"""The parts of the MFI patterns page."""

import pandas as pd
import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures import mfi as figures
from flowqa.figures.density import channel_label
from flowqa.review import Review
from flowqa.tables import improvement as gains
from flowqa.tables import patterns
from flowqa.ui import address, pick, show

_FORMS = {"mean": "Mean", "median": "Median", "spread": "Spread (MAD)"}
_DISTANCES = ["distance_in", "distance_out", "distance"]


def _choices(review: Review) -> tuple[dict[str, str], str]:
    with st.container(horizontal=True):
        return pick.place(review), address.switch("By", "form", _FORMS)


def distances(review: Review) -> None:
    place, form = _choices(review)
    rows = patterns.patterns(review, **place)
    if form == "mean":
        band = patterns.chance(review, **place)
        rows = rows.assign(chance_low=band["chance_low"], chance_high=band["chance_high"])
    else:
        rows = patterns.robust_patterns(review, **place)
        rows = rows.rename(columns={f"{form}_{name}": name for name in _DISTANCES})
    show.answer(_closest(rows))
    if rows[_DISTANCES].notna().any(axis=None):
        show.figure(figures.distances(review, rows), key="plot")
        st.caption(
            "The distance says how unlike the agreed events a rater's disputed ones are, in "
            "fluorescence (MFI). A bar's solid part is for events called in, its faint part for "
            "those called out. Luck or a strict gate can make it small, so it decides no verdict."
        )
    columns = [
        "rater",
        *_DISTANCES,
        "chance_low",
        "chance_high",
        "disputed_in",
        "disputed_out",
        "why",
    ]
    show.table(
        rows.sort_values("distance"), "patterns", [column for column in columns if column in rows]
    )


def _closest(rows: pd.DataFrame) -> str:
    ranked = rows.dropna(subset="distance").sort_values("distance")
    if ranked.empty:
        return "No rater has a whole distance here. The table gives what is defined, and why."
    best, last = ranked.iloc[0], ranked.iloc[-1]
    lucky = "chance_low" in best and best["chance_low"] <= best["distance"]
    said = (
        f"{best['rater']} sorts the disputed events most like the agreed ones, at a distance of "
        f"{best['distance']:.3f}{', which chance alone could give' if lucky else ''}."
    )
    if last["distance"] > best["distance"]:
        said += f" {last['rater']} is farthest, at {last['distance']:.3f}."
    if len(ranked) < len(rows):
        said += f" Only {len(ranked)} of {len(rows)} raters have a distance."
    return said


def channels(review: Review) -> None:
    place, form = _choices(review)
    rows = (patterns.mfi if form == "mean" else patterns.robust_mfi)(review, **place)
    rows = rows[rows["form"] == form]
    if rows.empty:
        raise Unavailable("No expert has a call with events here, so there is no pattern.")
    header = review.events(place["sample"]).header
    labels = {name: channel_label(header, name) for name in rows["channel"].unique()}
    show.answer(
        "Each rater's disputed events, channel by channel, beside the events that the panel "
        "agrees on. The distance is the sum of the differences."
    )
    show.figure(figures.profiles(review, rows, labels), key="plot")
    columns = [
        f"{part}_{side}" for side in ("in", "out") for part in ("rater", "reference", "difference")
    ]
    rows = rows.assign(channel=rows["channel"].map(labels))
    show.table(rows, "mfi", ["rater", "channel", *columns, "why"])


def _find_medians(review: Review) -> None:
    """Each step draws, so a click elsewhere ends this at once. What is done is kept."""
    places, bar = review.places(), st.empty()
    for done, place in enumerate(places):
        bar.progress(done / len(places), "Medians need every event of the run, once.")
        patterns.prepare_medians(review, *place)
    bar.empty()


def improvement(review: Review) -> None:
    pick.need_algorithms(review)
    robust = address.flag("By median and spread", "robust")
    if robust and not gains.robust_improvement.is_made(review):
        _find_medians(review)
    rows = (gains.robust_improvement if robust else gains.improvement)(review)
    for row in rows[rows["population"].isna()].dropna(subset="improvement").itertuples():
        size = f"{abs(row.improvement):.0f}" + (f" ± {row.sd:.0f}" if pd.notna(row.sd) else "")
        way = "below" if row.improvement >= 0 else "above"
        show.answer(
            f"By {row.form}, the MFI distance of {row.rater} is "
            f"{size}% {way} the experts' mean, over {row.samples} samples."
        )
    show.table(rows.fillna({"population": "All populations"}), "improvement")

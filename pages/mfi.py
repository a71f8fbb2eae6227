"""MFI patterns: whether disputed events look like those that the panel agrees on."""

import pandas as pd
import streamlit as st

from flowqa.core.errors import Unavailable
from flowqa.core.phrasing import counted
from flowqa.dashboard import address, page, pick, show, slow_views, wording
from flowqa.figures import mfi as figures
from flowqa.figures.plot import channel_label
from flowqa.review import Review
from flowqa.review.disputed_medians import median_steps
from flowqa.runtime.progress import Progress
from flowqa.tables import improvement as gains
from flowqa.tables import mfi
from flowqa.tables.table import NamedTable

_FORMS = {"mean": "Mean", "median": "Median", "spread": "Spread (MAD)"}
_DISTANCES = ["distance_in", "distance_out", "distance"]


def _choices(review: Review) -> tuple[dict[str, str], str]:
    with st.container(horizontal=True):
        return pick.place(review), address.switch("By", "form", _FORMS)


def distances(review: Review) -> None:
    place, form = _choices(review)
    if form != "mean" and not _medians_ready(review, mfi.robust_patterns, **place):
        return
    rows = mfi.patterns(review, **place)
    if form == "mean":
        band = mfi.chance(review, **place)
        rows = rows.assign(chance_low=band["chance_low"], chance_high=band["chance_high"])
    else:
        rows = mfi.robust_patterns(review, **place)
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
    best = wording.lowest(rows["rater"], rows["distance"])
    last = wording.highest(rows["rater"], rows["distance"])
    if not (best and last):
        if rows[_DISTANCES].isna().all(axis=None):
            return "No rater has a distance here."
        return "No rater has a whole distance here. The table gives what is defined, and why."
    if best.among == 1:
        said = f"Only {best.who} has a distance here: {best.text}"
    elif best.is_everyone:
        said = f"{best.who} have the same distance: {best.text}"
    else:
        said = (
            f"{best.who} {best.verb('sorts', 'sort')} the disputed events most like the agreed "
            f"ones, at a distance of {best.text}"
        )
    own = rows[rows["rater"].isin(best.names)]
    lucky = "chance_low" in own and (own["chance_low"] <= own["distance"] + 1e-9).all()
    said += ", which is no better than chance." if lucky else "."
    if not best.is_everyone:
        said += f" {last.who} {last.verb('is', 'are')} farthest, at {last.text}."
    if 1 < best.among < len(rows):
        said += f" Only {best.among} of {len(rows)} raters have a distance."
    return said


def channels(review: Review) -> None:
    place, form = _choices(review)
    if form != "mean" and not _medians_ready(review, mfi.robust_mfi, **place):
        return
    rows = (mfi.mfi if form == "mean" else mfi.robust_mfi)(review, **place)
    rows = rows[rows["form"] == form]
    if rows.empty:
        raise Unavailable("No expert has a call with events here, so there is no pattern.")
    if rows[["rater_in", "rater_out"]].isna().all(axis=None):
        raise Unavailable(f"There is no pattern to show. {rows['why'].iloc[0]}")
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


def _medians_ready(review: Review, table: NamedTable, **place: str) -> bool:
    """Whether that table of medians, of one place or of the whole run, can be shown at once."""

    def prepare(progress: Progress) -> None:
        done, places = 0, len(review.places(**place))
        for step in () if table.is_made(review) else median_steps(review, **place):
            progress(done / places, "Medians need every event to be read, once.")
            done += len(step())
        table(review, **place)

    return slow_views.is_ready((review.key, table.name, *place.values()), prepare)


def improvement(review: Review) -> None:
    pick.need_algorithms(review)
    robust = address.flag("By median and spread", "robust")
    if robust and not _medians_ready(review, gains.robust_improvement):
        return
    rows = (gains.robust_improvement if robust else gains.improvement)(review)
    for row in rows[rows["population"].isna()].itertuples():
        if pd.isna(row.improvement):
            show.answer(f"By {row.form}, {row.rater} cannot be compared. {row.why}")
            continue
        size = f"{abs(row.improvement):.0f}" + (f" ± {row.sd:.0f}" if pd.notna(row.sd) else "")
        gap = f"{size}% {'below' if row.improvement > 0 else 'above'}"
        show.answer(
            f"By {row.form}, the MFI distance of {row.rater} is "
            f"{gap if abs(row.improvement) >= 0.5 else 'within 1% of'} the panel's mean, over "
            f"{counted(row.samples, 'sample')}."
        )
    show.table(rows.fillna({"population": "All populations"}), "improvement")


review = page.open_run(
    "MFI patterns",
    "Do the disputed events that a rater calls in look like the events that everyone calls in, "
    "and likewise for out? Values are compensated, on one 0-to-1 scale.",
)
pick.need_raters(review)
pick.part(
    review,
    {
        "distances": ("Distances", distances),
        "channels": ("Channel by channel", channels),
        "improvement": ("Algorithms against experts", improvement),
    },
)

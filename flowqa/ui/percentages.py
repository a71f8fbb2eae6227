"""The parts of the Percentages page."""

import pandas as pd
import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures import grids
from flowqa.figures import raters as figures
from flowqa.review import Review
from flowqa.tables import verdicts as judged
from flowqa.tables.counts import counts
from flowqa.tables.labels import short_labels
from flowqa.tables.percentages import percentages, spread
from flowqa.ui import address, pick, show
from flowqa.words import listed

VERDICT_COLUMNS = (
    "percent",
    "others",
    "bias_percent",
    "verdict",
    "samples_outside",
    "samples",
    "events",
    "why",
)


def side_by_side(review: Review) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        population = pick.population(review, width=360)
        log = address.flag("Log scale", "log")
        st.space("stretch")
        _link_to_limits()
    rows, verdicts = (t(review, population=population) for t in (percentages, judged.verdicts))
    show.answer(f"{_who_is_outside(review, verdicts)} {_scatter(review, population)}")
    show.figure(figures.side_by_side(review, rows, log=log), key="plot")
    crowd = "Each box holds the middle half of the raters, and its whiskers reach them all. "
    st.caption(
        (crowd if len(review.raters) > figures.MOST_IN_LEGEND else "")
        + "A cross is outside the limits on that sample. Point at a mark to see whose it is."
    )
    views = {"raters": "By rater", "values": "Reported values", "samples": "By sample"}
    match address.switch("Table", "table", views, label_visibility="collapsed"):
        case "raters":
            verdicts = show.farthest_first(verdicts, "bias_percent")
            show.table(verdicts, "verdicts", ["rater", *VERDICT_COLUMNS])
        case "values":
            columns = ["sample", "rater", "count", "percent_of_parent", "percent", "of", "others"]
            terms = {"low": "The lower limit.", "high": "The upper limit."}
            show.table(rows, "percentages", [*columns, "low", "high", "outside", "why"], terms)
        case _:
            columns = ["sample", "experts", "mean", "median", "sd", "cv", "events", "over_limit"]
            show.table(spread(review, population=population), "spread", [*columns, "why"])


def _link_to_limits() -> None:
    address.link("settings", "Change the limits", ":material/tune:", part="limits")


def _who_is_outside(review: Review, verdicts: pd.DataFrame) -> str:
    limit, said = f"{review.settings.bias_limit:g}%", []
    for verdict, words in (
        (judged.OUTSIDE, f"Outside the limit of {limit}"),
        (judged.DIFFERS, f"More than {limit} from each other"),
        (judged.UNCLEAR, f"Past {limit}, but perhaps by chance"),
    ):
        rows = show.farthest_first(verdicts[verdicts["verdict"] == verdict], "bias_percent")
        if names := [row.rater + grids.bias(row.bias_percent) for row in rows.itertuples()]:
            said.append(f"{words}: {listed(names)}.")
    if not (verdicts["verdict"] != "").any():
        return "There are no two values to compare here."
    return " ".join(said) or f"Every rater is within {limit} of the others, pooled over samples."


def _scatter(review: Review, population: str) -> str:
    for row in judged.reliability(review, population=population).dropna(subset="cv").itertuples():
        icc = f"; the ICC is {row.icc:z.2f}" if pd.notna(row.icc) else ""
        events = f", on about {row.events:,.0f} events a sample" if pd.notna(row.events) else ""
        return f"The panel's median CV is {row.cv:.1f}%{events}{icc}."
    return ""


def bland_altman(review: Review) -> None:
    with st.container(horizontal=True):
        population, rater = pick.population(review), pick.rater(review)
    rows = percentages(review, population=population, rater=rater)
    verdict = judged.verdicts(review, population=population, rater=rater)
    if rows["difference"].isna().all():
        raise Unavailable("It needs this rater and one other to have gated this population.")
    for row in verdict.dropna(subset="agreement_low").itertuples():
        show.answer(
            f"{row.rater} is on average {row.mean_difference:+.3g} percentage points from the "
            f"others. 95% of samples should fall from {row.agreement_low:+.3g} to "
            f"{row.agreement_high:+.3g} (the grey band)."
        )
    show.figure(figures.bland_altman(review, rows, verdict), key="plot")
    st.caption("A mark for each sample. The dashed line is the mean difference.")
    columns = [
        "sample",
        "count",
        "percent",
        "others",
        "difference",
        "bias_percent",
        "outside",
        "why",
    ]
    show.table(rows, "bland-altman", columns)


def panel(review: Review) -> None:
    rows, found, settings = judged.reliability(review), judged.struggles(review), review.settings
    if rows["cv"].isna().all() and rows["cv_controls"].isna().all():
        raise Unavailable("A CV needs two experts who gated the same population.")
    labels, said = short_labels(review), []
    for measure, words in (
        ("CV", f"over the limit of {settings.cv_limit:g}%"),
        ("ICC", f"under the limit of {settings.icc_limit:g}"),
    ):
        past = rows["population_id"][rows["verdict"].str.contains(measure)].map(labels)
        said.append(f"The {measure} is {words} on {listed(past, most=5) or 'no population'}.")
    hard = found[found["struggles"]]
    if len(hard):
        names = listed(hard["population_id"].map(labels).fillna(hard["sample"]), most=5)
        said.append(f"The whole panel struggles, even without its farthest member, on {names}.")
    elif len(found):
        said.append("On no population or sample does the whole panel struggle.")
    show.answer(" ".join(said))
    show.explain("cv", "icc")
    columns = ["population", "verdict", "cv", "events", "icc", "icc_without_controls"]
    columns += ["cv_controls", "events_controls", "samples", "why"]
    terms = {"verdict": "The median CV and the ICC, against your limits."}
    rows = rows.sort_values("verdict", key=lambda v: v.isin([judged.WITHIN, ""]), kind="stable")
    show.table(rows, "reliability", columns, terms)
    if len(found) and address.flag("Show the CVs without the farthest expert", "all"):
        terms = {"over_limit": "Cases over the CV limit without the farthest expert."}
        show.table(found, "struggles", terms=terms, without=["level"])
    _link_to_limits()


def unusual(review: Review) -> None:
    found = judged.unusual_samples(review)
    if found["usual"].isna().all():
        raise Unavailable(
            "This looks for a sample whose percentages are unlike those of its kind. It needs "
            "five samples of one class and condition."
        )
    if names := listed(found["sample"][found["unusual"]]):
        show.answer(f"Unusual for their kind: {names}.")
    else:
        show.answer("No sample is outside the normal for samples of its kind.")
    columns = ["sample", "population", "unusual", "percent", "usual", "low", "high", "events"]
    found = found.sort_values("unusual", ascending=False, kind="stable")
    terms = {"percent": "The panel's median.", "low": "Normal, from.", "high": "Normal, to."}
    show.table(found, "unusual-samples", [*columns, "why"], terms)


def all_counts(review: Review) -> None:
    show.table(counts(review, sample=pick.sample_or_all(review, width=360)), "counts")

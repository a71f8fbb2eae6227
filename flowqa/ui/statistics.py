"""The parts of the Statistics page."""

import pandas as pd
import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures import grids
from flowqa.review import Review
from flowqa.tables import agreement
from flowqa.tables.labellings import f_measure
from flowqa.tables.scores import scores as score_table
from flowqa.tables.summary import concordance
from flowqa.ui import address, pick, show
from flowqa.words import listed

_PAIRWISE = {"dice": "Dice", "cohen_kappa": "Cohen's kappa"}


def panel(review: Review) -> None:
    rows = agreement.agreement(review, sample=pick.sample(review, width=360))
    for row in rows.dropna(subset="fleiss_kappa").nsmallest(1, "fleiss_kappa").itertuples():
        show.answer(
            f"On this sample the panel agrees least on {row.population}: Fleiss' kappa is "
            f"{row.fleiss_kappa:.3f}."
        )
    show.explain("fleiss_kappa")
    show.table(rows, "agreement", without=["sample"])
    show.download(lambda: agreement.agreement(review), "agreement-all", "Download for all samples")


def pairs(review: Review) -> None:
    with st.container(horizontal=True):
        population, sample = pick.population(review), pick.sample_or_all(review)
        measure = address.switch("Measure", "measure", _PAIRWISE)
    rows = agreement.pairs(review, population=population, sample=sample)
    if rows[measure].isna().all():
        raise Unavailable("It needs two raters with events in this population.")
    least = rows.loc[rows[measure].idxmin()]
    show.answer(
        f"{least['rater']} and {least['other']} agree least: {_PAIRWISE[measure]} is "
        f"{least[measure]:.3f}."
    )
    show.figure(grids.pairwise(rows, measure, pick.rater_names(review)), key="plot")
    show.explain(measure)
    show.table(rows.sort_values(measure), "pairs", without=["population"])


def _say_lowest(rows: pd.DataFrame, score: str) -> None:
    lowest = rows[score].min()
    if names := listed(rows["rater"][rows[score] == lowest], most=3):
        show.answer(
            f"The lowest {show.heading(score)} against the other experts is {lowest:.3f}: {names}."
        )


def scores(review: Review) -> None:
    place = pick.place(review)
    rows = score_table(review, **place).sort_values("f1")
    _say_lowest(rows, "f1")
    columns = ["rater", "f1", "precision", "recall", "jaccard", "match_ratio", "empty_match_ratio"]
    columns += ["match_ratio_whole_panel", "coverage", "why"]
    show.table(rows, "scores", columns)
    st.caption(
        "STAPLE and Dawid-Skene infer the truth from the votes, and score each rater against it. "
        "Both assume that raters err independently, which gaters near one boundary do not."
    )
    show.table(agreement.accuracy(review, **place), "accuracy", without=place)


def labelling(review: Review) -> None:
    rows = f_measure(review, sample=pick.sample(review, width=360)).sort_values("f_measure")
    _say_lowest(rows, "f_measure")
    st.caption(
        "FlowCAP's F-measure takes all of a sample's populations at once, weighted by size, so "
        "rare ones hardly count. Compare it with what one class for every event scores."
    )
    show.table(rows, "f-measure", without=["sample"])


def rank_agreement(review: Review) -> None:
    rows = concordance(review, population=pick.population(review, width=360))
    for row in rows[rows["measure"] == "match_ratio"].dropna(subset="kendall_w").itertuples():
        way = "in much the same order" if row.p < 0.05 else "in no steady order"
        show.answer(
            f"By match ratio, the samples put the raters {way}: Kendall's W is "
            f"{row.kendall_w:.2f} ({'p < 0.001' if row.p < 0.001 else f'p = {row.p:.2g}'})."
        )
    show.explain("kendall_w")
    rows = rows.assign(measure=rows["measure"].map(show.heading))
    show.table(rows, "concordance", without=["population"])

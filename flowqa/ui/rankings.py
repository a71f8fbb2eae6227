"""The parts of the Rankings page."""

import pandas as pd
import streamlit as st

from flowqa.errors import Unavailable
from flowqa.figures import grids
from flowqa.figures import raters as figures
from flowqa.review import Review
from flowqa.tables import improvement, summary
from flowqa.tables import rankings as ranked
from flowqa.tables.percentages import frequency_correlations
from flowqa.ui import address, pick, show
from flowqa.words import listed


def both(review: Review) -> None:
    place = pick.place(review)
    rows = ranked.rankings(review, **place)
    firsts = "".join(
        f"First by {title}: {listed(rows['rater'][rows[column] == rows[column].min()], most=3)}. "
        for column, title in (
            ("match_ratio_rank", "match ratio"),
            ("distance_rank", "MFI distance"),
        )
        if rows[column].nunique() > 1
    )
    for row in ranked.correlations(review, **place).itertuples():
        said = row.why or (
            f"Over {row.n} experts, the two rankings correlate at Spearman {row.spearman:z.2f} "
            f"(p = {row.spearman_p:.2g}) and Kendall {row.kendall:z.2f}."
        )
        if review.algorithms and pd.notna(row.spearman_with_algorithms):
            said += f" With the algorithms, Spearman is {row.spearman_with_algorithms:z.2f}."
        show.answer(firsts + said)
    if rows["distance_rank"].notna().any():
        show.figure(figures.two_rankings(review, rows), key="plot")
        st.caption(
            "1 is best, and on the dotted line the two rankings agree. Someone is always last: "
            "“Across samples” says who really differs."
        )
    show.explain("match_ratio")
    columns = ["rater", "match_ratio_rank", "match_ratio", "distance_rank", "distance", "why"]
    show.table(rows.sort_values("match_ratio_rank"), "rankings", columns)
    if address.flag("Show the correlation for every sample and population", "all"):
        show.table(ranked.correlations(review), "correlations")


def across_samples(review: Review) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        population = pick.population_or_all(review, width=360)
        rows = (
            summary.summary(review, population=population)
            if population
            else summary.standings(review)
        )
        rows = pick.controls_or_rest(rows)
    if rows["f1"].isna().all():
        raise Unavailable("It needs two raters who gated the same population.")
    rows = rows.sort_values("rank")
    for best in rows.dropna(subset="rank").head(1).itertuples():
        level = (
            f"cannot be told apart from {best.not_apart_from}"
            if best.not_apart_from
            else "is clear of every other rater"
        )
        show.answer(f"{best.rater} has the highest F1, {best.f1:.3f}, and {level}. {best.why}")
    ends, note = figures.extremes(rows, "rank")
    show.figure(figures.f1_intervals(review, ends, ends["rater"].tolist()), key="plot")
    if note:
        st.caption(f"{note}. The table has them all.")
    show.explain("f1")
    shown = [
        "rater",
        "rank",
        "f1",
        *figures.MEAN_F1,
        "match_ratio",
        "empty_match_ratio",
        "coverage",
    ]
    terms = {
        "f1": "Pooled over the samples that all raters share.",
        "coverage": "The share of samples gated.",
    }
    show.table(rows, "standings", [*shown, "not_apart_from", "why"], terms)


def frequencies(review: Review) -> None:
    rows = frequency_correlations(review, population=pick.population(review, width=360))
    known = rows.dropna(subset="pearson")
    if known.empty:
        raise Unavailable("It needs two raters with three shared samples whose percentages vary.")
    least = known.loc[known["pearson"].idxmin()]
    show.answer(
        f"From sample to sample, the percentages of {least['rater']} and {least['other']} follow "
        f"each other least: Pearson {least['pearson']:.3f}. A steady bias does not lower this."
    )
    show.figure(grids.pairwise(rows, "pearson", pick.rater_names(review)), key="plot")
    show.table(rows.sort_values("pearson"), "frequency-correlations", without=["population"])


def hardness(review: Review) -> None:
    pick.need_algorithms(review)
    rows = improvement.hardness(review)
    overall = rows[rows["population"].isna()]
    alike = [row.across for row in overall.itertuples() if row.answer.startswith("the same")]
    show.answer(
        f"Experts and algorithms find the same {listed(alike)} hard."
        if alike
        else "There is no clear link between what experts find hard and what algorithms do."
    )
    show.table(rows.fillna({"population": "All populations"}), "hardness")
    if address.flag("Show their mean F1 for every sample and population", "all"):
        show.table(improvement.difficulty(review), "difficulty")

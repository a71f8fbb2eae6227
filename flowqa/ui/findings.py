"""The findings as a short list, each leading to its evidence."""

from typing import Any

import pandas as pd
import streamlit as st

from flowqa.review import Review
from flowqa.ui import address, show
from flowqa.ui.text import plain

FIRST, MOST = 3, 50


def about(found: pd.DataFrame, rater: str) -> pd.DataFrame:
    """Where only two raters gated, a finding is about both."""
    return found[(found["rater_id"] == rater) | (partners(found) == rater)]


def partners(found: pd.DataFrame) -> pd.Series:
    """The second rater's id for such a finding. A reference is nobody's partner."""
    return found["other_id"].where(found["kind"] == "difference")


def worded(finding: Any) -> str:
    """A row of the findings, as Markdown."""
    return f"**{plain(finding.headline)}** {plain(f'{finding.detail} {finding.advice}')}"


def listed(review: Review, found: pd.DataFrame, answer: str) -> None:
    """`answer` sums them up."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(plain(answer), width="stretch")
        more = len(found) > FIRST and address.flag(f"Show all {len(found)}", "findings")
        if len(found):
            show.download(found, "findings", "Download the findings")
    rows = found.head(MOST if more else FIRST)
    for row in rows.astype(object).where(rows.notna(), None).itertuples():
        with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(worded(row), width="stretch")
            place = {
                "sample": row.sample_id,
                "population": row.population_id,
                "rater": row.rater_id,
            }
            if review.has_events:
                address.link(
                    "gates", "See the gate", ":material/pentagon:", other=row.other_id, **place
                )
            else:
                address.link("percentages", "See the numbers", ":material/percent:", **place)
    if more and len(found) > MOST:
        st.caption(f"The other {len(found) - MOST:,} are in the download, and on the Raters page.")

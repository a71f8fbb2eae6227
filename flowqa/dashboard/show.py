"""Drawing answers, figures and tables, the same way on every page."""

import codecs
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from flowqa.core.phrasing import counted, listed
from flowqa.dashboard import downloads
from flowqa.dashboard.streamlit_internals import scrolling_style
from flowqa.dashboard.terms import FORMATS, HEADINGS, TERMS
from flowqa.dashboard.text import plain
from flowqa.formats.tabular.writer import to_csv
from flowqa.review import Review
from flowqa.review.population_labels import short_labels
from flowqa.store.files import digest_of
from flowqa.tables.table import shown as without_ids

_ACRONYMS = {"f1", "cv", "icc", "mfi", "sd", "ac1", "staple"}
_KEYS = ("sample", "population", "rater", "other")
_MOST_NOTES = 3
_ROW_PIXELS = 33
_SHORT_NAMES = "show.short names"


def shorten_names(review: Review | None) -> None:
    """Have this page's tables show that run's samples and populations by their short names."""
    by_column = {}
    if review:
        samples = {sample.name: review.sample_labels[sample.id] for sample in review.samples}
        paths = {review.label(id_): label for id_, label in short_labels(review).items()}
        by_column = {"sample": samples, "other_sample": samples, "population": paths, "of": paths}
    st.session_state[_SHORT_NAMES] = by_column


def _readable(shown: pd.DataFrame) -> pd.DataFrame:
    """The table with short names, no trainee called an expert, and no bias rounded to "-0.0%"."""
    for column, names in st.session_state.get(_SHORT_NAMES, {}).items():
        if column in shown and pd.api.types.is_string_dtype(full := shown[column]):
            short = full.map(names).astype(full.dtype).fillna(full)
            if short.nunique() == full.nunique():  # A table over several runs has further names.
                shown = shown.assign(**{column: short})
    if "kind" in shown:
        shown = shown.assign(kind=shown["kind"].replace("expert", "person"))
    if "bias_percent" in shown:
        shown = shown.assign(bias_percent=shown["bias_percent"].round(1) + 0.0)
    return shown


def answer(sentence: str) -> None:
    """Draw a page's answer from plain text. It belongs above the picture and the table."""
    st.markdown(plain(sentence))


def figure(drawn: go.Figure, **options: Any) -> Any:
    """Draw a Plotly figure. `options` and the result are those of `st.plotly_chart`."""
    if least_width := (drawn.layout.meta or {}).get("least_width"):
        key = options.get("key") or f"figure {digest_of(drawn.to_json().encode())}"
        st.html(f"<style>{scrolling_style(key, least_width)}</style>")
        options["key"] = key
    config = {"displaylogo": False, "showSendToCloud": False, **options.pop("config", {})}
    return st.plotly_chart(drawn, config=config, **options)


def heading(column: str) -> str:
    """A column's heading, such as "Percent of parent" for percent_of_parent."""
    text = " ".join(word.upper() if word in _ACRONYMS else word for word in column.split("_"))
    return HEADINGS.get(column, text[:1].upper() + text[1:])


def explain(*columns: str) -> None:
    """Draw a caption that says what those columns mean, for terms that a page's answer uses."""
    st.caption(" ".join(f"**{heading(column)}:** {plain(TERMS[column])}" for column in columns))


def table(
    frame: pd.DataFrame,
    name: str,
    columns: Sequence[str] | None = None,
    terms: Mapping[str, str] | None = None,
    *,
    without: Collection[str] = (),
    **options: Any,
) -> Any:
    """A table with its download, `name`.csv, which has full names and the columns not shown.

    Columns that end in "_id" stay on the server. `terms` explains columns that `TERMS` does not.
    """
    shown = frame[list(columns)] if columns else without_ids(frame).drop(columns=list(without))
    shown = _readable(shown)
    notes = _notes(shown)
    shown = shown[[c for c in shown if not (is_blank(shown[c]) or (notes and c == "why"))]]
    # As tick boxes they would seem to ask for a click.
    shown = shown.assign(**{c: np.where(shown[c], "yes", "") for c in shown.select_dtypes(bool)})
    explained = {**TERMS, **(terms or {})}
    config = {c: _column(c, shown[c], explained.get(c)) for c in shown}
    config |= options.pop("column_config", {})
    drawn = st.dataframe(shown, hide_index=True, column_config=config, placeholder="", **options)
    if notes:
        st.caption(plain("\n".join(notes)))
    download(frame, name)
    return drawn


def rows_high(frame: pd.DataFrame, most: int) -> int | Literal["content"]:
    """A table's height, for up to `most` rows without scrolling."""
    return "content" if len(frame) <= most else round(_ROW_PIXELS * (most + 1.5))


def farthest_first(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows in falling order of that column's absolute value."""
    return rows.sort_values(column, key=abs, ascending=False, kind="stable")


def is_blank(values: pd.Series) -> bool:
    """Whether a column has rows, and all of them are missing or empty."""
    return len(values) > 0 and not (values.notna() & (values != "")).any()


def _notes(shown: pd.DataFrame) -> list[str]:
    """The table's "why" column as lines to go under it, or none if it has too many reasons.

    A last column is often cut off, so a few reasons read better this way.
    """
    reasons = [why for why in shown["why"].dropna().unique() if why] if "why" in shown else []
    keys = [key for key in _KEYS if key in shown and shown[key].nunique() > 1]
    notes = []
    for why in reasons if len(reasons) <= _MOST_NOTES else []:
        rows = shown.loc[shown["why"] == why, keys]
        if len(rows) == len(shown) or not keys:
            notes.append(why)
        elif len(keys) == 1:
            notes.append(f"{listed(rows[keys[0]].dropna(), most=3)}: {why}")
        else:
            notes.append(f"{counted(len(rows), 'row')}: {why}")
    return notes


def download(
    frame: pd.DataFrame | Callable[[], pd.DataFrame], name: str, label: str = "Download CSV"
) -> None:
    """Offer a table as `name`.csv. If `frame` is a function, a press of the button calls it."""

    def data() -> bytes:
        text = to_csv(without_ids(frame() if callable(frame) else frame))
        # Without this mark, Excel would garble accents and Greek letters.
        return text if text.isascii() else codecs.BOM_UTF8 + text

    downloads.button(
        label, data, f"{name}.csv", "text/csv", key=f"download {name}", type="tertiary"
    )


def _column(name: str, values: pd.Series, about: str | None) -> Any:
    if not pd.api.types.is_numeric_dtype(values):
        return st.column_config.Column(heading(name), help=about)
    return st.column_config.NumberColumn(heading(name), help=about, format=_format(name, values))


def _format(name: str, values: pd.Series) -> str:
    if name in FORMATS:
        return FORMATS[name]
    if pd.api.types.is_integer_dtype(values):
        return "%,d"
    if name.endswith("rank"):
        return "%g"
    if "match_ratio" in name:
        return "%.6f"  # It saturates: the differences are in the last digits.
    return "%,.1f" if values.abs().max() > 100 else "%.3f"

"""Each call's count, and how it compares with the count that the rater's program stored."""

import pandas as pd

from flowqa.review import MatchedCall, Review
from flowqa.review.matched_calls import misses_stored
from flowqa.review.review import why_unscored
from flowqa.tables.frames import CALL, attributes, frame, from_columns
from flowqa.tables.table import table


@table("Each rater's count and percent of parent, beside the count that their program stored.")
def counts(review: Review) -> pd.DataFrame:
    entries = review.entries()
    fields = *CALL, "info.count", "percent", "info.stored_count", "info.parent_count"
    columns = {"count": int, "percent_of_parent": float, "stored_count": int, "parent_count": int}
    values = [*attributes(entries, *fields), list(map(_why, entries))]
    return from_columns(review, values, CALL, columns | {"why": str})


@table("Recomputed counts against stored ones, and the calls that are held back for differing.")
def stored_counts(review: Review) -> pd.DataFrame:
    rows = (
        (e.sample, e.population, e.rater, e.info.count, e.info.stored_count, _status(e), _why(e))
        for e in review.entries()
        if e.info.stored_count is not None and (e.info.has_bits or e.info.count is None)
    )
    found = frame(review, rows, CALL, count=int, stored_count=int, status=str, why=str)
    found.insert(5, "difference", found["count"] - found["stored_count"])
    return found


def _status(entry: MatchedCall) -> str:
    if entry.info.count is None:
        return "not recomputed"
    if misses_stored(entry.info):
        return "held" if entry.count_mismatch else "accepted"
    return "exact" if entry.info.count == entry.info.stored_count else "close"


def _why(entry: MatchedCall) -> str:
    info = entry.info
    if entry.count_mismatch or info.note:
        return why_unscored(entry)
    if info.count is None:
        return "No count was reported."
    if entry.percent is None:
        return (
            "The parent is empty." if info.parent_count == 0 else "The parent's count is unknown."
        )
    return ""

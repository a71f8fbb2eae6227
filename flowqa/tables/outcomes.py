"""Who passed, and the one sentence that says whether all is well."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flowqa.core.phrasing import counted, listed
from flowqa.review import Review, attempts
from flowqa.review.blinding.review import HiddenReview
from flowqa.review.population_labels import short_labels
from flowqa.tables.findings import concerning, findings, other_cells
from flowqa.tables.frames import frame
from flowqa.tables.table import table
from flowqa.verdicts import outcomes as rules
from flowqa.verdicts.outcomes import INCOMPLETE, NOT_GRADED, PASS, REVIEW, Tally
from flowqa.verdicts.results import Results, Status, results

COUNTS = ("within", "outside", "gross", "ungraded", "missing")
_SAID = {PASS: "passed", REVIEW: "to review", INCOMPLETE: "incomplete", NOT_GRADED: "not graded"}


@dataclass(frozen=True)
class Headline:
    text: str
    all_clear: bool
    """True only if every result is graded and within limits, none is missing, nobody is awaited,
    and there is no finding. Nothing else may say that all is well."""


@table("Each rater's outcome, and how many of their results are within limits.")
def outcomes(review: Review) -> pd.DataFrame:
    graded, strays = results(review), other_cells(review)
    counts, labels = rules.tally(graded), short_labels(review)
    rows = []
    for at, outcome in enumerate(rules.outcomes(graded, counts, set(strays["rater_id"]))):
        rater = review.raters[at]
        if rater.id in review.earlier_votes:
            continue
        cells = [labels[population] for id_, population in strays.to_numpy() if id_ == rater.id]
        numbers = [getattr(counts, name)[:, at].sum() for name in COUNTS]
        why = _why(graded, counts, at, [labels[e.id] for e in review.endpoints], cells)
        own = attempts.of(review, rater.id) if rater.kind == "expert" and not rater.frozen else ()
        attempt = next((one.number for one in own if one.counts), None)
        rows.append((rater.id, outcome, *numbers, rater.kind, attempt, why))
    numbered: dict[str, type] = dict.fromkeys(COUNTS, int)
    return frame(review, rows, ("rater",), outcome=str, **numbered, kind=str, attempt=int, why=str)


def on_attempt(row: Any) -> str:
    """Words to follow the outcome in a row of `outcomes`, unless it is from a first attempt."""
    return f" on attempt {row.attempt}" if pd.notna(row.attempt) and row.attempt > 1 else ""


def score_line(row: object) -> str:
    """A row of `outcomes` in a few words, such as "112 of 114 within limits, 6 not graded"."""
    within, outside, gross, ungraded, missing = (getattr(row, name) for name in COUNTS)
    parts = [f"{within:,} of {within + outside:,} within limits"] if within + outside else []
    if gross:
        some = f"outside ({gross:,} far)" if gross < outside else "far outside"
        parts.append(f"{outside:,} {some}")
    for number, words in ((ungraded, "not graded"), (missing, "missing")):
        parts += [f"{number:,} {words}"] if number else []
    return ", ".join(parts)


def headline(review: Review, rater: str | None = None) -> Headline:
    """How the run went or, given an id, how that rater did."""
    if rater in review.earlier_votes:
        name = review.name(review.earlier_votes[str(rater)])
        return Headline(f"This earlier work only votes. {name} is judged on their latest.", False)
    rows = outcomes(review)
    rows = rows[rows["rater_id"] == rater] if rater else rows[rows["rater_id"] != review.reference]
    number = len(concerning(review, rater) if rater else findings(review))
    awaited = 0 if rater else len({p.id for p in review.people} - {r.id for r in review.raters})
    passed = len(rows) > 0 and not awaited and bool((rows["outcome"] == PASS).all())
    if passed and not number and not rows[["outside", "ungraded", "missing"]].to_numpy().any():
        retries = [text for row in rows.itertuples() if (text := on_attempt(row))]
        whose = f"{review.name(rater)} passed{''.join(retries)}" if rater else "Everyone passed"
        whose += f", {len(retries):,} on a further attempt," if retries and not rater else ""
        total = counted(rows["within"].sum(), "result")
        text = f"{whose} against {review.standard_name}: all {total} are within limits."
        if isinstance(review, HiddenReview) and not rater:  # It does not know who is awaited.
            text += " This counts only those who have handed in."
        return Headline(text, True)
    if rater:
        [row] = rows.itertuples()
        text = f"{row.rater}: {row.outcome}{on_attempt(row)}. {score_line(row)}".removesuffix(". ")
        return Headline(f"{text}. {row.why}".strip(), False)
    if rows.empty:
        return Headline("There is nobody to compare with the reference yet.", False)
    parts = []
    for kind, noun in (("expert", "People"), ("algorithm", "Algorithms")):
        own = rows["outcome"][rows["kind"] == kind].value_counts()
        if len(own):
            parts.append(f"{noun}: {listed(f'{own[o]} {_SAID[o]}' for o in _SAID if o in own)}.")
    parts += [f"Not handed in yet: {awaited:,}."] * bool(awaited)
    totals = [
        f"{rows[name].sum():,} {words}"
        for name, words in (("outside", "outside limits"), ("ungraded", "not graded"))
        if rows[name].any()
    ]
    if totals:
        everything = rows[["within", "outside", "ungraded"]].to_numpy().sum()
        parts.append(f"Of {counted(everything, 'result')}, against {review.standard_name}: "
                     f"{listed(totals)}.")  # fmt: skip
    return Headline(" ".join(parts), False)


def _few(names: list[str], noun: str) -> str:
    return listed(names) if len(names) <= 3 else counted(len(names), noun)


def _why(graded: Results, counts: Tally, at: int, labels: list[str], cells: list[str]) -> str:
    """Each rule that stands between the rater and a pass."""
    review = graded.review
    if review.raters[at].id == review.reference:
        return "This is the reference, whom the others are graded against."
    if not graded.reported.present[:, :, at].any():
        return "There is no work that counts."
    if not counts.graded[:, at].any():
        statuses = set(np.unique(graded.status[:, :, at]))
        if Status.TOO_FEW_VOTERS in statuses:
            return "Grading needs three voters, or a reference."
        disagrees = Status.PANEL_DISAGREES in statuses
        return "The panel does not agree on a value." if disagrees else "Nothing could be compared."

    def named(chosen: np.ndarray) -> str:
        return _few([labels[endpoint] for endpoint in np.flatnonzero(chosen)], "endpoint")

    absent = graded.having(Status.ABSENT)[:, :, at]
    skipped = absent.all(axis=1) & graded.required.any(axis=1)
    lacking = (absent & graded.required)[~skipped].sum(axis=0) > 0
    allowed = counts.graded[:, at].sum() // rules.GRADED_PER_GROSS
    gross = counts.gross[:, at] * (counts.gross[:, at].sum() > allowed)
    too_many = counts.too_many_outside[:, at]
    far = "Also past" if too_many.any() else "Past"
    reasons = {
        "Too many results are outside limits on": named(too_many),
        f"{far} twice the limit on": named((gross > 0) & ~too_many),
        "Other cells in": _few(cells, "population"),
        "No work on": _few([review.samples[row].name for row in np.flatnonzero(skipped)], "sample"),
        "Results are missing for": named(lacking),
        "Nothing could be graded for": named(rules.never_graded(graded, counts)[:, at] & ~lacking),
    }
    return " ".join(f"{reason} {names}." for reason, names in reasons.items() if names)

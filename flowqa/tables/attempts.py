"""Every attempt of each person, graded against the run's present standard."""

from datetime import datetime

import pandas as pd
from msgspec.structs import replace

from flowqa.core.cache import cached
from flowqa.core.history import earlier_id
from flowqa.core.model import Rater, Setup
from flowqa.core.phrasing import listed
from flowqa.review import Review
from flowqa.review import attempts as tries
from flowqa.store.references import with_rater_ids
from flowqa.tables.frames import frame
from flowqa.tables.outcomes import COUNTS, outcomes
from flowqa.tables.percentages import percentages
from flowqa.tables.table import table
from flowqa.verdicts.outcomes import NOT_GRADED

VOID = "void"
_RESULT_COLUMNS = ["percent", "assigned", "low", "high", "result", "gross", "limits_away"]

Columns = dict[str, tuple[str, int]]
"""The raters of a review that stand for attempts: the person's id and the attempt's number."""


@table("Each person's attempts side by side: the outcome of each, and which counts and votes.")
def attempts(review: Review) -> pd.DataFrame:
    graded = {
        columns[row.rater_id]: row
        for source, columns in graded_attempts(review)
        for row in outcomes(source).itertuples()
        if row.rater_id in columns
    }
    rows = []
    for person in review.people:
        votes = not review.voters.isdisjoint({person.id, earlier_id(person.id)})
        for one in tries.of(review, person.id):
            row = graded.get((person.id, one.number))
            status = "voided" if one.voided else "counts" if one.counts else "superseded"
            rows.append(
                (
                    *(person.id, one.number),
                    VOID if one.voided else row.outcome if row else NOT_GRADED,
                    *(status, written(one.time), one.after_feedback, votes and one.has_vote),
                    *(getattr(row, name, None) for name in COUNTS),
                    listed((upload.name.rpartition("/")[2] for upload in one.uploads), most=2),
                    one.voided.reason if one.voided else row.why if row else "",
                )
            )
    columns: dict[str, type] = {"attempt": int, "outcome": str, "status": str, "time": str}
    columns |= {"after_feedback": bool, "votes": bool, **dict.fromkeys(COUNTS, int)}
    return frame(review, rows, ("rater",), **columns, files=str, why=str)


@table("Each result of each attempt that is not void, against the assigned value and its limits.")
def attempt_results(review: Review) -> pd.DataFrame:
    parts, order = [], {person.id: at for at, person in enumerate(review.people)}
    for source, wanted in graded_attempts(review):
        rows = percentages(source)
        rows = rows[rows["rater_id"].isin(wanted)]
        ids = rows["rater_id"].map({id_: person for id_, (person, _) in wanted.items()})
        numbers = rows["rater_id"].map({id_: number for id_, (_, number) in wanted.items()})
        names = ids.map(review.contents.names())
        parts.append(
            rows.assign(
                rater=names.astype("str"),
                rater_id=ids.astype("str"),
                attempt=numbers.astype("Int64"),
                order=ids.map(order),
            )
        )
    every = pd.concat(parts).sort_values(["order", "attempt"], kind="stable", ignore_index=True)
    keys = ["rater", "attempt", "sample", "population"]
    return every[[*keys, *_RESULT_COLUMNS, "rater_id", "sample_id", "population_id"]]


def written(time: datetime | None) -> str:
    """A moment as the tables give it, such as "2027-03-31 14:05 UTC"; empty for None."""
    return f"{time:%Y-%m-%d %H:%M} UTC" if time else ""


@cached(key=lambda review: review.key, size=lambda each: sum(one.nbytes for one, _ in each))
def graded_attempts(review: Review) -> list[tuple[Review, Columns]]:
    """The review, for the attempts that count; and, if there are earlier ones, another for those.

    The other has the same standard, and each earlier attempt as a rater without a vote. One that
    still votes is there already, and is graded as the voter that it is.
    """
    contents, current, earlier = review.graded, Columns(), Columns()
    standard = {*review.voters, review.reference, *(d.rater for d in contents.decisions)}
    raters = [rater for rater in contents.raters if rater.id in standard]
    submissions = [s for s in contents.submissions if s.rater in standard and not s.repeat]
    off_panel = set(contents.settings.off_panel)
    for person in review.people:
        for one in tries.of(review, person.id):
            id_ = earlier_id(person.id)
            if one.counts:
                current[person.id] = person.id, one.number
            elif one.voided or person.id == review.reference:
                continue
            elif one.has_vote and id_ in standard and not any(s.after_feedback for s in one.work):
                earlier[id_] = person.id, one.number
            else:
                earlier[id_ := f"{person.id}-{one.number}"] = person.id, one.number
                raters.append(Rater(id_, f"{person.name} (attempt {one.number})"))
                submissions += (replace(submission, rater=id_) for submission in one.work)
                off_panel.add(id_)
    if not earlier:
        return [(review, current)]
    # A voter's earlier work is a rater like any other there, with an outcome and findings.
    ids = {id_: f"{person}-voting" for id_, person in review.earlier_votes.items()}
    contents = replace(
        contents,
        raters=tuple(raters),
        submissions=tuple(replace(s, after_feedback=False) for s in submissions),
        settings=replace(contents.settings, off_panel=frozenset(off_panel)),
        set_aside=(),
        setup=Setup(),
        sign_offs=(),
    )
    other = Review(review.store, replace(review.revision, contents=with_rater_ids(contents, ids)))
    return [(review, current), (other, {ids.get(id_, id_): own for id_, own in earlier.items()})]

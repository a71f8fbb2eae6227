"""Making and undoing the lead's decisions about which events are in a population.

`flowqa.review.adjudicated_calls` works out what the decisions add up to.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from flowqa.agreement.arrays import Ints
from flowqa.core import bits
from flowqa.core.errors import InputError, NotFound
from flowqa.core.events import Events
from flowqa.core.history import has_retried, histories
from flowqa.core.model import Call, Contents, Decision, new_id
from flowqa.core.strategy import Axis, Polygon
from flowqa.edits.change import Change
from flowqa.gating.columns import Columns
from flowqa.gating.engine import inside
from flowqa.review import Review
from flowqa.store import Store
from flowqa.verdicts.adjudicated import describe_decision

Vertices = Sequence[tuple[float, float]]
_WAS_REFERENCE = "The reference until the adjudicated result became the standard"


def pick_gate(
    review: Review,
    rater: str,
    population: str | None = None,
    sample: str | None = None,
    *,
    author: str,
    comment: str,
) -> Change:
    """Take a rater's call for one population or, with none, for all of them."""
    rater = review.rater(rater).id
    population = population and review.population(population).id
    sample = sample and review.sample(sample).id
    if not any(e.scored and e.rater == rater for e in review.entries(sample, population)):
        raise InputError(f"{review.name(rater)} has no usable call there. Pick another rater.")
    if has_retried(histories(review.contents)[rater]) and rater != review.reference:
        # A decision follows its rater's latest work, so their next attempt would move the result.
        raise InputError(
            f"{review.name(rater)} sent this after feedback, so it cannot be part of the standard. "
            "Take a gate from before feedback, or draw it in the editor."
        )
    kind = "gate" if population else "reference"
    return decide(review, kind, author, comment, rater=rater, population=population, sample=sample)


def keeping_reference(review: Review, author: str) -> Contents:
    """The run with a first decision that takes all the gates of its reference, if it has one.

    The adjudicated result starts from the reference. This keeps it so once that result becomes the
    standard in their place.
    """
    made, rater = review.contents.decisions, review.reference
    if not rater or any((d.kind, d.rater, d.sample) == ("reference", rater, None) for d in made):
        return review.contents
    *_, first = decide(review, "reference", author, _WAS_REFERENCE, rater=rater).contents.decisions
    return replace(review.contents, decisions=(first, *made))


def caught(
    review: Review, sample: str, population: str, axes: Sequence[str], vertices: Vertices
) -> Ints:
    """The rows of the disputed events inside a lasso drawn on the 0-to-1 display."""
    rows = bits.rows(review.disputed(sample, population))
    if len(vertices) < 3 or not len(rows):
        return rows[:0]
    points = Events.of(review.values(sample, axes, rows), ["x", "y"])
    return rows[inside(Polygon((Axis("x"), Axis("y")), tuple(vertices)), Columns(points))]


def rule_on(
    store: Store,
    review: Review,
    kind: Literal["include", "exclude"],
    sample: str,
    population: str,
    rows: Ints,
    *,
    author: str,
    comment: str,
) -> Change:
    """Put those events in the population, or out of it and of all below it."""
    if not len(rows):
        raise InputError("The lasso holds no disputed event. Draw it around some coloured ones.")
    mask = np.zeros(review.sample(sample).events or 0, np.bool_)
    mask[rows] = True
    gating = new_id()
    store.calls.put({gating: [Call((kind,), int(mask.sum()), None, bits.pack(mask))]})
    return decide(
        review, kind, author, comment, sample=sample, population=population, gating=gating
    )


def undo(review: Review, decision: str) -> Change:
    """Take one decision back. Earlier revisions and the record keep it."""
    decisions = review.contents.decisions
    undone = next((d for d in decisions if d.id == decision), None)
    if undone is None:
        raise NotFound("That decision was not found in this revision.")
    contents = replace(review.contents, decisions=tuple(d for d in decisions if d != undone))
    return Change(contents, "decided", f"Undid: {describe_decision(review, undone)}")


def need_reason(comment: str) -> None:
    """Raises `InputError` if a decision's comment is blank."""
    if not comment.strip():
        raise InputError("Say why in the comment: it is kept with the decision.")


def decide(review: Review, kind: Any, author: str, comment: str, **about: Any) -> Change:
    """Add a decision to the run. `about` are the other fields of `Decision`."""
    need_reason(comment)
    decision = Decision(new_id(), kind, author, datetime.now(UTC), comment.strip(), **about)
    contents = replace(review.contents, decisions=(*review.contents.decisions, decision))
    return Change(contents, "decided", f"{describe_decision(review, decision)}. {decision.comment}")

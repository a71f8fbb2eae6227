"""The lead's changes to the panel and to the standard by which a run is scored."""

from collections.abc import Sequence
from typing import Any, get_args

from msgspec.structs import asdict, replace

from flowqa.core.errors import InputError
from flowqa.core.history import person_id
from flowqa.core.model import Rule, Settings
from flowqa.core.phrasing import counted
from flowqa.edits.adjudication import keeping_reference
from flowqa.edits.change import Change, Unchanged
from flowqa.review import MatchedCall, Review

RULES: dict[Rule, str] = {
    "majority": "Majority",
    "unanimous": "Unanimous",
    "threshold": "A share of the panel",
    "staple": "A weighted vote",
    "reference": "One reference rater",
    "adjudicated": "The adjudicated result",
}


def change_settings(
    review: Review,
    *,
    author: str,
    panel: Sequence[str] | None = None,
    reference: str | None = None,
    accept: Sequence[MatchedCall] = (),
    **values: Any,
) -> Change:
    """A change of the panel, the standard or the MFI patterns; `criteria` changes the limits.

    `values` are fields of `Settings`; None leaves one as it is. Raters are names or ids.
    """
    old = review.settings
    values = {name: value for name, value in values.items() if value is not None}
    if panel is not None:
        voters = [review.rater(name) for name in panel]
        if not voters or any(rater.kind != "expert" for rater in voters):
            raise InputError("The panel needs at least one expert, and algorithms never vote.")
        if frozen := next((rater for rater in voters if rater.frozen), None):
            raise InputError(f"{frozen.name} is the frozen standard, and never votes.")
        experts = {person_id(rater.id) for rater in review.experts}
        waiting = old.off_panel & {person.id for person in review.people} - experts
        values["off_panel"] = waiting | experts - {person_id(rater.id) for rater in voters}
    if reference is not None:
        values = {"rule": "reference", **values, "reference": review.rater(reference).id}
    elif "threshold" in values:
        values.setdefault("rule", "threshold")
    new = replace(old, accepted=old.accepted | {entry.key for entry in accept}, **values)
    _check(old, new)
    is_frozen = review.reference and review.rater(review.reference).frozen
    if is_frozen and (new.rule, new.reference) != (old.rule, old.reference):
        raise InputError(
            f"This run is graded against {review.name(str(old.reference))}, which is frozen. For "
            "another standard, start the next round on new samples, and upload these files to it."
        )
    changed = [name for name, value in asdict(new).items() if value != getattr(old, name)]
    if not changed:
        raise Unchanged
    message = "; ".join(_describe(review, new, name) for name in changed)
    contents = keeping_reference(review, author) if new.rule == "adjudicated" else review.contents
    return Change(replace(contents, settings=new), "changed", message[0].upper() + message[1:])


def _check(old: Settings, new: Settings) -> None:
    if new.rule not in get_args(Rule):
        raise InputError(f"There is no rule {new.rule!r}. The rules are: {', '.join(RULES)}.")
    if new.rule == "reference" and new.reference is None:
        raise InputError("That rule needs a reference rater. Name one.")
    if new.reference != old.reference and new.rule != "reference":
        raise InputError(f'A reference is a standard of its own: leave out the rule "{new.rule}".')
    if not 0.01 <= new.threshold <= 1:
        raise InputError("The threshold must be from 0.01 to 1.")


def _describe(review: Review, new: Settings, name: str) -> str:
    match name:
        case "off_panel":
            left = [review.name(rater) for rater in review.experts if rater.id in new.off_panel]
            return f"off the panel: {', '.join(left) or 'nobody'}"
        case "rule":
            return f"standard: {RULES[new.rule].lower()}"
        case "reference":
            return f"reference rater: {review.name(str(new.reference))}"
        case "accepted":
            return "accepted " + counted(
                len(new.accepted - review.settings.accepted), "recomputed count"
            )
        case "channels":
            return "changed the channels of an MFI pattern"
    return f"{name.replace('_', ' ')}: {getattr(new, name)}"

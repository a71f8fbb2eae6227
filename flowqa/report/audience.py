"""What a report may say, given whom it is for."""

from dataclasses import dataclass

import pandas as pd
from msgspec.structs import replace

from flowqa.model import Rater, SignOff, Upload, new_id
from flowqa.review import Review
from flowqa.review.hiding import hidden_ids, hide_names, scrubber


@dataclass(frozen=True)
class Audience:
    review: Review
    """With the names hidden that must be."""
    rater: Rater | None
    anonymous: bool
    files: list[Upload]
    sign_offs: list[SignOff]
    trends: pd.DataFrame | None


def audience(
    review: Review, rater: str | None, anonymise: bool, trends: pd.DataFrame | None = None
) -> Audience:
    """One rater's report never names the others. `trends` is from `flowqa.history`."""
    contents = review.contents
    if not rater and not anonymise:
        return Audience(
            review, None, False, list(contents.uploads), list(contents.sign_offs), trends
        )
    own, seed = review.rater(rater).id if rater else None, new_id()
    hidden, ids = hide_names(review, own, seed), hidden_ids(contents, own, seed)
    files = [Upload(sample.name, sample.file) for sample in hidden.samples if sample.file]
    scrub = scrubber(review, own)
    sent = (upload for s in contents.submissions if s.rater == own for upload in s.uploads)
    files += [replace(upload, name=scrub(upload.name)) for upload in sent]
    # A note to the whole panel may name anyone.
    signed = [
        replace(s, corrective_action=scrub(s.corrective_action) if s.rater else "")
        for s in contents.sign_offs
        if s.rater in (None, own)
    ]
    if trends is not None and len(trends):
        rounds = trends["run_id"].factorize()[0] + 1
        trends = trends.assign(
            run=[f"Round {number}" for number in rounds],
            rater_id=[ids.get(id_, id_) for id_ in trends["rater_id"]],
        )
    return Audience(hidden, hidden.rater(own) if own else None, True, files, signed, trends)

"""The lead's decisions, and the counts that they lead to."""

import numpy as np
import pandas as pd

from flowqa.agreement.consensus import whole_panel
from flowqa.agreement.scores import stacked_consensus
from flowqa.core.model import Rule
from flowqa.review import Review
from flowqa.review.poll_stacks import poll_stacks, with_standard
from flowqa.review.review import no_consensus
from flowqa.tables.frames import PLACE, from_columns
from flowqa.tables.table import table
from flowqa.verdicts.adjudicated import describe_decision

_RULES: tuple[Rule, ...] = ("adjudicated", "majority")


@table("The lead's decisions in force, in order: who, when, what and why.")
def decisions(review: Review) -> pd.DataFrame:
    rows = [
        (f"{d.time:%Y-%m-%d %H:%M} UTC", d.author, describe_decision(review, d), d.comment, d.id)
        for d in review.contents.decisions
    ]
    columns = ["time", "author", "decision", "comment", "decision_id"]
    return pd.DataFrame(rows, columns=columns, dtype="str")


@table("Each population's count in the adjudicated result, beside the majority's.")
def adjudicated(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    places = review.places(sample, population)
    counts = np.full((2, len(places)), np.nan)
    for every in poll_stacks(review, sample, population) if review.has_calls else ():
        for out, rule in zip(counts, _RULES, strict=True):
            for polls, panel, _ in with_standard(review, every, rule):
                if not no_consensus(panel):
                    truth = stacked_consensus(whole_panel, polls.votes, panel)
                    inside = truth.assessed & (truth.share[..., 0] >= 0.5)
                    out[polls.places] = (polls.votes.events * inside).sum(axis=1)
    keys = np.array(places, object).reshape(-1, 2).T
    return from_columns(review, [*keys, *counts], PLACE, {"count": int, "majority_count": int})

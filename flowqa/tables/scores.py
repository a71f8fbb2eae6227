"""The panel's event classes, and each rater's scores against the consensus."""

from collections.abc import Sequence
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from flowqa.agreement.classes import classify, spoilers
from flowqa.agreement.consensus import Panel
from flowqa.agreement.scores import score
from flowqa.core.phrasing import listed
from flowqa.review import Review
from flowqa.review.poll_stacks import PollStack, poll_stacks, with_standard
from flowqa.review.review import NO_PANEL, no_consensus
from flowqa.tables.frames import CALL, frame
from flowqa.tables.stack_rows import Measured, Texts, call_rows, poll_rows
from flowqa.tables.table import table

Row = Sequence[Any]
_FAIR = (
    "match_ratio", "f1", "empty_match_ratio", "precision", "recall", "jaccard",
    "overlap", "called", "expected", "coverage",
)  # fmt: skip
_SCORES = (*_FAIR, *(f"{name}_whole_panel" for name in _FAIR[:3]))
_CLASSES = ("unanimous_in", "unanimous_out", "outlier", "difficult", "ties")
_ONE_EXPERT = "One expert cannot dispute anything."
_FEW_EXPERTS = "With three experts or fewer no event can be difficult: that takes two a side."


@table("How many events the panel agrees on, and how many one expert or several dispute.")
def disputes(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    measured = map(partial(_disputes, review), poll_stacks(review, sample, population))
    columns: dict[str, type] = dict.fromkeys((*_CLASSES, "unassessed", "experts"), int)
    return poll_rows(review, sample, population, columns, measured)


@table("Each rater's F1 and match ratio against the panel without them, and with the whole panel.")
def scores(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    stacks = poll_stacks(review, sample, population)
    measured = (_scores(*part) for polls in stacks for part in with_standard(review, polls))
    return _in_order(call_rows(review, sample, population, _SCORES, measured))


def no_scores(review: Review) -> pd.DataFrame:
    """The columns of `scores` with no rows, for a run that has counts only."""
    return _in_order(frame(review, [], CALL, **dict.fromkeys(_SCORES, float), why=str))


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    rows.insert(4, "match_ratio_whole_panel", rows.pop("match_ratio_whole_panel"))
    return rows


def emptied_by(review: Review, polls: PollStack, side: bool, *, unanimous: bool = False) -> Texts:
    """For each poll, a sentence naming any expert who alone leaves a side no agreed events."""
    found = spoilers(polls.votes, polls.experts, side, unanimous=unanimous)
    names = np.array([review.name(rater) for rater in polls.raters], object)[polls.experts]
    sentences = np.full(len(found), "", object)
    for at in np.flatnonzero(found.any(axis=1)).tolist():
        sentences[at] = f" There would be some without {listed(names[found[at]].tolist(), 'or')}."
    return sentences


def _disputes(review: Review, polls: PollStack) -> Measured:
    experts, classes = len(polls.experts), classify(polls.votes, polls.experts)
    chosen = [*(getattr(classes, name) for name in _CLASSES), ~classes.assessed]
    sizes = np.vecdot(np.array(chosen, np.float64), polls.votes.events)
    if not experts:
        return Measured(polls.places, [*np.nan * sizes, 0], NO_PANEL)
    few = _ONE_EXPERT if experts == 1 else _FEW_EXPERTS if experts <= 3 else ""
    why = np.full(len(polls.places), few, object)
    for word, side, size in (("out", False, sizes[1]), ("in", True, sizes[0])):
        if not size.all():
            who = emptied_by(review, polls, side, unanimous=True)
            for at in np.flatnonzero(who).tolist():
                why[at] = f"No event is unanimously {word}.{who[at]} {why[at]}".strip()
    return Measured(polls.places, [*sizes, experts], why)


def _scores(polls: PollStack, panel: Panel, reference: str | None) -> Measured:
    if lacking := no_consensus(panel):
        return Measured(polls.calls, [np.nan] * len(_SCORES), lacking)
    fair, whole = score(polls.votes, panel)
    columns = [getattr(fair, name) for name in _FAIR] + [getattr(whole, name) for name in _FAIR[:3]]
    raters = polls.raters
    values, why = np.array(columns)[..., : len(raters)], np.full(polls.calls.shape, "", object)
    undefined = np.isnan(values).any(axis=0).nonzero()
    causes = fair.coverage, fair.called, fair.expected, fair.match_ratio + whole.match_ratio
    why[undefined] = list(map(_why, *(cause[undefined].tolist() for cause in causes)))
    if reference and reference in raters:
        at = raters.index(reference)
        values[: len(_FAIR), :, at], why[:, at] = np.nan, "This rater's gate is the standard."
    return Measured(polls.calls, list(values), why)


def _why(coverage: float, called: float, expected: float, match_ratios: float) -> str:
    if isnan(coverage):
        return "This is the only expert on the panel here, so there is nobody to compare with."
    if not coverage:
        return "No event was assessed by both this rater and the whole panel."
    if isnan(match_ratios):
        return "The panel is tied on every event, so no event has any weight in the match ratio."
    if not called and not expected:
        return "Both this gate and the consensus are empty, so F1 is undefined."
    if not called:
        return "This gate is empty, so precision is undefined."
    return "The consensus is empty, so recall is undefined."

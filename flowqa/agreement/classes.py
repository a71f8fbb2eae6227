"""Event classes: how far a panel agrees on each vote pattern."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from flowqa.agreement.votes import Columns, Votes
from flowqa.core.bits import Mask

LARGE_PANEL = 10
"""Above this many experts hardly any event near a gate is unanimous, so the classes loosen."""

EventClass = Literal[
    "unanimous_in", "unanimous_out", "outlier", "difficult", "disputed", "ties",
    "reference_in", "reference_out", "assessed",
]  # fmt: skip


@dataclass(frozen=True)
class EventClasses:
    """Which vote patterns are in each class of event.

    `assessed` are those that the whole panel saw, and `unanimous_in`, `unanimous_out`, `outlier`
    and `difficult` divide them up. `disputed` is the last two together.
    """

    unanimous_in: Mask
    unanimous_out: Mask
    outlier: Mask
    difficult: Mask
    disputed: Mask
    ties: Mask
    reference_in: Mask
    """What MFI patterns and training take as surely in: unanimous, or 90% of a large panel."""
    reference_out: Mask
    assessed: Mask


def reference_votes(experts: int) -> int:
    """How many experts must agree for an event to count as surely in, or surely out."""
    return experts if experts <= LARGE_PANEL else -(-9 * experts // 10)


def difficult_minority(experts: int) -> int:
    """The smallest minority that makes an event difficult."""
    return 2 if experts <= LARGE_PANEL else -(-experts // 5)


def classify(votes: Votes, panel: Columns) -> EventClasses:
    """Sort vote patterns by the size of the minority among the `panel`'s columns.

    With no minority an event is unanimous. It is difficult where the minority reaches
    `difficult_minority`, and an outlier in between. With an empty panel every class is empty.
    """
    experts = len(panel)
    assessed = votes.seen_by(panel) & (experts > 0)
    ins = votes.inside[..., panel].sum(axis=-1)
    minority = np.minimum(ins, experts - ins)
    disputed = assessed & (minority > 0)
    difficult = assessed & (minority >= difficult_minority(experts))
    return EventClasses(
        unanimous_in=assessed & (ins == experts),
        unanimous_out=assessed & (ins == 0),
        outlier=disputed & ~difficult,
        difficult=difficult,
        disputed=disputed,
        ties=assessed & (2 * ins == experts),
        reference_in=assessed & (ins >= reference_votes(experts)),
        reference_out=assessed & (experts - ins >= reference_votes(experts)),
        assessed=assessed,
    )


def spoilers(votes: Votes, panel: Columns, side: bool, *, unanimous: bool = False) -> Mask:
    """For each of the `panel`, whether some event would be surely in, or out, without that expert.

    `side` is True for in. "Surely" means `reference_votes`, or everyone if `unanimous`. It is true
    of nobody if the whole panel already has such an event.
    """
    experts = len(panel)
    needed, needed_without = (
        (experts, experts - 1)
        if unanimous
        else (reference_votes(experts), reference_votes(experts - 1))
    )
    counted = (votes.seen_by(panel) & (votes.events > 0) & (experts > 1))[..., None]
    agree = votes.inside[..., panel] == side
    total = agree.sum(axis=-1, keepdims=True)
    enough_without = counted & np.where(agree, total > needed_without, total >= needed_without)
    return np.asarray(enough_without.any(axis=-2) & ~(counted & (total >= needed)).any(axis=-2))

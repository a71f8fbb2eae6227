"""MFI patterns: each rater's disputed events against those that the panel agrees on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats
from flowqa.agreement.classes import classify
from flowqa.agreement.mfi import Side, chance_band, mean_side
from flowqa.core.bits import Mask
from flowqa.core.errors import Unavailable
from flowqa.review import Review
from flowqa.review.disputed_events import Disputed, disputed_class, stack_events
from flowqa.review.disputed_medians import Medians, medians
from flowqa.review.poll_stacks import PollStack, poll_stacks
from flowqa.review.review import NO_EVENTS, NO_PANEL
from flowqa.store.files import damaged
from flowqa.tables.frames import CALL, extend
from flowqa.tables.scores import emptied_by
from flowqa.tables.stack_rows import Measured, Texts, call_rows
from flowqa.tables.table import table

_DISTANCES = ("distance_in", "distance_out", "distance")
_ROBUST = ("median", "spread")
_PARTS = ("rater", "reference", "difference")

Sides = tuple[Side, Side]
"""In, and out."""


@dataclass(frozen=True)
class _Stack:
    """The mean patterns of polls that are measured together. Arrays begin with `[poll]`.

    They cover all of a sample's channels. Those that a poll does not use are 0 on both sides of
    every difference.
    """

    polls: PollStack
    channels: Sequence[tuple[str, ...]]
    """Each poll's channels that are used."""
    used: Mask
    """[poll, channel]"""
    sides: Sides
    whys: Texts
    """[poll, rater]: why a distance is undefined."""

    def distances(self, sides: Sides) -> list[Floats]:
        """The columns `_DISTANCES`, each as `[poll, rater]`."""
        known = self.used.any(axis=1, keepdims=True)
        inside, outside = (np.where(known, side.distance, np.nan) for side in sides)
        return [inside, outside, inside + outside]


@table("How far each rater's disputed events lie from the agreed ones, by mean; smaller is better.")
def patterns(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    def columns(stack: _Stack) -> list[Floats]:
        return [*stack.distances(stack.sides), *(side.events for side in stack.sides)]

    names = (*_DISTANCES, "disputed_in", "disputed_out")
    rows = _per_call(review, sample, population, names, columns)
    return rows.astype({"disputed_in": "Int64", "disputed_out": "Int64"})


@table("MFI pattern distances by median and by spread (1.4826 x MAD). It reads the events.")
def robust_patterns(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    measured = medians(review, sample, population)

    def columns(stack: _Stack) -> list[Floats]:
        return [one for sides in _robust(measured, stack) for one in stack.distances(sides)]

    names = tuple(f"{form}_{name}" for form in _ROBUST for name in _DISTANCES)
    return _per_call(review, sample, population, names, columns)


@table("Each MFI distance beside the central 95% that dealing the disputed events at random gives.")
def chance(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    means: dict[tuple[str, str], tuple[_Stack, int]] = {}

    def distance(stack: _Stack) -> list[Floats]:
        means.update((key, (stack, at)) for at, key in enumerate(stack.polls.keys))
        return stack.distances(stack.sides)[2:]

    rows = _per_call(review, sample, population, ("distance",), distance)
    bands = np.full((len(rows), 2), np.nan)
    for events in stack_events(review, sample, population, agreed=False):
        for one in events.populations:
            disputed = events.disputed(one)
            for row in np.flatnonzero(disputed.sizes > 1).tolist():
                stack, at = means[events.stack.samples[row], one]
                bands[stack.polls.calls[at]] = _bands(disputed, row, stack, at)
    rows.insert(len(CALL) + 1, "chance_low", bands[:, 0])
    rows.insert(len(CALL) + 2, "chance_high", bands[:, 1])
    return rows


@table("The means behind each MFI distance, channel by channel, on the 0-to-1 display scale.")
def mfi(review: Review, sample: str | None = None, population: str | None = None) -> pd.DataFrame:
    return _by_channel(review, sample, population, ("mean",), lambda stack: [stack.sides])


@table("The medians and spreads behind each robust MFI distance, channel by channel.")
def robust_mfi(
    review: Review, sample: str | None = None, population: str | None = None
) -> pd.DataFrame:
    measured = medians(review, sample, population)
    return _by_channel(review, sample, population, _ROBUST, partial(_robust, measured))


def _per_call(
    review: Review,
    sample: str | None,
    population: str | None,
    names: tuple[str, ...],
    columns: Callable[[_Stack], list[Floats]],
) -> pd.DataFrame:
    """A row for each call, with the `columns` of each stack that has MFI patterns."""

    def measure(polls: PollStack) -> Measured:
        if why := _impossible(review, polls):
            return Measured(polls.calls, [np.nan] * len(names), why)
        stack = _means(review, polls)
        return Measured(polls.calls, columns(stack), stack.whys)

    if review.has_calls and not review.has_events:
        raise Unavailable(NO_EVENTS)
    measured = map(measure, poll_stacks(review, sample, population))
    return call_rows(review, sample, population, names, measured)


def _impossible(review: Review, polls: PollStack) -> str:
    """Why there is no MFI pattern here, or nothing.

    A damaged file is an error instead, or averages over samples would leave it out unseen.
    """
    if polls.votes.sums is not None:
        return "" if len(polls.experts) else NO_PANEL
    for sample in (review.sample(id_) for id_, _ in polls.keys):
        if sample.file and sample.display:
            raise damaged(f"the events of {sample.name}")
    return NO_EVENTS


def _means(review: Review, polls: PollStack) -> _Stack:
    assert polls.votes.sums is not None
    known = {sample: review.display(sample).channels for sample in dict(polls.keys)}
    channels = list(starmap(review.channels, polls.keys))
    flags = cache(lambda every, own: [name in own for name in every])
    used = np.array(
        [flags(known[s], own) for (s, _), own in zip(polls.keys, channels, strict=True)]
    )
    votes = replace(polls.votes, sums=polls.votes.sums * used[:, None])
    classes, every = classify(votes, polls.experts), list(range(used.shape[1]))
    disputed = getattr(classes, disputed_class(review))
    sides = (
        mean_side(votes, every, disputed, classes.reference_in, True),
        mean_side(votes, every, disputed, classes.reference_out, False),
    )
    return _Stack(polls, channels, used, sides, _whys(review, polls, used, sides))


def _robust(measured: Medians, stack: _Stack) -> list[Sides]:
    """The stack's patterns by median and by spread."""
    each = np.concatenate([measured[key] for key in stack.polls.keys], axis=-1)
    values = np.zeros((*each.shape[:3], *stack.used.shape))
    values[..., stack.used] = each

    def side(at: int, form: int) -> Side:
        groups = values[at, form]
        return Side(groups[0], groups[1:].swapaxes(0, 1), stack.sides[at].events)

    return [(side(0, form), side(1, form)) for form in range(len(_ROBUST))]


def _whys(review: Review, polls: PollStack, used: Mask, sides: Sides) -> Texts:
    """[poll, rater]: why each distance is undefined, if it is."""
    word, shared = disputed_class(review), np.full(len(used), "", object)
    for name, side in (("out", sides[1]), ("in", sides[0])):
        if (lacking := np.isnan(side.reference[:, 0])).any():
            who = emptied_by(review, polls, name == "in")[lacking]
            shared[lacking] = f"The panel agrees on no on-scale event as {name}." + who
    shared[~used.any(axis=1)] = "The sample has no channel but time."
    cases = (
        "",
        f"This rater called no {word} event in.",
        f"This rater called no {word} event out.",
        f"There are no {word} events on scale.",
    )
    which, distinct = pd.factorize(shared)
    texts = np.array([[f"{one} {case}".strip() for case in cases] for one in distinct], object)
    return texts[which[:, None], (sides[0].events == 0) + 2 * (sides[1].events == 0)]


def _bands(disputed: Disputed, row: int, stack: _Stack, at: int) -> Floats:
    """[rater, (low, high)] for the sample in that `row` of the events, which is the poll `at`."""
    size, (inside, outside), used = disputed.sizes[row], stack.sides, stack.used[at]
    values, seen = disputed.values[:, row, :size].T, disputed.seen[:, row, :size]
    called_in, references = (
        inside.events[at],
        (inside.reference[at, used], outside.reference[at, used]),
    )
    band = chance_band(values, called_in, *references)
    # A rater who saw only some events is dealt only those.
    for rater in np.flatnonzero(~seen.all(axis=1)).tolist():
        [band[rater]] = chance_band(values[seen[rater]], called_in[[rater]], *references)
    return band


def _by_channel(
    review: Review,
    sample: str | None,
    population: str | None,
    forms: Sequence[str],
    sides_of: Callable[[_Stack], list[Sides]],
) -> pd.DataFrame:
    """A row for each poll, form, rater and used channel. `sides_of` gives each form's patterns."""
    channels: dict[str, int] = {}
    positions, numbers = [np.empty((4, 0), np.intp)], [np.empty((6, 0))]

    def add_rows(stack: _Stack) -> list[Floats]:
        codes = np.zeros(stack.used.shape, np.intp)
        codes[stack.used] = [
            channels.setdefault(name, len(channels)) for own in stack.channels for name in own
        ]
        shape = len(codes), len(forms), len(stack.polls.raters), stack.used.shape[-1]
        rows = np.broadcast_to(stack.used[:, None, None], shape)
        poll, form, rater, channel = np.nonzero(rows)
        place, call = stack.polls.places[poll], stack.polls.calls[poll, rater]
        positions.append(np.array([place, call, form, codes[poll, channel]]))
        columns = []
        for sides in zip(*sides_of(stack), strict=True):
            own = np.stack([side.raters for side in sides], axis=1)[rows]
            reference = np.array([side.reference for side in sides])[form, poll, channel]
            columns += [own, reference, np.abs(own - reference)]
        numbers.append(np.array(columns))
        return []

    calls = _per_call(review, sample, population, (), add_rows)
    place, *rest = np.concatenate(positions, axis=1)
    order = np.argsort(place, kind="stable")
    call, form, channel = (column[order] for column in rest)
    calls = calls.take(call).reset_index(drop=True)
    names = (f"{part}_{side}" for side in ("in", "out") for part in _PARTS)
    return extend(
        calls,
        CALL,
        form=pd.array(forms, "str").take(form),
        channel=pd.array(list(channels), "str").take(channel),
        **dict(zip(names, np.concatenate(numbers, axis=1).take(order, axis=1), strict=True)),
        why=calls["why"],
    )

"""Turn a rater's numbered clusters into the run's populations, by overlap with the others."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from flowqa.formats.clusters import (
    ClusterMatch,
    Overlaps,
    count_overlaps,
    join_clusters,
    match_overlaps,
)
from flowqa.formats.tabular import Labels
from flowqa.intake.batches import Batch
from flowqa.intake.calling import Opened, gating_id
from flowqa.intake.choices import Notice
from flowqa.intake.pieces import Desk
from flowqa.intake.samples import Slot
from flowqa.model import Call, Contents, Names, Submission
from flowqa.store.calls import pack

_MOST_REFERENCES = 7
_FEW_SAMPLES = 4
_STEADY = 0.05
"""The F1 that one matching for all samples may lose, for numbers to mean the same in each."""

Matches = dict[Names, ClusterMatch]


def joined(
    desk: Desk, batch: Batch, contents: Contents, rater: str | None
) -> dict[str, str] | None:
    """The batch's gatings under the run's paths; None where its numbers should stay as they are."""
    experts = {one.id for one in contents.raters if one.kind == "expert"}
    others = [s for s in contents.submissions if s.rater != rater and not s.repeat]
    others = [s for s in others if s.rater in experts] or others
    slots = [slot for slot in batch.jobs if slot.id in batch.gatings]

    def labels(slot: Slot) -> Labels:
        opened = Opened(desk.store.files, slot.main, desk.choices.first_event)
        return opened.labels(batch.jobs[slot][0])

    @cache
    def overlaps(slot: Slot) -> Overlaps:
        return count_overlaps(labels(slot), _references(desk, slot, others, contents))

    if _same_codes(match_overlaps(map(overlaps, slots[:: len(slots) // _FEW_SAMPLES + 1]))):
        return None
    pooled = match_overlaps(map(overlaps, slots))
    if not pooled or _same_codes(pooled):
        return None
    each = {slot: match_overlaps([overlaps(slot)]) for slot in slots}
    steady = _fit(pooled) >= np.mean([_fit(own) for own in each.values() if own]) - _STEADY
    gatings, packs = {}, {}
    for slot in slots:
        if matches := pooled if steady else each[slot]:
            packed = pack(join_clusters(labels(slot), matches), desk.store.files)
            gatings[slot.id] = gating_id(packed)
            packs[gatings[slot.id]] = packed
    desk.store.calls.put(packs)
    text = (
        f"{batch.rater} numbers its clusters. They were matched to populations by overlap with "
        f"the other raters, {'over all samples' if steady else 'sample by sample'}, so its scores "
        "are optimistic, and it counts as an algorithm unless you say otherwise."
    )
    desk.notices.append(Notice("note", str(next(iter(batch.readings)).name), text))
    return gatings


def _references(
    desk: Desk, slot: Slot, others: list[Submission], contents: Contents
) -> Iterator[Call]:
    paths = {population.id: population.path for population in contents.populations}
    chosen = [s for s in others if slot.id in s.gatings][:_MOST_REFERENCES]
    infos = desk.store.calls.infos(s.gatings[slot.id] for s in chosen)
    wanted = [
        (paths[dict(submission.matches)[info.path]], (submission.gatings[slot.id], at))
        for submission in chosen
        for at, info in enumerate(infos[submission.gatings[slot.id]])
        if info.has_bits
    ]
    found = desk.store.calls.bits([ref for _, ref in wanted])
    for (path, _), (inside, assessed) in zip(wanted, found, strict=True):
        yield Call(path, None, None, inside, assessed)


def _fit(matches: Matches) -> float:
    return sum(match.f1 for match in matches.values()) / len(matches)


def _same_codes(matches: Matches) -> bool:
    """Whether the rater uses the others' own numbers, and so needs no fitting."""
    found = [(path, match.clusters) for path, match in matches.items() if match.clusters]
    return bool(found) and 4 * sum(path[-1:] == own for path, own in found) >= 3 * len(found)

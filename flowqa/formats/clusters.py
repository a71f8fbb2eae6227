"""Numbered clusters, joined into the populations that they overlap."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from flowqa import bits
from flowqa.bits import Bits
from flowqa.formats.tabular import Labels
from flowqa.model import Call, Names


@dataclass(frozen=True)
class ClusterMatch:
    clusters: tuple[str, ...]
    f1: float
    """Of those clusters together against the population."""


Overlaps = dict[Names, dict[str, NDArray[np.int64]]]
"""For each population and cluster: the cluster's events in the population, and all that it has."""


def match_clusters(samples: Iterable[tuple[Labels, Iterable[Call]]]) -> dict[Names, ClusterMatch]:
    """For each population, the clusters that have most of their events in it.

    Each pair is a sample's clusters, after `label_calls.place`, and its reference calls. Give
    several only where a number means the same cluster in all. The match is fitted to the
    reference, so scores against that same reference are optimistic.
    """
    return match_overlaps(count_overlaps(labels, calls) for labels, calls in samples)


def count_overlaps(labels: Labels, calls: Iterable[Call]) -> Overlaps:
    """Summed over the calls that share a path."""
    clusters = _clusters(labels)
    sizes = {name: bits.count(cluster) for name, cluster in clusters.items()}
    overlaps: Overlaps = {}
    for call in calls:
        if call.inside is not None:
            tally = overlaps.setdefault(call.path, {})
            for name, cluster in clusters.items():
                seen = cluster if call.assessed is None else cluster & call.assessed
                size = sizes[name] if call.assessed is None else bits.count(seen)
                tally[name] = tally.get(name, 0) + np.array([bits.count(seen & call.inside), size])
    return overlaps


def match_overlaps(samples: Iterable[Overlaps]) -> dict[Names, ClusterMatch]:
    tallies: Overlaps = {}
    for path, own in chain.from_iterable(overlaps.items() for overlaps in samples):
        tally = tallies.setdefault(path, {})
        tally |= {name: tally.get(name, 0) + counts for name, counts in own.items()}
    matches = {}
    for path, tally in tallies.items():
        chosen = tuple(name for name, (both, size) in tally.items() if 2 * both > size)
        both, size = sum((tally[name] for name in chosen), np.zeros(2))
        population = sum(counts[0] for counts in tally.values())
        matches[path] = ClusterMatch(chosen, float(2 * both / (size + population)) if both else 0.0)
    return matches


def join_clusters(labels: Labels, matches: Mapping[Names, ClusterMatch]) -> list[Call]:
    """A call for each population. One that no cluster found is empty: the algorithm missed it."""
    clusters = _clusters(labels)
    assessed = next((c.assessed for c in (*labels.classes, labels.zero) if c is not None), None)
    joined = {}
    for path, match in matches.items():
        joined[path] = np.zeros((labels.rows + 7) // 8, np.uint8)
        for name in clusters.keys() & set(match.clusters):
            joined[path] |= clusters[name]
    sizes: dict[Names, int] = {path: bits.count(inside) for path, inside in joined.items()}
    sizes[()] = labels.rows if assessed is None else bits.count(assessed)
    return [
        Call(path, sizes[path], sizes.get(path[:-1]), inside, assessed, note=_note(matches[path]))
        for path, inside in joined.items()
    ]


def _note(match: ClusterMatch) -> str:
    names = ", ".join(match.clusters)
    return f"Clusters {names}, matched by overlap." if names else "No cluster lies mostly in it."


def _clusters(labels: Labels) -> dict[str, Bits]:
    return {c.text: c.inside for c in (labels.zero, *labels.classes) if c is not None}

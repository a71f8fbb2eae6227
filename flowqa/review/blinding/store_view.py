"""The store as a share link's Review holds it: no other run, and no gater's own words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

from msgspec.structs import replace

from flowqa.core.errors import Unavailable
from flowqa.core.model import Names, Population, Submission
from flowqa.core.strategy import Boolean, Gate, Reference, Unsupported
from flowqa.store import run_cache
from flowqa.store.bitsets import Place
from flowqa.store.cache import Cache
from flowqa.store.calls import CallInfo, CallRef, Calls
from flowqa.store.readers import CallReader, StoreReader

_NOT_EVALUATED = "This gate could not be evaluated."
_HAS_NOTE = "This call has a note, which is left out where names are hidden."


class ConfinedStore:
    """A `StoreReader` that refuses all but files, calls, colours and the cache."""

    def __init__(self, store: StoreReader, calls: CallReader | None = None) -> None:
        self.folder, self.files, self.calls = store.folder, store.files, calls or store.calls
        self.colours = store.colours

    def cache(self, run: str) -> Cache:
        return run_cache(self.folder, run)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Unavailable("A share link reaches only the results of its own run.")


class DisguisedCalls(Calls):
    """Calls under the run's names for them. Those that match no population are "Gate"."""

    def __init__(
        self,
        store: StoreReader,
        populations: Sequence[Population],
        infos: Mapping[str, Sequence[CallInfo]],
    ) -> None:
        """`infos` has the calls of every stored gating that will be disguised."""
        self._calls, self._infos = store.calls, infos
        self._names = {population.id: population.path[-1] for population in populations}
        self._sources: dict[str, tuple[str, dict[Names, Names]]] = {}
        """For each gating: its stored id, and what each of its own paths becomes."""

    def disguise(self, submission: Submission, key: str) -> Submission:
        """The submission under the run's names, with `key` as its id."""
        listed = (self._infos[gating] for gating in submission.gatings.values())
        matched = dict(submission.matches)
        own = dict.fromkeys([*matched, *(info.path for each in listed for info in each)])
        paths = self._paths(own, matched)
        gatings = {}
        for sample, stored in submission.gatings.items():
            # Ids stay, and so caches still serve, unless two submissions read one gating otherwise.
            clash = stored in self._sources and self._sources[stored][1] != paths
            gatings[sample] = f"{stored}-{key}" if clash else stored
            self._sources[gatings[sample]] = (stored, paths)
        matches = tuple((paths[path], population) for path, population in submission.matches)
        return replace(submission, gatings=gatings, matches=matches)

    def accepted(self, accepted: Iterable[tuple[str, Names]]) -> frozenset[tuple[str, Names]]:
        """`Settings.accepted` in terms of the disguised gatings and paths."""
        return frozenset(
            (gating, paths[path])
            for key, path in accepted
            for gating, (stored, paths) in self._sources.items()
            if key == stored and path in paths
        )

    def infos(self, ids: Iterable[str]) -> dict[str, tuple[CallInfo, ...]]:
        disguised = {}
        for key in ids:
            # What the lead lassoed or redrew is in no submission, and names no population.
            stored, paths = self._sources.get(key, (key, {}))
            infos = self._infos[stored] if paths else self._calls.infos([stored])[stored]
            disguised[key] = tuple([_info(info, paths) for info in infos])
        return disguised

    def gates(self, refs: Sequence[CallRef]) -> list[Gate | None]:
        # A gate that the lead redrew is in no submission, and names no population.
        sources = [self._sources.get(key, (key, {})) for key, _ in refs]
        stored = self._calls.gates([(s[0], at) for s, (_, at) in zip(sources, refs, strict=True)])
        return [gate and _gate(gate, s[1]) for s, gate in zip(sources, stored, strict=True)]

    def places(self, refs: Sequence[CallRef]) -> list[Place]:
        return self._calls.places([(self._sources.get(key, (key,))[0], at) for key, at in refs])

    def _paths(self, own: Iterable[Names], matches: Mapping[Names, str]) -> dict[Names, Names]:
        paths: dict[Names, Names] = {(): ()}
        taken: set[Names] = set()
        for path in dict.fromkeys(p[:depth] for p in own for depth in range(1, len(p) + 1)):
            name = self._names.get(matches.get(path, ""), "Gate")
            new = (*paths[path[:-1]], name)
            while new in taken:
                name = f"{name} {len(taken)}"
                new = (*new[:-1], name)
            paths[path] = new
            taken.add(new)
        return paths


def _info(info: CallInfo, paths: Mapping[Names, Names]) -> CallInfo:
    note = info.note and (_NOT_EVALUATED if info.count is None else _HAS_NOTE)
    return replace(info, path=paths.get(info.path, ("Gate",)), note=note)


def _gate(gate: Gate, paths: Mapping[Names, Names]) -> Gate:
    if isinstance(gate, Reference):
        return replace(gate, path=paths.get(gate.path, ("Gate",)))
    if isinstance(gate, Boolean):
        return replace(gate, inputs=tuple(_gate(part, paths) for part in gate.inputs))
    return replace(gate, reason=_NOT_EVALUATED) if isinstance(gate, Unsupported) else gate

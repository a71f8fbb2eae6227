"""Match a run's submissions to its populations: certain pairs, past choices and present ones."""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from flowqa.core.errors import InputError
from flowqa.core.model import Contents, Names, Pairing, Population, Settings, Submission
from flowqa.core.phrasing import listed
from flowqa.intake.choices import Choices, PathText
from flowqa.intake.populations import carried
from flowqa.intake.populations.align_hierarchies import Alignment, Group
from flowqa.intake.populations.names import meaning, path_meaning
from flowqa.intake.populations.overlaps import Overlaps
from flowqa.intake.populations.run_hierarchy import layout
from flowqa.intake.populations.trees import Member, read_trees
from flowqa.store import Store
from flowqa.store.pairings import Remembered

_MOST_EXPLAINED = 300


@dataclass(frozen=True)
class PopulationMatch:
    """One of a rater's own populations, and the run's that it stands for."""

    rater: str
    own: Names
    population: Names
    evidence: str = ""
    """Why, where the names differ; for a doubtful one, what speaks for the suggestion."""
    suggestion: Names | None = None
    """Another population that it may be. It stands apart until the lead says so."""
    alone: bool = False
    """Whether no other rater has the population, so that it is compared with nothing."""


@dataclass(frozen=True)
class Matching:
    """A run's contents with its populations lined up, and how each rater's came to its place."""

    contents: Contents
    matches: tuple[PopulationMatch, ...]


def match(store: Store, contents: Contents, choices: Choices) -> Matching:
    """Give each path of each submission a population. Nothing is stored.

    Paths that already have one keep it, unless `choices` moves them, their parents or their inputs.
    """
    matcher = _PopulationMatcher(store, contents)
    matcher.carry_over()  # First, so that a choice can name a population as the lead knows it.
    matcher.recall()
    matcher.choose(choices)
    matcher.carry_over()  # Again, for what lies below a population that was paired just now.
    populations = matcher.renamed(choices.population_names)
    paths = {population.id: population.path for population in populations}
    group_of = matcher.alignment.group_of
    submissions = tuple(
        replace(
            s, matches=tuple((p, group_of[m].id) for p, m in matcher.trees[s.id].members.items())
        )
        for s in contents.submissions
    )
    pairings = tuple(Pairing(m.tree.key, m.path, joined) for m, joined in matcher.chosen.items())
    merged = _merged(contents.submissions, submissions, paths)
    contents = replace(
        contents,
        populations=populations,
        set_aside=_set_aside(contents.set_aside, submissions, merged, paths),
        submissions=submissions,
        pairings=pairings,
        settings=_following(contents.settings, merged),
    )
    return Matching(contents, tuple(dict.fromkeys(matcher.matches(paths))))


class _PopulationMatcher:
    """One matching of a run's submissions, from its stored matches to the lead's choices."""

    def __init__(self, store: Store, contents: Contents) -> None:
        names = {sample.id: sample.name for sample in contents.samples}
        raters = {rater.id: rater for rater in contents.raters}
        infos = store.calls.infos(g for s in contents.submissions for g in s.gatings.values())
        self.rater_of = {s.id: raters[s.rater] for s in contents.submissions}
        gatings = {s.id: {names[x]: g for x, g in s.gatings.items()} for s in contents.submissions}
        self.trees = read_trees(gatings, infos, store.calls)
        self.alignment = Alignment(Overlaps(store.calls, infos))
        self.stored = {p.id: Group(p.id, p) for p in contents.populations}
        depths = {None: 0} | {p.id: len(p.path) for p in contents.populations}
        self.tails = {p.id: p.path[depths[p.parent] :] for p in contents.populations}
        self.alignment.groups = dict.fromkeys(self.stored.values())
        for submission in contents.submissions:
            members = self.trees[submission.id].members
            for path, population in submission.matches:
                if path in members and population in self.stored:
                    self.alignment.put(members[path], self.stored[population])
        self.alignment.groups = {group: None for group in self.alignment.groups if group.members}
        self.chosen = {
            self.trees[one.submission].members[one.own]: one.joined
            for one in contents.pairings
            if one.submission in self.trees and one.own in self.trees[one.submission].members
        }
        """The members that the lead placed in this run, and whether each joined others."""
        self.earlier = self._earlier(store.runs.pairings.all())
        self.new = [m for m in self.members() if m not in self.alignment.group_of]
        self.alignment.add(self.new)
        self.carried = [g for g in self.stored.values() if g.stored and g.stored.aliases]
        kept = carried.with_criteria(contents.settings) if contents.submissions else self.stored
        self.awaited = [group for group in self.carried if group.id in kept]
        """The carried populations that stay in the run even while nobody has gated them."""

    def members(self) -> Iterator[Member]:
        """Every population of every submission."""
        return (member for tree in self.trees.values() for member in tree.members.values())

    def carry_over(self) -> None:
        """Put work in the populations that the run took from an earlier round."""
        if not self.carried:
            return
        apart = (member for member, earlier in self.earlier.items() if not earlier.targets)
        settled = {*self.carried, *(self.alignment.group_of[m] for m in (*self.chosen, *apart))}
        free = [group for group in self.alignment.groups if group not in settled]
        self._settle(carried.join(self.alignment, free, self.carried))

    def recall(self) -> None:
        """Repeat what the lead chose before, unless this run speaks against it."""
        recalled = {member: self.earlier[member] for member in self.new if member in self.earlier}
        known = self._by_spelling() if recalled else {}
        moved = []
        for member, earlier in recalled.items():
            before = self.alignment.group_of[member]
            if group := self._repeated(member, earlier, known):
                if group is not before:
                    self.alignment.put(member, group)
                    moved.append(member)
                if self._is_own(member, earlier) and earlier.population in self.stored:
                    self.chosen[member] = bool(earlier.targets)  # The file was replaced.
        self._settle(moved)

    def choose(self, choices: Choices) -> None:
        """Place members as the lead says now."""
        moved = []
        known = self._by_path() if choices.populations else {}
        for (rater, own), target in choices.populations.items():
            if target is not None and not _named(target, known):
                known = self._by_path() | known
            group = None if target is None else known[_one(target, known, "population")]
            apart = Group()
            for member in self._own(rater, choices, own):
                now = self.alignment.group_of[member]
                for displaced in (group or apart).clashes(member):
                    self.alignment.put(displaced, Group())
                    self.chosen.pop(displaced, None)
                    moved.append(displaced)
                if group is not now and (group or sum(1 for _ in now) > 1):
                    self.alignment.put(member, group or apart)
                    moved.append(member)
                self.chosen[member] = group is not None
        self._settle(moved)

    def renamed(self, names: Mapping[PathText, str]) -> tuple[Population, ...]:
        """The run's populations. `names` may give one by the path that it had before any move."""
        populations = self._layout()
        if not all(name.strip() for name in names.values()):
            raise InputError("Each population needs a name.")
        stored = {g.stored.path: g.id for g in self.stored.values() if g.stored}
        by_path = {population.path: population.id for population in populations} | stored
        new = {by_path[_one(old, by_path, "population")]: (name,) for old, name in names.items()}
        return self._layout(new) if new else populations

    def _groups(self) -> dict[str, Group]:
        """By id, the groups that are the run's populations. Carried ones keep their order."""
        gated = self.alignment.groups
        kept = {*gated, *self.awaited}
        return {group.id: group for group in (*self.carried, *gated) if group in kept}

    def _layout(self, names: Mapping[str, Names] | None = None) -> tuple[Population, ...]:
        return layout(self._groups(), self.alignment, self.tails, names)

    def matches(self, paths: Mapping[str, Names]) -> Iterator[PopulationMatch]:
        """What to show the lead about each member. `paths` gives the run's, by id."""
        alignment = self.alignment
        doubts = alignment.doubts()
        known = self._by_spelling() if self.earlier else {}
        unlike = {m for m in self.members() if m.path != paths[alignment.group_of[m].id]}
        explained = unlike if len(unlike) <= _MOST_EXPLAINED else ()
        raters = {g: {self.rater_of[tree.key].id for tree in g.members} for g in alignment.groups}
        for member in self.members():
            group, suggestion = alignment.group_of[member], None
            if member in self.chosen:
                evidence = "your choice"
            elif self._as_chosen_earlier(member, known):
                evidence = "your earlier choice"
            elif member in doubts:
                evidence, suggestion = str(doubts[member][1]), paths[doubts[member][0].id]
            else:
                evidence = alignment.reasons[member]
                evidence = evidence or (alignment.explain(member) if member in explained else "")
            name, alone = self.rater_of[member.tree.key].name, len(raters[group]) == 1
            yield PopulationMatch(name, member.path, paths[group.id], evidence, suggestion, alone)

    def _earlier(self, remembered: list[Remembered]) -> dict[Member, Remembered]:
        """The latest choice about each member's path: for its own rater, or else for anyone."""
        latest = {
            (rater, path_meaning(one.own)): one for one in remembered for rater in (one.rater, "")
        }
        earlier = {}
        for member in self.members() if latest else ():
            meant, rater = path_meaning(member.path), self.rater_of[member.tree.key].id
            if one := latest.get((rater, meant)) or latest.get(("", meant)):
                earlier[member] = one
        return earlier

    def _is_own(self, member: Member, earlier: Remembered) -> bool:
        return earlier.rater == self.rater_of[member.tree.key].id

    def _target(self, earlier: Remembered, known: Mapping[Hashable, Group]) -> Group | None:
        """The group that a remembered pairing led to: by its id, or by any path that it had."""
        if (group := self.stored.get(earlier.population)) in self.alignment.groups:
            return group
        # Last, since that is also where the member would be without the pairing.
        paths = sorted(earlier.targets, key=lambda path: path == earlier.own)
        keys = (key for path in paths for key in (path, path_meaning(path)))
        return next((known[key] for key in keys if key in known), None)

    def _repeated(
        self, member: Member, earlier: Remembered, known: Mapping[Hashable, Group]
    ) -> Group | None:
        """The group to which an earlier choice leads the member; None if it does not hold here."""
        own, now = self._is_own(member, earlier), self.alignment.group_of[member]
        if not earlier.targets:
            alone = all(other is member for other in now)
            return (now if alone else Group()) if own and not member.name.generic else None
        group = self._target(earlier, known)
        if not group or group.clashes(member):
            return None
        if group is now:
            return group
        if member.name.generic or all(meaning(path[-1]).generic for path in earlier.targets):
            evidence = self.alignment.evidence(member, group)  # Numbers change from file to file.
            trusted = own or not member.name.generic
            return group if trusted and evidence and evidence.plausible else None
        # Someone who has both populations shows that they are two.
        distinct = [other for other in now if group.clashes(other)]
        return group if all(own and other.name != member.name for other in distinct) else None

    def _as_chosen_earlier(self, member: Member, known: Mapping[Hashable, Group]) -> bool:
        """Whether the member now stands where a remembered choice says."""
        earlier, group = self.earlier.get(member), self.alignment.group_of[member]
        if not earlier:
            return False
        if not earlier.targets:
            alone = all(other is member for other in group)
            return alone and self._is_own(member, earlier) and not member.name.generic
        others = any(other.path != member.path for other in group)
        return others and self._target(earlier, known) is group

    def _own(self, rater: str, choices: Choices, text: PathText) -> list[Member]:
        """The members that a choice names. A frozen standard's are never moved."""
        name = choices.raters.get(rater, rater).casefold()
        names = {key: one.name.casefold() for key, one in self.rater_of.items() if not one.frozen}
        members = [
            m for m in self.members() if m.tree.key in names and name in ("", names[m.tree.key])
        ]
        whose = f"population of {rater}" if rater else "population"
        path = _one(text, dict.fromkeys(member.path for member in members), whose)
        return [member for member in members if member.path == path]

    def _by_path(self) -> dict[Names, Group]:
        """Groups by the run's paths, and failing that by any rater's."""
        groups = self._groups()
        own = {
            m.path: g for m, g in reversed(self.alignment.group_of.items()) if not m.name.generic
        }
        return own | {p.path: groups[p.id] for p in self._layout()}

    def _by_spelling(self) -> dict[Hashable, Group]:
        """The groups of `_by_path`, under each path and under what it means."""
        by_path = self._by_path()
        keys = ((key, g) for path, g in by_path.items() for key in (path, path_meaning(path)))
        return dict(keys)

    def _settle(self, moved: list[Member]) -> None:
        """What lies below a moved member, or is made from it, follows it if the lead lets it."""
        known = self._by_spelling() if moved and self.earlier else {}
        for tree in dict.fromkeys(member.tree for member in moved):
            following = [
                member
                for member in tree.depending_on({m for m in moved if m.tree is tree})
                if member not in self.chosen and not self._as_chosen_earlier(member, known)
            ]
            self.alignment.match_again(following)


def _merged(
    before: Sequence[Submission], after: Sequence[Submission], kept: Container[str]
) -> dict[str, str]:
    """Each population that pairing has emptied, with the one that its members went to."""
    merged: dict[str, str] = {}
    for old, new in zip(before, after, strict=True):
        now = dict(new.matches)
        merged |= {id_: now[own] for own, id_ in old.matches if id_ not in kept and own in now}
    return merged


def _set_aside(
    stored: Sequence[Submission],
    counting: Sequence[Submission],
    merged: Mapping[str, str],
    paths: Mapping[str, Names],
) -> tuple[Submission, ...]:
    """Work that is set aside keeps no population in the run, and follows those that stay.

    Where its population has gone, it takes the one that the rater now has under the same path, or
    else the run's of that path.
    """
    own = {(s.rater, path): id_ for s in counting for path, id_ in s.matches} if stored else {}
    by_path = {path: id_ for id_, path in paths.items()}

    def followed(rater: str, path: Names, id_: str) -> str:
        if id_ in paths:
            return id_
        return merged.get(id_) or own.get((rater, path)) or by_path.get(path, id_)

    return tuple(
        replace(s, matches=tuple((path, followed(s.rater, path, id_)) for path, id_ in s.matches))
        for s in stored
    )


def _following(settings: Settings, merged: Mapping[str, str]) -> Settings:
    """Sums, net responses and limits pass to the merged population. Its own limit wins."""
    if not merged:
        return settings
    sums = tuple(
        replace(one, populations=tuple(dict.fromkeys(merged.get(p, p) for p in one.populations)))
        for one in settings.sums
    )
    inherited = {merged[id_]: limit for id_, limit in settings.limits.items() if id_ in merged}
    own = {id_: limit for id_, limit in settings.limits.items() if id_ not in merged}
    net = frozenset(merged.get(id_, id_) for id_ in settings.net)
    return replace(settings, sums=sums, limits=inherited | own, net=net)


def _named(text: PathText, paths: Mapping[Names, object]) -> list[Names]:
    if not isinstance(text, str):
        return [text] if text in paths else []
    return [p for p in paths if "/".join(p) == text] or [p for p in paths if p[-1] == text]


def _one(text: PathText, paths: Mapping[Names, object], what: str) -> Names:
    matching = _named(text, paths)
    if len({id(paths[path]) if paths[path] else path for path in matching}) != 1:
        shown = text if isinstance(text, str) else "/".join(text)
        options = listed("/".join(path) for path in matching or paths)
        raise InputError(f'"{shown}" is not one {what}. Give one of these paths: {options}.')
    return matching[0]

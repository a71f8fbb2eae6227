"""Populations that a run took over from an earlier round, and the new work that they stand for.

Such a population has the lead's name, limits and sums before anyone has gated it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator

from flowqa.core.model import Contents, Names, Settings
from flowqa.core.phrasing import listed
from flowqa.intake.choices import Notice
from flowqa.intake.populations.align_hierarchies import Alignment, Group
from flowqa.intake.populations.names import bare_meaning, meaning, path_meaning
from flowqa.intake.populations.trees import Member

_REASON = "as in the earlier round"


def join(alignment: Alignment, groups: Iterable[Group], carried: Iterable[Group]) -> list[Member]:
    """Move each of `groups` into the carried population that had its members' paths.

    Gives the members that joined other raters' by that, since what lies below them may pair now.
    """
    by_own_path, by_key = {}, defaultdict[Hashable, set[Group]](set)
    for target in carried:
        assert target.stored
        by_own_path[target.stored.path] = target
        for key in (key for alias in target.stored.aliases for key in _keys(alias)):
            by_key[key].add(target)
        by_key[target.stored.parent, meaning(target.stored.path[-1])].add(target)

    def targets(member: Member) -> Iterator[tuple[int, Group]]:
        """Each with its rank: the closer the spelling, the lower."""
        if member.path in by_own_path:
            yield 0, by_own_path[member.path]
        parent = member.parent and alignment.group_of[member.parent].id
        in_place = () if member.name.generic else ((parent, member.name),)
        for rank, key in enumerate((*_keys(member.path), *in_place), 1):
            if len(by_key[key]) == 1:
                yield rank, next(iter(by_key[key]))

    by_depth = defaultdict(list)
    for group in groups:
        by_depth[min(len(member.path) for member in group)].append(group)
    joined: list[Member] = []
    for depth in sorted(by_depth):  # Parents go first, since their place is a key of children.
        members = ((group, member) for group in by_depth[depth] for member in group)
        votes = Counter((rank, g, target) for g, m in members for rank, target in targets(m))
        for _, group, target in sorted(votes, key=lambda vote: (vote[0], -votes[vote])):
            if not any(map(target.clashes, group)):
                joined += group if target.members else ()
                for member in list(group):
                    usual = target.stored and member.path == target.stored.path
                    alignment.put(member, target, "" if usual else _REASON)
    return joined


def _keys(path: Names) -> tuple[Hashable, ...]:
    """A path as it is written, by what it means, and without its cleaning steps.

    A number such as P4 gives none, since it differs from file to file.
    """
    if meaning(path[-1]).generic:
        return ()
    return path, path_meaning(path), ("bare", bare_meaning(path))


def with_criteria(settings: Settings) -> set[str]:
    """The ids of the endpoints for which the lead has set something."""
    parts = (part for total in settings.sums for part in total.populations)
    return {*settings.limits, *settings.unreported, *settings.net, *settings.channels, *parts}


def unmatched(contents: Contents) -> list[Notice]:
    """A notice of the carried limits and sums that apply to nothing, now that there is work."""
    gated = {population for one in contents.submissions for _, population in one.matches}
    waiting = with_criteria(contents.settings) - gated if gated else set()
    paths = ["/".join(p.path) for p in contents.populations if p.aliases and p.id in waiting]
    text = (
        f"Nobody has gated {listed(paths)} yet, so what the earlier round set for it does not "
        "apply. If it has another name now, pair the two on the Matching page."
    )
    return [Notice("note", "", text)] if paths else []

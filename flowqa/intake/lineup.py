"""Line up raters' trees: each group of members becomes one of the run's populations.

A tree is compared with a few members of each group, never with every other rater.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from flowqa.intake.evidence import Evidence, compare
from flowqa.intake.names import Meaning, meaning, opposite
from flowqa.intake.trees import Member, Overlaps, Tree
from flowqa.model import Population, new_id

_EXAMPLES = 3
_MARGIN = 0.05


@dataclass(eq=False)
class Group:
    id: str = field(default_factory=new_id)
    stored: Population | None = None
    """What the run already calls it."""
    members: dict[Tree, list[Member]] = field(default_factory=dict)
    names: dict[Meaning, Member] = field(default_factory=dict)
    """One member for each of its names."""

    def __iter__(self) -> Iterator[Member]:
        return (member for members in self.members.values() for member in members)

    def clashes(self, member: Member) -> list[Member]:
        """Members that the same file made on the same sample, and so are other populations."""
        own = self.members.get(member.tree, ())
        return [other for other in own if other is not member and other.samples & member.samples]


class Lineup:
    def __init__(self, overlaps: Overlaps) -> None:
        self.overlaps = overlaps
        self.groups: dict[Group, None] = {}
        self.group_of: dict[Member, Group] = {}
        self.reasons: dict[Member, Evidence] = {}
        self._by_names: dict[Hashable, dict[Member, None]] = defaultdict(dict)

    def put(self, member: Member, group: Group) -> None:
        self.withdraw(member)
        self.groups[group] = None
        self.group_of[member] = group
        group.members.setdefault(member.tree, []).append(member)
        group.names.setdefault(member.name, member)
        for key in _keys(member):
            self._by_names[key][member] = None

    def withdraw(self, member: Member) -> None:
        if group := self.group_of.pop(member, None):
            group.members[member.tree].remove(member)
            group.members = {tree: own for tree, own in group.members.items() if own}
            group.names = {other.name: other for other in reversed(list(group))}
            for key in _keys(member):
                self._by_names[key].pop(member, None)
            if not group.members:
                del self.groups[group]

    def add(self, members: Iterable[Member]) -> None:
        """The most usual and most descriptive trees go first, and set the pattern."""
        trees = defaultdict(list)
        for member in members:
            trees[member.tree].append(member)
        usage = Counter(path for tree in trees for path in tree.members)

        def rank(tree: Tree) -> tuple[bool, bool, float]:
            generic = sum(member.name.generic for member in tree.members.values())
            usual = sum(usage[path] for path in tree.members) / len(tree.members)
            return 2 * generic > len(tree.members), tree.flat, -usual

        for tree in sorted(trees, key=rank):
            self.match(trees[tree], {})

    def match(self, members: Iterable[Member], otherwise: Mapping[Member, Group]) -> None:
        """Put members of one tree in the groups to which they certainly belong, or apart."""
        free = list(members)
        for level in range(4):
            free = [member for member in free if not self._join_by_names(member, level)]
        while pairs := list(self._certain_pairs(free)):
            for evidence, group in pairs:
                self.put(evidence.a, group)
                self.reasons[evidence.a] = evidence
            free = [member for member in free if member not in self.group_of]
        trees = (
            dict.fromkeys(tree for group in self.groups for tree in group.members) if free else {}
        )
        numbered = {member: self._same_number(member, trees) for member in free}
        for member in free:  # One file may spell a name differently on different samples.
            if not self._join_by_names(member, 1):
                self.put(member, numbered[member] or otherwise.get(member) or Group())

    def evidence(self, member: Member, group: Group) -> Evidence | None:
        """The best case for the member's belonging to the group."""
        if any(opposite(member.name, name) for name in group.names):
            return None
        examples = dict.fromkeys([group.names[member.name]] if member.name in group.names else [])
        for other in group:
            if other is not member:
                examples[other] = None
            # Later members are asked only where the first ones gated other samples.
            if len(examples) >= _EXAMPLES and other.samples & member.samples:
                break
        examples.pop(member, None)
        found = (compare(member, other, self.group_of, self.overlaps) for other in examples)
        return max(filter(None, found), key=lambda e: (e.certain, e.score), default=None)

    def doubts(self) -> Iterator[tuple[Member, Group, Evidence]]:
        """For members of each smaller group, the likeliest larger one that they could join."""
        ranked = sorted(self.groups, key=lambda group: -len(group.members))
        for at, group in enumerate(ranked):
            first = next(iter(group))
            open_to_all = [g for g in ranked[:at] if not any(g.clashes(m) for m in group)]
            found = [(e, g) for g in open_to_all if (e := self.evidence(first, g)) and e.plausible]
            if found:
                best, other = max(found, key=lambda pair: pair[0].score)
                yield from ((m, other, self.evidence(m, other) or best) for m in group)

    def _join_by_names(self, member: Member, level: int) -> bool:
        for key in _keys(member)[level : level + 1]:
            for other in self._by_names[key]:
                if not (group := self.group_of[other]).clashes(member):
                    self.put(member, group)
                    return True
        return False

    def _same_number(self, member: Member, trees: Iterable[Tree]) -> Group | None:
        """Raters who share a template share its numbers: P4 is then a name like any other."""
        own = member.tree.members
        for tree in trees:
            other = tree.members.get(member.path)
            if not other or other not in self.group_of or other.step != member.step:
                continue
            pairs = ((own[path], tree.members[path]) for path in own.keys() & tree.members.keys())
            groups = ((self.group_of.get(a), self.group_of.get(b)) for a, b in pairs)
            shared = own.keys() == tree.members.keys() or not member.step
            if shared and all(a is None or a is b for a, b in groups):
                group = self.group_of[other]
                return None if group.clashes(member) else group
        return None

    def _certain_pairs(self, free: Sequence[Member]) -> Iterator[tuple[Evidence, Group]]:
        options: dict[Member, dict[Group, Evidence]] = defaultdict(dict)
        suitors: dict[Group, list[Evidence]] = defaultdict(list)
        for member in free:
            for group in self.groups:
                if not group.clashes(member) and (evidence := self.evidence(member, group)):
                    options[member][group] = evidence
                    suitors[group].append(evidence)
        pairs = []
        for member, choices in options.items():
            group, best = max(choices.items(), key=lambda choice: choice[1].score)
            rivals = [
                *choices.values(),
                *(e for e in suitors[group] if e.a.samples & member.samples),
            ]
            if best.certain and all(_beats(best, rival) for rival in rivals if rival is not best):
                pairs.append((best, group))
        # Parents go first, since their pairing is evidence about their children.
        paired = {evidence.a for evidence, _ in pairs}
        return (pair for pair in pairs if pair[0].a.parent not in paired)


def _beats(best: Evidence, rival: Evidence) -> bool:
    """Nested gates can overlap almost fully; a pair that misses far fewer events still wins."""
    closer = best.support >= rival.support and 2 * (1 - best.fit) < 1 - rival.fit
    return closer or best.score >= rival.score + _MARGIN


def _keys(member: Member) -> list[Hashable]:
    """Its path as written, as meant, in any order, and as a table gives one with "/" in a name.

    None where a name says nothing.
    """
    meant = tuple(meaning(name) for name in member.path)
    if any(name.generic for name in meant):
        return []
    return [member.path, meant, (frozenset(meant), len(meant)), "/".join(member.path)]

"""Starting a round like an earlier one: its people and criteria, and perhaps its samples.

On the same samples, the earlier standard becomes a frozen rater who is the new round's reference.
Nothing that is handed in later can move it, in either run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from flowqa.core.history import person_id
from flowqa.core.model import (
    AssignedValue,
    Call,
    Contents,
    Names,
    Participant,
    Population,
    Rater,
    Revision,
    Submission,
    new_id,
)
from flowqa.core.strategy import axes_of
from flowqa.edits.change import Unchanged
from flowqa.edits.rounds import set_up
from flowqa.intake.choices import Choices
from flowqa.intake.populations.matching import match
from flowqa.intake.populations.names import meaning, opposite
from flowqa.review import Review, adjudicated_calls
from flowqa.runtime.progress import Progress, silent
from flowqa.store import Store
from flowqa.store.calls import pack
from flowqa.verdicts.endpoints import definition
from flowqa.verdicts.results import Results, results


def start(
    store: Store,
    like: Review,
    name: str,
    author: str,
    *,
    same_samples: bool = False,
    people: Sequence[str] | None = None,
    progress: Progress = silent,
) -> Revision:
    """Publish a new run called `name`, as `flowqa.new_run` describes."""
    store.runs.check_free(name)
    contents = _criteria(like)
    if same_samples:
        contents = _with_samples(store, like, contents, progress)
    else:
        contents = _with_reference(like, contents)
    if people is not None:
        contents = _only(store, replace(like.revision, contents=contents), people)
    standard = Review(store, replace(like.revision, contents=contents)).standard_name
    message = f"Started like {like.revision.name}, with {standard} as the standard"
    return store.runs.publish(name, contents, author=author, action="set up", message=message)


def _criteria(like: Review) -> Contents:
    """The people, populations, limits and set-up, with no samples and no work."""
    old = like.contents
    people = tuple(Participant(person.id, person.name) for person in like.people)
    return Contents(
        populations=tuple(_with_aliases(old)),
        settings=replace(old.settings, accepted=frozenset(), reference=None),
        simulated=old.simulated,
        setup=replace(old.setup, people=people, due=None, released=None, seen_feedback=frozenset()),
    )


def _with_aliases(old: Contents) -> Iterator[Population]:
    """Each population with every path under which it was gated, so that new work finds it."""
    paths: dict[str, dict[Names, None]] = defaultdict(dict)
    for path, id_ in (pair for one in old.submissions for pair in one.matches):
        paths[id_][path] = None
    for population in old.populations:
        name = meaning(population.path[-1])
        # Names that a rater swapped would lead next round's work to the other population.
        own = (path for path in paths[population.id] if not opposite(meaning(path[-1]), name))
        aliases = dict.fromkeys([population.path, *own, *population.aliases])
        yield replace(population, aliases=tuple(aliases))


def _with_reference(like: Review, contents: Contents) -> Contents:
    """The reference has yet to gate the new samples. A frozen one cannot, so the panel follows."""
    if not like.reference:
        return contents
    old = like.rater(person_id(like.reference))
    if old.frozen:
        return replace(contents, settings=replace(contents.settings, rule="majority"))
    reference = Rater(old.id, old.name, old.kind, marked=old.marked)
    return replace(
        contents, raters=(reference,), settings=replace(contents.settings, reference=old.id)
    )


def _with_samples(store: Store, like: Review, contents: Contents, progress: Progress) -> Contents:
    """The samples, their files and their details, with the standard frozen if there is one."""
    files = {sample.file for sample in like.samples}
    uploads = tuple(upload for upload in like.contents.uploads if upload.digest in files)
    contents = replace(contents, samples=like.samples, uploads=uploads)
    graded = results(like)
    if not graded.expected.any():
        return _with_reference(like, contents)
    frozen = Rater(new_id(), frozen_name(like), frozen=True)
    if like.reference:
        work = [s for s in like.graded.submissions if s.rater == like.reference and not s.repeat]
        copies = [Submission(new_id(), frozen.id, s.gatings, s.matches) for s in work]
        assigned = like.contents.assigned if like.rater(like.reference).frozen else {}
    else:
        copies, assigned = [_consensus(store, graded, frozen.id, progress)], _values(graded)
    gatings = {gating for copy in copies for gating in copy.gatings.values()}
    settings = replace(
        contents.settings,
        rule="reference",
        reference=frozen.id,
        off_panel=contents.settings.off_panel | {frozen.id},
        accepted=frozenset(key for key in like.settings.accepted if key[0] in gatings),
    )
    asked = tuple(p for p in contents.setup.people if p.id != person_id(like.reference or ""))
    contents = replace(
        contents,
        raters=(frozen,),
        submissions=tuple(copies),
        settings=settings,
        assigned=assigned,
        setup=replace(contents.setup, people=asked),
    )
    return match(store, contents, Choices()).contents


def frozen_name(like: Review) -> str:
    """The name under which that run's standard joins a next round on the same samples."""
    if not like.reference:
        source = "Adjudicated result" if like.settings.rule == "adjudicated" else "Panel"
        return f"{source} of {like.revision.name}"
    reference = like.rater(person_id(like.reference))
    return reference.name if reference.frozen else f"{reference.name} in {like.revision.name}"


def _values(graded: Results) -> dict[str, dict[str, AssignedValue]]:
    """The panel's or the adjudicated values, as `Contents.assigned` keeps them."""
    values: dict[str, dict[str, AssignedValue]] = defaultdict(dict)
    for row, at in np.argwhere(graded.expected).tolist():
        endpoint, sample = definition(graded.review, graded.controls, row, at)
        percent, total = float(graded.assigned[row, at]), _known(graded.total[row, at])
        values[endpoint][sample] = AssignedValue(percent, total, bool(graded.agreed[row, at]))
    return dict(values)


def _consensus(store: Store, graded: Results, rater: str, progress: Progress) -> Submission:
    """The standard as one rater's work: the consensus's events, under the assigned percentages."""
    review, paths, packed = graded.review, _standard_paths(graded), {}
    for row, sample in enumerate(review.samples):
        progress(row / len(review.samples), f"Freezing the standard on {sample.name}")
        if calls := list(_calls(graded, row, paths)):
            packed[sample.id] = pack(calls, store.files)
    gatings = {sample: new_id() for sample in packed}
    store.calls.put({gatings[sample]: gating for sample, gating in packed.items()})
    used = {info.path for gating in packed.values() for info in gating.infos}
    matches = tuple((path, id_) for id_, path in paths.items() if path in used)
    return Submission(new_id(), rater, gatings, matches)


def _standard_paths(graded: Results) -> dict[str, Names]:
    """By population id, parents first, its path in the standard's hierarchy."""
    paths: dict[str, Names] = {}
    for population in sorted(graded.review.populations, key=lambda p: len(graded.ancestors[p.id])):
        parent = next((paths[one] for one in graded.ancestors[population.id] if one in paths), ())
        path = (*parent, population.path[-1])
        taken = path in paths.values()
        paths[population.id] = (*parent, graded.review.label(population)) if taken else path
    return paths


def _calls(graded: Results, row: int, paths: Mapping[str, Names]) -> Iterator[Call]:
    """One sample's calls: what the standard expects of everyone there, and the gates above it."""
    review, sample = graded.review, graded.review.samples[row].id
    expected = {id_ for id_ in paths if graded.expected[row, graded.position[id_]]}
    wanted = expected.union(*(graded.ancestors[id_] for id_ in expected))
    agreed = {call.path: call for call in review.consensus_calls(sample)}
    for population in (id_ for id_ in paths if id_ in wanted):
        at, call = graded.position[population], agreed.get(review.population(population).path)
        total = _known(graded.total[row, at])
        yield Call(
            paths[population],
            call.count if call else None,
            None if total is None else round(total),
            call.inside if call else None,
            call.assessed if call else None,
            stored_percent=_known(graded.assigned[row, at]),
            channels=_channels(review, sample, population),
        )


def _channels(review: Review, sample: str, population: str) -> tuple[str, ...]:
    """Those of the gate that the lead drew or took, else those that most of the panel drew on."""
    place, makers = (review, sample, population), review.panel(sample, population)
    if review.settings.rule == "adjudicated":
        if redrawn := adjudicated_calls.redrawn_gate(*place):
            return tuple(axis.channel for axis in axes_of(redrawn))
        if (taken := adjudicated_calls.source(*place)) and taken.info.channels:
            makers = [taken]
    drawn_on = Counter(entry.info.channels for entry in makers)
    return max(drawn_on, key=lambda own: (bool(own), drawn_on[own]), default=())


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _only(store: Store, revision: Revision, names: Sequence[str]) -> Contents:
    """The contents with just those people asked. Whoever is new to the round is a trainee."""
    contents = revision.contents
    off_panel = contents.settings.off_panel
    voting = {p.name.casefold() for p in contents.setup.people if p.id not in off_panel}
    votes = {name: name.strip().casefold() in voting for name in names}
    nobody = replace(contents, setup=replace(contents.setup, people=()))
    try:
        change = set_up(
            store,
            Review(store, replace(revision, contents=nobody)),
            voters=[name for name in names if votes[name]],
            trainees=[name for name in names if not votes[name]],
        )
    except Unchanged:
        return nobody
    return change.contents

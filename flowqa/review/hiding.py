"""A Review that holds no hidden name, so that no page, table or report made from it can leak one.

Raters get other ids, names and order; their own gate names give way to the run's; and comments,
authors, notes and file names are left out.
"""

import hmac
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from flowqa.model import Contents, Names, Population, Rater, Sample, Submission
from flowqa.review.confined import ConfinedStore, DisguisedCalls
from flowqa.review.disguise import Scrubber, distinct, without, words
from flowqa.review.review import Review
from flowqa.store import references

_SOMEONE = "A lead"
_DESIGN = ("subject", "class", "control", "visit", "condition", "excluded")


def hide_names(review: Review, shown: str | None, seed: str) -> Review:
    """Hide every rater but the one with the id `shown`. `seed` shuffles them: keep it secret."""
    store, revision = review.store, review.revision
    scrub = scrubber(review, shown)
    contents = references.with_rater_ids(review.contents, hidden_ids(review.contents, shown, seed))
    raters = _raters(contents.raters, shown)
    populations = _populations(contents, shown, scrub)
    calls = DisguisedCalls(store, populations)
    order = {rater.id: at for at, rater in enumerate(raters)}
    submissions = sorted(contents.submissions, key=lambda submission: order[submission.rater])
    disguised = tuple(calls.disguise(s, str(at)) for at, s in enumerate(submissions))
    hidden = Contents(
        samples=_samples(contents.samples, scrub),
        raters=raters,
        populations=populations,
        submissions=disguised,
        settings=replace(contents.settings, accepted=calls.accepted(contents.settings.accepted)),
        decisions=tuple(replace(d, author=_SOMEONE, comment="") for d in contents.decisions),
        sign_offs=tuple(
            replace(s, author=_SOMEONE, corrective_action="") for s in contents.sign_offs
        ),
        simulated=contents.simulated,
    )
    [name] = distinct([scrub(revision.name)], "Run")
    return Review(
        ConfinedStore(store, calls),
        replace(revision, name=name, author=_SOMEONE, message="", contents=hidden),
    )


def hidden_ids(contents: Contents, shown: str | None, seed: str) -> dict[str, str]:
    """Each hidden rater's new id by their real one. Two seeds' ids and numbers do not line up."""
    return {
        rater.id: hmac.digest(seed.encode(), rater.id.encode(), "sha256").hex()[:12]
        for rater in contents.raters
        if rater.id != shown
    }


def scrubber(review: Review, shown: str | None) -> Scrubber:
    """Knows raters by their earlier names too, which may live on in a sample's or gate's name."""
    hidden = {rater.id: rater for rater in review.raters if rater.id != shown}
    names = []
    if not isinstance(review.store, ConfinedStore):
        known = review.store.runs.rater_ids(simulated=review.contents.simulated)
        names = [(name, hidden[key]) for name, key in known.items() if key in hidden]
    names += [(rater.name, rater) for rater in hidden.values()]
    return Scrubber([n for n, _ in names], [n for n, rater in names if rater.kind == "expert"])


def _raters(raters: Sequence[Rater], shown: str | None) -> tuple[Rater, ...]:
    numbers = Counter[str]()

    def hide(rater: Rater) -> Rater:
        numbers[rater.kind] += rater.id != shown
        kind = "" if rater.kind == "expert" else " algorithm"
        name = rater.name if rater.id == shown else f"Anonymous{kind} {numbers[rater.kind]}"
        return Rater(rater.id, name, rater.kind)

    return tuple(map(hide, sorted(raters, key=lambda r: (r.id != shown, r.kind != "expert", r.id))))


def _samples(samples: Sequence[Sample], scrub: Scrubber) -> tuple[Sample, ...]:
    names = distinct([scrub(sample.name) for sample in samples], "Sample")
    return tuple(
        replace(sample, name=name, metadata=_metadata(sample.metadata, scrub))
        for sample, name in zip(samples, names, strict=True)
    )


def _metadata(metadata: Mapping[str, str], scrub: Scrubber) -> dict[str, str]:
    """Only the columns that the measures read. Free ones may say who ran or gated the sample."""
    return {key: scrub(metadata[key]) for key in _DESIGN if key in metadata}


def _populations(contents: Contents, shown: str | None, scrub: Scrubber) -> tuple[Population, ...]:
    """A run's name for a population is often one gater's own: it loses the words only they used."""
    trained = {rater.id for rater in contents.raters if rater.details}
    theirs = [s for s in contents.submissions if s.rater not in trained]
    own = {name for submission in theirs for path, _ in submission.matches for name in path}
    private = _private_words(theirs, shown)

    def disguise(name: str) -> str:
        return without(scrub(name), private) if name in own else scrub(name)

    children = defaultdict[Names, dict[str, str]](dict)
    for population in contents.populations:
        for depth in range(len(population.path)):
            name = population.path[depth]
            children[population.path[:depth]][name] = disguise(name)
    paths: dict[Names, Names] = {(): ()}
    for parent, names in children.items():
        for old, new in zip(names, distinct(list(names.values()), "Population"), strict=True):
            paths[(*parent, old)] = (*paths[parent], new)
    return tuple(replace(p, path=paths[p.path]) for p in contents.populations)


def _private_words(submissions: Sequence[Submission], shown: str | None) -> set[str]:
    used = defaultdict[str, set[str]](set)
    for submission in submissions:
        used[submission.rater] |= words(
            " ".join({n for path, _ in submission.matches for n in path})
        )
    users = Counter(chain(*used.values()))
    return {word for word, count in users.items() if count == 1} - used[shown or ""]

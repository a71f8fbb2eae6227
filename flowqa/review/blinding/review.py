"""A Review that holds no hidden name, so that no page, table or report made from it can leak one.

Raters get other ids, names and order, and their own gate names give way to the run's. Any other
string in a revision counts as free text, which is scrubbed and listed for the sender, unless its
field is in `_LEFT_OUT` or `_NOT_FREE_TEXT`. So a field that is added to the model cannot be missed.
"""

import hmac
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_origin

from msgspec import Struct
from msgspec.structs import fields, replace

from flowqa.core.cache import cached
from flowqa.core.history import earlier_id
from flowqa.core.model import (
    Acknowledgement,
    Contents,
    Decision,
    LimitChange,
    Population,
    Rater,
    Revision,
    Sample,
    Settings,
    Setup,
    SignOff,
    Submission,
    Sum,
    Voiding,
)
from flowqa.review.blinding.redact import Redactor, Scrubber, words
from flowqa.review.blinding.store_view import ConfinedStore, DisguisedCalls
from flowqa.review.lookup import HIDDEN_REFERENCE
from flowqa.review.review import Review
from flowqa.store import Store, references
from flowqa.store.calls import CallInfo

_SOMEONE = "A lead"
_LEFT_OUT: dict[type, dict[str, object]] = {
    Revision: {"author": _SOMEONE, "message": ""},
    Contents: {"uploads": (), "results": {}, "pairings": ()},
    Sample: {"former_names": ()},
    Population: {"aliases": ()},
    Submission: {"uploads": ()},
    Decision: {"author": _SOMEONE, "comment": ""},
    SignOff: {"author": _SOMEONE, "assessor": "", "corrective_action": "", "record": None},
    Acknowledgement: {"comment": ""},
    Voiding: {"author": _SOMEONE},
    Setup: {"seen_feedback": frozenset()},
    LimitChange: {"author": _SOMEONE},
}
"""Fields that the reader does not get, each with what stands in its place."""
_NOT_FREE_TEXT: dict[type, set[str]] = {
    Revision: {"run", "name"},
    Contents: {"raters", "assigned"},
    Sample: {"id", "name", "file", "display", "metadata"},
    Population: {"id", "path", "parent"},
    Submission: {"id", "rater", "gatings", "matches", "replaces"},
    Setup: {"people"},
    Settings: {"off_panel", "reference", "accepted", "channels", "limits", "unreported", "net"},
    Sum: {"id", "populations"},
    LimitChange: {"changes"},
    Decision: {"id", "rater", "population", "sample", "gating", "samples", "populations"},
    SignOff: {"rater", "decision", "basis"},
}
"""Fields that hold ids or channels, or that a function below redacts in a way of its own."""
_GROUPS = ("subject", "class", "visit", "condition")
_FLAGS = ("control", "excluded")


class HiddenReview(Review):
    """What `hide_names` gives."""

    shown: str | None
    """The id of the one rater whose name is not hidden."""
    redactor: Redactor
    """For any further text that goes to the same reader."""


def hide_names(
    review: Review,
    shown: str | None,
    seed: str,
    blanked: Collection[str] = (),
    *,
    as_asked: bool = False,
) -> HiddenReview:
    """The same results, with every rater hidden but the one whose id is `shown`.

    `seed` shuffles the raters: keep it secret. Free text that is among `blanked` is left out.
    `as_asked` is for the page and record of someone on a round's list. They are asked for the
    reference's populations by name, so those keep the words that nobody else used.
    """
    revision, redactor = _redacted(review, shown, seed, blanked, as_asked)
    contents = revision.contents
    calls = DisguisedCalls(review.store, contents.populations, _stored_calls(review))
    order = {rater.id: at for at, rater in enumerate(contents.raters)}
    every = sorted(references.submissions(contents), key=lambda submission: order[submission.rater])
    keys = {submission.id: str(at) for at, submission in enumerate(every)}

    def disguised(submissions: Sequence[Submission]) -> tuple[Submission, ...]:
        return tuple(
            replace(
                calls.disguise(s, keys[s.id]),
                id=keys[s.id],
                replaces=tuple(keys[id_] for id_ in s.replaces if id_ in keys),
            )
            for s in sorted(submissions, key=lambda submission: order[submission.rater])
        )

    contents = replace(
        contents,
        submissions=disguised(contents.submissions),
        set_aside=disguised(contents.set_aside),
    )
    settings = replace(contents.settings, accepted=calls.accepted(contents.settings.accepted))
    contents = replace(contents, settings=settings)
    hidden = HiddenReview(ConfinedStore(review.store, calls), replace(revision, contents=contents))
    hidden.shown, hidden.redactor = shown, redactor
    return hidden


@cached(key=lambda review: review.key)
def _stored_calls(review: Review) -> Mapping[str, Sequence[CallInfo]]:
    """Every gating's calls, read once for all the people who each get a review of their own."""
    submissions = references.submissions(review.contents)
    return review.store.calls.infos(g for one in submissions for g in one.gatings.values())


def preview(
    review: Review, shown: str | None, blanked: Collection[str] = (), *, as_asked: bool = False
) -> Redactor:
    """The redactor that `hide_names` would end with, without the cost of reading any call."""
    return _redacted(review, shown, "", blanked, as_asked)[1]


def hidden_ids(contents: Contents, shown: str | None, seed: str) -> dict[str, str]:
    """Each hidden rater's new id by their real one. Two seeds' ids and numbers do not line up."""
    ids = {
        id_: hmac.digest(seed.encode(), id_.encode(), "sha256").hex()[:12]
        for id_ in contents.names()
        if id_ != shown
    }
    return ids | {earlier_id(old): earlier_id(new) for old, new in ids.items()}


def _redacted(
    review: Review, shown: str | None, seed: str, blanked: Collection[str], as_asked: bool
) -> tuple[Revision, Redactor]:
    """The revision with all done but the gaters' own paths, which `DisguisedCalls` replaces."""
    redactor = Redactor(scrubber(review, shown), blanked)
    new_ids = hidden_ids(review.contents, shown, seed)
    contents = _impersonal(references.with_rater_ids(review.contents, new_ids), shown)
    name = redactor.name(review.revision.name, "Run")
    asker = contents.settings.reference if as_asked and contents.setup.people else None
    contents = replace(
        contents,
        raters=_raters(contents, shown),
        populations=_populations(contents, {shown, asker}, redactor),
        samples=tuple(_sample(sample, redactor) for sample in contents.samples),
    )
    things: list[Rater | Population | Sample]
    things = [*contents.raters, *contents.populations, *contents.samples]
    ids = {thing.id: thing.id for thing in things} | new_ids

    def redact(text: str, kind: str) -> str:
        return ids.get(text) or redactor.text(text, kind)

    return _walk(replace(review.revision, name=name, contents=contents), "", redact), redactor


def _impersonal(contents: Contents, shown: str | None) -> Contents:
    """Without what would tell hidden people apart: when they handed in, and what was decided."""

    def submission(one: Submission) -> Submission:
        if one.rater == shown:
            return one
        return replace(one, time=None, voided=one.voided and replace(one.voided, reason=""))

    def sign_off(one: SignOff) -> SignOff:
        return one if one.rater == shown else replace(one, decision=None, next_due=None)

    people = tuple(person for person in contents.setup.people if person.id == shown)
    return replace(
        contents,
        submissions=tuple(map(submission, contents.submissions)),
        set_aside=tuple(map(submission, contents.set_aside)),
        sign_offs=tuple(map(sign_off, contents.sign_offs)),
        setup=replace(contents.setup, people=people),
    )


def _walk(value: Any, kind: str, redact: Callable[[str, str], str]) -> Any:
    """`value` with every string in it redacted, at any depth. `kind` names the field it is in."""
    if isinstance(value, str):
        return redact(value, kind)
    if isinstance(value, Struct):
        inner = {
            name: _walk(getattr(value, name), label, redact)
            for name, label in _open_fields(type(value)).items()
        }
        return replace(value, **inner, **_LEFT_OUT.get(type(value), {}))
    if isinstance(value, dict):
        return dict(_walk(item, kind, redact) for item in value.items())
    if isinstance(value, tuple | list | set | frozenset):
        return type(value)(_walk(item, kind, redact) for item in value)
    return value


@cache
def _open_fields(struct: type[Struct]) -> Mapping[str, str]:
    """The fields that may hold free text, each with the words that the sender sees for it."""
    settled = {*_LEFT_OUT.get(struct, ()), *_NOT_FREE_TEXT.get(struct, ())}
    owner = "" if struct in (Contents, Settings, Setup) else f"{struct.__name__} "
    owner = re.sub("(?<=[a-z])(?=[A-Z])", " ", owner)
    return {
        field.name: (owner + field.name.replace("_", " ")).capitalize().replace("Sop", "SOP")
        for field in fields(struct)
        if field.name not in settled and get_origin(field.type) is not Literal
    }


def scrubber(review: Review, shown: str | None) -> Scrubber:
    """Seeks everyone else whom the store knows: earlier names, withdrawn work and other rounds."""
    raters, names = [r for r in (*review.contents.raters, *review.people) if not r.frozen], {}
    if not isinstance(review.store, ConfinedStore):
        folder, runs, simulated = review.store.folder, review.store.runs, review.contents.simulated
        for summary in runs.history(review.revision.run):
            raters += _raters_at(folder, summary.run, summary.number)
        raters += _raters_of_all_runs(folder, simulated, tuple(runs.all()))
        names = runs.rater_ids(simulated=simulated)
    for rater in review.contents.raters:
        # The reference behind "Ana in Spring" is known from nowhere else once that run is gone.
        name, found, _ = rater.name.partition(" in ")
        if rater.frozen and found and not review.contents.assigned and name.casefold() not in names:
            raters.append(Rater(rater.id, name))
    known = {*names.items(), *((rater.name, rater.id) for rater in raters)}
    algorithms = {r.id for r in raters} - {r.id for r in raters if r.kind == "expert"}
    return Scrubber(
        {name for name, id_ in known if id_ != shown},
        {name for name, id_ in known if id_ != shown and id_ not in algorithms},
        {name for name, id_ in known if id_ == shown},
    )


@cached
def _raters_of_all_runs(folder: Path, simulated: bool, _latest: object) -> tuple[Rater, ...]:
    runs = (r for r in Store(folder).runs.raters_by_run().values() if r.simulated == simulated)
    return tuple(rater for run in runs for rater in (*run.present, *run.withdrawn, *run.waiting))


@cached
def _raters_at(folder: Path, run: str, number: int) -> tuple[Rater, ...]:
    raters = Store(folder).runs.get(run, number).contents.raters
    return tuple(Rater(rater.id, rater.name, rater.kind) for rater in raters if not rater.frozen)


def _raters(contents: Contents, shown: str | None) -> tuple[Rater, ...]:
    """The reference is named for that role, so that nobody is told to match "Anonymous 1"."""
    raters, settings, numbers = contents.raters, contents.settings, Counter[str]()
    reference = settings.reference if settings.rule == "reference" else None

    def hide(rater: Rater) -> Rater:
        if rater.frozen:
            return Rater(rater.id, "Earlier round", frozen=True)
        if rater.id != shown and reference in (rater.id, earlier_id(rater.id)):
            return Rater(rater.id, HIDDEN_REFERENCE, rater.kind)
        numbers[rater.kind] += rater.id != shown
        kind = "" if rater.kind == "expert" else " algorithm"
        name = rater.name if rater.id == shown else f"Anonymous{kind} {numbers[rater.kind]}"
        return Rater(rater.id, name, rater.kind)

    return tuple(map(hide, sorted(raters, key=lambda r: (r.id != shown, r.kind != "expert", r.id))))


def _sample(sample: Sample, redactor: Redactor) -> Sample:
    """Keeps only the columns that the measures read. Free ones may say who ran or gated it."""
    name, given = redactor.name(sample.name, "Sample"), sample.metadata
    groups = {key: redactor.name(given[key], key.capitalize()) for key in _GROUPS if key in given}
    flags = {key: given[key] for key in _FLAGS if given.get(key, "").lower() in ("true", "false")}
    return replace(sample, name=name, metadata=groups | flags)


def _populations(
    contents: Contents, public: set[str | None], redactor: Redactor
) -> tuple[Population, ...]:
    """A run's name for a population is often one gater's own: it loses the words only they used."""
    # A frozen panel, like a trained algorithm, has the run's names and none of its own.
    trained = {r.id for r in contents.raters if r.details or (r.frozen and contents.assigned)}
    theirs = [s for s in contents.submissions if s.rater not in trained]
    own = set().union(*(_gate_names(submission) for submission in theirs))
    private = _private_words(theirs, public)

    def disguise(name: str) -> str:
        return redactor.name(name, "Population", private if name in own else ())

    return tuple(replace(p, path=tuple(map(disguise, p.path))) for p in contents.populations)


def _gate_names(submission: Submission) -> set[str]:
    return set().union(*dict(submission.matches))


def _private_words(submissions: Sequence[Submission], public: set[str | None]) -> set[str]:
    """The words in gate names that only one rater used, unless that rater is among `public`."""
    used = defaultdict[str, set[str]](set)
    for submission in submissions:
        used[submission.rater] |= words(" ".join(_gate_names(submission)))
    users = Counter(chain(*used.values()))
    alone = {word for word, count in users.items() if count == 1}
    return alone.difference(*(used[rater] for rater in public if rater))

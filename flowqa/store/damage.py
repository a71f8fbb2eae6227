"""Finding every stored file that is missing or damaged, and saying what each one held."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from flowqa.core.model import Contents
from flowqa.core.phrasing import listed
from flowqa.runtime.progress import Progress, silent
from flowqa.store import Store, references
from flowqa.store.calls import bitset_files
from flowqa.store.database import Cursor, read_every_row
from flowqa.store.holds import PENDING

REMEDY = (
    "Import the original files into their run again, or take the damaged ones from an earlier "
    "backup or packed run with: flowqa check --mend FILE"
)


@dataclass(frozen=True)
class Damage:
    """One stored file that cannot be used."""

    path: Path
    fault: str
    """One of "missing", "damaged", and "unreadable" with the cause."""
    uses: tuple[str, ...]
    """What it holds for each run, such as "Round 1: the events of tube_01.fcs"."""

    def __str__(self) -> str:
        return f"{self.fault.capitalize()}: {'; '.join(self.uses)} (files/{self.path.name})"


def check(store: Store, progress: Progress = silent) -> list[Damage]:
    """Read the whole database, and hash every file that a run names. Gives those that fail.

    Raises `Damaged` where the database itself is.
    """
    with store.database.read() as cursor:
        read_every_row(cursor)
        named = uses(cursor)
    return among(store, named, progress)


def among(
    store: Store, named: Mapping[str, Iterable[str]], progress: Progress = silent
) -> list[Damage]:
    """Hash the files that `named` gives with their uses, and give those that fail."""
    failed = []
    for done, (digest, own) in enumerate(named.items()):
        progress(done / len(named), "Checking files")
        path = store.files.location(digest)
        try:
            if store.files.checksums.is_sound(path, afresh=True):
                continue
            fault = "damaged" if path.exists() else "missing"
        except OSError as error:
            fault = f"unreadable ({error.strerror})"
        failed.append(Damage(path, fault, tuple(own)))
    return sorted(failed, key=lambda damage: damage.uses)


def uses(cursor: Cursor, run: str | None = None) -> dict[str, list[str]]:
    """By digest, each file of the run with that id, or of all runs, with what it holds for them."""
    names = dict(cursor.execute("SELECT id, name FROM runs").fetchall())
    # By run and by digest or gating id. A later revision's names replace an earlier one's.
    held: dict[tuple[str, str], list[str]] = {}
    for own, contents in references.every_revision(cursor, run):
        held |= {(own, item): texts for item, texts in _describe(contents).items()}
    bitsets = bitset_files(cursor, (item for _, item in held))
    described = defaultdict(list)
    for (own, item), texts in held.items():
        if digest := bitsets.get(item, item):
            described[digest].append(f"{names[own]}: {listed(texts)}")
    return described


def unknown_runs(store: Store) -> list[Path]:
    """The holds of runs that the database does not have, as when it came from an older backup."""
    holds, known = store.files.holds, {summary.run for summary in store.runs.all()}
    unknown = (name for name in holds.names() if name not in known)
    return [holds.folder / name for name in unknown if not name.startswith(PENDING)]


def _describe(contents: Contents) -> dict[str, list[str]]:
    """What each of its files and gatings holds, by digest or id."""
    described = defaultdict(list)
    for item, text in _parts(contents):
        if item:
            described[item].append(text)
    named = references.files(contents) | references.gatings(contents)
    uploads = {u.digest: [f"the file {u.name}"] for u in references.uploads(contents)}
    return {item: described.get(item) or uploads.get(item, ["other data"]) for item in named}


def _parts(contents: Contents) -> Iterator[tuple[str | None, str]]:
    samples = {sample.id: sample.name for sample in contents.samples}
    raters = {rater.id: rater.name for rater in contents.raters}
    yield from ((sample.file, f"the events of {sample.name}") for sample in contents.samples)
    yield from ((rater.model, f"the model of {rater.name}") for rater in contents.raters)
    yield from ((digest, f'the result "{name}"') for name, digest in contents.results.items())
    for decision in contents.decisions:
        yield decision.gating, f"a decision on {samples.get(decision.sample or '', 'a sample')}"
    for signed in contents.sign_offs:
        yield signed.record, f"the signed record of {raters.get(signed.rater or '')}"
    for submission in references.submissions(contents):
        for sample, gating in submission.gatings.items():
            yield gating, f"the calls of {raters[submission.rater]} on {samples[sample]}"

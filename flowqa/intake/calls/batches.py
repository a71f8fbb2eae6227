"""Gate every sample, and group the results into batches, each of which becomes a submission."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flowqa.core.display import Display
from flowqa.core.model import Contents, Names
from flowqa.core.phrasing import listed
from flowqa.core.strategy import Strategy
from flowqa.intake.calls import gate_sample
from flowqa.intake.calls.assignments import ImportContext, SampleAssignment
from flowqa.intake.calls.gate_sample import GatingOutcome, GatingTask, GatingWork
from flowqa.intake.choices import Notice
from flowqa.intake.read import rater_names
from flowqa.intake.read.parse_file import Labelling, ParsedFile
from flowqa.intake.read.table_scales import display_of, shared_scales
from flowqa.intake.samples.grouping import PendingSample
from flowqa.runtime import parallel
from flowqa.runtime.progress import Progress
from flowqa.store.calls import Packed


@dataclass(eq=False)
class Batch:
    """One rater's gate file, or their set of label files, with the work on each sample."""

    rater: str
    """The name that the files give."""
    submission: str = ""
    """The stored submission that it adds to, if any."""
    parsed_files: dict[ParsedFile, None] = field(default_factory=dict)
    jobs: dict[PendingSample, GatingWork] = field(default_factory=dict)
    gatings: dict[str, str] = field(default_factory=dict)

    @property
    def clusters(self) -> bool:
        """Whether it is all numbered clusters, which must be matched to populations by overlap."""
        works = (work.content for job in self.jobs.values() for work in job)
        return all(isinstance(work, Labelling) and work.clusters for work in works)


def gather(assignments: Sequence[SampleAssignment], contents: Contents) -> list[Batch]:
    """Group assignments by the submission that they extend, else by rater, else by file."""
    assignments = [assignment for assignment in assignments if assignment.pending]
    own = list({p.parsed: None for p in assignments if not p.rater and not p.submission})
    names = dict(zip(own, rater_names.by_stem([r.name for r in own], contents), strict=True))
    batches: dict[object, Batch] = {}
    for assignment in assignments:
        assert assignment.pending and assignment.work
        if (
            isinstance(assignment.work.content, Labelling)
            and assignment.pending.main.events is None
        ):
            continue
        rater = assignment.rater or names.get(assignment.parsed, "")
        key = assignment.submission or assignment.rater or assignment.parsed
        batch = batches.setdefault(key, Batch(rater, assignment.submission))
        batch.parsed_files[assignment.parsed] = None
        batch.jobs[assignment.pending] = (*batch.jobs.get(assignment.pending, ()), assignment.work)
    return list(batches.values())


def gate(
    context: ImportContext, batches: Sequence[Batch], contents: Contents, progress: Progress
) -> Mapping[PendingSample, Display]:
    """Store each batch's calls, unless an earlier plan did. Gives new samples' displays."""
    jobs: dict[PendingSample, list[GatingWork]] = defaultdict(list)
    for batch in batches:
        for pending, job in batch.jobs.items():
            jobs[pending].append(job)
    _prefer_gated_data_set(jobs)
    known, first = _known_paths(batches, contents), context.choices.first_event
    shown = _to_show(context, jobs, contents)
    tasks = []
    for pending in context.samples.pending_samples:
        todo = tuple(
            dict.fromkeys(j for j in jobs[pending] if (pending.main, j, first) not in context.memo)
        )
        wanted = None if (pending.main, shown.get(pending)) in context.memo else shown.get(pending)
        if todo or wanted is not None:
            tasks.append(GatingTask(context.store.files, pending.main, todo, known, first, wanted))
    waiting: dict[str, Packed] = {}
    done: dict[object, object] = {}
    seconds = sum(task.seconds for task in tasks)
    events = [task.sample.events or 0 for task in tasks]
    results = parallel.imap_in_step(
        gate_sample.run, tasks, events, progress, "Gating samples", seconds=seconds
    )
    for (outcomes, gatings, display), task in zip(results, tasks, strict=True):
        waiting |= gatings
        done |= {(task.sample, j, first): o for j, o in zip(task.jobs, outcomes, strict=True)}
        if display:
            done[task.sample, task.shown] = display
    if waiting:
        context.store.calls.put(waiting)
    context.memo.update(done)
    for batch in batches:
        _collect(
            context, batch, {s: context.memo[s.main, job, first] for s, job in batch.jobs.items()}
        )
    tables = [
        pending
        for pending in context.samples.pending_samples
        if pending.fresh and pending.main.spreads
    ]
    earlier = (sample.display for sample in contents.samples if sample.display)
    scales = shared_scales((pending.main.spreads for pending in tables), earlier)
    displays = {pending: display_of(pending.main.spreads, scales) for pending in tables}
    return displays | {
        pending: context.memo[pending.main, strategies] for pending, strategies in shown.items()
    }


def _collect(
    context: ImportContext, batch: Batch, outcomes: Mapping[PendingSample, GatingOutcome]
) -> None:
    batch.gatings = {pending.id: one.gating for pending, one in outcomes.items() if one.gating}
    context.notices += [notice for one in outcomes.values() for notice in one.notices]
    if unfit := {pending.name: one.unfit for pending, one in outcomes.items() if one.unfit}:
        file, why = next(iter(batch.parsed_files)).name, next(iter(unfit.values()))
        text = f"No gate of {file.name} applies to {listed(unfit)}. {why}"
        context.notices.append(Notice("note" if batch.gatings else "skipped", str(file), text))


def _prefer_gated_data_set(jobs: Mapping[PendingSample, Sequence[GatingWork]]) -> None:
    for pending, own in jobs.items():
        used = (work.source for job in own for work in job if isinstance(work.content, Strategy))
        sets = Counter(r for r in used if r and r.file == pending.main.file)
        if pending.fresh and sets and sets.most_common(1)[0][0].dataset != pending.main.dataset:
            pending.main = sets.most_common(1)[0][0]


def _known_paths(batches: Sequence[Batch], contents: Contents) -> tuple[Names, ...]:
    """The paths by which a label such as "CD3+/CD4+" or "CD4+" is read, if there are any."""
    works = [work.content for batch in batches for job in batch.jobs.values() for work in job]
    texts = {t.lstrip("/") for work in works if isinstance(work, Labelling) for t in work.texts}
    if not texts:
        return ()
    paths = dict.fromkeys(population.path for population in contents.populations)
    paths |= {path: None for s in contents.submissions for path, _ in s.matches}
    paths |= {n.path: None for work in works if isinstance(work, Strategy) for n in work.nodes}
    names = {text.casefold() for text in texts}
    return tuple(p for p in paths if "/".join(p) in texts or p[-1].casefold() in names)


def _to_show(
    context: ImportContext, jobs: Mapping[PendingSample, Sequence[GatingWork]], contents: Contents
) -> dict[PendingSample, tuple[Strategy, ...]]:
    """A sample's display is chosen when it arrives, and again with its first uploaded gates."""
    models = {rater.id for rater in contents.raters if rater.model}
    uploaded = (one for one in contents.submissions if one.rater not in models)
    judged = {sample for submission in uploaded for sample in submission.gatings}
    shown = {}
    for pending in context.samples.pending_samples:
        works = (work.content for job in jobs.get(pending, ()) for work in job)
        strategies = tuple(work for work in works if isinstance(work, Strategy))
        if (
            pending.main.file
            and (pending.fresh or pending.id not in judged)
            and (strategies or (pending.fresh and not pending.main.spreads))
        ):
            shown[pending] = strategies
    return shown

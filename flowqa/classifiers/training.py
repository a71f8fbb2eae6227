"""Training a method on a run's consensus, or applying a saved model, and entering the rater."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from flowqa import parallel
from flowqa.classifiers import panel
from flowqa.classifiers.entering import free_name, store_gatings, with_algorithm
from flowqa.classifiers.examples import Example
from flowqa.classifiers.folds import identities, plan_folds
from flowqa.classifiers.methods import METHODS, Options
from flowqa.classifiers.record import Outcome, Round, record_name
from flowqa.classifiers.trained import Model, fit_model, load_model, predict, save_model
from flowqa.classifiers.tube import Tube
from flowqa.errors import InputError, Unavailable
from flowqa.formats.sample_sheet import for_samples
from flowqa.gating.scales import Scale
from flowqa.model import Contents, Names, Revision, Sample
from flowqa.progress import Progress, part, silent
from flowqa.review import Review
from flowqa.review.review import NO_EVENTS
from flowqa.store import calls, codec
from flowqa.store.files import Files
from flowqa.words import listed

Sheet = Mapping[str, dict[str, str]]
MOST_CONTROLS = 4


@dataclass(frozen=True)
class Entrant:
    """An algorithm whose calls and model are stored, but not yet part of a revision."""

    name: str
    details: dict[str, str]
    model: str
    gatings: dict[str, str]
    record: str


def train(
    review: Review,
    options: Options,
    *,
    author: str,
    train_on: Sequence[str] = (),
    name: str | None = None,
    sheet: Sheet | None = None,
    progress: Progress = silent,
) -> Revision:
    """Add a rater that calls only samples which its model never saw.

    With `train_on` (ids or names), those samples train and the others are called. Without it,
    the gated samples are held out in turn. `sheet` adds to the samples' metadata first.
    """
    if sheet is not None:
        contents = _described(review.contents, sheet)
        review = Review(review.store, replace(review.revision, contents=contents))
    entrant = prepare(review, options, train_on, name, progress)
    return enter(review, [entrant], author, f"Trained {entrant.name}", sheet)


def prepare(
    review: Review,
    options: Options,
    train_on: Sequence[str] = (),
    name: str | None = None,
    progress: Progress = silent,
) -> Entrant:
    options.check()
    name = free_name(review.contents, name or options.method)
    _check_metadata(review, options)
    chosen = {review.sample(key).id for key in train_on}
    gated, identity = panel.gated_samples(review), identities(review)
    folds = plan_folds(
        review.samples, gated, [s for s in review.samples if s.id in chosen], identity
    )
    training, paths = folds[0].training, panel.gated_paths(review)
    read = panel.read_examples(review, training, options, part(progress, 0, 0.25))
    examples = {sample.id: example for sample, example in zip(training, read, strict=True)}
    scales = panel.common_scales(training)
    fittings = [
        _Fitting(
            [examples[sample.id] for sample in fold.training],
            {identity[sample.id]: sample.name for sample in fold.training},
            paths,
            scales,
            options,
        )
        for fold in folds
    ]
    models = list(parallel.imap(_fit, fittings, part(progress, 0.25, 0.7), "Fitting models"))
    details = options.used() | {
        "training samples": ", ".join(sample.name for sample in training),
        "held out": "all other samples" if len(folds) == 1 else f"in {len(folds) - 1} folds",
    }
    work = [(model, fold.called) for model, fold in zip(models, folds, strict=True)]
    return _call(review, name, details, work, part(progress, 0.7, 1))


def apply_model(
    review: Review,
    source: Review,
    rater: str,
    *,
    author: str,
    name: str | None = None,
    progress: Progress = silent,
) -> Revision:
    """Call `review`'s samples with the model of a rater in `source`, except its training ones."""
    trained = source.rater(rater)
    if not trained.model:
        raise InputError(f"{trained.name} was not trained in FlowQA, so it has no model to apply.")
    if not review.has_events:
        raise Unavailable(NO_EVENTS)
    name = free_name(review.contents, name or trained.name)
    model = load_model(source.store.files.path(trained.model).read_bytes())
    _check_metadata(review, model.options)
    identity = identities(review)
    unseen = [s for s in review.samples if s.file and identity[s.id] not in model.samples]
    if not unseen:
        raise Unavailable(f"{trained.name} was trained on every sample of this run.")
    simulated = " (simulated)" if source.contents.simulated else ""
    origin = {"trained in": f"{source.revision.name}{simulated}"}
    details = origin | trained.details | {"held out": "all other samples"}
    entrant = _call(review, name, details, [(model, unseen)], progress)
    return enter(review, [entrant], author, f"Applied {name}")


def enter(
    review: Review,
    entrants: Sequence[Entrant],
    author: str,
    message: str,
    sheet: Sheet | None = None,
) -> Revision:
    """Publish one revision with those raters, on top of whatever the run has become meanwhile."""
    store = review.store

    def change(contents: Contents) -> Contents:
        contents = contents if sheet is None else _described(contents, sheet)
        for one in entrants:
            contents = with_algorithm(
                store, contents, one.name, one.details, one.gatings, one.model
            )
            results = contents.results | {record_name(one.model): one.record}
            contents = replace(contents, results=results)
        return contents

    run = review.revision.run
    return store.runs.update(run, change, author=author, action="trained", message=message)


def _described(contents: Contents, sheet: Sheet) -> Contents:
    rows = for_samples(sheet, [sample.name for sample in contents.samples])
    if not rows:
        raise InputError("The sample sheet names none of this run's samples. Check its names.")
    samples = (replace(s, metadata=s.metadata | rows.get(s.name, {})) for s in contents.samples)
    return replace(contents, samples=tuple(samples))


def _check_metadata(review: Review, options: Options) -> None:
    remedy = "Add it in Settings, or with a sample sheet."
    if options.method == "referential" and not any(s.is_control for s in review.samples):
        raise Unavailable(f'referential needs a sample whose "control" column is true. {remedy}')
    if options.match and not any(options.match in sample.metadata for sample in review.samples):
        raise InputError(f'No sample has the metadata column "{options.match}". {remedy}')


@dataclass(frozen=True)
class _Fitting:
    examples: list[Example]
    samples: dict[str, str]
    paths: list[Names]
    scales: dict[str, Scale]
    options: Options


def _fit(fitting: _Fitting) -> Model:
    return fit_model(**vars(fitting))


@dataclass(frozen=True)
class _Calling:
    model: Model
    sample: Sample
    controls: list[Sample]
    files: Files


def _classify(calling: _Calling) -> tuple[calls.Packed, tuple[Outcome, ...]]:
    samples = {sample.id: sample for sample in (calling.sample, *calling.controls)}
    tubes = {key: Tube(s, calling.files, calling.model.scales) for key, s in samples.items()}
    controls = [tubes[control.id] for control in calling.controls]
    made, outcomes = predict(calling.model, tubes[calling.sample.id], controls)
    return calls.pack(made, calling.files), tuple(outcomes)


def controls_for(sample: Sample, samples: Sequence[Sample]) -> list[Sample]:
    """Those of its own visit, else its subject's, else any. Only their events are read."""
    controls = [one for one in samples if one.file and one.is_control]
    for columns in (("subject", "class", "visit"), ("subject",)):
        own = [
            c for c in controls if all(c.metadata.get(k) == sample.metadata.get(k) for k in columns)
        ]
        if own and "subject" in sample.metadata:
            return own[:MOST_CONTROLS]
    return controls[:MOST_CONTROLS]


def _call(
    review: Review,
    name: str,
    details: dict[str, str],
    work: Sequence[tuple[Model, Sequence[Sample]]],
    progress: Progress,
) -> Entrant:
    """Store each model's calls on its samples, the record of that, and the first model."""
    callings = [_calling(review, model, sample) for model, samples in work for sample in samples]
    outcomes: dict[str, tuple[Outcome, ...]] = {}

    def made() -> Iterator[tuple[str, calls.Packed]]:
        results = parallel.imap(_classify, callings, progress, "Calling samples")
        for (packed, own), calling in zip(results, callings, strict=True):
            outcomes[calling.sample.id] = own
            yield calling.sample.id, packed

    if not (gatings := store_gatings(review.store, made())):
        raise Unavailable(_nothing_called(outcomes[callings[0].sample.id]))
    rounds = [
        Round(tuple(model.samples.values()), {sample.id: outcomes[sample.id] for sample in samples})
        for model, samples in work
    ]
    record = review.store.files.put(codec.encode(rounds))
    model = review.store.files.put(save_model(replace(work[0][0], record=record)))
    return Entrant(name, details, model, gatings, record)


def _calling(review: Review, model: Model, sample: Sample) -> _Calling:
    reads_controls = METHODS[model.options.method].controls
    controls = controls_for(sample, review.samples) if reads_controls else []
    return _Calling(model, sample, controls, review.store.files)


def _nothing_called(outcomes: Sequence[Outcome]) -> str:
    by_cause: dict[str, list[str]] = {}
    for outcome in outcomes:
        by_cause.setdefault(outcome.note, []).append("/".join(outcome.path))
    lines = [f"{listed(paths, most=1)}: {why}" for why, paths in by_cause.items()]
    return "\n".join(["No population could be called.", *lines[:10]])

"""Algorithms: how each does beside the experts, on each sample, and in the papers' experiments."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from flowqa.classifiers import figures
from flowqa.classifiers.experiments import run_experiment
from flowqa.classifiers.out_of_date import OutOfDate
from flowqa.classifiers.registry import EXPERIMENTS, SEVEN
from flowqa.classifiers.tables import training
from flowqa.core.errors import Unavailable
from flowqa.core.model import Revision
from flowqa.core.phrasing import counted, listed
from flowqa.dashboard import access, address, page, pick, show, training_controls, wording, work
from flowqa.dashboard.page_parts import algorithms_check
from flowqa.dashboard.text import plain
from flowqa.figures import theme
from flowqa.output import catalog
from flowqa.review import Review
from flowqa.review.population_labels import short_labels
from flowqa.runtime.progress import Progress
from flowqa.tables.algorithms import BELOW, algorithms
from flowqa.tables.counts import counts
from flowqa.tables.outcomes import outcomes, score_line
from flowqa.tables.scores import scores

HIDDEN = "This link hides raters' names, and with them the records of training."
_UNTRAINED = "This follows an algorithm that was trained here, and there is none yet. See Train."
_COLUMNS = (
    *("population", "rater", "within", "outside", "ungraded", "missing", "verdict", "f1"),
    *("experts_lowest", "experts_median", "experts_highest", "experts", "improvement", "why"),
)
_TERMS = {
    "within": "Samples on which its percentage is within limits.",
    "outside": "Samples on which its percentage is outside limits.",
    "ungraded": "Samples on which its percentage could not be graded.",
    "missing": "Samples on which the standard has this population and it made no call.",
    "experts": "The experts whose F1s make the range.",
    "verdict": "Where its F1 lies among the experts' F1s, on the same samples.",
    "experts_lowest": "The lowest expert's F1 on the samples that the algorithm called.",
    "experts_median": "The median expert's F1 on those samples.",
    "experts_highest": "The highest expert's F1 on those samples.",
    "doubt": "Why the algorithm itself does not trust this call.",
    "note": "What the method did here, or why it made no call.",
    "trained_on": "The samples behind the model that called this one.",
}
_EXPERIMENT_TERMS = {
    "separation": "The distance between the two populations' means, in SDs.",
    "accuracy": "The share of held-out events that were classified rightly.",
    "best_possible": "The accuracy of the ideal boundary.",
    "f1": "The mean F1 against the consensus on held-out samples, within the consensus parent.",
    "hellinger": "0 for equal densities, 1 for samples that do not overlap.",
}


def verdicts(review: Review) -> None:
    if not review.algorithms:
        if not access.visitor().can_edit:
            raise Unavailable("This run has no algorithm yet.")
        if not review.voters:
            show.answer("Nobody has gated this run. A model from an earlier run can gate it.")
            training_controls.apply(review)
            return
        show.answer(
            f"This run has no algorithm yet. Train one to gate like {review.standard_name}."
        )
        training_controls.train(review)
        return
    names = {rater.id: review.name(rater) for rater in review.algorithms}
    rater = None
    if len(names) > 1:
        rater = address.choose("Algorithm", "shown", {"all": "All"} | names, width=320)
        rater = None if rater == "all" else rater
    rows = algorithms(review, rater=rater)
    if not (rows["samples"].any() or rows[["within", "outside", "missing"]].any(axis=None)):
        attempts = training(review, rater=rater)
        for name, own in attempts.groupby("rater", sort=False):
            show.answer(_made(str(name), own))
        _warn(review, attempts)
        raise Unavailable("The standard has nothing here to compare an algorithm with.")
    judged = outcomes(review).set_index("rater_id")
    each = [own for _, own in rows.groupby("rater_id", sort=False)]
    each.sort(key=lambda own: (own["outside"] + own["missing"]).sum())
    for own in each:
        outcome = judged.loc[own["rater_id"].iloc[0]]
        said, results = f"{outcome.rater}: {outcome.outcome}.", score_line(outcome)
        detail = f"Against {review.standard_name}: {results}. " if results else ""
        detail += outcome.why
        st.markdown(f"**{plain(said)}** {plain(f'{detail} {_by_events(review, own)}')}")
    _warn(review, training(review, rater=rater))
    if rows["f1"].notna().any():
        show.figure(figures.against_experts(review, rows.dropna(subset="f1")))
    st.caption(
        "An algorithm's percentages meet the same limits as people's. Its F1 asks whether it takes "
        "the same cells. The range is that of the voters who are not up for review or, where those "
        "are too few, who are within limits on that gate. Controls flatter F1, so they are left "
        "out of it where there are other samples."
    )
    labels = rows["population_id"].map(short_labels(review))
    show.table(rows.assign(population=labels), "algorithms", _COLUMNS, _TERMS)


def _by_events(review: Review, rows: pd.DataFrame) -> str:
    """Where one algorithm's F1 stands, accounting for every population that it should have."""
    rows = rows[rows["population_id"].isin([population.id for population in review.populations])]
    labels = rows["population_id"].map(short_labels(review))
    uncalled = (rows["missing"] > 0) & (rows[["within", "outside", "ungraded"]].sum(axis=1) == 0)
    partly = (rows["missing"] > 0) & ~uncalled
    below, judged = rows["verdict"] == BELOW, rows["verdict"] != ""
    level = judged & ~below & ~partly
    said = []
    if not judged.any():
        if rows["f1"].notna().any():
            why = rows["why"][rows["f1"].notna()].iloc[0]
            said.append(f"It has a mean F1 of {wording.decimals(rows['f1'].mean())}. {why}")
    elif level.all():
        said.append("Its F1 is within or above the experts' range on every population.")
    else:
        unranged = ~judged & ~uncalled
        said.append(
            f"Its F1 is within or above the experts' range on {level.sum()} of "
            f"{counted((~unranged).sum(), 'population')}{' with a range' * bool(unranged.any())}."
        )
        if below.any():
            said.append(f"It is below it on {listed(labels[below], most=3)}.")
        if unranged.any():
            said.append(f"There is no range for {listed(labels[unranged], most=3)}.")
    if uncalled.any():
        said.append(f"It never called {listed(labels[uncalled], most=3)}.")
    if partly.any():
        said.append(f"On some samples it did not call {listed(labels[partly], most=3)}.")
    return " ".join(said)


def _made(name: str, attempts: pd.DataFrame) -> str:
    """How many calls a trained algorithm made, doubts and could not make."""
    failed, doubted = attempts["count"].isna(), attempts["doubt"] != ""
    samples = counted(attempts["sample_id"][~failed].nunique(), "sample")
    said = f"{name} made {counted((~failed).sum(), 'call')} on {samples}."
    said += f" It doubts {doubted.sum():,} of them." if doubted.any() else ""
    return said + (f" It could not make {counted(failed.sum(), 'call')}." if failed.any() else "")


def _warn(review: Review, attempts: pd.DataFrame) -> None:
    """Name the doubted and failed calls, but no population that people left out on that sample."""
    people = {rater.id for rater in review.experts}
    gated = {(e.sample, e.population) for e in review.entries() if e.rater in people}
    places = pd.MultiIndex.from_frame(attempts[["sample_id", "population_id"]])
    attempts = attempts[places.isin(gated) | ~attempts["sample_id"].isin(list(dict(gated)))]
    lines = []
    for name, own in attempts.groupby("rater", sort=False):
        if len(samples := own["sample"][own["doubt"] != ""].unique()):
            lines.append(f"{name} doubts its own calls on {listed(list(samples), most=3)}.")
        if len(failed := own["population"][own["count"].isna()].unique()):
            lines.append(
                f"{name} could not call {listed(list(failed), most=2)} on some or all samples."
            )
    if lines:
        lines.append('"Gates to check" and "Sample by sample" say why.')
        st.warning(plain("\n".join(lines)), icon=":material/warning:")


def choose_trained(review: Review) -> str:
    """Draw the drop-down of algorithms that have a model, and give an id. The newest leads."""
    names = {rater.id: review.name(rater) for rater in review.algorithms if rater.model}
    if not names:
        raise Unavailable(HIDDEN if access.visitor().hides_names else _UNTRAINED)
    return address.choose("Algorithm", "algorithm", names, list(names)[-1], width=320)


def doubts(review: Review) -> None:
    algorithms_check.check(review, choose_trained(review))


def calls(review: Review) -> None:
    with st.container(horizontal=True):
        rater = choose_trained(review)
        population = pick.population_or_all(review)
    rows = training(review, rater=rater, population=population)
    doubted, failed = rows["doubt"] != "", rows["count"].isna()
    show.answer(_made(review.name(rater), rows))
    details = review.rater(rater).details.items()
    st.caption(plain(" · ".join(f"{key}: {listed(value.split(', '))}" for key, value in details)))
    if population and len(rows):
        column = choose_column(review, "Group by")
        called = counts(review, population=population)
        show.figure(figures.by_condition(review, rater, called, column))
    keys = ["sample_id", "population_id"]
    rows = rows.merge(scores(review, rater=rater)[[*keys, "f1"]], how="left", on=keys)
    rows = rows.iloc[(~(doubted | failed)).to_numpy().argsort(kind="stable")]
    labels = rows["population_id"].map(short_labels(review)).fillna(rows["population"])
    columns = ["sample", "population", "count", "f1", "doubt", "note", "trained_on"]
    show.table(rows.assign(population=labels), "training", columns, _TERMS)


def choose_column(review: Review, label: str) -> str:
    """A metadata column, or nothing where the samples have none."""
    columns = {column: column for column in training_controls.metadata_columns(review)}
    usual = next((name for name in ("lab", "condition") if name in columns), None)
    return address.choose(label, "by", columns, usual, width=240) if columns else ""


def _synthetic(review: Review, rows: pd.DataFrame) -> None:
    worst = rows.groupby("separation", sort=False)["accuracy"].min()
    said = ", ".join(f"{share:.1%} at {gap:g} SD" for gap, share in worst.items())
    show.answer(f"On the simulated series, the weakest of the seven is right on {said}.")
    ideal = rows.drop_duplicates("separation").assign(
        method="best possible", accuracy=lambda own: own["best_possible"]
    )
    columns, titles = ("method", "separation", "accuracy"), ("Separation, in SDs", "Accuracy")
    show.figure(
        figures.curves(pd.concat([rows, ideal]), columns, titles, {"best possible": theme.GREY})
    )


def _by_setting(setting: str, score: str, title: str) -> Callable[[Review, pd.DataFrame], None]:
    def draw(review: Review, rows: pd.DataFrame) -> None:
        labels = rows["population_id"].map(short_labels(review)).fillna(rows["population"])
        rows = rows.assign(population=labels)
        if rows[score].isna().all():
            show.answer("No population could be trained. The table says why.")
            return
        wide = rows.pivot(index="population", columns=setting, values=score)
        wide = wide.loc[labels.unique(), rows[setting].unique()]
        name = show.heading(score)
        show.answer(_compare_settings(wide, name, title.lower()))
        show.figure(figures.curves(rows, ("population", setting, score), (title, name)))

    return draw


def _compare_settings(scores: pd.DataFrame, measure: str, setting: str) -> str:
    """Sum up `scores[population, setting]`.

    A setting that fails on some populations is reported apart. Dropping those populations from
    every mean would hide the hard ones, on which the settings differ most.
    """
    untrained = scores.index[scores.isna().all(axis=1)]
    scores = scores.drop(index=untrained)
    complete, lines = scores.dropna(axis=1), []

    def figures_of(values: pd.Series) -> str:
        return "; ".join(f"{key}: {wording.decimals(value)}" for key, value in values.items())

    if not complete.empty:
        over = f"as a mean over {len(scores)} populations"
        over = over if len(scores) > 1 else f"on {scores.index[0]}"
        lines.append(f"{measure} {over}, by {setting}. {figures_of(complete.mean())}.")
        widest = wording.highest(complete.index, complete.max(axis=1) - complete.min(axis=1))
        if widest and len(widest.names) == 1 < widest.among:
            own = complete.loc[widest.who]
            lines.append(f"It matters most on {widest.who}. {figures_of(own)}.")
    for key, own in scores.drop(columns=complete.columns).items():
        failed = "any population" if own.isna().all() else listed(own.index[own.isna()], most=3)
        lines.append(f"With {setting} “{key}”, nothing could be trained on {failed}.")
        if own.notna().any():
            means = figures_of(scores[own.notna()].dropna(axis=1).mean())
            lines[-1] += f" On the other {counted(own.count(), 'population')}, {means}."
    if len(untrained):
        lines.append(f"Nothing could be trained on {listed(untrained, most=3)}.")
    return "\n".join(lines)


def _seven(review: Review, rows: pd.DataFrame) -> None:
    means = rows.groupby("rater")["f1"].mean().dropna().sort_values(ascending=False)
    said = "; ".join(f"{name}: {wording.decimals(value)}" for name, value in means.items())
    show.answer(
        f"Mean F1 on the lowest populations, best first. {said}."
        if said
        else "None of the seven has an F1 on the lowest populations."
    )
    tried = training(review)
    failed = tried[tried["count"].isna() & tried["rater_id"].isin(rows["rater_id"])]
    if len(failed):
        show.answer(
            f"The means leave out {counted(len(failed), 'call')} that {listed(failed['rater'])} "
            f"could not make. “Sample by sample” says why."
        )
    measures = {"f1": "F1", "match_ratio_whole_panel": "Match ratio, as published"}
    measure = address.switch("Measure", "measure", measures)
    colours = {review.name(key): colour for key, colour in theme.colours(review).items()}
    titles = ("Sample", measures[measure])
    show.figure(figures.curves(rows, ("rater", "sample", measure), titles, colours, "markers"))


def _batches(review: Review, rows: pd.DataFrame) -> None:
    answer, column = st.empty(), choose_column(review, "Label with")
    others = rows[rows["sample_id"] != rows["other_sample_id"]].dropna(subset="hellinger")
    nearest = others.loc[others.groupby("sample_id", sort=False)["hellinger"].idxmin()]
    lone = wording.highest(nearest["sample"], nearest["hellinger"])
    if not lone:
        raise Unavailable("No two samples could be compared.")
    if lone.is_everyone:
        text = f"Every sample is at a distance of {lone.text} from its nearest."
    else:
        text = f"{lone.who} {lone.verb('is', 'are')} the least like any other sample ({lone.text})."
    groups = {s.id: s.metadata[column] for s in review.samples if s.metadata.get(column)}
    labelled = nearest[nearest["sample_id"].isin(groups)]
    if len(labelled):
        alike = labelled["sample_id"].map(groups) == labelled["other_sample_id"].map(groups)
        text += f" For {alike.sum()} of {len(alike)} samples, the nearest has the same {column}."
    with answer:
        show.answer(text)
    show.figure(figures.batch_map(review, rows, column))


_VIEWS = {
    "synthetic": (
        "Synthetic series",
        _synthetic,
        "over 99% down to 5 SD, over 85% at 2.5 SD, and 50% at 0.",
    ),
    "training-size": (
        "Training size",
        _by_setting("events", "f1", "Training events"),
        "scores varied up to 1,000 events and were steady from there.",
    ),
    "degree": (
        "Polynomial degree",
        _by_setting("degree", "f1", "Degree"),
        "the degree was tuned, but no figures were given.",
    ),
    "pooling": (
        "Single against pooled files",
        _by_setting("training", "f1", "Training samples"),
        "pooled files did better than one.",
    ),
    "cross-validation": (
        "Ten-fold cross-validation",
        _by_setting("method", "accuracy", "Method"),
        "over 85%. The folds mix events of the same samples, so this flatters every method.",
    ),
    "seven": (
        "The seven, by sample",
        _seven,
        "four had a match ratio of 0.93 or more, six of 0.875 or more, and LVQ came last.",
    ),
    "batches": (
        "Map of batches",
        _batches,
        "a file's nearest files came from its own lab.",
    ),
}


def published_experiments(review: Review) -> None:
    if access.visitor().hides_names:
        raise Unavailable(HIDDEN)
    titles = {name: title for name, (title, _, _) in _VIEWS.items()}
    name = address.choose("Experiment", "experiment", titles, width=320)
    title, draw, published = _VIEWS[name]
    st.caption(plain(f"{EXPERIMENTS[name]} Published, on other data: {published}"))
    try:
        rows = catalog.get(name.replace("-", "_"))(review)
    except OutOfDate as error:
        st.warning(plain(error), icon=":material/history:")
        if access.visitor().can_edit:
            _offer(review, name, title, "Run it again")
        return
    except Unavailable:
        if not access.visitor().can_edit:
            raise
        show.answer("This experiment has not been run here yet.")
        _offer(review, name, title, "Run the experiment")
        return
    draw(review, rows)
    show.table(rows, name, terms=_EXPERIMENT_TERMS)
    if access.visitor().can_edit:
        _offer(review, name, title, "Run it again")


def _offer(review: Review, name: str, title: str, label: str) -> None:
    author = work.author()
    store = access.store()
    agreed, replace = training_controls.ask_to_replace(review, SEVEN if name == "seven" else ())

    def job(progress: Progress) -> Revision:
        return run_experiment(
            store, review, name, author=author, replace=replace, progress=progress
        )

    training_controls.button(review, label, title, job, agreed)


review = page.open_run(
    "Algorithms",
    "Train a classifier on the run's standard, and see whether it gates as well as the people.",
)
training_controls.follow(review)
parts = {
    "verdicts": ("Against the experts", verdicts),
    "check": ("Gates to check", doubts),
    "calls": ("Sample by sample", calls),
    "experiments": ("Published experiments", published_experiments),
}
if not review.voters and any(rater.model for rater in review.algorithms):
    parts = {"check": parts["check"]} | parts  # There is nobody to compare it with.
if access.visitor().can_edit:
    parts |= {
        "train": ("Train", training_controls.train),
        "apply": ("Apply a model", training_controls.apply),
    }
    parts["remove"] = ("Remove", training_controls.remove)
pick.part(review, parts)

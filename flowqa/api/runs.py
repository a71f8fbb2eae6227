"""Reading and setting up stored runs from Python."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path

import pandas as pd
from msgspec.structs import replace

from flowqa.core.model import Positivity, Rule
from flowqa.edits import criteria
from flowqa.edits.change import Change, Unchanged
from flowqa.edits.settings import change_settings
from flowqa.output import catalog
from flowqa.review import Review
from flowqa.store import Store
from flowqa.store.people import account
from flowqa.store.runs import RevisionSummary
from flowqa.tables.table import shown

Folder = Path | str | None


def open_run(run: str, revision: int | None = None, *, store: Folder = None) -> Review:
    """Open a run, to read its calls and events.

    Parameters
    ----------
    run : str
        The run's name.
    revision : int, optional
        An earlier revision, in place of the latest.
    store : path, optional
        The store's folder.

    Returns
    -------
    Review
        A read-only view of that revision. Later changes to the run do not alter it.

    Raises
    ------
    NotFound
        If there is no such run or revision.
    """
    return open_with_store(run, revision, store)[1]


def open_with_store(run: str, revision: int | None, folder: Folder) -> tuple[Store, Review]:
    """The store in `folder`, to write to, and a revision of one of its runs, to read from."""
    store = Store(folder)
    return store, Review(store, store.runs.get(run, revision))


def list_runs(run: str | None = None, *, store: Folder = None) -> pd.DataFrame:
    """List the store's runs, or one run's history.

    Parameters
    ----------
    run : str, optional
        List every revision of this run. By default, each run's latest.
    store : path, optional
        The store's folder.

    Returns
    -------
    DataFrame
        A row for each revision, with its run, number, time and author. Empty for a new store.

    Raises
    ------
    NotFound
        If there is no such run.
    """
    runs = Store(store).runs
    return summaries(runs.all() if run is None else runs.history(run)).drop(columns="run_id")


def summaries(revisions: Sequence[RevisionSummary]) -> pd.DataFrame:
    """A row for each revision, under the column names that users see."""
    frame = pd.DataFrame(
        map(asdict, revisions), columns=[field.name for field in fields(RevisionSummary)]
    )
    return frame.rename(columns={"run": "run_id", "name": "run", "number": "revision"})


def list_tables() -> pd.DataFrame:
    """List the tables that `table` can give.

    Returns
    -------
    DataFrame
        The name of each, under `table`, and its `description`.
    """
    rows = [(name, catalog.get(name).description) for name in catalog.TABLES]
    return pd.DataFrame(rows, columns=["table", "description"])


def table(
    run: str,
    name: str,
    *,
    revision: int | None = None,
    sample: str | None = None,
    population: str | None = None,
    rater: str | None = None,
    store: Folder = None,
) -> pd.DataFrame:
    """Give one of a run's tables. docs/measures.md defines their columns.

    Parameters
    ----------
    run : str
        The run's name.
    name : str
        One of the names that `list_tables` gives, such as "scores".
    revision : int, optional
        An earlier revision, in place of the latest.
    sample, population, rater : str, optional
        Give only the rows of this sample, this population (by its path) or this rater.
    store : path, optional
        The store's folder.

    Returns
    -------
    DataFrame
        An undefined value is missing, never 0, and the column `why` then gives the reason.

    Raises
    ------
    NotFound
        If the run, table, sample, population or rater does not exist.
    Unavailable
        If the run's data cannot give this table, as when it has only counts.
    """
    build = catalog.get(name)
    review = open_run(run, revision, store=store)
    return shown(build(review, sample=sample, population=population, rater=rater))


def configure(
    run: str,
    *,
    panel: Sequence[str] | None = None,
    rule: Rule | None = None,
    reference: str | None = None,
    threshold: float | None = None,
    accept_held: bool = False,
    difficult_only: bool | None = None,
    bias_limit: float | str | None = None,
    limits: Mapping[str, str] | None = None,
    reported: Mapping[str, bool] | None = None,
    sums: Mapping[str, Sequence[str]] | None = None,
    net: Mapping[str, bool] | None = None,
    positivity: Positivity | None = None,
    cv_limit: float | None = None,
    icc_limit: float | None = None,
    reason: str = "",
    store: Folder = None,
) -> int:
    """Change how a run is graded. What is left out stays as it is.

    An endpoint is a population's path, or a sum's name. docs/verdicts.md explains the grading.

    Parameters
    ----------
    run : str
        The run's name.
    panel : sequence of str, optional
        The experts who vote.
    rule : {"majority", "unanimous", "threshold", "staple", "reference", "adjudicated"}, optional
        How the panel's votes become a consensus. The last two make that the standard instead.
    reference : str, optional
        The rater who is the standard from now on.
    threshold : float, optional
        The share of votes that puts an event in, for the rule "threshold".
    accept_held : bool
        Also score the calls whose recomputed count misses the stored one.
    difficult_only : bool, optional
        Use only difficult events in MFI patterns.
    bias_limit : float or str, optional
        The limit for all endpoints: percent of the assigned value, or a text such as "15%",
        "0.5 points" or "default".
    limits : mapping, optional
        A limit of its own for each of those endpoints, as such a text. "default" gives it the run's
        limit again.
    reported : mapping, optional
        Whether the lab reports each of those endpoints. The others are not graded.
    sums : mapping, optional
        The populations that each named sum adds up. An empty list removes the sum.
    net : mapping, optional
        Whether each of those endpoints' net response is graded too.
    positivity : Positivity, optional
        What counts as a response.
    cv_limit : float, optional
        The largest acceptable CV of the panel, in percent.
    icc_limit : float, optional
        The lowest acceptable ICC.
    reason : str
        Why the limits or endpoints change, for the record and the report.
    store : path, optional
        The store's folder.

    Returns
    -------
    int
        The number of the new revision.

    Raises
    ------
    FlowQAError
        If a name or value cannot be used, or nothing would change.
    """
    opened, review = open_with_store(run, None, store)
    held = [entry for entry in review.entries() if entry.count_mismatch] if accept_held else []
    settings = criteria.edited(
        review, bias_limit=bias_limit, limits=limits, reported=reported, sums=sums, net=net,
        positivity=positivity, cv_limit=cv_limit, icc_limit=icc_limit,
    )  # fmt: skip
    first = criteria.change(review, replace(review.contents, settings=settings), account(), reason)
    so_far = replace(review.revision, contents=first.contents) if first else review.revision
    try:
        second = change_settings(
            Review(review.store, so_far), panel=panel, rule=rule, reference=reference, accept=held,
            threshold=threshold, difficult_only=difficult_only, author=account(),
        )  # fmt: skip
    except Unchanged:
        if not first:
            raise
        return publish(opened, review, first)
    message = f"{second.message}. {first.message}" if first else second.message
    return publish(opened, review, second._replace(message=message))


def publish(store: Store, review: Review, change: Change) -> int:
    """Save a change to the revision that `review` shows, and give the new revision's number."""
    contents, action, message = change
    return store.runs.publish(
        review.revision, contents, author=account(), action=action, message=message
    ).number

"""Following a run's raters and populations through the other runs that they took part in.

Each such run is a round. Rounds may spell names differently, so both are matched here.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import pandas as pd
import pyarrow as pa

from flowqa.core.cache import cached
from flowqa.core.history import person_id
from flowqa.core.model import Names
from flowqa.edits.next_round import frozen_name
from flowqa.intake.populations.names import bare_meaning, meaning, opposite, path_meaning
from flowqa.intake.raters.similar_names import spelling_keys
from flowqa.output import result_tables
from flowqa.review import Review
from flowqa.runtime.progress import Progress, silent
from flowqa.store.readers import StoreReader
from flowqa.store.runs import RunRaters

ROUNDS_IN_REPORT = 8
ROUNDS_ON_PAGE = 24
_COLUMNS = {
    "run": "str",
    "time": "datetime64[us, UTC]",
    **dict.fromkeys(("population", "rater", "of"), "str"),
    "bias_percent": "float64",
    "verdict": "str",
    "f1": "float64",
    **dict.fromkeys(("samples", "events", "samples_within", "samples_outside", "attempt"), "Int64"),
    "superseded": "bool",
    "standard": "str",
    "round": "int64",
    **dict.fromkeys(("population_id", "rater_id", "run_id", "standard_id"), "str"),
}


@dataclass(frozen=True)
class Round:
    """A run that shares a rater with the run in hand."""

    number: int
    """From 1, in the order in which the runs were started. No later change of a run alters it."""
    run: str
    raters: Mapping[str, str]
    """The ids of the shared raters there, each with their id in the run in hand."""


def raters_by_run(store: StoreReader, review: Review) -> dict[str, RunRaters]:
    """Each run's raters, oldest run first, with this run's as they are in the open revision."""
    contents = review.contents
    present = tuple(rater for rater in contents.raters if not rater.frozen)
    waiting = tuple(person for person in review.people if person not in present)
    old = frozenset(s.rater for s in (*contents.submissions, *contents.set_aside) if not s.time)
    own = RunRaters(present, (), waiting, contents.simulated, old)
    return store.runs.raters_by_run() | {review.revision.run: own}


def identities(by_run: Mapping[str, RunRaters]) -> dict[str, str]:
    """For each rater's id, the latest id of the same person or algorithm.

    An import asks whether a name like an earlier one is the same person, so its ids are left as
    they are. FlowQA 0.1 did not: its names that are only spelt differently are one person's, unless
    any two of them were ever in one run. Simulated raters are never real ones.
    """
    runs: dict[str, set[str]] = defaultdict(set)
    holders: dict[Hashable, set[str]] = defaultdict(set)
    latest: dict[str, int] = {}
    keys = cache(spelling_keys)
    for at, (run, own) in enumerate(by_run.items()):
        for rater in (*own.present, *own.waiting):
            runs[rater.id].add(run)
            latest[rater.id] = at
            for key in keys(rater.name) if rater.id in own.unconfirmed else ():
                holders[own.simulated, rater.kind, key].add(rater.id)
    alike = {id_: {id_} for id_ in runs}
    for ids in (ids for ids in holders.values() if len(ids) > 1):
        joined = set().union(*(alike[id_] for id_ in ids))
        alike |= dict.fromkeys(joined, joined)

    def never_met(ids: set[str]) -> bool:
        return sum(len(runs[id_]) for id_ in ids) == len(set().union(*(runs[id_] for id_ in ids)))

    return {
        i: max(ids, key=latest.__getitem__) if never_met(ids) else i for i, ids in alike.items()
    }


def all_rounds(store: StoreReader, review: Review) -> list[Round]:
    """This run, and every other that shares a rater with it: the oldest first."""
    by_run = raters_by_run(store, review)
    person = identities(by_run)
    here = {person[rater.id]: rater.id for rater in by_run[review.revision.run].present}
    sharing = [
        (run, shared)
        for run, own in by_run.items()
        if (shared := {r.id: here[person[r.id]] for r in own.present if person[r.id] in here})
    ]
    return [Round(number, *one) for number, one in enumerate(sharing, 1)]


def around(every: Sequence[Round], review: Review, most: int) -> Sequence[Round]:
    """At most `most` rounds in a row, with this run's as near their middle as can be."""
    own = len(_until(every, review))
    return every[: max(own + most // 2, most)][-most:]


def _until(every: Sequence[Round], review: Review) -> Sequence[Round]:
    """The rounds up to and including this run's."""
    runs = [one.run for one in every]
    return every[: runs.index(review.revision.run) + 1] if review.revision.run in runs else ()


def trends(
    store: StoreReader,
    review: Review,
    shown: Sequence[Round] | None = None,
    *,
    rater: str | None = None,
    population: str | None = None,
    every_attempt: bool = False,
    progress: Progress = silent,
) -> pd.DataFrame:
    """The bias, verdict and pooled F1 of this run's raters on its endpoints, in each round.

    Each round follows its own standard. `standard` names it, and `standard_id` is "panel",
    "adjudicated" or the reference rater's id.

    `round` is the round's number. Raters and populations have this run's ids and names, however
    another round spelt them. By default the rounds are a report's: this one and those just before.
    Other runs are read at their latest revision. With `every_attempt`, a person's earlier attempts
    come before the one that counts, and are marked `superseded`. `rater` and `population` are ids
    in this run, to which the rows are then limited.
    """
    if shown is None:
        shown = _until(all_rounds(store, review), review)[-ROUNDS_IN_REPORT:]
    names = {rater.id: rater.name for rater in review.raters}
    labels = {endpoint.id: review.label(endpoint.id) for endpoint in review.endpoints}
    rows: list[dict[str, object]] = []
    frozen_from: dict[str, str] = {}
    for done, one in enumerate(shown):
        progress(done / len(shown), f"Grading round {one.number}")
        then = review if one.run == review.revision.run else Review(store, store.runs.get(one.run))
        kind = "adjudicated" if then.settings.rule == "adjudicated" else "panel"
        standard = person_id(then.reference) if then.reference else kind
        if then.reference and then.rater(then.reference).frozen:
            standard = frozen_from.get(then.name(then.reference), standard)
        frozen_from[frozen_name(then)] = standard
        about = {"round": one.number, "time": then.revision.time, "run_id": one.run}
        about |= {"standard": then.standard_name, "standard_id": standard}
        same = counterparts(then, review)
        same = {old: new for old, new in same.items() if population in (None, new)}
        raters = {old: new for old, new in one.raters.items() if rater in (None, new)}
        table = result_tables.across(store, [then.revision], "attempt_verdicts")
        keys = (table[name].to_pylist() for name in ("rater_id", "population_id", "superseded"))
        wanted = [
            who in raters and what in same and (every_attempt or not superseded)
            for who, what, superseded in zip(*keys, strict=True)
        ]
        table = table.select([name for name in _COLUMNS if name in table.column_names])
        for row in table.filter(pa.array(wanted, pa.bool_())).to_pylist():
            who, what = raters[row["rater_id"]], same[row["population_id"]]
            row |= about | {"rater_id": who, "rater": names[who]}
            rows.append(row | {"population_id": what, "population": labels[what]})
    return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)


@cached(key=lambda then, now: (then.key, now.key))
def counterparts(then: Review, now: Review) -> dict[str, str]:
    """The id that each endpoint of one run has in another, where the other has it too.

    Sums are the same if they add up the same populations, whatever they are called.
    """
    if then.revision.run == now.revision.run:
        return {endpoint.id: endpoint.id for endpoint in now.endpoints}
    same = _same_populations(then, now)
    sums = {frozenset(one.populations): one.id for one in now.settings.sums}
    for one in then.settings.sums:
        if id_ := sums.get(frozenset(same.get(part, "") for part in one.populations)):
            same[one.id] = id_
    nets = {source.id: id_ for id_, source in now.net_of.items()}
    sources = {id_: same.get(source.id, "") for id_, source in then.net_of.items()}
    return same | {id_: nets[source] for id_, source in sources.items() if source in nets}


def _same_populations(then: Review, now: Review) -> dict[str, str]:
    """The id that each population of one run has in another, where the other has it too.

    Two are the same if they go by one path, however spelt and whatever cleaning steps are in it,
    or by one name under parents that are the same. Raters' own paths count as well as the run's,
    so renaming a population loses nothing.
    """
    same: dict[str, str] = {}
    paths_then, paths_now = _paths(then), _paths(now)
    while True:
        holders: dict[Hashable, Counter[str]] = defaultdict(Counter)
        taken = set(same.values())
        for population in (p for p in now.populations if p.id not in taken):
            for key, weight in _keys(paths_now[population.id], population.parent):
                holders[key][population.id] += weight
        votes: Counter[tuple[str, str]] = Counter()
        for population in (p for p in then.populations if p.id not in same):
            parent = population.parent and same.get(population.parent, population.parent)
            for key, weight in _keys(paths_then[population.id], parent):
                for id_, its_weight in holders[key].items():
                    votes[population.id, id_] += weight * its_weight
        before = len(same)
        for (old, new), _ in votes.most_common():
            if old not in same and new not in taken:
                same[old] = new
                taken.add(new)
        if len(same) == before:
            return same


def _paths(review: Review) -> dict[str, Counter[Names]]:
    """How many submissions give each population each path. The run's own path counts for all."""
    submissions = review.contents.submissions
    paths = {p.id: Counter({p.path: len(submissions)}) for p in review.populations}
    for own, id_ in (match for submission in submissions for match in submission.matches):
        name, run_name = meaning(own[-1]), meaning(review.population(id_).path[-1])
        # Numbers differ from file to file, and a swapped name would lead to the other population.
        if not name.generic and not opposite(name, run_name):
            paths[id_][own] += 1
    return paths


def _keys(paths: Counter[Names], parent: str | None) -> Iterator[tuple[Hashable, int]]:
    """Each key by which a population with those paths can be recognised, with its weight."""
    for path, weight in paths.items():
        for key in ((parent, meaning(path[-1])), path_meaning(path), bare_meaning(path)):
            yield key, weight

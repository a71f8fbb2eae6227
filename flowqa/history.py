"""A run among the other runs that its raters took part in."""

from itertools import islice

import pandas as pd

from flowqa.review import Review
from flowqa.store import Store
from flowqa.tables import rounds

MOST_ROUNDS = 24


def related(store: Store, review: Review) -> list[Review]:
    """This revision and other runs' latest, where they share a rater: the oldest run first."""
    ids, runs = {rater.id for rater in review.raters}, store.runs
    others = (Review(store, runs.get(s.run)) for s in runs.all() if s.run != review.revision.run)
    sharing = (other for other in others if ids & {rater.id for rater in other.raters})
    found = [review, *islice(sharing, MOST_ROUNDS - 1)]
    return sorted(found, key=lambda one: runs.history(one.revision.run)[-1].time)


def trends(store: Store, review: Review) -> pd.DataFrame:
    """The trend of this run's raters. `population_id` is this run's, where it has that path."""
    found = rounds.trends([r for r in related(store, review) if r.raters and r.populations])
    if found.empty:
        return found
    here = found[found["run_id"] == review.revision.run]
    ids = dict(zip(here["path_id"], here["population_id"], strict=True))
    found = found.assign(population_id=found["path_id"].map(ids))
    return found[found["rater_id"].isin([rater.id for rater in review.raters])]

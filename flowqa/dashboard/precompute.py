"""What a server works out for the run last viewed while nobody is clicking.

Views never depend on it: it only fills the caches that their first look would.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NoReturn

from flowqa.core.errors import Damaged, Unavailable
from flowqa.output import catalog
from flowqa.review import Review
from flowqa.review.disputed_medians import median_steps

QUIET_SECONDS = 1.5
"""How long after a view's start the work goes on."""
FIRST_TABLES = (
    "findings", "verdicts", "summary", "reliability", "standings", "algorithms", "improvement",
    "hardness", "dependence", "stored_counts",
)  # fmt: skip
_latest: tuple[Review, float] | None = None
_begun: tuple[Review, Iterator[Callable[[], object]]] | None = None
"""The revision that is being worked on, and the steps that are left."""


def viewed(review: Review) -> None:
    """Note that a page has just shown this revision, which makes it the one to work ahead on."""
    global _latest
    _latest = review, time.monotonic()


def work() -> NoReturn:
    """Work ahead on the revision last viewed, for ever. Run it in a thread of its own."""
    while True:
        latest = _latest
        quiet = latest and time.monotonic() > latest[1] + QUIET_SECONDS
        if not (latest and quiet and advance(latest[0])):
            time.sleep(QUIET_SECONDS / 3)


def advance(review: Review) -> bool:
    """Take one short step of the work on this revision. Gives False if none is left.

    Erasing a run removes its cache's folder, which also ends the work.
    """
    global _begun
    if _begun is None or _begun[0] is not review:
        _begun = review, _steps(review)
    steps = _begun[1]
    if not review.cache.folder.exists() or not (step := next(steps, None)):
        return False
    try:
        with suppress(Unavailable, Damaged):
            step()
    except Exception:
        logging.getLogger(__name__).exception("Working ahead failed")
        list(steps)  # The rest would most likely fail alike.
    return True


def _steps(review: Review) -> Iterator[Callable[[], object]]:
    """The whole run's tables first, then the two measures that read every event."""
    for name in FIRST_TABLES:
        yield partial(catalog.get(name), review)
    for sample in review.samples:
        yield partial(catalog.get("f_measure"), review, sample=sample.id)
    yield from median_steps(review)
    yield partial(catalog.get("robust_improvement"), review)

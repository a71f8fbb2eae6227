"""What the server does unasked: get ready for the first view, and clear away leftovers."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from importlib import import_module

from threadpoolctl import threadpool_limits

from flowqa.core.errors import FlowQAError
from flowqa.dashboard import precompute
from flowqa.dashboard.server import ready_files
from flowqa.dashboard.streamlit_internals import release_abandoned_uploads
from flowqa.output import catalog
from flowqa.review import Review
from flowqa.store import Store, erasing

_SWEEP_SECONDS = 3600
_UPLOADS_SECONDS = 30
_LINGER_SECONDS = 60
"""Long enough to span clicks, since opening the database takes as long as many a view."""
_SLOW_IMPORTS = (
    "flowqa.dashboard.show",
    "flowqa.figures.draw",
    "scipy.cluster",
    "scipy.special",
)
_importing = threading.Lock()


def start(store: Store) -> None:
    """Start the threads that import libraries, work out results ahead and sweep the store."""
    store.database.linger = _LINGER_SECONDS
    _importing.acquire()
    threading.Thread(target=_run, args=(store,), name="upkeep", daemon=True).start()


def wait_for_imports() -> None:
    """Wait until the background thread has imported the slow libraries.

    A page must not import alongside it: two threads that import one library at once can each be
    handed a half-initialised module.
    """
    with _importing:
        pass


def _run(store: Store) -> None:
    _attempt(_preload)
    _importing.release()
    threading.Thread(target=precompute.work, name="ahead", daemon=True).start()
    _attempt(lambda: _warm(store))
    while True:
        _attempt(lambda: erasing.sweep(store))
        for _ in range(_SWEEP_SECONDS // _UPLOADS_SECONDS):
            time.sleep(_UPLOADS_SECONDS)
            _attempt(release_abandoned_uploads)
            _attempt(ready_files.expire)


def _attempt(task: Callable[[], None]) -> None:
    """Run a task, and log its failure so that the thread goes on."""
    try:
        task()
    except FlowQAError as error:
        logging.getLogger(__name__).warning("Background upkeep failed: %s", error)
    except Exception:
        logging.getLogger(__name__).exception("Background upkeep failed")


def _preload() -> None:
    for module in _SLOW_IMPORTS:
        import_module(module)
    for name in precompute.FIRST_TABLES:
        catalog.get(name)
    # A view's matrices are small, and on a busy core each product would wait for a second thread.
    threadpool_limits(1, "blas")
    gc.freeze()  # Later collections then skip the libraries' objects.


def _warm(store: Store) -> None:
    """Work out what the first pages show for the run that opens by default."""
    for latest in store.runs.all()[:1]:
        review = Review(store, store.runs.get(latest.run))
        catalog.prepare(review)
        precompute.viewed(review)

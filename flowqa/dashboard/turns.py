"""Views take turns, in the order in which they were asked for.

Threads share one interpreter, so ten views drawn at once all end as late as the last would, and
later still for the switching. In turn, only the last waits that long.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_TURN = 0.25
"""Seconds after which the next view starts beside one that is still being drawn."""

_queue = threading.Lock()
"""Held by the view that is next."""
_ended, _until = threading.Event(), 0.0
"""Of the view that started last: whether it has been drawn, and when its turn is over."""


@contextmanager
def turn() -> Iterator[None]:
    """Wait until the view before this one is drawn, or has had `LONGEST_TURN`."""
    global _ended, _until
    with _queue:
        _ended.wait(_until - time.monotonic())
        own = _ended = threading.Event()
        _until = time.monotonic() + LONGEST_TURN
    try:
        yield
    finally:
        own.set()

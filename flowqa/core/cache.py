"""The one in-memory cache. Everything that a process keeps for reuse shares `MOST_BYTES`.

Decorate a function with `cached`, or use `get` and `put` to fetch several values at once. When the
cache is full, the entries that were used longest ago go, whichever function made them. So nothing
may depend on a value staying, and callers must not change the values that they share.

A result worked out from a run needs `Review.key` in its key. `store/cache.py` is the disk's cache.
"""

import gc
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from itertools import count
from threading import Lock, RLock
from types import FunctionType, ModuleType
from typing import Any, TypeVar, overload

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

MOST_BYTES = 768 * 2**20
_FULL_AFTER_TRIM = 0.9  # Trimming sorts the entries, so it makes room for many more than one.
_ENTRY_BYTES = 200
_ITEMS_MEASURED = 8
_NUMBERS = frozenset({int, float})

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(slots=True)
class _Entry:
    value: Any
    size: int
    last_used: int
    uses: int = 0


_entries: dict[Hashable, _Entry] = {}
_being_made: dict[Hashable, Lock] = {}
_clock = count()
_total = 0
_lock = RLock()  # Guards changes to `_entries` and `_total`. Reading needs no lock.


@overload
def cached(function: Function, /) -> Function: ...
@overload
def cached(
    *,
    key: Callable[..., Hashable] | None = None,
    grows: bool = False,
    size: Callable[[Any], int] | None = None,
) -> Callable[[Function], Function]: ...
def cached(
    function: Callable[..., Any] | None = None,
    /,
    *,
    key: Callable[..., Hashable] | None = None,
    grows: bool = False,
    size: Callable[[Any], int] | None = None,
) -> Any:
    """Keep a function's results. Threads that want the same result wait for the first to make it.

    Parameters
    ----------
    key
        Takes the function's arguments and gives what identifies the result. By default that is the
        arguments themselves, which must then be hashable.
    grows
        Whether a result fills up after it is returned, as an object with `cached_property` does.
        It is then measured again at its 1st, 2nd, 4th, 8th... reuse.
    size
        Gives a result's bytes, in place of `size_of`. That takes milliseconds for a run's many
        small objects, and counts those that they share many times over.
    """
    if function is None:
        return partial(cached, key=key, grows=grows, size=size)

    @wraps(function)
    def lookup(*args: Any, **keywords: Any) -> Any:
        name = (function, key(*args, **keywords)) if key else (function, args, *keywords.items())
        entry = _entries.get(name)
        if entry is None:
            return _make_once(name, partial(function, *args, **keywords), size)
        entry.last_used = next(_clock)
        if grows:
            entry.uses += 1
            if entry.uses.bit_count() == 1:
                put(name, entry.value, uses=entry.uses)
        return entry.value

    return lookup


def get(key: Hashable) -> Any:
    """The value that was `put` under the key, or None if there is none any more."""
    entry = _entries.get(key)
    if entry is None:
        return None
    entry.last_used = next(_clock)
    return entry.value


def put(key: Hashable, value: object, size: int | None = None, *, uses: int = 0) -> None:
    """Keep a value, unless it alone would fill the cache.

    Start the key with something that no other module would use. `size` is in bytes, and saves
    measuring the value.
    """
    size = _ENTRY_BYTES + (size_of(key, value) if size is None else size)
    global _total
    with _lock:
        discard([key])
        if size > _FULL_AFTER_TRIM * MOST_BYTES:
            return
        _entries[key] = _Entry(value, size, next(_clock), uses)
        _total += size
        if _total > MOST_BYTES:
            for oldest, _ in sorted(_entries.copy().items(), key=lambda item: item[1].last_used):
                if _total <= _FULL_AFTER_TRIM * MOST_BYTES:
                    break
                discard([oldest])


def discard(keys: Iterable[Hashable]) -> None:
    """Drop the entries that have these keys, if they are still there."""
    global _total
    with _lock:
        for key in keys:
            if entry := _entries.pop(key, None):
                _total -= entry.size


def clear() -> None:
    """Drop every entry."""
    discard(_entries.copy())


def used_bytes() -> int:
    """The estimated size of all entries."""
    return _total


def size_of(*objects: object) -> int:
    """Estimate the bytes that the objects keep alive, leaving out code and memory-mapped files.

    A long list or dictionary is judged by a few of its items, so this is quick at any size.
    """
    total, seen = 0.0, set[int]()
    # Each object at one depth, with how many like it it stands for.
    level = {id(item): (item, 1.0) for item in objects}
    while level:
        seen.update(level)
        below: dict[int, tuple[object, float]] = {}
        for item, weight in level.values():
            if isinstance(item, (type, ModuleType, FunctionType)):
                continue
            total += weight * sys.getsizeof(item)
            parts, stands_for = _parts(item)
            for part in parts:
                if type(part) in _NUMBERS:
                    total += weight * stands_for * sys.getsizeof(part)
                elif id(part) not in seen:
                    shared = id(part) in below
                    below[id(part)] = part, 1.0 if shared else weight * stands_for
        level = below
    return int(total)


def _parts(item: object) -> tuple[Sequence[Any], float]:
    """What an object holds beyond its own size, and how many items each of those stands for."""
    if type(item) in (str, bytes):
        return [], 1
    if isinstance(item, Struct):  # The garbage collector does not see into all of them.
        return astuple(item), 1
    if isinstance(item, np.ndarray):
        return [item.base], 1
    if hasattr(type(item), "memory_usage"):  # pandas reports the size of the whole.
        return [], 1
    parts = gc.get_referents(item)
    if len(parts) <= 4 * _ITEMS_MEASURED:
        return parts, 1
    # An odd step, since a dictionary's keys and values alternate.
    some = parts[:: len(parts) // _ITEMS_MEASURED | 1]
    return some, len(parts) / len(some)


def _make_once(key: Hashable, make: Callable[[], Any], size: Callable[[Any], int] | None) -> Any:
    with _being_made.setdefault(key, Lock()):
        try:
            if entry := _entries.get(key):
                return entry.value
            value = make()
            put(key, value, size(value) if size else None)
            return value
        finally:
            _being_made.pop(key, None)

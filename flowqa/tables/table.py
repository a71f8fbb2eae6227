"""The `@table` decorator: a named, described and cached function from a Review to a DataFrame."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from flowqa.core.cache import cached
from flowqa.core.errors import InputError
from flowqa.review import Review

_KEYS = ("sample", "population", "rater")
_COLUMN_BYTES = 1000


class NamedTable:
    """Call it with a Review. Each caller gets a frame of their own.

    `sample=`, `population=` and `rater=`, as ids or names, choose rows of any table that has
    them. They go to the function, as ids, if it takes them and so can do less work.
    """

    def __init__(
        self, build: Callable[..., pd.DataFrame], description: str, *, kept: bool = True
    ) -> None:
        update_wrapper(self, build)
        self.build, self.name, self.description = build, build.__name__, description
        self._kept = kept
        self._takes = set(inspect.signature(build).parameters)

    def __call__(self, review: Review, **options: Any) -> pd.DataFrame:
        options = {key: value for key, value in options.items() if value is not None}
        ids = {key: _id(review, key, options[key]) for key in _KEYS if key in options}
        rows = {key: value for key, value in ids.items() if key not in self._takes}
        passed = sorted((key, value) for key, value in (options | ids).items() if key not in rows)
        found = _frame(self, review, tuple(passed))[0] if self._kept else self.build(review)
        for key, value in rows.items():
            if f"{key}_id" not in found:
                raise InputError(f'The table "{self.name}" has no rows by {key}.')
            chosen = np.flatnonzero(found[f"{key}_id"] == value)
            found = found.take(chosen).reset_index(drop=True)
        return found.copy()

    def is_made(self, review: Review) -> bool:
        """Whether the whole run's rows are in the cache."""
        return review.cache.has(_result(self, ()), review.key)


def table(
    description: str, *, kept: bool = True
) -> Callable[[Callable[..., pd.DataFrame]], NamedTable]:
    """The function may depend only on the revision's contents, and on options that are hashable.

    Its columns must be of types that Arrow can hold. `description` is one line, for users.
    One that is not `kept` takes no options, and may depend on the sign-offs or on today's date.
    """
    return lambda build: NamedTable(build, description, kept=kept)


def shown(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the `*_id` columns, which are for choosing rows and making links."""
    return frame.drop(columns=[name for name in frame if str(name).endswith("_id")])


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    """The frame's columns in Arrow, where an undefined number is null."""
    return pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)


def compressed(columns: pa.Table) -> bytes:
    """The table as the disk's cache holds it, which `pyarrow.ipc.open_stream` reads."""
    # This level packs and unpacks in half the time of the usual one, into a tenth more space.
    packing = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", -1))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, columns.schema, options=packing) as writer:
        writer.write_table(columns)
    data: bytes = sink.getvalue().to_pybytes()
    return data


@cached(key=lambda table, review, options: (table, review.key, options), size=itemgetter(1))
def _frame(
    table: NamedTable, review: Review, options: tuple[tuple[str, Any], ...]
) -> tuple[pd.DataFrame, int]:
    """The table, and its size in bytes."""
    result = _result(table, options)
    if data := review.cache.get(result, review.key):
        columns = pa.ipc.open_stream(data).read_all()
    else:
        columns = as_arrow(table.build(review, **dict(options)))
        review.cache.put(result, review.key, compressed(columns))
    size = columns.get_total_buffer_size() + _COLUMN_BYTES * columns.num_columns
    return columns.to_pandas(use_threads=False), size


def _id(review: Review, key: str, given: str) -> str:
    """The id of a sample, population or rater; or of a listed person who has no work yet."""
    if key == "rater" and any(given in (p.id, p.name) for p in review.people):
        return review.person(given).id
    return str(getattr(review, key)(given).id)


def _result(table: NamedTable, options: tuple[tuple[str, Any], ...]) -> str:
    return f"{table.build.__module__}.{table.name} {options}"

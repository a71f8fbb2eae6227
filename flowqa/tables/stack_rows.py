"""From what was measured of stacks of polls to a table's rows, in the run's order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from flowqa.agreement.arrays import Floats, Ints
from flowqa.core.bits import Mask
from flowqa.review import Review
from flowqa.review.review import why_unscored
from flowqa.tables.frames import CALL, PLACE, attributes, from_columns

Texts = NDArray[np.object_]


class Measured(NamedTuple):
    """One stack's part of a table. Each array has the shape of `rows`; a single value fills it."""

    rows: Ints
    """The stack's `calls` or its `places`."""
    columns: Sequence[Floats | float]
    why: Texts | str
    """Why any of a row's values is undefined."""


def call_rows(
    review: Review,
    sample: str | None,
    population: str | None,
    names: Sequence[str],
    measured: Iterable[Measured],
) -> pd.DataFrame:
    """A row for each call. Those that are not scored say why."""
    entries = review.entries(sample, population)
    values, why, scored = _in_order(measured, len(names), len(entries))
    why[~scored] = [why_unscored(entries[at]) for at in np.flatnonzero(~scored)]
    keys = attributes(entries, *CALL)
    columns: dict[str, type] = dict.fromkeys(names, float)
    return from_columns(review, [*keys, *values, why], CALL, columns | {"why": str})


def poll_rows(
    review: Review,
    sample: str | None,
    population: str | None,
    columns: Mapping[str, type],
    measured: Iterable[Measured],
) -> pd.DataFrame:
    """A row for each poll that has a scored call."""
    keys = np.array(review.places(sample, population), object).reshape(-1, 2).T
    values, why, scored = _in_order(measured, len(columns), keys.shape[1])
    every = [column[scored] for column in (*keys, *values, why)]
    return from_columns(review, every, PLACE, {**columns, "why": str})


def _in_order(measured: Iterable[Measured], columns: int, rows: int) -> tuple[Floats, Texts, Mask]:
    """The values as `[column, row]`, the reasons, and which rows were measured."""
    values, why = np.full((columns, rows), np.nan), np.empty(rows, object)
    filled = np.zeros(rows, np.bool_)
    for part in measured:
        why[part.rows], filled[part.rows] = part.why, True
        for out, column in zip(values, part.columns, strict=True):
            out[part.rows] = column
    return values, why, filled

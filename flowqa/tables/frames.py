"""Between rows of ids and values, the tables' frames, and the arrays that measures take."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from flowqa.agreement.arrays import Floats, Ints, ratio
from flowqa.core.bits import Mask
from flowqa.review import Review

PLACE = ("sample", "population")
CALL = (*PLACE, "rater")
_TYPES = {int: "Int64", float: "float64", str: "str", bool: "bool"}


def frame(
    review: Review, rows: Iterable[Sequence[Any]], keys: Sequence[str], /, **columns: type
) -> pd.DataFrame:
    """Each row holds the ids of `keys`, then a value for each of `columns`; None is missing.

    The keys are among "sample", "population", "rater" and "other", a second rater. Their names
    come first in the frame, and their ids last.
    """
    values = list(zip(*rows, strict=True)) or [()] * (len(keys) + len(columns))
    return from_columns(review, values, keys, columns)


def from_columns(
    review: Review, values: Sequence[Any], keys: Sequence[str], columns: Mapping[str, type]
) -> pd.DataFrame:
    """As `frame`, from a sequence for each key and column."""
    shown, ids = {}, {}
    for key, found in zip(keys, values, strict=False):
        codes, distinct = pd.factorize(np.asarray(found, object))
        names = _names(review, key)
        shown[key] = _texts([names.get(id_) for id_ in distinct], codes)
        ids[f"{key}_id"] = _texts(distinct, codes)
    rest = {
        name: pd.array(np.asarray(found, float) if kind in (int, float) else found, _TYPES[kind])
        for (name, kind), found in zip(columns.items(), values[len(keys) :], strict=True)
    }
    return pd.DataFrame(shown | rest | ids, copy=False)


def attributes(items: Sequence[object], *names: str) -> list[list[Any]]:
    """A column for each of the items' attributes that is named, such as "info.count"."""
    return [list(map(attrgetter(name), items)) for name in names]


def from_blocks(
    review: Review, blocks: Sequence[Sequence[Any]], keys: Sequence[str], /, **columns: type
) -> pd.DataFrame:
    """As `frame`, from blocks of rows that each hold an array for each key and column."""
    values: list[Any] = [np.concatenate(column) for column in zip(*blocks, strict=True)]
    return from_columns(review, values or [()] * (len(keys) + len(columns)), keys, columns)


def pair_frame(
    review: Review, blocks: Iterable[tuple[str, Mask, Sequence[Any]]], /, **columns: type
) -> pd.DataFrame:
    """A row for each ordered pair of raters. A block holds a population's id, which raters are
    present, and for each column a value or a [rater, other] grid."""
    ids, parts = np.array([rater.id for rater in review.raters], object), []
    for population, present, grids in blocks:
        pairs = present & present[:, None] & ~np.eye(len(ids), dtype=bool)
        cells = (np.array(population, object), ids[:, None], ids, *grids)
        parts.append([np.broadcast_to(grid, pairs.shape)[pairs] for grid in cells])
    return from_blocks(review, parts, ("population", "rater", "other"), **columns)


def extend(source: pd.DataFrame, keys: Sequence[str], /, **columns: Any) -> pd.DataFrame:
    """A frame with the rows and keys of `source`, and other columns."""
    ids = {f"{key}_id": source[f"{key}_id"] for key in keys}
    return pd.DataFrame({key: source[key] for key in keys} | columns | ids, copy=False)


def reasons(*cases: tuple[Any, Any]) -> pd.api.extensions.ExtensionArray:
    """For each row, the text of the first (condition, text) that holds; else empty."""
    found = np.full(len(cases[0][0]), "", object)
    for condition, text in reversed(cases):
        found = np.where(np.asarray(condition, bool), np.asarray(text, object), found)
    return pd.array(found, "str")


class RaterGrid:
    """A per-call frame laid out with a row for each sample and population and a column a rater."""

    def __init__(self, review: Review, source: pd.DataFrame) -> None:
        self._review, self._source = review, source
        sample = _positions(source["sample_id"], review.samples)
        population = _positions(source["population_id"], review.endpoints)
        place = sample * len(review.endpoints) + population
        _, first, self._row = np.unique(place, return_index=True, return_inverse=True)
        self._column = _positions(source["rater_id"], review.raters)
        self.places = source.iloc[first].reset_index(drop=True)
        """A row of the frame for each row of the grid, to take its keys from."""
        self.sample, self.population = sample[first], population[first]
        """Each row's position among the run's samples and populations."""
        self.experts = np.array([rater.kind == "expert" for rater in review.raters], bool)
        self.gaters = self.experts & np.array([not rater.frozen for rater in review.raters], bool)
        """The experts, less a standard that was frozen from an earlier round."""
        self.voters = np.array([rater.id in review.voters for rater in review.raters], bool)

    def spread(self, column: Any) -> Floats:
        """A column of the frame, or its name, as a grid: undefined where there is no call."""
        values = self._source[column] if isinstance(column, str) else pd.Series(column)
        out = np.full((len(self.places), len(self.experts)), np.nan)
        out[self._row, self._column] = values.to_numpy(np.float64, na_value=np.nan)
        return out

    def gather(self, grid: Any) -> Any:
        """A grid, or one value for each of its rows, as a column of the frame."""
        return grid[self._row, self._column] if grid.ndim == 2 else grid[self._row]

    def by_population(self) -> list[tuple[str, Ints]]:
        """Each population's id, with its rows."""
        present, known = np.unique(self.population), self._review.endpoints
        return [(known[at].id, np.flatnonzero(self.population == at)) for at in present]

    @cached_property
    def control(self) -> Mask:
        """Whether each row's sample is a control."""
        review = self._review
        return np.array([review.is_control(s.id) for s in review.samples], bool)[self.sample]

    @cached_property
    def unit(self) -> Ints:
        """A number for each row's subject; a sample without one is a unit of its own."""
        names = [s.metadata.get("subject") or (s.id,) for s in self._review.samples]
        numbers = {name: at for at, name in enumerate(names)}
        return np.array([numbers[name] for name in names], np.intp)[self.sample]


def totals(values: Floats, groups: Ints) -> Floats:
    """The rows of `values` summed by group, in the groups' order; undefined values count as 0."""
    found, group = np.unique(groups, return_inverse=True)
    out = np.zeros((len(found), *values.shape[1:]))
    np.add.at(out, group, np.nan_to_num(values))
    return out


def means(values: Floats, groups: Ints) -> Floats:
    """The mean of each group's defined values, as `totals` orders them."""
    return ratio(totals(values, groups), totals(~np.isnan(values) * 1.0, groups))


def _texts(distinct: Any, codes: Ints) -> pd.api.extensions.ExtensionArray:
    return pd.array(distinct, "str").take(codes, allow_fill=True)


def _positions(ids: pd.Series, known: Sequence[Any]) -> Ints:
    codes, found = ids.factorize()
    order = {item.id: at for at, item in enumerate(known)}
    return np.array([order[id_] for id_ in found.tolist()], np.intp)[codes]


def _names(review: Review, key: str) -> dict[str, str]:
    if key == "sample":
        return {sample.id: sample.name for sample in review.samples}
    if key == "population":
        return {population.id: review.label(population) for population in review.endpoints}
    return {rater.id: review.name(rater) for rater in review.raters}

"""Tables of statistics: FlowJo's export, with a row for each sample, or one for each population."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from flowqa import limits
from flowqa.errors import InputError
from flowqa.formats import sample_sheet
from flowqa.formats import table_words as words
from flowqa.formats.grids.column import Column
from flowqa.formats.grids.grid import Grid, NotATable
from flowqa.formats.tabular import Counts
from flowqa.model import Call, Names

COUNT = "#"
"""Stands beside the bases of percentages: "parent", "total" or an ancestor's name."""
Statistics = dict[Names, dict[str, float]]
_SUMMARIES = {"mean", "sd", "stdev", "std dev", "median", "cv", "total", "sum", "average"}
_POPULATION = ("population", "pop")
_LONG = dict.fromkeys(
    ("percentofparent", "percentparent", "freqofparent", "freqofparentpercent"), "parent"
) | {"count": COUNT}


def is_counts(table: Grid) -> bool:
    keys = _by_key(table).keys()
    long = keys & set(_POPULATION) and keys & (words.SAMPLE | {"name"}) and keys & _LONG.keys()
    return bool(long) or any(path for _, path, _ in _statistics(table))


def _by_key(table: Grid) -> dict[str, Column]:
    return {words.key(column.header.replace("%", "percent")): column for column in table.columns}


def from_grid(table: Grid) -> Counts:
    names = _names(table)
    samples: dict[str, Statistics] = defaultdict(lambda: defaultdict(dict))
    for row, path, kind, value in _cells(table, names):
        name = re.sub(r"^\d+: ", "", names.text(row))  # FlowJo may number its rows.
        if name.casefold() in _SUMMARIES:
            continue
        if not name:
            raise names.refuse(row, "names no sample. Fill it in, or remove the row.")
        if samples[name][path].setdefault(kind, value) != value:
            cause = (
                f'has two different values for "{"/".join(path)}". Give each sample its own name.'
            )
            raise names.refuse(row, cause)
        limits.check(len(samples), limits.SAMPLES_PER_RUN, f"samples in {table.file}")
    if not samples:
        raise InputError(f"{table.file} has no counts or frequencies. Export it again.")
    totals = {name: int(own[()][COUNT]) for name, own in samples.items() if COUNT in own[()]}
    return Counts({name: tuple(_calls(own)) for name, own in samples.items()}, totals)


def _names(table: Grid) -> Column:
    """FlowJo puts no header above the samples' names, but R or pandas may put an index first."""
    other_words = (column for column in table.columns if column.key in ("name", "tubename"))
    if headed := sample_sheet.name_column(table) or next(other_words, None):
        return headed
    used = {column for column, _, _ in _statistics(table)}
    others = [column for column in table.columns if column not in used]
    if not others:
        raise InputError(f'{table.file} does not name its samples. Add a column "sample".')
    return max(others, key=lambda c: (not words.is_number(c.text(0)), not c.header))


def _statistics(table: Grid) -> Iterator[tuple[Column, Names, str]]:
    for column in table.columns:
        if match := words.STATISTIC.fullmatch(column.header[:2000]):
            kind = COUNT if match["count"] else match["base"].casefold()
            yield column, _path(match["path"] or "", table.file), kind


def _path(text: str, file: str) -> Names:
    path = tuple(filter(None, (name.strip() for name in text.split("/"))))
    limits.check(len(path), limits.GATE_DEPTH, f"levels in a path in {file}")
    return (
        ()
        if [name.casefold() for name in path] in (["ungated"], ["root"], ["all events"])
        else path
    )


def _cells(table: Grid, names: Column) -> Iterator[tuple[int, Names, str, float]]:
    """Each value with its row, population and kind."""
    by_key = _by_key(table)
    wide = list(_statistics(table))
    if any(path for _, path, _ in wide):
        for column, path, kind in wide:
            yield from ((row, path, kind, value) for row, value in _values(column, kind, names))
        return
    if any(len(set(by_key[key].words[1]) - {""}) > 1 for key in by_key.keys() & words.RATER):
        raise NotATable(f"{table.file} has several raters' counts. Save a table for each rater.")
    own = next(by_key[key] for key in _POPULATION if key in by_key)
    paths = [_path(text, table.file) for text in own.texts()]
    if "parent" in by_key and not any(map(words.is_number, by_key["parent"].texts())):
        parents = ("" if t.casefold() in words.MISSING else t for t in by_key["parent"].texts())
        paths = _under_parents(paths, [_path(text, table.file) for text in parents])
    for key in sorted(by_key.keys() & _LONG.keys()):
        for row, value in _values(by_key[key], _LONG[key], names):
            yield row, paths[row], _LONG[key], value


def _under_parents(paths: list[Names], parents: list[Names]) -> list[Names]:
    """Full paths, where a table gives each population's own name beside its parent's."""
    full: dict[Names, Names] = {}
    found = []
    for path, parent in zip(paths, parents, strict=True):
        # The nearest row above is the parent, where several populations share its name.
        above = full.get(parent, parent) if path else ()
        partial_path = len(path) > 1 and path[-2:-1] == above[-1:]
        full[path] = (*above, *(path[-1:] if partial_path else path))
        limits.check(len(full[path]), limits.GATE_DEPTH, "levels in a path")
        found.append(full[path])
    return found


def _values(column: Column, kind: str, names: Column) -> Iterator[tuple[int, float]]:
    # The means and deviations below the samples are not whole, so they are left out first.
    column = column.without(np.isin([t.casefold() for t in names.texts()], list(_SUMMARIES)))
    values = column.integers if kind == COUNT else column.numbers
    what = "a count of events" if kind == COUNT else "a percentage"
    if values is None:
        odd = (r for r, text in enumerate(column.texts()) if text and not text.isdigit())
        raise column.refuse(next(odd, 0), f"is not {what}. Correct or remove it.")
    if (wrong := (values < 0) | (values > (2**53 if kind == COUNT else 100))).any():
        raise column.refuse(int(wrong.argmax()), f"is not {what}. Correct or remove it.")
    for row in np.flatnonzero(~np.isnan(values)).tolist():
        yield row, float(values[row])


def _calls(statistics: Statistics) -> Iterator[Call]:
    order = {path: index for index, path in enumerate(statistics)}
    for path in sorted(order, key=lambda p: [order.get(p[:n], -1) for n in range(1, len(p) + 1)]):
        if not path:
            continue
        own, above = statistics[path], statistics.get(path[:-1], {})
        count, total = (int(s[COUNT]) if COUNT in s else None for s in (own, above))
        if count is not None and total and abs(100 * count / total - own.get("parent", np.nan)) > 1:
            total = None  # The table does not show its real parent.
        percent = None if None not in (count, total) else _percent_of_parent(path, own, above)
        note = "" if (count, percent) != (None, None) else "No count or frequency of its parent."
        yield Call(path, count, total, stored_percent=percent, note=note)


def _percent_of_parent(path: Names, own: dict[str, float], above: dict[str, float]) -> float | None:
    for base in ("parent", path[-2].casefold() if len(path) > 1 else "total"):
        if base in own:
            return own[base]
    if "grandparent" in own and above.get("parent"):
        return 100 * own["grandparent"] / above["parent"]
    shared = [base for base in own if base not in (COUNT, "grandparent") and above.get(base)]
    return 100 * own[shared[0]] / above[shared[0]] if shared else None

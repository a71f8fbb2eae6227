"""Editable grids for names and pairings, shared by the Upload and Matching pages."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from flowqa.core.model import Names
from flowqa.core.phrasing import counted
from flowqa.dashboard import address, show
from flowqa.intake.choices import PathText
from flowqa.intake.populations.matching import Matching, PopulationMatch

APART = "(on its own)"
_COUNTS_AS = "The run's population that it is scored as. Choose another, or set it on its own."
_VIEWS = {
    "doubtful": "In doubt",
    "alone": "One rater only",
    "renamed": "Named differently",
    "all": "All",
}

Rows = Sequence[Mapping[str, Any]]
Edits = dict[tuple[Any, str], Any]
"""New values that are not saved yet, by the id of their row and by their column."""


def grid(
    rows: Rows, name: str, key: object, editable: Mapping[str, Any], hidden: Collection[str] = ()
) -> Iterator[tuple[int, str, Any]]:
    """Draw the rows, and give each cell that the lead changed: its row, column and value."""
    widget = f"grid {name} {key}"
    _draw(rows, name, widget, editable, hidden)
    return (cell for cell in _edited(widget) if cell[2] != rows[cell[0]][cell[1]])


def lasting_grid(
    rows: Mapping[Any, Mapping[str, Any]],
    name: str,
    key: object,
    editable: Mapping[str, Any],
    edits: Edits,
    hidden: Collection[str] = (),
) -> None:
    """Draw rows by their ids, and keep the lead's changes in `edits`, which outlasts the grid.

    Streamlit forgets a grid that is not drawn. One that is drawn anew starts from `edits`.
    """
    widget, ids = f"grid {name} {key}", list(rows)
    if widget not in st.session_state:
        st.session_state[f"{widget} start"] = dict(edits)
    start: Edits = st.session_state[f"{widget} start"]

    def keep() -> None:
        cells = start | {(ids[at], column): new for at, column, new in _edited(widget)}
        for cell in [cell for cell in edits if cell[0] in rows]:
            del edits[cell]
        for (row, column), new in cells.items():
            if row in rows and new != rows[row][column]:
                edits[row, column] = new

    shown = [{c: start.get((row, c), value) for c, value in rows[row].items()} for row in ids]
    _draw(shown, name, widget, editable, hidden, keep)


def _draw(
    rows: Rows,
    name: str,
    widget: str,
    editable: Mapping[str, Any],
    hidden: Collection[str],
    on_change: Callable[[], None] | None = None,
) -> None:
    frame = pd.DataFrame(rows).drop(columns=list(hidden))
    unused = [c for c in frame if c not in editable and show.is_blank(frame[c])]
    frame = frame.drop(columns=unused)
    columns = {column: st.column_config.Column(show.heading(column)) for column in frame}
    st.data_editor(
        frame,
        key=widget,
        hide_index=True,
        placeholder="",
        column_config=columns | dict(editable),
        disabled=[column for column in frame if column not in editable],
        on_change=on_change,
    )
    show.download(frame, name)


def _edited(widget: str) -> Iterator[tuple[int, str, Any]]:
    """Each cell that was typed into in that grid, as its row's position, its column and value."""
    rows = st.session_state[widget]["edited_rows"]
    cells = ((int(at), column, new) for at, row in rows.items() for column, new in row.items())
    return (cell for cell in cells if cell[2] is not None)


def name_column() -> Any:
    return st.column_config.TextColumn("Name", help="Double-click to rename.", required=True)


def kind_column() -> Any:
    about = "People vote, unless you make them trainees. Algorithms are graded, and never vote."
    kinds = {"expert": "person", "algorithm": "algorithm"}
    return st.column_config.SelectboxColumn(
        "Kind", help=about, options=kinds, format_func=lambda kind: kinds[str(kind)], required=True
    )


def populations(
    matching: Matching, key: object, edits: Edits | None = None
) -> dict[tuple[str, PathText], PathText | None]:
    """The grid of population pairings. Gives the lead's changes, as `Choices.populations`.

    They are kept in `edits`, or else for as long as `key` stays the same.
    """
    if edits is None:
        edits = st.session_state.setdefault(f"pairings {key}", {})
    several = len({match.rater for match in matching.matches}) > 1
    frozen = {rater.name for rater in matching.contents.raters if rater.frozen}
    made = [match for match in matching.matches if match.rater not in frozen]
    views = {
        "doubtful": [m for m in made if m.suggestion],
        "alone": [m for m in made if several and m.alone and not m.suggestion],
        "renamed": [m for m in made if m.own != m.population and not m.suggestion],
        "all": made,
    }
    show.answer(_summary(made, len(views["doubtful"]), len(views["alone"])))
    view = address.switch(
        "Show",
        "pairs",
        {name: f"{title} ({len(views[name]):,})" for name, title in _VIEWS.items()},
        next((name for name, matches in views.items() if matches), "all"),
        label_visibility="collapsed",
    )
    labels = _labels([population.path for population in matching.contents.populations])
    rows = {
        match: {
            "rater": match.rater,
            "their_population": "/".join(match.own),
            "may_be": labels[match.suggestion] if match.suggestion else None,
            "pair": False,
            "evidence": match.evidence,
            "counts_as": labels[match.population],
        }
        for match in views[view]
    }
    editable = {
        "pair": st.column_config.CheckboxColumn("Pair", help="Tick to accept the suggestion."),
        "counts_as": st.column_config.SelectboxColumn(
            "Counts as", help=_COUNTS_AS, options=[APART, *labels.values()], required=True
        ),
    }
    hidden = () if any(match.suggestion for match in rows) else ("may_be", "pair")
    if rows:
        lasting_grid(rows, "pairings", (key, view), editable, edits, hidden)
    return chosen_pairs(matching, edits)


def chosen_pairs(matching: Matching, edits: Edits) -> dict[tuple[str, PathText], PathText | None]:
    """What the edits of the grid of pairings ask for. "Counts as" wins over a tick in its row."""
    labels = _labels([population.path for population in matching.contents.populations])
    paths = {label: path for path, label in labels.items()}
    targets: dict[PopulationMatch, Names | None] = {
        match: match.suggestion for match, column in edits if column == "pair" and match.suggestion
    }
    targets |= {m: paths.get(label) for (m, column), label in edits.items() if column != "pair"}
    return {(match.rater, match.own): target for match, target in targets.items()}


def _summary(matches: Sequence[PopulationMatch], doubtful: int, alone: int) -> str:
    made, lined_up = len(matches), len({match.population for match in matches})
    sentences = [f"Raters made {counted(made, 'population')}, which line up as {lined_up:,}."]
    if doubtful:
        sentences.append(f"In doubt: {doubtful:,}. Each is scored on its own until you pair it.")
    elif not alone:
        sentences.append("None is in doubt.")
    if alone:
        sentences.append(f"Made by one rater only, and so compared with nothing: {alone:,}.")
    return " ".join(sentences)


def _labels(paths: Sequence[Names]) -> dict[Names, str]:
    """A different label for each path. Names may hold "/", so two joined paths can read alike."""
    labels: dict[Names, str] = {}
    taken = {APART}
    for path in paths:
        label = "/".join(path)
        while label in taken:
            label += "′"
        taken.add(label)
        labels[path] = label
    return labels

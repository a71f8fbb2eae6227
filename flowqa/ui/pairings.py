"""Editable grids for names and pairings, shared by the Upload and Matching pages."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from flowqa.intake.choices import PathText
from flowqa.intake.matching import Matching
from flowqa.model import Names
from flowqa.ui import address, show
from flowqa.words import counted

APART = "(on its own)"
_COUNTS_AS = "The run's population that it is scored as. Choose another, or set it on its own."


def grid(
    rows: Sequence[Mapping[str, Any]],
    name: str,
    key: object,
    editable: Mapping[str, Any],
    hidden: Collection[str] = (),
) -> Iterator[tuple[int, str, Any]]:
    """Draw the rows, and give each cell that the lead changed: its row, column and value."""
    frame = pd.DataFrame(rows).drop(columns=list(hidden))
    unused = [c for c in frame if c not in editable and show.is_blank(frame[c])]
    frame = frame.drop(columns=unused)
    columns = {column: st.column_config.Column(show.heading(column)) for column in frame}
    st.data_editor(
        frame,
        key=(widget := f"grid {name} {key}"),
        hide_index=True,
        placeholder="",
        column_config=columns | dict(editable),
        disabled=[column for column in frame if column not in editable],
    )
    show.download(frame, name)
    edits = st.session_state[widget]["edited_rows"]
    cells = ((int(at), key, new) for at, row in edits.items() for key, new in row.items())
    return (cell for cell in cells if cell[2] not in (None, rows[cell[0]][cell[1]]))


def name_column() -> Any:
    return st.column_config.TextColumn("Name", help="Double-click to rename.", required=True)


def kind_column() -> Any:
    about = "Experts vote in the consensus. Algorithms are scored against it, and never vote."
    return st.column_config.SelectboxColumn(
        "Kind", help=about, options=["expert", "algorithm"], required=True
    )


def populations(matching: Matching, key: object) -> dict[tuple[str, PathText], PathText | None]:
    """The grid of population pairings. Gives the lead's changes, as `Choices.populations`."""
    views = {
        "doubtful": [m for m in matching.matches if m.suggestion],
        "renamed": [m for m in matching.matches if m.own != m.population and not m.suggestion],
        "all": list(matching.matches),
    }
    show.answer(
        f"Raters made {counted(len(matching.matches), 'population')}, "
        f"which line up as {len(matching.contents.populations):,}. "
        + (
            f"In doubt: {len(views['doubtful']):,}. Each is scored on its own until you pair it."
            if views["doubtful"]
            else "None is in doubt."
        )
    )
    titles = {"doubtful": "In doubt", "renamed": "Named differently", "all": "All"}
    view = address.switch(
        "Show",
        "pairs",
        {name: f"{title} ({len(views[name]):,})" for name, title in titles.items()},
        next((name for name, found in views.items() if found), "all"),
        label_visibility="collapsed",
    )
    if not (matches := views[view]):
        return {}
    labels = _labels([population.path for population in matching.contents.populations])
    rows = [
        {
            "rater": match.rater,
            "their_population": "/".join(match.own),
            "may_be": labels[match.suggestion] if match.suggestion else None,
            "pair": False,
            "evidence": match.evidence,
            "counts_as": labels[match.population],
        }
        for match in matches
    ]
    editable = {
        "pair": st.column_config.CheckboxColumn("Pair", help="Tick to accept the suggestion."),
        "counts_as": st.column_config.SelectboxColumn(
            "Counts as", help=_COUNTS_AS, options=[APART, *labels.values()], required=True
        ),
    }
    paths = {label: path for path, label in labels.items()}
    hidden = () if view == "doubtful" else ("may_be", "pair")
    return {
        (matches[at].rater, matches[at].own): (
            matches[at].suggestion if column == "pair" else paths.get(value)
        )
        for at, column, value in grid(rows, "pairings", (key, view), editable, hidden)
    }


def _labels(paths: Sequence[Names]) -> dict[Names, str]:
    """Names may hold "/", so two paths can read alike."""
    labels: dict[Names, str] = {}
    taken = {APART}
    for path in paths:
        label = "/".join(path)
        while label in taken:
            label += "′"
        taken.add(label)
        labels[path] = label
    return labels

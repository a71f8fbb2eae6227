"""Grids of coloured cells: raters by populations, and raters by raters."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from flowqa.agreement.arrays import Floats, mean_defined
from flowqa.figures import theme

# See-through, so that the cells suit a light page and a dark one.
_MORE, _FEWER, _NEUTRAL = "rgba(230,105,0,{})", "rgba(20,135,220,{})", "rgba(138,143,152,0.1)"
SHORTFALL = [[0, _MORE.format(0.65)], [0.9, _MORE.format(0.1)], [1, _NEUTRAL]]
"""For scores: the lower, the stronger the colour."""
DIVERGING = [
    [0, _FEWER.format(0.65)], [0.45, _FEWER.format(0.1)], [0.5, _NEUTRAL],
    [0.55, _MORE.format(0.1)], [1, _MORE.format(0.65)],
]  # fmt: skip
MOST_PAIRED = 16
_HEADING_WIDTH = 13
_ROOMY_COLUMNS = 7


def spread(
    rows: pd.DataFrame,
    values: Any,
    down: tuple[str, Sequence[str]],
    across: tuple[str, Sequence[str]],
) -> Floats:
    """`values`, one for each of `rows`, laid out by two (id column, ids in order)."""
    y, x = (pd.Index(ids).get_indexer(rows[column]) for column, ids in (down, across))
    kept = (y >= 0) & (x >= 0)
    out = np.full((len(down[1]), len(across[1])), np.nan)
    out[y[kept], x[kept]] = pd.Series(values).to_numpy(np.float64, na_value=np.nan)[kept]
    return out


def heat(
    shade: Floats,
    label: Callable[[int, int], str],
    down: Sequence[str],
    across: Sequence[str],
    colours: Sequence[Any],
    limits: tuple[float, float],
    *,
    clickable: bool = False,
) -> go.Figure:
    """`label(row, column)` is a cell's text, in Plotly's HTML."""
    cells = [[label(y, x) for x in range(len(across))] for y in range(len(down))]
    if len(across) > _ROOMY_COLUMNS:
        cells = [[_in_two_lines(cell) for cell in row] for row in cells]
    names = theme.texts(down), theme.texts(across)
    trace = {
        "type": "heatmap",
        "z": shade.astype(np.float32),
        "text": cells,
        "hovertext": [[f"{y} · {x}" for x in names[1]] for y in names[0]],
        "texttemplate": "%{text}",
        "textfont": {"size": 12, "color": theme.INK},
        "hovertemplate": "%{hovertext}<br>%{text}<extra></extra>",
        "hoverongaps": False,
        "colorscale": colours,
        **{"zmin": limits[0], "zmax": limits[1], "showscale": False},
        **dict.fromkeys(("xgap", "ygap"), 2),
    }
    fixed: Mapping[str, Any] = {"showgrid": False, "fixedrange": True}
    headings = [wrap(name, _HEADING_WIDTH) for name in across]
    in_cells = (line for row in cells for cell in row for line in cell.split("<br>"))
    widest = max(len(re.sub("<[^>]*>", "", line)) for line in chain(in_cells, *headings, [""]))
    two_lines = any("<br>" in cell for row in cells for cell in row)
    rows = theme.rows(down, 34 if two_lines else 26, **fixed)
    least_width = rows.width + len(across) * (theme.LETTER * widest + 6) + theme.TOOLBAR
    above = 40 + 16 * max(map(len, headings), default=1)
    return theme.figure(
        [trace | {"hoverinfo": "skip", "hovertemplate": ""}, _targets(trace)]
        if clickable
        else [trace],
        hoverdistance=-1,
        least_width=least_width,
        # Plotly draws every cell again if it has to widen a margin.
        margin={"l": round(rows.width) + 6, "r": theme.TOOLBAR, "t": above, "b": 10},
        height=above + rows.height + 10,
        xaxis=theme.categories(across, side="top", range=[-0.5, len(across) - 0.5], **fixed)
        | {"ticktext": ["<br>".join(theme.texts(lines)) for lines in headings]},
        yaxis=rows.axis,
    )


def _in_two_lines(cell: str) -> str:
    """A cell's text, broken before a bracket, an upper limit or what its count is of."""
    return cell if "<br>" in cell else re.sub(r" (?=\(|to |within)", "<br>", cell, count=1)


def _targets(grid: theme.Trace) -> theme.Trace:
    """Streamlit reports a click as one on the nearest marker, so every cell gets an unseen one."""
    y, x = np.indices(grid["z"].shape).reshape(2, -1)
    return {
        "type": "scatter",
        "mode": "markers",
        "x": x.tolist(),
        "y": y.tolist(),
        "marker": {"color": "rgba(0,0,0,0)", "size": 2},
        **{k: [grid[k][i][j] for i, j in zip(y, x, strict=True)] for k in ("text", "hovertext")},
        "hovertemplate": grid["hovertemplate"],
        "showlegend": False,
    }


def pairwise(rows: pd.DataFrame, column: str, names: Mapping[str, str]) -> go.Figure:
    """One measure for each pair of raters, from a table with rater_id and other_id.

    Of a large panel it shows those who agree least with the rest.
    """
    present = {*rows["rater_id"].unique(), *rows["other_id"].unique()}
    ids = [rater for rater in names if rater in present]
    values = spread(rows, rows[column], ("rater_id", ids), ("other_id", ids))
    values = np.fmax(values, values.T)
    kept = np.sort(np.argsort(mean_defined(values))[:MOST_PAIRED])
    values, labels = values[np.ix_(kept, kept)], [names[ids[at]] for at in kept]
    lowest = float(np.nanmin(values, initial=0.8))
    drawn = heat(
        values, lambda y, x: number(values[y, x], ".3f"), labels, labels, SHORTFALL, (lowest, 1)
    )
    if len(kept) < len(ids):
        drawn.update_xaxes(theme.title(f"The {len(kept)} of {len(ids)} who agree least"))
    return drawn


def bias(percent: float) -> str:
    """A difference from the assigned value, to follow a value. Nothing where there is none."""
    if not abs(percent) >= 0.5:
        return ""
    return f" ({percent:+.0f}%)" if percent < 1000 else " (far more)"


def number(value: float, form: str) -> str:
    return "" if np.isnan(value) else format(value, form)

"""The Overview's grid of populations by raters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from flowqa.agreement.arrays import Floats
from flowqa.figures import grids


def _laid_out(
    rows: pd.DataFrame, values: object, populations: Mapping[str, str], raters: Mapping[str, str]
) -> Floats:
    return grids.spread(
        rows, values, ("population_id", list(populations)), ("rater_id", list(raters))
    )


def percentages(
    rows: pd.DataFrame, populations: Mapping[str, str], raters: Mapping[str, str], limit: float
) -> go.Figure:
    """`rows` has percent, bias_percent and flagged. Only flagged cells get a strong colour."""
    percent, bias, flagged = (
        _laid_out(rows, rows[name], populations, raters)
        for name in ("percent", "bias_percent", "flagged")
    )
    size = np.clip(np.abs(np.nan_to_num(bias)) / (4 * max(limit, 1)), 0, 1)
    shade = np.sign(np.nan_to_num(bias, nan=1)) * np.where(
        flagged > 0, 0.45 + 0.55 * size, 0.2 * size
    )

    def label(y: int, x: int) -> str:
        if np.isnan(percent[y, x]):
            return ""
        text = f"{percent[y, x]:.3g}%{grids.bias(bias[y, x])}"
        return f"<b>{text}</b>" if flagged[y, x] > 0 else text

    shade[np.isnan(percent)] = np.nan
    return grids.heat(
        shade,
        label,
        [*populations.values()],
        [*raters.values()],
        grids.DIVERGING,
        (-1, 1),
        clickable=True,
    )


def scores(
    rows: pd.DataFrame, column: str, populations: Mapping[str, str], raters: Mapping[str, str]
) -> go.Figure:
    """F1, or the match ratio with an empty gate's beside it."""
    values, across = _laid_out(rows, rows[column], populations, raters), [*raters.values()]
    shade, digits = values, ".3f"
    if column == "match_ratio":
        empty = rows.groupby("population_id")["empty_match_ratio"].mean()
        floor = empty.reindex(list(populations)).to_numpy()[:, None]
        values, across, digits = np.hstack([values, floor]), [*across, "An empty gate"], ".6f"
        # Shaded by the way from an empty gate to perfect, since the ratio itself saturates.
        shade = (values - floor) / np.maximum(1 - floor, 1e-12)

    def label(y: int, x: int) -> str:
        return grids.number(values[y, x], digits)

    return grids.heat(
        shade, label, [*populations.values()], across, grids.SHORTFALL, (0.5, 1), clickable=True
    )

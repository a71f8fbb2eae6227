"""Which events lie in a shape. Nothing here knows of parents or of inversion."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowqa.core.bits import Bits, Mask
from flowqa.core.cache import cached
from flowqa.core.events import Values
from flowqa.core.scales import FAR, Biex, Floats, Linear, Table
from flowqa.core.strategy import Axis, CurlyQuadrant, Ellipsoid, Gate, Polygon, Rectangle, Shape
from flowqa.gating import grid
from flowqa.gating.columns import Columns, Subset, positions

CURL = 0.256
"""A curly quadrant's arm strays by this times the square of its length, in axis lengths."""
_FEW = 5_000
_COARSE_CELLS = 256
_UNSURE = 2
_CELLS_AT_ONCE = 2**20

Group = tuple[Any, ...]
"""Up to eight polygons, or eight ellipses, that share their axes, grid and units."""


def contains(gate: Shape, sample: Columns, rows: Subset) -> Mask:
    """For each of `rows`, whether it is within a shape that is bound to the sample."""
    if isinstance(gate, Rectangle):
        return _rectangle(gate, sample, rows)
    if not isinstance(gate, CurlyQuadrant) and gate.grid:
        table = table_of(gate).view(np.uint8)
        return sample.look_up(table, gate.axes, grid_axes_of(gate), rows).view(np.bool_)
    coarse = _coarse_mask(gate) if isinstance(gate, Polygon) and len(sample) > _FEW else None
    if coarse is None:
        return _exact(gate, [sample.positions(axis, rows) for axis in gate.axes])
    grid_axes, verdicts = coarse
    codes = sample.look_up(verdicts, gate.axes, grid_axes, rows)
    unsure = np.flatnonzero(codes == _UNSURE)
    near = unsure if rows is None else rows[unsure]
    codes[unsure] = _exact(gate, [sample.positions(axis, near) for axis in gate.axes])
    return codes.view(np.bool_)


def contains_each(gates: Sequence[Shape], sample: Columns, rows: Subset) -> NDArray[np.uint16]:
    """`contains` for up to 16 gates that differ only in place: a bit for each, the first lowest."""
    first = gates[0]
    codes = np.zeros(len(sample) if rows is None else len(rows), np.uint16)
    if isinstance(first, Polygon | Ellipsoid) and first.grid:
        groups = [tuple(gates[at : at + 8]) for at in range(0, len(gates), 8)]
        for at, (_, table) in enumerate(_tables(groups)):
            joint = sample.look_up(table, first.axes, grid_axes_of(first), rows)
            codes |= joint.astype(np.uint16) << 8 * at
    else:
        for at, gate in enumerate(gates):
            codes |= contains(gate, sample, rows).astype(np.uint16) << at
    return codes


def on_grids(gates: Iterable[Gate], sample: Columns) -> dict[Gate, Bits]:
    """The events that pass each of those bound gates that is counted on a grid.

    Gates on the same axes are each one bit of a joint table, so one look-up serves eight.
    """
    alike = defaultdict(list)
    for gate in dict.fromkeys(gates):
        if isinstance(gate, Polygon | Ellipsoid) and gate.grid:
            scaled = isinstance(gate, Ellipsoid) or gate.scaled
            alike[type(gate), gate.axes, gate.grid, gate.rounding, scaled].append(gate)
    groups = [tuple(same[at : at + 8]) for same in alike.values() for at in range(0, len(same), 8)]
    passing: dict[Gate, Bits] = {}
    for group, table in _tables(groups):
        joint = sample.look_up(table, group[0].axes, grid_axes_of(group[0]), None)
        for position, gate in enumerate(group):
            bit = 1 << position
            passing[gate] = np.packbits(joint & bit ^ bit if gate.inverted else joint & bit)
    return passing


@cached(key=lambda gate: (gate.axes, gate.grid, gate.rounding))
def grid_axes_of(gate: Polygon | Ellipsoid) -> tuple[grid.GridAxis, ...]:
    """The grid on which a gate's program counts events, along each of the gate's axes."""
    assert gate.grid
    return tuple(grid.GridAxis.of(axis, gate.grid, gate.rounding) for axis in gate.axes)


def corners(gate: Polygon) -> Floats:
    """A polygon's vertices in the units of its axes' scales."""
    points = np.array(gate.vertices, np.float64)
    for index, axis in enumerate(gate.axes):
        if axis.scale and not gate.scaled:
            points[:, index] = axis.scale.apply(points[:, index])
    return points.clip(-FAR, FAR)


def centre(gate: CurlyQuadrant) -> Floats:
    """Where a curly quadrant's arms meet, in the units of its axes' scales."""
    return corners(Polygon(gate.axes, (gate.centre,)))[0]


def _rectangle(gate: Rectangle, sample: Columns, rows: Subset) -> Mask:
    inside = np.ones(len(sample) if rows is None else len(rows), np.bool_)
    for axis, (low, high) in zip(gate.axes, gate.bounds, strict=True):
        if low is not None:
            inside &= _compare(np.greater_equal, low, axis, gate.scaled, sample, rows)
        if high is not None:
            inside &= _compare(np.less, high, axis, gate.scaled, sample, rows)
        elif axis.ratio:  # Even an open side ends before the infinity of a division by zero.
            inside &= sample.positions(axis, rows) < np.inf
    return inside


def _compare(
    test: np.ufunc, bound: float, axis: Axis, scaled: bool, sample: Columns, rows: Subset
) -> Mask:
    """Test each event's value on an axis against one bound of a rectangle."""
    x = sample.values(axis, rows)
    if not scaled or (axis.scale is None and axis.clamp == (None, None)):
        return test(x, _rounded_up(bound, x))
    reach = 0.9 if isinstance(axis.scale, Biex | Table) else 10
    if axis.scale is None or axis.clamp != (None, None) or not -reach < bound < 1 + reach:
        return test(positions(axis, x), bound)
    # Scaling is slow, and only the values next to the bound need it.
    below, above = (
        _rounded_up(edge, x) for edge in axis.scale.invert([bound - 1e-7, bound + 1e-7])
    )
    passes = test(x, above)
    near = np.flatnonzero(passes != test(x, below))
    passes[near] = test(positions(axis, x[near]), bound)
    return passes


def _rounded_up(bound: float, like: Values) -> np.floating:
    """The bound in the values' own precision, such that no comparison changes."""
    near = like.dtype.type(min(max(bound, -FAR), FAR))
    return near if float(near) >= bound else np.nextafter(near, like.dtype.type(np.inf))


@cached
def table_of(gate: Polygon | Ellipsoid) -> Mask:
    """Which cells of the gate's grid are in it, at y * (grid + 1) + x."""
    [(_, table)] = _tables([(gate,)])
    return table.view(np.bool_)


def _tables(groups: Sequence[Group]) -> Iterator[tuple[Group, grid.Codes]]:
    """Each group with the table of the cells in its gates, which has a bit for each gate."""
    by_size = defaultdict(list)
    for group in groups:
        if isinstance(group[0], Ellipsoid):
            yield group, _ellipse_table(group)
        elif group[0].rounding == "flowjo11":
            yield group, _unrounded_table(group)
        else:
            by_size[group[0].grid or 0].append(group)
    for size, same in by_size.items():
        step = max(1, _CELLS_AT_ONCE // (size + 1) ** 2)
        for batch in (same[at : at + step] for at in range(0, len(same), step)):
            yield from zip(batch, _polygon_tables(batch, size + 1), strict=True)


def _polygon_tables(groups: Sequence[Sequence[Polygon]], side: int) -> grid.Codes:
    """The tables of several groups, filled together since numpy's cost per call would dominate."""
    gates = [gate for group in groups for gate in group]
    sizes = [len(gate.vertices) for gate in gates]
    vertices = chain.from_iterable(gate.vertices for gate in gates)
    points = np.fromiter(chain.from_iterable(vertices), np.float64).reshape(-1, 2)
    kinds: dict[tuple[grid.GridAxis, bool], int] = {}
    kind = [
        [kinds.setdefault((along, first.scaled), len(kinds)) for along in grid_axes_of(first)]
        for first, *_ in groups
    ]
    kind_of_value = np.array(kind).repeat(list(map(len, groups)), axis=0).repeat(sizes, axis=0)
    for (along, scaled), number in kinds.items():
        chosen = kind_of_value == number
        on_scale = points[chosen] if scaled else along.scale.apply(points[chosen])
        points[chosen] = along.vertices(on_scale.clip(-FAR, FAR))
    bits = [8 * at + bit for at, group in enumerate(groups) for bit in range(len(group))]
    tables = grid.raster(points, sizes, bits, side)
    # Each pass takes one more edge from the quadrants that cede it to a neighbour.
    starts = list(accumulate(sizes, initial=0))
    for turn in range(max(len(gate.ceded) for gate in gates)):
        edges = [(at, gate.ceded[turn]) for at, gate in enumerate(gates) if turn < len(gate.ceded)]
        ends = [starts[at] + (edge + end) % sizes[at] for at, edge in edges for end in (0, 1)]
        lines = grid.raster(points[ends], [2] * len(edges), [bits[at] for at, _ in edges], side)
        tables[: len(lines)] &= ~lines
    for group, table in zip(groups, tables, strict=True):
        _pile_up(table, group[0].axes, side)
    return tables


@cached
def _unrounded_table(gates: tuple[Polygon, ...]) -> grid.Codes:
    """The table of FlowJo 11's polygons, whose vertices may lie between cells."""
    side = (gates[0].grid or 0) + 1
    table = np.zeros(side**2, np.uint8)
    for bit, gate in enumerate(gates):
        outline = corners(gate) * (side - 1)
        cells = grid.raster_unrounded(outline, side)
        for edge in gate.ceded:
            cells &= ~grid.raster_unrounded(outline.take([edge, edge + 1], 0, mode="wrap"), side)
        table |= cells * np.uint8(1 << bit)
    _pile_up(table, gates[0].axes, side)
    return table


@cached
def _ellipse_table(gates: tuple[Ellipsoid, ...]) -> grid.Codes:
    size = gates[0].grid or 0
    # FlowJo 11 tests the middle of a cell.
    steps = (np.arange(size + 1) + (gates[0].rounding == "flowjo11") / 2) / size
    cells = [np.tile(steps, size + 1), steps.repeat(size + 1)]
    return np.packbits([_exact(gate, cells) for gate in gates], axis=0, bitorder="little")[0]


def _pile_up(table: grid.Codes, axes: Sequence[Axis], side: int) -> None:
    """Give the cells below an axis's clamp the answer of the cell in which their events pile up."""
    for index, axis in enumerate(axes):
        if low := axis.clamp[0]:
            lines = table.reshape(side, side).swapaxes(0, 1 - index)
            floor = int(min(max(low, 0), 1) * (side - 1))
            lines[:floor] = lines[floor]


@cached
def _coarse_mask(gate: Polygon) -> tuple[tuple[grid.GridAxis, ...], grid.Codes] | None:
    """A grid that settles all events but those near an exact polygon's edge or the grid's own."""
    points, grid_axes = corners(gate), []
    for index, axis in enumerate(gate.axes):
        column, scale = points[:, index], axis.scale
        if scale is None:
            scale = Linear(0.0, 2.0 ** math.ceil(math.log2(min(abs(column).max() + 1e-9, 1e29))))
            column /= scale.high
        first, last = min(math.floor(column.min() + 0.2), 0), max(math.ceil(column.max() - 0.2), 1)
        if axis.clamp != (None, None) or last - first > (
            1 if isinstance(scale, Biex | Table) else 12
        ):
            return None
        grid_axes.append(grid.GridAxis(scale, _COARSE_CELLS, 0.0, False, (first, last)))
        column[:] = (column - first) / (last - first) * _COARSE_CELLS
    points = np.floor(points)
    steps = np.roll(points, -1, axis=0) - points
    reached = np.r_[0, (abs(steps).max(axis=1) + 1).cumsum()]
    along = np.arange(reached[-1])
    x, y = (
        np.interp(along, reached, np.r_[p, p[0]]).round().clip(0, _COARSE_CELLS).astype(np.intp)
        for p in points.T
    )
    # Rounding the vertices and these points moves the edge by under two cells.
    unsure = np.zeros((_COARSE_CELLS + 5, _COARSE_CELLS + 5), np.bool_)
    for dx, dy in product(range(5), repeat=2):
        unsure[y + dy, x + dx] = True
    verdicts = grid.raster(points, [len(points)], [0], _COARSE_CELLS + 1)
    verdicts = verdicts.reshape(_COARSE_CELLS + 1, -1)
    verdicts[unsure[2:-2, 2:-2]] = _UNSURE
    verdicts[[0, _COARSE_CELLS - 1]] = verdicts[:, [0, _COARSE_CELLS - 1]] = _UNSURE
    return tuple(grid_axes), verdicts.ravel()


@np.errstate(all="ignore")
def _exact(gate: Polygon | Ellipsoid | CurlyQuadrant, points: list[Floats]) -> Mask:
    if isinstance(gate, Polygon):
        return _polygon(corners(gate), *points)
    if isinstance(gate, Ellipsoid):
        offsets = np.array(points) - np.array(gate.centre)[:, None]
        return (np.linalg.inv(gate.covariance) @ offsets * offsets).sum(axis=0) <= 1
    x, y = (p.clip(0, 1) - middle for p, middle in zip(points, centre(gate), strict=True))
    right, top = x >= CURL * y.clip(0) ** 2, y >= CURL * x.clip(0) ** 2
    return (right == gate.above[0]) & (top == gate.above[1])


def _polygon(vertices: Floats, x: Floats, y: Floats) -> Mask:
    """Which points are in a polygon, by the even-odd rule. The outline counts as inside."""
    (left, bottom), (right, top) = vertices.min(axis=0), vertices.max(axis=0)
    inside = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    # Sorted by height, the events that an edge can affect are one slice.
    rows = np.flatnonzero(inside)
    rows = rows[y[rows].argsort()]
    x, y = x[rows], y[rows]
    odd, outline = np.zeros((2, len(rows)), np.bool_)
    firsts, lasts = (np.searchsorted(y, vertices[:, 1], side) for side in ("left", "right"))
    for index in range(len(vertices)):
        a, b = sorted((index - 1, index), key=lambda vertex: vertices[vertex, 1])
        (x0, y0), (x1, y1) = vertices[a], vertices[b]
        span = slice(firsts[a], lasts[b])
        side = (x[span] - x0) * (y1 - y0) - (y[span] - y0) * (x1 - x0)
        outline[span] |= (side == 0) & (x[span] >= min(x0, x1)) & (x[span] <= max(x0, x1))
        odd[firsts[a] : firsts[b]] ^= side[: firsts[b] - firsts[a]] < 0
    inside[rows] = odd | outline
    return inside

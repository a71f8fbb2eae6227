"""FlowJo counts on a grid: events and vertices go to cells, and whole cells are in or out."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowqa.core.cache import cached
from flowqa.core.events import Values
from flowqa.core.scales import Biex, Floats, Linear, Log, Scale, Table
from flowqa.core.strategy import Axis, Rounding

Cells = NDArray[np.uint16]
Codes = NDArray[np.uint8]
"""A byte for each cell of a grid, or for each event."""
MAX_RESOLUTION = 4096
_DROPPED_BITS = 12
_BLOCK = 2**15
_SPLIT = np.iinfo(np.uint16).max


class GridAxis(NamedTuple):
    """One axis of a grid."""

    scale: Scale
    resolution: int
    offset: float
    """Added to a position, in cells, before it is rounded down."""
    closed: bool
    """FlowJo looks events and vertices alike up in a table, whose top has its own cell."""
    span: tuple[int, int] = (0, 1)
    """The positions that the grid covers."""

    @classmethod
    def of(cls, axis: Axis, resolution: int, rounding: Rounding) -> "GridAxis":
        """The grid along an axis, with cells placed as the program named by `rounding` does."""
        scale = axis.scale
        assert scale
        nearest = {
            "flowjo": isinstance(scale, Linear | Log),
            "flowjo-open": isinstance(scale, Linear),
            "flowjo11": False,
            "down": False,
            "nearest": True,
        }[rounding]
        looked_up = isinstance(scale, Biex) and rounding in ("flowjo", "flowjo11")
        closed = looked_up or isinstance(scale, Table)
        return cls(scale, resolution, nearest / 2, closed)

    def vertices(self, positions: Floats) -> Floats:
        """The cell of each of a polygon's vertices, from their positions on the scale."""
        cells = np.floor(positions * self.resolution + self.offset)
        return np.minimum(np.maximum(cells, 0), self.resolution) if self.closed else cells


@cached
def edges_of(grid_axis: GridAxis) -> Floats:
    """The lowest value of each cell after the first."""
    steps = np.arange(1, grid_axis.resolution + grid_axis.closed, dtype=np.float64)
    # A log amplifier puts whole channels right on the edges, where rounding must not decide.
    steps -= 1e-9 * isinstance(grid_axis.scale, Log)
    first, last = grid_axis.span
    return grid_axis.scale.invert(
        first + (last - first) * (steps - grid_axis.offset) / grid_axis.resolution
    )


def cells(values: Values, grid_axis: GridAxis) -> Cells:
    """Each value's cell on one axis, off-scale values piled at the ends, and NaN in cell 0.

    The leading bits of a float32 name a narrow bucket of values. A table gives each bucket's cell,
    and only the few values in buckets that a cell's edge splits are searched for.
    """
    edges = edges_of(grid_axis)
    if len(values) < 2048:
        return _search(edges, values)
    table, cell = _buckets(grid_axis), np.empty(len(values), np.uint16)
    with np.errstate(over="ignore"):
        for block in _blocks(len(values)):
            keys = values[block].astype(np.float32, copy=False).view(np.uint32) >> _DROPPED_BITS
            table.take(keys, out=cell[block], mode="wrap")
    [split] = (cell == _SPLIT).nonzero()
    cell[split] = _search(edges, values[split])
    return cell


def look_up(table: Codes, side: int, x: Cells, y: Cells) -> Codes:
    """Each event's entry in a table with `side` cells to a row: `table[y * side + x]`."""
    codes = np.empty(len(x), np.uint8)
    # No key is out of range: "wrap" only spares `take` a copy.
    for block in _blocks(len(x)):
        keys = np.multiply(y[block], side, dtype=np.uint32)
        keys += x[block]
        table.take(keys, out=codes[block], mode="wrap")
    return codes


def _blocks(size: int) -> Iterator[slice]:
    """Slices that fit the processor's cache."""
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))


def _search(edges: Floats, values: Values) -> Cells:
    return edges.searchsorted(np.fmax(values, -np.inf), "right").astype(np.uint16)


@cached
def _buckets(grid_axis: GridAxis) -> Cells:
    """The cell for each value of a float32's leading bits; `_SPLIT` where they do not settle it."""
    edges = edges_of(grid_axis)
    half = 1 << (31 - _DROPPED_BITS)
    with np.errstate(over="ignore"):
        keys = (edges.astype(np.float32).view(np.uint32) >> _DROPPED_BITS).astype(np.intp)
    negative = int((keys >= half).sum())
    rising = np.diff(keys[negative:], prepend=0, append=half)
    falling = np.diff(keys[:negative][::-1], prepend=half, append=2 * half)
    order = np.r_[negative : len(edges) + 1, negative:-1:-1].astype(np.uint16)
    table = order.repeat(np.r_[rising, falling].clip(0))
    not_a_number = 0x7F800000 >> _DROPPED_BITS
    table[keys] = table[0] = table[half] = _SPLIT
    table[not_a_number:half] = _SPLIT
    return table


def raster(points: Floats, sizes: Sequence[int], bits: Sequence[int], side: int) -> Codes:
    """Fill many polygons with whole vertices at once, each in one bit of a stack of tables.

    `points` has the vertices of one polygon after another, and `sizes` how many each has. A
    polygon with 8 * t + b in `bits` sets bit b of `result[t, y * side + x]` for the cells that are
    inside it or on its outline.
    """
    size, tables = np.array(sizes), max(bits) // 8 + 1
    layer, shift = np.divmod(np.repeat(bits, size), 8)
    bit, top = (1 << shift).astype(np.uint8), layer * side
    start = points.clip(-(2**29), 2**29).astype(np.int64)
    following = np.arange(1, len(start) + 1)
    following[size.cumsum() - 1] -= size
    end = start[following]
    upward = (start[:, 1] <= end[:, 1])[:, None]
    (x0, y0), (x1, y1) = np.where(upward, start, end).T, np.where(upward, end, start).T
    first = np.maximum(y0, 0)
    lines = np.maximum(np.minimum(y1, side) - first, 0)
    # One entry for each row of the grid that each edge crosses.
    y = np.arange(lines.sum()) + (first + lines - lines.cumsum()).repeat(lines)
    run = (y - y0.repeat(lines)) * (x1 - x0).repeat(lines)
    x, remainder = np.divmod(run, (y1 - y0).repeat(lines))
    x += x0.repeat(lines)
    row, flips = (top.repeat(lines) + y) * side, bit.repeat(lines)
    # Each crossing flips its polygon's bit, and a row has an even number of them.
    crossings = np.zeros(len(x) + 2, np.int64)
    crossings[1:-1] = (row + np.minimum(np.maximum(x + 1, 0), side)) << 8 | flips
    crossings[-1] = tables * side**2 << 8
    crossings.sort()
    table = np.bitwise_xor.accumulate(crossings[:-1].astype(np.uint8))
    table = table.repeat(np.diff(crossings >> 8))
    # The outline counts as inside: cells that an edge meets exactly, vertices and level edges.
    met = (remainder == 0) & (x >= 0) & (x < side)
    np.bitwise_or.at(table, (row + x)[met], flips[met])
    within = ((start >= 0) & (start < side)).all(axis=1)
    np.bitwise_or.at(table, (start @ (1, side) + top * side)[within], bit[within])
    level = np.column_stack([top + y0, np.minimum(x0, x1), np.maximum(x0, x1), bit])
    rows = table.reshape(-1, side)
    for at, left, right, flag in level[(y0 == y1) & (y0 >= 0) & (y0 < side)].tolist():
        rows[at, max(left, 0) : max(right + 1, 0)] |= flag
    return table.reshape(tables, -1)


def raster_unrounded(polygon: Floats, side: int) -> Codes:
    """The cells inside or on a polygon whose vertices may lie between cells, as in FlowJo 11."""
    flips, outline = np.zeros((side, side + 1), np.uint8), np.zeros((side, side), np.uint8)
    for ends in zip(polygon.tolist(), np.roll(polygon, -1, axis=0).tolist(), strict=True):
        (y0, x0), (y1, x1) = sorted((y, x) for x, y in ends)
        y = np.arange(min(max(math.ceil(y0), 0), side), max(min(math.floor(y1) + 1, side), 0))
        if y0 == y1:
            outline[y, max(math.ceil(x0), 0) : max(math.floor(x1) + 1, 0)] = 1
            continue
        x = (x0 + (y - y0) * (x1 - x0) / (y1 - y0)).clip(-1, side)
        column = np.floor(x).astype(np.intp)
        met = (x == column) & (column >= 0) & (column < side)
        outline[y[met], column[met]] = 1
        flips[y[y < y1], np.minimum(column[y < y1] + 1, side)] ^= 1
    return (np.bitwise_xor.accumulate(flips, axis=1)[:, :side] | outline).ravel()

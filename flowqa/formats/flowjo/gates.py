"""FlowJo 10's gate elements, read so that they count as FlowJo counts."""

from collections import defaultdict
from itertools import islice, product
from types import UnionType

import numpy as np
from msgspec.structs import replace

from flowqa.core.scales import Biex, Linear, Log, Scale, ends
from flowqa.core.strategy import (
    Axis,
    Bounds,
    CurlyQuadrant,
    Ellipsoid,
    Gate,
    Names,
    Node,
    Polygon,
    Rectangle,
    Shape,
    Unsupported,
)
from flowqa.formats.flowjo.axes import Axes
from flowqa.formats.xml_tree import (
    Element,
    attributes,
    bounds_of,
    child,
    children,
    coordinates,
    ellipsoid,
    number,
    tag,
    vertices,
)
from flowqa.gating.grid import MAX_RESOLUTION
from flowqa.gating.shapes import corners

DISPLAY_UNITS = 256


def read_gate(element: Element | None, axes: Axes, version: tuple[int, ...]) -> tuple[Gate, ...]:
    """The gate, and then the other readings of it that a stored count may prefer."""
    if element is None:
        return (Unsupported("the workspace holds no gate for it"),)
    try:
        dimensions = list(children(element, "dimension"))
        names = [attributes(next(iter(d), None)).get("name", "") for d in dimensions]
        if not 1 <= len(names) <= 3:
            raise ValueError("FlowJo did not draw it on the file's channels")
        given = attributes(element)
        shift = [number(given.get(key), 0.0) for key in ("adjustX", "adjustY")]
        readings: list[Gate] = []
        for chosen in islice(product(*map(axes.readings, names)), 9):
            shape = _shape(element, given, dimensions, chosen, version)
            for moved in _moves(shape, shift) if any(shift) else [shape]:
                readings += edge_rules(moved, given.get("quadId", "-1") != "-1")
        return tuple(readings)
    except ValueError as error:
        return (Unsupported(str(error)),)


def doubt_of(gate: Gate, element: Element | None) -> str:
    """Why FlowQA's count of this gate may differ from FlowJo's; empty if it should not."""
    if element is not None and tag(element) == "CurlyQuad" and not isinstance(gate, Unsupported):
        return "FlowJo does not save the curve of a curly quadrant"
    if isinstance(gate, Polygon) and not gate.grid:
        return "the workspace has no scale that FlowQA knows for its channels"
    if isinstance(gate, Ellipsoid) and not all(isinstance(a.scale, Linear) for a in gate.axes):
        return "how FlowJo counts an ellipse on these scales is not known"
    return ""


def edge_rules(gate: Shape, quadrant: bool = False) -> list[Shape]:
    """The gate under FlowJo's usual rule for events on its edge, then under less likely ones."""
    if isinstance(gate, Rectangle):
        sides = list(zip(gate.axes, gate.bounds, strict=True))
        rules = [tuple(_opened(*side, top) for side in sides) for top in (Scale, Linear)]
        return [replace(gate, bounds=bounds) for bounds in dict.fromkeys([*rules, gate.bounds])]
    if isinstance(gate, CurlyQuadrant) or not gate.grid:
        return [gate]
    scales = [axis.scale for axis in gate.axes]
    readings: list[Shape] = [gate]
    if any(isinstance(scale, Biex | Log) for scale in scales):
        readings.append(replace(gate, rounding="flowjo-open"))
    known = all(isinstance(scale, Linear | Log | Biex) for scale in scales)
    if quadrant or not known or isinstance(gate, Ellipsoid):
        piled = tuple(replace(axis, clamp=(0.0, 1.0)) for axis in gate.axes)
        readings += [replace(gate, rounding="nearest"), replace(gate, axes=piled, grid=None)]
    return readings


def share_out_quadrants(nodes: dict[Names, Node]) -> None:
    """Change quadrants that were saved as polygons so that no event is in two of them.

    They are four sibling polygons around one vertex. Which of two neighbours gets the cells on
    the arm between them is not known, so the other ways are left for the stored counts to choose.
    """
    siblings = defaultdict(list)
    for path, node in nodes.items():
        if isinstance(gate := node.gate, Polygon) and gate.grid and not gate.inverted:
            siblings[path[:-1], gate.axes].append((node, gate))
    for group in (group for group in siblings.values() if len(group) >= 4):
        around = defaultdict(list)
        for node, gate in group:
            for vertex, centre in {v: at for at, v in enumerate(gate.vertices)}.items():
                around[vertex].append((node, gate, centre))
        for four in (four for four in around.values() if len(four) == 4):
            ceded = [ceded_arms(gate, centre) for _, gate, centre in four]
            if sorted(map(len, ceded)) != [0, 1, 1, 2]:
                continue
            for (node, gate, centre), usual in zip(four, ceded, strict=True):
                arms = (centre - 1, centre)
                first, *others = dict.fromkeys(
                    replace(reading, ceded=edges) if reading.grid else reading
                    for edges in (usual, (), arms[:1], arms[1:], arms)
                    for reading in (gate, *node.alternatives)
                    if isinstance(reading, Polygon)
                )
                nodes[node.path] = replace(node, gate=first, alternatives=tuple(others))


def ceded_arms(quadrant: Polygon, centre: int) -> tuple[int, ...]:
    """Those of the two edges at vertex `centre` that have the neighbour above or to the right."""
    points = corners(quadrant)
    steps = np.roll(points, -1, axis=0) - points
    turning = np.sign((points[:, 0] * steps[:, 1] - points[:, 1] * steps[:, 0]).sum())
    outward = turning * steps[:, ::-1] * (1, -1)
    # Slightly off the diagonal, so that an arm at 45 degrees still has one owner.
    return tuple(edge for edge in (centre - 1, centre) if outward[edge] @ (1, 1.001) > 0)


def _opened(axis: Axis, bounds: Bounds, top: type | UnionType) -> Bounds:
    """A bound at or past the end of the axis takes in the events that are piled up there."""
    if axis.scale is None:
        return bounds
    (low, high), (first, last) = bounds, ends(axis.scale)
    # FlowJo saves bounds in single precision.
    if low is not None and low <= first + abs(first) * 1e-6:
        low = None
    if high is not None and high >= last - abs(last) * 1e-6 and isinstance(axis.scale, top):
        high = None
    return low, high


def _shape(
    element: Element,
    given: dict[str, str],
    dimensions: list[Element],
    axes: tuple[Axis, ...],
    version: tuple[int, ...],
) -> Shape:
    """The gate on those axes. `given` has the element's attributes."""
    kind = tag(element)
    inverted = given.get("eventsInside") == "0"
    unscaled = [axis.channel for axis in axes if axis.scale is None]
    # Without a scale, a curly quadrant's arms cannot be bent, and are taken as straight.
    if kind == "RectangleGate" or (kind == "CurlyQuad" and unscaled):
        return Rectangle(axes, tuple(map(bounds_of, dimensions)), inverted=inverted)
    if len(axes) != 2:
        raise ValueError("it is not drawn on two channels")
    grid = int(number(given.get("gateResolution"), DISPLAY_UNITS))
    grid = min(grid, MAX_RESOLUTION) if grid > 1 else DISPLAY_UNITS
    if kind == "PolygonGate":
        values = coordinates(element)
        for index, axis in enumerate(axes):
            # Earlier versions leave a vertex that has no logarithm far below the axis.
            if isinstance(axis.scale, Log) and version >= (10, 6):
                values[index::2] = [x if x > 0 else axis.scale.low for x in values[index::2]]
        if len(values) * grid > 2**23:  # Thousands of vertices would need gigabytes.
            grid = DISPLAY_UNITS
        return Polygon(axes, vertices(values), grid=None if unscaled else grid, inverted=inverted)
    if unscaled:
        raise ValueError(f'the workspace has no scale that FlowQA knows for "{unscaled[0]}"')
    if kind == "EllipsoidGate":
        return replace(_ellipse(element, axes), grid=min(grid, 1024), inverted=inverted)
    if kind == "CurlyQuad":
        sides = list(map(bounds_of, dimensions))
        x, y = (high if low is None else low for low, high in sides)
        if x is None or y is None:
            raise ValueError("its centre is missing")
        above = (sides[0][0] is not None, sides[1][0] is not None)
        return CurlyQuadrant(axes, (x, y), above, inverted=inverted)
    raise ValueError(f"FlowQA does not read FlowJo's {kind}")


def _moves(gate: Shape, shift: list[float]) -> list[Shape]:
    """A magnetic gate where it came to rest. The workspace does not give the units of its shift."""
    mixed = [not isinstance(axis.scale, Linear) for axis in gate.axes]
    units = (mixed, [True] * len(mixed), [False] * len(mixed))
    return list(dict.fromkeys(_moved(gate, [*shift, 0.0], chosen) for chosen in units))


def _moved(gate: Shape, shift: list[float], on_display: list[bool]) -> Shape:
    """The gate shifted along each axis, by display units where `on_display` and else by values."""

    def move(index: int, value: float) -> float:
        scale = gate.axes[index].scale
        if scale and on_display[index] and shift[index]:
            return float(scale.invert(scale.apply(value) + shift[index] / DISPLAY_UNITS))
        return value + shift[index]

    def side(index: int, value: float | None) -> float | None:
        return None if value is None else move(index, value)

    if isinstance(gate, Rectangle):
        bounds = tuple((side(i, low), side(i, high)) for i, (low, high) in enumerate(gate.bounds))
        return replace(gate, bounds=bounds)
    if isinstance(gate, Polygon):
        return replace(gate, vertices=tuple((move(0, x), move(1, y)) for x, y in gate.vertices))
    if isinstance(gate, CurlyQuadrant):
        return replace(gate, centre=(move(0, gate.centre[0]), move(1, gate.centre[1])))
    centre = [
        float(scale.apply(move(index, float(scale.invert(gate.centre[index])))))
        for index, axis in enumerate(gate.axes)
        if (scale := axis.scale)
    ]
    return replace(gate, centre=tuple(centre))


def _ellipse(element: Element, axes: tuple[Axis, ...]) -> Ellipsoid:
    """The ellipse with the element's two foci and four edge points, which are in display units."""
    foci, edge = (
        [complex(*point) / DISPLAY_UNITS for point in vertices(coordinates(child(element, part)))]
        for part in ("foci", "edge")
    )
    to_focus = (foci[1] - foci[0]) / 2
    major = abs(edge[1] - edge[0]) / 2
    if len(edge) == 4:
        major = max(major, abs(edge[3] - edge[2]) / 2)
    minor_squared = major**2 - abs(to_focus) ** 2
    if minor_squared <= 0:
        raise ValueError("its ellipse has no area")
    x, y = to_focus.real, to_focus.imag
    covariance = [[minor_squared + x * x, x * y], [x * y, minor_squared + y * y]]
    return ellipsoid(axes, [foci[0].real + x, foci[0].imag + y], covariance)

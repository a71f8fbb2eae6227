"""BD FACSDiva's experiment XML: each tube's gates, with Diva's counts."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from flowqa import limits
from flowqa.formats.xml_document import Document
from flowqa.formats.xml_tree import (
    MAX_COPIED_GATES,
    Element,
    Hierarchy,
    NotAGateFile,
    child,
    children,
    count,
    flag,
    number,
    tag,
    text,
    vertices,
)
from flowqa.gating import compensation
from flowqa.gating.scales import Linear, Log, Logicle, Scale
from flowqa.gating.strategy import (
    Axis,
    Boolean,
    Bounds,
    Compensation,
    Entry,
    Gate,
    GateFile,
    Names,
    Polygon,
    Rectangle,
    Reference,
    SampleHint,
    Shape,
    Strategy,
    Unsupported,
)

TOP = 262144.0
CELLS = 256
UNITS = 4096
"""The length of a biexponential axis, in the units of its gates."""
_BOOLEANS = {
    "and": ("and", False),
    "or": ("or", False),
    "not": ("or", True),
    "restof": ("or", True),
}


def recognises(root: Element) -> bool:
    return tag(root) == "bdfacs"


def read(document: Document, name: str) -> GateFile:
    root = document.whole()
    entries, copied = [], 0
    for experiment in children(root, "experiment"):
        floor = TOP / 10 ** (4 if text(experiment, "log_decades") == "4" else 5)
        sheets = children(experiment, "acquisition_worksheets", "worksheet_template")
        drawn = [found for sheet in sheets if len(found := _gates(sheet)) > 1]
        for tube in children(experiment, "specimen", "tube"):
            file, own = text(tube, "data_filename"), _gates(tube)
            if not file:
                continue
            # A tube with no gates of its own was analysed on the global sheet, if only one.
            borrowed = len(own) < 2 and len(drawn) == 1
            copied += len(drawn[0]) if borrowed else 0
            limits.check(copied, MAX_COPIED_GATES, f"gates in {name}")
            strategy = _strategy(drawn[0] if borrowed else own, _Tube(tube, floor), borrowed, name)
            events = (count(text(own[0], "num_events")) or None) if own else None
            entries.append(Entry(strategy, SampleHint(file, file, {}, events)))
    if not entries:
        raise NotAGateFile(
            f"{name} is a FACSDiva file without recorded tubes. Export the experiment itself."
        )
    version = root.get("version", "").removeprefix("Version ")[:20]
    return GateFile(f"FACSDiva {version}".strip(), tuple(entries))


def _gates(holder: Element) -> list[Element]:
    return list(children(holder, "gates", "gate"))


class _Tube:
    def __init__(self, tube: Element, floor: float) -> None:
        self._floor = floor
        settings = child(tube, "instrument_settings")
        self._found: dict[str, Compensation | None] | None = None
        if text(settings, "compensation_enabled") == "false":
            self._found = {}
            return
        rows = {
            parameter.get("name", ""): cells
            for parameter in children(settings, "parameter")
            if (cells := list(children(parameter, "compensation", "compensation_coefficient")))
        }
        # The coefficients are already inverted. Without a whole set, the file's own matrix serves.
        with suppress(ValueError):
            self._found = {
                channel: compensation.from_weights(
                    channel, dict(zip(rows, (number(cell.text) for cell in cells), strict=True))
                )
                for channel, cells in rows.items()
            } or None

    def axis(self, gate: Element, side: str, channel: str) -> tuple[Axis, Callable[[float], float]]:
        """One side's axis, and what puts the gate's coordinates on it from 0 to 1."""
        scale: Scale = Linear(0.0, TOP)
        start, length = 0.0, TOP
        if flag(text(gate, f"is_{side}_parameter_scaled")):
            length = UNITS
            if text(gate, f"is_{side}_parameter_log") != "false":
                reach = abs(number(text(gate, f"{side}_parameter_scale_value")))
                width = (4.5 - math.log10(TOP / max(reach, 1))) / 2
                scale = Logicle(TOP, max(0.0, width), 4.5)
        elif flag(text(gate, f"is_{side}_parameter_log")):
            scale = Log(self._floor, TOP)
            start, length = math.log10(self._floor), math.log10(TOP / self._floor)
        found = "file" if self._found is None else self._found.get(channel)
        return Axis(channel, scale, found), lambda x: (x - start) / length  # type: ignore[arg-type]


def _strategy(gates: list[Element], tube: _Tube, borrowed: bool, file: str) -> Strategy:
    tree = Hierarchy(file)
    paths: dict[str, Names] = {}
    booleans: dict[Names, Element] = {}
    quadrants = {e.text for gate in gates for e in children(gate, "bin")}
    # Diva leaves every count at 0 in a tube that was never analysed.
    counted = not borrowed and any(count(text(gate, "num_events")) for gate in gates)
    for gate in sorted(gates, key=lambda gate: gate.get("fullname", "").count("\\")):
        full, kind = gate.get("fullname", ""), gate.get("type", "")
        if kind == "EventSource_Classifier" or "\\" not in full:
            paths[full] = ()
            continue
        if kind == "Composite_Classifier":  # The crosshair of four quadrants.
            continue
        above = text(gate, "parent") or full.rpartition("\\")[0]
        region = child(gate, "region")
        readings: Sequence[Gate] = [Unsupported("the gate above it is missing")]
        if region is not None and (above in paths or "\\" not in above):
            try:
                readings = _readings(gate, region, tube, full in quadrants)
            except ValueError as error:
                readings = [Unsupported(str(error))]
        stored = count(text(gate, "num_events")) if counted else None
        name = text(gate, "name") or full.rpartition("\\")[2]
        paths[full] = tree.add(paths.get(above, ()), name, readings, stored)
        if region is None and (above in paths or "\\" not in above):
            booleans[paths[full]] = gate
    for path, gate in booleans.items():
        tree.nodes[path] = replace(tree.nodes[path], gate=_boolean(gate, paths))
    return Strategy(tuple(tree.nodes.values()))


def _boolean(gate: Element, paths: dict[str, Names]) -> Gate:
    kind = gate.get("type", "").removesuffix("_Classifier")
    inputs = [(element.text or "").strip() for element in children(gate, "input")]
    if kind.lower() not in _BOOLEANS:
        return Unsupported(f"FlowQA does not read Diva's {kind} gates")
    if not inputs or any(name not in paths for name in inputs):
        return Unsupported("a gate that it is made from is missing")
    operator, inverted = _BOOLEANS[kind.lower()]
    parts = tuple(Reference(paths[name]) for name in inputs)
    return Boolean("and" if operator == "and" else "or", parts, inverted=inverted)


def _readings(gate: Element, region: Element, tube: _Tube, quadrant: bool) -> list[Shape]:
    kind = region.get("type", "")
    if kind not in ("INTERVAL_REGION", "RECTANGLE_REGION", "POLYGON_REGION"):
        raise ValueError(f"FlowQA does not read Diva's {kind}")
    sides = "x" if kind == "INTERVAL_REGION" else "xy"
    found = [tube.axis(gate, side, region.get(f"{side}parm", "")) for side in sides]
    axes = tuple(axis for axis, _ in found)
    points = vertices([number(p.get(side)) for p in region.iter("point") for side in "xy"])
    placed = [[place(point[i]) for point in points] for i, (_, place) in enumerate(found)]
    spans = [(min(side), max(side)) for side in placed]
    shapes: list[Shape]
    if kind == "INTERVAL_REGION":
        shapes = [_box(axes, spans), _box(axes, [_whole_cells(span, 1) for span in spans])]
    elif kind == "RECTANGLE_REGION":
        shapes = [_box(axes, [_whole_cells(span, 1) for span in spans]), _box(axes, spans)]
    elif quadrant and all(len(set(side)) == 2 for side in placed):
        # Quadrants share their edges, and each event is in just one.
        shapes = [_box(axes, [_whole_cells(span, 0) for span in spans]), _box(axes, spans)]
    else:
        corners = tuple(zip(*placed, strict=True))
        piled = tuple(replace(axis, clamp=(0.0, 1 - 1 / UNITS)) for axis in axes)
        shapes = [Polygon(axes, corners, True, CELLS, "down"), Polygon(piled, corners, True)]
        shapes = shapes[::-1] if quadrant else shapes
    swapped = [replace(shape, axes=tuple(map(_swapped, shape.axes))) for shape in shapes]
    return list(dict.fromkeys(shapes + swapped))


def _whole_cells(span: tuple[float, float], last: int) -> tuple[float, float]:
    """From the start of the first cell, up to the last cell (0) or through it (1)."""
    low, high = (math.floor(position * CELLS) for position in span)
    return low / CELLS, 1.0 if high >= CELLS - 1 and not last else (high + last) / CELLS


def _box(axes: tuple[Axis, ...], spans: list[tuple[float, float]]) -> Rectangle:
    """Sides at the ends of an axis take in the events that are piled up there."""

    def bounds(axis: Axis, low: float, high: float) -> Bounds:
        assert axis.scale
        first, last = axis.scale.invert([min(max(x, 0), 1) for x in (low, high)]).tolist()
        return None if low <= 1e-3 else first, None if high >= 1 - 1 / UNITS else last

    return Rectangle(axes, tuple(bounds(a, *span) for a, span in zip(axes, spans, strict=True)))


def _swapped(axis: Axis) -> Axis:
    """Some exports put a scatter channel's height and width in each other's column."""
    if not re.fullmatch("[FS]SC-[HW]", axis.channel):
        return axis
    return replace(axis, channel=axis.channel[:-1] + ("H" if axis.channel[-1] == "W" else "W"))

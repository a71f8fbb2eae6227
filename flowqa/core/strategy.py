"""Gates and their hierarchy, whatever program drew them. These classes are stored as JSON.

An import holds hundreds of thousands of gates. They are frozen and so form no cycles, and
`gc=False` keeps the garbage collector from searching them again and again.
"""

from typing import Literal

from msgspec import Struct

from flowqa.core.scales import Scale

Names = tuple[str, ...]
"""A population's path from the top of the hierarchy. Names may hold "/", so it stays a tuple."""
Bounds = tuple[float | None, float | None]
"""Lower and upper; None where that side is open."""
Rounding = Literal["flowjo", "flowjo-open", "flowjo11", "down", "nearest"]
"""How positions go to the cells of a grid: see `flowqa.gating.grid.GridAxis`."""


class Compensation(Struct, frozen=True, cache_hash=True, array_like=True, gc=False):
    """One channel's compensated value, as a weighted sum of detectors.

    It is one column of the inverted matrix without its zeros, so a gate stays small however
    large the matrix is, and still stands on its own.
    """

    detectors: tuple[str, ...]
    weights: bytes
    """Little-endian float64."""


class Ratio(Struct, frozen=True, gc=False):
    """Gating-ML's a (x - b) / (y - c), where x is the axis's own channel."""

    denominator: "Axis"
    a: float = 1.0
    b: float = 0.0
    c: float = 0.0


class Axis(Struct, frozen=True, omit_defaults=True, cache_hash=True, gc=False):
    """What a gate or a plot reads along one dimension: a channel, its compensation and its scale.

    The value is the raw value after $PnE, compensated, times `factor`.
    """

    channel: str
    """The detector, without any prefix for compensation."""
    scale: Scale | None = None
    compensation: Compensation | Literal["file"] | None = None
    """"file" stands for the sample's own spillover matrix."""
    file_gain: bool = False
    """Whether raw values are first divided by $PnG."""
    factor: float = 1.0
    ratio: Ratio | None = None
    clamp: Bounds = (None, None)
    """Limits on the scaled value."""
    seconds_or_ticks: bool = False
    """For time, where the gate file leaves its unit open: see `flowqa.gating.time_units`."""


class _Gate(
    Struct, frozen=True, tag=True, omit_defaults=True, cache_hash=True, kw_only=True, gc=False
):
    inverted: bool = False
    """Whether the gate holds the parent's events that lie outside it."""


class Rectangle(_Gate, frozen=True):
    """Events with lower <= x < upper on each axis. It also serves as a range or a quadrant."""

    axes: tuple[Axis, ...]
    bounds: tuple[Bounds, ...]
    scaled: bool = False
    """Whether the bounds are in the units of each axis's scale, or are values."""


class Polygon(_Gate, frozen=True):
    """Events inside or on an outline whose edges are straight on the axes' scales."""

    axes: tuple[Axis, ...]
    vertices: tuple[tuple[float, float], ...]
    scaled: bool = False
    grid: int | None = None
    """Cells per axis where events are counted on a grid, as in FlowJo; None for exact geometry."""
    rounding: Rounding = "flowjo"
    ceded: tuple[int, ...] = ()
    """Edges, each by its first vertex, whose cells belong to the quadrant on their other side."""


class Ellipsoid(_Gate, frozen=True):
    """Within a Mahalanobis distance of 1 from the centre, in the units of the axes' scales."""

    axes: tuple[Axis, ...]
    centre: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]
    grid: int | None = None
    rounding: Rounding = "flowjo"


class CurlyQuadrant(_Gate, frozen=True):
    """One of four quadrants whose upper and right arms bend with photon-counting noise."""

    axes: tuple[Axis, ...]
    centre: tuple[float, float]
    above: tuple[bool, bool]


class Reference(_Gate, frozen=True):
    """The events of another population of the same strategy."""

    path: Names


class Boolean(_Gate, frozen=True):
    """The intersection or union of other gates. NOT is a gate with `inverted` set."""

    operator: Literal["and", "or"]
    inputs: tuple["Gate", ...]


class Unsupported(_Gate, frozen=True):
    """A gate that FlowQA cannot evaluate, kept so that its population can say why."""

    reason: str


Shape = Rectangle | Polygon | Ellipsoid | CurlyQuadrant
Gate = Shape | Reference | Boolean | Unsupported


class Node(Struct, frozen=True, gc=False):
    """The population at `path`: those events of `path[:-1]` that are in the gate."""

    path: Names
    gate: Gate
    stored_count: int | None = None
    alternatives: tuple[Gate, ...] = ()
    """Other readings of the same gate, where its format leaves doubt: the stored count decides."""
    doubt: str = ""
    """Why the call is only approximate, unless it gives the stored count."""


class PlugInParameter(Struct, frozen=True):
    """A value for each event that a FlowJo plug-in keeps in a CSV file, not in the FCS file."""

    name: str
    file: str
    """The CSV file, as the workspace names it."""
    column: int
    """Counted from 1."""
    values: str = ""
    """The path of a file with the values as little-endian float32, if the CSV file was sent."""


class Strategy(Struct, frozen=True, cache_hash=True):
    """A hierarchy of gates, whatever program drew them."""

    nodes: tuple[Node, ...]
    """Paths are unique, and parents come first."""
    axes: tuple[Axis, ...] = ()
    """How the gater's program shows each channel, gated or not, where the file says."""
    plug_ins: tuple[PlugInParameter, ...] = ()


class SampleHint(Struct, frozen=True, eq=False):
    """What a gate file says of the sample that a strategy was drawn on."""

    uri: str = ""
    name: str = ""
    keywords: dict[str, str] = {}
    """Keys are in upper case."""
    events: int | None = None
    fingerprint: str = ""
    """Where given, the `Header.fingerprint` of the very file that was gated."""


class SampleStrategy(Struct, frozen=True):
    """One entry of a gate file: a strategy, and the sample that it was drawn on."""

    strategy: Strategy
    sample: SampleHint | None = None
    """None where the strategy is for every sample that has no entry of its own."""


class GateFile(Struct, frozen=True):
    """What any parser of a workspace or a Gating-ML file gives."""

    program: str
    entries: tuple[SampleStrategy, ...]
    notes: tuple[str, ...] = ()
    """Sentences for whoever imports the file."""


def axes_of(gate: Gate | None) -> tuple[Axis, ...]:
    """The axes that a gate itself reads: none for a reference to another population."""
    if isinstance(gate, Boolean):
        return tuple(dict.fromkeys(axis for part in gate.inputs for axis in axes_of(part)))
    return gate.axes if isinstance(gate, Shape) else ()


def references_of(gate: Gate | None) -> list[Names]:
    """The populations that a gate is made from."""
    if isinstance(gate, Boolean):
        return [path for part in gate.inputs for path in references_of(part)]
    return [gate.path] if isinstance(gate, Reference) else []

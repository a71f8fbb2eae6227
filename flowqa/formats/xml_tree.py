"""Reading the elements of gate files, whatever namespaces their writer chose.

Helpers raise ValueError with a phrase that completes "this gate cannot be used because...".
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from lxml import etree

from flowqa.core import limits
from flowqa.core.errors import InputError
from flowqa.core.strategy import Axis, Bounds, Ellipsoid, Gate, Names, Node

Element = etree._Element
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
"""The characters that no XML file can hold."""
MAX_COPIED_GATES = 2_000_000
"""Where one set of gates is copied to many samples, a small file could otherwise fill memory."""


class NotAGateFile(InputError):
    """Sound XML that holds no gates that FlowQA reads, so the rest of an import can go on."""


def tag(element: Element) -> str:
    """An element's name without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attributes(element: Element | None) -> dict[str, str]:
    """An element's attributes by their names without namespace; none for a missing element."""
    if element is None:
        return {}
    pairs: Any = element.items()  # lxml's stubs allow for bytes, which Python 3 never gets.
    return {key.rpartition("}")[2]: value for key, value in pairs}


def children(element: Element | None, *path: str) -> Iterator[Element]:
    """The elements at a path of tags below this one."""
    if element is None:
        return iter(())
    below = element.iterchildren("{*}" + path[0])
    return below if len(path) == 1 else (e for step in below for e in children(step, *path[1:]))


def child(element: Element | None, *path: str) -> Element | None:
    """The first element at a path of tags below this one, or None."""
    return next(children(element, *path), None)


def text(element: Element | None, *path: str) -> str:
    """The text of `child`, stripped; empty if there is no such element."""
    holder = child(element, *path)
    return "" if holder is None else (holder.text or "").strip()


def number(value: str | None, default: float | None = None) -> float:
    """A finite number. Programs write a decimal comma under some system languages."""
    if not value and default is not None:
        return default
    try:
        parsed = float(value.replace(",", ".") if value else "nan")
    except ValueError:
        parsed = float("nan")
    if not abs(parsed) < 1e30:
        raise ValueError(
            f'"{value[:30]}" is not a usable number' if value else "a number is missing"
        )
    return parsed


def bounds_of(dimension: Element) -> Bounds:
    """The `min` and `max` of a gate's dimension."""
    given = attributes(dimension)
    return _bound(given.get("min"), -1), _bound(given.get("max"), 1)


def _bound(value: str | None, sign: int) -> float | None:
    """A lower (-1) or upper (1) bound; None where it is absent or stands for infinity."""
    try:
        parsed = float(value.replace(",", ".")) if value else sign * 1e30
    except ValueError:
        return number(value)
    if abs(parsed) >= 1e30:
        return None if parsed * sign > 0 else -sign * 1e29
    return number(value)


def count(value: str | None) -> int | None:
    """A stored count; None where it is absent, or negative for "not computed"."""
    value = (value or "").strip()
    return int(value) if value.isascii() and value.isdigit() and len(value) < 16 else None


def flag(value: str | None) -> bool:
    return (value or "").strip().lower() in ("1", "true")


def coordinates(element: Element | None) -> list[float]:
    """The values of all Gating-ML coordinates below an element, in order."""
    if element is None:
        return []
    written = [e.values() for e in element.iter("{*}coordinate")]
    with suppress(ValueError, IndexError):  # Plain numbers, as nearly all are.
        plain = [float(values[-1]) for values in written]
        if sum(map(abs, plain)) < 1e30:
            return plain
    return [number(str(values[-1]) if values else None) for values in written]


def vertices(values: list[float]) -> tuple[tuple[float, float], ...]:
    """A polygon's corners from its x and y values in turn."""
    if len(values) % 2 or len(values) < 4:
        raise ValueError("its vertices are incomplete")
    if len(values) > 2 * limits.VERTICES_PER_GATE:
        raise ValueError(f"it is past FlowQA's limit of {limits.VERTICES_PER_GATE:,} vertices")
    return tuple(zip(values[::2], values[1::2], strict=True))


def ellipsoid(
    axes: tuple[Axis, ...], centre: Sequence[float], covariance: Sequence[Sequence[float]]
) -> Ellipsoid:
    """An `Ellipsoid` gate. Raises ValueError if its numbers are incomplete or give it no area."""
    size = len(axes)
    if size < 1 or {len(centre), len(covariance), *map(len, covariance)} != {size}:
        raise ValueError("its ellipse is incomplete")
    matrix = np.array(covariance, np.float64)
    spread = np.sqrt(abs(matrix.diagonal()))
    # The standard's own test files have matrices that are not symmetric, so only the rank counts.
    if (
        not ((spread > 1e-30) & (spread < 1e30)).all()
        or (matrix.diagonal() < 0).all()
        or np.linalg.matrix_rank(matrix / np.outer(spread, spread), 1e-9) < size
    ):
        raise ValueError("its ellipse has no area")
    return Ellipsoid(axes, tuple(map(float, centre)), tuple(map(tuple, matrix.tolist())))


class Hierarchy:
    """Collects a strategy's nodes within the limits, and numbers siblings that share a name."""

    def __init__(self, file: str) -> None:
        self._file = file
        self.nodes: dict[Names, Node] = {}
        self._copies: dict[Names, int] = {}

    def add(
        self,
        parent: Names,
        name: str,
        readings: Sequence[Gate],
        stored: int | None = None,
        doubt: str = "",
    ) -> Names:
        """Add a population by its gate and any alternatives to it, and give its path."""
        if len(self.nodes) >= limits.POPULATIONS_PER_GATING or len(parent) >= limits.GATE_DEPTH:
            where = f"of one sample in {self._file}"
            limits.check(len(parent) + 1, limits.GATE_DEPTH, f"levels in the gates {where}")
            limits.check(len(self.nodes) + 1, limits.POPULATIONS_PER_GATING, f"populations {where}")
        path = wanted = (*parent, name.strip() or "Unnamed")
        while path in self.nodes:
            self._copies[wanted] = self._copies.get(wanted, 1) + 1
            path = (*parent, f"{wanted[-1]} ({self._copies[wanted]})")
        self.nodes[path] = Node(path, readings[0], stored, tuple(readings[1:]), doubt)
        return path

"""Whose outlines a plot shows, and the names and percentages that are written beside them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from flowqa.core import cache
from flowqa.core.display import Display
from flowqa.core.scales import Floats
from flowqa.core.strategy import CurlyQuadrant, Gate
from flowqa.figures import theme
from flowqa.figures.plot import Label, Outline, Role, Style, Value
from flowqa.fitting import GOOD_FIT, Source, fit_population
from flowqa.fitting.fitter import drawing_display
from flowqa.gating import outline_geometry as geometry
from flowqa.gating.outline import outline
from flowqa.gating.sketch import gate_of, sketches_of
from flowqa.review import MatchedCall, Review
from flowqa.review.adjudicated_calls import redrawn_gate
from flowqa.tables.percentages import percentages
from flowqa.verdicts.differences import standard_rater

_CROWD = "rgba(90,96,108,0.4)"
_GATE_BYTES = 4_000
"""A generous size for a gate, which is much quicker than measuring it."""
_MOST_VOTERS = 25
"""The majority's outline is that of an even pick of this many, on a larger panel."""


@dataclass(frozen=True)
class GateView:
    """What a plot of one gate shows. Populations and raters go by id."""

    population: str
    axes: tuple[str, str]
    rater: str | None = None
    """Whose differences are marked; None for the events on which any voter differs."""
    other: str | None = None
    """The one rater to compare with; None for the run's standard."""
    inherited: bool = False
    """Whether differences that start at a gate above are marked too."""
    style: Style = "density"
    others: int | None = None
    """At most how many further raters are outlined; None for all of them."""


class _Drawn(NamedTuple):
    """One gate on the plot's axes, with who is named for it."""

    name: str
    rater: str | None
    role: Role
    lines: Sequence[Floats]
    gate: Gate | None


def outlines_and_labels(
    review: Review, sample: str, view: GateView, display: Display, beside: Sequence[str] = ()
) -> tuple[list[Outline], list[Label]]:
    """The outlines of the view's population and of those `beside` it, and a label for each.

    A quadrant is drawn as its whole crosshair, and the other quadrants are labelled too.
    """
    # The chosen rater's line is solid, so that it cannot be taken for the standard's.
    colours, dashes = theme.colours(review), theme.dashes(review) | {view.rater or "": "solid"}
    lines: dict[tuple[str, str | None, Role], list[Floats]] = defaultdict(list)
    labels: dict[str, Label] = {}
    for population in (view.population, *beside):
        drawn = _drawn(review, sample, population, view, display)
        leading = [one.lines for one in drawn if one.role in ("standard", "chosen")]
        leading = leading or [one.lines for one in drawn]
        quadrants = _quadrants(review, sample, population, view, display) if drawn else {}
        for one in drawn:
            known = lines[one.name, one.rater, one.role]
            new = _as_crosshair(one, view, display) if quadrants else one.lines
            known += [line for line in new if not _is_among(line, known)]
        box = geometry.bounding_box([line for own in leading for line in own]) if drawn else None
        for id_, at in ({population: box} | quadrants).items():
            if id_ == population or id_ not in labels:
                values = _values(review, sample, id_, view)
                name, corner = review.population(id_).path[-1], bool(quadrants)
                labels[id_] = Label(name, values, at or (0, 0, 1, 1), corner, id_ == population)
    outlines = [
        Outline(name, colours[rater], own, role, dashes[rater])
        if rater and role != "standard"
        else Outline(name, theme.STANDARD if role == "standard" else _CROWD, own, role)
        for (name, rater, role), own in lines.items()
    ]
    return outlines, list(labels.values())


def read_gates(review: Review, entries: Sequence[MatchedCall]) -> list[Gate | None]:
    """`Review.gates`, kept in memory. Reading many ahead in one query speeds up a set of plots."""
    gates = {entry.ref: cache.get(("gate", review.key, entry.ref)) for entry in entries}
    unread = [entry for entry in entries if entry.info.has_gate and not gates[entry.ref]]
    for entry, gate in zip(unread, review.gates(unread), strict=True):
        gates[entry.ref] = gate
        cache.put(("gate", review.key, entry.ref), gate, _GATE_BYTES)
    return [gates[entry.ref] for entry in entries]


def _drawn(
    review: Review, sample: str, population: str, view: GateView, display: Display
) -> list[_Drawn]:
    """The gates of the standard, the chosen raters and some others, if they are on these axes."""
    gated = [entry for entry in review.entries(sample, population) if entry.info.has_gate]
    standard = standard_rater(review, sample, population)
    chosen = {view.rater, view.other} | (set() if view.other else {standard})
    rest = [] if view.other else [entry for entry in gated if entry.rater not in chosen]
    shown = [entry for entry in gated if entry.rater in chosen] + _pick(rest, view.others)
    crowded = len(gated) > len(theme.PALETTE)
    drawn = []
    for entry, gate in zip(shown, read_gates(review, shown), strict=True):
        if not (gate and (lines := outline(gate, display, *view.axes))):
            continue
        name = review.name(entry.rater) + " (inverted)" * gate.inverted
        if entry.rater == standard:
            drawn.append(_Drawn(f"{name} (standard)", standard, "standard", lines, gate))
        elif entry.rater in chosen or not crowded:
            role: Role = "chosen" if entry.rater in chosen else "rater"
            drawn.append(_Drawn(name, entry.rater, role, lines, gate))
        else:
            name = "The others" if view.rater or standard else "Raters"
            drawn.append(_Drawn(name, None, "crowd", lines, gate))
    if standard and standard in chosen and review.rater(standard).frozen:
        return drawn + _fitted(review, review.entry(sample, population, standard), view, display)
    if standard or view.other:
        return drawn
    if review.settings.rule == "adjudicated" and (gate := redrawn_gate(review, sample, population)):
        lines = outline(gate, display, *view.axes)
        return drawn + [_Drawn("The agreed gate", None, "standard", lines, gate)] * bool(lines)
    return drawn + _majority(review, review.panel(sample, population), view, display)


def _fitted(
    review: Review, frozen: MatchedCall | None, view: GateView, display: Display
) -> list[_Drawn]:
    """A gate around the events of a panel that was frozen without its gates, if one fits them."""
    if not frozen or frozen.info.has_gate or not frozen.info.has_bits or not frozen.info.channels:
        return []
    sample, population = frozen.sample, frozen.population
    fit = fit_population(review, sample, population, Source(raters=(frozen.rater,)))
    if not fit.f1 >= GOOD_FIT:
        return []
    gate = gate_of(fit.sketches[population], drawing_display(review, sample))
    lines, name = outline(gate, display, *view.axes), f"{review.name(frozen.rater)} (fitted)"
    return [_Drawn(name, frozen.rater, "standard", lines, gate)] * bool(lines)


def _majority(
    review: Review, voters: list[MatchedCall], view: GateView, display: Display
) -> list[_Drawn]:
    """The region that most voters' gates hold; nothing unless most drew it on these axes.

    Where the chosen rater's own vote could make a tie it is left out, as it is from their score.
    """
    name = "The panel's majority"
    if len(voters) % 2 == 0 and any(entry.rater == view.rater for entry in voters):
        voters = [entry for entry in voters if entry.rater != view.rater]
        name = "The other voter" if len(voters) == 1 else "The other voters' majority"
    elif len(voters) == 1 and view.rater not in (None, voters[0].rater):
        name = "The one voter"
    elif len(voters) < 3:
        return []
    voters = _pick(voters, _MOST_VOTERS)
    gates = [gate for gate in read_gates(review, [e for e in voters if e.info.has_gate]) if gate]
    drawn = [(gate, lines) for gate in gates if (lines := outline(gate, display, *view.axes))]
    if 2 * len(drawn) <= len(voters):
        return []
    # A tie is in, as in the consensus; but not where someone without an outline would settle it.
    votes = min(ceil(len(voters) / 2), len(drawn) // 2 + 1)
    inverted = [gate.inverted for gate, _ in drawn]
    edges = geometry.majority_outline([own for _, own in drawn], inverted, votes)
    return [_Drawn(name, None, "standard", edges, None)] if edges else []


def _pick(entries: list[MatchedCall], most: int | None) -> list[MatchedCall]:
    """At most that many, evenly spaced."""
    if most is None or len(entries) <= most:
        return entries
    return [entries[at * len(entries) // most] for at in range(most)]


def _quadrants(
    review: Review, sample: str, population: str, view: GateView, display: Display
) -> dict[str, geometry.Box]:
    """The populations that share a crosshair with this one, itself too, each with its box.

    Empty unless it is a quadrant. One rater's gates decide: the chosen one's if they have any.
    """
    gated = [entry for entry in review.entries(sample, population) if entry.info.channels]
    if not gated:
        return {}
    own = min(gated, key=lambda e: (set(e.info.channels) != set(view.axes), e.rater != view.rater))
    parent = review.population(population).parent
    siblings = [
        entry
        for one in review.populations
        if one.parent == parent and (entry := review.entry(sample, one.id, own.rater))
        if set(entry.info.channels) == set(own.info.channels) == set(view.axes)
    ]
    if len(siblings) < 2:
        return {}
    gates = {
        e.population: gate for e, gate in zip(siblings, read_gates(review, siblings), strict=True)
    }
    sketches = sketches_of(gates, display)
    crossed = {
        id_: one.facing(view.axes) for id_, one in sketches.items() if one.kind == "quadrant"
    }
    return {
        id_: geometry.bounding_box([one.corners().clip(0, 1)])
        for id_, one in crossed.items()
        if population in crossed and np.allclose(one.points, crossed[population].points, atol=1e-4)
    }


def _as_crosshair(drawn: _Drawn, view: GateView, display: Display) -> Sequence[Floats]:
    """All four arms of a quadrant's crosshair. Any other shape stays as it is."""
    if isinstance(drawn.gate, CurlyQuadrant):
        halves = (replace(drawn.gate, above=(way, way)) for way in (False, True))
        return [line for half in halves for line in outline(half, display, *view.axes)]
    box = geometry.as_box(drawn.lines)
    return geometry.crosshair(*box.inner_corner) if box and box.inner_corner else drawn.lines


def _is_among(line: Floats, others: Sequence[Floats]) -> bool:
    """Whether one of the others runs so close to the line that the two would look like one."""
    alike = np.reshape([one for one in others if one.shape == line.shape], (-1, line.size))
    return bool((np.abs(alike - line.ravel()).max(axis=1) < 0.005).any())


class _Result(NamedTuple):
    percent: float
    assigned: float
    of: str


@cache.cached(key=lambda review, sample: (review.key, sample))
def _results(review: Review, sample: str) -> dict[str, dict[str, _Result]]:
    """A sample's rows of the table `percentages` that have a value, by population and rater."""
    rows = percentages(review, sample=sample).dropna(subset="percent")
    columns = (rows[name].tolist() for name in ("population_id", "rater_id", *_Result._fields))
    results: dict[str, dict[str, _Result]] = {}
    for population, rater, *result in zip(*columns, strict=True):
        results.setdefault(population, {})[rater] = _Result(*result)
    return results


def _values(review: Review, sample: str, population: str, view: GateView) -> list[Value]:
    """A population's percentages to write: the chosen raters', and then the assigned value.

    Where there is neither, the range of everyone's.
    """
    if not (results := _results(review, sample).get(population)):
        return []
    standard, colours = standard_rater(review, sample, population), theme.colours(review)

    def value(rater: str, *, dashed: bool) -> Value:
        colour = theme.STANDARD if dashed else colours[rater]
        return Value(percent_text(results[rater].percent), colour)

    chosen = [rater for rater in (view.rater, view.other) if rater and rater in results]
    chosen = [*results] if len(results) == 1 and not view.rater else chosen
    values = [value(rater, dashed=rater == standard) for rater in chosen]
    if view.other or standard in chosen or (len(results) == 1 and chosen):
        return values
    voters = review.voters & results.keys()
    by_panel = review.settings.rule not in ("reference", "adjudicated")
    if by_panel and len(voters) == 2 and view.rater in voters:
        # The other's is the dashed outline, and the median of two is nobody's.
        return values + [value(other, dashed=True) for other in voters if other != view.rater]
    # A rater who lacks the standard's parent has percentages of a gate further up.
    [(usual, _)] = Counter(result.of for result in results.values()).most_common(1)
    base = results[chosen[0]].of if chosen else usual
    alike = [result for result in results.values() if result.of == base]
    if not np.isnan(assigned := alike[0].assigned):
        return [*values, Value(percent_text(assigned), theme.STANDARD, "assigned")]
    ends = dict.fromkeys(
        percent_text(end(result.percent for result in alike)) for end in (min, max)
    )
    return values if view.rater else [Value(" to ".join(ends), theme.GREY)]


def percent_text(value: float) -> str:
    """To three figures, and never rounded up to 100%."""
    if not 99.9 < value < 100:
        return f"{np.format_float_positional(value, 3, fractional=False, trim='-')}%"
    return next(text for n in range(1, 17) if float(text := f"{value:.{n}f}") < 100) + "%"

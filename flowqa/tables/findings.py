"""The ranked list of what to act on, in plain words. docs/findings.md gives the method."""

from dataclasses import astuple, dataclass

import numpy as np
import pandas as pd

from flowqa.review import Review
from flowqa.tables.causes import Cause, Symptom, causes
from flowqa.tables.evidence import Evidence, examine, other_compensation
from flowqa.tables.frames import frame
from flowqa.tables.labels import short_labels
from flowqa.tables.percentages import ALL_EVENTS
from flowqa.tables.table import table
from flowqa.words import counted, listed

_SHAPES = {
    "empty": "which holds no events",
    "inverted": "which looks inverted",
    "elsewhere": "which holds other cells altogether",
    "extra": "which takes in more events",
    "missing": "which takes in fewer events",
    "exchanged": "which takes in some events and leaves out others",
}


@dataclass(frozen=True)
class _Row:
    rater: str | None
    population: str
    sample: str
    other: str | None
    kind: str
    headline: str
    detail: str
    advice: str
    strength: float
    bias_percent: float | None = None
    share_at_gate: float | None = None
    channel: str = ""


@table("Who differs from the others, at which gate and why: the most important first.")
def findings(review: Review) -> pd.DataFrame:
    words, matrices = _Words(review), other_compensation(review)
    rows = []
    recompensated: dict[str, list[Cause]] = {}
    for cause in causes(review):
        evidence = examine(review, cause)
        if evidence.pattern == "compensation" and cause.rater in matrices:
            recompensated.setdefault(cause.rater, []).append(cause)
        else:
            rows.append(words.gate(cause, evidence))
    gaters = {e.rater for e in review.entries() if e.scored and e.info.channels} if matrices else ()
    if matrices and 2 * len(matrices) >= len(gaters):
        # Without a majority there is no matrix for anyone to differ from.
        effects = [cause for found in recompensated.values() for cause in found]
        rows.append(words.compensation(None, next(iter(matrices.values())), effects))
    else:
        rows += [
            words.compensation(r, found, recompensated.get(r, [])) for r, found in matrices.items()
        ]
    algorithms = {rater.id for rater in review.algorithms}
    rows.sort(key=lambda row: (row.rater in algorithms, -row.strength))
    texts = dict.fromkeys(("kind", "headline", "detail", "advice"), str)
    numbers = dict.fromkeys(("strength", "bias_percent", "share_at_gate"), float)
    keys = ("rater", "population", "sample", "other")
    found = frame(review, map(astuple, rows), keys, **texts, **numbers, channel=str)
    text = [" ".join(filter(None, (row.headline, row.detail, row.advice))) for row in rows]
    found.insert(2, "text", pd.array(text, "str"))
    pair = found["kind"] == "difference"
    found.loc[pair, "rater"] += " and " + found["other"][pair]
    return found


class _Words:
    """Sentences made only of the run's own names for raters, populations and channels."""

    def __init__(self, review: Review) -> None:
        self.review, self.labels = review, short_labels(review)
        self.reference = review.reference

    def gate(self, cause: Cause, evidence: Evidence) -> _Row:
        review, lead = self.review, self._lead(cause)
        pair = bool(cause.other and not self.reference and cause.rater in review.voters)
        gate, part = self.labels[cause.gate], lead.parts.get(cause.gate)
        marker = self._marker(cause.sample, evidence.channel)
        if part is not None:
            amount = "All" if part > 0.995 else f"{100 * part:.0f}%"
            whose = f"{review.name(cause.rater)}'s" if pair else "the"
            shape = _shape(evidence, marker)
            if evidence.axes:
                axes = listed([self._marker(cause.sample, channel) for channel in evidence.axes])
                shape = f", which is drawn on other channels ({axes})"
            detail = f"{amount} of the difference starts at {whose} {gate} gate{shape}."
        elif lead.population != cause.gate:
            detail = f"It comes with a difference at the {gate} gate."
        else:
            detail = ""
        if evidence.lacks:
            lacking = listed([self.labels[population] for population in evidence.lacks])
            detail += f" {review.name(cause.rater)} has no {lacking} gate above it."
        if evidence.adds:
            detail += f" {review.name(cause.rater)} has a further gate above it."
        detail += self._also([s for s in cause.symptoms if s is not lead], traced=part is not None)
        if pair:
            advice = (
                "Two raters cannot show which is right: compare the gates, or name a reference."
            )
        elif evidence.pattern == "unknown" and not review.has_calls:
            advice = "Add the FCS files and gates to see why."
        else:
            advice = self._advice(cause, evidence, marker)
        kind = "difference" if pair else "percentage" if part is None else "gate"
        return _Row(
            cause.rater, cause.gate, cause.sample, cause.other, kind, self._headline(lead),
            detail.strip(), advice, cause.strength, _bias(lead), part and min(part, 1.0), marker,
        )  # fmt: skip

    def compensation(
        self, rater: str | None, channels: dict[str, list[tuple[str, str]]], effects: list[Cause]
    ) -> _Row:
        places = [place for found in channels.values() for place in found]
        sample, population = (effects[0].sample, effects[0].gate) if effects else places[0]
        markers = listed([self._marker(found[0][0], name) for name, found in channels.items()])
        who = f"{self.review.name(rater)} compensates" if rater else "The raters compensate"
        than = " from the others" if rater else ""
        samples = counted(len({sample for sample, _ in places}), "sample")
        headline = f"{who} {markers} differently{than}, in {samples}."
        detail, lead = "No percentage is past the limits because of it.", None
        if effects:
            lead = self._lead(effects[0])
            rest = [s for cause in effects for s in cause.symptoms if s is not lead]
            detail = f"As a result, {self._headline(lead)}{self._also(rest, traced=True)}"
        advice = "Agree on one spillover matrix before moving any gate."
        strength = max((cause.strength for cause in effects), default=1.0)
        return _Row(
            rater, population, sample, None, "compensation", headline, detail, advice, strength,
            _bias(lead) if lead else None, None, markers,
        )  # fmt: skip

    def _lead(self, cause: Cause) -> Symptom:
        """The gate's own percentage if that is past the limits, else the strongest below it."""
        return next((s for s in cause.symptoms if s.population == cause.gate), cause.symptoms[0])

    def _whom(self, other: str | None) -> str:
        if not other:
            return "the others"
        name = self.review.name(other)
        return f"the reference {name}" if self.reference else name

    def _headline(self, symptom: Symptom) -> str:
        name, cells = self.review.name(symptom.rater), f"{self.labels[symptom.population]} cells"
        bias, whom, rows = _bias(symptom), self._whom(symptom.other), symptom.rows
        if bias is None or bias >= 9900:
            size = f"far more {cells} than"
        elif bias <= -99.5:
            size = f"{'next to no' if symptom.percent else 'no'} {cells}, unlike"
        elif bias >= 200:
            size = f"{1 + bias / 100:.1f} times as many {cells} as"
        else:
            size = f"{abs(bias):.0f}% {'more' if bias > 0 else 'fewer'} {cells} than"
        above = rows["ancestor_id"].iloc[0]
        of = ALL_EVENTS.lower() if pd.isna(above) else self.labels[above]
        values = f"({symptom.percent:.3g}% of {of}, against {symptom.others:.3g}%)"
        way = np.sign(symptom.percent - symptom.others) * rows["difference"]
        past = (way > self.review.settings.bias_limit / 100 * rows["others"]).sum()
        extent = f", in {past} of {len(rows)} samples" if len(rows) > 1 and past else ""
        return f"{name} reports {size} {whom} {values}{extent}."

    def _also(self, symptoms: list[Symptom], *, traced: bool) -> str:
        if not symptoms:
            return ""
        names = listed([self.labels[s.population] for s in symptoms])
        if len(symptoms) > 5:
            names = f"{len(symptoms)} other populations"
        return f" It also shifts {names}." if traced else f" Past the limits below it: {names}."

    def _advice(self, cause: Cause, evidence: Evidence, marker: str) -> str:
        if evidence.pattern == "inverted":
            return "Check whether the gate is set to keep the events outside it."
        is_person = self.review.rater(cause.rater).kind == "expert"
        if not marker or evidence.lacks or evidence.adds or not is_person:
            return ""
        move = "down" if evidence.high == (evidence.pattern == "extra") else "up"
        edge = f"{'upper' if evidence.high else 'lower'} {marker} edge"
        return f"To match {self._whom(cause.other)}, move the gate's {edge} {move}."

    def _marker(self, sample: str, channel: str) -> str:
        if not channel:
            return ""
        header = self.review.events(sample).header
        return header.channels[header.index(channel)].marker or channel


def _shape(evidence: Evidence, marker: str) -> str:
    if marker:
        side = "upper" if evidence.high else "lower"
        way = "higher" if evidence.high == (evidence.pattern == "extra") else "lower"
        return f", whose {side} {marker} edge is {way}"
    return f", {_SHAPES[evidence.pattern]}" if evidence.pattern in _SHAPES else ""


def _bias(symptom: Symptom) -> float | None:
    return 100 * (symptom.percent / symptom.others - 1) if symptom.others else None

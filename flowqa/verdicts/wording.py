"""Findings in sentences, made only of the run's own names for raters, populations and channels."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flowqa.agreement.arrays import Floats, median_defined, ratio
from flowqa.core.model import Kind
from flowqa.core.phrasing import counted, listed
from flowqa.verdicts.causes import Cause
from flowqa.verdicts.findings import Finding
from flowqa.verdicts.gate_evidence import GateEvidence
from flowqa.verdicts.results import ALL_EVENTS, DISAGREED, Results, Status
from flowqa.verdicts.symptoms import Symptom

_NOUNS: dict[Kind, str] = {"expert": "colleague", "algorithm": "algorithm"}
_SOMEONE = ("a colleague", "an algorithm")
_PLURAL = re.compile(r"([a-z]{2}s|[Cc]ell)$")
_SHAPES = {
    "empty": "which holds no events on {sample}",
    "inverted": "which looks inverted",
    "elsewhere": "which holds other cells altogether",
    "extra": "which takes in more events",
    "missing": "which takes in fewer events",
    "exchanged": "which takes in some events and leaves out others",
}


@dataclass(frozen=True)
class Sentences:
    headline: str
    detail: str
    advice: str
    marker: str = ""
    """The marker or markers that it is about, where it names any."""


class Wording:
    """`labels` holds each endpoint's short name by its id.

    The sentences are for the lead, unless `reader` is a rater's id. They then count that rater's
    colleagues in place of naming them, and leave out advice that only a lead can follow.
    """

    def __init__(
        self, results: Results, labels: Mapping[str, str], reader: str | None = None
    ) -> None:
        self.results, self.review, self.labels = results, results.review, labels
        self.reader = reader

    def of(self, finding: Finding) -> Sentences:
        """Each figure that is quoted is a result or an assigned value on a sample that is named."""
        finding = self._for_reader(finding)
        if finding.kind == "compensation":
            return self._compensation(finding)
        if finding.kind == "copy":
            voting = bool(self.results.voters[list(finding.raters)].sum() > 1)
            remedy = " If not, keep only one of them on the panel." * voting
            return Sentences(
                f"{self._names(finding.raters)} have the same count for every gate and sample that "
                "they share, while their colleagues differ.",
                f"Their {'votes' if voting else 'work'} may be one person's.",
                self._to_lead(f"Ask whether each gated alone.{remedy}"),
            )
        cause = finding.causes[0]
        marker = self._marker(cause.lead.samples[0], finding.evidence.channel)
        headline = self._headline([one.lead for one in finding.causes])
        if self.reader and headline.startswith(_SOMEONE):
            headline = f"A{headline[1:]}"
        detail = f"{self._where(finding, marker)} {self._also(finding.causes)}"
        return Sentences(headline, detail.strip(), self._advice(finding, marker), marker)

    def quoted_sample(self, finding: Finding) -> int | None:
        """The position of the sample whose figures the headline quotes first, if it quotes any."""
        leads = [cause.lead for cause in self._for_reader(finding).causes]
        if not leads or finding.kind in ("compensation", "cells"):
            return None
        if leads[0].pattern in ("split", "scatter"):
            return self._typical(leads[0])
        aways = np.concatenate([lead.away for lead in leads])
        ups, downs = (aways > 0).sum(), (aways < 0).sum()
        if ups and downs and leads[0].pattern != "steady":
            return _example_row(leads, 1, largest=True)
        return _example_row(leads, 1 if ups > downs else -1, largest=False)

    def _for_reader(self, finding: Finding) -> Finding:
        """Without colleagues who share the reader's habit, so that the figures are their own."""
        ids = [rater.id for rater in self.review.raters]
        reader = [at for at in finding.raters if ids[at] == self.reader]
        own = [cause for cause in finding.causes if cause.lead.rater in reader]
        if reader and (finding.kind == "compensation" or (own and len(finding.causes) > 1)):
            return replace(finding, raters=reader, causes=own)
        return finding

    def bias(self, symptom: Symptom) -> Floats:
        """On each of its samples: the difference in percent of the other side's value."""
        own, theirs = self._sides(symptom, symptom.samples)
        return 100 * ratio(own - theirs, np.abs(theirs))

    # Headlines

    def _headline(self, leads: Sequence[Symptom]) -> str:
        first = leads[0]
        match first.pattern:
            case "split":
                return self._split(first)
            case "scatter":
                return self._scatter(first)
            case "cells":
                return self._cells(leads)
        who = self._names(lead.rater for lead in leads)
        verb, label = "reports" if len(leads) == 1 else "report", self._label(first)
        biases = np.concatenate([self.bias(lead) for lead in leads])
        aways = np.concatenate([lead.away for lead in leads])
        net = self.review.endpoints[first.endpoint].id in self.review.net_of
        if (aways > 0).any() and (aways < 0).any():
            ups, downs = int((aways > 0).sum()), int((aways < 0).sum())
            if first.pattern != "steady":
                return self._both_ways(leads)
            # A habit with the odd slip the other way is described by the habit alone.
            kept = (aways > 0) == (ups > downs)
            biases, aways = biases[kept], aways[kept]
        size = _size(biases, up=bool(aways[0] > 0), cells=_cells_of(label))
        if net:
            size = f"a {'higher' if aways[0] > 0 else 'lower'} {label} than"
        extent = self._extent(leads, up=bool(aways[0] > 0))
        return f"{who} {verb} {size} {self._whom(first)}{extent}: {self._example(leads, aways[0])}."

    def _both_ways(self, leads: Sequence[Symptom]) -> str:
        first = leads[0]
        who, whom = self._names(lead.rater for lead in leads), self._whom(first)
        if len(leads) > 1:
            return (
                f"For {self._label(first)}, {who} are each above {whom} on some samples and below "
                "on others."
            )
        ups, downs = int((first.away > 0).sum()), int((first.away < 0).sum())
        examples = (self._example(leads, way, largest=True) for way in (1, -1))
        return (
            f"{who}'s {self._label(first)} is above {whom} on {counted(ups, 'sample')} and below "
            f"on {downs}, of {self._compared(first)}: {'; '.join(examples)}."
        )

    def _split(self, symptom: Symptom) -> str:
        row = self._typical(symptom)
        values = self.results.value[row, symptom.endpoint]
        camps = [
            f"{self._names(camp)} report {_span(values[camp])}" for camp in reversed(symptom.camps)
        ]
        return (
            f"The panel is split on {self._label(symptom)}: on {self._sample(row)}, "
            f"{listed(camps, 'while')} of {self._parent(symptom)}. The camps are over a limit "
            f"apart on {len(symptom.samples)} of {counted(self._compared(symptom), 'sample')}."
        )

    def _scatter(self, symptom: Symptom) -> str:
        results, row, at = self.results, self._typical(symptom), symptom.endpoint
        values = results.value[row, at, results.voters]
        ungraded = np.isin(results.status[:, at], DISAGREED).any(axis=1).sum()
        graded = np.isin(results.status[:, at], (Status.WITHIN, Status.OUTSIDE)).any()
        return (
            f"The panel scatters on {self._label(symptom)}: under two thirds of the voters are "
            f"within the limit on {len(symptom.samples)} of "
            f"{counted(self._compared(symptom), 'sample')}. On {self._sample(row)} they report "
            f"{_span(values)} of {self._parent(symptom)}. It is not graded on "
            f"{counted(int(ungraded), 'sample') if graded else 'any sample'}."
        )

    def _cells(self, leads: Sequence[Symptom]) -> str:
        first, f1 = leads[0], np.array([lead.f1 for lead in leads], float)
        ends = dict.fromkeys(f"{np.floor(100 * end) / 100:.2f}" for end in (f1.min(), f1.max()))
        verb = "reports" if len(leads) == 1 else "report"
        return (
            f"{self._names(lead.rater for lead in leads)} {verb} about as many "
            f"{_cells_of(self._label(first))} as {self._whom(first)}, but not the same cells: the "
            f"overlap (F1) is {' to '.join(ends)}, where 1 is the same cells."
        )

    def _extent(self, leads: Sequence[Symptom], *, up: bool) -> str:
        first = leads[0]
        if first.pattern == "slip":
            rows = np.sort(first.samples)
            return f" on {listed(map(self._sample, rows), most=4)} alone" if len(rows) > 1 else ""
        counts = sorted({int(((lead.away > 0) == up).sum()) for lead in leads})
        totals = {self._compared(lead) for lead in leads}
        if totals == {1}:
            return ""
        many = " to ".join(dict.fromkeys(map(str, (counts[0], counts[-1]))))
        return f", on {many} of {totals.pop() if len(totals) == 1 else 'their'} samples"

    def _example(self, leads: Sequence[Symptom], way: float, *, largest: bool = False) -> str:
        """The values on one sample that shows a difference in that direction."""
        first = leads[0]
        row = _example_row(leads, way, largest=largest)
        here = [lead for lead in leads if row in lead.samples]
        cell = row, first.endpoint, first.rater
        scale, of = self.results.scale[cell], self.results.reported.of[cell]
        own = np.array([self.results.value[row, first.endpoint, lead.rater] for lead in here])
        whose = f"{self._names(lead.rater for lead in here)}: " if len(here) < len(leads) else ""
        alone = " alone" if first.pattern == "slip" and len(first.samples) == 1 else ""
        [theirs] = self._sides(first, np.array([row]))[1] * scale
        values = f"{_span(own * scale)} of {self._base(of)} against {theirs:.3g}%"
        return f"{whose}{values} on {self._sample(row)}{alone}"

    # Details and advice

    def _where(self, finding: Finding, marker: str) -> str:
        """The gate at which it starts, and what is different about that gate."""
        cause, evidence = finding.causes[0], finding.evidence
        lead, gate = cause.lead, self.labels[cause.gate]
        shares = [one.lead.parts.get(cause.gate) for one in finding.causes]
        own = self.review.endpoints[lead.endpoint].id == cause.gate
        if None in shares or lead.pattern == "scatter":
            return "" if own else f"It comes with a difference at the {gate} gate."
        least = min(share or 0 for share in shares)
        amount = "All" if least > 0.995 else f"{np.floor(100 * least):.0f}%"
        amount = amount if len(shares) == 1 or least > 0.995 else f"At least {amount}"
        if self.reader and lead.pattern == "split":
            return f"{amount} of the difference between the camps starts at the {gate} gate."
        name = self._names([lead.rater])
        shape = _shape(evidence, marker, self._sample(lead.samples[0]))
        if evidence.axes:
            drawn, usual = (
                listed(self._marker(lead.samples[0], channel) for channel in channels)
                for channels in evidence.axes
            )
            shape = f", which is drawn on other channels: {drawn}, not {usual}"
        if lead.pattern == "erratic" or (lead.away > 0).any() == (lead.away < 0).any():
            shape = ""
        whose = "the" if lead.other is None else f"{name}'s"
        said = f"{amount} of the difference starts at {whose} {gate} gate{shape}."
        if lead.pattern == "split" and lead.other is not None:
            between = f"Between {name} and {self._names([lead.other])}"
            said = f"{between}, {said[0].lower()}{said[1:]}"
        who = name if lead.other is not None else self._names(finding.raters)
        have = "has" if lead.other is not None or len(finding.raters) == 1 else "have"
        if evidence.lacks:
            said += (
                f" {who} {have} no {listed(map(self.labels.get, evidence.lacks))} gate above it."
            )
        if evidence.adds:
            said += f" {who} {have} a further gate above it."
        return said

    def _also(self, causes: Sequence[Cause]) -> str:
        rest = [symptom for cause in causes for symptom in cause.symptoms]
        rest = [s for s in rest if s.endpoint != causes[0].lead.endpoint]
        names = list(dict.fromkeys(map(self._label, rest)))
        if not names:
            return ""
        text = listed(names) if len(names) <= 5 else f"{len(names)} other endpoints"
        traced = all(symptom.parts for symptom in rest)
        return f"It also shifts {text}." if traced else f"It may also explain {text}."

    def _advice(self, finding: Finding, marker: str) -> str:
        review, evidence, lead = self.review, finding.evidence, finding.causes[0].lead
        if finding.kind == "split":
            where = "on the Adjudication page" if review.has_calls else "or name a reference"
            choose = self._to_lead(f" Choose one camp's gate {where}.")
            return f"Neither side is to blame.{choose}"
        if finding.kind == "scatter":
            return self._to_lead("Agree on a gate, name a reference, or widen the limit.")
        if lead.other is not None:
            remedy = self._to_lead(": compare the gates, or name a reference")
            return f"Two raters cannot show which is right{remedy}."
        if review.raters[lead.rater].kind != "expert":
            return ""
        if finding.kind == "slip":
            return f"Open {'that tube' if len(lead.samples) == 1 else 'those tubes'}."
        if finding.kind == "erratic":
            return "Agree on a rule for placing this gate, such as from the control."
        if evidence.pattern == "inverted":
            return "Check whether the gate is set to keep the events outside it."
        if finding.kind == "cells":
            return "Compare the gates."
        if not review.has_calls:
            return self._to_lead("Add the FCS files and gates to see why.")
        if not marker or evidence.lacks or evidence.adds:
            return "Compare the gates."
        move = "tighten" if evidence.pattern == "extra" else "widen"
        return f"To match {self._whom(lead)}, {move} the gate on its {_side(evidence, marker)}."

    def _compensation(self, finding: Finding) -> Sentences:
        review, channels = self.review, finding.channels
        row = {sample.id: at for at, sample in enumerate(review.samples)}
        markers = listed(self._marker(row[at[0][0]], name) for name, at in channels.items())
        samples = {sample for places in channels.values() for sample, _ in places}
        who, than = "The raters compensate", ""
        if finding.raters:
            who = f"{self._names(finding.raters)} compensate{'s' * (len(finding.raters) == 1)}"
            than = f" from {review.standard_name if review.reference else 'the others'}"
        # The samples are those of the first rater whom it names, who may not be the reader.
        alone = len(finding.raters) == 1 and not self.reader
        extent = f", on {counted(len(samples), 'sample')}" if alone else ""
        detail = ""
        if finding.causes:
            effect = self._headline([finding.causes[0].lead])
            detail = f"As a result, {effect} {self._also(finding.causes)}".strip()
        advice = "Agree on one spillover matrix before moving any gate."
        return Sentences(f"{who} {markers} differently{than}{extent}.", detail, advice, markers)

    # Names and values

    def _sides(self, symptom: Symptom, rows: np.ndarray) -> tuple[Floats, Floats]:
        """The rater's values on those samples, and the other side's."""
        values = self.results.value[rows, symptom.endpoint]
        if symptom.camps:
            low, high = symptom.camps[0], symptom.camps[-1]
            return median_defined(values[:, high]), median_defined(values[:, low])
        if symptom.other is not None:
            return values[:, symptom.rater], values[:, symptom.other]
        return values[:, symptom.rater], self.results.assigned[rows, symptom.endpoint]

    def _typical(self, symptom: Symptom) -> int:
        return int(symptom.samples[(len(symptom.samples) - 1) // 2])

    def _compared(self, symptom: Symptom) -> int:
        """On how many samples the symptom's raters have a value beside the standard's."""
        known = ~np.isnan(self.results.away[:, symptom.endpoint])
        own = known[:, list(symptom.who)].all(axis=1) if symptom.who else known.any(axis=1)
        return int(own.sum())

    def _whom(self, symptom: Symptom) -> str:
        if symptom.other is not None:
            return self._names([symptom.other])
        by_panel = self.results.by_panel[symptom.samples, symptom.endpoint].all()
        return "the panel" if by_panel else self.review.standard_name

    def _names(self, raters: Iterable[int]) -> str:
        named = [self.review.raters[at] for at in sorted(raters)]
        if not self.reader:
            return listed((rater.name for rater in named), most=6)
        names = [rater.name for rater in named if rater.id == self.reader]
        others = Counter(rater.kind for rater in named if rater.id != self.reader)
        for (kind, noun), one in zip(_NOUNS.items(), _SOMEONE, strict=True):
            if others[kind]:
                names.append(one if others[kind] == 1 else counted(others[kind], noun))
        return listed(names)

    def _to_lead(self, advice: str) -> str:
        return "" if self.reader else advice

    def _label(self, symptom: Symptom) -> str:
        return self.labels[self.review.endpoints[symptom.endpoint].id]

    def _sample(self, row: int) -> str:
        return self.review.sample_labels[self.review.samples[row].id]

    def _parent(self, symptom: Symptom) -> str:
        endpoint = self.review.endpoints[symptom.endpoint]
        line = self.results.ancestors[self.review.net_of.get(endpoint.id, endpoint).id]
        return self._base(self.results.position[line[0]] if line else ALL_EVENTS)

    def _base(self, of: int) -> str:
        return "all events" if of == ALL_EVENTS else self.labels[self.review.endpoints[of].id]

    def _marker(self, row: int, channel: str) -> str:
        if not channel or self.review.is_damaged(sample := self.review.samples[row].id):
            return channel
        header = self.review.events(sample).header
        return header.channels[header.index(channel)].marker or channel


def _example_row(leads: Sequence[Symptom], way: float, *, largest: bool) -> int:
    """A typical sample with a difference in that direction, shared by all the raters if one is."""
    first = leads[0]
    rows = first.samples[np.sign(first.away) == np.sign(way)]
    rows = rows if len(rows) else first.samples
    shown = [row for row in rows if all(row in lead.samples for lead in leads)] or list(rows)
    return int(shown[0 if largest else len(shown) // 2])


def _span(percents: Floats) -> str:
    ends = dict.fromkeys(f"{end:.3g}%" for end in (np.nanmin(percents), np.nanmax(percents)))
    return " to ".join(ends)


def _size(biases: Floats, *, up: bool, cells: str) -> str:
    """How far the values lie from the other side's, as in "12% to 18% fewer CD4+ cells than"."""
    # A bias is undefined against a value of 0, and says little against one next to 0.
    sizes = np.abs(np.nan_to_num(biases, nan=np.inf))
    low, high = sizes.min(), sizes.max()
    if high >= 9900:
        amount = "far" if low >= 1000 else f"at least {np.floor(low):.0f}%"
        return f"{amount} more {cells} than"
    if not up and low >= 99.5:
        return f"{'no' if low == 100 else 'next to no'} {cells}, unlike"
    if high >= 200:
        times = " to ".join(dict.fromkeys(f"{1 + end / 100:.1f}" for end in (low, high)))
        return f"{times} times as many {cells} as"
    ends = " to ".join(dict.fromkeys(f"{end:.0f}%" for end in (low, high)))
    return f"{ends} {'more' if up else 'fewer'} {cells} than"


def _cells_of(label: str) -> str:
    """As in "CD4+ cells". A name such as "Tcells" or "Lymphocytes" needs no noun."""
    return label if _PLURAL.search(label) else f"{label} cells"


def _side(evidence: GateEvidence, marker: str) -> str:
    return f"{'high' if evidence.high else 'low'}-{marker} side"


def _shape(evidence: GateEvidence, marker: str, sample: str) -> str:
    if marker:
        does = "takes in more" if evidence.pattern == "extra" else "leaves out"
        return f", which {does} cells on its {_side(evidence, marker)}"
    shape = _SHAPES.get(evidence.pattern)
    return f", {shape.format(sample=sample)}" if shape else ""

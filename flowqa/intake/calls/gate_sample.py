"""The per-sample task: every rater's calls on one sample, sharing its columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from flowqa.core import bits
from flowqa.core.bits import Bits
from flowqa.core.display import Display
from flowqa.core.errors import InputError
from flowqa.core.model import Call, Names
from flowqa.core.strategy import Strategy, axes_of, references_of
from flowqa.formats.tabular.contents import Label, Labels
from flowqa.formats.tabular.per_event import label_calls
from flowqa.formats.tabular.per_event.label_calls import Rows
from flowqa.gating.display import choose_display
from flowqa.gating.engine import Columns, evaluate_all
from flowqa.intake.choices import Notice
from flowqa.intake.read.parse_file import EventSource, Gated, Labelling
from flowqa.intake.samples.exported_rows import match_rows
from flowqa.runtime.parallel import Steps
from flowqa.store.calls import Packed, pack
from flowqa.store.files import Files, digest_of

_GATE_SECONDS = 2e-4
_GATED_EVENT_SECONDS = 3e-9
_MATCHED_EVENT_SECONDS = 5e-7
"""To find the events of an export or a copy among the sample's own, by their values."""


@dataclass(frozen=True)
class Work:
    """What one file says of one sample. With no `content`, its events are one population."""

    file: str
    content: Strategy | Labelling | tuple[Call, ...] | None
    source: EventSource | None = None
    """The events that it was made on, where those are not the sample's own file."""
    population: str = ""
    """Its name, where the file holds one population and does not name it."""
    absent: tuple[str, ...] = ()
    """The rater's classes that no event has here."""


GatingWork = tuple[Work, ...]
"""The work that makes up one gating."""


@dataclass(frozen=True)
class GatingTask:
    """What a worker needs to make all the gatings of one sample."""

    files: Files
    sample: EventSource
    jobs: tuple[GatingWork, ...]
    known: tuple[Names, ...]
    first_event: int | None
    shown: tuple[Strategy, ...] | None
    """The strategies from which to choose the display, where one is wanted."""

    @property
    def seconds(self) -> float:
        """Roughly how long it takes on one core."""
        events, total = self.sample.events or 0, 0.0
        for work in (work for job in self.jobs for work in job):
            if isinstance(work.content, Strategy):
                total += len(work.content.nodes) * (_GATE_SECONDS + events * _GATED_EVENT_SECONDS)
            if work.source and work.source.file != self.sample.file:
                total += events * _MATCHED_EVENT_SECONDS
        return total


@dataclass(frozen=True)
class GatingOutcome:
    """The id of one gating, None if it has no calls, and what to tell the user about it."""

    gating: str | None
    notices: tuple[Notice, ...]
    unfit: str
    """Why none of the gates could be evaluated, if so."""


def run(task: GatingTask) -> Steps[tuple[list[GatingOutcome], dict[str, Packed], Display | None]]:
    """Give each job's outcome, the gatings by id, and the sample's display if one was wanted."""
    sample = Opened(task.files, task.sample, task.first_event)
    sample.expect(work for job in task.jobs for work in job)
    outcomes, gatings = [], {}
    yield
    for job in task.jobs:
        calls: dict[Names, Call] = {}
        for work in job:
            try:
                made = sample.calls(work, task.known)
                if twice := next((call for call in made if call.path in calls), None):
                    raise InputError(
                        f'{work.file} and {job[0].file} both give "{"/".join(twice.path)}" for '
                        "one sample. Keep one, or put each rater's files in their own folder."
                    )
                calls |= {call.path: call for call in made}
            except InputError as error:
                sample.notices.append(Notice("failed", work.file, str(error)))
        yield
        gating = None
        if calls:
            packed = pack(list(calls.values()), task.files)
            gatings[gating := gating_id(packed)] = packed
        outcomes.append(GatingOutcome(gating, tuple(sample.notices), sample.unfit))
        sample.notices, sample.unfit = [], ""
        yield
    display = None
    if task.shown is not None:
        display = choose_display(sample.columns(task.sample).events.header, task.shown)
    return outcomes, gatings, display


def gating_id(packed: Packed) -> str:
    """Named by content, so that the same work sent twice is recognised."""
    return digest_of(msgspec.msgpack.encode(packed))[:24]


def stored_calls(gated: Gated, note: str = "") -> tuple[Call, ...]:
    """The calls that follow from stored counts alone; none where there are no counts.

    Only Booleans keep their gates, by which they are paired.
    """
    if not isinstance(gated.work, Strategy):
        return gated.work
    counts = {node.path: node.stored_count for node in gated.work.nodes}
    if all(count is None for count in counts.values()):
        return ()
    counts[()] = gated.hint.events if gated.hint else None
    return tuple(
        Call(
            node.path,
            node.stored_count,
            counts.get(node.path[:-1]),
            stored_count=node.stored_count,
            gate=node.gate if references_of(node.gate) and not axes_of(node.gate) else None,
            channels=tuple(dict.fromkeys(axis.channel for axis in axes_of(node.gate))),
            note="Not available: no count was saved." if node.stored_count is None else note,
        )
        for node in gated.work.nodes
    )


class Opened:
    """One sample, with whichever copies of it raters worked on."""

    def __init__(self, files: Files, main: EventSource, first_event: int | None) -> None:
        self._files, self._main, self._first_event = files, main, first_event
        self._columns: dict[tuple[str | None, int], Columns] = {}
        self._gated: dict[Columns, Iterator[list[Call]]] = {}
        self.notices: list[Notice] = []
        self.unfit = ""

    def columns(self, source: EventSource) -> Columns:
        """The source's events, opened once so that raters share compensated and scaled columns."""
        key = source.file, source.dataset
        if key not in self._columns:
            self._columns[key] = Columns(source.open(self._files))
        return self._columns[key]

    def expect(self, works: Iterable[Work]) -> None:
        """Gates are quicker to test together. `calls` must then get the works in this order."""
        strategies = defaultdict(list)
        for work in works:
            if isinstance(work.content, Strategy):
                strategies[self.columns(work.source or self._main)].append(work.content)
        self._gated = {columns: evaluate_all(own, columns) for columns, own in strategies.items()}

    def calls(self, work: Work, known: Sequence[Names]) -> Sequence[Call]:
        """The calls that the work makes on the sample; none if no gate can be evaluated on it."""
        if isinstance(work.content, tuple):
            return [_of_all(call, self._main.events) for call in work.content]
        if not isinstance(work.content, Strategy):
            return label_calls.to_calls(self.labels(work), self._main.events, known)
        calls = next(self._gated[self.columns(work.source or self._main)])
        if all(call.count is None for call in calls):
            self.unfit = calls[0].note if calls else ""
            return ()
        rows = self._rows(work)
        return calls if rows is None else list(_lifted(calls, rows, self._main.events or 0))

    def labels(self, work: Work) -> Labels:
        """The work's labels, with a row for each of the sample's events."""
        rows = self._rows(work)
        if isinstance(work.content, Labelling):
            labels = replace(work.content.open(self._files), file=work.file)
            if (own := work.content.source) and own.file == self._main.file:
                labels = replace(labels, numbers=None)  # Its rows are the sample's events.
            classes = labels.classes
            if labels.unnamed:
                classes = (replace(classes[0], text=work.population),)
            seen = classes[0].assessed if classes else None
            empty = (
                Label(text, bits.pack(np.zeros(labels.rows, bool)), seen) for text in work.absent
            )
            labels = replace(labels, classes=(*classes, *empty))
        else:
            rows = np.empty(0, np.intp) if rows is None else rows
            exported = Label(work.population, bits.full(len(rows)))
            labels = Labels(work.file, len(rows), (exported,), listed=True)
        assert self._main.events is not None
        return label_calls.place(
            labels, self._main.events, first_event=self._first_event, rows=rows
        )

    def _rows(self, work: Work) -> Rows | None:
        copy, name = work.source, self._main.name.name
        if copy is None or copy.file == self._main.file:
            return None
        matched = match_rows(
            copy.open(self._files), self.columns(self._main).events, self._main.axes
        )
        if matched is None:
            raise InputError(f"The events of {copy.name} are not among those of {name}.")
        if matched.missing or matched.ambiguous:
            text = (
                f"Of the events in {copy.name}, {matched.missing:,} are not in {name}, and "
                f"{matched.ambiguous:,} have the same values as another event there."
            )
            self.notices.append(Notice("note", work.file, text))
        return matched.rows


def _of_all(call: Call, events: int | None) -> Call:
    """A table of counts may leave out the total that its top populations are a part of."""
    bare = len(call.path) == 1 and call.parent_count is None and call.stored_percent is None
    return replace(call, parent_count=events) if bare else call


def _lifted(calls: Iterable[Call], rows: Rows, events: int) -> Iterator[Call]:
    """Calls made on a copy, as calls on the original: the events that it lacks are unassessed."""

    def spread(own: Bits) -> Bits:
        mask = np.zeros(events, np.bool_)
        mask[rows[(rows >= 0) & bits.unpack(own, len(rows))]] = True
        return bits.pack(mask)

    seen = spread(bits.full(len(rows)))
    assessed = None if bits.count(seen) == events else seen
    for call in calls:
        if call.inside is not None:
            inside = spread(call.inside)
            call = replace(call, inside=inside, assessed=assessed, count=bits.count(inside))
        yield call

"""Populations that FlowJo's plug-ins make: gates on values that are kept beside the FCS file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from msgspec import structs

from flowqa.core.events import Channel, Events, Rows, Values
from flowqa.core.model import Call
from flowqa.core.strategy import (
    Names,
    Node,
    PlugInParameter,
    Strategy,
    Unsupported,
    axes_of,
    references_of,
)
from flowqa.gating.columns import Columns

Done = dict[Names, Call]
_CLEANER = re.compile(r"flow\W?(ai|clean|cut)|peaco\W?qc", re.IGNORECASE)
_REJECTED = re.compile(r"bad|fail|removed|low\W?q", re.IGNORECASE)


def file_name(parameter: PlugInParameter) -> str:
    """The name of the plug-in's CSV file, without its folders."""
    return re.split(r"[/\\]", unquote(parameter.file))[-1]


class PlugIns:
    """What one strategy's plug-ins add to one sample. Without plug-ins, it changes nothing.

    A cleaning step whose values were not sent passes all events on to the gates below it. It is
    itself not available, and those gates say that they were counted without it.
    """

    def __init__(self, strategy: Strategy, sample: Columns) -> None:
        self._sample = self._extended = sample
        self._causes: dict[str, str] = {}
        self._skipped: dict[Names, tuple[Call, int | None]] = {}
        """For each cleaning step that is passed over: its call, and how many events it removed."""
        self._parameters = {
            one.name: one for one in strategy.plug_ins if one.name not in sample.events.header.names
        }
        sent = {}
        for name, parameter in self._parameters.items():
            made = f'it is made by the plug-in "{name}", whose file {file_name(parameter)}'
            if not parameter.values:
                self._causes[name] = f"{made} was not sent with the workspace"
            elif (rows := Path(parameter.values).stat().st_size // 4) != len(sample):
                self._causes[name] = f"{made} has {rows:,} rows for {len(sample):,} events"
            else:
                sent[name] = np.fromfile(parameter.values, "<f4")
        if sent:
            self._extended = Columns(_WithColumns(sample.events, sent))

    def call(self, node: Node, done: Done, evaluate: Callable[[Node, Columns, Done], Call]) -> Call:
        """The node's call as the gates below it see it. `evaluate` makes an ordinary gate's."""
        if not self._parameters:
            return evaluate(node, self._sample, done)
        used = [axis.channel for axis in axes_of(node.gate) if axis.channel in self._parameters]
        if skipped := self._skipped.keys() & references_of(node.gate):
            cause = f'it needs "{"/".join(min(skipped))}", which could not be evaluated'
            node = Node(node.path, Unsupported(cause), node.stored_count)
        if not used:
            return evaluate(node, self._sample, done)
        cause = next((self._causes[name] for name in used if name in self._causes), "")
        if not cause:
            made = evaluate(node, self._extended, done)
            gate = Unsupported(f'it is made by the plug-in "{used[0]}"')
            channels = tuple(name for name in made.channels if name not in used)
            return replace(made, gate=gate, channels=channels)
        made = evaluate(Node(node.path, Unsupported(cause), node.stored_count), self._sample, done)
        parent, parameter = done.get(node.path[:-1]), self._parameters[used[0]]
        cleans = _CLEANER.search(f"{node.path[-1]} {parameter.name} {file_name(parameter)}")
        if not (parent and parent.count is not None and cleans) or _REJECTED.search(node.path[-1]):
            return made
        removed = None if node.stored_count is None else parent.count - node.stored_count
        self._skipped[node.path] = made, removed
        return parent

    def reported(self, path: Names, call: Call) -> Call:
        """The call to keep for the population at `path`, given what `call` returned for it."""
        if path in self._skipped:
            return self._skipped[path][0]
        steps = sorted(step for step in self._skipped if step == path[: len(step)])
        if not steps or call.count is None:
            return call
        note = (
            f'Approximate: counted without the cleaning step "{steps[-1][-1]}", '
            "whose file was not sent or does not fit."
        )
        # FlowJo counted after cleaning. Its count is at odds with this one only if they differ by
        # more than cleaning can explain, and is kept then, so that the call is held back.
        removed, stored = self._skipped[steps[-1]][1], call.stored_count
        if stored is not None and removed is not None and 0 <= call.count - stored <= removed:
            return replace(call, stored_count=None, note=f"{note} FlowJo counted {stored:,}.")
        return replace(call, note=note)


class _WithColumns(Events):
    """A sample's events with further channels after its own."""

    def __init__(self, events: Events, columns: dict[str, Values]) -> None:
        channels = (*events.header.channels, *map(Channel, columns))
        super().__init__(structs.replace(events.header, channels=channels), events.data)
        self._events, self._columns = events, columns

    def take(self, rows: Rows) -> Events:
        columns = {name: column[rows] for name, column in self._columns.items()}
        return _WithColumns(self._events.take(rows), columns)

    def decode(self, indices: Sequence[int]) -> Values:
        names = [self.header.channels[index].name for index in indices]
        return np.array(
            [self._columns[n] if n in self._columns else self._events.column(n) for n in names]
        )

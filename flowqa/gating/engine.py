"""The one gating engine: a strategy and a sample's events give a call for each population."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce

import numpy as np

from flowqa.core import bits
from flowqa.core.bits import Bits, Mask
from flowqa.core.errors import Unavailable
from flowqa.core.model import Call
from flowqa.core.strategy import (
    Boolean,
    Gate,
    Names,
    Node,
    Reference,
    Strategy,
    Unsupported,
    axes_of,
    references_of,
)
from flowqa.gating import plug_ins, shapes, time_units
from flowqa.gating.columns import Columns, Subset

__all__ = ["Columns", "evaluate", "evaluate_all", "inside"]

TOGETHER = 8
"""How many strategies share their look-ups."""
SPARSE = 8
"""A parent with under one in this many events is cheaper to test row by row than in full."""


def evaluate(strategy: Strategy, sample: Columns) -> list[Call]:
    """Gate a sample, giving a call for each node of the strategy, in order.

    A population that cannot be evaluated has no count, and a note that says why.
    """
    return next(evaluate_all([strategy], sample))


def evaluate_all(strategies: Sequence[Strategy], sample: Columns) -> Iterator[list[Call]]:
    """`evaluate` for several strategies, which is quicker where they gate the same channels."""
    for start in range(0, len(strategies), TOGETHER):
        batch, gates = strategies[start : start + TOGETHER], []
        for node in (node for strategy in batch for node in strategy.nodes):
            with suppress(Unavailable):
                gates.append(sample.binder.gate(node.gate))
        sample.expect(axis for gate in gates for axis in axes_of(gate))
        known = shapes.on_grids(gates, sample)
        yield from (_calls(strategy, sample, known) for strategy in batch)


def _calls(strategy: Strategy, sample: Columns, known: dict[Gate, Bits]) -> list[Call]:
    done: dict[Names, Call] = {(): Call((), len(sample), None, bits.full(len(sample)))}
    added = plug_ins.PlugIns(strategy, sample)
    ordinary = partial(_call, known)
    for node in _in_order(strategy):
        done[node.path] = added.call(node, done, ordinary)
    circular = "Not available: it depends on itself."
    return [
        added.reported(node.path, done[node.path])
        if node.path in done
        else Call(node.path, None, None, gate=node.gate, note=circular)
        for node in strategy.nodes
    ]


def inside(gate: Gate, sample: Columns, rows: Subset = None) -> Mask:
    """Whether each event (or each of `rows`) passes one gate, whatever its parent.

    Raises Unavailable for a gate that refers to other populations or to missing channels.
    """
    return _passes(sample.binder.gate(gate), sample, rows)


def _in_order(strategy: Strategy) -> Iterator[Node]:
    """Each node after its parent and the nodes that it refers to, leaving out cycles."""
    pending = {node.path for node in strategy.nodes}
    waiting = defaultdict(list)
    stack = list(reversed(strategy.nodes))
    while stack:
        node = stack.pop()
        if needed := pending.intersection([node.path[:-1], *references_of(node.gate)]):
            waiting[needed.pop()].append(node)
        else:
            yield node
            pending.discard(node.path)
            stack += waiting.pop(node.path, ())


def _call(known: dict[Gate, Bits], node: Node, sample: Columns, done: dict[Names, Call]) -> Call:
    """Evaluate one node. `done` has the calls so far, and `known` the gates already tested."""
    gate, stored = node.gate, node.stored_count
    members = count = parent_count = None
    channels: list[str] = []
    note = ""
    try:
        parent = _population(node.path[:-1], done)
        parent_count = done[node.path[:-1]].count or 0
        gate, time_doubt = time_units.settled(gate, sample)
        gate = sample.binder.gate(gate)
        members = (
            known[gate] & parent
            if gate in known
            else _within(gate, parent, parent_count, sample, done)
        )
        count = bits.count(members)
        for other in node.alternatives:
            if stored is None or count == stored:
                break
            with suppress(Unavailable):
                other = sample.binder.gate(other)
                tried = _within(other, parent, parent_count, sample, done)
                if _settles(stored, count, bits.count(tried)):
                    gate, members, count = other, tried, bits.count(tried)
        for axis in axes_of(gate):
            channels += [axis.channel, *([axis.ratio.denominator.channel] if axis.ratio else [])]
        if (doubt := node.doubt or time_doubt) and count != stored:
            note = f"Approximate: {doubt}."
    except Unavailable as error:
        note = f"Not available: {error}."
    return Call(
        node.path,
        count,
        parent_count,
        members,
        stored_count=stored,
        gate=gate,
        channels=tuple(dict.fromkeys(channels)),
        note=note,
    )


def _settles(stored: int, first: int, other: int) -> bool:
    """Whether a stored count shows that the other reading is the right one."""
    if not stored:  # A stale 0 is no reason to read a gate so that it comes out empty.
        return not other and first <= 2
    return other == stored or 5 * abs(other - stored) <= 0.05 * stored < abs(first - stored)


def _population(path: Names, done: dict[Names, Call]) -> Bits:
    members = done[path].inside if path in done else None
    if members is None:
        raise _needs(path)
    return members


def _needs(path: Names) -> Unavailable:
    return Unavailable(f'it needs "{"/".join(path)}", which could not be evaluated')


def _within(gate: Gate, parent: Bits, size: int, sample: Columns, done: dict[Names, Call]) -> Bits:
    """The parent's events that pass a bound gate. `size` is the parent's count."""
    if isinstance(gate, Reference | Boolean):
        if isinstance(gate, Reference):
            members = _population(gate.path, done)
        else:
            join = np.bitwise_and if gate.operator == "and" else np.bitwise_or
            members = reduce(
                join, (_within(one, parent, size, sample, done) for one in gate.inputs)
            )
        return parent & ~members if gate.inverted else parent & members
    if size * SPARSE >= len(sample):
        return bits.pack(_passes(gate, sample, None)) & parent
    rows = sample.cached(parent.tobytes(), lambda: bits.rows(parent))
    mask = np.zeros(len(sample), np.bool_)
    mask[rows] = _passes(gate, sample, rows)
    return bits.pack(mask)


def _passes(gate: Gate, sample: Columns, rows: Subset) -> Mask:
    if isinstance(gate, Unsupported):
        raise Unavailable(gate.reason)
    if isinstance(gate, Reference):
        raise _needs(gate.path)
    if isinstance(gate, Boolean):
        join = np.logical_and if gate.operator == "and" else np.logical_or
        mask = reduce(join, (_passes(part, sample, rows) for part in gate.inputs))
    else:
        mask = shapes.contains(gate, sample, rows)
    return ~mask if gate.inverted else mask

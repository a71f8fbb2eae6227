"""Calls in the database. A gating is one rater's calls on one sample, written once under an id."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from flowqa.core import cache
from flowqa.core.model import Call, Names
from flowqa.core.strategy import Axis, Gate, axes_of
from flowqa.store import bitsets, codec
from flowqa.store.database import Cursor, Database
from flowqa.store.files import Files

CallRef = tuple[str, int]
"""A gating's id, and a call's position in it."""
_INFO_BYTES = 700
_NEAR_ROWS = 256
_INSERT_ROWS = 1024
"""DuckDB holds a statement's blobs in memory, and fails past its limit."""
_GATE: msgspec.json.Decoder[Gate | None] = msgspec.json.Decoder(Gate | None)


class CallInfo(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A `Call` without its bitsets and gate: cheap to list for a whole run."""

    path: Names
    count: int | None
    parent_count: int | None
    stored_count: int | None
    stored_percent: float | None
    channels: tuple[str, ...]
    note: str
    has_bits: bool
    has_gate: bool
    partial: bool
    """Whether some events are unassessed."""
    compensation: int = 0
    """`fingerprint` of the gate's axes, to compare matrices without decoding every gate."""


def fingerprint(axes: Iterable[Axis]) -> int:
    """A number that is equal for two lists of axes with the same compensations."""
    return zlib.crc32(msgspec.msgpack.encode([axis.compensation for axis in axes]))


@dataclass(frozen=True)
class Packed:
    """A gating ready for its row in the database. Workers make these."""

    infos: tuple[CallInfo, ...]
    gates: bytes
    bitsets: str | None
    """The digest of their file, which is stored already."""


def pack(calls: Sequence[Call], files: Files) -> Packed:
    """Write the calls' bitsets to `files`, and give the rest as a row for the database."""

    def number(value: int | None) -> int | None:
        return None if value is None else int(value)

    return Packed(
        tuple(
            CallInfo(
                call.path,
                number(call.count),
                number(call.parent_count),
                number(call.stored_count),
                None if call.stored_percent is None else float(call.stored_percent),
                call.channels,
                call.note,
                has_bits=call.inside is not None,
                has_gate=call.gate is not None,
                partial=call.assessed is not None,
                compensation=fingerprint(axes_of(call.gate)),
            )
            for call in calls
        ),
        codec.encode([call.gate for call in calls]),
        bitsets.write(files, calls),
    )


def _infos(blob: bytes) -> tuple[CallInfo, ...]:
    """The calls in a row of the database. Each step of an import and each revision reads them."""
    infos: tuple[CallInfo, ...] | None = cache.get((CallInfo, blob))
    if infos is None:
        _keep_infos(blob, infos := codec.decode(blob, tuple[CallInfo, ...]))
    return infos


def _keep_infos(blob: bytes, infos: tuple[CallInfo, ...]) -> None:
    cache.put((CallInfo, blob), infos, len(blob) + _INFO_BYTES * len(infos))


def bitset_files(cursor: Cursor, ids: Iterable[str]) -> dict[str, str | None]:
    """Those of the gatings that are stored, each with the digest of its bitsets."""
    return dict(_select(cursor, "id, bitsets", ids))


def _select(cursor: Cursor, columns: str, ids: Iterable[str]) -> list[tuple]:
    return cursor.execute(
        f"SELECT {columns} FROM gatings WHERE id IN (FROM unnest(string_split(?, ',')))",
        [",".join(set(ids))],
    ).fetchall()


def fetch(cursor: Cursor, table: str, columns: str, rowids: Iterable[int]) -> dict[int, tuple]:
    """Rows by rowid. Any filter but a range of them makes DuckDB read every blob in the column."""
    wanted = np.unique(np.fromiter(rowids, np.int64))
    by_rowid: dict[int, tuple] = {}
    for near in np.split(wanted, np.flatnonzero(np.diff(wanted) > _NEAR_ROWS) + 1):
        if len(near):
            rows = cursor.execute(
                f"SELECT rowid, {columns} FROM {table} WHERE rowid BETWEEN {near[0]} "
                f"AND {near[-1]} AND rowid IN ({','.join(map(str, near.tolist()))})"
            )
            by_rowid |= {row[0]: row[1:] for row in rows.fetchall()}
    return by_rowid


class Calls:
    """Stores gatings and reads them back, each part alone: counts, gates or bitsets."""

    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    def put(self, gatings: Mapping[str, Sequence[Call] | Packed]) -> None:
        """Store gatings under the given ids. One that is already stored is kept as it is."""
        rows = []
        for key, given in gatings.items():
            packed = given if isinstance(given, Packed) else pack(given, self._files)
            blob = codec.encode(packed.infos)
            _keep_infos(blob, packed.infos)
            rows.append((key, blob, packed.gates, packed.bitsets))
        self._files.note_held(gatings)
        self._files.flush(digest for *_, digest in rows if digest)
        with self._database.write() as cursor:
            known = self._renew(cursor, gatings)
            new = [row for row in rows if row[0] not in known]
            for start in range(0, len(new), _INSERT_ROWS):
                columns = list(zip(*new[start : start + _INSERT_ROWS], strict=True))
                cursor.register("incoming", pa.table(columns, ["id", "calls", "gates", "bitsets"]))
                cursor.execute(
                    f"INSERT INTO gatings BY NAME SELECT *, {codec.NOW} AS time FROM incoming"
                )
                cursor.unregister("incoming")

    def packed(self, ids: Sequence[str]) -> list[Packed]:
        """Gatings exactly as they are stored."""
        with self._database.read() as cursor:
            infos, gates = self.infos(ids), self._column("gates", ids)
            files = bitset_files(cursor, ids)
        return [Packed(infos[key], gates[key], files[key]) for key in ids]

    def infos(self, ids: Iterable[str]) -> dict[str, tuple[CallInfo, ...]]:
        """Each stored gating's calls, in order."""
        blobs = self._column("calls", ids)
        return {key: _infos(blob) for key, blob in blobs.items()}

    def gates(self, refs: Sequence[CallRef]) -> list[Gate | None]:
        """Each call's gate. The rest of its gating's gates are not decoded."""
        blobs = self._column("gates", (gating for gating, _ in refs))
        texts = {key: codec.decode(blob, list[msgspec.Raw]) for key, blob in blobs.items()}
        return [_GATE.decode(texts[gating][position]) for gating, position in refs]

    def bits(self, refs: Sequence[CallRef]) -> list[bitsets.Sets]:
        """Each call's events, read-only. All of them must have bits."""
        return list(bitsets.read(self.places(refs)))

    def places(self, refs: Sequence[CallRef]) -> list[bitsets.Place]:
        """Where each call's events lie. Raises `Damaged` unless those files are sound."""
        digests = {key: cache.get((self._database.path, key)) for key in {key for key, _ in refs}}
        if unknown := [key for key, digest in digests.items() if not digest]:
            with self._database.read() as cursor:
                digests |= bitset_files(cursor, unknown)
        paths = {
            key: self._files.path(digest, bitsets.WHAT) for key, digest in digests.items() if digest
        }
        return [(paths[gating], position) for gating, position in refs]

    def _renew(self, cursor: Cursor, ids: Iterable[str]) -> set[str]:
        """Which of these gatings are stored. They count as new again, so no sweep takes them."""
        stored = dict(_select(cursor, "rowid, id", ids))
        if stored:
            rowids = ",".join(map(str, stored))
            cursor.execute(f"UPDATE gatings SET time = {codec.NOW} WHERE rowid IN ({rowids})")
        return set(stored.values())

    def _column(self, column: str, ids: Iterable[str]) -> dict[str, bytes]:
        with self._database.read() as cursor:
            rows = _select(cursor, "rowid, id, bitsets", ids)
            blobs = fetch(cursor, "gatings", column, (rowid for rowid, _, _ in rows))
        # Looking up a few gatings scans them all, which `places` would do for every sample.
        for _, key, digest in rows:
            cache.put((self._database.path, key), digest, 200)
        return {key: blobs[rowid][0] for rowid, key, _ in rows}

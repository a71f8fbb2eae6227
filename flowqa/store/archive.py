"""The ZIP file that holds a backup or a moved run: a label, stored files, and further parts."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import msgspec

from flowqa import limits
from flowqa.errors import InputError, StoreError
from flowqa.model import new_id
from flowqa.store import Store, schema

_LABEL = "flowqa.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, msgspec.DecodeError)


class _Label(msgspec.Struct):
    holds: str
    format: int


@contextmanager
def writing(out: Path, holds: str) -> Iterator[ZipFile]:
    """The file appears whole or not at all, readable by its owner alone."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file to write.")
    draft = out.with_name(f"{out.name}.{new_id()}.draft")
    try:
        draft.touch(mode=0o600)
        with draft.open("wb") as stream:
            with ZipFile(stream, "w", strict_timestamps=False) as archive:
                archive.writestr(_LABEL, msgspec.json.encode(_Label(holds, len(schema.STEPS))))
                yield archive
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(out)
    except OSError as error:
        raise StoreError(
            f"{out} could not be written: {error.strerror}. Check its folder, and the disk's space."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(source: Path, holds: str, name: str | None = None) -> Iterator[ZipFile]:
    """Open a file that `writing` made. Any damage found while it is open becomes a message."""
    name = name or source.name
    try:
        with ZipFile(source) as archive:
            # FlowQA neither compresses nor encrypts, so no member can outgrow the file.
            members = archive.infolist()
            if any(member.compress_type or member.flag_bits & 1 for member in members):
                raise zipfile.BadZipFile
            if sum(member.file_size for member in members) > source.stat().st_size:
                raise zipfile.BadZipFile
            limits.check(len(members), 2 * limits.FILES_PER_IMPORT, f"parts in {name}")
            label = msgspec.json.decode(archive.read(_LABEL), type=_Label)
            if label.holds != holds:
                raise InputError(f"{name} holds a FlowQA {label.holds}, not a {holds}.")
            if label.format > len(schema.STEPS):
                raise StoreError(f"{name} is from a newer FlowQA. Upgrade FlowQA to read it.")
            yield archive
    except (*_DAMAGE, NotImplementedError, UnicodeError) as error:
        raise InputError(
            f"{name} is damaged, or is not a FlowQA {holds}. Copy it again from its source."
        ) from error


def add_files(archive: ZipFile, store: Store, digests: Iterable[str]) -> None:
    for digest in sorted(digests):
        if not (path := store.files.path(digest)).exists():
            raise StoreError(f"The stored file {path} is missing. Restore it from a backup.")
        archive.write(path, f"files/{digest}")


def take_files(archive: ZipFile, store: Store, digests: Iterable[str]) -> None:
    """Members' names never become paths: each file is stored under the hash of its bytes."""
    for digest in (taken := sorted(digests)):
        with archive.open(f"files/{digest}") as stream:
            if store.files.put(stream) != digest:
                raise zipfile.BadZipFile
    store.files.flush(taken)

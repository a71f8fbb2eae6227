"""The store's plain files, each named by its hash: uploads, bitsets, models and results."""

import filecmp
import hashlib
import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from flowqa.core.errors import Damaged, StoreError
from flowqa.core.model import new_id
from flowqa.store.checksums import Checksums
from flowqa.store.holds import Holds

_DIGEST = re.compile("[0-9a-f]{64}")
_CHUNK = 2**20
_FLUSHES_AT_ONCE = 8


def digest_of(data: bytes) -> str:
    """The SHA-256 of the bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def damaged(what: str) -> Damaged:
    """The error for a stored file that cannot be used. A link's holder may see it: no paths."""
    return Damaged(
        f"The stored file with {what} is missing or damaged, so nothing is worked out from it. "
        'Importing the original again mends it. The command "flowqa check" lists all such files.'
    )


def is_writable(path: Path) -> bool:
    """Whether this account may change the file or folder, or else create it."""
    return os.access(path, os.W_OK) or not path.exists()


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A path to write to and then rename; nothing is left there if that fails."""
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{new_id()}.draft"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Files:
    """Files named by their SHA-256. They never change once written. Workers may use this."""

    folder: Path
    hold: str | None = field(default=None, compare=False)
    """The hold that lists each file put here, if any: see `Store.holding`."""

    @cached_property
    def checksums(self) -> Checksums:
        """What hashing each of these files last showed."""
        return Checksums(self.folder)

    @cached_property
    def holds(self) -> Holds:
        """The lists of files that must not be erased."""
        return Holds(self.folder.with_name("holds"))

    def path(self, digest: str, what: str = "data") -> Path:
        """The file to read. Raises `Damaged` unless it is there and has that digest.

        `what` says for the message what the file holds, such as "the events of tube_01.fcs".
        """
        path = self.location(digest)
        try:
            if self.checksums.is_sound(path):
                return path
        except OSError as error:
            raise StoreError(
                f"The stored file with {what} cannot be read: {error.strerror}. "
                "Check the store's disk and permissions."
            ) from error
        raise damaged(what)

    def location(self, digest: str) -> Path:
        """Where the file belongs, whether or not it is there and sound."""
        if not _DIGEST.fullmatch(digest):
            raise StoreError(f"{digest!r} does not name a stored file.")
        return self.folder / digest

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for the time being: in the store, where leftovers are swept, if it allows."""
        parent = self.folder.with_name("scratch") if is_writable(self.folder.parent) else None
        if parent:
            parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def note_held(self, items: Iterable[str]) -> None:
        """Add digests or gating ids to `hold`, if there is one."""
        if self.hold:
            with _writing():
                self.holds.add(self.hold, items)

    def put(self, source: Path | bytes | IO[bytes]) -> str:
        """Copy a file in, hashing it on the way, and give its digest. It mends a damaged copy."""
        if isinstance(source, Path):
            with source.open("rb") as stream:
                return self.put(stream)
        if isinstance(source, bytes):
            return self.put(io.BytesIO(source))
        with _writing(), draft_in(self.folder) as draft:
            hashed = hashlib.sha256()
            with draft.open("wb") as out:
                while chunk := source.read(_CHUNK):
                    hashed.update(chunk)
                    out.write(chunk)
            return self._keep(draft, hashed.hexdigest())

    def move_in(self, path: Path) -> str:
        """Store a file that lies in `scratch` by moving it, and give its digest."""
        with _writing():
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            self.folder.mkdir(exist_ok=True)
            return self._keep(path, digest)

    def _keep(self, draft: Path, digest: str) -> str:
        """Put a draft in its place, unless the same bytes are there already."""
        target = self.location(digest)
        self.note_held([digest])
        present = target.exists()
        if present and filecmp.cmp(draft, target, shallow=False):
            target.touch()  # Unreferenced files are swept by age.
        else:
            if present:
                self.checksums.is_sound(target, afresh=True)  # So that caches learn of the damage.
            try:
                draft.replace(target)
            except PermissionError:
                # Windows refuses where another worker has just stored the same bytes.
                if not filecmp.cmp(draft, target, shallow=False):
                    raise
        self.checksums.note_written(target)
        return digest

    def flush(self, digests: Iterable[str]) -> None:
        """Wait until those files are on the disk, as they must be before the database names them.

        Several wait at once, so that the disk can serve them together.
        """
        paths = [self.location(digest) for digest in digests]
        shares = [paths[at::_FLUSHES_AT_ONCE] for at in range(_FLUSHES_AT_ONCE)]
        with _writing(), ThreadPoolExecutor(_FLUSHES_AT_ONCE) as threads:
            list(threads.map(_flush, filter(None, shares)))


def _flush(paths: Iterable[Path]) -> None:
    for path in paths:
        # Publishing refuses a file that has gone. Windows flushes only what is open for writing.
        with suppress(FileNotFoundError), path.open("r+b", buffering=0) as file:
            os.fsync(file.fileno())


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"A file could not be copied into the store: {error.strerror or error}. "
            "Stored runs are unchanged. Check the store's disk for space and permissions."
        ) from error

"""The store's plain files: uploads named by content hash, and caches. Workers may use both."""

import filecmp
import hashlib
import io
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from flowqa.errors import StoreError
from flowqa.model import new_id

_CHUNK = 2**20
_FLUSHES_AT_ONCE = 8


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """A path to write to and then rename; nothing is left there if that fails."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{new_id()}.draft"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Files:
    """Files named by their SHA-256. They never change once written."""

    folder: Path

    def path(self, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise StoreError(f"{digest!r} does not name a stored file.")
        return self.folder / digest

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder inside the store for the time being. What a kill leaves there is swept."""
        parent = self.folder.with_name("scratch")
        parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def put(self, source: Path | bytes | IO[bytes]) -> str:
        """Copy a file in, hashing it on the way, and give its digest."""
        if isinstance(source, Path):
            with source.open("rb") as stream:
                return self.put(stream)
        if isinstance(source, bytes):
            return self.put(io.BytesIO(source))
        with _writing(), _draft(self.folder) as draft:
            hashed = hashlib.sha256()
            with draft.open("wb") as out:
                while chunk := source.read(_CHUNK):
                    hashed.update(chunk)
                    out.write(chunk)
            return self._keep(draft, hashed.hexdigest())

    def move_in(self, path: Path) -> str:
        """The same for a file in `scratch`, without the copy."""
        with _writing():
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            self.folder.mkdir(exist_ok=True)
            return self._keep(path, digest)

    def _keep(self, draft: Path, digest: str) -> str:
        target = self.path(digest)
        # A power cut can spoil a file that was never flushed, so its name is no proof.
        if target.exists() and filecmp.cmp(draft, target, shallow=False):
            target.touch()  # Unreferenced files are swept by age.
            return digest
        try:
            draft.replace(target)
        except PermissionError:
            # Windows refuses where another worker has just stored the same bytes.
            if not filecmp.cmp(draft, target, shallow=False):
                raise
        return digest

    def flush(self, digests: Iterable[str]) -> None:
        """Wait until those files are on the disk, as they must be before the database names them.

        Several wait at once, so that the disk can serve them together.
        """
        with _writing(), ThreadPoolExecutor(_FLUSHES_AT_ONCE) as threads:
            list(threads.map(_flush, map(self.path, digests)))


def _flush(path: Path) -> None:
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


@dataclass(frozen=True)
class Cache:
    """One run's results that can be rebuilt. A missing, damaged or unwritable entry is a miss."""

    folder: Path

    def _path(self, key: str) -> Path:
        return self.folder / digest_of(key.encode())[:32]

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> bytes | None:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        data = stored[4:]
        return data if data and zlib.crc32(data).to_bytes(4) == stored[:4] else None

    def put(self, key: str, data: bytes) -> None:
        with suppress(OSError), _draft(self.folder) as draft:
            draft.write_bytes(zlib.crc32(data).to_bytes(4) + data)
            draft.replace(self._path(key))

"""Whether a stored file still has the bytes that its name promises, without hashing it at each use.

A file that was hashed and found sound is trusted while its size, times and inode stay the same,
and until the end of the week, since a failing disk changes bytes and nothing else. `checked/` keeps
these verdicts between processes, and `damaged/` the contrary ones.
"""

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from flowqa.core import cache

_TRUSTED_SECONDS = 7 * 24 * 3600
_SMALL_BYTES = 2**16
"""Below this, hashing a file costs no more than keeping a verdict on it."""
_MISSING = "missing"


@dataclass(frozen=True)
class Checksums:
    """The verdicts on the files of one store. Workers may use them; none needs to be kept."""

    files: Path
    """The folder of files that are named by their SHA-256."""

    def is_sound(self, path: Path, *, afresh: bool = False) -> bool:
        """Whether the file is there and whole. `afresh` hashes it whatever was found before.

        Raises `OSError` where the file is there and cannot be read.
        """
        digest, state = path.name, _state(path)
        if not afresh:
            if self._found_damaged(digest, state):
                return False
            if cache.get((self.files, digest)) == _this_week(state):
                return True
            if _is_large(state) and _read(self._checked / digest) == _this_week(state):
                return True
        if state != _MISSING and digest == _hash(path):
            self._note_sound(digest, state)
            return True
        cache.discard([(self.files, digest)])
        with suppress(OSError):
            (self._checked / digest).unlink()
        _write(self._damaged / digest, state)
        return False

    def note_written(self, path: Path) -> None:
        """Trust a file whose bytes were hashed as they were written."""
        self._note_sound(path.name, _state(path))

    def damage_key(self) -> str:
        """Text that changes whenever a file is found damaged, and whenever such a file changes.

        As part of every cache's key, it drops what was worked out before the damage was noticed.
        """
        if not self._damaged.is_dir():
            return ""
        marks = sorted(self._damaged.iterdir())
        return " ".join(f"{_read(mark)} {_state(self.files / mark.name)}" for mark in marks)

    def forget(self, digest: str) -> None:
        """Remove the verdicts on a file that was erased."""
        for folder in (self._checked, self._damaged):
            with suppress(OSError):
                (folder / digest).unlink()

    def _found_damaged(self, digest: str, state: str) -> bool:
        """Whether any process has found the file damaged as it now stands."""
        return os.access(self._damaged, os.F_OK) and _read(self._damaged / digest) == state

    def _note_sound(self, digest: str, state: str) -> None:
        if self._found_damaged(digest, state):  # The disk gave other bytes only for a while.
            _write(self._damaged / digest, "sound again")
        # For small files and read-only stores, which have no verdict on the disk.
        cache.put((self.files, digest), _this_week(state), 300)
        if _is_large(state):
            _write(self._checked / digest, _this_week(state))

    @cached_property
    def _checked(self) -> Path:
        return self.files.with_name("checked")

    @cached_property
    def _damaged(self) -> Path:
        return self.files.with_name("damaged")


def _state(path: Path) -> str:
    """Changes whenever the file is written to or replaced. It starts with the size."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return _MISSING
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _is_large(state: str) -> bool:
    return state != _MISSING and int(state.split()[0]) >= _SMALL_BYTES


def _this_week(state: str) -> str:
    return f"{state} {time.time() // _TRUSTED_SECONDS}"


def _hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read(verdict: Path) -> str:
    try:
        return verdict.read_text("ascii", "replace")
    except OSError:
        return ""


def _write(verdict: Path, text: str) -> None:
    with suppress(OSError):
        verdict.parent.mkdir(exist_ok=True)
        verdict.write_bytes(text.encode())

"""Lists, kept outside the database, of the files and gatings that must not be erased.

An import that is not yet saved has one, since no revision names its files. Each run has one too, so
that a database which was replaced by an older copy cannot make a later run's files look abandoned.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PENDING = "pending-"
"""Starts the name of an unsaved import's hold. Any other is named by its run's id."""


@dataclass(frozen=True)
class Holds:
    """Each hold is a text file with a file's digest or a gating's id on each line."""

    folder: Path

    def add(self, hold: str, items: Iterable[str]) -> None:
        """Append to a hold, or start it. Several workers may do so at once."""
        if not self.folder.is_dir():
            self.folder.mkdir(exist_ok=True)
        with (self.folder / hold).open("ab", buffering=0) as stream:
            stream.write("".join(f"{item}\n" for item in items).encode())

    def include(self, hold: str, items: set[str]) -> None:
        """Add those that the hold lacks. It is only a second guard, so a full disk is no error."""
        with suppress(OSError):
            self.add(hold, items - self.read(hold))

    def read(self, hold: str) -> set[str]:
        """What the hold lists; nothing where there is no such hold."""
        try:
            return set((self.folder / hold).read_text("utf-8", "replace").splitlines())
        except FileNotFoundError:
            return set()

    def names(self) -> list[str]:
        """The name of every hold."""
        return sorted(path.name for path in self.folder.glob("*"))

    def held(self) -> set[str]:
        """All that any hold lists."""
        return set().union(*map(self.read, self.names()))

    def end(self, hold: str) -> None:
        """Remove a hold, if there is one. What it listed may then be erased."""
        (self.folder / hold).unlink(missing_ok=True)

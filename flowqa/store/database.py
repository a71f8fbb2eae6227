"""The DuckDB file, shared between threads and between processes.

Only one process can hold the file, so each holds it while it works and lets go when it is idle or
another is waiting. That is how the command line works while the dashboard runs.
A store that cannot be written is read through a private copy, which can be migrated.
"""

import atexit
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from flowqa.core.errors import Damaged, StoreError
from flowqa.store import schema
from flowqa.store.files import is_writable

Cursor = duckdb.DuckDBPyConnection

FILE_NAME = "flowqa.duckdb"
WAIT_SECONDS = 600
_IDLE_SECONDS = 0.5
_POLL_SECONDS = 0.05
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "160MB",
    "threads": 1,
}
_SIGNS_OF_DAMAGE = re.compile(
    "Corrupt database|not a valid DuckDB|Could not read enough bytes|replaying WAL|"
    "Serialization Error|Table with name format does not exist"
)
"""DuckDB has no class of error for these."""


def connect(path: Path, *, read_only: bool = False) -> Cursor:
    """Open a DuckDB file with FlowQA's settings: a pinned format, and no extensions loaded."""
    return duckdb.connect(str(path), read_only=read_only, config=_CONFIG)


def read_every_row(cursor: Cursor) -> None:
    """Have DuckDB test the checksum of each block, as it does only for those that it reads."""
    for (table,) in cursor.execute("SHOW TABLES").fetchall():
        cursor.execute(f'SELECT max(hash(COLUMNS(*))) FROM "{table}"').fetchall()


@contextmanager
def errors_explained(name: object) -> Iterator[None]:
    """Turn failures of the database called `name`, or of its disk, into errors with a remedy."""
    try:
        yield
    except Timeout as error:
        raise StoreError(
            f"Another FlowQA process has held the store for {WAIT_SECONDS} seconds. "
            "Wait for it to finish, or stop it."
        ) from error
    except (duckdb.Error, OSError) as error:
        if _SIGNS_OF_DAMAGE.search(str(error)):
            raise Damaged(
                f"The database {name} is damaged. Nothing was deleted. Move it aside, and bring "
                "back an earlier backup with: flowqa restore FILE"
            ) from error
        if not isinstance(error, duckdb.OperationalError | duckdb.FatalException | OSError):
            raise
        raise StoreError(
            f"The store cannot be read or written: {error}. Stored runs are unchanged. "
            "Check its disk for space and permissions."
        ) from error


class Database:
    """One store's DuckDB file. Get it from `database`, so that a process has only one."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.linger = _IDLE_SECONDS
        """How long the file stays open unused, unless another process waits for it."""
        self._held = FileLock(folder / "database.lock", thread_local=False)
        self._queue = FileLock(folder / "queue.lock", thread_local=False)
        self._state = threading.Condition()
        self._writing = threading.RLock()
        self._thread = threading.local()
        self._connection: Cursor | None = None
        self._last_used = 0.0
        self._users = 0
        self._checked = False
        self._private: tempfile.TemporaryDirectory[str] | None = None
        """Holds the copy while a read-only store is open. Otherwise `_held` is locked."""
        atexit.register(self._close_if_idle)

    @property
    def writable(self) -> bool:
        """Whether this account may change the store."""
        return is_writable(self.path.parent) and is_writable(self.path)

    def create_if_new(self) -> None:
        """Make the database before any file is stored, so that files without one mean its loss."""
        if not self.path.exists() and self.writable and not self._has_files():
            with self.closed():
                pass

    @contextmanager
    def read(self) -> Iterator[Cursor]:
        """A cursor in a transaction, for this thread alone. Inner uses join the outer one."""
        if (outer := getattr(self._thread, "cursor", None)) is not None:
            yield outer
            return
        with errors_explained(self.path):
            connection = self._enter()
            try:
                with connection.cursor() as cursor:
                    self._thread.cursor = cursor.begin()
                    yield cursor
                    cursor.commit()
            finally:
                self._thread.cursor = None
                self._leave()

    @contextmanager
    def write(self) -> Iterator[Cursor]:
        """A cursor as `read` gives, with other writers kept waiting.

        Never open it inside `read`, and do no slow work in it.
        """
        self._check_writable()
        with self._writing, self.read() as cursor:
            yield cursor

    @contextmanager
    def closed(self) -> Iterator[Path]:
        """The file itself, with every other thread and process kept out, to copy or rewrite."""
        with self._alone():
            self._make_ready()
            yield self.path

    def copy_to(self, copy: Path) -> None:
        """Write the database as it stands to one file, without changing a read-only store."""
        if self.writable:
            with self.closed() as path:
                with connect(path) as connection:
                    connection.execute("CHECKPOINT")
                shutil.copyfile(path, copy)
            return
        with errors_explained(self.path):
            self._refuse_if_lost()
            # While it is open, DuckDB's own lock keeps out any account that can write.
            with connect(self.path, read_only=True), self.path.open("rb") as source:
                if _log_of(self.path).exists():
                    shutil.copyfile(_log_of(self.path), _log_of(copy))
                with copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
            with connect(copy) as connection:
                schema.migrate(connection)
                connection.execute("CHECKPOINT")

    def replace_with(self, copy: Path) -> None:
        """Move a database file into this one's place, which may be empty."""
        with self._alone():
            self._install(copy)

    def release(self) -> None:
        """Let go of the file now, rather than after a moment's idleness."""
        with self._state:
            self._state.wait_for(lambda: not self._users)
            self._close_if_idle()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._check_writable()
        with self._writing, self._state, errors_explained(self.path):
            self.release()
            self._lock()
            try:
                yield
            finally:
                self._held.release()

    def _check_writable(self) -> None:
        if not self.writable:
            raise StoreError(
                f"The store in {self.path.parent} is read-only for this account. It can be "
                "listed, checked, backed up and packed; to change or serve it, make it writable."
            )

    def _enter(self) -> Cursor:
        with self._state:
            if self._connection is not None and self._another_waits():
                self.release()
            connection = self._connection or self._open()
            self._users += 1
            return connection

    def _leave(self) -> None:
        with self._state:
            self._users -= 1
            self._last_used = time.monotonic()
            if not self._users:
                self._state.notify_all()

    def _let_go_when_idle(self, connection_id: int) -> None:
        # Not the connection itself: a daemon thread that frees one as Python exits can abort it.
        while id(self._connection) == connection_id:
            time.sleep(_POLL_SECONDS)
            # If this fails, the next use fails alike and says why.
            with self._state, suppress(OSError, duckdb.Error):
                if id(self._connection) != connection_id or self._users:
                    continue
                if time.monotonic() >= self._last_used + self.linger or self._another_waits():
                    self._close_if_idle()

    def _another_waits(self) -> bool:
        # Trying the lock makes its file and folders, even in a store that is being deleted.
        if self._private or not Path(self._queue.lock_file).exists():
            return False
        try:
            with self._queue.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _lock(self) -> None:
        # Whoever waits holds the queue, so a busy process cannot take the file straight back.
        with self._queue.acquire(WAIT_SECONDS, poll_interval=0.01):
            self._held.acquire(WAIT_SECONDS, poll_interval=0.01)

    def _open(self) -> Cursor:
        """Take the file's lock and migrate it or, in a read-only store, open a private copy."""
        try:
            if self.writable:
                self._lock()
                self._make_ready()
                self._connection = connect(self.path)
                schema.migrate(self._connection)
            else:
                self._private = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                self.copy_to(copy := Path(self._private.name, FILE_NAME))
                self._connection = connect(copy)
        except BaseException:
            self._close()
            raise
        threading.Thread(
            target=self._let_go_when_idle, args=(id(self._connection),), daemon=True
        ).start()
        return self._connection

    def _make_ready(self) -> None:
        """Create a new store's file. Refuse, before anything is written, one lost or too new."""
        self._refuse_if_lost()
        if not self.path.exists():
            self._create()
        elif not self._checked:
            with connect(self.path, read_only=True) as untouched:
                schema.version(untouched)
        self._checked = True

    def _has_files(self) -> bool:
        return any(self.path.with_name("files").glob("*"))

    def _refuse_if_lost(self) -> None:
        if not self.path.exists() and self._has_files():
            raise Damaged(
                f"The database {self.path} is missing, though the store still has its files. "
                "Nothing was deleted. Put it back, or bring back a backup with: flowqa restore "
                "FILE. To start afresh, set FLOWQA_STORE to a new folder."
            )

    def _create(self) -> None:
        draft = self.path.with_suffix(".new")
        for leftover in self.path.parent.glob(f"{draft.name}*"):
            leftover.unlink()
        with connect(draft) as connection:
            schema.create(connection)
        self._install(draft)

    def _install(self, new: Path) -> None:
        if (log := _log_of(self.path)).exists():  # It would be replayed on the new file.
            log.replace(f"{log}.old")
        new.replace(self.path)

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        private, self._private = self._private, None
        try:
            if connection is not None:
                connection.close()
        finally:
            self._held.release()
            if private:
                private.cleanup()

    def _close_if_idle(self) -> None:
        with self._state:
            if self._connection is not None and not self._users:
                self._close()


def _log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which holds the changes since the last checkpoint."""
    return path.with_name(f"{path.name}.wal")


_making = threading.Lock()
_database = cache(Database)


def database(folder: Path) -> Database:
    """This process's one `Database` for that folder."""
    with _making:
        return _database(folder)

"""The DuckDB file, shared between threads and between processes.

Only one process can hold the file, so each holds it while it works and lets go when it is idle or
another is waiting. That is how the command line works while the dashboard runs.
"""

import atexit
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from flowqa.errors import StoreError
from flowqa.store import schema

Cursor = duckdb.DuckDBPyConnection

FILE_NAME = "flowqa.duckdb"
WAIT_SECONDS = 600
_IDLE_SECONDS = 0.5
_POLL_SECONDS = 0.1
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "160MB",
    "threads": 1,
}


def connect(path: Path, *, read_only: bool = False) -> Cursor:
    return duckdb.connect(str(path), read_only=read_only, config=_CONFIG)


class Database:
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
        atexit.register(self._close_if_idle)

    @contextmanager
    def read(self) -> Iterator[Cursor]:
        """A cursor in a transaction, for this thread alone. Inner uses join the outer one."""
        if (outer := getattr(self._thread, "cursor", None)) is not None:
            yield outer
            return
        with self._errors():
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
        """The same, one writer at a time. Never open it inside `read`; compute nothing in it."""
        with self._writing, self.read() as cursor:
            yield cursor

    @contextmanager
    def closed(self) -> Iterator[Path]:
        """The file itself, with every other thread and process kept out, to copy or replace."""
        with self._writing, self._state, self._errors():
            self._state.wait_for(lambda: not self._users)
            if self._connection is None:
                self._open()
            self._disconnect()
            try:
                yield self.path
            finally:
                self._held.release()

    def release(self) -> None:
        """Let go of the file now, rather than after a moment's idleness."""
        with self._state:
            self._state.wait_for(lambda: not self._users)
            self._close_if_idle()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Timeout as error:
            raise StoreError(
                f"Another FlowQA process has held the store for {WAIT_SECONDS} seconds. "
                "Wait for it to finish, or stop it."
            ) from error
        except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
            raise StoreError(
                f"The store cannot be read or written: {error}. Stored runs are unchanged. "
                "Check its disk for space and permissions."
            ) from error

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

    def _let_go_when_idle(self, connection: Cursor) -> None:
        while self._connection is connection:
            time.sleep(_POLL_SECONDS)
            # If this fails, the next use fails alike and says why.
            with self._state, suppress(OSError, duckdb.Error):
                idle = time.monotonic() - self._last_used
                if self._connection is not connection or self._users or idle < _IDLE_SECONDS:
                    continue
                if idle >= self.linger or self._another_waits():
                    self._close_if_idle()

    def _another_waits(self) -> bool:
        try:
            with self._queue.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _open(self) -> Cursor:
        # Whoever waits holds the queue, so a busy process cannot take the file straight back.
        with self._queue.acquire(WAIT_SECONDS, poll_interval=0.01):
            self._held.acquire(WAIT_SECONDS, poll_interval=0.01)
        try:
            if not self.path.exists():
                self._create()
            elif not self._checked:
                with connect(self.path, read_only=True) as untouched:
                    schema.version(untouched)
            self._checked = True
            self._connection = connect(self.path)
            schema.migrate(self._connection)
        except BaseException:
            self._disconnect()
            self._held.release()
            raise
        threading.Thread(
            target=self._let_go_when_idle, args=(self._connection,), daemon=True
        ).start()
        return self._connection

    def _create(self) -> None:
        draft = self.path.with_suffix(".new")
        for leftover in self.path.parent.glob(f"{draft.name}*"):
            leftover.unlink()
        with connect(draft) as connection:
            schema.create(connection)
        draft.replace(self.path)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _close_if_idle(self) -> None:
        with self._state:
            if self._connection is not None and not self._users:
                try:
                    self._disconnect()
                finally:
                    self._held.release()


_making = threading.Lock()
_database = cache(Database)


def database(folder: Path) -> Database:
    """This process's one `Database` for that folder."""
    with _making:
        return _database(folder)

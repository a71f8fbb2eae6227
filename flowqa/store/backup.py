"""The whole store as one file, taken while it is in use, and back again."""

import os
import shutil
from pathlib import Path

from flowqa.errors import InputError
from flowqa.store import Store, archive, references, schema, stamp
from flowqa.store.database import FILE_NAME, connect
from flowqa.store.erasing import nothing_erased


def backup(store: Store, out: Path, *, author: str) -> None:
    """Every run, person, link and record entry as they stood at one moment. Caches are left out."""
    if not store.database.path.exists():
        raise InputError(f"There is no store in {store.folder} to back up. Check FLOWQA_STORE.")
    with (
        nothing_erased(store),
        store.files.scratch() as folder,
        archive.writing(out, "backup") as zipped,
    ):
        copy = folder / FILE_NAME
        with store.database.closed() as path:
            with connect(path) as connection:
                connection.execute("CHECKPOINT")
            shutil.copyfile(path, copy)
        zipped.write(copy, FILE_NAME)
        archive.add_files(zipped, store, _files_of(copy))
    store.record.add(author, "backed up", out.name)


def restore(store: Store, source: Path, *, author: str) -> None:
    """Fill an empty store from a backup. Every file is checked before any run appears."""
    _check_empty(store)
    with nothing_erased(store), store.files.scratch() as folder:
        copy = folder / FILE_NAME
        with archive.reading(source, "backup") as zipped:
            with zipped.open(FILE_NAME) as stream, copy.open("wb") as out:
                shutil.copyfileobj(stream, out)
                out.flush()
                os.fsync(out.fileno())
            archive.take_files(zipped, store, _files_of(copy))
        _check_empty(store)
        with store.database.closed() as path:
            copy.replace(path)
    store.record.add(author, "restored", source.name)
    stamp.renew(store.database)


def _check_empty(store: Store) -> None:
    if store.runs.all():
        raise InputError(
            f"{store.folder} already holds runs, which a restore would replace. "
            "Set FLOWQA_STORE to a new folder, and restore there."
        )


def _files_of(copy: Path) -> set[str]:
    with connect(copy, read_only=True) as connection:
        schema.version(connection)
        revisions = references.every_revision(connection)
        named = (references.files(contents) for _, contents in revisions)
        return references.bitsets(connection).union(*named)

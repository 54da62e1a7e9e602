"""Holds and purges: the only way that anything leaves a store, and what forbids it."""

import os
import shutil
import time
from contextlib import chdir, suppress

from msgspec import json

from milterd.errors import MilterdError
from milterd.store.database import BUSY_SECONDS, StoreError, explained
from milterd.store.records import Hold, Purge, Release
from milterd.store.store import Record, Store
from milterd.store.verify import REFERENCES

_CHOSEN = "(SELECT value FROM json_each(:arrivals))"


def holds(store: Store) -> list[Record[Hold]]:
    released = {record.body.hold for record in store.records(Release)}
    return [record for record in store.records(Hold) if record.id not in released]


def refuse_if_held(store: Store) -> None:
    for hold in holds(store):
        raise MilterdError(
            f"hold {hold.id} forbids purging ({hold.body.reason}); "
            f"it ends with milterd hold --release {hold.id}"
        )


def purge(store: Store, tombstone: Purge) -> int:
    """Erases the tombstone's arrivals and all records about them. `scrub` must follow."""
    chosen = {"arrivals": json.encode(tombstone.arrivals).decode()}
    with store.writing() as writer:
        refuse_if_held(store)  # Again, since one may have been placed while the user was asked.
        store.connection.execute(
            f"DELETE FROM contents WHERE sha256 IN (SELECT sha256 FROM ({REFERENCES})"
            f" WHERE id IN {_CHOSEN} EXCEPT SELECT sha256 FROM ({REFERENCES})"
            f" WHERE id NOT IN {_CHOSEN})",
            chosen,
        )
        store.connection.execute(
            "UPDATE records SET salt = NULL, body = NULL"
            f" WHERE id IN {_CHOSEN} OR about IN {_CHOSEN}",
            chosen,
        )
        return writer.append(tombstone)


def scrub(store: Store) -> None:
    """Removes the traces of erased rows from the indexes, the file and its log."""
    # Moved aside first, since a running review could add files faster than we remove them.
    with suppress(FileNotFoundError):
        store.derived_folder.rename(store.folder / f"purged-{os.urandom(4).hex()}")
    for doomed in store.folder.glob("purged-*"):
        shutil.rmtree(doomed)
    try:
        with explained(store.folder), chdir(store.folder):
            # Rows that SQLite once moved leave copies that only rewriting the file removes.
            # The draft holds evidence too, so it stays on the store's own disk, whose path
            # SQL cannot always spell.
            store.connection.execute("PRAGMA temp_store_directory = '.'")
            try:
                store.connection.execute("VACUUM")
            finally:
                store.connection.execute("PRAGMA temp_store_directory = ''")
            _empty_log(store)
    except StoreError as error:
        raise StoreError(
            f"the mail is purged, but traces remain in the files ({error}); run this purge again"
        ) from error


def _empty_log(store: Store) -> None:
    """SQLite waits for readers and writers, but gives up at once beside another checkpoint."""
    deadline = time.monotonic() + BUSY_SECONDS
    while store.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise StoreError("another program is still reading the store")
        time.sleep(0.05)

"""Checks a store against its own hashes and against checkpoints, and changes nothing.

Each record is checked against the link stored before it, not a recomputed one, so that one
altered record gives one finding and does not condemn all that follow.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import sha256

from milterd.store import chain
from milterd.store.checkpoint import Checkpoint
from milterd.store.database import RARE_KINDS
from milterd.store.store import Store

_FIELD = "CASE WHEN json_valid(body) THEN json_extract(body, '$.{}') END"
# Which record calls for which bytes.
REFERENCES = (
    f"SELECT id, {_FIELD.format('sha256')} AS sha256 FROM records"
    " WHERE kind IN ('arrival', 'model')"
    f" AND body IS NOT NULL AND {_FIELD.format('refused')} IS NULL"
)


def find_faults(store: Store, checkpoints: Iterable[Checkpoint] = ()) -> Iterator[str]:
    connection = store.connection
    # Altered text need not be UTF-8, and must still be checked and named.
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.execute("BEGIN")  # One snapshot, while capture goes on.
    try:
        yield from _chain_faults(connection)
        yield from _content_faults(connection)
        for checkpoint in checkpoints:
            yield from _checkpoint_faults(connection, checkpoint)
        # A doctored index would hide records from every other command.
        for (finding,) in connection.execute("PRAGMA integrity_check"):
            if finding != "ok":
                yield f"the database is damaged: {finding}"
    except sqlite3.DatabaseError as error:
        yield f"the database is damaged: {error}"
    finally:
        connection.rollback()
        connection.text_factory = str


def _chain_faults(connection: sqlite3.Connection) -> Iterator[str]:
    purged = {
        arrival
        for (arrival,) in connection.execute(
            f"SELECT value FROM records, json_each({_FIELD.format('arrivals')})"
            f" WHERE {RARE_KINDS} AND kind = 'purge'"
        )
    }
    last = 0
    previous: str | None = ""
    for row in map(chain.Row._make, connection.execute("SELECT * FROM records ORDER BY id")):
        if row.id > last + 1:
            gap = f"records {last + 1} to {row.id - 1} are"
            yield f"{gap if row.id > last + 2 else f'record {last + 1} is'} missing"
            previous = None
        last = row.id
        place = str(row.link).partition(":")[0]
        if place != str(row.id) and place.isdecimal():
            yield f"record {row.id} is reordered: it was written as record {place}"
            previous = None
            continue
        if fault := _record_fault(row, previous, (row.about or row.id) in purged):
            yield f"record {row.id} {fault}"
        previous = row.link
    if not last:
        yield "all records are missing"


def _record_fault(row: chain.Row, previous: str | None, is_purged: bool) -> str | None:
    sealed = (row.id, row.time, row.kind, row.about, row.origin, row.digest)
    if previous is not None and chain.link(previous, *sealed) != row.link:
        return "is altered: it does not follow from the record before it"
    if row.body is None:
        return None if is_purged else "is altered: it was erased, but no purge names it"
    if not isinstance(row.salt, bytes) or not isinstance(row.body, str):
        return "is altered: its salt or body was replaced"
    if chain.digest(row.salt, row.body.encode()) != row.digest:
        return "is altered: its body does not match its digest"
    return "is altered: it was purged, and has been put back" if is_purged else None


def _content_faults(connection: sqlite3.Connection) -> Iterator[str]:
    altered = {
        name
        for rowid, name, type in connection.execute(
            "SELECT rowid, sha256, typeof(bytes) FROM contents"
        )
        if type != "blob" or _hash(connection, rowid) != name
    }
    for id, name, is_kept in connection.execute(
        f"SELECT id, sha256, sha256 IN (SELECT sha256 FROM contents) FROM ({REFERENCES})"
    ):
        if name in altered or not is_kept:
            yield f"record {id}: its bytes are {'altered' if is_kept else 'missing'} ({name})"
    for (name,) in connection.execute(
        f"SELECT sha256 FROM contents EXCEPT SELECT sha256 FROM ({REFERENCES})"
    ):
        yield f"the bytes {name} belong to no record: one is missing, or they were planted"


def _hash(connection: sqlite3.Connection, rowid: int) -> str:
    digest = sha256()
    with connection.blobopen("contents", "bytes", rowid, readonly=True) as blob:
        while chunk := blob.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def _checkpoint_faults(connection: sqlite3.Connection, checkpoint: Checkpoint) -> Iterator[str]:
    own, last, link = connection.execute(
        f"SELECT (SELECT {_FIELD.format('store')} FROM records WHERE id = 1),"
        " (SELECT coalesce(max(id), 0) FROM records), (SELECT link FROM records WHERE id = ?)",
        (checkpoint.records,),
    ).fetchone()
    if own != checkpoint.store:
        yield f"the checkpoint is of store {checkpoint.store}, and this is store {own}"
    elif last < checkpoint.records:
        yield f"the chain is truncated: records {last + 1} to {checkpoint.records} are missing"
    elif link != f"{checkpoint.records}:{checkpoint.head}":
        yield f"the chain was rewritten at or before record {checkpoint.records}"

"""Appends to the chain, inside a transaction that `Store.writing` opens and commits."""

import os
import sqlite3
from datetime import UTC, datetime

from msgspec import json

from milterd.store import chain
from milterd.store.database import RARE_KINDS
from milterd.store.records import Arrival, Body, KeptModel

# SQLite copies a bound value twice, so larger contents are written into place instead.
_STREAMED_BYTES = 1 << 20


class Writer:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        head = connection.execute("SELECT id, link FROM records ORDER BY id DESC LIMIT 1")
        self._id: int
        self._link: str
        self._id, self._link = head.fetchone() or (0, "")
        self._time = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._rows: list[tuple[object, ...]] = []

    def append(self, body: Body, about: int | None = None, origin: str | None = None) -> int:
        """Adds a record and returns its number. A purge of the arrival `about` erases it too."""
        self._id += 1
        salt, text = os.urandom(16), json.encode(body)
        place = (self._id, self._time, body.kind, about, origin)
        digest = chain.digest(salt, text)
        self._link = chain.link(self._link, *place, digest)
        self._rows.append((*place, salt, text.decode(), digest, self._link))
        return self._id

    def add_arrival(self, arrival: Arrival, raw: bytes | None, origin: str | None = None) -> int:
        if raw is not None:
            self._keep(arrival.sha256, raw)
        return self.append(arrival, origin=origin)

    def keep_model(self, name: str, sha256: str, data: bytes) -> None:
        self.flush()
        known = self._connection.execute(
            f"SELECT 1 FROM records WHERE {RARE_KINDS} AND kind = 'model' AND instr(body, ?)",
            (sha256,),
        )
        if known.fetchone() is None:
            self._keep(sha256, data)
            self.append(KeptModel(name, sha256))

    def flush(self) -> None:
        self._connection.executemany("INSERT INTO records VALUES (?,?,?,?,?,?,?,?,?)", self._rows)
        self._rows.clear()

    def _keep(self, sha256: str, data: bytes) -> None:
        execute = self._connection.execute
        if len(data) < _STREAMED_BYTES:
            execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (sha256, data))
            return
        added = execute(
            "INSERT OR IGNORE INTO contents VALUES (?, zeroblob(?))", (sha256, len(data))
        )
        if added.rowcount and added.lastrowid:
            with self._connection.blobopen("contents", "bytes", added.lastrowid) as blob:
                blob.write(data)

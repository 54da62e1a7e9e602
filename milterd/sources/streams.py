"""Files as chunks of bytes, so that a pipe, a file and an archive's member are read alike."""

from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader, RawIOBase
from typing import Any

CHUNK_BYTES = 1 << 16
# One layer of deflate cannot pass 1,032 to 1, so no honest zip or gzip file meets this limit.
MAX_EXPANSION = 1100
FREE_EXPANSION_BYTES = 256 << 20

Chunks = Iterator[bytes]


class ExpansionError(Exception):
    """An archive unpacks to far more than its size can explain."""


class Allowance:
    """How much more may be unpacked from one file, all its layers together."""

    def __init__(self) -> None:
        self._left = FREE_EXPANSION_BYTES

    def earn(self, packed_bytes: int) -> None:
        self._left += packed_bytes * MAX_EXPANSION

    def spend(self, unpacked_bytes: int) -> None:
        self._left -= unpacked_bytes
        if self._left < 0:
            raise ExpansionError

    def earning(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self.earn(len(chunk))
            yield chunk

    def spending(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self.spend(len(chunk))
            yield chunk


def chunks_of(file: BufferedIOBase) -> Chunks:
    # `read` would drop what it had already unpacked on meeting the damaged end of an archive.
    return iter(partial(file.read1, CHUNK_BYTES), b"")


def take(chunks: Chunks, at_least: int) -> bytes:
    """The next chunks, joined, until there are enough bytes or no more."""
    taken = bytearray()
    while len(taken) < at_least and (chunk := next(chunks, b"")):
        taken += chunk
    return bytes(taken)


def as_file(chunks: Chunks) -> BufferedReader:
    return BufferedReader(_ChunkReader(chunks))


class _ChunkReader(RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size

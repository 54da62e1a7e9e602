"""Files as chunks of bytes, so that a pipe, a file and an archive's member are read alike."""

from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase

CHUNK_BYTES = 1 << 16

Chunks = Iterator[bytes]


def chunks_of(file: BufferedIOBase) -> Chunks:
    # `read` would drop what it had already unpacked on meeting the damaged end of an archive.
    return iter(partial(file.read1, CHUNK_BYTES), b"")

"""What a source yields. Every file ends up as at least one of these, so that counts add up."""

from msgspec import Struct

from milterd.store.records import Arrival

MAX_MESSAGE_BYTES = 256 << 20


class Found(Struct):
    """One message and where it lay."""

    raw: bytes | None
    """None if the message is over the size limit."""
    sha256: str
    size: int
    source: str
    """The file's path as given or found."""
    identity: str
    """The same whenever this arrival is found again, and different for every other arrival."""
    position: str | None = None
    """Its place inside a container."""
    custodian: str | None = None
    converted_from: str | None = None
    """`msg`, `pst` or `mbox`, if `raw` is our conversion and not the original bytes."""
    container_sha256: str | None = None
    """For a conversion, the hash of the file that it came from."""
    earlier: Arrival | None = None
    """For mail from another store, how it arrived there."""


class Skipped(Struct):
    """A file, or an item in one, that gave no message."""

    source: str
    position: str | None
    reason: str
    damaged: bool = False
    """True if it may hold mail that could not be read; false if it is plainly not mail."""

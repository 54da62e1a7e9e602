"""What reading an attachment yields, and what passes between a worker and its parent."""

from msgspec import Struct

from milterd.mail.message import Unread


class Contents(Struct):
    texts: list[str] = []
    messages: list[bytes] = []
    """Mail found inside, as MIME, which the caller reads in its turn."""
    unread: list[Unread] = []


class File(Struct):
    name: str
    data: bytes
    is_html: bool = False


class Budget(Struct):
    """What one message's attachments may still use."""

    seconds: float = 60
    unpacked_bytes: int = 32 << 20
    characters: int = 10_000_000
    files: int = 5_000


class Job(Struct):
    file: File
    budget: Budget


class Reading(Contents):
    """One layer of a file."""

    files: list[File] = []
    """Each becomes a job of its own, so that a bad file in an archive spoils no other."""
    seconds: float = 0
    unpacked_bytes: int = 0


class UnreadableError(Exception):
    """Its message is the reason that users see, and holds nothing from the file."""

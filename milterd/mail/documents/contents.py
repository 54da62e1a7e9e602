"""What reading an attachment yields."""

from msgspec import Struct

from milterd.mail.message import Unread


class Contents(Struct):
    texts: list[str] = []
    messages: list[bytes] = []
    """Mail found inside, as MIME, which the caller reads in its turn."""
    unread: list[Unread] = []

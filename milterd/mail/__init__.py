"""Raw bytes to text and header fields."""

from milterd.mail.message import Mail, Unread
from milterd.mail.reader import HEADER_BYTES, read_headers, read_mail

__all__ = ["HEADER_BYTES", "Mail", "Unread", "read_headers", "read_mail"]

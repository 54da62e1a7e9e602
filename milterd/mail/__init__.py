"""Raw bytes to text and header fields."""

from milterd.mail.message import Mail, Unread
from milterd.mail.reader import read_mail

__all__ = ["Mail", "Unread", "read_mail"]

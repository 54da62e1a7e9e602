"""Paths to raw messages: files, folders, Maildirs, mailboxes and archives. Nothing is written."""

from milterd.sources.found import Found, Skipped
from milterd.sources.walk import find_mail

__all__ = ["Found", "Skipped", "find_mail"]
